//! What `qa` runs, and what it finds.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use derive_more::Display;

use crate::{JudgedMutant, Language, LeftOut, Lines, MutantStatus, Omission, Outcome, RepoPath, Tallies};

/// A folder with a suite of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{}:{folder}", runner.name())]
pub struct QaProject {
    pub folder: RepoPath,
    pub runner: RunnerKind,
}

/// The tool that runs a project's tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunnerKind {
    Pytest,
    Go,
    Jest,
    Vitest,
    Npm,
}

/// Part `index` of `count` parts of a suite, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display("{index}/{count}")]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

/// The results of one run of a project's suite.
#[derive(Clone, Debug, Default)]
pub struct SuiteRun {
    pub tests: Vec<QaTest>,
    /// The counts that a test script printed. `tests` then has one entry, for the whole script.
    pub counts: Option<TestCounts>,
    /// How often each test failed before the runner's own retry passed it.
    pub retried: BTreeMap<String, usize>,
    /// Source files that the project's own settings keep out of its coverage.
    pub omitted: BTreeMap<RepoPath, Omission>,
    /// How coverage was measured, if the tool's defaults would give another figure.
    pub note: Option<&'static str>,
    /// What went wrong apart from failing tests, such as a build.
    pub problem: Option<String>,
    /// Describes the missing toolchain, if the suite could not be started.
    pub lacks: Option<String>,
    pub coverage: Option<Measured>,
    /// The tool's own coverage report, as its file extension and its text.
    pub report: Option<(&'static str, String)>,
}

/// How many tests passed, failed and were skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// What a coverage report says of this repository.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub files: Tallies,
    /// The file names in the report that match no file of the repository.
    pub unmatched: Vec<String>,
}

/// The result of one test in a `qa` run.
#[derive(Clone, Debug, PartialEq)]
pub struct QaTest {
    /// The test's id, in the form `UNIT::NAME`.
    pub id: String,
    /// The file or Go package to run in order to rerun the test.
    pub unit: String,
    pub outcome: Outcome,
    pub seconds: f64,
    pub message: String,
}

/// A test that both passed and failed with nothing changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlakyTest {
    pub id: String,
    pub runs: usize,
    pub failures: usize,
}

/// What `qa` found for one project's suite.
#[derive(Clone, Debug)]
pub struct SuiteReport {
    pub project: QaProject,
    /// The suite's run. Its coverage has been moved into the merged report.
    pub run: SuiteRun,
    pub flaky: Vec<FlakyTest>,
    pub log: String,
    pub time: Duration,
}

/// One verdict of `qa`, with its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QaGate {
    /// "tests", "flakiness", "lines", "branches" or "mutants".
    pub gate: &'static str,
    /// A project or a language.
    pub scope: String,
    pub status: GateStatus,
    pub reason: String,
}

/// The result of one gate of `qa`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
pub enum GateStatus {
    Passed,
    Failed,
    #[display("not applicable")]
    NotApplicable,
    #[display("not measured")]
    NotMeasured,
}

/// The mutants of the gated statements, each with its file.
#[derive(Clone, Debug, Default)]
pub struct GatedMutants {
    pub mutants: Vec<(RepoPath, JudgedMutant)>,
    /// For each gated file, a digest of its text and of the lines that count.
    pub sources: BTreeMap<RepoPath, String>,
    /// Why some or all of them are missing.
    pub problem: Option<String>,
}

/// The result of `qa`.
#[derive(Clone, Debug, Default)]
pub struct QaReport {
    pub suites: Vec<SuiteReport>,
    pub coverage: Measured,
    /// With `--changed`: the merge base, and the coverage of the changed statements, which is what is gated.
    pub changed: Option<(String, Tallies)>,
    /// With `--changed`: the lines that were written in each source file.
    pub changed_lines: Option<BTreeMap<RepoPath, Lines>>,
    /// With `--mutants`.
    pub mutants: Option<GatedMutants>,
    /// The files of code that no figure counts, apart from tests. With `--changed`, only those that have changed.
    pub left_out: BTreeMap<RepoPath, LeftOut>,
    /// How many files are tests.
    pub test_files: usize,
    /// The source files that no report mentions, which count as uncovered. With `--changed`, only changed ones.
    pub unreported: Vec<RepoPath>,
    pub gates: Vec<QaGate>,
    pub is_quarantining: bool,
    pub shard: Option<Shard>,
    pub elapsed: Duration,
}

impl QaReport {
    /// Returns the innermost suite of the file's language that contains the file.
    pub fn suite_of(&self, path: &RepoPath) -> Option<&SuiteReport> {
        let of_language = self.suites.iter().filter(|suite| suite.project.runner.language() == Language::of(path));
        of_language.filter(|suite| path.is_within(&suite.project.folder)).max_by_key(|suite| &suite.project.folder)
    }

    pub fn passes(&self) -> bool {
        self.gates.iter().all(|gate| matches!(gate.status, GateStatus::Passed | GateStatus::NotApplicable))
    }

    /// The coverage that the gates judged.
    pub fn gated(&self) -> &Tallies {
        self.changed.as_ref().map_or(&self.coverage.files, |(_, files)| files)
    }
}

impl GatedMutants {
    pub fn survivors(&self) -> impl Iterator<Item = &(RepoPath, JudgedMutant)> {
        self.mutants.iter().filter(|(_, mutant)| mutant.status == MutantStatus::Survived)
    }
}

impl SuiteReport {
    pub fn is_flaky(&self, test: &QaTest) -> bool {
        self.flaky.iter().any(|flaky| flaky.id == test.id)
    }

    /// Counts the passed, failed and skipped tests. Flaky tests are not counted.
    pub fn counts(&self) -> TestCounts {
        let [passed, failed, skipped] =
            [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|outcome| self.steady(outcome).count());
        match self.run.counts {
            Some(counts) if self.flaky.is_empty() => counts,
            Some(counts) => TestCounts { failed: 0, ..counts },
            None => TestCounts { passed, failed, skipped },
        }
    }

    /// Returns the tests with this outcome that are not flaky.
    pub fn steady(&self, outcome: Outcome) -> impl Iterator<Item = &QaTest> {
        self.run.tests.iter().filter(move |test| test.outcome == outcome && !self.is_flaky(test))
    }
}

impl RunnerKind {
    /// What a project must add before this runner reports coverage.
    pub fn how_to_get_coverage(self) -> Option<&'static str> {
        match self {
            Self::Npm => Some("have its script write coverage/lcov.info"),
            Self::Vitest => Some("it needs @vitest/coverage-v8"),
            Self::Pytest | Self::Go | Self::Jest => None,
        }
    }

    pub const ALL: [Self; 5] = [Self::Pytest, Self::Go, Self::Jest, Self::Vitest, Self::Npm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Go => "go",
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Npm => "npm",
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Pytest => Language::Python,
            Self::Go => Language::Go,
            Self::Jest | Self::Vitest | Self::Npm => Language::JavaScript,
        }
    }
}

impl Shard {
    /// Whether this shard runs the item at `place`. Items are assigned round-robin, in an order that all shards share.
    pub fn takes(self, place: usize) -> bool {
        place % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let (index, count) = numbers
            .filter(|(index, count)| (1..=*count).contains(index))
            .ok_or("expected I/N, such as 2/4, with I from 1 to N")?;
        Ok(Self { index, count })
    }
}
