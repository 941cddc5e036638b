//! Says plainly what was not repaired.

use std::collections::BTreeSet;

use testcraft_domain::{
    AttemptOutcome, FixAttempt, FixSession, RepairKind, RepoPath, Side, TestId, Unfixed, UnfixedKind,
};
use testcraft_repair::new_expectations;

use super::environment::Lack;
use super::mender::RepairSession;
use super::suite::{CRASH, HANG, Snapshot};
use super::triage::Group;
use super::{goal, intent, rules, search, whole_run};
use crate::Error;

const MAX_SUSPECTS: usize = 3;

pub(super) fn of(mender: &mut RepairSession, member: &RepoPath) -> Result<Vec<Unfixed>, Error> {
    let mut unfixed = Vec::new();
    for group in mender.groups() {
        let mut left = of_group(mender, &group)?;
        left.reason = mender.secrets.redact(&left.reason);
        // One missing package can show itself in several ways.
        match unfixed
            .iter_mut()
            .find(|known: &&mut Unfixed| left.kind == UnfixedKind::Environment && known.reason == left.reason)
        {
            Some(known) => known.tests.append(&mut left.tests),
            None => unfixed.push(left),
        }
    }
    let polluted = mender.unsteady.polluted.iter().filter(|id| !mender.now.passes(id));
    unfixed.extend(listed(
        UnfixedKind::Flaky,
        mender.unsteady.flaky.iter(),
        "passes and fails with nothing changed",
        None,
    ));
    let hint = Some("an earlier test leaves something changed");
    unfixed.extend(listed(UnfixedKind::Flaky, polluted, "fails in the suite, and passes by itself", hint));
    unfixed.extend(not_reproduced(mender.session(), &mender.first, member));
    unfixed.extend(whole_run::failure(&mender.session().goal, &mender.suite, &mender.now, &mender.secrets)?);
    unfixed.sort_by_key(|left| left.kind);
    Ok(unfixed)
}

/// What a log names, and did not fail in the first run.
pub(super) fn not_reproduced(fix: &FixSession, first: &Snapshot, member: &RepoPath) -> Option<Unfixed> {
    let failures: BTreeSet<TestId> = first.errors.iter().chain(&fix.errors).map(goal::scope_of).collect();
    let is_green = |id: &&TestId| !failures.iter().any(|scope| scope.is_within(id) || id.is_within(scope));
    let named = fix.goal.tests.iter().filter(|id| fix.goal.is_from_log && goal::path_of(id).is_within(member));
    let hint =
        "it is flaky, mended already, or fails only where the log was written; --python names another interpreter";
    listed(UnfixedKind::NotReproduced, named.filter(is_green), "fails in the log, but not here", Some(hint))
}

fn listed<'a>(
    kind: UnfixedKind,
    tests: impl Iterator<Item = &'a TestId>,
    reason: &str,
    hint: Option<&str>,
) -> Option<Unfixed> {
    let (tests, hint): (Vec<TestId>, _) = (tests.cloned().collect(), hint.map(str::to_owned));
    (!tests.is_empty()).then(|| Unfixed { kind, tests, reason: reason.to_owned(), hint, suspects: Vec::new() })
}

fn of_group(mender: &mut RepairSession, group: &Group) -> Result<Unfixed, Error> {
    let tests = group.tests().into_iter().cloned().collect();
    let plain =
        Unfixed { kind: UnfixedKind::NotFixed, tests, reason: group.first().summary(), hint: None, suspects: vec![] };
    if let Some(Lack { reason, hint, .. }) = mender.lack(group) {
        return Ok(Unfixed { kind: UnfixedKind::Environment, reason, hint: Some(hint), ..plain });
    }
    let goal = &mender.session().goal;
    if !goal.accepts_new_behavior && goal.side != Some(Side::Source) && mender.job.ports.proposer.is_some() {
        let repair = new_expectations(&group.borrowed(), &mender.code);
        repair.map(|repair| mender.try_out(group, repair, rules::PROPOSER)).transpose()?;
    }
    // One change often breaks several tests, though a guess was made for only one.
    if mender.culprits.values().any(Option::is_some) && !mender.time_left().is_zero() {
        intent::look_for_culprit(mender, group)?;
    }
    let suspects = search::suspects(mender, group)?.into_iter().take(MAX_SUSPECTS).map(|own| own.place).collect();
    let cause = mender.secrets.redact(&group.cause);
    let attempts: Vec<&FixAttempt> = mender.session().attempts.iter().filter(|own| own.cause == cause).collect();
    // That a new value failed says little, but why one may not be taken does.
    let last = attempts.iter().rfind(|attempt| match attempt.outcome {
        AttemptOutcome::Accepted { .. } => false,
        AttemptOutcome::Refused(_) => true,
        _ => attempt.changes.kind != RepairKind::NewBehavior,
    });
    let refusal = last.map(|attempt| {
        format!("the last attempt, by {}, {}", attempt.proposer, attempt.outcome).replace(", refused", ", was refused")
    });
    let held = attempts.iter().rfind(|attempt| attempt.outcome == AttemptOutcome::Held);
    if let Some(culprit) = mender.culprit(group) {
        let update = if held.is_some() { "run with --accept-new-behavior" } else { "update the test" };
        let hint = format!("if that change is meant, {update}; if it is a mistake, put the old code back");
        let reason = format!("{}\n{}", plain.reason, intent::described(culprit));
        return Ok(Unfixed { kind: UnfixedKind::Review, reason, hint: Some(hint), ..plain });
    }
    Ok(match (held, group.first().details.name.as_str()) {
        (Some(held), _) => {
            let values: Vec<String> = held.new_values.iter().map(ToString::to_string).collect();
            let reason = if values.is_empty() { held.changes.explanation.clone() } else { values.join("\n") };
            let hint = Some("if the code is right, run with --accept-new-behavior".to_owned());
            Unfixed { kind: UnfixedKind::Review, reason, hint, suspects, ..plain }
        }
        (None, HANG) => {
            let place = group.first().details.frames.last().map(|at| format!(", at {}:{}", at.path, at.line));
            let hint = Some("if it is only slow, raise --budget: a test may take a quarter of it".to_owned());
            Unfixed { reason: format!("it hangs{}", place.unwrap_or_default()), hint, suspects, ..plain }
        }
        (None, CRASH) => Unfixed { reason: group.first().details.message.clone(), ..plain },
        (None, _) => Unfixed { hint: refusal, suspects, ..plain },
    })
}
