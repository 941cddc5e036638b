//! A fix session as it is stored. These names are the format, so a later version may only add to them.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use testcraft_domain::{
    AttemptOutcome, CodeChanges, ErrorDetails, FileChange, FixAttempt, FixGoal, FixSession, Handover, NewValue, Patch,
    Phase, Place, RepairKind, RepoPath, Side, TestError, TestId, Unfixed, UnfixedKind,
};

use crate::{StoreError, meaning, word};

const SIDES: [(Side, &str); 2] = [(Side::Source, "source"), (Side::Tests, "tests")];
const HANDOVERS: [(Handover, &str); 3] =
    [(Handover::Pending, "pending"), (Handover::Apply, "apply"), (Handover::Branch, "branch")];
const PHASES: [(Phase, &str); 6] = [
    (Phase::Startup, "startup"),
    (Phase::Collection, "collection"),
    (Phase::Setup, "setup"),
    (Phase::Call, "call"),
    (Phase::Subtest, "subtest"),
    (Phase::Teardown, "teardown"),
];
const REPAIRS: [(RepairKind, &str); 6] = [
    (RepairKind::Guess, "guess"),
    (RepairKind::Deprecation, "rot"),
    (RepairKind::StaleReference, "drift"),
    (RepairKind::Bug, "bug"),
    (RepairKind::NewBehavior, "new_behavior"),
    (RepairKind::Authored, "authored"),
];
const UNFIXED_KINDS: [(UnfixedKind, &str); 5] = [
    (UnfixedKind::Review, "review"),
    (UnfixedKind::NotFixed, "not_fixed"),
    (UnfixedKind::Flaky, "flaky"),
    (UnfixedKind::Environment, "environment"),
    (UnfixedKind::NotReproduced, "not_reproduced"),
];

#[derive(Serialize, Deserialize)]
struct StoredFix {
    tests: Vec<TestId>,
    from_log: bool,
    side: Option<String>,
    accepts_new_behavior: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    accepts_plausible: bool,
    handover: String,
    branch: Option<String>,
    errors: Vec<StoredError>,
    attempts: Vec<StoredAttempt>,
    unfixed: Vec<StoredUnfixed>,
}

#[derive(Serialize, Deserialize)]
struct StoredError {
    test: TestId,
    phase: String,
    name: String,
    message: String,
    trace: String,
}

