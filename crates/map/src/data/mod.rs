//! Finds the tables that migrations and models define, and the queries on them.

mod alembic;
mod declarations;
mod knex;
mod models;
mod schema;
mod sql;
mod sql_queries;
mod sql_schema;

use std::collections::HashSet;

use testcraft_domain::RepoPath;

use crate::codebase::{File, ending, is_test};
use crate::model::{Column, Integration, Location, ProjectMap};
use crate::program::Program;
use crate::syntax::{Kind, Node};
use crate::values::{is_known, kind_named};

const RUNS_SQL: [&str; 13] = [
    "runSql",
    "execute",
    "executemany",
    "executescript",
    "exec_driver_sql",
    "query",
    "raw",
    "prepare",
    "exec",
    "fetchrow",
    "fetchval",
    "RunSQL",
    "sql",
];
const RUNS_SQL_IN_SCRIPTS: [&str; 5] = ["run", "get", "all", "$queryRaw", "$executeRaw"];

const SQL_STARTS: [&str; 6] = ["SELECT ", "INSERT INTO ", "UPDATE ", "DELETE FROM ", "CREATE TABLE ", "ALTER TABLE "];

/// One step of a migration.
struct Change {
    at: Location,
    table: String,
    step: Step,
}

enum Step {
    Create {
        columns: Vec<Column>,
        is_complete: bool,
        may_exist: bool,
    },
    Drop,
    Rename(String),
    Add(Column),
    DropColumn(String),
    RenameColumn(String, String),
    /// The column may now be left out of an insert.
    Relax(String),
    /// It is changed in some way that cannot be followed.
    Unknown,
}

pub(crate) fn add(program: &Program, map: &mut ProjectMap) {
    let (mut changes, mut queries) = (Vec::new(), Vec::new());
    let has_knex = program.uses("knex");
    let run = texts_that_are_run(program);
    for file in program.codebase.files.values().filter(|file| !file.is_go()) {
        let (mut in_file, path) = (Vec::new(), file.path.as_str());
        let is_downward = [".down.", "/down.", ".undo.", "/revert/"].iter().any(|part| path.contains(part));
        if ending(&file.path) == "sql" && !is_downward {
            let start = Location { file: file.path.clone(), line: 1 };
            sql::read(sql::upward_part(&file.text), &start, true, &mut in_file, &mut queries);
        } else if ending(&file.path) == "prisma" {
            in_file.extend(declarations::prisma(file));
        }
        for (site, text) in sites(file, &run) {
            let (changed, asked) = (in_file.len(), queries.len());
            if let Some(text) = text {
                // The lines of a text that is written elsewhere are not this file's.
                let written = program.text(text);
                let is_here = text.within(Kind::Text).next().is_some() && text.last_line() > text.line();
                sql::read(&written, &text.location(), is_here, &mut in_file, &mut queries);
            } else if file.is_script() {
                let found = knex::changes(program, site).or_else(|| declarations::drizzle(program, site));
                in_file.extend(found.into_iter().flatten());
                queries.extend(knex::queries(program, site, has_knex).into_iter().flatten());
            } else {
                in_file.extend(alembic::changes(program, site).into_iter().flatten());
            }
            if (in_file.len(), queries.len()) != (changed, asked) && goes_down(site) {
                in_file.truncate(changed);
                queries.truncate(asked);
            }
        }
        changes.extend((!in_file.is_empty()).then_some((file, in_file)));
    }
    let revisions = alembic::order(program);
    changes.sort_by_cached_key(|(file, _)| (is_test(&file.path), revisions.get(&file.path).copied(), natural(file)));
    let mut schema = schema::Schema::new(program);
    changes.into_iter().flat_map(|(_, in_file)| in_file).for_each(|change| schema.apply(change));
    let models = models::Models::find(program);
    map.tables = schema.with(models.tables());
    queries.extend(models.queries());
    queries.sort_by(|a, b| (&a.at, &a.table, a.operation).cmp(&(&b.at, &b.table, b.operation)));
    queries.dedup();
    for query in queries.extract_if(.., |query| !is_known(&query.table)) {
        program.unknown(query.at, Integration::Database, "the table of this query is computed");
    }
    map.queries = queries;
}

/// Whether the file's statements change the schema for good. Other code may drop a table only to create it again.
pub(crate) fn is_migration(path: &RepoPath) -> bool {
    ["migrat", "alembic", "versions/"].iter().any(|part| path.as_str().contains(part)) || ending(path) == "sql"
}

/// In order, each call and each loose statement, with its SQL if it has any.
fn sites<'a>(file: &'a File, run: &HashSet<Node<'a>>) -> Vec<(Node<'a>, Option<Node<'a>>)> {
    let mut sites: Vec<(Node, Option<Node>)> = file.calls().map(|call| (call, sql_of(call))).collect();
    if !is_test(&file.path) {
        let loose = file.all(Kind::Text).filter_map(loose_sql).filter(|text| !run.contains(text));
        sites.extend(loose.map(|text| (text, Some(text))));
        sites.sort();
        sites.dedup();
    }
    sites
}

/// The texts that are passed to calls that run SQL. They are read at those calls, and not where they are written.
fn texts_that_are_run<'a>(program: &Program<'a>) -> HashSet<Node<'a>> {
    let with_value = |argument: Node<'a>| [Some(argument), program.value(argument).node()].into_iter().flatten();
    let given = program.calls().filter_map(sql_of).flat_map(with_value);
    given.flat_map(Node::all).flat_map(with_value).collect()
}

/// The argument of a call that runs SQL.
fn sql_of(call: Node) -> Option<Node> {
    let word = call.word();
    let runs_sql = RUNS_SQL.contains(&word) || (call.file.is_script() && RUNS_SQL_IN_SCRIPTS.contains(&word));
    runs_sql.then(|| call.argument(0))?.filter(|argument| argument.word() != "sql")
}

/// The whole of a text that starts like SQL. It is assumed that a helper of the project runs it.
fn loose_sql(text: Node) -> Option<Node> {
    let start = text.text().trim_start();
    let is_part = |outer: &Node| matches!(outer.kind(), Kind::Join | Kind::Binary) || outer.word() == "format";
    let is_sql = SQL_STARTS.iter().any(|keyword| start.starts_with(keyword));
    is_sql.then(|| text.around().take_while(is_part).last().unwrap_or(text))
}

fn goes_down(call: Node) -> bool {
    call.around().any(|outer| {
        let name = if outer.is(Kind::Function) { outer.name() } else { outer.of(Kind::Export).map(Node::text) };
        matches!(name, Some("down" | "downgrade"))
    })
}

/// A sort key by which `V10` comes after `V9`.
fn natural(file: &File) -> Vec<(usize, &[u8])> {
    let runs = file.path.as_str().as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

fn column(name: &str, at: Location, type_name: &str) -> Column {
    let kind = kind_named(type_name).unwrap_or_default().0;
    Column { name: name.to_owned(), at, kind, ..Column::default() }
}

/// Makes the column of this name a foreign key to the table.
fn add_foreign_key<'c>(columns: impl IntoIterator<Item = &'c mut Column>, name: &str, table: Option<String>) {
    columns.into_iter().filter(|column| column.name == name).for_each(|column| column.references.clone_from(&table));
}

/// `users` of `public.users`.
fn unqualified(table: &str) -> String {
    table.rsplit('.').next().unwrap_or_default().to_owned()
}
