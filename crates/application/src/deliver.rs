//! Approves, applies and records a change. Every flow that writes ends here.

use std::collections::BTreeSet;
use std::time::SystemTime;

use testcraft_domain::{Cancel, Change, Delivery, FileChange, Patch, PatchRefusal, RepoPath, SessionId};

use crate::{Approver, Error, Ports, Session, SessionState, Sessions, Workspace};

pub(crate) struct Applier<'a> {
    workspace: &'a dyn Workspace,
    sessions: &'a dyn Sessions,
    approver: &'a dyn Approver,
    cancel: &'a Cancel,
}

impl<'a> Applier<'a> {
    pub(crate) fn new(ports: &Ports<'a>) -> Self {
        Self { workspace: ports.workspace, sessions: ports.sessions, approver: ports.approver, cancel: ports.cancel }
    }

    /// New files need no question. Changes to existing ones wait, unless they are approved, and so does a file in a
    /// submodule that tests code outside it.
    pub(crate) fn deliver(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Delivery, Error> {
        let subjects = || change.proofs().iter().filter_map(|proof| proof.subject.as_ref());
        let is_at_home = |file: &FileChange| {
            submodule_of(self.workspace, &file.path)
                .is_none_or(|folder| subjects().any(|own| own.path.is_within(&folder)))
        };
        match self.approver.is_asked_about_new_files() {
            true => self.offer(command, change, is_dry_run),
            false => self.hand_in(command, change, is_dry_run, &|file| file.before.is_none() && is_at_home(file)),
        }
    }

    fn hand_in(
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
            note_written(self.sessions, id, SessionState::Applied)?;
            delivery.applied = Some((id, now));
        }
        if !later.is_empty() {
            delivery.pending = Some((self.record(command, change, &later)?, later));
        }
        Ok(delivery)
    }

    /// Records the change for later, whatever anyone would answer. A dry run records nothing.
    pub(crate) fn hold(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Option<SessionId>, Error> {
        (!is_dry_run).then(|| self.record(command, change, change.patch())).transpose()
    }

    /// Asks even about new files.
    pub(crate) fn offer(&self, command: &str, change: &Change, is_dry_run: bool) -> Result<Delivery, Error> {
        self.hand_in(command, change, is_dry_run, &|_| false)
    }

    /// Another run may have written the very same file meanwhile, as two that need one `conftest.py` do.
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
        Session {
            id: 0,
            created: SystemTime::now(),
            command: command.to_owned(),
            state: SessionState::Pending,
            standing: change.standing(),
            patch: patch.clone(),
            new_folders: new_folders(self.workspace, patch),
            proofs: change.proofs().iter().filter(|proof| patch.paths().contains(&proof.file)).cloned().collect(),
            fix: None,
            feature: None,
        }
    }
}

/// What lets tests import the project, and so goes with each test file below it.
pub(crate) fn is_bootstrap(file: &FileChange) -> bool {
    matches!(file.path.name(), "conftest.py" | "__init__.py")
}

/// The repository of its own that the file lies in, if any.
pub(crate) fn submodule_of(workspace: &dyn Workspace, file: &RepoPath) -> Option<RepoPath> {
    file.parent().ancestors().find(|folder| !folder.is_root() && workspace.exists(&folder.child(".git")))
}

/// The file is already as the change would leave it.
pub(crate) fn is_done(workspace: &dyn Workspace, change: &FileChange) -> bool {
    workspace.read(&change.path).is_ok_and(|now| now.as_deref() == change.after.as_deref().map(str::as_bytes))
}

/// Stores a session's state once its files are written, or taken back.
pub(crate) fn note_written(sessions: &dyn Sessions, id: SessionId, state: SessionState) -> Result<(), Error> {
    sessions.set_state(id, state).map_err(|error| Error::Unrecorded(Box::new(error)))
}

/// The folders that applying the patch would make.
pub(crate) fn new_folders(workspace: &dyn Workspace, patch: &Patch) -> Vec<RepoPath> {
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
        let courier =
            Applier { workspace: &workspace, sessions: &sessions, approver: &approver, cancel: &Cancel::default() };
        let change = Change::unverified(Patch { changes: vec![new, edit] });
        let delivery = courier.deliver("generate", &change, is_dry_run).unwrap();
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
