//! One test file under `verify`: its tests, what they run, and the verdicts so far.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{
    ErrorKind, FileChange, Gate, Judgement, Outcome, Rejection, RepoPath, TestId, TestResult, TestRun, Verdict,
};

use super::gains::Gains;
use super::{Finding, References, TestFinding};
use crate::pipeline::evidence::Evidence;
use crate::pipeline::gates;
use crate::pipeline::suite::NewFile;
use crate::pipeline::value::{self, NewTest, Value};
use crate::{Error, ProjectCopy};

pub(super) struct TestFile {
    /// The file is in every copy already, so this changes nothing.
    pub(super) change: FileChange,
    /// Its tests are in the order of the file. The variants of one share an id.
    pub(super) evidence: Evidence,
    pub(super) gains: Gains,
    references: References,
    superseded_by: BTreeMap<TestId, Vec<TestId>>,
}

impl TestFile {
    /// Judges the first run. A file without tests is judged as one test.
    pub(super) fn new(mut evidence: Evidence, references: References) -> Self {
        let (path, mut seen) = (evidence.file.clone(), BTreeSet::new());
        let tests = evidence.first.tests.iter().filter(|test| test.id.path() == path.as_str() && seen.insert(&test.id));
        let mut ids: Vec<TestId> = tests.map(|test| test.id.clone()).collect();
        ids.extend(ids.is_empty().then(|| TestId(path.to_string())));
        let judged = ids.into_iter().map(|id| (gates::first_run(&evidence, evidence.first.result(&id)), id));
        evidence.judged = judged.map(|(judgement, id)| (id, judgement)).enumerate().collect();
        let change = FileChange { path, before: None, after: None };
        Self { change, evidence, gains: Gains::default(), references, superseded_by: BTreeMap::new() }
    }

    fn results(&self) -> impl Iterator<Item = &TestResult> {
        self.evidence.first.tests.iter().filter(|test| test.id.path() == self.change.path.as_str())
    }

    pub(super) fn as_new_test<'a>(&'a self, id: &'a TestId) -> NewTest<'a> {
        NewTest { id, first: &self.evidence.first, named: &self.references.modules, is_accepted: false }
    }

    /// The tests that have passed every gate but that of value. Some may have that verdict carried over.
    pub(super) fn sound_tests(&self) -> impl Iterator<Item = NewTest<'_>> {
        let has_passed = |judgement: &Judgement, gate| *judgement.verdict(gate) == Verdict::Passed;
        self.evidence.judged.values().filter_map(move |(id, judgement)| {
            let is_sound = Gate::ALL.into_iter().all(|gate| gate == Gate::AddsValue || has_passed(judgement, gate));
            is_sound.then(|| NewTest { is_accepted: has_passed(judgement, Gate::AddsValue), ..self.as_new_test(id) })
        })
    }

    /// The modules that its tests run, the most used first, and then those that it only names.
    pub(super) fn modules(&self) -> Vec<RepoPath> {
        value::modules_of(&Vec::from_iter(self.evidence.judged.values().map(|(id, _)| self.as_new_test(id))))
    }

    pub(super) fn record_values(&mut self, values: &BTreeMap<TestId, Value>) {
        for (id, judgement) in self.evidence.judged.values_mut() {
            if let Some(Value { verdict, superseded_by }) = values.get(id) {
                judgement.record(Gate::AddsValue, verdict.clone());
                self.superseded_by.insert(id.clone(), superseded_by.clone());
            }
        }
    }

    /// One result for each variant of each test.
    pub(super) fn verified(&self) -> Vec<TestFinding> {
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
        let error = self.evidence.first.result(id).and_then(|test| test.error.as_ref());
        error.is_some_and(|error| error.kind == ErrorKind::Hang)
    }

    /// It checks something of the project that no mutant changes, such as a class's fields.
    fn is_beyond_mutants(&self, id: &TestId) -> bool {
        !self.evidence.first.executed.contains_key(id) && self.references.checking_tests.contains(id)
    }

    fn described(&self, id: &TestId, variant: &TestId, judgement: &Judgement) -> TestFinding {
        let blocking = judgement.blocking_gate(Gate::LAST);
        let finding = match blocking {
            None => Finding::Accepted,
            Some((_, Verdict::NotMeasured)) => Finding::NotMeasured,
            Some((Gate::RealAssertion, _)) if self.is_beyond_mutants(id) => Finding::NotMeasured,
            Some((Gate::Passes, _)) if self.was_stopped(id) => Finding::NotMeasured,
            Some((Gate::AddsValue, _)) => Finding::Redundant,
            Some(_) => Finding::Unsound,
        };
        let mut against: Vec<(Gate, &Verdict)> = judgement.failures().collect();
        against.extend(blocking.filter(|_| against.is_empty()));
        TestFinding {
            id: variant.clone(),
            finding,
            ran_out_of_time: against.iter().any(|(_, verdict)| **verdict == Verdict::NotMeasured),
            rejections: against.into_iter().map(|(gate, verdict)| rejection(variant, gate, verdict)).collect(),
            superseded_by: self.superseded_by.get(id).cloned().unwrap_or_default(),
        }
    }
}

/// The tests that have passed the gates which each test meets by itself.
fn standing(judged: &mut BTreeMap<usize, (TestId, Judgement)>) -> impl Iterator<Item = &mut (TestId, Judgement)> {
    judged.values_mut().filter(|(_, judgement)| judgement.blocking_gate(Gate::RealAssertion).is_none())
}

impl NewFile for TestFile {
    fn change(&self) -> Option<&FileChange> {
        self.evidence.passing(Gate::RealAssertion).next().map(|_| &self.change)
    }

    fn record_run(&mut self, run: &TestRun, _: &ProjectCopy) -> Result<bool, Error> {
        let Evidence { file, first, judged, .. } = &mut self.evidence;
        for (id, judgement) in standing(judged) {
            let variants = first.with_outcome(Outcome::Passed).filter(|test| test.id == *id);
            let mut verdicts = variants.map(|test| gates::collected(run, file, run.result_or_its_table(&test.variant)));
            let verdict = verdicts.find(|verdict| *verdict != Verdict::Passed);
            judgement.record(Gate::Collected, verdict.unwrap_or(Verdict::Passed));
        }
        Ok(false)
    }

    fn record_harm(&mut self, verdict: &Verdict, _: &ProjectCopy) -> Result<(), Error> {
        standing(&mut self.evidence.judged)
            .for_each(|(_, judgement)| judgement.record(Gate::HarmsNoTest, verdict.clone()));
        Ok(())
    }

    fn leaves_state(&self) -> bool {
        self.evidence.first.leaves_state
    }

    fn rejected(&self) -> Vec<TestId> {
        let standing: BTreeSet<&TestId> = self.evidence.passing(Gate::RealAssertion).collect();
        self.results().filter(|test| !standing.contains(&test.id)).map(|test| test.variant.clone()).collect()
    }
}

fn skipped(test: &TestResult) -> TestFinding {
    let (id, rejections) =
        (test.variant.clone(), vec![rejection(&test.variant, Gate::Passes, &gates::clean_pass(test))]);
    TestFinding { id, finding: Finding::NotMeasured, rejections, superseded_by: Vec::new(), ran_out_of_time: false }
}

fn rejection(test: &TestId, gate: Gate, verdict: &Verdict) -> Rejection {
    Rejection { test: test.to_string(), gate, reason: verdict.reason().to_owned() }
}
