//! A check that lets a value through leaves nothing to assert. Such a call is tested beside one that the
//! same check refuses, which shows the boundary from both sides.

use std::collections::BTreeSet;

use super::choose::{ObservedCase, cover};
use super::objectives::Item;
use super::runner::Runner;
use crate::Stopped;
use crate::case::Case;
use crate::catalog::{Catalog, Form, MutantId};
use crate::cost::cost;
use crate::observation::Depth;

const MAX_PAIRS: usize = 24;

pub(super) fn add(runner: &mut Runner, pool: &mut Vec<ObservedCase>, until: f64) -> Result<(), Stopped> {
    let Runner { catalog, objectives, .. } = *runner;
    recheck_constructors(runner, pool, until)?;
    let mut done: BTreeSet<Item> = cover(runner, pool).into_iter().flat_map(|(_, obligations)| obligations).collect();
    let mut without_assertion: Vec<&ObservedCase> =
        pool.iter().filter(|observed| !observed.has_something_to_assert && observed.raised.is_none()).collect();
    without_assertion.sort_by_key(|observed| (std::cmp::Reverse(observed.kills.len()), observed.cost));
    let mut pairs: Vec<(u32, Case, Vec<MutantId>)> = Vec::new();
    for accepted in without_assertion {
        let mut items = accepted.items(catalog, objectives, &BTreeSet::new());
        items.retain(|item| !done.contains(item));
        let Some(refused) = nearest_refusal(catalog, pool, accepted, &items) else { continue };
        let pair = accepted.case.followed_by(&refused.case);
        if let Some((cost, case)) = pair.and_then(|case| Some((cost(catalog, &case)?.total, case))) {
            let mutants: BTreeSet<MutantId> = accepted.kills.keys().chain(refused.kills.keys()).copied().collect();
            pairs.push((cost, case, mutants.into_iter().chain(refused.spare_mutants(catalog)).collect()));
            done.extend(items);
        }
    }
    pairs.truncate(MAX_PAIRS);
    let trials = pairs.iter().map(|(_, case, mutants)| (case, mutants.clone())).collect();
    let seen = runner.run(trials, Depth::Checks, until)?;
    pool.extend(pairs.into_iter().zip(seen).filter_map(|((cost, case, _), seen)| ObservedCase::new(case, cost, seen)));
    Ok(())
}

/// A new object has fields to assert, but if its constructor only checks them, no mutant can change them.
fn recheck_constructors(runner: &mut Runner, pool: &mut [ObservedCase], until: f64) -> Result<(), Stopped> {
    let Runner { catalog, objectives, .. } = *runner;
    let is_doubtful = |observed: &ObservedCase| {
        let constructs = observed.case.op().is_some_and(|op| matches!(catalog.operations[op].form, Form::Construct(_)));
        let is_of_use =
            observed.has_something_to_assert && !observed.items(catalog, objectives, &BTreeSet::new()).is_empty();
        constructs && is_of_use && observed.raised.is_none() && !observed.is_proven()
    };
    let doubtful: Vec<usize> = (0..pool.len()).filter(|index| is_doubtful(&pool[*index])).collect();
    let trials = doubtful.iter().map(|index| (&pool[*index].case, pool[*index].spare_mutants(catalog))).collect();
    for (index, seen) in doubtful.iter().zip(runner.run(trials, Depth::Checks, until)?) {
        let again = ObservedCase::new(Case::default(), 0, seen);
        pool[*index].has_something_to_assert = again.is_none_or(|again| again.is_proven());
    }
    Ok(())
}

/// The case of the same operation that raises nearest to the line after the last of `items`.
fn nearest_refusal<'a>(
    catalog: &Catalog,
    pool: &'a [ObservedCase],
    accepted: &ObservedCase,
    items: &[Item],
) -> Option<&'a ObservedCase> {
    let line = match *items.last()? {
        Item::Mutant(mutant) => catalog.mutants[mutant].line,
        item => catalog.goals[item.goal(catalog)].line,
    };
    let refusals = pool.iter().filter(|other| other.case.op() == accepted.case.op() && !other.case.tests_setup);
    let distances = refusals.filter_map(|other| Some((other.raised.as_ref()?.line?.abs_diff(line + 1), other)));
    distances.min_by_key(|(distance, other)| (*distance, other.cost)).map(|(_, other)| other)
}
