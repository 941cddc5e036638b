//! What the Python flows need beyond the shared ports: an interpreter, and the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use testcraft_api::ApiSearch;
use testcraft_application::{Error, Limit, Ports, ProjectCopy, ProposeError, RunRequest, TestRunner};
use testcraft_domain::{
    Branch, Covered, Environment, FileCoverage, Module, Proposal, Ratio, RepoPath, TestCommand, TestId, TestRun,
};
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
    /// Runs existing tests, and records what each runs and reads. `show` is told how far a long run has got.
    fn trace(&self, copy: &ProjectCopy, request: &RunRequest, show: &dyn Fn(Ratio)) -> Result<TracedRun, Error>;
    /// Runs existing tests, and leaves their calls of the measured files for the engine to start from.
    fn carve(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<(), Error>;
    /// The coverage that traced arcs make up. A file that does not compile has none.
    fn analyse(&self, copy: &ProjectCopy, arcs: Arcs) -> Result<BTreeMap<RepoPath, FileCoverage>, Error>;
    /// A digest of all that a run depends on besides the project's files. `is_read` tells which variables those name.
    fn environment_digest(&self, member: &RepoPath, is_read: &dyn Fn(&str) -> bool) -> Result<String, Error>;
    /// What `remember` was last given for the member by this version of testcraft, if it is still whole.
    fn recall(&self, member: &RepoPath) -> Option<Vec<u8>>;
    /// Keeps a record in the user's cache, if that can be written.
    fn remember(&self, member: &RepoPath, record: &[u8]);
    /// The version of each installed distribution, by its name in lower case and with `-` between words.
    fn packages(&self, member: &RepoPath) -> Result<BTreeMap<String, String>, Error>;
    /// Runs a program of the member's environment in the copy, which it may change. Returns whether it is installed.
    fn run_program(&self, copy: &ProjectCopy, program: &str, args: &[String]) -> Result<bool, Error>;
    /// Tries many edits quickly but approximately, to find the few that deserve a full run.
    fn screen(&self, copy: &ProjectCopy, request: &ScreenRequest) -> Result<Vec<Survivor>, Error>;
}

/// By file, the jumps between lines as the tracer saw them.
pub type Arcs = BTreeMap<RepoPath, BTreeSet<Branch>>;

/// A run of existing tests, with what each of them and each import has done.
pub struct TracedRun {
    pub run: TestRun,
    pub visits: Vec<FileVisit>,
    pub traces: Vec<OwnedTrace>,
}

/// One way through a file.
#[derive(Deserialize)]
pub struct FileVisit {
    pub path: RepoPath,
    pub arcs: Vec<Branch>,
}

/// What one test or import has run and read.
#[derive(Deserialize)]
pub struct OwnedTrace {
    pub owner: TraceOwner,
    /// Indices into the run's visits.
    pub visits: Vec<usize>,
    pub reads: BTreeSet<RepoPath>,
    /// It started a process or another tracer, so it may have run anything.
    pub is_opaque: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceOwner {
    Test(TestId),
    /// `by` is the test or the test file that imported it, and empty if pytest did as it started. The path of that
    /// start itself is the root.
    Import {
        path: RepoPath,
        by: TestId,
    },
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
    /// The tests in which the source hung, or failed other than by a `raise`.
    pub crashing: Vec<TestId>,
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
