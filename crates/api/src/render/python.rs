//! Writes pytest functions that use the framework's own test client.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use testcraft_conventions::{import_from, python_string};
use testcraft_render::layout::{Doc, List, Style};

use super::literals::{python_dict, python_template, python_text, python_value};
use super::{Purpose, distortion};
use crate::answer::{Expected, State};
use crate::apps::{PythonEntry, PythonKind};
use crate::names;
use crate::operation::Operation;
use crate::request::{Body, FORM, HttpRequest, Step};
use crate::selection::Test;
use crate::spec::entries;

/// Names that the test file defines or imports itself.
const TAKEN: [&str; 8] = ["client", "containers", "copy", "itertools", "monkeypatch", "originals", "pytest", "refill"];

/// The folders outside the project that an application may use.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Redirects {
    home: bool,
    temp: bool,
    media: bool,
}

impl Redirects {
    pub fn for_sources<'a>(sources: impl Iterator<Item = &'a str> + Clone) -> Self {
        let mentions = |words: &[&str]| sources.clone().any(|text| words.iter().any(|word| text.contains(word)));
        Self {
            home: mentions(&["expanduser(", "Path.home(", "XDG_", "platformdirs"]),
            temp: mentions(&["gettempdir("]),
            media: mentions(&["default_storage", "FileField(", "ImageField(", "settings.MEDIA_ROOT"]),
        }
    }
}

pub(super) fn variables(entry: &PythonEntry, state: &[State], mut redirects: Redirects) -> Value {
    redirects.media &= entry.kind == PythonKind::Django;
    let makes_a_client = entry.client_fixture.is_none() && entry.kind != PythonKind::Django;
    let mut imports: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    if makes_a_client && entry.app_fixture.is_none() {
        imports.entry(&entry.module).or_default().push(entry.name.clone());
    }
    let mut known: BTreeMap<&str, String> = BTreeMap::new();
    for State { module, .. } in state {
        let (package, name) = module.rsplit_once('.').unwrap_or(("", module));
        if !known.contains_key(module.as_str()) {
            let is_free = !TAKEN.contains(&name) && name != entry.name && known.values().all(|taken| taken != name);
            let local = if is_free { name.to_owned() } else { format!("{}_module", module.replace('.', "_")) };
            let imported = if is_free { local.clone() } else { format!("{name} as {local}") };
            imports.entry(package).or_default().push(imported);
            known.insert(module, local);
        }
    }
    let statements = imports.iter().flat_map(|(package, names)| match *package {
        "" => names.iter().map(|name| format!("import {name}")).collect(),
        _ => vec![import_from(package, names.iter().map(String::as_str))],
    });
    let spelled = |state: &State, length: usize| {
        [&[known[state.module.as_str()].clone()], &state.path[..length]].concat().join(".")
    };
    let rebound = state.iter().filter(|state| !state.is_container).filter_map(|state| {
        let (name, owner) = state.path.split_last()?;
        let value = state.initial.clone().unwrap_or_else(|| spelled(state, state.path.len()));
        Some(format!("{}, {}, {value}", spelled(state, owner.len()), python_string(name)))
    });
    let containers =
        || state.iter().filter(|state| state.is_container).map(|state| Doc::text(spelled(state, state.path.len())));
    let listed = || Doc::from(List::new("[", containers(), "]"));
    let has_containers = containers().next().is_some();
    json!({
        "kind": entry.kind,
        "redirects": redirects,
        "module": entry.module,
        "makes_a_client": makes_a_client,
        "client_fixture": entry.client_fixture.as_ref().filter(|name| *name != "client"),
        "app_fixture": entry.app_fixture,
        "app": entry.app_fixture.clone().unwrap_or(format!("{}{}", entry.name, if entry.is_factory { "()" } else { "" })),
        "imports": statements.collect::<Value>(),
        "rebound": rebound.collect::<Value>(),
        "counts": state.iter().any(|state| state.initial.as_ref().is_some_and(|value| value.starts_with("itertools."))),
        "initial": has_containers.then(|| statement("INITIAL = ", call("copy.deepcopy", vec![listed()]), 0)),
        "containers": statement("containers = ", listed(), 1),
    })
}

pub(super) fn name(operation: &Operation, title: &str) -> String {
    format!("test_{}_{}", operation.name, names::words(title))
}

