//! `feature check` and `feature apply`, and `resume` and `undo` of a plan.

mod apply;
mod check;
mod ports;
mod probe;
mod retreat;
mod run;

pub use apply::{Applied, ApplyRequest, Outcome, apply, resume, undo};
pub use check::{Checked, check};
pub use ports::{Answer, Ended, Machine, PlanApprover, Ran, Surroundings, UndoLog, UndoLogs, Unmeasured};
