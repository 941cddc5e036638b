//! Answers questions about the project from its map and its files.

use std::collections::BTreeMap;
use std::time::SystemTime;

use testcraft_conventions::is_test_path;
use testcraft_domain::RepoPath;
use testcraft_map::Disk;
use testcraft_map::model::{Export, ExportKind, Location, ProjectMap};

use super::imports::{Form, Symbol};
use super::syntax::Syntax;
use super::words::is_taken_class;

/// What the planner is told about the project.
pub struct Project<'a> {
    pub map: ProjectMap,
    /// The files that git does not ignore.
    pub files: Vec<RepoPath>,
    pub disk: &'a dyn Disk,
    /// The Python interpreter for the plan's commands, if the user named one.
    pub interpreter: Option<String>,
    /// The time, for the names of migrations.
    pub now: SystemTime,
}

impl Project<'_> {
    /// The file's text, which is empty if the file cannot be read.
    pub(super) fn text(&self, path: &RepoPath) -> String {
        self.disk.text(path).unwrap_or_default().replace("\r\n", "\n")
    }

    /// Whether the path exists, even if git ignores it.
    pub(super) fn has(&self, path: &RepoPath) -> bool {
        self.disk.exists(path)
    }

    /// Whether the folder holds a file that git does not ignore.
    pub(super) fn has_files_in(&self, folder: &RepoPath) -> bool {
        self.files.iter().any(|path| path.is_within(folder))
    }

    pub(super) fn line(&self, at: &Location) -> String {
        self.text(&at.file).lines().nth(at.line.saturating_sub(1) as usize).unwrap_or_default().to_owned()
    }

    /// The whole statement that starts there, and its last line.
    pub(super) fn statement(&self, at: &Location) -> (String, u32) {
        let text = self.text(&at.file);
        let last = Syntax::parse(&text, at.file.name().ends_with(".py")).last_line(at.line);
        (text.lines().take(last as usize).skip(at.line.saturating_sub(1) as usize).collect::<Vec<_>>().join("\n"), last)
    }

    /// The nearest folder, from `folder` upwards, that has one of these files.
    pub(super) fn home(&self, folder: &RepoPath, names: &[&str]) -> Option<RepoPath> {
        folder.ancestors().find(|folder| names.iter().any(|name| self.has(&folder.child(name))))
    }

    /// The mapped files of one language that belong to the package in `folder`.
    pub(super) fn sources(&self, folder: &RepoPath, is_python: bool) -> Vec<&RepoPath> {
        let manifests = self.files.iter().filter(|path| !is_python && path.name() == "package.json");
        let inner: Vec<RepoPath> =
            manifests.map(RepoPath::parent).filter(|package| package != folder && package.is_within(folder)).collect();
        let is_own = |path: &&RepoPath| path.is_within(folder) && !inner.iter().any(|other| path.is_within(other));
        let is_in_language =
            |path: &&RepoPath| path.name().ends_with(".py") == is_python && !path.name().ends_with(".go");
        self.map.files.keys().filter(is_own).filter(is_in_language).collect()
    }

    pub(super) fn imports(&self, path: &RepoPath, package: &str) -> bool {
        let is_it = |specifier: &str| {
            specifier.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
        };
        self.map.files.get(path).is_some_and(|file| file.imports.iter().any(|import| is_it(&import.specifier)))
    }

    /// The file of each ORM model.
    pub(super) fn model_files(&self) -> impl Iterator<Item = &RepoPath> {
        self.map.tables.iter().flat_map(|table| &table.models).map(|model| &model.at.file)
    }

    /// The exports that the file defines itself.
    pub(super) fn exports(&self, path: &RepoPath) -> impl Iterator<Item = &Export> {
        self.map.files.get(path).into_iter().flat_map(|file| &file.exports).filter(|export| export.origin.is_none())
    }

    /// The exports that `fits` accepts, without names that several of the files export.
    pub(super) fn symbols(&self, files: &[&RepoPath], fits: impl Fn(&Export) -> bool) -> Vec<Symbol> {
        let mut by_name: BTreeMap<&str, Vec<Symbol>> = BTreeMap::new();
        for path in files.iter().filter(|path| !is_test(path)) {
            for export in self.exports(path).filter(|export| fits(export) && !is_taken_class(&export.name)) {
                let form = if export.kind == ExportKind::Type { Form::Type } else { Form::Named };
                by_name.entry(&export.name).or_default().push(Symbol::of_file(&export.name, path, form));
            }
        }
        by_name.into_values().filter(|found| found.len() == 1).flatten().collect()
    }
}

pub(super) fn is_test(path: &RepoPath) -> bool {
    let is_set_aside = path.parent().parts().any(|folder| matches!(folder, "test" | "__tests__" | "e2e"));
    is_test_path(path) || is_set_aside || path.name().contains(".test.") || path.name().contains(".spec.")
}

/// The first of those that occur most often.
pub(super) fn most_common<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counted: Vec<(T, usize)> = Vec::new();
    for item in items {
        match counted.iter_mut().find(|(seen, _)| *seen == item) {
            Some((_, count)) => *count += 1,
            None => counted.push((item, 1)),
        }
    }
    counted.into_iter().rev().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}
