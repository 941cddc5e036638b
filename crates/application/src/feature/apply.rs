//! Checks a plan, asks for approval and runs it as a session, which can later be resumed or undone.

use std::collections::BTreeSet;
use std::time::SystemTime;

use testcraft_domain::{PatchRefusal, RepoPath, SessionId, Standing};
use testcraft_feature::{Plan, Progress, RollbackReason, TaskState};

use super::run::PlanRun;
use super::{Checked, PlanPorts, check};
use crate::pipeline::applier::Applier;
use crate::{Error, Ports, Session, SessionState, history};

const COMMAND: &str = "feature apply";

/// The flags of `feature apply`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyRequest {
    pub allows_data_loss: bool,
    pub is_dry_run: bool,
}

/// The result of `feature apply`.
pub struct Applied<'a> {
    pub checked: Checked<'a>,
    pub outcome: Outcome,
}

/// What became of a plan.
pub enum Outcome {
    Blocked,
    Previewed,
    Refused,
    /// It has a session, which is pending, applied or rolled back.
    Recorded(Box<Session>),
}

pub fn apply<'a>(
    ports: &Ports,
    plan_ports: PlanPorts,
    plan: &'a Plan,
    request: ApplyRequest,
) -> Result<Applied<'a>, Error> {
    offer(ports, plan_ports, plan, None, request)
}

/// `pending` is the session that holds the plan already.
fn offer<'a>(
    ports: &Ports,
    plan_ports: PlanPorts,
    plan: &'a Plan,
    pending: Option<SessionId>,
    request: ApplyRequest,
) -> Result<Applied<'a>, Error> {
    refuse_if_under_way(ports, plan)?;
    let checked = check(ports, plan)?;
    if checked.is_blocked() || request.is_dry_run {
        let outcome = if checked.is_blocked() { Outcome::Blocked } else { Outcome::Previewed };
        return Ok(Applied { checked, outcome });
    }
    refuse_without_database(plan_ports, plan)?;
    let answer = if does_anything(plan) { plan_ports.approver.approves_feature(&checked) } else { Some(true) };
    ports.stop_if_cancelled()?;
    if answer == Some(false) {
        return Ok(Applied { checked, outcome: Outcome::Refused });
    }
    let _lock = answer.map(|_| plan_ports.undo_logs.lock()).transpose()?;
    let mut session = Session {
        id: 0,
        created: SystemTime::now(),
        command: COMMAND.into(),
        state: SessionState::Pending,
        standing: Standing::Unverified,
        patch: checked.patch(),
        new_folders: Vec::new(),
        gate_reports: Vec::new(),
        fix: None,
        feature: Some(Box::new(Progress::new(plan.clone(), checked.report.findings.clone()))),
    };
    let holds_it = |other: &Session| other.state == SessionState::Pending && other.plan() == Some(plan);
    session.id = match (ports.sessions.all()?.into_iter().find(holds_it), pending) {
        (_, Some(id)) => history::open_session(Applier::new(ports), Some(id))?.id,
        (Some(waiting), None) => waiting.id,
        (None, None) => ports.sessions.add(&session)?,
    };
    if answer.is_some() {
        session = PlanRun::open(ports, plan_ports, session, request)?.forward()?;
    }
    Ok(Applied { checked, outcome: Outcome::Recorded(Box::new(session)) })
}

/// Asks about a pending plan. A plan that was cut short goes on running, or goes on rolling back.
pub fn resume<'a>(
    ports: &Ports,
    plan_ports: PlanPorts,
    session: &'a Session,
    request: ApplyRequest,
) -> Result<(Option<Checked<'a>>, Outcome), Error> {
    let plan = session.plan().ok_or(Error::NothingTo("resume"))?;
    if session.state == SessionState::Pending {
        return offer(ports, plan_ports, plan, Some(session.id), request)
            .map(|applied| (Some(applied.checked), applied.outcome));
    }
    let _lock = plan_ports.undo_logs.lock()?;
    let session = history::open_session(Applier::new(ports), Some(session.id))?;
    let mut run = PlanRun::open(ports, plan_ports, session, request)?;
    let begun = run.progress.steps.iter().position(|step| step.state != TaskState::Done);
    let first_to_take_back = if run.progress.rollback_reason.is_some() { Some(0) } else { begun };
    if let Some(first) = first_to_take_back {
        spare_later_edits(&mut run, first)?;
        refuse_if_migrated_since(&run, first)?;
    }
    if run.progress.database_before.is_some() {
        run.require_database()?;
    }
    let session = match (run.progress.rollback_reason, begun) {
        _ if request.is_dry_run => run.into_session(),
        (Some(reason), _) => run.roll_back(reason)?,
        (None, Some(step)) => run.start_over(step)?,
        (None, None) => run.forward()?,
    };
    Ok((None, Outcome::Recorded(Box::new(session))))
}

