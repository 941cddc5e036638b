//! Sessions: the stored record of each change.

use std::time::SystemTime;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use testcraft_domain::{FixSession, GateReport, Patch, RepoPath, SessionId, Standing};
use testcraft_feature::{Plan, Progress};

use crate::Error;

/// A change that testcraft made, or holds until somebody agrees to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub id: SessionId,
    pub created: SystemTime,
    pub command: String,
    pub state: SessionState,
    pub standing: Standing,
    pub patch: Patch,
    /// The folders that applying the patch makes, and undoing it removes.
    pub new_folders: Vec<RepoPath>,
    /// For its test files.
    pub gate_reports: Vec<GateReport>,
    pub fix: Option<FixSession>,
    pub feature: Option<Box<Progress>>,
}

/// How far a session's change has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[display(rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Pending,
    Applied,
    Undone,
    /// A fix or a plan that is under way, or was cut short.
    Unfinished,
    /// A fix whose repairs are on a branch.
    Committed,
    /// A fix that found no repair.
    Fruitless,
    /// A plan that failed or was interrupted, and was taken back.
    RolledBack,
}

impl Session {
    pub fn plan(&self) -> Option<&Plan> {
        self.feature.as_deref().map(|progress| &progress.plan)
    }
}

/// The record of what testcraft has changed, or holds for approval.
#[cfg_attr(test, mockall::automock)]
pub trait Sessions: Sync {
    /// Stores the session under a new id.
    fn add(&self, session: &Session) -> Result<SessionId, Error>;
    /// Stores it in place of the session with its id.
    fn replace(&self, session: &Session) -> Result<(), Error>;
    /// All at once, removes a session and stores these: under its id the one that has it, and the others under new
    /// ones. Gives the id of the last.
    fn exchange(&self, id: SessionId, heirs: &[Session]) -> Result<SessionId, Error>;
    fn set_state(&self, id: SessionId, state: SessionState) -> Result<(), Error>;
    /// Newest first.
    fn all(&self) -> Result<Vec<Session>, Error>;
}
