//! One project, made ready to have tests tried in it.

use std::sync::Arc;
use std::time::Duration;

use testcraft_domain::{Event, FileChange, LocalSettings, ModuleError, Outcome, RepoPath, TestId, TestRun};

use crate::{Error, ExistingCoverage, Ports, ProjectCopy, RunRequest, SuitePart, TestImpact, TestRunner};

/// The longest that a whole suite may take.
pub const SUITE_LIMIT: Duration = Duration::from_secs(3600);

/// A project's runner, its baseline run, and what its copies need. A language adapter fills it in.
pub struct TestEnvironment<'a> {
    pub runner: &'a dyn TestRunner,
    /// The repository itself, or one member of a monorepo.
    pub member: RepoPath,
    /// What its copies have in place of the git-ignored settings.
    pub settings: LocalSettings,
    /// The existing suite, run before anything was added.
    pub baseline: TestRun,
    /// The files or folders of the suite that new tests can affect. `None` is all of it.
    pub suite_scope: Option<Vec<RepoPath>>,
    /// What each existing test runs, if the language keeps that. It then decides in place of `suite_scope`.
    pub impact: Option<Arc<dyn TestImpact + 'a>>,
    pub suite_time: Duration,
    /// The time to start the runner and collect one empty test.
    pub start_time: Duration,
    /// Existing tests that end the process, and so are left out of every run.
    pub crashers: Vec<TestId>,
    /// Test files that are no part of the baseline.
    pub left_out: Vec<TestId>,
    /// A file that new tests need in order to import the project.
    pub bootstrap: Option<FileChange>,
    /// The project's tests can also be started from the repository's root.
    pub starts_from_repository_root: bool,
    /// The runner leaves a copy's files alone, so several runs can share one copy.
    pub runs_in_parallel: bool,
    /// What a test touches can be seen, by the watcher of system calls or by the runner's own hooks.
    pub can_watch: bool,
    /// Why no test can run here, if none can.
    pub error: Option<ModuleError>,
    pub packages: Vec<String>,
    /// The import roots that new tests need on the path.
    pub extra_roots: Vec<RepoPath>,
    /// All of the project's import roots.
    pub roots: Vec<RepoPath>,
}

impl<'a> TestEnvironment<'a> {
    pub fn new(runner: &'a dyn TestRunner, member: &RepoPath) -> Self {
        Self {
            runner,
            member: member.clone(),
            settings: LocalSettings::StandIns,
            baseline: TestRun::default(),
            suite_scope: None,
            impact: None,
            suite_time: Duration::ZERO,
            start_time: Duration::ZERO,
            crashers: Vec::new(),
            left_out: Vec::new(),
            bootstrap: None,
            starts_from_repository_root: false,
            runs_in_parallel: true,
            can_watch: true,
            error: None,
            packages: Vec::new(),
            extra_roots: Vec::new(),
            roots: Vec::new(),
        }
    }

    /// Fails if no test can run here.
    pub fn check(&self) -> Result<(), Error> {
        self.error.clone().map_or(Ok(()), |error| Err(Error::Blocked(self.member.clone(), Box::new(error))))
    }

    /// A fresh copy with the bootstrap in place, which starts as the project's own test command does.
    pub fn copy(&self, ports: &Ports) -> Result<ProjectCopy, Error> {
        let copy = self.bare_copy(ports)?;
        self.bootstrap.iter().try_for_each(|file| copy.scratch.put(&file.path, file.after.as_deref()))?;
        Ok(copy)
    }

    /// A fresh copy with nothing added.
    pub fn bare_copy(&self, ports: &Ports) -> Result<ProjectCopy, Error> {
        let copy = ProjectCopy::new(ports.workspace.scratch_with(self.settings)?, &self.member);
        Ok(ProjectCopy { extra_roots: self.extra_roots.clone(), packages: self.packages.clone(), ..copy })
    }

    /// The same copy with every import root on the path. The user may start existing tests in any way that works.
    pub fn lenient(&self, copy: &ProjectCopy) -> ProjectCopy {
        let mut extra_roots = Vec::from_iter(self.roots.iter().chain([&self.member]).cloned());
        extra_roots.sort();
        extra_roots.dedup();
        ProjectCopy { extra_roots, ..copy.clone() }
    }

    /// Runs a suite that may take long, and shows how far it has got.
    pub fn run_suite(&self, ports: &Ports, copy: &ProjectCopy, request: &RunRequest) -> Result<TestRun, Error> {
        self.runner.run_with_progress(copy, request, &|ended| ports.events.emit(Event::SuiteProgress(ended)))
    }

    /// What the existing tests cover of each file, in order.
    pub fn existing_coverage(&self, copy: &ProjectCopy, files: &[RepoPath]) -> Result<Vec<ExistingCoverage>, Error> {
        let Some(impact) = &self.impact else {
            return files.iter().map(|file| self.runner.existing_coverage(copy, &self.baseline, file)).collect();
        };
        let mut coverage = impact.coverage(files)?;
        let of_file = |file| ExistingCoverage {
            coverage: coverage.remove(file).unwrap_or_default(),
            tests: impact.tests_running(file),
        };
        Ok(files.iter().map(of_file).collect())
    }

    /// The part of the suite that these new files could harm.
    pub(super) fn part_for(&self, files: &[&FileChange], leaves_state: bool) -> Result<SuitePart, Error> {
        let TestRun { tests, ending, .. } = &self.baseline;
        let Some(impact) = &self.impact else {
            let expected = TestRun { tests: tests.clone(), ending: ending.clone(), ..TestRun::default() };
            return Ok(SuitePart { expected, scope: self.suite_scope.clone(), deselected: Vec::new() });
        };
        // It is written only along with other files.
        let bootstrap = self.bootstrap.iter().filter(|_| files.iter().any(|file| file.before != file.after));
        impact.part_for(&Vec::from_iter(files.iter().copied().chain(bootstrap)), leaves_state)
    }

    /// The tests and files that failed before anything was added.
    pub fn already_failing(&self) -> Vec<String> {
        let failed = self.baseline.with_outcome(Outcome::Failed).map(|test| &test.id).chain(&self.crashers);
        failed.map(TestId::to_string).chain(self.baseline.uncollected.keys().map(RepoPath::to_string)).collect()
    }
}
