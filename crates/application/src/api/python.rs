//! A Python project, tested with pytest.

use testcraft_api::{Entry, Harness, Redirects};
use testcraft_domain::{FileChange, Module, ModuleError, Outcome, RepoPath, Report, TestRun, Verdict};

use super::discovery::Service;
use super::python_apps;
use super::stack::{Ran, Results, Stack, time_for};
use crate::bench::{SUITE_LIMIT, TestEnvironment};
use crate::survey::ProjectIndex;
use crate::test_names::TestNames;
use crate::trial::{FIRST, RERUNS, Trial};
use crate::whole_suite::WholeSuite;
use crate::{Condition, Error, ImportPolicy, Order, Ports, RunRequest, Scratch, Selection, gates, placement};

pub(super) struct PythonStack<'a> {
    ports: &'a Ports<'a>,
    survey: &'a ProjectIndex,
    bench: TestEnvironment,
    scratch: Box<dyn Scratch>,
    policy: ImportPolicy,
    has_one_app: bool,
}

impl<'a> PythonStack<'a> {
    pub(super) fn new(
        ports: &'a Ports<'a>,
        survey: &'a ProjectIndex,
        apps: &[Module],
        selection: &Selection,
    ) -> Result<Self, Error> {
        let (modules, baseline) = (Vec::from_iter(apps), RunRequest { limit: SUITE_LIMIT, ..RunRequest::default() });
        let bench = TestEnvironment::prepare(ports, survey, &apps[0].member, &modules, selection, baseline)?;
        Ok(Self {
            ports,
            survey,
            scratch: bench.scratch(ports)?,
            bench,
            policy: selection.imports,
            has_one_app: apps.len() == 1,
        })
    }
}

impl Stack for PythonStack<'_> {
    fn scratch(&self) -> &dyn Scratch {
        &*self.scratch
    }

    fn path(&self, service: &Service, attempt: usize) -> RepoPath {
        let patterns = self.bench.baseline.settings.as_ref().map_or(&[][..], |settings| &settings.file_patterns);
        let (start, end) = placement::name_ends(patterns);
        let own = if self.has_one_app { String::new() } else { service.module.import.replace('.', "_") + "_" };
        self.bench.test_folder.child(&format!("{start}{own}api{}{end}", placement::numbered(attempt)))
    }

    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error> {
        let entry = match &service.app.entry {
            Entry::Python(entry) if self.has_one_app => {
                Entry::Python(python_apps::with_fixtures(self.ports, entry, file)?)
            }
            entry => entry.clone(),
        };
        let redirects = Redirects::for_sources(service.sources.iter().map(|(_, text)| text.as_str()));
        Ok(Harness {
            redirects,
            ..Harness::new(entry, kept.map(|kept| self.bench.test_names().source_as_usual(kept)).as_deref())
        })
    }

    fn with_project_names(&self, source: &str) -> String {
        self.bench.test_names().source_for_project(source)
    }

    fn run(&self, file: &RepoPath, names: &[String], rerun: Option<usize>) -> Result<Results, Error> {
        if self.bench.obstacle.is_some() {
            return Ok(Results { obstacle: self.bench.obstacle.clone(), ..Results::default() });
        }
        // The file has its tests in the order that is wanted.
        let condition = rerun.map_or(FIRST, |index| Condition { order: Order::AsWritten, ..RERUNS[index] });
        let (site, deadline) = (self.bench.site(&*self.scratch), std::time::Instant::now() + time_for(names));
        let trial = Trial::new(self.ports.runner, &*self.scratch, &site, file, file, 1, deadline);
        let run = trial.run_past_crashes(RunRequest { measured: Vec::new(), ..trial.request(condition) })?;
        let strays = (!run.strays.is_empty()).then(|| ModuleError::Shadowed(run.strays.join(", ")));
        let uncollected = run.failure_to_collect(file).filter(|_| run.tests.is_empty()).map(ModuleError::ImportFailed);
        Ok(Results {
            obstacle: run.import_violation.clone().map(ModuleError::Blocked).or(uncollected).or(strays),
            answers: run.answers.clone(),
            ..results(&run, file, &self.bench.test_names())
        })
    }

    fn format(&self, service: &Service, file: &RepoPath, source: &str) -> Result<String, Error> {
        let site = self.bench.site(&*self.scratch);
        let first = self.policy.target_first.then_some(service.module.import.as_str());
        self.ports.runner.format(
            &site,
            file,
            &self.ports.parser.arrange_imports(&self.with_project_names(source), &site.packages, first),
        )
    }

    /// A test that gets its client from a fixture need not import the application at all.
    fn imports(&self, service: &Service, source: &str) -> Verdict {
        match self.ports.parser.outline(source.as_bytes()) {
            Ok(file) if file.imports.contains(&service.module.import) => {
                gates::canonical_import(&file, &service.module, &self.survey.map, self.policy)
            }
            Ok(file) => Verdict::unless(gates::stray_import(&file, &self.survey.map, self.policy)),
            Err(obstacle) => Verdict::Failed(obstacle.to_string()),
        }
    }

    fn whole_suite(&self, others: &[FileChange], file: &FileChange) -> Result<(Results, Option<String>), Error> {
        let (mut suite, files) =
            (WholeSuite::new(self.ports, &self.bench), Vec::from_iter(others.iter().chain([file])));
        let (scratch, run) = suite.run_with(&files)?;
        let lost = match suite.lost_in(&run) {
            Some(_) => suite.find_culprits(&files)?.map(|(_, lost)| lost),
            None => None,
        };
        let mut own = results(&run, &file.path, &self.bench.test_names());
        if let Some(from_root) = suite.run_from_repository_root(&self.bench.site(&*scratch), &[file])? {
            let from_root = results(&from_root, &file.path, &self.bench.test_names()).tests;
            own.tests.retain(|name, _| matches!(from_root.get(name), Some(Ran::Passed)));
        }
        Ok((own, lost))
    }

    fn bootstrap(&self) -> Option<FileChange> {
        self.bench.bootstrap.clone()
    }

    fn describe(&self, report: &mut Report) {
        report.environments.push((self.bench.member.clone(), self.bench.environment.clone()));
        report.already_failing.extend(self.bench.already_failing());
    }
}

fn results(run: &TestRun, file: &RepoPath, names: &TestNames) -> Results {
    let own = run.tests.iter().filter(|test| test.id.path() == file.as_str());
    let worst = own.filter_map(|test| run.worst(|other| other.id.family() == test.id.family()));
    let tests = worst.map(|test| {
        let ran = match (&test.violation, test.outcome, &test.leftover) {
            (Some(violation), ..) => Ran::Blocked(violation.clone()),
            (None, Outcome::Passed, Some(leftover)) => Ran::Leaves(leftover.clone()),
            (None, Outcome::Passed, None) => Ran::Passed,
            _ => Ran::Failed {
                message: gates::passes(test).reason().to_owned(),
                by_assertion: test.error.as_ref().is_some_and(|error| error.name == "AssertionError"),
            },
        };
        (names.as_usual(test.id.function()), ran)
    });
    Results { tests: tests.collect(), ..Results::default() }
}
