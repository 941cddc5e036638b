use super::Severity;
use crate::RepoPath;

/// Something wrong with a plan that is well formed, found by playing it or by running it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// The id of the task to blame.
    pub task: String,
    /// For scripts, such as `missing_export`.
    pub kind: &'static str,
    pub message: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    /// A line each, such as the code in question or what a command printed.
    pub evidence: Vec<String>,
    pub hint: Option<String>,
}

impl Finding {
    pub fn new(severity: Severity, task: &str, kind: &'static str, message: String) -> Self {
        Self {
            severity,
            task: task.to_owned(),
            kind,
            message,
            path: None,
            line: None,
            evidence: Vec::new(),
            hint: None,
        }
    }
}
