//! Chooses, of all the cases that were tried, the few that become tests.

use std::collections::{BTreeMap, BTreeSet};

use crate::naming::is_telling;
use crate::search::{Ending, Outcome, Search, Tried, cheaper};

/// A case that is worth a test.
pub(crate) struct Chosen<'a> {
    pub(crate) tried: &'a Tried,
    /// What sets it apart from its function's others.
    pub(crate) label: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    Branch(usize),
    Mutant(usize),
}

impl Search<'_> {
    /// In the order of the source.
    pub(crate) fn chosen(&self) -> Vec<Chosen<'_>> {
        let cover = self.cover();
        let mut chosen: Vec<(u32, Chosen)> = Vec::new();
        for tried in &cover {
            let function = &self.functions()[tried.case.function];
            let sharers = |goal: Goal| {
                let siblings = cover.iter().filter(|other| other.case.function == tried.case.function);
                siblings.filter(|other| other.outcome.reaches().any(|own| own == goal)).count()
            };
            let labelled = tried.outcome.reaches().filter_map(|goal| Some((goal, self.place_of(goal)?)));
            let telling = labelled
                .filter_map(|(goal, (line, label))| Some((goal, line, label.clone()?)))
                .filter(|(_, line, label)| is_telling(function, *line, label))
                .min_by_key(|(goal, line, _)| {
                    // What makes a call fail is the last thing that it meets, and not a boundary on the way.
                    let is_second_best = matches!(goal, Goal::Branch(_)) == (tried.outcome.ending == Ending::Returns);
                    let sharers = if tried.outcome.ending == Ending::Returns { sharers(*goal) } else { 0 };
                    (sharers, !function.lines.contains(line), is_second_best, u32::MAX - line)
                });
            let (line, label) = telling.map_or((0, None), |(_, line, label)| (line, Some(label)));
            chosen.push((line, Chosen { tried, label }));
        }
        chosen.sort_by_key(|(line, own)| (own.tried.case.function, own.tried.outcome.ending, *line, own.tried.cost));
        chosen.into_iter().map(|(_, own)| own).collect()
    }

    /// Public functions take their own goals first, then those of their helpers. Private ones get what is left.
    pub(crate) fn cover(&self) -> Vec<&Tried> {
        let is_sound = |own: &&Tried| own.outcome.ending < Ending::Crashes && own.outcome.objects;
        let mut distinct: BTreeMap<(usize, Vec<Goal>), &Tried> = BTreeMap::new();
        for tried in self.tried.iter().filter(is_sound) {
            let goals = tried.outcome.reaches().filter(|goal| self.is_open(*goal)).collect();
            distinct.entry((tried.case.function, goals)).and_modify(|own| *own = cheaper(own, tried)).or_insert(tried);
        }
        let (mut reached, mut cover) = (BTreeSet::new(), Vec::<(&Tried, Vec<Goal>)>::new());
        for (is_public, is_own) in [(true, true), (true, false), (false, true)] {
            let share = |((at, goals), tried): (&(usize, Vec<Goal>), &&'_ Tried)| {
                let function = &self.functions()[*at];
                let counts = |goal: &Goal| {
                    !is_own || self.place_of(*goal).is_some_and(|(line, _)| function.lines.contains(&line))
                };
                (function.is_public == is_public).then(|| (tried.cost, goals.iter().copied().filter(counts).collect()))
            };
            let shares: Vec<Option<(usize, Vec<Goal>)>> = distinct.iter().map(share).collect();
            loop {
                let worth = |own: &Option<(usize, Vec<Goal>)>| {
                    own.as_ref().map_or(0, |(cost, goals)| {
                        goals.iter().filter(|goal| !reached.contains(*goal)).count() * 100_000 / cost
                    })
                };
                let best =
                    distinct.iter().zip(&shares).map(|(own, share)| (worth(share), own, share)).max_by_key(|own| own.0);
                let Some((1.., ((_, all), tried), Some((_, goals)))) = best else { break };
                reached.extend(goals.iter().copied());
                cover.push((tried, all.clone()));
            }
            reached.extend(cover.iter().flat_map(|(_, goals)| goals.iter().copied()));
        }
        cover.sort_by_key(|(tried, _)| tried.cost);
        for at in (0..cover.len()).rev() {
            let (tried, goals) = cover.remove(at);
            let lines = &self.functions()[tried.case.function].lines;
            let is_served = |goal: &Goal| {
                let is_own = self.place_of(*goal).is_some_and(|(line, _)| lines.contains(&line));
                cover
                    .iter()
                    .any(|(other, its)| its.contains(goal) && (!is_own || other.case.function == tried.case.function))
            };
            if !goals.iter().all(is_served) {
                cover.insert(at, (tried, goals));
            }
        }
        cover.into_iter().map(|(tried, _)| tried).collect()
    }

    fn is_open(&self, goal: Goal) -> bool {
        match goal {
            Goal::Branch(probe) => {
                !self.known.hits.contains(&probe) && self.code.probes.get(probe).is_some_and(|own| own.is_wanted)
            }
            Goal::Mutant(number) => !self.known.kills.contains(&number),
        }
    }

    fn place_of(&self, goal: Goal) -> Option<(u32, &Option<String>)> {
        match goal {
            Goal::Branch(probe) => self.code.probes.get(probe).map(|own| (own.line, &own.label)),
            Goal::Mutant(number) => self.code.mutants.get(number.checked_sub(1)?).map(|own| (own.line, &own.label)),
        }
    }
}

impl Outcome {
    fn reaches(&self) -> impl Iterator<Item = Goal> {
        self.hits.iter().copied().map(Goal::Branch).chain(self.kills.iter().copied().map(Goal::Mutant))
    }
}
