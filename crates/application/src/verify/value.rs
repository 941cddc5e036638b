//! Whether each sound test adds anything to the rest of the suite and to the tests before it.
//!
//! Coverage settles most of them. The others meet every mutant of every module that they may check, after the accepted
//! tests have. The existing suite then meets only the mutants that one of them was the first to kill.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Gate, MutantTrial, RepoPath, TestId, Verdict};

use super::file::TestFile;
use super::{Judge, superseding};
use crate::baseline::ExistingTests;
use crate::{Aim, Error, MutantRequest, gates};

/// A sound test, and its file.
type Test<'a> = (&'a TestFile, &'a TestId);

/// What the trials against one module showed.
pub(super) struct ModuleTrials {
    pub(super) module: RepoPath,
    pub(super) new: MutantTrial,
    pub(super) existing: MutantTrial,
}

pub(super) fn judge(judge: &Judge, files: &mut [TestFile]) -> Result<(), Error> {
    let sound = Vec::from_iter(files.iter().flat_map(|file| file.sound().map(move |id| (file, id))));
    let mut accepted = BTreeSet::from_iter(files.iter().flat_map(|file| file.passing(Gate::HarmsNoTest)).cloned());
    accept_by_coverage(judge, &sound, &mut accepted);
    let (mut trials, mut unmeasured) = (Vec::<ModuleTrials>::new(), BTreeSet::new());
    for module in files.iter().flat_map(TestFile::modules) {
        let concerned = sound.iter().filter(|(file, id)| file.may_check(id, &module)).map(|(_, id)| (*id).clone());
        let (earlier, open): (Vec<TestId>, Vec<TestId>) = concerned.partition(|id| accepted.contains(id));
        if open.is_empty() || trials.iter().any(|known| known.module == module) {
            continue;
        }
        let in_order = [earlier, open.clone()].concat();
        let new = judge.trial(&module, &module).try_mutants(Aim::Value, Some(in_order), &BTreeSet::new())?;
        let wanted: BTreeSet<usize> = open.iter().flat_map(|id| new.killed_by(id)).collect();
        let settled = (0..new.mutants.len()).filter(|mutant| !wanted.contains(mutant)).collect();
        let (target, limit) = (module.clone(), judge.limit());
        let request = MutantRequest { aim: Aim::Value, target, settled, limit, ..MutantRequest::default() };
        let existing = ExistingTests::try_mutants(judge.ports, judge.bench, judge.scratch, request)?;
        for id in open {
            match verdict_in_module(&id, &new, &existing) {
                Verdict::Passed => _ = accepted.insert(id),
                Verdict::NotMeasured => _ = unmeasured.insert(id),
                Verdict::Failed(_) => {}
            }
        }
        trials.push(ModuleTrials { module, new, existing: existing.trial });
    }
    let is_redundant = |id: &&TestId| !accepted.contains(id) && !unmeasured.contains(id);
    let redundant = Vec::from_iter(sound.iter().map(|(_, id)| *id).filter(is_redundant).cloned());
    let superseders = superseding::find(judge, &trials, &redundant, &accepted)?;
    files.iter_mut().for_each(|file| record(file, &accepted, &superseders));
    Ok(())
}

/// Those that are accepted already come first.
fn accept_by_coverage(judge: &Judge, sound: &[Test], accepted: &mut BTreeSet<TestId>) {
    let mut covered = judge.bench.baseline.coverage.clone();
    let mut in_order = sound.to_vec();
    in_order.sort_by_key(|(_, id)| !accepted.contains(id));
    for (file, id) in in_order {
        for (module, ran) in file.evidence.measured.executed.get(id).into_iter().flatten() {
            if covered.get_mut(module).is_some_and(|coverage| coverage.cover(&ran.lines, &ran.branches)) {
                accepted.insert(id.clone());
            }
        }
    }
}

fn verdict_in_module(id: &TestId, new: &MutantTrial, existing: &ExistingTests) -> Verdict {
    let known = existing.trial.killed();
    let own = Vec::from_iter(new.killed_by(id).filter(|mutant| !known.contains(mutant)));
    if own.iter().any(|mutant| !existing.may_kill(*mutant)) {
        Verdict::Passed
    } else if own.is_empty() && new.tried.contains(id) && new.pending.is_empty() {
        gates::adds_nothing_to(&[])
    } else {
        Verdict::NotMeasured
    }
}

fn record(file: &mut TestFile, accepted: &BTreeSet<TestId>, superseders: &BTreeMap<TestId, Vec<TestId>>) {
    for (id, judgement) in file.evidence.judged.values_mut() {
        if accepted.contains(id) {
            judgement.record(Gate::AddsValue, Verdict::Passed);
        } else if let Some(others) = superseders.get(id) {
            judgement.record(Gate::AddsValue, gates::adds_nothing_to(others));
            file.superseded_by.insert(id.clone(), others.clone());
        }
    }
}
