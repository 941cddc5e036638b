//! A session store that is damaged, locked or from a newer version.

use std::io::Read;
use std::process::Stdio;

use super::*;
use crate::project::assert_lacks;

/// Each command that needs the store says so before it does any work, and leaves it as it is.
#[track_caller]
fn assert_refused(project: &Project, reason: &str, hint: &str) {
    let before = project.tree();
    for args in [&["generate"][..], &["fix"], &["init"], &["sessions"], &UNDO, &RESUME, &APPLY] {
        let ran = run_with(project, "hurry", &project.root, usize::MAX >> 1, args).exits(3);
        assert_lacks(&ran.warns("sessions.db cannot be used").warns(reason).warns(hint).stderr, "running");
    }
    project.run(&["map"]).exits(0);
    assert_eq!(project.tree(), before);
}

#[test]
fn a_damaged_store_is_left_for_the_user_to_move_aside() {
    let project = pending();
    let whole = fs::read(project.root.join(STORE)).unwrap();
    let overwritten = [&whole[..4096], &vec![7; whole.len() - 4096]].concat();
    for damaged in [&whole[..5000], &overwritten, b"<<<<<<< ours\n"] {
        project.write(STORE, damaged);
        assert_refused(&project, "it is damaged", "hint: move that file aside");
    }
    fs::rename(project.root.join(STORE), project.root.join("../aside")).unwrap();
    project.run(&["init"]).exits(0);
}

#[test]
fn a_newer_store_asks_for_an_upgrade() {
    let project = pending();
    sql(&project, "PRAGMA user_version = 999");
    assert_refused(&project, "a newer testcraft wrote it", "hint: upgrade testcraft");
}

#[test]
fn a_locked_store_works_again_once_it_is_let_go() {
    let project = pending();
    let mut holder = python(&project, "store.execute('BEGIN EXCLUSIVE'); print(flush=True); sys.stdin.read()");
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert_refused(&project, "locked", "hint: another program has it open");
    holder.wait().unwrap();
    project.run(&RESUME).exits(0);
}

#[test]
fn a_read_only_store_can_be_read_and_stops_a_write_early() {
    let project = pending();
    let before = project.tree();
    let read_only = |args: &[&str]| run_with(&project, "denied", &project.root.join(STORE), 0, args);
    read_only(&["sessions", "show", "1"]).exits(0).prints("+A = 2");
    for args in [&["generate"][..], &RESUME] {
        assert_lacks(&read_only(args).exits(3).warns("it is read-only").warns("hint: ").stderr, "running");
    }
    assert_eq!(project.tree(), before);
}
