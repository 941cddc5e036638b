//! Makes each selected case as simple as it can be while it still meets its obligations.
//!
//! Shrinking goes in rounds over a group of cases. A round runs some candidates that are one step simpler, without
//! mutants, and keeps those that still reach everything. The cheapest of those, and their combination, are the
//! finalists: they run against the mutants, and the cheapest that kills them all replaces the case.

use std::collections::HashSet;

use super::choose::{ObservedCase, ShrinkState, cover, mutants_among};
use super::objectives::Item;
use super::runner::Runner;
use crate::Stopped;
use crate::case::Case;
use crate::catalog::{Catalog, MutantId};
use crate::cost::cost;
use crate::inputs::{combined, simpler_cases};
use crate::observation::Depth;

const CANDIDATES: usize = 12;
/// How many candidates of a round run against the mutants, which costs far more than running them alone.
const FINALISTS: usize = 3;
const MIN_CANDIDATES: usize = 4;
/// Executions to reserve for each candidate.
const RUNS_PER_CANDIDATE: usize = 6;
const GROUP: usize = 24;

struct Shrinking {
    best: ObservedCase,
    obligations: Vec<Item>,
    tried: HashSet<u64>,
    /// What is left to try on `best`, the most promising first.
    untried: Vec<(u32, Case)>,
}

/// Afterwards the pool also holds the shrunk cases.
pub(super) fn shrink(runner: &mut Runner, pool: &mut Vec<ObservedCase>, until: f64) -> Result<(), Stopped> {
    let chosen = cover(runner, pool);
    let start = |(index, obligations): (usize, Vec<Item>)| Shrinking {
        best: pool[index].clone(),
        obligations,
        tried: HashSet::new(),
        untried: match pool[index].state {
            ShrinkState::Shrunk => Vec::new(),
            _ => candidates(runner.catalog, &pool[index].case, &HashSet::new()),
        },
    };
    let mut all: Vec<Shrinking> = chosen.into_iter().map(start).collect();
    while runner.has_time(until) {
        let mut open: Vec<&mut Shrinking> = all.iter_mut().filter(|shrinking| !shrinking.untried.is_empty()).collect();
        // The costliest case goes first, but each failed try lowers its priority.
        open.sort_by_key(|shrinking| shrinking.tried.len() as i64 / 2 - i64::from(shrinking.best.cost));
        open.truncate(GROUP);
        if open.is_empty() {
            break;
        }
        round(runner, &mut open, until)?;
    }
    pool.iter_mut().for_each(|observed| observed.state = ShrinkState::Fallback);
    pool.extend(all.into_iter().map(|shrinking| ObservedCase { state: ShrinkState::Shrunk, ..shrinking.best }));
    Ok(())
}

/// The untried cases that are one step simpler, each with its cost, the most promising first.
pub(super) fn candidates(catalog: &Catalog, case: &Case, tried: &HashSet<u64>) -> Vec<(u32, Case)> {
    let limit = cost(catalog, case).map_or(0, |cost| cost.total);
    let untried = simpler_cases(catalog, case).into_iter().filter(|simpler| !tried.contains(&simpler.fingerprint()));
    let mut found: Vec<(u32, Case)> =
        untried.filter_map(|simpler| Some((cost(catalog, &simpler)?.total, simpler))).collect();
    found.retain(|(cost, _)| *cost < limit);
    // A step or an argument that has no bearing misleads a reader more than a long value does, so those go first.
    let size = |case: &Case| case.steps.len() + case.calls().iter().map(|call| call.args.len()).sum::<usize>();
    let whole = size(case);
    found.sort_by_cached_key(|(cost, case)| (size(case) >= whole, *cost, case.fingerprint()));
    found.dedup();
    found
}

/// A simpler case for the member of the group at this index, and its cost.
type GroupCandidate = (usize, u32, Case);

