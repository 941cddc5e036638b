//! Takes tasks back, the newest first: for each, its rollback commands and then its files.

use testcraft_feature::{Command, Evidence, Finding, Need, Retreat, Severity, Task, TaskState};

use super::run::Run;
use crate::{Error, Session, SessionState};

impl Run<'_> {
    pub(super) fn retreat(self, reason: Retreat) -> Result<Session, Error> {
        let id = self.session.id;
        self.take_all_back(reason).map_err(|error| match error {
            Error::PlanInterrupted(_) => error,
            cause => Error::PlanStuck(id, Box::new(cause)),
        })
    }

    fn take_all_back(mut self, reason: Retreat) -> Result<Session, Error> {
        // The Ctrl-C that stopped the plan must not stop its rollback. A second one does.
        self.ports.cancel.withdraw();
        (self.session.state, self.progress.retreat) = (SessionState::Unfinished, Some(reason));
        self.save()?;
        self.trail.settle()?;
        for step in (0..self.progress.steps.len()).rev() {
            self.take_back(step)?;
        }
        if let Some(now) = self.database_if(self.progress.database_before.is_some()) {
            let left = self.progress.left_in(&now).into_iter();
            self.progress.remains.extend(left.map(|what| Finding::new(Severity::Critical, "", "database", what)));
        }
        self.finish(if reason == Retreat::Undo { SessionState::Undone } else { SessionState::RolledBack })
    }

    /// Takes back the half of a task that a kill left, and goes on from that task's start.
    pub(super) fn start_over(mut self, step: usize) -> Result<Session, Error> {
        self.take_back(step)?;
        let task = self.progress.steps[step].task.clone();
        let of_that_attempt =
            |own: &Finding| own.task == task && [Finding::CHECK_FAILED, "command_failed"].contains(&own.kind.as_str());
        self.progress.findings.retain(|finding| !of_that_attempt(finding));
        // The task is about to be done again, which is what its commands must now stand.
        let remains = self.progress.remains.drain(..).map(|left| Finding { severity: Severity::Warning, ..left });
        self.progress.findings.extend(remains);
        self.progress.spared.clear();
        self.forward()
    }

    fn take_back(&mut self, step: usize) -> Result<(), Error> {
        let own = &self.progress.steps[step];
        let task = self.progress.plan.tasks.iter().find(|task| task.id == own.task).cloned();
        let Some(task) = task.filter(|_| own.state != TaskState::TakenBack) else { return Ok(()) };
        self.say(format!("taking back {}: {}", task.id, task.title));
        if own.has_acted(&task.commands) && own.rollback.done < task.rollback.commands.len() {
            match self.roll_back(step, &task) {
                Err(Error::Interrupted) => {
                    return self.trail.settle().and(Err(Error::PlanInterrupted(self.session.id)));
                }
                // Its files stay until it has run, since it may need them.
                other => other?,
            }
        }
        for failure in self.trail.restore(step, &self.progress.spared)? {
            self.remain(&task, "file", failure);
        }
        self.progress.steps[step].state = TaskState::TakenBack;
        self.save()
    }

    fn roll_back(&mut self, step: usize, task: &Task) -> Result<(), Error> {
        self.trail.watch(step, true)?;
        self.run_rollback(step, task)?;
        self.trail.settle()
    }

    fn run_rollback(&mut self, step: usize, task: &Task) -> Result<(), Error> {
        let (commands, first) = (&task.rollback.commands, self.progress.steps[step].rollback.done);
        // Its conditions describe the state before the first of its commands.
        for condition in task.rollback.when.iter().filter(|_| first == 0) {
            let Some(failure) = self.prober().check(condition)? else { continue };
            let why = format!("it is unknown whether {condition}: {}", failure.evidence.join(" "));
            commands.iter().filter(|_| !failure.is_measured).for_each(|command| self.withhold(task, command, &why));
            return Ok(());
        }
        for (index, command) in commands.iter().enumerate().skip(first) {
            let database = self.database_if(command.is_a_migration() || task.steps_back_by(command));
            let files = task.steps_back_by(command).then(|| self.migration_files()).transpose()?;
            let now = Evidence {
                database: database.as_ref(),
                migration_files: files.as_deref(),
                is_vouched_for: !task.rollback.when.is_empty(),
            };
            match self.progress.steps[step].need_for(task, index, now) {
                Need::NothingToTakeBack => tracing::info!("`{command}` has nothing to take back"),
                Need::Unsafe(why) => self.withhold(task, command, why),
                Need::Run => {
                    self.progress.steps[step].rollback.begun = index + 1;
                    self.save()?;
                    if let Some(failure) = self.prober().run(command)?.filter(|_| !command.continue_on_error) {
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
