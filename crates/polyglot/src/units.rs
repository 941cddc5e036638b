//! The parts of a test file that are judged one by one: a JavaScript test, a row of a Go table, or else a Go test.

use std::ops::Range;

use tree_sitter::Node;

use crate::scope::root_of;
use crate::syntax::{Dialect, Parsed, ancestors, descendants, first_argument, parts, unquoted};

/// A part of a test file that passes or fails on its own.
#[derive(Clone, Debug)]
pub struct Unit {
    /// Its name as the test runner shows it.
    pub name: String,
    /// The Go function that it is, or is a row of.
    pub function: String,
    pub(crate) span: Range<usize>,
    /// The offset of the table or group that holds it.
    pub(crate) parent_start: usize,
    /// For a row, the literal that names it.
    pub(crate) label: Option<Range<usize>>,
}

pub(crate) fn units(dialect: Dialect, parsed: &Parsed) -> Vec<Unit> {
    if dialect == Dialect::Go {
        let tests = parsed.top_level().into_iter().filter(|node| is_go_test(parsed, *node));
        let units = |test| rows(parsed, test).unwrap_or_else(|| vec![whole(test, parsed.field(test, "name"))]);
        return tests.flat_map(units).collect();
    }
    let is_test = |node: Node| is_call_of(parsed, node, &["it", "test"]);
    let unit = |node: Node| {
        let groups = Vec::from_iter(ancestors(node).filter(|outer| is_group(parsed, *outer)));
        let titles = groups.into_iter().rev().chain([node]).map(|statement| title(parsed, statement));
        Unit { name: Vec::from_iter(titles).join(" "), ..whole(node, "") }
    };
    parsed.nodes().filter(|node| is_test(*node) && !ancestors(*node).any(is_test)).map(unit).collect()
}

pub(crate) fn is_group(parsed: &Parsed, node: Node) -> bool {
    is_call_of(parsed, node, &["describe"])
}

pub(crate) fn is_go_test(parsed: &Parsed, node: Node) -> bool {
    let rest = parsed.field(node, "name").strip_prefix("Test").filter(|_| node.kind() == "function_declaration");
    rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase) && rest != "Main")
}

/// A statement such as `it(…)` or `it.each(…)(…)`.
fn is_call_of(parsed: &Parsed, node: Node, names: &[&str]) -> bool {
    let call =
        node.named_child(0).filter(|call| node.kind() == "expression_statement" && call.kind() == "call_expression");
    call.and_then(root_of).is_some_and(|name| names.contains(&parsed.of(name)))
}

fn title(parsed: &Parsed, statement: Node) -> String {
    statement.named_child(0).and_then(first_argument).map(|title| unquoted(parsed.of(title))).unwrap_or_default()
}

fn whole(node: Node, name: &str) -> Unit {
    let parent_start = node.parent().map_or(0, |outer| outer.start_byte());
    Unit { name: name.to_owned(), function: name.to_owned(), span: node.byte_range(), parent_start, label: None }
}

/// The rows of the function's only table, if each row starts with the name that `t.Run` is given.
fn rows(parsed: &Parsed, function: Node) -> Option<Vec<Unit>> {
    let is_table =
        |node: &Node| node.kind() == "composite_literal" && parsed.field(*node, "type").starts_with("[]struct");
    let [table] = Vec::from_iter(descendants(function).filter(is_table))[..] else { return None };
    let column = descendants(table).find(|node| node.kind() == "field_identifier").map(|node| parsed.of(node))?;
    let runs = descendants(function).filter(|node| parsed.field(*node, "function").ends_with("t.Run"));
    let [run] = Vec::from_iter(runs)[..] else { return None };
    let subtest_name = first_argument(run)?;
    let row = |node: Node| {
        let first = parts(node.named_child(0)?).into_iter().next()?;
        let is_the_name = first.kind() != "keyed_element" || parsed.of(first.named_child(0)?) == column;
        let label = parts(first).pop().filter(|literal| is_the_name && parsed.of(*literal).starts_with('"'))?;
        let function = parsed.field(function, "name");
        let name = format!("{function}/{}", unquoted(parsed.of(label)));
        Some(Unit { name, label: Some(label.byte_range()), ..whole(node, function) })
    };
    let rows: Vec<Unit> = parts(table.child_by_field_name("body")?).into_iter().map(row).collect::<Option<_>>()?;
    (parsed.field(subtest_name, "field") == column && !rows.is_empty()).then_some(rows)
}
