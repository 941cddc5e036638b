//! Turns a feature specification into a plan that follows the project's conventions.
