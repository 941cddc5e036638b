//! Takes the pending sessions apart into changes that a person can judge one at a time.

use testcraft_domain::{FileChange, GateReport, JudgedSource, Marker, MarkerKind, Patch, RepoPath, Standing, TestPlan};

use super::{Aged, Matter, Pending, test_file, text_of};
use crate::deliver::is_bootstrap;
use crate::{Error, Ports, Session, SessionState, history, plan};

/// Oldest first, and then the test plans.
pub fn pending(ports: &Ports) -> Result<Vec<Pending>, Error> {
    let (sessions, mut dated) = (history::sessions(ports)?, Vec::new());
    for session in sessions.iter().rev().filter(|session| session.state == SessionState::Pending) {
        for mut change in changes_of(ports, session, &sessions) {
            change.aged = aged(ports, &change)?;
            dated.push((session.created, change));
        }
    }
    // What is split off a session keeps its time, and so its place.
    dated.sort_by_key(|(created, change)| (*created, change.file().map(|file| file.path.clone())));
    let mut all = Vec::from_iter(dated.into_iter().map(|(_, change)| change));
    for path in ports.workspace.kept(&plan::folder())?.into_iter().filter(|path| path.name().ends_with(".json")) {
        all.push(test_plan(path.clone(), ports.text(&path)?));
    }
    Ok(all)
}

pub(super) fn test_plan(path: RepoPath, text: String) -> Pending {
    Pending {
        matter: Matter::TestPlan(TestPlan::read(&text).map_err(|error| error.to_string())),
        session: None,
        patch: Patch { changes: vec![FileChange::create(path, text)] },
        standing: Standing::Unverified,
        aged: None,
    }
}

fn changes_of(ports: &Ports, session: &Session, all: &[Session]) -> Vec<Pending> {
    let change = |matter, changes, standing| Pending {
        matter,
        session: Some(session.id),
        patch: Patch { changes },
        standing,
        aged: None,
    };
    let whole = |matter| vec![change(matter, session.patch.changes.clone(), session.standing)];
    let files = session.patch.changes.iter();
    let one_file = |file: &FileChange| {
        let goes_with_it = |other: &&FileChange| {
            is_note_of(file, other) || is_bootstrap(other) && file.path.is_within(&other.path.parent())
        };
        let others = files.clone().filter(goes_with_it).filter(|other| !history::is_in_place(ports, all, other));
        let changes = [file].into_iter().chain(others).cloned().collect();
        let proof = session.proofs.iter().find(|proof| proof.file == file.path).cloned();
        match Marker::split(text_of(file)) {
            _ if session.command == "manual-fix" => change(Matter::Bug, changes, session.standing),
            Some((marker, _)) if marker.kind == MarkerKind::Skeleton => {
                change(Matter::Files, changes, Standing::Unverified)
            }
            _ => {
                let proof = proof.unwrap_or(GateReport { file: file.path.clone(), ..GateReport::default() });
                change(Matter::Tests { proof, tests: test_file::new_tests(ports, file) }, changes, session.standing)
            }
        }
    };
    let test_files: Vec<&FileChange> =
        files.clone().filter(|file| !is_bootstrap(file) && !file.path.name().ends_with(".md")).collect();
    match (&session.fix, &session.feature, session.command.as_str()) {
        (Some(fix), ..) => whole(Matter::Fix(fix.clone().into())),
        (_, Some(progress), _) => whole(Matter::Feature(progress.clone())),
        (.., "generate" | "manual-fix") if !test_files.is_empty() => test_files.into_iter().map(one_file).collect(),
        _ => whole(Matter::Files),
    }
}

fn is_note_of(test: &FileChange, note: &FileChange) -> bool {
    note.path.name().ends_with(".md") && test.path.stem().strip_prefix("test_") == Some(note.path.stem())
}

pub(super) fn aged(ports: &Ports, change: &Pending) -> Result<Option<Aged>, Error> {
    // A plan is played again when it is applied, and its stored patch hides secrets.
    if matches!(change.matter, Matter::Feature(_)) {
        return Ok(None);
    }
    match (ports.workspace.check(&change.patch), &change.matter) {
        (Err(Error::Refused(refusal)), _) => Ok(Some(Aged::Refused(refusal.cause()))),
        (Err(error), _) => Ok(Some(Aged::Refused(error.to_string()))),
        (_, Matter::Tests { proof: GateReport { subject: Some(judged @ JudgedSource { path, .. }), .. }, .. }) => {
            Ok((ports.judged_source(path)? != *judged).then(|| Aged::SourceChanged(path.clone())))
        }
        _ => Ok(None),
    }
}
