//! The records of test runs. The gates judge these and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::{Branch, FileCoverage, RepoPath, TestError};

/// The error name that every runner reports for a failed assertion.
pub const ASSERTION_ERROR: &str = "AssertionError";

/// Names a test as `FILE::NAME` or `FILE::NAME[ROW]`, with the path taken from the repository's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
pub struct TestId(pub String);

/// The results of one run of a test runner.
#[derive(Clone, Debug, Default)]
pub struct TestRun {
    pub ending: Ending,
    pub settings: Option<CollectionSettings>,
    /// The last lines that pytest printed, if its exit status says that the run failed. They may hold a secret.
    pub failure_output: Option<Vec<String>>,
    /// The results, in the order in which the tests ran.
    pub tests: Vec<TestResult>,
    /// The tests that were collected, and not run.
    pub deselected: Vec<TestId>,
    /// Whether any test got past its fixtures, which shows that the project starts.
    pub has_called_a_test: bool,
    /// Whether a judged test leaves state that its own set-up clears, but that of other tests may not.
    pub leaves_state: bool,
    /// The test that crashed the process, recorded as a failure.
    pub crasher: Option<TestResult>,
    /// What the sandbox stopped while a judged file was imported.
    pub import_violation: Option<Violation>,
    pub unmet_needs: Vec<UnmetNeed>,
    pub uncollected: BTreeMap<RepoPath, RunError>,
    /// The details of each failure, if they were requested.
    pub errors: Vec<TestError>,
    /// Each line that a failing test ran, if tracing was requested.
    pub lines: Vec<LineRuns>,
    pub coverage: BTreeMap<RepoPath, FileCoverage>,
    /// The measured files that were imported.
    pub loaded: Vec<RepoPath>,
    /// For each measured file, the tests that ran any of its lines.
    pub reached_by: BTreeMap<RepoPath, Vec<TestId>>,
    /// What each judged test ran of each measured file.
    pub executed: BTreeMap<TestId, BTreeMap<RepoPath, Executed>>,
    /// Project modules that were imported from the user's repository instead of the copy.
    pub strays: Vec<String>,
    /// The packages and modules of the copy that a test could import, if that was requested.
    pub importable: Option<Vec<RepoPath>>,
}

/// How a test run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// pytest did not get as far as collecting.
    Broken(RunError),
    /// The process ended inside this test or file.
    Crashed(String),
    #[default]
    OutOfTime,
}

/// The project's pytest settings that affect where tests go and what they are called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectionSettings {
    pub test_paths: Vec<RepoPath>,
    pub file_patterns: Vec<String>,
    pub function_patterns: Vec<String>,
    pub uses_pytest_cov: bool,
}

/// The result of one test, or of one row of a parametrised test.
#[derive(Clone, Debug, Deserialize)]
pub struct TestResult {
    /// The variants of a judged test share the id of the first.
    pub id: TestId,
    pub variant: TestId,
    /// The row of a parametrised test; 0 for any other.
    pub row: usize,
    pub outcome: Outcome,
    pub error: Option<RunError>,
    pub seconds: f64,
    pub violation: Option<Violation>,
    /// What the test left changed in the process.
    pub leftover: Option<String>,
}

/// Whether a test passed, failed or was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// The tests that ran one source line, for fault localisation.
#[derive(Clone, Debug, Deserialize)]
pub struct LineRuns {
    pub place: Place,
    /// The failing tests that ran the line, as indices into the run's tests.
    pub failing: Vec<usize>,
    pub passing: usize,
}

/// The lines and branches of one file that a test ran.
#[derive(Clone, Debug, Default)]
pub struct Executed {
    pub lines: Vec<u32>,
    pub branches: Vec<Branch>,
}

/// An exception, a hang or an exit in the code that was run.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct RunError {
    pub kind: ErrorKind,
    pub name: String,
    pub message: String,
    pub place: Option<Place>,
}

/// The category of a `RunError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Syntax,
    MissingModule,
    Hang,
    Exit,
    /// Raised by testcraft's own Python, and not by the project's.
    Internal,
    Other,
}

/// A line in a file of the repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display)]
#[display("{path}:{line}")]
pub struct Place {
    pub path: RepoPath,
    pub line: u32,
}

/// Something that the sandbox stopped.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Violation {
    /// What the code tried, as a verb phrase such as "uses the network".
    pub what: String,
    /// The `sandbox.allow` entry that would permit it.
    pub allow: Option<String>,
    pub place: Option<Place>,
}

