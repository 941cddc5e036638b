//! Prepares one Python project: its interpreter, its baseline run, its test folder, and a `conftest.py` if it needs
//! one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::{
    Error, Ports, Project, ProjectCopy, ProjectIndex, RunRequest, Selection, TestEnvironment, TestImpact, TestRunner,
};
use testcraft_conventions::{is_importable, is_test_path};
use testcraft_domain::{
    Ending, Environment, Event, FileChange, FileCoverage, LocalSettings, Module, ModuleError, Outcome, RepoPath,
    RunError, TestCommand, TestId, TestRun,
};

use crate::discovery::Discovery;
use crate::impact::Impact;
use crate::subjects::SourceModule;
use crate::{PythonPorts, TestNames, TestStyle, bootstrap, placement, subjects};

pub(crate) const PLACEHOLDER_NAME: &str = "test_testcraft_placeholder.py";
/// A test that does nothing. `__test__` makes pytest collect it whatever `python_functions` says.
pub(crate) const PLACEHOLDER: &str = "def test_placeholder():\n    pass\n\n\ntest_placeholder.__test__ = True\n";
const MAX_CRASHES: usize = 5;
const START_LIMIT: Duration = Duration::from_secs(60);

/// One member's test environment, plus the state that only Python needs.
pub(crate) struct PythonProject<'a> {
    pub environment: TestEnvironment<'a>,
    pub interpreter: Environment,
    /// What is known of the existing tests, unless they were simply run.
    pub(crate) affected: Option<Arc<Impact<'a>>>,
    /// Where new tests go, unless `folders` has another place for their module.
    pub test_folder: RepoPath,
    /// By the path of a module, for projects that keep tests beside each application.
    folders: BTreeMap<RepoPath, RepoPath>,
    /// Whether creating the test folder makes bare `pytest` collect less than it does now.
    pub(crate) narrows_collection: bool,
}

/// Which of the existing tests make up the baseline.
#[derive(Clone)]
pub(crate) enum Existing<'a> {
    /// Those of this request, all run now.
    Given(RunRequest),
    /// Those that may run the modules, as far as the cache does not know them. If `is_measured`, the baseline gets the
    /// modules' coverage.
    Reaching { project: Project<'a>, is_measured: bool, deadline: Option<Instant> },
    /// The same for whatever these test files load, which are themselves left out.
    Beside { project: Project<'a>, judged: Vec<RepoPath> },
}

impl Existing<'_> {
    pub(crate) fn whole_suite() -> Self {
        Self::Given(RunRequest { limit: SUITE_LIMIT, ..RunRequest::default() })
    }

    fn request(&self) -> RunRequest {
        let (skipped, deadline) = match self {
            Self::Given(request) => return request.clone(),
            Self::Reaching { deadline, .. } => (Vec::new(), *deadline),
            Self::Beside { judged, .. } => (judged.iter().map(|file| TestId(file.to_string())).collect(), None),
        };
        let limit = deadline.map_or(SUITE_LIMIT, |end| end.saturating_duration_since(Instant::now()));
        RunRequest { skipped, limit, ..RunRequest::default() }
    }
}

impl<'a> Deref for PythonProject<'a> {
    type Target = TestEnvironment<'a>;

    fn deref(&self) -> &Self::Target {
        &self.environment
    }
}

/// Prepares each member that has at least one usable module.
pub(crate) fn prepare_all<'a>(
    ports: &PythonPorts<'a>,
    index: &ProjectIndex,
    subjects: &[SourceModule],
    selection: &Selection,
    existing: Existing<'a>,
) -> Result<BTreeMap<RepoPath, PythonProject<'a>>, Error> {
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for subject in subjects.iter().filter(|subject| subject.outline.is_ok()) {
        by_member.entry(&subject.module.member).or_default().push(&subject.module);
    }
    let prepare = |(member, modules): (&RepoPath, Vec<&Module>)| {
        Ok((member.clone(), PythonProject::prepare(ports, index, member, &modules, selection, existing.clone())?))
    };
    by_member.into_iter().map(prepare).collect()
}

