//! Picks the fewest, simplest cases that between them do all that was found, and confirms each.

use std::collections::{BTreeMap, BTreeSet};

use super::aims::Aims;
use super::runner::Runner;
use super::suspects::Suspects;
use crate::Halt;
use crate::case::{Case, Value};
use crate::catalog::{Catalog, GoalId, MutantId};
use crate::observation::{Check, Depth, Detail, Observation, Outcome, Raised, Test};

const MUTANTS_TO_COMPARE: usize = 40;
const SPARE_MUTANTS: usize = 8;
/// What any test costs a reader, however simple.
const OVERHEAD: u32 = 6;
/// Confirming is never skipped for lack of time, short of this share of the allowance.
const LAST_CALL: f64 = 1.3;

/// A case that could be a test.
#[derive(Clone)]
pub(super) struct ObservedCase {
    pub(super) case: Case,
    pub(super) cost: u32,
    pub(super) goals: Vec<GoalId>,
    pub(super) act_goals: Vec<GoalId>,
    pub(super) raised: Option<Raised>,
    /// The mutants that it kills, each with whether an assertion does.
    pub(super) kills: BTreeMap<MutantId, bool>,
    pub(super) has_something_to_assert: bool,
    pub(super) polish: Polish,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Polish {
    AsFound,
    /// Was not chosen, or was improved on. It is used only if a shrunk case cannot be confirmed.
    StandIn,
    Shrunk,
}

/// A case that will be written.
pub(crate) struct SelectedCase {
    pub(crate) case: Case,
    pub(crate) goals: Vec<GoalId>,
    pub(crate) raised: Option<Raised>,
    pub(crate) detail: Detail,
    /// The mutants that its assertions must kill, since no other test is counted on to.
    pub(crate) duties: Vec<MutantId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Goal(GoalId),
    Mutant(MutantId),
}

impl ObservedCase {
    pub(super) fn new(case: Case, cost: u32, seen: Observation) -> Option<Self> {
        let (detail, raised) = (seen.detail?, seen.outcome.raised().cloned());
        let is_telling =
            |check: &Check| check.changed && (check.test != Test::Is(Value::None) || !check.path.is_empty());
        let kills: BTreeMap<_, _> =
            detail.kills.iter().map(|kill| (kill.mutant, raised.is_some() || !kill.checks.is_empty())).collect();
        let has_something_to_assert = raised.is_some()
            || detail.checks.iter().any(|check| {
                is_telling(check) || ((check.changed || check.is_essential) && kills.values().any(|by_check| *by_check))
            });
        Some(Self {
            case,
            cost,
            goals: seen.goals,
            act_goals: detail.act_goals,
            raised,
            kills,
            has_something_to_assert,
            polish: Polish::AsFound,
        })
    }

    pub(super) fn kills_by_assertion(&self) -> bool {
        self.kills.values().any(|by_check| *by_check)
    }

    fn price(&self) -> u32 {
        OVERHEAD + if self.polish == Polish::StandIn { self.cost * 4 + 100 } else { self.cost }
    }

    /// What its set-up reaches counts only where no case's act does.
    pub(super) fn items(&self, aims: &Aims, acted: &BTreeSet<GoalId>) -> Vec<Item> {
        let counts = |goal: &&GoalId| {
            aims.counts_goal(**goal) && (self.act_goals.binary_search(goal).is_ok() || !acted.contains(goal))
        };
        let goals = self.goals.iter().filter(counts).map(|goal| Item::Goal(*goal));
        goals
            .chain(self.kills.keys().filter(|mutant| aims.counts_mutant(**mutant)).map(|mutant| Item::Mutant(*mutant)))
            .collect()
    }

    /// Mutants, killed by others or not, that could show that the case's assertions are real.
    pub(super) fn spare_mutants(&self, catalog: &Catalog) -> Vec<MutantId> {
        let own = self.case.op().and_then(|op| catalog.operations[op].function);
        let mut spares: Vec<MutantId> =
            (0..catalog.mutants.len()).filter(|mutant| self.reaches(catalog, *mutant)).collect();
        spares.sort_by_key(|mutant| {
            let is_known = self.kills.get(mutant) == Some(&true);
            (
                !is_known,
                Some(catalog.function_of(*mutant)) != own,
                !catalog.mutants[*mutant].decides_outcome,
                usize::MAX - mutant,
            )
        });
        spares.truncate(if self.kills_by_assertion() { 2 } else { SPARE_MUTANTS });
        spares
    }

