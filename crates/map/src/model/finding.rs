//! The result of checking a plan against the map.

use testcraft_feature::Finding;

use super::Location;

/// A kind of connection between two parts of a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Integration {
    Import,
    Api,
    Database,
    Event,
    File,
}

/// A place where two parts certainly did not fit together before the plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExistingProblem {
    /// Such as `missing_export`.
    pub rule: &'static str,
    pub at: Location,
    pub message: String,
}

/// What a plan would break, and what was broken before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IntegrationReport {
    /// In the order of the tasks.
    pub findings: Vec<Finding>,
    /// For each task's id, the number of meeting points in the files that it writes.
    pub checked: Vec<(String, usize)>,
    /// What was broken before the plan, and still is after it.
    pub already_broken: Vec<ExistingProblem>,
}
