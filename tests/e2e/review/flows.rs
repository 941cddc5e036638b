//! Starting the flows from the screen, and reviewing what is not a test file.

use serde_json::json;

use super::terminal::Terminal;
use super::{will_edit, with_editor};
use crate::project::{Project, SIGN, assert_has};
use crate::server::{Server, code, says};

const TESTS: &str = "from signs import sign\n\n\ndef test_zero():\n    assert sign(0) == 'positive'\n\n\n\
    def test_minus_one():\n    assert sign(-1) == 'negative'\n";

#[test]
fn a_bug_note_and_a_fix_are_started_edited_and_judged_by_their_own_gates() {
    let broken = SIGN.replace("< 0", "<= 0");
    let project = with_editor(Project::new(&[("signs.py", &broken), ("test_signs.py", TESTS)]));
    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("Nothing is pending.").press("m").sees("A failing test").press("test_signs.py::test_zero\r");
    terminal.sees("ended after").press("\r").sees("bug note: test_bug_sign_wrong_result.py").sees("reproduces ·");
    will_edit(&project, "s/sign(0)/sign(1)/");
    terminal.press("e").sees("it does not fail").press("d").sees("reproduces ·");
    will_edit(&project, "s/def test_zero/def test_zero_is_positive/");
    terminal.press("e").sees("again: reproduces.").press("\t\t").sees("# BUG NOTE: sign gives a wrong result");

    terminal.press("f\r").sees("ended after").press("\r").sees("fix: signs.py").sees("1 more test passing · plausible");
    will_edit(&project, "s/if number.*/if number < -1:/");
    terminal.press("e").sees("test_signs.py::test_minus_one no longer passes");
    will_edit(&project, "s/if number.*/if 0 > number:/");
    terminal.press("e").sees("Judged signs.py again: verified.");
    assert_eq!(project.read("signs.py"), broken);
    terminal.press("a").sees("Wrote signs.py").press("\x1b[D").sees("bug note:").press("a").sees("Nothing is pending.");

    assert_eq!(project.read("signs.py"), SIGN.replace("number < 0", "0 > number"));
    assert_has(&project.read("test_bug_sign_wrong_result.py"), "def test_zero_is_positive");
    project.pytest().exits(0).prints("3 passed");
}

#[test]
fn a_test_plan_is_edited_and_then_written_by_the_model() {
    let tests = "from signs import sign\n\ndef test_below():\n    assert sign(-1) == 'negative'\n\n\
                 def test_zero():\n    assert sign(0) == 'positive'\n";
    let server = Server::new(vec![says(r#"{"plan": ["below zero", "a duck"]}"#), code(tests)]);
    let project = with_editor(Project::new(&[("signs.py", SIGN)])).with("TESTCRAFT_MUTATION_SAMPLE", "0");
    let mut terminal = Terminal::open(&project, &["--no-engine", "--model=openai:m", "--base-url", &server.url]);
    terminal.sees("Nothing is pending.").press("psigns.py\r").sees("ended after").press("\r");
    terminal.sees("test plan: signs.py").sees("2. a duck");
    will_edit(&project, "s/\"a duck\"/,/");
    terminal.press("e").sees("It does not pass the gates").sees("line 7").does_not_see("keep it");
    will_edit(&project, "s/^ *,$/\"zero itself\"/");
    terminal.press("e").sees("2. zero itself").press("a").sees("--plan .testcraft/plans/signs.json");

    terminal.press("\r").sees("ended after").press("\r").sees("1 of 1 · tests: tests/test_signs.py");

    assert_has(&server.prompts()[1], "zero itself");
    assert_has(&project.read(".testcraft/plans/done/signs.json"), "zero itself");
}

#[test]
fn a_feature_plan_shows_its_commands_before_it_runs_them() {
    let project = with_editor(Project::new(&[("signs.py", SIGN)]));
    let files = json!({ "create": [{ "path": "use.py", "content": "from signs import sign\n\nprint(sign(1))\n" }] });
    let task = json!({ "id": "a", "title": "Use it", "files": files, "commands": [{ "command": "touch ran" }] });
    project.write("../plan.json", json!({ "version": 1, "tasks": [task] }).to_string());
    project.run(&["feature", "apply", "../plan.json"]).exits(1);
    let mut terminal = Terminal::open(&project, &[]);
    terminal.sees("feature plan: Use it").sees("$ touch ran").sees("+ print(sign(1))").sees("0 blockers");
    will_edit(&project, "s/import sign$/import sing/");
    terminal.press("e").sees("It does not pass the gates").sees("sing");
    will_edit(&project, "s/import sing$/import sign/; s/sign(1)/sign(2)/");
    terminal.press("e").sees("+ print(sign(2))");

    terminal.press("a").sees("Apply this plan?").sees("run `touch ran`").press("n").sees("ended after");
    assert!(!project.root.join("ran").exists());
    terminal
        .press("\ra")
        .sees("Apply this plan?")
        .press("y")
        .sees("ended after")
        .press("\r")
        .sees("Nothing is pending.");

    assert!(project.root.join("ran").exists() && project.read("use.py").contains("sign(2)"));
}
