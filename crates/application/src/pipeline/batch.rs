//! One proposal for a module: its tests, their verdicts, and which of them have been taken out.

use std::collections::BTreeSet;

use testcraft_domain::{Draft, Gate, Judgement, Proposal, Rejection, RepoPath, TestId, TestRun, Verdict};

use super::evidence::{Evidence, result_of};
use super::gates;

/// The tests that one generator proposed at one time.
pub struct Batch {
    pub proposal: Box<dyn Proposal>,
    /// A model, an agent or another program wrote it, and not the engine.
    pub is_authored: bool,
    pub evidence: Evidence,
    /// The tests that are left.
    pub draft: Draft,
    pub rejections: Vec<Rejected>,
    /// The keys of the tests that better ones have replaced.
    replaced: BTreeSet<usize>,
}

/// A test that was taken out.
pub struct Rejected {
    pub key: usize,
    pub rejection: Rejection,
    /// More time might have let it pass.
    pub ran_out_of_time: bool,
}

impl Batch {
    pub fn new(proposal: Box<dyn Proposal>, is_authored: bool) -> Self {
        let draft = proposal.draft(&BTreeSet::new());
        Self {
            proposal,
            is_authored,
            evidence: Evidence::default(),
            draft,
            rejections: Vec::new(),
            replaced: BTreeSet::new(),
        }
    }

    pub fn has_tests(&self) -> bool {
        !self.draft.tests.is_empty()
    }

    /// The verdicts on the tests that are left.
    pub fn judged(&self) -> impl Iterator<Item = &(TestId, Judgement)> {
        self.draft.tests.iter().filter_map(|test| self.evidence.judged.get(&test.key))
    }

    /// For each test whose generator has tried the mutants, its function and the mutants that it should kill.
    pub(super) fn expected_kills(&self) -> Vec<(String, Vec<usize>)> {
        let mut claims = self.proposal.claims();
        let tests = self.draft.tests.iter();
        tests.filter_map(|test| Some((test.function.clone(), claims.remove(&test.key)?.kills))).collect()
    }

    /// A file with just the tests that have these keys.
    pub fn source_of(&self, keys: &BTreeSet<usize>) -> String {
        let all = self.proposal.draft(&BTreeSet::new()).tests;
        self.proposal.draft(&all.iter().map(|test| test.key).filter(|key| !keys.contains(key)).collect()).source
    }

    /// Records under `gate` whether each test was collected and passed in `run`.
    pub(super) fn record_run(&mut self, gate: Gate, file: &RepoPath, run: &TestRun) {
        for test in &self.draft.tests {
            self.evidence.record(test.key, gate, gates::collected(run, file, result_of(run, file, test)));
        }
    }

    /// Takes out the tests that have not passed every gate up to `last`.
    pub(super) fn withdraw_rejected(&mut self, last: Gate) {
        let rejected = self.draft.tests.iter().filter_map(|test| {
            let (id, judgement) = self.evidence.judged.get(&test.key)?;
            let (gate, verdict) = judgement.blocking_gate(last)?;
            let rejection = Rejection { test: id.to_string(), gate, reason: verdict.reason().to_owned() };
            // A test that met all of its mutants and added nothing would fare no better next time.
            let has_met_its_mutants = gate == Gate::AddsValue && self.evidence.mutants.tried.contains(id);
            let ran_out_of_time = *verdict == Verdict::NotMeasured && !has_met_its_mutants;
            Some(Rejected { key: test.key, rejection, ran_out_of_time })
        });
        self.withdraw(rejected.collect());
    }

    /// Takes out these functions of `file`.
    pub(super) fn refuse(&mut self, functions: &BTreeSet<String>, file: &RepoPath, gate: Gate, reason: &str) {
        let rejected = self.draft.tests.iter().filter(|test| functions.contains(&test.function)).map(|test| {
            let rejection = Rejection { test: format!("{file}::{}", test.function), gate, reason: reason.to_owned() };
            Rejected { key: test.key, rejection, ran_out_of_time: false }
        });
        self.withdraw(rejected.collect());
    }

    fn withdraw(&mut self, rejected: Vec<Rejected>) {
        if !rejected.is_empty() {
            self.rejections.extend(rejected);
            self.redraft();
        }
    }

    /// Leaves these functions out, and gives the keys of each.
    pub(super) fn set_aside(&mut self, functions: &BTreeSet<String>) -> Vec<BTreeSet<usize>> {
        let keys_of = |function: &String| {
            self.draft.tests.iter().filter(|test| test.function == *function).map(|test| test.key).collect()
        };
        let mut aside: Vec<BTreeSet<usize>> = functions.iter().map(keys_of).collect();
        aside.retain(|keys| !keys.is_empty());
        aside.iter().for_each(|keys| self.leave_out(keys));
        aside
    }

    pub(super) fn leave_out(&mut self, keys: &BTreeSet<usize>) {
        self.replaced.extend(keys);
        self.redraft();
    }

    pub(super) fn bring_back(&mut self, keys: &BTreeSet<usize>) {
        self.replaced.retain(|key| !keys.contains(key));
        self.redraft();
    }

    fn redraft(&mut self) {
        let rejected = self.rejections.iter().map(|rejected| rejected.key);
        self.draft = self.proposal.draft(&rejected.chain(self.replaced.iter().copied()).collect());
    }
}
