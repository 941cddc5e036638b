//! Rule-based repairs: deprecations, stale references, and the new expected values that the user has agreed to.

use testcraft_application::Error;
use testcraft_domain::{CodeChanges, RepairKind};
use testcraft_repair::{known_repairs, new_expectations};

use super::intent;
use super::session::{PassingRepair, RepairSession};
use super::triage::Group;

pub(super) const PROPOSER: (&str, Option<f64>) = ("rules", None);

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    Ok(session.job.ports.engine.is_some()
        && (repair_named(session)? || repair_hidden(session)? || update_values(session)?))
}

/// Applies the rules that a failure's message points to. Exact repairs go first, because any repair made after a merely
/// plausible one must wait for approval with it.
fn repair_named(session: &mut RepairSession) -> Result<bool, Error> {
    let mut plausible = Vec::new();
    for group in Vec::from_iter(session.open_to(RepairKind::Deprecation)) {
        if session.time_left().is_zero() {
            break;
        }
        let repairs = known_repairs(&group.borrowed(), &session.code);
        if repairs.first().is_some_and(CodeChanges::is_only_plausible) {
            plausible.push((group, repairs));
        } else if accept_best(session, &group, RepairKind::Deprecation, repairs)? {
            return Ok(true);
        }
    }
    for (group, repairs) in plausible {
        if accept_best(session, &group, RepairKind::Deprecation, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Tries the rules for removed names that a failure does not mention. Each is a guess until the tests pass with it.
fn repair_hidden(session: &mut RepairSession) -> Result<bool, Error> {
    while let Some(group) = { session.open_to(RepairKind::Guess).next() } {
        let repairs = Vec::from_iter(intent::hidden_rule(session, &group)?);
        if accept_best(session, &group, RepairKind::Guess, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn update_values(session: &mut RepairSession) -> Result<bool, Error> {
    let is_wanted = session.fix().goal.accepts_new_behavior;
    while let Some(group) = { session.open_to(RepairKind::NewBehavior).next().filter(|_| is_wanted) } {
        let repairs = Vec::from_iter(new_expectations(&group.borrowed(), &session.code));
        if accept_best(session, &group, RepairKind::NewBehavior, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Accepts the first repair that fixes the whole group, or else the one with which most tests pass. If none passes the
/// gates, this kind of repair gives up on the group.
fn accept_best(
    session: &mut RepairSession,
    group: &Group,
    kind: RepairKind,
    repairs: Vec<CodeChanges>,
) -> Result<bool, Error> {
    let progress = |passing: &PassingRepair| (passing.after.passing().count(), passing.after.tests.len());
    let mut best: Option<PassingRepair> = None;
    for repair in repairs {
        // A deprecated name has one replacement, whereas a stale reference may have several candidates.
        let is_certain = repair.kind == RepairKind::Deprecation;
        if session.time_left().is_zero() {
            break;
        }
        let Some(passing) = session.try_out(group, repair, PROPOSER)? else { continue };
        if is_certain && best.is_none() || group.is_cleared_in(&passing.after) {
            return session.accept(passing).map(|()| true);
        }
        if best.as_ref().is_none_or(|best| progress(&passing) > progress(best)) {
            best = Some(passing);
        }
    }
    let Some(best) = best else {
        session.give_up(kind, group);
        return Ok(false);
    };
    session.accept(best).map(|()| true)
}
