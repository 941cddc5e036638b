//! One project made ready to have tests tried in it: its interpreter, its baseline, its bootstrap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{
    Ending, Environment, Event, FileChange, FileCoverage, LocalSettings, Module, ModuleError, Outcome, PythonError,
    RepoPath, Report, TestId, TestRun, is_test_path,
};

use crate::survey::{ProjectIndex, Subject};
use crate::test_names::TestNames;
use crate::{Error, Ports, PytestInvocation, RunRequest, Scratch, Selection, bootstrap, placement};

pub(crate) const PLACEHOLDER_NAME: &str = "test_testcraft_placeholder.py";
/// `__test__` has it collected whatever `python_functions` says.
pub(crate) const PLACEHOLDER: &str = "def test_placeholder():\n    pass\n\n\ntest_placeholder.__test__ = True\n";
const MAX_CRASHES: usize = 5;
pub(crate) const SUITE_LIMIT: Duration = Duration::from_secs(3600);
const START_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct TestEnvironment {
    pub(crate) member: RepoPath,
    pub(crate) environment: Environment,
    /// What its copies have in place of the git-ignored settings.
    pub(crate) settings: LocalSettings,
    pub(crate) baseline: TestRun,
    pub(crate) suite_time: Duration,
    /// Existing tests that end the process, and so are left out of every run.
    pub(crate) crashers: Vec<TestId>,
    /// Files that are no part of the baseline.
    pub(crate) left_out: Vec<TestId>,
    pub(crate) test_folder: RepoPath,
    pub(crate) bootstrap: Option<FileChange>,
    /// What it takes to start pytest and collect one empty test.
    pub(crate) start_time: Duration,
    pub(crate) starts_from_repository_root: bool,
    /// Once the test folder exists, bare `pytest` no longer runs what it does today.
    pub(crate) narrows_collection: bool,
    /// Why no test can run here, if so.
    pub(crate) obstacle: Option<ModuleError>,
    packages: Vec<String>,
    roots: Vec<RepoPath>,
    extra_roots: Vec<RepoPath>,
}

/// Prepares each member that has a subject fit to be worked on.
pub(crate) fn prepare_all(
    ports: &Ports,
    survey: &ProjectIndex,
    subjects: &[Subject],
    selection: &Selection,
    deadline: Option<Instant>,
) -> Result<BTreeMap<RepoPath, TestEnvironment>, Error> {
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for subject in subjects.iter().filter(|subject| subject.outline.is_ok()) {
        by_member.entry(&subject.module.member).or_default().push(&subject.module);
    }
    let benches = by_member.into_iter().map(|(member, modules)| {
        let limit = deadline.map_or(SUITE_LIMIT, |end| end.saturating_duration_since(Instant::now()));
        Ok((
            member.clone(),
            TestEnvironment::prepare(
                ports,
                survey,
                member,
                &modules,
                selection,
                RunRequest { limit, ..RunRequest::default() },
            )?,
        ))
    });
    benches.collect()
}

/// The report, with where its tests ran.
pub(crate) fn described(report: Report, ports: &Ports, benches: &BTreeMap<RepoPath, TestEnvironment>) -> Report {
    Report {
        environments: benches.values().map(|bench| (bench.member.clone(), bench.environment.clone())).collect(),
        confinement: ports.runner.confinement(),
        already_failing: benches.values().flat_map(TestEnvironment::already_failing).collect(),
        ..report
    }
}

