//! Runs one proposed file in a scratch copy and judges each of its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{
    Covered, DraftTest, Ending, Gate, Judgement, LocalSettings, Machine, MutantTrial, Outcome, RepoPath, TestId,
    TestResult, TestRun, Verdict, Violation,
};

use crate::{
    Aim, Condition, Error, MutantRequest, Order, PytestInvocation, RunRequest, Runner, Scratch, elsewhere, gates,
    parallel,
};

pub(crate) const FIRST: Condition = Condition { hash_seed: 1, order: Order::AsWritten, machine: None };
pub(crate) const RERUNS: [Condition; 2] = [
    Condition { hash_seed: 2, order: Order::Reversed, machine: Some(Machine::OTHERS[0]) },
    Condition { hash_seed: 3, order: Order::Shuffled, machine: Some(Machine::OTHERS[1]) },
];
const MUTANT_HASH_SEED: u32 = 4;
const ASSEMBLED: Condition = Condition { hash_seed: 5, ..FIRST };
/// Every test that is left has passed all else by then, and would be lost with this run.
const MIN_TIME_WHEN_ASSEMBLED: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub(crate) struct Trial<'a> {
    pub(crate) runner: &'a dyn Runner,
    pub(crate) scratch: &'a dyn Scratch,
    pub(crate) site: &'a PytestInvocation,
    pub(crate) file: &'a RepoPath,
    pub(crate) target: &'a RepoPath,
    pub(crate) lanes: usize,
    pub(crate) deadline: Instant,
    /// The test functions whose rows count as one test.
    pub(crate) undivided: &'a [String],
    /// Some tests are likely to fail, and somebody will want to know how.
    pub(crate) explains: bool,
}

/// What the trial of a file showed.
#[derive(Default)]
pub(crate) struct Evidence {
    pub(crate) measured: TestRun,
    pub(crate) mutants: MutantTrial,
    pub(crate) judged: Judged,
}

/// By the key of each test.
pub(crate) type Judged = BTreeMap<usize, (TestId, Judgement)>;

/// It has got through its runs, and is yet to meet the mutants.
pub(crate) fn is_alive(judgement: &Judgement) -> bool {
    judgement.obstacle(Gate::Contained).is_none() && *judgement.verdict(Gate::Stable) == Verdict::NotMeasured
}

/// The result that belongs to a test of a draft.
pub(crate) fn result_of<'a>(run: &'a TestRun, file: &RepoPath, test: &DraftTest) -> Option<&'a TestResult> {
    run.worst(|r| {
        test.row.is_none_or(|row| r.row == row) && r.id.function() == test.function && r.id.path() == file.as_str()
    })
}

impl<'a> Trial<'a> {
    pub(crate) fn new(
        runner: &'a dyn Runner,
        scratch: &'a dyn Scratch,
        site: &'a PytestInvocation,
        file: &'a RepoPath,
        target: &'a RepoPath,
        lanes: usize,
        deadline: Instant,
    ) -> Self {
        Self { runner, scratch, site, file, target, lanes, deadline, undivided: &[], explains: false }
    }

