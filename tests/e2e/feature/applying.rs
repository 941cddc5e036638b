//! Plans that run: their edits, commands, checks and repairs, and who must agree.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{apply, files, plan, running};
use crate::project::{Project, Ran, assert_has, assert_lacks, environment};

fn checking(checks: Value) -> Value {
    json!([{
        "id": "a", "title": "Check",
        "files": { "create": [{ "path": "new.py", "content": "def total():\n    pass\n" }] },
        "validation": { "postconditions": checks },
    }])
}

/// Types `answers` at a terminal.
fn at_a_terminal(project: &Project, args: &[&str], answers: &str) -> Ran {
    let script = "import os, pty, subprocess, sys\nours, theirs = pty.openpty()\nos.write(ours, sys.argv[1].encode())\n\
        child = subprocess.Popen(sys.argv[2:], stdin=theirs, stderr=theirs)\nos.close(theirs)\n\
        try:\n    while text := os.read(ours, 4096):\n        os.write(2, text)\nexcept OSError:\n    pass\nsys.exit(child.wait())";
    let mut python = project.command(environment("default").join("bin/python"));
    python.args(["-c", script, answers]).arg(project.testcraft(&[]).get_program()).args(args).output().unwrap().into()
}

#[test]
fn the_smallest_plan_runs_in_dependency_order_and_is_undone_with_its_bytecode() {
    let project = Project::new(&[("app/main.py", "\u{feff}a = 1\r\n# routes\r\nb = 2"), ("old.py", "")]);
    let before = files(&project);
    let tasks = json!([{
        "id": "b", "title": "Register the route", "dependencies": [{ "task_id": "a" }],
        "files": {
            "create": [{ "path": "app/x.py", "content": "é = 1\n" }], "delete": ["old.py"],
            "modify": [{ "path": "app/main.py", "operation": "insert_after", "anchor": "routes", "content": "c = 3\nd = 4" }],
        },
        "commands": [{ "command": "python3 -m compileall -q app", "expected_exit_code": 0 }],
    }, { "id": "a", "title": "Nothing yet" }]);
    let checked = project.run(&["feature", "check", "--json", plan(&project, tasks.clone())]).exits(0).json();
    assert_eq!((&checked["tasks"][0]["id"], &checked["findings"]), (&json!("a"), &json!([])));
    assert!(!project.root.join(".testcraft").exists());

    let ran = apply(&project, tasks).exits(0).warns("+c = 3").warns("run `python3 -m compileall -q app`");
    ran.prints("Applied 2 tasks as session 1").prints("Not verified").prints("app/__pycache__/x.");
    assert_eq!(project.read("app/main.py"), "\u{feff}a = 1\r\n# routes\r\nc = 3\r\nd = 4\r\nb = 2");
    assert_eq!((project.read("app/x.py").as_str(), project.root.join("old.py").exists()), ("é = 1\n", false));
    project.run(&["undo"]).exits(0).prints("the files are as they were");
    assert_eq!(files(&project), before);
}

#[test]
fn a_plan_that_nobody_answers_for_is_pending() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let mut task = running("a", "echo ran >> log");
    task["files"] = json!({ "modify": [{ "path": "a.txt", "operation": "append", "content": "b" }] });
    let (file, before) = (plan(&project, json!([task])), project.tree());
    project.run(&["feature", "apply", "--yes", "--dry-run", file]).exits(0).prints("+b").prints("echo ran >> log");
    at_a_terminal(&project, &["feature", "apply", file], "n\n").exits(1).warns("+b").warns("Apply this plan?");
    assert_eq!(project.tree(), before);

    for args in [&["feature", "apply", file][..], &["feature", "apply", file], &["resume"]] {
        project.run(args).exits(1).prints("echo ran >> log").prints("testcraft resume 1 --yes");
    }
    assert_eq!(project.users_files(), before);
    project.write("a.txt", "edited\n");
    let resumed = project.run(&["resume", "--yes", "--json"]).exits(0).json();
    assert_eq!((&resumed["outcome"], &resumed["feature"]["changed_by_commands"]), (&json!("applied"), &json!(["log"])));
    assert_eq!([project.read("a.txt"), project.read("log")], ["edited\nb\n", "ran\n"]);

    project.run(&["feature", "apply", file]).exits(1);
    project.run(&["undo", "2"]).exits(0);
    project.run(&["resume", "--yes"]).exits(1).warns("nothing to resume");
    at_a_terminal(&project, &["feature", "apply", file], "y\n").exits(0);
    assert_eq!(project.read("log"), "ran\nran\n");
}

