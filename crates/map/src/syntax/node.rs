//! Navigates a syntax tree.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Kind, Mark};
use crate::codebase::File;
use crate::model::{Location, Named};

/// A node of one file's tree.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) file: &'a File,
    pub(super) index: u32,
}

impl File {
    pub(crate) fn root(&self) -> Option<Node<'_>> {
        (!self.tree.nodes.is_empty()).then_some(Node { file: self, index: 0 })
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = Node<'_>> {
        self.root().into_iter().flat_map(move |root| root.within(kind))
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.calls.iter().map(|&index| Node { file: self, index })
    }

    pub(crate) fn imports(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.imports.iter().map(|&index| Node { file: self, index })
    }

    pub(crate) fn exports(&self) -> impl DoubleEndedIterator<Item = Node<'_>> {
        self.tree.exports.iter().map(|&index| Node { file: self, index })
    }
}

impl<'a> Node<'a> {
    pub(super) fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    fn end(self) -> u32 {
        self.file.tree.entry(self.index).end
    }

    pub(crate) fn kind(self) -> Kind {
        self.file.tree.entry(self.index).kind
    }

    pub(crate) fn is(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    pub(crate) fn of(self, kind: Kind) -> Option<Self> {
        self.is(kind).then_some(self)
    }

    pub(crate) fn has(self, mark: Mark) -> bool {
        self.file.tree.has(self.index, mark)
    }

    pub(crate) fn text(self) -> &'a str {
        self.file.tree.text(self.index)
    }

    /// Its line. In a chain of calls over several lines, each call has its own.
    pub(crate) fn line(self) -> u32 {
        match self.kind() {
            Kind::Call => self.first().map_or(0, Self::line),
            Kind::Member => self.last_line(),
            Kind::Function | Kind::Class => self.file.tree.entry(self.child(Kind::Binding).unwrap_or(self).index).line,
            _ => self.file.tree.entry(self.index).line,
        }
    }

    pub(crate) fn last_line(self) -> u32 {
        self.file.tree.entry(self.index).last_line
    }

    pub(crate) fn location(self) -> Location {
        Location { file: self.file.path.clone(), line: self.line() }
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.around().next()
    }

    /// Its parent, if that is of this kind.
    pub(crate) fn under(self, kind: Kind) -> Option<Self> {
        self.parent()?.of(kind)
    }

    /// Its ancestors, from its parent outwards.
    pub(crate) fn around(self) -> impl Iterator<Item = Self> {
        self.file.tree.around(self.index).map(move |index| self.at(index))
    }

    pub(crate) fn inside(self, kind: Kind) -> Option<Self> {
        self.around().find(|outer| outer.is(kind))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        let next = move |child: &Self| (child.end() < self.end()).then(|| self.at(child.end()));
        std::iter::successors(self.first(), next)
    }

    pub(crate) fn first(self) -> Option<Self> {
        (self.index + 1 < self.end()).then(|| self.at(self.index + 1))
    }

