//! Pending, applied and on a branch; and sessions that are cut short.

use std::process::Stdio;
use std::time::Duration;

use super::{ROTTEN, rotten};
use crate::project::{assert_has, assert_lacks};

#[test]
fn a_repair_is_pending_until_it_is_applied_and_can_be_undone() {
    let project = rotten();
    let (whole, before) = (project.tree(), project.users_files());
    project.run(&["fix", "--apply", "--dry-run"]).exits(1).prints("Would change tables.py");
    assert_eq!(project.tree(), whole);
    project.run(&["fix", "--yes"]).exits(1).prints("-from collections import Mapping").prints("resume 1 --yes");
    assert_eq!(project.users_files(), before);
    project.run(&["sessions", "show"]).exits(0).prints("ImportError: cannot import name").prints("1. rules: ");

    project.write("tables.py", format!("{ROTTEN}# mine\n"));
    project.run(&["resume", "--yes"]).exits(1).warns("tables.py has changed in the meantime");
    project.write("tables.py", ROTTEN);
    project.run(&["resume", "--yes"]).exits(0);
    project.pytest().exits(0);
    project.run(&["undo"]).exits(0);
    assert_eq!(project.users_files(), before);
}

#[test]
fn apply_writes_what_is_proven_and_a_plausible_edit_waits_for_a_yes() {
    let (project, clock) = (rotten(), "import time\n\n\ndef now():\n    return time.clock()\n");
    project.write("clock.py", clock);
    project.write(
        "test_clock.py",
        "import clock\n\nSTART = clock.now()\n\n\ndef test_now():\n    assert clock.now() >= START\n",
    );
    let ran = project.run(&["fix", "--apply"]).exits(1).prints("but perf_counter counts time spent waiting");
    ran.prints("Changed tables.py with the proven repairs").prints("A change to clock.py is pending");
    assert_eq!(project.read("clock.py"), clock);
    project.run(&["resume", "--yes"]).exits(0);
    project.run(&["undo"]).exits(0);
    assert_eq!((project.read("clock.py"), project.read("tables.py") == ROTTEN), (clock.to_owned(), false));
}

#[test]
fn a_branch_gets_a_commit_for_each_repair_and_none_of_the_users_work() {
    let project = rotten();
    project.run(&["fix", "--branch"]).exits(2).warns("no git repository");
    project.write("test_other.py", "import inspect\n\n\ndef test_a():\n    assert inspect.getargspec(test_a)\n");
    project.commit();
    project.git(&["checkout", "--quiet", "--detach"]);
    project.write("staged.txt", "staged");
    project.git(&["add", "staged.txt"]);
    project.write("tables.py", format!("{ROTTEN}# not committed\n"));
    let outside_git = || {
        project
            .users_files()
            .into_iter()
            .filter(|(path, _)| !path.starts_with(".git/") || path == ".git/index" || path == ".git/HEAD")
            .collect::<Vec<_>>()
    };
    let before = outside_git();

    let ran = project.run(&["fix", "--branch"]).exits(0);
    ran.prints("2 commits on the new branch testcraft/fix-1, from the detached HEAD").prints("uncommitted work");
    assert_eq!(outside_git(), before);
    assert_eq!(project.git(&["rev-list", "--count", "HEAD..testcraft/fix-1"]), "2\n");
    assert_eq!(project.git(&["show", "testcraft/fix-1:tables.py"]), ROTTEN.replace("collections", "collections.abc"));
    assert_lacks(&project.git(&["ls-tree", "testcraft/fix-1"]), "staged");
    project.run(&["undo", "1"]).exits(1).warns("on a branch of its own");
}

#[test]
fn no_branch_is_left_where_nothing_can_be_committed() {
    let project = rotten();
    project.write(".gitignore", "");
    project.git(&["init", "--quiet"]);
    project.git(&["add", ".gitignore"]);
    project.git(&["commit", "--quiet", "--message=start"]);
    project.run(&["fix", "--branch", "--no-engine"]).exits(1);
    project.run(&["fix", "--branch"]).exits(1).warns("rests on work that is not committed").warns("kept as session 2");
    assert_lacks(&project.git(&["branch"]), "testcraft");
    project.run(&["resume", "--yes"]).exits(0);
    project.pytest().exits(0);
}

#[test]
fn a_session_that_is_killed_goes_on_from_its_repairs() {
    let project = rotten();
    let gate = project.outside("gate").join("open");
    // Its own failure shows after the first repair, and waits for the gate once it is repaired.
    let waiting = format!(
        "import inspect, os, time, tables\n\n\ndef test_a():\n    assert inspect.getargspec(test_a)\n    \
         while not os.path.exists({gate:?}):\n        time.sleep(0.05)\n"
    );
    project.write("test_waiting.py", waiting);
    let mut command = project.testcraft(&["fix", "--apply", "--budget", "1h"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !project.run(&["sessions", "show"]).stdout.contains("accepted") {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(100));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(project.read("tables.py"), ROTTEN);
    project.run(&["sessions"]).prints("unfinished");

    std::fs::write(gate, "").unwrap();
    let ran = project.run(&["resume", "--json"]).exits(0);
    assert_eq!(ran.json()["fix"]["attempts"].as_array().unwrap().len(), 2);
    assert_lacks(&ran.stderr, "Mapping");
    assert_has(&project.run(&["sessions"]).stdout, "applied");
    project.pytest().exits(0).prints("2 passed");
}
