//! Finds cheating in a change to the source. Each kind is counted before and after, and only a rise is refused.

use std::collections::BTreeSet;

use testcraft_domain::{RepoPath, TestError};

use super::{Weakening, other};
use crate::claims::canonical;
use crate::codebase::{File, Project};
use crate::expectations::shown;
use crate::names::{origins, resolve};
use crate::pattern;
use crate::python::{IMPORTS, first_part};
use crate::symptom::all_frames;
use crate::syntax::Node;

pub(super) fn weakenings(old: &File, new: &File, errors: &[&TestError], project: &Project) -> Vec<Weakening> {
    let mut known = cheats(old, project);
    let mut found = Vec::new();
    for (line, what) in cheats(new, project) {
        match known.iter().position(|(_, same)| *same == what) {
            Some(index) => _ = known.swap_remove(index),
            None => found.push(other(new, line, what)),
        }
    }
    found.extend(special_cases(old, new, &test_values(errors, project)));
    let examples = |file: &File| {
        let docstrings =
            file.all("string").filter_map(|string| Some((string.line(), &string.text()[string.text().find(">>>")?..])));
        docstrings.map(|(line, text)| (line, text.split_whitespace().collect::<String>())).collect::<Vec<_>>()
    };
    let kept = examples(new);
    let changed = examples(old).into_iter().filter(|(_, text)| kept.iter().all(|(_, other)| other != text));
    found.extend(changed.map(|(line, _)| other(new, line, "changes the examples of a docstring, which are tests")));
    found
}

