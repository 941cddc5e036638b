//! What each supported language does by convention: where its source and its tests lie, how a file is imported, how a
//! string is quoted, and what its settings files look like.

mod import_map;
mod source_tree;
mod spelling;
mod test_command;

pub mod stand_in;

pub use import_map::{ImportMap, Manifest, absolute_import, is_importable};
pub use source_tree::{
    SHARED_HELPERS, SourceTree, header_comments, is_default_target, is_generated, is_test_bootstrap, is_test_file,
    is_test_path, manifest_language,
};
pub use spelling::{
    LINE_WIDTH, go_module, import_from, is_identifier, is_standard_module, python_bytes, python_string,
};
pub use test_command::{NamedCommand, PYTEST_SETTINGS, ProjectFiles, is_written_for_pytest, test_command};
