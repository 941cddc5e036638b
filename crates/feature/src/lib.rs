//! The formats of `testcraft feature`: specifications, plans and their progress, and what a plan's edits do to files.

mod catalog;
mod check;
mod command;
mod describe;
mod edit;
mod finding;
mod plan;
mod progress;
mod review;
mod simulate;

pub mod specification;

pub use catalog::{Catalog, LiveColumn, LiveConstraint, LiveIndex, LiveTable, is_a_ledger};
pub use check::{
    Check, ColumnCheck, ConstraintCheck, ConstraintKind, ExportCheck, FileCheck, HttpCheck, IndexCheck, Probe, Repair,
    Severity, TableCheck, Validation,
};
pub use command::{Command, is_migration_file};
pub use edit::{FileEdit, Files, NewFile, Operation};
pub use finding::{Finding, Observed};
pub use plan::{Category, Dependency, Estimate, IntegrationKind, IntegrationPoint, Plan, Rollback, Task, WorkLeft};
pub use progress::{
    Count, DatabaseState, Progress, RollbackDecision, RollbackEvidence, RollbackReason, TaskRun, TaskState,
};
pub use review::{PlanProblem, PlanProblems, ProblemCause};
pub use simulate::{ReadFile, SimulatedTask, simulate_plan, simulate_task};

/// Keeps written plans short.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `^` and `$` match at each line, whatever the line ends are.
pub fn pattern(text: &str) -> Result<regex::Regex, regex::Error> {
    regex::RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

#[cfg(test)]
mod tests;
