//! The gates, their verdicts, and the changes that those verdicts make trustworthy.

use std::collections::BTreeMap;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::{FixSession, GateReport, Patch};

/// A check that every written test must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[display(rename_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    #[display("canonical import")]
    CanonicalImport,
    Compiles,
    Passes,
    Contained,
    Stable,
    #[display("real assertion")]
    RealAssertion,
    #[display("adds value")]
    AddsValue,
    Collected,
    #[display("harms no test")]
    HarmsNoTest,
}

/// The result of one gate for one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed(String),
    NotMeasured,
}

/// The verdicts on one test. A gate that has none is not measured.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement(BTreeMap<Gate, Verdict>);

/// How far a change may be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, Deserialize)]
#[display(rename_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Verified,
    /// A test that is meant to fail, and does so for the stated reason.
    Reproduces,
    #[default]
    Unverified,
}

/// A patch, and how far it may be trusted.
#[derive(Clone, Debug)]
pub struct Change {
    patch: Patch,
    standing: Standing,
    gate_reports: Vec<GateReport>,
}

impl Gate {
    pub const ALL: [Self; 9] = [
        Self::CanonicalImport,
        Self::Compiles,
        Self::Passes,
        Self::Contained,
        Self::Stable,
        Self::RealAssertion,
        Self::AddsValue,
        Self::Collected,
        Self::HarmsNoTest,
    ];
    pub const LAST: Self = Self::ALL[Self::ALL.len() - 1];
}

impl Verdict {
    pub fn unless(failure: Option<String>) -> Self {
        failure.map_or(Self::Passed, Self::Failed)
    }

    /// Returns the reason for a verdict that is not a pass.
    pub fn reason(&self) -> &str {
        if let Self::Failed(reason) = self { reason } else { "not measured in time" }
    }
}

impl Judgement {
    pub fn record(&mut self, gate: Gate, verdict: Verdict) {
        self.0.insert(gate, verdict);
    }

    pub fn verdict(&self, gate: Gate) -> &Verdict {
        self.0.get(&gate).unwrap_or(&Verdict::NotMeasured)
    }

    pub fn failures(&self) -> impl Iterator<Item = (Gate, &Verdict)> {
        let failed = self.0.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Failed(_)));
        failed.map(|(gate, verdict)| (*gate, verdict))
    }

    /// Combines the verdicts of tests that are kept or rejected together. A gate passes only if it passed for both.
    pub fn and(mut self, other: &Self) -> Self {
        for gate in Gate::ALL {
            if self.verdict(gate) == &Verdict::Passed || matches!(other.verdict(gate), Verdict::Failed(_)) {
                self.record(gate, other.verdict(gate).clone());
            }
        }
        self
    }

    /// The same verdicts, with each reason reworded.
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        for verdict in self.0.values_mut() {
            if let Verdict::Failed(reason) = verdict {
                *reason = reword(reason);
            }
        }
        self
    }

    /// Returns the first failed gate up to and including `last`, or else the first that was not measured.
    pub fn blocking_gate(&self, last: Gate) -> Option<(Gate, &Verdict)> {
        let verdicts = Gate::ALL.into_iter().filter(|gate| *gate <= last).map(|gate| (gate, self.verdict(gate)));
        verdicts.filter(|(_, verdict)| **verdict != Verdict::Passed).min_by_key(|(_, v)| **v == Verdict::NotMeasured)
    }
}

impl Change {
    /// Creates a verified change, if there is at least one test and each passed every gate. There is no other way to
    /// verify tests.
    pub fn verified(patch: Patch, gate_reports: Vec<GateReport>) -> Option<Self> {
        let tests = || gate_reports.iter().flat_map(|gate_report| &gate_report.tests);
        let holds = tests().next().is_some() && tests().all(|test| test.blocking_gate().is_none());
        holds.then_some(Self { patch, standing: Standing::Verified, gate_reports })
    }

    /// Creates a reproduction, if the test was run and failed for the stated reason each time.
    pub fn reproduces(patch: Patch, runs: &[Verdict]) -> Option<Self> {
        let holds = !runs.is_empty() && runs.iter().all(|verdict| *verdict == Verdict::Passed);
        holds.then_some(Self { standing: Standing::Reproduces, ..Self::unverified(patch) })
    }

    /// Creates a verified repair from the accepted attempts, unless one of them still needs a test to pass.
    pub fn repairs(session: &FixSession) -> Option<Self> {
        let patch = session.patch();
        (!patch.is_empty() && session.first_unconfirmed().is_none())
            .then_some(Self { standing: Standing::Verified, ..Self::unverified(patch) })
    }

    /// Creates a feature's change. It is verified if its plan ran to the end and its checks passed.
    pub fn feature(patch: Patch, is_proven: bool) -> Self {
        let standing = if is_proven { Standing::Verified } else { Standing::Unverified };
        Self { standing, ..Self::unverified(patch) }
    }

    pub fn unverified(patch: Patch) -> Self {
        Self { patch, standing: Standing::Unverified, gate_reports: Vec::new() }
    }

    /// Joins changes into one. Returns `None` if there are none, or if their standings differ.
    pub fn joined<'a>(changes: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut changes = changes.into_iter();
        let first = changes.next()?.clone();
        changes.try_fold(first, |mut all, next| {
            all.gate_reports.extend(next.gate_reports.iter().cloned());
            (next.standing == all.standing).then(|| all.with(next.patch.clone()))
        })
    }

    /// Adds files that were present when the change was judged. Paths that it already has are not replaced.
    pub fn with(mut self, mut files: Patch) -> Self {
        files.changes.retain(|file| self.patch.changes.iter().all(|known| known.path != file.path));
        self.patch.changes.extend(files.changes);
        self
    }

    pub fn patch(&self) -> &Patch {
        &self.patch
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn gate_reports(&self) -> &[GateReport] {
        &self.gate_reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing() -> Judgement {
        Judgement(Gate::ALL.into_iter().map(|gate| (gate, Verdict::Passed)).collect())
    }

    fn verified(judgements: &[Judgement]) -> Option<Change> {
        let tests = judgements
            .iter()
            .map(|judgement| crate::TestVerdicts { judgement: judgement.clone(), ..Default::default() });
        Change::verified(Patch::default(), vec![GateReport { tests: tests.collect(), ..GateReport::default() }])
    }

    #[test]
    fn a_change_with_every_gate_passed_is_verified() {
        let change = verified(&[passing()]).unwrap();
        assert_eq!(change.standing(), Standing::Verified);
    }

    #[test]
    fn a_change_with_no_tests_is_not_verified() {
        assert!(verified(&[]).is_none());
    }

    #[test]
    fn any_failed_or_unmeasured_gate_prevents_verification() {
        for gate in Gate::ALL {
            for verdict in [Verdict::NotMeasured, Verdict::Failed("no".into())] {
                let mut judgement = passing();
                judgement.record(gate, verdict);
                assert!(verified(&[passing(), judgement.clone()]).is_none(), "{gate}");
                assert!(verified(&[passing().and(&judgement)]).is_none(), "{gate}");
                assert!(verified(&[judgement.and(&passing())]).is_none(), "{gate}");
            }
        }
    }
}
