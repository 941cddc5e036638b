//! What the tests so far do for one module: the lines that they run, and the mutants that they kill.

use std::collections::BTreeSet;
use std::time::Duration;

use testcraft_domain::{CoverageGain, Covered, Gain, IsolatedResult, Mutant, MutantTrial, Ratio, RepoPath, TestId};

use super::evidence::Evidence;
use crate::{Error, ExistingCoverage, MutantRequest, ProjectCopy, TestEnvironment};

/// The coverage and the killed mutants of one module.
#[derive(Clone, Default)]
pub struct Baseline {
    pub covered: Covered,
    /// Empty until some test has been tried against them.
    pub mutants: Vec<Mutant>,
    /// The settled mutants that were seen to be killed.
    pub killed: BTreeSet<usize>,
    /// Some mutants are settled only because the existing tests could not be tried against them.
    has_gaps: bool,
    /// Some test runs the module, so its mutants have been counted.
    pub is_measured: bool,
}

/// The existing tests that reach a module, and how they fared against its mutants.
pub(crate) struct ExistingTests {
    ids: Vec<TestId>,
    pub(crate) trial: MutantTrial,
}

impl ExistingTests {
    /// Runs `ids` against the mutants that `request` names.
    pub(crate) fn try_mutants(
        environment: &TestEnvironment,
        copy: &ProjectCopy,
        ids: Vec<TestId>,
        request: MutantRequest,
    ) -> Result<Self, Error> {
        let request = MutantRequest { files: TestId::files_of(&ids), only: Some(ids.clone()), ..request };
        let run = || environment.runner.try_mutants(&environment.lenient(copy), &request);
        Ok(Self { trial: (!ids.is_empty()).then(run).transpose()?.unwrap_or_default(), ids })
    }

    /// Whether one of them may kill the mutant, though none was seen to.
    pub(crate) fn may_kill(&self, mutant: usize) -> bool {
        let mut unfinished = self.ids.iter().filter(|id| !self.trial.tried.contains(id));
        // One that failed here, in its set-up say, has not shown what it reaches when it passes.
        let may_reach = |alone: &IsolatedResult| !alone.passes || alone.reached.contains(&mutant);
        self.trial.pending.contains(&mutant) || unfinished.any(|id| self.trial.alone.get(id).is_none_or(may_reach))
    }
}

impl Baseline {
    /// Runs the existing tests that reach the module against its mutants.
    pub(crate) fn measure(
        environment: &TestEnvironment,
        copy: &ProjectCopy,
        target: &RepoPath,
        ExistingCoverage { coverage, tests }: ExistingCoverage,
        limit: Duration,
    ) -> Result<Self, Error> {
        let request = MutantRequest { target: target.clone(), limit, ..MutantRequest::default() };
        let existing = ExistingTests::try_mutants(environment, copy, tests, request)?;
        let (trial, killed) = (&existing.trial, existing.trial.killed());
        // A mutant that is not known to survive is not worth a test that may be a duplicate.
        let is_open = |(number, mutant): &(usize, &Mutant)| {
            mutant.is_counted && !killed.contains(number) && coverage.runs(mutant.line) && existing.may_kill(*number)
        };
        let unknown: BTreeSet<usize> = (0..).zip(&trial.mutants).filter(is_open).map(|(number, _)| number).collect();
        let is_measured = !existing.ids.is_empty();
        let has_gaps = is_measured && (!unknown.is_subset(&trial.pending) || trial.alone.is_empty());
        let covered = Covered { coverage, settled_mutants: &killed | &unknown, unknown_mutants: unknown };
        Ok(Self { covered, mutants: existing.trial.mutants, killed, has_gaps, is_measured })
    }

    /// Adds what these tests of a trial did for the module at `target`.
    pub(crate) fn credit(&mut self, evidence: &Evidence, tests: &[&TestId], target: &RepoPath) {
        let (first, coverage) = (&evidence.first, &mut self.covered.coverage);
        if tests.is_empty() {
            return;
        }
        // What runs on import belongs to no one test.
        let executed = first.executed.values().filter_map(|files| files.get(target));
        let of_tests: BTreeSet<u32> = executed.flat_map(|ran| ran.lines.iter().copied()).collect();
        if let Some(whole) = first.coverage.get(target) {
            let lines: Vec<u32> = whole.covered_lines.difference(&of_tests).copied().collect();
            let starts_there = |(from, _): &(i32, i32)| u32::try_from(*from).is_ok_and(|line| lines.contains(&line));
            coverage.cover(&lines, &whole.covered_branches.iter().copied().filter(starts_there).collect::<Vec<_>>());
        }
        for id in tests {
            first.executed_by(id, target).map(|executed| coverage.cover(&executed.lines, &executed.branches));
            self.killed.extend(evidence.mutants.killed_by(id));
        }
        self.covered.settled_mutants.extend(&self.killed);
        self.mutants.clone_from(&evidence.mutants.mutants);
        self.is_measured = true;
    }

    /// What these tests of a trial would add to it.
    pub(crate) fn gain_of(&self, evidence: &Evidence, tests: &[&TestId], target: &RepoPath) -> CoverageGain {
        let branches =
            tests.iter().filter_map(|id| evidence.first.executed_by(id, target)).flat_map(|ran| &ran.branches);
        let branches = branches.filter(|branch| self.covered.coverage.missing_branches.contains(branch));
        let mutants = tests.iter().flat_map(|id| evidence.mutants.killed_by(id));
        let mutants = mutants.filter(|mutant| !self.covered.settled_mutants.contains(mutant));
        CoverageGain {
            branches: branches.collect::<BTreeSet<_>>().len(),
            mutants: mutants.collect::<BTreeSet<_>>().len(),
        }
    }

    /// What it has gained since `before`, in branches and in mutants.
    pub(crate) fn gains_since(&self, before: &Self) -> (Option<Gain>, Option<Gain>) {
        let mutants = |killed: Ratio| Gain { before: before.killed.len(), after: killed.covered, total: killed.total };
        (Some(Gain::in_branches(&before.covered.coverage, &self.covered.coverage)), self.mutants_killed().map(mutants))
    }

    pub(crate) fn mutants_killed(&self) -> Option<Ratio> {
        let total = self.mutants.iter().filter(|mutant| mutant.is_counted).count();
        (self.is_measured && !self.has_gaps).then_some(Ratio { covered: self.killed.len(), total })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_could_not_be_run_may_kill_what_it_did_not_reach() {
        let id = TestId("tests/test_forms.py::test_name".into());
        let may_kill = |passes| {
            let alone = [(id.clone(), IsolatedResult { passes, ..IsolatedResult::default() })].into();
            ExistingTests { ids: vec![id.clone()], trial: MutantTrial { alone, ..MutantTrial::default() } }.may_kill(3)
        };
        assert_eq!([true, false].map(may_kill), [false, true]);
    }
}
