//! Go and JS/TS: the adapter for the shared pipeline. `runner` gets the evidence, and `generate` proposes tests.

mod gaps;
mod generate;
mod layout;
mod reach;
mod runner;
mod select;
mod verify;

use std::collections::BTreeMap;

use testcraft_application::gaps::{ExamineFiles, ReadSource};
use testcraft_application::generate::{GenerateRun, Generated, SelectedFile};
use testcraft_application::verify::JudgeFiles;
use testcraft_application::{
    AdapterError, Blame, Changes, Error, LanguageAdapter, Ports, Project, ProjectCopy, Selection, Sources,
};
use testcraft_domain::{FileChange, Language, Module, ModuleError, QaProject, RepoPath, RunnerKind};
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
        if dialect_of(&module.path) == Dialect::Go {
            return dialect_of(path) == Dialect::Go && path.parent() == module.path.parent();
        }
        *path == module.path || with_repository(project, &[], |all| imported_files(&module.path, all)).contains(path)
    }

    /// In a folder, only the files that a supported runner would run are meant.
    fn test_files(&self, project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        let mut packages = Packages::default();
        let is_foreign = |file: &RepoPath| project.index.tree.is_foreign(file, Language::of(file), None, path);
        let mut is_run = |file: &RepoPath| {
            layout::is_test_file(file) && !is_foreign(file) && package_of(project.ports, &mut packages, file).is_ok()
        };
        let within = project.index.files.iter().filter(|file| file.is_within(path) && self.owns(file));
        // A Go file may hold only helpers, examples or benchmarks.
        let has_tests = |file: &&RepoPath| {
            let tests = || project.ports.parser.tests_in(file, &project.ports.text(file).unwrap_or_default());
            Dialect::of(file) != Some(Dialect::Go) || !tests().is_empty()
        };
        Ok(within.filter(|file| *file == path || is_run(file)).filter(has_tests).cloned().collect())
    }

    fn with_environments(
        &self,
        project: Project,
        selection: &Selection,
        files: &[RepoPath],
        judge: &mut JudgeFiles,
    ) -> Result<(), Error> {
        let (mut packages, mut by_package) = (Packages::default(), BTreeMap::<QaProject, Vec<RepoPath>>::new());
        for file in files {
            by_package.entry(package_of(project.ports, &mut packages, file)?).or_default().push(file.clone());
        }
        for (package, files) in by_package {
            let within = Sources { index: project.index, scope: &package.folder, exclude: &selection.exclude };
            let is_source = |file: &RepoPath| Language::of(file) == package.runner.language() && within.has(file);
            let sources =
                Vec::from_iter(project.index.files.iter().filter(|file| is_source(file) && !files.contains(file)));
            let runner = GoJsRunner::new(&self.0, project, &package).selecting(selection).judging(&files);
            let mut environment = runner.environment(&files)?;
            if !environment.can_watch {
                environment.error = Some(ModuleError::Unwatchable(format!("under {}", package.runner.name())));
            }
            judge(&environment, files.iter().map(|file| verify::to_verify(project, file, &sources)).collect())?;
        }
        Ok(())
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
        gaps::with_sources(&self.0, project, selection, files, examine)
    }

    fn without_tests(&self, project: Project, path: &RepoPath, source: &str, tests: &[&str]) -> Result<String, Error> {
        let whole = TestFile::standing_alone(dialect_of(path), source);
        let shorter =
            whole.without(&whole.open_units().filter(|at| tests.contains(&&*whole.units[*at].name)).collect());
        let package = package_of(project.ports, &mut Packages::default(), path)?;
        self.0.format(&ProjectCopy::new(project.ports.workspace.scratch()?, &package.folder), path, &shorter.text())
    }
}

/// The module for a file that has no dotted name, in the project at `folder`.
pub fn module_at(path: &RepoPath, folder: &RepoPath) -> Module {
    let (root, member) = (folder.clone(), folder.clone());
    Module { path: path.clone(), import: path.to_string(), root, member, set_aside: None }
}

fn dialect_of(path: &RepoPath) -> Dialect {
    Dialect::of(path).unwrap_or(Dialect::JavaScript)
}

/// The words of Go or JS/TS code, with an empty one between any two marks.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$')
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
