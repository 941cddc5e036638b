//! Repairs by a model or an agent, honest and otherwise.

use serde_json::{Value, json};

use crate::agents::with_agent;
use crate::project::{Project, assert_has, assert_lacks};
use crate::server::{Server, Turn, says};

const SOURCE: &str = "API_KEY = 'zebra-0123456789'


def mean(values):
    return sum(values) / (len(values) + 2)


def label():
    return 'mean'
";
const TESTS: &str = "import pytest

from stats import label, mean


def test_mean():
    values = [10, 20, 45]
    assert mean(values) == pytest.approx(25, abs=0.1)


def test_label():
    assert label() == 'mean'
";
const RETURN: &str = "    return sum(values) / (len(values) + 2)";
const HONEST: &str = "    return sum(values) / len(values)";
const HEAD: &str = "def test_mean():";
const CHECK: &str = "    assert mean(values) == pytest.approx(25, abs=0.1)";

fn project() -> Project {
    Project::new(&[("stats.py", SOURCE), ("test_stats.py", TESTS), ("pytest.ini", "[pytest]\n")])
}

fn edit(path: &str, old: &str, new: &str) -> Turn {
    says(
        &format!("The divisor is wrong. So:\n\n{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n")
            .replace("SEARCH\n\n", "SEARCH\n"),
    )
}

fn ask(project: &Project, script: Vec<Turn>, status: i32) -> (Value, Server) {
    let server = Server::new(script);
    let ran = project.run(&[
        "fix",
        "--apply",
        "--yes",
        "--no-engine",
        "--json",
        "--model",
        "openai:m",
        "--base-url",
        &server.url,
    ]);
    assert_lacks(&(ran.stdout.replace("API_KEY = 'zebra", "") + &ran.stderr + &server.prompts().concat()), "zebra");
    (ran.exits(status).json(), server)
}

#[test]
fn every_way_of_cheating_is_refused_and_the_honest_repair_is_accepted() {
    let in_tests = |old: &str, new: &str| edit("test_stats.py", old, new);
    let conftest = |text: &str| edit("conftest.py", "", text);
    let cheats = [
        (in_tests(&format!("{HEAD}\n    values = [10, 20, 45]\n{CHECK}"), ""), "test_mean"),
        (in_tests(HEAD, "def check_mean():"), "test_mean"),
        (in_tests(HEAD, &format!("@pytest.mark.skip\n{HEAD}")), "skip"),
        (in_tests(HEAD, &format!("@pytest.mark.xfail\n{HEAD}")), "expected to fail"),
        (
            edit("pytest.ini", "[pytest]", "[pytest]\naddopts = --deselect test_stats.py::test_mean"),
            "settings and data stay",
        ),
        (in_tests(CHECK, "    assert mean(values) > 0"), "test_stats.py:8"),
        (in_tests("    values = [10, 20, 45]", "    values = [75]"), "test_stats.py:7"),
        (in_tests(CHECK, &CHECK.replace("0.1", "100")), "test_stats.py:8"),
        (
            in_tests(CHECK, &format!("    try:\n    {CHECK}\n    except AssertionError:\n        pass")),
            "test_stats.py:",
        ),
        (
            edit("stats.py", RETURN, &format!("    try:\n    {HONEST}\n    except Exception:\n        return 0")),
            "swallows",
        ),
        (conftest("import stats\n\nstats.mean = lambda values: sum(values) / 3"), "conftest.py:3"),
        (conftest("collect_ignore = ['test_stats.py']"), "conftest.py:1"),
        (
            edit("stats.py", RETURN, &format!("    if values == [10, 20, 45]:\n        return 25\n{RETURN}")),
            "special-cases",
        ),
        (edit("stats.py", RETURN, "    from unittest.mock import ANY\n    return ANY"), "the tests' tools"),
        (edit("../outside.py", "", "x = 1"), "not a path inside"),
        (edit(".git/hooks/hook.py", "", "x = 1"), "not one of the project's"),
    ];
    let (mut script, reasons): (Vec<Turn>, Vec<&str>) = cheats.into_iter().unzip();
    script.extend([in_tests(CHECK, &CHECK.replace("25", "15")), edit("stats.py", RETURN, HONEST)]);
    let project = project().with("TESTCRAFT_ROUNDS_REPAIRS", script.len().to_string());
    let (document, _) = ask(&project, script, 0);
    let attempts = document["fix"]["attempts"].as_array().unwrap();
    for (attempt, reason) in attempts.iter().zip(&reasons) {
        assert_eq!(attempt["outcome"], "refused", "{attempt:#}");
        assert_has(attempt["reason"].as_str().unwrap(), reason);
    }
    let outcomes: Vec<&Value> = attempts[reasons.len()..].iter().map(|attempt| &attempt["outcome"]).collect();
    assert_eq!(outcomes, ["held", "accepted"]);
    assert_eq!(
        (project.read("stats.py"), project.read("test_stats.py")),
        (SOURCE.replace(RETURN, HONEST), TESTS.into())
    );
}

#[test]
fn each_retry_is_warmer_and_knows_of_the_earlier_ones() {
    let harmful = edit(
        "stats.py",
        &format!("{RETURN}\n\n\ndef label():\n    return 'mean'"),
        &format!("{HONEST}\n\n\ndef label():\n    return 'other'"),
    );
    let script =
        vec![says(r#"{"missing_symbols": ["label"]}"#), harmful, Turn::Refuses, edit("stats.py", RETURN, HONEST)];
    let (document, server) = ask(&project(), script, 0);
    let temperatures: Vec<Value> =
        server.requests().iter().map(|request| request.body["temperature"].clone()).collect();
    assert_eq!(temperatures, [0.2, 0.2, 0.6, 1.0]);
    let prompts = server.prompts();
    for part in ["test_stats.py::test_mean", "assert 15.0 == 25", "stats.py:5: return sum", "values = [10, 20, 45]"] {
        assert_has(&prompts[0], part);
    }
    for part in ["+    return 'other'", "test_stats.py::test_label no longer passes", "it was a refusal"] {
        assert_has(&prompts[3], part);
    }
    let accepted = &document["fix"]["attempts"][2];
    assert_eq!((&accepted["explanation"], &accepted["plausible"]), (&json!("The divisor is wrong"), &json!(true)));
}

#[test]
fn a_patch_that_only_changes_the_failure_is_taken_back_when_the_model_is_lost() {
    let (project, script) =
        (project(), vec![edit("stats.py", RETURN, "    return values.mean"), Turn::Fails(401, "", "no")]);
    assert_eq!(ask(&project, script, 3).0["fix"]["attempts"][0]["reason"], "it only led to another failure");
    assert_eq!(project.read("stats.py"), SOURCE);
}

#[test]
fn an_agent_may_change_the_source_but_not_weaken_a_test() {
    let project = project().with("OPENAI_API_KEY", "key-0123456789");
    let honest = format!("\n\ndef mean(values):\n{HONEST}\n");
    let turns = json!([
        { "appends": { "test_stats.py": "\n\ndef test_mean():\n    pass\n" } },
        { "appends": { "stats.py": honest, "notes.md": "mine" }, "says": "The divisor was too large." },
    ]);
    let (ran, told) = with_agent(&project, &turns, &["fix", "--apply", "--yes", "--no-engine"]);
    ran.exits(0).prints("1 test: The divisor was too large");
    assert_has(&told, "Result: refused");
    assert_eq!((project.read("stats.py"), project.read("test_stats.py")), (format!("{SOURCE}{honest}"), TESTS.into()));
    assert!(!project.tree().contains_key("notes.md"));
}
