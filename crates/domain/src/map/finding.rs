//! What playing a plan over the map shows.

use super::Spot;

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

/// A place where two parts do not meet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub integration: Integration,
    /// Such as `missing_export`.
    pub rule: &'static str,
    pub weight: Weight,
    pub at: Spot,
    /// What it is about. With the rule and the file, this names the problem wherever its line moves.
    pub subject: String,
    pub message: String,
    /// The other side.
    pub related: Option<Spot>,
    pub hint: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The task that brings it about.
    pub task: String,
    pub problem: Problem,
    /// The line of code.
    pub evidence: String,
}

/// The meeting points in the files that one task writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskChecks {
    pub task: String,
    pub checked: Vec<(Integration, Spot, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IntegrationReport {
    /// In the order of the tasks.
    pub findings: Vec<Finding>,
    pub tasks: Vec<TaskChecks>,
    /// Certainly broken before the plan, and after it still.
    pub already_broken: Vec<Problem>,
}

impl IntegrationReport {
    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.problem.weight == Weight::Blocker)
    }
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
