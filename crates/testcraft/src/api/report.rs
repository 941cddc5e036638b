//! The reports that flows return.

use std::path::PathBuf;

use serde::Serialize;
use testcraft_application::verify::TestFinding;
use testcraft_application::{Session, SessionState};
use testcraft_domain::{
    self as domain, Delivery, FileCoverage, GateStatus, ModuleOutcome, ModuleReport, Patch, QaGate, Ratio, Rejection,
    RepoPath,
};
use testcraft_git::unified_diff;
use testcraft_python::fix::Fixed;

use crate::Status;

/// The result of a flow that ran, whether or not it met its goal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report<Details = ()> {
    /// What the command would exit with.
    pub status: Status,
    /// What was written, left pending or previewed.
    pub changes: Vec<Change>,
    /// What callers of this flow most often need.
    pub details: Details,
    /// The full result, as the versioned document that the command prints with `--json`.
    pub json: String,
}

/// A change to the user's files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The id for [`undo`](crate::Testcraft::undo) and [`resume`](crate::Testcraft::resume). A preview has none.
    pub session: Option<SessionId>,
    /// What has become of it.
    pub state: ChangeState,
    /// How far it may be trusted.
    pub standing: Standing,
    /// The changed files, relative to the repository's root.
    pub files: Vec<PathBuf>,
    /// The diff, in the form that `git apply` takes.
    pub diff: String,
}

/// The number by which `testcraft sessions` lists a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub i64);

/// What has become of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeState {
    /// It is in the user's files.
    Written,
    /// It awaits consent.
    Pending,
    /// It is what a dry run would have done.
    Previewed,
    /// It is on a branch of its own.
    Committed,
    /// It was cut short, and can be resumed.
    Unfinished,
    /// It was undone, rejected or rolled back, or came to nothing.
    Dropped,
}

/// How far a [`Change`] may be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It was run, and passed every gate.
    Verified,
    /// It is a test that is meant to fail, and does so for the stated reason.
    Reproduces,
    /// It has not been verified.
    Unverified,
}

/// The result of `generate` or `scaffold`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Modules {
    /// Each module that was examined.
    pub modules: Vec<Module>,
}

/// The result of `verify`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdicts {
    /// The verdict on each row of each test.
    pub tests: Vec<Test>,
}

/// The result of `manual_fix`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bugs {
    /// The note on each bug, in Markdown.
    pub notes: Vec<String>,
}

/// The result of `plan`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Steps {
    /// A description of each planned test.
    pub steps: Vec<String>,
}

/// The result of `qa`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gates {
    /// The gates of each project and language.
    pub gates: Vec<Gate>,
}

/// What `generate` or `scaffold` did for one source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The path, relative to the repository's root.
    pub path: PathBuf,
    /// Where its new tests are, if it got any.
    pub test_file: Option<PathBuf>,
    /// How many new tests it got.
    pub tests: usize,
    /// The branches that its new and existing tests cover.
    pub branches: Option<Share>,
    /// The mutants that its new and existing tests kill.
    pub faults: Option<Share>,
    /// Proposed tests that a gate rejected.
    pub rejected: Vec<Test>,
    /// Why it could get no tests.
    pub problem: Option<String>,
}

/// A count out of a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Share {
    /// How many branches are covered, or mutants killed.
    pub count: usize,
    /// How many there are in all.
    pub total: usize,
}

/// A test that the gates have judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Test {
    /// The test's id, as its runner names it.
    pub id: String,
    /// The reasons for rejecting it, each as `gate: reason`. An accepted test has none.
    pub reasons: Vec<String>,
}

/// The result of `fix`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repairs {
    /// One line for each repair.
    pub explanations: Vec<String>,
    /// Whether passing tests are the only evidence for some repair, so that a person should read it.
    pub is_only_plausible: bool,
    /// How many tests pass with the repairs.
    pub passing: usize,
    /// The tests that are not repaired, each with the reason.
    pub unfixed: Vec<Test>,
}

/// One gate of `qa`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gate {
    /// The gate's name, such as `lines`.
    pub name: String,
    /// The language or the project that it is about.
    pub scope: String,
    /// Whether it passed.
    pub state: GateState,
    /// What was measured.
    pub reason: String,
}

/// The result of a [`Gate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateState {
    /// The gate passed.
    Passed,
    /// The gate failed.
    Failed,
    /// There is nothing for it to judge.
    NotApplicable,
    /// It could not be judged, which fails the run.
    NotMeasured,
}

pub(super) fn paths(paths: Vec<RepoPath>) -> Vec<PathBuf> {
    paths.iter().map(|path| path.as_str().into()).collect()
}

