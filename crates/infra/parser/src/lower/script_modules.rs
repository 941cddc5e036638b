//! Lowers the imports and exports of ES modules and of CommonJS.

use testcraft_map::{Kind, Mark};
use tree_sitter::Node;

use super::script;
use super::writer::{Writer, field, has_token, parts};
use crate::{line, walk};

pub(super) fn import(w: &mut Writer, node: Node) {
    let clause = parts(node).into_iter().find(|part| matches!(part.kind(), "import_clause" | "import_require_clause"));
    let Some(source) = field(node, "source").or_else(|| field(clause?, "source")) else { return };
    w.node(Kind::Import, &w.unquoted(source), node, |w| {
        w.out.mark(Mark::Type, has_token(node, "type"));
        let is_required = clause.is_some_and(|clause| clause.kind() == "import_require_clause");
        for part in clause.map(parts).unwrap_or_default() {
            match part.kind() {
                "identifier" => {
                    w.node(Kind::Alias, if is_required { "" } else { "default" }, part, |w| w.binding(part, None))
                }
                "namespace_import" => {
                    w.node(Kind::Alias, "", part, |w| parts(part).into_iter().for_each(|name| w.binding(name, None)))
                }
                "named_imports" => aliases(w, part, Kind::Binding),
                _ => {}
            }
        }
    });
}

fn aliases(w: &mut Writer, list: Node, kind: Kind) {
    for specifier in parts(list) {
        let Some(name) = field(specifier, "name") else { continue };
        w.node(Kind::Alias, &w.unquoted(name), specifier, |w| {
            w.out.mark(Mark::Type, has_token(specifier, "type"));
            w.out.leaf(kind, &w.unquoted(field(specifier, "alias").unwrap_or(name)), line(specifier));
        });
    }
}

/// `import(…)` and `require(…)`.
pub(super) fn dynamic(w: &mut Writer, node: Node, specifier: Option<Node>, is_deferred: bool) {
    let is_plain = |argument: &Node| {
        argument.kind() == "string" || (argument.kind() == "template_string" && !w.text(*argument).contains("${"))
    };
    let literal = specifier.filter(is_plain).map(|argument| w.unquoted(argument));
    w.node(Kind::Import, literal.as_deref().unwrap_or_default(), node, |w| {
        w.out.mark(Mark::Deferred, is_deferred);
        w.out.mark(Mark::Computed, literal.is_none());
    });
}

/// A type that is otherwise left out may still say `import("./x")`.
pub(super) fn imports_of_type(w: &mut Writer, node: Node) {
    let mut found = Vec::new();
    walk(node, |inner, _| {
        found.extend(inner.parent().filter(|_| inner.kind() == "import"));
        w.text(inner).contains("import")
    });
    for call in found.into_iter().filter(|call| call.kind() == "call_expression") {
        dynamic(w, call, field(call, "arguments").and_then(|arguments| arguments.named_child(0)), true);
    }
}

pub(super) fn export(w: &mut Writer, node: Node) {
    let (children, is_default) = (parts(node), has_token(node, "default"));
    let find = |kind: &str| children.iter().copied().find(|part| part.kind() == kind);
    let by_name =
        |w: &mut Writer, exported: &str, name: Node| w.node(Kind::Export, exported, name, |w| w.leaf(Kind::Name, name));
    if let Some(source) = field(node, "source") {
        w.node(Kind::Import, &w.unquoted(source), node, |w| {
            w.out.mark(Mark::Type, has_token(node, "type"));
            match (find("export_clause"), find("namespace_export")) {
                (Some(list), _) => aliases(w, list, Kind::Export),
                (_, Some(whole)) => {
                    let name = w.text(whole).split_whitespace().last().unwrap_or_default();
                    w.node(Kind::Alias, "", whole, |w| w.out.leaf(Kind::Export, name, line(whole)));
                }
                _ => w.out.leaf(Kind::Alias, "*", line(node)),
            }
        });
    } else if node.parent().is_some_and(|outer| outer.kind() != "program") {
        // What a namespace exports, its file does not.
        w.any(field(node, "declaration"));
    } else if let Some(declaration) = field(node, "declaration") {
        w.any([declaration]);
        for name in declared(declaration) {
            by_name(w, if is_default { "default" } else { w.text(name) }, name);
        }
    } else if let Some(list) = find("export_clause") {
        for specifier in parts(list) {
            let Some(name) = field(specifier, "name") else { continue };
            by_name(w, &w.unquoted(field(specifier, "alias").unwrap_or(name)), name);
        }
        // An empty list still makes it a module.
        w.out.leaf(Kind::Export, "", line(node));
    } else if is_default || has_token(node, "=") {
        w.node(Kind::Export, "default", node, |w| {
            w.out.mark(Mark::Whole, !is_default);
            exported_value(w, children.last().copied());
        });
    }
}

fn exported_value(w: &mut Writer, value: Option<Node>) {
    match value {
        Some(function) if function.kind() == "function_expression" => script::function(w, function, true, &[]),
        _ => w.any(value),
    }
}

fn declared(declaration: Node) -> Vec<Node> {
    let mut names = Vec::new();
    walk(declaration, |node, _| {
        let is_name = matches!(node.kind(), "identifier" | "type_identifier" | "shorthand_property_identifier_pattern");
        let is_target = node == declaration
            || node.parent().is_some_and(|outer| match outer.kind() {
                "pair_pattern" => field(outer, "value") == Some(node),
                "assignment_pattern" | "object_assignment_pattern" | "import_alias" => {
                    outer.named_child(0) == Some(node)
                }
                "lexical_declaration"
                | "variable_declaration"
                | "ambient_declaration"
                | "object_pattern"
                | "array_pattern"
                | "rest_pattern" => true,
                _ => field(outer, "name") == Some(node),
            });
        names.extend((is_name && is_target).then_some(node));
        is_target
    });
    names
}

/// `module.exports = …` and `exports.name = …`. Says whether it was one.
pub(super) fn common_export(w: &mut Writer, node: Node) -> bool {
    let target = w.field_text(node, "left");
    let name = match target.strip_prefix("module.").unwrap_or(target).strip_prefix("exports") {
        Some("") if target != "exports" => None,
        Some(rest) if rest.starts_with('.') && !rest[1..].contains(['.', '[']) => Some(&rest[1..]),
        _ => return false,
    };
    w.node(Kind::Export, name.unwrap_or("default"), node, |w| {
        w.out.mark(Mark::Whole, name.is_none());
        // Code may add to CommonJS exports in ways that cannot be seen.
        w.out.mark(Mark::Computed, true);
        exported_value(w, field(node, "right"));
    });
    true
}
