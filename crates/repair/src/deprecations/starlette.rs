//! Moves Starlette's start-up and shut-down handlers into a lifespan. `tables/starlette.toml` has the other rules.

use super::{Failures, Rule};
use crate::codebase::File;
use crate::names::resolve_call;
use crate::python::{first_part, last_part};
use crate::relocate::Imports;
use crate::splice::Splice;
use crate::syntax::Node;

const EVENTS: [&str; 2] = ["startup", "shutdown"];

pub(super) const RULES: [Rule; 1] = [(
    "unexpected keyword argument 'on_(startup|shutdown)'|no attribute '(on_event|add_event_handler)'",
    "starlette",
    "Starlette has a lifespan in place of its event handlers",
    lifespans,
)];

fn lifespans(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let (mut imports, mut splices) = (Imports::new(file, &bindings), Vec::new());
    let makes_an_application = |call: &Node| {
        let class = resolve_call(*call, &bindings);
        first_part(&class) == "starlette"
            && matches!(last_part(&class), "Starlette" | "Router")
            && call.keyword("lifespan").is_none()
    };
    for call in file.all("call").filter(makes_an_application) {
        let (mut dropped, mut removals) = (Vec::new(), Vec::new());
        let [startup, shutdown] = EVENTS.map(|event| {
            let given = call.keyword(&format!("on_{event}"));
            dropped.extend(given);
            let mut steps = Vec::from_iter(given.iter().flat_map(|list| run_all(list.argument_value(), &mut imports)));
            for (registration, handler) in registrations(call, event) {
                removals.push(registration.delete());
                steps.push(run(handler, &mut imports));
            }
            steps.concat()
        });
        let Some(list) = call.field("arguments").filter(|_| !dropped.is_empty() || !removals.is_empty()) else {
            continue;
        };
        let (name, decorator) =
            (imports.free_name("lifespan"), imports.spell_at(call, "contextlib:asynccontextmanager"));
        let middle = match shutdown.is_empty() {
            true => "\nyield".to_owned(),
            false => format!("\ntry:\n    yield\nfinally:{}", shutdown.replace('\n', "\n    ")),
        };
        let (statement, body) = (call.statement(), format!("{startup}{middle}").replace('\n', "\n    "));
        let gap = if statement.indent().is_empty() { "\n\n" } else { "\n" };
        let definition = statement.precede(&format!("@{decorator}\nasync def {name}(app):{body}{gap}"));
        let above = file.tree.text[..statement.line_start()].lines().next_back().unwrap_or_default();
        let is_crowded = !above.is_empty() && !above.ends_with(':');
        splices.extend(is_crowded.then(|| Splice::insert(statement.line_start(), gap)));
        let argument = format!("lifespan={name}");
        splices.push(dropped.pop().map_or_else(|| call.append_argument(&argument), |last| last.replace(&argument)));
        splices.extend([list.delete_items(&dropped), removals, vec![definition]].concat());
    }
    [imports.splices(), splices].concat()
}

/// The decorators and statements that add a handler to the application that `call` makes, each with its handler.
fn registrations<'a>(call: Node<'a>, event: &str) -> Vec<(Node<'a>, Node<'a>)> {
    let application = call.parent_of_kind("assignment").map(|assignment| assignment.field_text("left"));
    let is_for_it = |other: &Node| {
        other.receiver().is_some_and(|receiver| Some(receiver.text()) == application)
            && other.first_argument().and_then(Node::content) == Some(event)
    };
    let registration = |other: Node<'a>| match other.callee() {
        "on_event" => Some((other.parent_of_kind("decorator")?, other.statement().field("definition")?.field("name")?)),
        "add_event_handler" => Some((other.parent_of_kind("expression_statement")?, *other.positional().get(1)?)),
        _ => None,
    };
    call.scope().in_scope("call").filter(is_for_it).filter_map(registration).collect()
}

/// The lines that run a list of handlers, each after a line break.
fn run_all<'a>(handlers: Node<'a>, imports: &mut Imports<'a>) -> Vec<String> {
    if handlers.is_any(&["list", "tuple"]) {
        return handlers.children().map(|handler| run(handler, imports)).collect();
    }
    let step = run_unknown("handler", handlers, imports).replace('\n', "\n    ");
    vec![format!("\nfor handler in {}:{step}", handlers.text())]
}

fn run<'a>(handler: Node<'a>, imports: &mut Imports<'a>) -> String {
    match handler.statement().scope().method(handler.text()).or(handler.tree().root().method(handler.text())) {
        Some(function) => format!("\n{}{}()", if function.is_async() { "await " } else { "" }, handler.text()),
        None => run_unknown(&handler.operand(), handler, imports),
    }
}

fn run_unknown<'a>(handler: &str, at: Node<'a>, imports: &mut Imports<'a>) -> String {
    format!("\nresult = {handler}()\nif {}(result):\n    await result", imports.spell_at(at, "inspect:isawaitable"))
}
