//! A repository's suites for `qa`: which there are, how each is run, and which files count towards its coverage.

mod counting;
mod projects;

use testcraft_application::qa::{Log, QaRequest, Suites};
use testcraft_application::{AdapterError, Blame, Error, Ports, Sources};
use testcraft_conventions::go_module;
use testcraft_domain::{Marker, Measured, QaProject, QaReport, RepoPath, RunnerKind, SuiteReport, SuiteRun};

use self::counting::CodeFiles;
use crate::{Runners, SuiteOrder};

/// Why there is no suite to run.
#[derive(Debug, thiserror::Error)]
enum SuiteError {
    #[error("found no Python, Go or JavaScript project with tests in {0}")]
    NoSuites(RepoPath),
    #[error("`qa.commands` names {name}, which is no runner or project here")]
    NoSuchProject { name: String, known: Vec<String> },
}

impl AdapterError for SuiteError {
    fn blame(&self) -> Blame {
        if matches!(self, Self::NoSuites(_)) { Blame::Circumstance } else { Blame::Input }
    }

    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoSuites(_) => "a project has test_*.py files, a go.mod, or a package.json with a test script".into(),
            Self::NoSuchProject { known, .. } => format!("the projects are {}", known.join(", ")),
        })
    }
}

/// The suites within the scope of one run of `qa`.
pub struct FoundSuites<'a> {
    runners: &'a Runners<'a>,
    ports: &'a Ports<'a>,
    sources: &'a Sources<'a>,
    /// Empty if only the user's own reports are judged.
    projects: Vec<QaProject>,
    files: CodeFiles<'a>,
}

impl<'a> FoundSuites<'a> {
    pub fn find(
        runners: &'a Runners<'a>,
        ports: &'a Ports<'a>,
        sources: &'a Sources<'a>,
        request: &QaRequest,
    ) -> Result<Self, Error> {
        let commanded = Vec::from_iter(runners.commands.keys().cloned());
        // The user's own reports need no suite.
        let is_whole = request.runs_tests || !request.shards.is_empty();
        let projects = if is_whole { projects::find(ports, sources, &commanded)? } else { Vec::new() };
        Ok(Self { runners, ports, sources, files: counting::code_files(ports, sources, &projects), projects })
    }
}

impl Suites for FoundSuites<'_> {
    fn projects(&self) -> &[QaProject] {
        &self.projects
    }

    fn has_run(&self, project: &QaProject, earlier: &[SuiteReport]) -> bool {
        projects::has_run(project, earlier, self.sources.index)
    }

    fn run(&self, project: &QaProject, units: &[String], request: &QaRequest, log: Log) -> Result<SuiteRun, Error> {
        let nested = projects::nested(project, &self.projects);
        let sources = self.sources_in(project, &nested);
        let modules = Vec::from_iter(sources.iter().filter_map(|path| self.sources.index.map.module(path)));
        let (shard, limit) = (request.shard.filter(|_| units.is_empty()), request.limit);
        let order = SuiteOrder { project, sources: &sources, modules: &modules, nested: &nested, units, shard, limit };
        self.runners.run(&order, log)
    }

    fn is_generated(&self, project: &QaProject, unit: &str) -> bool {
        let is_marked = |file: &RepoPath| self.ports.text(file).is_ok_and(|text| Marker::split(&text).is_some());
        if project.runner != RunnerKind::Go {
            return RepoPath::new(unit).is_ok_and(|file| is_marked(&file));
        }
        let manifest = self.ports.text(&project.folder.child("go.mod")).unwrap_or_default();
        let folder =
            unit.strip_prefix(go_module(&manifest)).and_then(|rest| project.folder.join(rest.trim_matches('/')).ok());
        let mut tests = self.sources.index.files.iter().filter(|file| file.name().ends_with("_test.go"));
        tests.any(|file| Some(file.parent()) == folder && is_marked(file))
    }

    fn is_a_suite(&self, suite: &SuiteReport, earlier: &Measured, is_sharded: bool) -> bool {
        (is_sharded || !projects::is_tested_from_outside(suite, &earlier.files))
            && !projects::has_only_run_members(suite, &self.projects, self.sources.index)
    }

    fn count(&self, report: &mut QaReport, measured: Measured, request: &QaRequest) -> Result<(), Error> {
        self.tally(report, measured, request)
    }
}
