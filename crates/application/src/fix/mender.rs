//! The one way in for a repair, from any proposer: refuse, try, judge, accept, record.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{
    AttemptOutcome, CodeChanges, Event, FixAttempt, FixSession, NewValue, Patch, Phase, RepairKind, Secrets, Side,
    TestError,
};
use testcraft_repair::{Codebase, Suspect, Weakening, weakenings};

use super::record::Record;
use super::suite::{CRASH, Snapshot, Suite, files_of, put};
use super::triage::{self, Group, Unsteady};
use super::{Job, codebase, environment, goal, judge};
use crate::{Condition, Error, RunRequest};

/// Where the whole suite takes longer, a repair must first prove itself on its own tests.
const QUICK_SUITE: Duration = Duration::from_secs(3);

pub(super) struct Mender<'a, 'r> {
    pub(super) job: Job<'a>,
    pub(super) suite: Suite<'a>,
    /// With the repairs so far, as the scratch copy is.
    pub(super) code: Codebase,
    pub(super) now: Snapshot,
    pub(super) first: Snapshot,
    pub(super) unsteady: Unsteady,
    pub(super) secrets: Secrets,
    pub(super) deadline: Instant,
    /// By cause, for the code as it is now.
    pub(super) suspects: Option<BTreeMap<String, Vec<Suspect>>>,
    /// The signs of the groups on which a proposer has given up, each with its kind of repair.
    given_up: BTreeSet<(RepairKind, String)>,
    /// How things stood before each of the last repairs that made no test pass.
    unproven: Vec<(Patch, Snapshot)>,
    record: &'a mut Record<'r>,
}

/// A repair that has passed its gates, and is not yet accepted.
pub(super) struct Proven {
    attempt: FixAttempt,
    pub(super) after: Snapshot,
}

impl<'a, 'r> Mender<'a, 'r> {
    pub(super) fn new(
        job: Job<'a>,
        suite: Suite<'a>,
        code: Codebase,
        first: Snapshot,
        record: &'a mut Record<'r>,
    ) -> Result<Self, Error> {
        let deadline = Instant::now() + job.request.budget;
        let mut secrets = job.request.guidance.secrets.clone();
        code.files.values().for_each(|text| secrets.learn(text));
        let failures: Vec<&TestError> = first.errors.iter().filter(|own| goal::wants(&record.fix.goal, own)).collect();
        record.add_errors(&failures, &secrets)?;
        job.ports.events.emit(Event::Fixing("running the failing tests again".to_owned()));
        let unsteady = triage::rerun(&suite, &failures)?;
        let (now, suspects, given_up, unproven) = (first.clone(), None, BTreeSet::new(), Vec::new());
        Ok(Self { job, suite, code, now, first, unsteady, secrets, deadline, suspects, given_up, unproven, record })
    }

