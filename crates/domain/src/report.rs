//! The reports of `generate` and `scaffold`.

use std::time::Duration;

use derive_more::Display;

use crate::{
    Assistance, Confinement, Contribution, Environment, FileCoverage, Findings, Gate, Module, ModuleError, Patch,
    Ratio, RepoPath, Standing, UnmetNeed,
};

/// The number under which a change is recorded.
pub type SessionId = i64;

/// The result of `generate` or `scaffold`.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub environments: Vec<(RepoPath, Environment)>,
    pub confinement: Confinement,
    /// Tests and test files that failed before anything was added.
    pub already_failing: Vec<String>,
    pub unmet_needs: Vec<UnmetNeed>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum SkipReason {
    #[display("unchanged since its tests were written")]
    Unchanged,
    #[display("at the target already")]
    AtTarget,
    #[display("the search found nothing to add")]
    NothingLeft,
    /// Time ran out before the existing tests were tried against every mutant. Untried mutants get no new test.
    #[display("its own tests could not all be tried against the mutants")]
    NotMeasured,
    #[display("it has tests")]
    HasTests,
    #[display("no logic to test")]
    NoLogic,
}

/// A test file that was written for a module.
#[derive(Clone, Debug)]
pub struct Written {
    pub file: RepoPath,
    pub tests: usize,
    pub notes: Vec<String>,
}

/// A proposed test that a gate rejected, and why.
#[derive(Clone, Debug, Display)]
#[display("{gate}: {reason}")]
pub struct Rejection {
    pub test: String,
    pub gate: Gate,
    pub reason: String,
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
        Self { modules, standing, delivery, ..Self::default() }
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
        if let ModuleOutcome::Failed(error) = &self.outcome { Some(error) } else { None }
    }
}