impl TestEnvironment {
    /// `baseline` says which of the existing tests to run, while `modules` are measured.
    pub(crate) fn prepare(
        ports: &Ports,
        survey: &ProjectIndex,
        member: &RepoPath,
        modules: &[&Module],
        selection: &Selection,
        baseline: RunRequest,
    ) -> Result<Self, Error> {
        let member = member.clone();
        let needed = survey.with_dependencies(ports, modules);
        let neighbours = survey.map.modules.iter().filter(|m| needed.iter().any(|other| other.root == m.root));
        let own = neighbours.filter(|module| testcraft_domain::is_default_target(module, &module.member));
        let packages = own.chain(modules.iter().copied()).filter(|m| m.is_importable()).map(|m| m.package().to_owned());
        let mut bench = Self {
            environment: ports.runner.environment(&member)?,
            settings: LocalSettings::StandIns,
            baseline: TestRun::default(),
            suite_time: Duration::ZERO,
            crashers: Vec::new(),
            left_out: baseline.skipped.clone(),
            test_folder: member.clone(),
            bootstrap: None,
            start_time: Duration::ZERO,
            starts_from_repository_root: false,
            narrows_collection: false,
            obstacle: None,
            packages: unique(packages),
            roots: unique(needed.iter().map(|module| module.root.clone())),
            extra_roots: Vec::new(),
            member,
        };
        let scratch = bench.choose_settings(ports, modules)?;
        bench.measure_baseline(ports, &*scratch, modules, baseline)?;
        // To make the folder would hide the test files that pytest finds without it.
        let has_test_files =
            bench.baseline.tests.iter().any(|test| RepoPath::new(test.id.path()).is_ok_and(|path| is_test_path(&path)));
        let test_paths = if has_test_files && bench.looks_everywhere(ports) { &[] } else { bench.test_paths() };
        bench.test_folder = placement::test_folder(&bench.member, &bench.baseline, test_paths, selection);
        if bench.obstacle.is_none() {
            let homes = needed.iter().map(|module| module.package_home()).collect();
            bench.find_bootstrap(ports, &*scratch, &homes)?;
        }
        Ok(bench)
    }

    /// For the flows that cannot go on without pytest.
    pub(crate) fn ready(self) -> Result<Self, Error> {
        match self.obstacle {
            Some(obstacle) => Err(Error::Blocked(self.member, Box::new(obstacle))),
            None => Ok(self),
        }
    }

    /// Counts what the user's own report covers as covered.
    pub(crate) fn credit(&mut self, reported: &BTreeMap<RepoPath, FileCoverage>) {
        for (path, own) in &mut self.baseline.coverage {
            let Some(theirs) = reported.get(path) else { continue };
            own.cover(&Vec::from_iter(theirs.covered_lines.clone()), &Vec::from_iter(theirs.covered_branches.clone()));
        }
    }

    /// What keeps a test from importing the module, or makes that harmful.
    pub(crate) fn import_obstacle(
        &self,
        ports: &Ports,
        scratch: &dyn Scratch,
        module: &Module,
    ) -> Result<Option<ModuleError>, Error> {
        let file = self.test_folder.child(PLACEHOLDER_NAME);
        let source = format!("import {}\n{PLACEHOLDER}", module.import);
        let run = try_imports(ports, scratch, &self.site(scratch), &file, &source)?;
        let blocked = run.import_violation.clone().map(ModuleError::Blocked);
        Ok(blocked.or_else(|| run.failure_to_collect(&file).map(ModuleError::of_import)))
    }

    /// As bare `pytest` would start, or as near to that as this project allows.
    pub(crate) fn site(&self, scratch: &dyn Scratch) -> PytestInvocation {
        PytestInvocation {
            member: self.member.clone(),
            folder: self.member.clone(),
            extra_roots: self.extra_roots.clone(),
            packages: self.packages.clone(),
            ..PytestInvocation::of(scratch)
        }
    }

    /// For the existing suite, which the user may start in any way that finds the project.
    pub(crate) fn lenient_site(&self, scratch: &dyn Scratch) -> PytestInvocation {
        PytestInvocation { extra_roots: unique(self.roots.iter().chain([&self.member]).cloned()), ..self.site(scratch) }
    }

    /// A copy of the repository with the bootstrap in place.
    pub(crate) fn scratch(&self, ports: &Ports) -> Result<Box<dyn Scratch>, Error> {
        let scratch = ports.workspace.scratch_with(self.settings)?;
        if let Some(bootstrap) = &self.bootstrap {
            scratch.put(&bootstrap.path, bootstrap.after.as_deref())?;
        }
        Ok(scratch)
    }

