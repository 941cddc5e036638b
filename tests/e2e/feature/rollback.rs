//! After a failure or a kill in the middle of a plan, the schema and the files are as they were.

use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{apply, files, migrated, running, sql};
use crate::interruption::wait_until;
use crate::postgres::Postgres;
use crate::project::{Project, Ran, assert_has};

const APPLY: [&str; 4] = ["feature", "apply", "--yes", "plan.yaml"];

fn failing_at(project: &Project, point: &str, args: &[&str]) -> Ran {
    project.testcraft(args).env("FAIL_AT", point).output().unwrap().into()
}

/// A run that has reached the point, and waits there.
pub(super) fn hanging_at(project: &Project, point: &str, args: &[&str]) -> Child {
    let mut command = project.testcraft(args);
    let child = command.env("HANG_AT", point).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the plan hangs", || std::fs::remove_file(project.root.with_file_name("hanging")).is_ok());
    child
}

pub(super) fn kill_at(project: &Project, point: &str, args: &[&str]) {
    let mut child = hanging_at(project, point, args);
    child.kill().and_then(|()| child.wait()).unwrap();
    let is_in_project =
        |process: std::fs::DirEntry| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == project.root);
    wait_until("its command has ended", || !std::fs::read_dir("/proc").unwrap().flatten().any(is_in_project));
}

fn sqlite_schema(project: &Project) -> String {
    sql(project, "SELECT sql FROM sqlite_schema ORDER BY name")
}

/// The schema, the rows that were there first, and the files.
fn state(project: &Project, schema: &dyn Fn(&Project) -> String) -> impl PartialEq + std::fmt::Debug + use<> {
    (
        schema(project),
        sql(project, "SELECT * FROM users, schema_migrations ORDER BY schema_migrations.name"),
        files(project),
    )
}

#[test]
fn after_a_failure_or_a_kill_sqlite_and_the_files_are_as_they_were() {
    let project = migrated(None);
    project.commit();
    let before = state(&project, &sqlite_schema);
    let failed = failing_at(&project, "route", &APPLY).exits(1);
    failed.prints("| trouble at route").prints("the files are as they were");
    assert_eq!(state(&project, &sqlite_schema), before);
    project.run(&["undo"]).exits(1).warns("nothing to undo");

    kill_at(&project, "packages", &APPLY);
    project.run(&APPLY).exits(1).warns("finish it with `testcraft resume");
    project.run(&["resume"]).exits(0).prints("Verified by 3 checks");
    assert_eq!(project.read("packages.lock"), "left-pad 1\nright-pad 2\n");
    project.run(&["undo"]).exits(0);
    assert_eq!(state(&project, &sqlite_schema), before);
}

#[test]
fn postgresql_is_as_it_was_after_a_kill_and_an_undo() {
    let server = Postgres::start();
    let project = migrated(Some((&server, "shop")));
    let schema = |project: &Project| server.schema(project.read(".env").trim().trim_start_matches("DATABASE_URL="));
    let before = state(&project, &schema);
    kill_at(&project, "column", &APPLY);
    assert_has(&schema(&project), "email text");
    project.run(&["undo"]).exits(0).prints("the files are as they were");
    assert_eq!(state(&project, &schema), before);
}

#[test]
fn if_a_rollback_command_fails_the_files_are_restored_and_the_rest_is_listed() {
    let project = migrated(None);
    let before = files(&project);
    project.replace("plan.yaml", "DROP TABLE notes;", "DROP TABLE misspelt;");
    let ran = failing_at(&project, "route", &["feature", "apply", "--yes", "--json", "plan.yaml"]).exits(1);
    let remains = ran.json()["feature"]["remains"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["message"].clone())
        .collect::<Vec<_>>();
    let expected = [
        "`./migrate rollback` exited with 1",
        "table notes is still in the database",
        "the database still records a migration of the plan",
    ];
    assert_eq!(remains, expected);
    project.replace("plan.yaml", "misspelt", "notes");
    assert_eq!(files(&project), before);
    assert_has(&project.read(".testcraft/features/1/taken-back/migrations/2_notes.down.sql.kept"), "misspelt");
}

#[test]
fn what_a_rollback_command_writes_is_removed_too() {
    let (project, mut task) = (Project::new(&[]), running("a", "false"));
    task["rollback"] = json!({ "commands": [{ "command": "touch litter ../ran" }] });
    apply(&project, json!([task])).exits(1);
    assert!(project.root.with_file_name("ran").exists());
    assert!(project.users_files().is_empty());
}

#[test]
fn ctrl_c_rolls_back_and_a_second_run_waits_its_turn() {
    let project = migrated(None);
    let before = state(&project, &sqlite_schema);
    let child = hanging_at(&project, "packages", &APPLY);
    for args in [["undo"], ["resume"]] {
        project.run(&args).exits(1).warns("another run of testcraft");
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    Ran::from(child.wait_with_output().unwrap()).exits(130).prints("Rolled back 3 tasks");
    assert_eq!(state(&project, &sqlite_schema), before);
}
