//! Whether a name means something of the function around it, and so not a package, a global or a module's variable.

use tree_sitter::Node;

use crate::syntax::{Parsed, ancestors, descendants, fields, parts};

/// In Go, a name holds from the end of its declaration to the end of its block.
pub(crate) fn is_local_in_go(parsed: &Parsed, name: &str, place: Node) -> bool {
    let declares = |node: Node| {
        let names = match node.kind() {
            "parameter_list" | "var_declaration" | "const_declaration" => {
                let specs = descendants(node)
                    .filter(|own| own.kind().ends_with("_spec") || own.kind().ends_with("parameter_declaration"));
                let is_its_own = |own: &Node| ancestors(*own).take(2).any(|outer| outer == node);
                specs.filter(is_its_own).flat_map(|own| fields(own, "name")).collect()
            }
            "short_var_declaration" | "range_clause" | "receive_statement" => {
                fields(node, "left").into_iter().flat_map(parts).collect()
            }
            "for_clause" => {
                fields(node, "initializer").into_iter().flat_map(|own| fields(own, "left")).flat_map(parts).collect()
            }
            _ => Vec::new(),
        };
        names.iter().any(|own| parsed.of(*own) == name)
    };
    ancestors(place).filter(|outer| outer.parent().is_some()).any(|outer| {
        let mut earlier = parts(outer).into_iter().filter(|own| own.end_byte() <= place.start_byte());
        earlier.any(declares) || parsed.field(outer, "alias") == name
    })
}

/// In JavaScript, a name holds in all of its block, and one of `var` in all of its function.
pub(crate) fn is_local_in_js(parsed: &Parsed, name: &str, place: Node) -> bool {
    let is_in = |pattern: Node| bound_by(parsed, pattern).contains(&name);
    let declares = |statement: Node| match statement.kind() {
        "lexical_declaration" | "variable_declaration" => {
            parts(statement).into_iter().flat_map(|own| fields(own, "name")).any(is_in)
        }
        kind => kind.ends_with("_declaration") && parsed.field(statement, "name") == name,
    };
    let is_function = |node: &Node| {
        node.child_by_field_name("body").is_some()
            && ["parameters", "parameter"].iter().any(|own| node.child_by_field_name(own).is_some())
    };
    ancestors(place).filter(|outer| !matches!(outer.kind(), "program" | "export_statement")).any(|outer| {
        let is_inside = is_function(&outer) || ancestors(outer).any(|own| is_function(&own));
        let params =
            [fields(outer, "parameter"), fields(outer, "parameters").into_iter().flat_map(parts).collect()].concat();
        params.into_iter().any(is_in)
            || outer.kind() == "for_in_statement"
                && outer.child_by_field_name("kind").is_some()
                && fields(outer, "left").into_iter().any(is_in)
            || matches!(outer.kind(), "function_expression" | "class") && parsed.field(outer, "name") == name
            || is_inside && parts(outer).into_iter().any(declares)
            || is_function(&outer)
                && descendants(outer).filter(|own| own.kind() == "variable_declaration").any(declares)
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
    inner.into_iter().flat_map(|own| bound_by(parsed, own)).collect()
}

/// The name that an expression such as `a.b[0].c` starts with.
pub(crate) fn root_of(expression: Node) -> Option<Node> {
    descendants(expression)
        .find(|node| node.is_named() && node.named_child_count() == 0)
        .filter(|own| own.kind() == "identifier")
}