fn round(runner: &mut Runner, group: &mut [&mut Shrinking], until: f64) -> Result<(), Stopped> {
    let catalog = runner.catalog;
    // Where cases are slow, a few small rounds gain more than a large one that is never finished.
    let breadth = (runner.room(until) / group.len() / RUNS_PER_CANDIDATE).clamp(MIN_CANDIDATES, CANDIDATES);
    let viable = still_reaching(runner, group, breadth, until)?;
    let (mut sure, mut unsure): (Vec<GroupCandidate>, _) = (Vec::new(), Vec::new());
    for (index, (shrinking, viable)) in group.iter_mut().zip(viable).enumerate() {
        let finalists = shrinking.finalists(catalog, viable, breadth.div_ceil(CANDIDATES / FINALISTS));
        let batch = if shrinking.best.is_proven() { &mut sure } else { &mut unsure };
        batch.extend(finalists.into_iter().map(|(cost, case)| (index, cost, case)));
    }
    for (finalists, depth) in [(sure, Depth::EveryMutant), (unsure, Depth::Search)] {
        let trials = finalists.iter().map(|(index, _, case)| (case, group[*index].mutants(catalog))).collect();
        let seen = runner.run(trials, depth, until)?;
        for ((index, cost, case), seen) in finalists.into_iter().zip(seen) {
            let shrinking = &mut *group[index];
            let Some(simpler) = ObservedCase::new(case, cost, seen) else { continue };
            let meets_obligations = shrinking.obligations.iter().all(|item| match item {
                Item::Goal(_) => true,
                Item::Mutant(mutant) => simpler.kills.contains_key(mutant),
                Item::Success(_) => simpler.success(catalog).is_some(),
            });
            let is_best = shrinking.best.state != ShrinkState::Shrunk || cost < shrinking.best.cost;
            if meets_obligations && simpler.is_proven() && is_best {
                shrinking.untried = candidates(catalog, &simpler.case, &shrinking.tried);
                shrinking.best = ObservedCase { state: ShrinkState::Shrunk, ..simpler };
            }
        }
    }
    for Shrinking { untried, tried, .. } in group.iter_mut().map(|shrinking| &mut **shrinking) {
        untried.retain(|(_, case)| !tried.contains(&case.fingerprint()));
    }
    Ok(())
}

/// For each of the group, some of its candidates that end as it does and reach all that it must, the cheapest first.
fn still_reaching(
    runner: &mut Runner,
    group: &mut [&mut Shrinking],
    breadth: usize,
    until: f64,
) -> Result<Vec<Vec<(u32, Case)>>, Stopped> {
    let mut all: Vec<GroupCandidate> = Vec::new();
    for (index, shrinking) in group.iter().enumerate() {
        // Large steps mostly fail and small ones gain little, so each round tries some of both.
        let (bold, rest) = shrinking.untried.split_at(shrinking.untried.len().min(MIN_CANDIDATES));
        let chosen = bold.iter().chain(rest.iter().step_by((rest.len() / breadth).clamp(1, 4))).take(breadth);
        all.extend(chosen.map(|(cost, case)| (index, *cost, case.clone())));
    }
    let seen = runner.run(all.iter().map(|(.., case)| (case, Vec::new())).collect(), Depth::Search, until)?;
    let mut viable = vec![Vec::new(); group.len()];
    for ((index, cost, case), seen) in all.into_iter().zip(seen) {
        let shrinking = &mut group[index];
        let ends_alike =
            seen.outcome.is_testable() && seen.outcome.raised().is_some() == shrinking.best.raised.is_some();
        if ends_alike && shrinking.obligations.iter().all(|item| seen.reaches(item.goal(runner.catalog))) {
            viable[index].push((cost, case));
        } else {
            shrinking.tried.insert(case.fingerprint());
        }
    }
    viable.iter_mut().for_each(|cases| cases.sort_by_key(|(cost, _)| *cost));
    Ok(viable)
}

impl Shrinking {
    /// Simplifications that are harmless one by one are mostly harmless together, so their combination is tried too.
    fn finalists(&mut self, catalog: &Catalog, viable: Vec<(u32, Case)>, count: usize) -> Vec<(u32, Case)> {
        let together = |skipped: usize| {
            let cases = viable.iter().skip(skipped).map(|(_, case)| case.clone());
            let case = cases.reduce(|some, next| combined(&self.best.case, &some, &next))?;
            Some((cost(catalog, &case)?.total, case))
        };
        let mut combinations = Vec::from_iter([0, 1].into_iter().filter_map(together)).into_iter();
        let best = combinations.next().into_iter().chain(viable.first().cloned());
        let all = best.chain(combinations).chain(viable.iter().cloned());
        all.filter(|(_, case)| self.tried.insert(case.fingerprint())).take(count).collect()
    }

    /// Its obligations, and enough besides to show that its assertions are real.
    fn mutants(&self, catalog: &Catalog) -> Vec<MutantId> {
        let mut mutants = mutants_among(&self.obligations);
        if !mutants.iter().any(|mutant| self.best.kills.get(mutant) == Some(&true)) {
            let enough = if self.best.is_proven() { 1 } else { usize::MAX };
            mutants.extend(self.best.spare_mutants(catalog).into_iter().take(enough));
        }
        mutants
    }
}
