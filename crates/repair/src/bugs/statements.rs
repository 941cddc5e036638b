//! Edits of whole statements: deleting, moving or copying one, and unsharing mutable state.

use super::EditKind;
use super::site::EditSite;
use crate::python::{DEFINITIONS, IMPORTS};
use crate::splice::{Splice, indented};
use crate::syntax::Node;

pub(super) fn offer(site: &mut EditSite) {
    let statement = site.statement;
    match statement.kind() {
        "function_definition" => return mutable_defaults(site),
        "break_statement" => site.substituting(|site| site.replace(0.7, statement, "continue")),
        "continue_statement" => site.substituting(|site| site.replace(0.7, statement, "break")),
        "raise_statement" => raised_class(site),
        "except_clause" => caught_class(site),
        "expression_statement" => expression(site),
        _ => {}
    }
    if let Some(keyword) = statement.parts().next() {
        let follows_an_if = siblings(statement)
            .0
            .is_some_and(|before| before.is("if_statement") && before.children().all(|part| !part.is("else_clause")));
        match keyword.kind() {
            "if" if follows_an_if => site.replace(0.4, keyword, "elif"),
            "elif" => site.replace(0.4, keyword, "if"),
            "while" if statement.all("break_statement").chain(statement.all("continue_statement")).next().is_none() => {
                site.replace(0.2, keyword, "if")
            }
            _ => {}
        }
        if keyword.kind() == "if" && statement.field("alternative").is_none() {
            site.replace(0.25, keyword, "while");
        }
    }
    if statement.is_any(&DEFINITIONS)
        || statement.is_any(&IMPORTS)
        || statement.kind().ends_with("_clause")
        || !statement.starts_its_line()
    {
        return;
    }
    if site.scope.is("function_definition") {
        // Deleting a check stops the failure without repairing anything.
        if !statement.walk().any(|node| node.is_any(&["raise_statement", "assert_statement"])) {
            site.removing(|site| site.offer(0.4, statement.delete()));
        }
        site.substituting(moves);
        site.substituting(copies);
    } else {
        shared_state(site);
    }
}

fn siblings(statement: Node<'_>) -> (Option<Node<'_>>, Option<Node<'_>>) {
    let all = || statement.parent().into_iter().flat_map(Node::children);
    (all().take_while(|other| *other != statement).last(), all().skip_while(|other| *other != statement).nth(1))
}

/// A statement's text for a place with another indentation.
fn shifted(statement: Node, indent: &str) -> String {
    statement.text().replace(&format!("\n{}", statement.indent()), &format!("\n{indent}"))
}

fn expression(site: &mut EditSite) {
    let statement = site.statement;
    let Some(inner) = statement.only_child().filter(|_| site.scope.is("function_definition")) else { return };
    if inner.is("call") {
        let kind = if siblings(statement).1.is_none() { EditKind::Usual } else { EditKind::Substitution };
        site.of_kind(kind, |site| site.replace(0.3, inner, format!("return {}", inner.text())));
        // The result of a method that changes nothing in place was dropped.
        let subject = inner.receiver().into_iter().chain(inner.first_argument());
        for name in subject.map(Node::text).filter(|name| site.variables.contains(name)).collect::<Vec<_>>() {
            site.replace(0.4, inner, format!("{name} = {}", inner.text()));
        }
    } else if let Some(equals) = inner.parts().find(|part| {
        let is_set = site.variables.contains(&inner.field_text("left")) || inner.field_text("left").ends_with(']');
        part.kind() == "=" && inner.field("type").is_none() && is_set
    }) {
        site.replace(0.4, equals, "+=");
    }
    if siblings(statement).1.is_none() && statement.starts_its_line() {
        for exit in if site.is_in_a_loop() { &["break", "continue"][..] } else { &["return"] } {
            let added = Splice::insert(statement.line_end(), format!("\n{}{exit}", statement.indent()));
            site.substituting(|site| site.offer(0.3, added));
        }
    }
}

fn moves(site: &mut EditSite) {
    let statement = site.statement;
    let (before, after) = siblings(statement);
    let text = &site.file.tree.text;
    if let Some(after) = after {
        site.swap(0.3, statement, after);
    }
    // Into the end of the block before it, or into the start of the block after it.
    if let Some(last) = before.and_then(|before| before.body().last().copied()).filter(|last| last.starts_its_line()) {
        let moved = format!("{}{}", last.indent(), shifted(statement, last.indent()));
        site.splice(0.3, statement.line_start()..statement.end(), moved);
    }
    if let Some(after) = after
        && let Some(first) = after.body().first().filter(|first| first.starts_its_line())
    {
        let (header, indent) = (&text[after.start()..first.start()], first.indent());
        site.splice(0.3, statement.start()..first.start(), format!("{header}{}\n{indent}", shifted(statement, indent)));
    }
    // Out of its block, at either end.
    let owner = statement.parent().and_then(Node::parent);
    let Some(owner) = owner.filter(|owner| *owner != site.scope && owner.is_statement()) else { return };
    let outside = shifted(statement, owner.indent());
    match (before, after) {
        (Some(_), None) if owner.end() == statement.end() => {
            site.splice(0.4, statement.line_start()..statement.end(), format!("{}{outside}", owner.indent()))
        }
        (None, Some(after)) if !owner.kind().ends_with("_clause") => {
            let hoisted = format!("{outside}\n{}{}", owner.indent(), &text[owner.start()..statement.start()]);
            site.offer(0.3, Splice::new(owner.start()..after.start(), hoisted));
        }
        _ => {}
    }
}

