//! Edits that add a missing check for `None`, emptiness or range.

use testcraft_conventions::python_string;

use super::EditKind;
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
        let index = part.field("subscript").filter(|index| !index.is("slice"));
        let divisor = part.field("right").filter(|_| matches!(part.field_text("operator"), "/" | "//" | "%" | "/="));
        let is_read = part.is_any(&["identifier", "attribute"]) && !part.is_target() && part.role() != "attribute";
        if let (Some(value), Some(index)) = (part.field("value").map(Node::text), index.map(Node::text)) {
            let prior = favoured(0.2, hints.saw(&["IndexError"]));
            found.extend(match index.parse::<i16>() {
                Ok(0 | -1) => None,
                Ok(at) => Some(if at > 0 { i32::from(at) + 1 } else { -i32::from(at) })
                    .map(|least| (prior, format!("len({value}) >= {least}"), format!("len({value}) < {least}"))),
                Err(_) => Some((prior, format!("{index} < len({value})"), format!("{index} >= len({value})"))),
            });
            found.push((prior, value.to_owned(), format!("not {value}")));
            let prior = favoured(0.15, hints.saw(&["KeyError"]));
            found.push((prior, format!("{index} in {value}"), format!("{index} not in {value}")));
        } else if let Some(divisor) = divisor.filter(|divisor| !divisor.is_literal()).map(Node::text) {
            let prior = favoured(0.25, hints.saw(&["ZeroDivisionError", "DivisionByZero"]));
            found.push((prior, format!("{divisor} != 0"), format!("{divisor} == 0")));
        } else if is_read && site.variables.contains(&part.text()) {
            let name = part.text();
            found.push((favoured(0.15, hints.mentions_none), format!("{name} is not None"), format!("{name} is None")));
            let may_be_empty = hints.saw(&["IndexError", "ValueError", "ZeroDivisionError", "StopIteration"]);
            found.push((favoured(0.15, may_be_empty), name.to_owned(), format!("not {name}")));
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
    let is_simple = statement.is("expression_statement") && statement.line() == statement.last_line();
    for (prior, safe, _) in conditions.iter().filter(|_| is_simple) {
        let guarded = format!("if {safe}:\n    {}", statement.text());
        site.replace(prior * 0.7, statement, indented(&guarded, statement.indent(), &site.file.tree));
    }
    let is_first = site.scope.body().into_iter().find(|first| !first.is_docstring()) == Some(statement);
    let expects_an_exception = !site.hints.expected_exceptions.is_empty();
    let parameters: Vec<&str> = site.scope.parameter_names().filter(|name| site.variables.contains(name)).collect();
    let is_read = |name: &&str| statement.header().any(|part| part.text() == *name && !part.is_target());
    let used = site.variables.iter().copied().filter(is_read);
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
            let guard = statement.precede(&format!("if {test}:\n    {exit}"));
            // Two unrelated values are compared only by chance.
            let is_arbitrary = subjects.iter().filter(|name| words(&test).any(|word| word == **name)).count() > 1
                && !test.contains("len(");
            // Anything that breaks makes a test see its exception, so a check deep in a loop proves little.
            let is_buried = exit.starts_with("raise") && site.is_in_a_loop();
            let kind = if is_arbitrary || is_buried {
                EditKind::Substitution
            } else {
                EditKind::Guard { condition: test.clone(), exit }
            };
            site.of_kind(kind, |site| site.offer(prior * share, guard));
        }
    }
}

/// Ways to leave, each with its share of the likelihood. `$` stands for a message.
fn exits(site: &EditSite, parameters: &[&str]) -> Vec<(f64, String)> {
    let is_known = |class: &&String| {
        words(BUILT_IN).any(|name| name == *class) || module_names(site.file).contains(class.as_str())
    };
    let classes = site.hints.expected_exceptions.iter().filter(is_known);
    let mut exits = Vec::from_iter(classes.map(|class| (1.5, format!("raise {class}($)"))));
    if !exits.is_empty() {
        return exits;
    }
    let returned = site.nearby(site.scope, 3, |node| {
        let value = node.only_child().filter(|value| node.is("return_statement") && value.is("identifier"))?;
        site.variables.contains(&value.text()).then(|| value.text())
    });
    let gives_values = site.scope.in_scope("return_statement").any(|node| node.children().next().is_some());
    if gives_values {
        for (index, value) in NEUTRAL.iter().enumerate() {
            let is_expected = site.hints.values.iter().any(|seen| seen == value);
            if index < 6 || is_expected {
                exits.push((if is_expected { 1.5 } else { 0.2 }, format!("return {value}")));
            }
        }
        exits.extend(returned.iter().chain(parameters.iter().take(2)).map(|name| (0.45, format!("return {name}"))));
    } else {
        exits.push((1.0, "return".into()));
    }
    if site.is_in_a_loop() {
        exits.extend([(0.9, "continue".into()), (0.5, "break".into())]);
    }
    exits
}
