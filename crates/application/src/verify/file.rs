//! One test file under `verify`: its tests, what they run, and the verdicts so far.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{
    ErrorKind, Gate, Judgement, Outcome, Rejection, RepoPath, TestId, TestResult, TestRun, Verdict,
};

use super::merit::CoverageGains;
use super::{Finding, Verified};
use crate::gates;
use crate::trial::Evidence;

pub(super) struct TestFile {
    pub(super) path: RepoPath,
    /// Its tests are in the order of the file. The variants of one share an id.
    pub(super) evidence: Evidence,
    /// The modules of which it names something. A test may check a table or a decorator's work, and run no line.
    pub(super) named: BTreeSet<RepoPath>,
    /// Tests of what no mutant changes. That none makes them fail is no mark against them.
    pub(super) beyond_mutants: BTreeSet<TestId>,
    pub(super) superseded_by: BTreeMap<TestId, Vec<TestId>>,
    pub(super) merits: CoverageGains,
}

impl TestFile {
    /// A file without tests is judged as one test.
    pub(super) fn new(path: &RepoPath, first: TestRun, named: BTreeSet<RepoPath>) -> Self {
        let mut seen = BTreeSet::new();
        let own = first.tests.iter().filter(|test| test.id.path() == path.as_str() && seen.insert(&test.id));
        let mut ids: Vec<TestId> = own.map(|test| test.id.clone()).collect();
        ids.extend(ids.is_empty().then(|| TestId(path.to_string())));
        let judged = ids.into_iter().map(|id| (id, Judgement::default())).enumerate().collect();
        let evidence = Evidence { measured: first, judged, ..Evidence::default() };
        let (beyond_mutants, superseded_by, merits) = Default::default();
        Self { path: path.clone(), evidence, named, beyond_mutants, superseded_by, merits }
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &TestResult> {
        self.evidence.measured.tests.iter().filter(|test| test.id.path() == self.path.as_str())
    }

    /// The tests that have passed every gate up to `last`.
    pub(super) fn passing(&self, last: Gate) -> impl Iterator<Item = &TestId> {
        self.evidence.judged.values().filter(move |(_, judgement)| judgement.obstacle(last).is_none()).map(|(id, _)| id)
    }

    /// The tests that have passed every gate but that of value.
    pub(super) fn sound(&self) -> impl Iterator<Item = &TestId> {
        let is_sound = |judgement: &Judgement| {
            Gate::ALL.into_iter().all(|gate| gate == Gate::AddsValue || *judgement.verdict(gate) == Verdict::Passed)
        };
        self.evidence.judged.values().filter(move |(_, judgement)| is_sound(judgement)).map(|(id, _)| id)
    }

    /// Those that its tests run, the most used first, then those that it only names.
    pub(super) fn modules(&self) -> Vec<RepoPath> {
        let mut run = Vec::from_iter(self.evidence.measured.reached_by.iter().filter(|(_, tests)| !tests.is_empty()));
        run.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
        let only_named = self.named.iter().filter(|module| run.iter().all(|(path, _)| path != module));
        run.iter().map(|(path, _)| *path).chain(only_named).cloned().collect()
    }

    pub(super) fn runs(&self, test: &TestId, module: &RepoPath) -> bool {
        self.evidence.measured.executed_by(test, module).is_some()
    }

    /// Whether a mutant in the module could make the test fail.
    pub(super) fn may_check(&self, test: &TestId, module: &RepoPath) -> bool {
        self.runs(test, module) || self.named.contains(module)
    }

    pub(super) fn record_suite(&mut self, run: &TestRun) {
        let Evidence { measured, judged, .. } = &mut self.evidence;
        for (id, judgement) in
            judged.values_mut().filter(|(_, judgement)| judgement.obstacle(Gate::RealAssertion).is_none())
        {
            let variants = measured.with_outcome(Outcome::Passed).filter(|test| test.id == *id);
            let uncollected = || Verdict::Failed("`pytest` with no arguments does not collect it".into());
            let mut verdicts =
                variants.map(|test| run.result_or_its_table(&test.variant).map_or_else(uncollected, gates::passes));
            judgement.record(
                Gate::Collected,
                verdicts.find(|verdict| *verdict != Verdict::Passed).unwrap_or(Verdict::Passed),
            );
            judgement.record(Gate::HarmsNoTest, Verdict::Passed);
        }
    }

    /// One for each variant.
    pub(super) fn verified(&self) -> Vec<Verified> {
        let mut all = Vec::new();
        for (id, judgement) in self.evidence.judged.values() {
            let variants = Vec::from_iter(self.results().filter(|test| test.id == *id));
            all.extend(variants.is_empty().then(|| self.described(id, id, judgement)));
            all.extend(variants.into_iter().map(|test| match test.is_only_skipped() {
                true => skipped(test),
                false => self.described(id, &test.variant, judgement),
            }));
        }
        all
    }

    /// Measuring slows a test down, so one that ran out of time is not known to hang.
    fn was_stopped(&self, id: &TestId) -> bool {
        let error = self.evidence.measured.result(id).and_then(|test| test.error.as_ref());
        error.is_some_and(|error| error.kind == ErrorKind::Hang)
    }

    fn described(&self, id: &TestId, variant: &TestId, judgement: &Judgement) -> Verified {
        let finding = match judgement.obstacle(Gate::HarmsNoTest) {
            None => Finding::Accepted,
            Some((_, Verdict::NotMeasured)) => Finding::NotMeasured,
            Some((Gate::RealAssertion, _)) if self.beyond_mutants.contains(id) => Finding::NotMeasured,
            Some((Gate::Passes, _)) if self.was_stopped(id) => Finding::NotMeasured,
            Some((Gate::AddsValue, _)) => Finding::Redundant,
            Some(_) => Finding::Unsound,
        };
        let mut against: Vec<(Gate, &Verdict)> = judgement.failures().collect();
        against.extend(judgement.obstacle(Gate::HarmsNoTest).filter(|_| against.is_empty()));
        let rejections = against.into_iter().map(|(gate, verdict)| rejection(variant, gate, verdict)).collect();
        let superseded_by = self.superseded_by.get(id).cloned().unwrap_or_default();
        Verified { id: variant.clone(), finding, rejections, superseded_by }
    }
}

fn skipped(test: &TestResult) -> Verified {
    let rejections = vec![rejection(&test.variant, Gate::Passes, &gates::passes(test))];
    Verified { id: test.variant.clone(), finding: Finding::NotMeasured, rejections, superseded_by: Vec::new() }
}

fn rejection(test: &TestId, gate: Gate, verdict: &Verdict) -> Rejection {
    Rejection { test: test.to_string(), gate, reason: verdict.reason().to_owned() }
}
