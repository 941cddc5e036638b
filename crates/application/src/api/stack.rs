//! What the flow needs of a project's language and test runner, whichever they are.

use std::collections::BTreeMap;
use std::time::Duration;

use testcraft_api::Harness;
use testcraft_domain::{FileChange, ModuleError, RepoPath, Report, Verdict, Violation};

use super::discovery::Service;
use crate::{Error, Scratch};

const TIME_TO_START: Duration = Duration::from_secs(90);
const TIME_FOR_A_TEST: Duration = Duration::from_secs(1);

pub(super) trait Stack {
    fn scratch(&self) -> &dyn Scratch;
    /// Where the service's tests could go. Each attempt gives another name.
    fn path(&self, service: &Service, attempt: usize) -> RepoPath;
    /// For tests in `file`, which holds `kept` already.
    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error>;
    /// Runs the tests of `file`, which is in the copy. Each of two reruns has a machine of its own.
    fn run(&self, file: &RepoPath, names: &[String], rerun: Option<usize>) -> Result<Results, Error>;
    fn format(&self, service: &Service, file: &RepoPath, source: &str) -> Result<String, Error>;
    fn imports(&self, service: &Service, source: &str) -> Verdict;
    /// Runs the project's suite with `others` and `file`. Gives the results of that file, and what was lost.
    fn whole_suite(&self, others: &[FileChange], file: &FileChange) -> Result<(Results, Option<String>), Error>;
    /// A file that the tests need beside their own.
    fn bootstrap(&self) -> Option<FileChange>;
    fn describe(&self, report: &mut Report);

    /// With its tests named as the project's runner wants them.
    fn with_project_names(&self, source: &str) -> String {
        source.to_owned()
    }

    /// `run`, with the file in the copy for just that long.
    fn try_out(&self, file: &RepoPath, source: &str, names: &[String], rerun: Option<usize>) -> Result<Results, Error> {
        tracing::debug!("trying {file}:\n{source}");
        self.scratch().put(file, Some(&self.with_project_names(source)))?;
        let results = self.run(file, names, rerun)?;
        self.scratch().restore(file)?;
        Ok(results)
    }
}

#[derive(Default)]
pub(super) struct Results {
    /// Why no test of the file could run.
    pub(super) obstacle: Option<ModuleError>,
    /// By name, without the file or the package.
    pub(super) tests: BTreeMap<String, Ran>,
    /// What a probe has recorded, one answer a line.
    pub(super) answers: String,
    /// What a probe in Go or JS/TS was seen to try, by the number of the case.
    pub(super) violations: BTreeMap<usize, Violation>,
}

#[derive(Clone)]
pub(super) enum Ran {
    Passed,
    Failed {
        message: String,
        by_assertion: bool,
    },
    Blocked(Violation),
    /// Such as "leaves a thread running".
    Leaves(String),
}

impl Ran {
    pub(super) fn complaint(&self) -> Option<String> {
        match self {
            Self::Passed => None,
            Self::Failed { message, .. } => Some(message.clone()),
            Self::Blocked(Violation { what, .. }) | Self::Leaves(what) => Some(format!("it {what}")),
        }
    }
}

pub(super) fn time_for(names: &[String]) -> Duration {
    TIME_TO_START + TIME_FOR_A_TEST * names.len() as u32
}
