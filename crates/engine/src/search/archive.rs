//! For each goal, the cheapest case that reaches it and a few others.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;

use crate::case::{Case, Symbol};
use crate::catalog::{Catalog, GoalId};
use crate::inputs::RngExt;
use crate::suggestion::Suggestion;

const MAX_ALTERNATIVES: usize = 4;
/// A call that reaches this many of its function's goals has got past the early returns.
const GOALS_OF_A_SUCCESS: usize = 12;
/// A call that gives a real answer is the ordinary one, unless it costs this much more.
const EMPTY_ANSWER: i64 = 50;
/// Added to the rank of a case that reaches a goal and then crashes. Such a case only serves to be varied.
const UNTESTABLE: u32 = 1000;

pub(super) struct Entry {
    pub(super) case: Case,
    pub(super) goals: Vec<GoalId>,
    pub(super) cost: u32,
    pub(super) is_testable: bool,
    pub(super) raised: Option<Symbol>,
    pub(super) reads_clock: bool,
    /// It has a result, and that says no or holds nothing.
    pub(super) is_empty: bool,
    pub(super) suggestions: Vec<Suggestion>,
}

pub(super) struct Archive<'a> {
    catalog: &'a Catalog,
    /// The best first.
    by_goal: Vec<Vec<Rc<Entry>>>,
    /// For each function, the call that gets furthest for what it costs to read, and its rank.
    ordinary: BTreeMap<usize, (i64, Rc<Entry>)>,
    /// For each goal, the cheapest case that reaches it from outside the module. A direct call mostly gets there
    /// first, so without these no such case would be kept and led further.
    from_outside: BTreeMap<GoalId, Rc<Entry>>,
}

impl<'a> Archive<'a> {
    pub(super) fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            by_goal: vec![Vec::new(); catalog.goals.len()],
            ordinary: BTreeMap::new(),
            from_outside: BTreeMap::new(),
        }
    }

    /// Says whether the entry reaches anything for the first time.
    pub(super) fn add(&mut self, entry: &Rc<Entry>, rng: &mut Rng) -> bool {
        let catalog = self.catalog;
        let mut is_progress = self.note_ordinary(entry);
        for &goal in &entry.goals {
            let kept = &mut self.by_goal[goal];
            let rank = |entry: &Entry| {
                let detour =
                    if catalog.acted_function(&entry.case) == Some(catalog.goals[goal].function) { 0 } else { 6 };
                entry.cost + detour + if entry.is_testable { 0 } else { UNTESTABLE }
            };
            let best = kept.first().map_or(u32::MAX, |best| rank(best));
            is_progress |= kept.first().is_none_or(|best| entry.is_testable && !best.is_testable);
            if rank(entry) < best {
                kept.insert(0, Rc::clone(entry));
                kept.truncate(MAX_ALTERNATIVES + 1);
            } else if rank(entry) < best + 45 && kept.len() <= MAX_ALTERNATIVES {
                kept.push(Rc::clone(entry));
            } else if rank(entry) < best + 45 && rng.percent(10) {
                kept[rng.usize(1..=MAX_ALTERNATIVES)] = Rc::clone(entry);
            }
        }
        is_progress
    }

    /// Says whether it is the first call of its function to give a real answer, after some that gave none.
    fn note_ordinary(&mut self, entry: &Rc<Entry>) -> bool {
        let has_returned = entry.is_testable && entry.raised.is_none();
        let Some(function) = self.catalog.acted_function(&entry.case).filter(|_| has_returned) else { return false };
        let own = entry.goals.iter().filter(|goal| self.catalog.goals[**goal].function == function);
        let rank = i64::from(entry.cost) - own.count().min(GOALS_OF_A_SUCCESS) as i64;
        let rank = rank + EMPTY_ANSWER * i64::from(entry.is_empty);
        let was_empty = self.ordinary.get(&function).is_some_and(|(_, best)| best.is_empty);
        if self.ordinary.get(&function).is_none_or(|(best, _)| rank < *best) {
            self.ordinary.insert(function, (rank, Rc::clone(entry)));
        }
        was_empty && self.ordinary.get(&function).is_some_and(|(_, best)| !best.is_empty)
    }

    /// Says whether it is the first case from outside to reach some goal.
    pub(super) fn add_from_outside(&mut self, entry: &Rc<Entry>) -> bool {
        let known = self.from_outside.len();
        for goal in entry.goals.iter().filter(|_| entry.is_testable) {
            let best = self.from_outside.entry(*goal).or_insert_with(|| Rc::clone(entry));
            if entry.cost < best.cost {
                *best = Rc::clone(entry);
            }
        }
        self.from_outside.len() > known
    }

    pub(super) fn any_from_outside(&self, rng: &mut Rng) -> Option<Rc<Entry>> {
        let nth = rng.choice(0..self.from_outside.len())?;
        self.from_outside.values().nth(nth).cloned()
    }

    pub(super) fn ordinary(&self) -> impl Iterator<Item = &Rc<Entry>> {
        self.ordinary.values().map(|(_, entry)| entry)
    }

    pub(super) fn best(&self, goal: GoalId) -> Option<&Rc<Entry>> {
        self.by_goal[goal].first().filter(|entry| entry.is_testable)
    }

    pub(super) fn any_for(&self, goal: GoalId, rng: &mut Rng) -> Option<Rc<Entry>> {
        let kept = &self.by_goal[goal];
        (if rng.percent(30) { kept.first() } else { rng.pick(kept) }).cloned()
    }

    /// A case that gets as near to `goal` as any has.
    pub(super) fn nearest(&self, goal: GoalId, rng: &mut Rng) -> Option<Rc<Entry>> {
        let mut way = std::iter::successors(Some(goal), |goal| self.catalog.goals[*goal].parent);
        let reached = way.find(|goal| !self.by_goal[*goal].is_empty())?;
        self.any_for(if rng.bool() { reached } else { self.neighbour(goal, rng).unwrap_or(reached) }, rng)
    }

    /// Another reached goal of the same function, most often one written close by.
    pub(super) fn neighbour(&self, goal: GoalId, rng: &mut Rng) -> Option<GoalId> {
        let function = self.catalog.goals[goal].function;
        let reach = if rng.bool() { 5 } else { 40 };
        let mut near = (0..6).map(|_| rng.usize(goal.saturating_sub(reach)..(goal + reach).min(self.by_goal.len())));
        near.find(|other| self.catalog.goals[*other].function == function && !self.by_goal[*other].is_empty())
    }
}
