//! Edits of operators, constants, operands, conditions and subscripts.

use super::EditKind;
use super::guards::preconditions;
use super::site::{EditSite, favoured, relatives};
use crate::python::DEFINITIONS;
use crate::splice::Splice;
use crate::syntax::Node;

const ATTRIBUTES: [&str; 5] =
    ["year month day", "hour minute second", "days seconds", "name value", "stem name suffix"];
const OPERATORS: [&str; 8] = ["+ -", "/ //", "* /", "// %", "* + **", "<< >>", "& | ^", "and or"];

pub(super) fn offer<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    match node.kind() {
        "comparison_operator" => comparison(site, node),
        "binary_operator" | "boolean_operator" | "augmented_assignment" => operation(site, node),
        "not_operator" => site.of_kind(EditKind::Negation, |site| site.replace(0.6, node, node.field_text("argument"))),
        "unary_operator" => site.replace(0.6, node, node.field_text("argument")),
        "integer" | "float" if node.is_scalar() => number(site, node),
        "true" => site.substituting(|site| site.replace(0.8, node, "False")),
        "false" => site.substituting(|site| site.replace(0.8, node, "True")),
        "none" if node.parent_of_kind("comparison_operator").is_none() => {
            site.substituting(|site| site.replace_with_each(0.15, node, ["0", "\"\"", "False", "[]"]))
        }
        "identifier" if node.is_variable() => site.substituting(|site| variable(site, node)),
        "attribute" if node.called().is_none() => attribute(site, node),
        "subscript" => subscript(site, node),
        "conditional_expression" => {
            if let [chosen, _, otherwise] = node.children().collect::<Vec<_>>()[..] {
                site.removing(|site| site.replace_with_each(0.25, node, [chosen.text(), otherwise.text()]));
            }
        }
        "tuple" | "expression_list" | "pattern_list" | "list" => {
            let items: Vec<Node> = node.children().take(12).collect();
            let prior = favoured(0.25, site.hints.differs_in_order);
            site.substituting(|site| items.windows(2).for_each(|pair| site.swap(prior, pair[0], pair[1])));
            if items.len() > 2 && !node.is("pattern_list") {
                site.removing(|site| items.iter().for_each(|item| site.offer(0.1, item.delete_item())));
            }
        }
        "if_clause" if node.parent_of_kind("case_clause").is_none() => {
            site.removing(|site| site.replace(0.3, node, ""))
        }
        "for_in_clause" => {
            let item = node.field("left").filter(|left| left.is("identifier")).map(Node::text);
            for filter in item.iter().flat_map(|item| [format!(" if {item}"), format!(" if {item} is not None")]) {
                site.offer(0.25, Splice::insert(node.end(), filter));
            }
        }
        _ => {}
    }
    let is_tested = node.role() == "condition"
        || node.parent().is_some_and(|parent| {
            parent.is("if_clause") && node.kind() != "if"
                || parent.is("conditional_expression") && parent.children().nth(1) == Some(node)
                || parent.is("return_statement")
                    && node.is_any(&["comparison_operator", "boolean_operator", "not_operator"])
        });
    if is_tested {
        condition(site, node);
    }
    if is_tested || node.parent_of_kind("boolean_operator").is_some() && node.role() != "operator" {
        truthiness(site, node);
    }
    off_by_one(site, node);
}