    /// Judges `tests`, which the file in the scratch copy holds, by every gate up to `AddsValue`.
    pub(crate) fn judge(&self, tests: &[DraftTest], import: &Verdict, covered: &Covered) -> Result<Evidence, Error> {
        // With a core to spare, the mutants are tried at once, in the hope that every test will get that far.
        let are_mutants_early = self.lanes > 1 && !self.explains;
        let jobs = [None, Some(FIRST), Some(RERUNS[0]), Some(RERUNS[1])];
        let done = parallel::map(&jobs[usize::from(!are_mutants_early)..], self.lanes, |job| match job {
            Some(condition) => Ok((Some(self.run_past_crashes(self.request(*condition))?), None)),
            None => Ok((None, Some(self.try_mutants(Aim::Count, None, &covered.settled_mutants)?))),
        })?;
        let (runs, mutants): (Vec<_>, Vec<_>) = done.into_iter().unzip();
        let (mut reruns, early_mutants) =
            (Vec::from_iter(runs.into_iter().flatten()), mutants.into_iter().flatten().next());
        let measured = reruns.remove(0);
        let mut judged = BTreeMap::new();
        for test in tests {
            let (result, mut judgement) = (result_of(&measured, self.file, test), Judgement::default());
            judgement.record(Gate::CanonicalImport, import.clone());
            gates::first_run(&mut judgement, self.file, result, &measured);
            let unknown = || TestId(format!("{}::{}", self.file, test.function));
            judged.insert(test.key, (result.map_or_else(unknown, |result| result.id.clone()), judgement));
        }
        self.set_aside_all_unstable(&mut reruns, &mut judged)?;
        let alive: Vec<usize> = tests.iter().map(|test| test.key).filter(|key| is_alive(&judged[key].1)).collect();
        let mutants = match early_mutants {
            _ if alive.is_empty() => MutantTrial::default(),
            Some(mutants) if alive.len() == tests.len() => mutants,
            _ => {
                let ids = alive.iter().map(|key| judged[key].0.clone()).collect();
                self.try_mutants(Aim::Count, Some(ids), &covered.settled_mutants)?
            }
        };
        let mut covered = covered.clone();
        for key in &alive {
            let Some((id, judgement)) = judged.get_mut(key) else { continue };
            judgement.record(Gate::Stable, gates::stable(id, &reruns, &mutants));
            judgement.record(Gate::RealAssertion, gates::real_assertion(id, &mutants));
            if judgement.obstacle(Gate::RealAssertion).is_none() {
                judgement
                    .record(Gate::AddsValue, gates::adds_value(id, self.target, &measured, &mutants, &mut covered));
            }
        }
        Ok(Evidence { measured, mutants, judged })
    }

    /// Runs the file on the other machines, and fails the tests that are to blame for what goes wrong there.
    pub(crate) fn rerun(&self, judged: &mut Judged) -> Result<Vec<TestRun>, Error> {
        let mut reruns =
            parallel::map(&RERUNS, self.lanes, |condition| self.run_past_crashes(self.request(*condition)))?;
        self.set_aside_all_unstable(&mut reruns, judged).map(|()| reruns)
    }

    fn set_aside_all_unstable(&self, reruns: &mut [TestRun], judged: &mut Judged) -> Result<(), Error> {
        reruns
            .iter_mut()
            .zip(RERUNS)
            .try_for_each(|(rerun, condition)| self.set_aside_unstable(rerun, condition, judged))
    }

    /// Runs the file as it stands after some tests were taken out.
    pub(crate) fn run_assembled(&self) -> Result<TestRun, Error> {
        let deadline = self.deadline.max(Instant::now() + MIN_TIME_WHEN_ASSEMBLED);
        Self { deadline, ..*self }.run_past_crashes(self.request(ASSEMBLED))
    }

    fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(crate) fn request(&self, condition: Condition) -> RunRequest {
        RunRequest {
            files: vec![self.file.clone()],
            is_judged: true,
            undivided: self.undivided.to_vec(),
            explains: self.explains && condition == FIRST,
            measured: if condition == FIRST { vec![self.target.clone()] } else { Vec::new() },
            condition,
            limit: self.remaining(),
            ..RunRequest::default()
        }
    }