/// A fixture or an existing test that fails for want of a service, or of a database that can be migrated.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct UnmetNeed {
    /// Its words are a whole sentence, such as "the fixture `cache` uses the network to reach Redis".
    pub cause: Violation,
    /// New tests ran without the fixture.
    pub is_left_out: bool,
}

/// The results of running tests against the mutants of one module.
#[derive(Clone, Debug, Default)]
pub struct MutantTrial {
    /// The mutants, indexed by number. It is empty if the trial ended before they were made.
    pub mutants: Vec<Mutant>,
    /// The mutants were made, though there may be none.
    pub is_listed: bool,
    pub alone: BTreeMap<TestId, IsolatedResult>,
    /// The mutants that each test kills. Each kill is confirmed: in the same state, the test passes without the mutant
    /// and fails with it again.
    pub kills: BTreeMap<TestId, BTreeSet<usize>>,
    /// Whether any mutant makes the test's own assertion fail, for the tests where that is known.
    pub asserts: BTreeMap<TestId, bool>,
    /// The tests that were run against every mutant that they needed, except the pending ones.
    pub tried: BTreeSet<TestId>,
    /// The wanted mutants that take effect on import, and so reach every test.
    pub on_import: BTreeSet<usize>,
    /// Mutants that take effect on import, and that were not tried for lack of time.
    pub pending: BTreeSet<usize>,
}

/// A small change to a module, which a good test detects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Mutant {
    pub line: u32,
    pub span: Span,
    /// The code of the span, and what takes its place.
    pub before: String,
    pub after: String,
    /// Whether a test is expected to kill it. An uncounted mutant, such as a dropped logging call, only shows what a
    /// test checks.
    pub is_counted: bool,
}

/// Where a piece of code starts on its first line, and where it ends. Columns count characters from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Span {
    pub column: usize,
    pub end_line: u32,
    pub end_column: usize,
}

/// The result of a test run by itself, with no mutant active.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct IsolatedResult {
    pub passes: bool,
    pub needs_set_order: bool,
    /// A programming error that a broad exception handler swallowed during the test.
    pub hides: Option<RunError>,
    /// The mutants in the code that it ran.
    pub reached: BTreeSet<usize>,
}

impl MutantTrial {
    pub fn killed_by(&self, id: &TestId) -> impl Iterator<Item = usize> {
        self.kills.get(id).into_iter().flatten().copied()
    }

    pub fn reached_by(&self, id: &TestId) -> impl Iterator<Item = usize> {
        self.alone.get(id).into_iter().flat_map(|alone| &alone.reached).copied()
    }

    pub fn killed(&self) -> BTreeSet<usize> {
        self.kills.values().flatten().copied().collect()
    }
}

impl TestId {
    /// The files that hold these tests, each once.
    pub fn files_of<'a>(tests: impl IntoIterator<Item = &'a Self>) -> Vec<RepoPath> {
        let files = tests.into_iter().map(|test| RepoPath::new(test.path()).unwrap_or_default());
        Vec::from_iter(BTreeSet::from_iter(files))
    }

    /// How many rows each test function has among these tests.
    pub fn rows_of<'a>(tests: impl IntoIterator<Item = &'a Self>) -> BTreeMap<&'a str, usize> {
        let mut rows = BTreeMap::new();
        tests.into_iter().for_each(|test| *rows.entry(test.family()).or_default() += 1);
        rows
    }

    pub fn path(&self) -> &str {
        self.0.split_once("::").map_or(&self.0, |(path, _)| path)
    }

    /// The id without its parameters.
    pub fn family(&self) -> &str {
        let start = self.path().len();
        // A Go or JS/TS test title may contain brackets that are not parameters.
        let is_row = |bracket: &usize| self.0.ends_with(']') && !self.0[start..start + bracket].contains([' ', '/']);
        self.0[start..].find('[').filter(is_row).map_or(&self.0, |bracket| &self.0[..start + bracket])
    }

    /// Whether this is `scope`, or lies in that folder, file, class or table.
    pub fn is_within(&self, scope: &Self) -> bool {
        let is_inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', '[']) || rest.starts_with("::");
        scope.0.is_empty() || self.0.strip_prefix(&scope.0).is_some_and(is_inside)
    }

    /// The id without its file.
    pub fn name(&self) -> &str {
        self.0.split_once("::").map_or("", |(_, name)| name)
    }

    /// The name without its parameters, and with its class if it has one.
    pub fn function(&self) -> &str {
        self.family().split_once("::").map_or("", |(_, function)| function)
    }
}

