//! Probes a Python application, with pytest.

use std::time::Instant;

use testcraft_api::{Entry, Harness, Redirects};
use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::pipeline::placement::numbered;
use testcraft_application::pipeline::trial::{FIRST, RERUNS, Trial};
use testcraft_application::{
    Condition, Error, ImportPolicy, Order, Ports, ProjectCopy, ProjectIndex, RunRequest, Selection, TestEnvironment,
};
use testcraft_conventions::is_default_target;
use testcraft_domain::{Module, ModuleError, RepoPath};
use testcraft_parser::python;
use testcraft_python::{PythonPorts, PythonProject, TestNames, TestStyle, imports, name_ends};

use super::client::{Results, TestClient, time_for};
use super::discovery::Service;
use super::python_apps;

pub(super) struct PythonClient<'a> {
    ports: &'a Ports<'a>,
    index: &'a ProjectIndex,
    pub(super) project: PythonProject<'a>,
    copy: ProjectCopy,
    policy: ImportPolicy,
    has_one_app: bool,
}

impl<'a> PythonClient<'a> {
    pub(super) fn new(
        ports: &'a PythonPorts<'a>,
        index: &'a ProjectIndex,
        apps: &[&Module],
        selection: &Selection,
    ) -> Result<Self, Error> {
        // All of the member's source is measured, since the user's tests count against a request to any handler.
        let member = &apps[0].member;
        let is_measured =
            |module: &&Module| apps.contains(module) || module.member == *member && is_default_target(module, member);
        let modules = Vec::from_iter(index.map.modules.iter().filter(is_measured));
        let baseline = RunRequest { limit: SUITE_LIMIT, ..RunRequest::default() };
        let project = PythonProject::prepare(ports, index, member, &modules, selection, baseline)?;
        let copy = project.copy(ports)?;
        Ok(Self { ports, index, copy, project, policy: selection.imports, has_one_app: apps.len() == 1 })
    }
}

impl TestClient for PythonClient<'_> {
    fn environment(&self) -> &TestEnvironment<'_> {
        &self.project
    }

    fn copy(&self) -> &ProjectCopy {
        &self.copy
    }

    fn path(&self, service: &Service, attempt: usize) -> RepoPath {
        let patterns = self.project.file_patterns();
        let (start, end) = name_ends(&patterns);
        let app = if self.has_one_app { String::new() } else { service.module.import.replace('.', "_") + "_" };
        self.project.folder_for(&service.module).child(&format!("{start}{app}api{}{end}", numbered(attempt)))
    }

    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error> {
        let entry = match &service.app.entry {
            Entry::Python(entry) if self.has_one_app => {
                Entry::Python(python_apps::with_fixtures(self.ports, entry, file)?)
            }
            entry => entry.clone(),
        };
        let redirects = Redirects::for_sources(service.sources.iter().map(|(_, text)| text.as_str()));
        let kept = kept.map(|kept| self.test_names().source_as_usual(kept));
        Ok(Harness { redirects, ..Harness::new(entry, kept.as_deref()) })
    }

    fn probe(&self, file: &RepoPath, source: &str, names: &[String], rerun: Option<usize>) -> Result<Results, Error> {
        // The file has its tests in the order that is wanted.
        let condition = rerun.map_or(FIRST, |index| Condition { order: Order::AsWritten, ..RERUNS[index] });
        let (trial, names) =
            (Trial::new(&self.project, &self.copy, file, Instant::now() + time_for(names.len())), self.test_names());
        let run = || trial.run_past_crashes(trial.request(condition));
        let run = self.copy.with_file(file, Some(&names.source_for_project(source)), run)??;
        let strays = (!run.strays.is_empty()).then(|| ModuleError::Shadowed(run.strays.join(", ")));
        let uncollected = run.failure_to_collect(file).filter(|_| run.tests.is_empty()).map(ModuleError::ImportFailed);
        let worst = run.tests.iter().filter_map(|test| run.worst(|other| other.id.family() == test.id.family()));
        Ok(Results {
            error: run.import_violation.clone().map(ModuleError::Blocked).or(uncollected).or(strays),
            tests: worst.map(|test| (names.as_usual(test.id.function()), test.clone())).collect(),
            answers: run.answers.clone(),
            ..Results::default()
        })
    }

    fn test_names(&self) -> TestNames {
        self.project.test_names()
    }

    fn test_style(&self, service: &Service) -> TestStyle {
        self.project.style_for(&service.module, "")
    }

    fn arrange_imports(&self, service: &Service, source: &str) -> String {
        python::arrange_imports(source, &self.copy.packages, self.policy.target_first.then_some(&service.module.import))
    }

    /// A test that gets its client from a fixture need not import the application at all.
    fn import_problem(&self, service: &Service, source: &str) -> Option<String> {
        match python::outline(source.as_bytes()) {
            Ok(file) if !file.imports.contains(&service.module.import) => {
                imports::stray_import(&file, &self.index.map, self.policy)
            }
            _ => imports::problem_for(source, &service.module, &self.index.map, self.policy),
        }
    }
}