/// Takes back a plan that was applied, in whole or in part.
pub fn undo(ports: &Ports, plan_ports: PlanPorts, id: SessionId, is_dry_run: bool) -> Result<Session, Error> {
    let _lock = plan_ports.undo_logs.lock()?;
    // The session is read again, now that no other run can change it.
    let session = history::to_undo(Applier::new(ports), Some(id))?;
    let mut run = PlanRun::open(ports, plan_ports, session, ApplyRequest::default())?;
    spare_later_edits(&mut run, 0)?;
    refuse_if_migrated_since(&run, 0)?;
    if is_dry_run { Ok(run.into_session()) } else { run.roll_back(RollbackReason::Undo) }
}

fn refuse_if_migrated_since(run: &PlanRun, first_step: usize) -> Result<(), Error> {
    let has_migrated = run.progress.steps.iter().skip(first_step).any(|step| step.database_before.is_some());
    if has_migrated && run.require_database()?.is_some_and(|now| run.progress.is_overtaken(&now)) {
        return Err(Error::MigratedSince(run.session.id));
    }
    Ok(())
}

/// Refuses if a file that the plan names has been edited since. Other edited files are left as they are.
fn spare_later_edits(run: &mut PlanRun, first_step: usize) -> Result<(), Error> {
    let edited = run.undo_log.edited_since(first_step)?;
    let is_edited = |path: &&RepoPath| edited.iter().any(|name| name == path.as_str());
    let begun = |id: &str| run.progress.steps.iter().skip(first_step).any(|step| step.task == id);
    let tasks = run.progress.plan.tasks.iter().filter(|task| begun(&task.id));
    if let Some(path) = tasks.flat_map(|task| task.files.paths()).find(is_edited) {
        return Err(PatchRefusal::Stale(path.clone()).into());
    }
    // A rollback that was cut short has recorded the files that it spared as its own work.
    run.progress.spared = Vec::from_iter(run.progress.spared.drain(..).chain(edited).collect::<BTreeSet<_>>());
    Ok(())
}

fn does_anything(plan: &Plan) -> bool {
    plan.tasks.iter().any(|task| task.files.paths().count() + task.all_commands().count() + task.checks().count() > 0)
}

fn refuse_if_under_way(ports: &Ports, plan: &Plan) -> Result<(), Error> {
    let paths: BTreeSet<&RepoPath> = plan.paths().collect();
    let overlaps = |other: &Plan| other == plan || other.paths().any(|path| paths.contains(path));
    let is_in_the_way =
        |session: &Session| session.state == SessionState::Unfinished && session.plan().is_some_and(overlaps);
    let blocking = ports.sessions.all()?.into_iter().find(is_in_the_way);
    blocking.map_or(Ok(()), |session| Err(Error::PlanUnfinished(session.id)))
}

/// Refuses a database address that cannot be used, unless the plan writes a `.env` that may supply it.
fn refuse_without_database(plan_ports: PlanPorts, plan: &Plan) -> Result<(), Error> {
    let expected = plan.tasks.iter().flat_map(|task| task.all_commands()).flat_map(|command| &command.expected_files);
    let mut written = plan.paths().chain(expected);
    match plan.database().and_then(|database| plan_ports.executor.address_problem(database)) {
        Some(problem) if !written.any(|path| path.name() == ".env") => Err(Error::NoDatabase(problem)),
        _ => Ok(()),
    }
}
