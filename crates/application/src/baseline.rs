//! What the tests so far do for one module: the lines that they run, and the faults that they catch.

use std::collections::BTreeSet;
use std::time::Duration;

use testcraft_domain::{Covered, Fault, Gain, Merit, Module, Outcome, Ratio, RepoPath, TestId};

use crate::bench::Bench;
use crate::trial::Evidence;
use crate::{Error, FaultRequest, Ports, Scratch};

#[derive(Clone, Default)]
pub(crate) struct Baseline {
    pub(crate) covered: Covered,
    /// Empty until some test has been tried against them.
    pub(crate) faults: Vec<Fault>,
    /// The settled faults that were seen to be caught.
    caught: BTreeSet<usize>,
    /// Others are settled only because they could not be tried.
    has_gaps: bool,
    is_measured: bool,
}

impl Baseline {
    /// Runs the existing tests that reach the module against its faults, quickest first.
    pub(crate) fn measure(
        ports: &Ports,
        bench: &Bench,
        module: &Module,
        scratch: &dyn Scratch,
        limit: Duration,
    ) -> Result<Self, Error> {
        let (suite, target) = (&bench.baseline, &module.path);
        let coverage = suite.coverage.get(target).cloned().unwrap_or_default();
        let reaching: BTreeSet<_> = suite.reached_by.get(target).into_iter().flatten().collect();
        let mut passing: Vec<_> =
            suite.with_outcome(Outcome::Passed).filter(|test| reaching.contains(&test.id)).collect();
        if passing.is_empty() {
            return Ok(Self { covered: Covered { coverage, ..Covered::default() }, ..Self::default() });
        }
        passing.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let tests: Vec<_> = passing.iter().map(|test| test.id.clone()).collect();
        let files: BTreeSet<RepoPath> = tests.iter().filter_map(|test| RepoPath::new(test.path()).ok()).collect();
        let (files, only) = (Vec::from_iter(files), Some(tests.clone()));
        let request = FaultRequest { target: target.clone(), files, only, limit, ..FaultRequest::default() };
        let trial = ports.runner.try_faults(&bench.lenient_site(scratch), &request)?;
        let caught: BTreeSet<usize> = trial.catches.values().flatten().map(|catch| catch.fault).collect();
        let mut covered = Covered { coverage, settled_faults: &caught | &trial.untried };
        if tests.iter().any(|test| !trial.tried.contains(test)) {
            // Not known to survive, so not worth a test that may be a duplicate.
            let reached = (0..).zip(&trial.faults).filter(|(_, fault)| covered.coverage.runs(fault.line));
            covered.settled_faults.extend(reached.map(|(number, _)| number));
        }
        let has_gaps = covered.settled_faults != caught || trial.alone.is_empty();
        Ok(Self { covered, faults: trial.faults, caught, has_gaps, is_measured: true })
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
        let of_tests: BTreeSet<u32> = measured.executed.values().flat_map(|e| e.lines.iter().copied()).collect();
        if let Some(whole) = measured.coverage.get(target) {
            let lines: Vec<u32> = whole.covered_lines.difference(&of_tests).copied().collect();
            let starts_there = |(from, _): &(i32, i32)| u32::try_from(*from).is_ok_and(|line| lines.contains(&line));
            coverage.cover(&lines, &whole.covered_branches.iter().copied().filter(starts_there).collect::<Vec<_>>());
        }
        for id in tests {
            measured.executed.get(id).map(|executed| coverage.cover(&executed.lines, &executed.branches));
            self.caught.extend(evidence.faults.catches.get(id).into_iter().flatten().map(|catch| catch.fault));
        }
        self.covered.settled_faults.extend(&self.caught);
        self.faults.clone_from(&evidence.faults.faults);
        self.is_measured = true;
    }

    /// What these tests of a trial would add to it.
    pub(crate) fn merit_of(&self, evidence: &Evidence, tests: &[&TestId]) -> Merit {
        let branches = tests.iter().filter_map(|id| evidence.measured.executed.get(id)).flat_map(|own| &own.branches);
        let branches = branches.filter(|branch| self.covered.coverage.missing_branches.contains(branch));
        let faults = tests.iter().filter_map(|id| evidence.faults.catches.get(id)).flatten().map(|catch| catch.fault);
        let faults = faults.filter(|fault| !self.covered.settled_faults.contains(fault));
        Merit { branches: branches.collect::<BTreeSet<_>>().len(), faults: faults.collect::<BTreeSet<_>>().len() }
    }

    /// In branches and in faults.
    pub(crate) fn gains_since(&self, before: &Self) -> (Option<Gain>, Option<Gain>) {
        let faults = |caught: Ratio| Gain { before: before.caught.len(), after: caught.covered, total: caught.total };
        (Some(Gain::in_branches(&before.covered.coverage, &self.covered.coverage)), self.faults_caught().map(faults))
    }

    pub(crate) fn faults_caught(&self) -> Option<Ratio> {
        (self.is_measured && !self.has_gaps).then_some(Ratio { covered: self.caught.len(), total: self.faults.len() })
    }
}
