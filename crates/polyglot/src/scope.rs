//! Decides whether a name is local to a function, and so is not a package, a global or a module's variable.

use tree_sitter::Node;

use crate::js::is_function_or_method;
use crate::syntax::{Parsed, ancestors, descendants, fields, parts, parts_of};

/// In Go, a name holds from the end of its declaration to the end of its block.
pub(crate) fn is_local_in_go(parsed: &Parsed, name: &str, place: Node) -> bool {
    let declares = |node: Node| {
        let names = match node.kind() {
            "parameter_list" | "var_declaration" | "const_declaration" => {
                let specs = descendants(node)
                    .filter(|child| child.kind().ends_with("_spec") || child.kind().ends_with("parameter_declaration"));
                let is_direct = |spec: &Node| ancestors(*spec).take(2).any(|outer| outer == node);
                specs.filter(is_direct).flat_map(|spec| fields(spec, "name")).collect()
            }
            "short_var_declaration" | "range_clause" | "receive_statement" => parts_of(node, "left"),
            "for_clause" => fields(node, "initializer").into_iter().flat_map(|init| parts_of(init, "left")).collect(),
            _ => Vec::new(),
        };
        names.iter().any(|declared| parsed.of(*declared) == name)
    };
    ancestors(place).filter(|outer| outer.parent().is_some()).any(|outer| {
        let mut earlier = parts(outer).into_iter().filter(|part| part.end_byte() <= place.start_byte());
        earlier.any(declares) || parsed.field(outer, "alias") == name
    })
}

/// In JavaScript, a name holds in all of its block, and one of `var` in all of its function.
pub(crate) fn is_local_in_js(parsed: &Parsed, name: &str, place: Node) -> bool {
    let is_in = |pattern: Node| bound_by(parsed, pattern).contains(&name);
    let declares = |statement: Node| match statement.kind() {
        "lexical_declaration" | "variable_declaration" => {
            parts(statement).into_iter().flat_map(|declarator| fields(declarator, "name")).any(is_in)
        }
        kind => kind.ends_with("_declaration") && parsed.field(statement, "name") == name,
    };
    ancestors(place).filter(|outer| !matches!(outer.kind(), "program" | "export_statement")).any(|outer| {
        let is_inside = is_function_or_method(outer) || ancestors(outer).any(is_function_or_method);
        let params = [fields(outer, "parameter"), parts_of(outer, "parameters")].concat();
        params.into_iter().any(is_in)
            || outer.kind() == "for_in_statement"
                && outer.child_by_field_name("kind").is_some()
                && fields(outer, "left").into_iter().any(is_in)
            || matches!(outer.kind(), "function_expression" | "class") && parsed.field(outer, "name") == name
            || is_inside && parts(outer).into_iter().any(declares)
            || is_function_or_method(outer)
                && descendants(outer).filter(|node| node.kind() == "variable_declaration").any(declares)
    })
}

/// The names that a JavaScript pattern or parameter binds, without those in its defaults.
pub(crate) fn bound_by<'a>(parsed: &'a Parsed, pattern: Node<'a>) -> Vec<&'a str> {
    let inner = match pattern.kind() {
        "identifier" | "shorthand_property_identifier_pattern" => return vec![parsed.of(pattern)],
        "required_parameter" | "optional_parameter" => fields(pattern, "pattern"),
        "assignment_pattern" | "object_assignment_pattern" => fields(pattern, "left"),
        "pair_pattern" => fields(pattern, "value"),
        _ => parts(pattern),
    };
    inner.into_iter().flat_map(|part| bound_by(parsed, part)).collect()
}

/// The name that an expression such as `a.b[0].c` starts with.
pub(crate) fn root_of(expression: Node) -> Option<Node> {
    descendants(expression)
        .find(|node| node.is_named() && node.named_child_count() == 0)
        .filter(|node| node.kind() == "identifier")
}
