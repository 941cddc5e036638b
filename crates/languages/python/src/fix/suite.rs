//! One project's suite, run in a scratch copy as its users would run it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::{Duration, Instant};

use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::{Error, Ports, ProjectCopy, RunRequest, Scratch, put_patch};
use testcraft_conventions::{is_default_target, is_importable};
use testcraft_domain::{
    Ending, ErrorDetails, ErrorKind, Event, FixSession, Frame, LocalSettings, Module, Outcome, Patch, Phase, RepoPath,
    RunError, TestError, TestId, TestResult, TestRun,
};

use super::{Job, goal};
use crate::error::CommandError;
use crate::{PythonPorts, subjects};

/// The name of the exception that the pytest plugin raises to stop a hanging test.
pub(super) const HANG: &str = "OutOfTime";
pub(super) const CRASH: &str = "Crash";
const MAX_CRASHES: usize = 20;
/// A test counts as hanging once it has run for the budget divided by this.
const TEST_TIMEOUT_DIVISOR: u32 = 4;
const MIN_TEST_TIMEOUT: Duration = Duration::from_secs(2);

/// One project's suite in its scratch copy, with the time limits of its runs.
pub(super) struct Suite<'a> {
    ports: &'a PythonPorts<'a>,
    pub(super) copy: ProjectCopy,
    /// The files that pytest is told to collect. It is empty unless the user named tests that pytest does not find
    /// itself.
    files: Vec<RepoPath>,
    pub(super) test_timeout: Duration,
    limit: Duration,
    /// Tests and files that crash the process, and are therefore skipped.
    crashers: Vec<TestError>,
    pub(super) note: Option<String>,
}

/// One run of the suite. It has at least one error for each failure.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pub(super) run: TestRun,
    /// How long the whole suite takes.
    pub(super) time: Duration,
    /// Some of its results are carried over from an earlier run.
    pub(super) is_partial: bool,
}

impl Deref for Snapshot {
    type Target = TestRun;

    fn deref(&self) -> &TestRun {
        &self.run
    }
}

impl<'a> Suite<'a> {
    /// Copies the project, applies `patch`, and runs the suite for the first time.
    pub(super) fn open(job: Job<'a>, member: &RepoPath, patch: &Patch) -> Result<(Self, Snapshot), Error> {
        let Job { ports, index, request, .. } = job;
        ports.events.emit(Event::RunningSuite { member: member.clone(), is_baseline: true });
        let modules = subjects::with_dependencies(index, ports, &subjects::sources_of(index, member));
        let packages = modules.iter().filter(|module| is_importable(module)).map(|module| module.package().to_owned());
        let packages = Vec::from_iter(packages.collect::<BTreeSet<_>>());
        let copy = ProjectCopy { packages, ..ProjectCopy::new(copy_with(ports, patch)?, member) };
        let test_timeout = (request.budget / TEST_TIMEOUT_DIVISOR).max(MIN_TEST_TIMEOUT);
        let (files, crashers, note) = Default::default();
        let mut suite = Self { ports, copy, files, test_timeout, limit: SUITE_LIMIT, crashers, note };
        let first = suite.run_finding_the_project(&index.map.modules)?;
        Ok((suite, first))
    }

    /// Like `open`, but applies the session's repairs so far, and collects every test that its goal names.
    pub(super) fn start(job: Job<'a>, member: &RepoPath, fix: &FixSession) -> Result<(Self, Snapshot), Error> {
        let (ports, (mut suite, mut first)) = (job.ports, Self::open(job, member, &fix.patch())?);
        let named: Vec<&TestId> = fix.goal.tests.iter().filter(|id| goal::path_of(id).is_within(member)).collect();
        if named.iter().any(|id| goal::path_of(id) != *member && !first.accounts_for(id)) {
            let present = named.iter().map(|id| goal::path_of(id)).filter(|path| ports.workspace.exists(path));
            let collected = first.tests.iter().map(|test| goal::path_of(&test.id));
            suite.files = Vec::from_iter(present.chain(collected).collect::<BTreeSet<_>>());
            first = suite.run_finding_the_project(&job.index.map.modules)?;
        }
        match named.into_iter().find(|id| !first.accounts_for(id) && !fix.goal.is_from_log) {
            Some(id) if id.0.contains("::") => return Err(CommandError::NoSuchTest(id.0.clone()).into()),
            Some(id) => return Err(CommandError::NoTests(goal::path_of(id)).into()),
            None => {}
        }
        suite.crashers = first.errors.iter().filter(|error| error.details.name == CRASH).cloned().collect();
        suite.set_time_limits(&first);
        Ok((suite, first))
    }

