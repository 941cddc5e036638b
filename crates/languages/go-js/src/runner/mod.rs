//! The test runner for Go, jest and vitest. It reports on single tests in the same terms as pytest's does.
//!
//! A test file is rewritten for each run, so that every test has a tag by which its results are known. Source files get
//! probes or mutants for just as long as a run needs them.

mod go;
mod instrument;
mod js;
mod suite;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::{
    Condition, Error, ExistingCoverage, MutantRequest, Order, Project, ProjectCopy, RunRequest, Selection,
    TestEnvironment, TestRunner,
};
use testcraft_domain::text::normalized;
use testcraft_domain::{
    ASSERTION_ERROR, Ending, ErrorKind, Event, FileCoverage, IsolatedResult, ModuleError, MutantTrial, Outcome, Phase,
    QaProject, QaTest, RepoPath, RunError, RunnerKind, TestError, TestId, TestResult, TestRun, Uncovered,
};
use testcraft_polyglot::{Instrumented, Probe, TestFile, shortened, units_at};
use testcraft_runners::{Confined, RunOutput};

pub(crate) use self::instrument::with_files;
use self::instrument::{CompilingMutants, Probes};
use super::{dialect_of, reach, with_repository};

/// The least time to count on for one start of a runner, which compiles or transforms what it loads.
const MIN_START_TIME: Duration = Duration::from_secs(3);
const MAX_START_TIME: Duration = Duration::from_secs(10);
const MAX_MESSAGE: usize = 400;
/// How jest, vitest and Node.js begin the message of a failed assertion.
const ASSERTION_SIGNS: [&str; 4] = ["expect(", "AssertionError", " instead of re", "assert."];

/// Runs the tests of one Go module or JavaScript package.
pub struct GoJsRunner<'a> {
    pub tools: &'a Confined<'a>,
    pub project: Project<'a>,
    pub package: QaProject,
    /// The lines of each source file that get mutants. A file that is not listed gets them everywhere.
    wanted: BTreeMap<RepoPath, Vec<RangeInclusive<u32>>>,
    /// The folders, besides a source file's own, whose Go tests may run it.
    test_folders: BTreeSet<RepoPath>,
    /// The tests are an HTTP application's. Each Go subtest is a test, and tests reach the source through other files.
    is_for_application: bool,
    /// Of a JS/TS suite, only the files that may load the code in question run.
    is_selective: bool,
    /// Every existing test that may run a source file meets its mutants, each test by itself.
    is_exhaustive: bool,
    memory: Mutex<Memory>,
}

/// What is kept from one run to the next.
#[derive(Default)]
struct Memory {
    /// The test files that do not count as existing tests.
    judged: BTreeSet<RepoPath>,
    mutants: BTreeMap<RepoPath, CompilingMutants>,
    probes: BTreeMap<Vec<RepoPath>, Arc<Probes>>,
    /// By a digest of a JS/TS test file and by source file, the probes that each passing test hits.
    hits: BTreeMap<(String, RepoPath), BTreeMap<usize, BTreeSet<usize>>>,
    /// The subtests of each Go file that was divided, as they last ran.
    subtests: BTreeMap<RepoPath, Vec<TestResult>>,
}

impl<'a> GoJsRunner<'a> {
    pub fn new(tools: &'a Confined<'a>, project: Project<'a>, package: &QaProject) -> Self {
        let (wanted, test_folders, is_for_application, is_selective, is_exhaustive, memory) = Default::default();
        let package = package.clone();
        Self { tools, project, package, wanted, test_folders, is_for_application, is_selective, is_exhaustive, memory }
    }

    pub(crate) fn selecting(self, selection: &Selection) -> Self {
        Self { is_selective: !selection.is_full_suite, ..self }
    }

    pub(crate) fn exhaustive(self) -> Self {
        Self { is_exhaustive: true, ..self }
    }

    /// For the tests of the HTTP applications in these files.
    pub fn for_applications(self, entry_points: &[RepoPath]) -> Self {
        Self { test_folders: entry_points.iter().map(RepoPath::parent).collect(), is_for_application: true, ..self }
    }

    /// These test files are in the project, but are to be judged as new ones.
    pub(crate) fn judging(self, files: &[RepoPath]) -> Self {
        self.memory().judged.extend(files.iter().cloned());
        Self { test_folders: files.iter().map(RepoPath::parent).collect(), ..self }
    }

