//! The repair session, which checks, runs, accepts and records the repairs of every proposer.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Error, RunRequest, put_patch};
use testcraft_domain::{
    AttemptOutcome, CodeChanges, Event, FixAttempt, FixSession, Outcome, Patch, RepairKind, RepoPath, Secrets, Side,
    TestError, TestId,
};
use testcraft_repair::{Codebase, Reversal, Suspect};

use super::record::Record;
use super::suite::{CRASH, Snapshot, Suite};
use super::triage::{self, Group, UnstableTests};
use super::{Job, codebase, environment, goal, judge, own_tests, trial};

/// The state of the repair of one project's suite.
pub(super) struct RepairSession<'a, 'r> {
    pub(super) job: Job<'a>,
    pub(super) suite: Suite<'a>,
    /// The code with the repairs so far. It matches the scratch copy.
    pub(super) code: Codebase,
    pub(super) now: Snapshot,
    pub(super) first: Snapshot,
    pub(super) unstable: UnstableTests,
    pub(super) secrets: Secrets,
    pub(super) deadline: Instant,
    /// The suspect lines of each cause, cached until the code changes.
    pub(super) suspects: Option<BTreeMap<String, Vec<Suspect>>>,
    /// For each cause, the recent change that makes its tests fail, or `None` if the search found none.
    pub(super) culprits: BTreeMap<String, Option<Reversal>>,
    pub(super) uses_removed_names: OnceCell<bool>,
    /// Trials run the whole suite, and not only the tests that a repair can reach.
    pub(super) runs_everything: bool,
    /// The attempts before this index were made before `first` ran.
    inherited: usize,
    /// Each kind of repair that has given up on a group, with that group's signature.
    given_up: BTreeSet<(RepairKind, String)>,
    /// Attempts before this index may be retried, since they may have failed for a problem that is now repaired.
    fresh_from: usize,
    should_reconsider: bool,
    /// The repairs since a guess that has made no test pass yet. Until one passes, only that guess's tests are worked
    /// on.
    unconfirmed: Vec<Step>,
    record: &'r mut Record<'a>,
}

/// A repair that has passed its gates, and is not yet accepted.
pub(super) struct PassingRepair {
    /// One attempt, or several that were tried together. Each has the failures that it is for.
    pub(super) attempts: Vec<(Group, FixAttempt)>,
    pub(super) after: Snapshot,
}

/// An accepted repair that may still be withdrawn.
struct Step {
    patch: Patch,
    /// How many attempts it holds.
    patches: usize,
    before: Snapshot,
    /// The tests or test files that the repair is for.
    scopes: Vec<TestId>,
}

impl<'a, 'r> RepairSession<'a, 'r> {
    /// Starts from the suite's first run, with the repairs that the record already has.
    pub(super) fn new(
        job: Job<'a>,
        suite: Suite<'a>,
        first: Snapshot,
        record: &'r mut Record<'a>,
    ) -> Result<Self, Error> {
        let code = codebase::read(job, record.fix.patch(), &suite.copy.member, &first)?;
        let deadline = Instant::now() + job.request.budget;
        let mut secrets = job.request.guidance.secrets.clone();
        code.files.values().for_each(|text| secrets.learn(text));
        let failures = Vec::from_iter(first.errors.iter().filter(|error| goal::wants(&record.fix.goal, error)));
        record.add_errors(&failures, &secrets)?;
        job.ports.events.emit(Event::Fixing("running the failing tests again".to_owned()));
        let unstable = triage::rerun(&suite, &first, &failures, Instant::now() + job.request.budget / 2)?;
        Ok(Self {
            job,
            // The test that makes another fail may be anywhere.
            runs_everything: job.request.is_full_suite || !unstable.polluted.is_empty(),
            unstable,
            suite,
            code,
            now: first.clone(),
            first,
            secrets,
            deadline,
            suspects: None,
            culprits: BTreeMap::new(),
            uses_removed_names: OnceCell::new(),
            inherited: record.fix.attempts.len(),
            given_up: BTreeSet::new(),
            fresh_from: 0,
            should_reconsider: false,
            unconfirmed: Vec::new(),
            record,
        })
    }