    /// Derives the time limits of later runs from the first. If a test hangs, the limit per test drops to a few times
    /// the slowest other test. The limits stay as they are while some tests cannot be collected.
    fn set_time_limits(&mut self, first: &Snapshot) {
        let hangs = |test: &&TestResult| test.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Hang);
        let (hanging, ended): (Vec<_>, Vec<_>) = first.tests.iter().partition(hangs);
        if first.errors.iter().all(TestError::is_of_one_test) {
            let slowest = Duration::from_secs_f64(ended.iter().map(|test| test.seconds).fold(0.0, f64::max));
            self.limit = first.time * 10 + self.test_timeout * 8 + Duration::from_secs(30);
            if !hanging.is_empty() {
                self.test_timeout = self.test_timeout.min(MIN_TEST_TIMEOUT + slowest * 5);
            }
        }
    }

    /// Runs the suite as bare `pytest`. If the project cannot be imported, it retries as `python -m pytest`, and then
    /// with the project's import roots on the path.
    fn run_finding_the_project(&mut self, all: &[Module]) -> Result<Snapshot, Error> {
        let (member, mut run) = (self.copy.member.clone(), self.run(RunRequest::default())?);
        let is_unfound = |run: &Snapshot, root: &RepoPath| {
            let mut names = all.iter().filter_map(|module| module.path.below(root)?.split(['/', '.']).next());
            let missing = run.errors.iter().filter_map(|error| error.details.message.strip_prefix("No module named "));
            let missing: BTreeSet<&str> = missing.map(|name| name.trim_matches('\'')).collect();
            names.any(|name| missing.contains(name))
        };
        let sources = all.iter().filter(|module| is_default_target(module, &module.member));
        let mut roots = Vec::from_iter(sources.map(|module| &module.root).collect::<BTreeSet<_>>());
        roots.sort_by_key(|root| !root.is_within(&member));
        for root in std::iter::once(&member).chain(roots) {
            if !self.copy.extra_roots.contains(root) && is_unfound(&run, root) {
                self.copy.extra_roots.push(root.clone());
                run = self.run(RunRequest::default())?;
                let place = if member.is_root() { String::new() } else { format!(" in {member}") };
                self.note = Some(if *root == member {
                    format!("Bare pytest cannot import the project{place}, so it ran as `python -m pytest` does.")
                } else {
                    format!("pytest ran{place} with {root} on its path; install that project, or set `pythonpath`.")
                });
            }
        }
        Ok(run)
    }

    pub(super) fn run(&self, request: RunRequest) -> Result<Snapshot, Error> {
        self.run_at(&self.copy, request)
    }

    /// Runs the suite in `copy`. A test that crashes the process counts as failed, and the run is repeated without it.
    pub(super) fn run_at(&self, copy: &ProjectCopy, request: RunRequest) -> Result<Snapshot, Error> {
        let files = if request.files.is_empty() { self.files.clone() } else { request.files.clone() };
        let mut request =
            RunRequest { files, explains: true, test_timeout: Some(self.test_timeout), limit: self.limit, ..request };
        let mut crashers = self.crashers.clone();
        loop {
            let started = Instant::now();
            request.skipped = crashers.iter().map(|error| error.id.clone()).collect();
            let run = self.ports.runner.run(copy, &request)?;
            match &run.ending {
                Ending::Crashed(id) if crashers.len() < MAX_CRASHES && request.skipped.iter().all(|s| s.0 != *id) => {
                    let phase = if run.crasher.is_some() { Phase::Call } else { Phase::Collection };
                    let message = "it ends the process, or hangs where it cannot be stopped";
                    crashers.push(failure(TestId(id.clone()), phase, CRASH, message));
                }
                _ => return Ok(Snapshot::new(run, crashers, started.elapsed())),
            }
        }
    }

    /// Makes another copy of the repository, with `patch` applied.
    pub(super) fn fresh_copy(&self, patch: &Patch) -> Result<ProjectCopy, Error> {
        let fresh = ProjectCopy::new(copy_with(self.ports, patch)?, &self.copy.member);
        Ok(ProjectCopy { copy: fresh.copy, scratch: fresh.scratch, ..self.copy.clone() })
    }
}