    /// Does `work` while a test that does nothing stands where the new tests will.
    pub(crate) fn with_placeholder<R>(
        &self,
        scratch: &dyn Scratch,
        work: impl FnOnce(&RepoPath) -> R,
    ) -> Result<R, Error> {
        let path = self.test_folder.child(PLACEHOLDER_NAME);
        scratch.put(&path, Some(PLACEHOLDER))?;
        let result = work(&path);
        scratch.put(&path, None)?;
        Ok(result)
    }

    pub(crate) fn test_names(&self) -> TestNames {
        TestNames::new(self.baseline.settings.as_ref().map_or(&[], |settings| &settings.function_patterns))
    }

    /// While no folder of `testpaths` exists, pytest looks everywhere. The first new test ends that, so what it finds
    /// only then, such as doctests, is no part of the suite that the new tests join.
    pub(crate) fn expect_test_folder(&mut self, ports: &Ports, modules: &[&Module]) -> Result<(), Error> {
        let is_first = self.test_paths().iter().any(|path| self.test_folder.is_within(path));
        if is_first && self.looks_everywhere(ports) && !self.baseline.tests.is_empty() {
            let scratch = ports.workspace.scratch_with(self.settings)?;
            scratch.put(&self.test_folder.child(".keep"), Some(""))?;
            self.measure_baseline(
                ports,
                &*scratch,
                modules,
                RunRequest { limit: SUITE_LIMIT, ..RunRequest::default() },
            )?;
            self.narrows_collection = true;
        }
        Ok(())
    }

    fn test_paths(&self) -> &[RepoPath] {
        self.baseline.settings.as_ref().map_or(&[], |settings| &settings.test_paths)
    }

    fn looks_everywhere(&self, ports: &Ports) -> bool {
        self.test_paths().iter().all(|path| !path.as_str().contains('*') && !ports.workspace.exists(path))
    }

    /// Whether any existing test runs the module's code.
    pub(crate) fn has_tests_of(&self, module: &Module) -> bool {
        self.baseline.reached_by.get(&module.path).is_some_and(|tests| !tests.is_empty())
    }

    pub(crate) fn already_failing(&self) -> Vec<String> {
        let failed = self.baseline.with_outcome(Outcome::Failed).map(|test| &test.id).chain(&self.crashers);
        failed.map(TestId::to_string).chain(self.baseline.uncollected.keys().map(RepoPath::to_string)).collect()
    }

    /// Made-up values may break a project that would start without the files. Gives a copy with what works better.
    fn choose_settings(&mut self, ports: &Ports, modules: &[&Module]) -> Result<Box<dyn Scratch>, Error> {
        let with_stand_ins = ports.workspace.scratch()?;
        if with_stand_ins.stand_ins().is_empty() {
            return Ok(with_stand_ins);
        }
        let file = self.member.child(PLACEHOLDER_NAME);
        let importable = Vec::from_iter(modules.iter().filter(|module| module.is_importable()));
        let test = |(number, module): (usize, &&&Module)| {
            format!("def test_{number}():\n    import {}\ntest_{number}.__test__ = True\n", module.import)
        };
        let source: String = importable.iter().enumerate().map(test).collect();
        let imported = |scratch: &dyn Scratch| -> Result<usize, Error> {
            let run = try_imports(ports, scratch, &self.lenient_site(scratch), &file, &source)?;
            Ok(run.with_outcome(Outcome::Passed).count())
        };
        let count = imported(&*with_stand_ins)?;
        if count < importable.len() {
            let without = ports.workspace.scratch_with(LocalSettings::NoFiles)?;
            if imported(&*without)? > count {
                self.settings = LocalSettings::NoFiles;
                return Ok(without);
            }
        }
        Ok(with_stand_ins)
    }

