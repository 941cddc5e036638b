//! What a language remembers of its suite, so that only the tests which a change can reach have to run.

use std::collections::BTreeMap;

use testcraft_domain::{FileChange, FileCoverage, Lines, RepoPath, TestId, TestRun};

use crate::Error;

/// Knows what each existing test runs.
pub trait TestImpact: Send + Sync {
    /// What the existing tests cover of these source files.
    fn coverage(&self, files: &[RepoPath]) -> Result<BTreeMap<RepoPath, FileCoverage>, Error>;

    /// The passing tests that run any of the file, quickest first.
    fn tests_running(&self, file: &RepoPath) -> Vec<TestId>;

    /// The tests that a change to these lines could affect, quickest first. Some of them may fail as it is.
    fn tests_noticing(&self, file: &RepoPath, lines: &Lines) -> Vec<TestId>;

    /// The part of the suite that these new files could harm.
    fn part_for(&self, files: &[&FileChange], leaves_state: bool) -> Result<SuitePart, Error>;
}

/// The existing tests that run beside new ones.
#[derive(Default)]
pub struct SuitePart {
    /// How they fare without the new ones. Its deselected tests are only collected.
    pub expected: TestRun,
    /// The files or folders to collect besides the new files. `None` is the whole suite.
    pub scope: Option<Vec<RepoPath>>,
    /// As in [`crate::RunRequest`].
    pub deselected: Vec<TestId>,
}
