//! Selects the fewest, simplest cases that between them reach every goal and kill every mutant, and confirms each.
//!
//! The selection is a greedy weighted set cover. It takes the case with the best ratio of newly covered items to
//! reading cost until nothing is left, then drops each case that the others make redundant. Every item is then assigned
//! to one case as an obligation, which that case must still meet after it is shrunk.

use std::collections::{BTreeMap, BTreeSet};

use super::objectives::Objectives;
use super::runner::Runner;
use super::suspects::Suspects;
use crate::Stopped;
use crate::case::{Case, Value};
use crate::catalog::{Catalog, GoalId, MutantId};
use crate::model::SelectedCase;
use crate::observation::{Check, Depth, Detail, Observation, Outcome, Raised, Test};

const MUTANTS_TO_COMPARE: usize = 40;
const SPARE_MUTANTS: usize = 8;
/// What any test costs a reader, however simple.
const OVERHEAD: u32 = 6;
/// Confirming may overrun the budget up to this share, since nothing can be written without it.
const CONFIRMING_END: f64 = 1.3;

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
    pub(super) state: ShrinkState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShrinkState {
    AsFound,
    /// It was not selected, or was improved on. It is used only if a shrunk case cannot be confirmed.
    Fallback,
    Shrunk,
}

/// Something that the selected cases must cover between them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Goal(GoalId),
    Mutant(MutantId),
}

impl ObservedCase {
    pub(super) fn new(case: Case, cost: u32, seen: Observation) -> Option<Self> {
        let (detail, raised) = (seen.detail?, seen.outcome.raised().cloned());
        let is_informative =
            |check: &Check| check.changed && (check.test != Test::Is(Value::None) || !check.path.is_empty());
        let kills: BTreeMap<_, _> =
            detail.kills.iter().map(|kill| (kill.mutant, raised.is_some() || !kill.checks.is_empty())).collect();
        let has_something_to_assert = raised.is_some()
            || detail.checks.iter().any(|check| {
                is_informative(check)
                    || ((check.changed || check.is_essential) && kills.values().any(|by_check| *by_check))
            });
        Some(Self {
            case,
            cost,
            goals: seen.goals,
            act_goals: detail.act_goals,
            raised,
            kills,
            has_something_to_assert,
            state: ShrinkState::AsFound,
        })
    }

    pub(super) fn kills_by_assertion(&self) -> bool {
        self.kills.values().any(|by_check| *by_check)
    }

    fn price(&self) -> u32 {
        OVERHEAD + if self.state == ShrinkState::Fallback { self.cost * 4 + 100 } else { self.cost }
    }

    /// What its set-up reaches counts only where no case's act does.
    pub(super) fn items(&self, objectives: &Objectives, acted: &BTreeSet<GoalId>) -> Vec<Item> {
        let counts = |goal: &&GoalId| {
            objectives.counts_goal(**goal) && (self.act_goals.binary_search(goal).is_ok() || !acted.contains(goal))
        };
        let goals = self.goals.iter().filter(counts).map(|goal| Item::Goal(*goal));
        goals
            .chain(
                self.kills
                    .keys()
                    .filter(|mutant| objectives.counts_mutant(**mutant))
                    .map(|mutant| Item::Mutant(*mutant)),
            )
            .collect()
    }

