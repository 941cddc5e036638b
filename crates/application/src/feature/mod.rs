//! `feature check` and `feature apply`, and `resume` and `undo` of a plan.

mod apply;
mod check;
mod ports;
mod probe;
mod retreat;
mod run;

pub use apply::{Applied, Outcome, Request, apply, resume, undo};
pub use check::{Checked, check};
pub use ports::{Answer, Ended, Machine, Overseer, Ran, Surroundings, Trail, Trails, Unmeasured};
