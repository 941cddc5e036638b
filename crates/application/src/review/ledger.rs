//! Records a person's word in the sessions. Each change gets a session of its own, so that `undo` takes back just that.

use testcraft_domain::{FileChange, Patch, Session, SessionId, SessionState, Standing};

use super::listing::is_in_place;
use super::{Matter, Pending, is_bootstrap, text_of};
use crate::deliver::new_folders;
use crate::{Error, Ports, history, plan};

/// Drops the change. A test plan is only moved aside, as it is once its tests are written.
pub(super) fn reject(ports: &Ports, change: &Pending) -> Result<(), Error> {
    match change.file().filter(|_| change.session.is_none()) {
        Some(FileChange { path, .. }) => {
            ports.workspace.keep(&plan::folder().child("done").child(path.name()), &ports.text(path)?, false)?;
            ports.workspace.discard(&plan::folder().child(path.name()))
        }
        None => ports.sessions.replace(&Session { state: SessionState::Undone, ..set_apart(ports, change)? }),
    }
}

/// Stores `edited` in the place of `change`, still pending.
pub(super) fn keep(ports: &Ports, change: &Pending, edited: &Pending) -> Result<(), Error> {
    match edited.file().filter(|_| change.session.is_none()) {
        Some(file) => ports.workspace.keep(&plan::folder().child(file.path.name()), text_of(file), false).map(drop),
        None => ports.sessions.replace(&holding(ports, set_apart(ports, change)?, edited)),
    }
}

/// Writes `now` in the place of `change`, and leaves `later` pending.
pub(super) fn write(
    ports: &Ports,
    change: &Pending,
    now: &Pending,
    later: Option<&Pending>,
) -> Result<SessionId, Error> {
    ports.workspace.check(&now.patch)?;
    let session = holding(ports, set_apart(ports, change)?, now);
    // Recorded first, so that a kill loses no test and writes no file which `undo` does not know of.
    if let Some(later) = later {
        ports.sessions.add(&holding(ports, session.clone(), later))?;
    }
    ports.sessions.replace(&session)?;
    let id = history::write(ports, session)?.id;
    for mut other in ports.sessions.all()?.into_iter().filter(|other| other.state == SessionState::Pending) {
        let files = other.patch.changes.len();
        other.patch.changes.retain(|file| other.feature.is_some() || other.fix.is_some() || !is_in_place(ports, file));
        if other.patch.changes.len() < files {
            ports.sessions.replace(&Session { new_folders: new_folders(ports.workspace, &other.patch), ..other })?;
        }
    }
    Ok(id)
}

/// The change's session, with its other changes moved to a new one. So sessions stay in the order of their writing.
fn set_apart(ports: &Ports, change: &Pending) -> Result<Session, Error> {
    let session = history::session(ports, change.session)?;
    let (own, rest): (Vec<FileChange>, Vec<FileChange>) =
        session.patch.changes.iter().cloned().partition(|file| change.patch.changes.contains(file));
    if session.state != SessionState::Pending || own.len() != change.patch.changes.len() {
        return Err(Error::NoLongerPending);
    }
    if rest.iter().all(is_bootstrap) {
        return Ok(session);
    }
    let mut others = session.clone();
    others.patch.changes.retain(|file| is_bootstrap(file) || rest.contains(file));
    others.proofs.retain(|proof| rest.iter().any(|file| file.path == proof.file));
    if others.proofs.is_empty() && !session.proofs.is_empty() {
        // Only skeletons are left.
        others.standing = Standing::Unverified;
    }
    others.new_folders = new_folders(ports.workspace, &others.patch);
    ports.sessions.add(&others)?;
    Ok(holding(ports, session, change))
}

fn holding(ports: &Ports, session: Session, change: &Pending) -> Session {
    let patch: Patch = change.patch.clone();
    let session =
        Session { new_folders: new_folders(ports.workspace, &patch), standing: change.standing, patch, ..session };
    match change.matter.clone() {
        Matter::Tests { proof, .. } => Session { proofs: vec![proof], ..session },
        Matter::Fix(fix) => Session { fix: Some(*fix), ..session },
        Matter::Feature(progress) => Session { feature: Some(progress), new_folders: Vec::new(), ..session },
        _ => Session { proofs: Vec::new(), ..session },
    }
}