    pub(super) fn fix(&self) -> &FixSession {
        &self.record.fix
    }

    /// The attempts that were made on this suite.
    pub(super) fn own_attempts(&self) -> &[FixAttempt] {
        &self.fix().attempts[self.inherited..]
    }

    pub(super) fn own_attempts_mut(&mut self) -> &mut [FixAttempt] {
        &mut self.record.fix.attempts[self.inherited..]
    }

    /// The code as it was before one of `own_attempts`.
    pub(super) fn code_before(&self, attempt: usize) -> Codebase {
        let mut code = self.code.clone();
        let later = self.own_attempts()[attempt..].iter().rev().filter(|attempt| attempt.is_accepted());
        later.for_each(|attempt| code.apply(&attempt.changes.patch.inverse()));
        code
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn say(&self, doing: String) {
        self.job.ports.events.emit(Event::Fixing(self.secrets.redact(&doing)));
    }

    /// Groups the remaining failures, except flaky ones. A failure that a repair caused counts even outside the goal.
    pub(super) fn groups(&self) -> Vec<Group> {
        let ran: BTreeSet<&TestId> =
            self.first.tests.iter().filter(|test| test.outcome != Outcome::Failed).map(|test| &test.id).collect();
        let is_meant = |error: &&TestError| goal::wants(&self.fix().goal, error) || ran.contains(&error.id);
        triage::grouped(self.now.errors.iter().filter(is_meant).filter(|error| !self.unstable.is_flaky(&error.id)))
    }

    /// Returns the groups that repairs of this kind may still fix. There are none once time is up.
    pub(super) fn open_to(&self, kind: RepairKind) -> impl Iterator<Item = Group> {
        self.groups().into_iter().filter(move |group| {
            let is_in = |step: &Step| group.errors.iter().any(|error| judge::is_in_scope(&error.id, &step.scopes));
            // Screening runs each test by itself, and what an earlier test leaves behind is no new behaviour.
            let needs_another_test =
                matches!(kind, RepairKind::Bug | RepairKind::NewBehavior) && self.unstable.pollutes(group);
            !self.time_left().is_zero()
                && !self.given_up.contains(&(kind, group.signature()))
                && group.first().details.name != CRASH
                && !self.awaits_review(group, kind)
                && !needs_another_test
                && self.unconfirmed.first().is_none_or(is_in)
                && environment::problem_of(self, group)
                    .is_none_or(|problem| !problem.is_certain && !kind.needs_passing_test())
        })
    }

    pub(super) fn culprit(&self, group: &Group) -> Option<&Reversal> {
        self.culprits.get(&group.cause)?.as_ref()
    }

    /// Whether a deliberate change is known to cause the failure. Then only an update of the tests may be tried.
    pub(super) fn awaits_review(&self, group: &Group, kind: RepairKind) -> bool {
        let may_update_tests = kind == RepairKind::Authored && self.fix().goal.accepts_new_behavior;
        matches!(kind, RepairKind::Bug | RepairKind::Authored) && !may_update_tests && self.culprit(group).is_some()
    }

    pub(super) fn give_up(&mut self, kind: RepairKind, group: &Group) {
        self.given_up.insert((kind, group.signature()));
    }

    /// Runs a repair through the gates, and returns it if it passes. Otherwise it records the attempt. `by` is the
    /// proposer and its temperature.
    pub(super) fn try_out(
        &mut self,
        group: &Group,
        changes: CodeChanges,
        by: (&str, Option<f64>),
    ) -> Result<Option<PassingRepair>, Error> {
        let Some(attempt) = self.admit(group, changes, by)? else { return Ok(None) };
        self.say(format!("trying: {}", attempt.changes.explanation));
        match trial::try_repair(self, group, &attempt.changes)? {
            Ok(after) => Ok(Some(PassingRepair { attempts: vec![(group.clone(), attempt)], after })),
            Err(reason) => self.fail(attempt, &reason).map(|()| None),
        }
    }

    /// Returns the attempt if it is new and may be run. Otherwise it records the objection.
    pub(super) fn admit(
        &mut self,
        group: &Group,
        changes: CodeChanges,
        by: (&str, Option<f64>),
    ) -> Result<Option<FixAttempt>, Error> {
        let mut attempt = self.attempt(group, changes, by);
        let refusal = self.objection(group, &self.code, &mut attempt)?;
        if attempt.changes.kind != RepairKind::Authored && self.has_tried(&attempt.changes.patch) {
            return Ok(None);
        }
        match refusal.map_or_else(|| self.objection_to_intent(group, &attempt), |refusal| Ok(Some(refusal)))? {
            Some(outcome) => self.note(FixAttempt { outcome, ..attempt }).map(|()| None),
            None => Ok(Some(attempt)),
        }
    }

    /// Records an attempt that was run, and is not kept.
    pub(super) fn fail(&mut self, attempt: FixAttempt, reason: &str) -> Result<(), Error> {
        self.note(FixAttempt { outcome: AttemptOutcome::Failed(self.secrets.redact(reason)), ..attempt })
    }

    pub(super) fn has_tried(&self, patch: &Patch) -> bool {
        self.fix().attempts[self.fresh_from..].iter().any(|old| old.changes.patch == *patch && !old.is_accepted())
    }

    /// Records a proposal that could not even be read as a patch.
    pub(super) fn refuse(&mut self, group: &Group, reason: &str, by: (&str, Option<f64>)) -> Result<(), Error> {
        let nothing = CodeChanges::new(RepairKind::Authored, "", Patch::default());
        let outcome = AttemptOutcome::Refused(self.secrets.redact(reason));
        self.note(FixAttempt { outcome, ..self.attempt(group, nothing, by) })
    }

    pub(super) fn accept(&mut self, PassingRepair { attempts, after }: PassingRepair) -> Result<(), Error> {
        let patch = attempts.iter().fold(Patch::default(), |patch, (_, attempt)| patch.then(&attempt.changes.patch));
        let scopes_of = |group: &Group| Vec::from_iter(group.errors.iter().map(goal::scope_of));
        let scopes = Vec::from_iter(attempts.iter().flat_map(|(group, _)| scopes_of(group)));
        // Tests that are recorded again may have other names, so their gain is that the old ones no longer fail.
        let mut gains = match attempts.iter().any(|(_, attempt)| attempt.proposer == own_tests::PROPOSER) {
            true => scopes.clone(),
            false => judge::gains(&self.now, &after, &patch),
        };
        let needs_passing_test = attempts.iter().any(|(_, attempt)| attempt.changes.kind.needs_passing_test());
        let awaited = self.unconfirmed.first().map(|step| &step.scopes).or(needs_passing_test.then_some(&scopes));
        let is_confirmed = awaited.is_none_or(|scopes| gains.iter().any(|id| judge::is_in_scope(id, scopes)));
        put_patch(&*self.suite.copy.scratch, &patch)?;
        codebase::update(&mut self.code, &patch, &after);
        let (before, patches) = (std::mem::replace(&mut self.now, after), attempts.len());
        match is_confirmed {
            true => self.unconfirmed.clear(),
            false => self.unconfirmed.push(Step { patch, patches, before, scopes }),
        }
        self.suspects = None;
        self.should_reconsider |= is_confirmed && !self.given_up.is_empty();
        // Each attempt is credited with the tests of its own group, and the last with all others too.
        for (index, (group, attempt)) in attempts.into_iter().enumerate() {
            let (scopes, is_last) = (scopes_of(&group), index + 1 == patches);
            let gained =
                gains.extract_if(.., |id| is_confirmed && (is_last || judge::is_in_scope(id, &scopes))).count();
            self.record.fix.attempts.push(FixAttempt { outcome: AttemptOutcome::Accepted { gained }, ..attempt });
            self.log_last_attempt();
        }
        self.record.save_progress()
    }

    /// Undoes a guess that only led to another failure, and the repairs made after it. Returns whether there was one.
    pub(super) fn withdraw_unconfirmed(&mut self) -> Result<bool, Error> {
        let has_any = !self.unconfirmed.is_empty();
        while let Some(Step { patch, patches, before, .. }) = self.unconfirmed.pop() {
            put_patch(&*self.suite.copy.scratch, &patch.inverse())?;
            codebase::update(&mut self.code, &patch.inverse(), &before);
            (self.now, self.suspects) = (before, None);
            for last in self.record.fix.attempts.iter_mut().rev().filter(|attempt| attempt.is_accepted()).take(patches)
            {
                last.outcome = AttemptOutcome::Failed("it only led to another failure".to_owned());
            }
        }
        Ok(has_any)
    }

    /// Runs the whole suite, if the last trial did not. If that loses a test, every repair is taken back, to be tried
    /// again against all tests. Returns whether that happened.
    pub(super) fn start_over_if_harmful(&mut self) -> Result<bool, Error> {
        if !self.now.is_partial {
            return Ok(false);
        }
        self.say("running the whole suite with the repairs".to_owned());
        let (copy, started) = (self.suite.fresh_copy(&self.fix().patch())?, Instant::now());
        let whole = self.suite.run_at(&copy, RunRequest::default())?;
        let lost = judge::lost(&self.now, &whole).into_iter().find(|id| !self.unstable.is_flaky(id)).cloned();
        let Some(lost) = lost else {
            self.now = whole;
            return Ok(false);
        };
        self.take_back(0, &format!("in the whole suite, {lost} no longer passes"))?;
        (self.now, self.runs_everything) = (self.first.clone(), true);
        self.deadline = self.deadline.max(started) + self.job.request.budget;
        Ok(true)
    }

    /// Takes back the repairs from one of `own_attempts` on. The caller renews `now`.
    pub(super) fn take_back(&mut self, from: usize, reason: &str) -> Result<(), Error> {
        let later = self.record.fix.attempts[self.inherited + from..].iter_mut().rev();
        for attempt in later.filter(|attempt| attempt.is_accepted()) {
            let inverse = attempt.changes.patch.inverse();
            put_patch(&*self.suite.copy.scratch, &inverse)?;
            codebase::update(&mut self.code, &inverse, &self.first);
            attempt.outcome = AttemptOutcome::Failed(self.secrets.redact(reason));
        }
        (self.suspects, self.given_up, self.fresh_from) = (None, BTreeSet::new(), self.fix().attempts.len());
        Ok(())
    }

    /// Reopens the groups that were given up before the last repair. Returns whether there were any.
    pub(super) fn reconsider(&mut self) -> bool {
        if self.should_reconsider {
            (self.given_up, self.fresh_from) = (BTreeSet::new(), self.fix().attempts.len());
        }
        std::mem::take(&mut self.should_reconsider)
    }

    pub(super) fn unconfirmed_steps(&self) -> usize {
        self.unconfirmed.len()
    }

    pub(super) fn notes(&self) -> Option<String> {
        let is_cut_short = self.time_left().is_zero()
            && self.groups().iter().any(|group| environment::problem_of(self, group).is_none());
        is_cut_short.then(|| "The time ran out; with a larger --budget, more would be tried.".to_owned())
    }

    pub(super) fn attempt(
        &self,
        group: &Group,
        changes: CodeChanges,
        (proposer, temperature): (&str, Option<f64>),
    ) -> FixAttempt {
        FixAttempt {
            cause: self.secrets.redact(&group.cause),
            proposer: proposer.to_owned(),
            temperature,
            changes_source: changes.patch.changes.iter().any(|change| self.side_of(&change.path) == Side::Source),
            changes: CodeChanges { explanation: self.secrets.redact(&changes.explanation), ..changes },
            new_values: Vec::new(),
            untested: Vec::new(),
            changed_results: Vec::new(),
            outcome: AttemptOutcome::Held,
        }
    }

    pub(super) fn side_of(&self, path: &RepoPath) -> Side {
        if self.code.is_test_side(path) || !path.name().ends_with(".py") { Side::Tests } else { Side::Source }
    }

    pub(super) fn note(&mut self, attempt: FixAttempt) -> Result<(), Error> {
        self.record.fix.attempts.push(attempt);
        self.log_last_attempt();
        self.record.save_progress()
    }

    fn log_last_attempt(&self) {
        if let Some(FixAttempt { proposer, changes, outcome, .. }) = self.fix().attempts.last() {
            tracing::info!("{proposer}: {}: {outcome}", changes.explanation);
        }
    }
}
