//! Snapshots of the test files that are written, in each language.

use serde_json::json;
use testcraft_domain::{RepoPath, Secrets};

use super::read_with;
use crate::{Case, Harness, JsSetting, Plan, Purpose, Recording, go_apps, js_app, select_cases};

const SPECIFICATION: &str = r#"openapi: 3.1.0
paths:
  /pets:
    post:
      requestBody:
        content:
          application/json:
            schema:
              required: [name]
              properties:
                name: {type: string, maxLength: 30, example: "Rex \"the\" café dog"}
                home-town: {example: {street: 12 Long Acre Lane, floors: [1, 2], lift: false, gate: null}}
  /pets/{pet_id}:
    get:
      parameters: [{name: X-Shop, in: header, required: true, example: north}]
  /login:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded: {schema: {properties: {email: {}}}}
  /about: {get: {}}
  /health: {get: {}}
"#;

/// What a small pet shop answers, in two runs.
fn record(cases: &[Case]) -> Recording {
    let mut recording = Recording::default();
    for (run, (number, case)) in (0..2).flat_map(|run| cases.iter().enumerate().map(move |case| (run, case))) {
        let owner = json!({ "name": "Ada Lovelace", "address": "12 Long Acre Lane, London", "is_member": true });
        let (status, text) = match (case.request.target.as_str(), case.title.as_str()) {
            ("/pets", "valid" | "with every option" | "with name at its longest") => {
                (201, json!({ "id": run, "name": "Rex", "tags": [{ "kind": "dog" }] }).to_string())
            }
            ("/pets", _) => (422, "bad pet".into()),
            ("/pets/1" | "/pets/987654", _) => (404, "[1, 2, 3, 1700000000]".into()),
            ("/login", _) => (302, String::new()),
            ("/about", _) => (200, "<h1>Ada's pets</h1>".into()),
            ("/health", _) => (200, "null".into()),
            _ => (200, json!({ "owner": owner, "toys": ["ball", "rope"], "vet": null }).to_string()),
        };
        let media_type = if text.starts_with('<') { "text/html" } else { "application/json" };
        let answer =
            json!({ "number": number, "status": status, "text": text, "media_type": media_type, "location": "/home" });
        recording.read(&answer.to_string());
    }
    recording
}

/// The whole file, and the first test that has steps as a probe and with a distorted answer.
fn written(harness: &Harness) -> String {
    let mut plan = Plan::new(read_with(SPECIFICATION, &[]).unwrap());
    plan.learn(&plan.first_requests(), &record(&plan.first_requests()));
    let cases = plan.cases(true).0;
    let tests = select_cases(&plan.api, &cases, &record(&cases), &Secrets::default()).tests;
    let with_steps = tests.iter().position(|test| !test.case.given.is_empty()).unwrap();
    let one = |purpose| harness.tests(&plan.api, &tests[with_steps..=with_steps], purpose);
    harness.file(&plan.api, &tests, Purpose::Tests).unwrap() + &one(Purpose::Probe) + &one(Purpose::Distorted)
}

#[test]
fn go() {
    let source = "package shop\nfunc Routes() http.Handler {\n\treturn http.NewServeMux()\n}\n";
    let app = go_apps(&[(RepoPath::new("shop.go").unwrap(), source.into())]).remove(0);
    insta::assert_snapshot!(written(&Harness::new(app.entry, None)));
}

#[test]
fn express_in_typescript() {
    let source = "import express from 'express'\nexport const app = express()\n";
    let mut harness = Harness::new(js_app(&RepoPath::new("app.ts").unwrap(), source).unwrap().entry, None);
    harness.js = JsSetting { specifier: "./app".into(), is_vitest: true, is_typescript: true, has_supertest: true };
    insta::assert_snapshot!(written(&harness));
}