pub(crate) fn interpreters(projects: &BTreeMap<RepoPath, PythonProject>) -> Vec<(RepoPath, Environment)> {
    projects.iter().map(|(member, project)| (member.clone(), project.interpreter.clone())).collect()
}

impl<'a> PythonProject<'a> {
    /// Prepares one member for new tests of `modules`.
    pub(crate) fn prepare(
        ports: &PythonPorts<'a>,
        index: &ProjectIndex,
        member: &RepoPath,
        modules: &[&Module],
        selection: &Selection,
        existing: Existing<'a>,
    ) -> Result<Self, Error> {
        let (mut project, copy) = Self::with_baseline(ports, index, member, modules, selection, existing)?;
        if let Some(command) = &project.interpreter.command.clone() {
            project.follow_discovery(ports, index, command, &copy, modules, selection)?;
        } else if project.error.is_none() {
            let homes =
                subjects::with_dependencies(index, ports, modules).iter().map(|module| module.package_home()).collect();
            project.find_bootstrap(ports, &copy, &homes)?;
        }
        project.with_formatted_bootstrap(&copy)
    }

    /// Runs the existing tests of one member, and gives the copy in which they ran.
    pub(crate) fn with_baseline(
        ports: &PythonPorts<'a>,
        index: &ProjectIndex,
        member: &RepoPath,
        modules: &[&Module],
        selection: &Selection,
        existing: Existing<'a>,
    ) -> Result<(Self, ProjectCopy), Error> {
        let member = member.clone();
        let needed = subjects::with_dependencies(index, ports, modules);
        let neighbours = index.map.modules.iter().filter(|m| needed.iter().any(|other| other.root == m.root));
        let sources = neighbours.filter(|module| testcraft_conventions::is_default_target(module, &module.member));
        let packages =
            sources.chain(modules.iter().copied()).filter(|m| is_importable(m)).map(|m| m.package().to_owned());
        let environment = TestEnvironment {
            left_out: existing.request().skipped,
            packages: unique(packages),
            roots: unique(needed.iter().map(|module| module.root.clone())),
            ..TestEnvironment::new(ports.runner, &member)
        };
        let interpreter = ports.runner.interpreter(&member)?;
        let (affected, folders) = Default::default();
        let mut project =
            Self { environment, interpreter, affected, test_folder: member, folders, narrows_collection: false };
        let copy = project.choose_settings(ports, modules)?;
        if let Existing::Reaching { project: whole, .. } | Existing::Beside { project: whole, .. } = existing {
            let impact = Arc::new(Impact::open(ports, whole, project.lenient(&copy), selection.is_full_suite)?);
            project.environment.impact = Some(impact.clone());
            project.affected = Some(impact);
        }
        project.measure_baseline(ports, &copy, modules, &existing)?;
        // Creating a missing `testpaths` folder would hide the test files that pytest now finds elsewhere.
        let has_test_files = TestId::files_of(project.baseline.collected()).iter().any(is_test_path);
        let test_paths = if has_test_files && project.looks_everywhere(ports) { &[] } else { project.test_paths() };
        project.test_folder = placement::test_folder(&project, test_paths, selection);
        Ok((project, copy))
    }

    fn with_formatted_bootstrap(mut self, copy: &ProjectCopy) -> Result<Self, Error> {
        let TestEnvironment { runner, bootstrap, .. } = &mut self.environment;
        if let Some(FileChange { path, after: Some(text), .. }) = bootstrap {
            *text = runner.format(copy, path, text)?;
        }
        Ok(self)
    }