    fn reaches(&self, catalog: &Catalog, mutant: MutantId) -> bool {
        self.goals.binary_search(&catalog.mutants[mutant].goal).is_ok()
    }
}

/// A greedy set cover: indices into `pool`, each with the items that it is counted on for.
pub(super) fn cover(catalog: &Catalog, aims: &Aims, pool: &[ObservedCase]) -> Vec<(usize, Vec<Item>)> {
    let acted = pool
        .iter()
        .filter(|specimen| specimen.has_something_to_assert)
        .flat_map(|s| s.act_goals.iter().copied())
        .collect();
    let items: Vec<Vec<Item>> =
        pool.iter().map(|s| if s.has_something_to_assert { s.items(aims, &acted) } else { Vec::new() }).collect();
    // A function is best tested by calling it.
    let worth = |index: usize, item: &Item| {
        let function = match item {
            Item::Goal(goal) => catalog.goals[*goal].function,
            Item::Mutant(mutant) => catalog.function_of(*mutant),
        };
        if pool[index].case.op().and_then(|op| catalog.operations[op].function) == Some(function) { 1.0 } else { 0.4 }
    };
    let (mut done, mut chosen) = (BTreeSet::new(), Vec::new());
    let mut scores = vec![f64::INFINITY; pool.len()];
    // Scores only fall, so it is enough to refresh the best until it stays the best.
    while let Some(best) =
        (0..pool.len()).filter(|i| scores[*i] > 0.0).max_by(|a, b| scores[*a].total_cmp(&scores[*b]).then(b.cmp(a)))
    {
        let gain: f64 = items[best].iter().filter(|item| !done.contains(*item)).map(|item| worth(best, item)).sum();
        let score = gain.sqrt() / f64::from(pool[best].price());
        if score >= scores[best] {
            done.extend(items[best].iter().copied());
            chosen.push(best);
        }
        scores[best] = if score >= scores[best] { 0.0 } else { score };
    }
    let mut owners: BTreeMap<Item, usize> = BTreeMap::new();
    chosen.iter().flat_map(|index| &items[*index]).for_each(|item| *owners.entry(*item).or_default() += 1);
    chosen.sort_by_key(|index| std::cmp::Reverse(pool[*index].price()));
    chosen.retain(|index| {
        let is_needed = items[*index].iter().any(|item| owners[item] == 1);
        items[*index].iter().filter(|_| !is_needed).for_each(|item| *owners.entry(*item).or_default() -= 1);
        is_needed
    });
    chosen.reverse();
    let mut duties: BTreeMap<Item, usize> = BTreeMap::new();
    for &index in &chosen {
        for item in &items[index] {
            let owner = duties.entry(*item).or_insert(index);
            *owner = if worth(index, item) > worth(*owner, item) { index } else { *owner };
        }
    }
    chosen
        .into_iter()
        .map(|index| (index, duties.iter().filter(|(_, owner)| **owner == index).map(|(item, _)| *item).collect()))
        .collect()
}

pub(super) fn mutants_among(items: &[Item]) -> Vec<MutantId> {
    items.iter().filter_map(|item| if let Item::Mutant(mutant) = item { Some(*mutant) } else { None }).collect()
}

/// The search stops trying a mutant once it is killed. Trying the chosen cases against each other's mutants
/// shows which of them are not needed.
pub(super) fn compare(runner: &mut Runner, aims: &Aims, pool: &mut [ObservedCase], until: f64) -> Result<(), Halt> {
    let catalog = runner.catalog;
    let mut chosen = cover(catalog, aims, pool);
    chosen.sort_by_key(|(_, duties)| duties.len());
    let by_scarcity: Vec<MutantId> = chosen.iter().flat_map(|(_, duties)| mutants_among(duties)).collect();
    chosen.reverse();
    for chunk in chosen.chunks(32) {
        if !runner.has_time(until) {
            break;
        }
        let probes = chunk.iter().map(|(index, _)| &pool[*index]).map(|specimen| {
            let is_untried =
                |mutant: &MutantId| specimen.reaches(catalog, *mutant) && !specimen.kills.contains_key(mutant);
            (&specimen.case, by_scarcity.iter().copied().filter(is_untried).take(MUTANTS_TO_COMPARE).collect())
        });
        for ((index, _), seen) in chunk.iter().zip(runner.run(probes.collect(), Depth::Search, &[], until)?) {
            let kills = ObservedCase::new(Case::default(), 0, seen).map(|again| again.kills);
            pool[*index].kills.extend(kills.unwrap_or_default());
        }
    }
    Ok(())
}

/// Runs each chosen case afresh, and again elsewhere. Others from the pool stand in for those that fail.
pub(super) fn confirm(
    runner: &mut Runner,
    aims: &Aims,
    mut pool: Vec<ObservedCase>,
    suspects: &mut Suspects,
) -> Result<Vec<SelectedCase>, Halt> {
    let catalog = runner.catalog;
    let mut confirmed: BTreeMap<usize, Detail> = BTreeMap::new();
    for _ in 0..3 {
        let mut chosen = cover(catalog, aims, &pool);
        let is_known = |index: &usize, duties: &[Item]| {
            confirmed.get(index).is_some_and(|detail| {
                mutants_among(duties).iter().all(|f| detail.kills.iter().any(|kill| kill.mutant == *f))
            })
        };
        chosen.retain(|(index, duties)| !is_known(index, duties));
        if chosen.is_empty() {
            break;
        }
        let mutants_for = |specimen: &ObservedCase| {
            let all = specimen
                .kills
                .keys()
                .copied()
                .filter(|mutant| aims.counts_mutant(*mutant))
                .chain(specimen.spare_mutants(catalog));
            all.collect::<BTreeSet<_>>().into_iter().collect()
        };
        let here = runner.run(
            chosen.iter().map(|(i, _)| (&pool[*i].case, mutants_for(&pool[*i]))).collect(),
            Depth::Fresh,
            &[],
            LAST_CALL,
        )?;
        let elsewhere =
            runner.run_elsewhere(chosen.iter().map(|(i, _)| (&pool[*i].case, Vec::new())).collect(), LAST_CALL)?;
        for (((index, _), mut here), elsewhere) in chosen.into_iter().zip(here).zip(elsewhere) {
            // Only a fresh run sees what is hidden outside the module.
            suspects.note_accident(catalog, &pool[index].case, pool[index].cost, &here.outcome);
            here.detail = here.detail.take().and_then(|detail| steady_part(detail, &here.outcome, &elsewhere));
            let detail = here.detail.clone();
            let again = ObservedCase::new(pool[index].case.clone(), pool[index].cost, here);
            match again.zip(detail).filter(|(again, _)| again.kills_by_assertion()) {
                Some((again, detail)) => {
                    pool[index] = ObservedCase { polish: pool[index].polish, ..again };
                    confirmed.insert(index, detail);
                }
                None => pool[index].has_something_to_assert = false,
            }
        }
    }
    (0..pool.len())
        .filter(|index| !confirmed.contains_key(index))
        .for_each(|index| pool[index].has_something_to_assert = false);
    let keepers = cover(catalog, aims, &pool).into_iter().filter_map(|(index, duties)| {
        let ObservedCase { case, goals, raised, .. } = pool[index].clone();
        Some(SelectedCase { case, goals, raised, detail: confirmed.remove(&index)?, duties: mutants_among(&duties) })
    });
    Ok(keepers.collect())
}

/// Without the checks that came out otherwise elsewhere, and the kills that rested on them.
fn steady_part(mut detail: Detail, outcome: &Outcome, elsewhere: &Observation) -> Option<Detail> {
    if matches!(elsewhere.outcome, Outcome::NotRun) {
        return Some(detail); // the gates will tell
    }
    let other = elsewhere.detail.as_ref().filter(|_| elsewhere.outcome.raised() == outcome.raised())?;
    let is_steady = |check: &Check| {
        other.checks.iter().any(|same| (&same.root, &same.path, &same.test) == (&check.root, &check.path, &check.test))
    };
    let kept: Vec<usize> = (0..detail.checks.len()).filter(|index| is_steady(&detail.checks[*index])).collect();
    detail.checks.retain(is_steady);
    detail.kills.retain_mut(|kill| {
        let is_outright = kill.checks.is_empty();
        kill.checks = kill.checks.iter().filter_map(|check| kept.binary_search(check).ok()).collect();
        is_outright || !kill.checks.is_empty()
    });
    Some(detail)
}
