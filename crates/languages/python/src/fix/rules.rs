//! Rule-based repairs: deprecations and stale references.

use testcraft_application::{Error, RunRequest};
use testcraft_domain::{CodeChanges, FixAttempt, RepairKind};
use testcraft_repair::{compatibility_repair, known_repairs, words};

use super::session::{PassingRepair, RepairSession};
use super::triage::Group;
use super::{batch, codemods, environment, intent, judge};

pub(super) const PROPOSER: (&str, Option<f64>) = ("rules", None);

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    Ok(session.job.ports.engine.is_some()
        && (repair_named(session)? || repair_hidden(session)? || codemods::repair(session)?))
}

/// Applies the rules that a failure's message points to. Exact repairs go first, because any repair made after a merely
/// plausible one must wait for approval with it.
fn repair_named(session: &mut RepairSession) -> Result<bool, Error> {
    let groups = session.open_to(RepairKind::Deprecation).take_while(|_| !session.time_left().is_zero());
    let all = Vec::from_iter(groups.map(|group| (known_repairs(&group.borrowed(), &session.code), group)));
    // One rule often serves several causes, and is judged by them all.
    let served_by = |repair: &CodeChanges, group: &Group| {
        let served = all.iter().filter(|(repairs, _)| repairs.iter().any(|other| other.patch == repair.patch));
        let others = served.filter(|(_, other)| batch::is_eligible(repair) && other.cause != group.cause);
        let errors = group.errors.iter().chain(others.flat_map(|(_, other)| &other.errors));
        Group { cause: group.cause.clone(), errors: errors.cloned().collect() }
    };
    for is_plausible in [false, true] {
        let is_due =
            |repairs: &Vec<CodeChanges>| repairs.first().is_some_and(CodeChanges::is_only_plausible) == is_plausible;
        let due = || all.iter().filter(|(repairs, _)| is_due(repairs));
        let (mut patches, mut together) = (Vec::new(), Vec::new());
        for (first, group) in due().filter_map(|(repairs, group)| Some((repairs.first()?, group))) {
            if batch::is_eligible(first) && !patches.contains(&&first.patch) && !session.has_tried(&first.patch) {
                patches.push(&first.patch);
                together.push(served_by(first, group));
            }
        }
        if together.len() > 1 && batch::repair(session, &together, is_plausible)? {
            return Ok(true);
        }
        for (repairs, group) in due() {
            let judged = repairs.iter().map(|repair| (repair.clone(), served_by(repair, group)));
            if accept_best_of(session, group, RepairKind::Deprecation, judged.collect())? {
                return Ok(true);
            }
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

/// Where the rules leave a move to pydantic 2 unfinished, takes them back and tries its copy of the old interface. That
/// is kept only if more tests pass with it.
pub(super) fn fall_back(session: &mut RepairSession) -> Result<bool, Error> {
    let is_left = |group: &Group| environment::problem_of(session, group).is_none();
    let groups = session.groups();
    if groups.is_empty()
        || !groups.iter().all(is_left)
        || !session.code.has_release("pydantic 2")
        || session.job.ports.engine.is_none()
    {
        return Ok(false);
    }
    let attempts = session.own_attempts();
    let is_port = |attempt: &FixAttempt| {
        attempt.is_accepted() && words(&attempt.changes.explanation).any(|word| word == "pydantic")
    };
    let from = attempts.iter().position(is_port).unwrap_or(attempts.len());
    let code = session.code_before(from);
    let is_new =
        |repair: &CodeChanges| attempts.iter().all(|attempt| attempt.changes.explanation != repair.explanation);
    let Some(repair) = compatibility_repair(&code).filter(is_new) else { return Ok(false) };
    let group = Group::joined(&groups);
    let mut attempt = session.attempt(&group, repair, PROPOSER);
    if let Some(outcome) = session.objection(&group, &code, &mut attempt)? {
        return session.note(FixAttempt { outcome, ..attempt }).map(|()| false);
    }
    session.say(format!("trying: {}", attempt.changes.explanation));
    let patch = session.fix().patch().then(&session.code.patch_to(&code)).then(&attempt.changes.patch);
    let after = session.suite.run_at(&session.suite.fresh_copy(&patch)?, RunRequest::default())?;
    let loses_a_test = judge::lost(&session.first, &after).into_iter().any(|id| !session.unstable.is_flaky(id));
    if loses_a_test || after.passing().count() <= session.now.passing().count() {
        return session.fail(attempt, "no more tests pass with it").map(|()| false);
    }
    session.take_back(from, "the move to pydantic 2 could not be finished")?;
    session.now = session.suite.run(RunRequest::default())?;
    let group = Group::joined(&session.groups());
    session.accept(PassingRepair { attempts: vec![(group, attempt)], after }).map(|()| true)
}

/// Accepts the first repair that fixes the whole group, or else the one with which most tests pass. If none passes the
/// gates, this kind of repair gives up on the group.
pub(super) fn accept_best(
    session: &mut RepairSession,
    group: &Group,
    kind: RepairKind,
    repairs: Vec<CodeChanges>,
) -> Result<bool, Error> {
    accept_best_of(session, group, kind, repairs.into_iter().map(|repair| (repair, group.clone())).collect())
}

/// Like `accept_best`, where each repair comes with the failures that it is judged by.
fn accept_best_of(
    session: &mut RepairSession,
    group: &Group,
    kind: RepairKind,
    repairs: Vec<(CodeChanges, Group)>,
) -> Result<bool, Error> {
    let progress = |passing: &PassingRepair| (passing.after.passing().count(), passing.after.tests.len());
    let mut best: Option<PassingRepair> = None;
    for (repair, served) in repairs {
        // A deprecated name has one replacement, whereas a stale reference may have several candidates.
        let is_certain = repair.kind == RepairKind::Deprecation;
        if session.time_left().is_zero() {
            break;
        }
        let Some(passing) = session.try_out(&served, repair, PROPOSER)? else { continue };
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
