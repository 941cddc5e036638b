//! Why git gave no answer, or the user's files could not be changed.

use std::io;

use testcraft_application::{AdapterError, Blame, Error};
use testcraft_domain::RepoPath;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("git cannot be run: {0}")]
    NotStarted(io::Error),
    #[error("{0}")]
    Failed(String),
    #[error("git refuses the repository at {0} for its dubious ownership: it belongs to another user")]
    DubiousOwnership(String),
    #[error("--changed has nothing to compare with: {0}")]
    NoBase(String),
    #[error("this clone is shallow, so what has changed is unknown")]
    Shallow,
    #[error("no branch can be made: {0}")]
    CannotBranch(String),
    #[error("{path} cannot be written: {cause}; none of your files was changed")]
    Unwritten { path: RepoPath, cause: io::Error },
    #[error("a write was cut short, and cannot be rolled back yet: {0}")]
    HalfWritten(io::Error),
    #[error("{0} is damaged, or from a newer testcraft")]
    DamagedRecord(String),
    #[error("the files that git does not ignore hold over {gigabytes} GB, too much to keep for a rollback")]
    TooMuchToKeep { gigabytes: u64 },
    #[error("another run of testcraft is applying a plan here, or taking one back")]
    PlanRunning,
    #[error("another run of testcraft is undoing or resuming a session here")]
    HistoryInUse,
}

impl AdapterError for GitError {
    fn blame(&self) -> Blame {
        match self {
            Self::NoBase(_) | Self::CannotBranch(_) | Self::TooMuchToKeep { .. } => Blame::Input,
            Self::PlanRunning | Self::HistoryInUse => Blame::Circumstance,
            _ => Blame::Environment,
        }
    }

    fn hint(&self) -> Option<String> {
        let text = match self {
            Self::NotStarted(_) | Self::Failed(_) => return None,
            Self::DubiousOwnership(folder) => {
                let quoted = folder.replace('\'', r"'\''");
                &format!("if you trust it, run `git config --global --add safe.directory '{quoted}'`")
            }
            Self::NoBase(_) => "name a branch or a commit, as in --changed origin/main",
            Self::Shallow => {
                "run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`; in GitHub Actions, check out with `fetch-depth: 0`"
            }
            Self::CannotBranch(_) => "without --branch the repairs stay pending, and --apply writes them",
            Self::Unwritten { cause, .. } => return Error::Io(cause.kind().into()).hint(),
            Self::HalfWritten(_) => "fix that, and any testcraft command will roll it back",
            Self::DamagedRecord(_) => {
                "upgrade testcraft; or move that file aside, and check your files with `git status`"
            }
            Self::TooMuchToKeep { .. } => "list the large files and folders in .gitignore",
            Self::PlanRunning | Self::HistoryInUse => "try again when it has ended",
        };
        Some(text.to_owned())
    }

    fn leaves_files_writable(&self) -> bool {
        matches!(self, Self::NotStarted(_) | Self::Failed(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_can_be_resumed_after_a_failed_command_but_a_failed_write_needs_fixing() {
        let pending = |cause: GitError| {
            let error = Error::StillPending(3, Box::new(cause.into()));
            (error.blame(), error.hint().unwrap())
        };
        assert_eq!(
            pending(GitError::Failed("fatal".into())),
            (Blame::Circumstance, "`testcraft resume 3 --yes` writes them to your files".into())
        );
        assert_eq!(
            pending(GitError::Unwritten { path: RepoPath::root(), cause: io::ErrorKind::StorageFull.into() }),
            (Blame::Environment, "fix that, and then run `testcraft resume 3 --yes`".into())
        );
    }
}
