//! Makes each chosen case as simple as it can be while it still does its duties.

use std::collections::HashSet;

use super::aims::Aims;
use super::choose::{Item, Polish, Specimen, cover, faults_among};
use super::lab::Lab;
use crate::Halt;
use crate::case::Case;
use crate::catalog::{Catalog, GoalId};
use crate::cost::cost;
use crate::inputs::simpler_cases;
use crate::observation::Depth;

const CANDIDATES: usize = 10;
/// Of the candidates that still reach everything, so many meet the faults, which costs far more.
const FINALISTS: usize = 3;
const GROUP: usize = 24;

struct Shrinking {
    best: Specimen,
    duties: Vec<Item>,
    tried: HashSet<u64>,
    /// What is left to try on `best`, the cheapest first.
    untried: Vec<(u32, Case)>,
}

/// Afterwards the pool also holds the shrunk cases.
pub(super) fn shrink(lab: &mut Lab, aims: &Aims, pool: &mut Vec<Specimen>, until: f64) -> Result<(), Halt> {
    let chosen = cover(lab.catalog, aims, pool);
    let start = |(index, duties): (usize, Vec<Item>)| Shrinking {
        best: pool[index].clone(),
        duties,
        tried: HashSet::new(),
        untried: match pool[index].polish {
            Polish::Shrunk => Vec::new(),
            _ => candidates(lab.catalog, &pool[index].case, &HashSet::new()),
        },
    };
    let mut all: Vec<Shrinking> = chosen.into_iter().map(start).collect();
    while lab.has_time(until) {
        let mut open: Vec<&mut Shrinking> = all.iter_mut().filter(|shrinking| !shrinking.untried.is_empty()).collect();
        // The worst first, but not for ever if it will not give.
        open.sort_by_key(|shrinking| shrinking.tried.len() as i64 / 2 - i64::from(shrinking.best.cost));
        open.truncate(GROUP);
        if open.is_empty() {
            break;
        }
        round(lab, &mut open, until)?;
    }
    pool.iter_mut().for_each(|specimen| specimen.polish = Polish::StandIn);
    pool.extend(all.into_iter().map(|shrinking| Specimen { polish: Polish::Shrunk, ..shrinking.best }));
    Ok(())
}

/// The untried cases that are one step simpler, each with its cost, the cheapest first.
pub(super) fn candidates(catalog: &Catalog, case: &Case, tried: &HashSet<u64>) -> Vec<(u32, Case)> {
    let limit = cost(catalog, case).map_or(0, |cost| cost.total);
    let untried = simpler_cases(catalog, case).into_iter().filter(|simpler| !tried.contains(&simpler.fingerprint()));
    let mut found: Vec<(u32, Case)> =
        untried.filter_map(|simpler| Some((cost(catalog, &simpler)?.total, simpler))).collect();
    found.retain(|(cost, _)| *cost < limit);
    found.sort_by_key(|(cost, case)| (*cost, case.fingerprint()));
    found.dedup();
    found
}

fn round(lab: &mut Lab, group: &mut [&mut Shrinking], until: f64) -> Result<(), Halt> {
    let catalog = lab.catalog;
    let mut all = Vec::new();
    for (index, shrinking) in group.iter().enumerate() {
        // Bold steps mostly fail and timid ones gain little, so each round tries some of both.
        let stride = (shrinking.untried.len() / CANDIDATES).clamp(1, 4);
        all.extend(
            shrinking.untried.iter().step_by(stride).take(CANDIDATES).map(|(cost, case)| (index, *cost, case.clone())),
        );
    }
    let seen = lab.run(all.iter().map(|(.., case)| (case, Vec::new())).collect(), Depth::Search, &[], until)?;
    let mut finalists: Vec<(usize, u32, Case)> = Vec::new();
    for ((index, cost, case), seen) in all.into_iter().zip(seen) {
        let shrinking = &mut group[index];
        let needs = |item: &Item| -> GoalId {
            match item {
                Item::Goal(goal) => *goal,
                Item::Fault(fault) => catalog.faults[*fault].goal,
            }
        };
        let ends_alike =
            seen.outcome.is_testable() && seen.outcome.raised().is_some() == shrinking.best.raised.is_some();
        let may_do = ends_alike && shrinking.duties.iter().all(|item| seen.reaches(needs(item)));
        let has_room = finalists.iter().filter(|(owner, ..)| *owner == index).count() < FINALISTS;
        if !may_do || has_room {
            shrinking.tried.insert(case.fingerprint());
        }
        finalists.extend((may_do && has_room).then_some((index, cost, case)));
    }
    let faults =
        |shrinking: &Shrinking| [faults_among(&shrinking.duties), shrinking.best.spare_faults(catalog)].concat();
    let seen = lab.run(
        finalists.iter().map(|(index, _, case)| (case, faults(group[*index]))).collect(),
        Depth::Search,
        &[],
        until,
    )?;
    // From the dearest to the cheapest, so that the cheapest that works is the one that stays.
    for ((index, cost, case), seen) in finalists.into_iter().zip(seen).rev() {
        let Some(simpler) = Specimen::new(case, cost, seen) else { continue };
        let does_duties = faults_among(&group[index].duties).iter().all(|fault| simpler.kills.contains_key(fault));
        if does_duties && simpler.catches_by_assertion() {
            group[index].untried = candidates(catalog, &simpler.case, &group[index].tried);
            group[index].best = simpler;
        }
    }
    for Shrinking { untried, tried, .. } in group.iter_mut().map(|shrinking| &mut **shrinking) {
        untried.retain(|(_, case)| !tried.contains(&case.fingerprint()));
    }
    Ok(())
}
