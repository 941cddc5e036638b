//! A fix session: what failed, what was tried, and what is left.

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::{Patch, Place, TestError, TestId, count};

/// The cause of an attempt that repeats a proven repair where no test runs.
pub const UNTESTED_CAUSE: &str = "the same cause, where no test runs";
const MAX_SHOWN_PLACES: usize = 5;

/// The stored record of one run of `fix`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FixSession {
    pub goal: FixGoal,
    /// The failures, as they were before any repair.
    pub errors: Vec<TestError>,
    /// The attempts, oldest first. Each accepted one builds on those before it.
    pub attempts: Vec<FixAttempt>,
    /// The failures that remain. It is empty until the session has ended.
    pub unfixed: Vec<Unfixed>,
    pub branch: Option<String>,
}

/// What the user asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FixGoal {
    /// The folders, files and tests to fix.
    pub tests: Vec<TestId>,
    /// Whether the tests come from a log, in which case some may not fail here.
    pub is_from_log: bool,
    /// The only side that may be changed.
    pub side: Option<Side>,
    pub accepts_new_behavior: bool,
    /// Whether plausible edits to the source may be written without asking.
    pub accepts_plausible: bool,
    pub handover: Handover,
}

/// The part of a project that a repair changes: its source or its tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Source,
    Tests,
}

/// How accepted repairs are delivered: left pending, written, or committed to a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    #[default]
    Pending,
    Apply,
    Branch,
}

/// One proposed repair, and what became of it.
#[derive(Clone, Debug, PartialEq)]
pub struct FixAttempt {
    /// The common cause of the failures that it targets.
    pub cause: String,
    /// "rules", "search", or the name of a model or an agent.
    pub proposer: String,
    pub temperature: Option<f64>,
    pub changes: CodeChanges,
    /// Whether it changes source code, and not only tests and their settings.
    pub changes_source: bool,
    pub new_values: Vec<NewValue>,
    /// The places in the source that a rule has changed and that no test runs.
    pub untested: Vec<Place>,
    /// Other inputs whose result a small edit changes.
    pub changed_results: Vec<ChangedResult>,
    pub outcome: AttemptOutcome,
}

/// A proposed repair: a patch with its explanation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeChanges {
    pub kind: RepairKind,
    /// What the repair does, in one line.
    pub explanation: String,
    /// How a rule's new code may differ from the old, on inputs that the tests do not try.
    pub caveats: Vec<String>,
    pub patch: Patch,
}

/// The kind of a repair. `Deprecation` replaces a deprecated API, and `StaleReference` updates a stale reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairKind {
    #[serde(rename = "rot")]
    Deprecation,
    #[serde(rename = "drift")]
    StaleReference,
    /// Replaces a stale reference with a name that is merely similar.
    Guess,
    Bug,
    NewBehavior,
    /// Written by a model or an agent.
    Authored,
}

/// An expected value that a patch changes.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{place} expects {old}, gets {new}")]
pub struct NewValue {
    pub place: Place,
    pub old: String,
    pub new: String,
}

/// An input on which the code behaves differently after an edit.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{input} gave {before}, and now gives {after}")]
pub struct ChangedResult {
    /// One line of Python.
    pub input: String,
    /// A value, or the class of an exception.
    pub before: String,
    pub after: String,
}

/// What became of a repair attempt.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum AttemptOutcome {
    /// The repair was kept, and `gained` more tests pass. With 0, it only uncovered the next failure.
    #[display("accepted, with {gained} more passing")]
    Accepted { gained: usize },
    /// It changes an expected value, and nobody has agreed to that.
    #[display("held for review, since it changes an expected value")]
    Held,
    /// It was rejected without being run.
    #[display("refused: {_0}")]
    Refused(String),
    #[display("failed: {_0}")]
    Failed(String),
}

/// The remaining failures that have one cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfixed {
    pub kind: UnfixedKind,
    pub tests: Vec<TestId>,
    pub reason: String,
    pub hint: Option<String>,
    /// The suspect lines, most suspicious first.
    pub suspects: Vec<Place>,
}

/// Why failures were left unfixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnfixedKind {
    /// A person must say whether the test or the code is right.
    Review,
    NotFixed,
    Flaky,
    Environment,
    /// A log names it, but it does not fail here.
    NotReproduced,
}

impl FixSession {
    pub fn repairs(&self) -> impl Iterator<Item = &FixAttempt> {
        self.attempts.iter().filter(|attempt| attempt.is_accepted())
    }

    /// Returns the index of the first accepted repair that needs a test to pass, if none has come to pass since.
    pub fn first_unconfirmed(&self) -> Option<usize> {
        let start = self.attempts.iter().rposition(FixAttempt::has_gain).map_or(0, |last| last + 1);
        (start..self.attempts.len())
            .find(|at| self.attempts[*at].is_accepted() && self.attempts[*at].changes.kind.needs_passing_test())
    }

    /// Returns the index from which attempts need approval: the first inexact rule or plausible edit to the
    /// source, or an earlier attempt that makes no test pass without it.
    pub fn first_needing_consent(&self) -> Option<usize> {
        let first = self.attempts.iter().position(FixAttempt::needs_consent)?;
        Some(self.attempts[..first].iter().rposition(FixAttempt::has_gain).map_or(0, |last| last + 1))
    }

