//! After a failure or a kill at each point of a plan, the schema and the files are as they were.

use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{apply, files, migrated, running, sql};
use crate::interruption::wait_until;
use crate::postgres::Postgres;
use crate::project::{Project, Ran, assert_has};

const APPLY: [&str; 4] = ["feature", "apply", "--yes", "plan.yaml"];
const POINTS: [&str; 5] = ["before-table", "table", "column", "packages", "route"];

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
fn a_failure_at_each_point_leaves_sqlite_and_the_files_as_they_were() {
    let project = migrated(None);
    project.commit();
    let before = state(&project, &sqlite_schema);
    for point in POINTS {
        let ran = failing_at(&project, point, &APPLY).exits(1);
        ran.prints(&format!("| trouble at {point}")).prints("the files are as they were");
        assert_eq!(state(&project, &sqlite_schema), before, "{point}");
    }
    let order = failing_at(&project, "route", &APPLY).stderr;
    let order: Vec<_> = order.lines().filter_map(|line| line.strip_prefix("taking back ")?.split(':').next()).collect();
    assert_eq!(order, ["route", "packages", "column", "table"]);
    project.run(&["undo"]).exits(1).warns("nothing to undo");
}

#[test]
fn after_a_kill_at_each_point_undo_restores_everything_and_resume_finishes() {
    let project = migrated(None);
    let before = state(&project, &sqlite_schema);
    project.run(&APPLY).exits(0).prints("Verified by 3 checks");
    let after = state(&project, &sqlite_schema);
    project.run(&["undo"]).exits(0);
    for point in POINTS {
        kill_at(&project, point, &APPLY);
        project.run(&["undo"]).exits(0);
        assert_eq!(state(&project, &sqlite_schema), before, "{point}");
        kill_at(&project, point, &APPLY);
        project.run(&APPLY).exits(1).warns("finish it with `testcraft resume");
        project.run(&["resume"]).exits(0).prints("Verified by 3 checks");
        assert_eq!(state(&project, &sqlite_schema), after, "{point}");
        project.run(&["undo"]).exits(0);
        assert_eq!(state(&project, &sqlite_schema), before, "{point}");
    }
}

#[test]
fn postgresql_is_as_it_was_after_each_failure_and_after_a_kill() {
    let server = Postgres::start();
    let project = migrated(Some((&server, "shop")));
    let schema = |project: &Project| server.schema(project.read(".env").trim().trim_start_matches("DATABASE_URL="));
    let before = state(&project, &schema);
    for point in POINTS {
        failing_at(&project, point, &APPLY).exits(1).prints("the files are as they were");
        assert_eq!(state(&project, &schema), before, "{point}");
    }
    kill_at(&project, "column", &APPLY);
    project.run(&["undo"]).exits(0);
    assert_eq!(state(&project, &schema), before);
    kill_at(&project, "table", &APPLY);
    project.run(&["resume"]).exits(0);
    assert_has(&schema(&project), "email text");
}

#[test]
fn a_migration_is_never_taken_back_twice_or_in_place_of_another() {
    let project = migrated(None);
    let before = state(&project, &sqlite_schema);
    project.run(&APPLY).exits(0);
    kill_at(&project, "after-rollback", &["undo"]);
    project.run(&["resume"]).exits(0).prints("Undid session 1");
    assert_eq!(state(&project, &sqlite_schema), before);

    project.run(&APPLY).exits(0);
    sql(&project, "INSERT INTO schema_migrations VALUES ('4_later')");
    project.run(&["undo"]).exits(1).warns("has been migrated since session 2");
    sql(&project, "DELETE FROM schema_migrations WHERE name = '4_later'");
    project.run(&["undo"]).exits(0);

    let sound = project.read("plan.yaml");
    project.replace("plan.yaml", "CREATE TABLE notes", "CREATE TABEL notes");
    project.run(&APPLY).exits(1).prints("syntax error");
    project.write("plan.yaml", sound);
    assert_eq!(state(&project, &sqlite_schema), before);

    // With no database to look at, nothing tells whether it took place.
    std::fs::remove_file(project.root.join(".env")).unwrap();
    let mut task = running("a", "./migrate latest && false");
    task["rollback"] = json!({ "commands": [{ "command": "./migrate rollback" }] });
    apply(&project, json!([task])).exits(1).prints("`./migrate rollback` was not run, since it is unknown whether");
    assert_eq!(sql(&project, "SELECT name FROM users"), "first\n");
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
fn a_rollback_runs_only_for_a_task_that_acted_and_whose_conditions_hold() {
    let project = Project::new(&[]);
    let task = |id: &str, when: &str, precondition: &str| {
        let (mut task, check) =
            (running(id, "true"), |command: &str| json!([{ "check": { "command": { "command": command } } }]));
        task["rollback"] =
            json!({ "when": check(when), "commands": [{ "command": format!("echo {id} >> ../log; touch litter") }] });
        task["validation"] = json!({ "preconditions": check(precondition) });
        task
    };
    let tasks =
        [task("a", "true", "true"), task("b", "false", "true"), task("c", "true", "true"), task("d", "true", "false")];
    apply(&project, json!(tasks)).exits(1);
    assert_eq!(project.read("../log"), "c\na\n");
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
