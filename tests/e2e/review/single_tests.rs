//! Accepting, rejecting and editing the tests of a pending file.

use super::terminal::Terminal;
use super::{will_edit, with_editor, with_pending_tests};
use crate::project::{Project, Ran, assert_has, assert_lacks};
use crate::qa::equipped;

#[test]
fn each_test_goes_its_own_way_and_each_file_is_undone_by_itself() {
    let project = with_pending_tests();
    let before = project.users_files();
    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("1 of 2 · tests: tests/test_shapes.py").sees("branches 0 → 2 of 2 · mutants killed 0 →");
    terminal.sees("✓ harms no test").sees("a accept r reject s skip").sees("q quit");
    terminal.press("\t").sees("test_area").sees("mutants +").press("a").sees("test 2 of").sees("test_check");
    terminal.press("r").sees("test 3 of").sees("Enter writes 1, drops 1 and leaves 1 pending.");
    will_edit(&project, "$a\\\n(");
    terminal.press("e").sees("It does not pass the gates").press("d").sees("drops 1");
    terminal.press("q").sees("Leave, and forget the marks?").press("n\r").sees("Wrote 1 test to tests/test_shapes.py");
    let written = project.read("tests/test_shapes.py");
    assert!(
        written.contains("def test_area") && !["check", "pytest", "edge"].iter().any(|word| written.contains(word))
    );
    project.pytest().exits(0);

    terminal.sees("verified · 1 new test").press("a").sees("tests: tests/test_signs.py");
    assert_has(&project.read("tests/test_shapes.py"), "from shapes import area, edge\n");
    project.replace("src/signs.py", "'negative'", "'minus'");
    terminal.press("q").ends_with(0).sees("1 dropped, 1 still pending").has_shown_colour.then_some(()).unwrap();

    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("src/signs.py has changed").press("a").sees("This is not verified. Write it anyway?").sees("'minus'");
    terminal.press("nr").sees("Nothing is pending.").press("q").ends_with(0);
    project.replace("src/signs.py", "'minus'", "'negative'");
    project.run(&["generate", "src/shapes.py", "--executions=200"]).exits(0).prints("unchanged");
    project.run(&["undo"]).exits(0);
    assert_eq!(project.read("tests/test_shapes.py"), written);
    project.run(&["undo"]).exits(0);
    assert_eq!(project.users_files(), before);
}

#[test]
fn accepted_tests_that_are_undone_rejoin_the_skipped_ones() {
    let project = with_pending_tests();
    let before = project.users_files();
    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("1 of 2").press("\ta\r").sees("Wrote 1 test");
    terminal.press("q").ends_with(0).sees("`testcraft undo 3` takes that back.");

    project.run(&["undo"]).exits(0);
    assert_eq!(project.users_files(), before);
    project.run(&["review"]).exits(0).prints("tests/test_shapes.py   verified, 3 tests").prints("resume 2 --yes");
    project.write("tests/test_shapes.py", "");
    assert_lacks(&project.run(&["review"]).exits(0).prints("undo 2").stdout, "resume 2");
    std::fs::remove_file(project.root.join("tests/test_shapes.py")).unwrap();
    project.run(&["resume", "2", "--yes"]).exits(0).prints("Wrote 2 files");
    project.pytest().exits(0);
}

#[test]
fn a_bootstrap_that_is_edited_holds_up_no_other_file() {
    let project = with_pending_tests();
    Terminal::open(&project, &[]).sees("1 of 2").press("a").sees("1 of 1").press("q").ends_with(0);
    project.write("tests/conftest.py", project.read("tests/conftest.py") + "# Mine.\n");
    project.run(&["review"]).exits(0).prints("accept   testcraft resume 1 --yes");
    project.run(&["resume", "1", "--yes"]).exits(0).prints("Wrote tests/test_signs.py.");
    assert_has(&project.read("tests/conftest.py"), "# Mine.");
}

#[test]
fn an_edit_is_judged_again_and_never_lost() {
    let project = with_pending_tests();
    let mut terminal = Terminal::open(&project, &[]);
    will_edit(&project, "");
    terminal.sees("1 of 2").press("r").sees("1 of 1").sees("verified").press("e").sees("Nothing was changed.");

    will_edit(&project, "$a\\\n\\\n\\\ndef test_mine():\\\n    assert sign(7) == 'odd \\x1b[2J'");
    terminal.press("e").sees("It does not pass the gates").sees("test_mine (passes):").sees("+def test_mine");
    terminal.press("u").sees("unverified · ").sees("✗ passes").press("q").ends_with(0);
    project.run(&["review"]).exits(0).prints("unverified");

    let mut terminal = Terminal::open(&project, &[]);
    will_edit(&project, "/def test_mine/,$d\ns/^def test_/def test_the_/");
    terminal.sees("unverified").press("e").sees("again: verified.").press("a").sees("Nothing is pending.");
    assert_has(&project.read("tests/test_signs.py"), "def test_the_sign");
    assert_eq!(project.run(&["sessions", "--json"]).json()["sessions"][0]["standing"], "verified");
}

#[test]
fn a_row_of_a_go_table_is_edited_and_rejected_like_a_test() {
    let go = "package sign\n\nfunc Sign(n int) string {\n\tif n < 0 {\n\t\treturn \"negative\"\n\t}\n\treturn \"positive\"\n}\n";
    let project =
        with_editor(equipped(Project::new(&[("go.mod", "module example.com/sign\n\ngo 1.19\n"), ("a.go", go)])));
    project.run(&["generate", "--pending", "--executions=200"]).exits(0);
    let mut terminal = Terminal::open(&project, &[]);
    will_edit(&project, "s/TestSign/TestTheSign/");
    terminal.sees("tests: a_test.go").press("e").sees("again: verified.");
    terminal.press("\tr\x1b[Z\x1b[Z").sees("accept the rest").press("a").sees("Wrote 1 test to a_test.go, 1 dropped");

    let go = project.read("a_test.go");
    assert!(go.contains("\"negative\"") != go.contains("\"positive\""), "{go}");
    assert_has(&go, "func TestTheSign(");
    let checked = project.command("sh").args(["-c", "gofmt -l a_test.go; go test . >&2"]).output().unwrap();
    assert_eq!(Ran::from(checked).exits(0).stdout, "");
}

#[test]
fn the_bootstrap_goes_with_the_first_file_and_comes_back_with_the_next() {
    let project = with_pending_tests();
    Terminal::open(&project, &[]).sees("1 of 2").press("a").sees("1 of 1").press("q").ends_with(0);
    project.run(&["undo"]).exits(0);
    assert!(!project.root.join("tests").exists());
    project.run(&["resume", "1", "--yes"]).exits(0).prints("Wrote 2 files");
    project.pytest().exits(0);
}
