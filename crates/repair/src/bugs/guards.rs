//! Edits that add a missing check for `None`, emptiness or range.

use testcraft_conventions::python_string;

use super::site::{EditSite, favoured};
use crate::python::words;
use crate::splice::indented;
use crate::stale_references::module_names;
use crate::syntax::Node;

const BUILT_IN: &str = "ValueError TypeError KeyError IndexError RuntimeError AttributeError ZeroDivisionError \
                        OverflowError LookupError OSError NotImplementedError StopIteration";
/// Results that mean "nothing". A guard may return them without special-casing a test.
const NEUTRAL: [&str; 10] = ["None", "False", "True", "0", "\"\"", "[]", "{}", "()", "0.0", "-1"];

/// The conditions under which the expressions in `node` are safe: a likelihood, the condition, and its opposite.
pub(super) fn preconditions(site: &EditSite, node: Node) -> Vec<(f64, String, String)> {
    let (hints, mut found) = (site.hints, Vec::new());
    for part in node.header() {
        if let (Some(value), Some(index)) =
            (part.field("value").map(Node::text), part.field("subscript").filter(|index| !index.is("slice")))
        {
            let (index, prior) = (index.text(), favoured(0.2, hints.saw(&["IndexError"])));
            found.push((prior, format!("{index} < len({value})"), format!("{index} >= len({value})")));
            found.push((prior, value.to_owned(), format!("not {value}")));
            found.push((
                favoured(0.15, hints.saw(&["KeyError"])),
                format!("{index} in {value}"),
                format!("{index} not in {value}"),
            ));
        } else if let Some(divisor) = part
            .field("right")
            .filter(|right| !right.is_literal() && matches!(part.field_text("operator"), "/" | "//" | "%" | "/="))
        {
            found.push((
                favoured(0.25, hints.saw(&["ZeroDivisionError", "DivisionByZero"])),
                format!("{} != 0", divisor.text()),
                format!("{} == 0", divisor.text()),
            ));
        } else if part.is_any(&["identifier", "attribute"])
            && !part.is_target()
            && part.role() != "attribute"
            && site.variables.contains(&part.text())
        {
            let name = part.text();
            found.push((favoured(0.15, hints.mentions_none), format!("{name} is not None"), format!("{name} is None")));
            found.push((
                favoured(0.15, hints.saw(&["IndexError", "ValueError", "ZeroDivisionError", "StopIteration"])),
                name.to_owned(),
                format!("not {name}"),
            ));
        }
    }
    found.retain(|(_, safe, _)| !safe.contains('\n'));
    found.truncate(16);
    found
}

pub(super) fn offer(site: &mut EditSite) {
    let statement = site.statement;
    if !site.scope.is("function_definition") || statement.kind().ends_with("_clause") || !statement.starts_its_line() {
        return;
    }
    let mut conditions = preconditions(site, statement);
    for (prior, safe, _) in
        conditions.iter().filter(|_| statement.is("expression_statement") && statement.line() == statement.last_line())
    {
        let guarded = format!("if {safe}:\n    {}", statement.text());
        site.replace(prior * 0.7, statement, indented(&guarded, statement.indent(), &site.file.tree));
    }
    let is_first = site.scope.body().into_iter().find(|first| !first.is_docstring()) == Some(statement);
    let expects_an_exception = !site.hints.expected_exceptions.is_empty();
    let parameters: Vec<&str> =
        site.scope.parameters().into_iter().map(Node::text).filter(|name| site.variables.contains(name)).collect();
    let used = site
        .variables
        .iter()
        .copied()
        .filter(|name| statement.header().any(|part| part.text() == *name && !part.is_target()));
    let subjects: Vec<&str> = if is_first { parameters.clone() } else { used.take(3).collect() };
    for name in &subjects {
        let prior = if is_first { 0.2 } else { 0.08 };
        let tests = [format!("not {name}"), format!("{name} is None"), format!("{name} < 0"), format!("{name} <= 0")];
        conditions.extend(tests.map(|test| (favoured(prior, expects_an_exception), String::new(), test)));
        for other in subjects.iter().filter(|other| *other != name).take(3) {
            let tests = [
                format!("{name} > {other}"),
                format!("{name} == {other}"),
                format!("len({name}) != len({other})"),
                format!("{name} > len({other})"),
            ];
            conditions.extend(tests.map(|test| (favoured(prior * 0.3, expects_an_exception), String::new(), test)));
        }
    }
    let exits = exits(site, &parameters);
    for (prior, _, test) in conditions {
        for (share, exit) in &exits {
            let exit = exit.replace('$', &python_string(&format!("invalid argument: {test}")));
            site.offer(prior * share, statement.precede(&format!("if {test}:\n    {exit}")));
        }
    }
}

/// Ways to leave, each with its share of the likelihood. `$` stands for a message.
fn exits(site: &EditSite, parameters: &[&str]) -> Vec<(f64, String)> {
    let is_known = |class: &&String| {
        words(BUILT_IN).any(|name| name == *class) || module_names(site.file).contains(class.as_str())
    };
    let mut exits: Vec<(f64, String)> = site
        .hints
        .expected_exceptions
        .iter()
        .filter(is_known)
        .map(|class| (1.5, format!("raise {class}($)")))
        .collect();
    if !exits.is_empty() {
        return exits;
    }
    let returned = site.nearby(site.scope, 3, |node| {
        node.only_child()
            .filter(|value| {
                node.is("return_statement") && value.is("identifier") && site.variables.contains(&value.text())
            })
            .map(Node::text)
    });
    let gives_values = site.scope.in_scope("return_statement").any(|node| node.children().next().is_some());
    if gives_values {
        let is_expected = |value: &str| site.hints.values.iter().any(|seen| seen == value);
        exits.extend(
            NEUTRAL
                .iter()
                .enumerate()
                .filter(|(index, value)| *index < 6 || is_expected(value))
                .map(|(_, value)| (if is_expected(value) { 1.5 } else { 0.2 }, format!("return {value}"))),
        );
        exits.extend(returned.iter().chain(parameters.iter().take(2)).map(|name| (0.45, format!("return {name}"))));
    } else {
        exits.push((1.0, "return".into()));
    }
    if site.is_in_a_loop() {
        exits.extend([(0.9, "continue".into()), (0.5, "break".into())]);
    }
    exits
}
