//! One proposal for a module: its tests, their verdicts, and which of them have been taken out.

use std::collections::BTreeSet;

use testcraft_domain::{Draft, Ending, Gate, Judgement, Rejection, RepoPath, TestId, TestRun, Verdict};

use crate::trial::{self, Evidence};
use crate::{Proposal, gates};

pub(super) struct Batch {
    pub(super) proposal: Box<dyn Proposal>,
    /// By a model or an agent.
    pub(super) is_authored: bool,
    pub(super) evidence: Evidence,
    /// The tests that are left.
    pub(super) draft: Draft,
    pub(super) rejections: Vec<Rejected>,
}

pub(super) struct Rejected {
    pub(super) key: usize,
    pub(super) rejection: Rejection,
    pub(super) was_measured: bool,
}

impl Batch {
    pub(super) fn new(proposal: Box<dyn Proposal>, is_authored: bool) -> Self {
        let draft = proposal.draft(&BTreeSet::new());
        Self { proposal, is_authored, evidence: Evidence::default(), draft, rejections: Vec::new() }
    }

    pub(super) fn has_tests(&self) -> bool {
        !self.draft.tests.is_empty()
    }

    /// Of the tests that are left.
    pub(super) fn judged(&self) -> impl Iterator<Item = &(TestId, Judgement)> {
        self.draft.tests.iter().filter_map(|test| self.evidence.judged.get(&test.key))
    }

    /// A module of just the tests with these keys.
    pub(super) fn source_of(&self, keys: &BTreeSet<usize>) -> String {
        let all = self.proposal.draft(&BTreeSet::new()).tests;
        self.proposal.draft(&all.iter().map(|test| test.key).filter(|key| !keys.contains(key)).collect()).source
    }

    /// Records under `gate` whether each test passed in `run`.
    pub(super) fn record_run(&mut self, gate: Gate, file: &RepoPath, run: &TestRun) {
        for test in &self.draft.tests {
            let verdict = match trial::result_of(run, file, test) {
                Some(result) => gates::passes(result),
                None if run.ending == Ending::OutOfTime => Verdict::NotMeasured,
                None => Verdict::Failed(match run.failure_to_collect(file) {
                    Some(error) => error.to_string(),
                    None => "the project's pytest settings do not collect it; set `tests_dir`".into(),
                }),
            };
            if let Some((_, judgement)) = self.evidence.judged.get_mut(&test.key) {
                judgement.record(gate, verdict);
            }
        }
    }

    pub(super) fn record_all(&mut self, gate: Gate, verdict: &Verdict) {
        self.evidence.judged.values_mut().for_each(|(_, judgement)| judgement.record(gate, verdict.clone()));
    }

    /// Takes out the tests that a gate up to `last` stands in the way of, and returns how many there were.
    pub(super) fn withdraw_rejected(&mut self, last: Gate) -> usize {
        let fallen = self.draft.tests.iter().filter_map(|test| {
            let (id, judgement) = self.evidence.judged.get(&test.key)?;
            let (gate, verdict) = judgement.obstacle(last)?;
            let rejection = Rejection { test: id.to_string(), gate, reason: verdict.reason().to_owned() };
            Some(Rejected { key: test.key, rejection, was_measured: *verdict != Verdict::NotMeasured })
        });
        self.withdraw(fallen.collect())
    }

    /// Takes out these functions of `file`, and returns how many tests they held.
    pub(super) fn refuse(&mut self, functions: &BTreeSet<String>, file: &RepoPath, gate: Gate, reason: &str) -> usize {
        let fallen = self.draft.tests.iter().filter(|test| functions.contains(&test.function)).map(|test| {
            let rejection = Rejection { test: format!("{file}::{}", test.function), gate, reason: reason.to_owned() };
            Rejected { key: test.key, rejection, was_measured: true }
        });
        self.withdraw(fallen.collect())
    }

    fn withdraw(&mut self, fallen: Vec<Rejected>) -> usize {
        let count = fallen.len();
        if count > 0 {
            self.rejections.extend(fallen);
            self.draft = self.proposal.draft(&self.rejections.iter().map(|rejected| rejected.key).collect());
        }
        count
    }
}
