//! Tries the rules for several causes in one run of the suite, and splits them only if that fails.

use testcraft_application::Error;
use testcraft_domain::{CodeChanges, FixAttempt, Patch, RepairKind};
use testcraft_repair::{follow_patch, known_repairs};

use super::rules::PROPOSER;
use super::session::{PassingRepair, RepairSession};
use super::triage::Group;
use super::{judge, trial};

/// The first rule of each group, each written on top of those before it.
struct Batch {
    attempts: Vec<(Group, FixAttempt)>,
    patch: Patch,
}

/// Returns whether repairs were accepted. The groups' rules are all exact, or all plausible, so that consent never
/// splits what was only tried together.
pub(super) fn repair(session: &mut RepairSession, groups: &[Group], is_plausible: bool) -> Result<bool, Error> {
    let Batch { attempts, patch } = batch(session, groups, is_plausible)?;
    if attempts.len() < 2 || session.time_left().is_zero() {
        return Ok(false);
    }
    session.say(format!("trying {} repairs at once", attempts.len()));
    let members = Vec::from_iter(attempts.iter().map(|(group, _)| group.clone()));
    let changes = CodeChanges::new(RepairKind::Deprecation, "", patch);
    let Ok(after) = trial::try_repair(session, &Group::joined(&members), &changes)? else {
        let (first, second) = members.split_at(members.len() / 2);
        return Ok(repair(session, first, is_plausible)? || repair(session, second, is_plausible)?);
    };
    let has_progress =
        |group: &&Group| judge::no_progress(group, &changes, &session.code, [&session.now, &after]).is_none();
    let helped = Vec::from_iter(members.iter().filter(has_progress).cloned());
    if helped.len() < members.len() {
        return repair(session, &helped, is_plausible);
    }
    session.accept(PassingRepair { attempts, after }).map(|()| true)
}

fn batch(session: &RepairSession, groups: &[Group], is_plausible: bool) -> Result<Batch, Error> {
    let (mut code, mut batch) = (session.code.clone(), Batch { attempts: Vec::new(), patch: Patch::default() });
    let mut moved = groups.to_vec();
    for (index, group) in groups.iter().enumerate() {
        let first = known_repairs(&moved[index].borrowed(), &code).into_iter().next();
        let Some(rule) = first.filter(|rule| is_eligible(rule) && rule.is_only_plausible() == is_plausible) else {
            continue;
        };
        let (patch, mut attempt) = (rule.patch.clone(), session.attempt(group, rule, PROPOSER));
        if session.objection(&moved[index], &code, &mut attempt)?.is_some() || !attempt.new_values.is_empty() {
            continue;
        }
        code.apply(&attempt.changes.patch);
        follow_patch(moved.iter_mut().flat_map(|group| &mut group.errors), &patch);
        batch.patch = batch.patch.then(&attempt.changes.patch);
        batch.attempts.push((group.clone(), attempt));
    }
    Ok(batch)
}

/// A guess must make a test pass by itself, and a stale reference has rival repairs.
pub(super) fn is_eligible(repair: &CodeChanges) -> bool {
    repair.kind == RepairKind::Deprecation
}
