//! `sessions`, `undo` and `resume`.

use testcraft_domain::{FileChange, Patch, RepoPath, SessionId, Standing, is_test_file};

use crate::deliver::{is_bootstrap, is_done, new_folders, note_written};
use crate::{Error, Ports, Session, SessionState};

/// Newest first.
pub fn sessions(ports: &Ports) -> Result<Vec<Session>, Error> {
    let mut sessions = ports.sessions.all()?;
    for session in
        sessions.iter_mut().filter(|session| session.state == SessionState::Pending && session.feature.is_none())
    {
        // A run that was killed between writing its files and saying so.
        if ports.workspace.check(&session.patch.inverse()).is_ok() {
            session.state = SessionState::Applied;
        }
    }
    Ok(sessions)
}

/// The given session, or the newest.
pub fn session(ports: &Ports, id: Option<SessionId>) -> Result<Session, Error> {
    let found = sessions(ports)?.into_iter().find(|session| id.is_none_or(|id| session.id == id));
    found.ok_or(id.map_or(Error::NothingTo("show"), Error::NoSuchSession))
}

/// The given session, or the newest that has written anything.
pub fn to_undo(ports: &Ports, id: Option<SessionId>) -> Result<Session, Error> {
    match id {
        Some(_) => in_state(ports, id, |session| has_written(session) || is_open(session), "undo"),
        None => in_state(ports, id, has_written, "undo"),
    }
}

/// Some or all of its change is in the user's files.
pub fn has_written(session: &Session) -> bool {
    session.state == SessionState::Applied || session.state == SessionState::Unfinished && session.feature.is_some()
}

/// Takes back a session's patch. A file edited since is never lost.
pub fn undo(ports: &Ports, session: Session, is_dry_run: bool) -> Result<Session, Error> {
    if is_open(&session) {
        // Nothing of it was written, so it is only dropped.
        let pending = Session { patch: Patch::default(), ..session };
        if is_dry_run {
            return Ok(pending);
        }
        ports.sessions.set_state(pending.id, SessionState::Undone)?;
        return Ok(Session { state: SessionState::Undone, ..pending });
    }
    refuse_if_built_upon(ports, &session)?;
    let mut inverse = session.patch.inverse();
    // What the user has taken back already needs no undoing.
    inverse.changes.retain(|change| !is_done(ports.workspace, change));
    ports.workspace.check(&inverse)?;
    if is_dry_run {
        return Ok(session);
    }
    ports.workspace.apply(&inverse, &session.new_folders)?;
    note_written(ports.sessions, session.id, SessionState::Undone)?;
    for rest in ports.sessions.all()?.into_iter().filter_map(|later| rejoined(ports, &session, later)) {
        ports.sessions.replace(&rest).map_err(|error| Error::Unrecorded(error.into()))?;
    }
    Ok(Session { state: SessionState::Undone, ..session })
}

/// Pending tests that were to follow the undone ones in their file could never be written, so those rejoin them.
fn rejoined(ports: &Ports, undone: &Session, mut later: Session) -> Option<Session> {
    let mut is_affected = false;
    for proof in later.proofs.iter_mut().filter(|_| later.state == SessionState::Pending) {
        let taken_back = undone.patch.changes.iter().find(|file| file.path == proof.file);
        let follower = later.patch.changes.iter_mut().find(|file| file.path == proof.file);
        if let Some((first, file)) = taken_back.zip(follower).filter(|(first, file)| first.after == file.before) {
            (file.before, is_affected) = (first.before.clone(), true);
            undone.proofs.iter().filter(|own| own.file == first.path).for_each(|earlier| proof.start_with(earlier));
        }
    }
    let known = later.patch.paths();
    let bootstrap = undone.patch.changes.iter().filter(|file| is_bootstrap(file) && !known.contains(&file.path));
    later.patch.changes.extend(bootstrap.cloned());
    let standing = if undone.standing == Standing::Unverified { undone.standing } else { later.standing };
    is_affected.then(|| Session { new_folders: new_folders(ports.workspace, &later.patch), standing, ..later })
}

/// The given session, or the newest, that is pending or unfinished.
pub fn open_session(ports: &Ports, id: Option<SessionId>) -> Result<Session, Error> {
    in_state(ports, id, is_open, "resume")
}

/// Applies a pending session, if that is approved.
pub fn resume(ports: &Ports, mut session: Session, is_dry_run: bool) -> Result<Session, Error> {
    let (files, all) = (session.patch.changes.len(), ports.sessions.all()?);
    session.patch.changes.retain(|file| !is_in_place(ports, &all, file));
    ports.workspace.check(&session.patch)?;
    if is_dry_run || !ports.approver.approves(&session.patch) {
        return ports.stop_if_cancelled().map(|()| session);
    }
    if session.patch.changes.len() < files {
        session.new_folders = new_folders(ports.workspace, &session.patch);
        ports.sessions.replace(&session)?;
    }
    write(ports, session)
}

/// Another session has brought the same `conftest.py` meanwhile. It is that one's to take back, and the user's to edit.
pub(crate) fn is_in_place(ports: &Ports, sessions: &[Session], file: &FileChange) -> bool {
    let has_brought_it = |own: &Session| own.state == SessionState::Applied && own.patch.changes.contains(file);
    let is_there = || ports.workspace.exists(&file.path) && sessions.iter().any(has_brought_it);
    is_bootstrap(file) && (is_done(ports.workspace, file) || is_there())
}

/// Applies a pending session, without a question.
pub(crate) fn write(ports: &Ports, session: Session) -> Result<Session, Error> {
    ports.workspace.apply(&session.patch, &[])?;
    note_written(ports.sessions, session.id, SessionState::Applied)?;
    Ok(Session { state: SessionState::Applied, ..session })
}

/// Tests that were added later may rely on this session's bootstrap.
fn refuse_if_built_upon(ports: &Ports, session: &Session) -> Result<(), Error> {
    let later: Vec<Session> =
        sessions(ports)?.into_iter().filter(|s| s.id > session.id && s.state == SessionState::Applied).collect();
    for file in session.patch.paths().into_iter().filter(|path| path.name() == "conftest.py") {
        let needs_it =
            |path: &RepoPath| is_test_file(path) && path.is_within(&file.parent()) && ports.workspace.exists(path);
        if let Some(later) = later.iter().find(|later| later.patch.paths().iter().any(needs_it)) {
            return Err(Error::BuiltUpon { id: session.id, later: later.id, file });
        }
    }
    Ok(())
}

fn is_open(session: &Session) -> bool {
    matches!(session.state, SessionState::Pending | SessionState::Unfinished)
}

fn in_state(
    ports: &Ports,
    id: Option<SessionId>,
    is_fit: fn(&Session) -> bool,
    verb: &'static str,
) -> Result<Session, Error> {
    let found = match id {
        Some(_) => session(ports, id)?,
        None => sessions(ports)?.into_iter().find(is_fit).ok_or(Error::NothingTo(verb))?,
    };
    let actual = match found.state {
        _ if is_fit(&found) => return Ok(found),
        SessionState::Pending => "pending",
        SessionState::Applied => "applied already",
        SessionState::Undone => "undone already",
        SessionState::Unfinished => "unfinished",
        SessionState::Committed => "on a branch of its own, which git can merge or delete",
        SessionState::Fruitless => "over, and changed nothing",
        SessionState::RolledBack => "rolled back already",
    };
    Err(Error::WrongState { id: found.id, state: actual })
}
