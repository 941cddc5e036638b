//! Which files may load which, as far as their text shows.

use std::collections::{BTreeSet, HashMap};

use testcraft_conventions::{ImportMap, absolute_import, is_test_file, is_test_path};
use testcraft_domain::{Language, Module, RepoPath};
use testcraft_parser::python::Shape;

use super::files::Files;

pub(super) const CONFTEST: &str = "conftest.py";

type Edges = HashMap<RepoPath, Vec<RepoPath>>;

/// The imports between the project's files. In doubt it has an edge.
pub(super) struct ImportGraph<'a> {
    map: &'a ImportMap,
    /// The files that each dotted name may stand for.
    by_name: HashMap<String, Vec<RepoPath>>,
    imports: Edges,
    importers: Edges,
    /// The files that may load any source file.
    pub(super) dynamic: Vec<RepoPath>,
}

/// The files that may load one of some others.
pub(super) struct Reach(pub(super) BTreeSet<RepoPath>);

impl<'a> ImportGraph<'a> {
    /// A file that was `removed` can still be the end of an edge.
    pub(super) fn new<'b>(map: &'a ImportMap, files: &'b Files, removed: impl Iterator<Item = &'b RepoPath>) -> Self {
        let (by_name, imports, importers, dynamic) = Default::default();
        let mut graph = Self { map, by_name, imports, importers, dynamic };
        for path in BTreeSet::from_iter(files.shapes().keys().chain(removed)) {
            let (dotted, import) = (dotted(path), map.module(path).map_or("", |module| &module.import));
            // Any folder above its root may be on the search path too.
            let starts = [0].into_iter().chain(dotted.match_indices('.').map(|(dot, _)| dot + 1));
            let names =
                starts.map(|start| &dotted[start..]).filter(|name| name.len() > import.len() || is_test_path(path));
            for name in BTreeSet::from_iter(names.chain([import]).filter(|name| !name.is_empty())) {
                graph.by_name.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
        for (path, shape) in files.shapes() {
            let imported = graph.imported_by(path, shape);
            imported.iter().for_each(|other| graph.importers.entry(other.clone()).or_default().push(path.clone()));
            graph.imports.insert(path.clone(), imported);
            graph.dynamic.extend(is_dynamic(path, shape).then(|| path.clone()));
        }
        graph
    }

    /// The files that loading this one loads directly, its packages among them.
    pub(super) fn imported_by(&self, path: &RepoPath, shape: &Shape) -> Vec<RepoPath> {
        let by_path = Module { path: path.clone(), import: dotted(path), ..Module::default() };
        let mut found = BTreeSet::new();
        let own = self.map.module(path).unwrap_or(&by_path).import.clone();
        for name in shape.imports.iter().map(|name| absolute_import(&by_path, name)).chain([own]) {
            let ends = name.match_indices('.').map(|(dot, _)| dot).chain([name.len()]);
            found.extend(ends.filter_map(|end| self.by_name.get(&name[..end])).flatten());
        }
        found.into_iter().filter(|other| *other != path).cloned().collect()
    }

    /// These files, and all that may load one of them.
    pub(super) fn reaching<'b>(&self, files: impl IntoIterator<Item = &'b RepoPath>) -> Reach {
        let files = Vec::from_iter(files.into_iter().cloned());
        let dynamic = self.dynamic.iter().filter(|_| files.iter().any(|file| !is_test_file(file))).cloned();
        Reach(closure(&self.importers, dynamic.chain(files.clone()).collect()))
    }

    /// These files, and all that their imports show them to load.
    pub(super) fn loaded_by(&self, files: impl IntoIterator<Item = RepoPath>) -> BTreeSet<RepoPath> {
        closure(&self.imports, files.into_iter().collect())
    }
}

impl Reach {
    /// Whether the tests of this file may run one of the files, also through a fixture.
    pub(super) fn includes_tests_of(&self, file: &RepoPath) -> bool {
        Language::of(file) != Language::Python
            || self.0.contains(file)
            || conftests_of(file).any(|each| self.0.contains(&each))
    }
}

/// The `conftest.py` files that would apply to a test file, whether or not they exist.
pub(super) fn conftests_of(file: &RepoPath) -> impl Iterator<Item = RepoPath> + use<> {
    file.parent().ancestors().map(|folder| folder.child(CONFTEST))
}

/// A test that starts a program mostly starts the project's own.
pub(super) fn is_dynamic(path: &RepoPath, shape: &Shape) -> bool {
    shape.loads_by_name || shape.starts_programs && is_test_path(path)
}

fn dotted(path: &RepoPath) -> String {
    path.as_str().trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
}

fn closure(edges: &Edges, mut open: Vec<RepoPath>) -> BTreeSet<RepoPath> {
    let mut reached = BTreeSet::from_iter(open.iter().cloned());
    while let Some(file) = open.pop() {
        for next in edges.get(&file).into_iter().flatten() {
            if !reached.contains(next) {
                reached.insert(next.clone());
                open.push(next.clone());
            }
        }
    }
    reached
}
