//! Whatever goes wrong around a run, it ends in a clear message, and nothing is lost.

mod at_once;
mod disks;
mod kills;
mod output;
mod released;
mod store;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::project::{Project, Ran, environment};

const RESUME: [&str; 3] = ["resume", "1", "--yes"];
const UNDO: [&str; 2] = ["undo", "1"];
const APPLY: [&str; 4] = ["feature", "apply", "--yes", "plan.json"];
const STORE: &str = ".testcraft/sessions.db";
const JOURNAL: &str = ".testcraft/journal.json";

const SCHEMA: &str = include_str!("../../../crates/infra/store/src/schema.sql");
const PENDING: &str = "
    INSERT INTO sessions VALUES (1, 1800000000, 'generate', 'pending', 'verified', NULL, NULL, '[]');
    INSERT INTO files VALUES (1, 'run.sh', 'run', NULL), (1, 'app/a.py', 'A = 1', 'A = 2'), (1, 'new/b.py', NULL, 'B = 1');
    INSERT INTO new_folders VALUES (1, 'new');";

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| crate::project::preloadable("faults/shim.c"));

/// The user's files and folders, with their modes.
type Files = BTreeMap<String, (u32, Option<Vec<u8>>)>;

fn files(project: &Project) -> Files {
    let users = project.tree().into_iter().filter(|(path, _)| !Path::new(path).starts_with(".testcraft"));
    users.map(|(path, content)| (path.clone(), (project.root.join(path).metadata().unwrap().mode(), content))).collect()
}

/// With a plan that deletes a script, changes a file and makes one in a new folder.
fn planned() -> Project {
    let project = Project::new(&[("run.sh", "run"), ("app/a.py", "A = 1")]);
    fs::set_permissions(project.root.join("run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    let first = json!({ "delete": ["run.sh"], "create": [{ "path": "new/b.py", "content": "B = 1" }] });
    let second = json!({ "modify": [{ "path": "app/a.py", "operation": "append", "content": "A = 2" }] });
    let tasks = json!([{ "id": "a", "title": "A", "files": first }, { "id": "b", "title": "B", "files": second }]);
    project.write("plan.json", json!({ "version": 1, "tasks": tasks }).to_string());
    project
}

/// With a pending session that does the same.
fn pending() -> Project {
    let project = planned();
    project.write(".testcraft/.gitignore", "*\n");
    sql(&project, &[SCHEMA, PENDING].concat());
    project
}

fn python(project: &Project, code: &str) -> Command {
    let mut python = project.command(environment("default").join("bin/python"));
    python.args(["-S", "-c", &format!("import sqlite3, sys; store = sqlite3.connect('{STORE}'); {code}")]);
    python
}

fn sql(project: &Project, text: &str) {
    Ran::from(python(project, "store.executescript(sys.argv[1])").arg(text).output().unwrap()).exits(0);
}

fn copy(project: &Project) -> Project {
    let copy = Project::new(&[]);
    for (path, content) in project.tree() {
        let (from, to) = (project.root.join(&path), copy.root.join(&path));
        content.map_or_else(|| fs::create_dir(&to), |_| fs::copy(from, &to).map(drop)).unwrap();
    }
    copy
}

/// A copy, as the command leaves it when all goes well.
fn after(project: &Project, args: &[&str]) -> Project {
    let copy = copy(project);
    copy.run(args).exits(0);
    copy
}

/// A file that exists once the injected fault has struck.
fn sign(project: &Project) -> PathBuf {
    project.root.with_file_name("struck")
}

/// Injects one of the faults that `shim.c` describes.
fn with_fault(project: &Project, fault: &str, under: &Path, step: usize, args: &[&str]) -> Command {
    let mut command = project.testcraft(args);
    command.env("LD_PRELOAD", &*SHIM).env("FAULT", fault).env("FAULT_AT", step.to_string());
    command.env("FAULT_UNDER", under).env("FAULT_SIGN", sign(project));
    command
}

fn run_with(project: &Project, fault: &str, under: &Path, step: usize, args: &[&str]) -> Ran {
    with_fault(project, fault, under, step, args).output().unwrap().into()
}

/// Runs the command on a copy of the project for each step that it takes, with the fault at that step.
fn at_each_step(start: &Project, fault: &str, args: &[&str], mut check: impl FnMut(&Project, Ran, usize)) {
    for step in 1.. {
        let project = copy(start);
        let ran = run_with(&project, fault, &project.root, step, args);
        if !sign(&project).exists() {
            return assert!(step > 4, "{args:?} took only {} steps: {}", step - 1, ran.stderr);
        }
        let _shown_on_failure = Step(format!("{fault} at step {step} of {args:?}:\n{}{}", ran.stdout, ran.stderr));
        check(&project, ran, step);
    }
}

struct Step(String);

impl Drop for Step {
    #[allow(clippy::print_stderr, reason = "the test harness shows it beside the failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

/// Of the newest session, as the next command tells it; empty if there is none.
#[track_caller]
fn state(project: &Project) -> String {
    let sessions = project.run(&["sessions", "--json"]).exits(0).json();
    sessions["sessions"][0]["state"].as_str().unwrap_or_default().to_owned()
}

/// After a `resume` that was cut short, the history is true, and the session can be finished.
#[track_caller]
fn assert_resumable(project: &Project, before: &Files, done: &Files) {
    if state(project) != "applied" {
        assert_eq!(&files(project), before);
        project.run(&RESUME).exits(0);
    }
    assert_eq!(&files(project), done);
}

/// After an `undo` that was cut short, another one finishes it.
#[track_caller]
fn assert_undoable(project: &Project, undone: &Files) {
    let ran = project.run(&UNDO);
    let is_over =
        ["undone already", "rolled back already", "there is no session 1"].map(|why| ran.stderr.contains(why));
    assert!(ran.status == 0 || is_over.contains(&true), "{}{}", ran.stdout, ran.stderr);
    assert_eq!(&files(project), undone);
}
