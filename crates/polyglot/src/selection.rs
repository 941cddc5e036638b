//! Selects, of all the cases that were run, the few that become tests.

use std::collections::BTreeSet;

use crate::naming::is_descriptive;
use crate::search::{Ending, ObservedCase, Outcome, Search, cheapest};

/// A case that is worth a test.
pub(crate) struct SelectedCase<'a> {
    pub(crate) observed: &'a ObservedCase,
    /// The condition that sets it apart from the other cases of its function.
    pub(crate) label: Option<String>,
}

/// Something for a test to achieve: a probe to hit, or a mutant to kill.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    Branch(usize),
    Mutant(usize),
}

impl Search<'_> {
    /// The selected cases with their labels, in the order of the source.
    pub(crate) fn selected(&self) -> Vec<SelectedCase<'_>> {
        let cover = self.cover();
        let mut selected: Vec<(u32, SelectedCase)> = Vec::new();
        for observed in &cover {
            let function = &self.functions()[observed.case.function];
            let returns = observed.outcome.ending == Ending::Returns;
            let cases_reaching = |goal: Goal| {
                let siblings = cover.iter().filter(|other| other.case.function == observed.case.function);
                siblings.filter(|other| other.outcome.reaches().any(|reached| reached == goal)).count()
            };
            let labelled = observed.outcome.reaches().filter_map(|goal| Some((goal, self.place_of(goal)?)));
            let descriptive = labelled
                .filter_map(|(goal, (line, label))| Some((goal, line, label.clone()?)))
                .filter(|(_, line, label)| is_descriptive(function, *line, label))
                .min_by_key(|(goal, line, _)| {
                    // A failing call is best named after the last branch that it took, not after a boundary on the way.
                    let is_second_best = matches!(goal, Goal::Branch(_)) == returns;
                    let cases_reaching = if returns { cases_reaching(*goal) } else { 0 };
                    (cases_reaching, !function.lines.contains(line), is_second_best, u32::MAX - line)
                });
            let (line, label) = descriptive.map_or((0, None), |(_, line, label)| (line, Some(label)));
            selected.push((line, SelectedCase { observed, label }));
        }
        selected.sort_by_key(|(line, selected)| {
            (selected.observed.case.function, selected.observed.outcome.ending, *line, selected.observed.cost)
        });
        selected.into_iter().map(|(_, selected)| selected).collect()
    }

    /// A greedy set cover of the open goals. Public functions take their own goals first, and then those of their
    /// helpers. Private functions get what is left. A last pass drops the cases that others have made redundant.
    pub(crate) fn cover(&self) -> Vec<&ObservedCase> {
        let is_usable = |observed: &&ObservedCase| {
            observed.outcome.ending < Ending::Crashes && observed.outcome.can_fail_an_assertion
        };
        let distinct = cheapest(self.observed.iter().filter(is_usable).map(|observed| {
            let goals = Vec::from_iter(observed.outcome.reaches().filter(|goal| self.is_open(*goal)));
            ((observed.case.function, goals), observed)
        }));
        let (mut reached, mut cover) = (BTreeSet::new(), Vec::<(&ObservedCase, Vec<Goal>)>::new());
        for (is_public, is_in_function) in [(true, true), (true, false), (false, true)] {
            let mut shares = Vec::new();
            for ((index, goals), observed) in &distinct {
                if self.functions()[*index].is_public == is_public {
                    let share = goals.iter().copied().filter(|goal| !is_in_function || self.lies_in(*index, *goal));
                    shares.push((*observed, goals, Vec::from_iter(share)));
                }
            }
            loop {
                let worth = |(observed, _, share): &(&ObservedCase, _, Vec<Goal>)| {
                    share.iter().filter(|goal| !reached.contains(*goal)).count() * 100_000 / observed.cost
                };
                let best = shares.iter().map(|entry| (worth(entry), entry)).max_by_key(|(worth, _)| *worth);
                let Some((1.., (observed, goals, share))) = best else { break };
                reached.extend(share.iter().copied());
                cover.push((observed, goals.to_vec()));
            }
            reached.extend(cover.iter().flat_map(|(_, goals)| goals.iter().copied()));
        }
        cover.sort_by_key(|(observed, _)| observed.cost);
        for index in (0..cover.len()).rev() {
            let (observed, goals) = cover.remove(index);
            let function = observed.case.function;
            let is_served = |goal: &Goal| {
                let mut others = cover.iter().filter(|(_, goals)| goals.contains(goal));
                others.any(|(other, _)| other.case.function == function || !self.lies_in(function, *goal))
            };
            if !goals.iter().all(is_served) {
                cover.insert(index, (observed, goals));
            }
        }
        cover.into_iter().map(|(observed, _)| observed).collect()
    }

    fn is_open(&self, goal: Goal) -> bool {
        match goal {
            Goal::Branch(probe) => {
                !self.known.hits.contains(&probe) && self.code.probes.get(probe).is_some_and(|probe| probe.is_wanted)
            }
            Goal::Mutant(number) => !self.known.kills.contains(&number),
        }
    }

    fn lies_in(&self, function: usize, goal: Goal) -> bool {
        self.place_of(goal).is_some_and(|(line, _)| self.functions()[function].lines.contains(&line))
    }

    fn place_of(&self, goal: Goal) -> Option<(u32, &Option<String>)> {
        match goal {
            Goal::Branch(probe) => self.code.probes.get(probe).map(|probe| (probe.line, &probe.label)),
            Goal::Mutant(number) => {
                self.code.mutants.get(number.checked_sub(1)?).map(|mutant| (mutant.line, &mutant.label))
            }
        }
    }
}

impl Outcome {
    fn reaches(&self) -> impl Iterator<Item = Goal> {
        self.hits.iter().copied().map(Goal::Branch).chain(self.kills.iter().copied().map(Goal::Mutant))
    }
}