    /// The text of its first child, such as a parameter's name or a member's object.
    pub(crate) fn first_text(self) -> &'a str {
        self.first().map_or("", Self::text)
    }

    pub(crate) fn child(self, kind: Kind) -> Option<Self> {
        self.each(kind).next()
    }

    pub(crate) fn each(self, kind: Kind) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.is(kind))
    }

    /// Itself and all within it.
    pub(crate) fn all(self) -> impl Iterator<Item = Self> {
        (self.index..self.end()).map(move |index| self.at(index))
    }

    pub(crate) fn within(self, kind: Kind) -> impl Iterator<Item = Self> {
        self.all().filter(move |node| node.is(kind))
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        std::ptr::eq(self.file, other.file) && (self.index..self.end()).contains(&other.index)
    }

    /// The last name in it: `c` of `a.b.c()`.
    pub(crate) fn word(self) -> &'a str {
        match self.kind() {
            Kind::Name | Kind::Member | Kind::Binding => self.text(),
            Kind::Call | Kind::Index | Kind::Decorator | Kind::Annotation => self.first().map_or("", Self::word),
            _ => "",
        }
    }

    /// Its dotted name as it is written, without any arguments.
    pub(crate) fn dotted(self) -> String {
        match (self.kind(), self.first()) {
            (Kind::Member, Some(object)) => format!("{}.{}", object.dotted(), self.text()),
            (Kind::Call | Kind::Decorator, Some(callee)) => callee.dotted(),
            _ => self.word().to_owned(),
        }
    }

    /// What a method is called on.
    pub(crate) fn receiver(self) -> Option<Self> {
        self.of(Kind::Call)?.first()?.of(Kind::Member)?.first()
    }

    /// The call that it is the callee of.
    pub(crate) fn called(self) -> Option<Self> {
        self.parent()?.of(Kind::Call).filter(|call| call.first() == Some(self))
    }

    /// Itself, then each call that is made on its result.
    pub(crate) fn onwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |inner| inner.parent()?.of(Kind::Member)?.called())
    }

    /// Itself, then what it is called on or is a member of, back to the first name.
    pub(crate) fn backwards(self) -> impl Iterator<Item = Self> {
        let inner = |outer: &Self| outer.first().filter(|_| matches!(outer.kind(), Kind::Call | Kind::Member));
        std::iter::successors(Some(self), inner)
    }

    /// A call's positional arguments.
    pub(crate) fn arguments(self) -> impl Iterator<Item = Self> {
        self.children().skip(1).filter(move |argument| self.is(Kind::Call) && !argument.is(Kind::Pair))
    }

    pub(crate) fn argument(self, position: usize) -> Option<Self> {
        self.arguments().nth(position)
    }

    /// A call's keyword, or an object's entry as it is written.
    pub(crate) fn entry(self, key: &str) -> Option<Self> {
        self.each(Kind::Pair).filter(|pair| pair.text() == key).last()?.first()
    }

    pub(crate) fn given(self, position: usize, key: &str) -> Option<Self> {
        self.entry(key).or_else(|| self.argument(position))
    }

    /// The type of a parameter or an assignment, or what a function returns.
    pub(crate) fn annotation(self) -> Option<Self> {
        self.child(Kind::Annotation)?.first()
    }

    /// An assignment's value, or a parameter's default.
    pub(crate) fn assigned(self) -> Option<Self> {
        self.children().skip(1).find(|child| !matches!(child.kind(), Kind::Annotation | Kind::Decorator))
    }

    /// Whether a destructuring pattern gives the key a default.
    pub(crate) fn has_default_for(self, key: &str) -> bool {
        self.each(Kind::Pair).any(|pair| pair.text() == key && pair.has(Mark::Optional))
    }

    pub(crate) fn parameter(self, position: usize) -> Option<Self> {
        self.each(Kind::Parameter).nth(position)
    }

    pub(crate) fn decorators(self) -> impl Iterator<Item = Self> {
        self.each(Kind::Decorator).filter_map(Self::first)
    }

    pub(crate) fn bases(self) -> impl Iterator<Item = Self> {
        self.child(Kind::Bases).into_iter().flat_map(Self::children)
    }

    /// What a function returns, and not the functions within it.
    pub(crate) fn returns(self) -> impl Iterator<Item = Self> {
        let statements =
            self.within(Kind::Return).filter(move |statement| statement.inside(Kind::Function) == Some(self));
        statements.filter_map(Self::first)
    }

    /// Its own name, or that of the variable or key that it is given to, through any wrapping calls.
    pub(crate) fn name(self) -> Option<&'a str> {
        let binding = self.child(Kind::Binding).filter(|_| matches!(self.kind(), Kind::Function | Kind::Class));
        let holder = || self.around().find(|outer| !matches!(outer.kind(), Kind::Call | Kind::Member));
        let named = binding
            .or_else(|| holder().and_then(|outer| outer.of(Kind::Pair).or_else(|| outer.of(Kind::Assign)?.first())));
        named.map(Self::text).filter(|name| !name.is_empty())
    }

    pub(crate) fn named(self) -> Option<Named> {
        Some(Named { at: self.location(), name: self.name()?.to_owned() })
    }

    /// The innermost function around it that is declared, or is the whole value of a variable.
    pub(crate) fn owner(self) -> Option<Self> {
        let is_callback =
            |function: Self| function.under(Kind::Call).is_some_and(|call| call.inside(Kind::Function).is_some());
        self.around().find(|outer| outer.is(Kind::Function) && outer.name().is_some() && !is_callback(*outer))
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.file, other.file)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.file), self.index).hash(state);
    }
}

impl Ord for Node<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.file.path, self.index).cmp(&(&other.file.path, other.index))
    }
}

impl PartialOrd for Node<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
