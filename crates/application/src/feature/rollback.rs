//! Rolls tasks back, the newest first. Each task's rollback commands run before its files are restored.

use testcraft_feature::{
    Command, Finding, RollbackDecision, RollbackEvidence, RollbackReason, Severity, Task, TaskState,
};

use super::run::PlanRun;
use crate::{Error, Session, SessionState};

impl PlanRun<'_> {
    pub(super) fn roll_back(self, reason: RollbackReason) -> Result<Session, Error> {
        let id = self.session.id;
        self.take_all_back(reason).map_err(|error| match error {
            Error::PlanInterrupted(_) => error,
            cause => Error::PlanStuck(id, Box::new(cause)),
        })
    }

    fn take_all_back(mut self, reason: RollbackReason) -> Result<Session, Error> {
        // The Ctrl-C that stopped the plan must not stop its rollback. A second one does.
        self.ports.cancel.withdraw();
        (self.session.state, self.progress.rollback_reason) = (SessionState::Unfinished, Some(reason));
        self.save()?;
        self.undo_log.stop_watching()?;
        for step in (0..self.progress.steps.len()).rev() {
            self.take_back(step)?;
        }
        if let Some(now) = self.database_if(self.progress.database_before.is_some()) {
            let left = self.progress.left_in(&now).into_iter();
            self.progress.remains.extend(left.map(|what| Finding::new(Severity::Critical, "", "database", what)));
        }
        self.finish(if reason == RollbackReason::Undo { SessionState::Undone } else { SessionState::RolledBack })
    }

    /// Takes back the half of a task that a kill left, and goes on from that task's start.
    pub(super) fn start_over(mut self, step: usize) -> Result<Session, Error> {
        self.take_back(step)?;
        let task = self.progress.steps[step].task.clone();
        let of_that_attempt = |finding: &Finding| {
            finding.task == task && [Finding::CHECK_FAILED, "command_failed"].contains(&finding.kind.as_str())
        };
        self.progress.findings.retain(|finding| !of_that_attempt(finding));
        // What could not be restored is only a warning here, since the task is about to run again.
        let remains = self.progress.remains.drain(..).map(|left| Finding { severity: Severity::Warning, ..left });
        self.progress.findings.extend(remains);
        self.progress.spared.clear();
        self.forward()
    }

    fn take_back(&mut self, step: usize) -> Result<(), Error> {
        let record = &self.progress.steps[step];
        let task = self.progress.plan.tasks.iter().find(|task| task.id == record.task).cloned();
        let Some(task) = task.filter(|_| record.state != TaskState::TakenBack) else { return Ok(()) };
        self.say(format!("taking back {}: {}", task.id, task.title));
        if record.has_acted(&task.commands) && record.rollback.done < task.rollback.commands.len() {
            match self.watch_rollback(step, &task) {
                Err(Error::Interrupted) => {
                    return self.undo_log.stop_watching().and(Err(Error::PlanInterrupted(self.session.id)));
                }
                // The task's files stay until its rollback commands have run, since those may need them.
                other => other?,
            }
        }
        for failure in self.undo_log.restore(step, &self.progress.spared)? {
            self.remain(&task, "file", failure);
        }
        self.progress.steps[step].state = TaskState::TakenBack;
        self.save()
    }

    fn watch_rollback(&mut self, step: usize, task: &Task) -> Result<(), Error> {
        self.undo_log.watch(step, true)?;
        self.run_rollback(step, task)?;
        self.undo_log.stop_watching()
    }

    fn run_rollback(&mut self, step: usize, task: &Task) -> Result<(), Error> {
        let (commands, first) = (&task.rollback.commands, self.progress.steps[step].rollback.done);
        // The rollback's conditions describe the state before its first command.
        for condition in task.rollback.when.iter().filter(|_| first == 0) {
            let Some(failure) = self.checker().check(condition)? else { continue };
            let why = format!("it is unknown whether {condition}: {}", failure.evidence.join(" "));
            commands.iter().filter(|_| !failure.is_measured).for_each(|command| self.withhold(task, command, &why));
            return Ok(());
        }
        for (index, command) in commands.iter().enumerate().skip(first) {
            let database = self.database_if(command.is_a_migration() || task.steps_back_by(command));
            let files = task.steps_back_by(command).then(|| self.migration_files()).transpose()?;
            let now = RollbackEvidence {
                database: database.as_ref(),
                migration_files: files.as_deref(),
                is_vouched_for: !task.rollback.when.is_empty(),
            };
            match self.progress.steps[step].rollback_decision(task, index, now) {
                RollbackDecision::NothingToTakeBack => tracing::info!("`{command}` has nothing to take back"),
                RollbackDecision::Unsafe(why) => self.withhold(task, command, why),
                RollbackDecision::Run => {
                    self.progress.steps[step].rollback.begun = index + 1;
                    self.save()?;
                    if let Some(failure) = self.checker().run(command)?.filter(|_| !command.continue_on_error) {
                        self.progress.remains.push(failure.finding(Severity::Critical, task, "rollback_failed"));
                    }
                }
            }
            self.progress.steps[step].rollback.done = index + 1;
            self.save()?;
        }
        Ok(())
    }

    fn withhold(&mut self, task: &Task, command: &Command, why: &str) {
        self.remain(task, "rollback_withheld", format!("`{command}` was not run, since {why}"));
    }

    fn remain(&mut self, task: &Task, kind: &'static str, message: String) {
        self.progress.remains.push(Finding::new(Severity::Critical, &task.id, kind, message));
    }
}
