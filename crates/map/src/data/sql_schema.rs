//! Reads `CREATE`, `ALTER` and `DROP` statements.

use super::sql::{Token, bracketed, items, name, skip};
use super::{Change, Step, add_foreign_key, column};
use crate::model::{Column, Location};
use crate::values::is_known;

const CONSTRAINTS: [&str; 8] = ["constraint", "primary", "foreign", "unique", "check", "exclude", "index", "fulltext"];
const FILLED_IN: [&str; 9] = [
    "default",
    "serial",
    "bigserial",
    "smallserial",
    "generated",
    "autoincrement",
    "auto_increment",
    "primary",
    "identity",
];
const IF_EXISTS: [&str; 4] = ["if", "not", "exists", "only"];

type At<'f> = &'f dyn Fn(&Token) -> Location;

pub(super) fn changes(statement: &[Token], at: At) -> Option<Vec<Change>> {
    let (verb, rest) = statement.split_first()?;
    let rest = skip(rest, &["or", "replace", "temp", "temporary", "unlogged", "virtual", "materialized"]);
    let (what, rest) = rest.split_first().filter(|(what, _)| what.is_any(&["table", "view"]))?;
    let may_exist = rest.first()?.is("if") || what.is("view");
    let (table, rest) = name(skip(rest, &IF_EXISTS))?;
    let steps = if verb.is("create") {
        let listed = bracketed(rest).filter(|_| what.is("table"));
        let entries: Vec<&[Token]> = listed.into_iter().flat_map(items).collect();
        let is_open = rest.iter().any(|token| token.is_any(&["inherits"]) || !is_known(token.text))
            || entries.iter().any(|entry| entry[0].is("like"));
        let mut columns: Vec<Column> =
            entries.iter().filter(|entry| !entry[0].is("like")).filter_map(|entry| definition(entry, at)).collect();
        for (key_column, other) in entries.iter().filter_map(|entry| foreign_key(entry)) {
            add_foreign_key(&mut columns, key_column, Some(other.to_owned()));
        }
        vec![Step::Create { columns, is_complete: listed.is_some() && !is_open, may_exist }]
    } else if verb.is("alter") {
        items(rest).filter_map(|action| alteration(action, at)).collect()
    } else {
        verb.is("drop").then(|| vec![Step::Drop])?
    };
    Some(steps.into_iter().map(|step| Change { at: at(verb), table: table.to_owned(), step }).collect())
}

fn definition(tokens: &[Token], at: At) -> Option<Column> {
    let is_index = tokens.first()?.is("key")
        && tokens.get(2).is_some_and(|token| token.is("("))
        && tokens.get(3).is_some_and(Token::is_name);
    let (first, rest) =
        tokens.split_first().filter(|(first, _)| first.is_name() && !first.is_any(&CONSTRAINTS) && !is_index)?;
    let is_not_null =
        rest.windows(2).any(|pair| pair[0].is("not") && pair[1].is("null") && pair[0].depth == first.depth);
    Some(Column {
        is_required: is_not_null && !rest.iter().any(|word| word.is_any(&FILLED_IN)),
        references: referred(rest).map(str::to_owned),
        ..column(first.text, at(first), rest.first().map_or("", |kind| kind.text))
    })
}

fn referred<'t>(tokens: &[Token<'t>]) -> Option<&'t str> {
    Some(name(&tokens[tokens.iter().position(|token| token.is("references"))? + 1..])?.0)
}

fn foreign_key<'t>(tokens: &[Token<'t>]) -> Option<(&'t str, &'t str)> {
    let rest = tokens.get(tokens.iter().position(|token| token.is("foreign"))? + 2..)?;
    Some((bracketed(rest)?.first()?.text, referred(rest)?))
}

fn alteration(action: &[Token], at: At) -> Option<Step> {
    let (verb, rest) = action.split_first()?;
    let rest = skip(skip(rest, &["column"]), &IF_EXISTS);
    let subject = rest.first().filter(|subject| !subject.is_any(&CONSTRAINTS))?;
    Some(match verb.text.to_lowercase().as_str() {
        "add" => definition(rest, at).map_or(Step::Unknown, Step::Add),
        "drop" => Step::DropColumn(subject.text.to_owned()),
        "rename" if subject.is("to") => Step::Rename(name(&rest[1..])?.0.to_owned()),
        "rename" => Step::RenameColumn(subject.text.to_owned(), rest.last()?.text.to_owned()),
        "alter" | "modify" => Step::Relax(subject.text.to_owned()),
        "change" => Step::RenameColumn(subject.text.to_owned(), rest.get(1)?.text.to_owned()),
        "owner" | "enable" | "disable" | "set" | "force" | "validate" => return None,
        _ => Step::Unknown,
    })
}
