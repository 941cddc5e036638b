//! The reports of `generate` and `scaffold`.

use std::fmt;
use std::time::Duration;

use crate::{Assistance, Contribution, Standing};

/// The number under which a change is recorded.
pub type SessionId = i64;
use crate::{Confinement, Environment, FileCoverage, Findings, Gate, Module, ModuleError, Patch, Ratio, RepoPath};

/// The result of `generate` or `scaffold`.
#[derive(Clone, Debug)]
pub struct Report {
    pub environments: Vec<(RepoPath, Environment)>,
    pub confinement: Confinement,
    /// Tests and test files that failed before anything was added.
    pub already_failing: Vec<String>,
    pub modules: Vec<ModuleReport>,
    /// The file that runs the project's tests with unittest, which would skip the new ones.
    pub other_runner: Option<RepoPath>,
    pub standing: Standing,
    pub assistance: Option<Assistance>,
    pub delivery: Delivery,
    pub elapsed: Duration,
}

/// What a run did for one module.
#[derive(Clone, Debug)]
pub struct ModuleReport {
    pub module: Module,
    pub outcome: ModuleOutcome,
    pub before: Option<FileCoverage>,
    pub after: Option<FileCoverage>,
    pub mutants: Option<Ratio>,
    pub findings: Findings,
    pub rejections: Vec<Rejection>,
    pub contribution: Option<Contribution>,
    /// For Go and JS/TS: skipped tests of the functions that got no others.
    pub skeleton: Option<Written>,
}

/// Whether a module got tests, needed none, or failed.
#[derive(Clone, Debug)]
pub enum ModuleOutcome {
    Written(Written),
    NothingToAdd(SkipReason),
    Failed(ModuleError),
}

/// Why a module needs no new tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    Unchanged,
    AtTarget,
    NothingLeft,
    /// Time ran out before the existing tests were tried against every mutant. Untried mutants get no new test.
    NotMeasured,
    HasTests,
    NoLogic,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unchanged => "unchanged since its tests were written",
            Self::AtTarget => "at the target already",
            Self::NothingLeft => "the search found nothing to add",
            Self::NotMeasured => "its own tests could not all be tried against the mutants",
            Self::HasTests => "it has tests",
            Self::NoLogic => "no logic to test",
        })
    }
}

/// A test file that was written for a module.
#[derive(Clone, Debug)]
pub struct Written {
    pub file: RepoPath,
    pub tests: usize,
    pub notes: Vec<String>,
}

/// A proposed test that a gate rejected, and why.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub test: String,
    pub gate: Gate,
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.gate, self.reason)
    }
}

/// What became of a change. Each field is `None` if no part of the change went that way.
#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub applied: Option<(SessionId, Patch)>,
    /// Changes to existing files that nobody has agreed to yet.
    pub pending: Option<(SessionId, Patch)>,
    /// What a dry run would have written.
    pub previewed: Option<Patch>,
}

impl Report {
    /// Creates the report of a run in which no test was run.
    pub fn new(mut modules: Vec<ModuleReport>, standing: Standing, delivery: Delivery) -> Self {
        modules.sort_by(|a, b| a.module.path.cmp(&b.module.path));
        let (environments, confinement, already_failing, other_runner, assistance, elapsed) = Default::default();
        Self {
            environments,
            confinement,
            already_failing,
            modules,
            other_runner,
            standing,
            assistance,
            delivery,
            elapsed,
        }
    }
}

impl ModuleReport {
    pub fn new(module: &Module, outcome: ModuleOutcome) -> Self {
        Self {
            module: module.clone(),
            outcome,
            before: None,
            after: None,
            mutants: None,
            findings: Findings::default(),
            rejections: Vec::new(),
            contribution: None,
            skeleton: None,
        }
    }

    pub fn error(&self) -> Option<&ModuleError> {
        match &self.outcome {
            ModuleOutcome::Failed(error) => Some(error),
            _ => None,
        }
    }
}
