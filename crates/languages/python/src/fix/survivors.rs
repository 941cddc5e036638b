//! Chooses among the edits that got through the screening, and runs the best through the gates.

use std::collections::BTreeMap;

use testcraft_application::Error;
use testcraft_domain::{Patch, RepairKind, RepoPath};
use testcraft_repair::{Edit, EditKind, doubts};

use super::behaviour::{self, Effect, Recording};
use super::search::{self, PROPOSER};
use super::session::RepairSession;
use super::triage::Group;
use crate::ScreenedEdit;

const MAX_TRIALS: usize = 6;
const MAX_MODULES: usize = 2;
/// An edit is too wide if it changes more than half of the recorded results, and at least this many.
const MIN_CHANGED_IF_TOO_WIDE: usize = 5;
/// A line is a prime suspect of a failure if its score is at least this share of the best.
const PRIME_SHARE: f64 = 0.95;

/// Tries the edits that make `tests` failing tests pass, among them all of the group's. Returns whether one was accepted.
pub(super) fn try_best(
    session: &mut RepairSession,
    group: &Group,
    edits: &[&ScreenedEdit],
    tests: usize,
) -> Result<bool, Error> {
    let doubts = doubts(&Vec::from_iter(edits.iter().map(|screened| &screened.edit)), tests, &session.code);
    let mut believed = Vec::from_iter(
        edits.iter().zip(doubts).filter(|(edit, doubt)| is_kept(edit, doubt.as_deref())).map(|(edit, _)| *edit),
    );
    let (mut recordings, mut effects) = (BTreeMap::<&RepoPath, Option<Recording>>::new(), BTreeMap::new());
    for path in Vec::from_iter(believed.iter().map(|screened| &screened.edit.path)) {
        if !recordings.contains_key(path)
            && recordings.len() < MAX_MODULES
            && !session.awaits_review(group, RepairKind::Bug)
        {
            let here = Vec::from_iter(believed.iter().copied().filter(|screened| screened.edit.path == *path));
            let plain = Vec::from_iter(here.iter().map(|screened| &screened.edit));
            let recording = Recording::new(session, group, &plain, &Patch::default())?;
            if let Some(recording) = &recording {
                effects.extend(recording.effects(session, &here)?);
            }
            recordings.insert(path, recording);
        }
    }
    let effect = |screened: &ScreenedEdit| effects.get(&screened.number).copied().unwrap_or_default();
    believed.retain(|screened| is_kept(screened, doubt_of(effect(screened), screened.edit.is_tested)));
    believed.sort_by_key(|screened| (effect(screened).changed, screened.number));
    for screened in &believed {
        tracing::debug!("{}: passes, with {:?}", screened.edit.explanation, effect(screened));
    }
    for ScreenedEdit { edit, .. } in believed.into_iter().take(MAX_TRIALS) {
        if try_edit(session, group, edit, recordings.get(&edit.path).and_then(Option::as_ref))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_kept(screened: &ScreenedEdit, doubt: Option<&str>) -> bool {
    doubt.inspect(|doubt| tracing::debug!("{}: passes, but {doubt}", screened.edit.explanation)).is_none()
}

/// Where passing tests run the line, the code there is mostly right, so a repair changes few results.
fn doubt_of(Effect { recorded, changed, crashes }: Effect, is_tested: bool) -> Option<&'static str> {
    let is_too_wide = is_tested && changed >= MIN_CHANGED_IF_TOO_WIDE && changed * 2 > recorded;
    crashes.then_some("an input that worked now crashes").or(is_too_wide.then_some("it changes most other results"))
}

/// Runs an edit through the gates, and accepts it with examples of what else it changes.
pub(super) fn try_edit(
    session: &mut RepairSession,
    group: &Group,
    edit: &Edit,
    recording: Option<&Recording>,
) -> Result<bool, Error> {
    let repair = edit.repair(&session.code).filter(|_| !session.awaits_review(group, RepairKind::Bug));
    let Some(repair) = repair else { return Ok(false) };
    let Some(mut passing) = session.try_out(group, repair, PROPOSER)? else { return Ok(false) };
    // An unusual edit must repair every failing test that runs its line.
    let is_unusual = !matches!(edit.kind, EditKind::Usual | EditKind::Guard { .. });
    for other in
        session.groups().into_iter().filter(|other| !other.is_cleared_in(&passing.after) && other.is_of_tests())
    {
        let suspects = search::suspects(session, &other)?;
        let best = suspects.first().map_or(0.0, |first| first.score);
        let mut prime = suspects.iter().take_while(|suspect| is_unusual || suspect.score >= best * PRIME_SHARE);
        if prime.any(|suspect| suspect.place.path == edit.path && suspect.place.line == edit.line) {
            let reason = format!("{} points to the same line, and still fails", other.first().id);
            return passing
                .attempts
                .into_iter()
                .try_for_each(|(_, attempt)| session.fail(attempt, &reason))
                .map(|()| false);
        }
    }
    for (_, attempt) in &mut passing.attempts {
        attempt.changed_results = behaviour::examples(session, group, (edit, &attempt.changes.patch), recording)?;
    }
    session.accept(passing).map(|()| true)
}
