//! A kill before each step of a write, and in the middle of each.

use std::fs;

use serde_json::json;

use super::*;
use crate::interruption::wait_until;

#[test]
fn a_first_write_is_whole_or_absent_and_git_never_sees_the_state_folder() {
    let start = Project::new(&[]);
    let done = files(&after(&start, &["init"]));
    at_each_step(&start, "kill", &["init"], |project, _, _| {
        project.run(&["init"]).exits(0);
        assert_eq!((files(project), project.read(".testcraft/.gitignore").trim()), (done.clone(), "*"));
        project.run(&["undo"]).exits(0);
        assert_eq!(files(project), Files::new());
    });
}

#[test]
fn resume_writes_all_or_nothing() {
    let start = pending();
    let (before, done) = (files(&start), files(&after(&start, &RESUME)));
    at_each_step(&start, "kill", &RESUME, |project, _, _| {
        assert!(["A = 1", "A = 2"].contains(&&*project.read("app/a.py")));
        assert_resumable(project, &before, &done);
    });
}

#[test]
fn undo_can_be_finished() {
    let start = after(&pending(), &RESUME);
    let undone = files(&after(&start, &UNDO));
    at_each_step(&start, "kill", &UNDO, |project, _, _| assert_undoable(project, &undone));
}

#[test]
fn the_recovery_itself_can_be_killed() {
    let start = pending();
    let is_almost_written = |project: &Project| project.root.join("new/b.py").exists();
    let killed =
        |step| Some(copy(&start)).filter(|project| run_with(project, "kill", &project.root, step, &RESUME).status != 0);
    let half = (1..).map_while(killed).find(is_almost_written).unwrap();
    assert!(half.root.join(JOURNAL).exists());
    at_each_step(&half, "kill", &["sessions"], |project, _, _| {
        assert_eq!((state(project), files(project)), ("pending".into(), files(&start)));
    });
    half.run(&["sessions"]).exits(0).warns("Rolled back a write that was cut short: run.sh, app/a.py, new/b.py");
}

#[test]
fn a_plan_can_be_undone_or_finished() {
    let start = planned();
    let (before, done) = (files(&start), files(&after(&start, &APPLY)));
    at_each_step(&start, "kill", &APPLY, |project, _, step| {
        // Neighbouring steps leave much the same, so they share the two ways on.
        if step % 2 == 0 && project.run(&RESUME).status == 0 {
            assert_eq!(files(project), done);
        }
        assert_undoable(project, &before);
    });
}

#[test]
fn the_undoing_of_a_plan_can_be_finished() {
    let before = files(&planned());
    at_each_step(&after(&planned(), &APPLY), "kill", &UNDO, |project, _, _| assert_undoable(project, &before));
}

#[test]
fn a_file_that_the_user_deletes_after_a_kill_stays_deleted() {
    let project = Project::new(&[("theirs/a", "a"), ("mine/b", "b"), ("both/c", "c"), ("gone/deep/d", "d")]);
    let commands = json!([{ "command": "rm theirs/a both/c; touch ../deleted; sleep 600" }]);
    let plan = json!({ "version": 1, "tasks": [{ "id": "a", "title": "A", "commands": commands }] });
    project.write("plan.json", plan.to_string());
    let mut run = project.testcraft(&APPLY).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the command has deleted", || project.root.with_file_name("deleted").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("the command has ended", || !project.read(".testcraft/features/1/pulse").is_empty());
    // A file's times come from a clock that ticks only every few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(30));
    fs::remove_file(project.root.join("mine/b")).and_then(|()| fs::remove_dir_all(project.root.join("gone"))).unwrap();
    project.write("both/new", "new");
    project.run(&UNDO).exits(0).prints("somebody changed them after the plan ran").prints("  mine/b\n");
    let left = ["both", "both/c", "both/new", "mine", "plan.json", "theirs", "theirs/a"];
    assert_eq!(Vec::from_iter(files(&project).into_keys()), left);
    assert_eq!(project.read(".testcraft/features/1/taken-back/mine/b.kept"), "b");
}

#[test]
fn a_damaged_journal_is_named_and_nothing_is_touched() {
    let project = pending();
    project.write(JOURNAL, "{\"version\": 1, \"fi");
    let before = project.tree();
    project.run(&RESUME).exits(3).warns("journal.json is damaged, or from a newer testcraft").warns("hint: ");
    assert_eq!(project.tree(), before);
}