#[test]
fn a_command_gets_its_folder_its_environment_and_its_retries() {
    let project = Project::new(&[("my app/keep", "")]);
    let text = "$(touch hacked); 'it' \"is\" text";
    let tasks = json!([{
        "id": "a", "title": "Run",
        "files": { "create": [{ "path": "my app/run", "content": "#!/bin/sh\nprintf %s \"$NAME\" > name; echo done >&2; exit 3\n", "executable": true }] },
        "commands": [
            { "command": "./run", "working_directory": "my app", "environment": { "NAME": text },
              "expected_exit_code": 3, "expected_output": "^done$", "expected_files": ["my app/name"] },
            { "command": "echo . >> tries; test $(wc -l < tries) = 3", "retries": 5, "retry_delay_ms": 1 },
            { "command": "exit 4", "continue_on_error": true },
        ],
    }, {
        "id": "b", "title": "Edit what a command made",
        "files": { "modify": [{ "path": "my app/name", "operation": "replace", "search": "text", "replace": "$1" }] },
    }]);
    apply(&project, tasks).exits(0).prints("warning   task a: `exit 4` exited with 4");
    assert_eq!([project.read("my app/name"), project.read("tries")], [text.replace("text", "$1"), ".\n.\n.\n".into()]);
    assert_eq!(project.root.join("my app/run").metadata().unwrap().mode() & 0o100, 0o100);
    assert!(!project.root.join("my app/hacked").exists());
}

#[test]
fn a_command_that_hangs_or_cannot_start_fails_and_shows_no_secret() {
    let project = Project::new(&[]).with("SHOP_API_KEY", "zebra-91x-77");
    for (command, reason) in [
        (json!({ "command": "touch early; sleep 600", "timeout_ms": 100 }), "ran out of its 100 ms"),
        (json!({ "command": "true", "working_directory": "nowhere" }), "there is no folder nowhere"),
        (json!({ "command": "echo key $SHOP_API_KEY; false" }), "| key [REDACTED]"),
    ] {
        apply(&project, json!([{ "id": "a", "title": "", "commands": [command] }])).exits(1).prints(reason);
        assert!(project.users_files().is_empty());
    }
    assert_lacks(&String::from_utf8_lossy(&project.tree()[".testcraft/sessions.db"].clone().unwrap()), "zebra-91x");
}

#[test]
fn the_exit_status_and_the_report_follow_the_checks() {
    let holds = json!({ "check": { "file": { "path": "new.py", "matches": "^def \\w+" } } });
    for (severity, status, is_kept) in [("blocker", 1, false), ("critical", 1, true), ("warning", 0, true)] {
        let project = Project::new(&[]);
        let fails = json!({ "check": { "file": { "path": "new.py", "contains": "class" } }, "severity": severity, "error_message": "No class" });
        apply(&project, checking(json!([holds, fails])))
            .exits(status)
            .prints("No class")
            .prints("new.py lacks that text");
        assert_eq!(project.root.join("new.py").exists(), is_kept);
        assert_eq!(project.run(&["sessions", "--json"]).json()["sessions"][0]["standing"], "unverified");
    }
    let mut unwritten = checking(json!([holds]));
    unwritten[0]["work_left"] = json!([{ "path": "new.py", "description": "the body of total" }]);
    apply(&Project::new(&[]), unwritten).exits(0).prints("new.py   the body of total").prints("Not verified");
    let exports = |name: &str| checking(json!([{ "check": { "export": { "path": "new.py", "name": name } } }]));
    apply(&Project::new(&[]), exports("total")).exits(0).prints("Verified by 1 check");
    apply(&Project::new(&[]), exports("count")).exits(1).prints("check failed: new.py exports count");
    let missing = json!({ "check": { "command": { "command": "no-such-scanner ." } }, "absent": true });
    apply(&Project::new(&[]), checking(json!([missing]))).exits(1).prints("could not be made");
}

