//! Names the fewest tests that cover and kill all that a redundant test does.
//!
//! The trials so far know only the first test to kill each mutant. So a redundant test and those most like it meet all
//! the mutants once more. Where the time for that runs out, the answer is still true, but may name more tests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_domain::{MutantTrial, TestId};

use super::trial::Trial;
use super::value::ModuleTrials;
use crate::{Aim, Error, MutantRequest};

const MAX_ALIKE: usize = 4;

/// What a test does for a mutant of the module with that index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Contribution {
    Reaches(usize, usize),
    Kills(usize, usize),
}

type Contributions = BTreeMap<TestId, BTreeSet<Contribution>>;

pub(super) fn find(
    trial: &Trial,
    limit: Duration,
    trials: &[ModuleTrials],
    redundant: &[TestId],
    accepted: &BTreeSet<TestId>,
) -> Result<BTreeMap<TestId, Vec<TestId>>, Error> {
    let (mut of_kept, mut of_redundant) = (Contributions::new(), Contributions::new());
    for (index, ModuleTrials { module, new, existing }) in trials.iter().enumerate() {
        let accepted_here = new.alone.keys().filter(|id| accepted.contains(id)).map(|id| (id, new));
        let kept = Vec::from_iter(accepted_here.chain(existing.alone.keys().map(|id| (id, existing))));
        let tests = Vec::from_iter(redundant.iter().filter(|id| new.alone.contains_key(id)));
        if tests.is_empty() {
            continue;
        }
        let killed = new.killed();
        let mut seen = BTreeSet::new();
        let pairs = tests.iter().flat_map(|id| [*id].into_iter().chain(most_alike(id, new, &kept)));
        let only = Vec::from_iter(pairs.filter(|id| seen.insert(*id)).cloned());
        let request = MutantRequest {
            aim: Aim::Everything,
            target: module.clone(),
            files: TestId::files_of(&only),
            only: Some(only),
            settled: (0..new.mutants.len()).filter(|mutant| !killed.contains(mutant)).collect(),
            limit,
            ..MutantRequest::default()
        };
        let full = trial.environment.runner.try_mutants(trial.copy, &request)?;
        for (id, earlier) in kept {
            let contributions =
                contributions(index, earlier.reached_by(id), earlier.killed_by(id).chain(full.killed_by(id)));
            of_kept.entry(id.clone()).or_default().extend(contributions);
        }
        for id in tests {
            let unknown = new.reached_by(id).filter(|_| !full.tried.contains(id)).chain(full.pending.iter().copied());
            let kills = full.killed_by(id).chain(unknown.filter(|mutant| killed.contains(mutant)));
            of_redundant.entry(id.clone()).or_default().extend(contributions(index, new.reached_by(id), kills));
        }
    }
    Ok(redundant.iter().map(|id| (id.clone(), fewest(of_redundant.remove(id).unwrap_or_default(), &of_kept))).collect())
}

fn contributions(
    module: usize,
    reached: impl Iterator<Item = usize>,
    killed: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Contribution> {
    let reached = reached.map(move |mutant| Contribution::Reaches(module, mutant));
    reached.chain(killed.map(move |mutant| Contribution::Kills(module, mutant)))
}

/// Those that run all that the test runs, and the least besides.
fn most_alike<'a>(test: &TestId, trial: &MutantTrial, kept: &[(&'a TestId, &MutantTrial)]) -> Vec<&'a TestId> {
    let reached: BTreeSet<usize> = trial.reached_by(test).collect();
    let reach = kept.iter().filter_map(|(id, trial)| Some((*id, &trial.alone.get(id)?.reached)));
    let mut alike = Vec::from_iter(reach.filter(|(_, theirs)| reached.is_subset(theirs)));
    alike.sort_by_key(|(id, theirs)| (theirs.len(), id.family() != test.family()));
    alike.into_iter().take(MAX_ALIKE).map(|(id, _)| id).collect()
}

/// A greedy cover. Of two that do as much of it, the one that does less besides is the nearer.
fn fewest(mut wanted: BTreeSet<Contribution>, kept: &Contributions) -> Vec<TestId> {
    let mut chosen = Vec::new();
    loop {
        let useful = kept.iter().rev().filter(|(_, contributions)| !contributions.is_disjoint(&wanted));
        let best = useful.max_by_key(|(_, contributions)| {
            (contributions.intersection(&wanted).count(), std::cmp::Reverse(contributions.len()))
        });
        let Some((id, contributions)) = best else { return chosen };
        wanted.retain(|contribution| !contributions.contains(contribution));
        chosen.push(id.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_test_is_named_where_one_does_it_all_and_otherwise_the_fewest() {
        let killing =
            |mutants: &[usize]| BTreeSet::from_iter(mutants.iter().map(|mutant| Contribution::Kills(0, *mutant)));
        let kept: [(&str, &[usize]); 4] = [("all", &[1, 2, 3, 4]), ("half", &[1]), ("near", &[1, 2]), ("other", &[5])];
        let kept = kept.map(|(name, mutants)| (TestId(name.into()), killing(mutants))).into();
        let names = |mutants| Vec::from_iter(fewest(killing(mutants), &kept).into_iter().map(|id| id.0));
        assert_eq!(names(&[1, 2]), ["near"]);
        assert_eq!(names(&[1, 3, 5]), ["all", "other"]);
    }
}
