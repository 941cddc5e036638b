//! Repeats the proven rules where no test runs, and marks every such place.

use std::collections::BTreeSet;

use testcraft_application::{Error, RunRequest};
use testcraft_domain::{FixAttempt, Place, RepairKind, UNTESTED_CAUSE};
use testcraft_repair::{untested_places, untested_repairs};

use super::rules::PROPOSER;
use super::session::RepairSession;
use super::triage::Group;

/// Runs the suite once more, with its lines traced, if a rule has changed the source.
pub(super) fn repair_and_mark(session: &mut RepairSession) -> Result<(), Error> {
    let is_rule = |attempt: &FixAttempt| {
        attempt.is_accepted() && matches!(attempt.changes.kind, RepairKind::Deprecation | RepairKind::StaleReference)
    };
    // While a file cannot be imported, nobody knows what its tests would run.
    if !session.own_attempts().iter().any(|attempt| is_rule(attempt) && attempt.changes_source)
        || !session.now.errors.iter().all(|error| error.is_of_one_test())
    {
        return Ok(());
    }
    let before = session.code_before(0);
    let mut ran = lines_that_run(session)?;
    let rules = session.own_attempts().iter().filter(|attempt| is_rule(attempt));
    let (applied, mut tried) =
        (Vec::from_iter(rules.map(|attempt| attempt.changes.explanation.clone())), BTreeSet::new());
    while !session.time_left().is_zero() {
        let mut repairs = untested_repairs(&before, &session.code, &applied, &|place| ran.contains(place)).into_iter();
        // Each rule gets one turn, since its replacement may match its pattern again.
        let Some(repair) = repairs.find(|repair| tried.insert(repair.explanation.clone())) else { break };
        let nothing = Group { cause: UNTESTED_CAUSE.to_owned(), errors: Vec::new() };
        let Some(passing) = session.try_out(&nothing, repair, PROPOSER)? else { continue };
        session.accept(passing)?;
        ran = lines_that_run(session)?;
    }
    let code = session.code.clone();
    for attempt in session.own_attempts_mut().iter_mut().filter(|attempt| is_rule(attempt)) {
        attempt.untested = untested_places(&attempt.changes.patch, &code, &|place| ran.contains(place));
    }
    Ok(())
}

fn lines_that_run(session: &RepairSession) -> Result<BTreeSet<Place>, Error> {
    session.say("finding the repaired lines that no test runs".to_owned());
    let traced = session.suite.run(RunRequest { traces_lines: true, ..RunRequest::default() })?;
    Ok(traced.lines.iter().map(|line| line.place.clone()).collect())
}
