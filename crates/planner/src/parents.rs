//! Lists the rows that a test must create first, because foreign keys require them.

use serde_json::{Value, json};
use testcraft_feature::specification::{Field, Fields};

use super::fields::{sample, view};
use super::project::Project;
use super::server::Server;
use super::tables::{NewTable, kind_of};
use super::words::{singular, snake};

const DEEPEST: usize = 6;

/// The parent rows that one test file creates.
pub(super) struct Parents<'a> {
    pub(super) project: &'a Project<'a>,
    pub(super) server: &'a Server,
    pub(super) tables: &'a [NewTable],
    /// Keeps one test file's values apart from those of the files that run at the same time.
    pub(super) variant: usize,
    /// Each row comes after its own parents.
    pub(super) rows: Vec<Value>,
}

impl Parents<'_> {
    /// A value for each column, or the name of the row that it refers to. Returns `None` if a column's type is unknown.
    pub(super) fn values(&mut self, columns: &Fields, depth: usize) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        for (name, field) in
            columns.iter().filter(|(_, field)| field.is_required() || depth == 0 && field.references.is_none())
        {
            let mut value = view(name, field);
            if depth > 0 {
                value["sample"] = sample(name, field, self.variant);
            }
            if let Some(table) = &field.references {
                value["parent"] = json!(self.row(table, depth + 1)?);
            }
            values.push(value);
        }
        Some(values)
    }

    fn row(&mut self, table: &str, depth: usize) -> Option<String> {
        let variable = format!("parent_{}", snake(&singular(table)));
        if self.rows.iter().any(|row| row["table"] == table) {
            return Some(variable);
        }
        let (class, id, columns) = match self.tables.iter().find(|candidate| candidate.name == table) {
            _ if depth > DEEPEST || !self.server.can_test_rows => return None,
            Some(new) => (new.class.clone(), new.id.clone(), new.table.columns.clone()),
            None => self.of_the_project(table)?,
        };
        let values = self.values(&columns, depth)?;
        self.rows.push(
            json!({ "table": table, "variable": variable, "class": class, "id": view("id", &id), "values": values }),
        );
        Some(variable)
    }

    fn of_the_project(&self, name: &str) -> Option<(String, Field, Fields)> {
        let table = self.project.map.table(name)?;
        let class =
            table.models.first().map(|model| model.name.clone()).filter(|name| self.server.side.has_symbol(name));
        let required = table.columns.iter().filter(|column| column.is_required).map(|column| {
            let field =
                Field::of(kind_of(self.project, column).or(column.references.as_ref().map(|_| Default::default()))?);
            Some((column.name.clone(), Field { references: column.references.clone(), ..field }))
        });
        let columns: Fields = required.collect::<Option<_>>()?;
        let are_plain = columns.names().all(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        let class = if self.server.is_python() { class? } else { String::new() };
        are_plain.then_some((class, Field::of(kind_of(self.project, table.column("id")?)?), columns))
    }
}
