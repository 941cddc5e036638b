//! The format, its refusals, and text that must stay text.

use std::fs;

use serde_json::{Value, json};

use super::{apply, plan, shell, specification, with_node, with_python};
use crate::postgres::Postgres;
use crate::project::{Project, checkout};

const HOSTILE: &str =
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
fn what_cannot_be_planned_is_refused_with_its_place() {
    let project = Project::fixture("fastapi_app");
    let before = project.tree();
    for (parts, message) in [
        ("resource: {}", "unknown field `resource`"),
        ("resources: {project: {fields: {a: text}}}", "the table projects exists already"),
        ("resources: {note: {fields: {a: {references: people}}}}", "notes.a refers to people"),
        ("resources: {note: {fields: {class: text}}}", "`class` is reserved"),
        ("tables: {a: {columns: {b: {references: b}}}, b: {columns: {a: {references: a}}}}", "in a circle"),
        (
            "api: {a: {endpoints: {b: {path: /api/projects}}}}",
            "GET /api/projects exists already, at app/routers/projects.py",
        ),
        ("api: {reports: {endpoints: {b: {path: /b}}}}", "app/routers/reports.py cannot be created"),
        ("api: {a: {endpoints: {b: {path: /b, response: Missing}}}}", "the type Missing is not among"),
        ("api: {a: {endpoints: {b: {path: /b, middleware: [guard]}}}}", "the middleware \"guard\" is not"),
        ("middleware: {a: {applies_to: [/api/none]}}", "no endpoint under /api/none"),
        ("components: {A: {}}", "renders a React application"),
        ("edits: [{path: ../x, operation: append, content: x}]", "not a path inside the repository"),
    ] {
        assert_eq!(plan(&project, "bad.yaml", &format!("name: x\n{parts}"), &[]).exits(2).warns(message).stdout, "");
    }
    assert_eq!(project.tree(), before);
    plan(&Project::fixture("shop"), "tasks.yaml", &specification("tasks.yaml"), &[])
        .exits(2)
        .warns("no Fastify or FastAPI");
}

#[test]
fn files_as_windows_saves_them_give_the_same_plan() {
    let (project, text) = (Project::fixture("fastapi_app"), specification("tasks.yaml"));
    let clean = plan(&project, "tasks.yaml", &text, &[]).exits(0).stdout;
    for path in ["app/main.py", "app/database.py", "app/models/__init__.py", "tests/conftest.py"] {
        project.write(path, format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")));
    }
    assert_eq!(
        plan(&project, "tasks.yaml", &format!("\u{feff}{}", text.replace('\n', "\r\n")), &[]).exits(0).stdout,
        clean
    );
}

/// Its names are keywords of SQL, all its text tries to be code, and one endpoint has no body.
fn hostile() -> String {
    let fields = json!({
        "select": { "default": HOSTILE, "description": HOSTILE },
        "group": { "values": [HOSTILE, "plain"], "default": "plain" },
    });
    let order = json!({ "table": "order", "description": HOSTILE, "fields": fields, "page": false });
    let endpoint = json!({ "path": "/later", "description": HOSTILE, "errors": { "404": HOSTILE } });
    let api =
        json!({ "later": { "description": HOSTILE, "endpoints": { "later": endpoint }, "tests": { HOSTILE: null } } });
    json!({ "name": HOSTILE, "description": HOSTILE, "resources": { "order": order }, "api": api }).to_string()
}

#[test]
fn text_stays_text_in_python_and_sqlite() {
    let project = with_python(Project::fixture("fastapi_app"));
    shell(&project, "python3 -m alembic upgrade head");
    plan(&project, "hostile.json", &hostile(), &[]).exits(0);
    apply(&project).exits(0).prints("Not verified: there is work left");

    let script = "import sqlite3; db = sqlite3.connect('tracker.db'); db.execute('select * from projects')\n\
        print(db.execute('insert into \"order\" default values returning \"select\"').fetchone()[0])";
    project.write("read.py", script);
    assert_eq!(shell(&project, "python3 read.py").stdout.trim(), HOSTILE);
    assert!(!project.root.join("hacked").exists());
}

#[test]
fn text_stays_text_in_javascript_and_postgresql() {
    let server = Postgres::start();
    let database = server.database("shop");
    let project = with_node(super::layouts::commonjs(), &database);
    shell(&project, "npx --no-install knex migrate:latest");
    plan(&project, "hostile.json", &hostile(), &[]).exits(0);
    apply(&project).exits(0).prints("Not verified: there is work left");

    let stored = server
        .query(&database, "with own as (insert into \"order\" default values returning *) select \"select\" from own");
    assert_eq!(stored.trim(), HOSTILE);
    assert_eq!(server.query(&database, "select count(*) from projects").trim(), "0");
    assert!(!project.root.join("hacked").exists());
}
