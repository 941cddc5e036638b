use crate::{RepoPath, STATE_FOLDER};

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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchRefusal {
    #[error("{0} has changed in the meantime, so nothing was written")]
    Stale(RepoPath),
    #[error("{0} is a symbolic link, so nothing was written")]
    Symlink(RepoPath),
    #[error("{0} belongs to git or to testcraft, so nothing was written")]
    Protected(RepoPath),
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
            match self.changes.iter_mut().find(|own| own.path == change.path) {
                Some(own) => own.after.clone_from(&change.after),
                None => self.changes.push(change.clone()),
            }
        }
        self.changes.retain(|change| change.before != change.after);
        self
    }

    pub fn paths(&self) -> Vec<RepoPath> {
        self.changes.iter().map(|change| change.path.clone()).collect()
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
