//! The schema of a live database, and whether it passes a check.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use testcraft_domain::digest;

use super::describe::listed;
use super::{ColumnCheck, ConstraintCheck, ConstraintKind, DatabaseState, IndexCheck, Observed, Probe};

/// Where migration tools keep their records, besides the names that end in `migrations`.
const LEDGERS: [&str; 5] =
    ["alembic_version", "goose_db_version", "flyway_schema_history", "databasechangelog", "sequelizemeta"];
/// Groups of names for one type. The first of each group is the one that is compared.
const SAME_TYPES: [&[&str]; 13] = [
    &["varchar", "character varying"],
    &["char", "character", "bpchar"],
    &["integer", "int", "int4", "serial"],
    &["bigint", "int8", "bigserial"],
    &["smallint", "int2", "smallserial"],
    &["boolean", "bool"],
    &["numeric", "decimal"],
    &["real", "float4"],
    &["double precision", "float8", "float", "double"],
    &["timestamp", "timestamp without time zone", "datetime"],
    &["timestamptz", "timestamp with time zone"],
    &["time", "time without time zone"],
    &["bytea", "blob"],
];
const MAX_TABLES_NAMED: usize = 20;

/// The schema that a live database reports.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Catalog {
    pub tables: Vec<LiveTable>,
    /// Views, triggers and the like, each under a name such as `view totals`, with its definition.
    pub others: BTreeMap<String, String>,
    /// The rows of the tables that record migrations.
    #[serde(skip)]
    pub migrations: Vec<String>,
}

/// A table of a live database.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct LiveTable {
    pub schema: String,
    pub name: String,
    /// It can be found without its schema's name.
    pub is_visible: bool,
    pub columns: Vec<LiveColumn>,
    pub constraints: Vec<LiveConstraint>,
    pub indexes: Vec<LiveIndex>,
}

/// A column of a live table.
#[derive(Clone, Debug, Deserialize)]
pub struct LiveColumn {
    pub name: String,
    pub kind: String,
    pub is_nullable: bool,
    pub default: Option<String>,
}

/// A constraint of a live table.
#[derive(Clone, Debug, Deserialize)]
pub struct LiveConstraint {
    pub kind: ConstraintKind,
    pub columns: Vec<String>,
    pub references: Option<String>,
}

/// An index of a live table.
#[derive(Clone, Debug, Deserialize)]
pub struct LiveIndex {
    pub name: String,
    pub columns: Vec<String>,
    pub is_unique: bool,
    pub is_primary: bool,
    /// It covers only some rows.
    pub is_partial: bool,
}

impl Catalog {
    /// Looks for what the probe asks about. Returns `None` for a probe that is not about the database.
    pub fn observe(&self, probe: &Probe) -> Option<Observed> {
        let of = |name: &str, judge: &dyn Fn(&LiveTable) -> Observed| match self.table(name) {
            Some(table) => judge(table),
            None => {
                let names = self.tables.iter().take(MAX_TABLES_NAMED + 1).enumerate();
                let names = names.map(|(n, table)| if n < MAX_TABLES_NAMED { table.full_name() } else { "...".into() });
                Observed::that(false, format!("there is no table {name}; the database has {}", or_none(names)))
            }
        };
        Some(match probe {
            Probe::Table(check) => of(&check.name, &|table| table.has_columns(&check.columns)),
            Probe::Column(check) => of(&check.table, &|table| table.has_column(check)),
            Probe::Constraint(check) => of(&check.table, &|table| table.has_constraint(check)),
            Probe::Index(check) => of(&check.table, &|table| table.has_index(check)),
            _ => return None,
        })
    }

    /// Digests that are enough to tell later what has changed.
    pub fn state(&self) -> DatabaseState {
        let of_migrations = |table: &&LiveTable| is_a_ledger(table.name.trim_end_matches("_lock"));
        let tables = self.tables.iter().filter(|table| !of_migrations(table));
        let tables = tables.map(|table| (format!("table {}", table.full_name()), table.parts().join("\n")));
        let short = |text: &str| digest(&[text.as_bytes()]);
        DatabaseState {
            objects: tables.chain(self.others.clone()).map(|(name, text)| (name, short(&text))).collect(),
            has_ledger: self.ledgers().next().is_some(),
            migrations: self.migrations.iter().map(|row| short(row)).collect(),
        }
    }

    /// The tables that record migrations.
    pub fn ledgers(&self) -> impl Iterator<Item = &LiveTable> {
        self.tables.iter().filter(|table| is_a_ledger(&table.name))
    }

    fn table(&self, name: &str) -> Option<&LiveTable> {
        let find = |is_same: fn(&str, &str) -> bool| {
            let is_qualified = |table: &LiveTable| is_same(&format!("{}.{}", table.schema, table.name), name);
            self.tables.iter().find(|table| table.is_visible && is_same(&table.name, name) || is_qualified(table))
        };
        find(|candidate, name| candidate == name).or_else(|| find(same))
    }
}

impl LiveTable {
    fn full_name(&self) -> String {
        if self.is_visible { self.name.clone() } else { format!("{}.{}", self.schema, self.name) }
    }

    fn column(&self, name: &str) -> Option<&LiveColumn> {
        let columns = || self.columns.iter();
        columns().find(|column| column.name == name).or_else(|| columns().find(|column| same(&column.name, name)))
    }