    /// Chooses folders in which the project's own command finds new tests. No `conftest.py` could help it to import.
    fn follow_discovery(
        &mut self,
        ports: &PythonPorts,
        index: &ProjectIndex,
        command: &TestCommand,
        copy: &ProjectCopy,
        modules: &[&Module],
        selection: &Selection,
    ) -> Result<(), Error> {
        let test_files = BTreeSet::from_iter(TestId::files_of(self.baseline.collected()));
        let discovery = Discovery { command, files: &index.files, test_files };
        let chosen = selection.tests_dir.as_ref().and_then(|folder| self.member.join(folder.as_str()).ok());
        let own_folder = |module: &&Module| Some((module.path.clone(), discovery.folder_for(module)?));
        self.folders = modules.iter().filter(|_| chosen.is_none()).filter_map(own_folder).collect();
        let is_enough = modules.iter().all(|module| self.folders.contains_key(&module.path));
        (self.test_folder, self.environment.bootstrap) = match (chosen, self.folders.values().next()) {
            (Some(chosen), _) => discovery.package(chosen),
            (None, Some(first)) if is_enough => (first.clone(), None),
            (None, _) => discovery.general_folder(),
        };
        let (copy, started) = (self.lenient(copy), Instant::now());
        if self.error.is_none() {
            let run = self.with_placeholder(&copy, |file| ports.runner.locate(&copy, file, START_LIMIT))??;
            self.environment.error = run.importable.is_none().then(|| broken(&run.ending));
        }
        (self.environment.start_time, self.environment.extra_roots) = (started.elapsed(), copy.extra_roots);
        Ok(())
    }

    /// The folder for the module's new tests.
    pub(crate) fn folder_for(&self, module: &Module) -> &RepoPath {
        self.folders.get(&module.path).unwrap_or(&self.test_folder)
    }

    /// The style for tests of `module` that will join the text `file`.
    pub(crate) fn style_for(&self, module: &Module, file: &str) -> TestStyle {
        TestStyle::new(self.interpreter.command.as_ref(), module, file)
    }

    /// Adds the lines and branches of the user's coverage report to the baseline.
    pub(crate) fn add_coverage(&mut self, reported: &BTreeMap<RepoPath, FileCoverage>) {
        for (path, coverage) in &mut self.environment.baseline.coverage {
            let Some(theirs) = reported.get(path) else { continue };
            coverage
                .cover(&Vec::from_iter(theirs.covered_lines.clone()), &Vec::from_iter(theirs.covered_branches.clone()));
        }
    }

    /// Returns the error if a test cannot import the module, or if the sandbox blocks what the import does.
    pub(crate) fn import_error(&self, copy: &ProjectCopy, module: &Module) -> Result<Option<ModuleError>, Error> {
        let file = self.test_folder.child(PLACEHOLDER_NAME);
        let source = format!("import {}\n{PLACEHOLDER}", module.import);
        let run = try_imports(self.runner, copy, &file, &source)?;
        let blocked = run.import_violation.clone().map(ModuleError::Blocked);
        Ok(blocked.or_else(|| run.failure_to_collect(&file).map(ModuleError::of_import)))
    }

    /// Runs `work` while an empty test file exists in the test folder.
    pub(crate) fn with_placeholder<R>(&self, copy: &ProjectCopy, work: impl Fn(&RepoPath) -> R) -> Result<R, Error> {
        let path = self.test_folder.child(PLACEHOLDER_NAME);
        copy.with_file(&path, Some(PLACEHOLDER), || work(&path))
    }

    /// The patterns of pytest's `python_files`, or that of the project's own command.
    pub(crate) fn file_patterns(&self) -> Vec<String> {
        match &self.interpreter.command {
            Some(command) => vec![Discovery::pattern(command)],
            None => self.baseline.settings.iter().flat_map(|settings| settings.file_patterns.clone()).collect(),
        }
    }

    pub(crate) fn test_names(&self) -> TestNames {
        TestNames::new(self.baseline.settings.as_ref().map_or(&[], |settings| &settings.function_patterns))
    }

