//! Finds the test that is to blame when a rerun fails: the failing test itself, or one that ran before it.

use std::collections::BTreeMap;

use testcraft_domain::{Ending, Gate, Outcome, TestId, TestResult, TestRun};

use super::evidence::Evidence;
use super::gates;
use super::trial::{FIRST, RERUNS, Trial};
use crate::{Condition, Error, RunRequest};

/// Stores the reruns, and fails the tests that are to blame for their failures. A rerun in which a test polluted
/// another is repeated without that test.
pub(super) fn add_reruns(trial: &Trial, evidence: &mut Evidence, reruns: Vec<TestRun>) -> Result<(), Error> {
    for (mut rerun, condition) in reruns.into_iter().zip(RERUNS) {
        let mut order: Vec<TestId> = rerun.tests.iter().map(|test| test.id.clone()).collect();
        loop {
            let alive = evidence.alive();
            let failed = unclean(&rerun).map(|test| test.id.clone());
            let failed = Vec::from_iter(failed.filter(|id| alive.values().any(|open| open == id)));
            if failed.is_empty() {
                break;
            }
            let blamed = blame(trial, &failed, &order, condition)?;
            evidence.unstable.extend(blamed.clone());
            let judged = evidence.judged.iter().filter(|(_, (id, _))| blamed.contains_key(id));
            let culprits = Vec::from_iter(judged.map(|(key, (id, _))| (*key, id.clone())));
            culprits.iter().for_each(|(key, id)| evidence.record(*key, Gate::Stable, gates::stable(evidence, id)));
            order.retain(|id| !blamed.contains_key(id));
            let found_polluter = culprits.iter().any(|(_, id)| !failed.contains(id));
            if blamed.is_empty() || (!found_polluter && failed.iter().all(|id| blamed.contains_key(id))) {
                break;
            }
            rerun = run_only(trial, order.clone(), condition)?;
        }
        evidence.reruns.push(rerun);
    }
    Ok(())
}

/// Tests that also fail without the others are unstable themselves. If none does, this bisects for one polluter.
fn blame(
    trial: &Trial,
    failed: &[TestId],
    order: &[TestId],
    condition: Condition,
) -> Result<BTreeMap<TestId, String>, Error> {
    let apart = run_only(trial, failed.to_vec(), condition)?;
    // On this machine too, such a test needs what another one leaves.
    let here = unclean(&apart).next().map(|_| run_only(trial, failed.to_vec(), FIRST)).transpose()?.unwrap_or_default();
    let reason = |test: &TestResult| match &test.violation {
        Some(violation) => format!("on another machine, it {}", violation.what),
        None if let Some(leftover) = &test.leftover => {
            format!("in another order or on another machine, it {leftover}")
        }
        None if test.outcome == Outcome::Skipped => "it is skipped on another machine".to_owned(),
        None if here.result(&test.id).is_some_and(|test| test.outcome == Outcome::Failed) => {
            gates::FAILS_ALONE.to_owned()
        }
        None => "it fails on another machine, on another day or with other local settings".to_owned(),
    };
    let unstable: BTreeMap<_, _> = unclean(&apart).map(|test| (test.id.clone(), reason(test))).collect();
    let Some(victim) = failed.first().filter(|_| unstable.is_empty() && apart.ending == Ending::Finished) else {
        return Ok(unstable);
    };
    let fails_after = |earlier: &[TestId]| -> Result<bool, Error> {
        let run = run_only(trial, earlier.iter().chain([victim]).cloned().collect(), condition)?;
        Ok(run.result(victim).is_some_and(|test| !test.is_clean()))
    };
    let mut suspects = &order[..order.iter().position(|id| id == victim).unwrap_or(0)];
    while suspects.len() > 1 {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        suspects = if fails_after(first)? { first } else { second };
    }
    Ok(BTreeMap::from([match suspects {
        [polluter] if fails_after(suspects)? => (polluter.clone(), format!("it makes {} fail", victim.function())),
        _ => (victim.clone(), "it fails now and then".to_owned()),
    }]))
}

fn run_only(trial: &Trial, tests: Vec<TestId>, condition: Condition) -> Result<TestRun, Error> {
    trial.run(&RunRequest { only: Some(tests), ..trial.request(condition) })
}

/// The tests that did not pass cleanly. A skipped variant is not held against one that passes.
fn unclean(run: &TestRun) -> impl Iterator<Item = &TestResult> {
    run.tests.iter().filter(|test| !test.is_clean() && run.result(&test.id).is_some_and(|worst| !worst.is_clean()))
}
