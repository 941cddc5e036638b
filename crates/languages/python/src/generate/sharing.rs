//! Where the helpers that a folder's new test files share go.

use std::collections::BTreeSet;

use testcraft_application::pipeline::sharing::SharedInFolder;
use testcraft_application::{Error, Ports, TestEnvironment};
use testcraft_conventions::{SHARED_HELPERS, is_test_path};
use testcraft_domain::{FileChange, RepoPath};
use testcraft_parser::python::{self, Home, SharingContext};

/// The user's own `conftest.py` is never changed.
pub(super) fn share(
    ports: &Ports,
    environment: &TestEnvironment,
    folder: &RepoPath,
    files: &[(&RepoPath, String)],
) -> Result<Option<SharedInFolder>, Error> {
    let [conftest, helpers] = ["conftest.py", SHARED_HELPERS].map(|name| folder.child(name));
    // Beside the project's own modules, it would count as one of them.
    if !is_test_path(&helpers) {
        return Ok(None);
    }
    let bootstrap = |path: &RepoPath| environment.bootstrap.as_ref().filter(|file| file.path == *path);
    let is_package = |folder: &RepoPath| {
        let init = folder.child("__init__.py");
        !folder.is_root() && (ports.workspace.exists(&init) || bootstrap(&init).is_some())
    };
    let packages = std::iter::successors(Some(folder.clone()), |inner| Some(inner.parent())).take_while(is_package);
    let stem = SHARED_HELPERS.trim_end_matches(".py").to_owned();
    let helpers_import = packages.fold(stem, |import, package| format!("{}.{import}", package.name()));
    let existing = |path: &RepoPath| ports.workspace.exists(path).then(|| ports.text(path)).transpose();
    let (old_conftest, old_helpers) = (existing(&conftest)?, existing(&helpers)?);
    let own_packages = [&environment.packages[..], &[python::head(&helpers_import).to_owned()]].concat();
    let tested = environment.baseline.collected().filter_map(|test| RepoPath::new(test.path()).ok());
    let tested =
        BTreeSet::from_iter(tested.filter(|path| path.is_within(folder) && files.iter().all(|(own, _)| *own != path)));
    let neighbours = Vec::from_iter(tested.iter().filter_map(|path| ports.text(path).ok()));
    // Outside a package, two projects of one repository would each have a module of that name.
    let may_clash = !is_package(folder) && !environment.member.is_root();
    let around = SharingContext {
        neighbours: &neighbours,
        conftest: old_conftest.as_deref().map_or(Home::Free, Home::Taken),
        helpers: old_helpers.as_deref().or(may_clash.then_some("")).map_or(Home::Free, Home::Taken),
        helpers_import: &helpers_import,
        packages: &own_packages,
    };
    let Some(shared) = python::share(&Vec::from_iter(files.iter().map(|(_, body)| body.as_str())), &around) else {
        return Ok(None);
    };
    let copy = environment.copy(ports)?;
    // The project can be imported only after the bootstrap's lines, so the fixtures and their imports follow those.
    let after_bootstrap = |text: String| match bootstrap(&conftest).and_then(|file| file.after.as_deref()) {
        Some(start) => python::appended(start, &text, &own_packages),
        None => text,
    };
    let mut support = Vec::new();
    for (path, text) in [(helpers, shared.helpers), (conftest.clone(), shared.conftest.map(after_bootstrap))] {
        let Some(text) = text else { continue };
        let formatted = environment.runner.format(&copy, &path, &text)?;
        // A linter sorts an import by whether it finds the module.
        copy.scratch.put(&path, Some(&formatted))?;
        support.push(FileChange::create(path, formatted));
    }
    let bodies = shared.files.iter().zip(files).map(|(body, (path, _))| environment.runner.format(&copy, path, body));
    Ok(Some(SharedInFolder { bodies: bodies.collect::<Result<_, _>>()?, support }))
}