fn comparison(site: &mut EditSite, node: Node) {
    for operator in node.parts().filter(|part| part.role() == "operators") {
        let others: &[&str] = match operator.kind() {
            "<" => &["<=", ">", ">=", "!=", "=="],
            "<=" => &["<", ">=", "==", ">"],
            ">" => &[">=", "<", "<=", "!=", "=="],
            ">=" => &[">", "<=", "==", "<"],
            "==" => &["!=", ">=", "<=", ">", "<", " is ", " in "],
            "!=" => &["==", ">", "<", " is not "],
            "is" => &["is not", "=="],
            "is not" => &["is", "!="],
            // `"," == text` would only switch the branch off.
            "in" if node.children().next().is_some_and(Node::is_literal) => &["not in"],
            "in" => &["not in", "=="],
            _ => &["in", "!="],
        };
        let is_spaced = site.file.tree.text[operator.end()..].starts_with(' ');
        // The first is the other side of the boundary, or the opposite.
        let mut others = others.iter().map(|other| if is_spaced { other.trim() } else { other });
        let kind = if operator.kind().starts_with(['<', '>']) { EditKind::Usual } else { EditKind::Negation };
        site.of_kind(kind, |site| site.replace_with_each(1.0, operator, others.next()));
        site.substituting(|site| site.replace_with_each(0.8, operator, others));
    }
    let Some((left, operator, right)) = node.comparison() else { return };
    match operator {
        "is" if right.is("none") => site.replace(0.6, node, format!("not {}", left.text())),
        "is not" if right.is("none") => site.replace(0.6, node, left.text()),
        "in" | "not in" => site.substituting(|site| site.swap(0.2, left, right)),
        "==" | "is" if left.callee() == "type" => site.replace(
            0.6,
            node,
            format!("isinstance({}, {})", left.first_argument().map_or("", Node::text), right.text()),
        ),
        "==" | "!=" if !right.is_literal() => {
            let folded = format!("{}.lower() {operator} {}.lower()", left.operand(), right.operand());
            site.replace(favoured(0.1, site.hints.differs_in_case), node, folded);
        }
        "<" | "<=" if !left.is_literal() => site.replace(0.25, node, format!("0 <= {}", node.text())),
        _ => {}
    }
}

fn operation(site: &mut EditSite, node: Node) {
    let (Some(left), Some(operator), Some(right)) = (node.field("left"), node.field("operator"), node.field("right"))
    else {
        return;
    };
    if node.is("augmented_assignment") {
        let plain = operator.text().trim_end_matches('=');
        let others = relatives(&OPERATORS, plain);
        site.replace_with_each(0.7, operator, others.iter().map(|other| format!("{other}=")).chain(["=".into()]));
        // Unlike `a += b`, `a = a + b` does not change the object that `a` referred to.
        return site.replace(0.25, node, format!("{0} = {0} {plain} {1}", left.text(), right.operand()));
    }
    if !left.is("string") {
        site.replace_with_each(0.9, operator, relatives(&OPERATORS, operator.text()));
    }
    let kind = if operator.text() == "and" || is_a_step(node) { EditKind::Usual } else { EditKind::Removal };
    site.of_kind(kind, |site| site.replace(if is_a_step(node) { 1.0 } else { 0.5 }, node, left.text()));
    let kind = if operator.text() == "and" { EditKind::Usual } else { EditKind::Removal };
    site.of_kind(kind, |site| site.replace(0.4, node, right.text()));
    let commutes = matches!(operator.text(), "*" | "&" | "|") || operator.text() == "+" && right.is("integer");
    if !commutes {
        site.swap(0.4, left, right);
    }
    if operator.text() == "or" && left.is_atom() {
        site.replace_loosely(0.6, node, format!("{} if {} is None else {}", right.text(), left.text(), left.text()));
    }
    // The other way to group three operands.
    let text = &site.file.tree.text;
    if let Some(inner) = left.field("right").filter(|_| left.kind() == node.kind()) {
        site.offer(0.4, Splice::new(inner.start()..right.end(), format!("({})", &text[inner.start()..right.end()])));
    }
    if let Some(inner) = right.field("left").filter(|_| right.kind() == node.kind()) {
        site.offer(0.4, Splice::new(left.start()..inner.end(), format!("({})", &text[left.start()..inner.end()])));
    }
    let is_group = |side: &Node| side.is("parenthesized_expression") && side.line() == side.last_line();
    for group in [left, right].into_iter().filter(is_group) {
        site.replace(0.3, group, group.unwrapped().text());
    }
}

