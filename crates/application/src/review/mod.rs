//! `review`: lets a person accept, reject or edit the pending changes, one at a time.

mod decision;
mod judging;
mod listing;
mod store;
mod test_file;

use std::time::Duration;

use testcraft_domain::{FileChange, FixSession, GateReport, Patch, RepoPath, SessionId, Standing, TestPlan, Verdict};
use testcraft_feature::Progress;

pub use self::decision::{Choice, Decision, carry_out, decide};
pub use self::judging::{Editable, Judged, editable, judge_edit};
pub use self::listing::pending;
use crate::{Error, Guidance, LanguageAdapter, Ports, Selection, TestSpan};

/// One change that awaits a decision.
#[derive(Clone, Debug)]
pub struct Pending {
    pub kind: ChangeKind,
    /// The session that holds it, perhaps with other changes. A test plan has none, being a file in testcraft's folder.
    pub session: Option<SessionId>,
    /// The files to write. A test file comes before the files that go with it.
    pub patch: Patch,
    pub standing: Standing,
    pub stale: Option<Stale>,
}

/// What a pending change is, with what its flow knows about it.
#[derive(Clone, Debug)]
pub enum ChangeKind {
    /// One test file, and the tests that it gains.
    Tests {
        gate_report: GateReport,
        tests: Vec<TestSpan>,
    },
    Fix(Box<FixSession>),
    /// A failing test, and its note.
    Bug,
    Feature(Box<Progress>),
    /// A test plan, or why the file cannot be read as one.
    TestPlan(Result<TestPlan, String>),
    /// Skeletons and settings, in which there is nothing to judge.
    Files,
}

/// What has happened to the project since the change was judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stale {
    /// It can no longer be written, for this reason.
    Refused(String),
    /// The code under test is not what it was, so the tests are judged again before they are written.
    SourceChanged(RepoPath),
}

/// The ports and settings needed to judge a change again.
#[derive(Clone, Copy)]
pub struct Reviewer<'a> {
    pub ports: &'a Ports<'a>,
    pub languages: &'a [&'a dyn LanguageAdapter],
    pub repairs: &'a dyn RepairJudge,
    /// The user's settings. Its targets are ignored.
    pub selection: &'a Selection,
    pub guidance: &'a Guidance,
    pub budget: Duration,
    pub jobs: usize,
}

/// Judges a person's edit of a change that `fix` or `manual-fix` made.
pub trait RepairJudge {
    /// Tries `patch` in place of the repairs of `earlier`. Returns the new session, and the objections to it.
    fn judge_repair(
        &self,
        reviewer: Reviewer,
        earlier: &FixSession,
        patch: &Patch,
    ) -> Result<(FixSession, Vec<String>), Error>;

    /// Runs a test that is meant to fail. It must fail as `earlier` does or, if there is no earlier version, as its
    /// note says.
    fn judge_reproduction(
        &self,
        reviewer: Reviewer,
        test: &FileChange,
        earlier: Option<&str>,
        note: &str,
    ) -> Result<Vec<Verdict>, Error>;
}

impl Pending {
    pub fn tests(&self) -> &[TestSpan] {
        if let ChangeKind::Tests { tests, .. } = &self.kind { tests } else { &[] }
    }

    /// The test file, the test plan, or the first file of anything else.
    pub fn file(&self) -> Option<&FileChange> {
        self.patch.changes.first()
    }
}

fn text_of(file: &FileChange) -> &str {
    file.after.as_deref().unwrap_or_default()
}
