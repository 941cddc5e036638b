//! Which change made the tests fail. What a commit meant is not undone, and what a library broke is not accepted.

use std::collections::BTreeSet;

use testcraft_domain::{CodeChanges, Place, RepairKind, RepoPath};
use testcraft_repair::{
    Reversal, changed_result, hidden_repairs, is_an_accident, known_repairs, reversal_in, reversals,
};

use super::mender::RepairSession;
use super::triage::Group;
use super::{goal, search, trial};
use crate::Error;

/// Each costs a run of the failing tests.
const MAX_REVERSALS: usize = 5;
/// No commit means to use a name that does not exist.
const UNKNOWN_NAMES: [&str; 3] = ["NameError", "AttributeError", "ImportError"];
const MAX_SHOWN_LINES: usize = 4;

/// Why a guess may not change the source, if so. Many edits undo a change without restoring its words, so the
/// question is whether the tests pass without that change. A crash is nobody's purpose, and may be cured another way.
pub(super) fn against_a_guess(
    mender: &mut RepairSession,
    group: &Group,
    guess: &CodeChanges,
) -> Result<Option<String>, Error> {
    if UNKNOWN_NAMES.contains(&group.first().details.name.as_str()) && is_an_accident(group.first(), &mender.code) {
        return Ok(None);
    }
    look_for_culprit(mender, group)?;
    let known = mender.culprit(group).cloned();
    let Some(reversal) = known.or_else(|| reversal_in(&guess.patch, &mender.code)) else { return Ok(None) };
    let reason = format!("it would undo what {} did at {}", author(&reversal), reversal.place);
    if mender.culprit(group).is_none() && trial::cures(mender, group, &reversal.patch)? {
        mender.culprits.insert(group.cause.clone(), Some(reversal));
    }
    Ok(Some(reason))
}

/// Why the code's new result may not become the expected one, if so.
pub(super) fn against_a_new_value(mender: &mut RepairSession, group: &Group) -> Result<Option<String>, Error> {
    let broken = |change: &str| Ok(Some(format!("the result comes from a change outside the project: {change}")));
    if let Some(change) = changed_result(&group.borrowed()) {
        return broken(change);
    }
    if mender.session().repairs().any(|repair| !repair.changes.caveats.is_empty()) {
        let suspects = search::suspects(mender, group)?.into_iter().map(|suspect| suspect.place.path);
        let ran: BTreeSet<RepoPath> = suspects.chain(group.tests().into_iter().map(goal::path_of)).collect();
        // A result that was wrong before any repair is not a repair's doing.
        let is_new = !group.errors.iter().all(|error| mender.first.has_comparison_of(error));
        let rules = mender.session().repairs().map(|repair| &repair.changes);
        let mut near = rules.filter(|rule| is_new && rule.patch.paths().iter().any(|path| ran.contains(path)));
        if let Some(caveat) = near.find_map(|rule| rule.caveats.first()) {
            return Ok(Some(format!("the result may come from a repair above, since {caveat}")));
        }
    }
    let known = known_repairs(&group.borrowed(), &mender.code).into_iter();
    for rule in known.filter(|repair| repair.kind == RepairKind::Rot) {
        if trial::cures(mender, group, &rule.patch)? {
            return broken(&rule.explanation);
        }
    }
    hidden_cure(mender, group)?.map_or(Ok(None), |rule| broken(&rule.explanation))
}

/// The rule that makes the tests pass although their failure does not name it.
pub(super) fn hidden_cure(mender: &mut RepairSession, group: &Group) -> Result<Option<CodeChanges>, Error> {
    let errors = group.borrowed();
    // Most projects use no removed name, and are spared the run that finds the lines.
    let has_any = || !hidden_repairs(&[], &mender.code, &|_| true).is_empty();
    if !group.is_of_tests() || !*mender.uses_removed_names.get_or_init(has_any) {
        return Ok(None);
    }
    let ran: BTreeSet<Place> = search::suspects(mender, group)?.into_iter().map(|suspect| suspect.place).collect();
    for rule in hidden_repairs(&errors, &mender.code, &|place| ran.contains(place)) {
        if trial::cures(mender, group, &rule.patch)? {
            return Ok(Some(rule));
        }
    }
    Ok(None)
}

/// The change, with its lines as they were and as they are.
pub(super) fn described(reversal: &Reversal) -> String {
    let side = |label: &str, text: &str| {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.take(MAX_SHOWN_LINES).map(|line| format!("\n{label} {line}")).collect::<String>()
    };
    let (old, new) = (side("-", &reversal.old), side("+", &reversal.new));
    format!("it passes without what {} did at {}:{old}{new}", author(reversal), reversal.place)
}

fn author(reversal: &Reversal) -> String {
    reversal.commit.as_ref().map_or("your uncommitted change".to_owned(), |commit| format!("commit {commit}"))
}

/// Notes the recent change without which the group's tests pass, once for each cause.
pub(super) fn look_for_culprit(mender: &mut RepairSession, group: &Group) -> Result<(), Error> {
    if !mender.culprits.contains_key(&group.cause) {
        let culprit = find_culprit(mender, group)?;
        mender.culprits.insert(group.cause.clone(), culprit);
    }
    Ok(())
}

fn find_culprit(mender: &mut RepairSession, group: &Group) -> Result<Option<Reversal>, Error> {
    if mender.code.history.is_empty() || is_an_accident(group.first(), &mender.code) {
        return Ok(None);
    }
    for reversal in reversals(&search::suspects(mender, group)?, &mender.code).into_iter().take(MAX_REVERSALS) {
        if trial::cures(mender, group, &reversal.patch)? {
            return Ok(Some(reversal));
        }
    }
    Ok(None)
}
