//! Selects the fewest, simplest cases that between them reach every goal and kill every mutant, and confirms each.
//!
//! The selection is a greedy weighted set cover. It takes the case with the best ratio of newly covered items to
//! reading cost until nothing is left, then drops each case that the others make redundant. Every item is then assigned
//! to one case as an obligation, which that case must still meet after it is shrunk.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::objectives::{Item, Objectives};
use super::runner::Runner;
use super::suspects::Suspects;
use crate::Stopped;
use crate::case::{Case, Value, variable};
use crate::catalog::{Catalog, GoalId, MutantId};
use crate::model::SelectedCase;
use crate::observation::{Check, Depth, Detail, Kill, Observation, Outcome, Raised, Test};

const MUTANTS_TO_COMPARE: usize = 40;
const SPARE_MUTANTS: usize = 8;
const SHARED_MUTANTS: usize = 4;
/// What any test costs a reader, however simple.
const OVERHEAD: u32 = 6;
/// A warning that is not the point of a test distracts from it.
const WARNING: u32 = 25;
/// Confirming may overrun the budget up to this share, since nothing can be written without it.
const CONFIRMING_END: f64 = 1.3;

/// A case that could be a test.
#[derive(Clone)]
pub(super) struct ObservedCase {
    pub(super) case: Case,
    pub(super) cost: u32,
    pub(super) goals: Vec<GoalId>,
    pub(super) raised: Option<Raised>,
    /// The mutants that it kills, each with whether an assertion does.
    pub(super) kills: BTreeMap<MutantId, bool>,
    pub(super) has_something_to_assert: bool,
    pub(super) detail: Rc<Detail>,
    pub(super) state: ShrinkState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShrinkState {
    AsFound,
    /// It was not selected, or was improved on. It is used only if a shrunk case cannot be confirmed.
    Fallback,
    Shrunk,
}

impl ObservedCase {
    pub(super) fn new(case: Case, cost: u32, seen: Observation) -> Option<Self> {
        let (detail, raised) = (seen.detail?, seen.outcome.raised().cloned());
        let is_informative =
            |check: &Check| check.changed && (check.test != Test::Is(Value::None) || !check.path.is_empty());
        let kills: BTreeMap<_, _> =
            detail.kills.iter().map(|kill| (kill.mutant, raised.is_some() || !kill.checks.is_empty())).collect();
        let kills_by_check = kills.values().any(|by_check| *by_check);
        let is_worth_asserting =
            |check: &Check| is_informative(check) || ((check.changed || check.is_essential) && kills_by_check);
        let has_something_to_assert = raised.is_some() || detail.checks.iter().any(is_worth_asserting);
        let (goals, state, detail) = (seen.goals, ShrinkState::AsFound, Rc::new(detail));
        Some(Self { case, cost, goals, raised, kills, has_something_to_assert, detail, state })
    }

    /// Adds the kills of another run of the same case.
    fn add_kills(&mut self, other: &Detail) {
        let detail = Rc::make_mut(&mut self.detail);
        for kill in &other.kills {
            let place = |index: &usize| detail.checks.iter().position(|own| own.is_like(&other.checks[*index]));
            let checks = Vec::from_iter(kill.checks.iter().filter_map(place));
            if kill.checks.is_empty() || !checks.is_empty() {
                self.kills.insert(kill.mutant, self.raised.is_some() || !checks.is_empty());
                detail.kills.push(Kill { mutant: kill.mutant, checks });
            }
        }
    }

    /// Whether its assertions are known to be real.
    pub(super) fn is_proven(&self) -> bool {
        self.detail.is_request || self.kills.values().any(|by_check| *by_check) || self.yields_nothing()
    }

