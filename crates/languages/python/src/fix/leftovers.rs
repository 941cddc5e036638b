//! Explains the failures that were not repaired.

use std::collections::BTreeSet;

use testcraft_application::Error;
use testcraft_domain::{
    AttemptOutcome, FixAttempt, FixSession, RepairKind, RepoPath, Side, TestId, Unfixed, UnfixedKind,
};

use super::environment::EnvironmentProblem;
use super::session::RepairSession;
use super::suite::{CRASH, HANG, Snapshot};
use super::triage::Group;
use super::{environment, goal, intent, own_tests, rules, search, updates, whole_run};

const MAX_SUSPECTS: usize = 3;

pub(super) fn of(session: &mut RepairSession, member: &RepoPath) -> Result<Vec<Unfixed>, Error> {
    let mut unfixed = Vec::new();
    for group in session.groups() {
        let mut left = of_group(session, &group)?;
        left.reason = session.secrets.redact(&left.reason);
        // One missing package can cause several different errors, which are reported together.
        let is_same = |known: &&mut Unfixed| left.kind == UnfixedKind::Environment && known.reason == left.reason;
        match unfixed.iter_mut().find(is_same) {
            Some(known) => known.tests.append(&mut left.tests),
            None => unfixed.push(left),
        }
    }
    let flaky = session.unstable.flaky.iter();
    unfixed.extend(listed(UnfixedKind::Flaky, flaky, "passes and fails with nothing changed", None));
    unfixed.extend(not_reproduced(session.fix(), &session.first, member));
    unfixed.extend(whole_run::failure(session)?);
    unfixed.sort_by_key(|left| left.kind);
    Ok(unfixed)
}

/// Reports the tests that fail in the log but did not fail in the first run.
pub(super) fn not_reproduced(fix: &FixSession, first: &Snapshot, member: &RepoPath) -> Option<Unfixed> {
    let failures: BTreeSet<TestId> = first.errors.iter().chain(&fix.errors).map(goal::scope_of).collect();
    let is_green = |id: &&TestId| !failures.iter().any(|scope| scope.is_within(id) || id.is_within(scope));
    let named = fix.goal.tests.iter().filter(|id| fix.goal.is_from_log && goal::path_of(id).is_within(member));
    let hint =
        "it is flaky, already fixed, or fails only where the log was written; --python names another interpreter";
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

fn of_group(session: &mut RepairSession, group: &Group) -> Result<Unfixed, Error> {
    let tests = group.tests().into_iter().cloned().collect();
    let plain =
        Unfixed { kind: UnfixedKind::NotFixed, tests, reason: group.first().summary(), hint: None, suspects: vec![] };
    if let Some(EnvironmentProblem { reason, hint, .. }) = environment::problem_of(session, group) {
        return Ok(Unfixed { kind: UnfixedKind::Environment, reason, hint: Some(hint), ..plain });
    }
    if let Some(polluter) = group.errors.iter().find_map(|error| session.unstable.polluted.get(&error.id)) {
        let (after, hint) = match polluter {
            Some(test) => {
                (format!("after {test}"), "that test leaves something changed; have it, or a fixture, put that back")
            }
            None => (
                "in the whole suite".to_owned(),
                "earlier tests, or the import of their files, leave something changed",
            ),
        };
        let reason = format!("{}\nit fails {after}, and passes by itself", plain.reason);
        return Ok(Unfixed { reason, hint: Some(hint.to_owned()), ..plain });
    }
    let (goal, mut update) = (&session.fix().goal, None);
    if !goal.accepts_new_behavior && goal.side != Some(Side::Source) && session.job.ports.engine.is_some() {
        let repair = updates::proposals(session, group)?.into_iter().next();
        update = repair.as_ref().map(|repair| repair.patch.clone());
        repair.map(|repair| session.try_out(group, repair, rules::PROPOSER)).transpose()?;
    }
    // One change often breaks several groups, so look for it even where no repair was guessed.
    if session.culprits.values().any(Option::is_some) && !session.time_left().is_zero() {
        intent::look_for_culprit(session, group)?;
    }
    let suspects =
        search::suspects(session, group)?.into_iter().take(MAX_SUSPECTS).map(|suspect| suspect.place).collect();
    let cause = session.secrets.redact(&group.cause);
    // One update may serve several causes, and is recorded only for the first.
    let is_for_it = |attempt: &&FixAttempt| attempt.cause == cause || update.as_ref() == Some(&attempt.changes.patch);
    let attempts: Vec<&FixAttempt> = session.fix().attempts.iter().filter(is_for_it).collect();
    // A failed attempt at a new expected value is not worth reporting, but a refused one is.
    let last = attempts.iter().rfind(|attempt| match attempt.outcome {
        AttemptOutcome::Accepted { .. } => false,
        AttemptOutcome::Refused(_) => true,
        _ => attempt.changes.kind != RepairKind::NewBehavior,
    });
    let refusal = last.map(|attempt| {
        format!("the last attempt, by {}, {}", attempt.proposer, attempt.outcome).replace(", refused", ", was refused")
    });
    let held = attempts.iter().rfind(|attempt| attempt.outcome == AttemptOutcome::Held);
    if let Some(culprit) = session.culprit(group) {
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
        (None, _) if !session.fix().goal.accepts_new_behavior && own_tests::recordable(session, group).is_some() => {
            let hint = Some(
                "testcraft wrote this test; if the code is right, --accept-new-behavior records it again".to_owned(),
            );
            Unfixed { kind: UnfixedKind::Review, hint, suspects, ..plain }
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
