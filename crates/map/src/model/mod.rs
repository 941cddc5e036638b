//! The map of a project, as data. Every list is in the order of files and lines, unless it says otherwise.

mod data;
mod finding;
mod http;
mod modules;
mod signals;

use std::collections::BTreeMap;
use std::fmt;

pub use data::{Column, Operation, Query, Table};
pub use finding::{ExistingProblem, Integration, IntegrationReport};
pub use http::{ANY_METHOD, ApiCall, Endpoint, Framework, Mount, Reach, Router, UNKNOWN_PART};
pub use modules::{Export, ExportKind, Import, ImportTarget, Loading, SourceFile};
pub use signals::{Component, ComponentUse, Context, EventChannel, EventSite};
use testcraft_domain::RepoPath;

/// Everything that is known about how a project's parts connect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectMap {
    pub files: BTreeMap<RepoPath, SourceFile>,
    /// Each is a group of files that all lead to one another as they load.
    pub cycles: Vec<Vec<RepoPath>>,
    pub routers: Vec<Router>,
    pub mounts: Vec<Mount>,
    pub endpoints: Vec<Endpoint>,
    pub calls: Vec<ApiCall>,
    /// Sorted by name.
    pub tables: Vec<Table>,
    pub queries: Vec<Query>,
    /// Sorted by name.
    pub events: Vec<EventChannel>,
    pub components: Vec<Component>,
    pub contexts: Vec<Context>,
    pub unknowns: Vec<Unknown>,
}

/// A line of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: RepoPath,
    /// Lines count from 1.
    pub line: u32,
}

/// A definition's name and location.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    pub at: Location,
    pub name: String,
}

/// Something that only running the code would tell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unknown {
    pub at: Location,
    pub integration: Integration,
    pub reason: String,
}

/// The fields of a body, a payload or a component's props.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub fields: Vec<Field>,
    /// There are no other fields. By default nothing is known.
    pub is_complete: bool,
}

/// One field of a shape.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    pub is_required: bool,
    /// Such as `email`, `uuid` or `date-time`; `path` for a parameter that takes the rest of a path.
    pub format: Option<String>,
}

/// A field's type. It is displayed by its name in JSON Schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum FieldKind {
    #[display("string")]
    Text,
    Integer,
    Number,
    Boolean,
    #[display("array")]
    List,
    Object,
    #[default]
    Unknown,
}

impl Shape {
    /// A shape that certainly has no fields.
    pub fn empty() -> Self {
        Self { fields: Vec::new(), is_complete: true }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// Whether it certainly has no such field.
    pub fn lacks(&self, name: &str) -> bool {
        self.is_complete && self.field(name).is_none()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.file, self.line))
    }
}

impl ProjectMap {
    /// Finds a table, whatever the case of its name.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name.eq_ignore_ascii_case(name))
    }

    /// For each endpoint, the calls that reach it.
    pub fn callers(&self) -> Vec<Vec<&ApiCall>> {
        let mut callers = vec![Vec::new(); self.endpoints.len()];
        for call in &self.calls {
            if let Reach::Endpoints(positions) = &call.reach {
                positions.iter().for_each(|position| callers[*position].push(call));
            }
        }
        callers
    }

    /// For each table, its queries; then those on a table that is not defined.
    pub fn queries_by_table(&self) -> Vec<Vec<&Query>> {
        let names: Vec<String> = self.tables.iter().map(|table| table.name.to_lowercase()).collect();
        let mut queries = vec![Vec::new(); names.len() + 1];
        for query in &self.queries {
            queries[names.binary_search(&query.table.to_lowercase()).unwrap_or(names.len())].push(query);
        }
        queries
    }
}
