//! Ctrl-C and `kill -9` in the middle of a run.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::project::{Project, Ran, SIGN, tree};

/// Only a bound on a hang: nothing here is timed.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < HANG_TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn send_signal(signal: &str, child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

/// The command lines of the processes that run in one of the project's scratch copies.
pub(crate) fn processes(project: &Project) -> Vec<String> {
    let temp = project.outside("tmp");
    let in_copy = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&temp)));
    in_copy.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok()).collect()
}

/// Signals a run whose existing test has started a daemon and hangs.
fn interrupt(signal: &str) -> (Project, Ran) {
    let hanging = "import subprocess, time\n\ndef test_slow():\n    subprocess.Popen(['sleep', '600'], start_new_session=True)\n    time.sleep(600)\n";
    let project = Project::new(&[("maths.py", SIGN), ("tests/test_slow.py", hanging)]);
    let before = project.tree();
    let child = project.testcraft(&["generate"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the daemon runs", || processes(&project).iter().any(|line| line.starts_with("sleep")));
    send_signal(signal, &child);
    let ran = Ran::from(child.wait_with_output().unwrap());
    wait_until("no process is left", || processes(&project).is_empty());
    assert_eq!(project.tree(), before);
    (project, ran)
}

#[test]
fn ctrl_c_leaves_no_process_and_no_file() {
    let (project, ran) = interrupt("INT");
    ran.exits(130).warns("interrupted; nothing was written");
    assert!(tree(&project.outside("tmp")).is_empty());
}

#[test]
fn a_kill_leaves_no_process_and_the_next_run_clears_up() {
    let (project, _) = interrupt("KILL");
    assert!(!tree(&project.outside("tmp")).is_empty());
    project.run(&["sessions"]).exits(0);
    assert!(tree(&project.outside("tmp")).is_empty());
}
