//! Tests of an HTTP API: which requests to make, which answers to propose as tests, and how to write those.
//!
//! An [`Api`] comes from an OpenAPI document or from an application's routes. A [`Plan`] derives [`Case`]s from it. The
//! caller runs them in a probe, which is a test file that records answers and asserts nothing. [`select_cases`] turns the
//! [`Recording`] into tests and suspected bugs, and a [`Harness`] writes the files. This crate does no I/O.

mod answer;
mod apps;
mod cases;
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

pub use answer::{Answer, Recording, State};
pub use apps::{App, Entry, JsEntry, PythonEntry, PythonKind, go_apps, js_app, plain_js_app};
pub use cases::{Case, Plan, Proposals};
pub use operation::{Api, Origin};
pub use render::{DOCUMENT_TEST, Harness, JsSetting, Purpose, Redirects, RenderError};
pub use selection::{SelectedCases, Test, select_cases};
pub use spec::{BadSpecification, NO_OPERATIONS, is_specification};
