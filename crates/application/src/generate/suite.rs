//! The last two gates, paid once a project: its own pytest collects the new tests, and loses none of the old.

use std::collections::BTreeMap;
use std::time::Duration;

use testcraft_domain::{Ending, Event, Gate, Outcome, RepoPath, TestRun, Verdict};

use super::candidate::Candidate;
use crate::bench::Bench;
use crate::{Error, Ports, RunRequest, Scratch, Site};

const MOST_ROUNDS: usize = 5;
const SPARE_TIME: Duration = Duration::from_secs(300);

/// Afterwards every test that a candidate still has is verified.
pub(super) fn judge(ports: &Ports, bench: &Bench, mut candidates: Vec<&mut Candidate>) -> Result<(), Error> {
    candidates.retain(|candidate| candidate.has_tests());
    if candidates.is_empty() {
        return Ok(());
    }
    ports.events.emit(Event::RunningSuite { member: bench.member.clone(), is_baseline: false });
    let mut suite = Suite { ports, bench, expected: passing_counts(&bench.baseline) };
    for round in 1..=MOST_ROUNDS {
        let all: Vec<&Candidate> = candidates.iter().map(|candidate| &**candidate).collect();
        let (scratch, run) = suite.run_with(&all)?;
        let site = bench.site(&*scratch);
        let mut is_settled = true;
        if suite.lost_in(&run).is_some() {
            let culprit = suite.find_culprit(&all)?;
            is_settled = false;
            if let Some((index, lost)) = culprit {
                candidates[index].record_all(Gate::HarmsNoTest, &Verdict::Failed(format!("with it, {lost}")));
                candidates[index].withdraw_rejected(Gate::HarmsNoTest, &site)?;
            }
        } else {
            let from_root = suite.run_from_repository_root(&site, &all)?;
            for candidate in &mut candidates {
                candidate.record_all(Gate::HarmsNoTest, &Verdict::Passed);
                for run in [Some(&run), from_root.as_ref()].into_iter().flatten() {
                    candidate.record_run(Gate::Collected, run);
                    if candidate.withdraw_rejected(Gate::HarmsNoTest, &site)? {
                        is_settled = false;
                        break;
                    }
                }
            }
        }
        for candidate in candidates.iter_mut().filter(|_| !is_settled && round == MOST_ROUNDS) {
            candidate
                .record_all(Gate::HarmsNoTest, &Verdict::Failed("the suite gives another result each time".into()));
            candidate.withdraw_rejected(Gate::HarmsNoTest, &site)?;
        }
        candidates.retain(|candidate| candidate.has_tests());
        if is_settled || candidates.is_empty() {
            break;
        }
    }
    Ok(())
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
        let scratch =
            if candidates.is_empty() { self.ports.workspace.scratch() } else { self.bench.scratch(self.ports) }?;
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

    /// The first file whose addition loses a test. Tests that fail with no new file at all are excused.
    fn find_culprit(&mut self, candidates: &[&Candidate]) -> Result<Option<(usize, String)>, Error> {
        if !self.expected.is_empty() {
            let control = passing_counts(&self.run_with(&[])?.1);
            self.expected.iter_mut().for_each(|(test, count)| *count = (*count).min(*control.get(test).unwrap_or(&0)));
        }
        let (mut harmless, mut upper, mut culprit) = (0, candidates.len(), None);
        while harmless < upper {
            let count = (harmless + upper).div_ceil(2);
            match self.lost_in(&self.run_with(&candidates[..count])?.1) {
                Some(lost) => (upper, culprit) = (count - 1, Some((count - 1, lost))),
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
