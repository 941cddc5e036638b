//! Parses Go, JavaScript and TypeScript with tree-sitter, and edits their text.

use std::collections::BTreeSet;
use std::ops::Range;

pub(crate) use testcraft_domain::one_line;
pub use testcraft_domain::shortened;
use testcraft_domain::text::normalized;
use testcraft_domain::{Language, ModuleError, RepoPath, digest};
use tree_sitter::{Node, Parser, Tree};

const MAX_SOURCE_SIZE: usize = 1 << 20;
const MAX_NESTING: usize = 400;
/// Tokens that formatters add and remove at will.
const LAYOUT: [&str; 8] = ["(", ")", ",", ";", "\n", "\"", "'", "parenthesized_expression"];

/// The language of a file, as far as it decides the grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Go,
    JavaScript,
    TypeScript,
    Tsx,
}

/// Text to put in place of a span.
pub(crate) type Splice = (Range<usize>, String);

/// A text, without a byte order mark or `\r\n`, and its syntax tree.
pub struct Parsed {
    pub(crate) text: String,
    tree: Option<Tree>,
}

impl Dialect {
    pub fn of(path: &RepoPath) -> Option<Self> {
        match (Language::of(path), path.name().rsplit_once('.')?.1) {
            (Language::Go, _) => Some(Self::Go),
            (_, "ts" | "mts" | "cts") => Some(Self::TypeScript),
            (_, "tsx") => Some(Self::Tsx),
            (_, "js" | "jsx" | "mjs" | "cjs") => Some(Self::JavaScript),
            _ => None,
        }
    }

    pub fn is_typescript(self) -> bool {
        matches!(self, Self::TypeScript | Self::Tsx)
    }

    /// The language's name on a Markdown code block.
    pub fn name(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::JavaScript => "javascript",
            Self::TypeScript | Self::Tsx => "typescript",
        }
    }
}

impl Parsed {
    pub fn new(dialect: Dialect, text: &str) -> Self {
        let grammar = match dialect {
            Dialect::Go => tree_sitter_go::LANGUAGE,
            Dialect::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Dialect::JavaScript | Dialect::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        };
        Self::with_grammar(&grammar.into(), text)
    }

    pub fn with_grammar(grammar: &tree_sitter::Language, text: &str) -> Self {
        let (text, mut parser) = (normalized(text), Parser::new());
        Self { tree: parser.set_language(grammar).ok().and_then(|()| parser.parse(&text, None)), text }
    }

    pub(crate) fn within_limits(dialect: Dialect, text: &str) -> Result<Self, ModuleError> {
        if text.len() > MAX_SOURCE_SIZE {
            return Err(ModuleError::TooLarge { limit: MAX_SOURCE_SIZE });
        }
        let parsed = Self::new(dialect, text);
        let mut open = Vec::from_iter(parsed.top_level().into_iter().map(|node| (node, 1)));
        while let Some((node, depth)) = open.pop() {
            if depth > MAX_NESTING {
                return Err(ModuleError::TooDeep { limit: MAX_NESTING, line: line_of(node) });
            }
            open.extend(children(node).into_iter().map(|child| (child, depth + 1)));
        }
        Ok(parsed)
    }

    pub fn top_level(&self) -> Vec<Node<'_>> {
        self.tree.iter().flat_map(|tree| children(tree.root_node())).collect()
    }

    /// All nodes, in the order of the text.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.iter().flat_map(|tree| descendants(tree.root_node()))
    }

    pub fn nodes_of_kind(&self, kind: &str) -> impl Iterator<Item = Node<'_>> {
        self.nodes().filter(move |node| node.kind() == kind)
    }

    /// The node's text.
    pub fn of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    /// The text of one of the node's fields, which is empty if it has no such field.
    pub fn field(&self, node: Node, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| self.of(child))
    }

    /// The names that the code within `node` mentions.
    pub(crate) fn names_in(&self, node: Node) -> BTreeSet<&str> {
        descendants(node).filter(|part| part.kind().contains("identifier")).map(|part| self.of(part)).collect()
    }

    /// The names that a declaration such as Go's `a, b int` gives.
    pub fn names_given_by(&self, declaration: Node) -> Vec<&str> {
        fields(declaration, "name").into_iter().map(|name| self.of(name)).collect()
    }

    pub(crate) fn spliced(&self, splices: impl IntoIterator<Item = Splice>) -> String {
        spliced(&self.text, 0..self.text.len(), splices)
    }
}

