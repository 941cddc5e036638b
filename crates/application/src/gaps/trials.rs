//! Runs the existing tests against the listed mutants, on all cores, and gives each mutant its status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use testcraft_domain::{Lines, MutantStatus, MutantTrial, Outcome, Stage, TestId};

use super::listing::Listed;
use super::{Examiner, Subject};
use crate::{Aim, Error, MutantRequest, ProjectCopy, parallel};

/// Fewer mutants are not worth a start of the runner of their own.
const MIN_SHARE: usize = 12;

/// Some of the mutants of one file, and the tests that may kill them.
struct Share {
    subject: usize,
    mutants: BTreeSet<usize>,
    tests: Vec<TestId>,
}

pub(super) fn judge(examiner: &Examiner, copy: &ProjectCopy, subjects: &mut [Subject]) -> Result<(), Error> {
    let (environment, parts) = (examiner.environment, examiner.threads().div_ceil(subjects.len().max(1)));
    let mut shares = Vec::new();
    for (place, subject) in subjects.iter().enumerate() {
        let open = Vec::from_iter(subject.mutants.iter().filter(|each| each.mutant.status != MutantStatus::Equivalent));
        let parts = parts.min(open.len() / MIN_SHARE).max(1);
        // Neighbours cost about the same, so dealing them in turn keeps the threads equally busy.
        let dealt = (0..parts).map(|first| Vec::from_iter(open.iter().copied().skip(first).step_by(parts)));
        shares.extend(dealt.filter(|mutants| !mutants.is_empty()).map(|mutants| Share {
            subject: place,
            mutants: mutants.iter().map(|listed| listed.number).collect(),
            tests: candidates(examiner, subject, &mutants),
        }));
        open.is_empty().then(|| examiner.announce(&subject.wanted.path, Stage::Done));
    }
    shares.sort_by_key(|share| std::cmp::Reverse(share.mutants.len()));
    let failing = BTreeSet::from_iter(environment.baseline.with_outcome(Outcome::Failed).map(|test| &test.id));
    let left = Vec::from_iter(
        (0..subjects.len()).map(|place| AtomicUsize::new(shares.iter().filter(|share| share.subject == place).count())),
    );
    // Tests may write to their working folder, so each thread has a copy of its own.
    let spare = Mutex::new(Some(copy.clone()));
    let trials = parallel::map_with(&shares, examiner.threads(), |own: &mut Option<ProjectCopy>, share| {
        let Subject { wanted, total, .. } = &subjects[share.subject];
        examiner.project.ports.stop_if_cancelled()?;
        examiner.announce(&wanted.path, Stage::Mutating);
        let tests = Vec::from_iter(share.tests.iter().filter(|id| !failing.contains(id)).cloned());
        let mut trial = MutantTrial::default();
        if !tests.is_empty() {
            let copy = match own.take().or_else(|| spare.lock().ok()?.take()) {
                Some(copy) => copy,
                None => environment.lenient(&environment.copy(examiner.project.ports)?),
            };
            let request = MutantRequest {
                aim: Aim::Survivors,
                target: wanted.path.clone(),
                files: TestId::files_of(&tests),
                only: Some(tests),
                settled: (0..*total).filter(|number| !share.mutants.contains(number)).collect(),
                limit: examiner.request.budget,
                ..MutantRequest::default()
            };
            trial = environment.runner.try_mutants(own.insert(copy), &request)?;
        }
        if left[share.subject].fetch_sub(1, Ordering::Relaxed) == 1 {
            examiner.announce(&wanted.path, Stage::Done);
        }
        Ok(trial)
    })?;
    shares.iter().zip(&trials).for_each(|(share, trial)| record(examiner, &mut subjects[share.subject], share, trial));
    Ok(())
}

fn candidates(examiner: &Examiner, subject: &Subject, mutants: &[&Listed]) -> Vec<TestId> {
    let lines = Lines::from_iter(mutants.iter().map(|listed| listed.mutant.line));
    let impact = examiner.environment.impact.as_ref();
    impact.map_or_else(|| subject.existing.tests.clone(), |impact| impact.tests_noticing(&subject.wanted.path, &lines))
}

fn record(examiner: &Examiner, subject: &mut Subject, share: &Share, trial: &MutantTrial) {
    let mut killers = BTreeMap::new();
    trial.kills.iter().for_each(|(id, mutants)| killers.extend(mutants.iter().map(|mutant| (*mutant, id))));
    let unfinished = BTreeSet::from_iter(share.tests.iter().filter(|id| !trial.tried.contains(id)));
    let uncovered = examiner.environment.runner.uncovered(&subject.wanted.path, &subject.existing.coverage);
    for place in 0..subject.mutants.len() {
        let listed = &subject.mutants[place];
        let (number, line) = (listed.number, listed.mutant.line);
        if !share.mutants.contains(&number) {
            continue;
        }
        let killer = killers.get(&number).copied();
        let is_on_import = trial.on_import.contains(&number);
        let reaching = trial.alone.iter().filter(|(_, alone)| is_on_import || alone.reached.contains(&number));
        let reached_by = Vec::from_iter(reaching.filter(|_| killer.is_none()).map(|(id, _)| id.clone()));
        // One that failed or never started has not shown what it reaches.
        let may_kill = |id: &TestId| match trial.alone.get(id) {
            Some(alone) if alone.passes || examiner.environment.impact.is_none() => reached_by.contains(id),
            _ => true,
        };
        let is_open = killer.is_none() && !unfinished.is_empty();
        let tests = is_open.then(|| candidates(examiner, subject, &[listed])).into_iter().flatten();
        let silent = Vec::from_iter(tests.filter(|id| unfinished.contains(id) && may_kill(id)));
        let never_runs = uncovered.iter().any(|gap| gap.holds(line)) || !subject.existing.coverage.runs(line);
        let status = match killer {
            Some(_) => MutantStatus::Killed,
            None if never_runs && reached_by.is_empty() => MutantStatus::Uncovered,
            None if trial.pending.contains(&number) || !silent.is_empty() => MutantStatus::NotMeasured,
            None => MutantStatus::Survived,
        };
        let mutant = &mut subject.mutants[place].mutant;
        (mutant.status, mutant.killed_by, mutant.is_on_import) = (status, killer.cloned(), is_on_import);
        mutant.reached_by = if status == MutantStatus::NotMeasured { silent } else { reached_by };
    }
}
