//! Test failures, as pytest or a log reports them.

use serde::{Deserialize, Serialize};

use crate::{RepoPath, TestId};

const LONGEST_SUMMARY: usize = 200;

/// One failure in a test suite.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct TestError {
    /// The test, the file that cannot be collected, or the `conftest.py` that cannot be loaded.
    pub id: TestId,
    pub phase: Phase,
    pub details: ErrorDetails,
}

/// The phase of a pytest run in which a failure occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Startup,
    Collection,
    Setup,
    Call,
    Subtest,
    Teardown,
}

/// The exception behind a failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct ErrorDetails {
    /// The exception's class, without its module.
    pub name: String,
    /// The full message, which may have several lines.
    pub message: String,
    /// The frames in the project's files, outermost first. For a syntax error, the last is the error's location.
    pub frames: Vec<Frame>,
    /// The dotted name of the module that raised it, if that is outside the project.
    pub raised_in: Option<String>,
    /// The exception that it was raised from, or while handling.
    pub cause: Option<Box<ErrorDetails>>,
    /// The sides of the `==` that failed, as `repr` gives them and in the order written.
    pub compared: Option<(String, String)>,
    /// The expression that failed in the last frame. Python tells it from 3.11 on.
    pub expression: Option<String>,
    /// What the installed package has in place of a name that the error misses.
    pub lookup: PackageLookup,
    /// The traceback, as pytest prints it with `--tb=short`.
    pub trace: String,
}

/// What was read from an installed package about a name that it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct PackageLookup {
    /// Where the package has that name now, as `module` or `module:name`, likeliest first.
    pub homes: Vec<String>,
    /// The names that the module, the object or the function's signature has.
    pub names: Vec<String>,
    /// Those of them that a docstring names as the successor.
    pub documented: Vec<String>,
}

/// One frame of a traceback.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Frame {
    pub path: RepoPath,
    pub line: u32,
    /// The function's name, or `<module>` for top-level code.
    pub function: String,
}

impl TestError {
    /// Whether a single test failed, rather than a whole file or pytest's start-up.
    pub fn is_of_one_test(&self) -> bool {
        !matches!(self.phase, Phase::Startup | Phase::Collection)
    }

    /// Returns the exception's name and message on one short line.
    pub fn summary(&self) -> String {
        let ErrorDetails { name, message, .. } = &self.details;
        let first = message.lines().next().unwrap_or_default();
        let short: String = first.chars().take(LONGEST_SUMMARY).collect();
        let separator = if name.is_empty() || short.is_empty() { "" } else { ": " };
        format!("{name}{separator}{short}{}", if short.len() < first.len() { "..." } else { "" })
    }
}
