//! Tables and queries.

use super::{FieldKind, Location, Named};

/// A table as the migrations leave it, together with what its models declare.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub at: Location,
    pub columns: Vec<Column>,
    /// It has no other columns.
    pub is_complete: bool,
    /// The migrations and SQL statements that create or change it, in order.
    pub migrations: Vec<Location>,
    /// The classes that are mapped to it.
    pub models: Vec<Named>,
}

/// A column of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub at: Location,
    pub kind: FieldKind,
    /// An insert must give it: it is not null, and nothing fills it in.
    pub is_required: bool,
    /// The table that it is a foreign key to.
    pub references: Option<String>,
    /// A model declares it, and no migration does.
    pub is_only_in_model: bool,
}

/// One use of a table in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub at: Location,
    pub table: String,
    pub operation: Operation,
    /// Those that certainly belong to this table.
    pub columns: Vec<String>,
    /// It is an insert, and gives no other columns.
    pub lists_all_columns: bool,
}

/// What a query does to its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Operation {
    Select,
    Insert,
    Update,
    Delete,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }
}
