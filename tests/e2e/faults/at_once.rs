//! Two runs in one project.

use std::process::{Child, Stdio};

use super::*;
use crate::interruption::wait_until;
use crate::project::SIGN;

fn start(mut command: Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn ended(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// A run that waits before its first change under `folder`, until the sign is removed.
fn paused(project: &Project, folder: &str, args: &[&str]) -> Child {
    let child = start(with_fault(project, "pause", &project.root.join(folder), 1, args));
    wait_until("it pauses", || sign(project).exists());
    child
}

#[test]
fn two_runs_of_generate_share_their_bootstrap_and_keep_all_their_tests() {
    let project = Project::new(&[("one.py", SIGN), ("two.py", SIGN)]);
    let before = files(&project);
    let runs = ["one.py", "two.py"].map(|file| start(project.testcraft(&["generate", "--executions", "300", file])));
    runs.into_iter().for_each(|run| _ = ended(run).exits(0));
    let written = ["conftest.py", "test_one.py", "test_two.py"];
    assert_eq!(Vec::from_iter(crate::project::tree(&project.root.join("tests")).into_keys()), written);
    for _ in 0..2 {
        project.run(&["undo"]).exits(0);
    }
    assert_eq!(files(&project), before);
}

#[test]
fn a_write_under_way_is_not_taken_for_one_that_was_cut_short() {
    let project = pending();
    let done = files(&after(&project, &RESUME));
    let resume = paused(&project, "app", &RESUME);
    let other = start(project.testcraft(&["sessions"]));
    let waiting = format!(" {} ", other.id());
    wait_until("the other run waits for the lock", || fs::read_to_string("/proc/locks").unwrap().contains(&waiting));
    fs::remove_file(sign(&project)).unwrap();
    ended(resume).exits(0);
    assert_eq!(ended(other).exits(0).prints("applied").stderr, "");
    assert_eq!(files(&project), done);
}

#[test]
fn a_file_that_the_user_writes_meanwhile_stays_and_the_change_can_be_read() {
    let project = Project::new(&[]);
    let init = paused(&project, ".testcraft", &["init"]);
    project.write("testcraft.toml", "seed = 2\n");
    fs::remove_file(sign(&project)).unwrap();
    ended(init).exits(1).warns("testcraft.toml has changed in the meantime").warns("kept as session 1");
    project.run(&["sessions", "show"]).exits(0).prints("+++ b/testcraft.toml");
    assert_eq!(project.read("testcraft.toml"), "seed = 2\n");
}

#[test]
fn a_session_cannot_be_dropped_while_it_is_resumed() {
    let project = pending();
    let resume = paused(&project, ".testcraft/.testcraft-staged", &RESUME);
    project.run(&UNDO).exits(1).warns("another run of testcraft is undoing or resuming").warns("hint: ");
    fs::remove_file(sign(&project)).unwrap();
    ended(resume).exits(0);
    assert_eq!((state(&project), project.read("app/a.py")), ("applied".into(), "A = 2".into()));
}
