//! Resolves an import's specifier to a file or a folder.

use std::collections::{HashMap, HashSet};

use testcraft_domain::RepoPath;

use super::python::PythonRoots;
use super::script::Packages;
use crate::codebase::{Codebase, File};
use crate::syntax::{Mark, Node};

/// What an import's specifier resolves to.
#[derive(Clone)]
pub(crate) enum Located<'a> {
    File(&'a File),
    /// A Go package, or a Python package without `__init__.py`.
    Folder(String),
    External,
    Undeclared,
    /// With the paths that it would have been found at.
    Missing(Vec<String>),
    Unknown,
}

/// The project's files and folders, by their paths from the repository's root.
#[derive(Default)]
pub(crate) struct Paths<'a> {
    files: HashMap<&'a str, &'a File>,
    /// Each with the files that are directly in it.
    folders: HashMap<&'a str, Vec<&'a File>>,
    deleted: HashSet<&'a str>,
}

/// Resolves the imports of every language.
pub(crate) struct Locator<'a> {
    pub(crate) paths: Paths<'a>,
    pub(crate) python: PythonRoots,
    packages: Packages<'a>,
    /// The name and the folder of each Go module, longest name first.
    go_modules: Vec<(&'a str, &'a str)>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(codebase: &'a Codebase) -> Self {
        let mut paths =
            Paths { deleted: codebase.deleted.iter().map(|path| path.as_str()).collect(), ..Paths::default() };
        for file in codebase.files.values() {
            paths.files.insert(file.path.as_str(), file);
            paths.folders.entry(file.folder()).or_default().push(file);
            upwards(file.folder()).skip(1).for_each(|folder| _ = paths.folders.entry(folder).or_default());
        }
        let modules = codebase.files.values().filter(|file| file.path.name() == "go.mod");
        let mut go_modules: Vec<_> = modules
            .map(|file| (testcraft_conventions::go_module(&file.text), file.folder()))
            .filter(|(name, _)| !name.is_empty())
            .collect();
        go_modules.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        Self { python: PythonRoots::new(codebase, &paths), packages: Packages::new(codebase), paths, go_modules }
    }

    pub(crate) fn locate(&self, import: Node<'a>) -> Located<'a> {
        let (file, specifier) = (import.file, import.text());
        if import.has(Mark::Computed) {
            Located::Unknown
        } else if file.is_python() {
            self.python.locate(&self.paths, file, specifier)
        } else if file.is_go() {
            self.go_package(specifier)
        } else {
            self.packages.locate(&self.paths, file, specifier)
        }
    }

    /// Python's dotted name, or the import path of a Go package.
    pub(crate) fn module_name(&self, file: &File) -> Option<String> {
        if !file.is_go() {
            return self.python.name(file);
        }
        let within = self.go_modules.iter().filter_map(|(name, home)| Some((*name, below(file.folder(), home)?)));
        within.min_by_key(|(_, rest)| rest.len()).and_then(|(name, rest)| joined(name, rest))
    }

    fn go_package(&self, specifier: &str) -> Located<'a> {
        let in_repository = self.go_modules.iter().find_map(|(name, home)| joined(home, below(specifier, name)?));
        match in_repository {
            Some(folder) if self.paths.go_files(&folder).next().is_some() => Located::Folder(folder),
            Some(folder) => Located::Missing(vec![folder]),
            None => Located::External,
        }
    }
}

impl<'a> Paths<'a> {
    pub(crate) fn file(&self, path: &str) -> Option<&'a File> {
        self.files.get(path).copied()
    }

    pub(crate) fn is_folder(&self, path: &str) -> bool {
        self.folders.contains_key(path)
    }

    pub(crate) fn files_in(&self, folder: &str) -> &[&'a File] {
        self.folders.get(folder).map_or(&[], Vec::as_slice)
    }

    /// The files of a Go package, without its tests.
    pub(crate) fn go_files(&self, folder: &str) -> impl Iterator<Item = &'a File> {
        self.files_in(folder).iter().copied().filter(|file| file.is_go() && !file.path.name().ends_with("_test.go"))
    }

    pub(super) fn was_deleted(&self, paths: &[String]) -> bool {
        paths.iter().any(|path| self.deleted.contains(path.as_str()))
    }

    pub(super) fn first_of(&self, paths: Vec<String>) -> Located<'a> {
        paths.iter().find_map(|path| self.file(path)).map_or(Located::Missing(paths), Located::File)
    }
}

/// The path from the folder, or `None` if it leaves the repository.
pub(crate) fn joined(folder: &str, path: &str) -> Option<String> {
    Some(RepoPath::new(&format!("./{folder}/{path}")).ok()?.as_str().to_owned())
}

pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The folder, then each above it, ending with the root.
pub(crate) fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    let above = |folder: &&'_ str| (!folder.is_empty()).then(|| folder.rfind('/').unwrap_or_default());
    std::iter::successors(Some(folder), move |inner| Some(&inner[..above(inner)?]))
}
