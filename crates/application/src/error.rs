//! The errors that end a command, each with its cause and a hint.

use std::io;

use testcraft_domain::{Language, LlmError, ModuleError, PatchRefusal, RepoPath, SessionId};
use testcraft_feature::PlanProblems;

/// An error of an adapter's own type. It knows its cause, and what the user can do about it.
pub trait AdapterError: std::error::Error + Send + Sync + 'static {
    fn blame(&self) -> Blame;
    fn hint(&self) -> Option<String>;

    /// Whether a pending change can be written without fixing this error first, as after a failed git command.
    fn leaves_files_writable(&self) -> bool {
        false
    }
}

impl<E: AdapterError> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Adapter(Box::new(error))
    }
}

/// An error that ends a whole command. One that stops only a module is a [`ModuleError`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} does not exist")]
    NoSuchPath(String),
    #[error("{0} is outside the project")]
    OutsideProject(String),
    #[error("{0} is not a source file of the project")]
    NotASource(String),
    #[error("{path} defines no function or class called {symbol}")]
    NoSuchSymbol { path: String, symbol: String, known: Vec<String> },
    #[error("found no {} source to test in {}", Language::SUPPORTED, .0)]
    NoModules(String),
    #[error("{1}; the change is kept as session {0}")]
    StillPending(SessionId, Box<Error>),
    #[error("interrupted; session {0} is kept")]
    FixInterrupted(SessionId),
    #[error("{0}: {1}")]
    Blocked(RepoPath, Box<ModuleError>),
    #[error("{0} needs a model or an agent")]
    NeedsLlm(&'static str),
    #[error("{path} cannot be used: {reason}")]
    BadFile { path: String, reason: String },
    #[error("the plan cannot be used: {0}")]
    BadPlan(#[from] PlanProblems),
    #[error("session {0} has applied part of this plan, or of one with the same files")]
    PlanUnfinished(SessionId),
    #[error("interrupted; session {0} is only partly taken back")]
    PlanInterrupted(SessionId),
    #[error("{1}; session {0} is still applied in part")]
    PlanStuck(SessionId, Box<Error>),
    #[error("the plan's database is out of reach: {0}")]
    NoDatabase(String),
    #[error("the database has been migrated since session {0}, whose rollback would take back the wrong migration")]
    MigratedSince(SessionId),
    #[error("the specification cannot be used: {0}")]
    BadSpecification(String),
    #[error("this says what is wanted only in words, which needs a model or an agent")]
    OnlyWords,
    #[error("the model did not return a valid specification: {0}")]
    NotSpecified(String),
    #[error("a prompt template cannot be used: {0}")]
    Template(String),
    #[error(transparent)]
    Unanswered(LlmError),
    #[error("the editor `{command}` {problem}")]
    Editor { command: String, problem: String },
    #[error("the proposer {name} failed: {source}")]
    Proposer { name: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("another run of testcraft has dealt with that change in the meantime")]
    NoLongerPending,
    #[error("there is no session {0}")]
    NoSuchSession(SessionId),
    #[error("there is nothing to {0}")]
    NothingTo(&'static str),
    #[error("session {id} is {state}")]
    WrongState { id: SessionId, state: &'static str },
    #[error("session {later} needs the {file} of session {id}; undo that one first")]
    BuiltUpon { id: SessionId, later: SessionId, file: RepoPath },
    #[error("a test got past its gates without a verdict, which is a bug in testcraft; nothing was written")]
    NotVerified,
    #[error(transparent)]
    Refused(#[from] PatchRefusal),
    #[error("your files were changed as asked, but {0}")]
    Unrecorded(Box<Error>),
    #[error("the temporary folder cannot be written: {0}")]
    NoTemporaryFiles(io::Error),
    #[error("{0}")]
    Adapter(Box<dyn AdapterError>),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("interrupted; nothing was written")]
    Interrupted,
}

/// Where the cure for an error lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Input,
    Environment,
    /// The command was sound, but the files no longer allow it.
    Circumstance,
    Interruption,
}

impl Error {
    pub fn blame(&self) -> Blame {
        match self {
            Self::Adapter(error) => error.blame(),
            Self::Unrecorded(_)
            | Self::NoTemporaryFiles(_)
            | Self::Editor { .. }
            | Self::Proposer { .. }
            | Self::NoDatabase(_)
            | Self::PlanStuck(..)
            | Self::Io(_) => Blame::Environment,
            Self::StillPending(_, cause) => match &**cause {
                Self::Adapter(error) if error.leaves_files_writable() => Blame::Circumstance,
                _ if cause.blame() == Blame::Environment => Blame::Environment,
                _ => Blame::Circumstance,
            },
            Self::Unanswered(error) if error.is_environment_error() => Blame::Environment,
            Self::Blocked(_, error) if error.is_sandbox_error() => Blame::Environment,
            Self::Blocked(_, error) if error.is_unreadable_file() => Blame::Input,
            Self::Refused(_)
            | Self::Unanswered(_)
            | Self::Blocked(..)
            | Self::NotSpecified(_)
            | Self::PlanUnfinished(_)
            | Self::MigratedSince(_)
            | Self::NothingTo(_)
            | Self::NoLongerPending
            | Self::WrongState { .. }
            | Self::BuiltUpon { .. }
            | Self::NotVerified => Blame::Circumstance,
            Self::Interrupted | Self::FixInterrupted(_) | Self::PlanInterrupted(_) => Blame::Interruption,
            _ => Blame::Input,
        }
    }

    pub fn hint(&self) -> Option<String> {
        let text = match self {
            Self::NoSuchSymbol { known, .. } if !known.is_empty() => &format!("it defines {}", known.join(", ")),
            Self::Adapter(error) => return error.hint(),
            Self::Blocked(_, error) => &error.hint(),
            Self::Unanswered(error) => error.hint(),
            Self::StillPending(_, cause) if matches!(**cause, Self::Refused(_)) => return cause.hint(),
            Self::StillPending(id, _) if self.blame() == Blame::Environment => {
                &format!("fix that, and then run `testcraft resume {id} --yes`")
            }
            Self::Unrecorded(cause) => return cause.hint(),
            Self::StillPending(id, _) => &format!("`testcraft resume {id} --yes` writes them to your files"),
            Self::FixInterrupted(id) | Self::PlanInterrupted(id) => &format!("go on with `testcraft resume {id}`"),
            Self::PlanStuck(id, _) => &format!("fix that, and then run `testcraft undo {id}`"),
            Self::PlanUnfinished(id) => {
                &format!("finish it with `testcraft resume {id}`, or take it back with `testcraft undo {id}`")
            }
            Self::BadPlan(problems) if problems.has_missing_file() => {
                "if an earlier command makes the file, list it in that command's `expected_files`"
            }
            Self::NoDatabase(_) => "it is the plan's `database`, or else DATABASE_URL",
            Self::MigratedSince(_) => "take back the later migrations first",
            Self::NeedsLlm(_) => "name one with --model or --agent; `testcraft scaffold` writes skeletons without",
            Self::OnlyWords => {
                "name one with --model or --agent, or list the feature's parts; `testcraft feature plan --schema` says how"
            }
            Self::Template(_) => "`testcraft init --prompts --dry-run` prints the built-in templates",
            Self::NoSuchPath(_) => "name a path from this folder, as PATH or PATH::SYMBOL",
            Self::NotASource(_) => &format!(
                "name a folder, or a {} file that is no test and that git does not ignore",
                Language::SUPPORTED
            ),
            Self::NoModules(_) => "tests, docs, scripts, migrations and vendored code count only when you name them",
            Self::NoSuchSession(_) | Self::NothingTo(_) | Self::WrongState { .. } => "see `testcraft sessions`",
            Self::Refused(PatchRefusal::Stale(_)) => {
                "your edits come first; `testcraft sessions show` prints the change"
            }
            Self::Editor { .. } => {
                "name one in VISUAL or EDITOR, with the flag that makes it wait, as in `code --wait`"
            }
            Self::NoTemporaryFiles(_) => "make room there, or name another in TMPDIR",
            Self::Io(cause) => match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "make room on that disk; TMPDIR says where temporary files go"
                }
                io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                    "see to the permissions there; with --dry-run nothing is written to the project"
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(text.to_owned())
    }
}
