//! Finds and writes tests for Go, JavaScript and TypeScript. It does no I/O and runs nothing.
//!
//! [`Source`] reads a file's functions and their types. [`Instrumented`] rewrites the file with branch probes and
//! mutants. [`Search`] proposes rounds of calls, which the caller runs, and selects those that become tests.
//! [`TestFile`] merges them into a test file, and takes out those that a gate rejects.

pub mod go;
mod inputs;
mod instrument;
pub mod js;
mod labels;
mod literal;
mod model;
mod mutants;
mod naming;
mod prelude;
mod samples;
mod scope;
mod search;
mod selection;
pub mod syntax;
mod test_file;
#[cfg(test)]
mod tests;
mod trial;
mod units;
mod value;
mod writing;

pub use instrument::{Instrumented, Probe, Reach};
pub use js::{JsConventions, imported_files, resolve_import, specifier};
pub use model::{Function, Repository, Source};
pub use mutants::Mutant;
pub use search::Search;
pub use syntax::{Dialect, shortened, syntax_digest};
pub use test_file::TestFile;
pub use trial::{MutantsByUnit, tag_in, units_at};
pub use units::Unit;

pub use self::prelude::{JS_PRELUDE, js_prelude, with_prelude};
