//! Reads a repository's manifests and imports: which files are source, and which project each belongs to.

mod declared_folders;
pub mod packages;
mod test_files;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use testcraft_application::{Error, Ports, ProjectIndex, parallel};
use testcraft_conventions::{ImportMap, Manifest, SourceTree};
use testcraft_domain::RepoPath;

pub use testcraft_conventions::PYTEST_SETTINGS;

pub use self::test_files::{matches, test_modules, tested_members};

const READERS: usize = 4;
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

pub(crate) fn index(ports: &Ports) -> Result<ProjectIndex, Error> {
    let files = ports.workspace.files()?;
    let mut roots: BTreeMap<RepoPath, Vec<RepoPath>> = BTreeMap::new();
    // A package may well have a module called `setup`.
    let is_in_package =
        |path: &RepoPath| !path.parent().is_root() && files.contains(&path.parent().child("__init__.py"));
    for path in files.iter().filter(|path| MANIFESTS.contains(&path.name()) && !is_in_package(path)) {
        let source = ports.text(path)?;
        let named = crate::packaging::import_roots(path.name(), &source);
        roots.entry(path.parent()).or_default().extend(named.iter().filter_map(|root| path.parent().join(root).ok()));
    }
    let manifests: Vec<Manifest> = roots.into_iter().map(|(folder, roots)| Manifest { folder, roots }).collect();
    let tree = SourceTree::new(&files);
    let mut index = ProjectIndex { files, map: ImportMap::default(), tree, imports: OnceLock::new() };
    index.map = ImportMap::new(&index.files, &manifests, &|path| imports_of(ports, &index, path).to_vec());
    declared_folders::in_manifests(ports, &index, &manifests).into_iter().for_each(|folder| index.tree.declare(folder));
    declared_folders::in_code(ports, &index).into_iter().for_each(|folder| index.tree.declare(folder));
    index.map.set_aside(&index.tree);
    Ok(index)
}

/// The names that a Python file imports. They are as written, so some are relative.
pub fn imports_of<'a>(ports: &Ports, index: &'a ProjectIndex, path: &RepoPath) -> &'a [String] {
    let all = index.imports.get_or_init(|| {
        let sources: Vec<&RepoPath> = index.files.iter().filter(|file| file.name().ends_with(".py")).collect();
        // An unreadable file is treated as empty.
        let skim =
            |file: &&RepoPath| Ok(((*file).clone(), crate::imports::skim(&ports.text(file).unwrap_or_default())));
        parallel::map(&sources, READERS, skim).unwrap_or_default().into_iter().collect()
    });
    all.get(path).map_or(&[], Vec::as_slice)
}
