//! Finds the change that made the tests fail, so that a repair neither undoes a deliberate commit nor accepts a result
//! that a library broke.

use std::collections::BTreeSet;

use testcraft_application::Error;
use testcraft_domain::{CodeChanges, Place, RepairKind, RepoPath};
use testcraft_repair::{
    Reversal, changed_result, is_unintended_error, known_repairs, reversal_in, reversals, swallowed_repairs,
};

use super::session::RepairSession;
use super::triage::Group;
use super::{goal, search, trial};

/// Trying a reversal costs one run of the failing tests, so only a few are tried.
const MAX_REVERSALS: usize = 5;
/// These errors come from a name that does not exist, which is never deliberate.
const UNKNOWN_NAMES: [&str; 3] = ["NameError", "AttributeError", "ImportError"];
const MAX_SHOWN_LINES: usize = 4;

/// Returns the reason why a guessed repair may not change the source, if there is one. An edit can undo a commit
/// without restoring its text, so this checks whether the tests pass without the recent change. An unintended crash may
/// always be fixed.
pub(super) fn objection_to_guess(
    session: &mut RepairSession,
    group: &Group,
    guess: &CodeChanges,
) -> Result<Option<String>, Error> {
    if UNKNOWN_NAMES.contains(&group.first().details.name.as_str()) && is_unintended_error(group.first(), &session.code)
    {
        return Ok(None);
    }
    look_for_culprit(session, group)?;
    let known = session.culprit(group).cloned();
    let Some(reversal) = known.or_else(|| reversal_in(&guess.patch, &session.code)) else { return Ok(None) };
    let reason = format!("it would undo what {} did at {}", author(&reversal), reversal.place);
    if session.culprit(group).is_none() && trial::fixes_group(session, group, &reversal.patch)? {
        session.culprits.insert(group.cause.clone(), Some(reversal));
    }
    Ok(Some(reason))
}

/// Returns the reason why the code's new result may not become the expected value, if there is one.
pub(super) fn objection_to_new_value(session: &mut RepairSession, group: &Group) -> Result<Option<String>, Error> {
    let broken = |change: &str| Ok(Some(format!("the result comes from a change outside the project: {change}")));
    if let Some(change) = changed_result(&group.borrowed()) {
        return broken(change);
    }
    if session.fix().repairs().any(|repair| !repair.changes.caveats.is_empty()) {
        let suspects = search::suspects(session, group)?.into_iter().map(|suspect| suspect.place.path);
        let ran: BTreeSet<RepoPath> = suspects.chain(group.tests().into_iter().map(goal::path_of)).collect();
        // A repair cannot be blamed for a result that was already wrong in the first run.
        let is_new = !group.errors.iter().all(|error| session.first.has_comparison_of(error));
        let rules = session.fix().repairs().map(|repair| &repair.changes);
        let mut near = rules.filter(|rule| is_new && rule.patch.paths().iter().any(|path| ran.contains(path)));
        if let Some(caveat) = near.find_map(|rule| rule.caveats.first()) {
            return Ok(Some(format!("the result may come from a repair above, since {caveat}")));
        }
    }
    let known = known_repairs(&group.borrowed(), &session.code).into_iter();
    for rule in known.filter(|repair| repair.kind == RepairKind::Deprecation) {
        if trial::fixes_group(session, group, &rule.patch)? {
            return broken(&rule.explanation);
        }
    }
    hidden_rule(session, group)?.map_or(Ok(None), |rule| broken(&rule.explanation))
}

/// Finds a deprecation rule that makes the tests pass, although their failure does not mention the removed name.
pub(super) fn hidden_rule(session: &mut RepairSession, group: &Group) -> Result<Option<CodeChanges>, Error> {
    let errors = group.borrowed();
    // Most projects use no removed name, so this check saves them the run that traces lines.
    let has_any = || !swallowed_repairs(&[], &session.code, &|_| true).is_empty();
    if !group.is_of_tests() || !*session.uses_removed_names.get_or_init(has_any) {
        return Ok(None);
    }
    let ran: BTreeSet<Place> = search::suspects(session, group)?.into_iter().map(|suspect| suspect.place).collect();
    for rule in swallowed_repairs(&errors, &session.code, &|place| ran.contains(place)) {
        if trial::fixes_group(session, group, &rule.patch)? {
            return Ok(Some(rule));
        }
    }
    Ok(None)
}

/// Describes the change, with its old and new lines.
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

/// Records the recent change without which the group's tests pass. It searches once for each cause.
pub(super) fn look_for_culprit(session: &mut RepairSession, group: &Group) -> Result<(), Error> {
    if !session.culprits.contains_key(&group.cause) {
        let culprit = find_culprit(session, group)?;
        session.culprits.insert(group.cause.clone(), culprit);
    }
    Ok(())
}

fn find_culprit(session: &mut RepairSession, group: &Group) -> Result<Option<Reversal>, Error> {
    if session.code.history.is_empty() || is_unintended_error(group.first(), &session.code) {
        return Ok(None);
    }
    for reversal in reversals(&search::suspects(session, group)?, &session.code).into_iter().take(MAX_REVERSALS) {
        if trial::fixes_group(session, group, &reversal.patch)? {
            return Ok(Some(reversal));
        }
    }
    Ok(None)
}
