//! pytest functions, through the framework's own test client.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use testcraft_domain::import_from;

use super::literals::{Doc, Syntax::Python};
use super::{Purpose, distortion, index_in};
use crate::answer::{Expected, State};
use crate::apps::{PythonEntry, PythonKind};
use crate::judge::Test;
use crate::names;
use crate::operation::Operation;
use crate::request::{Body, FORM, Request, Step};
use crate::spec::entries;

/// What the file itself means by these.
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
            let is_free = !TAKEN.contains(&name) && name != entry.name && known.values().all(|own| own != name);
            let local = if is_free { name.to_owned() } else { format!("{}_module", module.replace('.', "_")) };
            imports.entry(package).or_default().push(if is_free {
                local.clone()
            } else {
                format!("{name} as {local}")
            });
            known.insert(module, local);
        }
    }
    let statements = imports.iter().flat_map(|(package, names)| match *package {
        "" => names.iter().map(|name| format!("import {name}")).collect(),
        _ => vec![import_from(package, names.iter().map(String::as_str))],
    });
    let spelled =
        |own: &State, length: usize| [&[known[own.module.as_str()].clone()], &own.path[..length]].concat().join(".");
    let rebound = state.iter().filter(|own| !own.is_container).filter_map(|own| {
        let (name, owner) = own.path.split_last()?;
        let value = own.initial.clone().unwrap_or_else(|| spelled(own, own.path.len()));
        Some(format!("{}, {}, {value}", spelled(own, owner.len()), Python.string(name)))
    });
    let containers = || state.iter().filter(|own| own.is_container).map(|own| Doc::Atom(spelled(own, own.path.len())));
    let listed = || Doc::List("[".into(), containers().collect(), "]");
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
        "counts": state.iter().any(|own| own.initial.as_ref().is_some_and(|own| own.starts_with("itertools."))),
        "initial": has_containers.then(|| Python.lines(&Doc::List("INITIAL = copy.deepcopy(".into(), vec![listed()], ")"), 0, "")),
        "containers": Python.lines(&listed().after("containers = "), 1, ""),
    })
}

pub(super) fn name(operation: &Operation, title: &str) -> String {
    format!("test_{}_{}", operation.name, names::words(title))
}

pub(super) fn test(entry: &PythonEntry, operation: &Operation, test: &Test, purpose: Purpose) -> String {
    let (case, kind, saved) = (&test.case, entry.kind, test.case.saved());
    let json = if kind == PythonKind::Flask { "get_json()" } else { "json()" };
    let step = |Step { request, saves, text_before }: &Step| match (saves, text_before) {
        (Some((name, _)), Some(before)) => {
            Python.lines(&call(kind, request, &saved).after("page = "), 1, "")
                + &format!("    {name} = page.text.split({})[1].split('\"')[0]\n", Python.string(before))
        }
        (Some((name, keys)), None) => {
            let keys: String =
                keys.iter().map(|key| index_in(key).map_or(subscript(key), |index| format!("[{index}]"))).collect();
            Python.lines(&call(kind, request, &saved).after("created = "), 1, "")
                + &format!("    {name} = created.{json}{keys}\n")
        }
        (None, _) => Python.lines(&call(kind, request, &saved), 1, ""),
    };
    let given: String = case.given.iter().map(step).chain(case.given.first().map(|_| "\n".into())).collect();
    let (name, call) = (name(operation, &case.title), call(kind, &case.request, &saved));
    if super::is_probe(purpose) {
        let call = Python.lines(&call.after("recorded.response = "), 2, "");
        return format!(
            "\n\ndef {name}(client, recorder):\n{given}    with recorder.answer({}, client) as recorded:\n{call}",
            test.number
        );
    }
    let mut text = format!("\n\ndef {name}(client):\n{given}{}", Python.lines(&call.after("response = "), 1, ""));
    if purpose == Purpose::Distorted {
        let (status, body) = distortion(test);
        text += &format!("    response = Distorted({status}, {})\n", Python.string(&body));
    }
    text += &format!("\n    assert response.status_code == {}\n", test.status);
    let read = if kind == PythonKind::Django { "content.decode()" } else { "text" };
    match &test.body {
        Expected::Nothing => text,
        Expected::Whole(body) => text + &equality(&format!("response.{json}"), body),
        Expected::Part(part) => format!("{text}    body = response.{json}\n{}", leaves("body", part)),
        Expected::Length(length) => format!("{text}    assert len(response.{json}) == {length}\n"),
        Expected::Text(body) => text + &equality(&format!("response.{read}.strip()"), &json!(body)),
        Expected::Words(words) => format!("{text}    assert {} in response.{read}\n", Python.string(words)),
        Expected::Location(location) => text + &equality(r#"response.headers["Location"]"#, &json!(location)),
    }
}

fn call(kind: PythonKind, request: &Request, saved: &[&str]) -> Doc {
    let (is_django, mut arguments) =
        (kind == PythonKind::Django, vec![Doc::Atom(Python.filled(&request.target, saved))]);
    // Django's client takes the type of the body apart from the headers.
    let (types, headers): (Vec<_>, Vec<_>) =
        request.headers.iter().partition(|(name, _)| is_django && name == "Content-Type");
    let typed =
        |usual: &str| Doc::Atom(format!("content_type={}", Python.string(types.first().map_or(usual, |(_, own)| own))));
    match &request.body {
        Some(Body::Json(body @ (Value::Object(_) | Value::Array(_)))) if is_django => {
            arguments.extend([Python.value(body), typed("application/json")]);
        }
        Some(body) if is_django => {
            let usual = if matches!(body, Body::Form(_)) { FORM } else { "application/json" };
            arguments.extend([Doc::Atom(Python.text(&body.encoded())), typed(usual)]);
        }
        Some(Body::Json(body)) => arguments.push(Python.value(body).after("json=")),
        Some(Body::Form(fields)) => {
            let value = |value: &Value| {
                let variable = saved.iter().find(|name| *value == format!("{{{name}}}"));
                variable.map_or_else(|| Python.value(value), |name| Doc::Atom((*name).to_owned()))
            };
            arguments
                .push(Python.object(fields.iter().map(|(name, field)| (name.as_str(), value(field)))).after("data="));
        }
        None => {}
    }
    if !headers.is_empty() {
        let fields = headers.iter().map(|(name, value)| (name.as_str(), Doc::Atom(Python.filled(value, saved))));
        arguments.push(Python.object(fields).after("headers="));
    }
    let is_httpx = matches!(kind, PythonKind::FastApi | PythonKind::Starlette);
    if is_httpx && request.body.is_some() && !["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
        arguments.insert(0, Doc::Atom(Python.string(&request.method)));
        return Doc::List("client.request(".into(), arguments, ")");
    }
    Doc::List(format!("client.{}(", request.method.to_lowercase()), arguments, ")")
}

fn subscript(key: &str) -> String {
    format!("[{}]", Python.string(key))
}

fn equality(left: &str, value: &Value) -> String {
    let operator = if value.is_null() || value.is_boolean() { "is" } else { "==" };
    Python.lines(&Python.value(value).after(&format!("assert {left} {operator} ")), 1, "")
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
