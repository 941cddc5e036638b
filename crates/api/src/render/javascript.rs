//! Writes jest and vitest tests: a group for each operation, through one `send` that suits the framework.

use serde::Serialize;
use serde_json::{Value, json};
use testcraft_domain::camel_case;
use testcraft_render::js;
use testcraft_render::layout::Doc;

use super::literals::{js_template, js_text, js_value};
use super::{Purpose, distortion};
use crate::answer::Expected;
use crate::apps::JsEntry;
use crate::operation::Operation;
use crate::request::{Body, HttpRequest, Step};
use crate::selection::Test;

/// How the project writes its tests.
#[derive(Clone, Debug, Default, Serialize)]
pub struct JsSetting {
    /// What the test file imports the application's file as.
    pub specifier: String,
    pub is_vitest: bool,
    pub is_typescript: bool,
    pub has_supertest: bool,
}

pub(super) fn variables(entry: &JsEntry, setting: &JsSetting) -> Value {
    let imports = entry.is_module || setting.is_vitest || setting.is_typescript;
    let specifier = js::string(&setting.specifier);
    let loading = match (&entry.export, imports) {
        (Some(name), true) => format!("const {{ {name} }} = await import({specifier});"),
        (Some(name), false) => format!("const {{ {name} }} = require({specifier});"),
        (None, true) => format!("const {{ default: exported }} = await import({specifier});"),
        (None, false) => format!("const exported = require({specifier});"),
    };
    let (name, call) = (entry.export.as_deref().unwrap_or("exported"), if entry.is_factory { "()" } else { "" });
    json!({ "app": entry, "project": setting, "imports": imports, "loading": loading, "made": format!("{name}{call}") })
}

/// The tests of one operation.
pub(super) fn group(operation: &Operation, tests: &[Test], purpose: Purpose) -> String {
    let tests = tests.iter().map(|test| js::test(&test.case.title, true, &statements(test, purpose)));
    format!("\n{}", js::describe(&operation.heading(), tests))
}

fn statements(test: &Test, purpose: Purpose) -> Vec<Doc> {
    let (case, saved, is_probe) = (&test.case, test.case.saved(), purpose == Purpose::Probe);
    let awaited = |request| Doc::text("await ").then(send(request, &saved));
    let mut statements = Vec::from_iter(is_probe.then(|| Doc::text(format!("serving({});", test.number))));
    for Step { request, saves, .. } in &case.given {
        let Some((name, keys)) = saves else {
            statements.push(awaited(request).then(";"));
            continue;
        };
        let access = |key: &String| key.parse().map_or(js::property(key), |index: usize| format!("[{index}]"));
        let (name, path) = (camel_case(name), keys.iter().map(access).collect::<String>());
        statements.push(js::constant(&format!("{name}Answer"), awaited(request)));
        statements.push(js::constant(&name, format!("{name}Answer.body{path}")));
        statements.extend(is_probe.then(|| js::expect(name, "toBeDefined", [])));
    }
    statements.extend(case.given.first().map(|_| Doc::text("")));
    if is_probe {
        let start = Doc::text(format!("await record({}, () => ", test.number));
        statements.push(start.then(send(&case.request, &saved)).then(");"));
        return statements;
    }
    statements.push(js::constant("response", awaited(&case.request)));
    if purpose == Purpose::Distorted {
        let (status, body) = distortion(test);
        let body = js::string(&body);
        let wrong = format!("{{ status: {status}, body: parsed({body}), location: {body} }}");
        statements.push(format!("Object.assign(response, {wrong});").into());
    }
    statements.extend(["".into(), js::expect("response.status", "toBe", [test.status.to_string().into()])]);
    let (subject, matcher, expected) = match &test.body {
        Expected::Nothing => return statements,
        Expected::Whole(body) => ("response.body", "toEqual", js_value(body)),
        Expected::Part(part) => ("response.body", "toMatchObject", js_value(part)),
        Expected::Length(length) => ("response.body", "toHaveLength", length.to_string().into()),
        Expected::Text(text) => ("response.body", "toBe", js_text(text)),
        Expected::Words(words) => ("response.body", "toContain", js_text(words)),
        Expected::Location(location) => ("response.location", "toBe", js_text(location)),
    };
    statements.push(js::expect(subject, matcher, [expected]));
    statements
}

/// A call of the file's `send`.
fn send(request: &HttpRequest, saved: &[&str]) -> Doc {
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), js_template(value, saved)));
    let headers = (!request.headers.is_empty()).then(|| ("headers", js::object(headers)));
    let body = request.body.as_ref().map(|body| match body {
        Body::Json(value) => ("json", js_value(value)),
        Body::Form(_) => ("form", js_text(&body.encoded())),
    });
    let options = (headers.is_some() || body.is_some()).then(|| js::object(headers.into_iter().chain(body)));
    js::call("send", [js_text(&request.method), js_template(&request.target, saved)].into_iter().chain(options))
}
