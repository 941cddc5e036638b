//! What the tests so far do for one module: the lines that they run, and the faults that they catch.

use std::collections::BTreeSet;
use std::time::Duration;

use testcraft_domain::{Covered, Fault, FaultTrial, Gain, Merit, Outcome, Ratio, RepoPath, TestId};

use crate::bench::Bench;
use crate::trial::{self, Evidence};
use crate::{Error, FaultRequest, Ports, Scratch};

#[derive(Clone, Default)]
pub(crate) struct Baseline {
    pub(crate) covered: Covered,
    /// Empty until some test has been tried against them.
    pub(crate) faults: Vec<Fault>,
    /// The settled faults that were seen to be caught.
    pub(crate) caught: BTreeSet<usize>,
    /// Others are settled only because the existing tests could not be tried against them.
    has_gaps: bool,
    is_measured: bool,
}

/// The existing tests that reach a module, and how they fared against its faults.
pub(crate) struct ExistingTests {
    ids: Vec<TestId>,
    pub(crate) trial: FaultTrial,
}

impl ExistingTests {
    /// Runs them quickest first. `request` names the module and what is wanted.
    pub(crate) fn try_faults(
        ports: &Ports,
        bench: &Bench,
        scratch: &dyn Scratch,
        request: FaultRequest,
    ) -> Result<Self, Error> {
        let reaching: BTreeSet<_> = bench.baseline.reached_by.get(&request.target).into_iter().flatten().collect();
        let mut passing: Vec<_> =
            bench.baseline.with_outcome(Outcome::Passed).filter(|test| reaching.contains(&test.id)).collect();
        passing.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let ids: Vec<_> = passing.iter().map(|test| test.id.clone()).collect();
        let request = FaultRequest { files: trial::files_of(&ids), only: Some(ids.clone()), ..request };
        let run = || ports.runner.try_faults(&bench.lenient_site(scratch), &request);
        Ok(Self { trial: (!ids.is_empty()).then(run).transpose()?.unwrap_or_default(), ids })
    }

    /// Whether one of them may catch the fault, though none was seen to.
    pub(crate) fn may_catch(&self, fault: usize) -> bool {
        let mut unfinished = self.ids.iter().filter(|id| !self.trial.tried.contains(id));
        self.trial.pending.contains(&fault)
            || unfinished.any(|id| self.trial.alone.get(id).is_none_or(|alone| alone.reached.contains(&fault)))
    }
}

impl Baseline {
    /// Runs the existing tests that reach the module against its faults.
    pub(crate) fn measure(
        ports: &Ports,
        bench: &Bench,
        target: &RepoPath,
        scratch: &dyn Scratch,
        limit: Duration,
    ) -> Result<Self, Error> {
        let coverage = bench.baseline.coverage.get(target).cloned().unwrap_or_default();
        let request = FaultRequest { target: target.clone(), limit, ..FaultRequest::default() };
        let existing = ExistingTests::try_faults(ports, bench, scratch, request)?;
        let (trial, caught) = (&existing.trial, existing.trial.caught());
        // Not known to survive, so not worth a test that may be a duplicate.
        let is_open = |(number, fault): &(usize, &Fault)| {
            fault.is_counted && !caught.contains(number) && coverage.runs(fault.line) && existing.may_catch(*number)
        };
        let unknown: BTreeSet<usize> = (0..).zip(&trial.faults).filter(is_open).map(|(number, _)| number).collect();
        let is_measured = !existing.ids.is_empty();
        let has_gaps = is_measured && (!unknown.is_subset(&trial.pending) || trial.alone.is_empty());
        let covered = Covered { coverage, settled_faults: &caught | &unknown, unknown_faults: unknown };
        Ok(Self { covered, faults: existing.trial.faults, caught, has_gaps, is_measured })
    }

    /// Adds what these tests of a trial did for the module at `target`.
    pub(crate) fn credit<'a>(
        &mut self,
        evidence: &Evidence,
        tests: impl Iterator<Item = &'a TestId>,
        target: &RepoPath,
    ) {
        let (measured, coverage) = (&evidence.measured, &mut self.covered.coverage);
        let tests: Vec<&TestId> = tests.collect();
        if tests.is_empty() {
            return;
        }
        // What runs on import belongs to no one test.
        let of_tests: BTreeSet<u32> = measured
            .executed
            .values()
            .filter_map(|files| files.get(target))
            .flat_map(|ran| ran.lines.iter().copied())
            .collect();
        if let Some(whole) = measured.coverage.get(target) {
            let lines: Vec<u32> = whole.covered_lines.difference(&of_tests).copied().collect();
            let starts_there = |(from, _): &(i32, i32)| u32::try_from(*from).is_ok_and(|line| lines.contains(&line));
            coverage.cover(&lines, &whole.covered_branches.iter().copied().filter(starts_there).collect::<Vec<_>>());
        }
        for id in tests {
            measured.executed_by(id, target).map(|executed| coverage.cover(&executed.lines, &executed.branches));
            self.caught.extend(evidence.faults.caught_by(id));
        }
        self.covered.settled_faults.extend(&self.caught);
        self.faults.clone_from(&evidence.faults.faults);
        self.is_measured = true;
    }

    /// What these tests of a trial would add to it.
    pub(crate) fn merit_of(&self, evidence: &Evidence, tests: &[&TestId], target: &RepoPath) -> Merit {
        let branches =
            tests.iter().filter_map(|id| evidence.measured.executed_by(id, target)).flat_map(|own| &own.branches);
        let branches = branches.filter(|branch| self.covered.coverage.missing_branches.contains(branch));
        let faults = tests.iter().flat_map(|id| evidence.faults.caught_by(id));
        let faults = faults.filter(|fault| !self.covered.settled_faults.contains(fault));
        Merit { branches: branches.collect::<BTreeSet<_>>().len(), faults: faults.collect::<BTreeSet<_>>().len() }
    }

    /// In branches and in faults.
    pub(crate) fn gains_since(&self, before: &Self) -> (Option<Gain>, Option<Gain>) {
        let faults = |caught: Ratio| Gain { before: before.caught.len(), after: caught.covered, total: caught.total };
        (Some(Gain::in_branches(&before.covered.coverage, &self.covered.coverage)), self.faults_caught().map(faults))
    }

    pub(crate) fn faults_caught(&self) -> Option<Ratio> {
        let total = self.faults.iter().filter(|fault| fault.is_counted).count();
        (self.is_measured && !self.has_gaps).then_some(Ratio { covered: self.caught.len(), total })
    }
}
