//! The built-in fixer, which proposes repairs for a failing Python suite. It does no I/O and runs nothing.
//!
//! There are three kinds of repair: rules for what Python or a library has removed (`deprecations`), rules for what the
//! project has moved or renamed (`stale_references`), and a search for small edits (`bugs`). `weakening` rejects a
//! patch, from any proposer, that only hides a failure.

mod bugs;
mod cause;
mod claims;
mod codebase;
mod deprecations;
mod expectations;
mod lines;
mod log;
mod names;
mod oldest_python;
mod python;
mod releases;
mod relocate;
mod reversals;
mod rewrite;
mod splice;
mod stale_references;
mod symptom;
mod syntax;
#[cfg(test)]
mod tests;
mod version_branches;
mod weakening;

pub use bugs::{Edit, EditKind, Spectrum, Suspect, doubts, flaw_of, loop_lines, rank_lines, result_of, small_edits};
pub use cause::{cause_of, environment_problem, unset_variable};
pub use codebase::{Codebase, Repair};
pub use deprecations::{changed_result, compatibility_repair, needed_package, swallowed_repairs, untested_repairs};
pub use expectations::{is_about_a_snapshot, new_expectations};
pub use lines::{follow_patch, untested_places};
pub use log::{LogError, read_log};
pub use python::words;
pub use reversals::{Reversal, is_unintended_error, reversal_in, reversals};
use testcraft_domain::{RepairKind, Revision, TestError};
pub use weakening::{Weakening, is_snapshot, weakenings};

/// The most repairs to propose for one cause, since trying each costs a run of the suite.
const MAX_REPAIRS: usize = 6;

/// The repairs of deprecations and stale references for the errors of one cause, best first.
pub fn known_repairs(errors: &[&TestError], code: &Codebase) -> Vec<Repair> {
    let project = codebase::Project::new(code);
    let failures = deprecations::Failures::new(errors, &project);
    let mut repairs: Vec<Repair> = Vec::new();
    let finders = [
        deprecations::repairs_from_errors,
        stale_references::repairs,
        deprecations::installed::repairs,
        deprecations::repairs_without_errors,
    ];
    for repair in finders.iter().flat_map(|find| find(&failures)) {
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
