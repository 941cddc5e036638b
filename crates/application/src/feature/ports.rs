//! The ports that only running a plan needs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_domain::{Secrets, SessionId};
use testcraft_feature::{Catalog, Check, Command, HttpCheck, Plan, SimulatedTask, Task};

use super::Checked;
use crate::Error;
use crate::pipeline::applier::Applier;

/// The ports that `apply`, `resume` and `undo` need besides the usual ones.
#[derive(Clone, Copy)]
pub struct PlanPorts<'a> {
    pub executor: &'a dyn PlanExecutor,
    pub undo_logs: &'a dyn UndoLogs,
    pub approver: &'a dyn PlanApprover,
}

/// Runs a plan's commands, sends its requests and reads its database, as the user and without a sandbox.
///
/// `heartbeat` is the file that [`UndoLog::heartbeat`] names.
#[cfg_attr(test, mockall::automock)]
pub trait PlanExecutor {
    fn run(&self, command: &Command, heartbeat: &Path) -> Result<CommandOutput, ExecutorError>;
    fn request(&self, check: &HttpCheck, heartbeat: &Path) -> Result<HttpResponse, ExecutorError>;
    /// Reads the database's schema. A SQLite file that does not exist has no tables.
    fn catalog(&self, database: &str) -> Result<Catalog, ExecutorError>;
    /// What is wrong with the database's address, as far as that shows without connecting.
    fn address_problem(&self, database: &str) -> Option<String>;
    /// The secrets that are in the environment and in `.env` now.
    fn secrets(&self) -> Secrets;
}

/// What one run of a command gave.
#[derive(Debug)]
pub struct CommandOutput {
    pub exit: CommandExit,
    /// The standard output, followed by the standard error.
    pub output: String,
    pub elapsed: Duration,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandExit {
    Status(i32),
    TimedOut,
}

/// The response to the request of an HTTP check.
#[derive(Debug)]
pub struct HttpResponse {
    pub status: u16,
    pub body: String,
    pub elapsed: Duration,
}

/// Why a command or a check has neither passed nor failed.
#[derive(Debug)]
pub enum ExecutorError {
    /// The cause is in the plan or the project, as when its server does not start.
    Broken(String),
    /// The cause is in the environment, as when the database is down.
    Unavailable(String),
    Interrupted,
}

/// Opens the undo log of each session.
pub trait UndoLogs {
    /// Keeps other plans from running until the result is dropped. Fails if one is running.
    fn lock(&self) -> Result<Box<dyn Send>, Error>;
    /// If the last run was killed while it watched a step, that step's changes are recorded first.
    fn open(&self, session: SessionId, plan: &Plan, is_new: bool) -> Result<Box<dyn UndoLog>, Error>;
}

/// Records what each step of one plan did to the files, so that it can be undone.
pub trait UndoLog {
    /// Attributes changes to this step from now on: to the files that the plan names, or to all that git does not ignore.
    fn watch(&mut self, step: usize, sees_everything: bool) -> Result<(), Error>;
    /// Has `applier` write the task's patch, and does what a patch cannot: binary files and modes.
    fn write(&mut self, edits: &SimulatedTask, applier: Applier) -> Result<(), Error>;
    /// The file that is touched while a command runs. After a kill, it shows when the command stopped.
    fn heartbeat(&self) -> PathBuf;
    /// Records the watched step's changes.
    fn stop_watching(&mut self) -> Result<(), Error>;
    /// The files that the recorded steps have changed.
    fn changed(&self) -> Vec<String>;
    /// The files that `first_step` or a later step changed, and that somebody else has changed since.
    fn edited_since(&mut self, first_step: usize) -> Result<Vec<String>, Error>;
    /// Restores the step's files, apart from `spared`. Returns a reason for each file that can never be restored.
    fn restore(&mut self, step: usize, spared: &[String]) -> Result<Vec<String>, Error>;
    /// Deletes what no `undo` will need. Returns the folder with the copies of replaced files, if there are any.
    fn close(&mut self) -> Result<Option<String>, Error>;
}

/// Asks the user whether a plan may run.
pub trait PlanApprover: Sync {
    /// Returns `None` if there is nobody to ask.
    fn approves_feature(&self, checked: &Checked) -> Option<bool>;
    /// Asks about a repair that may destroy data. Neither approving the plan nor `--yes` answers this.
    fn allows_data_loss(&self, task: &Task, check: &Check) -> bool;
}
