//! Gathers the text that the fixer works on.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Patch, RepoPath};
use testcraft_repair::Codebase;

use super::goal::path_of;
use super::suite::Snapshot;
use crate::survey::ProjectIndex;
use crate::test_files::{PYTEST_SETTINGS, matches};
use crate::{Error, Ports};

/// A larger file is written by a tool, and no place for a repair.
const LARGEST_FILE: usize = 2 << 20;

/// The member's files, and the modules of other members that it imports.
pub(super) fn read(ports: &Ports, survey: &ProjectIndex, member: &RepoPath, run: &Snapshot) -> Result<Codebase, Error> {
    let imported = survey.with_dependencies(ports, &survey.sources_of(member));
    let imported: BTreeSet<&RepoPath> = imported.into_iter().map(|module| &module.path).collect();
    let is_wanted = |path: &RepoPath| match PYTEST_SETTINGS.contains(&path.name()) {
        true => member.is_within(&path.parent()),
        false => path.name().ends_with(".py") && (path.is_within(member) || imported.contains(path)),
    };
    let mut files = BTreeMap::new();
    for path in ports.workspace.files()?.into_iter().filter(is_wanted) {
        let bytes = ports.workspace.read(&path)?.filter(|bytes| bytes.len() <= LARGEST_FILE);
        files.extend(bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(|text| (path, text)));
    }
    let patterns = run.settings.as_ref().map(|settings| settings.file_patterns.as_slice()).unwrap_or_default();
    // `*.py` would make a test of every file.
    let patterns = patterns.iter().filter(|pattern| *pattern != "*.py");
    let named = files.keys().filter(|path| patterns.clone().any(|pattern| matches(pattern, path.name()))).cloned();
    let test_files = named.chain(holders_of_tests(run)).collect();
    let python = ports.runner.environment(member)?.version;
    Ok(Codebase { files, map: survey.map.clone(), test_files, python, history: ports.versions.history() })
}

/// Takes in a repair, and the test files that the run with it has shown.
pub(super) fn update(code: &mut Codebase, patch: &Patch, run: &Snapshot) {
    for change in &patch.changes {
        match &change.after {
            Some(text) => code.files.insert(change.path.clone(), text.clone()),
            None => code.files.remove(&change.path),
        };
    }
    code.test_files.extend(holders_of_tests(run));
}

/// A doctest, whose name is dotted or its module's, lives in the source.
fn holders_of_tests(run: &Snapshot) -> impl Iterator<Item = RepoPath> {
    let tests = run.tests.iter().map(|test| &test.id);
    tests.filter(|id| !id.function().contains('.') && id.function().to_lowercase().contains("test")).map(path_of)
}