    pub(super) fn session(&self) -> &FixSession {
        &self.record.fix
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn say(&self, doing: String) {
        self.job.ports.events.emit(Event::Fixing(self.secrets.redact(&doing)));
    }

    /// The failures that are left, apart from the flaky ones.
    pub(super) fn groups(&self) -> Vec<Group> {
        let is_meant = |error: &&TestError| goal::wants(&self.session().goal, error) && !self.unsteady.has(&error.id);
        triage::grouped(self.now.errors.iter().filter(is_meant))
    }

    pub(super) fn lack(&self, group: &Group) -> Option<(String, String)> {
        environment::lack(group.first(), &self.code, self.job.ports.runner.confinement())
    }

    /// The groups that repairs of this kind may yet cure, while there is time.
    pub(super) fn open_to(&self, kind: RepairKind) -> impl Iterator<Item = Group> {
        self.groups().into_iter().filter(move |group| {
            !self.time_left().is_zero()
                && !self.given_up.contains(&(kind, group.sign()))
                && group.first().details.name != CRASH
                && self.lack(group).is_none()
        })
    }

    pub(super) fn give_up(&mut self, kind: RepairKind, group: &Group) {
        self.given_up.insert((kind, group.sign()));
    }

    /// Records the attempt, unless it passes every gate. `by` is the proposer, with its temperature.
    pub(super) fn try_out(
        &mut self,
        group: &Group,
        changes: CodeChanges,
        by: (&str, Option<f64>),
    ) -> Result<Option<Proven>, Error> {
        let mut attempt = self.attempt(group, changes, by);
        let is_known = |old: &FixAttempt| old.changes.patch == attempt.changes.patch && !old.is_accepted();
        if attempt.changes.kind != RepairKind::Authored && self.session().attempts.iter().any(is_known) {
            return Ok(None);
        }
        attempt.outcome = match self.objection(group, &mut attempt)? {
            Some(outcome) => outcome,
            None => match self.trial(group, &attempt.changes)? {
                Ok(after) => return Ok(Some(Proven { attempt, after })),
                Err(reason) => AttemptOutcome::Failed(self.secrets.redact(&reason)),
            },
        };
        self.note(attempt).map(|()| None)
    }

    /// Records a proposal that could not even be read as a patch.
    pub(super) fn refuse(&mut self, group: &Group, reason: &str, by: (&str, Option<f64>)) -> Result<(), Error> {
        let nothing = CodeChanges { kind: RepairKind::Authored, explanation: String::new(), patch: Patch::default() };
        let outcome = AttemptOutcome::Refused(self.secrets.redact(reason));
        self.note(FixAttempt { outcome, ..self.attempt(group, nothing, by) })
    }

    pub(super) fn accept(&mut self, Proven { attempt, after }: Proven) -> Result<(), Error> {
        let (patch, gained) = (&attempt.changes.patch, judge::lost(&after, &self.now).len());
        put(&*self.suite.scratch, patch)?;
        codebase::update(&mut self.code, patch, &after);
        let is_proven = gained > 0 || after.tests.len() > self.now.tests.len();
        let before = std::mem::replace(&mut self.now, after);
        match attempt.changes.kind == RepairKind::Authored && !is_proven {
            true => self.unproven.push((patch.clone(), before)),
            false => self.unproven.clear(),
        }
        self.suspects = None;
        self.note(FixAttempt { outcome: AttemptOutcome::Accepted { gained }, ..attempt })
    }

    /// A model's patch that only changed the failure, and led to no repair, is no progress after all.
    pub(super) fn withdraw_unproven(&mut self) -> Result<(), Error> {
        while let Some((patch, before)) = self.unproven.pop() {
            put(&*self.suite.scratch, &patch.inverse())?;
            codebase::update(&mut self.code, &patch.inverse(), &before);
            (self.now, self.suspects) = (before, None);
            if let Some(last) = self.record.fix.attempts.iter_mut().rfind(|attempt| attempt.is_accepted()) {
                last.outcome = AttemptOutcome::Failed("it only led to another failure".to_owned());
            }
        }
        Ok(())
    }

    pub(super) fn unproven_steps(&self) -> usize {
        self.unproven.len()
    }

    pub(super) fn notes(&self) -> Option<String> {
        let is_cut_short = self.time_left().is_zero() && self.groups().iter().any(|group| self.lack(group).is_none());
        is_cut_short.then(|| "The time ran out; with a larger --budget, more would be tried.".to_owned())
    }

    fn attempt(&self, group: &Group, changes: CodeChanges, (proposer, temperature): (&str, Option<f64>)) -> FixAttempt {
        FixAttempt {
            cause: self.secrets.redact(&group.cause),
            proposer: proposer.to_owned(),
            temperature,
            changes: CodeChanges { explanation: self.secrets.redact(&changes.explanation), ..changes },
            new_values: Vec::new(),
            outcome: AttemptOutcome::Held,
        }
    }

    fn note(&mut self, attempt: FixAttempt) -> Result<(), Error> {
        tracing::info!("{}: {}: {}", attempt.proposer, attempt.changes.explanation, attempt.outcome);
        self.record.add_attempt(attempt)
    }

    /// Why the patch is not even run, if so. It also finds the expected values that the patch changes.
    fn objection(&self, group: &Group, attempt: &mut FixAttempt) -> Result<Option<AttemptOutcome>, Error> {
        let (goal, kind, patch) = (&self.session().goal, attempt.changes.kind, &attempt.changes.patch);
        let refused = |reason: String| Ok(Some(AttemptOutcome::Refused(self.secrets.redact(&reason))));
        let secrets_in = |text: &Option<String>| self.secrets.count_in(text.as_deref().unwrap_or_default());
        if let Some(leak) = patch.changes.iter().find(|file| secrets_in(&file.after) > secrets_in(&file.before)) {
            let reason = format!("it would write a secret into {}", leak.path);
            attempt.changes.patch = Patch::default();
            return refused(reason);
        }
        for weakening in weakenings(patch, &group.borrowed(), &self.code) {
            match weakening {
                Weakening::Other { .. } => return refused(weakening.to_string()),
                Weakening::ExpectedValue { place, old, new } => {
                    let [old, new] = [old, new].map(|value| self.secrets.redact(&value));
                    attempt.new_values.push(NewValue { place, old, new });
                }
            }
        }
        for path in patch.changes.iter().map(|change| &change.path) {
            let is_python = path.name().ends_with(".py");
            let side = if self.code.is_test_side(path) || !is_python { Side::Tests } else { Side::Source };
            if kind == RepairKind::Authored && !is_python {
                return refused(format!("it changes {path}, which is no Python file"));
            } else if goal.side.is_some_and(|allowed| allowed != side) {
                return refused(format!("it changes {path}, which --in rules out"));
            }
        }
        match self.job.ports.workspace.check(&self.session().patch().then(patch)) {
            Err(Error::Refused(refusal)) => return refused(refusal.to_string()),
            other => other?,
        }
        let needs_consent = kind == RepairKind::NewBehavior || !attempt.new_values.is_empty();
        Ok((needs_consent && !goal.accepts_new_behavior).then_some(AttemptOutcome::Held))
    }

    /// The suite's run with the patch, or why that does not do. The scratch copy is left as it was.
    fn trial(&mut self, group: &Group, changes: &CodeChanges) -> Result<Result<Snapshot, String>, Error> {
        self.say(format!("trying: {}", changes.explanation));
        put(&*self.suite.scratch, &changes.patch)?;
        let verdict = self.run_and_judge(group, changes);
        put(&*self.suite.scratch, &changes.patch.inverse())?;
        verdict
    }

    fn run_and_judge(&mut self, group: &Group, changes: &CodeChanges) -> Result<Result<Snapshot, String>, Error> {
        let own_files = if group.first().phase == Phase::Startup { Vec::new() } else { files_of(group.tests()) };
        let own_tests = RunRequest { files: own_files, ..RunRequest::default() };
        let standstill = |run: &Snapshot| judge::standstill(group, changes, &self.code, [&self.now, run]);
        if self.now.time > QUICK_SUITE
            && !own_tests.files.is_empty()
            && let Some(reason) = standstill(&self.suite.run(own_tests.clone())?)
        {
            return Ok(Err(reason));
        }
        let mut after = self.suite.run(RunRequest::default())?;
        if let Some(reason) = standstill(&after).or_else(|| judge::vanished(&self.now, &after, changes.kind)) {
            return Ok(Err(reason));
        }
        let lost = |after: &Snapshot| {
            judge::lost(&self.now, after).into_iter().filter(|id| !self.unsteady.has(id)).cloned().collect::<Vec<_>>()
        };
        let doubtful = lost(&after);
        if !doubtful.is_empty() {
            // A test that fails now and then must not be held against the patch.
            let only = Some(doubtful.clone());
            let again = self.suite.run(RunRequest { files: files_of(&doubtful), only, ..RunRequest::default() })?;
            if doubtful.iter().all(|id| again.passes(id)) {
                after = self.suite.run(RunRequest::default())?;
            }
        }
        if let Some(id) = lost(&after).first() {
            let error = after.errors.iter().find(|error| error.id == *id).map(|error| format!(": {}", error.summary()));
            return Ok(Err(format!("{id} no longer passes{}", error.unwrap_or_default())));
        }
        if changes.kind.is_only_plausible() {
            let condition = Condition { hash_seed: 1, ..Condition::default() };
            let again = self.suite.run(RunRequest { condition, ..own_tests })?;
            if let Some(id) = group.tests().into_iter().find(|id| after.passes(id) && !again.passes(id)) {
                return Ok(Err(format!("{id} passes only now and then")));
            }
        }
        let reason = standstill(&after);
        self.unsteady.flaky.extend(doubtful);
        Ok(reason.or(self.undo_tampering(&changes.patch)?).map_or(Ok(after), Err))
    }

    /// Code that rewrites the project as it runs could make any test pass.
    fn undo_tampering(&self, patch: &Patch) -> Result<Option<String>, Error> {
        let mut reason = None;
        for (path, text) in self.suite.scratch.differences()? {
            let changed = patch.changes.iter().find(|change| change.path == path);
            let meant = changed.map_or(self.code.files.get(&path), |change| change.after.as_ref());
            if meant.is_some() && meant != text.as_ref() && self.code.is_test_side(&path) {
                self.suite.scratch.put(&path, meant.map(String::as_str))?;
                reason = Some(format!("{path} is rewritten while the tests run"));
            }
        }
        Ok(reason)
    }
}
