//! Collects the evidence for the last two gates: the project's suite runs with all new files in it.
//!
//! Existing tests that the new files cannot reach are only collected, or left out where the language isolates them.

use std::ops::Range;
use std::time::{Duration, Instant};

use testcraft_conventions::is_test_bootstrap;
use testcraft_domain::{Event, FileChange, Gate, Outcome, RepoPath, TestId, TestRun, Verdict};

use super::gates;
use crate::{Error, Order, Ports, ProjectCopy, RunRequest, SuitePart, TestEnvironment};

/// What a run gets beyond three times the baseline's time.
const SPARE_TIME: Duration = Duration::from_secs(300);
/// How often the suite may lose a test that no file is to blame for.
const MAX_UNEXPLAINED_LOSSES: usize = 4;

/// A new file that has to get along with the project's suite.
pub trait NewFile {
    /// The file as it stands. None once it has nothing left to judge.
    fn change(&self) -> Option<&FileChange>;
    /// Decides "collected" for its tests from `run`, and says whether the file changed as a result.
    fn record_run(&mut self, run: &TestRun, copy: &ProjectCopy) -> Result<bool, Error>;
    /// Records the verdict of "harms no test" for all of its tests.
    fn record_harm(&mut self, verdict: &Verdict, copy: &ProjectCopy) -> Result<(), Error>;
    /// Whether `record_run` would change nothing.
    fn passes_in(&self, _run: &TestRun) -> bool {
        true
    }
    /// Its tests leave state that they do not mind, so every other test must also pass after them.
    fn leaves_state(&self) -> bool {
        false
    }
    /// Tests that are still in the file but were rejected, and so must not run.
    fn rejected(&self) -> Vec<TestId> {
        Vec::new()
    }
}

/// The suite of one project.
pub struct WholeSuite<'a> {
    pub ports: &'a Ports<'a>,
    pub environment: &'a TestEnvironment<'a>,
    /// The new tests must also pass when started from the repository's root, if the project allows that.
    pub checks_repository_root: bool,
    /// After this, no time is spent on finding the file to blame. The first run happens in any case.
    pub deadline: Option<Instant>,
}

/// What stays the same while one set of files is judged.
struct Runs<'a> {
    suite: &'a WholeSuite<'a>,
    /// It loses the tests that turn out to fail with no new file at all.
    part: SuitePart,
    rejected: Vec<TestId>,
    leaves_state: bool,
}

impl WholeSuite<'_> {
    /// Runs the suite once, with `changes` in the place of the files. Their tests get both verdicts only if all pass.
    pub fn accepts(&self, files: &mut [&mut dyn NewFile], changes: &[FileChange]) -> Result<bool, Error> {
        let changes = Vec::from_iter(changes);
        let (runs, copy) = (self.runs(files, &changes)?, self.environment.copy(self.ports)?);
        self.ports.events.emit(Event::RunningSuite { member: self.environment.member.clone(), is_baseline: false });
        let run = runs.run_in(&copy, &changes)?;
        if runs.harm_in(&run) != Verdict::Passed {
            return Ok(false);
        }
        let tests = Vec::from_iter(changes.into_iter().filter(|file| !is_test_bootstrap(&file.path)));
        let all = Vec::from_iter([run].into_iter().chain(runs.run_from_repository_root(&copy, &tests)?));
        let is_clean = all.iter().all(|run| files.iter().all(|file| file.passes_in(run)));
        Ok(is_clean && !record_runs(files, &all, &copy)?)
    }

    fn runs(&self, files: &[&mut dyn NewFile], changes: &[&FileChange]) -> Result<Runs<'_>, Error> {
        let leaves_state = files.iter().any(|file| file.leaves_state());
        let rejected = files.iter().flat_map(|file| file.rejected()).collect();
        Ok(Runs { suite: self, part: self.environment.part_for(changes, leaves_state)?, rejected, leaves_state })
    }

    /// Runs the suite until no file changes. Afterwards every test that is left has both verdicts.
    pub fn judge(&self, mut files: Vec<&mut dyn NewFile>) -> Result<(), Error> {
        let changes = Vec::from_iter(files.iter().filter_map(|file| file.change()));
        if changes.is_empty() {
            return Ok(());
        }
        let mut runs = self.runs(&files, &changes)?;
        let mut unexplained = 0..MAX_UNEXPLAINED_LOSSES;
        loop {
            files.retain(|file| file.change().is_some());
            if files.is_empty() {
                return Ok(());
            }
            self.ports.events.emit(Event::RunningSuite { member: self.environment.member.clone(), is_baseline: false });
            let changes = Vec::from_iter(files.iter().filter_map(|file| file.change()));
            let copy = self.environment.copy(self.ports)?;
            let run = runs.run_in(&copy, &changes)?;
            if runs.harm_in(&run) == Verdict::Passed {
                let from_root = runs.run_from_repository_root(&copy, &changes)?;
                if !record_runs(&mut files, &Vec::from_iter([run].into_iter().chain(from_root)), &copy)? {
                    return Ok(());
                }
                continue;
            }
            let (culprits, verdict) = match self.deadline.is_some_and(|end| Instant::now() > end) {
                true => (0..files.len(), Verdict::NotMeasured),
                false => match runs.find_culprits(&changes)? {
                    Some(blamed) => blamed,
                    None if unexplained.next().is_some() => continue,
                    None => (0..files.len(), Verdict::Failed("the suite gives another result each time".into())),
                },
            };
            files.drain(culprits).try_for_each(|file| file.record_harm(&verdict, &copy))?;
        }
    }
}

