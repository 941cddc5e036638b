//! Finds the tokens of a source file for syntax highlighting.

use std::ops::Range;

use testcraft_domain::{Language, RepoPath};

use crate::{parse_as, walk};

/// The category of a highlighted token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Keyword,
    Text,
    Number,
    Comment,
}

/// Returns the tokens in source order, without overlaps. An unsupported language has none.
pub fn tokens(path: &RepoPath, source: &str) -> Vec<(Range<usize>, Token)> {
    let grammar = match Language::of(path) {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::JavaScript if path.name().ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Other => return Vec::new(),
    };
    let (Some(tree), mut tokens) = (parse_as(&grammar.into(), source), Vec::new()) else { return Vec::new() };
    walk(tree.root_node(), |node, _| {
        let token = match node.kind() {
            word if !node.is_named() => word.chars().all(char::is_alphabetic).then_some(Token::Keyword),
            "comment" => Some(Token::Comment),
            "string" | "template_string" | "interpreted_string_literal" | "raw_string_literal" => Some(Token::Text),
            "integer" | "float" | "number" | "int_literal" | "float_literal" => Some(Token::Number),
            "true" | "false" | "none" | "nil" | "null" | "undefined" => Some(Token::Number),
            _ => None,
        };
        tokens.extend(token.map(|token| (node.byte_range(), token)));
        token.is_none()
    });
    tokens
}