fn number<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    if let Ok(value) = node.text().replace('_', "").parse::<i32>().map(i64::from) {
        // Nobody writes 1000000 for 1000001; such an edit only tips a rounding error the other way.
        let near = |step: i64| [value + step, value - step].into_iter().filter(|_| value < 10_000 || value % 1000 != 0);
        // In a table, or as an index of a record, a number is no count that could be one off.
        let is_a_label =
            node.parent().is_some_and(|above| above.is_any(&["pair", "list", "tuple", "set", "subscript"]));
        let kind = if is_a_label && !site.hints.is_off_by_one { EditKind::Substitution } else { EditKind::Usual };
        let prior = favoured(0.8, site.hints.is_off_by_one);
        site.of_kind(kind, |site| site.replace_with_each(prior, node, near(1).map(|near| near.to_string())));
        let further = [0, 1, -value].into_iter().chain(near(2)).chain([value * 2, value / 2, value * 10, value / 10]);
        site.substituting(|site| site.replace_with_each(0.25, node, further.map(|other| other.to_string())));
        let units =
            relatives(&["1000 1024", "12 24 60", "60 3600 86400", "360 365", "10 16", "255 256", "7 5"], node.text());
        site.replace_with_each(0.3, node, units);
    } else if let Ok(value) = node.text().parse::<f64>() {
        let others = [value * 10.0, value / 10.0, 0.0, 1.0, -value];
        site.substituting(|site| site.replace_with_each(0.25, node, others.map(|other| format!("{other:?}"))));
    }
    let others = site.nearby(site.scope, 5, |other| (other.kind() == node.kind()).then(|| other.text()));
    site.substituting(|site| {
        site.replace_with_each(0.2, node, others);
        site.replace_with_each(0.1, node, site.variables.clone().into_iter().take(5));
    });
}

fn variable<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    if site.statement.is_any(&DEFINITIONS) || node.called().is_some() || matches!(node.text(), "self" | "cls") {
        return;
    }
    let name = node.text();
    if site.variables.contains(&name) {
        let mut others = site.variables.clone();
        others.retain(|other| !other.contains('.') || !node.is_target());
        // Pairs such as `min_size` and `max_size` are the ones that get mixed up.
        others.sort_by_key(|other| strsim::jaro_winkler(name, other) < 0.75);
        site.replace_with_each(if node.is_target() { 0.15 } else { 0.45 }, node, others);
    } else if name.starts_with(char::is_uppercase) && !node.is_target() {
        let is_constant = |text: &str| !text.contains(char::is_lowercase);
        let is_alike = |other: Node| {
            other.is_variable()
                && other.text().starts_with(char::is_uppercase)
                && is_constant(other.text()) == is_constant(name)
        };
        let others = site.nearby(site.file.tree.root(), 8, |other| is_alike(other).then(|| other.text()));
        site.replace_with_each(0.3, node, others);
    }
}

fn attribute<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    let (Some(object), Some(name)) = (node.field("object"), node.field("attribute")) else { return };
    let within = node.inside("class_definition").filter(|_| object.text() == "self").unwrap_or(site.file.tree.root());
    let is_sibling =
        |other: Node| other.is("attribute") && other.called().is_none() && other.field_text("object") == object.text();
    let mut others = relatives(&ATTRIBUTES, name.text());
    others.extend(site.nearby(within, 10, |other| is_sibling(other).then(|| other.last_name())));
    site.substituting(|site| {
        site.replace_with_each(0.4, name, others);
        if !node.is_target() {
            site.replace_with_each(0.2, node, site.variables.clone().into_iter().take(6).chain([object.text()]));
        }
    });
    if name.text() == "seconds" {
        site.replace(0.8, name, "total_seconds()");
    }
}

fn subscript(site: &mut EditSite, node: Node) {
    let (Some(value), Some(index)) = (node.field("value"), node.field("subscript")) else { return };
    if index.is("slice") {
        site.removing(|site| {
            index.children().for_each(|bound| site.replace(0.4, bound, ""));
            site.replace(0.3, node, value.text());
        });
        match index.text().split_once(':') {
            Some(("", end)) if !end.contains(':') => {
                site.replace_with_each(0.3, index, [format!("{end}:"), format!("1:{end}")])
            }
            Some((start, "")) => site.replace_with_each(0.3, index, [format!(":{start}"), format!("{start}:-1")]),
            _ => {}
        }
    } else if !node.is_target() && node.inside("delete_statement").is_none() {
        let prior = favoured(0.2, site.hints.saw(&["KeyError"]));
        let get = |default| format!("{}.get({}{default})", value.text(), index.text());
        site.replace_with_each(prior, node, ["", ", 0", ", \"\"", ", []"].map(get));
        let slices = match index.text() {
            "0" => vec![":1", "-1"],
            "-1" => vec!["-1:", "0"],
            _ => Vec::new(),
        };
        site.replace_with_each(favoured(0.3, site.hints.saw(&["IndexError"])), index, slices);
    }
}

