//! Judges a person's edit of a pending repair by the same gates as any other proposal.

use testcraft_application::Error;
use testcraft_domain::{AttemptOutcome, CodeChanges, FixGoal, FixSession, Handover, Patch, RepairKind};

use super::record::Record;
use super::session::RepairSession;
use super::triage::Group;
use super::{FixRequest, Job, goal};
use crate::PythonPorts;

pub(super) const PROPOSER: &str = "review";

/// Returns a session whose only attempt is `patch`, and the objections to it. Nothing is stored.
pub(crate) fn judge_edit(
    ports: &PythonPorts,
    earlier: &FixSession,
    patch: &Patch,
    request: &FixRequest,
) -> Result<(FixSession, Vec<String>), Error> {
    let index = ports.parser.index(ports)?;
    let job = Job { ports, index: &index, request, llm: None };
    let mut record = Record::new(ports, FixGoal { handover: Handover::Pending, ..earlier.goal.clone() }, true);
    for member in goal::members(ports, &earlier.goal, &index) {
        let (suite, first) = super::Suite::start(job, &member, &record.fix)?;
        if record.fix.repairs().next().is_some() || !first.errors.iter().any(|error| goal::wants(&earlier.goal, error))
        {
            continue;
        }
        let mut session = RepairSession::new(job, suite, first, &mut record)?;
        let all = Group::joined(&session.groups());
        let changes = CodeChanges::new(RepairKind::Authored, "your edit", patch.clone());
        if !all.errors.is_empty()
            && let Some(passing) = session.try_out(&all, changes, (PROPOSER, None))?
        {
            session.accept(passing)?;
        }
    }
    let objections = objections(&record.fix, earlier);
    Ok((record.fix, objections))
}

fn objections(fix: &FixSession, earlier: &FixSession) -> Vec<String> {
    let Some(attempt) = fix.attempts.last() else { return vec!["no test fails without it any more".to_owned()] };
    match &attempt.outcome {
        AttemptOutcome::Accepted { gained: 0 } => vec!["it makes no test pass".to_owned()],
        AttemptOutcome::Accepted { gained } if *gained < earlier.gained() => {
            vec![format!("it makes {gained} of the failing tests pass, and before the edit {}", earlier.gained())]
        }
        AttemptOutcome::Accepted { .. } => Vec::new(),
        AttemptOutcome::Held => attempt.new_values.iter().map(|value| format!("it changes a value: {value}")).collect(),
        AttemptOutcome::Refused(reason) | AttemptOutcome::Failed(reason) => vec![reason.clone()],
    }
}