    /// Splits the session into the attempts before `attempt` and the rest. The rest keeps the unfixed failures.
    pub fn split_at(&self, attempt: usize) -> (Self, Self) {
        let mut earlier = Self { unfixed: Vec::new(), ..self.clone() };
        let later = Self { attempts: earlier.attempts.split_off(attempt), ..self.clone() };
        (earlier, later)
    }

    /// How many more tests pass with the repairs.
    pub fn gained(&self) -> usize {
        let gain =
            |attempt: &FixAttempt| if let AttemptOutcome::Accepted { gained } = attempt.outcome { gained } else { 0 };
        self.attempts.iter().map(gain).sum()
    }

    /// Combines all accepted repairs into one patch.
    pub fn patch(&self) -> Patch {
        self.repairs().fold(Patch::default(), |patch, repair| patch.then(&repair.changes.patch))
    }
}

impl FixAttempt {
    pub fn is_accepted(&self) -> bool {
        matches!(self.outcome, AttemptOutcome::Accepted { .. })
    }

    /// What a reader should know besides the explanation, a line each.
    pub fn remarks(&self) -> Vec<String> {
        let places = Vec::from_iter(self.untested.iter().take(MAX_SHOWN_PLACES).map(ToString::to_string)).join(", ");
        let more = self.untested.len().saturating_sub(MAX_SHOWN_PLACES);
        let untested = match more {
            0 => format!("untested: no test runs {places}"),
            _ => format!("untested: no test runs {places} and {more} more"),
        };
        let caveats = self.changes.caveats.iter().map(|caveat| format!("but {caveat}"));
        let results = self.changed_results.iter().map(|result| format!("also: {result}"));
        caveats.chain((!self.untested.is_empty()).then_some(untested)).chain(results).collect()
    }

    /// What an accepted repair achieved, such as "3 tests".
    pub fn gain_in_words(&self) -> String {
        match self.outcome {
            AttemptOutcome::Accepted { gained: gained @ 1.. } => count(gained, "test"),
            _ if self.cause == UNTESTED_CAUSE => "no test".to_owned(),
            _ => "up to the next failure".to_owned(),
        }
    }

    fn has_gain(&self) -> bool {
        matches!(self.outcome, AttemptOutcome::Accepted { gained: 1.. })
    }

    fn needs_consent(&self) -> bool {
        // An inexact rule may change what a test checks, whereas a guess in the tests has passed the check for that.
        let may_differ = self.changes_source || self.changes.kind == RepairKind::Deprecation;
        self.is_accepted() && may_differ && self.changes.is_only_plausible()
    }
}

impl CodeChanges {
    pub fn new(kind: RepairKind, explanation: impl Into<String>, patch: Patch) -> Self {
        Self { kind, explanation: explanation.into(), caveats: Vec::new(), patch }
    }

    /// Whether the repair could be wrong although the tests pass with it.
    pub fn is_only_plausible(&self) -> bool {
        self.kind.is_a_guess() || !self.caveats.is_empty()
    }
}

impl UnfixedKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::NotFixed => "not fixed",
            Self::Flaky => "flaky",
            Self::Environment => "environment",
            Self::NotReproduced => "not reproduced",
        }
    }
}

impl RepairKind {
    /// Whether passing tests are the only evidence for such a repair.
    pub fn is_a_guess(self) -> bool {
        matches!(self, Self::Guess | Self::Bug | Self::Authored)
    }

    /// Whether such a repair is kept only if it makes a test pass. Repairs of deprecations and stale references are
    /// right regardless.
    pub fn needs_passing_test(self) -> bool {
        !matches!(self, Self::Deprecation | Self::StaleReference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(kind: RepairKind, changes_source: bool, gained: usize) -> FixAttempt {
        FixAttempt {
            cause: String::new(),
            proposer: String::new(),
            temperature: None,
            changes: CodeChanges::new(kind, "", Patch::default()),
            changes_source,
            new_values: Vec::new(),
            untested: Vec::new(),
            changed_results: Vec::new(),
            outcome: AttemptOutcome::Accepted { gained },
        }
    }

    #[test]
    fn consent_is_needed_from_the_first_plausible_edit_to_the_source() {
        let first = |attempts: &[&FixAttempt]| {
            FixSession { attempts: attempts.iter().copied().cloned().collect(), ..FixSession::default() }
                .first_needing_consent()
        };
        let (exact, bug) = (accepted(RepairKind::Deprecation, true, 1), accepted(RepairKind::Bug, true, 1));
        let mut inexact = exact.clone();
        inexact.changes.caveats.push("it rounds".into());
        assert_eq!(first(&[&exact, &accepted(RepairKind::Guess, false, 1)]), None);
        assert_eq!(first(&[&exact, &inexact, &exact]), Some(1));
        assert_eq!(first(&[&FixAttempt { changes_source: false, ..inexact.clone() }]), Some(0));
        // The second repair makes no test pass without the later edit.
        assert_eq!(first(&[&exact, &accepted(RepairKind::Deprecation, true, 0), &bug]), Some(1));
    }
}
