//! The errors of the commands that exist only for Python.

use testcraft_application::{AdapterError, Blame};
use testcraft_domain::RepoPath;

/// Why a Python-only command failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("{0} is not one Python source file")]
    NotOneModule(String),
    #[error("`{0}` works only on Python, and {1}")]
    OnlyPython(&'static str, String),
    #[error("{0} is not a test of the project")]
    NoSuchTest(String),
    #[error("pytest finds no tests in {0}")]
    NoTests(RepoPath),
    #[error("{0}, so there is no failure to show")]
    DoesNotFail(String),
    #[error("{0}")]
    NotATestFailure(String),
    #[error("no standalone test could be made to fail as {0} does, so nothing was written")]
    NotReproduced(String),
    #[error("only the engine finds suspected bugs in a source file, and --no-engine turns it off")]
    NeedsEngine,
}

impl AdapterError for CommandError {
    fn blame(&self) -> Blame {
        match self {
            Self::DoesNotFail(_)
            | Self::NotATestFailure(_)
            | Self::NotReproduced(_)
            | Self::NoTests(_)
            | Self::OnlyPython("fix", _) => Blame::Circumstance,
            _ => Blame::Input,
        }
    }

    fn hint(&self) -> Option<String> {
        let text = match self {
            Self::NoTests(_) => {
                "name test files rather than source files, or nothing to fix the whole suite; `testcraft generate` writes tests"
            }
            Self::OnlyPython(..) => {
                "for Go and JS/TS there are `generate`, `verify` and `qa`, and for JS/TS also `map`"
            }
            Self::NotOneModule(_) => "name a file, as in src/shop/cart.py or src/shop/cart.py::Cart",
            Self::NoSuchTest(_) => "name it as pytest does, as in tests/test_cart.py::test_total",
            Self::NotATestFailure(_) => "the test is broken, and shows no bug in the code; try `testcraft fix`",
            Self::NotReproduced(_) => {
                "it may be flaky, need other tests to run first, or do what the sandbox stops; -v says which"
            }
            Self::DoesNotFail(_) | Self::NeedsEngine => return None,
        };
        Some(text.to_owned())
    }
}
