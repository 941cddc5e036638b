//! A fix session: what failed, what was tried, and what is left.

use std::fmt;

use crate::{Patch, Place, TestError, TestId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FixSession {
    pub goal: FixGoal,
    /// As they were before any repair.
    pub errors: Vec<TestError>,
    /// In the order in which they were made. Each accepted one builds on those before it.
    pub attempts: Vec<FixAttempt>,
    /// Empty until the session has ended.
    pub unfixed: Vec<Unfixed>,
    pub branch: Option<String>,
}

/// What the user asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FixGoal {
    /// Folders, files and tests.
    pub tests: Vec<TestId>,
    /// They come from a log, so some may not fail here.
    pub is_from_log: bool,
    /// The only side that may be changed.
    pub side: Option<Side>,
    pub accepts_new_behavior: bool,
    /// Plausible edits to the source may be written without a question.
    pub accepts_plausible: bool,
    pub handover: Handover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Source,
    Tests,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Handover {
    #[default]
    Pending,
    Apply,
    Branch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FixAttempt {
    /// What the failures that it aims at have in common.
    pub cause: String,
    /// "rules", "search", or the name of a model or an agent.
    pub proposer: String,
    pub temperature: Option<f64>,
    pub changes: CodeChanges,
    /// As opposed to only tests and their settings.
    pub changes_source: bool,
    pub new_values: Vec<NewValue>,
    pub outcome: AttemptOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeChanges {
    pub kind: RepairKind,
    /// One line.
    pub explanation: String,
    /// How a rule's new code may differ from the old, on inputs that the tests do not try.
    pub caveats: Vec<String>,
    pub patch: Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepairKind {
    Rot,
    Drift,
    /// Drift to a name that only looks like the old one.
    Guess,
    Bug,
    NewBehavior,
    /// By a model or an agent.
    Authored,
}

/// An expected value that a patch changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewValue {
    pub place: Place,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttemptOutcome {
    /// So many more tests pass with it. With none, it only uncovered the next failure.
    Accepted {
        gained: usize,
    },
    /// It changes an expected value, and nobody has agreed to that.
    Held,
    /// It was not run.
    Refused(String),
    Failed(String),
}

/// Failures of one cause that are still there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfixed {
    pub kind: UnfixedKind,
    pub tests: Vec<TestId>,
    pub reason: String,
    pub hint: Option<String>,
    /// Most suspicious first.
    pub suspects: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// The first of the last attempts that rest on a repair which needs proof, and has made no test pass yet.
    pub fn first_unproven(&self) -> Option<usize> {
        let start = self.attempts.iter().rposition(FixAttempt::has_gain).map_or(0, |last| last + 1);
        (start..self.attempts.len())
            .find(|at| self.attempts[*at].is_accepted() && self.attempts[*at].changes.kind.needs_proof())
    }

    /// The first attempt that may not be written without a yes, or that makes no test pass without one that may not.
    pub fn first_needing_consent(&self) -> Option<usize> {
        let first = self.attempts.iter().position(FixAttempt::needs_consent)?;
        Some(self.attempts[..first].iter().rposition(FixAttempt::has_gain).map_or(0, |last| last + 1))
    }

    /// The attempts before this one, and the others with all that is left unfixed.
    pub fn split_at(&self, attempt: usize) -> (Self, Self) {
        let mut earlier = Self { unfixed: Vec::new(), ..self.clone() };
        let later = Self { attempts: earlier.attempts.split_off(attempt), ..self.clone() };
        (earlier, later)
    }

    /// How many more tests pass with the repairs.
    pub fn gained(&self) -> usize {
        let gain = |own: &FixAttempt| if let AttemptOutcome::Accepted { gained } = own.outcome { gained } else { 0 };
        self.attempts.iter().map(gain).sum()
    }

    /// All accepted repairs as one.
    pub fn patch(&self) -> Patch {
        self.repairs().fold(Patch::default(), |patch, repair| patch.then(&repair.changes.patch))
    }
}

impl FixAttempt {
    pub fn is_accepted(&self) -> bool {
        matches!(self.outcome, AttemptOutcome::Accepted { .. })
    }

    fn has_gain(&self) -> bool {
        matches!(self.outcome, AttemptOutcome::Accepted { gained: 1.. })
    }

    fn needs_consent(&self) -> bool {
        self.is_accepted() && self.changes_source && self.changes.is_only_plausible()
    }
}

impl CodeChanges {
    pub fn new(kind: RepairKind, explanation: impl Into<String>, patch: Patch) -> Self {
        Self { kind, explanation: explanation.into(), caveats: Vec::new(), patch }
    }

    /// The tests pass with it, but they may be too few to show that it is wrong.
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
    /// Nothing but the tests speaks for it.
    pub fn is_a_guess(self) -> bool {
        matches!(self, Self::Guess | Self::Bug | Self::Authored)
    }

    /// It is kept only if a test comes to pass. What follows from a removal or the history is right in any case.
    pub fn needs_proof(self) -> bool {
        !matches!(self, Self::Rot | Self::Drift)
    }
}

impl fmt::Display for AttemptOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted { gained } => write!(f, "accepted, with {gained} more passing"),
            Self::Held => f.write_str("held for review, since it changes an expected value"),
            Self::Refused(reason) => write!(f, "refused: {reason}"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}

impl fmt::Display for NewValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} expects {}, gets {}", self.place, self.old, self.new)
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
            outcome: AttemptOutcome::Accepted { gained },
        }
    }

    #[test]
    fn consent_is_needed_from_the_first_plausible_edit_to_the_source() {
        let first = |attempts: &[&FixAttempt]| {
            FixSession { attempts: attempts.iter().copied().cloned().collect(), ..FixSession::default() }
                .first_needing_consent()
        };
        let (exact, bug) = (accepted(RepairKind::Rot, true, 1), accepted(RepairKind::Bug, true, 1));
        let mut inexact = exact.clone();
        inexact.changes.caveats.push("it rounds".into());
        assert_eq!(first(&[&exact, &accepted(RepairKind::Guess, false, 1)]), None);
        assert_eq!(first(&[&exact, &inexact, &exact]), Some(1));
        // The second repair has only the later edit to show for itself.
        assert_eq!(first(&[&exact, &accepted(RepairKind::Rot, true, 0), &bug]), Some(1));
    }
}
