//! Lowers as much of Go as its imports and routes need.

use testcraft_map::{Kind, Mark};
use tree_sitter::Node;

use super::writer::{Writer, field, field_parts, parts};
use crate::line;

pub(super) fn node(w: &mut Writer, node: Node) {
    let get = |name| field(node, name);
    match node.kind() {
        "identifier" | "type_identifier" | "package_identifier" => w.leaf(Kind::Name, node),
        "interpreted_string_literal" | "raw_string_literal" => w.out.leaf(Kind::Text, &w.unquoted(node), line(node)),
        "selector_expression" => w.over(Kind::Member, w.field_text(node, "field"), node, get("operand")),
        "qualified_type" => w.over(Kind::Member, w.field_text(node, "name"), node, get("package")),
        "call_expression" => {
            w.over(Kind::Call, "", node, get("function").into_iter().chain(field_parts(node, "arguments")))
        }
        "composite_literal" => w.node(Kind::Call, "", node, |w| {
            w.any(get("type"));
            for element in field_parts(node, "body") {
                match parts(element).as_slice() {
                    [key, value] => w.over(Kind::Pair, w.text(*key), element, [*value]),
                    _ => w.any([element]),
                }
            }
        }),
        "binary_expression" => w.over(Kind::Binary, w.field_text(node, "operator"), node, parts(node)),
        "unary_expression"
        | "pointer_type"
        | "parenthesized_expression"
        | "literal_element"
        | "expression_statement"
        | "expression_list"
        | "statement_list"
        | "import_declaration"
        | "import_spec_list"
        | "var_declaration"
        | "var_spec_list"
        | "const_declaration"
        | "type_declaration"
        | "field_declaration_list"
        | "struct_type" => w.parts(node),
        "import_spec" => import(w, node),
        "short_var_declaration" | "assignment_statement" => {
            let mark = (node.kind() == "assignment_statement").then_some(Mark::Rebinds);
            assign(w, node, field_parts(node, "left"), get("right"), mark);
        }
        "var_spec" | "const_spec" | "field_declaration" => assign(w, node, names(node), get("value"), None),
        "type_spec" | "type_alias" => w.node(Kind::Class, "", node, |w| {
            names(node).into_iter().for_each(|name| w.binding(name, None));
            w.any(get("type"));
        }),
        "function_declaration" | "method_declaration" | "func_literal" => function(w, node),
        "return_statement" => w.over(Kind::Return, "", node, parts(node)),
        "block" => w.over(Kind::Block, "", node, parts(node)),
        _ => w.over(Kind::Other, "", node, parts(node)),
    }
}

fn names(node: Node) -> Vec<Node> {
    node.children_by_field_name("name", &mut node.walk()).filter(Node::is_named).collect()
}

fn import(w: &mut Writer, node: Node) {
    let Some(path) = field(node, "path").map(|path| w.unquoted(path)) else { return };
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let usual = path.rsplit('/').find(|part| !is_version(part)).unwrap_or_default();
    let name = field(node, "name").map_or(usual, |name| w.text(name));
    w.node(Kind::Import, &path, node, |w| {
        w.node(Kind::Alias, "", node, |w| w.out.leaf(Kind::Binding, name, line(node)))
    });
}

fn assign(w: &mut Writer, node: Node, targets: Vec<Node>, values: Option<Node>, mark: Option<Mark>) {
    let mut values = values.map(parts).unwrap_or_default().into_iter();
    for target in targets {
        w.node(Kind::Assign, "", node, |w| {
            match target.kind() {
                "identifier" | "field_identifier" => w.binding(target, mark),
                _ => w.any([target]),
            }
            w.wrap(Kind::Annotation, field(node, "type"));
            w.any(values.next());
        });
    }
}

/// A method's receiver is a parameter that no argument is given to.
fn function(w: &mut Writer, node: Node) {
    w.node(Kind::Function, "", node, |w| {
        names(node).into_iter().for_each(|name| w.binding(name, None));
        for list in ["parameters", "receiver"] {
            for parameter in field_parts(node, list) {
                let named = names(parameter);
                for name in if named.is_empty() { vec![parameter] } else { named } {
                    w.node(Kind::Parameter, "", parameter, |w| {
                        w.out.mark(Mark::Keyword, list == "receiver");
                        w.binding(name, None);
                        w.wrap(Kind::Annotation, field(parameter, "type"));
                    });
                }
            }
        }
        field(node, "body").into_iter().for_each(|body| w.parts(body));
    });
}
