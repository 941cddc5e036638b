//! A node of tree-sitter's tree together with its text.

use tree_sitter::{Node, Parser, Tree};

#[derive(Clone, Copy)]
pub(super) struct Syntax<'a> {
    node: Node<'a>,
    source: &'a str,
}

pub(super) fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

impl<'a> Syntax<'a> {
    pub(super) fn root(tree: &'a Tree, source: &'a str) -> Self {
        Self { node: tree.root_node(), source }
    }

    pub(super) fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub(super) fn start(self) -> usize {
        self.node.start_byte()
    }

    pub(super) fn text(self) -> &'a str {
        self.source.get(self.node.byte_range()).unwrap_or_default()
    }

    /// The text between `earlier` and this node.
    pub(super) fn gap_after(self, earlier: Self) -> &'a str {
        self.source.get(earlier.node.end_byte()..self.start()).unwrap_or_default()
    }

    pub(super) fn field(self, name: &str) -> Option<Self> {
        self.node.child_by_field_name(name).map(|node| Self { node, ..self })
    }

    pub(super) fn parent(self) -> Option<Self> {
        self.node.parent().map(|node| Self { node, ..self })
    }

    /// The children with keywords and punctuation.
    pub(super) fn tokens(self) -> Vec<Self> {
        self.node.children(&mut self.node.walk()).map(|node| Self { node, ..self }).collect()
    }

    /// The named children, comments too.
    pub(super) fn parts(self) -> Vec<Self> {
        self.tokens().into_iter().filter(|child| child.node.is_named()).collect()
    }

    /// The named children without comments.
    pub(super) fn items(self) -> Vec<Self> {
        self.parts().into_iter().filter(|child| child.kind() != "comment").collect()
    }

    /// The node and all inside it, down to but not into those for which `stops` holds.
    pub(super) fn descendants(self, stops: &dyn Fn(Self) -> bool) -> Vec<Self> {
        let below = self.items().into_iter().filter(|child| !stops(*child)).flat_map(|child| child.descendants(stops));
        [self].into_iter().chain(below).collect()
    }

    /// Whether it is a variable, and not the name of an attribute or of a keyword argument.
    pub(super) fn is_variable(self) -> bool {
        let label = self.parent().and_then(|parent| match parent.kind() {
            "attribute" => parent.field("attribute"),
            "keyword_argument" => parent.field("name"),
            _ => None,
        });
        self.kind() == "identifier" && label.is_none_or(|label| label.start() != self.start())
    }

    pub(super) fn uses_of(self, variable: &str) -> Vec<Self> {
        self.descendants(&|_| false).into_iter().filter(|part| part.text() == variable && part.is_variable()).collect()
    }

    pub(super) fn without_parentheses(self) -> Self {
        match self.items()[..] {
            [inner] if self.kind() == "parenthesized_expression" => inner.without_parentheses(),
            _ => self,
        }
    }

    /// What follows each `@` of a definition.
    pub(super) fn decorators(self) -> Vec<Self> {
        let decorators = self.items().into_iter().filter(|part| part.kind() == "decorator");
        decorators.filter_map(|decorator| decorator.items().first().copied()).collect()
    }

    /// What a call calls, as written. It is empty for any other node.
    pub(super) fn callee(self) -> &'a str {
        self.field("function").filter(|_| self.kind() == "call").map_or("", Self::text)
    }

    /// A call's positional arguments.
    pub(super) fn arguments(self) -> Vec<Self> {
        let all = self.field("arguments").map(Self::items).unwrap_or_default();
        all.into_iter().filter(|argument| argument.kind() != "keyword_argument").collect()
    }

    pub(super) fn keyword(self, name: &str) -> Option<Self> {
        let is_named = |argument: &Self| argument.field("name").is_some_and(|label| label.text() == name);
        self.field("arguments")?.items().into_iter().find(is_named)?.field("value")
    }

    /// The value of a string literal without a prefix, or of several in a row.
    pub(super) fn string(self) -> Option<String> {
        match self.kind() {
            "concatenated_string" => self.items().into_iter().map(Self::string).collect(),
            "string" if matches!(self.tokens().first()?.text(), "\"" | "'") => {
                unescaped(self.text().get(1..self.text().len() - 1)?)
            }
            _ => None,
        }
    }
}

fn unescaped(literal: &str) -> Option<String> {
    let (mut value, mut rest) = (String::new(), literal.chars());
    while let Some(character) = rest.next() {
        if character != '\\' {
            value.push(character);
            continue;
        }
        let escape = rest.next()?;
        let mut code = |digits| u32::from_str_radix(&String::from_iter(rest.by_ref().take(digits)), 16).ok();
        value.push(match escape {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            '\\' | '"' | '\'' => escape,
            'x' => char::from_u32(code(2)?)?,
            'u' => char::from_u32(code(4)?)?,
            'U' => char::from_u32(code(8)?)?,
            _ => return None,
        });
    }
    Some(value)
}
