//! Reads the calls of Knex's schema builder and query builder.

use std::collections::BTreeSet;

use super::{Change, Step, add_foreign_key, column, unqualified};
use crate::model::{Column, Operation, Query};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{flows, is_known};

const NO_COLUMNS: [&str; 14] = [
    "index",
    "unique",
    "primary",
    "foreign",
    "comment",
    "engine",
    "charset",
    "collate",
    "check",
    "dropIndex",
    "dropUnique",
    "dropPrimary",
    "dropForeign",
    "dropChecks",
];
const USUAL_NAMES: [&str; 4] = ["db", "trx", "tx", "database"];
const TAKE_COLUMNS: [&str; 7] = ["select", "first", "distinct", "returning", "column", "columns", "onConflict"];
const RENAME_RESULTS: [&str; 7] = ["count", "sum", "min", "max", "avg", "raw", "countDistinct"];

pub(super) fn changes<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Vec<Change>> {
    let word = call.word();
    let is_schema = |receiver: Node<'a>| {
        let value = receiver.of(Kind::Name).and_then(|name| program.value(name).node());
        receiver.word() == "schema" || value.is_some_and(|value| value.backwards().any(|part| part.word() == "schema"))
    };
    let is_change = word.contains("Table") || word.contains("View") || word == "table";
    if !is_change || !call.receiver()?.backwards().any(is_schema) {
        return None;
    }
    let (table, build) = (unqualified(&program.text(call.argument(0)?)), call.argument(1));
    let steps = match word {
        "createTable" | "createTableIfNotExists" => {
            let (mut columns, mut is_complete) = (Vec::new(), true);
            for step in built(program, build?) {
                match step {
                    Step::Add(column) if is_known(&column.name) => columns.push(column),
                    _ => is_complete = false,
                }
            }
            let is_conditional = call.inside(Kind::Branch).is_some()
                || call.inside(Kind::Return).is_some_and(|returned| returned.inside(Kind::Call).is_some());
            vec![Step::Create { columns, is_complete, may_exist: word != "createTable" || is_conditional }]
        }
        "createView" | "createViewOrReplace" | "createMaterializedView" | "createTableLike" => {
            vec![Step::Create { columns: Vec::new(), is_complete: false, may_exist: true }]
        }
        "table" | "alterTable" => built(program, build?),
        "dropTable" | "dropTableIfExists" => vec![Step::Drop],
        "renameTable" => vec![Step::Rename(program.constant(build?)?)],
        _ => return None,
    };
    Some(steps.into_iter().map(|step| Change { at: call.location(), table: table.clone(), step }).collect())
}

/// What a callback does with its table.
fn built<'a>(program: &Program<'a>, callback: Node<'a>) -> Vec<Step> {
    let Some(table) = program.function(callback).and_then(|function| function.parameter(0)?.first()) else {
        return vec![Step::Unknown];
    };
    let (mut steps, mut keys) = (Vec::new(), Vec::new());
    for used in table.uses() {
        let Some(call) = used.onwards().nth(1) else {
            steps.push(Step::Unknown);
            continue;
        };
        let (word, text) = (call.word(), |position| call.argument(position).map(|argument| program.text(argument)));
        let chained = |word: &str| call.onwards().find(|link| link.word() == word);
        let dotted = || Some(program.constant(chained("references")?.argument(0)?)?.rsplit_once('.')?.0.to_owned());
        let references = chained("inTable")
            .or(chained("on"))
            .and_then(|link| program.constant(link.argument(0)?))
            .or_else(dotted)
            .map(|name| unqualified(&name));
        match (word, text(0)) {
            ("timestamps", _) => {
                let camel_case = call.argument(2).or(program.setting(call, "useCamelCase"));
                let is_camel_case = camel_case.is_some_and(|flag| flag.text() == "true");
                let names = if is_camel_case { ["createdAt", "updatedAt"] } else { ["created_at", "updated_at"] };
                steps.extend(names.map(|name| Step::Add(column(name, call.location(), "timestamp"))));
            }
            ("dropTimestamps", _) => {
                steps.extend(["created_at", "updated_at"].map(|name| Step::DropColumn(name.into())))
            }
            ("dropColumn" | "dropColumns", _) => {
                steps.extend(call.arguments().flat_map(|argument| program.texts(argument)).map(Step::DropColumn))
            }
            ("renameColumn", Some(old)) => steps.extend(text(1).map(|new| Step::RenameColumn(old, new))),
            ("foreign", Some(name)) => keys.push((name, references)),
            (_, Some(name)) if matches!(word, "setNullable" | "dropNullable") || chained("alter").is_some() => {
                steps.push(Step::Relax(name))
            }
            _ if NO_COLUMNS.contains(&word) => {}
            (_, name) => {
                let is_filled_in =
                    chained("defaultTo").is_some() || word.ends_with("ncrements") || word == "specificType";
                let added = column(name.as_deref().unwrap_or("id"), call.location(), word);
                let is_required = chained("notNullable").is_some() && !is_filled_in;
                steps.push(Step::Add(Column { is_required, references, ..added }));
            }
        }
    }
    for (name, references) in keys {
        let columns =
            steps.iter_mut().filter_map(|step| if let Step::Add(column) = step { Some(column) } else { None });
        add_foreign_key(columns, &name, references);
    }
    steps
}

