//! A check that lets a value through leaves nothing to assert. Such a call is tested beside one that the
//! same check refuses, which shows the boundary from both sides.

use std::collections::BTreeSet;

use super::aims::Aims;
use super::choose::{Item, ObservedCase, cover};
use super::runner::Runner;
use crate::Halt;
use crate::case::Case;
use crate::catalog::{Catalog, Form, MutantId};
use crate::cost::cost;
use crate::observation::Depth;

const MAX_PAIRS: usize = 24;

pub(super) fn add(runner: &mut Runner, aims: &Aims, pool: &mut Vec<ObservedCase>, until: f64) -> Result<(), Halt> {
    let catalog = runner.catalog;
    find_out_which_are_mute(runner, aims, pool, until)?;
    let mut done: BTreeSet<Item> = cover(catalog, aims, pool).into_iter().flat_map(|(_, duties)| duties).collect();
    let mut mute: Vec<&ObservedCase> =
        pool.iter().filter(|s| !s.has_something_to_assert && s.raised.is_none()).collect();
    mute.sort_by_key(|specimen| (std::cmp::Reverse(specimen.kills.len()), specimen.cost));
    let mut pairs: Vec<(u32, Case, Vec<MutantId>)> = Vec::new();
    for accepted in mute {
        let mut own = accepted.items(aims, &BTreeSet::new());
        own.retain(|item| !done.contains(item));
        let Some(refused) = nearest_refusal(catalog, pool, accepted, &own) else { continue };
        let pair = accepted.case.followed_by(&refused.case);
        if let Some((cost, case)) = pair.and_then(|case| Some((cost(catalog, &case)?.total, case))) {
            let mutants: BTreeSet<MutantId> = accepted.kills.keys().chain(refused.kills.keys()).copied().collect();
            pairs.push((cost, case, mutants.into_iter().chain(refused.spare_mutants(catalog)).collect()));
            done.extend(own);
        }
    }
    pairs.truncate(MAX_PAIRS);
    let probes = pairs.iter().map(|(_, case, mutants)| (case, mutants.clone())).collect();
    let seen = runner.run(probes, Depth::Checks, &[], until)?;
    pool.extend(pairs.into_iter().zip(seen).filter_map(|((cost, case, _), seen)| ObservedCase::new(case, cost, seen)));
    Ok(())
}

/// A new object has fields to assert, but if its constructor only checks them, no mutant can change them.
fn find_out_which_are_mute(
    runner: &mut Runner,
    aims: &Aims,
    pool: &mut [ObservedCase],
    until: f64,
) -> Result<(), Halt> {
    let catalog = runner.catalog;
    let is_doubtful = |specimen: &ObservedCase| {
        let constructs = specimen.case.op().is_some_and(|op| matches!(catalog.operations[op].form, Form::Construct(_)));
        let is_of_use = specimen.has_something_to_assert && !specimen.items(aims, &BTreeSet::new()).is_empty();
        constructs && is_of_use && specimen.raised.is_none() && !specimen.kills_by_assertion()
    };
    let doubtful: Vec<usize> = (0..pool.len()).filter(|index| is_doubtful(&pool[*index])).collect();
    let probes = doubtful.iter().map(|index| (&pool[*index].case, pool[*index].spare_mutants(catalog))).collect();
    for (index, seen) in doubtful.iter().zip(runner.run(probes, Depth::Checks, &[], until)?) {
        let again = ObservedCase::new(Case::default(), 0, seen);
        pool[*index].has_something_to_assert = again.is_none_or(|again| again.kills_by_assertion());
    }
    Ok(())
}

/// Of the same operation, and raised as near as can be after the lines of `items`. None if there are no items.
fn nearest_refusal<'a>(
    catalog: &Catalog,
    pool: &'a [ObservedCase],
    accepted: &ObservedCase,
    items: &[Item],
) -> Option<&'a ObservedCase> {
    let line = match *items.last()? {
        Item::Goal(goal) => catalog.goals[goal].line,
        Item::Mutant(mutant) => catalog.mutants[mutant].line,
    };
    let refusals = pool.iter().filter(|other| other.case.op() == accepted.case.op() && !other.case.tests_setup);
    let distances = refusals.filter_map(|other| Some((other.raised.as_ref()?.line?.abs_diff(line + 1), other)));
    distances.min_by_key(|(distance, other)| (*distance, other.cost)).map(|(_, other)| other)
}
