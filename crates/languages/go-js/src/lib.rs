//! Go and JS/TS: the adapter for the shared pipeline. `runner` gets the evidence, and `generate` proposes tests.

mod generate;
mod layout;
mod runner;
mod select;
mod verify;

use testcraft_application::generate::{GenerateRun, Generated, SelectedFile};
use testcraft_application::verify::FileToVerify;
use testcraft_application::{
    AdapterError, Blame, Changes, Error, LanguageAdapter, Ports, Project, ProjectCopy, Selection, TestEnvironment,
};
use testcraft_domain::{FileChange, Module, QaProject, RepoPath, RunnerKind};
use testcraft_parser::project::packages::Packages;
use testcraft_polyglot::{Dialect, Repository, TestFile, imported_files};
use testcraft_runners::Confined;

pub use self::runner::{GoJsRunner, is_assertion_failure};

/// The prompt template for Go and JS/TS, by file name.
pub const TEMPLATES: &[(&str, &str)] = &[("polyglot.md", include_str!("prompts/polyglot.md"))];

/// The adapter for Go and JS/TS.
pub struct GoJs<'a>(pub Confined<'a>);

/// A file whose tests nothing can run.
#[derive(Debug, thiserror::Error)]
#[error("{0} belongs to no Go module, and to no package that uses jest or vitest")]
struct NoRunner(RepoPath);

impl AdapterError for NoRunner {
    fn blame(&self) -> Blame {
        Blame::Input
    }

    fn hint(&self) -> Option<String> {
        None
    }
}

impl LanguageAdapter for GoJs<'_> {
    fn owns(&self, path: &RepoPath) -> bool {
        Dialect::of(path).is_some()
    }

    fn select(
        &self,
        project: Project,
        selection: &mut Selection,
        changes: Option<&Changes>,
    ) -> Result<Vec<SelectedFile>, Error> {
        select::select(project, selection, changes)
    }

    fn generate(&self, run: &GenerateRun, files: &[SelectedFile]) -> Result<Generated, Error> {
        generate::generate(&self.0, run, files)
    }

    fn depends_on(&self, project: Project, module: &Module, path: &RepoPath) -> bool {
        match Dialect::of(&module.path) {
            Some(Dialect::Go) => Dialect::of(path) == Some(Dialect::Go) && path.parent() == module.path.parent(),
            _ => {
                *path == module.path
                    || with_repository(project, &[], |files| imported_files(&module.path, files)).contains(path)
            }
        }
    }

    fn test_files(&self, project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        verify::test_files(project, path)
    }

    fn with_environments(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        judge: &mut dyn FnMut(&TestEnvironment, Vec<FileToVerify>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        verify::with_environments(&self.0, project, selection, files, judge)
    }

    fn without_tests(&self, project: Project, path: &RepoPath, source: &str, tests: &[&str]) -> Result<String, Error> {
        let whole = TestFile::standing_alone(dialect_of(path), source);
        let shorter =
            whole.without(&whole.open_units().filter(|at| tests.contains(&&*whole.units[*at].name)).collect());
        let package = package_of(project.ports, &mut Packages::default(), path)?;
        self.0.format(&ProjectCopy::new(project.ports.workspace.scratch()?, &package.folder), path, &shorter.text())
    }
}

fn dialect_of(path: &RepoPath) -> Dialect {
    Dialect::of(path).unwrap_or(Dialect::JavaScript)
}

/// The Go module, or the package with jest or vitest, that a file belongs to.
fn package_of(ports: &Ports, packages: &mut Packages, path: &RepoPath) -> Result<QaProject, Error> {
    let package = packages.around(ports, path)?.filter(|package| package.runner != RunnerKind::Npm);
    package.ok_or_else(|| NoRunner(path.clone()).into())
}

/// Does `work` on the project's files, with `written` among them.
fn with_repository<R>(project: Project, written: &[FileChange], work: impl FnOnce(Repository) -> R) -> R {
    let mut files = std::borrow::Cow::Borrowed(&project.index.files[..]);
    for file in written {
        if let Err(at) = files.binary_search(&file.path) {
            files.to_mut().insert(at, file.path.clone());
        }
    }
    let read = |path: &RepoPath| match written.iter().rfind(|file| file.path == *path) {
        Some(file) => file.after.clone().unwrap_or_default(),
        None => project.ports.text(path).unwrap_or_default(),
    };
    work(Repository { files: &files, read: &read })
}
