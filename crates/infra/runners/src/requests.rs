//! The inputs and results of running a test tool.

use std::collections::BTreeMap;
use std::time::Duration;

use testcraft_domain::{Machine, Module, QaProject, RepoPath, Shard, SuiteRun, Violation};

/// A request to run one project's suite.
#[derive(Clone, Copy)]
pub(crate) struct SuiteOrder<'a> {
    pub(crate) project: &'a QaProject,
    /// The source files to measure, whether or not a test loads them.
    pub(crate) sources: &'a [&'a RepoPath],
    /// For Python, those files' modules.
    pub(crate) modules: &'a [&'a Module],
    /// The folders inside it of other projects with the same runner.
    pub(crate) nested: &'a [RepoPath],
    /// The files or packages to run again, without coverage. An empty list means the whole suite.
    pub(crate) units: &'a [String],
    pub(crate) shard: Option<Shard>,
    pub(crate) limit: Duration,
}

/// The variables, input and limits of one run in the sandbox.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub variables: Vec<(&'static str, String)>,
    pub input: String,
    pub limit: Duration,
    /// Whether the tests are new, in which case they are watched and see nothing private.
    pub is_judged: bool,
    /// The simulated machine to run on, or `None` for the user's own.
    pub machine: Option<&'static Machine>,
}

/// The results of a run in the sandbox, and what it printed.
#[derive(Clone, Debug, Default)]
pub struct RunOutput {
    pub run: SuiteRun,
    /// What was printed, on either stream.
    pub lines: Vec<String>,
    pub ran_out_of_time: bool,
    /// What a probe of an HTTP application has written to the file that `TESTCRAFT_ANSWERS` names.
    pub answers: String,
    /// The blocked actions of judged tests, by the number of the [`Mark`](testcraft_domain::Mark).
    pub violations: BTreeMap<u32, Vec<Violation>>,
}

impl RunOptions {
    pub fn within(limit: Duration) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn judged(limit: Duration, machine: Option<&'static Machine>) -> Self {
        Self { is_judged: true, machine, ..Self::within(limit) }
    }

    pub fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }
}
