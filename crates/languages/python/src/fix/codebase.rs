//! Reads the files that a repair may look at or change.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::{Error, Patched, Ports};
use testcraft_domain::text::decode_exact;
use testcraft_domain::{Patch, RepoPath, TestRun};
use testcraft_parser::project::{PYTEST_SETTINGS, matches};
use testcraft_repair::Codebase;

use super::Job;
use super::goal::path_of;
use crate::{PythonPorts, subjects};

/// Larger files are assumed to be generated, and are not repaired.
const LARGEST_FILE: usize = 2 << 20;

/// Reads the member's files, and the modules that it imports from other members, with the `repairs` applied.
pub(super) fn read(job: Job, repairs: Patch, member: &RepoPath, run: &TestRun) -> Result<Codebase, Error> {
    let Job { ports, index, .. } = job;
    let repaired = Patched::new(ports.workspace, repairs);
    let ports = &PythonPorts { shared: Ports { workspace: &repaired, ..ports.shared }, ..*ports };
    let imported = subjects::with_dependencies(index, ports, &subjects::sources_of(index, member));
    let imported: BTreeSet<&RepoPath> = imported.into_iter().map(|module| &module.path).collect();
    let is_wanted = |path: &RepoPath| match PYTEST_SETTINGS.contains(&path.name()) {
        true => member.is_within(&path.parent()),
        // A file of doctests.
        false if run.tests.iter().any(|test| test.error.is_some() && test.id.path() == path.as_str()) => true,
        false => path.name().ends_with(".py") && (path.is_within(member) || imported.contains(path)),
    };
    let mut files = BTreeMap::new();
    for path in ports.workspace.files()?.into_iter().filter(is_wanted) {
        let bytes = ports.workspace.read(&path)?.filter(|bytes| bytes.len() <= LARGEST_FILE);
        files.extend(bytes.and_then(decode_exact).map(|text| (path, text)));
    }
    let patterns = run.settings.as_ref().map(|settings| settings.file_patterns.as_slice()).unwrap_or_default();
    // The pattern `*.py` is ignored, because it would make every file a test file.
    let patterns = patterns.iter().filter(|pattern| *pattern != "*.py");
    let named = files.keys().filter(|path| patterns.clone().any(|pattern| matches(pattern, path.name()))).cloned();
    let test_files = named.chain(files_with_tests(run)).collect();
    let python = ports.runner.interpreter(member)?.version;
    let packages = ports.runner.packages(member)?;
    Ok(Codebase { files, map: index.map.clone(), test_files, python, packages, history: ports.versions.history() })
}

/// Applies a repair to `code`, and adds the test files that `run` collected.
pub(super) fn update(code: &mut Codebase, patch: &Patch, run: &TestRun) {
    code.apply(patch);
    code.test_files.extend(files_with_tests(run));
}

/// Returns the files that hold the run's tests. Doctests, which are named after source code, are left out.
fn files_with_tests(run: &TestRun) -> impl Iterator<Item = RepoPath> {
    let tests = run.tests.iter().map(|test| &test.id);
    tests.filter(|id| !id.function().contains('.') && id.function().to_lowercase().contains("test")).map(path_of)
}
