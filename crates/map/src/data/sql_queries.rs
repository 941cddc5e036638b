//! Finds the tables that a statement uses, and the columns that certainly belong to them.

use std::collections::BTreeSet;

use super::sql::{Class, Token, bracketed, items, name, skip, starts_with};
use crate::model::{Location, Operation, Query};
use crate::values::is_known;

const AFTER_A_TABLE: [&str; 27] = [
    "where",
    "join",
    "inner",
    "left",
    "right",
    "full",
    "cross",
    "natural",
    "outer",
    "on",
    "using",
    "set",
    "values",
    "select",
    "group",
    "order",
    "limit",
    "offset",
    "having",
    "union",
    "except",
    "intersect",
    "returning",
    "for",
    "default",
    "window",
    "fetch",
];
const NO_COLUMNS: [&str; 16] = [
    "rowid",
    "oid",
    "_rowid_",
    "ctid",
    "xmin",
    "true",
    "false",
    "null",
    "not",
    "current_date",
    "current_time",
    "current_timestamp",
    "current_user",
    "localtimestamp",
    "exists",
    "case",
];
const COMPARISONS: [&str; 9] = ["=", "<", ">", "!", "in", "is", "like", "ilike", "between"];

pub(super) fn queries(statement: &[Token], at: &dyn Fn(&Token) -> Location) -> Vec<Query> {
    if statement.first().is_none_or(|first| first.is_any(&["create", "alter", "drop", "begin"])) {
        return Vec::new();
    }
    let uses: Vec<_> = (0..statement.len()).filter_map(|position| table_at(statement, position)).collect();
    let has_several = uses.len() > 1 || uses.iter().any(|(_, _, rest)| starts_with(skip_alias(rest), &[",", "using"]));
    let is_nested = statement.iter().skip(1).any(|token| token.is_any(&["select", "join"]) || !is_known(token.text))
        && !statement[0].is("insert");
    // A name that is given to a result, as in `name AS (…)` or `… AS name`.
    let is_given = |name: &str| {
        statement
            .windows(2)
            .any(|pair| pair.iter().any(|token| token.is("as")) && pair[1].text.eq_ignore_ascii_case(name))
    };
    let is_common_table = |table: &str| {
        statement[0].is("with")
            && statement.windows(2).any(|pair| {
                pair[1].depth == 0 && pair[1].is_any(&["as", "("]) && pair[0].text.eq_ignore_ascii_case(table)
            })
    };
    let query = |&(operation, table, rest): &(Operation, &str, &[Token])| {
        let alias = skip(rest, &["as"]).first().filter(|_| skip_alias(rest).len() < rest.len()).map(|token| token.text);
        let listed =
            bracketed(rest).filter(|inside| operation == Operation::Insert && !starts_with(inside, &["select"]));
        let mut columns: Vec<&Token> = listed.into_iter().flat_map(items).filter_map(<[Token]>::first).collect();
        let lists_all_columns =
            listed.is_some() && columns.iter().all(|column| column.is_name() && is_known(column.text));
        let qualified =
            statement.windows(3).filter(|triple| triple[1].is(".") && triple[0].text == alias.unwrap_or(table));
        let aliases = uses.iter().filter_map(|(_, _, other)| skip(other, &["as"]).first());
        let is_ambiguous = aliases.filter(|other| Some(other.text) == alias).count() > 1;
        columns.extend(qualified.map(|triple| &triple[2]).filter(|_| !is_ambiguous && operation != Operation::Insert));
        if operation == Operation::Update {
            let clauses = skip_alias(rest).get(1..).unwrap_or_default();
            let assignments =
                clauses.split(|token| token.is_any(&["where", "returning", "from"])).take(1).flat_map(items);
            columns.extend(assignments.filter(|item| starts_with(&item[1..], &["="])).map(|item| &item[0]));
        }
        if !has_several && !is_nested && operation != Operation::Insert {
            columns.extend(unqualified(statement).filter(|column| !is_given(column.text)));
        }
        columns.retain(|column| column.is_name() && is_known(column.text) && !column.is_any(&NO_COLUMNS));
        let columns = Vec::from_iter(columns.iter().map(|column| column.text.to_owned()).collect::<BTreeSet<_>>());
        Query { at: at(&statement[0]), table: table.to_owned(), operation, columns, lists_all_columns }
    };
    let is_a_table = |table: &str| {
        !is_common_table(table)
            && !["pg_", "sqlite_"].iter().any(|start| table.starts_with(start))
            && !table.eq_ignore_ascii_case("dual")
    };
    uses.iter().filter(|(_, table, _)| is_a_table(table)).map(query).collect()
}

/// The table that is named after this word, and what follows its name.
fn table_at<'s, 't>(statement: &'s [Token<'t>], position: usize) -> Option<(Operation, &'t str, &'s [Token<'t>])> {
    let (before, (word, rest)) = (&statement[..position], statement[position..].split_first()?);
    let follows = |words: &[&str]| before.last().is_some_and(|token| token.is_any(words));
    // Not the `FROM` of `EXTRACT(… FROM …)`.
    let level =
        || before.iter().rev().take_while(|token| token.depth >= word.depth).filter(|token| token.depth == word.depth);
    let operation = match word.text.to_lowercase().as_str() {
        _ if word.class != Class::Word => return None,
        "from" if follows(&["delete"]) => Operation::Delete,
        "from" if !follows(&["distinct"]) && level().any(|token| token.is_any(&["select", "update"])) => {
            Operation::Select
        }
        "join" => Operation::Select,
        "into" if level().any(|token| token.is_any(&["insert", "replace"])) => Operation::Insert,
        "update" if !follows(&["do", "for", "key", "on"]) => Operation::Update,
        _ => return None,
    };
    let rest = skip(rest, &["only", "lateral", "or", "ignore", "replace"]);
    let (table, after) = name(rest).filter(|_| !rest[0].is_any(&["information_schema", "pg_catalog"]))?;
    let is_function = operation == Operation::Select && starts_with(after, &["("]);
    let is_prose = operation == Operation::Update && !skip_alias(after).first()?.is("set");
    (!is_function && !is_prose).then_some((operation, table, after))
}

fn skip_alias<'s, 't>(rest: &'s [Token<'t>]) -> &'s [Token<'t>] {
    match skip(rest, &["as"]) {
        [alias, after @ ..] if alias.is_name() && !alias.is_any(&AFTER_A_TABLE) => after,
        _ => rest,
    }
}

/// The names that stand alone in the list of results, or on the left of a comparison.
fn unqualified<'s, 't>(statement: &'s [Token<'t>]) -> impl Iterator<Item = &'s Token<'t>> {
    let end =
        statement.iter().position(|token| token.is("from") && token.depth == 0).filter(|_| statement[0].is("select"));
    let results = items(skip(statement.get(1..end.unwrap_or(1)).unwrap_or_default(), &["distinct", "all"]));
    let alone = results.filter(|result| result.len() == 1 || result[1].is("as")).map(|result| &result[0]);
    let conditions = &statement[statement.iter().position(|token| token.is("where")).unwrap_or(statement.len())..];
    let compared = conditions
        .windows(3)
        .filter(|triple| triple[0].is_any(&["where", "and", "or"]) && triple[2].is_any(&COMPARISONS));
    alone.chain(compared.map(|triple| &triple[1]))
}