pub(super) fn test(entry: &PythonEntry, operation: &Operation, test: &Test, purpose: Purpose) -> String {
    let (case, kind, saved) = (&test.case, entry.kind, test.case.saved());
    let json = if kind == PythonKind::Flask { "get_json()" } else { "json()" };
    let step = |Step { request, saves, text_before }: &Step| {
        let call = client_call(kind, request, &saved);
        let Some((name, keys)) = saves else { return statement("", call, 1) };
        let access = |key: &String| key.parse().map_or(subscript(key), |index: usize| format!("[{index}]"));
        let (start, value) = match text_before {
            Some(before) => ("page = ", format!("page.text.split({})[1].split('\"')[0]", python_string(before))),
            None => ("created = ", format!("created.{json}{}", keys.iter().map(access).collect::<String>())),
        };
        statement(start, call, 1) + &format!("    {name} = {value}\n")
    };
    let given: String = case.given.iter().map(step).chain(case.given.first().map(|_| "\n".into())).collect();
    let (name, call) = (name(operation, &case.title), client_call(kind, &case.request, &saved));
    if purpose == Purpose::Probe {
        let recording = format!("    with recorder.answer({}, client) as recorded:\n", test.number);
        let call = statement("recorded.response = ", call, 2);
        return format!("\n\ndef {name}(client, recorder):\n{given}{recording}{call}");
    }
    let mut text = format!("\n\ndef {name}(client):\n{given}{}", statement("response = ", call, 1));
    if purpose == Purpose::Distorted {
        let (status, body) = distortion(test);
        text += &format!("    response = Distorted({status}, {})\n", python_string(&body));
    }
    text += &format!("\n    assert response.status_code == {}\n", test.status);
    let read = if kind == PythonKind::Django { "content.decode()" } else { "text" };
    match &test.body {
        Expected::Nothing => text,
        Expected::Whole(body) => text + &equality(&format!("response.{json}"), body),
        Expected::Part(part) => format!("{text}    body = response.{json}\n{}", leaves("body", part)),
        Expected::Length(length) => format!("{text}    assert len(response.{json}) == {length}\n"),
        Expected::Text(body) => text + &equality(&format!("response.{read}.strip()"), &json!(body)),
        Expected::Words(words) => format!("{text}    assert {} in response.{read}\n", python_string(words)),
        Expected::Location(location) => text + &equality(r#"response.headers["Location"]"#, &json!(location)),
    }
}

fn client_call(kind: PythonKind, request: &HttpRequest, saved: &[&str]) -> Doc {
    let (is_django, mut arguments) = (kind == PythonKind::Django, vec![python_template(&request.target, saved)]);
    // Django's client takes the type of the body apart from the headers.
    let (types, headers): (Vec<_>, Vec<_>) =
        request.headers.iter().partition(|(name, _)| is_django && name == "Content-Type");
    let content_type =
        |usual: &str| Doc::text("content_type=").then(python_text(types.first().map_or(usual, |(_, value)| value)));
    match &request.body {
        Some(Body::Json(body @ (Value::Object(_) | Value::Array(_)))) if is_django => {
            arguments.extend([python_value(body), content_type("application/json")]);
        }
        Some(body) if is_django => {
            let usual = if matches!(body, Body::Form(_)) { FORM } else { "application/json" };
            arguments.extend([python_text(&body.encoded()), content_type(usual)]);
        }
        Some(Body::Json(body)) => arguments.push(Doc::text("json=").then(python_value(body))),
        Some(Body::Form(fields)) => {
            let value = |value: &Value| {
                let variable = saved.iter().find(|name| *value == format!("{{{name}}}"));
                variable.map_or_else(|| python_value(value), |name| Doc::text(*name))
            };
            arguments
                .push(Doc::text("data=").then(python_dict(fields.iter().map(|(name, field)| (name, value(field))))));
        }
        None => {}
    }
    if !headers.is_empty() {
        let fields = headers.iter().map(|(name, value)| (name, python_template(value, saved)));
        arguments.push(Doc::text("headers=").then(python_dict(fields)));
    }
    // httpx's methods for the other verbs take no body.
    let is_httpx = matches!(kind, PythonKind::FastApi | PythonKind::Starlette);
    if is_httpx && request.body.is_some() && !["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
        arguments.insert(0, python_text(&request.method));
        return call("client.request", arguments);
    }
    call(&format!("client.{}", request.method.to_lowercase()), arguments)
}

fn call(function: &str, arguments: Vec<Doc>) -> Doc {
    Doc::text(function).then(List::new("(", arguments, ")").packed())
}

/// The lines of `value` after `start`, `depth` levels in.
fn statement(start: &str, value: Doc, depth: usize) -> String {
    Style::BLACK.lines(&Doc::text(start).then(value), depth)
}

fn subscript(key: &str) -> String {
    format!("[{}]", python_string(key))
}

fn equality(left: &str, value: &Value) -> String {
    let operator = if value.is_null() || value.is_boolean() { "is" } else { "==" };
    statement(&format!("assert {left} {operator} "), python_value(value), 1)
}

fn leaves(at: &str, part: &Value) -> String {
    match part {
        Value::Object(_) => {
            entries(part).map(|(key, inner)| leaves(&format!("{at}{}", subscript(key)), inner)).collect()
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            let inner = items.iter().enumerate().map(|(index, item)| leaves(&format!("{at}[{index}]"), item));
            [format!("    assert len({at}) == {}\n", items.len())].into_iter().chain(inner).collect()
        }
        leaf => equality(at, leaf),
    }
}
