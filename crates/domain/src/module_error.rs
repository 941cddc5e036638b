//! The errors that keep one module from getting tests, with hints for the user.

use crate::{ErrorKind, LlmError, RepoPath, RunError, Violation};

/// Why one module got no tests. The run continues with the other modules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModuleError {
    #[error("the file is larger than the limit of {} MB", .limit >> 20)]
    TooLarge { limit: usize },
    #[error("the code nests deeper than the limit of {limit} levels (line {line})")]
    TooDeep { limit: usize, line: u32 },
    #[error("its lines end in carriage returns alone")]
    OldLineEnds,
    #[error("its path is not a name that Python can import")]
    NotImportable,
    #[error("cannot be imported: {0}")]
    ImportFailed(RunError),
    #[error("its import was stopped, since {0}")]
    SlowImport(RunError),
    #[error("importing it {}{}", .0.what, .0.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default())]
    Blocked(Violation),
    #[error("its name imports something else: {0}")]
    Shadowed(String),
    #[error("pytest cannot start: {0}")]
    PytestBroken(RunError),
    #[error("{}{}", .0.what, .0.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default())]
    SetUpFails(Violation),
    #[error("testcraft failed as it read the module: {0}")]
    Internal(RunError),
    #[error("it runs {0}, and this system offers no way to watch what that does")]
    Unwatchable(String),
    #[error("{0} was edited during the run")]
    Edited(RepoPath),
    #[error("its time ran out before any test was verified")]
    OutOfTime,
    #[error("the run's time limit was reached before its turn")]
    NotStarted,
    #[error("no test of it could be verified: {0}")]
    NothingVerified(String),
    #[error("{0}")]
    NoToolchain(String),
    #[error("a test of it cannot run: {0}")]
    DoesNotRun(String),
    #[error("no test of it could be verified: {0}")]
    NeedsWriting(String),
    /// An HTTP application could not be tested under `--api`.
    #[error("{reason}")]
    Api { reason: String, hint: &'static str },
    #[error(transparent)]
    Unanswered(LlmError),
    #[error("its test plan awaits approval")]
    PlanPending,
}

impl ModuleError {
    /// Classifies a failed import. One that timed out is only known to be slow.
    pub fn of_import(error: RunError) -> Self {
        if error.kind == ErrorKind::Hang { Self::SlowImport(error) } else { Self::ImportFailed(error) }
    }

    pub fn hint(&self) -> String {
        let text = match self {
            Self::TooLarge { .. } | Self::TooDeep { .. } => "split it, or list it under `exclude` if a tool writes it",
            Self::OldLineEnds => "save it with line feeds",
            Self::NotImportable => "rename it to letters, digits and underscores",
            Self::ImportFailed(error) | Self::PytestBroken(error) if error.kind == ErrorKind::MissingModule => {
                "install the project's dependencies, or name the environment that has them with --python"
            }
            Self::ImportFailed(error) => match error.kind {
                ErrorKind::Syntax => "fix the syntax, or name a newer interpreter with --python",
                ErrorKind::Exit => "move the work it does on import under `if __name__ == \"__main__\":`",
                _ if error.message.contains("circular import") => "break the cycle; `testcraft map` lists the cycles",
                _ if ["ImproperlyConfigured", "AppRegistryNotReady"].contains(&error.name.as_str()) => {
                    "set DJANGO_SETTINGS_MODULE; a project that uses pytest also needs pytest-django"
                }
                _ => "if it reads a variable or a file as it loads, provide that in conftest.py",
            },
            Self::SlowImport(_) => {
                "raise --budget; if it serves or loops as it loads, move that under `if __name__ == \"__main__\":`"
            }
            Self::Blocked(Violation { allow: Some(entry), .. }) => {
                return format!("a test would do the same; if that is harmless, add {entry:?} to `sandbox.allow`");
            }
            Self::Blocked(_) => "a test would do the same; move that work into a function",
            Self::Shadowed(_) => "rename the file, so that its name does not clash with another module",
            Self::PytestBroken(_) => "run `pytest --collect-only` or your own test command, and fix what it reports",
            Self::SetUpFails(_) => "every test needs that fixture, so none can run until it works",
            Self::Internal(_) => "that is a bug in testcraft, not in your code; -vv shows the traceback to report",
            Self::Unwatchable(_) => {
                "generate on a Linux machine or in a container where `testcraft doctor` finds watching"
            }
            Self::Edited(_) => "run again, since its tests were judged against the old text",
            Self::Api { hint, .. } => hint,
            Self::Unanswered(error) => error.hint(),
            Self::PlanPending => "pass the plan to `generate --plan`, or approve plans in advance with --yes",
            Self::NoToolchain(_) => "install the project's toolchain and its dependencies",
            Self::DoesNotRun(_) => "check that the project builds and its own tests run, with nothing left to download",
            Self::NeedsWriting(_) => "fill in its skeleton, or name a model or an agent; -v shows each rejection",
            Self::OutOfTime => "raise --budget",
            Self::NotStarted => "raise --max-time, or run again to go on",
            Self::NothingVerified(_) => "`testcraft scaffold` writes a skeleton to fill in; -v shows each rejection",
        };
        text.to_owned()
    }

    /// Whether the file is one that testcraft cannot read.
    pub fn is_unreadable_file(&self) -> bool {
        matches!(self, Self::TooLarge { .. } | Self::TooDeep { .. } | Self::OldLineEnds)
    }

    /// Whether the sandbox, rather than the module, caused the error.
    pub fn is_sandbox_error(&self) -> bool {
        matches!(self, Self::Unwatchable(_) | Self::Blocked(Violation { allow: Some(_), .. }))
    }
}