impl TestResult {
    pub fn new(id: TestId, outcome: Outcome) -> Self {
        Self { variant: id.clone(), id, row: 0, outcome, error: None, seconds: 0.0, violation: None, leftover: None }
    }

    /// Describes the blocked action that the test tried, or else the state that it left behind.
    pub fn side_effect(&self) -> Option<String> {
        let blocked = self.violation.as_ref().map(|violation| &violation.what);
        blocked.or(self.leftover.as_ref()).map(|what| format!("it {what}"))
    }

    /// Whether the test failed on its own assertion, rather than because the code crashed.
    pub fn failed_an_assertion(&self) -> bool {
        self.outcome == Outcome::Failed && self.error.as_ref().is_some_and(|error| error.name == ASSERTION_ERROR)
    }

    pub fn is_only_skipped(&self) -> bool {
        self.outcome == Outcome::Skipped && self.violation.is_none() && self.leftover.is_none()
    }

    /// It passed, tried nothing that is blocked and left nothing behind.
    pub fn is_clean(&self) -> bool {
        self.outcome == Outcome::Passed && self.violation.is_none() && self.leftover.is_none()
    }
}

impl TestRun {
    pub fn result(&self, id: &TestId) -> Option<&TestResult> {
        self.worst(|test| test.id == *id)
    }

    /// Returns the test's result, or else the worst result of its table. A table made from a set has different ids in
    /// each run.
    pub fn result_or_its_table(&self, id: &TestId) -> Option<&TestResult> {
        self.result(id).or_else(|| self.worst(|test| test.id.family() == id.family()))
    }

    /// Returns the worst of the matching results, preferring those that ran. A parametrised fixture gives one test
    /// several.
    pub fn worst(&self, is_wanted: impl Fn(&TestResult) -> bool) -> Option<&TestResult> {
        self.tests.iter().filter(|test| is_wanted(test)).min_by_key(|test| (test.is_only_skipped(), test.is_clean()))
    }

    /// Every test that was collected, whether or not it ran.
    pub fn collected(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().map(|test| &test.id).chain(&self.deselected)
    }

    /// How long its tests took, without the start of the runner.
    pub fn test_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.tests.iter().map(|test| test.seconds).sum()).unwrap_or_default()
    }

    pub fn executed_by(&self, id: &TestId, file: &RepoPath) -> Option<&Executed> {
        self.executed.get(id)?.get(file)
    }

    pub fn failure_to_collect(&self, file: &RepoPath) -> Option<RunError> {
        self.uncollected.get(file).cloned().or_else(|| match &self.ending {
            Ending::Finished => None,
            Ending::Broken(error) => Some(error.clone()),
            Ending::Crashed(_) => Some(RunError::of_kind(ErrorKind::Exit)),
            Ending::OutOfTime => Some(RunError::of_kind(ErrorKind::Hang)),
        })
    }

    /// How many rows of each test function passed.
    pub fn passing_rows(&self) -> BTreeMap<&str, usize> {
        TestId::rows_of(self.with_outcome(Outcome::Passed).map(|test| &test.id))
    }

    pub fn startup_error(&self) -> Option<&RunError> {
        if let Ending::Broken(error) = &self.ending { Some(error) } else { None }
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(move |test| test.outcome == outcome)
    }
}

impl RunError {
    /// Creates an error for a hang or an exit, with no further details.
    pub fn of_kind(kind: ErrorKind) -> Self {
        Self { kind, ..Self::from_output(String::new()) }
    }

    /// An error known only from what pytest printed.
    pub fn from_output(message: String) -> Self {
        Self { kind: ErrorKind::Other, name: String::new(), message, place: None }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.name.as_str(), self.message.as_str()) {
            (ErrorKind::Hang, _, "") => f.write_str("it does not finish in time")?,
            (ErrorKind::Hang, _, message) => f.write_str(message)?,
            (ErrorKind::Exit, ..) => f.write_str("it ends the process")?,
            (_, "", only) | (_, only, "") => f.write_str(only)?,
            (_, name, message) => write!(f, "{name}: {message}")?,
        }
        self.place.iter().try_for_each(|place| write!(f, " ({place})"))
    }
}
