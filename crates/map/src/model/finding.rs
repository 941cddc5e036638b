//! What playing a plan over the map shows.

use super::Location;
use testcraft_feature::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Integration {
    Import,
    Export,
    Api,
    Database,
    Event,
    Component,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Certainly broken.
    Blocker,
    Warning,
}

/// A place where two parts certainly do not meet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExistingProblem {
    /// Such as `missing_export`.
    pub rule: &'static str,
    pub at: Location,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IntegrationReport {
    /// In the order of the tasks.
    pub findings: Vec<Finding>,
    /// For each task's id, the number of meeting points in the files that it writes.
    pub checked: Vec<(String, usize)>,
    /// Before the plan, and after it still.
    pub already_broken: Vec<ExistingProblem>,
}

impl Integration {
    pub fn name(self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Export => "export",
            Self::Api => "api",
            Self::Database => "database",
            Self::Event => "event",
            Self::Component => "component",
            Self::File => "file",
        }
    }
}
