//! The flows, and the one pipeline that every new test goes through. This crate names no language or test runner.
//!
//! - `ports` are the traits that adapters implement.
//! - `pipeline` places, judges and writes tests.
//! - `project` and `llm` serve all flows.
//! - Each other public module is a command.

mod error;
mod ports;
mod project;

pub mod llm;
pub mod parallel;
pub mod pipeline;

pub mod feature;
pub mod gaps;
pub mod generate;
pub mod history;
pub mod init;
pub mod map;
pub mod qa;
pub mod review;
pub mod verify;

#[cfg(test)]
mod tests;

pub use error::{AdapterError, Blame, Error};
pub use llm::{Enrichment, Guidance};
pub use pipeline::environment::TestEnvironment;
pub use ports::*;
pub use project::*;
