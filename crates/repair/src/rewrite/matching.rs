//! Matches a pattern against a node, and keeps what it captures.

use super::{Pattern, with_signs};
use crate::claims::canonical;
use crate::names::{Binding, origins};
use crate::python::{first_part, last_part};
use crate::syntax::Node;

/// The kinds of node whose items are matched by position, by keyword, and as a rest.
pub(super) const LISTS: [&str; 4] = ["argument_list", "parameters", "list", "tuple"];

/// A node that has a pattern's shape.
#[derive(Clone)]
pub(crate) struct Match<'a> {
    pub node: Node<'a>,
    pub(super) pattern: Node<'a>,
    pub(super) replacement: &'a Pattern,
    /// Each part of the pattern, with the nodes that it took.
    taken: Vec<(Node<'a>, Vec<Node<'a>>)>,
}

/// The name of a capture such as `$x`, `$$x` or `"$x"`.
fn capture_name(part: Node) -> Option<String> {
    let text = with_signs(part.content().or(part.is("identifier").then(|| part.text()))?);
    text.starts_with('$').then(|| text.trim_start_matches('$').to_owned())
}

pub(super) fn is_rest(part: Node) -> bool {
    part.is("identifier") && with_signs(part.text()).starts_with("$$")
}

pub(super) fn is_positional(item: &Node) -> bool {
    !item.is_any(&["keyword_argument", "dictionary_splat"]) && !is_rest(*item)
}

impl<'a> Match<'a> {
    pub(super) fn new(
        pattern: Node<'a>,
        replacement: &'a Pattern,
        node: Node<'a>,
        bindings: &[Binding<'a>],
    ) -> Option<Self> {
        Self { node, pattern, replacement, taken: Vec::new() }.with(pattern, node, bindings)
    }

    /// This match with the captures of one more pattern, if that matches the node.
    pub(super) fn with(&self, pattern: Node<'a>, node: Node<'a>, bindings: &[Binding<'a>]) -> Option<Self> {
        let is_name = node.is("attribute") || node.is_variable();
        let mut more = (pattern.kind() == node.kind() || pattern.is("identifier") && is_name).then(|| self.clone())?;
        more.take(pattern, node, bindings).then_some(more)
    }

    pub(super) fn taken_by(&self, part: Node) -> &[Node<'a>] {
        self.taken.iter().find(|(known, _)| *known == part).map_or(&[], |(_, nodes)| nodes)
    }

    /// The part of the pattern that has this name, and what it took.
    pub(super) fn capture(&self, name: &str) -> Option<(Node<'a>, &[Node<'a>])> {
        let found = self.taken.iter().find(|(part, _)| capture_name(*part).as_deref() == Some(name));
        found.map(|(part, nodes)| (*part, &nodes[..]))
    }

    /// Whether the node is a part that the pattern spells out.
    pub(super) fn spells(&self, node: Node) -> bool {
        node != self.node && self.taken.iter().any(|(part, nodes)| capture_name(*part).is_none() && nodes == &[node])
    }

    pub(super) fn strings(&self) -> impl Iterator<Item = Node<'a>> {
        let captures = self.taken.iter().filter(|(part, _)| part.is("string") && capture_name(*part).is_some());
        captures.flat_map(|(_, nodes)| nodes.iter().copied())
    }

    /// The text of a capture, or of the code around the match.
    pub(super) fn text_of(&self, name: &str) -> Option<String> {
        let around = |kind: &str| self.node.inside(kind).map_or("", Node::text);
        let text = match name {
            "statement" => self.node.statement().text(),
            "function" => around("function_definition"),
            "class" => around("class_definition"),
            "file" => &self.node.tree().text,
            "parent" => self.node.parent().map_or("", Node::kind),
            _ => return Some(Vec::from_iter(self.capture(name)?.1.iter().map(|node| node.text())).join(", ")),
        };
        Some(text.to_owned())
    }

    /// Whether the pattern names something that the file imports, and so cannot be another library's code.
    pub(crate) fn has_an_import(&self) -> bool {
        with_signs(self.pattern.text()).contains('@')
    }

    /// What the pattern's first capture took. For a method, that is its object.
    pub(crate) fn subject(&self) -> Option<Node<'a>> {
        let first = self.pattern.walk().find(|part| capture_name(*part).is_some())?;
        self.taken_by(first).first().copied()
    }

    fn take(&mut self, part: Node<'a>, node: Node<'a>, bindings: &[Binding<'a>]) -> bool {
        let fits = match capture_name(part) {
            Some(_) if part.is("string") => node.is("string") && node.is_scalar(),
            Some(name) => {
                let earlier = self.text_of(&name).filter(|_| name != "_");
                !node.kind().ends_with("_splat") && earlier.is_none_or(|text| text == node.text())
            }
            None if part.is("identifier") && with_signs(part.text()).starts_with('@') => {
                refers_to(node, &with_signs(part.text())[1..], bindings)
            }
            None if part.kind() != node.kind() => false,
            None if part.is("block") => part.text() == "...",
            None if part.is_any(&LISTS) => self.take_items(part, node, bindings),
            None if part.is_scalar() || part.parts().next().is_none() => canonical(part) == canonical(node),
            None => {
                part.parts().count() == node.parts().count()
                    && part.parts().zip(node.parts()).all(|(part, node)| self.take(part, node, bindings))
            }
        };
        self.taken.push((part, vec![node]));
        fits
    }

    fn take_items(&mut self, list: Node<'a>, node: Node<'a>, bindings: &[Binding<'a>]) -> bool {
        let mut left: Vec<Node> = node.children().collect();
        for part in list.children().filter(|part| !is_rest(*part)) {
            let index = match is_positional(&part) {
                true => left.iter().position(is_positional),
                false => left.iter().position(|item| item.kind() == part.kind() && item.name() == part.name()),
            };
            if !index.is_some_and(|index| self.take(part, left.remove(index), bindings)) {
                return false;
            }
        }
        let Some(rest) = list.children().find(|part| is_rest(*part)) else { return left.is_empty() };
        self.taken.push((rest, left));
        true
    }
}

/// Whether the expression spells `module:name`.
fn refers_to(node: Node, target: &str, bindings: &[Binding]) -> bool {
    let is_it = |dotted: String| match target.contains('*') {
        true => first_part(&dotted) == first_part(target) && last_part(&dotted) == last_part(target),
        false => dotted == target.replace(':', "."),
    };
    node.head().is_some_and(|head| origins(head, bindings).iter().any(|binding| is_it(binding.meaning(node))))
}
