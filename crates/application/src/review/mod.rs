//! `review`: what awaits a person's word, one change at a time.

mod decision;
mod judging;
mod ledger;
mod listing;
mod test_file;

use std::ops::RangeInclusive;
use std::time::Duration;

use testcraft_domain::{FileChange, FixSession, GateReport, Patch, RepoPath, SessionId, Standing, TestPlan};
use testcraft_feature::Progress;

pub use self::decision::{Choice, Decision, carry_out, decide};
pub use self::judging::{Editable, Judged, editable, judge_edit};
pub use self::listing::pending;
use crate::{Guidance, Ports, Selection, Workshop};

#[derive(Clone, Debug)]
pub struct Pending {
    pub matter: Matter,
    /// It may hold other changes too. A test plan has none, being a file in testcraft's own folder.
    pub session: Option<SessionId>,
    /// A test file comes before the files that go with it.
    pub patch: Patch,
    pub standing: Standing,
    pub aged: Option<Aged>,
}

#[derive(Clone, Debug)]
pub enum Matter {
    /// One test file, and the tests that it gains.
    Tests {
        proof: GateReport,
        tests: Vec<NewTest>,
    },
    Fix(Box<FixSession>),
    /// A failing test, and its note.
    Bug,
    Feature(Box<Progress>),
    /// Or why the file is none.
    TestPlan(Result<TestPlan, String>),
    /// Skeletons and settings, in which there is nothing to judge.
    Files,
}

#[derive(Clone, Debug)]
pub struct NewTest {
    pub name: String,
    /// In the file as it would be.
    pub lines: RangeInclusive<u32>,
}

/// What has happened to the project since the change was judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aged {
    /// It can no longer be written, for this reason.
    Refused(String),
    /// The code under test is not what it was, so the tests are judged again before they are written.
    SourceChanged(RepoPath),
}

/// What it takes to judge a change again.
#[derive(Clone, Copy)]
pub struct Reviewer<'a> {
    pub ports: &'a Ports<'a>,
    pub workshop: &'a dyn Workshop,
    /// Its targets do not count.
    pub selection: &'a Selection,
    pub guidance: &'a Guidance,
    pub budget: Duration,
    pub jobs: usize,
}

impl Pending {
    pub fn tests(&self) -> &[NewTest] {
        if let Matter::Tests { tests, .. } = &self.matter { tests } else { &[] }
    }

    /// The test file, the test plan, or the first file of anything else.
    pub fn file(&self) -> Option<&FileChange> {
        self.patch.changes.first()
    }
}

fn text_of(file: &FileChange) -> &str {
    file.after.as_deref().unwrap_or_default()
}