#[test]
fn an_http_check_starts_its_server_and_judges_the_answer() {
    let server = "import http.server, os\n\nclass Echo(http.server.BaseHTTPRequestHandler):\n    def do_POST(self):\n        \
        body = self.rfile.read(int(self.headers['Content-Length']))\n        \
        self.send_response(201 if self.headers['X-Token'] == 'open-4242' else 401)\n        self.end_headers()\n        \
        self.wfile.write(body)\n\nhttp.server.HTTPServer(('127.0.0.1', int(os.environ['PORT'])), Echo).serve_forever()\n";
    let project = Project::new(&[("server.py", server), (".env", "\u{feff}API_TOKEN='open-4242'\r\n")]);
    let project = project.with("PYTHON", environment("default").join("bin/python"));
    let post = |token: &str, command: &str| {
        json!({ "check": { "http": {
            "url": "http://127.0.0.1:${PORT}/users", "method": "post", "headers": { "X-Token": token },
            "json": { "name": "é" }, "status": [201], "contains": "\"é\"", "server": { "command": command },
        } } })
    };
    let start = "\"$PYTHON\" server.py";
    apply(&project, checking(json!([post("wrong", start)]))).exits(1).prints("it answered 401");
    apply(&project, checking(json!([post("", "echo no module >&2; false")])))
        .exits(1)
        .prints("its server ended")
        .prints("| no module");
    let ran = apply(&project, checking(json!([post("${API_TOKEN}", start)]))).exits(0).prints("Verified by 1 check");
    assert_lacks(&ran.stderr, "open-4242");
}

#[test]
fn a_repair_that_may_destroy_data_needs_a_consent_of_its_own() {
    let project = Project::new(&[("data.csv", "1\n")]);
    let repairing = |repair: Value| {
        checking(json!([{ "check": { "file": { "path": "data.csv" } }, "absent": true, "repair": repair }]))
    };
    let (moves, removes) = (json!([{ "command": "mv data.csv ../moved" }]), json!([{ "command": "rm data.csv" }]));
    for repair in [json!({ "commands": moves }), json!({ "commands": removes, "destroys_data": false })] {
        let ran = apply(&project, repairing(repair)).exits(1).prints("--allow-data-loss");
        assert_lacks(&ran.stderr, "  $ ");
    }
    let file = plan(&project, repairing(json!({ "commands": removes })));
    let asked = at_a_terminal(&project, &["feature", "apply", "--yes", file], "n\n").exits(1);
    assert_has(&asked.stderr, "may destroy data");
    assert_eq!(project.read("data.csv"), "1\n");

    at_a_terminal(&project, &["feature", "apply", file], "y\ny\n").exits(0);
    project.run(&["undo"]).exits(0);
    assert_eq!(project.read("data.csv"), "1\n");
    apply(&project, repairing(json!({ "commands": moves, "destroys_data": false })))
        .exits(0)
        .prints("a repair was run");
    assert_eq!(project.read("../moved"), "1\n");
}

#[test]
fn an_edit_of_dot_env_shows_and_stores_none_of_its_values() {
    let project = Project::new(&[(".env", "SECRET=tiger-123\n"), (".gitignore", ".env\n")]);
    let edit = json!({ "path": ".env", "operation": "append", "content": "MODE=on" });
    let other = json!({ "path": ".env", "operation": "replace", "anchor": "123", "content": "456" });
    let ran = apply(&project, json!([{ "id": "a", "title": "", "files": { "modify": [edit, other] } }]))
        .exits(0)
        .warns("+MODE=on");
    assert_lacks(&(ran.stderr + &project.run(&["sessions", "show"]).exits(0).stdout), "tiger");
    assert_eq!(project.read(".env"), "SECRET=tiger-456\nMODE=on\n");
    project.run(&["undo"]).exits(0);
    assert_eq!(project.read(".env"), "SECRET=tiger-123\n");
}
