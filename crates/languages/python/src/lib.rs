//! Python: the adapter for the shared pipeline, and the commands that exist only for Python.

mod adapter;
mod adoption;
mod bootstrap;
mod changed;
mod discovery;
mod error;
mod gaps;
mod generate;
mod impact;
mod placement;
mod ports;
mod project;
mod prompt;
mod source_cache;
mod subjects;
mod test_names;
mod test_style;
mod verify;

pub mod context;
pub mod doctor;
pub mod fix;
pub mod imports;
pub mod manual_fix;
pub mod plan;
pub mod scaffold;

pub use self::adapter::Python;
pub use self::generate::{ApiModule, generate_for_api};
pub use self::ports::*;
use self::project::PythonProject;
pub use self::prompt::TEMPLATES;
use self::test_names::TestNames;
use self::test_style::TestStyle;
