//! Collects the evidence for "adds value" about tests that may check any number of modules.
//!
//! Coverage settles most tests. The others meet every mutant of every module that they may check, after the accepted
//! tests have. The existing suite then meets only the mutants that one of them killed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{Covered, Lines, MutantTrial, RepoPath, TestId, TestRun, Verdict};

use super::baseline::ExistingTests;
use super::trial::Trial;
use super::{gates, superseding};
use crate::{Aim, Error, MutantRequest};

const FEW_TESTS: usize = 100;
/// All the modules that more existing tests run than this share the time of one.
const MANY_TESTS: usize = 700;

/// A sound test whose value is in question.
pub struct NewTest<'a> {
    pub id: &'a TestId,
    /// The first run of its file.
    pub first: &'a TestRun,
    /// Modules that it may check without running a line of them.
    pub named: &'a BTreeSet<RepoPath>,
    /// Its value is known already, so it only counts against the others.
    pub is_accepted: bool,
}

/// What one test adds to the rest of the suite.
pub struct Value {
    pub verdict: Verdict,
    /// For a redundant test, the tests that together cover and kill all that it does.
    pub superseded_by: Vec<TestId>,
}

/// The new and the existing tests against the mutants of one module.
pub(super) struct ModuleTrials {
    pub(super) module: RepoPath,
    pub(super) new: MutantTrial,
    pub(super) existing: MutantTrial,
}

/// Judges each test against the existing suite and the tests before it. Each run against mutants may take `limit`.
pub fn judge(trial: &Trial, limit: Duration, tests: &[NewTest]) -> Result<BTreeMap<TestId, Value>, Error> {
    let environment = trial.environment;
    let mut accepted = BTreeSet::from_iter(tests.iter().filter(|test| test.is_accepted).map(|test| test.id.clone()));
    let mut in_order = Vec::from_iter(tests);
    in_order.sort_by_key(|test| !test.is_accepted);
    let mut modules = Vec::new();
    let paths = modules_of(tests.iter().filter(|test| !test.is_accepted));
    for (existing, module) in environment.existing_coverage(trial.copy, &paths)?.into_iter().zip(paths) {
        let mut covered = Covered { coverage: existing.coverage, ..Covered::default() };
        for test in &in_order {
            if gates::adds_value(test.first, &MutantTrial::default(), test.id, &module, &mut covered) == Verdict::Passed
            {
                accepted.insert(test.id.clone());
            }
        }
        modules.push((module, covered, existing.tests));
    }
    // What much of the suite runs is slow to judge, and seldom what a new test is about.
    modules.sort_by_key(|(_, _, existing)| (existing.len() / FEW_TESTS + 1).ilog2());
    let (mut trials, mut unmeasured, mut shared_end) = (Vec::new(), BTreeSet::new(), None);
    for (module, mut covered, mut existing) in modules {
        let concerned = tests.iter().filter(|test| test.may_check(&module));
        let (earlier, open): (Vec<&NewTest>, Vec<&NewTest>) = concerned.partition(|test| accepted.contains(test.id));
        if open.is_empty() {
            continue;
        }
        let ids = earlier.iter().chain(&open).map(|test| test.id.clone()).collect();
        let own_end = Instant::now() + limit;
        let deadline = if existing.len() > MANY_TESTS { *shared_end.get_or_insert(own_end) } else { own_end };
        if deadline <= Instant::now() {
            unmeasured.extend(open.iter().map(|test| test.id));
            continue;
        }
        let trial = Trial { deadline, ..*trial };
        let new = trial.try_mutants(&module, Aim::Value, Some(ids), &BTreeSet::new())?;
        covered.settled_mutants = earlier.iter().flat_map(|test| new.killed_by(test.id)).collect();
        let wanted =
            &open.iter().flat_map(|test| new.killed_by(test.id)).collect::<BTreeSet<_>>() - &covered.settled_mutants;
        let settled = (0..new.mutants.len()).filter(|mutant| !wanted.contains(mutant)).collect();
        if let Some(impact) = environment.impact.as_ref().filter(|_| existing.len() > FEW_TESTS) {
            let lines = wanted.iter().filter_map(|mutant| new.mutants.get(*mutant)).map(|mutant| mutant.line);
            let noticing = BTreeSet::from_iter(impact.tests_noticing(&module, &Lines::from_iter(lines)));
            existing.retain(|id| noticing.contains(id));
        }
        let limit = shared_end.map_or(limit, |end| end.saturating_duration_since(Instant::now()));
        let request = MutantRequest { aim: Aim::Value, target: module.clone(), settled, limit, ..Default::default() };
        let existing = ExistingTests::try_mutants(environment, trial.copy, existing, request)?;
        let killed = existing.trial.killed();
        covered.unknown_mutants =
            wanted.difference(&killed).copied().filter(|mutant| existing.may_kill(*mutant)).collect();
        covered.settled_mutants.extend(killed.union(&covered.unknown_mutants));
        for test in open {
            match gates::adds_value(test.first, &new, test.id, &module, &mut covered) {
                Verdict::Passed => _ = accepted.insert(test.id.clone()),
                Verdict::NotMeasured => _ = unmeasured.insert(test.id),
                Verdict::Failed(_) => {}
            }
        }
        trials.push(ModuleTrials { module, new, existing: existing.trial });
    }
    let is_redundant = |id: &&TestId| !accepted.contains(id) && !unmeasured.contains(id);
    let redundant = Vec::from_iter(tests.iter().map(|test| test.id).filter(is_redundant).cloned());
    let mut superseders = superseding::find(trial, limit / 2, &trials, &redundant, &accepted)?;
    let value_of = |test: &NewTest| match superseders.remove(test.id) {
        Some(others) => Value { verdict: gates::adds_nothing_to(&others), superseded_by: others },
        None if accepted.contains(test.id) => Value { verdict: Verdict::Passed, superseded_by: Vec::new() },
        None => Value { verdict: Verdict::NotMeasured, superseded_by: Vec::new() },
    };
    Ok(tests.iter().map(|test| test.id.clone()).zip(tests.iter().map(value_of)).collect())
}

/// The modules that these tests may check, with those first that most of them run.
pub fn modules_of<'a, 'b: 'a>(tests: impl IntoIterator<Item = &'a NewTest<'b>>) -> Vec<RepoPath> {
    let mut runners: BTreeMap<&RepoPath, usize> = BTreeMap::new();
    for test in tests {
        let run = test.first.executed.get(test.id).into_iter().flat_map(BTreeMap::keys);
        run.for_each(|module| *runners.entry(module).or_default() += 1);
        test.named.iter().for_each(|module| _ = runners.entry(module).or_default());
    }
    let mut modules = Vec::from_iter(runners);
    modules.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    modules.into_iter().map(|(module, _)| module.clone()).collect()
}

impl NewTest<'_> {
    /// Whether a mutant in the module could make the test fail.
    pub fn may_check(&self, module: &RepoPath) -> bool {
        self.first.executed_by(self.id, module).is_some() || self.named.contains(module)
    }
}
