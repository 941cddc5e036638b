//! The last two gates, paid once a project: its own pytest collects the new tests, and loses none of the old.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use testcraft_domain::{Ending, Event, Gate, Outcome, RepoPath, TestRun, Verdict};

use super::candidate::Candidate;
use crate::bench::Bench;
use crate::{Error, Ports, RunRequest, Scratch, Site};

const MOST_UNEXPLAINED_LOSSES: usize = 4;
const SPARE_TIME: Duration = Duration::from_secs(300);

/// Afterwards every test that a candidate still has is verified. The first round is run whatever the
/// deadline, since all that was found depends on it.
pub(super) fn judge(
    ports: &Ports,
    bench: &Bench,
    mut candidates: Vec<&mut Candidate>,
    deadline: Option<Instant>,
) -> Result<(), Error> {
    let mut suite = Suite { ports, bench, expected: passing_counts(&bench.baseline) };
    let mut unexplained = 0;
    loop {
        candidates.retain(|candidate| candidate.has_tests());
        if candidates.is_empty() {
            return Ok(());
        }
        ports.events.emit(Event::RunningSuite { member: bench.member.clone(), is_baseline: false });
        let all: Vec<&Candidate> = candidates.iter().map(|candidate| &**candidate).collect();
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
                None if unexplained < MOST_UNEXPLAINED_LOSSES => {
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
    site: &Site,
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

struct Suite<'a> {
    ports: &'a Ports<'a>,
    bench: &'a Bench,
    /// How many rows of each existing test must pass. Rows are counted, since their ids may vary.
    expected: BTreeMap<String, usize>,
}

impl Suite<'_> {
    fn request(&self, files: Vec<RepoPath>) -> RunRequest {
        let limit = self.bench.suite_time * 3 + SPARE_TIME;
        RunRequest { files, skipped: self.bench.crashers.clone(), limit, ..RunRequest::default() }
    }

    fn run_with(&self, candidates: &[&Candidate]) -> Result<(Box<dyn Scratch>, TestRun), Error> {
        self.run_in(self.bench.scratch(self.ports)?, candidates)
    }

    fn run_in(
        &self,
        scratch: Box<dyn Scratch>,
        candidates: &[&Candidate],
    ) -> Result<(Box<dyn Scratch>, TestRun), Error> {
        candidates.iter().try_for_each(|candidate| candidate.put_in(&*scratch))?;
        let run = self.ports.runner.run(&self.bench.lenient_site(&*scratch), &self.request(Vec::new()))?;
        Ok((scratch, run))
    }

    fn run_from_repository_root(&self, site: &Site, candidates: &[&Candidate]) -> Result<Option<TestRun>, Error> {
        let files = candidates.iter().map(|candidate| candidate.file().path.clone()).collect();
        let run = || self.ports.runner.run(&Site { folder: RepoPath::root(), ..site.clone() }, &self.request(files));
        self.bench.starts_from_repository_root.then(run).transpose()
    }

    /// What the run lost, in words.
    fn lost_in(&self, run: &TestRun) -> Option<String> {
        let passing = passing_counts(run);
        let lost = self.expected.iter().find(|(test, count)| passing.get(*test).unwrap_or(&0) < count);
        let unfinished = (run.ending != Ending::Finished).then(|| "the suite does not finish".to_owned());
        lost.map(|(test, _)| format!("{test} no longer passes")).or(unfinished)
    }

    /// The first file whose addition loses a test, or all of them if their bootstrap does. Tests that fail
    /// with no new file at all are excused.
    fn find_culprits(&mut self, candidates: &[&Candidate]) -> Result<Option<(Range<usize>, String)>, Error> {
        if !self.expected.is_empty() {
            let control = passing_counts(&self.run_in(self.ports.workspace.scratch()?, &[])?.1);
            self.expected.iter_mut().for_each(|(test, count)| *count = (*count).min(*control.get(test).unwrap_or(&0)));
            let with_bootstrap = self.bench.bootstrap.as_ref().map(|_| self.run_with(&[])).transpose()?;
            if let Some(lost) = with_bootstrap.and_then(|(_, run)| self.lost_in(&run)) {
                return Ok(Some((0..candidates.len(), lost)));
            }
        }
        let (mut harmless, mut upper, mut culprit) = (0, candidates.len(), None);
        while harmless < upper {
            let count = (harmless + upper).div_ceil(2);
            match self.lost_in(&self.run_with(&candidates[..count])?.1) {
                Some(lost) => (upper, culprit) = (count - 1, Some((count - 1..count, lost))),
                None => harmless = count,
            }
        }
        Ok(culprit)
    }
}

fn passing_counts(run: &TestRun) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    run.with_outcome(Outcome::Passed).for_each(|test| *counts.entry(test.id.family().to_owned()).or_default() += 1);
    counts
}
