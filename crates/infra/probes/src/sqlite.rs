//! Reads the schema of a SQLite file.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use regex::Regex;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};
use testcraft_application::feature::ExecutorError;
use testcraft_feature::{Catalog, ConstraintKind, LiveConstraint, LiveIndex, LiveTable};

use crate::{quoted, unavailable};

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const TOKEN: &str = r#"--.*|/\*(?s:.*?)\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|\w+|\S"#;

pub(crate) fn catalog(path: &Path) -> Result<Catalog, ExecutorError> {
    read(path).map_err(|error| unavailable(format!("{} cannot be read: {error}", path.display())))
}

fn read(path: &Path) -> Result<Catalog, Box<dyn Error>> {
    // A read-only connection could not recover from a killed writer, and would leave -wal and -shm files behind.
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    database.pragma_update(None, "query_only", true)?;
    let described: String = database.query_row(include_str!("sqlite.sql"), [], |row| row.get(0))?;
    let (mut catalog, token) = (serde_json::from_str::<Catalog>(&described)?, Regex::new(TOKEN)?);
    for table in &mut catalog.tables {
        let query = "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?";
        let definition: String = database.query_row(query, [&table.name], |row| row.get(0))?;
        table.constraints.extend(checks(token.find_iter(&definition).map(|found| found.as_str()), table));
        table.indexes.extend(row_id_index(table));
    }
    for table in catalog.ledgers().cloned().collect::<Vec<_>>() {
        let mut query = database.prepare(&format!("SELECT * FROM {}", quoted(&table.name)))?;
        let width = query.column_count();
        for row in query.query_map([], |row| (0..width).map(|n| row.get(n)).collect::<Result<Vec<Value>, _>>())? {
            catalog.migrations.push(format!("{} {:?}", table.name, row?));
        }
    }
    Ok(catalog)
}

/// The table's CHECK constraints, which SQLite shows only in the text of its definition.
fn checks<'a>(mut tokens: impl Iterator<Item = &'a str>, table: &LiveTable) -> Vec<LiveConstraint> {
    let mut found = Vec::new();
    while tokens.any(|token| token.eq_ignore_ascii_case("check")) {
        let (mut depth, mut columns) = (0, BTreeSet::new());
        for token in tokens.by_ref() {
            depth += i32::from(token == "(") - i32::from(token == ")");
            let name = token.trim_matches(['"', '`', '[', ']']);
            let named = table.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
            columns.extend(named.map(|column| column.name.clone()));
            if depth == 0 && token == ")" {
                break;
            }
        }
        found.push(LiveConstraint { kind: ConstraintKind::Check, columns: Vec::from_iter(columns), references: None });
    }
    found
}

/// A table is itself the index of its integer primary key.
fn row_id_index(table: &LiveTable) -> Option<LiveIndex> {
    let key = table.constraints.iter().find(|constraint| constraint.kind == ConstraintKind::PrimaryKey)?;
    let (name, columns) = ("sqlite_rowid".to_owned(), key.columns.clone());
    let index = LiveIndex { name, columns, is_unique: true, is_primary: true, is_partial: false };
    table.indexes.iter().all(|index| !index.is_primary).then_some(index)
}
