//! Streams that are closed or full, and text that would command the terminal.

use std::fs::File;
use std::io;

use super::*;
use crate::project::assert_has;

/// CSI, an OSC that sets the title, CSI as one C1 character, a right-to-left override and a carriage return.
const ESCAPES: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}31m\u{202e}\u{2067}\rx";

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

fn full() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

#[test]
fn a_closed_pipe_is_no_error_and_stops_no_write() {
    for json in [&[][..], &["--json"]] {
        let project = planned();
        let mut apply = project.testcraft(&[&APPLY, json].concat());
        assert!(apply.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap().success());
        assert_eq!(state(&project), "applied");
        let show = project.testcraft(&[&["sessions", "show"], json].concat()).stdout(closed_pipe()).output();
        assert_eq!(Ran::from(show.unwrap()).exits(0).stderr, "");
    }
}

#[test]
fn a_result_that_cannot_be_written_is_an_error_and_progress_is_not() {
    let project = planned();
    assert!(project.testcraft(&APPLY).stderr(full()).output().unwrap().status.success());
    for args in [&["sessions"][..], &["map", "--json"], &["context", "app/a.py"], &UNDO] {
        let ran = Ran::from(project.testcraft(args).stdout(full()).output().unwrap()).exits(3);
        ran.warns("error: the result could not be printed: No space left on device").warns("hint: ");
    }
    assert_eq!(state(&project), "undone");
}

#[test]
fn the_diff_of_a_file_with_crlf_keeps_its_line_ends() {
    let project = planned();
    project.write("app/a.py", "A = 1\r\n");
    project.run(&APPLY).exits(0);
    project.run(&["undo", "--dry-run"]).exits(0).prints(" A = 1\r\n-A = 2\r\n");
}

#[track_caller]
fn assert_harmless(text: &str) {
    let is_a_command = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202e}' | '\u{2067}');
    assert!(!text.contains(is_a_command), "{text:?}");
}

#[test]
fn escapes_in_names_messages_and_output_are_spelled_out() {
    let file = "tests/test_\u{1b}[31m\u{202e}.py";
    let tests = format!(
        "import pytest\nTEXT = {}\n\n@pytest.mark.parametrize('text', [TEXT])\ndef test_a(text):\n    print(text)\n    \
         raise ValueError(text)\n",
        serde_json::to_string(ESCAPES).unwrap().replace('\u{9b}', "\\x9b")
    );
    let settings = "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = True\n";
    let project = Project::new(&[(file, &tests), ("pytest.ini", settings), ("a.py", "A = 1\n")]);
    let commands = [
        &["fix", "-v"][..],
        &["verify", file],
        &["qa", "--json"],
        &["sessions", "show"],
        &["sessions", "show", "--json"],
    ];
    for args in commands {
        let ran = project.testcraft(args).env("TESTCRAFT_QA_RERUNS", "0").output().map(Ran::from).unwrap();
        [&ran.stdout, &ran.stderr].into_iter().for_each(|text| assert_harmless(text));
        assert_has(&ran.stdout, "202e");
        // JSON spells them its own way, and so loses nothing.
        assert!(!args.contains(&"--json") || ran.json().to_string().contains('\u{202e}'));
    }
    assert_harmless(&project.read("artifacts/qa.md"));
}
