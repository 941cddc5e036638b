//! Splits the pending sessions into changes that a person can judge one at a time.

use testcraft_conventions::is_test_bootstrap;
use testcraft_domain::{FileChange, GateReport, Marker, MarkerKind, Patch, RepoPath, Standing, TestPlan};

use super::{ChangeKind, Pending, Stale, test_file, text_of};
use crate::pipeline::applier::Applier;
use crate::{Error, Ports, Session, SessionState, history};

/// Returns the pending changes, oldest first, followed by the test plans.
pub fn pending(ports: &Ports) -> Result<Vec<Pending>, Error> {
    let (sessions, mut dated) = (history::sessions(Applier::new(ports))?, Vec::new());
    for session in sessions.iter().rev().filter(|session| session.state == SessionState::Pending) {
        for mut change in changes_of(ports, session, &sessions) {
            change.stale = stale(ports, &change)?;
            dated.push((session.created, change));
        }
    }
    // A change that was split off a session keeps that session's time, and so its place in the list.
    dated.sort_by_key(|(created, change)| (*created, change.file().map(|file| file.path.clone())));
    let mut all = Vec::from_iter(dated.into_iter().map(|(_, change)| change));
    for path in ports.workspace.kept(&TestPlan::folder())?.into_iter().filter(|path| path.name().ends_with(".json")) {
        all.push(test_plan(path.clone(), ports.text(&path)?));
    }
    Ok(all)
}

pub(super) fn test_plan(path: RepoPath, text: String) -> Pending {
    Pending {
        kind: ChangeKind::TestPlan(TestPlan::read(&text).map_err(|error| error.to_string())),
        session: None,
        patch: Patch { changes: vec![FileChange::create(path, text)] },
        standing: Standing::Unverified,
        stale: None,
    }
}

fn changes_of(ports: &Ports, session: &Session, all: &[Session]) -> Vec<Pending> {
    let change = |kind, changes, standing| Pending {
        kind,
        session: Some(session.id),
        patch: Patch { changes },
        standing,
        stale: None,
    };
    let whole = |kind| vec![change(kind, session.patch.changes.clone(), session.standing)];
    let files = session.patch.changes.iter();
    let one_file = |file: &FileChange| {
        let goes_with_it = |other: &&FileChange| {
            is_note_of(file, other) || is_test_bootstrap(&other.path) && file.path.is_within(&other.path.parent())
        };
        let others =
            files.clone().filter(goes_with_it).filter(|other| !history::is_in_place(ports.workspace, all, other));
        let changes = [file].into_iter().chain(others).cloned().collect();
        let gate_report = session.gate_reports.iter().find(|gate_report| gate_report.file == file.path).cloned();
        match Marker::split(text_of(file)) {
            _ if session.command == "manual-fix" => change(ChangeKind::Bug, changes, session.standing),
            Some((marker, _)) if marker.kind == MarkerKind::Skeleton => {
                change(ChangeKind::Files, changes, Standing::Unverified)
            }
            _ => {
                let gate_report =
                    gate_report.unwrap_or(GateReport { file: file.path.clone(), ..GateReport::default() });
                let tests = test_file::new_tests(ports, file);
                change(ChangeKind::Tests { gate_report, tests }, changes, session.standing)
            }
        }
    };
    let test_files: Vec<&FileChange> =
        files.clone().filter(|file| !is_test_bootstrap(&file.path) && !file.path.name().ends_with(".md")).collect();
    match (&session.fix, &session.feature, session.command.as_str()) {
        (Some(fix), ..) => whole(ChangeKind::Fix(fix.clone().into())),
        (_, Some(progress), _) => whole(ChangeKind::Feature(progress.clone())),
        (.., "generate" | "manual-fix") if !test_files.is_empty() => test_files.into_iter().map(one_file).collect(),
        _ => whole(ChangeKind::Files),
    }
}

fn is_note_of(test: &FileChange, note: &FileChange) -> bool {
    note.path.name().ends_with(".md") && test.path.stem().strip_prefix("test_") == Some(note.path.stem())
}

pub(super) fn stale(ports: &Ports, change: &Pending) -> Result<Option<Stale>, Error> {
    // A feature's stored patch has its secrets redacted, and its plan is replayed when applied, so it is not checked
    // here.
    if matches!(change.kind, ChangeKind::Feature(_)) {
        return Ok(None);
    }
    match ports.workspace.check(&change.patch) {
        Err(Error::Refused(refusal)) => return Ok(Some(Stale::Refused(refusal.cause()))),
        Err(error) => return Ok(Some(Stale::Refused(error.to_string()))),
        Ok(()) => {}
    }
    let ChangeKind::Tests { gate_report: GateReport { subject: Some(judged), .. }, .. } = &change.kind else {
        return Ok(None);
    };
    Ok((ports.judged_source(&judged.path)? != *judged).then(|| Stale::SourceChanged(judged.path.clone())))
}
