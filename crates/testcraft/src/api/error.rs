//! The library's error type.

use testcraft_application::{Blame, Error as Internal};

use super::BoxError;
use crate::project::OpenError;

/// Why a flow could not run, or not to its end. A module that merely gets no tests is no error, but part of the report.
///
/// ```
/// use testcraft::{ErrorKind, Testcraft};
///
/// # let folder = tempfile::tempdir()?;
/// # let project = folder.path();
/// let error = Testcraft::new(project).generate().target("nowhere.py").run().unwrap_err();
///
/// assert_eq!(error.kind(), ErrorKind::Input);
/// assert_eq!(error.to_string(), "nowhere.py does not exist");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    /// The error of the caller's own proposer, if that failed.
    source: Option<BoxError>,
}

/// The category of an [`Error`], which says what must change to resolve it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is unknown, or has a value that it cannot have.
    Settings,
    /// A path, a name or a file that was given cannot be used.
    Input,
    /// The machine lacks something, such as an interpreter, or refuses to read or write.
    Environment,
    /// The request was sound, but the project does not allow it: a file has changed, say, or no test fails.
    Conflict,
    /// The model or the agent gave no answer, and the flow cannot do without one.
    Model,
    /// The [`Proposer`](crate::Proposer) failed. Its error is the [source](std::error::Error::source).
    Proposer,
    /// The flow was ended through its [`Cancel`](crate::Cancel).
    Cancelled,
}

impl Error {
    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The hint that the command would print for this error.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Converts a TOML error, leaving out the quoted line, which may hold a password.
    pub(super) fn in_settings(error: toml::de::Error) -> Self {
        Self { kind: ErrorKind::Settings, message: error.message().to_owned(), hint: None, source: None }
    }
}

#[doc(hidden)]
impl From<Internal> for Error {
    fn from(error: Internal) -> Self {
        let kind = match (&error, error.blame()) {
            (Internal::Proposer { .. }, _) => ErrorKind::Proposer,
            (Internal::Unanswered(_), _) => ErrorKind::Model,
            (_, Blame::Input) => ErrorKind::Input,
            (_, Blame::Environment) => ErrorKind::Environment,
            (_, Blame::Circumstance) => ErrorKind::Conflict,
            (_, Blame::Interruption) => ErrorKind::Cancelled,
        };
        let (message, hint) = (error.to_string(), error.hint());
        let source = if let Internal::Proposer { source, .. } = error { Some(source) } else { None };
        Self { kind, message, hint, source }
    }
}

#[doc(hidden)]
impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Settings(error) => {
                Self { kind: ErrorKind::Settings, message: error.to_string(), hint: error.hint, source: None }
            }
            OpenError::Other(error) => error.into(),
        }
    }
}
