//! What checking or running a plan finds.

use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;

use super::Severity;

/// Something wrong with a well-formed plan, found by simulating it or by running it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    /// The id of the task to blame.
    pub task: String,
    /// For scripts, such as `missing_export`.
    pub kind: String,
    pub message: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    /// A line each, such as the code in question or what a command printed.
    pub evidence: Vec<String>,
    pub hint: Option<String>,
}

/// Whether what a probe looks for is there, and what it saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observed {
    pub is_there: bool,
    pub evidence: Vec<String>,
}

impl Observed {
    pub fn that(is_there: bool, evidence: String) -> Self {
        Self { is_there, evidence: vec![evidence] }
    }
}

impl Finding {
    pub const CHECK_FAILED: &str = "check_failed";

    pub fn new(severity: Severity, task: &str, kind: &'static str, message: String) -> Self {
        Self { severity, task: task.to_owned(), kind: kind.to_owned(), message, ..Self::default() }
    }
}
