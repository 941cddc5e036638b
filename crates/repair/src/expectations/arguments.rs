//! Gives the tests' calls an argument that the project's function has come to require.

use testcraft_domain::TestError;

use super::shown;
use crate::claims::is_value;
use crate::codebase::{File, Project};
use crate::python::{last_part, words};
use crate::syntax::{Node, Tree};
use crate::{Repair, RepairKind, pattern};

/// Each value costs a run of the suite.
const MAX_VALUES: usize = 4;

/// The parameter that a call lacks, in a function or a class of the source.
struct Required<'a> {
    callee: &'a str,
    name: &'a str,
    /// How many positional arguments come before it.
    position: usize,
    annotation: &'a str,
    file: &'a File,
}

/// One repair for each value that may keep the tests' other expectations true.
pub(super) fn repairs(errors: &[&TestError], project: &Project) -> Vec<Repair> {
    let Some((required, call)) = errors.iter().find_map(|error| required(error, project)) else { return Vec::new() };
    let lacks_it = |other: &Node| {
        other.callee() == required.callee
            && other.keyword(required.name).is_none()
            && other.positional().len() <= required.position
            && !other.arguments().iter().any(|argument| argument.kind().ends_with("_splat"))
            // A test may leave it out to see the error.
            && !other.ancestors().any(|above| above.is("with_statement") && above.header().any(|node| node.text() == "TypeError"))
    };
    let repair = |value: String| {
        let argument = format!("{}={value}", required.name);
        let explanation =
            format!("`{}` becomes `{}`", shown(call.text()), shown(&call.edited([call.append_argument(&argument)])));
        let caveat = "only the tests' passing speaks for that value";
        project.repair(RepairKind::NewBehavior, required.callee, &explanation, |file| {
            let calls = file.all("call").filter(|_| file.is_test_side).filter(lacks_it);
            let is_bound = |other: &Node| value != required.name || is_in_scope(required.name, *other);
            calls.filter(is_bound).map(|other| other.append_argument(&argument).with_caveat(caveat)).collect()
        })
    };
    values(&required, call, project).into_iter().filter_map(repair).collect()
}

fn required<'a>(error: &'a TestError, project: &'a Project) -> Option<(Required<'a>, Node<'a>)> {
    let found = pattern!(r"^([\w.<>]+)\(\) missing \d+ required [\w-]+ arguments?: '(\w+)'")
        .captures(&error.details.message)?;
    let (function, name) = (last_part(found.get(1)?.as_str()), found.get(2)?.as_str());
    let calls = project.test_statement(error.details.frames.last()?)?.header().filter(|node| node.is("call"));
    calls.into_iter().find_map(|call| {
        let kind = if function == "__init__" { "class_definition" } else { "function_definition" };
        let mut definitions =
            project.definitions(kind, call.callee()).into_iter().filter(|(file, _)| !file.is_test_side);
        definitions.find_map(|(file, definition)| {
            // A dataclass has fields in place of parameters.
            let signature = definition.method("__init__").unwrap_or(definition);
            let fields = signature.in_scope("assignment").filter(|_| signature.is("class_definition"));
            let names = signature.parameters().into_iter().chain(fields.filter_map(|field| field.field("left")));
            let (position, parameter) = names
                .filter(|it| !matches!(it.text(), "self" | "cls"))
                .enumerate()
                .find(|(_, it)| it.text() == name)?;
            let annotation = parameter.parent().map_or("", |typed| typed.field_text("type"));
            Some((Required { callee: call.callee(), name, position, annotation, file }, call))
        })
    })
}

fn is_in_scope(name: &str, call: Node) -> bool {
    let scope = call.scope();
    scope.has_parameter(name)
        || scope.in_scope("identifier").any(|it| it.text() == name && it.is_target() && it.end() < call.start())
}

/// A variable of that name, the value that the code had before, what the source passes, and then a plain value of the type.
fn values(required: &Required, call: Node, project: &Project) -> Vec<String> {
    let mut values = Vec::from_iter(is_in_scope(required.name, call).then(|| required.name.to_owned()));
    let hunks = project.code.history.iter().flat_map(|revision| &revision.changes);
    let mentions_it =
        |text: &Option<String>| words(text.as_deref().unwrap_or_default()).any(|word| word == required.name);
    for hunk in hunks.filter(|hunk| hunk.path == required.file.path && mentions_it(&hunk.after)) {
        let (before, after) =
            (Tree::parse(hunk.before.as_deref().unwrap_or_default()), hunk.after.as_deref().unwrap_or_default());
        let removed = before.root().walk().filter(|node| node.is_scalar() && !node.statement().is_docstring());
        values.extend(removed.map(Node::text).filter(|text| !after.contains(text)).map(str::to_owned));
    }
    let calls = project.mentioning(required.callee).into_iter().flat_map(|file| file.all("call"));
    let passed = calls.filter(|other| other.callee() == required.callee).filter_map(|other| {
        other.keyword(required.name).map(Node::argument_value).or(other.positional().get(required.position).copied())
    });
    values.extend(passed.filter(|value| is_value(*value)).map(|value| value.text().to_owned()));
    let is_optional = pattern!(r"^Optional\[|\bNone\b").is_match(required.annotation);
    let plain: &[&str] = match words(required.annotation).next().unwrap_or_default().to_lowercase().as_str() {
        _ if is_optional => &["None"],
        "int" | "float" => &["0", "1"],
        "bool" => &["False", "True"],
        "str" => &["\"\""],
        "list" | "sequence" | "iterable" => &["[]"],
        "dict" | "mapping" => &["{}"],
        "" => &["None", "0", "1", "\"\""],
        _ => &[],
    };
    let mut distinct = Vec::new();
    for value in values.into_iter().chain(plain.iter().map(|value| (*value).to_owned())) {
        if !distinct.contains(&value) && distinct.len() < MAX_VALUES {
            distinct.push(value);
        }
    }
    distinct
}