    /// A test that ends the process fails, and costs only itself.
    pub(crate) fn run_past_crashes(&self, request: RunRequest) -> Result<TestRun, Error> {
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

    /// Fails whichever test is to blame for each failure in `rerun`, and reruns without the polluters.
    fn set_aside_unstable(&self, rerun: &mut TestRun, condition: Condition, judged: &mut Judged) -> Result<(), Error> {
        let mut order: Vec<TestId> = rerun.tests.iter().map(|test| test.id.clone()).collect();
        loop {
            let is_open = |id: &TestId| {
                judged.values().any(|(own, judgement)| {
                    own == id && judgement.obstacle(Gate::Stable) == Some((Gate::Stable, &Verdict::NotMeasured))
                })
            };
            let failed = unclean(rerun).filter(|test| is_open(&test.id));
            let failed: Vec<TestId> = failed.map(|test| test.id.clone()).collect();
            if failed.is_empty() {
                return Ok(());
            }
            let blamed = self.blame(&failed, &order, condition)?;
            let mut found_polluter = false;
            for (id, judgement) in judged.values_mut() {
                if let Some(reason) = blamed.get(id) {
                    judgement.record(Gate::Stable, Verdict::Failed(reason.clone()));
                    found_polluter |= !failed.contains(id);
                }
            }
            order.retain(|id| !blamed.contains_key(id));
            if blamed.is_empty() || (!found_polluter && failed.iter().all(|id| blamed.contains_key(id))) {
                return Ok(());
            }
            *rerun = self.run_only(order.clone(), condition)?;
        }
    }

    /// Those that fail without the others are unstable themselves. If none does, one polluter is sought.
    fn blame(
        &self,
        failed: &[TestId],
        order: &[TestId],
        condition: Condition,
    ) -> Result<BTreeMap<TestId, String>, Error> {
        let apart = self.run_only(failed.to_vec(), condition)?;
        let reason = |test: &TestResult| match &test.violation {
            Some(violation) => format!("on another machine, it {}", violation.what),
            None if let Some(leftover) = &test.leftover => {
                format!("in another order or on another machine, it {leftover}")
            }
            None if test.outcome == Outcome::Skipped => "it is skipped on another machine".to_owned(),
            None => "it fails on another machine, on another day or with other local settings".to_owned(),
        };
        let unstable: BTreeMap<_, _> = unclean(&apart).map(|test| (test.id.clone(), reason(test))).collect();
        let Some(victim) = failed.first().filter(|_| unstable.is_empty() && apart.ending == Ending::Finished) else {
            return Ok(unstable);
        };
        let fails_after = |earlier: &[TestId]| -> Result<bool, Error> {
            let run = self.run_only(earlier.iter().chain([victim]).cloned().collect(), condition)?;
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

    fn run_only(&self, tests: Vec<TestId>, condition: Condition) -> Result<TestRun, Error> {
        self.run(&RunRequest { only: Some(tests), ..self.request(condition) })
    }

    /// On the request's machine.
    pub(crate) fn run(&self, request: &RunRequest) -> Result<TestRun, Error> {
        let Some(machine) = request.condition.machine else { return self.runner.run(self.site, request) };
        let run = |settings| {
            let request = RunRequest { limit: self.remaining(), ..request.clone() };
            self.runner.run(&self.site.in_twin(self.scratch, settings)?, &request)
        };
        let mut result = elsewhere::on(machine, run, |run| {
            run.has_called_a_test || matches!(run.ending, Ending::OutOfTime | Ending::Crashed(_))
        })?;
        if self.site.settings == LocalSettings::NoFiles && machine == Machine::OTHERS[0] {
            self.watch_with_real_settings(request, &mut result)?;
        }
        Ok(result)
    }

    /// A project that starts with no stand-in never shows what its settings switch on. Of a run with the user's own,
    /// nothing is kept but which tests tried something, since any word of it may be private.
    fn watch_with_real_settings(&self, request: &RunRequest, result: &mut TestRun) -> Result<(), Error> {
        let request = RunRequest { condition: FIRST, limit: self.remaining(), ..request.clone() };
        let real = self.runner.run(&self.site.in_twin(self.scratch, LocalSettings::Real)?, &request)?;
        let what = "leaves its temporary folder, or uses the network, once it has your git-ignored settings";
        for test in &mut result.tests {
            let has_tried = real.import_violation.is_some()
                || real.ending == Ending::OutOfTime
                || real.result(&test.id).is_some_and(|own| own.violation.is_some());
            let tried = has_tried.then(|| Violation { what: what.into(), allow: None, place: None });
            test.violation = test.violation.take().or(tried);
        }
        Ok(())
    }

    pub(crate) fn try_mutants(
        &self,
        aim: Aim,
        only: Option<Vec<TestId>>,
        settled: &BTreeSet<usize>,
    ) -> Result<MutantTrial, Error> {
        let request = MutantRequest {
            aim,
            target: self.target.clone(),
            files: only.as_deref().filter(|tests| !tests.is_empty()).map_or(vec![self.file.clone()], files_of),
            only,
            is_judged: true,
            undivided: self.undivided.to_vec(),
            settled: settled.clone(),
            // A person's table may be a set, whose rows keep their ids only under the same seed.
            hash_seed: if aim == Aim::Count { MUTANT_HASH_SEED } else { FIRST.hash_seed },
            limit: self.remaining(),
        };
        self.runner.try_mutants(self.site, &request)
    }
}

pub(crate) fn files_of(tests: &[TestId]) -> Vec<RepoPath> {
    Vec::from_iter(BTreeSet::from_iter(tests.iter().filter_map(|test| RepoPath::new(test.path()).ok())))
}

/// A variant that is skipped is not held against one that passes.
fn unclean(run: &TestRun) -> impl Iterator<Item = &TestResult> {
    run.tests.iter().filter(|test| !test.is_clean() && run.result(&test.id).is_some_and(|worst| !worst.is_clean()))
}
