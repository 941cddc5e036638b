//! The terminal itself: its size, its colours, its absence, and the ways in which the screen ends.

use serde_json::json;

use super::terminal::Terminal;
use super::with_pending_tests;
use crate::project::{Project, Ran, SIGN};

const SLEEPER: &str = "import time\n\n\ndef test_sleeps():\n    time.sleep(600)\n";

/// A plan costs no run of pytest.
fn with_a_plan() -> Project {
    let project = Project::new(&[("signs.py", SIGN)]);
    project.run(&["plan", "signs.py", "--pending"]).exits(0).prints("pending in .testcraft/plans/signs.json");
    project
}

#[test]
fn it_follows_the_windows_size_and_honours_no_color() {
    let project = with_a_plan().with("NO_COLOR", "1").with("EDITOR", "no-such-editor");
    let steps: Vec<String> = (1..=40).map(|number| format!("\u{1b}[31mstep 日本 {number}.")).collect();
    project.write(".testcraft/plans/signs.json", json!({ "target": "signs.py", "plan": steps }).to_string());
    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("1. \\u{1b}[31mstep 日本 1.").sees("more lines").does_not_see("日本 40.");
    terminal.press("\x1b[F").sees("日本 40.").does_not_see("more lines");
    terminal.resize(20, 5).sees("needs a window of 40 by 12").resize(40, 12).sees("q quit");
    terminal.resize(132, 50).sees("日本 1.").sees("日本 40.");
    terminal.press("e").sees("the editor `no-such-editor` cannot be started").press("\r").sees("test plan: signs.py");
    terminal.press("g--no-such-flag\r").sees("unexpected argument '--no-such-flag'").sees("ended after");
    terminal.press("\rf--from-log -\r").sees("the standard input is not free here").sees("ended after");
    terminal.press("\rs").sees("That was the last. 1 change still pending.").press("\x03").ends_with(0);
    assert!(!terminal.has_shown_colour);
}

#[test]
fn a_run_can_be_stopped_and_a_signal_gives_the_terminal_back() {
    let project = Project::new(&[("signs.py", SIGN), ("test_slow.py", SLEEPER)]);
    let (before, mut terminal) = (project.users_files(), Terminal::open(&project, &[]));
    terminal.sees("Nothing is pending.").press("g\r").sees("running the existing tests");
    terminal.press("\x03").sees("interrupted; nothing was written").sees("ended after");
    terminal.press("\rp").sees("One FILE").press("\x03").sees("q quit").press("g\r").sees("running the existing tests");
    assert!(project.command("kill").arg(terminal.id()).status().unwrap().success());
    terminal.ends_with(130);
    assert_eq!(project.users_files(), before);
}

#[test]
fn it_ends_when_its_window_is_closed() {
    let close = "import os, pty, sys\nchild, window = pty.fork()\nif not child: os.execv(sys.argv[1], [sys.argv[1], 'review'])\n\
                 os.read(window, 1)\nos.close(window)\nprint(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))";
    let project = with_a_plan().with("TERM", "xterm");
    let mut python = project.command("timeout");
    python.args(["120", "python3", "-c", close]).arg(project.testcraft(&[]).get_program());
    Ran::from(python.output().unwrap()).exits(0).prints("130");
}

#[test]
fn without_a_terminal_it_prints_commands_that_work() {
    let project = with_pending_tests();
    project.run(&["plan", "src/signs.py", "--pending"]).exits(0);
    let ran = project.run(&["review"]).exits(0).prints("tests: tests/test_shapes.py   verified");
    ran.prints("accept   testcraft generate --plan .testcraft/plans/signs.json").prints("3 changes pending");
    let pending = project.run(&["review", "--json"]).exits(0).json()["pending"].clone();
    assert_eq!((&pending[0]["kind"], &pending[2]["kind"]), (&json!("tests"), &json!("test_plan")));

    let accept: Vec<&str> = pending[0]["commands"]["accept"].as_str().unwrap().split(' ').skip(1).collect();
    project.run(&accept).exits(0);
    assert!(
        project
            .command("sh")
            .args(["-c", pending[2]["commands"]["reject"].as_str().unwrap()])
            .status()
            .unwrap()
            .success()
    );

    project.pytest().exits(0);
    project.run(&["review"]).exits(0).prints("Nothing is pending.");
}
