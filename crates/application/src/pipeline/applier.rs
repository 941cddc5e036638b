//! Asks about a change, records it and writes it. Every write to the user's files goes through here.

use std::collections::BTreeSet;
use std::time::SystemTime;

use testcraft_domain::{Cancel, Change, Delivery, FileChange, Patch, PatchRefusal, RepoPath, SessionId};

use crate::{Approver, Error, Ports, Session, SessionState, Sessions, Workspace};

/// The only caller of [`Workspace::apply`].
#[derive(Clone, Copy)]
pub struct Applier<'a> {
    pub workspace: &'a dyn Workspace,
    pub sessions: &'a dyn Sessions,
    pub approver: &'a dyn Approver,
    pub cancel: &'a Cancel,
}

impl<'a> Applier<'a> {
    pub fn new(ports: &Ports<'a>) -> Self {
        Self { workspace: ports.workspace, sessions: ports.sessions, approver: ports.approver, cancel: ports.cancel }
    }

    /// New files need no question. Changes to existing ones wait, unless they are approved, and so does a file in a
    /// submodule that tests code outside it.
    pub fn deliver(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Delivery, Error> {
        let subjects = || change.gate_reports().iter().filter_map(|report| report.subject.as_ref());
        let is_in_its_repository = |file: &FileChange| {
            submodule_of(self.workspace, &file.path)
                .is_none_or(|folder| subjects().any(|subject| subject.path.is_within(&folder)))
        };
        match self.approver.is_asked_about_new_files() {
            true => self.offer(command, change, is_dry_run),
            false => self.write_or_hold(command, change, is_dry_run, &|file| {
                file.before.is_none() && is_in_its_repository(file)
            }),
        }
    }

    fn write_or_hold(
        &self,
        command: &str,
        change: &Change,
        is_dry_run: bool,
        needs_no_question: &dyn Fn(&FileChange) -> bool,
    ) -> Result<Delivery, Error> {
        let whole = &match self.without_what_is_there(change.patch(), |patch| self.workspace.check(patch)) {
            // The user's edit comes first, but the work can still be looked at.
            Err(stale @ Error::Refused(PatchRefusal::Stale(_))) if !is_dry_run => {
                return Err(Error::StillPending(self.record(command, change, change.patch())?, Box::new(stale)));
            }
            other => other?,
        };
        if is_dry_run || whole.is_empty() {
            return Ok(Delivery { previewed: is_dry_run.then(|| whole.clone()), ..Delivery::default() });
        }
        let (new, edits): (Vec<_>, Vec<_>) = whole.changes.iter().cloned().partition(needs_no_question);
        let (mut now, mut later) = (Patch { changes: new }, Patch { changes: edits });
        if !later.is_empty() && self.approver.approves(&later) {
            (now, later) = (whole.clone(), Patch::default());
        }
        if self.cancel.is_requested() {
            return Err(Error::Interrupted);
        }
        let mut delivery = Delivery::default();
        if !now.is_empty() {
            // Recorded first, so that no file is ever written which `undo` does not know of.
            let mut session = self.session(command, change, &now);
            let id = self.sessions.add(&session)?;
            let written = self.without_what_is_there(&now, |patch| {
                if *patch != session.patch {
                    (session.id, session.patch) = (id, patch.clone());
                    self.sessions.replace(&session)?;
                }
                self.workspace.apply(patch, &[])
            });
            let now = written.map_err(|error| Error::StillPending(id, Box::new(error)))?;
            self.note_written(id, SessionState::Applied)?;
            delivery.applied = Some((id, now));
        }
        if !later.is_empty() {
            delivery.pending = Some((self.record(command, change, &later)?, later));
        }
        Ok(delivery)
    }

    /// Writes the patch of a session that is on record and approved.
    pub fn write(&self, id: SessionId, patch: &Patch) -> Result<(), Error> {
        self.workspace.apply(patch, &[])?;
        self.note_written(id, SessionState::Applied)
    }

    /// Writes `inverse` to take a session back, and removes the folders that it made if they are empty.
    pub fn take_back(&self, session: &Session, inverse: &Patch) -> Result<(), Error> {
        self.workspace.apply(inverse, &session.new_folders)?;
        self.note_written(session.id, SessionState::Undone)
    }

    /// Writes one step of a session that keeps its own undo log, as a feature plan does.
    pub fn write_step(&self, patch: &Patch) -> Result<(), Error> {
        self.workspace.apply(patch, &[])
    }

    /// Stores a session's state once its files are written or taken back.
    fn note_written(&self, id: SessionId, state: SessionState) -> Result<(), Error> {
        self.sessions.set_state(id, state).map_err(|error| Error::Unrecorded(Box::new(error)))
    }

    /// Records the change for later, whatever anyone would answer. A dry run records nothing.
    pub fn hold(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Option<SessionId>, Error> {
        (!is_dry_run).then(|| self.record(command, change, change.patch())).transpose()
    }

    /// Asks even about new files.
    pub fn offer(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Delivery, Error> {
        self.write_or_hold(command, change, is_dry_run, &|_| false)
    }

    /// Another run may have written the very same file meanwhile, as two that need one bootstrap do.
    fn without_what_is_there(
        &self,
        patch: &Patch,
        mut attempt: impl FnMut(&Patch) -> Result<(), Error>,
    ) -> Result<Patch, Error> {
        let mut patch = patch.clone();
        loop {
            let Err(error) = attempt(&patch) else { return Ok(patch) };
            let is_there = |file: &FileChange| {
                matches!(&error, Error::Refused(PatchRefusal::Stale(path)) if *path == file.path)
                    && is_done(self.workspace, file)
            };
            patch.changes.remove(patch.changes.iter().position(is_there).ok_or(error)?);
        }
    }

    fn record(&self, command: &str, change: &Change, patch: &Patch) -> Result<SessionId, Error> {
        self.sessions.add(&self.session(command, change, patch))
    }

    fn session(&self, command: &str, change: &Change, patch: &Patch) -> Session {
        let gate_reports = change.gate_reports().iter().filter(|report| patch.paths().contains(&report.file));
        Session {
            id: 0,
            created: SystemTime::now(),
            command: command.to_owned(),
            state: SessionState::Pending,
            standing: change.standing(),
            patch: patch.clone(),
            new_folders: new_folders(self.workspace, patch),
            gate_reports: gate_reports.cloned().collect(),
            fix: None,
            feature: None,
        }
    }
}

/// The repository of its own that the file lies in, if any.
pub fn submodule_of(workspace: &dyn Workspace, file: &RepoPath) -> Option<RepoPath> {
    file.parent().ancestors().find(|folder| !folder.is_root() && workspace.exists(&folder.child(".git")))
}

/// The file is already as the change would leave it.
pub(crate) fn is_done(workspace: &dyn Workspace, change: &FileChange) -> bool {
    workspace.read(&change.path).is_ok_and(|now| now.as_deref() == change.after.as_deref().map(str::as_bytes))
}

/// The folders that applying the patch would make.
pub fn new_folders(workspace: &dyn Workspace, patch: &Patch) -> Vec<RepoPath> {
    let folders = patch.changes.iter().flat_map(|file| file.path.parent().ancestors());
    Vec::from_iter(folders.filter(|folder| !workspace.exists(folder)).collect::<BTreeSet<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::{MockApprover, MockSessions, MockWorkspace};

    /// Delivers one new file and one edit, and returns the paths applied and the paths left pending.
    fn deliver(approves: bool, is_dry_run: bool) -> (Vec<String>, Vec<String>) {
        let new = FileChange::create(RepoPath::new("new.py").unwrap(), "a".into());
        let edit = FileChange { path: RepoPath::new("old.py").unwrap(), before: Some("b".into()), ..new.clone() };
        let (mut workspace, mut sessions, mut approver) =
            (MockWorkspace::new(), MockSessions::new(), MockApprover::new());
        workspace.expect_check().returning(|_| Ok(()));
        approver.expect_is_asked_about_new_files().return_const(false);
        if !is_dry_run {
            workspace.expect_exists().return_const(true);
            let files = if approves { 2 } else { 1 };
            workspace
                .expect_apply()
                .withf(move |patch, _| patch.changes.len() == files)
                .once()
                .returning(|_, _| Ok(()));
            sessions.expect_add().returning(|_| Ok(1));
            sessions.expect_set_state().once().returning(|_, _| Ok(()));
            approver.expect_approves().withf(|patch| patch.changes.len() == 1).once().return_const(approves);
        }
        let applier =
            Applier { workspace: &workspace, sessions: &sessions, approver: &approver, cancel: &Cancel::default() };
        let change = Change::unverified(Patch { changes: vec![new, edit] });
        let delivery = applier.deliver("generate", &change, is_dry_run).unwrap();
        let paths = |part: Option<(SessionId, Patch)>| {
            part.iter().flat_map(|(_, p)| p.paths()).map(|p| p.to_string()).collect()
        };
        (paths(delivery.applied), paths(delivery.pending))
    }

    #[test]
    fn an_edit_that_nobody_approves_stays_pending() {
        assert_eq!(deliver(false, false), (vec!["new.py".into()], vec!["old.py".into()]));
    }

    #[test]
    fn an_approved_edit_is_applied_with_the_new_files() {
        assert_eq!(deliver(true, false), (vec!["new.py".into(), "old.py".into()], vec![]));
    }

    #[test]
    fn a_dry_run_asks_writes_and_records_nothing() {
        assert_eq!(deliver(true, true), (vec![], vec![]));
    }
}
