//! The format, its refusals, and text that must stay text.

use std::fs;

use serde_json::{Value, json};

use super::{apply, plan, shell, with_node};
use crate::postgres::Postgres;
use crate::project::{Project, checkout};

pub(super) const HOSTILE: &str =
    "it's \"\"\" */ `${x}` {{ 7 * 7 }} </p> \\ é? :a %s'); DROP TABLE projects; -- $(touch hacked)\nnext";

#[test]
fn the_published_schema_is_current_and_takes_the_examples() {
    let project = Project::new(&[]);
    let path = checkout().join("docs/feature-spec.schema.json");
    let published: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    assert_eq!(project.run(&["feature", "plan", "--schema"]).exits(0).json(), published);

    let fields = json!({ "title": "string?", "done": { "type": "boolean", "default": false }, "body": null });
    project.write("good.json", json!({ "name": "Notes", "resources": { "note": { "fields": fields } } }).to_string());
    project.write(
        "bad.json",
        json!({ "name": "Notes", "tables": { "a": { "columns": { "b": { "uniq": true } } } } }).to_string(),
    );
    project.write("schema.json", published.to_string());
    let verdicts = "import json, jsonschema; v = jsonschema.Draft202012Validator(json.load(open('schema.json'))); \
        print([v.is_valid(json.load(open(name))) for name in ('good.json', 'bad.json')])";
    shell(&project, &format!("\"$VIRTUAL_ENV/bin/python\" -c \"{verdicts}\"")).prints("[True, False]");
}

#[test]
fn a_refusal_at_any_stage_prints_no_plan_and_writes_nothing() {
    let project = Project::fixture("fastapi_app");
    let before = project.tree();
    for (parts, message) in [
        ("resource: {}", "unknown field `resource`"),
        ("api: {reports: {endpoints: {b: {path: /b}}}}", "app/routers/reports.py cannot be created"),
        ("components: {A: {}}", "renders a React application"),
    ] {
        assert_eq!(plan(&project, "bad.yaml", &format!("name: x\n{parts}"), &[]).exits(2).warns(message).stdout, "");
    }
    assert_eq!(project.tree(), before);
}

/// Its names are keywords of SQL, all its text tries to be code, and one endpoint has no body.
pub(super) fn hostile() -> Value {
    let fields = json!({
        "select": { "default": HOSTILE, "description": HOSTILE },
        "group": { "values": [HOSTILE, "plain"], "default": "plain" },
    });
    let order = json!({ "table": "order", "description": HOSTILE, "fields": fields, "page": false });
    let endpoint = json!({ "path": "/later", "description": HOSTILE, "errors": { "404": HOSTILE } });
    let api =
        json!({ "later": { "description": HOSTILE, "endpoints": { "later": endpoint }, "tests": { HOSTILE: null } } });
    json!({ "name": HOSTILE, "description": HOSTILE, "resources": { "order": order }, "api": api })
}

#[test]
fn text_stays_text_in_javascript_and_postgresql() {
    let server = Postgres::start();
    let database = server.database("shop");
    let project = with_node(super::layouts::commonjs(), &database);
    shell(&project, "npx --no-install knex migrate:latest");
    plan(&project, "hostile.json", &hostile().to_string(), &[]).exits(0);
    apply(&project).exits(0).prints("Not verified: there is work left");

    let stored = server
        .query(&database, "with own as (insert into \"order\" default values returning *) select \"select\" from own");
    assert_eq!(stored.trim(), HOSTILE);
    assert_eq!(server.query(&database, "select count(*) from projects").trim(), "0");
    assert!(!project.root.join("hacked").exists());
}