    /// The gates try such a case with one more item, which is none of the search's mutants.
    fn yields_nothing(&self) -> bool {
        let result = self.case.steps.last().map(|act| variable(act.id)).unwrap_or_default();
        let is_empty = |check: &Check| check.root == result && check.path.is_empty() && check.is_trivial();
        self.detail.consumed.contains_key(&result) && self.detail.checks.iter().any(is_empty) && !self.kills.is_empty()
    }

    fn price(&self) -> u32 {
        let warning = WARNING * u32::from(self.detail.warning.is_some());
        OVERHEAD + warning + if self.state == ShrinkState::Fallback { self.cost * 4 + 100 } else { self.cost }
    }

    /// What its set-up reaches counts only where no case's act does.
    pub(super) fn items(&self, catalog: &Catalog, objectives: &Objectives, acted: &BTreeSet<GoalId>) -> Vec<Item> {
        let counts = |goal: &GoalId| self.detail.act_goals.binary_search(goal).is_ok() || !acted.contains(goal);
        let goals = self.goals.iter().copied().filter(counts).map(Item::Goal);
        goals
            .chain(self.kills.keys().copied().map(Item::Mutant))
            .chain(self.success(catalog).map(Item::Success))
            .filter(|item| objectives.open.contains(item))
            .collect()
    }

    /// The function that it calls, if that does its work and gives more than an empty answer.
    pub(super) fn success(&self, catalog: &Catalog) -> Option<usize> {
        let function = catalog.acted_function(&self.case).filter(|_| self.raised.is_none())?;
        let has_entered = self.detail.act_goals.binary_search(&catalog.functions[function].entry).is_ok();
        let is_refusal = |check: &Check| matches!(check.meaning, Some((0, _)));
        let act = self.case.steps.last()?.call();
        let given = act.filter(|act| act.receiver.is_none()).and_then(|act| act.args.first()).map(|(_, value)| value);
        let is_unchanged = |check: &Check| {
            check.path.is_empty() && given.is_some_and(|given| check.test == Test::Equals(given.clone()))
        };
        let has_content =
            self.detail.checks.iter().any(|check| check.changed && !check.is_trivial() && !is_unchanged(check));
        (has_entered && has_content && !self.detail.checks.iter().any(is_refusal)).then_some(function)
    }

    /// Whether it raises, and notices the mutant only by what the call did before that.
    fn kills_in_passing(&self, mutant: MutantId) -> bool {
        let is_beside_error = |kill: &Kill| {
            !kill.checks.is_empty() && kill.checks.iter().all(|check| self.detail.checks[*check].root != "error")
        };
        self.raised.is_some() && self.detail.kills.iter().any(|kill| kill.mutant == mutant && is_beside_error(kill))
    }

    /// Mutants, killed by others or not, that could show that the case's assertions are real.
    pub(super) fn spare_mutants(&self, catalog: &Catalog) -> Vec<MutantId> {
        if self.detail.is_request {
            return Vec::new();
        }
        let acted = catalog.acted_function(&self.case);
        let mut spares: Vec<MutantId> =
            (0..catalog.mutants.len()).filter(|mutant| self.reaches(catalog, *mutant)).collect();
        spares.sort_by_key(|mutant| {
            let is_known = self.kills.get(mutant) == Some(&true);
            let is_in_act = Some(catalog.function_of(*mutant)) == acted;
            Reverse((is_known, is_in_act, catalog.mutants[*mutant].decides_outcome, *mutant))
        });
        spares.truncate(if self.is_proven() { 2 } else { SPARE_MUTANTS });
        spares
    }

