//! How far a plan has come. This is stored with its session, so the serialised names are a format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Command, Finding, Plan, Severity, Task};

/// A plan, and everything that has happened while it ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub plan: Plan,
    /// One for each task that has begun, in the order of running.
    pub steps: Vec<TaskRun>,
    /// It is set before the first task is rolled back for good.
    #[serde(rename = "retreat")]
    pub rollback_reason: Option<RollbackReason>,
    /// What checking and running the plan have found.
    pub findings: Vec<Finding>,
    pub database_before: Option<DatabaseState>,
    pub database_after: Option<DatabaseState>,
    /// The files that commands changed, made or deleted, and that the plan does not name.
    pub side_effects: Vec<String>,
    /// What the rollback could not restore.
    pub remains: Vec<Finding>,
    /// Files that commands had changed, and that were left because somebody has changed them since.
    pub spared: Vec<String>,
    /// The folder that keeps a copy of each file that the rollback replaced or removed.
    pub copies: Option<String>,
}

/// Why a plan is rolled back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RollbackReason {
    Blocker,
    /// A check could not be made.
    Environment,
    Interrupted,
    Undo,
}

/// How far one task has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRun {
    pub task: String,
    pub state: TaskState,
    /// It got past its preconditions.
    pub has_written: bool,
    pub commands: Count,
    pub rollback: Count,
    /// How many of the checks after its commands passed.
    pub checks_passed: usize,
    /// Known only if its rollback is a migration.
    pub database_before: Option<DatabaseState>,
    /// After the last of its commands that ended. Unknown while one migrates.
    pub database_after: Option<DatabaseState>,
    /// A digest of the names of the project's migration files, for when there is no database to look at.
    pub migration_files: Option<String>,
}

/// Whether a task is under way, done or rolled back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Begun,
    Done,
    TakenBack,
}

/// How many of a list of commands have been started, and how many of the first are done without a gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub begun: usize,
    pub done: usize,
}

/// A database's schema as digests, which hold none of the user's data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatabaseState {
    /// The digest of each object, by a name such as `table users`.
    pub objects: BTreeMap<String, String>,
    /// A table records the migrations.
    pub has_ledger: bool,
    pub migrations: BTreeSet<String>,
}

/// Whether to run one command of a rollback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RollbackDecision {
    Run,
    NothingToTakeBack,
    /// It might take back what the plan never did.
    Unsafe(&'static str),
}

impl Progress {
    pub fn new(plan: Plan, findings: Vec<Finding>) -> Self {
        Self { plan, findings, ..Self::default() }
    }

    /// Every task is done, something was checked afterwards, nothing failed, and nothing is left to write.
    pub fn is_proven(&self) -> bool {
        let done = self.steps.iter().filter(|step| step.state == TaskState::Done).count();
        let is_failure =
            |finding: &Finding| finding.severity < Severity::Warning || finding.kind == Finding::CHECK_FAILED;
        let has_failure = self.findings.iter().any(is_failure);
        let is_checked = self.steps.iter().any(|step| step.checks_passed > 0);
        done == self.plan.tasks.len() && is_checked && !has_failure && self.plan.work_left().next().is_none()
    }

    /// Whether somebody has migrated the database since the plan was applied.
    pub fn is_overtaken(&self, now: &DatabaseState) -> bool {
        let steps = self.steps.iter().flat_map(|step| [&step.database_before, &step.database_after]);
        let states = steps.chain([&self.database_before, &self.database_after]).flatten();
        let known: BTreeSet<&String> = states.flat_map(|state| &state.migrations).collect();
        let last = self.steps.iter().rfind(|step| step.database_before.is_some());
        let is_known = self.database_after.is_some() || last.is_some_and(|step| step.database_after.is_some());
        is_known && now.migrations.iter().any(|row| !known.contains(row))
    }

