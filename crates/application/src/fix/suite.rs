//! One project's suite, run in a scratch copy as its users would run it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Ending, ErrorDetails, ErrorKind, Event, FixSession, Frame, LineRuns, LocalSettings, Module, Outcome, Patch, Phase,
    PytestSettings, PythonError, RepoPath, TestError, TestId, TestResult, TestRun, is_default_target,
};

use super::{Job, goal};
use crate::bench::SUITE_LIMIT;
use crate::patched::put;
use crate::{Error, Ports, PytestInvocation, RunRequest, Scratch};

/// What the plugin calls the exception with which it stops a test.
pub(super) const HANG: &str = "OutOfTime";
pub(super) const CRASH: &str = "Crash";
const MAX_CRASHES: usize = 20;
/// The share of the budget that one test may take before it counts as hanging.
const PATIENCE: u32 = 4;
const MIN_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Suite<'a> {
    ports: &'a Ports<'a>,
    pub(super) scratch: Box<dyn Scratch>,
    pub(super) site: PytestInvocation,
    /// What pytest is told to collect. Empty unless the user named tests that it does not find by itself.
    files: Vec<RepoPath>,
    pub(super) patience: Duration,
    limit: Duration,
    /// Tests and files that end the process, and so are left out.
    crashers: Vec<TestError>,
    pub(super) note: Option<String>,
}

/// How the tests fared in one run.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pub(super) tests: Vec<TestResult>,
    /// At least one for each failure.
    pub(super) errors: Vec<TestError>,
    pub(super) lines: Vec<LineRuns>,
    pub(super) settings: Option<PytestSettings>,
    /// Modules that came from the user's repository instead of the copy.
    pub(super) strays: Vec<String>,
    pub(super) is_whole: bool,
    /// pytest's last lines, if it says that the run failed.
    pub(super) complaint: Option<Vec<String>>,
    pub(super) time: Duration,
}

impl<'a> Suite<'a> {
    /// Runs it for the first time, with `patch` in place.
    pub(super) fn open(job: Job<'a>, member: &RepoPath, patch: &Patch) -> Result<(Self, Snapshot), Error> {
        let Job { ports, survey, request, .. } = job;
        ports.events.emit(Event::RunningSuite { member: member.clone(), is_baseline: true });
        let modules = survey.with_dependencies(ports, &survey.sources_of(member));
        let packages = modules.iter().filter(|module| module.is_importable()).map(|module| module.package().to_owned());
        let scratch = copy_with(ports, patch)?;
        let site = PytestInvocation {
            member: member.clone(),
            folder: member.clone(),
            packages: Vec::from_iter(packages.collect::<BTreeSet<_>>()),
            ..PytestInvocation::of(&*scratch)
        };
        let patience = (request.budget / PATIENCE).max(MIN_PATIENCE);
        let (files, crashers, note) = Default::default();
        let mut suite = Self { ports, scratch, site, files, patience, limit: SUITE_LIMIT, crashers, note };
        let first = suite.run_finding_the_project(&survey.map.modules)?;
        Ok((suite, first))
    }

    /// As `open`, with the session's repairs so far, and with every test that its goal names.
    pub(super) fn start(job: Job<'a>, member: &RepoPath, fix: &FixSession) -> Result<(Self, Snapshot), Error> {
        let (ports, (mut suite, mut first)) = (job.ports, Self::open(job, member, &fix.patch())?);
        let named: Vec<&TestId> = fix.goal.tests.iter().filter(|id| goal::path_of(id).is_within(member)).collect();
        if named.iter().any(|id| goal::path_of(id) != *member && !first.accounts_for(id)) {
            let present = named.iter().map(|id| goal::path_of(id)).filter(|path| ports.workspace.exists(path));
            let collected = first.tests.iter().map(|test| goal::path_of(&test.id));
            suite.files = Vec::from_iter(present.chain(collected).collect::<BTreeSet<_>>());
            first = suite.run_finding_the_project(&job.survey.map.modules)?;
        }
        match named.into_iter().find(|id| !first.accounts_for(id) && !fix.goal.is_from_log) {
            Some(id) if id.0.contains("::") => return Err(Error::NoSuchTest(id.0.clone())),
            Some(id) => return Err(Error::NoTests(goal::path_of(id))),
            None => {}
        }
        suite.crashers = first.errors.iter().filter(|error| error.details.name == CRASH).cloned().collect();
        suite.expect(&first);
        Ok((suite, first))
    }