    fn has_columns(&self, names: &[String]) -> Observed {
        let columns = or_none(self.columns.iter().map(|column| column.name.clone()));
        Observed::that(names.iter().all(|name| self.column(name).is_some()), format!("{} has {columns}", self.name))
    }

    fn has_column(&self, check: &ColumnCheck) -> Observed {
        let Some(column) = self.column(&check.name) else { return self.has_columns(std::slice::from_ref(&check.name)) };
        let is_of_type = check.kind.as_deref().is_none_or(|wanted| {
            let ((wanted, wanted_size), (actual, actual_size)) = (spelling(wanted), spelling(&column.kind));
            wanted == actual && (wanted_size.is_empty() || wanted_size == actual_size)
        });
        let holds = is_of_type && check.nullable.is_none_or(|wanted| wanted == column.is_nullable);
        Observed::that(holds, format!("{}.{}", self.name, column.described()))
    }

    fn has_constraint(&self, check: &ConstraintCheck) -> Observed {
        let lowered = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect::<BTreeSet<_>>();
        let covers = |columns: &[String]| check.columns.is_empty() || lowered(columns) == lowered(&check.columns);
        let leads_to = |constraint: &LiveConstraint, wanted: &str| {
            let table = constraint.references.as_deref().unwrap_or_default();
            same(table, wanted) || wanted.split_once('.').is_some_and(|(_, name)| same(table, name))
        };
        let is_it = |constraint: &LiveConstraint| {
            let is_key = constraint.kind == ConstraintKind::PrimaryKey && !check.columns.is_empty();
            let is_of_kind = constraint.kind == check.kind || is_key && check.kind == ConstraintKind::Unique;
            is_of_kind
                && covers(&constraint.columns)
                && check.references.as_deref().is_none_or(|table| leads_to(constraint, table))
        };
        let holds = self.all_constraints().any(|constraint| is_it(&constraint));
        Observed::that(holds, format!("{} has {}", self.name, or_none(self.rules())))
    }

    fn has_index(&self, check: &IndexCheck) -> Observed {
        let is_it = |index: &LiveIndex| {
            let (indexed, wanted) = (&index.columns, &check.columns);
            let starts_so =
                indexed.len() >= wanted.len() && indexed.iter().zip(wanted).all(|(column, name)| same(column, name));
            let is_whole = check.unique != Some(true) || wanted.is_empty() || indexed.len() == wanted.len();
            let is_named = check.name.as_deref().is_none_or(|name| same(&index.name, name));
            starts_so && is_whole && is_named && check.unique.is_none_or(|unique| unique == index.is_unique)
        };
        let indexes = or_none(self.indexes.iter().map(LiveIndex::described));
        Observed::that(self.indexes.iter().any(is_it), format!("the indexes of {} are {indexes}", self.name))
    }

    /// The constraints, with each unique index counted as one.
    fn all_constraints(&self) -> impl Iterator<Item = LiveConstraint> {
        let unique = self.indexes.iter().filter(|index| index.is_unique && !index.is_primary && !index.is_partial);
        let as_constraint = |index: &LiveIndex| LiveConstraint {
            kind: ConstraintKind::Unique,
            columns: index.columns.clone(),
            references: None,
        };
        self.constraints.iter().cloned().chain(unique.map(as_constraint))
    }

    fn rules(&self) -> impl Iterator<Item = String> {
        self.all_constraints().map(|constraint| {
            let target = constraint.references.as_ref().map(|table| format!(" to {table}")).unwrap_or_default();
            format!("a {}{}{target}", constraint.kind, listed(" on", &constraint.columns))
        })
    }

    /// The table's columns, constraints and indexes, in an order that rebuilding the table does not change.
    fn parts(&self) -> Vec<String> {
        let columns = self.columns.iter().map(|column| format!("{} {:?}", column.described(), column.default));
        let indexes = self.indexes.iter().filter(|index| !index.name.starts_with("sqlite_")).map(LiveIndex::described);
        Vec::from_iter(columns.chain(self.rules()).chain(indexes).collect::<BTreeSet<_>>())
    }
}

impl LiveColumn {
    fn described(&self) -> String {
        format!("{} is {}{}", self.name, self.kind.to_lowercase(), if self.is_nullable { "" } else { " not null" })
    }
}

impl LiveIndex {
    fn described(&self) -> String {
        format!("{}{}{}", self.name, if self.is_unique { " unique" } else { "" }, listed(" on", &self.columns))
    }
}

/// Whether a migration tool keeps the table for itself.
pub fn is_a_ledger(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with("migrations") || LEDGERS.contains(&name.as_str())
}

fn same(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

fn or_none(names: impl Iterator<Item = String>) -> String {
    Some(names.collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty()).unwrap_or_else(|| "none".into())
}

/// A type's name and its size, as in `timestamp(3) with time zone`.
fn spelling(kind: &str) -> (String, String) {
    let kind = kind.to_lowercase();
    let (start, rest) = kind.split_once('(').unwrap_or((&kind, ""));
    let (size, end) = rest.split_once(')').unwrap_or((rest, ""));
    let name = format!("{start}{end}").split_whitespace().collect::<Vec<_>>().join(" ");
    let known = SAME_TYPES.iter().find(|names| names.contains(&name.as_str()));
    (known.map_or(name.clone(), |names| names[0].to_owned()), size.replace(' ', ""))
}
