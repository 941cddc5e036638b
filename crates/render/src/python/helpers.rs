//! The recipes' classes, functions and fixtures that a file's tests use, directly or not.

use std::collections::BTreeSet;

use testcraft_conventions::python_string;
use testcraft_engine::case::Symbol;
use testcraft_engine::catalog::Catalog;
use testcraft_engine::recipe::{Helper, Piece};

use super::body::Body;
use super::imports::Imports;

/// The helpers that the bodies need. Also adds what the helpers import to `symbols`.
pub(super) fn needed<'a>(catalog: &'a Catalog, bodies: &[Body], symbols: &mut BTreeSet<Symbol>) -> Vec<&'a Helper> {
    let asked_for = |name: &String| bodies.iter().any(|body| body.fixtures.contains(name));
    let mut used: Vec<&Helper> = Vec::new();
    loop {
        let is_used = |helper: &&Helper| {
            symbols.iter().any(|symbol| symbol.is_helper() && symbol.split().0 == helper.name)
                || asked_for(&helper.name)
                || used.iter().any(|other| other.fixtures.contains(&helper.name))
        };
        let before = used.len();
        used = catalog.helpers.iter().filter(is_used).collect();
        for piece in used.iter().flat_map(|helper| &helper.source) {
            symbols.extend(if let Piece::Name(symbol) = piece { Some(symbol.clone()) } else { None });
        }
        if used.len() == before {
            return used;
        }
    }
}

pub(super) fn source(helper: &Helper, imports: &Imports) -> String {
    let spelled = |piece: &Piece| match piece {
        Piece::Code(code) => code.clone(),
        Piece::Name(symbol) => imports.spelling(symbol),
        Piece::Str(text) => python_string(text),
    };
    helper.source.iter().map(spelled).collect()
}
