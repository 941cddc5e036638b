use std::time::SystemTime;

use crate::{Patch, RepoPath, Standing};

pub type SessionId = i64;

/// A change that testcraft made, or holds until somebody agrees to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: SessionId,
    pub created: SystemTime,
    pub command: String,
    pub state: SessionState,
    pub standing: Standing,
    pub patch: Patch,
    /// The folders that applying the patch makes, and undoing it removes.
    pub new_folders: Vec<RepoPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionState {
    Pending,
    Applied,
    Undone,
}
