//! Updates the tests that an intended change has outdated, once the user has agreed to that.

use testcraft_application::{Error, RunRequest};
use testcraft_domain::text::decode_exact;
use testcraft_domain::{CodeChanges, FileChange, Patch, RepairKind};
use testcraft_repair::{is_about_a_snapshot, is_snapshot, new_expectations};

use super::session::RepairSession;
use super::suite::only;
use super::triage::Group;
use super::{own_tests, rules};

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    let is_wanted = session.fix().goal.accepts_new_behavior && session.job.ports.engine.is_some();
    while let Some(group) = { session.open_to(RepairKind::NewBehavior).next().filter(|_| is_wanted) } {
        let repairs = proposals(session, &group)?;
        if rules::accept_best(session, &group, RepairKind::NewBehavior, repairs)?
            || own_tests::record_again(session, &group)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The ways to update the group's tests, likeliest first.
pub(super) fn proposals(session: &RepairSession, group: &Group) -> Result<Vec<CodeChanges>, Error> {
    let written = new_expectations(&group.borrowed(), &session.code);
    Ok(if written.is_empty() { Vec::from_iter(new_snapshots(session, group)?) } else { written })
}

/// Has the plugin write the failing tests' snapshots anew, in a copy of its own.
fn new_snapshots(session: &RepairSession, group: &Group) -> Result<Option<CodeChanges>, Error> {
    if !is_about_a_snapshot(group.first(), &session.code) || session.time_left().is_zero() {
        return Ok(None);
    }
    let copy = session.suite.fresh_copy(&session.fix().patch())?;
    session.suite.run_at(&copy, RunRequest { updates_snapshots: true, ..only(group.tests()) })?;
    let mut changes = Vec::new();
    // A plugin deletes the snapshots of tests that it has not seen.
    for (path, after) in
        copy.scratch.differences()?.into_iter().filter(|(path, text)| is_snapshot(path) && text.is_some())
    {
        let before = match session.code.files.get(&path) {
            Some(repaired) => Some(repaired.clone()),
            None => session.job.ports.workspace.read(&path)?.and_then(decode_exact),
        };
        changes.extend((before != after).then_some(FileChange { path, before, after }));
    }
    let patch = Patch { changes };
    let explanation = format!("the snapshots in {} are written anew", patch.in_words());
    Ok((!patch.is_empty()).then(|| CodeChanges::new(RepairKind::NewBehavior, explanation, patch)))
}
