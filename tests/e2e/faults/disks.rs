//! A disk that fills up or turns read-only at each step of a write, and a folder that may not be written.

use serde_json::json;

use super::*;
use crate::project::{SIGN, assert_lacks, tree};

/// A step that fails may do no harm, as when an empty folder stays.
#[track_caller]
fn assert_explained(ran: &Ran) {
    let said = format!("{}{}", ran.stdout, ran.stderr);
    let causes = ["No space left on device", "disk is full", "Read-only file system", "session store"];
    let is_clear = causes.iter().any(|cause| said.contains(cause)) && said.contains("hint: ");
    assert!(ran.status == 0 || (ran.status == 3 && is_clear), "status {}", ran.status);
    assert_lacks(&said, "move that file aside");
}

#[test]
fn resume_says_what_became_of_the_files() {
    let start = pending();
    let (before, done) = (files(&start), files(&after(&start, &RESUME)));
    for fault in ["full", "read-only"] {
        at_each_step(&start, fault, &RESUME, |project, ran, _| {
            assert_explained(&ran);
            if ran.stderr.contains("cannot be rolled back yet") {
                assert_eq!(fault, "read-only", "a full disk must leave nothing to roll back");
            } else {
                assert_eq!(
                    &files(project),
                    if ran.stderr.contains("your files were changed") { &done } else { &before }
                );
            }
            assert_resumable(project, &before, &done);
        });
    }
}

#[test]
fn undo_on_a_full_disk_can_be_finished() {
    let start = after(&pending(), &RESUME);
    let undone = files(&after(&start, &UNDO));
    at_each_step(&start, "full", &UNDO, |project, ran, _| {
        assert_explained(&ran);
        assert_undoable(project, &undone);
    });
}

#[test]
fn a_plan_that_fails_on_a_full_disk_is_taken_back_once_there_is_room() {
    let start = planned();
    let task = json!({
        "id": "a", "title": "A", "files": { "delete": ["run.sh"] }, "commands": [{ "command": "touch ../up; false" }],
        "rollback": { "commands": [{ "command": "rm -f ../up" }] },
    });
    start.write("plan.json", json!({ "version": 1, "tasks": [task] }).to_string());
    let before = files(&start);
    at_each_step(&start, "full", &APPLY, |project, ran, _| {
        assert_explained(&ran);
        assert!(!ran.stderr.contains("applied in part") || state(project) == "unfinished");
        assert_undoable(project, &before);
        assert!(!project.root.with_file_name("up").exists(), "the rollback's command was never run");
    });
}

#[test]
fn a_file_that_a_rollback_may_not_write_is_restored_by_a_later_undo() {
    let project = after(&planned(), &APPLY);
    let ran = run_with(&project, "denied", &project.root.join("app"), 0, &UNDO).exits(3);
    ran.warns("app/a.py could not be restored").warns("hint: fix that, and then run `testcraft undo 1`");
    project.run(&UNDO).exits(0);
    assert_eq!(files(&project), files(&planned()));
}

#[test]
fn a_change_that_a_folder_refuses_is_kept_for_later() {
    let project = Project::new(&[("prompts/README.md", ""), ("testcraft.toml", "prompt.templates = 'prompts'")]);
    let before = files(&project);
    let ran = run_with(&project, "denied", &project.root.join("prompts"), 0, &["init", "--prompts"]).exits(3);
    ran.warns("prompts/system.md cannot be written: Permission denied").warns("`testcraft resume 1 --yes`");
    assert_eq!(files(&project), before);
    project.run(&RESUME).exits(0).prints("Wrote ");
}

#[test]
fn a_read_only_project_can_be_read_and_is_refused_before_any_work() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let read_only = |project: &Project, args: &[&str]| run_with(project, "read-only", &project.root, 0, args);
    for command in ["generate", "scaffold"] {
        let ran = read_only(&project, &[command]).exits(3).warns("Read-only file system").warns("hint: ");
        assert_lacks(&ran.stderr, "running");
    }
    read_only(&project, &["map"]).exits(0);
    read_only(&project, &["init", "--dry-run"]).exits(0);
    read_only(&after(&project, &["init"]), &["sessions"]).exits(0).prints("applied");
}

#[test]
fn a_full_temporary_folder_is_named_and_cleared() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let (temp, before) = (project.outside("tmp"), project.tree());
    for step in [1, 2, 3, 5, 8, 13] {
        let ran = run_with(&project, "full", &temp, step, &["generate"]).exits(3);
        ran.warns("No space left on device").warns("TMPDIR");
        assert_eq!((project.tree(), tree(&temp).len()), (before.clone(), 0));
    }
}

#[test]
fn a_temporary_folder_that_fills_up_under_a_test_is_not_that_tests_fault() {
    let project = Project::new(&[("maths.py", SIGN)]);
    // The shim's sign, made by the test itself, is what fills the disk.
    let folder = project.outside("signs");
    let test = format!("def test_a():\n    open({:?}, 'w')\n    raise OSError(28, 'full')\n", folder.join("full"));
    project.write("tests/test_a.py", test);
    let mut fix = with_fault(&project, "full-at-sign", &project.outside("tmp"), 0, &["fix"]);
    fix.env("FAULT_SIGN", folder.join("full")).env("TESTCRAFT_SANDBOX_ALLOW", format!("[{folder:?}]"));
    Ran::from(fix.output().unwrap()).exits(3).warns("tmp cannot be written: No space left on device").warns("TMPDIR");
    assert_eq!(state(&project), "");
}

#[test]
fn no_half_of_a_report_is_left() {
    let report = "SF:maths.py\nDA:1,1\nend_of_record\n";
    let project = Project::new(&[("maths.py", SIGN), ("lcov.info", report), ("artifacts/qa.json", "{}")]);
    let qa = ["qa", "--no-tests", "--coverage", "lcov.info"];
    run_with(&project, "full", &project.root, 2, &qa).exits(3).warns("No space left on device");
    assert!(tree(&project.root.join("artifacts")).is_empty());
}
