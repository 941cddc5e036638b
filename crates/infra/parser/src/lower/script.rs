//! Lowers JavaScript and TypeScript, apart from their imports and exports.

use testcraft_map::{Kind, Mark};
use tree_sitter::Node;

use super::script_modules as modules;
use super::writer::{Writer, field, field_parts, has_token, parts, unescaped};
use crate::line;

pub(super) fn node(w: &mut Writer, node: Node) {
    let get = |name| field(node, name);
    match node.kind() {
        "identifier" | "type_identifier" | "predefined_type" | "this" => w.leaf(Kind::Name, node),
        "string" => w.out.leaf(Kind::Text, &w.unquoted(node), line(node)),
        "string_fragment" | "escape_sequence" => w.out.leaf(Kind::Text, &unescaped(w.text(node)), line(node)),
        "template_string" => w.over(Kind::Join, "", node, parts(node)),
        "number" => w.leaf(Kind::Number, node),
        "true" | "false" => w.leaf(Kind::Boolean, node),
        "null" | "undefined" => w.leaf(Kind::Null, node),
        "member_expression" => w.over(Kind::Member, w.field_text(node, "property"), node, get("object")),
        "nested_identifier" | "nested_type_identifier" => {
            let name = parts(node).last().map_or("", |name| w.text(*name));
            w.over(Kind::Member, name, node, node.named_child(0));
        }
        "subscript_expression" => w.over(Kind::Index, "", node, get("object").into_iter().chain(get("index"))),
        "generic_type" => {
            w.over(Kind::Index, "", node, get("name").into_iter().chain(field_parts(node, "type_arguments")))
        }
        "call_expression" | "new_expression" => call(w, node),
        "object" | "object_type" | "interface_body" | "enum_body" => w.node(Kind::Object, "", node, |w| {
            w.out.mark(Mark::Type, matches!(node.kind(), "object_type" | "interface_body"));
            parts(node).into_iter().for_each(|part| entry(w, part));
        }),
        "array" | "array_type" | "tuple_type" => w.over(Kind::List, "", node, parts(node)),
        "spread_element" => w.over(Kind::Spread, "", node, parts(node)),
        "binary_expression" => {
            let operator = w.field_text(node, "operator");
            w.over(Kind::Binary, if operator == "??" { "||" } else { operator }, node, parts(node));
        }
        "union_type" => w.over(Kind::Binary, "|", node, parts(node)),
        "intersection_type" => w.over(Kind::Binary, "&", node, parts(node)),
        "await_expression"
        | "parenthesized_expression"
        | "non_null_expression"
        | "as_expression"
        | "satisfies_expression"
        | "template_substitution"
        | "jsx_expression"
        | "type_annotation"
        | "parenthesized_type"
        | "literal_type"
        | "type_query"
        | "instantiation_expression" => match parts(node).split_first() {
            Some((inner, types)) => {
                w.any([*inner]);
                types.iter().for_each(|annotation| modules::imports_of_type(w, *annotation));
            }
            None => w.leaf(Kind::Null, node),
        },
        "expression_statement" | "ambient_declaration" => w.parts(node),
        "lexical_declaration" | "variable_declaration" => {
            let mark = (node.kind() == "variable_declaration").then_some(Mark::Hoisted);
            parts(node).into_iter().for_each(|declarator| {
                assign(w, declarator, field(declarator, "name"), field(declarator, "value"), mark)
            });
        }
        "assignment_expression" if modules::common_export(w, node) => {}
        "assignment_expression" => assign(w, node, get("left"), get("right"), Some(Mark::Rebinds)),
        "augmented_assignment_expression" => w.node(Kind::Assign, "", node, |w| {
            get("left").into_iter().for_each(|target| pattern(w, target, Some(Mark::Rebinds)));
            w.node(Kind::Binary, w.field_text(node, "operator").trim_end_matches('='), node, |w| {
                if let Some(left) = get("left") {
                    w.leaf(if left.kind() == "identifier" { Kind::Name } else { Kind::Other }, left);
                }
                w.any(get("right"));
            });
        }),
        "public_field_definition" => assign(w, node, get("name"), get("value"), None),
        "type_alias_declaration" | "interface_declaration" => type_declaration(w, node),
        "enum_declaration" => assign(w, node, get("name"), get("body"), None),
        "internal_module" | "module" => w.node(Kind::Assign, "", node, |w| {
            let first_name = w.field_text(node, "name").split('.').next().unwrap_or_default();
            w.out.leaf(Kind::Binding, first_name, line(node));
            w.any(get("body"));
        }),
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            function(w, node, true, &[])
        }
        "function_expression" | "generator_function" | "arrow_function" => function(w, node, false, &[]),
        "class_declaration" | "abstract_class_declaration" | "class" => class(w, node),
        "return_statement" => w.over(Kind::Return, "", node, parts(node)),
        "statement_block" => w.over(Kind::Block, "", node, parts(node)),
        "try_statement" => {
            w.over(if get("handler").is_some() { Kind::Try } else { Kind::Other }, "", node, get("body"));
            w.any(get("handler").into_iter().chain(get("finalizer")));
        }
        "if_statement" | "switch_statement" | "while_statement" => w.over(Kind::Branch, "", node, parts(node)),
        "for_statement" | "for_in_statement" | "catch_clause" => w.node(Kind::Block, "", node, |w| {
            let target = get("left").or(get("parameter"));
            w.node(Kind::Branch, "", node, |w| {
                target.into_iter().for_each(|target| pattern(w, target, None));
                w.any(parts(node).into_iter().filter(|part| Some(*part) != target));
            });
        }),
        "jsx_element" | "jsx_self_closing_element" => element(w, node),
        "import_statement" => modules::import(w, node),
        "export_statement" => modules::export(w, node),
        "import_alias" => assign(w, node, node.named_child(0), node.named_child(1), None),
        _ => w.over(Kind::Other, "", node, parts(node)),
    }
}

