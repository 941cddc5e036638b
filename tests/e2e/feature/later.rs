//! What the user has done besides the plan is never lost.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::rollback::kill_at;
use super::{apply, files, migrated, running, sql};
use crate::project::Project;

#[test]
fn undo_stops_at_an_edited_file_of_the_plan_and_spares_other_edited_files() {
    let project = migrated(None);
    project.run(&["feature", "apply", "--yes", "plan.yaml"]).exits(0);
    let main = project.read("app/main.py");
    project.write("app/main.py", "mine\n");
    let edited = project.users_files();
    project.run(&["undo"]).exits(1).warns("app/main.py has changed in the meantime");
    assert_eq!(project.users_files(), edited);

    project.write("app/main.py", main);
    project.write("packages.lock", "mine\n");
    project.write("app/notes/mine.py", "mine\n");
    let edited = project.users_files();
    project.run(&["undo", "--dry-run"]).exits(0).prints("Would run `./migrate rollback`");
    assert_eq!(project.users_files(), edited);
    project.run(&["undo"]).exits(0).prints("after the plan ran:\n  packages.lock");
    assert_eq!([project.read("packages.lock"), project.read("app/notes/mine.py")], ["mine\n", "mine\n"]);
    assert_eq!(project.read("app/old.py"), "OLD = 1\n");
}

#[test]
fn work_done_after_a_kill_is_not_taken_for_the_commands() {
    let project = migrated(None);
    kill_at(&project, "packages", &["feature", "apply", "--yes", "plan.yaml"]);
    // A file's times come from a clock that ticks only every few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(30));
    project.write("app/old.py", "mine\n");
    project.write("app/mine.py", "mine\n");
    project.run(&["undo"]).exits(0).prints("app/mine.py");
    assert_eq!([project.read("app/old.py"), project.read("app/mine.py")], ["mine\n", "mine\n"]);
    assert_eq!(project.read("packages.lock"), "left-pad 1\n");
}

#[test]
fn a_rollback_goes_by_what_git_ignored_when_the_plan_began() {
    let project =
        Project::new(&[(".gitignore", "*.log\nprivate/\n"), ("private/key", "k"), ("kept.log", "1"), ("a", "a")]);
    project.commit();
    project.git(&["add", "--force", "kept.log"]);
    project.write("a", "not committed");
    project.write("node_modules/in sight.js", "1");
    let odd = project.root.join(OsStr::from_bytes(b"caf\xe9"));
    std::fs::write(&odd, "1").unwrap();
    let before = files(&project);
    let havoc = "echo '*' > .gitignore; echo 2 | tee kept.log node_modules/*.js caf* new; rm a; mkdir a; touch a/b; mkfifo pipe";
    apply(&project, json!([running("a", havoc), running("b", "rm .gitignore"), running("c", "false")])).exits(1);
    assert_eq!(files(&project), before);
    assert_eq!(project.read(".testcraft/features/1/taken-back/new.kept"), "2\n");
    assert_eq!(project.root.join(".testcraft/features/1/contents").read_dir().unwrap().count(), 0);
}

#[test]
fn an_undo_that_is_killed_still_spares_the_rows_added_since() {
    let project = migrated(None);
    project.write(".gitignore", "");
    project.run(&["feature", "apply", "--yes", "plan.yaml"]).exits(0);
    sql(&project, "INSERT INTO users (id, name) VALUES (2, 'later')");
    kill_at(&project, "after-rollback", &["undo"]);
    project.run(&["undo"]).exits(0).prints("app.db");
    assert_eq!(sql(&project, "SELECT * FROM users"), "1|first\n2|later\n");
}
