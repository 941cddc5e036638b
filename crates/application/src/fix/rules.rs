//! Repairs that follow from the failure: rot, drift, and the new expected values that the user has agreed to.

use testcraft_domain::{CodeChanges, RepairKind};
use testcraft_repair::{known_repairs, new_expectations};

use super::intent;
use super::mender::{Proven, RepairSession};
use super::triage::Group;
use crate::Error;

pub(super) const PROPOSER: (&str, Option<f64>) = ("rules", None);

/// Whether it has repaired anything.
pub(super) fn repair(mender: &mut RepairSession) -> Result<bool, Error> {
    Ok(mender.job.ports.proposer.is_some()
        && (repair_named(mender)? || repair_hidden(mender)? || update_values(mender)?))
}

/// Exact repairs go first, since whatever rests on a plausible one has to wait for a yes with it.
fn repair_named(mender: &mut RepairSession) -> Result<bool, Error> {
    let mut plausible = Vec::new();
    for group in Vec::from_iter(mender.open_to(RepairKind::Rot)) {
        if mender.time_left().is_zero() {
            break;
        }
        let repairs = known_repairs(&group.borrowed(), &mender.code);
        if repairs.first().is_some_and(CodeChanges::is_only_plausible) {
            plausible.push((group, repairs));
        } else if accept_best(mender, &group, RepairKind::Rot, repairs)? {
            return Ok(true);
        }
    }
    for (group, repairs) in plausible {
        if accept_best(mender, &group, RepairKind::Rot, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// That a removed name hides behind a failure is a guess, until its tests pass with the rule.
fn repair_hidden(mender: &mut RepairSession) -> Result<bool, Error> {
    while let Some(group) = { mender.open_to(RepairKind::Guess).next() } {
        let repairs = Vec::from_iter(intent::hidden_cure(mender, &group)?);
        if accept_best(mender, &group, RepairKind::Guess, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn update_values(mender: &mut RepairSession) -> Result<bool, Error> {
    let is_wanted = mender.session().goal.accepts_new_behavior;
    while let Some(group) = { mender.open_to(RepairKind::NewBehavior).next().filter(|_| is_wanted) } {
        let repairs = Vec::from_iter(new_expectations(&group.borrowed(), &mender.code));
        if accept_best(mender, &group, RepairKind::NewBehavior, repairs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// If none will do, repairs of this kind give up on the group.
fn accept_best(
    mender: &mut RepairSession,
    group: &Group,
    kind: RepairKind,
    repairs: Vec<CodeChanges>,
) -> Result<bool, Error> {
    let Some(proven) = best_of(mender, group, repairs)? else {
        mender.give_up(kind, group);
        return Ok(false);
    };
    mender.accept(proven).map(|()| true)
}

/// The first that clears the group; failing that, the one that gets furthest.
fn best_of(mender: &mut RepairSession, group: &Group, repairs: Vec<CodeChanges>) -> Result<Option<Proven>, Error> {
    let progress = |proven: &Proven| (proven.after.passing().count(), proven.after.tests.len());
    let mut best: Option<Proven> = None;
    for repair in repairs {
        // A removal has one successor, where a name may have moved to any of several places.
        let is_certain = repair.kind == RepairKind::Rot;
        if mender.time_left().is_zero() {
            break;
        }
        let Some(proven) = mender.try_out(group, repair, PROPOSER)? else { continue };
        if is_certain && best.is_none() || group.is_cleared_in(&proven.after) {
            return Ok(Some(proven));
        }
        if best.as_ref().is_none_or(|best| progress(&proven) > progress(best)) {
            best = Some(proven);
        }
    }
    Ok(best)
}
