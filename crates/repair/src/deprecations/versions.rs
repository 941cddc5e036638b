//! Rewrites version checks that went wrong when Python's minor version reached two digits.

use super::Failures;
use crate::codebase::File;
use crate::names::{Binding, resolve, resolve_call};
use crate::splice::{Splice, with_import};
use crate::syntax::Node;
use crate::{Repair, pattern};

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let repair = || failures.fix("version", "Python's version was compared as text, where 3.10 comes before 3.9", fix);
    (failures.project.code.python >= (3, 10)).then(repair).flatten().into_iter().collect()
}

fn fix(file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let compared = file.all("comparison_operator").filter_map(|node| comparison(node, &bindings));
    let sliced = file.all("subscript").filter_map(|node| match index(node, &bindings)?.as_str() {
        ":3" | "0:3" => Some(node.replace("(\"%d.%d\" % sys.version_info[:2])")),
        "2" => Some(node.replace("str(sys.version_info[1])")),
        _ => None,
    });
    with_import(&file.tree, "sys", compared.flatten().chain(sliced))
}

/// What stands in the brackets, where the version's text is indexed.
fn index(node: Node, bindings: &[Binding]) -> Option<String> {
    let value = node.field("value").filter(|_| node.is("subscript"))?;
    is_version_text(value, bindings).then(|| node.field_text("subscript").replace(' ', ""))
}

fn is_version_text(node: Node, bindings: &[Binding]) -> bool {
    resolve(node, bindings) == "sys.version" || resolve_call(node, bindings) == "platform.python_version"
}

/// Whether it gives the version as something that orders wrongly: text, a tuple of texts, or a float.
fn is_misordered(node: Node, bindings: &[Binding], follows_names: bool) -> bool {
    let node = node.unwrapped();
    let is_built = node.text().contains("version_info")
        && (node.is("string")
            || node.field("left").is_some_and(|left| left.is("string"))
            || matches!(node.callee(), "format" | "join"));
    let is_tuple = resolve_call(node.field("value").unwrap_or(node), bindings) == "platform.python_version_tuple";
    let assignments = node.tree().root().all("assignment").filter(|_| follows_names && node.is("identifier"));
    let mut assigned = assignments.filter_map(|assignment| assignment.value_given_to(node.text()));
    is_version_text(node, bindings)
        || is_built
        || is_tuple && (node.is("call") || node.field_text("subscript").contains(':'))
        || index(node, bindings).is_some_and(|index| matches!(index.as_str(), ":3" | "0:3" | ":5" | "0:5"))
        || node.callee() == "float"
            && node.positional().iter().any(|text| is_misordered(*text, bindings, follows_names))
        || assigned.any(|value| is_misordered(value, bindings, false))
}

fn comparison(node: Node, bindings: &[Binding]) -> Option<[Splice; 2]> {
    let (left, operator, right) = node.comparison().filter(|(_, operator, _)| operator.starts_with(['<', '>']))?;
    let (version, bound) = if right.is_literal() { (left, right) } else { (right, left) };
    let numbers: Vec<&str> = pattern!(r"\d+").find_iter(bound.text()).map(|number| number.as_str()).collect();
    if !bound.is_literal() || numbers.len() < 2 || numbers[0] != "3" || !is_misordered(version, bindings, true) {
        return None;
    }
    // The whole text is longer than any bound, as the whole tuple is.
    let numeric = if is_version_text(version, bindings) {
        "sys.version_info".into()
    } else {
        format!("sys.version_info[:{}]", numbers.len())
    };
    // Of two values that start alike the longer is the greater, and the old one may have had another length.
    let is_at_least = matches!((operator, version == left), ("<" | ">=", true) | (">" | "<=", false));
    let is_exact = is_at_least || resolve(version, bindings) == "sys.version";
    let caveat = "the very version that it names may now take the other branch";
    Some([
        version.replace(numeric).with_caveat_if(!is_exact, caveat),
        bound.replace(format!("({})", numbers.join(", "))),
    ])
}
