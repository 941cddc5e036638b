//! `map`, and what `feature check` makes of the same project.

use serde_json::{Value, json};

use crate::project::{Project, assert_lacks};

const SERVER: &str = r#"from fastapi import FastAPI
from pydantic import BaseModel

from shop import store

open("ran", "w").close()
app = FastAPI()


class Note(BaseModel):
    text: str


@app.post("/api/notes")
def add(note: Note):
    store.add(note.text)
"#;
const PAGE: &str = r#"import { save } from "@/api";

export function Page() {
  return <button onClick={() => save("hello")} />;
}
"#;
const CLIENT: &str = r#"export const save = (text: string) =>
  fetch("/api/notes", { method: "POST", body: JSON.stringify({ text }) });
"#;

fn shop() -> Project {
    Project::new(&[
        (".gitignore", "built/\n"),
        ("requirements.txt", "fastapi\n"),
        ("migrations/001.sql", "CREATE TABLE notes (id integer PRIMARY KEY, text text NOT NULL);\n"),
        ("shop/__init__.py", ""),
        ("shop/server.py", SERVER),
        ("shop/store.py", "def add(text):\n    db.execute('INSERT INTO notes (text) VALUES (?)', [text])\n"),
        ("shop/plugins.py", "import shop.gone\n__import__(name)\n"),
        ("web/tsconfig.json", r#"{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }"#),
        ("web/src/Page.tsx", PAGE),
        ("web/src/api.ts", CLIENT),
        ("built/bundle.js", "require('../web/src/api');\n"),
    ])
}

fn check(project: &Project, files: Value, arguments: &[&str]) -> crate::project::Ran {
    project.write(
        "../plan.json",
        json!({ "version": 1, "tasks": [{ "id": "a", "title": "A", "files": files }] }).to_string(),
    );
    project.run(&[&["feature", "check", "../plan.json"], arguments].concat())
}

#[test]
fn it_follows_a_request_from_the_page_to_the_table_and_runs_nothing() {
    let project = shop();
    let before = project.tree();
    let map = project.run(&["map", "--json"]).exits(0).json();
    let imports = json!({
        "shop/__init__.py": [],
        "shop/plugins.py": [],
        "shop/server.py": ["shop/store.py"],
        "shop/store.py": [],
        "web/src/Page.tsx": ["web/src/api.ts"],
        "web/src/api.ts": [],
    });
    assert_eq!(map["imports"], imports);
    assert_eq!(map["endpoints"][0]["callers"], json!([{ "file": "web/src/api.ts", "line": 2 }]));
    assert_eq!(map["endpoints"][0]["body"]["fields"], json!([{ "name": "text", "type": "string", "required": true }]));
    assert_eq!(map["tables"][0]["queries"], json!([{ "file": "shop/store.py", "line": 2 }]));
    assert_eq!(
        map["unknown"][0],
        json!({ "file": "shop/plugins.py", "line": 2, "kind": "import", "reason": "the module's name is computed" })
    );
    (project.run(&["map"]).exits(0))
        .prints("2 JS/TS files · 4 Python files · 2 imports between them")
        .prints("POST   /api/notes   shop/server.py:14   1 caller\n")
        .prints("notes   migrations/001.sql:1   2 columns   1 query\n")
        .prints("Page   web/src/Page.tsx:3   0 uses\n")
        .prints("shop/plugins.py:1   no module shop.gone\n");
    assert_eq!(project.tree(), before);
}

#[test]
fn names_stay_text_in_the_diagram_and_the_terminal() {
    let project = shop();
    project.write("web/say \"<b>\".js", "bus.emit('a\"] --> x[\u{1b}[2J');\n");
    let diagram = project.run(&["map", "--mermaid"]).exits(0).prints("flowchart LR\n");
    let diagram = diagram
        .prints(r#"["web/say #34;#60;b#62;#34;.js"]"#)
        .prints(r#"(["POST /api/notes"])"#)
        .prints("-. queries .->");
    assert_lacks(&diagram.stdout, "--> x");
    assert_lacks(&project.run(&["map"]).exits(0).stdout, "\u{1b}");
    project.run(&["map", "--mermaid", "--json"]).exits(2);
}

#[test]
fn a_large_project_is_shortened_unless_all_is_asked_for() {
    let project = Project::new(&[("core/base.py", "")]);
    for number in 0..450 {
        project.write(&format!("parts/p{number}.py"), "import core.base\n__import__(name)\n");
    }
    project.run(&["map"]).exits(0).prints("and 430 more, which --all lists");
    project.run(&["map", "--all"]).exits(0).prints("parts/p99.py:2");
    project.run(&["map", "--mermaid"]).exits(0).prints("n0[\"core/\"]\n  n1[\"parts/\"]\n  n1 --> n0\n");
    project.run(&["map", "--mermaid", "--all"]).exits(0).prints("parts/p99.py");
    Project::new(&[]).run(&["map"]).exits(0).prints("There is no Python");
}

#[test]
fn a_plan_that_breaks_another_layer_is_blocked_with_both_sides_shown() {
    let project = shop();
    let before = project.tree();
    let edit = json!({ "path": "shop/server.py", "operation": "insert_after", "anchor": "text: str", "content": "    title: str" });
    (check(&project, json!({ "modify": [edit] }), &[]).exits(1))
        .prints("POST /api/notes requires title, which the request does not send")
        .prints("web/src/api.ts:2: fetch(")
        .prints("shop/server.py:15: @app.post(\"/api/notes\")");
    project.run(&["feature", "apply", "--yes", "../plan.json"]).exits(1);
    assert_eq!(project.tree(), before);
}

#[test]
fn a_plan_is_not_blamed_for_old_problems_or_for_ignored_files() {
    let file = json!({ "path": "web/start.js", "content": "require('../built/bundle');\n" });
    let report = check(&shop(), json!({ "create": [file] }), &["--json"]).exits(0).json();
    assert_eq!(report["findings"], json!([]));
    let old =
        json!([{ "path": "shop/plugins.py", "line": 1, "message": "it imports shop.gone, which does not exist" }]);
    assert_eq!(report["already_broken"], old);
}
