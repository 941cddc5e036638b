//! `sessions`, `undo` and `resume`: lists the recorded changes, reverts one, or writes a pending one.

use testcraft_conventions::{is_test_bootstrap, is_test_file};
use testcraft_domain::{FileChange, Patch, RepoPath, SessionId, Standing};

use crate::pipeline::applier::{Applier, is_done, new_folders};
use crate::{Error, Session, SessionState, Workspace};

/// Returns all sessions, newest first.
pub fn sessions(applier: Applier) -> Result<Vec<Session>, Error> {
    let mut sessions = applier.sessions.all()?;
    for session in
        sessions.iter_mut().filter(|session| session.state == SessionState::Pending && session.feature.is_none())
    {
        // If the patch is already in place, the run was killed between writing the files and recording that.
        if applier.workspace.check(&session.patch.inverse()).is_ok() {
            session.state = SessionState::Applied;
        }
    }
    Ok(sessions)
}

/// The given session, or the newest.
pub fn session(applier: Applier, id: Option<SessionId>) -> Result<Session, Error> {
    let found = sessions(applier)?.into_iter().find(|session| id.is_none_or(|id| session.id == id));
    found.ok_or(id.map_or(Error::NothingTo("show"), Error::NoSuchSession))
}

/// The given session, or the newest that has written anything.
pub fn to_undo(applier: Applier, id: Option<SessionId>) -> Result<Session, Error> {
    in_state(applier, id, &|session| has_written(session) || id.is_some() && is_open(session), "undo")
}

/// Whether some or all of the session's change is in the user's files.
pub fn has_written(session: &Session) -> bool {
    session.state == SessionState::Applied || session.state == SessionState::Unfinished && session.feature.is_some()
}

/// Reverts a session's patch. It refuses if that would lose a later edit.
pub fn undo(applier: Applier, session: Session, is_dry_run: bool) -> Result<Session, Error> {
    if is_open(&session) {
        // Nothing of it was written, so it is only dropped.
        let pending = Session { patch: Patch::default(), ..session };
        if is_dry_run {
            return Ok(pending);
        }
        applier.sessions.set_state(pending.id, SessionState::Undone)?;
        return Ok(Session { state: SessionState::Undone, ..pending });
    }
    refuse_if_built_upon(applier, &session)?;
    let mut inverse = session.patch.inverse();
    // Skip the files that the user has already reverted.
    inverse.changes.retain(|change| !is_done(applier.workspace, change));
    applier.workspace.check(&inverse)?;
    if is_dry_run {
        return Ok(session);
    }
    applier.take_back(&session, &inverse)?;
    for rest in applier.sessions.all()?.into_iter().filter_map(|later| rejoined(applier, &session, later)) {
        applier.sessions.replace(&rest).map_err(|error| Error::Unrecorded(error.into()))?;
    }
    Ok(Session { state: SessionState::Undone, ..session })
}

/// Merges undone tests into a pending session that adds to the same file, which could otherwise never be applied, and
/// undone bootstrap files into one whose tests they serve.
/// Returns `None` if `later` is not affected.
fn rejoined(applier: Applier, undone: &Session, mut later: Session) -> Option<Session> {
    let mut is_affected = false;
    for gate_report in later.gate_reports.iter_mut().filter(|_| later.state == SessionState::Pending) {
        let taken_back = undone.patch.changes.iter().find(|file| file.path == gate_report.file);
        let follower = later.patch.changes.iter_mut().find(|file| file.path == gate_report.file);
        if let Some((first, file)) = taken_back.zip(follower).filter(|(first, file)| first.after == file.before) {
            (file.before, is_affected) = (first.before.clone(), true);
            let earlier_reports = undone.gate_reports.iter().filter(|report| report.file == first.path);
            earlier_reports.for_each(|earlier| gate_report.start_with(earlier));
        }
    }
    let known = later.patch.paths();
    let bootstrap =
        undone.patch.changes.iter().filter(|file| is_test_bootstrap(&file.path) && !known.contains(&file.path));
    let bootstrap = Vec::from_iter(bootstrap.cloned());
    // Its tests were judged with these files, and may use the helpers that they hold.
    let serves = |file: &FileChange| later.gate_reports.iter().any(|report| report.file.is_within(&file.path.parent()));
    is_affected |= later.state == SessionState::Pending && later.id > undone.id && bootstrap.iter().any(serves);
    later.patch.changes.extend(bootstrap);
    let standing = if undone.standing == Standing::Unverified { undone.standing } else { later.standing };
    is_affected.then(|| Session { new_folders: new_folders(applier.workspace, &later.patch), standing, ..later })
}

/// The given session, or the newest, that is pending or unfinished.
pub fn open_session(applier: Applier, id: Option<SessionId>) -> Result<Session, Error> {
    in_state(applier, id, &is_open, "resume")
}

/// Applies a pending session, if that is approved.
pub fn resume(applier: Applier, mut session: Session, is_dry_run: bool) -> Result<Session, Error> {
    let (files, all) = (session.patch.changes.len(), applier.sessions.all()?);
    session.patch.changes.retain(|file| !is_in_place(applier.workspace, &all, file));
    applier.workspace.check(&session.patch)?;
    if is_dry_run || !applier.approver.approves(&session.patch) {
        return if applier.cancel.is_requested() { Err(Error::Interrupted) } else { Ok(session) };
    }
    if session.patch.changes.len() < files {
        session.new_folders = new_folders(applier.workspace, &session.patch);
        applier.sessions.replace(&session)?;
    }
    applier.write(session.id, &session.patch)?;
    Ok(Session { state: SessionState::Applied, ..session })
}

/// Whether this bootstrap file is already there, for example from another session. It is then not written again, so
/// that the other session can undo it and the user's edits stay.
pub(crate) fn is_in_place(workspace: &dyn Workspace, sessions: &[Session], file: &FileChange) -> bool {
    let has_brought_it = |other: &Session| other.state == SessionState::Applied && other.patch.changes.contains(file);
    let is_there = || workspace.exists(&file.path) && sessions.iter().any(has_brought_it);
    is_test_bootstrap(&file.path) && (is_done(workspace, file) || is_there())
}

/// Refuses to undo a session whose bootstrap file is needed by tests that were added later.
fn refuse_if_built_upon(applier: Applier, session: &Session) -> Result<(), Error> {
    let later: Vec<Session> =
        sessions(applier)?.into_iter().filter(|s| s.id > session.id && s.state == SessionState::Applied).collect();
    for file in session.patch.paths().into_iter().filter(is_test_bootstrap) {
        let needs_it =
            |path: &RepoPath| is_test_file(path) && path.is_within(&file.parent()) && applier.workspace.exists(path);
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
    applier: Applier,
    id: Option<SessionId>,
    is_fit: &dyn Fn(&Session) -> bool,
    verb: &'static str,
) -> Result<Session, Error> {
    let found = match id {
        Some(_) => session(applier, id)?,
        None => sessions(applier)?.into_iter().find(is_fit).ok_or(Error::NothingTo(verb))?,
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
