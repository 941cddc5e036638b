//! `generate --api`, through real pytest, go and jest.

use serde_json::Value;

use crate::project::{Project, Ran, assert_has, assert_lacks, environment};
use crate::qa::equipped;
use crate::review::terminal::Terminal;
use crate::review::{will_edit, with_editor};
use crate::server::{Server, says};

const SHOP: &str = "from flask import Flask, request

ORDERS = []


def create_app(testing=False):
    app = Flask(__name__)

    @app.post('/orders')
    def order():
        if not request.form.get('item'):
            return {'error': 'no item'}, 400
        ORDERS.append({'id': len(ORDERS) + 1, 'item': request.form['item']})
        return ORDERS[-1], 201

    @app.get('/orders/<int:order_id>')
    def show(order_id):
        return ORDERS[order_id - 1]

    @app.post('/export')
    def export():
        with open('orders.txt', 'w') as file:
            file.write(str(ORDERS))
        return '', 204

    return app
";

const SHOP_SPECIFICATION: &str = "openapi: 3.1.0
paths:
  /orders:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {required: [item], properties: {item: {type: string, maxLength: 5, example: tea}}}
  /export: {post: {}}
";

fn apis() -> Project {
    equipped(Project::fixture("http_apis")).with("VIRTUAL_ENV", environment("frameworks"))
}

fn run_in(project: &Project, folder: &str, program: impl Into<std::path::PathBuf>, args: &[&str]) -> Ran {
    project.command(program).current_dir(project.root.join(folder)).args(args).output().unwrap().into()
}

fn pytest(project: &Project, folder: &str) -> Ran {
    run_in(project, folder, environment("frameworks").join("bin/pytest"), &["-q", "-p", "no:cacheprovider"])
}

#[test]
fn fastapi_is_searched_with_its_own_document_as_seeds_and_oracle() {
    let project = apis();
    let generate = || project.run(&["generate", "--api", "library", "--executions=1200", "--json"]).exits(0);
    let (module, tests) = (generate().module("library.main"), project.read("library/tests/test_api.py"));
    let bugs = module["suspected_bugs"].as_array().unwrap();
    assert_eq!((bugs.len(), &bugs[0]["line"]), (1, &Value::from(36)), "{bugs:?}");
    assert_has(&bugs[0].to_string(), "raises ZeroDivisionError");
    for part in [
        r#"client.get("/me", headers={"Authorization": f"Bearer {token}"})"#,
        "def test_get_me_without_credentials(",
        r#"{"title": "a" * 41}"#,
    ] {
        assert_has(&tests, part);
    }
    assert_lacks(&tests, "walnut");
    pytest(&project, "library").exits(0);
    for (bound, test) in [("max_length=41", "test_post_books_with_title_too_long"), ("max_length=39", "its_longest")] {
        project.replace("library/library/main.py", "max_length=40", bound);
        pytest(&project, "library").exits(1).prints(test).prints("1 failed");
        project.replace("library/library/main.py", bound, "max_length=40");
    }
}

