//! Tests that an intended change has outdated. `crates/repair` tests how each kind is written.

use crate::project::{Project, SIGN, assert_has, assert_lacks, environment};

const ACCEPT: [&str; 3] = ["fix", "--apply", "--accept-new-behavior"];

#[test]
fn messages_mocks_arguments_and_doctests_wait_for_consent() {
    let source = "def book(free, mailer, fee):\n    \"\"\"\n    >>> book(2, print, 0)\n    booked\n    1\n    >>> book(3, print, 0)\n    booked\n    2\n    \"\"\"\n    \
                  if free < 1:\n        raise ValueError('Sold out (sorry)')\n    mailer('seat booked', end='!\\n')\n    return free - 1 + fee\n";
    let tests = "import unittest\nfrom unittest.mock import Mock\n\nimport pytest\n\nfrom seats import book\n\n\n\
                 def test_full():\n    with pytest.raises(ValueError, match='No seats'):\n        book(0, Mock(), 0)\n\n\n\
                 class Full(unittest.TestCase):\n    def test_full(self):\n        self.assertRaisesRegex(ValueError, '^No seats$', book, 0, None, 0)\n\n\n\
                 def test_mail():\n    mailer = Mock()\n    book(1, mailer, 0)\n    mailer.assert_called_once_with('booked')\n\n\n\
                 def test_left():\n    assert book(5, Mock()) == 4\n";
    let project = Project::new(&[
        ("seats.py", source),
        ("test_seats.py", tests),
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules\n"),
    ]);
    let ran = project.run(&["fix", "--apply", "--yes", "--in", "tests"]).exits(1).prints("Nothing was repaired");
    ran.prints("expects 'No seats', gets r'Sold out \\(sorry\\)'")
        .prints("expects ('booked'), gets ('seat booked', end='!\\n')");
    project.run(&ACCEPT).exits(0).prints("`book(5, Mock())` becomes `book(5, Mock(), fee=0)`");
    assert_eq!(project.read("seats.py"), source.replace("    booked", "    seat booked!"));
    assert_has(&project.read("test_seats.py"), r"ValueError, r'^Sold out \(sorry\)$', book");
    project.pytest().exits(0);
}

#[test]
fn snapshots_in_files_and_in_the_test() {
    let tests = "import inline_snapshot\nfrom tags import tag\n\n\ndef test_file(snapshot):\n    assert tag(1) == snapshot\n\n\n\
                 def test_kept(snapshot):\n    assert 'same' == snapshot\n\n\ndef test_inline():\n    assert tag(2) == inline_snapshot.snapshot('n2')\n";
    let stored = "# serializer version: 1\n# name: test_file\n  'n1'\n# ---\n# name: test_kept\n  'same'\n# ---\n";
    let files = [
        ("tags.py", "def tag(n):\n    return f'number {n}'\n"),
        ("test_tags.py", tests),
        ("__snapshots__/test_tags.ambr", stored),
    ];
    let project = Project::new(&files).with("VIRTUAL_ENV", environment("after_upgrade"));
    project
        .run(&["fix", "--apply", "--yes", "--in", "tests"])
        .exits(1)
        .prints("test_tags.ambr:3 expects 'n1', gets 'number 1'");
    assert_eq!(project.read(files[2].0), stored);
    project.run(&ACCEPT).exits(0);
    assert_eq!(project.read(files[2].0), stored.replace("n1", "number 1"));
    assert_eq!(project.read("test_tags.py"), tests.replace("n2", "number 2"));
}

#[test]
fn testcrafts_own_tests_are_recorded_again_until_a_person_edits_them() {
    let (project, file) = (Project::new(&[("signs.py", SIGN)]), "tests/test_signs.py");
    project.generate(&["signs.py"]).exits(0);
    project.replace("signs.py", "'positive'", "'plus'");
    project.run(&ACCEPT).exits(0);
    project.replace("signs.py", "return 'negative'", "raise ValueError('below zero')");
    project.run(&["fix", "--in", "tests"]).exits(1).prints("--accept-new-behavior records it again");
    project.run(&ACCEPT).exits(0).prints("is recorded again");
    assert_has(&project.read(file), "below zero");
    assert_lacks(&project.read(file), "negative\")");
    project.pytest().exits(0);
    project.write(file, project.read(file) + "\n\ndef test_mine():\n    assert sign(7) == 'plus'\n");
    project.replace("signs.py", "raise ValueError('below zero')", "return 'minus'");
    project.run(&[&ACCEPT[..], &["--in", "tests"]].concat()).exits(1).prints("Nothing was repaired");
}
