//! Reads Go and JS/TS, plants mutants in them, and writes their tests. It does no I/O.

mod cover;
mod fold;
mod go;
mod inputs;
mod instrument;
mod js;
mod labels;
mod model;
mod mutants;
mod naming;
mod prelude;
mod samples;
mod scope;
mod search;
mod syntax;
mod tagging;
mod test_file;
#[cfg(test)]
mod tests;
mod units;
mod value;
mod writing;

pub use self::prelude::{JS_PRELUDE, js_prelude, with_prelude};
pub use instrument::{Instrumented, Probe, Reach};
pub use js::{Habits, imported_files, specifier};
pub use model::{Function, Repository, Source};
pub use mutants::Mutant;
pub use search::Search;
pub use syntax::{Dialect, shortened, syntax_digest};
pub use tagging::{Turns, tag_in, units_at};
pub use test_file::TestFile;
pub use units::Unit;