fn call(w: &mut Writer, node: Node) {
    let callee = field(node, "function").or(field(node, "constructor"));
    let arguments =
        field(node, "arguments").map(|list| if list.kind() == "arguments" { parts(list) } else { vec![list] });
    let arguments = arguments.unwrap_or_default();
    match callee.map(|callee| w.text(callee)) {
        Some(word @ ("import" | "require")) => modules::dynamic(w, node, arguments.first().copied(), word == "import"),
        _ => {
            w.node(Kind::Call, "", node, |w| w.any(callee.into_iter().chain(arguments)));
            field(node, "type_arguments").into_iter().for_each(|types| modules::imports_of_type(w, types));
        }
    }
}

fn entry(w: &mut Writer, node: Node) {
    let key = field(node, "key").or(field(node, "name")).filter(|key| key.kind() != "computed_property_name");
    match (node.kind(), key) {
        ("shorthand_property_identifier", _) => w.node(Kind::Pair, w.text(node), node, |w| w.leaf(Kind::Name, node)),
        ("property_identifier", _) => w.node(Kind::Pair, w.text(node), node, |w| w.leaf(Kind::Other, node)),
        ("spread_element", _) => w.any([node]),
        (kind, Some(key)) if kind != "index_signature" => w.node(Kind::Pair, &w.unquoted(key), node, |w| {
            w.out.mark(Mark::Optional, has_token(node, "?"));
            match field(node, "value").or(field(node, "type")) {
                Some(value) => w.any([value]),
                None => function(w, node, false, &[]),
            }
        }),
        _ => w.node(Kind::Spread, "", node, |w| w.over(Kind::Other, "", node, parts(node))),
    }
}

fn assign(w: &mut Writer, node: Node, target: Option<Node>, value: Option<Node>, mark: Option<Mark>) {
    let Some(target) = target else { return };
    w.node(Kind::Assign, "", node, |w| {
        w.out.mark(Mark::Optional, node.kind() == "public_field_definition" && has_token(node, "?"));
        pattern(w, target, mark);
        decorators(w, &parts(node));
        w.wrap(Kind::Annotation, field(node, "type"));
        w.any(value);
    });
}

fn pattern(w: &mut Writer, node: Node, mark: Option<Mark>) {
    let inner = |w: &mut Writer, inner: Option<Node>| {
        inner.into_iter().for_each(|target| w.deeper(|w| pattern(w, target, mark)))
    };
    let each = |w: &mut Writer| parts(node).into_iter().for_each(|part| pattern(w, part, mark));
    match node.kind() {
        "identifier" | "type_identifier" | "property_identifier" | "private_property_identifier" => {
            w.binding(node, mark)
        }
        "shorthand_property_identifier_pattern" => w.node(Kind::Pair, w.text(node), node, |w| w.binding(node, mark)),
        "object_pattern" => w.node(Kind::Object, "", node, each),
        "array_pattern" => w.node(Kind::List, "", node, each),
        "rest_pattern" => w.node(Kind::Spread, "", node, each),
        "pair_pattern" => {
            let key = field(node, "key").map(|key| w.unquoted(key)).unwrap_or_default();
            w.node(Kind::Pair, &key, node, |w| {
                let value = field(node, "value");
                w.out.mark(Mark::Optional, value.is_some_and(|value| value.kind() == "assignment_pattern"));
                inner(w, value);
            });
        }
        "object_assignment_pattern" => w.node(Kind::Pair, w.field_text(node, "left"), node, |w| {
            w.out.mark(Mark::Optional, true);
            field(node, "left").into_iter().for_each(|name| w.binding(name, mark));
            w.any(field(node, "right"));
        }),
        "assignment_pattern" => inner(w, field(node, "left")),
        _ => w.any([node]),
    }
}

