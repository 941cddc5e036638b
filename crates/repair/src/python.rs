//! Methods that read the nodes of a syntax tree as Python: scopes, calls, literals and imports.

use crate::syntax::Node;

const SCALARS: [&str; 7] = ["integer", "float", "string", "concatenated_string", "true", "false", "none"];
pub(crate) const DISPLAYS: [&str; 4] = ["list", "tuple", "set", "dictionary"];
pub(crate) const CLAUSES: [&str; 4] = ["elif_clause", "else_clause", "except_clause", "finally_clause"];
pub(crate) const DEFINITIONS: [&str; 2] = ["function_definition", "class_definition"];
pub(crate) const IMPORTS: [&str; 3] = ["import_statement", "import_from_statement", "future_import_statement"];

pub(crate) fn last_part(dotted: &str) -> &str {
    dotted.rsplit(['.', ':']).next().unwrap_or(dotted)
}

pub(crate) fn first_part(dotted: &str) -> &str {
    dotted.split(['.', ':']).next().unwrap_or(dotted)
}

/// What follows `prefix` in a dotted name: nothing, or the rest without its dot.
pub(crate) fn below<'a>(dotted: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = dotted.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// The runs of letters, digits and `_`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl<'a> Node<'a> {
    pub(crate) fn name(self) -> &'a str {
        self.field_text("name")
    }

    /// The innermost function, class or module whose body holds it.
    pub(crate) fn scope(self) -> Self {
        let is_scope = |node: &Self| {
            node.is("lambda") || node.is_any(&DEFINITIONS) && node.field("body").is_some_and(|body| body.holds(self))
        };
        self.ancestors().find(is_scope).unwrap_or(self.tree().root())
    }

    /// The nodes of a kind in this scope, without those of nested scopes.
    pub(crate) fn in_scope(self, kind: &str) -> impl Iterator<Item = Self> {
        self.all(kind).filter(move |node| *node != self && node.scope() == self)
    }

    /// The function of this name that a class or another scope defines.
    pub(crate) fn method(self, name: &str) -> Option<Self> {
        self.in_scope("function_definition").find(|method| method.name() == name)
    }

    pub(crate) fn body(self) -> Vec<Self> {
        let block = self.parts().find(|part| part.is("block")).or(self.is("module").then_some(self));
        block.map(|block| block.children().collect()).unwrap_or_default()
    }

    /// The first statement of the body that is not a docstring and starts its own line.
    pub(crate) fn first_statement(self) -> Option<Self> {
        self.body().into_iter().find(|first| !first.is_docstring() && first.starts_its_line())
    }

    /// A statement's nodes, without the blocks and clauses under it.
    pub(crate) fn header(self) -> impl Iterator<Item = Self> {
        let end = self.all("block").next().map_or(usize::MAX, Self::start);
        self.walk().take_while(move |node| node.start() < end)
    }

    /// A definition with its decorators.
    pub(crate) fn decorated(self) -> Self {
        self.parent_of_kind("decorated_definition").unwrap_or(self)
    }

    /// The expressions after each `@` of a definition.
    pub(crate) fn decorators(self) -> impl Iterator<Item = Self> {
        self.decorated().children().filter(|child| child.is("decorator")).filter_map(|node| node.children().next())
    }

    /// The decorator that makes a function a fixture.
    pub(crate) fn fixture_decorator(self) -> Option<Self> {
        self.decorators()
            .find(|decorator| decorator.field("function").unwrap_or(*decorator).last_name().ends_with("fixture"))
    }

    pub(crate) fn is_fixture(self) -> bool {
        self.fixture_decorator().is_some()
    }

    /// The identifiers of a function's parameters.
    pub(crate) fn parameters(self) -> Vec<Self> {
        self.items("parameters").filter_map(|parameter| parameter.all("identifier").next()).collect()
    }

    pub(crate) fn parameter_names(self) -> impl Iterator<Item = &'a str> {
        self.parameters().into_iter().map(Self::text)
    }

    pub(crate) fn has_parameter(self, name: &str) -> bool {
        self.parameter_names().any(|parameter| parameter == name)
    }

    /// The last name of each of a class's bases.
    pub(crate) fn base_names(self) -> impl Iterator<Item = &'a str> {
        self.items("superclasses").map(Self::last_name)
    }

    pub(crate) fn is_async(self) -> bool {
        self.parts().next().is_some_and(|keyword| keyword.kind() == "async")
    }

    pub(crate) fn is_generator(self) -> bool {
        self.in_scope("yield").next().is_some()
    }

    /// The last name of what a call calls.
    pub(crate) fn callee(self) -> &'a str {
        self.field("function").filter(|_| self.is("call")).map_or("", Self::last_name)
    }

    pub(crate) fn last_name(self) -> &'a str {
        if self.is("identifier") { self.text() } else { self.field_text("attribute") }
    }

    /// The call of which it is the function.
    pub(crate) fn called(self) -> Option<Self> {
        self.parent().filter(|_| self.role() == "function")
    }

    /// The object whose method a call calls.
    pub(crate) fn receiver(self) -> Option<Self> {
        self.field("function")?.field("object")
    }

    /// Whether it is a call that may name its target in text, as `mock.patch` does.
    pub(crate) fn takes_a_target(self) -> bool {
        matches!(self.callee(), "patch" | "setattr" | "delattr" | "spy" | "import_module")
            || self.receiver().is_some_and(|of| of.last_name() == "patch")
    }

    pub(crate) fn arguments(self) -> Vec<Self> {
        match self.field("arguments") {
            Some(list) if list.is("argument_list") => list.children().collect(),
            generator => generator.into_iter().collect(),
        }
    }

    pub(crate) fn positional(self) -> Vec<Self> {
        self.arguments().into_iter().filter(|node| !node.is_any(&["keyword_argument", "dictionary_splat"])).collect()
    }

    pub(crate) fn first_argument(self) -> Option<Self> {
        self.positional().first().copied()
    }

    /// An argument without its keyword.
    pub(crate) fn argument_value(self) -> Self {
        self.field("value").filter(|_| self.is("keyword_argument")).unwrap_or(self)
    }

    pub(crate) fn keyword(self, name: &str) -> Option<Self> {
        self.arguments().into_iter().find(|node| node.is("keyword_argument") && node.name() == name)
    }

    /// Whether it is a variable, and not the name of an attribute, a keyword, a definition or an import.
    pub(crate) fn is_variable(self) -> bool {
        self.is("identifier")
            && !matches!(self.role(), "attribute" | "name" | "alias")
            && self.parent_of_kind("dotted_name").is_none()
    }

    /// Whether it is what an assignment, a loop or a `with` binds.
    pub(crate) fn is_target(self) -> bool {
        self.parent().is_some_and(|parent| match parent.kind() {
            "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause" => self.role() == "left",
            "pattern_list" | "tuple_pattern" | "list_pattern" | "as_pattern_target" => true,
            _ => false,
        })
    }

    /// The right side of an assignment, if its left side is `name`.
    pub(crate) fn value_given_to(self, name: &str) -> Option<Self> {
        self.field("right").filter(|_| self.field_text("left") == name)
    }

    /// The attributes taken from it in turn: `a`, `a.b`, `a.b.c`.
    pub(crate) fn chain(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent().filter(|_| node.role() == "object"))
    }

    /// The variable that a dotted name starts with.
    pub(crate) fn head(self) -> Option<Self> {
        std::iter::successors(Some(self), |node| node.field("object")).last().filter(|head| head.is("identifier"))
    }

    pub(crate) fn unwrapped(self) -> Self {
        self.only_child().filter(|_| self.is("parenthesized_expression")).map_or(self, Self::unwrapped)
    }

    pub(crate) fn is_scalar(self) -> bool {
        self.is_any(&SCALARS) && self.all("interpolation").next().is_none()
    }

    pub(crate) fn is_literal(self) -> bool {
        let is_nest = self.is_any(&DISPLAYS) || self.is_any(&["pair", "unary_operator", "parenthesized_expression"]);
        self.is_scalar() || is_nest && self.children().all(Self::is_literal)
    }

    pub(crate) fn is_docstring(self) -> bool {
        self.is("expression_statement")
            && self.only_child().is_some_and(|child| child.is("string") && child.is_scalar())
    }

    /// What stands between a string's quotes, as written.
    pub(crate) fn content(self) -> Option<&'a str> {
        self.tree().text.get(self.content_range()?)
    }

    pub(crate) fn content_range(self) -> Option<std::ops::Range<usize>> {
        let (open, close) = (self.parts().next().filter(|_| self.is("string"))?, self.parts().last()?);
        (open.end() <= close.start()).then(|| open.end()..close.start())
    }

    /// A string's letters before its quotes, in lower case.
    pub(crate) fn prefix(self) -> String {
        self.text().chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
    }

    pub(crate) fn is_atom(self) -> bool {
        self.is_any(&DISPLAYS)
            || self.is_any(&SCALARS) && !self.is("concatenated_string")
            || self.is_any(&["identifier", "attribute", "call", "subscript", "parenthesized_expression"])
            || self.kind().ends_with("_comprehension")
            || self.is("generator_expression")
    }

    /// Its text, in parentheses if an operator beside it could split it.
    pub(crate) fn operand(self) -> String {
        if self.is_atom() && !self.breaks_a_line() { self.text().to_owned() } else { format!("({})", self.text()) }
    }

    /// Whether it has a line break that only the brackets around it allow.
    pub(crate) fn breaks_a_line(self) -> bool {
        let is_closed = self.is("string") || self.parts().next().is_some_and(|first| "([{".contains(first.text()));
        let parts: Vec<Self> = self.parts().collect();
        let breaks_between = |pair: &[Self]| pair[0].last_line() != pair[1].line();
        let is_bracket = |part: &Self| self.is("subscript") && part.role() != "value";
        let outside = &parts[..parts.iter().position(is_bracket).unwrap_or(parts.len())];
        let is_group =
            is_closed && !self.is_any(&["attribute", "call", "subscript"]) && !self.kind().ends_with("operator");
        !is_group && (outside.windows(2).any(breaks_between) || outside.iter().any(|part| part.breaks_a_line()))
    }

    /// A comparison of two sides, with its operator.
    pub(crate) fn comparison(self) -> Option<(Self, &'static str, Self)> {
        match self.parts().collect::<Vec<_>>()[..] {
            [left, operator, right] if self.is("comparison_operator") => Some((left, operator.kind(), right)),
            _ => None,
        }
    }

    /// The last names of the exceptions that an `except` clause catches; none for a bare one.
    pub(crate) fn caught(self) -> Vec<&'a str> {
        let is_name = |node: &Self| node.is_any(&["identifier", "attribute"]) && node.role() != "object";
        let names = self.header().filter(is_name).filter(|node| node.role() != "attribute" && !node.is_target());
        names.map(Self::last_name).collect()
    }
}
