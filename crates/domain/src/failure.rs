//! Failing tests, as pytest or a log tells of them.

use serde::Deserialize;

use crate::{RepoPath, TestId};

const LONGEST_SUMMARY: usize = 200;

/// One thing that makes a suite red.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct TestError {
    /// A test; or the file that cannot be collected, or the `conftest.py` that cannot be loaded.
    pub id: TestId,
    pub phase: Phase,
    pub details: ErrorDetails,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Startup,
    Collection,
    Setup,
    Call,
    Subtest,
    Teardown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct ErrorDetails {
    /// The exception's class, without its module.
    pub name: String,
    /// All of its lines.
    pub message: String,
    /// Those in the project's files, outermost first. A syntax error ends with its own place.
    pub frames: Vec<Frame>,
    /// The dotted name of the module that raised it, where that is none of the project's.
    pub raised_in: Option<String>,
    /// The exception that it was raised from, or while handling.
    pub cause: Option<Box<ErrorDetails>>,
    /// The sides of the `==` that failed, as `repr` gives them and in the order written.
    pub compared: Option<(String, String)>,
    /// As pytest prints it with `--tb=short`.
    pub trace: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Frame {
    pub path: RepoPath,
    pub line: u32,
    /// `<module>` at the top of a file.
    pub function: String,
}

impl TestError {
    /// As opposed to a whole file, or pytest's start.
    pub fn is_of_one_test(&self) -> bool {
        !matches!(self.phase, Phase::Startup | Phase::Collection)
    }

    /// On one short line.
    pub fn summary(&self) -> String {
        let ErrorDetails { name, message, .. } = &self.details;
        let first = message.lines().next().unwrap_or_default();
        let short: String = first.chars().take(LONGEST_SUMMARY).collect();
        let separator = if name.is_empty() || short.is_empty() { "" } else { ": " };
        format!("{name}{separator}{short}{}", if short.len() < first.len() { "..." } else { "" })
    }
}
