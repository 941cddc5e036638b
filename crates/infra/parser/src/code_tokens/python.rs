//! Python's tokens come from Ruff's parser, since a change may touch hundreds of files and tree-sitter takes several
//! times as long over them.

use std::hash::Hash;

use ruff_python_ast::AnyNodeRef;
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, TraversalSignal};
use ruff_text_size::{Ranged, TextRange, TextSize};
use testcraft_application::CodeToken;
use testcraft_map::DEEPEST;

use super::hash_of;

/// Collects the start and depth of each construct, which capture brackets and indentation, and the value of each
/// string.
#[derive(Default)]
struct Constructs {
    found: Vec<(TextRange, u64)>,
    depth: usize,
    is_too_deep: bool,
}

pub(super) fn code_tokens(source: &str) -> Option<Vec<CodeToken>> {
    let (parsed, mut constructs) = (ruff_python_parser::parse_module(source).ok()?, Constructs::default());
    constructs.visit_body(parsed.suite());
    if constructs.is_too_deep {
        // Dropping the tree would recurse as deeply, and overflow the stack.
        std::mem::forget(parsed);
        return None;
    }
    let words = parsed.tokens().iter().filter(|token| !is_layout(token.kind())).map(|token| {
        let text = &source[token.range()];
        let is_number = matches!(token.kind(), TokenKind::Int | TokenKind::Float | TokenKind::Complex);
        (token.range(), if is_number { hash_of(text.to_lowercase()) } else { hash_of(text) })
    });
    let mut all = constructs.found;
    all.extend(words);
    all.sort_by_key(|(range, _)| range.start());
    let line_ends = Vec::from_iter(source.match_indices('\n').map(|(at, _)| at));
    let line = |offset: TextSize| line_ends.partition_point(|end| *end < offset.to_usize()) as u32 + 1;
    let token = |(range, hash): (TextRange, u64)| CodeToken { hash, lines: line(range.start())..=line(range.end()) };
    Some(all.into_iter().map(token).collect())
}

/// A string's quotes are layout too, and its value is among the constructs.
fn is_layout(kind: TokenKind) -> bool {
    use TokenKind::*;
    let is_string =
        matches!(kind, String | FStringStart | FStringMiddle | FStringEnd | TStringStart | TStringMiddle | TStringEnd);
    is_string || kind.is_trivia() || matches!(kind, Lpar | Rpar | Comma | Semi | Newline | Indent | Dedent | EndOfFile)
}

impl Constructs {
    fn add(&mut self, range: TextRange, content: impl Hash) {
        self.found.push((range, hash_of((self.depth, content))));
    }
}

impl<'a> SourceOrderVisitor<'a> for Constructs {
    fn enter_node(&mut self, node: AnyNodeRef<'a>) -> TraversalSignal {
        self.depth += 1;
        self.is_too_deep |= self.depth > DEEPEST;
        match node {
            _ if self.is_too_deep => {}
            // Docstrings are skipped, since formatters re-indent them.
            AnyNodeRef::StmtExpr(statement) if statement.value.is_string_literal_expr() => {}
            AnyNodeRef::Arguments(arguments) if arguments.is_empty() => {}
            AnyNodeRef::ExprStringLiteral(text) => self.add(node.range(), (node.kind(), text.value.to_str())),
            AnyNodeRef::BytesLiteral(bytes) => self.add(node.range(), (node.kind(), &bytes.value)),
            AnyNodeRef::StringLiteral(text) => self.add(node.range(), (node.kind(), &text.value)),
            AnyNodeRef::InterpolatedStringLiteralElement(text) => self.add(node.range(), (node.kind(), &text.value)),
            _ => {
                self.add(TextRange::empty(node.start()), node.kind());
                return TraversalSignal::Traverse;
            }
        }
        TraversalSignal::Skip
    }

    fn leave_node(&mut self, _: AnyNodeRef<'a>) {
        self.depth -= 1;
    }
}