    pub(crate) fn with_mutants_in(self, wanted: BTreeMap<RepoPath, Vec<RangeInclusive<u32>>>) -> Self {
        Self { wanted, ..self }
    }

    /// Runs the baseline. That is the part of the suite which new tests of `files` can affect, or which may run them.
    pub fn environment(&self, files: &[RepoPath]) -> Result<TestEnvironment<'_>, Error> {
        let (ports, member) = (self.project.ports, &self.package.folder);
        let (scope, skipped) = (self.scope_of(files), self.judged_files());
        // With no test to run, the runner still starts, since it may not be installed.
        let or_none =
            |scope: &Vec<RepoPath>| if scope.is_empty() { vec![member.child("package.json")] } else { scope.clone() };
        let files = scope.as_ref().map(or_none).unwrap_or_default();
        let request = RunRequest { files, skipped, limit: SUITE_LIMIT, ..Default::default() };
        ports.events.emit(Event::RunningSuite { member: member.clone(), is_baseline: true });
        let (environment, started) = (TestEnvironment::new(self, member), Instant::now());
        let (baseline, missing_tool) = suite::run(self, &environment.copy(ports)?, &request)?;
        Ok(TestEnvironment {
            baseline,
            suite_scope: scope,
            left_out: request.skipped,
            runs_in_parallel: false,
            can_watch: ports.confinement.watching,
            suite_time: started.elapsed(),
            start_time: started.elapsed().clamp(MIN_START_TIME, MAX_START_TIME),
            error: missing_tool.map(ModuleError::NoToolchain),
            ..environment
        })
    }

    fn scope_of(&self, files: &[RepoPath]) -> Option<Vec<RepoPath>> {
        if self.is_go() {
            // A Go test can only affect its own package.
            let folders = files
                .iter()
                .flat_map(|file| if self.is_exhaustive { self.go_folders(file) } else { [file.parent()].into() });
            return Some(Vec::from_iter(BTreeSet::from_iter(folders))).filter(|folders| !folders.is_empty());
        }
        let mut tests = self
            .is_selective
            .then(|| with_repository(self.project, &[], |all| reach::js_tests(files, &self.package.folder, all)))?;
        tests.retain(|file| !self.memory().judged.contains(file));
        Some(tests)
    }

    /// The folders whose existing Go tests count for a source file.
    fn go_folders(&self, target: &RepoPath) -> BTreeSet<RepoPath> {
        match self.is_exhaustive {
            true => with_repository(self.project, &[], |all| {
                reach::go_packages(&target.parent(), &self.package.folder, all)
            }),
            false => &self.test_folders | &[target.parent()].into(),
        }
    }

    pub fn is_go(&self) -> bool {
        self.package.runner == RunnerKind::Go
    }

    fn judged_files(&self) -> Vec<TestId> {
        self.memory().judged.iter().map(|file| TestId(file.to_string())).collect()
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TestRunner for GoJsRunner<'_> {
    fn run(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<TestRun, Error> {
        let Some(path) = request.files.first().filter(|_| request.is_judged) else {
            return suite::run(self, copy, request).map(|(run, _)| run);
        };
        self.memory().judged.extend(self.is_for_application.then(|| path.clone()));
        let run_file = if self.is_go() { go::run } else { js::run };
        let run_with = |probes: &Probes| {
            let file = TaggedFile::read(self, copy, path, request.only.as_deref())?;
            with_files(copy, &probes.files, || run_file(&file, request, probes))
        };
        let run = run_with(&self.probes(&request.measured))?;
        // A complaint should be about the user's own lines.
        let is_broken_with_probes = self.is_go() && !run.uncollected.is_empty() && !request.measured.is_empty();
        if is_broken_with_probes { run_with(&Probes::default()) } else { Ok(run) }
    }

    fn try_mutants(&self, copy: &ProjectCopy, request: &MutantRequest) -> Result<MutantTrial, Error> {
        let Ok(source) = self.source(&request.target) else { return Ok(MutantTrial::default()) };
        let Ok(code) = self.mutated(copy, &source)? else { return Ok(MutantTrial::default()) };
        let mutants = code.mutants.iter().map(|mutant| mutant.described(&source)).collect();
        let mut trial = MutantTrial { mutants, is_listed: true, ..MutantTrial::default() };
        let deadline = Instant::now() + request.limit;
        let try_file = if self.is_go() { go::try_mutants } else { js::try_mutants };
        with_files(copy, &code.files(), || {
            for path in &request.files {
                let limit = deadline.saturating_duration_since(Instant::now());
                let killed = if self.is_exhaustive { trial.killed() } else { BTreeSet::new() };
                let request = &MutantRequest { limit, settled: &request.settled | &killed, ..request.clone() };
                if self.is_exhaustive && limit.is_zero() {
                    break;
                } else if path.name() == go::WHOLE_PACKAGE || self.is_exhaustive && self.is_go() {
                    go::try_existing(self, copy, path, &code, request, &mut trial)?;
                } else {
                    try_file(
                        &TaggedFile::read(self, copy, path, request.only.as_deref())?,
                        &code,
                        request,
                        &mut trial,
                    )?;
                }
            }
            Ok(trial)
        })
    }

    fn format(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error> {
        self.tools.format(copy, file, source)
    }

    fn uncovered(&self, target: &RepoPath, coverage: &FileCoverage) -> Vec<Uncovered> {
        let is_hit = |number: usize, probe: &Probe| is_hit(coverage, number, probe);
        self.source(target).map(|source| Instrumented::probes_only(&source, 0).uncovered(is_hit)).unwrap_or_default()
    }

    fn existing_coverage(&self, copy: &ProjectCopy, _: &TestRun, target: &RepoPath) -> Result<ExistingCoverage, Error> {
        let probes = self.probes(std::slice::from_ref(target));
        let existing_tests = if self.is_go() { go::existing_tests } else { js::existing_tests };
        let mut tests = with_files(copy, &probes.files, || existing_tests(self, copy, target))?;
        tests.retain(|(_, hits)| !hits.is_empty());
        let coverage = probes.coverage(&tests).into_values().next().unwrap_or_default();
        Ok(ExistingCoverage { coverage, tests: tests.into_iter().map(|(id, _)| id).collect() })
    }
}

/// A test file in the copy, taken apart into its tests.
struct TaggedFile<'a> {
    runner: &'a GoJsRunner<'a>,
    copy: &'a ProjectCopy,
    path: &'a RepoPath,
    text: String,
    parsed: TestFile,
    /// The id of each of its units.
    ids: Vec<TestId>,
    only: Option<&'a [TestId]>,
}

impl<'a> TaggedFile<'a> {
    fn read(
        runner: &'a GoJsRunner,
        copy: &'a ProjectCopy,
        path: &'a RepoPath,
        only: Option<&'a [TestId]>,
    ) -> Result<Self, Error> {
        let text = normalized(&copy.scratch.text(path)?);
        let parsed = TestFile::foreign(dialect_of(path), &text);
        Ok(Self { runner, copy, path, text, ids: test_ids(path, &parsed), parsed, only })
    }

    fn is_wanted(&self, id: &TestId) -> bool {
        self.only.is_none_or(|only| only.contains(id))
    }

    /// The run of a file that does not compile or load. `tagged` is the text that the tool's `output` is about.
    fn broken(&self, tagged: &str, output: &str, message: &str) -> TestRun {
        let lines = lines_named(output, self.path).into_iter();
        let blamed = BTreeSet::from_iter(lines.flat_map(|line| units_at(self.parsed.dialect, tagged, line as usize)));
        let blame = |id: &TestId| TestError { id: id.clone(), phase: Phase::Collection, details: Default::default() };
        let error = RunError { kind: ErrorKind::Syntax, ..error_from(self.copy, message) };
        TestRun {
            ending: Ending::Finished,
            uncollected: [(self.path.clone(), error)].into(),
            errors: blamed.into_iter().filter_map(|unit| self.ids.get(unit)).map(blame).collect(),
            ..TestRun::default()
        }
    }
}

/// The id of each test in a file. Titles need not be unique, so a repeated one gets a number.
pub(crate) fn test_ids(path: &RepoPath, file: &TestFile) -> Vec<TestId> {
    let mut seen = BTreeMap::<&str, usize>::new();
    let ids =
        file.units.iter().map(|unit| match *seen.entry(&unit.name).and_modify(|count| *count += 1).or_insert(1) {
            1 => format!("{path}::{}", unit.name),
            count => format!("{path}::{} #{count}", unit.name),
        });
    ids.map(TestId).collect()
}

/// Whether a JS/TS test failed at one of its own checks.
pub fn is_assertion_failure(test: &QaTest) -> bool {
    let line = test.message.lines().next().unwrap_or_default();
    // vitest 1 leaves out the error's name, so only the form of its sentence tells.
    ASSERTION_SIGNS.iter().any(|sign| line.contains(sign)) || line.starts_with("expected ") && line.contains(" to ")
}

/// One result from all that a runner reported for a test. None if it reported nothing.
fn combined<'a>(
    copy: &ProjectCopy,
    id: &TestId,
    results: impl IntoIterator<Item = &'a QaTest>,
    logged: &RunOutput,
    is_assertion: fn(&QaTest) -> bool,
) -> Option<TestResult> {
    let worst =
        results.into_iter().min_by_key(|test| (test.outcome != Outcome::Failed, test.outcome == Outcome::Passed))?;
    let lines = worst.message.lines().filter(|line| !line.starts_with("@@"));
    let message = Vec::from_iter(lines.take_while(|line| !line.trim_start().starts_with("at "))).join(" ");
    let name = if is_assertion(worst) { ASSERTION_ERROR } else { "" }.into();
    let error = match logged.ran_out_of_time {
        true => RunError::of_kind(ErrorKind::Hang),
        false => RunError { name, ..error_from(copy, message.trim_start_matches("AssertionError: ")) },
    };
    let error = (worst.outcome == Outcome::Failed).then_some(error);
    Some(TestResult { error, ..TestResult::new(id.clone(), worst.outcome) })
}

