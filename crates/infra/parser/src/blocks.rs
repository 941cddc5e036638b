//! Splits a Python file into its top-level statements.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::python::Binding;
use crate::{children, definition, from_import, imports, names, parse, text};

#[derive(Clone)]
pub(crate) struct Block {
    /// The blank lines and comments before it.
    pub(crate) gap: String,
    pub(crate) source: String,
    pub(crate) key: Key,
    pub(crate) bindings: Vec<Binding>,
    /// The names that it mentions, and the strings that could name a fixture.
    pub(crate) mentions: BTreeSet<String>,
    /// Those of them that could ask for a fixture.
    pub(crate) fixtures: BTreeSet<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Key {
    Import(String),
    From(String),
    /// A function, a class or an assignment.
    Definition(String),
    Other,
}

pub(crate) fn blocks(source: &str) -> Vec<Block> {
    let Some(tree) = parse(source) else { return Vec::new() };
    let mut end = 0;
    let blocks = children(tree.root_node()).into_iter().filter(|node| node.kind() != "comment").map(|node| {
        let gap = source.get(std::mem::replace(&mut end, node.end_byte())..node.start_byte()).unwrap_or_default();
        Block {
            gap: gap.to_owned(),
            source: text(node, source).to_owned(),
            key: key(node, source),
            bindings: imports::bindings(node, source),
            mentions: names::mentioned(node, source),
            fixtures: names::fixtures(node, source),
        }
    });
    blocks.collect()
}

fn key(node: Node, source: &str) -> Key {
    match (node.kind(), from_import(node, source)) {
        (_, Some((module, names))) if !names.is_empty() => Key::From(module.to_owned()),
        ("import_statement" | "import_from_statement" | "future_import_statement", _) => {
            Key::Import(text(node, source).to_owned())
        }
        _ => (definition(node).child_by_field_name("name").or_else(|| assigned(node)))
            .map_or(Key::Other, |name| Key::Definition(text(name, source).to_owned())),
    }
}

/// The plain name that a statement assigns to.
pub(crate) fn assigned(statement: Node) -> Option<Node> {
    let assignment = statement.named_child(0).filter(|_| statement.kind() == "expression_statement")?;
    let left = assignment.child_by_field_name("left")?;
    (assignment.kind() == "assignment" && left.kind() == "identifier").then_some(left)
}

impl Block {
    pub(crate) fn is_import(&self) -> bool {
        matches!(self.key, Key::Import(_) | Key::From(_))
    }

    pub(crate) fn name(&self) -> Option<&str> {
        if let Key::Definition(name) = &self.key { Some(name) } else { None }
    }

    /// The comments on lines of their own above it.
    pub(crate) fn comments(&self) -> String {
        let whole_lines = self.gap.lines().skip(usize::from(self.gap.starts_with(' ')));
        whole_lines.filter(|line| line.starts_with('#')).map(|line| format!("{line}\n")).collect()
    }
}
