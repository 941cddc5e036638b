//! Implements `LanguageAdapter` and `RepairJudge` for Python.

use std::collections::BTreeMap;

use testcraft_application::gaps::{ExamineFiles, ReadSource};
use testcraft_application::generate::{GenerateRun, Generated, SelectedFile};
use testcraft_application::review::{RepairJudge, Reviewer};
use testcraft_application::verify::JudgeFiles;
use testcraft_application::{Changes, Error, LanguageAdapter, Ports, Project, ProjectCopy, Selection};
use testcraft_conventions::is_test_file;
use testcraft_domain::{FileChange, FixSession, Language, Module, ModuleError, Patch, RepoPath, Verdict};
use testcraft_parser::python;

use crate::subjects::SourceModule;
use crate::{Engine, PythonPorts, PythonTools, changed, fix, gaps, generate, manual_fix, subjects, verify};

/// The adapter for Python.
#[derive(Clone, Copy)]
pub struct Python<'a> {
    pub runner: &'a dyn PythonTools,
    /// The search engine. It is `None` under `--no-engine`.
    pub engine: Option<&'a dyn Engine>,
}

impl<'a> Python<'a> {
    pub fn with(self, shared: &Ports<'a>) -> PythonPorts<'a> {
        PythonPorts { shared: *shared, runner: self.runner, engine: self.engine }
    }
}

impl LanguageAdapter for Python<'_> {
    fn owns(&self, path: &RepoPath) -> bool {
        Language::of(path) == Language::Python
    }

    fn select(
        &self,
        project: Project,
        selection: &mut Selection,
        changes: Option<&Changes>,
    ) -> Result<Vec<SelectedFile>, Error> {
        if let Some(changes) = changes {
            selection.targets = changed::targets(project, selection, changes)?;
        }
        let selected = |subject: SourceModule| SelectedFile {
            symbols: subject.names(),
            changed: None,
            group: subject.module.path.clone(),
            module: subject.module,
        };
        Ok(subjects::subjects(project.index, project.ports, selection)?.into_iter().map(selected).collect())
    }

    fn generate(&self, run: &GenerateRun, files: &[SelectedFile]) -> Result<Generated, Error> {
        generate::generate(&self.with(run.project.ports), run, files, &BTreeMap::new())
    }

    fn depends_on(&self, project: Project, module: &Module, path: &RepoPath) -> bool {
        subjects::leads_to(project.index, project.ports, module, path)
    }

    fn test_files(&self, project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        let paths = project.index.map.modules.iter().map(|module| &module.path);
        Ok(paths.filter(|file| *file == path || file.is_within(path) && is_test_file(file)).cloned().collect())
    }

    fn with_environments(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        judge: &mut JudgeFiles,
    ) -> Result<(), Error> {
        verify::with_environments(&self.with(project.ports), project, selection, files, judge)
    }

    fn read_source(&self, project: Project, path: &RepoPath) -> Result<Result<ReadSource, ModuleError>, Error> {
        gaps::read_source(project, path)
    }

    fn with_sources(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        examine: &mut ExamineFiles,
    ) -> Result<(), Error> {
        gaps::with_sources(&self.with(project.ports), project, selection, files, examine)
    }

    fn without_tests(&self, project: Project, path: &RepoPath, source: &str, tests: &[&str]) -> Result<String, Error> {
        let members = project.index.map.modules.iter().map(|module| &module.member);
        let member = members.filter(|member| path.is_within(member)).max_by_key(|member| member.as_str().len());
        let copy = ProjectCopy::new(project.ports.workspace.scratch()?, member.unwrap_or(&RepoPath::root()));
        self.runner.lay_out(&copy, path, &python::without_tests(source, tests))
    }
}

impl RepairJudge for Python<'_> {
    fn judge_repair(
        &self,
        Reviewer { ports, guidance, budget, jobs, .. }: Reviewer,
        earlier: &FixSession,
        patch: &Patch,
    ) -> Result<(FixSession, Vec<String>), Error> {
        let request =
            fix::FixRequest { guidance: guidance.clone(), budget, jobs, is_full_suite: true, is_dry_run: true };
        fix::judge_edit(&self.with(ports), earlier, patch, &request)
    }

    fn judge_reproduction(
        &self,
        reviewer: Reviewer,
        test: &FileChange,
        earlier: Option<&str>,
        note: &str,
    ) -> Result<Vec<Verdict>, Error> {
        manual_fix::judge_edit(&self.with(reviewer.ports), reviewer, test, earlier, note)
    }
}
