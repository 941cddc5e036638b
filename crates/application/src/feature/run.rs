//! Runs a plan task by task. Each step is stored before it is taken, so that a kill loses none.

use testcraft_domain::{Change, Event, digest};
use testcraft_feature::{
    Check, Command, DatabaseState, Finding, Plan, Progress, RollbackReason, Severity, Task, TaskRun, TaskState,
    is_migration_file, simulate_task,
};

use super::checker::{Checker, Failure};
use super::{ApplyRequest, ExecutorError, PlanPorts, UndoLog, check};
use crate::pipeline::applier::Applier;
use crate::{Error, Ports, Session, SessionState};

const UNSEEN_DATABASE: &str = "database_unseen";

/// One session of `feature apply` while it runs or rolls back.
pub(super) struct PlanRun<'a> {
    pub(super) ports: &'a Ports<'a>,
    plan_ports: PlanPorts<'a>,
    allows_data_loss: bool,
    pub(super) session: Session,
    pub(super) progress: Progress,
    pub(super) undo_log: Box<dyn UndoLog>,
}

/// Why a task stops.
pub(super) enum Stop {
    Failed(Box<Finding>, RollbackReason),
    Error(Error),
}

impl<'a> PlanRun<'a> {
    pub(super) fn open(
        ports: &'a Ports<'a>,
        plan_ports: PlanPorts<'a>,
        mut session: Session,
        request: ApplyRequest,
    ) -> Result<Self, Error> {
        let progress = *session.feature.take().ok_or(Error::NoSuchSession(session.id))?;
        let undo_log = plan_ports.undo_logs.open(session.id, &progress.plan, session.state == SessionState::Pending)?;
        Ok(Self { ports, plan_ports, allows_data_loss: request.allows_data_loss, session, progress, undo_log })
    }

    /// Runs the tasks that are not done. Ends with all of them applied, or none.
    pub(super) fn forward(mut self) -> Result<Session, Error> {
        let plan = self.progress.plan.clone();
        let tasks = plan.ordered()?;
        let done = self.progress.steps.iter().take_while(|step| step.state == TaskState::Done).count();
        if std::mem::replace(&mut self.session.state, SessionState::Unfinished) == SessionState::Pending {
            self.save().map_err(|error| Error::StillPending(self.session.id, Box::new(error)))?;
        }
        for (step, task) in tasks.iter().enumerate().skip(done) {
            self.say(format!("[{}/{}] {}: {}", step + 1, tasks.len(), task.id, task.title));
            let blocker = |kind, message| Finding::new(Severity::Blocker, &task.id, kind, message);
            let (finding, reason) = match self.task(step, task) {
                Ok(()) => continue,
                Err(Stop::Failed(finding, reason)) => (*finding, reason),
                Err(Stop::Error(Error::Interrupted)) => {
                    (blocker("interrupted", "interrupted".into()), RollbackReason::Interrupted)
                }
                Err(Stop::Error(error)) => (blocker("error", error.to_string()), RollbackReason::Environment),
            };
            self.progress.findings.push(finding);
            return self.roll_back(reason);
        }
        self.progress.database_after = self.database_if(self.progress.database_before.is_some());
        let is_named = |name: &String| plan.paths().any(|path| path.as_str() == name);
        self.progress.side_effects = self.undo_log.changed().into_iter().filter(|name| !is_named(name)).collect();
        self.session.standing = Change::feature(Default::default(), self.progress.is_proven()).standing();
        self.finish(SessionState::Applied)
    }