#[test]
fn a_models_requests_to_go_meet_the_same_gates() {
    let reply = r#"Here: {"requests": [
        {"name": "with an odd title\"); panic(1) //", "method": "POST", "path": "/tasks", "json": {"title": "`\n{x}", "priority": 9}},
        {"name": "elsewhere", "method": "GET", "path": "/nowhere"}
    ]}"#;
    let (project, server) = (apis(), Server::new(vec![says(reply)]));
    let model = ["--model", "ollama:scripted", "--base-url", &server.url];
    let ran = project.run(&[&["generate", "--api", "tasks", "--json"], &model[..]].concat()).exits(0);
    assert_has(&server.prompts()[0], r#""needs":["a key in the header X-Key"]"#);
    assert_has(&ran.stdout, r#""proposed": 2"#);
    assert_lacks(&project.read("tasks/api_test.go"), "panic(1)");
}

#[test]
fn flask_is_held_to_its_specification_and_kept_from_writing() {
    let mine = "from shop import create_app


def test_an_order_is_stored(monkeypatch):
    monkeypatch.setattr('shop.ORDERS', [])
    response = create_app().test_client().post('/orders', data={'item': 'tea'})
    assert (response.status_code, response.json) == (201, {'id': 1, 'item': 'tea'})
";
    let project =
        Project::new(&[("shop.py", SHOP), ("test_mine.py", mine)]).with("VIRTUAL_ENV", environment("frameworks"));
    project.write("openapi.yaml", SHOP_SPECIFICATION);
    let before = project.users_files();
    let ran = (project.run(&["generate", "--api", "--dry-run", "--executions=500"]).exits(0))
        .prints("3 of 3 operations reached, from openapi.yaml")
        .prints("def test_post_order_without_item(")
        .prints("POST /orders item=aaaaaa is accepted with item too long")
        .prints("monkeypatch.chdir(tmp_path)");
    for part in ["def test_post_order_with_item_too_long(", "POST /export answers 500"] {
        assert_lacks(&ran.stdout, part);
    }
    assert_eq!(project.users_files(), before);
}

#[test]
fn go_is_held_to_its_specification_and_a_later_run_only_adds() {
    let project = apis();
    let generate = || project.run(&["generate", "--api", "tasks", "--yes"]).exits(0);
    let go_test = || run_in(&project, "tasks", "go", &["test", "-count=20", "-shuffle=on", "./..."]);
    project
        .write("tasks/openapi.yaml", format!("\u{feff}{}", project.read("tasks/openapi.yaml").replace('\n', "\r\n")));
    (generate().prints("tasks/openapi.yaml:7"))
        .prints("is accepted, though body.priority is past its bound of 5")
        .prints("DELETE /tasks needs a key in the header X-Key, which nobody gave")
        .prints("https://schemas.example.com/labels.json is remote and is not fetched");
    let first = project.read("tasks/api_test.go");
    assert_has(&first, "handler := NewHandler(NewStore())");
    assert_lacks(&first, r#""priority":6"#);
    generate().prints("unchanged since its tests were written");
    project.replace("tasks/server.go", "task.Priority > 6", "task.Priority > 5");
    assert_lacks(&generate().stdout, "past its bound");
    let second = project.read("tasks/api_test.go");
    assert_has(&second, first.split_once('\n').unwrap().1);
    assert_eq!(second.matches("name: ").count(), first.matches("name: ").count() + 1);
    go_test().exits(0);
    project.replace("tasks/server.go", "task.Priority > 5", "task.Priority > 6");
    go_test().exits(1).prints("with_priority_above_its_maximum");
}

#[test]
fn jest_gets_a_new_file_beside_a_persons_own() {
    let (project, mine) = (apis(), "it(\"is mine\", () => {});\n");
    project.write("notes/__tests__/app.api.test.js", mine);
    (project.run(&["generate", "--api", "notes/swagger.json", "notes"]).exits(0))
        .prints("GET /notes answers 200, but body.count is a string, not an integer");
    assert_eq!(project.read("notes/__tests__/app.api.test.js"), mine);
    assert_has(&project.read("notes/__tests__/app.api-generated.test.js"), "without text");
    project.replace("notes/src/app.js", "> 30", ">= 30");
    run_in(&project, "notes", project.root.join("node_modules/.bin/jest"), &[])
        .exits(1)
        .warns("with text at its longest");
    project.run(&["undo"]).exits(0);
    assert!(!project.root.join("notes/__tests__/app.api-generated.test.js").exists());
}

#[test]
fn what_cannot_be_tested_is_named() {
    let project = apis();
    let generate = |path: &str| project.run(&["generate", "--api", path]);
    project.replace("tasks/schemas.yaml", "#/Task", "#/Tusk");
    generate("tasks").exits(2).warns("tasks/schemas.yaml cannot be used: line 8: $ref #/Tusk points at nothing");
    project.write("notes/src/app.js", "const app = require('express')();\napp.listen(3000);\nmodule.exports = app;\n");
    generate("notes").exits(1).prints("it starts to listen as soon as it is imported");
    project.write("notes/package.json", "{");
    generate("notes").exits(2).warns("notes/package.json cannot be used");
    generate("tasks").exits(2).warns("tasks/schemas.yaml cannot be used");
    project.write("notes/src/app.js", "module.exports = 1;\n");
    generate("notes").exits(2).warns("found no HTTP application").warns("returns an http.Handler");
}

const BLOG: &str = "import os
from urllib.parse import urlencode

from flask import Flask, redirect, request

PARTNER_SECRET = 'Zx9/Qm4+Lp7'
FORM = '<title>Sign in</title><p>{}</p><form><input name=\"user\"></form>'


def create_app():
    app = Flask(__name__, instance_relative_config=True)
    os.makedirs(app.instance_path, exist_ok=True)
    app.add_url_rule('/home', endpoint='home')

    @app.route('/login', methods=['GET', 'POST'])
    def login():
        if request.method == 'GET':
            return FORM.format('')
        return redirect('/home') if request.form['user'].encode().hex() == '7a' else FORM.format('No such user.')

    @app.get('/partner')
    def partner():
        return redirect('/there?' + urlencode({'k': PARTNER_SECRET}))

    @app.get('/logout')
    def logout():
        return redirect('/login')

    return app
";

#[test]
fn pages_and_redirects_are_asserted_and_stay_verified_in_a_review() {
    let project = with_editor(Project::new(&[("blog.py", BLOG)]).with("VIRTUAL_ENV", environment("frameworks")));
    project.run(&["generate", "--api", "--executions=300", "--pending"]).exits(0).prints("operations reached");
    let mut terminal = Terminal::open(&project, &[]);
    let repeat = "def test_again():\\\n    assert create_app().test_client().get('/logout').status_code == 302";
    will_edit(&project, &format!("$a\\\n{repeat}"));
    terminal.sees("verified").press("e").sees("test_again (adds value)").press("d");
    terminal.sees("verified").press("v").sees("again: verified.").press("a").sees("Nothing is pending.");
    let tests = project.read("tests/test_api.py");
    for part in ["No such user.", r#"assert response.headers["Location"] == "/login""#] {
        assert_has(&tests, part);
    }
    assert_lacks(&tests, "Qm4");
}

#[test]
fn go_asserts_pages_and_redirects_too() {
    let routes =
        "package site\n\nimport \"net/http\"\n\nfunc Routes() http.Handler { return with(http.NewServeMux()) }\n";
    let go = "package site\n\nimport \"net/http\"\n\nfunc with(mux *http.ServeMux) *http.ServeMux {\n\t\
        mux.HandleFunc(\"/old\", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, \"/new\", 302) })\n\t\
        mux.HandleFunc(\"/new\", func(w http.ResponseWriter, r *http.Request) { w.Write([]byte(\"<h1>News</h1>\")) })\n\t\
        return mux\n}\n";
    let paths = "openapi: 3.0.0\npaths:\n  /old: {get: {}}\n  /new: {get: {}}\n";
    let project = equipped(Project::new(&[
        ("go/go.mod", "module example.com/site\n\ngo 1.19\n"),
        ("go/site.go", routes),
        ("go/pages.go", go),
        ("go/openapi.yaml", paths),
    ]));
    project.run(&["generate", "--api", "--pending"]).exits(0);
    let ran = project.run(&["sessions", "show"]).exits(0);
    Terminal::open(&project, &[]).sees("go/api_test.go").sees("✓ real assertion").press("v").sees("again: verified.");
    ran.prints(r#"goesTo:  "/new""#).prints(r#"says:    "News""#);
}
