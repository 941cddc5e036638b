//! What the Python flows need beyond the shared ports: an interpreter, and the engine.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use testcraft_api::ApiSearch;
use testcraft_application::{Error, Limit, Ports, ProjectCopy, ProposeError, TestRunner};
use testcraft_domain::{Covered, Environment, Module, Proposal, RepoPath, TestCommand, TestId, TestRun};
use testcraft_parser::python::Definition;
use testcraft_repair::Edit;

/// The shared ports, and Python's own.
#[derive(Clone, Copy)]
pub struct PythonPorts<'a> {
    pub shared: Ports<'a>,
    pub runner: &'a dyn PythonTools,
    /// The search engine. It is `None` under `--no-engine`.
    pub engine: Option<&'a dyn Engine>,
}

impl<'a> Deref for PythonPorts<'a> {
    type Target = Ports<'a>;

    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

/// The pytest runner, with the other operations that need a project's interpreter.
pub trait PythonTools: TestRunner {
    fn interpreter(&self, member: &RepoPath) -> Result<Environment, Error>;
    /// The command that runs the member's tests, unless that is pytest. It starts no interpreter, and so assumes that
    /// pytest is installed until `interpreter` has found otherwise.
    fn test_command(&self, member: &RepoPath) -> Option<TestCommand>;
    /// The `sandbox.allow` entry that would let a test use the path, if one can be recommended.
    fn allowance_for(&self, path: &Path) -> Option<String>;
    /// As `format`, without the linter's fixes, for a file that the user may have edited and no gate judges in full.
    fn lay_out(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error>;
    /// Collects `file`, and reports what it could import.
    fn locate(&self, copy: &ProjectCopy, file: &RepoPath, limit: Duration) -> Result<TestRun, Error>;
    /// Tries many edits quickly but approximately, to find the few that deserve a full run.
    fn screen(&self, copy: &ProjectCopy, request: &ScreenRequest) -> Result<Vec<Survivor>, Error>;
}

/// The edits to screen, and the tests to screen them with.
#[derive(Clone, Debug, Default)]
pub struct ScreenRequest {
    pub files: Vec<RepoPath>,
    /// If set, only these tests run. Those that are not in `kept` are reported if they pass.
    pub only: Option<Vec<TestId>>,
    /// An edit that fails one of these tests is rejected.
    pub kept: Vec<TestId>,
    /// How long each test is known to take.
    pub seconds: BTreeMap<TestId, f64>,
    pub edits: Vec<ScreenedEdit>,
    pub limit: Duration,
}

/// An edit to screen, and the failures that it is meant to fix.
#[derive(Clone, Debug)]
pub struct ScreenedEdit {
    pub number: usize,
    pub edit: Edit,
    /// Failing tests, of which the edit must fix at least one. An empty list requires nothing.
    pub probes: Vec<TestId>,
}

/// An edit that got through the screening, and the tests that passed with it.
#[derive(Clone, Debug)]
pub struct Survivor {
    pub number: usize,
    pub passing: Vec<TestId>,
}

/// Searches a module for tests. It only proposes: the gates decide.
pub trait Engine: Sync {
    fn propose(&self, assignment: &Assignment) -> Result<Box<dyn Proposal>, ProposeError>;
}

/// The module to search, and the limits of the search.
pub struct Assignment<'a> {
    pub copy: &'a ProjectCopy,
    pub module: &'a Module,
    /// An empty test in the folder of the future test file. The search runs inside it, so it sees what the tests will.
    pub placeholder: &'a RepoPath,
    /// The definitions to search. An empty list means the whole module.
    pub symbols: &'a [Definition],
    pub covered: &'a Covered,
    /// The function names that the test file already uses.
    pub taken_names: &'a [String],
    /// Calls to start from, as source.
    pub examples: &'a [String],
    pub seed: u64,
    pub limit: Limit,
    /// As in [`testcraft_application::generate::Search`].
    pub for_application: Option<&'a (dyn Fn(Duration) -> Limit + Sync)>,
    /// How many cores the search may use.
    pub lanes: usize,
    /// Set under `--api`, where only requests are searched.
    pub api: Option<&'a ApiSearch>,
}
