//! Builds the map's tree from a tree-sitter tree, for both Go and JS/TS.

use testcraft_map::{Builder, DEEPEST, Kind, Mark, Tree};
use tree_sitter::{Language, Node};

use crate::{line, parse_as, text, walk};

type Lower = fn(&mut Writer, Node);

/// Adds nodes to the map's tree, and limits their depth.
pub(super) struct Writer<'a> {
    pub(super) out: Builder,
    source: &'a str,
    lower: Lower,
    depth: usize,
    is_too_deep: bool,
}

pub(super) fn lower(source: &str, language: Language, lower: Lower) -> Option<Tree> {
    let tree = parse_as(&language, source)?;
    let (root, mut error) = (tree.root_node(), None);
    let mut writer = Writer { out: Builder::default(), source, lower, depth: 0, is_too_deep: false };
    writer.node(Kind::Module, "", root, |writer| writer.parts(root));
    walk(root, |node, _| {
        error = error.or((node.is_error() || node.is_missing()).then(|| line(node)));
        error.is_none() && node.has_error()
    });
    (!writer.is_too_deep).then(|| writer.out.finish(error.map(|line| (line, "the code here is not understood".into()))))
}

/// The node's named children, without comments.
pub(super) fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|part| part.kind() != "comment").collect()
}

pub(super) fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

/// The parts of the node's field, if it has that field.
pub(super) fn field_parts<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    field(node, name).map(parts).unwrap_or_default()
}

pub(super) fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|part| !part.is_named() && part.kind() == token)
}

impl<'a> Writer<'a> {
    pub(super) fn text(&self, node: Node) -> &'a str {
        text(node, self.source)
    }

    pub(super) fn field_text(&self, node: Node, name: &str) -> &'a str {
        field(node, name).map_or("", |part| self.text(part))
    }

    /// A string's content, or a name as it is.
    pub(super) fn unquoted(&self, node: Node) -> String {
        let text = self.text(node);
        let inner = ['"', '\'', '`'].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
        unescaped(inner.unwrap_or(text))
    }

    pub(super) fn node(&mut self, kind: Kind, text: &str, at: Node, inside: impl FnOnce(&mut Self)) {
        self.out.open(kind, text, line(at));
        self.deeper(inside);
        self.out.close(at.end_position().row as u32 + 1);
    }

    pub(super) fn deeper(&mut self, inside: impl FnOnce(&mut Self)) {
        // A level of the source is up to two here.
        self.is_too_deep |= self.depth >= 2 * DEEPEST;
        if !self.is_too_deep {
            self.depth += 1;
            inside(self);
            self.depth -= 1;
        }
    }

    pub(super) fn leaf(&mut self, kind: Kind, node: Node) {
        self.out.leaf(kind, self.text(node), line(node));
    }

    pub(super) fn binding(&mut self, name: Node, mark: Option<Mark>) {
        self.leaf(Kind::Binding, name);
        mark.into_iter().for_each(|mark| self.out.mark(mark, true));
    }

    pub(super) fn any<'t>(&mut self, nodes: impl IntoIterator<Item = Node<'t>>) {
        let lower = self.lower;
        nodes.into_iter().for_each(|node| self.deeper(|writer| lower(writer, node)));
    }

    pub(super) fn parts(&mut self, node: Node) {
        self.any(parts(node));
    }

    pub(super) fn over<'t>(&mut self, kind: Kind, text: &str, at: Node, nodes: impl IntoIterator<Item = Node<'t>>) {
        self.node(kind, text, at, |writer| writer.any(nodes));
    }

    pub(super) fn wrap(&mut self, kind: Kind, inner: Option<Node>) {
        inner.into_iter().for_each(|inner| self.over(kind, "", inner, [inner]));
    }
}

/// Undoes backslash escapes, well enough for paths and SQL.
pub(super) fn unescaped(text: &str) -> String {
    let (mut plain, mut letters) = (String::with_capacity(text.len()), text.chars());
    while let Some(letter) = letters.next() {
        plain.extend(match letter {
            '\\' => letters.next().map(|escaped| if "nrt".contains(escaped) { ' ' } else { escaped }),
            _ => Some(letter),
        });
    }
    plain
}
