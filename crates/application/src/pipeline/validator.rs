//! Collects the evidence about one test file, and has the gates judge each of its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use testcraft_domain::{Claim, Covered, DraftTest, Gate, Judgement, MutantTrial, RepoPath, TestId, TestRun, Verdict};

use super::batch::Batch;
use super::evidence::{Evidence, result_of};
use super::trial::{FIRST, RERUNS, Trial, has_started};
use super::value::{self, NewTest};
use super::{gates, stability};
use crate::{Aim, Condition, Error, RunRequest, parallel};

const ASSEMBLED: Condition = Condition { hash_seed: 5, ..FIRST };
/// By that run every test has passed all else, so it gets this long even after the deadline.
const MIN_TIME_WHEN_ASSEMBLED: Duration = Duration::from_secs(15);
/// The rest of the time is for finding the test that is to blame if a rerun fails.
const EARLY_MUTANTS_SHARE: f64 = 0.8;
/// More numbers than any module has mutants. With all of them settled, a runner only runs each test alone.
const ALL_MUTANTS: Range<usize> = 0..20_000;

/// Judges the tests of the file in `trial` by the gates up to `AddsValue`. [`super::suite`] decides the last two.
#[derive(Clone, Copy)]
pub struct Validator<'a> {
    pub trial: Trial<'a>,
    /// A person, a model or an agent wrote the tests. They may do anything, and their failures are recorded in full.
    pub is_authored: bool,
}