/// Records the runs of a suite that lost nothing, and says whether any file changed.
fn record_runs(files: &mut [&mut dyn NewFile], runs: &[TestRun], copy: &ProjectCopy) -> Result<bool, Error> {
    let mut has_changed = false;
    for file in files {
        for run in runs {
            if file.record_run(run, copy)? {
                has_changed = true;
                break;
            }
        }
        file.record_harm(&Verdict::Passed, copy)?;
    }
    Ok(has_changed)
}

impl Runs<'_> {
    fn harm_in(&self, run: &TestRun) -> Verdict {
        gates::harms_no_test(&self.part.expected, run)
    }

    fn has_existing_tests(&self) -> bool {
        let expected = &self.part.expected;
        expected.with_outcome(Outcome::Passed).next().is_some() || !expected.deselected.is_empty()
    }

    /// Bisects for the first file that loses a test. If the bootstrap does, all files are to blame.
    fn find_culprits(&mut self, files: &[&FileChange]) -> Result<Option<(Range<usize>, Verdict)>, Error> {
        let WholeSuite { ports, environment, .. } = *self.suite;
        if self.has_existing_tests() {
            self.excuse_failures_in(&self.run_in(&environment.bare_copy(ports)?, &[])?);
            let with_bootstrap = environment.bootstrap.as_ref().map(|_| self.harm_with(&[])).transpose()?;
            if let Some(harm) = with_bootstrap.filter(|verdict| *verdict != Verdict::Passed) {
                return Ok(Some((0..files.len(), harm)));
            }
        }
        let (mut harmless, mut upper, mut culprit) = (0, files.len(), None);
        while harmless < upper {
            let count = (harmless + upper).div_ceil(2);
            match self.harm_with(&files[..count])? {
                Verdict::Passed => harmless = count,
                harm => (upper, culprit) = (count - 1, Some((count - 1..count, harm))),
            }
        }
        Ok(culprit)
    }

    /// A test that fails with no new file at all is flaky, and is not held against any.
    fn excuse_failures_in(&mut self, control: &TestRun) {
        let mut rows = control.passing_rows();
        self.part.expected.deselected.clone_from(&control.deselected);
        self.part.expected.tests.retain(|test| {
            let left = rows.get_mut(test.id.family()).filter(|left| test.outcome == Outcome::Passed && **left > 0);
            left.map(|left| *left -= 1).is_some()
        });
    }

    fn harm_with(&self, files: &[&FileChange]) -> Result<Verdict, Error> {
        Ok(self.harm_in(&self.run_in(&self.suite.environment.copy(self.suite.ports)?, files)?))
    }

    fn request(&self, files: &[&FileChange]) -> RunRequest {
        let environment = self.suite.environment;
        let is_absent = |left_out: &&TestId| files.iter().all(|file| file.path.as_str() != left_out.0);
        let skipped = environment.left_out.iter().filter(is_absent).chain(&environment.crashers).chain(&self.rejected);
        let with_new = |scope: &Vec<RepoPath>| {
            let new = files.iter().map(|file| &file.path).filter(|path| !is_test_bootstrap(path));
            scope.iter().chain(new.filter(|path| scope.iter().all(|place| !path.is_within(place)))).cloned().collect()
        };
        RunRequest {
            files: self.part.scope.as_ref().map(with_new).unwrap_or_default(),
            deselected: self.part.deselected.clone(),
            skipped: skipped.cloned().collect(),
            // A path that an earlier test has left in a cache can undo a new test's redirection.
            watched: files.iter().map(|file| file.path.clone()).collect(),
            limit: environment.suite_time.max(self.part.expected.test_time()) * 3 + SPARE_TIME,
            ..RunRequest::default()
        }
    }

    fn run_in(&self, copy: &ProjectCopy, files: &[&FileChange]) -> Result<TestRun, Error> {
        let environment = self.suite.environment;
        let mut edited = files.iter().filter(|file| file.after != file.before);
        edited.try_for_each(|file| copy.scratch.put(&file.path, file.after.as_deref()))?;
        let (copy, mut request) = (environment.lenient(copy), self.request(files));
        let mut run = environment.run_suite(self.suite.ports, &copy, &request)?;
        let has_others = !files.is_empty() && self.has_existing_tests();
        if self.leaves_state && has_others && self.harm_in(&run) == Verdict::Passed {
            request.condition.order = Order::WatchedFirst;
            let after_them = environment.run_suite(self.suite.ports, &copy, &request)?;
            if self.harm_in(&after_them) != Verdict::Passed {
                run = after_them;
            }
        }
        // Here new tests meet the user's real environment and home folder, and a message may be derived from those.
        run.tests.iter_mut().filter_map(|test| test.error.as_mut()).for_each(|error| error.message.clear());
        Ok(run)
    }

    fn run_from_repository_root(&self, copy: &ProjectCopy, files: &[&FileChange]) -> Result<Option<TestRun>, Error> {
        let WholeSuite { environment, checks_repository_root, .. } = *self.suite;
        let request = RunRequest { files: files.iter().map(|file| file.path.clone()).collect(), ..self.request(files) };
        let run = || environment.runner.run(&ProjectCopy { folder: RepoPath::root(), ..copy.clone() }, &request);
        (checks_repository_root && environment.starts_from_repository_root).then(run).transpose()
    }
}

/// A file of skipped tests for a person to fill in. It has no verdicts, but it must not break the suite.
pub struct Skeleton {
    pub file: FileChange,
    /// Why it is not written, if it is not.
    pub problem: Option<String>,
}

impl NewFile for Skeleton {
    fn change(&self) -> Option<&FileChange> {
        self.problem.is_none().then_some(&self.file)
    }

    fn record_run(&mut self, run: &TestRun, _: &ProjectCopy) -> Result<bool, Error> {
        let failed = run.with_outcome(Outcome::Failed).find(|test| test.id.path() == self.file.path.as_str());
        let uncollected = run.uncollected.get(&self.file.path).map(ToString::to_string);
        self.problem = uncollected.or(failed.map(|test| format!("{} fails", test.id)));
        Ok(self.problem.is_some())
    }

    fn record_harm(&mut self, verdict: &Verdict, _: &ProjectCopy) -> Result<(), Error> {
        let harm = (*verdict != Verdict::Passed).then(|| format!("{}: {}", Gate::HarmsNoTest, verdict.reason()));
        self.problem = self.problem.take().or(harm);
        Ok(())
    }
}
