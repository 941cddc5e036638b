//! A fix session as it is stored. These names are the format, so a later version may only add to them.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use testcraft_domain::{
    AttemptOutcome, ChangedResult, CodeChanges, ErrorDetails, FileChange, FixAttempt, FixGoal, FixSession, NewValue,
    Patch, Place, RepoPath, TestError, TestId, Unfixed,
};

use crate::{StoreError, meaning, word};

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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    untested: Vec<(RepoPath, u32)>,
    /// Input, before and after.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changed_results: Vec<(String, String, String)>,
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
    let error = |TestError { id, phase, details }| {
        let ErrorDetails { name, message, trace, .. } = details;
        StoredError { test: id, phase: word(phase), name, message, trace }
    };
    let left = |Unfixed { kind, tests, reason, hint, suspects }| {
        let suspects = suspects.into_iter().map(|place| (place.path, place.line)).collect();
        StoredUnfixed { kind: word(kind), tests, reason, hint, suspects }
    };
    Ok(serde_json::to_string(&StoredFix {
        tests: goal.tests,
        from_log: goal.is_from_log,
        side: goal.side.map(word),
        accepts_new_behavior: goal.accepts_new_behavior,
        accepts_plausible: goal.accepts_plausible,
        handover: word(goal.handover),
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
        Ok(TestError { id: test, phase: meaning(phase)?, details })
    };
    let left = |StoredUnfixed { kind, tests, reason, hint, suspects }| {
        let suspects = suspects.into_iter().map(|(path, line)| Place { path, line }).collect();
        Ok(Unfixed { kind: meaning(kind)?, tests, reason, hint, suspects })
    };
    Ok(FixSession {
        goal: FixGoal {
            tests: stored.tests,
            is_from_log: stored.from_log,
            side: stored.side.map(meaning).transpose()?,
            accepts_new_behavior: stored.accepts_new_behavior,
            accepts_plausible: stored.accepts_plausible,
            handover: meaning(stored.handover)?,
        },
        errors: stored.errors.into_iter().map(error).collect::<Result<_, StoreError>>()?,
        attempts: stored.attempts.into_iter().map(attempt).collect::<Result<_, _>>()?,
        unfixed: stored.unfixed.into_iter().map(left).collect::<Result<_, StoreError>>()?,
        branch: stored.branch,
    })
}

fn stored_attempt(attempt: FixAttempt) -> StoredAttempt {
    let FixAttempt {
        cause,
        proposer,
        temperature,
        changes,
        changes_source,
        new_values,
        untested,
        changed_results,
        outcome,
    } = attempt;
    let new_value = |NewValue { place, old, new }| (place.path, place.line, old, new);
    StoredAttempt {
        cause,
        proposer,
        temperature,
        kind: word(changes.kind),
        explanation: changes.explanation,
        caveats: changes.caveats,
        only_tests: !changes_source,
        files: changes.patch.changes.into_iter().map(|file| (file.path, file.before, file.after)).collect(),
        new_values: new_values.into_iter().map(new_value).collect(),
        untested: untested.into_iter().map(|place| (place.path, place.line)).collect(),
        changed_results: changed_results
            .into_iter()
            .map(|result| (result.input, result.before, result.after))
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
    let StoredAttempt { kind, explanation, caveats, files, .. } = stored;
    let changes = files.into_iter().map(|(path, before, after)| FileChange { path, before, after }).collect();
    let new_value = |(path, line, old, new)| NewValue { place: Place { path, line }, old, new };
    let changed_result = |(input, before, after)| ChangedResult { input, before, after };
    Ok(FixAttempt {
        cause: stored.cause,
        proposer: stored.proposer,
        temperature: stored.temperature,
        changes: CodeChanges { kind: meaning(kind)?, explanation, caveats, patch: Patch { changes } },
        changes_source: !stored.only_tests,
        new_values: stored.new_values.into_iter().map(new_value).collect(),
        untested: stored.untested.into_iter().map(|(path, line)| Place { path, line }).collect(),
        changed_results: stored.changed_results.into_iter().map(changed_result).collect(),
        outcome: match stored.outcome {
            StoredOutcome::Accepted(gained) => AttemptOutcome::Accepted { gained },
            StoredOutcome::Held => AttemptOutcome::Held,
            StoredOutcome::Refused(reason) => AttemptOutcome::Refused(reason),
            StoredOutcome::Failed(reason) => AttemptOutcome::Failed(reason),
        },
    })
}
