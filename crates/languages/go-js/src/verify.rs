//! Prepares Go and JS/TS test files for `verify`, and reads what their tests refer to.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::verify::{FileToVerify, References};
use testcraft_application::{Error, Ports, Project, Selection, Sources, TestEnvironment};
use testcraft_domain::{Language, ModuleError, QaProject, RepoPath, TestId};
use testcraft_parser::project::packages::Packages;
use testcraft_polyglot::{Dialect, TestFile};
use testcraft_runners::Confined;

use super::layout::{is_test_file, reachable_from};
use super::runner::test_ids;
use super::{GoJsRunner, dialect_of, package_of, with_repository};

/// In a project with more source files, only those near a test file get probes.
const MAX_MEASURED: usize = 400;

/// In a folder, only the files that a supported runner would run are meant.
pub(crate) fn test_files(project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error> {
    let (mut packages, mut files) = (Packages::default(), Vec::new());
    for file in project.index.files.iter().filter(|file| file.is_within(path) && Dialect::of(file).is_some()) {
        let is_foreign = || project.index.tree.is_foreign(file, Language::of(file), None, path);
        if file == path || is_test_file(file) && !is_foreign() && package_of(project.ports, &mut packages, file).is_ok()
        {
            files.push(file.clone());
        }
    }
    Ok(files)
}

pub(crate) fn with_environments(
    tools: &Confined,
    project: Project,
    selection: &Selection,
    files: &[RepoPath],
    judge: &mut dyn FnMut(&TestEnvironment, Vec<FileToVerify>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut packages, mut by_package) = (Packages::default(), BTreeMap::<QaProject, Vec<RepoPath>>::new());
    for file in files {
        by_package.entry(package_of(project.ports, &mut packages, file)?).or_default().push(file.clone());
    }
    for (package, files) in by_package {
        let within = Sources { index: project.index, scope: &package.folder, exclude: &selection.exclude };
        let is_source = |file: &&RepoPath| Language::of(file) == package.runner.language() && within.has(file);
        let sources = Vec::from_iter(project.index.files.iter().filter(is_source).filter(|file| !files.contains(file)));
        let runner = GoJsRunner::new(tools, project, &package).judging(&files);
        let mut environment = runner.environment(&files)?;
        if !environment.can_watch {
            environment.error = Some(ModuleError::Unwatchable(format!("under {}", package.runner.name())));
        }
        judge(&environment, files.iter().map(|file| to_verify(project, file, &sources)).collect())?;
    }
    Ok(())
}

fn to_verify<'a>(project: Project<'a>, path: &'a RepoPath, sources: &[&RepoPath]) -> FileToVerify<'a> {
    let imported = with_repository(project, &[], |repository| reachable_from(path, repository));
    let is_near = |file: &RepoPath| file.parent() == path.parent() || imported.contains(file);
    let near = Vec::from_iter(sources.iter().copied().filter(|file| is_near(file)).cloned());
    FileToVerify {
        path: path.clone(),
        sources: if sources.len() > MAX_MEASURED { near.clone() } else { sources.iter().copied().cloned().collect() },
        import_problem: None,
        references: Box::new(move |_| references(project.ports, path, &near)),
    }
}

/// Only function bodies have probes and mutants, so a test of a constant or a constructor runs none.
fn references(ports: &Ports, path: &RepoPath, sources: &[RepoPath]) -> Result<References, Error> {
    let read = |path: &RepoPath| ports.text(path).map(|text| TestFile::foreign(dialect_of(path), &text));
    let mut declared = BTreeSet::new();
    sources.iter().try_for_each(|source| read(source).map(|file| declared.extend(file.declared_names())))?;
    let file = read(path)?;
    let names_the_project = |(unit, _): &(usize, TestId)| {
        file.text_of(*unit)
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$')
            .any(|word| declared.contains(word))
    };
    let checking_tests = test_ids(path, &file).into_iter().enumerate().filter(names_the_project).map(|(_, id)| id);
    Ok(References { checking_tests: checking_tests.collect(), ..References::default() })
}
