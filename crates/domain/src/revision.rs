//! A commit, as far as finding the cause of a failure needs it.

use std::ops::Range;

use crate::{FileChange, RepoPath};

/// What one commit did to the source files. A change need hold only the lines that differ.
#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// Its short hash and its subject; none for what is not committed.
    pub commit: Option<String>,
    pub renames: Vec<(RepoPath, RepoPath)>,
    pub changes: Vec<FileChange>,
    /// For each change, the indices of the lines that it left in its file.
    pub spans: Vec<Range<usize>>,
}
