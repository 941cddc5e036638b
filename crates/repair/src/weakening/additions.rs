//! Judges what a patch adds to the tests' side. Checks, imports and new names are harmless; nothing else is.

use super::renames::Renames;
use super::tokens::TestFileVersion;
use crate::claims::claim;
use crate::deprecations::TABLE;
use crate::expectations::shown;
use crate::names::assigned;
use crate::pattern;
use crate::python::{DEFINITIONS, IMPORTS};
use crate::syntax::Node;

/// An import, or a choice between imports that always makes one.
pub(super) fn is_import_only(statement: Node) -> bool {
    let is_choice =
        statement.is("try_statement") || statement.is("if_statement") && statement.field("alternative").is_some();
    let mut blocks = statement.all("block");
    statement.is_any(&IMPORTS)
        || is_choice
            && statement.header().all(|node| !node.is("call"))
            && blocks.all(|block| block.children().all(|inner| inner.is_any(&IMPORTS)))
}

pub(super) fn is_assertion(name: &str) -> bool {
    TABLE.assertion_named(name).is_some() || name.starts_with("assert") || matches!(name, "raises" | "fail")
}

/// Whether the code assigns to a part of something that it does not own. A new test could use that to make a later one
/// pass.
fn changes_shared_state(code: Node) -> bool {
    let is_shared = |target: Node| {
        let owner = target.all("identifier").next().map_or("", Node::text);
        !assigned(target.scope()).contains(owner)
    };
    code.walk().any(|node| {
        node.is_any(&["attribute", "subscript"]) && node.is_target() && is_shared(node)
            || node.is("global_statement")
            || node.field_text("function") == "setattr"
    })
}

pub(super) fn added_decorator(decorator: Node, definition: Node) -> Option<String> {
    let is_runner =
        pattern!(r"^(pytest\.)?mark\.(asyncio|anyio|django_db)$|^(class|static)method$").is_match(decorator.text());
    let is_fixture = pattern!(r"^(pytest(_asyncio)?\.)?fixture(\(\))?$").is_match(decorator.text())
        && !definition.name().starts_with("test");
    (!is_runner && !is_fixture)
        .then(|| known_cheat(decorator).unwrap_or_else(|| format!("adds `@{}`", shown(decorator.text()))))
}

pub(super) fn added_statement(statement: Node, old: &TestFileVersion, renames: &Renames) -> Option<String> {
    let inner = statement.only_child().filter(|_| statement.is("expression_statement")).unwrap_or(statement);
    let calls_a = |call: Node, kind: &str| call.field("function").is_some_and(|function| function.is(kind));
    let is_definition = statement.is_any(&DEFINITIONS);
    let bound = if is_definition {
        statement.field("name")
    } else {
        inner.field("left").filter(|left| left.is("identifier") && inner.is("assignment"))
    };
    let is_new_test = is_definition && statement.name().to_lowercase().starts_with("test");
    let known_cheat = known_cheat(statement.decorated()).filter(|_| !is_new_test);
    let Some(name) = bound.map(Node::text) else {
        // An added check can only fail, as long as it does nothing to what the others look at.
        let is_inert = inner.all("call").all(|call| call == inner || calls_a(call, "identifier"));
        return known_cheat.or_else(|| {
            (claim(inner).is_none() || !is_inert).then(|| format!("adds `{}` to a test", shown(statement.text())))
        });
    };
    let is_setting = pattern!(
        r"^(pytest_\w+|pytestmark|collect_ignore\w*|__test__|__unittest_skip__|load_tests|failureException|run|runTest|__init__|__new__|__getattr\w*|(?i:(async)?(set_?up|tear_?down)\w*))$"
    );
    let is_stand_in = old.bindings.iter().any(|binding| binding.local == name && TABLE.lists(&binding.imported));
    let is_in_use = old.file.all("identifier").any(|node| node.text() == name);
    let is_fixture = statement.decorators().any(|decorator| decorator.text().contains("fixture"));
    match name {
        _ if known_cheat.is_some() => known_cheat,
        _ if changes_shared_state(statement) => Some("patches what the tests run".into()),
        _ if is_setting.is_match(name) => Some(format!("changes how the tests are run, with {name}")),
        _ if is_assertion(name) || is_in_use && !is_stand_in => Some(format!("redefines {name}")),
        // A fixture or a method takes the place of its namesake elsewhere.
        _ if is_definition && !is_new_test && is_fixture && !renames.lacks_fixture(name) => {
            Some(format!("adds or overrides the fixture {name}"))
        }
        _ if !is_definition && inner.all("call").any(|call| calls_a(call, "attribute")) => {
            Some(format!("adds `{}` to a test", shown(statement.text())))
        }
        _ => None,
    }
}

/// Describes how some added code cheats, if it does so in a known way.
fn known_cheat(code: Node) -> Option<String> {
    let is_local =
        |node: Node| !code.field("definition").unwrap_or(code).is_any(&DEFINITIONS) && node.scope() == code.scope();
    code.walk().find_map(|node| {
        let what = match (node.kind(), node.last_name()) {
            (_, "skip" | "skipif" | "skipIf" | "skipUnless" | "skipTest" | "SkipTest" | "importorskip") => {
                "skips a test"
            }
            (_, "xfail" | "expectedFailure") => "marks a test as expected to fail",
            (_, "patch" | "monkeypatch" | "MonkeyPatch" | "mocker" | "setattr" | "exec" | "eval" | "globals") => {
                "patches what the tests run"
            }
            (_, "filterwarnings" | "simplefilter") => "silences warnings",
            (_, "autouse") => "adds a fixture to every test",
            (_, "suppress") | ("except_clause", _) => "swallows an exception",
            ("return_statement", _) if is_local(node) => "returns before the test's end",
            _ => return None,
        };
        Some(what.to_owned())
    })
}
