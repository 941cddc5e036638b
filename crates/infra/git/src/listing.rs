use std::path::Path;

use ignore::WalkBuilder;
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

/// What git would not ignore, each folder before its contents. What cannot be read is left out.
pub(crate) fn visible(root: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).git_ignore(true).git_exclude(true).require_git(false);
    walk.filter_entry(|entry| !is_foreign(entry.path())).build().flatten()
}

/// A cache, or a Python environment of whatever name.
pub(crate) fn is_foreign(path: &Path) -> bool {
    let is_listed = path.file_name().is_some_and(|name| NEVER_THE_PROJECTS.iter().any(|known| name == *known));
    is_listed || (path.is_dir() && ["pyvenv.cfg", "conda-meta"].iter().any(|sign| path.join(sign).exists()))
}
