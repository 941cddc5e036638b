//! Why the session store cannot be used, and what the user can do about it.

use std::path::PathBuf;

use rusqlite::ErrorCode::{
    CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, PermissionDenied, ReadOnly, SystemIoFailure,
};
use testcraft_application::{AdapterError, Blame};

#[derive(Debug, thiserror::Error)]
#[error("the session store {} cannot be used: {cause}", path.display())]
pub(crate) struct UnusableStore {
    pub(crate) path: PathBuf,
    pub(crate) cause: StoreError,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error(transparent)]
    Locked(rusqlite::Error),
    #[error(transparent)]
    Unwritable(rusqlite::Error),
    #[error("it is read-only")]
    ReadOnly,
    #[error("a newer testcraft wrote it")]
    Newer,
    #[error("it holds a value that this version does not know: {0}")]
    Unknown(String),
    #[error("it has format version {0}, from before the first release")]
    Older(u32),
    #[error("it is damaged")]
    Damaged,
    #[error("it is damaged: {0}")]
    Unreadable(rusqlite::Error),
    #[error("it is damaged: {0}")]
    Json(#[from] serde_json::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked) => Self::Locked(error),
            Some(DiskFull | ReadOnly | PermissionDenied | CannotOpen | SystemIoFailure) => Self::Unwritable(error),
            _ => Self::Unreadable(error),
        }
    }
}

impl AdapterError for UnusableStore {
    fn blame(&self) -> Blame {
        Blame::Environment
    }

    fn hint(&self) -> Option<String> {
        use StoreError::{Locked, Newer, ReadOnly, Unknown, Unwritable};
        let text = match self.cause {
            Locked(_) => "another program has it open; close that, and try again",
            Unwritable(_) | ReadOnly => "see that its disk has room, and that you may write the file and its folder",
            Newer | Unknown(_) => "upgrade testcraft, or move that file aside to start a new history",
            _ => "move that file aside to start a new history; your own files do not need it",
        };
        Some(text.to_owned())
    }
}