    fn task(&mut self, step: usize, task: &Task) -> Result<(), Stop> {
        self.ports.stop_if_cancelled()?;
        let has_commands = task.all_commands().next().is_some();
        // A step that starts over keeps the first state of the database, in case its rollback left something.
        let earlier = self.progress.steps.drain(step..).next().and_then(|earlier| earlier.database_before);
        self.progress.steps.push(TaskRun { task: task.id.clone(), ..TaskRun::default() });
        self.save()?;
        self.undo_log.watch(step, has_commands)?;
        if has_commands && self.progress.database_before.is_none() {
            self.progress.database_before = self.database_if(true);
            self.save()?;
        }
        for check in &task.validation.preconditions {
            self.require(task, check, "precondition")?;
        }
        self.progress.steps[step].database_before = earlier.or_else(|| self.database_before(task));
        self.progress.steps[step].has_written = true;
        self.save()?;
        // Commands may have changed the files since the plan was checked.
        let simulated = simulate_task(task, &|path| check::read(self.ports, path)).map_err(|problems| {
            let messages: Vec<String> = problems.0.iter().map(|problem| problem.cause.to_string()).collect();
            let finding = Finding::new(Severity::Blocker, &task.id, "edit_failed", messages.join("; "));
            Stop::Failed(Box::new(finding), RollbackReason::Blocker)
        })?;
        self.undo_log.write(&simulated, Applier::new(self.ports))?;
        for command in &task.commands {
            self.command(step, task, command)?;
        }
        for check in task.validation.afterwards() {
            self.progress.steps[step].checks_passed += usize::from(self.require(task, check, "check")?);
        }
        self.ports.stop_if_cancelled()?;
        self.undo_log.stop_watching()?;
        self.progress.steps[step].state = TaskState::Done;
        Ok(self.save()?)
    }

    fn command(&mut self, step: usize, task: &Task, command: &Command) -> Result<(), Stop> {
        let may_migrate = command.is_a_migration() || !task.commands.iter().any(Command::is_a_migration);
        let record = &mut self.progress.steps[step];
        record.commands.begun += 1;
        record.database_after.take_if(|_| may_migrate);
        self.save()?;
        let failure = self.checker().run(command)?;
        if task.unmigrates() {
            self.progress.steps[step].database_after = self.database_if(true);
            self.progress.steps[step].migration_files = Some(self.migration_files()?);
        }
        match failure {
            None => {
                let count = &mut self.progress.steps[step].commands;
                count.done += usize::from(count.done + 1 == count.begun);
            }
            Some(failure) => {
                let severity = if command.continue_on_error { Severity::Warning } else { Severity::Blocker };
                self.report(failure.finding(severity, task, "command_failed"), failure.is_environmental)?;
            }
        }
        Ok(self.save()?)
    }

    /// Makes the check, and if it fails tries its repair. Says whether it holds in the end.
    fn require(&mut self, task: &Task, check: &Check, what: &str) -> Result<bool, Stop> {
        let Some(mut failure) = self.checker().check(check)? else { return Ok(true) };
        let mut hint = None;
        // A check that could not be made is no reason to repair anything.
        if let Some(repair) = check.repair.as_ref().filter(|_| failure.is_measured) {
            let destroys = repair.needs_consent();
            if destroys && !self.allows_data_loss && !self.plan_ports.approver.allows_data_loss(task, check) {
                self.ports.stop_if_cancelled()?;
                hint = Some("its repair may destroy data, and was not run; --allow-data-loss lets it".to_owned());
            } else {
                let Some(after) = self.repair(task, check, &repair.commands, destroys)? else { return Ok(true) };
                failure = after;
            }
        }
        let verb = if failure.is_measured { "failed" } else { "could not be made" };
        failure.message = match check.error_message.as_str() {
            custom if custom.is_empty() || !failure.is_measured => format!("{what} {verb}: {check}"),
            custom => format!("{custom} ({what} {verb}: {check})"),
        };
        let finding = Finding { hint, ..failure.finding(check.severity, task, Finding::CHECK_FAILED) };
        self.report(finding, failure.is_environmental).map(|()| false)
    }

