//! Builds the schema by replaying the migrations, and adds what the models declare.

use std::collections::BTreeMap;

use testcraft_feature::Severity;

use super::{Change, Step, is_migration};
use crate::check::{Problem, blocker_if};
use crate::codebase::is_test;
use crate::model::{Column, Integration, Location, Table};
use crate::program::Program;
use crate::values::is_known;

/// The tables as the migrations so far leave them.
pub(super) struct Schema<'p, 'a> {
    program: &'p Program<'a>,
    /// The tables, by their names in lower case.
    tables: BTreeMap<String, Table>,
}

impl<'p, 'a> Schema<'p, 'a> {
    pub(super) fn new(program: &'p Program<'a>) -> Self {
        Self { program, tables: BTreeMap::new() }
    }

    pub(super) fn apply(&mut self, Change { at, table: name, step }: Change) {
        let (key, lasts) = (name.to_lowercase(), is_migration(&at.file));
        if !is_known(&name) {
            self.program.sees_all_tables.update(|sees| sees && is_test(&at.file));
            let reason = "a change to the schema may be missed: the table's name is computed";
            return self.program.unknown(at, Integration::Database, reason);
        }
        // Only one series of migrations says anything certain about what came before.
        let is_in_series = |earlier: &Location| {
            lasts && at.file.name().contains(char::is_numeric) && earlier.file.parent() == at.file.parent()
        };
        let Some(table) = self.tables.get_mut(&key) else {
            let (columns, is_complete) = match step {
                Step::Create { columns, is_complete, .. } => (columns, is_complete),
                Step::Drop | Step::Rename(_) => return,
                _ => {
                    let severity = blocker_if(self.tables.values().any(|other| is_in_series(&other.at)));
                    let message = format!("it changes the table {name}, which no earlier migration creates");
                    self.program.schema_problem(Problem::new(severity, "missing_table", &at, &name, message));
                    (if let Step::Add(column) = step { vec![column] } else { Vec::new() }, false)
                }
            };
            let table = Table { name, at: at.clone(), columns, is_complete, migrations: vec![at], models: Vec::new() };
            self.tables.insert(key, table);
            return;
        };
        if is_test(&at.file) && !is_test(&table.at.file) {
            return;
        }
        if table.migrations.last().is_none_or(|last| last.file != at.file) {
            table.migrations.push(at.clone());
        }
        match step {
            Step::Create { columns, is_complete, may_exist } => {
                if !may_exist && table.at.file != at.file && is_in_series(&table.at) {
                    let (subject, message) = (format!("the table {name}"), format!("the table {name} already exists"));
                    let problem = Problem::new(Severity::Blocker, "already_exists", &at, &subject, message);
                    self.program.schema_problem(problem.beside(&table.at));
                }
                table.is_complete &= is_complete;
                columns.into_iter().for_each(|column| add(table, Column { is_required: false, ..column }));
            }
            Step::Add(column) => add(table, column),
            Step::Unknown => table.is_complete = false,
            Step::Relax(name) => named(table, &name).for_each(|column| column.is_required = false),
            Step::RenameColumn(old, new) => named(table, &old).for_each(|column| column.name.clone_from(&new)),
            Step::DropColumn(name) if lasts => table.columns.retain(|column| !column.name.eq_ignore_ascii_case(&name)),
            Step::Drop if lasts => self.program.drops_tables.set(self.tables.remove(&key).is_some()),
            Step::Rename(new) => {
                let renamed = self.tables.remove(&key).map(|table| Table { name: new.clone(), ..table });
                self.tables.extend(renamed.map(|table| (new.to_lowercase(), table)));
                let columns = self.tables.values_mut().flat_map(|table| &mut table.columns);
                columns
                    .filter(|column| column.references.as_ref() == Some(&name))
                    .for_each(|column| column.references = Some(new.clone()));
            }
            Step::Drop | Step::DropColumn(_) => {}
        }
    }

    pub(super) fn with(mut self, models: impl Iterator<Item = Table>) -> Vec<Table> {
        for model in models {
            let Some(table) = self.tables.get_mut(&model.name.to_lowercase()) else {
                self.tables.insert(model.name.to_lowercase(), model);
                continue;
            };
            let is_migrated = !table.migrations.is_empty();
            table.is_complete &= is_migrated || model.is_complete;
            table.models.extend(model.models);
            model.columns.into_iter().for_each(|column| add(table, Column { is_only_in_model: is_migrated, ..column }));
        }
        self.tables.into_values().collect()
    }
}

fn add(table: &mut Table, column: Column) {
    table.is_complete &= is_known(&column.name);
    if table.column(&column.name).is_none() && is_known(&column.name) {
        table.columns.push(column);
    }
}

fn named<'t>(table: &'t mut Table, name: &'t str) -> impl Iterator<Item = &'t mut Column> {
    table.columns.iter_mut().filter(move |column| column.name.eq_ignore_ascii_case(name))
}