/// A tool's message without the path of the scratch copy, and cut to a readable length.
fn error_from(copy: &ProjectCopy, message: &str) -> RunError {
    RunError::from_output(shortened(&message.replace(&format!("{}/", copy.copy.display()), ""), MAX_MESSAGE))
}

/// A test's run by itself. A trial counts mutants from 0, and their switches count from 1.
fn isolated(code: &Instrumented, hits: &BTreeSet<usize>, passes: bool) -> IsolatedResult {
    let reached = code.mutants_within(hits).into_iter().map(|number| number - 1).collect();
    IsolatedResult { passes, reached, ..IsolatedResult::default() }
}

/// Whether the coverage has the probe with this number in its file.
pub(crate) fn is_hit(coverage: &FileCoverage, number: usize, probe: &Probe) -> bool {
    match probe.is_branch {
        true => coverage.covered_branches.contains(&(probe.line as i32, number as i32)),
        false => coverage.covered_lines.contains(&probe.line),
    }
}

/// A seed to shuffle a file's tests with, unless they are to run as written.
fn shuffling(condition: Condition) -> Option<u64> {
    (condition.order != Order::AsWritten).then_some(condition.hash_seed.into())
}

/// Why a package's tests cannot run, from a tool's own words.
pub(crate) fn unusable(output: &str) -> ModuleError {
    let failure_output =
        output.lines().find(|line| !line.starts_with('#') && !line.trim().is_empty()).unwrap_or(output);
    ModuleError::DoesNotRun(shortened(failure_output, 300))
}

/// The lines of `file` that a tool's words point to, as in `a.go:3:1` and `a.ts(3,1)`.
fn lines_named(words: &str, file: &RepoPath) -> Vec<u32> {
    let starts_a_word = |(at, _): &(usize, &str)| !words[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    let line = |(at, name): (usize, &str)| {
        words[at + name.len()..].strip_prefix([':', '('])?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    words.match_indices(file.name()).filter(starts_a_word).filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_assertion_is_told_from_a_crash_under_each_runner() {
        for (message, is_assertion) in [
            ("Error: expect(received).toBe(expected)", true),
            ("AssertionError: expected 1 to be 2", true),
            ("expected 'a' to deeply equal 'b'", true),
            ("Error: expected a name to look up", false),
            ("expected a string", false),
        ] {
            let (id, unit) = (String::new(), String::new());
            let test = QaTest { id, unit, outcome: Outcome::Failed, seconds: 0.0, message: message.into() };
            assert_eq!(is_assertion_failure(&test), is_assertion, "{message}");
        }
    }
}
