//! Records a person's word in the sessions. Each change gets a session of its own, so that `undo` takes back just that.

use testcraft_domain::{FileChange, SessionId, Standing};

use super::{Matter, Pending, text_of};
use crate::deliver::{is_bootstrap, new_folders};
use crate::{Error, Ports, Session, SessionState, history, plan};

/// Drops the change. A test plan is only moved aside, as it is once its tests are written.
pub(super) fn reject(ports: &Ports, change: &Pending) -> Result<(), Error> {
    match change.file().filter(|_| change.session.is_none()) {
        Some(FileChange { path, .. }) => {
            ports.workspace.keep(&plan::folder().child("done").child(path.name()), &ports.text(path)?, false)?;
            ports.workspace.discard(&plan::folder().child(path.name()))
        }
        None => exchange(ports, change, &[change], SessionState::Undone).map(drop),
    }
}

/// Stores `edited` in the place of `change`, still pending.
pub(super) fn keep(ports: &Ports, change: &Pending, edited: &Pending) -> Result<(), Error> {
    match edited.file().filter(|_| change.session.is_none()) {
        Some(file) => ports.workspace.keep(&plan::folder().child(file.path.name()), text_of(file), false).map(drop),
        None => exchange(ports, change, &[edited], SessionState::Pending).map(drop),
    }
}

/// Writes `now` in the place of `change`, and leaves `later` pending. Both are recorded first, so that a kill loses no
/// test and writes no file which `undo` does not know of.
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
    Ok(history::write(ports, session)?.id)
}

/// Puts a session for each of `parts` in the place of `change`, and gives the last. The id of the change's session
/// stays with its other changes, or else goes to the first part.
fn exchange(ports: &Ports, change: &Pending, parts: &[&Pending], state: SessionState) -> Result<Session, Error> {
    let session = history::session(ports, change.session).ok().filter(|own| own.state == SessionState::Pending);
    let session = session.filter(|own| change.patch.changes.iter().all(|file| own.patch.changes.contains(file)));
    let session = session.ok_or(Error::NoLongerPending)?;
    let parts = parts.iter().map(|part| Session { id: 0, state, ..holding(ports, session.clone(), part) });
    let mut heirs = Vec::from_iter(others(ports, &session, change).into_iter().chain(parts));
    heirs.iter_mut().take(1).for_each(|first| first.id = session.id);
    let id = ports.sessions.exchange(session.id, &heirs)?;
    heirs.pop().map(|last| Session { id, ..last }).ok_or(Error::NoLongerPending)
}

/// The session without the change, if it holds any other.
fn others(ports: &Ports, session: &Session, change: &Pending) -> Option<Session> {
    let mut others = session.clone();
    others.patch.changes.retain(|file| !change.patch.changes.contains(file));
    if others.patch.changes.iter().all(is_bootstrap) {
        return None;
    }
    others.patch.changes.extend(change.patch.changes.iter().filter(|file| is_bootstrap(file)).cloned());
    others.proofs.retain(|proof| others.patch.paths().contains(&proof.file));
    // Without any evidence, only skeletons are left.
    let standing =
        if others.proofs.is_empty() && !session.proofs.is_empty() { Standing::Unverified } else { session.standing };
    Some(Session { new_folders: new_folders(ports.workspace, &others.patch), standing, ..others })
}

fn holding(ports: &Ports, session: Session, change: &Pending) -> Session {
    let (patch, new_folders) = (change.patch.clone(), new_folders(ports.workspace, &change.patch));
    let session = Session { standing: change.standing, patch, new_folders, proofs: Vec::new(), ..session };
    match change.matter.clone() {
        Matter::Tests { proof, .. } => Session { proofs: vec![proof], ..session },
        Matter::Fix(fix) => Session { fix: Some(*fix), ..session },
        Matter::Feature(progress) => Session { feature: Some(progress), new_folders: Vec::new(), ..session },
        _ => session,
    }
}
