//! The port that a language implements so that `generate`, `verify`, `gaps` and `review` can work on it.

use std::time::Instant;

use testcraft_domain::{FileCoverage, Module, ModuleError, RepoPath};

use crate::gaps::{ExamineFiles, ReadSource};
use crate::generate::{GenerateRun, Generated, SelectedFile};
use crate::verify::JudgeFiles;
use crate::{Changes, Error, Project, Selection};

/// Finds a language's source and test files, prepares their projects, and proposes tests. The pipeline judges them.
pub trait LanguageAdapter: Sync {
    fn owns(&self, path: &RepoPath) -> bool;

    /// The source files to write tests for. It removes the targets from `selection` that no later language needs.
    fn select(
        &self,
        project: Project,
        selection: &mut Selection,
        changes: Option<&Changes>,
    ) -> Result<Vec<SelectedFile>, Error>;

    /// Makes a job for each file, and hands the jobs to [`GenerateRun::run_jobs`].
    fn generate(&self, run: &GenerateRun, files: &[SelectedFile]) -> Result<Generated, Error>;

    /// Whether an edit to `path` can change what the tests of `module` see.
    fn depends_on(&self, project: Project, module: &Module, path: &RepoPath) -> bool;

    /// The test files at or below `path`.
    fn test_files(&self, project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error>;

    /// Calls `judge` once for each project that these test files belong to. Its baseline is taken without them.
    fn with_environments(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        judge: &mut JudgeFiles,
    ) -> Result<(), Error>;

    /// A source file's text and definitions, or why it is past what can be read.
    fn read_source(&self, project: Project, path: &RepoPath) -> Result<Result<ReadSource, ModuleError>, Error>;

    /// Calls `examine` once for each project that these source files belong to, after the tests that may run them.
    fn with_sources(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        examine: &mut ExamineFiles,
    ) -> Result<(), Error>;

    /// The formatted file without these tests, and without the imports and helpers that only they needed.
    fn without_tests(&self, project: Project, path: &RepoPath, source: &str, tests: &[&str]) -> Result<String, Error>;
}

/// The adapter for a file.
pub(crate) fn adapter_of<'a>(
    languages: &[&'a dyn LanguageAdapter],
    path: &RepoPath,
) -> Result<&'a dyn LanguageAdapter, Error> {
    languages.iter().copied().find(|language| language.owns(path)).ok_or_else(|| Error::NotASource(path.to_string()))
}

/// The source files of a selection, for each language.
pub(crate) fn select_all(
    project: Project,
    languages: &[&dyn LanguageAdapter],
    selection: &Selection,
    changes: Option<&Changes>,
) -> Result<Vec<Vec<SelectedFile>>, Error> {
    let (mut selection, mut selected) = (selection.clone(), Vec::<Vec<SelectedFile>>::new());
    for language in languages {
        selected.push(match language.select(project, &mut selection, changes) {
            Err(Error::NoModules(_)) if selected.iter().any(|files| !files.is_empty()) => Vec::new(),
            found => found?,
        });
    }
    Ok(selected)
}

/// Proposes tests as the text of a file. Programs that embed testcraft supply one, and it is trusted as a model is.
pub trait CodeProposer: Sync {
    fn name(&self) -> String;
    fn propose(&self, request: &CodeRequest) -> Result<String, Error>;
}

/// What a [`CodeProposer`] is asked to write tests for.
pub struct CodeRequest<'a> {
    pub module: &'a Module,
    pub source: &'a str,
    pub test_file: &'a RepoPath,
    /// What the tests so far cover.
    pub coverage: &'a FileCoverage,
}

/// When a search stops.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Until(Instant),
    Executions(u64),
}

/// Why there is no proposal: an error that stops one module, or one that stops the run.
#[derive(Debug, thiserror::Error)]
pub enum ProposeError {
    #[error(transparent)]
    ModuleError(#[from] ModuleError),
    #[error(transparent)]
    Fatal(#[from] Error),
}
