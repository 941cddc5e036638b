//! The last two gates, paid once a project: its own pytest collects the new tests, and loses none of the old.

use std::time::Instant;

use testcraft_domain::{Event, FileChange, Gate, TestRun, Verdict};

use super::candidate::Candidate;
use crate::bench::TestEnvironment;
use crate::whole_suite::WholeSuite;
use crate::{Error, Ports, PytestInvocation};

const MAX_UNEXPLAINED_LOSSES: usize = 4;

/// Afterwards every test that a candidate still has is verified. The first round is run whatever the
/// deadline, since all that was found depends on it.
pub(super) fn judge(
    ports: &Ports,
    bench: &TestEnvironment,
    mut candidates: Vec<&mut Candidate>,
    deadline: Option<Instant>,
) -> Result<(), Error> {
    let mut suite = WholeSuite::new(ports, bench);
    let mut batches = candidates.iter().flat_map(|candidate| &candidate.batches);
    suite.leaves_state = batches.any(|batch| batch.evidence.measured.leaves_state);
    let mut unexplained = 0;
    loop {
        candidates.retain(|candidate| candidate.has_tests());
        if candidates.is_empty() {
            return Ok(());
        }
        ports.events.emit(Event::RunningSuite { member: bench.member.clone(), is_baseline: false });
        let all: Vec<&FileChange> = candidates.iter().map(|candidate| candidate.file()).collect();
        let (scratch, run) = suite.run_with(&all)?;
        let site = bench.site(&*scratch);
        if suite.lost_in(&run).is_none() {
            let from_root = suite.run_from_repository_root(&site, &all)?;
            if !withdraw_uncollected(&mut candidates, [Some(&run), from_root.as_ref()], &site)? {
                return Ok(());
            }
            continue;
        }
        let (culprits, verdict) = match deadline.is_some_and(|end| Instant::now() > end) {
            true => (0..all.len(), Verdict::NotMeasured),
            false => match suite.find_culprits(&all)? {
                Some((culprits, lost)) => (culprits, Verdict::Failed(format!("with it, {lost}"))),
                None if unexplained < MAX_UNEXPLAINED_LOSSES => {
                    unexplained += 1;
                    continue;
                }
                None => (0..all.len(), Verdict::Failed("the suite gives another result each time".into())),
            },
        };
        for candidate in &mut candidates[culprits] {
            candidate.record_all(Gate::HarmsNoTest, &verdict);
            candidate.withdraw_rejected(Gate::HarmsNoTest, &site)?;
        }
    }
}

/// For a suite that lost nothing. Says whether any new test failed in it, or was not found.
fn withdraw_uncollected(
    candidates: &mut [&mut Candidate],
    runs: [Option<&TestRun>; 2],
    site: &PytestInvocation,
) -> Result<bool, Error> {
    let mut has_withdrawn = false;
    for candidate in candidates {
        candidate.record_all(Gate::HarmsNoTest, &Verdict::Passed);
        for run in runs.into_iter().flatten() {
            candidate.record_run(Gate::Collected, run);
            if candidate.withdraw_rejected(Gate::HarmsNoTest, site)? {
                has_withdrawn = true;
                break;
            }
        }
    }
    Ok(has_withdrawn)
}
