//! Lowers source text in each language to the map's one kind of tree.

mod go;
mod python;
mod script;
mod script_modules;
#[cfg(test)]
mod tests;
mod writer;

use testcraft_domain::text::decode;
use testcraft_map::{Dialect, Reader, Tree};

/// The map's `Reader` for Python, JS/TS and Go.
pub(crate) struct Lowerings;

impl Reader for Lowerings {
    fn tree(&self, dialect: Dialect, source: &str) -> Option<Tree> {
        match dialect {
            Dialect::Python => python::lower(source),
            Dialect::TypeScript => {
                writer::lower(source, tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), script::node)
            }
            Dialect::Tsx => writer::lower(source, tree_sitter_typescript::LANGUAGE_TSX.into(), script::node),
            Dialect::Go => writer::lower(source, tree_sitter_go::LANGUAGE.into(), go::node),
        }
    }

    fn import_roots(&self, file_name: &str, source: &[u8]) -> Vec<String> {
        crate::packaging::import_roots(file_name, &decode(source))
    }
}