/// The queries of the chain that starts with `call`.
pub(super) fn queries<'a>(program: &Program<'a>, call: Node<'a>, has_knex: bool) -> Option<Vec<Query>> {
    let is_knex = |receiver: Node<'a>| {
        let maker = || program.callee(program.made(receiver, Kind::Call)?);
        let is_made = || maker().is_some_and(|name| name.starts_with("knex"));
        let is_typed = || program.type_of(receiver).is_some_and(|annotation| annotation.dotted().starts_with("Knex"));
        !receiver.is(Kind::Call)
            && (receiver.word() == "knex"
                || (has_knex && (USUAL_NAMES.contains(&receiver.word()) || is_made() || is_typed())))
    };
    // The call that makes the connection is not a query.
    let is_given_a_table =
        |argument: Node| argument.is(Kind::Text) || program.callee(call).is_none_or(|name| !name.starts_with("knex"));
    let is_direct = is_knex(call.first()?) && call.argument(0).is_some_and(is_given_a_table);
    if !is_direct && !is_knex(call.receiver()?) {
        return None;
    }
    let mut chain: Vec<Node> = call.onwards().skip(is_direct.into()).collect();
    let last = call.onwards().last()?;
    let is_kept = last.under(Kind::Assign).is_some();
    let is_clause =
        |link: &Node| ["where", "join", "orderby"].iter().any(|part| link.word().to_lowercase().contains(part));
    let later_uses = flows(last).into_iter().filter(|usage| is_kept && usage.is(Kind::Name));
    chain.extend(later_uses.flat_map(|usage| usage.onwards().skip(1)).filter(is_clause));
    let find = |words: &[&str]| chain.iter().copied().find(|link| words.contains(&link.word()));
    let named = find(&["from", "into", "table"]).or(is_direct.then_some(call))?.argument(0)?;
    let is_subquery = |value: Node| matches!(value.kind(), Kind::Object | Kind::Function | Kind::Call);
    if find(&["with", "withRecursive", "withRaw"]).is_some() || program.value(named).node().is_some_and(is_subquery) {
        return None;
    }
    let joined =
        chain.iter().filter(|link| link.word().to_lowercase().ends_with("join")).filter_map(|join| join.argument(0));
    let tables: Vec<String> = [named].into_iter().chain(joined).map(|table| program.text(table)).collect();
    let is_alone = tables.len() == 1 && find(&["joinRaw", "modify", "withSchema"]).is_none();
    let written = find(&["insert", "update", "increment", "decrement", "del", "delete", "truncate"]);
    let operation = match written.map(Node::word) {
        None => Operation::Select,
        Some("insert") => Operation::Insert,
        Some("del" | "delete" | "truncate") => Operation::Delete,
        Some(_) => Operation::Update,
    };
    let renames =
        last.all().any(|node| RENAME_RESULTS.contains(&node.text()) || node.text().to_lowercase().contains(" as "))
            || find(&["select"]).is_some_and(|select| select.child(Kind::Object).is_some());
    let mentioned: Vec<String> = chain.iter().flat_map(|link| columns(program, *link, renames)).collect();
    let row = written
        .and_then(|write| write.argument(0))
        .map(|argument| program.given(program.made(argument, Kind::List).and_then(Node::first).unwrap_or(argument)));
    let query = |(position, written): (usize, &String)| {
        let (table, alias) = written.split_once(" as ").or(written.split_once(" AS ")).unwrap_or((written, written));
        let of_table = mentioned.iter().filter_map(|column| match column.rsplit_once('.') {
            Some((owner, name)) => (owner == alias).then_some(name),
            None => is_alone.then_some(column.as_str()),
        });
        let named = of_table.filter(|name| is_known(name) && !matches!(*name, "*" | "rowid"));
        let columns = Vec::from_iter(named.map(str::to_owned).collect::<BTreeSet<_>>());
        let operation = if position == 0 { operation } else { Operation::Select };
        let lists_all_columns = operation == Operation::Insert && row.as_ref().is_some_and(|row| row.is_complete);
        Query { at: call.location(), table: unqualified(table), operation, columns, lists_all_columns }
    };
    Some(tables.iter().enumerate().map(query).collect())
}

fn columns<'a>(program: &Program<'a>, call: Node<'a>, renames: bool) -> Vec<String> {
    let word = call.word();
    let is_condition = word.to_lowercase().contains("where") && !word.ends_with("Raw") && !word.ends_with("Exists");
    let takes_one = is_condition
        || matches!(word, "pluck" | "increment" | "decrement" | "insert" | "update")
        || (!renames && matches!(word, "orderBy" | "groupBy"));
    let count = if TAKE_COLUMNS.contains(&word) { usize::MAX } else { takes_one.into() };
    let listed = call.arguments().take(count).flat_map(|argument| program.items(argument));
    let named = |argument: Node<'a>| match program.made(argument, Kind::Object) {
        Some(_) if is_condition || matches!(word, "insert" | "update") => {
            program.given(argument).fields.into_iter().map(|field| field.name).collect()
        }
        _ if program.made(argument, Kind::Number).is_some() => Vec::new(),
        _ => {
            Vec::from_iter(program.constant(argument).and_then(|text| Some(text.split_whitespace().next()?.to_owned())))
        }
    };
    listed.flat_map(named).collect()
}
