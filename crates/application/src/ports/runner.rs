//! The one port through which the gates get their evidence, in every language.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use testcraft_domain::{
    FileCoverage, LocalSettings, Machine, MutantTrial, Outcome, Ratio, RepoPath, TestId, TestRun, Uncovered,
};

use crate::{Error, Scratch};

/// Runs a project's tests in a sandboxed copy and reports what happened. It never judges.
pub trait TestRunner: Sync {
    fn run(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<TestRun, Error>;

    /// As `run`. A runner that can tell calls `show` now and then, with how many of the tests have ended.
    fn run_with_progress(
        &self,
        copy: &ProjectCopy,
        request: &RunRequest,
        _show: &dyn Fn(Ratio),
    ) -> Result<TestRun, Error> {
        self.run(copy, request)
    }

    /// Runs each test alone, and then against the mutants of one source file. Without files, it only lists the mutants.
    fn try_mutants(&self, copy: &ProjectCopy, request: &MutantRequest) -> Result<MutantTrial, Error>;

    /// Formats a file as the project's formatter would. Without a formatter, the text stays as it is.
    fn format(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error>;

    /// The code that a coverage of `target` leaves out.
    fn uncovered(&self, _target: &RepoPath, coverage: &FileCoverage) -> Vec<Uncovered> {
        Uncovered::in_coverage(coverage)
    }

    /// What the project's own tests cover of `target`. The default reads it from `suite`, the baseline run.
    fn existing_coverage(
        &self,
        _copy: &ProjectCopy,
        suite: &TestRun,
        target: &RepoPath,
    ) -> Result<ExistingCoverage, Error> {
        let reaching: BTreeSet<&TestId> = suite.reached_by.get(target).into_iter().flatten().collect();
        let mut passing =
            Vec::from_iter(suite.with_outcome(Outcome::Passed).filter(|test| reaching.contains(&test.id)));
        passing.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let tests = passing.into_iter().map(|test| test.id.clone()).collect();
        Ok(ExistingCoverage { coverage: suite.coverage.get(target).cloned().unwrap_or_default(), tests })
    }
}

/// A scratch copy of the repository, and where in it the tests of one project start.
#[derive(Clone)]
pub struct ProjectCopy {
    pub scratch: Arc<dyn Scratch>,
    /// The folder of the scratch copy, or of one of its twins.
    pub copy: PathBuf,
    pub settings: LocalSettings,
    pub stand_ins: Vec<RepoPath>,
    /// The project: the repository itself, or one member of a monorepo.
    pub member: RepoPath,
    /// The working folder.
    pub folder: RepoPath,
    /// Folders to import from, for a suite that its runner cannot start without them.
    pub extra_roots: Vec<RepoPath>,
    /// The project's top-level import names.
    pub packages: Vec<String>,
}

/// Which tests to run, under which conditions, and what to record.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// Empty for the whole suite, as the project's test command collects it.
    pub files: Vec<RepoPath>,
    /// The files are new, so their tests are watched for what they touch and leave behind.
    pub is_judged: bool,
    /// New files in a run of the whole suite. Only what their tests touch is watched.
    pub watched: Vec<RepoPath>,
    /// Runs only these tests, in this order.
    pub only: Option<Vec<TestId>>,
    /// Tests and files to leave out.
    pub skipped: Vec<TestId>,
    /// Tests and files that are collected, and not run.
    pub deselected: Vec<TestId>,
    /// Judged test functions whose rows count as one test.
    pub undivided: Vec<String>,
    /// Records each failure in full.
    pub explains: bool,
    /// Records which tests run each line.
    pub traces_lines: bool,
    /// Leaves the project's own coverage plugin on, so that its threshold can fail the run.
    pub keeps_coverage_plugin: bool,
    /// Has the project's snapshot plugin write the snapshots anew.
    pub updates_snapshots: bool,
    /// How long an existing test may take before it counts as hanging, if not the default.
    pub test_timeout: Option<Duration>,
    /// The source files whose coverage is recorded.
    pub measured: Vec<RepoPath>,
    pub condition: Condition,
    pub limit: Duration,
}

/// The circumstances of a run. A stable test does not notice them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    pub hash_seed: u32,
    pub order: Order,
    /// A simulated machine. None is the user's own.
    pub machine: Option<&'static Machine>,
}

/// The order in which tests run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    AsWritten,
    Reversed,
    Shuffled,
    /// The watched files, and then the others.
    WatchedFirst,
}

/// What a run against mutants must find out. A runner may stop as soon as it knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// The first test to kill each counted mutant, and whether each new test's assertion is real.
    #[default]
    Count,
    /// Only whether each test's assertion is real.
    Assertion,
    /// The first test to kill each mutant, counted or not.
    Value,
    /// Every test that kills each mutant.
    Everything,
    /// The first test to kill each counted mutant, and of the others that no test does. A hang or a crash kills.
    Survivors,
}

/// Which tests to run against the mutants of which file.
#[derive(Clone, Debug, Default)]
pub struct MutantRequest {
    pub aim: Aim,
    pub target: RepoPath,
    pub files: Vec<RepoPath>,
    /// Runs only these tests, in this order.
    pub only: Option<Vec<TestId>>,
    pub is_judged: bool,
    pub undivided: Vec<String>,
    /// Test functions, each with the mutants that it or one of its rows is said to kill. One that is listed needs no
    /// other kill.
    pub expected_kills: Vec<(String, Vec<usize>)>,
    /// Mutants that no test needs to kill.
    pub settled: BTreeSet<usize>,
    pub hash_seed: u32,
    pub limit: Duration,
}

/// What the project's own tests cover of one source file.
#[derive(Clone, Debug, Default)]
pub struct ExistingCoverage {
    pub coverage: FileCoverage,
    /// The passing tests that run the file, quickest first.
    pub tests: Vec<TestId>,
}

impl ProjectCopy {
    pub fn new(scratch: Box<dyn Scratch>, member: &RepoPath) -> Self {
        Self {
            copy: scratch.path().to_owned(),
            settings: scratch.settings(),
            stand_ins: scratch.stand_ins(),
            scratch: scratch.into(),
            member: member.clone(),
            folder: member.clone(),
            extra_roots: Vec::new(),
            packages: Vec::new(),
        }
    }

    /// The same project in the twin that has these local settings.
    pub fn in_twin(&self, settings: LocalSettings) -> Result<Self, Error> {
        Ok(Self { copy: self.scratch.twin(settings)?, settings, ..self.clone() })
    }

    /// Does `work` while the file holds `text`, or is absent, and then puts back what it held.
    pub fn with_file<R>(&self, path: &RepoPath, text: Option<&str>, work: impl FnOnce() -> R) -> Result<R, Error> {
        let before = Some(self.scratch.text(path)?).filter(|before| !before.is_empty());
        self.scratch.put(path, text)?;
        let result = work();
        self.scratch.put(path, before.as_deref()).map(|()| result)
    }
}
