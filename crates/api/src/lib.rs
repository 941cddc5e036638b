//! Tests of an HTTP API: which requests to make, which answers to propose as tests, and how to write those.
//!
//! An [`Api`] comes from an OpenAPI document or from an application's routes. A [`Contract`] gives it to the engine, as
//! seeds and as an oracle.
//!
//! Go and JS/TS have no engine. There a [`Plan`] derives [`Case`]s, which the caller runs in a probe: a test file that
//! records answers and asserts nothing. [`select_cases`] turns the [`Recording`] into tests and suspected bugs, and a
//! [`Harness`] writes the files. This crate does no I/O.

mod answer;
mod apps;
mod cases;
mod contract;
mod form;
mod names;
mod operation;
mod page;
mod render;
mod request;
mod routes;
mod schema;
mod selection;
mod spec;
#[cfg(test)]
mod tests;

pub use answer::{Answer, Recording};
pub use apps::{App, Entry, JsEntry, go_apps, js_app, plain_js_app};
pub use cases::{Case, Plan, Proposals};
pub use contract::{ApiSearch, Contract};
pub use operation::{Api, Origin};
pub use render::{Harness, JsSetting, Purpose, RenderError};
pub use selection::{SelectedCases, Test, select_cases};
pub use spec::{BadSpecification, NO_OPERATIONS, is_specification};
