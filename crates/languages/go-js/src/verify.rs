//! Prepares Go and JS/TS test files for `verify`, and reads what their tests refer to.

use std::collections::BTreeSet;

use testcraft_application::verify::{FileToVerify, References};
use testcraft_application::{Error, Ports, Project};
use testcraft_domain::RepoPath;
use testcraft_polyglot::TestFile;

use super::layout::reachable_from;
use super::runner::test_ids;
use super::{dialect_of, with_repository, words};

/// In a project with more source files, only those near a test file get probes.
const MAX_MEASURED: usize = 400;

pub(crate) fn to_verify<'a>(project: Project<'a>, path: &'a RepoPath, sources: &[&RepoPath]) -> FileToVerify<'a> {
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
    let names_the_project = |(unit, _): &(usize, _)| words(file.text_of(*unit)).any(|word| declared.contains(word));
    let checking_tests = test_ids(path, &file).into_iter().enumerate().filter(names_the_project).map(|(_, id)| id);
    Ok(References { checking_tests: checking_tests.collect(), ..References::default() })
}
