//! Writes tests as source code.

pub mod layout;
