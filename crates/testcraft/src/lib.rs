//! testcraft writes the tests that a project lacks, and calls none of them verified until it has
//! been run and judged.
//!
//! The `testcraft` command is the supported interface. This crate holds its settings and its wiring,
//! and has no public Rust API.

mod author;
mod feature;
mod flows;
mod planner;
mod project;
mod qa;
mod root;
mod settings;
mod trust;

/// For the `testcraft` command alone. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use testcraft_application::doctor::{Diagnosis, ProjectDiagnosis};
    pub use testcraft_application::feature::{Applied, Checked, Outcome, Overseer, Request as Applying};
    pub use testcraft_application::fix::Fixed;
    pub use testcraft_application::generate::meets_target;
    pub use testcraft_application::manual_fix::Shown;
    pub use testcraft_application::plan::Planned;
    pub use testcraft_application::planner::PlannedFeature;
    pub use testcraft_application::verify::Verified;
    pub use testcraft_application::{Approver, Blame, Error, Events};
    pub use testcraft_git::unified_diff;
    pub use testcraft_llm::{AgentCommand, BaseUrl, ModelName};

    pub use crate::flows::{Fixing, Generation, Resumed, Undone};
    pub use crate::project::{Host, OpenError, Project};
    pub use crate::qa::Gating;
    pub use crate::settings::{Layer, Parsed, Period, SettingsError};
}
