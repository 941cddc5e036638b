//! Repairs that follow from the failure: rot, drift, and the new expected values that the user has agreed to.

use testcraft_domain::{CodeChanges, RepairKind};
use testcraft_repair::{known_repairs, new_expectations};

use super::mender::{Mender, Proven};
use super::triage::Group;
use crate::Error;

pub(super) const PROPOSER: (&str, Option<f64>) = ("rules", None);

/// Whether it has repaired anything.
pub(super) fn repair(mender: &mut Mender) -> Result<bool, Error> {
    for kind in [RepairKind::Rot, RepairKind::NewBehavior].into_iter().filter(|_| mender.job.ports.proposer.is_some()) {
        while let Some(group) = { mender.open_to(kind).next() } {
            let repairs = match kind {
                RepairKind::NewBehavior if !mender.session().goal.accepts_new_behavior => return Ok(false),
                RepairKind::NewBehavior => Vec::from_iter(new_expectations(&group.borrowed(), &mender.code)),
                _ => known_repairs(&group.borrowed(), &mender.code),
            };
            match best_of(mender, &group, repairs)? {
                Some(proven) => return mender.accept(proven).map(|()| true),
                None => mender.give_up(kind, &group),
            }
        }
    }
    Ok(false)
}

/// The first that clears the group; failing that, the one that gets furthest.
fn best_of(mender: &mut Mender, group: &Group, repairs: Vec<CodeChanges>) -> Result<Option<Proven>, Error> {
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