/// What shows that a test's assertions are real, and that it adds something.
#[derive(Clone, Copy)]
pub enum Oracle<'a> {
    /// The mutants of this source file.
    Mutants(&'a RepoPath),
    /// Wrong HTTP responses, for the recorded tests of an application.
    Responses(&'a dyn WrongResponses),
}

/// The tests of an HTTP application. Many of them check a framework's response, which no mutant of the source changes.
pub trait WrongResponses {
    /// The application's source files, its entry point first.
    fn sources(&self) -> &[RepoPath];
    /// The file with just these tests, each of which is handed a response that is wrong in one place.
    fn distorted(&self, tests: &[DraftTest]) -> Result<String, Error>;
    /// The keys of the tests that are known to add something without trying mutants.
    fn adding_value(&self, evidence: &Evidence) -> Result<BTreeSet<usize>, Error>;
    /// The time for each run of the other tests against the mutants of one source file.
    fn mutant_time(&self) -> Duration;
}

/// A start of the runner that does not depend on another.
enum Job<'a> {
    Run(Condition),
    Mutants(&'a RepoPath),
}

impl Validator<'_> {
    /// Judges the batch's tests, which the file in the copy holds. `covered` is what other tests do for an oracle's
    /// module.
    pub fn judge(
        &self,
        batch: &Batch,
        import_problem: Option<String>,
        oracle: Oracle,
        covered: &Covered,
    ) -> Result<Evidence, Error> {
        let tests = &batch.draft.tests;
        let mut evidence = Evidence { file: self.trial.file.clone(), import_problem, ..Evidence::default() };
        let unknown = |test: &DraftTest| TestId(format!("{}::{}", self.trial.file, test.function));
        if self.is_authored && !self.trial.environment.can_watch {
            evidence.judged = tests.iter().map(|test| (test.key, (unknown(test), Judgement::default()))).collect();
            evidence.record_all(Gate::Contained, &gates::unwatched());
            return Ok(evidence);
        }
        let (measured, target) = match oracle {
            Oracle::Mutants(target) => (vec![target.clone()], Some(target)),
            Oracle::Responses(responses) => (responses.sources().to_vec(), None),
        };
        // With a core to spare the mutants are tried at once, in the hope that every test will get that far.
        let has_spare_core = self.trial.parallel_runs() > 1 && !self.is_authored;
        let started = Instant::now();
        let (mut runs, early_mutants) = self.runs_at_once(&measured, target.filter(|_| has_spare_core), covered)?;
        let early_time = started.elapsed();
        evidence.first = runs.remove(0);
        for test in tests {
            let result = result_of(&evidence.first, self.trial.file, test);
            let id = result.map_or_else(|| unknown(test), |result| result.id.clone());
            evidence.judged.insert(test.key, (id, gates::first_run(&evidence, result)));
        }
        match runs.is_empty() {
            true => self.rerun(&mut evidence)?,
            false => stability::add_reruns(&self.trial, &mut evidence, runs)?,
        }
        let alive = evidence.alive();
        let alive = Vec::from_iter(tests.iter().filter_map(|test| Some((test, alive.get(&test.key)?.clone()))));
        match oracle {
            _ if alive.is_empty() => {}
            Oracle::Mutants(target) => {
                // A rejected test may have taken kills from the others, which is better than having no evidence at all.
                let can_repeat = Instant::now() + early_time < self.trial.deadline;
                let is_alive = |id: &TestId| alive.iter().any(|(_, other)| other == id);
                let rejected = Vec::from_iter(evidence.judged.values().map(|(id, _)| id).filter(|id| !is_alive(id)));
                let takes_none =
                    |mutants: &MutantTrial| rejected.iter().all(|id| mutants.killed_by(id).next().is_none());
                let early_mutants = early_mutants.filter(|mutants| takes_none(mutants) || !can_repeat);
                self.against_mutants(&mut evidence, &alive, target, covered, early_mutants, &batch.proposal.claims())?
            }
            Oracle::Responses(responses) => self.against_responses(&mut evidence, tests, &alive, responses)?,
        }
        Ok(evidence)
    }

    /// Runs the file as written, and records what each test runs of the `measured` files.
    pub fn first_run(&self, measured: &[RepoPath]) -> Result<TestRun, Error> {
        let request =
            RunRequest { measured: measured.to_vec(), explains: self.is_authored, ..self.trial.request(FIRST) };
        self.trial.run_past_crashes(request)
    }

    /// Runs the file on the simulated machines, unless every test has failed already.
    pub fn rerun(&self, evidence: &mut Evidence) -> Result<(), Error> {
        if evidence.alive().is_empty() {
            return Ok(());
        }
        let run = |condition: &Condition| self.trial.run_past_crashes(self.trial.request(*condition));
        let reruns = parallel::map_runs(&RERUNS, self.trial.parallel_runs(), run, has_started)?;
        stability::add_reruns(&self.trial, evidence, reruns)
    }

    /// Runs the file as it stands after some tests were taken out.
    pub fn run_assembled(&self) -> Result<TestRun, Error> {
        let deadline = self.trial.deadline.max(Instant::now() + MIN_TIME_WHEN_ASSEMBLED);
        let trial = Trial { deadline, ..self.trial };
        trial.run_past_crashes(trial.request(ASSEMBLED))
    }

    /// The first run. With cores to spare the reruns go on beside it, and the mutants of `target` if it is given.
    fn runs_at_once(
        &self,
        measured: &[RepoPath],
        target: Option<&RepoPath>,
        covered: &Covered,
    ) -> Result<(Vec<TestRun>, Option<MutantTrial>), Error> {
        let (trial, cores, settled) = (&self.trial, self.trial.parallel_runs(), &covered.settled_mutants);
        let conditions = [FIRST, RERUNS[0], RERUNS[1]].into_iter().take(if cores > 1 { 3 } else { 1 });
        let jobs = Vec::from_iter(target.map(Job::Mutants).into_iter().chain(conditions.map(Job::Run)));
        let now = Instant::now();
        let deadline = now + trial.deadline.saturating_duration_since(now).mul_f64(EARLY_MUTANTS_SHARE);
        let hurried = Trial { deadline, ..*trial };
        let run = |job: &Job| match *job {
            Job::Run(FIRST) => Ok((Some(self.first_run(measured)?), None)),
            Job::Run(condition) => Ok((Some(trial.run_past_crashes(trial.request(condition))?), None)),
            Job::Mutants(target) => Ok((None, Some(hurried.try_mutants(target, Aim::Count, None, settled)?))),
        };
        let done = parallel::map_runs(&jobs, cores, run, |(run, mutants)| {
            run.as_ref().is_some_and(has_started) || mutants.as_ref().is_some_and(|trial| !trial.alone.is_empty())
        })?;
        let (runs, mutants): (Vec<_>, Vec<_>) = done.into_iter().unzip();
        Ok((runs.into_iter().flatten().collect(), mutants.into_iter().flatten().next()))
    }

    fn against_mutants(
        &self,
        evidence: &mut Evidence,
        alive: &[(&DraftTest, TestId)],
        target: &RepoPath,
        covered: &Covered,
        tried_already: Option<MutantTrial>,
        claims: &BTreeMap<usize, Claim>,
    ) -> Result<(), Error> {
        evidence.mutants = match tried_already {
            Some(mutants) => mutants,
            None => self.trial.try_mutants(target, Aim::Count, Some(ids(alive)), &covered.settled_mutants)?,
        };
        let mut covered = covered.clone();
        for (test, id) in alive {
            if is_sound(evidence, test.key, id) {
                let verdict = gates::adds_value(&evidence.first, &evidence.mutants, id, target, &mut covered);
                let is_vouched_for = claims.get(&test.key).is_some_and(|claim| claim.is_answered_by_framework);
                evidence.record(test.key, Gate::AddsValue, if is_vouched_for { Verdict::Passed } else { verdict });
            }
        }
        Ok(())
    }

    fn against_responses(
        &self,
        evidence: &mut Evidence,
        tests: &[DraftTest],
        alive: &[(&DraftTest, TestId)],
        responses: &dyn WrongResponses,
    ) -> Result<(), Error> {
        let (trial, file) = (&self.trial, self.trial.file);
        let entry_point = responses.sources().first().unwrap_or(file);
        evidence.mutants = trial.try_mutants(entry_point, Aim::Value, Some(ids(alive)), &ALL_MUTANTS.collect())?;
        let run = || trial.run_past_crashes(trial.request(FIRST));
        let distorted = trial.copy.with_file(file, Some(&responses.distorted(tests)?), run)??;
        let asserts = |(test, id): &(&DraftTest, TestId)| {
            result_of(&distorted, file, test).map(|result| (id.clone(), result.failed_an_assertion()))
        };
        evidence.mutants.asserts = alive.iter().filter_map(asserts).collect();
        let sound = Vec::from_iter(alive.iter().filter(|(test, id)| is_sound(evidence, test.key, id)));
        let (adding, none) = (responses.adding_value(evidence)?, BTreeSet::new());
        let new = sound.iter().map(|(test, id)| NewTest {
            id,
            first: &evidence.first,
            named: &none,
            is_accepted: adding.contains(&test.key),
        });
        let mut verdicts = value::judge(trial, responses.mutant_time(), &Vec::from_iter(new))?;
        for (test, id) in sound {
            let verdict = verdicts.remove(id).map_or(Verdict::NotMeasured, |value| value.verdict);
            evidence.record(test.key, Gate::AddsValue, verdict);
        }
        Ok(())
    }
}

/// Decides the stable and real assertion gates, and says whether the test has passed all gates so far.
fn is_sound(evidence: &mut Evidence, key: usize, id: &TestId) -> bool {
    evidence.record(key, Gate::Stable, gates::stable(evidence, id));
    evidence.record(key, Gate::RealAssertion, gates::real_assertion(evidence, id));
    evidence.judged.get(&key).is_some_and(|(_, judgement)| judgement.blocking_gate(Gate::RealAssertion).is_none())
}

fn ids(tests: &[(&DraftTest, TestId)]) -> Vec<TestId> {
    tests.iter().map(|(_, id)| id.clone()).collect()
}