impl Report {
    pub(super) fn new(status: Status, document: &impl Serialize) -> Self {
        // Serialising cannot fail, since the documents are testcraft's own and have only string keys.
        let json = serde_json::to_string_pretty(document).unwrap_or_default();
        Self { status, changes: Vec::new(), details: (), json }
    }

    pub(super) fn with_changes(self, changes: impl IntoIterator<Item = Change>) -> Self {
        Self { changes: changes.into_iter().collect(), ..self }
    }

    pub(super) fn with_details<Details>(self, details: Details) -> Report<Details> {
        Report { status: self.status, changes: self.changes, details, json: self.json }
    }
}

impl Change {
    pub(super) fn new(session: Option<(i64, SessionState)>, standing: domain::Standing, patch: &Patch) -> Self {
        let state = match session.map(|(_, state)| state) {
            None => ChangeState::Previewed,
            Some(SessionState::Applied) => ChangeState::Written,
            Some(SessionState::Pending) => ChangeState::Pending,
            Some(SessionState::Committed) => ChangeState::Committed,
            Some(SessionState::Unfinished) => ChangeState::Unfinished,
            Some(SessionState::Undone | SessionState::Fruitless | SessionState::RolledBack) => ChangeState::Dropped,
        };
        let standing = match standing {
            domain::Standing::Verified => Standing::Verified,
            domain::Standing::Reproduces => Standing::Reproduces,
            domain::Standing::Unverified => Standing::Unverified,
        };
        let session = session.map(|(id, _)| SessionId(id));
        Self { session, state, standing, files: paths(patch.paths()), diff: unified_diff(patch) }
    }

    pub(super) fn of_session(session: &Session) -> Self {
        Self::new(Some((session.id, session.state)), session.standing, &session.patch)
    }

    pub(super) fn of_delivery(
        Delivery { applied, pending, previewed }: &Delivery,
        standing: domain::Standing,
    ) -> Vec<Self> {
        let recorded = [(applied, SessionState::Applied), (pending, SessionState::Pending)].into_iter();
        let recorded =
            recorded.filter_map(|(part, state)| part.as_ref().map(|(id, patch)| (Some((*id, state)), patch)));
        let all = recorded.chain(previewed.iter().map(|patch| (None, patch))).filter(|(_, patch)| !patch.is_empty());
        all.map(|(session, patch)| Self::new(session, standing, patch)).collect()
    }
}

impl Module {
    pub(super) fn of(report: &ModuleReport) -> Self {
        let written = if let ModuleOutcome::Written(written) = &report.outcome { Some(written) } else { None };
        let share = |ratio: Ratio| Share { count: ratio.covered, total: ratio.total };
        let rejected =
            |rejection: &Rejection| Test { id: rejection.test.clone(), reasons: vec![rejection.to_string()] };
        Self {
            path: report.module.path.as_str().into(),
            test_file: written.map(|written| written.file.as_str().into()),
            tests: written.map_or(0, |written| written.tests),
            branches: report.after.as_ref().or(report.before.as_ref()).map(FileCoverage::branches).map(share),
            faults: report.mutants.map(share),
            rejected: report.rejections.iter().map(rejected).collect(),
            problem: report.error().map(ToString::to_string),
        }
    }
}

impl Test {
    pub(super) fn of(test: &TestFinding) -> Self {
        Self { id: test.id.to_string(), reasons: test.rejections.iter().map(ToString::to_string).collect() }
    }
}

impl Repairs {
    pub(super) fn of(Fixed { fix, passing, .. }: &Fixed) -> Self {
        let unfixed = fix.unfixed.iter().flat_map(|left| {
            let reason = format!("{}: {}", left.kind.label(), left.reason);
            left.tests.iter().map(move |id| Test { id: id.to_string(), reasons: vec![reason.clone()] })
        });
        Self {
            explanations: fix.repairs().map(|repair| repair.changes.explanation.clone()).collect(),
            is_only_plausible: fix.repairs().any(|repair| repair.changes.is_only_plausible()),
            passing: *passing,
            unfixed: unfixed.collect(),
        }
    }
}

impl Gate {
    pub(super) fn of(QaGate { gate, scope, status, reason }: &QaGate) -> Self {
        let state = match status {
            GateStatus::Passed => GateState::Passed,
            GateStatus::Failed => GateState::Failed,
            GateStatus::NotApplicable => GateState::NotApplicable,
            GateStatus::NotMeasured => GateState::NotMeasured,
        };
        Self { name: (*gate).to_owned(), scope: scope.clone(), state, reason: reason.clone() }
    }
}
