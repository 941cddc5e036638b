//! The agent loop, against an agent on the official ACP SDK.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::interruption::{send_signal, wait_until};
use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks, checkout, environment};

const NEGATIVE: &str = "\n\ndef test_negative(debt):\n    assert sign(debt) == 'negative'\n";
const POSITIVE: &str = "\n\ndef test_zero():\n    assert sign(0) == 'positive'\n";
const FIXTURE: &str = "import pytest\n\n\n@pytest.fixture\ndef debt():\n    return -1\n";
const TESTS: &str = "tests/test_maths.py";

fn project() -> Project {
    Project::new(&[("maths.py", SIGN), ("tests/conftest.py", ""), ("conftest.py", "")])
        .with("OPENAI_API_KEY", "key-0123456789")
}

/// The value of `--agent` that acts out the turns, and the file in which it logs what it is told.
pub(crate) fn scripted_agent(project: &Project, turns: &Value) -> (String, PathBuf) {
    let (script, log) = (project.outside("tmp/agent").join("script.json"), project.outside("tmp/agent").join("log"));
    fs::write(&script, turns.to_string()).unwrap();
    let (python, agent) = (environment("default").join("bin/python"), checkout().join("tests/e2e/scripted_agent.py"));
    (format!("{python:?} {agent:?} {script:?} {log:?}"), log)
}

/// The run, and what the agent was told.
pub(crate) fn with_agent(project: &Project, turns: &Value, args: &[&str]) -> (Ran, String) {
    let (agent, log) = scripted_agent(project, turns);
    (project.run(&[args, &["--agent", &agent]].concat()), fs::read_to_string(log).unwrap_or_default())
}

#[test]
fn the_loop_runs_to_the_target_and_takes_only_tests() {
    let project = project();
    let original = project.root.join("maths.py").display().to_string();
    let wrong = format!("{NEGATIVE}\n\ndef test_wrong():\n    assert sign(1) == 'one'\n");
    let turns = json!([
        { "appends": { TESTS: wrong, "tests/conftest.py": FIXTURE, "maths.py": "# mine\n", "notes.md": "", &original: "# escaped\n" } },
        { "appends": { "tests/test_more.py": POSITIVE } },
    ]);
    let (ran, told) = with_agent(&project, &turns, &["generate", "--no-engine", "--target", "100", "--json"]);
    let ran = ran.exits(0);
    let asked = &ran.module("maths")["asked"];
    assert_eq!(asked["ignored"], json!(["maths.py", "notes.md"]));
    assert_eq!(
        asked["rounds"],
        json!([{ "proposed": 2, "accepted": 1, "percent": 50.0 }, { "proposed": 1, "accepted": 1, "percent": 100.0 }])
    );
    for part in [
        "Add the missing tests to tests/test_maths.py",
        "id of allow_once",
        "assert 'positive' == 'one'",
        "`return 'positive'` never runs",
    ] {
        assert_has(&told, part);
    }
    assert_eq!(project.read("maths.py") == SIGN, ran.json()["sandbox"]["writes"] == true);
    assert_eq!(project.read("tests/conftest.py"), "");
    assert_lacks(&project.read(TESTS), "skip");
    assert_has(&project.read(".testcraft/coverage/maths.json"), "\"round\": 2");
    project.pytest().exits(0).prints("2 passed");
}

#[test]
fn an_agent_that_dies_is_named_and_what_was_verified_is_kept() {
    let (project, turns) = (project(), json!([{ "says": format!("```python\n{POSITIVE}```") }, { "dies": true }]));
    with_agent(&project, &turns, &["generate", "--no-engine"]).0.exits(3).prints("with status 9: out of memory");
    project.pytest().exits(0).prints("1 passed");
}

#[test]
fn an_agent_that_makes_no_progress_is_stopped() {
    let (ran, _) = with_agent(&project(), &json!([{}, {}, { "dies": true }]), &["generate", "--no-engine"]);
    ran.exits(1).prints("it held no new test");
}

#[test]
fn ctrl_c_cancels_the_turn_of_an_agent_that_hangs() {
    let project = project();
    let (agent, log) = scripted_agent(&project, &json!([{ "hangs": true }]));
    let mut generate = project.testcraft(&["generate", "--no-tests", "--agent", &agent]);
    let child = generate.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the agent has its prompt", || log.exists());
    send_signal("INT", &child);
    Ran::from(child.wait_with_output().unwrap()).exits(130);
    assert!(fs::read_to_string(log).unwrap().ends_with("\ncancelled\n"));
}

#[test]
fn with_no_tests_an_agent_may_run_nothing_and_its_file_waits() {
    let project = project();
    let (ran, told) = with_agent(&project, &json!([{ "appends": { TESTS: POSITIVE } }]), &["generate", "--no-tests"]);
    ran.exits(0).prints("1 test, unverified").prints("is pending");
    assert_has(&told, "Do not run tests");
    assert_has(&told, "id of reject_once");
    project.run(&["sessions"]).prints("pending, unverified");
}

#[test]
fn an_agent_that_is_not_signed_in_is_left_as_it_is() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let (ran, told) = with_agent(&project, &json!([]), &["plan", "maths.py"]);
    ran.exits(3).warns("the agent is not signed in").warns("it offers: A key");
    assert_lacks(&told, "signed in anew");
}