/// A digest that is equal for two files that differ only in their formatting, or in the order of their imports.
pub fn syntax_digest(dialect: Dialect, source: &str) -> String {
    let parsed = Parsed::new(dialect, source);
    let (mut imports, mut tokens) = (BTreeSet::new(), Vec::new());
    for statement in parsed.top_level() {
        let leaves = descendants(statement).filter(|node| node.child_count() == 0 && !LAYOUT.contains(&node.kind()));
        let words = leaves.map(|leaf| parsed.of(leaf).trim().replace("\\'", "'").replace("\\\"", "\""));
        if statement.kind().starts_with("import_") { imports.extend(words) } else { tokens.extend(words) }
    }
    digest(&[tokens.concat().as_bytes(), Vec::from_iter(imports).concat().as_bytes()])
}

/// The named children, including comments.
fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The named children that are code.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub(crate) fn fields<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).filter(Node::is_named).collect()
}

/// The parts of one of the node's fields, such as each of its `parameters`.
pub fn parts_of<'a>(node: Node<'a>, field: &str) -> Vec<Node<'a>> {
    node.child_by_field_name(field).map(parts).unwrap_or_default()
}

pub fn field_or_self<'a>(node: Node<'a>, field: &str) -> Node<'a> {
    node.child_by_field_name(field).unwrap_or(node)
}

pub fn first_argument(call: Node) -> Option<Node> {
    call.child_by_field_name("arguments")?.named_child(0)
}

pub fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == token)
}

/// The node itself and then all below it, including tokens.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut cursor = Some(node.walk());
    std::iter::from_fn(move || {
        let walker = cursor.as_mut()?;
        let current = walker.node();
        if !walker.goto_first_child() {
            while !walker.goto_next_sibling() {
                if !walker.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(current)
    })
}

pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

pub fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub fn unwrapped(mut node: Node) -> Node {
    while let Some(inner) = node.named_child(0).filter(|_| node.kind() == "parenthesized_expression") {
        node = inner;
    }
    node
}

/// The text of `within`, with those splices that lie in it. Of two at one place, the earlier goes first, and one that
/// overlaps what is replaced already is left out.
pub(crate) fn spliced(text: &str, within: Range<usize>, splices: impl IntoIterator<Item = Splice>) -> String {
    let mut splices = Vec::from_iter(splices);
    splices.sort_by_key(|(span, _)| (span.start, !span.is_empty()));
    let (mut result, mut done) = (String::new(), within.start);
    for (span, replacement) in splices {
        if span.start >= done && span.end <= within.end {
            result.extend([&text[done..span.start], &replacement]);
            done = span.end;
        }
    }
    result + &text[done..within.end]
}

/// Whether the word is in `list`, which is words with spaces between them.
pub(crate) fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// What a string or character literal holds, as far as JSON's escapes go.
pub fn unquoted(literal: &str) -> String {
    let inner = literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default();
    let as_json = format!("\"{}\"", inner.replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\""));
    serde_json::from_str(&as_json).ok().filter(|_| !literal.starts_with('`')).unwrap_or(inner.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_is_no_edit_but_a_new_value_is() {
        let digest = |source| syntax_digest(Dialect::TypeScript, source);
        let original = digest("import { a, b } from \"./a\";\nit(\"it's\", () => { expect(a([1, 2])).toBe(3); });\n");
        let reformatted =
            "\u{feff}import {b, a} from './a'\r\n\r\nit('it\\'s', () => {\r\n  expect(a([1, 2,])).toBe(3)\r\n})\r\n";
        assert_eq!(digest(reformatted), original);
        assert_ne!(digest(&reformatted.replace('3', "4")), original);
    }
}
