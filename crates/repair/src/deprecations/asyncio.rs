//! Rules for pytest-asyncio, which has dropped its `event_loop` fixture and runs only its own asynchronous fixtures.

use super::{Failures, Rule};
use crate::codebase::File;
use crate::pattern;
use crate::relocate::Imports;
use crate::splice::Splice;
use crate::syntax::Node;

const LOOP: &str = "event_loop";

pub(super) const RULES: [Rule; 3] = [
    (
        "async def functions are not natively supported",
        "async def test",
        "pytest-asyncio runs only the tests that have its mark",
        unmarked_tests,
    ),
    ("fixture 'event_loop' not found", LOOP, "pytest-asyncio 1 has no event_loop fixture", event_loops),
    (
        "requested an async fixture|'(async_generator|coroutine)' object",
        "async def",
        "an asynchronous fixture needs pytest_asyncio.fixture",
        asynchronous_fixtures,
    ),
];

/// A coroutine asks for the loop that runs it. So does a fixture, which becomes a coroutine if it only hands the loop
/// on. Code that runs the loop itself gets one from a fixture of the file's own.
fn event_loops(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let (mut imports, mut splices) = (Imports::new(file, &bindings), Vec::new());
    let takes_it = |function: &Node| {
        file.is_test_side
            && function.has_parameter(LOOP)
            && (function.name().starts_with("test") || function.is_fixture())
    };
    let mut first_to_run_it = None;
    for function in file.all("function_definition").filter(takes_it) {
        let is_used = function.field("body").is_some_and(|body| body.all("identifier").any(|name| name.text() == LOOP));
        let runs_it = function.all("call").any(|call| matches!(call.callee(), "run_until_complete" | "run_forever"));
        let Some(first) = function.first_statement() else { continue };
        if !function.is_async() && (runs_it || !function.is_fixture()) {
            first_to_run_it = first_to_run_it.or(Some(function));
            continue;
        }
        let parameter =
            function.items("parameters").find(|item| item.all("identifier").next().map(Node::text) == Some(LOOP));
        splices.extend(parameter.map(Node::delete_item));
        if is_used {
            splices.push(first.precede(&format!("{LOOP} = {}()", imports.spell_at(first, "asyncio:get_running_loop"))));
        }
        if !function.is_async() {
            splices.push(Splice::insert(function.start(), "async "));
        }
        splices.extend(as_asynchronous_fixture(function, &mut imports));
    }
    if let Some(top) = first_to_run_it.map(Node::decorated).and_then(top_statement) {
        let targets = ["pytest:fixture", "asyncio:new_event_loop", "asyncio:set_event_loop"];
        let [fixture, make, set] = targets.map(|target| imports.spell_at(top, target));
        let code = format!(
            "@{fixture}\ndef {LOOP}():\n    loop = {make}()\n    {set}(loop)\n    yield loop\n    loop.close()\n\n"
        );
        splices.push(top.precede(&code));
    }
    imports.remove_unused(&splices);
    // The imports come first, should they be inserted at the same place.
    [imports.splices(), splices].concat()
}

/// Only the tests that failed are marked, since another plugin may run the others.
fn unmarked_tests(failures: &Failures, file: &File) -> Vec<Splice> {
    let has_failed = |test: &Node| {
        failures.errors.iter().any(|error| {
            error.id.path() == file.path.as_str() && error.id.function().rsplit("::").next() == Some(test.name())
        })
    };
    let bindings = file.bindings();
    let mut imports = Imports::new(file, &bindings);
    let is_unmarked = |test: &Node| {
        test.is_async() && test.decorators().all(|mark| !pattern!("asyncio|anyio|trio").is_match(mark.text()))
    };
    let tests = file.all("function_definition").filter(is_unmarked).filter(has_failed);
    let marks =
        Vec::from_iter(tests.map(|test| test.precede(&format!("@{}.asyncio", imports.spell_at(test, "pytest:mark")))));
    [imports.splices(), marks].concat()
}

fn top_statement(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::once(node).chain(node.ancestors()).find(|above| above.parent_of_kind("module").is_some())
}

fn asynchronous_fixtures(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let mut imports = Imports::new(file, &bindings);
    let coroutines = file.all("function_definition").filter(|function| function.is_async());
    let splices = Vec::from_iter(coroutines.filter_map(|function| as_asynchronous_fixture(function, &mut imports)));
    imports.remove_unused(&splices);
    [imports.splices(), splices].concat()
}

fn as_asynchronous_fixture<'a>(function: Node<'a>, imports: &mut Imports<'a>) -> Option<Splice> {
    let decorator = function.fixture_decorator()?;
    let maker =
        Some(decorator.field("function").unwrap_or(decorator)).filter(|maker| !maker.text().contains("asyncio"))?;
    Some(maker.replace(imports.spell_at(maker, "pytest_asyncio:fixture")))
}
