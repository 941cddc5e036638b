//! A source file with the name that tests import it by.

use crate::RepoPath;

/// A source file, and how it is imported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub path: RepoPath,
    /// The canonical dotted name.
    pub import: String,
    /// The folder that must be on the import path for that name to work.
    pub root: RepoPath,
    /// The project that it belongs to: the repository, or one member of a monorepo.
    pub member: RepoPath,
    /// The innermost folder, or the file itself, that excludes it from the project's source.
    pub set_aside: Option<RepoPath>,
}

impl Module {
    /// The first part of its dotted name.
    pub fn package(&self) -> &str {
        self.import.split('.').next().unwrap_or_default()
    }

    /// The folder or file that its package is imported from.
    pub fn package_home(&self) -> RepoPath {
        self.root.child(self.path.below(&self.root).and_then(|rest| rest.split('/').next()).unwrap_or_default())
    }
}