    /// What the plan changed in the database and is not as it was.
    pub fn left_in(&self, now: &DatabaseState) -> Vec<String> {
        let Some(before) = &self.database_before else { return Vec::new() };
        let differs = |state: &DatabaseState, name: &str| state.objects.get(name) != before.objects.get(name);
        let is_ours = |name: &str| self.database_after.as_ref().is_none_or(|after| differs(after, name));
        let names: BTreeSet<&String> = before.objects.keys().chain(now.objects.keys()).collect();
        let said = |name: &String| match (before.objects.contains_key(name), now.objects.contains_key(name)) {
            (false, _) => format!("{name} is still in the database"),
            (_, false) => format!("{name} is gone from the database"),
            _ => format!("{name} is not as it was"),
        };
        let mut left: Vec<_> = names.into_iter().filter(|name| differs(now, name) && is_ours(name)).map(said).collect();
        let after = self.database_after.as_ref().unwrap_or(now);
        if after.migrations.difference(&before.migrations).any(|row| now.migrations.contains(row)) {
            left.push("the database still records a migration of the plan".into());
        }
        left
    }
}

impl TaskRun {
    /// Whether its rollback may have anything to take back. `commands` are the task's own.
    pub fn has_acted(&self, commands: &[Command]) -> bool {
        self.has_written && (commands.is_empty() || self.commands.begun > 0)
    }

    /// Decides whether a rollback command runs. It must never undo an older migration in place of the task's.
    pub fn rollback_decision(&self, task: &Task, index: usize, now: RollbackEvidence) -> RollbackDecision {
        let (commands, rollback) = (&task.commands, &task.rollback.commands);
        let Some(command) = rollback.get(index) else { return RollbackDecision::NothingToTakeBack };
        let (steps_back, dropped) = (task.steps_back_by(command), command.dropped_tables());
        if !steps_back && !command.is_a_migration() {
            return RollbackDecision::Run;
        }
        // Of several commands, none of which says what it does, any may have been the migration.
        let migration = commands.iter().position(Command::is_a_migration).unwrap_or(commands.len().saturating_sub(1));
        let is_certain = self.commands.done > migration && index >= self.rollback.begun;
        let is_dangerous = steps_back || !dropped.is_empty();
        let Some((before, database)) = self.database_before.as_ref().zip(now.database) else {
            return if now.is_vouched_for || !is_dangerous {
                RollbackDecision::Run
            } else if !is_certain {
                RollbackDecision::Unsafe("it is unknown whether the migration took place")
            } else if steps_back && self.migration_files.as_deref() != now.migration_files {
                RollbackDecision::Unsafe(
                    "the project has other migrations now, and no database says which is the latest",
                )
            } else {
                RollbackDecision::Run
            };
        };
        let is_unrecorded = (before.has_ledger || database.has_ledger) && database.migrations == before.migrations;
        let is_untouched = database.objects == before.objects && database.migrations == before.migrations;
        let is_overtaken = match &self.database_after {
            Some(after) => after.migrations != database.migrations,
            None => database.migrations.difference(&before.migrations).count() > 1,
        };
        let is_first_step_back = !rollback[..index].iter().any(Command::steps_back);
        let was_there =
            |table: &String| before.objects.keys().any(|object| object.eq_ignore_ascii_case(&format!("table {table}")));
        if is_unrecorded && steps_back || is_untouched {
            // Commands that ended well may have changed only rows, or another database.
            match (is_certain, is_dangerous) {
                (false, _) => RollbackDecision::NothingToTakeBack,
                (true, false) => RollbackDecision::Run,
                (true, true) => RollbackDecision::Unsafe("the plan's database shows no migration by this task"),
            }
        } else if dropped.iter().any(was_there) && !now.is_vouched_for {
            RollbackDecision::Unsafe("it drops a table that was there before the task")
        } else if is_overtaken && steps_back && is_first_step_back {
            RollbackDecision::Unsafe("the latest migration may not be this task's")
        } else {
            RollbackDecision::Run
        }
    }
}

/// What is known when a rollback is about to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct RollbackEvidence<'a> {
    pub database: Option<&'a DatabaseState>,
    pub migration_files: Option<&'a str>,
    /// The rollback has conditions of its own, and they hold.
    pub is_vouched_for: bool,
}
