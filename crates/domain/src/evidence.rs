//! What running tests showed. The gates judge these records and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Branch, FileCoverage, RepoPath, TestError};

/// pytest's node id, with the path taken from the repository's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId(pub String);

#[derive(Clone, Debug, Default)]
pub struct TestRun {
    pub ending: Ending,
    pub settings: Option<PytestSettings>,
    /// The last lines that pytest printed, if its exit status says that the run failed. They may hold a secret.
    pub complaint: Option<Vec<String>>,
    /// In the order in which they ran.
    pub tests: Vec<TestResult>,
    /// Some test got past its fixtures, so the project does start.
    pub has_called_a_test: bool,
    /// Some judged test leaves state that its own set-up would clear, and that other tests may not.
    pub leaves_state: bool,
    /// The test in which the process ended, as a failure.
    pub crasher: Option<TestResult>,
    /// What the sandbox stopped while a judged file was imported.
    pub import_violation: Option<Violation>,
    pub uncollected: BTreeMap<RepoPath, PythonError>,
    /// Each failure in full, where that was asked for.
    pub errors: Vec<TestError>,
    /// Each line that a failing test ran, where that was asked for.
    pub lines: Vec<LineRuns>,
    pub coverage: BTreeMap<RepoPath, FileCoverage>,
    /// For each measured file, the tests that ran any of its lines.
    pub reached_by: BTreeMap<RepoPath, Vec<TestId>>,
    /// What each judged test ran of each measured file.
    pub executed: BTreeMap<TestId, BTreeMap<RepoPath, Executed>>,
    /// What a probe of an HTTP application has written to the file that `TESTCRAFT_ANSWERS` names.
    pub answers: String,
    /// Project modules that were imported from the user's repository instead of the copy.
    pub strays: Vec<String>,
    /// The packages and modules of the copy that a test could import, where that was asked.
    pub importable: Option<Vec<RepoPath>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// pytest did not get as far as collecting.
    Broken(PythonError),
    /// The process ended inside this test or file.
    Crashed(String),
    #[default]
    OutOfTime,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct PytestSettings {
    pub test_paths: Vec<RepoPath>,
    pub file_patterns: Vec<String>,
    pub function_patterns: Vec<String>,
    pub uses_pytest_cov: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TestResult {
    /// The variants of a judged test share the id of the first.
    pub id: TestId,
    pub variant: TestId,
    /// The row of a parametrised test; 0 for any other.
    pub row: usize,
    pub outcome: Outcome,
    pub error: Option<PythonError>,
    pub seconds: f64,
    pub violation: Option<Violation>,
    /// What the test left changed in the process.
    pub leftover: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LineRuns {
    pub place: Place,
    /// Indices into the run's tests.
    pub failing: Vec<usize>,
    pub passing: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Executed {
    pub lines: Vec<u32>,
    pub branches: Vec<Branch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PythonError {
    pub kind: ErrorKind,
    pub name: String,
    pub message: String,
    pub place: Option<Place>,
}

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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Place {
    pub path: RepoPath,
    pub line: u32,
}

/// Something that the sandbox stopped.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Violation {
    /// A predicate, such as "uses the network".
    pub what: String,
    /// The `sandbox.allow` entry that would permit it.
    pub allow: Option<String>,
    pub place: Option<Place>,
}

/// Tests run against the mutants compiled into one module.
#[derive(Clone, Debug, Default)]
pub struct MutantTrial {
    /// By their numbers. Empty if the trial never got that far.
    pub mutants: Vec<Mutant>,
    pub alone: BTreeMap<TestId, Alone>,
    /// Each was confirmed: the test passes without the mutant in the same state, and fails with it again.
    pub kills: BTreeMap<TestId, BTreeSet<usize>>,
    /// Whether some mutant makes the test's own check fail, where that was found out.
    pub asserts: BTreeMap<TestId, bool>,
    /// The tests that met every mutant that they needed to, apart from the pending ones.
    pub tried: BTreeSet<TestId>,
    /// Mutants that take effect on import, and that there was no time for.
    pub pending: BTreeSet<usize>,
}

/// A small change planted in a module, which a good test notices.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Mutant {
    pub line: u32,
    pub before: String,
    pub after: String,
    /// No test is owed to one that is not, such as a dropped line of the log. It only shows what a test checks.
    pub is_counted: bool,
}

/// How a test fared by itself, with no mutant switched on.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Alone {
    pub passes: bool,
    pub needs_set_order: bool,
    /// A programming error that a broad handler swallowed on the way.
    pub hides: Option<PythonError>,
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
    pub fn path(&self) -> &str {
        self.0.split_once("::").map_or(&self.0, |(path, _)| path)
    }

    /// The id without its parameters.
    pub fn family(&self) -> &str {
        let start = self.path().len();
        self.0[start..].find('[').map_or(&self.0, |bracket| &self.0[..start + bracket])
    }

    /// Whether this is `scope`, or lies in that folder, file, class or table.
    pub fn is_within(&self, scope: &Self) -> bool {
        let is_inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', '[']) || rest.starts_with("::");
        scope.0.is_empty() || self.0.strip_prefix(&scope.0).is_some_and(is_inside)
    }

    /// With its class, if it has one.
    pub fn function(&self) -> &str {
        self.family().split_once("::").map_or("", |(_, function)| function)
    }
}

impl TestResult {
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

    /// The ids of a table that is a set differ between runs. Its worst row then stands for the one that is not found.
    pub fn result_or_its_table(&self, id: &TestId) -> Option<&TestResult> {
        self.result(id).or_else(|| self.worst(|test| test.id.family() == id.family()))
    }

    /// A parametrised fixture gives one test several results, and it is only as good as the worst that ran.
    pub fn worst(&self, is_wanted: impl Fn(&TestResult) -> bool) -> Option<&TestResult> {
        self.tests.iter().filter(|test| is_wanted(test)).min_by_key(|test| (test.is_only_skipped(), test.is_clean()))
    }

    pub fn executed_by(&self, id: &TestId, file: &RepoPath) -> Option<&Executed> {
        self.executed.get(id)?.get(file)
    }

    pub fn failure_to_collect(&self, file: &RepoPath) -> Option<PythonError> {
        self.uncollected.get(file).cloned().or_else(|| match &self.ending {
            Ending::Finished => None,
            Ending::Broken(error) => Some(error.clone()),
            Ending::Crashed(_) => Some(PythonError::of_kind(ErrorKind::Exit)),
            Ending::OutOfTime => Some(PythonError::of_kind(ErrorKind::Hang)),
        })
    }

    pub fn startup_error(&self) -> Option<&PythonError> {
        if let Ending::Broken(error) = &self.ending { Some(error) } else { None }
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(move |test| test.outcome == outcome)
    }
}

impl PythonError {
    /// A hang or an exit, of which nothing more is known.
    pub fn of_kind(kind: ErrorKind) -> Self {
        Self { kind, ..Self::from_output(String::new()) }
    }

    /// An error known only from what pytest printed.
    pub fn from_output(message: String) -> Self {
        Self { kind: ErrorKind::Other, name: String::new(), message, place: None }
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

impl fmt::Display for PythonError {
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