#[derive(Serialize, Deserialize)]
struct StoredAttempt {
    cause: String,
    proposer: String,
    temperature: Option<f64>,
    kind: String,
    explanation: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    caveats: Vec<String>,
    /// The first release did not store this, so its attempts count as changing the source.
    #[serde(default, skip_serializing_if = "Not::not")]
    only_tests: bool,
    /// Path, before and after.
    files: Vec<(RepoPath, Option<String>, Option<String>)>,
    /// Path, line, old and new.
    new_values: Vec<(RepoPath, u32, String, String)>,
    outcome: StoredOutcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOutcome {
    Accepted(usize),
    Held,
    Refused(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
struct StoredUnfixed {
    kind: String,
    tests: Vec<TestId>,
    reason: String,
    hint: Option<String>,
    suspects: Vec<(RepoPath, u32)>,
}

pub(crate) fn to_json(session: &FixSession) -> Result<String, StoreError> {
    let FixSession { goal, errors, attempts, unfixed, branch } = session.clone();
    let error = |TestError { id, phase, details: ErrorDetails { name, message, trace, .. } }| StoredError {
        test: id,
        phase: word(&PHASES, phase).into(),
        name,
        message,
        trace,
    };
    let left = |Unfixed { kind, tests, reason, hint, suspects }| StoredUnfixed {
        kind: word(&UNFIXED_KINDS, kind).into(),
        tests,
        reason,
        hint,
        suspects: suspects.into_iter().map(|place| (place.path, place.line)).collect(),
    };
    Ok(serde_json::to_string(&StoredFix {
        tests: goal.tests,
        from_log: goal.is_from_log,
        side: goal.side.map(|side| word(&SIDES, side).into()),
        accepts_new_behavior: goal.accepts_new_behavior,
        accepts_plausible: goal.accepts_plausible,
        handover: word(&HANDOVERS, goal.handover).into(),
        branch,
        errors: errors.into_iter().map(error).collect(),
        attempts: attempts.into_iter().map(stored_attempt).collect(),
        unfixed: unfixed.into_iter().map(left).collect(),
    })?)
}

pub(crate) fn from_json(text: &str) -> Result<FixSession, StoreError> {
    let stored: StoredFix = serde_json::from_str(text)?;
    let error = |StoredError { test, phase, name, message, trace }| {
        let details = ErrorDetails { name, message, trace, ..ErrorDetails::default() };
        Ok(TestError { id: test, phase: meaning(&PHASES, phase)?, details })
    };
    let left = |StoredUnfixed { kind, tests, reason, hint, suspects }| {
        let suspects = suspects.into_iter().map(|(path, line)| Place { path, line }).collect();
        Ok(Unfixed { kind: meaning(&UNFIXED_KINDS, kind)?, tests, reason, hint, suspects })
    };
    Ok(FixSession {
        goal: FixGoal {
            tests: stored.tests,
            is_from_log: stored.from_log,
            side: stored.side.map(|side| meaning(&SIDES, side)).transpose()?,
            accepts_new_behavior: stored.accepts_new_behavior,
            accepts_plausible: stored.accepts_plausible,
            handover: meaning(&HANDOVERS, stored.handover)?,
        },
        errors: stored.errors.into_iter().map(error).collect::<Result<_, StoreError>>()?,
        attempts: stored.attempts.into_iter().map(attempt).collect::<Result<_, _>>()?,
        unfixed: stored.unfixed.into_iter().map(left).collect::<Result<_, StoreError>>()?,
        branch: stored.branch,
    })
}

fn stored_attempt(attempt: FixAttempt) -> StoredAttempt {
    let FixAttempt { cause, proposer, temperature, changes, changes_source, new_values, outcome } = attempt;
    StoredAttempt {
        cause,
        proposer,
        temperature,
        kind: word(&REPAIRS, changes.kind).into(),
        explanation: changes.explanation,
        caveats: changes.caveats,
        only_tests: !changes_source,
        files: changes.patch.changes.into_iter().map(|file| (file.path, file.before, file.after)).collect(),
        new_values: new_values
            .into_iter()
            .map(|value| (value.place.path, value.place.line, value.old, value.new))
            .collect(),
        outcome: match outcome {
            AttemptOutcome::Accepted { gained } => StoredOutcome::Accepted(gained),
            AttemptOutcome::Held => StoredOutcome::Held,
            AttemptOutcome::Refused(reason) => StoredOutcome::Refused(reason),
            AttemptOutcome::Failed(reason) => StoredOutcome::Failed(reason),
        },
    }
}

fn attempt(stored: StoredAttempt) -> Result<FixAttempt, StoreError> {
    let StoredAttempt {
        cause,
        proposer,
        temperature,
        kind,
        explanation,
        caveats,
        only_tests,
        files,
        new_values,
        outcome,
    } = stored;
    let changes = files.into_iter().map(|(path, before, after)| FileChange { path, before, after }).collect();
    let new_value = |(path, line, old, new)| NewValue { place: Place { path, line }, old, new };
    Ok(FixAttempt {
        cause,
        proposer,
        temperature,
        changes: CodeChanges { kind: meaning(&REPAIRS, kind)?, explanation, caveats, patch: Patch { changes } },
        changes_source: !only_tests,
        new_values: new_values.into_iter().map(new_value).collect(),
        outcome: match outcome {
            StoredOutcome::Accepted(gained) => AttemptOutcome::Accepted { gained },
            StoredOutcome::Held => AttemptOutcome::Held,
            StoredOutcome::Refused(reason) => AttemptOutcome::Refused(reason),
            StoredOutcome::Failed(reason) => AttemptOutcome::Failed(reason),
        },
    })
}