    fn measure_baseline(
        &mut self,
        ports: &Ports,
        scratch: &dyn Scratch,
        modules: &[&Module],
        request: RunRequest,
    ) -> Result<(), Error> {
        ports.events.emit(Event::RunningSuite { member: self.member.clone(), is_baseline: true });
        let measured = modules.iter().map(|module| module.path.clone()).collect();
        let mut request = RunRequest { measured, ..request };
        let mut made_test_paths = false;
        loop {
            let started = Instant::now();
            self.baseline = ports.runner.run(&self.lenient_site(scratch), &request)?;
            self.suite_time = started.elapsed();
            let missing: Vec<_> = self.test_paths().iter().filter(|path| !ports.workspace.exists(path)).collect();
            self.obstacle = match &self.baseline.ending {
                Ending::Finished => None,
                // Under `filterwarnings = error`, pytest stops at a test folder that does not exist yet.
                Ending::Broken(_) if !missing.is_empty() && !made_test_paths => {
                    missing.into_iter().try_for_each(|folder| scratch.put(&folder.child(".keep"), Some("")))?;
                    made_test_paths = true;
                    continue;
                }
                Ending::Crashed(test) if self.crashers.len() < MAX_CRASHES => {
                    self.crashers.push(TestId(test.clone()));
                    request.skipped.push(TestId(test.clone()));
                    continue;
                }
                Ending::OutOfTime => Some(ModuleError::NotStarted),
                ending => Some(broken(ending)),
            };
            return Ok(());
        }
    }

    /// Asks pytest itself whether a test could import the project, since any setting or conftest may see to it.
    fn find_bootstrap(
        &mut self,
        ports: &Ports,
        scratch: &dyn Scratch,
        homes: &BTreeSet<RepoPath>,
    ) -> Result<(), Error> {
        let locate = |site: &PytestInvocation| {
            self.with_placeholder(scratch, |file| ports.runner.locate(site, file, START_LIMIT))?
        };
        let bare = self.site(scratch);
        let as_module = PytestInvocation { extra_roots: vec![self.member.clone()], ..bare.clone() };
        let mut ending = Ending::OutOfTime;
        for site in [bare, as_module, self.lenient_site(scratch)] {
            let started = Instant::now();
            let run = locate(&site)?;
            let start_time = started.elapsed();
            let Some(found) = run.importable else {
                ending = run.uncollected.into_values().next().map_or(run.ending, Ending::Broken);
                continue;
            };
            let from_root = (!self.member.is_root())
                .then(|| locate(&PytestInvocation { folder: RepoPath::root(), ..site.clone() }));
            let from_root = from_root.transpose()?.and_then(|run| run.importable);
            let lacks_any = |found: &Vec<RepoPath>| homes.iter().any(|home| !found.contains(home));
            let at_the_top = self.member.child("conftest.py");
            if !site.extra_roots.is_empty() && !ports.workspace.exists(&at_the_top) {
                // The user's own conftest needs the project too, and only this one is read before it.
                let roots = self.lenient_site(scratch).extra_roots;
                self.bootstrap = Some(FileChange::create(at_the_top, bootstrap::conftest(&self.member, &roots)));
            } else if lacks_any(&found) || from_root.as_ref().is_some_and(lacks_any) {
                let (folder, file) = bootstrap::place(ports.workspace, &self.member, &self.test_folder);
                self.bootstrap =
                    Some(FileChange::create(file.clone(), bootstrap::conftest(&file.parent(), &self.roots)));
                self.test_folder = folder;
            }
            self.starts_from_repository_root = from_root.is_some();
            (self.start_time, self.extra_roots) = (start_time, site.extra_roots);
            return Ok(());
        }
        self.obstacle = Some(broken(&ending));
        Ok(())
    }
}

fn broken(ending: &Ending) -> ModuleError {
    ModuleError::PytestBroken(match ending {
        Ending::Broken(error) => error.clone(),
        Ending::Crashed(place) => PythonError::from_output(format!("the process ends in {place}")),
        Ending::OutOfTime => PythonError::from_output("it does not finish in time".into()),
        Ending::Finished => PythonError::from_output("its settings collect no test from a new file".into()),
    })
}

fn unique<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Runs `source` as a new test file, which is gone again afterwards.
fn try_imports(
    ports: &Ports,
    scratch: &dyn Scratch,
    site: &PytestInvocation,
    file: &RepoPath,
    source: &str,
) -> Result<TestRun, Error> {
    scratch.put(file, Some(source))?;
    let request =
        RunRequest { files: vec![file.clone()], is_judged: true, limit: START_LIMIT, ..RunRequest::default() };
    let run = ports.runner.run(site, &request)?;
    scratch.put(file, None).map(|()| run)
}
