//! Writes tests as source code.

pub mod go;
pub mod js;
pub mod layout;
pub mod python;
