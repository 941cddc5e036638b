//! jest or vitest: a group of tests for each operation, through one `send` that suits the framework.

use serde::Serialize;
use serde_json::{Value, json};
use testcraft_domain::camel_case;

use super::literals::{Doc, Syntax::JavaScript, is_js_name};
use super::{Purpose, distortion, index_in, is_probe};
use crate::answer::Expected;
use crate::apps::JsEntry;
use crate::judge::Test;
use crate::operation::Operation;
use crate::request::{Body, Request, Step};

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
    let specifier = JavaScript.string(&setting.specifier);
    let loading = match (&entry.export, imports) {
        (Some(name), true) => format!("const {{ {name} }} = await import({specifier});"),
        (Some(name), false) => format!("const {{ {name} }} = require({specifier});"),
        (None, true) => format!("const {{ default: exported }} = await import({specifier});"),
        (None, false) => format!("const exported = require({specifier});"),
    };
    let (name, call) = (entry.export.as_deref().unwrap_or("exported"), if entry.is_factory { "()" } else { "" });
    json!({ "app": entry, "project": setting, "imports": imports, "loading": loading, "made": format!("{name}{call}") })
}

pub(super) fn group(operation: &Operation, tests: &[Test], purpose: Purpose) -> String {
    let test = |test: &Test| {
        format!("  it({}, async () => {{\n{}  }});\n", JavaScript.string(&test.case.title), body(test, purpose))
    };
    let tests: Vec<String> = tests.iter().map(test).collect();
    format!("\ndescribe({}, () => {{\n{}}});\n", JavaScript.string(&operation.heading()), tests.join("\n"))
}

fn body(test: &Test, purpose: Purpose) -> String {
    let (case, saved) = (&test.case, test.case.saved());
    let statement = |prefix: &str, request: &Request| JavaScript.lines(&call(request, &saved).after(prefix), 2, ";");
    let step = |Step { request, saves, .. }: &Step| {
        let Some((name, keys)) = saves else { return statement("await ", request) };
        let access = |key: &String| match index_in(key) {
            Some(index) => format!("[{index}]"),
            None if is_js_name(key) => format!(".{key}"),
            None => format!("[{}]", JavaScript.string(key)),
        };
        let (name, keys) = (camel_case(name), keys.iter().map(access).collect::<String>());
        let check = if is_probe(purpose) { format!("    expect({name}).toBeDefined();\n") } else { String::new() };
        statement(&format!("const {name}Answer = await "), request)
            + &format!("    const {name} = {name}Answer.body{keys};\n{check}")
    };
    let mut text: String = case.given.iter().map(step).chain(case.given.first().map(|_| "\n".into())).collect();
    if is_probe(purpose) {
        return format!("    serving({});\n{text}", test.number)
            + &JavaScript.lines(
                &call(&case.request, &saved).after(&format!("await record({}, () => ", test.number)),
                2,
                ");",
            );
    }
    text += &statement("const response = await ", &case.request);
    if purpose == Purpose::Distorted {
        let (status, body) = distortion(test);
        let body = JavaScript.string(&body);
        text +=
            &format!("    Object.assign(response, {{ status: {status}, body: parsed({body}), location: {body} }});\n");
    }
    text += &format!("\n    expect(response.status).toBe({});\n", test.status);
    let (matcher, value) = match &test.body {
        Expected::Nothing => return text,
        Expected::Whole(body) => ("toEqual", body.clone()),
        Expected::Part(part) => ("toMatchObject", part.clone()),
        Expected::Length(length) => ("toHaveLength", json!(length)),
        Expected::Text(body) | Expected::Location(body) => ("toBe", json!(body)),
        Expected::Words(words) => ("toContain", json!(words)),
    };
    let part = if matches!(test.body, Expected::Location(_)) { "location" } else { "body" };
    text + &JavaScript.lines(
        &Doc::List(format!("expect(response.{part}).{matcher}("), vec![JavaScript.value(&value)], ")"),
        2,
        ";",
    )
}

fn call(request: &Request, saved: &[&str]) -> Doc {
    let headers =
        request.headers.iter().map(|(name, value)| (name.as_str(), Doc::Atom(JavaScript.filled(value, saved))));
    let headers = (!request.headers.is_empty()).then(|| ("headers", JavaScript.object(headers)));
    let body = request.body.as_ref().map(|body| match body {
        Body::Json(value) => ("json", JavaScript.value(value)),
        Body::Form(_) => ("form", Doc::Atom(JavaScript.text(&body.encoded()))),
    });
    let options = (headers.is_some() || body.is_some()).then(|| JavaScript.object(headers.into_iter().chain(body)));
    let address = [JavaScript.string(&request.method), JavaScript.filled(&request.target, saved)];
    Doc::List("send(".into(), address.into_iter().map(Doc::Atom).chain(options).collect(), ")")
}
