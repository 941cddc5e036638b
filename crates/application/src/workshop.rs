//! The port to Go's and JavaScript's tools, for tests that nobody has run yet.

use std::path::Path;
use std::time::Duration;

use testcraft_domain::{QaProject, RepoPath, SuiteRun};

use crate::Error;

/// Far from each other, and one of them off the full hour. Node.js and Go both know them by name.
pub(crate) const ZONES: [&str; 2] = ["Pacific/Kiritimati", "America/St_Johns"];

/// Everything runs in a scratch copy, and in the sandbox.
pub trait Workshop: Sync {
    /// Gives the copy what was installed for the project, without letting it change that.
    fn equip(&self, place: &Workplace) -> Result<(), Error>;
    /// With the project's own runner. `units` are test files, or the folders of Go packages; none means all. A Go test
    /// is named `PACKAGE::TestName`, and any other `FILE::its titles`.
    fn run(&self, place: &Workplace, units: &[RepoPath], order: &Errand) -> Result<Logged, Error>;
    /// Compiles a Go package with its tests, so that they can be run many times. It fails with the compiler's words.
    fn compile(&self, place: &Workplace, package: &RepoPath) -> Result<Result<Box<dyn Compiled + '_>, String>, Error>;
    /// As gofmt or the project's Prettier would leave it; unchanged if there is neither.
    fn format(&self, place: &Workplace, file: &RepoPath, source: &str) -> Result<String, Error>;
}

pub trait Compiled {
    /// `pattern` is that of `go test -run`. Each subtest has a result of its own, named `TestName/subtest`.
    fn run(&self, pattern: &str, order: &Errand) -> Result<Logged, Error>;
}

#[derive(Clone, Copy, Debug)]
pub struct Workplace<'a> {
    pub copy: &'a Path,
    pub project: &'a QaProject,
}

#[derive(Clone, Debug, Default)]
pub struct Errand {
    pub variables: Vec<(&'static str, String)>,
    pub input: String,
    pub limit: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub run: SuiteRun,
    /// What was printed, on either stream.
    pub lines: Vec<String>,
    pub ran_out_of_time: bool,
}

impl Errand {
    pub(crate) fn within(limit: Duration) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }
}