fn truthiness(site: &mut EditSite, node: Node) {
    let is_plain = |node: Node| node.is_any(&["identifier", "attribute", "subscript", "call"]);
    match node.field("argument") {
        Some(negated) if node.is("not_operator") && is_plain(negated) => {
            site.replace(0.7, node, format!("{} is None", negated.text()))
        }
        _ if is_plain(node) => {
            site.replace(0.7, node, format!("{} is not None", node.text()));
            site.of_kind(EditKind::Negation, |site| site.replace(0.55, node, format!("not {}", node.text())));
        }
        _ if node.is("boolean_operator") => {
            site.of_kind(EditKind::Negation, |site| site.replace(0.3, node, format!("not {}", node.operand())))
        }
        _ => {}
    }
}

/// Narrows or widens a condition.
fn condition<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    let operand = if node.field_text("operator") == "or" || node.is("conditional_expression") {
        node.operand()
    } else {
        node.text().to_owned()
    };
    for (prior, safe, failing) in preconditions(site, node) {
        site.replace(prior, node, format!("{safe} and {operand}"));
        site.replace(prior * 0.8, node, format!("{failing} or {}", node.text()));
    }
    let is_test = |other: Node| other.is("comparison_operator") || other.role() == "condition" && other.is_atom();
    let tests = site.nearby(site.scope, 6, |other| (is_test(other) && !node.holds(other)).then(|| other.text()));
    let is_new = |name: &&str| node.children().all(|part| part.text() != *name) || node.is("comparison_operator");
    let (variables, text) = (site.variables.iter().copied().filter(is_new).take(8).collect(), node.text());
    for extras in [variables, tests] {
        for negation in ["", "not "] {
            site.substituting(|site| {
                site.replace_with_each(
                    0.18,
                    node,
                    extras.iter().map(|extra| format!("{operand} and {negation}{extra}")),
                );
                site.replace_with_each(0.14, node, extras.iter().map(|extra| format!("{text} or {negation}{extra}")));
            });
        }
    }
}

/// Whether it adds or subtracts a plain number.
fn is_a_step(node: Node) -> bool {
    node.is("binary_operator")
        && matches!(node.field_text("operator"), "+" | "-")
        && node.field("right").is_some_and(|step| step.is("integer"))
}

fn off_by_one(site: &mut EditSite, node: Node) {
    // The number itself is edited there, since `n + 1 - 1` is no repair to show.
    let may_be_number = !is_a_step(node)
        && !node.parent().is_some_and(is_a_step)
        && node.is_any(&["identifier", "attribute", "call", "binary_operator"])
        && !node.is_target();
    let Some(parent) = node.parent().filter(|_| may_be_number) else { return };
    let is_counted = parent.is("slice")
        || node.role() == "subscript"
        || node.callee() == "len"
        || parent.parent().is_some_and(|call| call.callee() == "range");
    let is_ordered = parent.comparison().is_some_and(|(_, operator, _)| operator.starts_with(['<', '>']));
    let prior = match parent.kind() {
        _ if is_counted => 0.6,
        _ if parent.field_text("operator") == "**" && node.role() == "right" => 0.6,
        "return_statement" | "assignment" | "binary_operator" | "argument_list" => 0.1,
        _ if is_ordered => 0.15,
        _ => return,
    };
    for step in ["+", "-"] {
        site.replace_loosely(favoured(prior, site.hints.is_off_by_one), node, format!("{} {step} 1", node.text()));
    }
    if node.parent_of_kind("return_statement").is_some() || node.role() == "right" {
        site.replace(0.08, node, format!("-{}", node.operand()));
    }
}
