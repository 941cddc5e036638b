use std::path::Path;
use std::sync::mpsc;

use ignore::{WalkBuilder, WalkState};
use testcraft_domain::{RepoPath, STATE_FOLDER};

const NEVER_THE_PROJECTS: [&str; 12] = [
    ".git",
    ".hg",
    STATE_FOLDER,
    "__pycache__",
    "node_modules",
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".direnv",
];

pub(crate) fn files(root: &Path) -> Vec<RepoPath> {
    let files = visible(root).filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let mut paths: Vec<RepoPath> =
        files.filter_map(|file| RepoPath::new(file.path().strip_prefix(root).ok()?.to_str()?).ok()).collect();
    paths.sort();
    paths
}

/// What git would not ignore, in no order. What cannot be read is left out.
pub(crate) fn visible(root: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let (mut walk, (sender, found)) = (WalkBuilder::new(root), mpsc::channel());
    walk.standard_filters(false).git_ignore(true).git_exclude(true).require_git(false);
    walk.filter_entry(|entry| match entry.file_type().is_some_and(|kind| kind.is_file()) {
        true => !has_foreign_name(entry.path()),
        false => !is_foreign(entry.path()),
    });
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            if entry.is_ok_and(|entry| sender.send(entry).is_err()) { WalkState::Quit } else { WalkState::Continue }
        })
    });
    drop(sender);
    found.into_iter()
}

fn has_foreign_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| NEVER_THE_PROJECTS.iter().any(|known| name == *known))
}

/// A cache, or a Python environment of whatever name.
pub(crate) fn is_foreign(path: &Path) -> bool {
    has_foreign_name(path) || ["pyvenv.cfg", "conda-meta"].iter().any(|sign| path.join(sign).exists())
}