    /// Mutants, killed by others or not, that could show that the case's assertions are real.
    pub(super) fn spare_mutants(&self, catalog: &Catalog) -> Vec<MutantId> {
        let acted = self.case.op().and_then(|op| catalog.operations[op].function);
        let mut spares: Vec<MutantId> =
            (0..catalog.mutants.len()).filter(|mutant| self.reaches(catalog, *mutant)).collect();
        spares.sort_by_key(|mutant| {
            let is_known = self.kills.get(mutant) == Some(&true);
            (
                !is_known,
                Some(catalog.function_of(*mutant)) != acted,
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

/// The selected indices into `pool`, each with its obligations.
pub(super) fn cover(catalog: &Catalog, objectives: &Objectives, pool: &[ObservedCase]) -> Vec<(usize, Vec<Item>)> {
    let acted = pool
        .iter()
        .filter(|observed| observed.has_something_to_assert)
        .flat_map(|observed| observed.act_goals.iter().copied())
        .collect();
    let items: Vec<Vec<Item>> = pool
        .iter()
        .map(|observed| if observed.has_something_to_assert { observed.items(objectives, &acted) } else { Vec::new() })
        .collect();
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
    let mut obligations: BTreeMap<Item, usize> = BTreeMap::new();
    for &index in &chosen {
        for item in &items[index] {
            let owner = obligations.entry(*item).or_insert(index);
            *owner = if worth(index, item) > worth(*owner, item) { index } else { *owner };
        }
    }
    chosen
        .into_iter()
        .map(|index| (index, obligations.iter().filter(|(_, owner)| **owner == index).map(|(item, _)| *item).collect()))
        .collect()
}

pub(super) fn mutants_among(items: &[Item]) -> Vec<MutantId> {
    items.iter().filter_map(|item| if let Item::Mutant(mutant) = item { Some(*mutant) } else { None }).collect()
}

/// The search stops trying a mutant once it is killed. Trying the chosen cases against each other's mutants
/// shows which of them are not needed.
pub(super) fn compare(
    runner: &mut Runner,
    objectives: &Objectives,
    pool: &mut [ObservedCase],
    until: f64,
) -> Result<(), Stopped> {
    let catalog = runner.catalog;
    let mut chosen = cover(catalog, objectives, pool);
    chosen.sort_by_key(|(_, obligations)| obligations.len());
    let by_scarcity: Vec<MutantId> = chosen.iter().flat_map(|(_, obligations)| mutants_among(obligations)).collect();
    chosen.reverse();
    for chunk in chosen.chunks(32) {
        if !runner.has_time(until) {
            break;
        }
        let trials = chunk.iter().map(|(index, _)| &pool[*index]).map(|observed| {
            let is_untried =
                |mutant: &MutantId| observed.reaches(catalog, *mutant) && !observed.kills.contains_key(mutant);
            (&observed.case, by_scarcity.iter().copied().filter(is_untried).take(MUTANTS_TO_COMPARE).collect())
        });
        for ((index, _), seen) in chunk.iter().zip(runner.run(trials.collect(), Depth::Search, &[], until)?) {
            let kills = ObservedCase::new(Case::default(), 0, seen).map(|again| again.kills);
            pool[*index].kills.extend(kills.unwrap_or_default());
        }
    }
    Ok(())
}

/// Runs each chosen case afresh, and again elsewhere. Others from the pool stand in for those that fail.
pub(super) fn confirm(
    runner: &mut Runner,
    objectives: &Objectives,
    mut pool: Vec<ObservedCase>,
    suspects: &mut Suspects,
) -> Result<Vec<SelectedCase>, Stopped> {
    let catalog = runner.catalog;
    let mut confirmed: BTreeMap<usize, Detail> = BTreeMap::new();
    for _ in 0..3 {
        let mut chosen = cover(catalog, objectives, &pool);
        let is_known = |index: &usize, obligations: &[Item]| {
            confirmed.get(index).is_some_and(|detail| {
                mutants_among(obligations).iter().all(|mutant| detail.kills.iter().any(|kill| kill.mutant == *mutant))
            })
        };
        chosen.retain(|(index, obligations)| !is_known(index, obligations));
        if chosen.is_empty() {
            break;
        }
        let mutants_for = |observed: &ObservedCase| {
            let all = observed
                .kills
                .keys()
                .copied()
                .filter(|mutant| objectives.counts_mutant(*mutant))
                .chain(observed.spare_mutants(catalog));
            all.collect::<BTreeSet<_>>().into_iter().collect()
        };
        let here = runner.run(
            chosen.iter().map(|(i, _)| (&pool[*i].case, mutants_for(&pool[*i]))).collect(),
            Depth::Fresh,
            &[],
            CONFIRMING_END,
        )?;
        let elsewhere =
            runner.run_elsewhere(chosen.iter().map(|(i, _)| (&pool[*i].case, Vec::new())).collect(), CONFIRMING_END)?;
        for (((index, _), mut here), elsewhere) in chosen.into_iter().zip(here).zip(elsewhere) {
            // Only a fresh run sees the errors that a handler outside the module hides.
            suspects.note_crash(catalog, &pool[index].case, pool[index].cost, &here.outcome);
            here.detail = here.detail.take().and_then(|detail| stable_part(detail, &here.outcome, &elsewhere));
            let detail = here.detail.clone();
            let again = ObservedCase::new(pool[index].case.clone(), pool[index].cost, here);
            match again.zip(detail).filter(|(again, _)| again.kills_by_assertion()) {
                Some((again, detail)) => {
                    pool[index] = ObservedCase { state: pool[index].state, ..again };
                    confirmed.insert(index, detail);
                }
                None => pool[index].has_something_to_assert = false,
            }
        }
    }
    (0..pool.len())
        .filter(|index| !confirmed.contains_key(index))
        .for_each(|index| pool[index].has_something_to_assert = false);
    let selection = cover(catalog, objectives, &pool).into_iter().filter_map(|(index, obligations)| {
        let ObservedCase { case, goals, raised, .. } = pool[index].clone();
        Some(SelectedCase {
            case,
            goals,
            raised,
            detail: confirmed.remove(&index)?,
            obligations: mutants_among(&obligations),
        })
    });
    Ok(selection.collect())
}

/// Removes the checks that came out differently elsewhere, and the kills that rested on them.
fn stable_part(mut detail: Detail, outcome: &Outcome, elsewhere: &Observation) -> Option<Detail> {
    if matches!(elsewhere.outcome, Outcome::NotRun) {
        return Some(detail); // The gates make the same comparison later.
    }
    let other = elsewhere.detail.as_ref().filter(|_| elsewhere.outcome.raised() == outcome.raised())?;
    let is_stable = |check: &Check| {
        other.checks.iter().any(|same| (&same.root, &same.path, &same.test) == (&check.root, &check.path, &check.test))
    };
    let kept: Vec<usize> = (0..detail.checks.len()).filter(|index| is_stable(&detail.checks[*index])).collect();
    detail.checks.retain(is_stable);
    detail.kills.retain_mut(|kill| {
        let is_outright = kill.checks.is_empty();
        kill.checks = kill.checks.iter().filter_map(|check| kept.binary_search(check).ok()).collect();
        is_outright || !kill.checks.is_empty()
    });
    Some(detail)
}