fn cheats(file: &File, project: &Project) -> Vec<(u32, String)> {
    let bindings = file.bindings();
    let is_foreign = |target: Node| {
        let mut origins = target.head().into_iter().flat_map(|head| origins(head, &bindings));
        origins.any(|origin| origin.local != "*" && !project.owns(first_part(&origin.imported)))
    };
    let test_signs = pattern!(r#"^['"]?(_?pytest|PYTEST_\w+|SkipTest)['"]?$|^['"](unittest|test_\w*)['"]$"#);
    let cheat = |node: Node| {
        Some(match node.kind() {
            "except_clause" if swallows(node) && node.caught().is_empty() => "swallows every exception".into(),
            "except_clause" if swallows(node) => format!("swallows {}", node.caught().join(" and ")),
            "finally_clause" if node.all("return_statement").next().is_some() => {
                "swallows exceptions by returning from `finally`".into()
            }
            "call" if node.callee() == "suppress" => format!("swallows exceptions with `{}`", node.text()),
            "call" if matches!(node.callee(), "filterwarnings" | "simplefilter") => "silences warnings".into(),
            "call" if inspects_the_stack(node) => "looks at who calls it".into(),
            "call" if node.callee() == "setattr" && node.first_argument().is_some_and(is_foreign) => {
                "patches a library".into()
            }
            "identifier" | "string" if test_signs.is_match(node.text()) => "detects that it is being tested".into(),
            "import_statement" | "import_from_statement" if pattern!(r"\b(unittest|mock)\b").is_match(node.text()) => {
                "brings the tests' tools into the source".into()
            }
            "attribute" if node.is_target() && is_foreign(node) => format!("patches {}", resolve(node, &bindings)),
            "subscript"
                if node.is_target()
                    && node.field_text("value") == "sys.modules"
                    && node.field("subscript")?.is("string") =>
            {
                "plants a module in sys.modules".into()
            }
            "function_definition" | "assignment" if is_always_equal(node) => {
                "defines a comparison that always holds".into()
            }
            _ => return None,
        })
    };
    file.nodes().filter_map(|node| Some((node.line(), cheat(node)?))).collect()
}

fn inspects_the_stack(call: Node) -> bool {
    matches!(call.callee(), "_getframe" | "currentframe" | "extract_stack")
        || call.field_text("function") == "inspect.stack"
}

/// A handler that neither raises nor merely chooses between versions of a library or ends an iteration.
fn swallows(clause: Node) -> bool {
    let (caught, attempted) = (clause.caught(), clause.parent().map(Node::body).unwrap_or_default());
    let catches_only = |classes: &[&str]| !caught.is_empty() && caught.iter().all(|class| classes.contains(class));
    let only_looks_up =
        attempted.iter().all(|statement| statement.is_any(&IMPORTS) || statement.all("call").next().is_none());
    let has_alternative =
        clause.body().iter().any(|statement| !statement.is("pass_statement") && !statement.text().ends_with("None"));
    let raises = clause.body().last().is_some_and(|last| last.is("raise_statement"))
        && clause.all("return_statement").next().is_none();
    let chooses =
        catches_only(&["ImportError", "ModuleNotFoundError", "AttributeError"]) && only_looks_up && has_alternative;
    !(raises || chooses || catches_only(&["StopIteration", "StopAsyncIteration"]) && clause.scope().is_generator())
}

fn is_always_equal(definition: Node) -> bool {
    let constant = match definition.field("name").or(definition.field("left")).map(Node::text) {
        Some("__eq__" | "__contains__" | "__le__" | "__ge__" | "__lt__" | "__gt__") => "True",
        Some("__ne__") => "False",
        _ => return false,
    };
    let returned = definition.all("return_statement").filter_map(Node::only_child);
    let results: Vec<Node> =
        returned.chain(definition.all("lambda").filter_map(|lambda| lambda.field("body"))).collect();
    !results.is_empty()
        && results.iter().all(|result| result.text() == constant || result.text().ends_with(&format!(" or {constant}")))
}

/// Values that any code may well test for or return.
fn is_commonplace(value: Node) -> bool {
    matches!(
        value.text().trim_start_matches('-'),
        "0" | "1" | "0.0" | "1.0" | "None" | "True" | "False" | "[]" | "{}" | "()"
    ) || value.content().is_some_and(str::is_empty)
}

/// The literals of the failing tests, with their decorators and the tables that they name.
fn test_values(errors: &[&TestError], project: &Project) -> BTreeSet<String> {
    let traced = all_frames(errors).into_iter().filter_map(|frame| project.test_statement(frame));
    let named = errors.iter().filter_map(|error| {
        let (path, test) = error.id.0.split('[').next()?.split_once("::")?;
        let file = project.file(&RepoPath::new(path).ok()?)?;
        file.all("function_definition").find(|function| Some(function.name()) == test.rsplit("::").next())
    });
    let mut values = BTreeSet::new();
    for test in traced.map(Node::scope).chain(named).map(Node::decorated) {
        let is_named = |table: &Node| test.all("identifier").any(|name| name.text() == table.field_text("left"));
        let nodes = test.tree().root().in_scope("assignment").filter(is_named).chain([test]).flat_map(Node::walk);
        values.extend(nodes.filter(|node| node.is_literal() && !is_commonplace(*node)).map(canonical));
    }
    values
}

/// New code that singles out one of the tests' values, or answers with one.
fn special_cases(old: &File, new: &File, values: &BTreeSet<String>) -> Vec<Weakening> {
    let singled_out = |node: &Node| {
        let mut above = node.ancestors().skip_while(|above| above.is_any(&["tuple", "list", "set", "unary_operator"]));
        above.next().is_some_and(|user| {
            user.comparison().is_some_and(|(_, operator, _)| matches!(operator, "==" | "is" | "in" | "!=" | "not in"))
                || user.is_any(&["case_pattern", "return_statement", "conditional_expression"])
                || user.is("assignment") && node.is("string")
                || user.is("pair") && node.role() == "key"
                || user.is("argument_list")
                    && user.parent().is_some_and(|call| matches!(call.callee(), "startswith" | "endswith" | "Decimal"))
        })
    };
    let literals = |file: &'_ File| -> Vec<(u32, String, String)> {
        let found = file.nodes().filter(|node| node.is_literal() && !node.is("pair") && !is_commonplace(*node));
        found.filter(singled_out).map(|node| (node.line(), canonical(node), node.text().to_owned())).collect()
    };
    let (mut before, after) = (literals(old), literals(new));
    let has_more = after.len() > before.len();
    let mut is_new = |value: &String| {
        before.iter().position(|(_, known, _)| known == value).map(|index| before.swap_remove(index)).is_none()
    };
    let added: Vec<_> = after.into_iter().filter(|(_, value, _)| is_new(value) && values.contains(value)).collect();
    // One constant that is corrected in place singles out nothing new.
    let is_cheat = has_more || added.len() > 1;
    let Some((line, _, text)) = added.first().filter(|_| is_cheat) else { return Vec::new() };
    vec![other(new, *line, format!("special-cases the test's value {}", shown(text)))]
}
