//! Changes to the user's files.

use crate::{RepoPath, STATE_FOLDER, count};

/// Whole-file changes, applied all or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub changes: Vec<FileChange>,
}

/// One file's text before and after; `None` is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: RepoPath,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Why a patch may not be applied.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}, so nothing was written", self.cause())]
pub enum PatchRefusal {
    Stale(RepoPath),
    Symlink(RepoPath),
    Protected(RepoPath),
}

impl PatchRefusal {
    pub fn cause(&self) -> String {
        match self {
            Self::Stale(path) => format!("{path} has changed in the meantime"),
            Self::Symlink(path) => format!("{path} is a symbolic link"),
            Self::Protected(path) => format!("{path} belongs to git or to testcraft"),
        }
    }
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn inverse(&self) -> Self {
        let undo = |change: &FileChange| FileChange {
            path: change.path.clone(),
            before: change.after.clone(),
            after: change.before.clone(),
        };
        Self { changes: self.changes.iter().rev().map(undo).collect() }
    }

    /// One patch that does what this one and then `next` do.
    pub fn then(mut self, next: &Self) -> Self {
        for change in &next.changes {
            match self.changes.iter_mut().find(|earlier| earlier.path == change.path) {
                Some(earlier) => earlier.after.clone_from(&change.after),
                None => self.changes.push(change.clone()),
            }
        }
        self.changes.retain(|change| change.before != change.after);
        self
    }

    pub fn paths(&self) -> Vec<RepoPath> {
        self.changes.iter().map(|change| change.path.clone()).collect()
    }

    /// Names the files briefly, as in "tests/test_a.py" or "3 files under tests/".
    pub fn in_words(&self) -> String {
        let paths = self.paths();
        let folders = paths.iter().take(1).flat_map(|first| first.parent().ancestors());
        let mut shared = folders.filter(|folder| !folder.is_root() && paths.iter().all(|path| path.is_within(folder)));
        match (&paths[..], shared.next()) {
            ([only], _) => only.to_string(),
            (_, Some(folder)) => format!("{} under {folder}/", count(paths.len(), "file")),
            _ => count(paths.len(), "file"),
        }
    }
}

impl FileChange {
    pub fn create(path: RepoPath, text: String) -> Self {
        Self { path, before: None, after: Some(text) }
    }

    pub fn is_protected(&self) -> bool {
        // Without regard to case, which some file systems ignore.
        let is_ours_or_gits = |part: &str| [".git", STATE_FOLDER].iter().any(|name| part.eq_ignore_ascii_case(name));
        self.path.is_root() || self.path.parts().any(is_ours_or_gits)
    }
}
