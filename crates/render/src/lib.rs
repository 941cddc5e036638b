//! Writes tests as source code.
