//! Reads Python and JavaScript with tree-sitter, which also copes with a function's body on its own and with broken code.

mod brackets;
mod imports;

use std::collections::BTreeSet;

use tree_sitter::{Language, Node, Parser, Tree};

pub(crate) use self::brackets::{wrapped, wrapped_where};

/// Source text with its syntax tree.
pub(crate) struct Syntax<'a> {
    source: &'a str,
    tree: Option<Tree>,
}

/// A function, class, type or variable that is defined at the left margin.
pub(crate) struct Definition<'a> {
    pub(crate) name: &'a str,
    /// The definition without its decorators.
    pub(crate) text: &'a str,
    pub(crate) decorators: Vec<&'a str>,
    /// Other files may import it by its name.
    pub(crate) is_exported: bool,
    /// Only TypeScript's type checker sees it.
    pub(crate) is_type: bool,
}

impl<'a> Syntax<'a> {
    pub(crate) fn parse(source: &'a str, is_python: bool) -> Self {
        let parse = |language: Language| {
            let mut parser = Parser::new();
            parser.set_language(&language).ok()?;
            parser.parse(source, None)
        };
        let is_sound = |tree: &Tree| !tree.root_node().has_error();
        let language = if is_python { tree_sitter_python::LANGUAGE } else { tree_sitter_typescript::LANGUAGE_TSX };
        let tree = match parse(language.into()) {
            // A cast such as `<Task>row` is TypeScript, but not TSX.
            Some(tree) if !is_python && !is_sound(&tree) => {
                parse(tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()).filter(is_sound).or(Some(tree))
            }
            tree => tree,
        };
        Self { source, tree }
    }

    /// The names whose values the code reads, and `await` if it awaits.
    pub(crate) fn used_names(&self) -> BTreeSet<&'a str> {
        let is_used = |node: &Node| match node.kind() {
            "identifier" | "type_identifier" | "shorthand_property_identifier" => is_read(*node),
            kind => kind == "await" && !node.is_named(),
        };
        self.nodes(|_| true).into_iter().filter(is_used).map(|name| self.text(name)).collect()
    }

    /// Whether the code makes a variable of this name, at any depth.
    pub(crate) fn assigns(&self, name: &str) -> bool {
        self.nodes(|_| true).into_iter().filter_map(variable).any(|variable| self.text(variable) == name)
    }

    /// They are told by their column, so that a broken body does not hide the definitions after it.
    pub(crate) fn definitions(&self) -> Vec<Definition<'a>> {
        let definition = |node: Node| {
            let is_variable = variable(node).is_some();
            let name = match node.kind() {
                "function_definition"
                | "class_definition"
                | "function_declaration"
                | "class_declaration"
                | "interface_declaration"
                | "type_alias_declaration" => node.child_by_field_name("name")?,
                _ => variable(node)?,
            };
            let statement = if is_variable { node.parent()? } else { node };
            let outer = statement.parent()?;
            let export = Some(outer).filter(|outer| outer.kind() == "export_statement");
            let (name, is_python) = (self.text(name), node.kind().ends_with("_definition"));
            let decorators = children(outer).filter(|child| child.kind() == "decorator");
            (export.unwrap_or(statement).start_position().column == 0).then(|| Definition {
                name,
                text: self.text(statement),
                decorators: decorators.map(|decorator| self.text(decorator)).collect(),
                is_exported: export.map_or(is_python && !name.starts_with('_'), |export| !has_child(export, "default")),
                is_type: matches!(node.kind(), "interface_declaration" | "type_alias_declaration"),
            })
        };
        self.nodes(|_| true).into_iter().filter_map(definition).collect()
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.definitions().iter().any(|definition| definition.name == name)
    }

    /// The nodes in the order of the source, without those inside a node that `enters` refuses.
    fn nodes(&self, enters: impl Fn(Node) -> bool) -> Vec<Node<'_>> {
        let (mut nodes, mut waiting) = (Vec::new(), Vec::from_iter(self.tree.as_ref().map(Tree::root_node)));
        while let Some(node) = waiting.pop() {
            nodes.push(node);
            if enters(node) {
                waiting.extend(children(node).rev());
            }
        }
        nodes
    }

    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }
}

fn children(node: Node<'_>) -> std::vec::IntoIter<Node<'_>> {
    node.children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

fn has_child(node: Node, kind: &str) -> bool {
    children(node).any(|child| child.kind() == kind)
}

/// The name that an assignment or a declaration gives a value to.
fn variable(node: Node<'_>) -> Option<Node<'_>> {
    let target = match node.kind() {
        "assignment" => node.child_by_field_name("left"),
        "variable_declarator" => node.child_by_field_name("name"),
        _ => None,
    };
    target.filter(|target| target.kind() == "identifier")
}

/// Attributes, keyword arguments, parameters and the names that are being defined are not read.
fn is_read(name: Node) -> bool {
    let Some(parent) = name.parent() else { return true };
    let unread_field = match parent.kind() {
        "parameters" | "lambda_parameters" | "typed_parameter" => return false,
        "generic_type" | "export_specifier" | "jsx_opening_element" | "jsx_self_closing_element" => return true,
        "attribute" => "attribute",
        "assignment" | "assignment_expression" => "left",
        "required_parameter" | "optional_parameter" => "pattern",
        _ => "name",
    };
    parent.child_by_field_name(unread_field) != Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_are_read_count_as_used() {
        let used = |code, is_python| Vec::from_iter(Syntax::parse(code, is_python).used_names()).join(" ");
        assert_eq!(used("a: B = await c.d(e=f'{g} h', i=\"j\")  # k", true), "B await c g");
        assert_eq!(used("x({ a: b, ...c }, `d ${e}`, <F g={h}>Note</F>); // i", false), "F b c e h x");
        assert_eq!(used("return /it's/.test(<Row>a) ? b<C>({ d }) : (e as F<G>);", false), "C F G Row a b d e");
    }

    #[test]
    fn a_broken_body_does_not_hide_the_definitions_after_it() {
        let exported = |code, is_python| {
            let definitions = Syntax::parse(code, is_python).definitions().into_iter();
            Vec::from_iter(definitions.filter(|found| found.is_exported).map(|found| found.name)).join(" ")
        };
        assert_eq!(
            exported("def a():\n    return 1 +* 2\n\n\n@b\nclass C:\n    def d(): ...\ndef _e(): ...\n", true),
            "a C"
        );
        assert_eq!(exported("export function a() {\n  1 +* 2;\n}\nexport const b = 1;\nconst c = 2;\n", false), "a b");
    }
}