    /// Measures the baseline again if the new tests will create the first folder of `testpaths`. Until one exists,
    /// pytest looks everywhere, and may collect tests, such as doctests, that it will not collect afterwards.
    pub(crate) fn expect_test_folder(
        &mut self,
        ports: &Ports,
        modules: &[&Module],
        existing: &Existing,
    ) -> Result<(), Error> {
        let is_first = self.test_paths().iter().any(|path| self.test_folder.is_within(path));
        if is_first && self.looks_everywhere(ports) && self.baseline.collected().next().is_some() {
            let copy =
                self.affected.as_ref().map_or_else(|| self.bare_copy(ports), |impact| Ok(impact.copy().clone()))?;
            self.affected.iter().for_each(|impact| impact.detach());
            copy.scratch.put(&self.test_folder.child(".keep"), Some(""))?;
            self.measure_baseline(ports, &copy, modules, existing)?;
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

    /// Returns a copy with stand-ins for the local settings files, or one without those files if more modules can be
    /// imported that way. Made-up values can break a project that would start without them.
    fn choose_settings(&mut self, ports: &Ports, modules: &[&Module]) -> Result<ProjectCopy, Error> {
        let with_stand_ins = self.bare_copy(ports)?;
        if with_stand_ins.stand_ins.is_empty() {
            return Ok(with_stand_ins);
        }
        let file = self.member.child(PLACEHOLDER_NAME);
        let importable = Vec::from_iter(modules.iter().filter(|module| is_importable(module)));
        let test = |(number, module): (usize, &&&Module)| {
            format!("def test_{number}():\n    import {}\ntest_{number}.__test__ = True\n", module.import)
        };
        let source: String = importable.iter().enumerate().map(test).collect();
        let imported = |copy: &ProjectCopy| -> Result<usize, Error> {
            let run = try_imports(self.runner, &self.lenient(copy), &file, &source)?;
            Ok(run.with_outcome(Outcome::Passed).count())
        };
        let count = imported(&with_stand_ins)?;
        if count < importable.len() {
            let without = ProjectCopy::new(ports.workspace.scratch_with(LocalSettings::NoFiles)?, &self.member);
            let without = ProjectCopy { packages: self.packages.clone(), ..without };
            if imported(&without)? > count {
                self.environment.settings = LocalSettings::NoFiles;
                return Ok(without);
            }
        }
        Ok(with_stand_ins)
    }

    fn measure_baseline(
        &mut self,
        ports: &Ports,
        copy: &ProjectCopy,
        modules: &[&Module],
        existing: &Existing,
    ) -> Result<(), Error> {
        let (paths, mut request) =
            (Vec::from_iter(modules.iter().map(|module| module.path.clone())), existing.request());
        let mut made_test_paths = false;
        loop {
            let started = Instant::now();
            self.environment.baseline = match (&self.affected, existing) {
                (Some(impact), Existing::Beside { judged, .. }) => {
                    impact.baseline(&impact.loaded_by(judged), &request)?
                }
                (Some(impact), _) => impact.baseline(&paths, &request)?,
                (None, _) => {
                    ports.events.emit(Event::RunningSuite { member: self.member.clone(), is_baseline: true });
                    self.run_suite(
                        ports,
                        &self.lenient(copy),
                        &RunRequest { measured: paths.clone(), ..request.clone() },
                    )?
                }
            };
            self.environment.suite_time = started.elapsed();
            let missing: Vec<_> =
                self.test_paths().iter().filter(|path| !ports.workspace.exists(path)).cloned().collect();
            self.environment.error = match &self.baseline.ending.clone() {
                Ending::Finished => None,
                // Under `filterwarnings = error`, pytest stops at a test folder that does not exist yet.
                Ending::Broken(_) if !missing.is_empty() && !made_test_paths => {
                    missing.into_iter().try_for_each(|folder| copy.scratch.put(&folder.child(".keep"), Some("")))?;
                    self.affected.iter().for_each(|impact| impact.detach());
                    made_test_paths = true;
                    continue;
                }
                Ending::Crashed(test) if self.crashers.len() < MAX_CRASHES => {
                    self.environment.crashers.push(TestId(test.clone()));
                    request.skipped.push(TestId(test.clone()));
                    continue;
                }
                Ending::OutOfTime => Some(ModuleError::NotStarted),
                ending => Some(broken(ending)),
            };
            if let (Some(impact), Existing::Reaching { is_measured: true, .. }, None) =
                (&self.affected, existing, &self.error)
            {
                self.environment.baseline.coverage = impact.coverage(&paths)?;
                self.environment.baseline.reached_by =
                    paths.iter().map(|path| (path.clone(), impact.tests_running(path))).collect();
            }
            return Ok(());
        }
    }

    /// Decides whether the tests need a new `conftest.py` to import the project. It asks pytest, since any setting or
    /// conftest may already set up the path.
    fn find_bootstrap(
        &mut self,
        ports: &PythonPorts,
        copy: &ProjectCopy,
        homes: &BTreeSet<RepoPath>,
    ) -> Result<(), Error> {
        let locate =
            |way: &ProjectCopy| self.with_placeholder(copy, |file| ports.runner.locate(way, file, START_LIMIT))?;
        let bare = copy.clone();
        let as_module = ProjectCopy { extra_roots: vec![self.member.clone()], ..bare.clone() };
        let mut ending = Ending::OutOfTime;
        for way in [bare, as_module, self.lenient(copy)] {
            let started = Instant::now();
            let run = locate(&way)?;
            let start_time = started.elapsed();
            let Some(found) = run.importable else {
                ending = run.uncollected.into_values().next().map_or(run.ending, Ending::Broken);
                continue;
            };
            let from_root =
                (!self.member.is_root()).then(|| locate(&ProjectCopy { folder: RepoPath::root(), ..way.clone() }));
            let from_root = from_root.transpose()?.and_then(|run| run.importable);
            let lacks_any = |found: &Vec<RepoPath>| homes.iter().any(|home| !found.contains(home));
            let at_the_top = self.member.child("conftest.py");
            if !way.extra_roots.is_empty() && !ports.workspace.exists(&at_the_top) {
                // The user's conftest imports the project too, and only a top-level conftest is loaded before it.
                let roots = self.lenient(copy).extra_roots;
                self.environment.bootstrap =
                    Some(FileChange::create(at_the_top, bootstrap::conftest(&self.member, &roots)));
            } else if lacks_any(&found) || from_root.as_ref().is_some_and(lacks_any) {
                let (folder, file) =
                    bootstrap::place(&|path| ports.workspace.exists(path), &self.member, &self.test_folder);
                self.environment.bootstrap =
                    Some(FileChange::create(file.clone(), bootstrap::conftest(&file.parent(), &self.roots)));
                self.test_folder = folder;
            }
            self.environment.starts_from_repository_root = from_root.is_some();
            (self.environment.start_time, self.environment.extra_roots) = (start_time, way.extra_roots);
            return Ok(());
        }
        self.environment.error = Some(broken(&ending));
        Ok(())
    }
}

fn broken(ending: &Ending) -> ModuleError {
    ModuleError::PytestBroken(match ending {
        Ending::Broken(error) => error.clone(),
        Ending::Crashed(place) => RunError::from_output(format!("the process ends in {place}")),
        Ending::OutOfTime => RunError::from_output("it does not finish in time".into()),
        Ending::Finished => RunError::from_output("its settings collect no test from a new file".into()),
    })
}

fn unique<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Runs `source` as a temporary test file.
fn try_imports(runner: &dyn TestRunner, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<TestRun, Error> {
    let request =
        RunRequest { files: vec![file.clone()], is_judged: true, limit: START_LIMIT, ..RunRequest::default() };
    copy.with_file(file, Some(source), || runner.run(copy, &request))?
}
