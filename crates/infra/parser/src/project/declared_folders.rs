//! Finds the folders that a project declares as its own, which are source even with a name such as `docs`.

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;
use testcraft_application::{Ports, ProjectIndex};
use testcraft_conventions::{Manifest, manifest_language};
use testcraft_domain::{Language, Module, Omission, RepoPath};

use crate::declarations::{Declarations, declarations};

const WORKSPACE_FILES: [&str; 3] = ["pnpm-workspace.yaml", "lerna.json", "go.work"];

pub(crate) fn in_manifests(ports: &Ports, index: &ProjectIndex, python: &[Manifest]) -> Vec<RepoPath> {
    let manifests = Vec::from_iter(index.files.iter().filter(|file| manifest_language(file.name()).is_some()));
    let workspaces = index.files.iter().filter(|file| WORKSPACE_FILES.contains(&file.name()));
    let mut declared = Vec::from_iter(python.iter().flat_map(|manifest| manifest.roots.iter().cloned()));
    // A root that is the project's own folder says nothing about that folder's name.
    declared.retain(|root| python.iter().all(|manifest| manifest.folder != *root));
    for file in manifests.iter().copied().chain(workspaces) {
        let language = manifest_language(file.name()).unwrap_or(Language::Other);
        // A sample's own manifest does not make it part of the project.
        if index.tree.is_foreign(file, language, None, &RepoPath::root()) {
            continue;
        }
        // An unreadable file is treated as empty.
        let Declarations { members, folders } = declarations(file.name(), &ports.text(file).unwrap_or_default());
        let home = file.parent();
        let roots = python.iter().filter(|manifest| manifest.folder == home).flat_map(|manifest| &manifest.roots);
        let named = roots.chain([&home]).flat_map(|root| folders.iter().filter_map(|folder| root.join(folder).ok()));
        declared.extend(named.filter(|folder| *folder != home));
        let projects = manifests.iter().map(|manifest| manifest.parent()).filter(|folder| *folder != home);
        declared.extend(matching(&members, &home, projects));
    }
    declared
}

/// Returns the auxiliary or vendor folders that the code shows to be part of the product.
pub(crate) fn in_code(ports: &Ports, index: &ProjectIndex) -> BTreeSet<RepoPath> {
    let root = RepoPath::root();
    let left_out = |path: &RepoPath| index.tree.left_out(path, index.map.module(path), &root);
    let mut aside: BTreeMap<RepoPath, Vec<&RepoPath>> = BTreeMap::new();
    for file in index.files.iter().filter(|file| file.name() == "__init__.py" || Language::of(file) == Language::Go) {
        let out = left_out(file).filter(|out| matches!(out.reason, Omission::Auxiliary | Omission::Vendored));
        out.into_iter().for_each(|out| aside.entry(out.place).or_default().push(file));
    }
    let is_imported = |package: &Module| {
        let users = index.map.modules.iter().filter(|module| left_out(&module.path).is_none());
        let mut imports = users.flat_map(|module| super::imports_of(ports, index, &module.path));
        imports.any(|name| name.split('.').next() == Some(&package.import))
    };
    let is_python_package = |folder: &RepoPath| {
        index.map.module(&folder.child("__init__.py")).is_some_and(|package| {
            let is_django_app = index.map.module(&folder.child("apps.py")).is_some();
            // Being imported counts only for auxiliary folders, since vendored code is imported too.
            is_django_app
                || matches!(left_out(&package.path), Some(out) if out.reason == Omission::Auxiliary)
                    && is_imported(package)
        })
    };
    // Users of a Go module can import any of its packages except `main`.
    let is_go_library = |folder: &RepoPath, files: &[&RepoPath]| {
        let is_library = |file: &&RepoPath| {
            file.parent() == *folder
                && Language::of(file) == Language::Go
                && ports.text(file).is_ok_and(|text| !text.lines().any(|line| line.trim_end() == "package main"))
        };
        matches!(folder.name(), "doc" | "docs" | "fixtures") && files.iter().any(is_library)
    };
    aside.retain(|folder, files| is_python_package(folder) || is_go_library(folder, files));
    aside.into_keys().collect()
}

/// Returns the folders that the globs match, relative to `home`. The last matching glob decides.
fn matching(globs: &[String], home: &RepoPath, folders: impl Iterator<Item = RepoPath>) -> Vec<RepoPath> {
    let compiled = globs.iter().filter_map(|glob| {
        let plain = glob.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
        let matcher = GlobBuilder::new(plain).literal_separator(true).build().ok()?.compile_matcher();
        Some((matcher, !glob.starts_with('!')))
    });
    let compiled = Vec::from_iter(compiled);
    let is_chosen =
        |below: &str| compiled.iter().rfind(|(glob, _)| glob.is_match(below)).is_some_and(|(_, adds)| *adds);
    folders.take_while(|_| !compiled.is_empty()).filter(|folder| folder.below(home).is_some_and(is_chosen)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_has_the_members_that_its_globs_leave() {
        let path = |text| RepoPath::new(text).unwrap();
        let globs = ["./docs/", "apps/*", "libs/**", "!**/fixtures/**"].map(String::from);
        let folders = ["docs", "js/docs", "js/apps/a", "js/apps/a/b", "js/libs/a/b", "js/libs/a/fixtures/b"].map(path);
        assert_eq!(
            matching(&globs, &path("js"), folders.into_iter()),
            ["js/docs", "js/apps/a", "js/libs/a/b"].map(path)
        );
    }
}
