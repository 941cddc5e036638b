//! Bad plans are refused before any write, with the task's name.

use serde_json::{Value, json};

use super::{apply, plan, running};
use crate::project::{Project, Ran, checkout, environment};

const MAIN: &str = "import os\n# routes\nx = 1\nx = 1\n";

/// A sound first task, which must not run, and the given fields as the task `bad`.
#[track_caller]
fn refused(project: &Project, mut fields: Value, reason: &str) {
    let before = project.tree();
    (fields["id"], fields["title"]) = ("bad".into(), "Bad".into());
    let mut first = running("first", "touch ran");
    first["files"] = json!({ "create": [{ "path": "new.py", "content": "" }] });
    let file = plan(project, json!([first, fields]));
    for command in [&["feature", "check", file][..], &["feature", "apply", "--yes", file]] {
        project.run(command).exits(2).warns("task bad: ").warns(reason);
    }
    assert_eq!(project.tree(), before);
}

#[test]
fn edits_that_cannot_be_made_are_refused() {
    let project = Project::new(&[("app/main.py", MAIN)]);
    project.write("logo.png", b"\xff\xfe");
    let edit = |path: &str, anchor: Value| json!({ "files": { "modify": [{ "path": path, "operation": "insert_after", "anchor": anchor, "content": "y" }] } });
    let create = |path: &str| json!({ "files": { "create": [{ "path": path, "content": "" }] } });
    refused(&project, edit("app/main.py", "# nowhere".into()), "the anchor \"# nowhere\" is not in app/main.py");
    refused(&project, edit("app/main.py", "x = 1".into()), "ambiguous: app/main.py has it on lines 3, 4");
    refused(&project, edit("app/main.py", Value::Null), "has no anchor");
    refused(&project, edit("app/gone.py", "x".into()), "does not exist");
    refused(&project, edit("logo.png", "x".into()), "not UTF-8");
    refused(&project, create("app/main.py"), "already exists");
    refused(&project, create("new.py"), "already exists");
    refused(&project, create("app"), "app cannot be a file");
    refused(&project, create("app/main.py/x.py"), "cannot be a file");
    refused(&project, create("new.py/x.py"), "cannot both be files");
    refused(&project, json!({ "files": { "delete": ["gone.py"] } }), "does not exist");
}

#[test]
fn paths_that_escape_are_refused() {
    let project = Project::new(&[("app/main.py", MAIN)]);
    let outside = project.outside("elsewhere");
    std::os::unix::fs::symlink(&outside, project.root.join("link")).unwrap();
    let create = |path: &str| json!({ "files": { "create": [{ "path": path, "content": "" }] } });
    refused(&project, create("app/../../x.py"), "not a path inside the repository");
    refused(&project, create(&outside.join("x.py").display().to_string()), "not a path inside the repository");
    refused(&project, create("link/x.py"), "link is a symbolic link");
    refused(&project, create(".git/hooks/pre-commit"), "belongs to git or to testcraft");
    refused(&project, json!({ "files": { "delete": [".testcraft/sessions.db"] } }), "belongs to git or to testcraft");
    refused(&project, json!({ "commands": [{ "command": "true", "working_directory": ".." }] }), "not a path inside");
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn a_plan_that_is_not_well_formed_is_refused() {
    let project = Project::new(&[]);
    refused(&project, json!({ "dependencies": [{ "task_id": "nobody" }] }), "depends on nobody, which is unknown");
    refused(&project, json!({ "dependencies": [{ "task_id": "bad" }] }), "cycle: bad -> bad");
    refused(&project, json!({ "comands": [] }), "unknown field `comands`");
    refused(&project, json!({ "commands": [{ "command": "true", "retry": 1 }] }), "unknown field `retry`");
    refused(&project, json!({ "category": "magic" }), "unknown variant `magic`");
    refused(&project, json!({ "commands": [{ "command": "true", "expected_output": "(" }] }), "no regular expression");
    let needs = |id: &str, other: &str| json!({ "id": id, "title": "", "dependencies": [{ "task_id": other }] });
    apply(&project, json!([needs("a", "b"), needs("b", "c"), needs("c", "b")]))
        .exits(2)
        .warns("task b: its dependencies form a cycle: b -> c -> b");
    apply(&project, json!([running("a", "true"), running("a", "true")])).exits(2).warns("task a: its id is repeated");
    for (text, reason) in [
        ("", "it is empty"),
        ("```yaml\nversion: 1\n```\n", "Markdown fence"),
        ("version: one\n", "version: expected a whole number"),
        ("version:\u{a0}1\n", "line 1 has a no-break space"),
        ("version: 1\ntasks:\n  - id: a\n    title:\n", "title: it has no value"),
        ("{\"version\": 1, \"tasks\": [", "line 1"),
        ("version: 2\nsteps: []\n", "its version is 2"),
        ("version: 1\ntasks:\n  - id: a\n    title: A\n    file: {}\n", "task a: "),
        ("version: 1\ntasks:\n  - id: a\n", "task a: missing field `title`"),
        (&"[".repeat(100_000), "the plan cannot be used"),
        (&" ".repeat(17 << 20), "larger than the limit of 16 MB"),
    ] {
        project.write("../plan.yaml", text);
        project.run(&["feature", "apply", "--yes", "../plan.yaml"]).exits(2).warns(reason);
    }
    assert!(project.tree().is_empty());
}

#[test]
fn the_published_schema_is_current_and_tells_good_plans_from_bad() {
    let (project, published) = (Project::fixture("migrated"), checkout().join("docs/feature-plan.schema.json"));
    let schema = project.run(&["feature", "check", "--schema"]).exits(0).stdout;
    assert_eq!(schema, std::fs::read_to_string(&published).unwrap());
    let plan = testcraft_feature::Plan::read(&project.read("plan.yaml")).unwrap();
    let mut plan = serde_json::to_value(plan).unwrap();
    let validate = |plan: &Value| -> Ran {
        project.write("plan.json", plan.to_string());
        let mut python = project.command(environment("default").join("bin/python"));
        python.args(["-m", "jsonschema", "-i", "plan.json"]).arg(&published).output().unwrap().into()
    };
    validate(&plan).exits(0);
    plan["tasks"][0]["files"]["rename"] = json!([]);
    validate(&plan).exits(1).warns("'rename' was unexpected");
}

#[test]
fn a_plan_whose_parts_do_not_meet_is_not_begun() {
    let project = Project::new(&[("app/__init__.py", ""), ("app/main.py", MAIN)]);
    let (before, mut task) = (project.tree(), running("a", "touch ran"));
    task["files"] = json!({ "create": [{ "path": "app/new.py", "content": "from app.main import missing\n" }] });
    apply(&project, json!([task])).exits(1).prints("blocker   task a: app/new.py:1: ").prints("The plan is blocked");
    assert_eq!(project.tree(), before);
}
