//! Runs a project's whole suite with new files in it, and finds the one to blame for a loss.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use testcraft_domain::{Ending, FileChange, Outcome, RepoPath, TestId, TestRun};

use crate::bench::TestEnvironment;
use crate::{Error, Order, Ports, PytestInvocation, RunRequest, Scratch};

const SPARE_TIME: Duration = Duration::from_secs(300);

pub(crate) struct WholeSuite<'a> {
    ports: &'a Ports<'a>,
    bench: &'a TestEnvironment,
    /// How many rows of each existing test must pass. Rows are counted, since their ids may vary.
    expected: BTreeMap<String, usize>,
    /// Tests of the new files that are not to run.
    pub(crate) rejected: Vec<TestId>,
    /// The new tests leave state that they do not mind, so every other test must also pass after them.
    pub(crate) leaves_state: bool,
}

impl<'a> WholeSuite<'a> {
    pub(crate) fn new(ports: &'a Ports<'a>, bench: &'a TestEnvironment) -> Self {
        Self { ports, bench, expected: passing_counts(&bench.baseline), rejected: Vec::new(), leaves_state: false }
    }

    pub(crate) fn run_with(&self, files: &[&FileChange]) -> Result<(Box<dyn Scratch>, TestRun), Error> {
        self.run_in(self.bench.scratch(self.ports)?, files)
    }

    pub(crate) fn run_from_repository_root(
        &self,
        site: &PytestInvocation,
        files: &[&FileChange],
    ) -> Result<Option<TestRun>, Error> {
        let request = RunRequest { files: files.iter().map(|file| file.path.clone()).collect(), ..self.request(files) };
        let run = || self.ports.runner.run(&PytestInvocation { folder: RepoPath::root(), ..site.clone() }, &request);
        self.bench.starts_from_repository_root.then(run).transpose()
    }

    /// What the run lost, in words.
    pub(crate) fn lost_in(&self, run: &TestRun) -> Option<String> {
        let passing = passing_counts(run);
        let lost = self.expected.iter().find(|(test, count)| passing.get(*test).unwrap_or(&0) < count);
        let unfinished = (run.ending != Ending::Finished).then(|| "the suite does not finish".to_owned());
        lost.map(|(test, _)| format!("{test} no longer passes")).or(unfinished)
    }

    /// The first file whose addition loses a test, or all of them if their bootstrap does. Tests that fail
    /// with no new file at all are excused.
    pub(crate) fn find_culprits(&mut self, files: &[&FileChange]) -> Result<Option<(Range<usize>, String)>, Error> {
        if !self.expected.is_empty() {
            let control = passing_counts(&self.run_in(self.ports.workspace.scratch_with(self.bench.settings)?, &[])?.1);
            self.expected.iter_mut().for_each(|(test, count)| *count = (*count).min(*control.get(test).unwrap_or(&0)));
            let with_bootstrap = self.bench.bootstrap.as_ref().map(|_| self.run_with(&[])).transpose()?;
            if let Some(lost) = with_bootstrap.and_then(|(_, run)| self.lost_in(&run)) {
                return Ok(Some((0..files.len(), lost)));
            }
        }
        let (mut harmless, mut upper, mut culprit) = (0, files.len(), None);
        while harmless < upper {
            let count = (harmless + upper).div_ceil(2);
            match self.lost_in(&self.run_with(&files[..count])?.1) {
                Some(lost) => (upper, culprit) = (count - 1, Some((count - 1..count, lost))),
                None => harmless = count,
            }
        }
        Ok(culprit)
    }

    fn request(&self, files: &[&FileChange]) -> RunRequest {
        let absent =
            self.bench.left_out.iter().filter(|left_out| files.iter().all(|file| file.path.as_str() != left_out.0));
        let skipped = absent.chain(&self.bench.crashers).chain(&self.rejected).cloned().collect();
        // A path that an earlier test has left in a cache can undo a new test's redirection.
        let watched = files.iter().map(|file| file.path.clone()).collect();
        RunRequest { skipped, watched, limit: self.bench.suite_time * 3 + SPARE_TIME, ..RunRequest::default() }
    }

    fn run_in(&self, scratch: Box<dyn Scratch>, files: &[&FileChange]) -> Result<(Box<dyn Scratch>, TestRun), Error> {
        files
            .iter()
            .filter(|file| file.after != file.before)
            .try_for_each(|file| scratch.put(&file.path, file.after.as_deref()))?;
        let (site, mut request) = (self.bench.lenient_site(&*scratch), self.request(files));
        let mut run = self.ports.runner.run(&site, &request)?;
        if self.leaves_state && !files.is_empty() && !self.expected.is_empty() && self.lost_in(&run).is_none() {
            request.condition.order = Order::WatchedFirst;
            let after_them = self.ports.runner.run(&site, &request)?;
            if self.lost_in(&after_them).is_some() {
                run = after_them;
            }
        }
        // Here new tests meet the user's real environment and home folder, and a message may be derived from those.
        run.tests.iter_mut().filter_map(|test| test.error.as_mut()).for_each(|error| error.message.clear());
        Ok((scratch, run))
    }
}

pub(crate) fn passing_counts(run: &TestRun) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    run.with_outcome(Outcome::Passed).for_each(|test| *counts.entry(test.id.family().to_owned()).or_default() += 1);
    counts
}
