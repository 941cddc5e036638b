//! Rewrites expected values to what the code now gives.

use testcraft_domain::TestError;

use super::Update;
use crate::claims::{canonical, claim, is_value, written_values};
use crate::codebase::Project;
use crate::python::words;
use crate::splice::apply;
use crate::syntax::{Node, Tree};

pub(super) fn update(error: &TestError, project: &Project) -> Option<Update> {
    let (left, right) = error.details.compared.as_ref()?;
    let frame = error.details.frames.last().filter(|frame| project.code.is_test_side(&frame.path))?;
    let (file, statement) = project.statement(frame)?;
    let [first, second] = statement.header().find_map(claim)?.sides()?;
    let (values, expected, actual) = match written_values(second) {
        values if values.is_empty() => (written_values(first), left, right),
        values => (values, right, left),
    };
    let old = match values[..] {
        [only] => only,
        _ => row_of(&values, expected, &error.id.0)?,
    };
    written_like(old, actual).map(|new| Update::of(&file.path, old, new))
}

/// A `repr` as code for the place of `old`, if it is a whole value that differs from it and that the file can name.
pub(super) fn written_like(old: Node, actual: &str) -> Option<String> {
    let parsed = Tree::parse(actual);
    let value = parsed.expression().filter(|value| {
        is_value(*value) && !(actual.contains("...") && actual.len() > 24) && !actual.contains(" chars]")
    })?;
    let knows = |name: &str| {
        matches!(name, "set" | "frozenset" | "bytearray") || words(&old.tree().text).any(|word| word == name)
    };
    let is_writable = value.all("call").all(|call| knows(call.callee())) && canonical(value) != canonical(old);
    is_writable.then(|| in_the_style_of(old, value))
}

/// The cell that holds the expected value; among several, the one whose row has the test's parameters.
fn row_of<'a>(cells: &[Node<'a>], expected: &str, id: &str) -> Option<Node<'a>> {
    let parsed = Tree::parse(expected.split(" ± ").next()?);
    let expected = canonical(parsed.expression()?);
    let mut matching: Vec<(usize, Node)> =
        cells.iter().copied().enumerate().filter(|(_, cell)| canonical(*cell) == expected).collect();
    if matching.len() > 1 {
        let label = format!("-{}-", id.split_once('[')?.1.strip_suffix(']')?);
        matching.retain(|(index, cell)| {
            let row = cell.parent().into_iter().flat_map(Node::children);
            let part = |value: Node| match value.content().or(value.field("value").and_then(Node::content)) {
                Some(text) => regex::escape(text),
                None if value.is_scalar() || value.is("unary_operator") => regex::escape(value.text()),
                None => format!(r"\w*\D{index}"),
            };
            let (named, values): (Vec<Node>, Vec<Node>) = row.partition(|value| value.is("keyword_argument"));
            let given_id = named.into_iter().find(|keyword| keyword.name() == "id");
            let parts: Vec<String> = given_id.map_or(values, |id| vec![id]).into_iter().map(part).collect();
            regex::Regex::new(&format!("-{}-", parts.join("-"))).is_ok_and(|pattern| pattern.is_match(&label))
        });
    }
    matching.first().filter(|_| matching.len() == 1).map(|(_, cell)| *cell)
}

/// A `repr`, with the file's quotes, its spelling of a type, and its number of decimals.
pub(super) fn in_the_style_of(old: Node, value: Node) -> String {
    let elsewhere = old.tree().root().all("string").filter(|string| !string.statement().is_docstring());
    let model = old.all("string").chain(elsewhere).next();
    let prefers_double = model.is_none_or(|string| string.text().ends_with('"'));
    let quoted = value.all("string").filter(|string| prefers_double && !string.text().contains('"'));
    let mut splices: Vec<_> = quoted
        .map(|string| string.replace(format!("{}\"{}\"", string.prefix(), string.content().unwrap_or_default())))
        .collect();
    for call in value.all("call") {
        let spelling = old.tree().root().all("call").find(|other| other.callee() == call.callee());
        let function = spelling.zip(call.field("function"));
        splices.extend(function.map(|(model, function)| function.replace(model.field_text("function"))));
    }
    let text = apply(&value.tree().text, &splices);
    let decimals = |number: &str| {
        let (_, digits) = number.split_once('.')?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(digits.len())
    };
    match decimals(old.text()).zip(decimals(&text)) {
        Some((before, now)) if old.is("float") && value.is("float") => text + &"0".repeat(before.saturating_sub(now)),
        _ => text,
    }
}
