//! What running a plan needs beyond the usual ports.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_domain::{Secrets, SessionId};
use testcraft_feature::{Catalog, Check, Command, HttpCheck, Plan, Played, Task};

use super::Checked;
use crate::Error;

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub machine: &'a dyn Machine,
    pub trails: &'a dyn UndoLogs,
    pub overseer: &'a dyn PlanApprover,
}

/// The user's shell, servers and databases, without a sandbox. `pulse` is the trail's.
pub trait Machine {
    fn run(&self, command: &Command, pulse: &Path) -> Result<Ran, Unmeasured>;
    fn request(&self, check: &HttpCheck, pulse: &Path) -> Result<Answer, Unmeasured>;
    /// Only reads. A SQLite file that does not exist has no tables.
    fn catalog(&self, database: &str) -> Result<Catalog, Unmeasured>;
    /// Why the address is of no use, as far as that shows without connecting.
    fn fault_in(&self, database: &str) -> Option<String>;
    /// Those in the environment and in `.env`, as they are now.
    fn secrets(&self) -> Secrets;
}

#[derive(Debug)]
pub struct Ran {
    pub ended: Ended,
    pub output: String,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Status(i32),
    TimedOut,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    pub elapsed: Duration,
}

/// Why there is no answer, either way.
#[derive(Debug)]
pub enum Unmeasured {
    /// The plan or the project is at fault, as when its server does not start.
    Broken(String),
    /// The machine is, as when the database is down.
    OutOfReach(String),
    Interrupted,
}

pub trait UndoLogs {
    /// Keeps other plans from running until it is dropped. Refuses if one is.
    fn lock(&self) -> Result<Box<dyn Send>, Error>;
    /// A watch that a kill left open is settled.
    fn open(&self, session: SessionId, plan: &Plan, is_new: bool) -> Result<Box<dyn UndoLog>, Error>;
}

/// What each step of one plan did to the files.
pub trait UndoLog {
    /// From now on, changes are this step's: those to the files that the plan names, or to all that git does not ignore.
    fn watch(&mut self, step: usize, sees_everything: bool) -> Result<(), Error>;
    fn write(&mut self, played: &Played) -> Result<(), Error>;
    /// The file by which a command shows until when it ran.
    fn pulse(&self) -> PathBuf;
    /// Ends the watch.
    fn settle(&mut self) -> Result<(), Error>;
    fn changed(&self) -> Vec<String>;
    /// Of the files that the steps from this one on have changed, those that somebody else has changed since.
    fn edited_since(&mut self, first_step: usize) -> Result<Vec<String>, Error>;
    /// Makes the step's files as they were before it, and says why for each that it never can.
    fn restore(&mut self, step: usize, spared: &[String]) -> Result<Vec<String>, Error>;
    /// Drops what no `undo` will need. Says where the copies of replaced files are, if there are any.
    fn close(&mut self) -> Result<Option<String>, Error>;
}

/// The person who answers for a plan.
pub trait PlanApprover: Sync {
    /// `None` if there is nobody to ask.
    fn approves_feature(&self, checked: &Checked) -> Option<bool>;
    /// Approving the plan, or `--yes`, never answers this.
    fn allows_data_loss(&self, task: &Task, check: &Check) -> bool;
}
