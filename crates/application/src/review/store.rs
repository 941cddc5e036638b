//! Records a person's decision in the sessions. Each change gets its own session, so that `undo` reverts only that
//! change.

use testcraft_conventions::is_test_bootstrap;
use testcraft_domain::{FileChange, SessionId, Standing, TestPlan};

use super::{ChangeKind, Pending, text_of};
use crate::pipeline::applier::{Applier, new_folders};
use crate::{Error, Ports, Session, SessionState, history};

/// Drops the change. A test plan is moved to the `done` folder, as it is once its tests are written.
pub(super) fn reject(ports: &Ports, change: &Pending) -> Result<(), Error> {
    match change.file().filter(|_| change.session.is_none()) {
        Some(FileChange { path, .. }) => {
            ports.workspace.keep(&TestPlan::folder().child("done").child(path.name()), &ports.text(path)?, false)?;
            ports.workspace.discard(&TestPlan::folder().child(path.name()))
        }
        None => exchange(ports, change, &[change], SessionState::Undone).map(drop),
    }
}

/// Stores `edited` in the place of `change`, still pending.
pub(super) fn keep(ports: &Ports, change: &Pending, edited: &Pending) -> Result<(), Error> {
    match edited.file().filter(|_| change.session.is_none()) {
        Some(file) => ports.workspace.keep(&TestPlan::folder().child(file.path.name()), text_of(file), false).map(drop),
        None => exchange(ports, change, &[edited], SessionState::Pending).map(drop),
    }
}

/// Writes `now` in place of `change`, and leaves `later` pending. Both are recorded first, so that a crash loses no
/// test and leaves no file that `undo` does not know of.
pub(super) fn write(
    ports: &Ports,
    change: &Pending,
    now: &Pending,
    later: Option<&Pending>,
) -> Result<SessionId, Error> {
    ports.workspace.check(&now.patch)?;
    let parts = Vec::from_iter(later.into_iter().chain([now]));
    let mut session = exchange(ports, change, &parts, SessionState::Pending)?;
    // A bare `undo` takes the session with the highest id, which must be the one that was written last.
    if ports.sessions.all()?.iter().any(|other| other.id > session.id && other.state != SessionState::Undone) {
        session.id = ports.sessions.exchange(session.id, &[Session { id: 0, ..session.clone() }])?;
    }
    Applier::new(ports).write(session.id, &session.patch).map(|()| session.id)
}

/// Replaces `change` with one session for each of `parts`, and returns the last. The original session's id stays with
/// its other changes, or else goes to the first part.
fn exchange(ports: &Ports, change: &Pending, parts: &[&Pending], state: SessionState) -> Result<Session, Error> {
    let session = history::session(Applier::new(ports), change.session)
        .ok()
        .filter(|session| session.state == SessionState::Pending);
    let session =
        session.filter(|session| change.patch.changes.iter().all(|file| session.patch.changes.contains(file)));
    let session = session.ok_or(Error::NoLongerPending)?;
    let parts = parts.iter().map(|part| Session { id: 0, state, ..holding(ports, session.clone(), part) });
    let mut successors = Vec::from_iter(others(ports, &session, change).into_iter().chain(parts));
    successors.iter_mut().take(1).for_each(|first| first.id = session.id);
    let id = ports.sessions.exchange(session.id, &successors)?;
    successors.pop().map(|last| Session { id, ..last }).ok_or(Error::NoLongerPending)
}

/// The session without the change, if it holds any other.
fn others(ports: &Ports, session: &Session, change: &Pending) -> Option<Session> {
    let mut others = session.clone();
    others.patch.changes.retain(|file| !change.patch.changes.contains(file));
    if others.patch.changes.iter().all(|file| is_test_bootstrap(&file.path)) {
        return None;
    }
    others.patch.changes.extend(change.patch.changes.iter().filter(|file| is_test_bootstrap(&file.path)).cloned());
    others.gate_reports.retain(|gate_report| others.patch.paths().contains(&gate_report.file));
    // If no gate report remains, the other files are all skeletons.
    if others.gate_reports.is_empty() && !session.gate_reports.is_empty() {
        others.standing = Standing::Unverified;
    }
    Some(Session { new_folders: new_folders(ports.workspace, &others.patch), ..others })
}

fn holding(ports: &Ports, session: Session, change: &Pending) -> Session {
    let (patch, new_folders) = (change.patch.clone(), new_folders(ports.workspace, &change.patch));
    let session = Session { standing: change.standing, patch, new_folders, gate_reports: Vec::new(), ..session };
    match change.kind.clone() {
        ChangeKind::Tests { gate_report, .. } => Session { gate_reports: vec![gate_report], ..session },
        ChangeKind::Fix(fix) => Session { fix: Some(*fix), ..session },
        ChangeKind::Feature(progress) => Session { feature: Some(progress), new_folders: Vec::new(), ..session },
        _ => session,
    }
}