/// Lowers a type alias, or an interface as the intersection of its bases and its body.
fn type_declaration(w: &mut Writer, node: Node) {
    let bases = parts(node).into_iter().find(|part| part.kind() == "extends_type_clause").map(parts);
    w.node(Kind::Assign, "", node, |w| {
        w.out.mark(Mark::Type, true);
        field(node, "name").into_iter().for_each(|name| w.binding(name, None));
        let types = bases.into_iter().flatten().chain(field(node, "value")).chain(field(node, "body"));
        w.over(Kind::Binary, "&", node, types);
    });
    field(node, "type_parameters").into_iter().for_each(|types| modules::imports_of_type(w, types));
}

fn decorators(w: &mut Writer, nodes: &[Node]) {
    for decorator in nodes.iter().filter(|node| node.kind() == "decorator") {
        w.wrap(Kind::Decorator, decorator.named_child(0));
    }
}

pub(super) fn function(w: &mut Writer, node: Node, declares: bool, decorated_by: &[Node]) {
    w.node(Kind::Function, "", node, |w| {
        w.out.mark(Mark::Type, field(node, "body").is_none());
        field(node, "name").filter(|_| declares).into_iter().for_each(|name| w.binding(name, None));
        decorators(w, decorated_by);
        for parameter in field_parts(node, "parameters").into_iter().chain(field(node, "parameter")) {
            let target = field(parameter, "pattern").unwrap_or(parameter);
            if target.kind() != "this" {
                w.node(Kind::Parameter, "", parameter, |w| {
                    w.out.mark(Mark::Optional, parameter.kind() == "optional_parameter");
                    w.out.mark(Mark::Rest, target.kind() == "rest_pattern");
                    if target.kind() == "identifier" || target != parameter {
                        pattern(w, target, None)
                    } else {
                        w.leaf(Kind::Other, parameter)
                    }
                    decorators(w, &parts(parameter));
                    w.wrap(Kind::Annotation, field(parameter, "type"));
                    w.any(field(parameter, "value"));
                });
            }
        }
        w.wrap(Kind::Annotation, field(node, "return_type"));
        match field(node, "body") {
            Some(body) if body.kind() == "statement_block" => w.parts(body),
            body => w.wrap(Kind::Return, body),
        }
    });
}

fn class(w: &mut Writer, node: Node) {
    let children = parts(node);
    w.node(Kind::Class, "", node, |w| {
        field(node, "name").into_iter().for_each(|name| w.binding(name, None));
        decorators(w, &node.parent().filter(|outer| outer.kind() == "export_statement").map(parts).unwrap_or_default());
        decorators(w, &children);
        let clauses = children.iter().filter(|part| part.kind() == "class_heritage").flat_map(|part| parts(*part));
        for clause in clauses.filter(|clause| clause.kind() == "extends_clause") {
            let types = field_parts(clause, "type_arguments");
            w.node(Kind::Bases, "", clause, |w| match types.is_empty() {
                true => w.any(field(clause, "value")),
                false => w.over(Kind::Index, "", clause, field(clause, "value").into_iter().chain(types)),
            });
        }
        let mut waiting = Vec::new();
        for member in field_parts(node, "body") {
            match member.kind() {
                "decorator" => waiting.push(member),
                "method_definition" => function(w, member, true, &std::mem::take(&mut waiting)),
                _ => w.any([member]),
            }
        }
    });
}

fn element(w: &mut Writer, node: Node) {
    let tag = field(node, "open_tag").unwrap_or(node);
    let is_content = |part: &Node| match part.kind() {
        "jsx_opening_element" | "jsx_closing_element" => false,
        _ => tag != node && !w.text(*part).trim().is_empty(),
    };
    let content: Vec<Node> = parts(node).into_iter().filter(is_content).collect();
    w.node(Kind::Element, "", node, |w| {
        match field(tag, "name") {
            Some(name) => w.any([name]),
            None => w.out.leaf(Kind::Other, "", line(tag)),
        }
        for attribute in tag.children_by_field_name("attribute", &mut tag.walk()) {
            match parts(attribute).as_slice() {
                [name, value @ ..] if attribute.kind() == "jsx_attribute" => {
                    w.over(Kind::Pair, w.text(*name), attribute, value.iter().copied())
                }
                spread => w.any(spread.iter().copied()),
            }
        }
        if !content.is_empty() {
            w.node(Kind::Pair, "children", node, |w| w.over(Kind::Other, "", node, content));
        }
    });
}
