//! The flows of `feature plan`, `feature check` and `feature apply`, and of `resume` and `undo` for a plan.

mod apply;
mod ask;
mod check;
mod checker;
mod plan;
mod ports;
mod rollback;
mod run;
#[cfg(test)]
mod tests;

pub use apply::{Applied, ApplyRequest, Outcome, apply, resume, undo};
pub use check::{Checked, check};
pub use plan::{FeatureInput, FeaturePlanRequest, PlannedFeature, plan};
pub use ports::{
    CommandExit, CommandOutput, ExecutorError, HttpResponse, PlanApprover, PlanExecutor, PlanPorts, UndoLog, UndoLogs,
};
