//! The port to Go's and JavaScript's tools, for tests that nobody has run yet.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use testcraft_domain::{LocalSettings, Machine, QaProject, RepoPath, SuiteRun, Violation};

use crate::{Error, Scratch};

/// Everything runs in a scratch copy, and in the sandbox.
pub trait Workshop: Sync {
    /// Gives the copy what was installed for the project, without letting it change that.
    fn equip(&self, place: &ProjectCopy) -> Result<(), Error>;
    /// With the project's own runner. `units` are test files, or the folders of Go packages; none means all. A Go test
    /// is named `PACKAGE::TestName`, and any other `FILE::its titles`.
    fn run(&self, place: &ProjectCopy, units: &[RepoPath], order: &RunOptions) -> Result<Logged, Error>;
    /// Compiles a Go package with its tests, so that they can be run many times. It fails with the compiler's words.
    /// The program has the date of `machine`.
    fn compile(
        &self,
        place: &ProjectCopy,
        package: &RepoPath,
        machine: Option<&Machine>,
    ) -> Result<Result<Box<dyn Compiled + '_>, String>, Error>;
    /// As gofmt or the project's Prettier would leave it; unchanged if there is neither.
    fn format(&self, place: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error>;
}

pub trait Compiled {
    /// `pattern` is that of `go test -run`. Each subtest has a result of its own, named `TestName/subtest`.
    fn run(&self, pattern: &str, order: &RunOptions) -> Result<Logged, Error>;
}

#[derive(Clone, Debug)]
pub struct ProjectCopy<'a> {
    pub copy: PathBuf,
    pub settings: LocalSettings,
    pub stand_ins: Vec<RepoPath>,
    pub project: &'a QaProject,
}

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub variables: Vec<(&'static str, String)>,
    pub input: String,
    pub limit: Duration,
    /// The tests are new, so they are watched and see nothing private.
    pub is_judged: bool,
    /// None is the user's own.
    pub machine: Option<&'static Machine>,
}

#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub run: SuiteRun,
    /// What was printed, on either stream.
    pub lines: Vec<String>,
    pub ran_out_of_time: bool,
    /// What a probe of an HTTP application has written to the file that `TESTCRAFT_ANSWERS` names.
    pub answers: String,
    /// What judged tests tried that they may not, by the number of the [`Mark`](testcraft_domain::Mark).
    pub violations: BTreeMap<u32, Vec<Violation>>,
}

impl<'a> ProjectCopy<'a> {
    pub(crate) fn of(scratch: &dyn Scratch, project: &'a QaProject) -> Self {
        Self { copy: scratch.path().to_owned(), settings: scratch.settings(), stand_ins: scratch.stand_ins(), project }
    }

    /// The same project in the twin that has these settings, with its packages.
    pub(crate) fn in_twin(
        &self,
        workshop: &dyn Workshop,
        scratch: &dyn Scratch,
        settings: LocalSettings,
    ) -> Result<Self, Error> {
        let twin = Self { copy: scratch.twin(settings)?, settings, ..self.clone() };
        workshop.equip(&twin).map(|()| twin)
    }
}

impl RunOptions {
    pub(crate) fn within(limit: Duration) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn judged(limit: Duration, machine: Option<&'static Machine>) -> Self {
        Self { is_judged: true, machine, ..Self::within(limit) }
    }

    pub(crate) fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }
}
