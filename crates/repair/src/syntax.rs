//! Python syntax trees, over text without a byte order mark and with `\n` for every line end.

use std::ops::Range;
use std::sync::LazyLock;

use testcraft_domain::text::normalized;
use tree_sitter::Language;

static PYTHON: LazyLock<Language> = LazyLock::new(|| tree_sitter_python::LANGUAGE.into());
/// A node at this depth is treated as a leaf, so that recursion over these trees cannot overflow the stack.
const MAX_DEPTH: usize = 120;

/// A parsed text. The nodes lie in source order, each followed by its descendants.
pub(crate) struct Tree {
    pub text: String,
    entries: Vec<Entry>,
    pub is_broken: bool,
}

#[derive(Default)]
struct Entry {
    kind: &'static str,
    field: Option<&'static str>,
    is_named: bool,
    range: Range<usize>,
    lines: (u32, u32),
    parent: usize,
    after_descendants: usize,
}

/// A handle to one node of a [`Tree`].
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree,
    index: usize,
}

impl Tree {
    pub(crate) fn parse(saved: &str) -> Self {
        let text = normalized(saved);
        let mut parser = tree_sitter::Parser::new();
        let Some(parsed) = parser.set_language(&PYTHON).ok().and_then(|()| parser.parse(&text, None)) else {
            return Self { text, entries: vec![Entry { after_descendants: 1, ..Entry::default() }], is_broken: true };
        };
        let (mut cursor, mut entries, mut open) = (parsed.walk(), Vec::<Entry>::new(), Vec::new());
        loop {
            let node = cursor.node();
            entries.push(Entry {
                kind: PYTHON.node_kind_for_id(node.kind_id()).unwrap_or("ERROR"),
                field: cursor.field_id().and_then(|id| PYTHON.field_name_for_id(id.get())),
                is_named: node.is_named(),
                range: node.byte_range(),
                lines: (node.start_position().row as u32 + 1, node.end_position().row as u32 + 1),
                parent: open.last().copied().unwrap_or(0),
                after_descendants: entries.len() + 1,
            });
            if open.len() < MAX_DEPTH && cursor.goto_first_child() {
                open.push(entries.len() - 1);
                continue;
            }
            while !cursor.goto_next_sibling() {
                let Some(finished) = open.pop() else {
                    return Self { text, entries, is_broken: parsed.root_node().has_error() };
                };
                cursor.goto_parent();
                entries[finished].after_descendants = entries.len();
            }
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    /// The innermost statement or clause that holds a line.
    pub(crate) fn statement_at(&self, line: u32) -> Option<Node<'_>> {
        let way =
            std::iter::successors(Some(self.root()), |node| node.children().filter(|child| child.covers(line)).last());
        way.filter(|node| node.is_statement()).last()
    }

    /// The text's only expression.
    pub(crate) fn expression(&self) -> Option<Node<'_>> {
        let statement = self.root().only_child().filter(|node| node.is("expression_statement") && !self.is_broken)?;
        statement.only_child()
    }

    /// One level of indentation, as the file writes it.
    pub(crate) fn step(&self) -> &str {
        self.root().all("block").map(Node::indent).find(|indent| !indent.is_empty()).unwrap_or("    ")
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.tree, other.tree)
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { tree: self.tree, index }
    }

    pub(crate) fn tree(self) -> &'a Tree {
        self.tree
    }

    pub(crate) fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// Whether it is of this kind. Keywords such as `yield` share their names with kinds, and do not count.
    pub(crate) fn is(self, kind: &str) -> bool {
        self.kind() == kind && self.entry().is_named
    }

    pub(crate) fn is_any(self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind()) && self.entry().is_named
    }

    /// The field of its parent that it fills.
    pub(crate) fn role(self) -> &'static str {
        self.entry().field.unwrap_or_default()
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.entry().range.clone()
    }

    pub(crate) fn start(self) -> usize {
        self.entry().range.start
    }

    pub(crate) fn end(self) -> usize {
        self.entry().range.end
    }

    pub(crate) fn text(self) -> &'a str {
        self.tree.text.get(self.range()).unwrap_or_default()
    }

    pub(crate) fn line(self) -> u32 {
        self.entry().lines.0
    }

    pub(crate) fn last_line(self) -> u32 {
        self.entry().lines.1
    }

    pub(crate) fn covers(self, line: u32) -> bool {
        (self.line()..=self.last_line()).contains(&line)
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        std::ptr::eq(self.tree, other.tree) && (self.index..self.entry().after_descendants).contains(&other.index)
    }

    pub(crate) fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.entry().parent))
    }

    pub(crate) fn parent_of_kind(self, kind: &str) -> Option<Self> {
        self.parent().filter(|parent| parent.is(kind))
    }

    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub(crate) fn inside(self, kind: &str) -> Option<Self> {
        self.ancestors().find(|node| node.is(kind))
    }

    /// Its children, with punctuation and keywords.
    pub(crate) fn parts(self) -> impl Iterator<Item = Self> {
        let within = move |index: usize| (index < self.entry().after_descendants).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.entry().after_descendants))
            .filter(|part| !part.is_any(&["comment", "line_continuation"]))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.parts().filter(|part| part.entry().is_named)
    }

    pub(crate) fn only_child(self) -> Option<Self> {
        self.children().next().filter(|_| self.children().nth(1).is_none())
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.parts().find(|part| part.role() == name)
    }

    pub(crate) fn field_text(self, name: &str) -> &'a str {
        self.field(name).map_or("", Self::text)
    }

    /// The children of a field, such as the items of a list of parameters.
    pub(crate) fn items(self, field: &str) -> impl Iterator<Item = Self> {
        self.field(field).into_iter().flat_map(Self::children)
    }

    /// Itself and its descendants, in source order.
    pub(crate) fn walk(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().after_descendants).map(move |index| self.at(index))
    }

    pub(crate) fn all(self, kind: &str) -> impl Iterator<Item = Self> {
        self.walk().filter(move |node| node.is(kind))
    }

    pub(crate) fn is_statement(self) -> bool {
        self.entry().is_named
            && (self.parent().is_some_and(|parent| parent.is_any(&["block", "module"])) && !self.is("comment")
                || self.is_any(&["elif_clause", "except_clause"]))
    }

    /// The statement that it is, or is part of.
    pub(crate) fn statement(self) -> Self {
        std::iter::once(self).chain(self.ancestors()).find(|node| node.is_statement()).unwrap_or(self)
    }

    pub(crate) fn line_start(self) -> usize {
        self.tree.text.get(..self.start()).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1)
    }

    /// Where its last line ends, before the line break.
    pub(crate) fn line_end(self) -> usize {
        let after = self.tree.text.get(self.end()..).unwrap_or_default();
        self.end() + after.find('\n').unwrap_or(after.len())
    }

    pub(crate) fn indent(self) -> &'a str {
        let line = &self.tree.text[self.line_start()..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub(crate) fn starts_its_line(self) -> bool {
        self.line_start() + self.indent().len() == self.start()
    }
}
