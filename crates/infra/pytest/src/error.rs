//! Why a project's Python cannot be used.

use testcraft_application::{AdapterError, Blame};

#[derive(Debug, thiserror::Error)]
pub(crate) enum InterpreterError {
    #[error("no Python interpreter was found{}", .0.as_ref().map(|path| format!(" at {path}")).unwrap_or_default())]
    NoInterpreter(Option<String>),
    #[error("{executable} cannot be used: {reason}")]
    UnusableInterpreter { executable: String, reason: String },
    #[error("cannot get a private copy of {package}: {reason}")]
    ToolsUnavailable { package: String, reason: String },
}

impl AdapterError for InterpreterError {
    fn blame(&self) -> Blame {
        Blame::Environment
    }

    fn hint(&self) -> Option<String> {
        Some(String::from(match self {
            Self::NoInterpreter(_) | Self::UnusableInterpreter { .. } => "name CPython 3.9 or later with --python",
            Self::ToolsUnavailable { .. } => "install pytest and coverage into the project's environment",
        }))
    }
}
