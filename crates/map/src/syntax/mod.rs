//! One small kind of tree for Python, JS/TS and Go, so that each framework's habits are recognised once.

mod node;
mod scopes;

pub(crate) use node::Node;

/// How many levels a tree may have. A deeper file is not read.
pub const DEEPEST: usize = 200;

/// What a node is. Its text is in brackets, and its children follow the colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Module,
    /// A scope inside a function.
    Block,
    /// Statements that may not run.
    Branch,
    /// Statements whose errors are caught.
    Try,
    /// (specifier): aliases. Without any, it is an expression or is there for its effects.
    Import,
    /// (the other file's name for it; `*` for all names, nothing for the module): a binding or an export.
    Alias,
    /// (name): the value.
    Export,
    /// A binding if it declares one, decorators, parameters, an annotation, statements.
    Function,
    /// A binding if it declares one, decorators, bases, members.
    Class,
    Bases,
    Decorator,
    Annotation,
    /// The target, an annotation, the default.
    Parameter,
    /// The target, an annotation, the value.
    Assign,
    Return,
    /// (name) that is being given a value.
    Binding,
    Name,
    /// (name): the object.
    Member,
    /// The object, then its keys or type arguments.
    Index,
    /// The callee, then the arguments.
    Call,
    /// JSX: the tag, then pairs and spreads.
    Element,
    /// (key): the value. In an object, a pattern, or a call's keywords.
    Pair,
    /// Any number of further entries.
    Spread,
    Object,
    List,
    /// The parts of a text.
    Join,
    /// (operator): both sides.
    Binary,
    Text,
    Number,
    Boolean,
    Null,
    Other,
}

/// A flag on a node.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// Only the type checker sees it.
    Type,
    Optional,
    /// A parameter that takes all further arguments.
    Rest,
    /// A parameter that is given by name.
    Keyword,
    /// A binding that gives a new value to a name declared elsewhere.
    Rebinds,
    /// A binding that belongs to its function, whatever block it is in.
    Hoisted,
    /// An import that happens when it is asked for.
    Deferred,
    /// An import whose specifier is computed.
    Computed,
    /// An alias that binds the first part of a dotted name.
    Top,
    /// An export that is the module itself.
    Whole,
}

/// One file's syntax tree. Nodes lie in the order of the source, each before the nodes within it.
#[derive(Debug, Default)]
pub struct Tree {
    nodes: Vec<Entry>,
    texts: String,
    /// Each binding after its scope, sorted by scope and name.
    bindings: Vec<(u32, u32)>,
    calls: Vec<u32>,
    imports: Vec<u32>,
    exports: Vec<u32>,
    /// The line and the reason.
    pub(crate) syntax_error: Option<(u32, String)>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    kind: Kind,
    marks: u16,
    text: (u32, u32),
    line: u32,
    last_line: u32,
    parent: u32,
    /// The position after the last node within it.
    end: u32,
}

/// Builds a tree, node by node.
#[derive(Default)]
pub struct Builder {
    tree: Tree,
    open: Vec<u32>,
}

impl Builder {
    /// Starts a node within the one that is open.
    pub fn open(&mut self, kind: Kind, text: &str, line: u32) {
        let (tree, parent) = (&mut self.tree, self.open.last().copied().unwrap_or_default());
        let (index, start) = (tree.nodes.len() as u32, tree.texts.len() as u32);
        tree.texts.push_str(text);
        let text = (start, tree.texts.len() as u32);
        tree.nodes.push(Entry { kind, marks: 0, text, line, last_line: line, parent, end: index + 1 });
        match kind {
            Kind::Call => tree.calls.push(index),
            Kind::Import => tree.imports.push(index),
            Kind::Export => tree.exports.push(index),
            Kind::Binding => tree.bindings.push((0, index)),
            _ => {}
        }
        self.open.push(index);
    }

    /// Marks the node that was started last, if `holds`.
    pub fn mark(&mut self, mark: Mark, holds: bool) {
        if let Some(entry) = self.tree.nodes.last_mut() {
            entry.marks |= u16::from(holds) << mark as u16;
        }
    }

    pub fn close(&mut self, last_line: u32) {
        let end = self.tree.nodes.len() as u32;
        if let Some(entry) = self.open.pop().and_then(|index| self.tree.nodes.get_mut(index as usize)) {
            (entry.end, entry.last_line) = (end, last_line);
        }
    }

    pub fn leaf(&mut self, kind: Kind, text: &str, line: u32) {
        self.open(kind, text, line);
        self.open.pop();
    }

    pub fn finish(self, syntax_error: Option<(u32, String)>) -> Tree {
        let mut tree = Tree { syntax_error, ..self.tree };
        let all = std::mem::take(&mut tree.bindings).into_iter().map(|(_, binding)| binding);
        let (again, declared): (Vec<u32>, Vec<u32>) = all.partition(|&binding| tree.has(binding, Mark::Rebinds));
        tree.add_bindings(declared.into_iter().map(|binding| (tree.scope_of(binding), binding)).collect());
        let owner = |binding| tree.around(binding).find(|&scope| !tree.bound_in(scope, tree.text(binding)).is_empty());
        tree.add_bindings(again.into_iter().map(|binding| (owner(binding).unwrap_or_default(), binding)).collect());
        tree.nodes.shrink_to_fit();
        tree.texts.shrink_to_fit();
        tree
    }
}

impl Tree {
    fn entry(&self, index: u32) -> &Entry {
        &self.nodes[index as usize]
    }

    fn text(&self, index: u32) -> &str {
        let (start, end) = self.entry(index).text;
        &self.texts[start as usize..end as usize]
    }

    fn has(&self, index: u32, mark: Mark) -> bool {
        self.entry(index).marks & (1 << mark as u16) != 0
    }

    fn around(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&inner| (inner > 0).then(|| self.entry(inner).parent)).skip(1)
    }

    fn scope_of(&self, binding: u32) -> u32 {
        // A function's own name belongs to what is around it.
        let is_declaration = matches!(self.entry(self.entry(binding).parent).kind, Kind::Function | Kind::Class);
        let holds = |scope: &u32| match self.entry(*scope).kind {
            Kind::Function | Kind::Class => true,
            Kind::Block => !self.has(binding, Mark::Hoisted),
            _ => false,
        };
        self.around(binding).skip(is_declaration.into()).find(holds).unwrap_or_default()
    }

    fn add_bindings(&mut self, mut bindings: Vec<(u32, u32)>) {
        if !bindings.is_empty() {
            bindings.append(&mut self.bindings);
            bindings.sort_unstable_by_key(|&(scope, binding)| (scope, self.text(binding), binding));
            self.bindings = bindings;
        }
    }

    fn bound_in(&self, scope: u32, name: &str) -> &[(u32, u32)] {
        let start = self
            .bindings
            .partition_point(|&(holder, binding)| holder < scope || (holder == scope && self.text(binding) < name));
        let rest = &self.bindings[start..];
        &rest[..rest.iter().take_while(|&&(holder, binding)| holder == scope && self.text(binding) == name).count()]
    }
}
