//! Runs one new test file in a scratch copy, on this machine or on a simulated one.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_domain::{Ending, LocalSettings, Machine, MutantTrial, RepoPath, TestId, TestResult, TestRun, Violation};

use crate::{Aim, Condition, Error, MutantRequest, Order, ProjectCopy, RunRequest, TestEnvironment};

/// The conditions of a file's first run.
pub const FIRST: Condition = Condition { hash_seed: 1, order: Order::AsWritten, machine: None };
/// The conditions under which a file must pass again to count as stable.
pub const RERUNS: [Condition; 2] = [
    Condition { hash_seed: 2, order: Order::Reversed, machine: Some(Machine::OTHERS[0]) },
    Condition { hash_seed: 3, order: Order::Shuffled, machine: Some(Machine::OTHERS[1]) },
];
const MUTANT_HASH_SEED: u32 = 4;

/// A test file in a copy, and the time left to run it.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub environment: &'a TestEnvironment<'a>,
    pub copy: &'a ProjectCopy,
    pub file: &'a RepoPath,
    pub deadline: Instant,
    /// How many cores it may keep busy.
    pub cores: usize,
    /// The test functions whose rows count as one test.
    pub undivided: &'a [String],
    /// As in [`MutantRequest`].
    pub expected_kills: &'a [(String, Vec<usize>)],
}

impl<'a> Trial<'a> {
    pub fn new(environment: &'a TestEnvironment, copy: &'a ProjectCopy, file: &'a RepoPath, deadline: Instant) -> Self {
        Self { environment, copy, file, deadline, cores: 1, undivided: &[], expected_kills: &[] }
    }

    /// How many runs may go on at once.
    pub(super) fn parallel_runs(&self) -> usize {
        if self.environment.runs_in_parallel { self.cores } else { 1 }
    }

    fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn request(&self, condition: Condition) -> RunRequest {
        RunRequest {
            files: vec![self.file.clone()],
            is_judged: true,
            undivided: self.undivided.to_vec(),
            condition,
            limit: self.remaining(),
            ..RunRequest::default()
        }
    }

    /// Runs the file. A test that ends the process fails, and the others are run again without it.
    pub fn run_past_crashes(&self, request: RunRequest) -> Result<TestRun, Error> {
        let mut crashers: Vec<TestResult> = Vec::new();
        loop {
            let skipped: Vec<TestId> = crashers.iter().map(|test| test.id.clone()).collect();
            let mut run = self.run(&RunRequest { skipped, limit: self.remaining(), ..request.clone() })?;
            match run.crasher.take() {
                Some(crasher) if crashers.iter().all(|known| known.id != crasher.id) => crashers.push(crasher),
                _ => {
                    run.tests.append(&mut crashers);
                    return Ok(run);
                }
            }
        }
    }

    /// Runs the file once, on the request's machine.
    pub fn run(&self, request: &RunRequest) -> Result<TestRun, Error> {
        let runner = self.environment.runner;
        let Some(machine) = request.condition.machine else { return runner.run(self.copy, request) };
        let run = |settings| {
            runner.run(&self.copy.in_twin(settings)?, &RunRequest { limit: self.remaining(), ..request.clone() })
        };
        let mut result = on_machine(machine, run, has_started)?;
        if self.copy.settings == LocalSettings::NoFiles && machine == Machine::OTHERS[0] {
            self.watch_with_real_settings(request, &mut result)?;
        }
        Ok(result)
    }

    /// A project that only starts without its ignored settings never shows what they switch on, so it runs once with
    /// the real ones. Any word of that run may be private, so all that is kept is which tests tried something.
    fn watch_with_real_settings(&self, request: &RunRequest, result: &mut TestRun) -> Result<(), Error> {
        let request = RunRequest { condition: FIRST, limit: self.remaining(), ..request.clone() };
        let real = self.environment.runner.run(&self.copy.in_twin(LocalSettings::Real)?, &request)?;
        let what = "leaves its temporary folder, or uses the network, once it has your git-ignored settings";
        for test in &mut result.tests {
            let has_tried = real.import_violation.is_some()
                || real.ending == Ending::OutOfTime
                || real.result(&test.id).is_some_and(|result| result.violation.is_some());
            let tried = has_tried.then(|| Violation { what: what.into(), allow: None, place: None });
            test.violation = test.violation.take().or(tried);
        }
        Ok(())
    }

    /// Runs the tests in `only`, or all of the file, against the mutants of `target`.
    pub fn try_mutants(
        &self,
        target: &RepoPath,
        aim: Aim,
        only: Option<Vec<TestId>>,
        settled: &BTreeSet<usize>,
    ) -> Result<MutantTrial, Error> {
        let request = MutantRequest {
            aim,
            target: target.clone(),
            files: only.as_ref().filter(|tests| !tests.is_empty()).map_or(vec![self.file.clone()], TestId::files_of),
            only,
            is_judged: true,
            undivided: self.undivided.to_vec(),
            expected_kills: self.expected_kills.to_vec(),
            settled: settled.clone(),
            // A person's table may be a set, whose rows keep their ids only under the same seed.
            hash_seed: if aim == Aim::Count { MUTANT_HASH_SEED } else { FIRST.hash_seed },
            limit: self.remaining(),
        };
        self.environment.runner.try_mutants(self.copy, &request)
    }
}

/// False if the project failed as it loaded, before any test had its turn.
pub(crate) fn has_started(run: &TestRun) -> bool {
    run.has_called_a_test || matches!(run.ending, Ending::OutOfTime | Ending::Crashed(_))
}

/// Tries the machine's local settings in turn, and gives the first result with which the project starts, or the last.
pub fn on_machine<T>(
    machine: &Machine,
    mut run: impl FnMut(LocalSettings) -> Result<T, Error>,
    has_started: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    let (last, earlier) = machine.settings.split_last().unwrap_or((&LocalSettings::StandIns, &[]));
    for settings in earlier {
        let result = run(*settings)?;
        if has_started(&result) {
            return Ok(result);
        }
        tracing::debug!("the project does not start with {settings:?}");
    }
    run(*last)
}