    fn repair(
        &mut self,
        task: &Task,
        check: &Check,
        commands: &[Command],
        destroys: bool,
    ) -> Result<Option<Failure>, Stop> {
        let (kind, cost) =
            if destroys { ("data_loss", "; no rollback brings back what it destroys") } else { ("repaired", "") };
        let message = format!("a repair was run, since this did not hold: {check}{cost}");
        let evidence = commands.iter().map(|command| format!("$ {command}")).collect();
        self.progress.findings.push(Finding { evidence, ..Finding::new(Severity::Warning, &task.id, kind, message) });
        self.save()?;
        for command in commands {
            if let Some(mut failure) = self.checker().run(command)?.filter(|_| !command.continue_on_error) {
                failure.evidence.insert(0, format!("its repair failed too: {}", failure.message));
                return Ok(Some(failure));
            }
        }
        Ok(self.checker().check(check)?)
    }

    fn report(&mut self, finding: Finding, is_environmental: bool) -> Result<(), Stop> {
        if finding.severity == Severity::Blocker {
            let reason = if is_environmental { RollbackReason::Environment } else { RollbackReason::Blocker };
            return Err(Stop::Failed(Box::new(finding), reason));
        }
        self.progress.findings.push(finding);
        Ok(())
    }

    pub(super) fn checker(&self) -> Checker<'_> {
        let database = self.progress.plan.database().unwrap_or(Plan::USUAL_DATABASE);
        let heartbeat = self.undo_log.heartbeat();
        Checker { ports: self.ports, executor: self.plan_ports.executor, database, heartbeat }
    }

    /// The database's state, or `None` if the plan neither names a database nor migrates one.
    fn database(&self) -> Option<Result<DatabaseState, ExecutorError>> {
        let plan = &self.progress.plan;
        let migrates = plan.tasks.iter().any(Task::unmigrates);
        let database = plan.database().or(migrates.then_some(Plan::USUAL_DATABASE))?;
        Some(self.plan_ports.executor.catalog(database).map(|catalog| catalog.state()))
    }

    /// The state before a task whose rollback is a migration. The user is warned once if it cannot be read.
    fn database_before(&mut self, task: &Task) -> Option<DatabaseState> {
        let why = match task.unmigrates().then(|| self.database()).flatten()? {
            Ok(state) => return Some(state),
            Err(ExecutorError::Interrupted) => return None,
            Err(ExecutorError::Broken(why) | ExecutorError::Unavailable(why)) => {
                self.plan_ports.executor.secrets().redact(&why)
            }
        };
        if self.progress.findings.iter().all(|finding| finding.kind != UNSEEN_DATABASE) {
            let message = format!("no database could be inspected, so a rollback is not checked against one: {why}");
            let hint = Some("name it as the plan's `database`, or in DATABASE_URL".to_owned());
            let finding = Finding { hint, ..Finding::new(Severity::Warning, &task.id, UNSEEN_DATABASE, message) };
            self.progress.findings.push(finding);
        }
        None
    }

    /// A digest of the names of the project's migration files.
    pub(super) fn migration_files(&self) -> Result<String, Error> {
        let files = self.ports.workspace.files()?;
        let migrations = files.iter().filter(|path| is_migration_file(path));
        Ok(digest(&migrations.map(|path| path.as_str().as_bytes()).collect::<Vec<_>>()))
    }

    pub(super) fn database_if(&self, is_wanted: bool) -> Option<DatabaseState> {
        is_wanted.then(|| self.database()?.ok()).flatten()
    }

    pub(super) fn require_database(&self) -> Result<Option<DatabaseState>, Error> {
        self.database().transpose().map_err(|error| match error {
            ExecutorError::Interrupted => Error::Interrupted,
            ExecutorError::Broken(why) | ExecutorError::Unavailable(why) => Error::NoDatabase(why),
        })
    }

    pub(super) fn say(&self, doing: String) {
        self.ports.events.emit(Event::Applying(doing));
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        self.ports.sessions.replace(&Session { feature: Some(Box::new(self.progress.clone())), ..self.session.clone() })
    }

    pub(super) fn finish(mut self, state: SessionState) -> Result<Session, Error> {
        (self.session.state, self.progress.copies) = (state, self.undo_log.close()?);
        self.save()?;
        Ok(self.into_session())
    }

    pub(super) fn into_session(self) -> Session {
        Session { feature: Some(Box::new(self.progress)), ..self.session }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
