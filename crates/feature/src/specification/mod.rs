//! The format of a specification. The names are part of the format, and the doc comments are its schema's descriptions.

mod bodies;
mod field;
mod named;
mod parts;
mod review;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;

pub use self::field::{Field, Kind, OnDelete, Payload, Scalar};
pub use self::named::Named;
pub use self::parts::{
    Component, Context, Endpoint, Form, Function, Key, Method, Middleware, Module, Resource, Service, Table,
};
pub use self::review::{SpecificationProblems, path_parameters};
use crate::{FileEdit, is_default};

/// Statements in the project's language, which may start with imports. None is work left.
pub type Body = Option<String>;
/// Fields by name, in the order written.
pub type Fields = Named<Field>;

/// A feature, for `testcraft feature plan`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "testcraft feature specification")]
pub struct Specification {
    /// For editors; testcraft does not read it.
    #[serde(rename = "$schema", default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    /// Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// In words, for the documentation and for a model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requirements: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub project: Whereabouts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub packages: Packages,
    /// The variables that the server's code reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: Named<Variable>,
    /// By name, in the singular. Each is a table with a service, five endpoints, a page and tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Named<Resource>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tables: Named<Table>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub services: Named<Service>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub middleware: Named<Middleware>,
    /// Groups of endpoints, each with files of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api: Named<Module>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub contexts: Named<Context>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub components: Named<Component>,
    /// Any other changes to files, as in a plan. They are made before the tests run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edits: Vec<FileEdit>,
}

/// For where the project leaves a doubt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Whereabouts {
    /// The server's folder, from the repository's root.
    #[serde(skip_serializing_if = "is_default")]
    pub server: Option<RepoPath>,
    /// The React application's folder.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<RepoPath>,
    /// As a plan's `database`.
    #[serde(skip_serializing_if = "is_default")]
    pub database: Option<String>,
}

/// Those that the project does not list yet are installed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Packages {
    #[serde(skip_serializing_if = "is_default")]
    pub server: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub client: Vec<String>,
}

// An environment variable that the feature needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Variable {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The plan can be applied without it.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
}

impl Specification {
    pub fn schema() -> schemars::Schema {
        schemars::schema_for!(Self)
    }

    pub fn to_yaml(&self) -> Result<String, String> {
        serde_saphyr::to_string(self).map_err(|error| error.to_string())
    }

    /// Whether it only describes what is wanted, and names no part.
    pub fn is_only_words(&self) -> bool {
        self.part_count() == 0 && self.edits.is_empty()
    }

    fn part_count(&self) -> usize {
        let on_the_server = self.tables.len() + self.services.len() + self.middleware.len() + self.api.len();
        self.resources.len() + on_the_server + self.contexts.len() + self.components.len()
    }
}

#[cfg(test)]
mod tests;
