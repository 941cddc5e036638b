//! Reads Go and JS/TS, plants faults in them, and writes their tests. It does no I/O.
#![allow(dead_code)]
mod syntax;

pub use syntax::{Dialect, syntax_digest};
