//! The built-in fixer: rules, fault ranking and candidate edits. It does no I/O.

mod alternatives;
mod bugs;
mod cause;
mod claims;
mod codebase;
mod drift;
mod expectations;
mod log;
mod names;
mod python;
mod relocate;
mod reversals;
mod rot;
mod splice;
mod support;
mod symptom;
mod syntax;
#[cfg(test)]
mod tests;
mod weakening;

pub use bugs::{Edit, Spectrum, Suspect, rank_lines, small_edits};
pub use cause::{cause_of, environment_fault, unset_variable};
pub use codebase::{Codebase, Repair, Revision};
pub use expectations::new_expectations;
pub use log::{LogError, read_log};
pub use python::words;
pub use reversals::{Reversal, is_an_accident, reversal_in, reversals};
pub use rot::{changed_result, hidden_repairs};
use testcraft_domain::{RepairKind, TestError};
pub use weakening::{Weakening, weakenings};

/// Each repair costs a run of the suite.
const MAX_REPAIRS: usize = 6;

/// The repairs of rot and drift for the errors of one cause, best first.
pub fn known_repairs(errors: &[&TestError], code: &Codebase) -> Vec<Repair> {
    let project = codebase::Project::new(code);
    let case = rot::Case::new(errors, &project);
    let mut repairs: Vec<Repair> = Vec::new();
    for repair in [rot::named_repairs, drift::repairs, rot::silent_repairs].iter().flat_map(|find| find(&case)) {
        if repairs.len() < MAX_REPAIRS && repairs.iter().all(|other| other.patch != repair.patch) {
            repairs.push(repair);
        }
    }
    repairs
}

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is well formed"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
