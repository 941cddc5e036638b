//! The names that a piece of code mentions and binds.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::{children, text, walk};

/// Identifiers that stand for a variable, as opposed to an attribute or a keyword.
pub(crate) fn variables(root: Node) -> Vec<Node> {
    let (mut found, mut labels) = (Vec::new(), BTreeSet::new());
    walk(root, |node, _| {
        match node.kind() {
            "attribute" => labels.extend(node.child_by_field_name("attribute").map(|label| label.id())),
            "keyword_argument" => labels.extend(node.child_by_field_name("name").map(|label| label.id())),
            "identifier" if !labels.contains(&node.id()) => found.push(node),
            _ => {}
        }
        !node.kind().ends_with("import_statement") && node.kind() != "import_from_statement"
    });
    found
}

pub(crate) fn mentioned(root: Node, source: &str) -> BTreeSet<String> {
    let names = variables(root).into_iter().chain(fixture_strings(root, source));
    names.map(|name| text(name, source).to_owned()).collect()
}

/// The names of parameters, and the fixtures that are asked for by a string.
pub(crate) fn fixtures(root: Node, source: &str) -> BTreeSet<String> {
    let mut found = fixture_strings(root, source);
    walk(root, |node, _| {
        let parameters = children(node).into_iter().filter(|_| node.kind() == "parameters");
        found.extend(parameters.map(|parameter| parameter.named_child(0).unwrap_or(parameter)));
        true
    });
    found.into_iter().map(|name| text(name, source).to_owned()).collect()
}

/// The contents of the strings that name a fixture.
pub(crate) fn fixture_strings<'a>(root: Node<'a>, source: &str) -> Vec<Node<'a>> {
    let mut found = Vec::new();
    walk(root, |node, _| {
        let callee = node.child_by_field_name("function").map_or("", |callee| text(callee, source));
        if callee.ends_with("usefixtures") || callee.ends_with("getfixturevalue") {
            walk(node, |part, _| {
                found.extend((part.kind() == "string_content").then_some(part));
                true
            });
        }
        true
    });
    found
}

/// Returns the names that the code assigns, defines, imports or takes as parameters, at any depth.
pub(crate) fn bound<'a>(root: Node<'a>, source: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let name_of_parameter = |parameter: Node<'a>| parameter.named_child(0).unwrap_or(parameter);
    walk(root, |node, _| {
        let targets = match node.kind() {
            "assignment" | "for_statement" | "for_in_clause" => Vec::from_iter(node.child_by_field_name("left")),
            "function_definition" | "class_definition" | "named_expression" => {
                Vec::from_iter(node.child_by_field_name("name"))
            }
            "as_pattern_target" => vec![node],
            "parameters" | "lambda_parameters" => children(node).into_iter().map(name_of_parameter).collect(),
            _ => Vec::new(),
        };
        let plain = targets.into_iter().filter(|target| !matches!(target.kind(), "attribute" | "subscript"));
        found.extend(plain.flat_map(variables).map(|name| text(name, source).to_owned()));
        found.extend(crate::imports::bindings(node, source).iter().map(|binding| binding.local().to_owned()));
        true
    });
    found
}

/// Returns each full dotted name, such as `a.b.c`, once and in order. For `f().g`, it returns `f` and `.g`.
pub(crate) fn dotted(root: Node, source: &str) -> Vec<String> {
    let (mut found, mut seen, mut labels) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let is_chain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
    walk(root, |node, _| {
        let written = text(node, source);
        let (name, goes_on) = match node.kind() {
            "identifier" if !labels.contains(&node.id()) => (Some(written.to_owned()), false),
            "attribute" if is_chain(written) => (Some(written.to_owned()), false),
            "attribute" => {
                let label = node.child_by_field_name("attribute");
                labels.extend(label.map(|label| label.id()));
                (label.map(|label| format!(".{}", text(label, source))), true)
            }
            "keyword_argument" | "function_definition" | "class_definition" => {
                labels.extend(node.child_by_field_name("name").map(|label| label.id()));
                (None, true)
            }
            _ => (None, true),
        };
        found.extend(name.filter(|name| seen.insert(name.clone())));
        goes_on
    });
    found
}