    /// Where tests hang, later runs wait for one only several times as long as the slowest other has taken. Tests
    /// that have yet to be collected may take any time.
    fn expect(&mut self, first: &Snapshot) {
        let hangs = |test: &&TestResult| test.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Hang);
        let (hanging, ended): (Vec<_>, Vec<_>) = first.tests.iter().partition(hangs);
        if first.errors.iter().all(TestError::is_of_one_test) {
            let slowest = Duration::from_secs_f64(ended.iter().map(|test| test.seconds).fold(0.0, f64::max));
            self.limit = first.time * 10 + self.patience * 8 + Duration::from_secs(30);
            self.patience =
                if hanging.is_empty() { self.patience } else { self.patience.min(MIN_PATIENCE + slowest * 5) };
        }
    }

    /// As bare `pytest`; failing that as `python -m pytest`; failing that with the project's import roots.
    fn run_finding_the_project(&mut self, all: &[Module]) -> Result<Snapshot, Error> {
        let (member, mut run) = (self.site.member.clone(), self.run(RunRequest::default())?);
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
            if !self.site.extra_roots.contains(root) && is_unfound(&run, root) {
                self.site.extra_roots.push(root.clone());
                run = self.run(RunRequest::default())?;
                let place = if member.is_root() { String::new() } else { format!(" in {member}") };
                self.note = Some(match *root == member {
                    true => {
                        format!("Bare pytest cannot import the project{place}, so it ran as `python -m pytest` does.")
                    }
                    false => {
                        format!("pytest ran{place} with {root} on its path; install that project, or set `pythonpath`.")
                    }
                });
            }
        }
        Ok(run)
    }

    pub(super) fn run(&self, request: RunRequest) -> Result<Snapshot, Error> {
        self.run_at(&self.site, request)
    }

    /// A test that ends the process fails, and costs only itself.
    pub(super) fn run_at(&self, site: &PytestInvocation, request: RunRequest) -> Result<Snapshot, Error> {
        let files = if request.files.is_empty() { self.files.clone() } else { request.files.clone() };
        let mut request =
            RunRequest { files, explains: true, patience: Some(self.patience), limit: self.limit, ..request };
        let mut crashers = self.crashers.clone();
        loop {
            let started = Instant::now();
            request.skipped = crashers.iter().map(|error| error.id.clone()).collect();
            let run = self.ports.runner.run(site, &request)?;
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

    /// Another copy of the repository, with `patch` in it, and how to start pytest there.
    pub(super) fn twin(&self, patch: &Patch) -> Result<(Box<dyn Scratch>, PytestInvocation), Error> {
        let scratch = copy_with(self.ports, patch)?;
        let site = PytestInvocation { copy: scratch.path().to_owned(), ..self.site.clone() };
        Ok((scratch, site))
    }
}

/// Tests may ask git about the repository. They get to see it where the system keeps them from writing to it.
fn copy_with(ports: &Ports, patch: &Patch) -> Result<Box<dyn Scratch>, Error> {
    let scratch = ports.workspace.scratch_with(LocalSettings::Real)?;
    if let Some(pointer) = ports.versions.pointer().filter(|_| ports.runner.confinement().writes) {
        scratch.put(&RepoPath::root().child(".git"), Some(&pointer))?;
    }
    put(&*scratch, patch).map(|()| scratch)
}

/// The files that hold these tests.
pub(super) fn files_of<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Vec<RepoPath> {
    Vec::from_iter(tests.into_iter().map(goal::path_of).collect::<BTreeSet<_>>())
}

impl Snapshot {
    fn new(run: TestRun, crashers: Vec<TestError>, time: Duration) -> Self {
        let mut errors = [run.errors, crashers].concat();
        let explained: BTreeSet<TestId> = errors.iter().map(|error| error.id.clone()).collect();
        let silent = run.tests.iter().filter(|test| test.outcome == Outcome::Failed && !explained.contains(&test.id));
        errors.extend(silent.map(|test| {
            failure(
                test.id.clone(),
                Phase::Call,
                "Failed",
                "it fails without an exception, as a strict xfail that passes does",
            )
        }));
        let pytest = || TestId("pytest".to_owned());
        match &run.ending {
            Ending::Finished => {}
            _ if errors.iter().any(|error| error.phase == Phase::Startup) => {}
            Ending::Broken(PythonError { name, message, place, .. }) => {
                let mut error = failure(pytest(), Phase::Startup, name, message);
                let frame = place.clone().map(|at| Frame { path: at.path, line: at.line, function: String::new() });
                error.details.frames.extend(frame);
                errors.push(error);
            }
            Ending::Crashed(_) => errors.push(failure(pytest(), Phase::Startup, CRASH, "the process keeps ending")),
            Ending::OutOfTime => errors.push(failure(pytest(), Phase::Startup, HANG, "")),
        }
        let is_whole = run.ending == Ending::Finished;
        let TestRun { tests, lines, settings, strays, complaint, .. } = run;
        Self { tests, errors, lines, settings, strays, is_whole, complaint, time }
    }

    pub(super) fn passing(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.outcome == Outcome::Passed)
    }

    /// Whether it ran, and passed wherever it did.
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