/// Offers to repeat here an update that the code makes elsewhere.
fn copies(site: &mut EditSite) {
    let statement = site.statement;
    let within = statement.inside("class_definition").unwrap_or(site.scope);
    let is_update = |other: Node| {
        let mut variables = other.all("identifier").filter(|name| name.is_variable() && name.called().is_none());
        other.is("expression_statement")
            && other != statement
            && !other.is_docstring()
            && other.scope().is("function_definition")
            && variables.all(|name| name.text() == "self" || site.variables.contains(&name.text()))
    };
    let updates = site.nearby(within, 10, |other| is_update(other).then(|| other.text()));
    for (index, update) in updates.into_iter().enumerate() {
        let prior = 0.15 / (1.0 + index as f64 / 4.0);
        site.offer(prior, statement.precede(update));
        if siblings(statement).1.is_none() && statement.is("expression_statement") {
            site.offer(prior, Splice::insert(statement.line_end(), format!("\n{}{update}", statement.indent())));
        }
    }
}

fn is_container(value: Node) -> bool {
    value.is_any(&["list", "dictionary", "set"])
        || matches!(value.callee(), "list" | "dict" | "set" | "defaultdict" | "OrderedDict" | "deque" | "Counter")
}

/// Replaces a mutable default argument with `None`. This is the mistake of Ruff's rules B006 and B008.
fn mutable_defaults(site: &mut EditSite) {
    let function = site.statement;
    let Some(first) = function.first_statement() else { return };
    for parameter in function.items("parameters") {
        if let Some(default) = parameter.field("value").filter(|value| is_container(*value) || value.is("call")) {
            let fresh = first.precede(&format!("if {0} is None:\n    {0} = {1}", parameter.name(), default.text()));
            let between = &site.file.tree.text[default.end()..first.start()];
            site.offer(2.0, Splice::new(default.start()..first.start(), format!("None{between}{}", fresh.text)));
        }
    }
}

/// Gives each instance or call its own copy of a container or counter that a class or a module shares. The Python
/// tutorial describes this mistake under "Class and Instance Variables", and Ruff's rule RUF012 looks for it.
fn shared_state(site: &mut EditSite) {
    let Some(shared) = site.statement.only_child().filter(|inner| inner.is("assignment")) else { return };
    let is_state = |value: &Node| is_container(*value) || value.is("call") || value.text() == "0";
    let value = shared.field("right").filter(is_state).filter(|value| value.line() == value.last_line());
    let Some(value) = value else { return };
    let (name, is_field) = (shared.field_text("left"), site.scope.is("class_definition"));
    let fresh = format!("{}{name} = {}", if is_field { "self." } else { "" }, value.text());
    let functions: Vec<Node> = site.scope.all("function_definition").collect();
    for function in &functions {
        let is_meant =
            is_field && function.name() == "__init__" || function.all("identifier").any(|used| used.text() == name);
        if let Some(first) = function.first_statement().filter(|_| is_meant) {
            site.offer(if function.name() == "__init__" { 1.5 } else { 0.6 }, first.precede(&fresh));
        }
    }
    if is_field
        && functions.iter().all(|function| function.name() != "__init__")
        && site.scope.field("superclasses").is_none()
    {
        let constructor = indented(&format!("def __init__(self):\n    {fresh}"), shared.indent(), &site.file.tree);
        site.replace(1.0, shared, constructor);
    }
}

fn raised_class(site: &mut EditSite) {
    if let Some(raised) = site.statement.children().next() {
        site.replace_with_each(1.5, raised.field("function").unwrap_or(raised), site.hints.expected_exceptions.clone());
    }
}

/// Only a handler that raises in its turn may catch more, since any other would swallow the failure.
fn caught_class(site: &mut EditSite) {
    let clause = site.statement;
    let Some(caught) = clause.field("value").filter(|_| clause.all("raise_statement").next().is_some()) else { return };
    let classes = caught.children().next().filter(|_| caught.is("as_pattern")).unwrap_or(caught);
    let known = classes.text().trim_matches(['(', ')', ',']);
    let raised = site.hints.raised.iter().filter(|class| class.ends_with("Error") && *class != "AssertionError");
    site.replace_with_each(1.5, classes, raised.map(|class| format!("({known}, {class})")).collect::<Vec<_>>());
}