/// A request to run only these tests, in this order.
pub(super) fn only<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> RunRequest {
    let tests = Vec::from_iter(tests.into_iter().cloned());
    RunRequest { files: TestId::files_of(&tests), only: Some(tests), ..RunRequest::default() }
}

/// Makes a scratch copy with `patch` applied. Tests may call git, so the copy points to the real repository if the
/// sandbox can block writes to it.
fn copy_with(ports: &Ports, patch: &Patch) -> Result<Box<dyn Scratch>, Error> {
    let scratch = ports.workspace.scratch_with(LocalSettings::Real)?;
    if let Some(pointer) = ports.versions.pointer().filter(|_| ports.confinement.writes) {
        scratch.put(&RepoPath::root().child(".git"), Some(&pointer))?;
    }
    put_patch(&*scratch, patch).map(|()| scratch)
}

impl Snapshot {
    fn new(mut run: TestRun, crashers: Vec<TestError>, time: Duration) -> Self {
        let mut errors = [std::mem::take(&mut run.errors), crashers].concat();
        let explained: BTreeSet<TestId> = errors.iter().map(|error| error.id.clone()).collect();
        let silent = run.tests.iter().filter(|test| test.outcome == Outcome::Failed && !explained.contains(&test.id));
        let message = "it fails without an exception, as a strict xfail that passes does";
        errors.extend(silent.map(|test| failure(test.id.clone(), Phase::Call, "Failed", message)));
        let pytest = || TestId("pytest".to_owned());
        match &run.ending {
            Ending::Finished => {}
            _ if errors.iter().any(|error| error.phase == Phase::Startup) => {}
            Ending::Broken(RunError { name, message, place, .. }) => {
                let mut error = failure(pytest(), Phase::Startup, name, message);
                let frame = place.clone().map(|at| Frame { path: at.path, line: at.line, function: String::new() });
                error.details.frames.extend(frame);
                errors.push(error);
            }
            Ending::Crashed(_) => errors.push(failure(pytest(), Phase::Startup, CRASH, "the process keeps ending")),
            Ending::OutOfTime => errors.push(failure(pytest(), Phase::Startup, HANG, "")),
        }
        Self { run: TestRun { errors, ..run }, time, is_partial: false }
    }

    /// Gives the tests that were only collected the results that they have in `earlier`.
    pub(super) fn completed_by(mut self, earlier: &Self) -> Self {
        let left_out = BTreeSet::from_iter(std::mem::take(&mut self.run.deselected));
        self.run.tests.extend(earlier.tests.iter().filter(|test| left_out.contains(&test.id)).cloned());
        Self { time: self.time.max(earlier.time), is_partial: !left_out.is_empty(), ..self }
    }

    pub(super) fn passing(&self) -> impl Iterator<Item = &TestResult> {
        self.with_outcome(Outcome::Passed)
    }

    /// Whether the test ran, and passed every time that it did.
    pub(super) fn passes(&self, id: &TestId) -> bool {
        let mut results = self.tests.iter().filter(|test| test.id == *id).peekable();
        results.peek().is_some() && results.all(|test| test.outcome == Outcome::Passed)
    }

    pub(super) fn has_failure_of(&self, id: &TestId) -> bool {
        self.errors.iter().any(|error| error.id == *id)
    }

    /// Whether the same test failed on the same two values.
    pub(super) fn has_comparison_of(&self, error: &TestError) -> bool {
        self.errors.iter().any(|other| other.id == error.id && other.details.compared == error.details.compared)
    }

    /// Whether any test within `named` ran, or a failure kept it from running.
    pub(super) fn accounts_for(&self, named: &TestId) -> bool {
        let overlaps = |scope: TestId| scope.is_within(named) || named.is_within(&scope);
        self.tests.iter().any(|test| test.id.is_within(named)) || self.errors.iter().map(goal::scope_of).any(overlaps)
    }
}

fn failure(id: TestId, phase: Phase, name: &str, message: &str) -> TestError {
    let (name, message, trace) = (name.to_owned(), message.to_owned(), format!("E   {name}: {message}"));
    TestError { id, phase, details: ErrorDetails { name, message, trace, ..ErrorDetails::default() } }
}
