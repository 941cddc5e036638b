//! Stores a repair session as it progresses, and delivers its repairs at the end.

use std::collections::BTreeSet;
use std::time::SystemTime;

use testcraft_application::pipeline::applier::{Applier, new_folders};
use testcraft_application::{Error, Ports, Session, SessionState};
use testcraft_domain::{
    Change, ErrorDetails, FixAttempt, FixGoal, FixSession, Handover, Patch, Secrets, SessionId, Standing, TestError,
    clipped,
};

const LONGEST_SUBJECT: usize = 72;

/// A fix session, and its entry in the session store.
pub(super) struct Record<'a> {
    ports: &'a Ports<'a>,
    pub(super) fix: FixSession,
    /// The id and attempt count of the session whose repairs were written, if the other repairs are left pending.
    pub(super) written: Option<(SessionId, usize)>,
    id: Option<SessionId>,
    is_dry_run: bool,
}

impl<'a> Record<'a> {
    pub(super) fn new(ports: &'a Ports<'a>, goal: FixGoal, is_dry_run: bool) -> Self {
        Self { ports, fix: FixSession { goal, ..FixSession::default() }, written: None, id: None, is_dry_run }
    }

    pub(super) fn reopen(ports: &'a Ports<'a>, session: Session, is_dry_run: bool) -> Self {
        let mut fix = FixSession { unfixed: Vec::new(), ..session.fix.unwrap_or_default() };
        fix.attempts.truncate(fix.first_unconfirmed().unwrap_or(usize::MAX));
        Self { ports, fix, written: None, id: Some(session.id), is_dry_run }
    }

    /// Records the failures of tests that have no recorded failure yet.
    pub(super) fn add_errors(&mut self, errors: &[&TestError], secrets: &Secrets) -> Result<(), Error> {
        let known: BTreeSet<_> = self.fix.errors.iter().map(|error| error.id.clone()).collect();
        self.fix.errors.extend(errors.iter().filter(|error| !known.contains(&error.id)).map(|error| {
            let [message, trace] = [&error.details.message, &error.details.trace].map(|text| secrets.redact(text));
            let details = ErrorDetails { name: error.details.name.clone(), message, trace, ..ErrorDetails::default() };
            TestError { id: error.id.clone(), phase: error.phase, details }
        }));
        self.save(SessionState::Unfinished)
    }

    pub(super) fn save_progress(&mut self) -> Result<(), Error> {
        self.save(SessionState::Unfinished)
    }

    /// Adds the session's id to an interruption, so that the message can say how to resume.
    pub(super) fn explain(&self, error: Error) -> Error {
        match (error, self.id) {
            (Error::Interrupted, Some(id)) => Error::FixInterrupted(id),
            (error, _) => error,
        }
    }

    /// Delivers the repairs. They are stored as pending first, so that a refusal or a crash loses none.
    pub(super) fn hand_over(&mut self) -> Result<Option<(SessionId, SessionState)>, Error> {
        self.ports.stop_if_cancelled().map_err(|error| self.explain(error))?;
        let change = Change::repairs(&self.fix);
        self.save(if change.is_some() { SessionState::Pending } else { SessionState::Fruitless })?;
        let Some(id) = self.id.filter(|_| !self.is_dry_run) else { return Ok(None) };
        let Some(change) = change else { return Ok(Some((id, SessionState::Fruitless))) };
        let kept = |error: Error| Error::StillPending(id, Box::new(error));
        let state = match self.fix.goal.handover {
            Handover::Pending => SessionState::Pending,
            Handover::Apply => {
                if let Some(first) = self.fix.first_needing_consent().filter(|_| !self.has_consent()) {
                    self.ports.stop_if_cancelled()?;
                    return Ok(Some((self.write_before(first, id)?, SessionState::Pending)));
                }
                self.write(id, change.patch())?;
                SessionState::Applied
            }
            Handover::Branch => {
                let commits: Vec<_> =
                    self.fix.repairs().map(|repair| (commit_message(repair), &repair.changes.patch)).collect();
                let branch = self.ports.versions.branch(&format!("testcraft/fix-{id}"), &commits).map_err(kept)?;
                self.fix.branch = Some(branch);
                self.save(SessionState::Committed)?;
                SessionState::Committed
            }
        };
        Ok(Some((id, state)))
    }

    /// Writes the patch. If that fails, the session stays pending.
    fn write(&self, id: SessionId, patch: &Patch) -> Result<(), Error> {
        Applier::new(self.ports).write(id, patch).map_err(|error| match error {
            Error::Unrecorded(_) => error,
            _ => Error::StillPending(id, Box::new(error)),
        })
    }

    fn has_consent(&self) -> bool {
        self.fix.goal.accepts_plausible || self.ports.approver.approves_repairs(&self.fix)
    }

    /// Writes the repairs that precede `attempt`, if any. Returns the id of the session in which the rest stay pending.
    fn write_before(&mut self, attempt: usize, id: SessionId) -> Result<SessionId, Error> {
        let (exact, plausible) = self.fix.split_at(attempt);
        if exact.patch().is_empty() {
            return Ok(id);
        }
        let successors = [(&exact, id), (&plausible, 0)].map(|(fix, id)| self.session(id, fix, SessionState::Pending));
        let rest = self.ports.sessions.exchange(id, &successors)?;
        self.write(id, &exact.patch())?;
        self.written = Some((id, attempt));
        Ok(rest)
    }

    /// Stores the session, unless the run is dry or no test fails.
    fn save(&mut self, state: SessionState) -> Result<(), Error> {
        if self.is_dry_run || self.fix.errors.is_empty() {
            return Ok(());
        }
        let session = self.session(self.id.unwrap_or_default(), &self.fix, state);
        match self.id {
            Some(_) => self.ports.sessions.replace(&session),
            None => self.ports.sessions.add(&session).map(|id| self.id = Some(id)),
        }
    }

    fn session(&self, id: SessionId, fix: &FixSession, state: SessionState) -> Session {
        let (patch, change) = (fix.patch(), Change::repairs(fix).filter(|_| state != SessionState::Unfinished));
        Session {
            id,
            created: SystemTime::now(),
            command: "fix".to_owned(),
            state,
            standing: change.map_or(Standing::Unverified, |change| change.standing()),
            new_folders: new_folders(self.ports.workspace, &patch),
            patch,
            gate_reports: Vec::new(),
            fix: Some(fix.clone()),
            feature: None,
        }
    }
}

fn commit_message(repair: &FixAttempt) -> String {
    let explanation = &repair.changes.explanation;
    let subject = match explanation.chars().count() > LONGEST_SUBJECT {
        true => format!("{}...\n\n{explanation}", String::from_iter(explanation.chars().take(LONGEST_SUBJECT - 3))),
        false => explanation.clone(),
    };
    let caution = if repair.changes.is_only_plausible() { "Plausible, not proven: it passes the tests.\n" } else { "" };
    let values: String = repair.new_values.iter().map(|value| format!("{value}\n")).collect();
    let caveats: String = repair.changes.caveats.iter().map(|caveat| format!("Caveat: {caveat}\n")).collect();
    let untested: String = repair.untested.iter().map(|place| format!("Untested: {place}\n")).collect();
    let (cause, proposer) = (clipped(&repair.cause, 500), &repair.proposer);
    format!(
        "{subject}\n\nCause: {cause}\n{values}{caution}{caveats}{untested}Proposed by: {proposer} (testcraft fix)\n"
    )
    .replace('\0', "")
}