    fn reaches(&self, catalog: &Catalog, mutant: MutantId) -> bool {
        self.goals.binary_search(&catalog.mutants[mutant].goal).is_ok()
    }
}

/// The selected indices into `pool`, each with its obligations.
pub(super) fn cover(runner: &Runner, pool: &[ObservedCase]) -> Vec<(usize, Vec<Item>)> {
    let Runner { catalog, objectives, .. } = runner;
    let usable = pool.iter().filter(|observed| observed.has_something_to_assert);
    let acted = usable.flat_map(|observed| observed.detail.act_goals.iter().copied()).collect();
    let items: Vec<Vec<Item>> =
        pool.iter()
            .map(|observed| {
                if observed.has_something_to_assert { observed.items(catalog, objectives, &acted) } else { Vec::new() }
            })
            .collect();
    // A function is best tested by calling it.
    let worth = |index: usize, item: &Item| match item {
        Item::Mutant(mutant) if pool[index].kills_in_passing(*mutant) => 0.05,
        _ if catalog.acted_function(&pool[index].case) == Some(item.function(catalog)) => 1.0,
        _ => 0.4,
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
    chosen.sort_by_key(|index| Reverse(pool[*index].price()));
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
    let owned_by = |index: usize| items[index].iter().copied().filter(|item| obligations[item] == index).collect();
    chosen.into_iter().map(|index| (index, owned_by(index))).collect()
}

pub(super) fn mutants_among<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<MutantId> {
    items.into_iter().filter_map(|item| if let Item::Mutant(mutant) = item { Some(*mutant) } else { None }).collect()
}

/// The search stops trying a mutant once it is killed. Trying the chosen cases against each other's mutants
/// shows which of them are not needed.
pub(super) fn compare(runner: &mut Runner, pool: &mut [ObservedCase], until: f64) -> Result<(), Stopped> {
    let catalog = runner.catalog;
    let mut chosen = cover(runner, pool);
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
        for ((index, _), seen) in chunk.iter().zip(runner.run(trials.collect(), Depth::Search, until)?) {
            seen.detail.iter().for_each(|again| pool[*index].add_kills(again));
        }
    }
    Ok(())
}

/// Runs each chosen case afresh, and again elsewhere. Others from the pool stand in for those that fail.
pub(super) fn confirm(
    runner: &mut Runner,
    mut pool: Vec<ObservedCase>,
    suspects: &mut Suspects,
) -> Result<Vec<SelectedCase>, Stopped> {
    let Runner { catalog, objectives, .. } = *runner;
    let mut confirmed: BTreeMap<usize, Detail> = BTreeMap::new();
    for _ in 0..3 {
        let mut chosen = cover(runner, &pool);
        let is_known = |index: &usize, obligations: &[Item]| {
            confirmed.get(index).is_some_and(|detail| {
                mutants_among(obligations).iter().all(|mutant| detail.kills.iter().any(|kill| kill.mutant == *mutant))
            })
        };
        chosen.retain(|(index, obligations)| !is_known(index, obligations));
        if chosen.is_empty() {
            break;
        }
        // An application's cases are too slow to meet their mutants again.
        let is_replayed = |index: &usize| catalog.is_application() && pool[*index].is_proven();
        chosen.sort_by_key(|(index, _)| !is_replayed(index));
        let replays = chosen.iter().filter(|(index, _)| is_replayed(index)).count();
        let cases = || chosen.iter().map(|(index, _)| &pool[*index]);
        let noticed = often_noticed(&pool);
        let trials = cases().skip(replays).map(|observed| {
            let open = observed.kills.keys().copied().filter(|mutant| objectives.open.contains(&Item::Mutant(*mutant)));
            // Its own mutants may only crash it, while one that other cases notice may fail its checks too.
            let is_unproven = catalog.is_application() && !observed.is_proven();
            let shared = noticed.iter().copied().filter(|mutant| is_unproven && observed.reaches(catalog, *mutant));
            let spares = observed.spare_mutants(catalog).into_iter().chain(shared.take(SHARED_MUTANTS));
            (&observed.case, Vec::from_iter(BTreeSet::from_iter(open.chain(spares))))
        });
        let replayed = cases().take(replays).map(|observed| (&observed.case, Vec::new())).collect();
        let mut here = runner.run(replayed, Depth::Replay, CONFIRMING_END)?;
        for (seen, observed) in here.iter_mut().zip(cases()) {
            seen.detail = after_replay(observed, seen);
        }
        here.extend(runner.run(trials.collect(), Depth::Fresh, CONFIRMING_END)?);
        let elsewhere = runner.run_elsewhere(cases().map(|observed| &observed.case).collect(), CONFIRMING_END)?;
        for (((index, _), mut here), elsewhere) in chosen.into_iter().zip(here).zip(elsewhere) {
            // Only a fresh run sees the errors that a handler outside the module hides.
            suspects.note_crash(catalog, &pool[index].case, pool[index].cost, &here.outcome);
            suspects.note_unconfirmed(catalog, &pool[index].case, &here);
            here.detail = here.detail.take().and_then(|detail| stable_part(detail, here.outcome.raised(), &elsewhere));
            let detail = here.detail.clone();
            let again = ObservedCase::new(pool[index].case.clone(), pool[index].cost, here);
            match again.zip(detail).filter(|(again, _)| again.is_proven()) {
                Some((again, detail)) => {
                    pool[index] = ObservedCase { state: pool[index].state, ..again };
                    confirmed.insert(index, detail);
                }
                None => pool[index].has_something_to_assert = false,
            }
        }
    }
    for (index, observed) in pool.iter_mut().enumerate() {
        observed.has_something_to_assert &= confirmed.contains_key(&index);
    }
    let selection = cover(runner, &pool).into_iter().filter_map(|(index, obligations)| {
        let ObservedCase { case, goals, raised, .. } = pool[index].clone();
        let detail = confirmed.remove(&index)?;
        let purpose = obligations.iter().map(|item| item.goal(catalog)).collect();
        Some(SelectedCase { case, goals, raised, detail, purpose, obligations: mutants_among(&obligations) })
    });
    Ok(selection.collect())
}

/// The mutants that an assertion kills in some case, those of the most cases first.
fn often_noticed(pool: &[ObservedCase]) -> Vec<MutantId> {
    let mut counts: BTreeMap<MutantId, usize> = BTreeMap::new();
    let kills = pool.iter().flat_map(|observed| &observed.kills);
    kills.filter(|(_, by_check)| **by_check).for_each(|(mutant, _)| *counts.entry(*mutant).or_default() += 1);
    let mut mutants = Vec::from_iter(counts.keys().copied());
    mutants.sort_by_key(|mutant| Reverse(counts[mutant]));
    mutants
}

/// What the search knew of the case, as far as its replay bears that out.
fn after_replay(known: &ObservedCase, replay: &Observation) -> Option<Detail> {
    let Detail { checks, kills, patches, .. } = stable_part((*known.detail).clone(), known.raised.as_ref(), replay)?;
    let again = replay.detail.clone()?;
    // The search may have found that the test can do without a clock.
    Some(Detail { checks, kills, patches: if patches.is_empty() { patches } else { again.patches.clone() }, ..again })
}

/// Removes the checks that came out differently elsewhere, and the kills that rested on them.
fn stable_part(mut detail: Detail, raised: Option<&Raised>, elsewhere: &Observation) -> Option<Detail> {
    if matches!(elsewhere.outcome, Outcome::NotRun) {
        return Some(detail); // The gates make the same comparison later.
    }
    let other = elsewhere.detail.as_ref().filter(|_| elsewhere.outcome.raised() == raised)?;
    let is_stable = |check: &Check| other.checks.iter().any(|same| same.is_like(check));
    let kept: Vec<usize> = (0..detail.checks.len()).filter(|index| is_stable(&detail.checks[*index])).collect();
    detail.checks.retain(is_stable);
    detail.kills.retain_mut(|kill| {
        let is_outright = kill.checks.is_empty();
        kill.checks = kill.checks.iter().filter_map(|check| kept.binary_search(check).ok()).collect();
        is_outright || !kill.checks.is_empty()
    });
    Some(detail)
}
