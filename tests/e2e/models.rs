//! PLAN, GENERATE, REFINE and MANUAL FIX, with scripted answers and real gates.

use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks};
use crate::server::{Server, Turn, code, says};

const FEES: &str = "from shop.rates import FLAT

API_KEY = 'zebra-0123456789'


def fee(total):
    \"\"\"Free from 50.\"\"\"
    if total < 0:
        raise ValueError('negative')
    if total > 50:
        return 0
    return FLAT
";
const PLAN: &str = "```json\n{\"plan\": [\"a small order pays\", {\"case\": \"a large one does not\"}]}\n```";
const FIRST: &str = "from src.shop.fees import fee, invented
from no_such_package import helper

def fee(total):
    return 5

@pytest.mark.unit
@pytest.mark.parametrize('total, expected', [
    (0, 5),
    (60, 1),
])
def test_fee(total, expected):
    assert fee(total) == expected

def test_helper():
    assert fee(helper()) == 5

def test_mocked():
    with patch('shop.fees.fee', return_value=3) as mocked:
        assert mocked(1) == 3

def test_broken():
    assert fee(1 ==
";
const SECOND: &str = "def test_large_orders_are_free():
    assert fee(51) == 0

def test_fifty_is_free():
    # BUG: the docstring says that it is free from 50
    assert fee(50) == 0

def test_negative():
    with pytest.raises(ValueError):
        fee(-1)
";
const BUG: &str = "```python\ndef test_fifty_is_free():\n    assert fee(50) == 0\n```\n\
                   ```json\n{\"title\": \"50 is not free\", \"fix_sketch\": \"Use `>=`.\"}\n```";
const HONEST: &str = "def test_negative():\n    assert sign(-1) == 'negative'\n";

fn shop() -> Project {
    let rates = "FLAT = 5\n\n\ndef vat():\n    return 19\n";
    Project::new(&[("src/shop/__init__.py", ""), ("src/shop/fees.py", FEES), ("src/shop/rates.py", rates)])
}

fn ask(project: &Project, provider: &str, script: Vec<Turn>, args: &[&str]) -> (Ran, Server) {
    let (server, model) = (Server::new(script), format!("{provider}:m"));
    (project.run(&[args, &["--model", &model, "--base-url", &server.url]].concat()), server)
}

#[test]
fn every_stage_from_the_plan_to_a_bug_note() {
    let project = shop().with("TESTCRAFT_ROUNDS_REFINEMENTS", "1");
    let missing = says(r#"{"plan": [], "missing_symbols": ["vat", "nowhere"]}"#);
    let script = vec![
        missing,
        says(PLAN),
        code(FIRST),
        says(r#"{"missing_symbols": ["shop.rates.FLAT"]}"#),
        code(SECOND),
        says(BUG),
    ];
    let (ran, server) = ask(&project, "anthropic", script, &["generate", "src/shop/fees.py", "--no-engine", "--yes"]);
    let ran = ran.exits(0).prints("0 → 100%").prints("3 of 8 tests accepted in 2 rounds").prints("50 is not free");

    let prompts = server.prompts();
    assert_lacks(&prompts[0], "def vat");
    for part in ["def vat", "do not ask again: nowhere"] {
        assert_has(&prompts[1], part);
    }
    assert_has(&prompts[2], "2. case: a large one does not");
    for part in [
        "assert 0 == 1",
        "No module named 'no_such_package'",
        "test_broken is not valid",
        "`return 0` never runs",
        "no test fails if",
    ] {
        assert_has(&prompts[3], part);
    }
    assert_has(&prompts[5], "assert 5 == 0");
    assert_lacks(&(prompts.concat() + &ran.stdout + &ran.stderr), "zebra");

    let written = project.read("tests/test_fees.py");
    for absent in ["(60, 1)", "def fee", "unit", "patch", "fifty", "src."] {
        assert_lacks(&written, absent);
    }
    project.pytest().exits(0).prints("3 passed");
    assert_eq!(project.read(".testcraft/coverage/history.jsonl").lines().count(), 2);

    project.run(&["sessions"]).prints("pending, reproduces");
    project.run(&["resume", "--yes"]).exits(0);
    assert_has(&project.read("tests/bug_fee_wrong_result.md"), "Use `>=`.");
    project.pytest().exits(1).prints("test_bug_fee_wrong_result.py::test_fifty_is_free");
    assert_eq!(project.read("src/shop/fees.py"), FEES);
}

const LOCK: &str = "import zlib

def opens(word: str) -> bool:
    if zlib.crc32(word.encode()) == 907060870:
        return True
    return False
";

/// With the engine, which cannot find the word.
fn ask_about_lock(project: &Project, script: Vec<Turn>) -> (Ran, Server) {
    let args = ["generate", "--executions", "500", "--yes", "--json", "--target", "100", "--jobs", "1"];
    let (ran, server) = ask(project, "openai", script, &args);
    (ran, server)
}

#[test]
fn the_model_is_asked_only_about_what_the_engine_leaves_and_may_replace_its_tests() {
    let project = Project::new(&[("lock.py", LOCK), ("maths.py", SIGN)]);
    let reply = r#"```python
def test_only_the_word_opens():
    assert opens("hello") is True
    assert opens("goodbye") is False
```
```json
{"replaces": ["test_opens_returns_false"]}
```"#;
    let (ran, server) = ask_about_lock(&project, vec![says(reply), Turn::Fails(401, "", "no")]);
    assert_eq!(ran.module("lock")["after"]["branches"]["covered"], 2);
    assert_eq!(ran.module("maths")["asked"]["rounds"].as_array().unwrap().len(), 0);
    assert_eq!(server.requests().len(), 1);
    assert_has(&server.prompts()[0], "opens, line 5: `return True` never runs");
    assert_has(&server.prompts()[0], "def test_opens_returns_false(");
    assert_lacks(&server.prompts()[0], "`return False` never runs");
    assert_eq!(project.read("tests/test_lock.py").matches("def test_").count(), 1);
}

#[test]
fn a_test_stays_if_its_replacement_does_less() {
    let project = Project::new(&[("lock.py", LOCK)]);
    let reply = "```python\ndef test_the_word_opens():\n    assert opens('hello') is True\n```\n\
                 ```json\n{\"replaces\": [\"test_opens_returns_false\"], \"unreachable\": true}\n```";
    let (ran, _) = ask_about_lock(&project, vec![says(reply)]);
    assert_eq!(ran.module("lock")["after"]["branches"]["covered"], 2);
    assert_has(&project.read("tests/test_lock.py"), "def test_opens_returns_false(");
}

#[test]
fn the_engine_makes_tests_of_a_models_inputs() {
    let project = Project::new(&[("lock.py", LOCK)]);
    let (ran, _) = ask_about_lock(&project, vec![says(r#"{"inputs": ["opens('hello')"], "unreachable": true}"#)]);
    assert_eq!(ran.module("lock")["after"]["branches"]["covered"], 2);
    assert_has(&project.read("tests/test_lock.py"), "opens(\"hello\") is True");
}

#[test]
fn a_models_input_cannot_be_a_part_of_a_secret() {
    let source = format!("{}\nAPI_KEY = 'hello-0123456789'\n", LOCK);
    let project = Project::new(&[("lock.py", &source)]);
    ask_about_lock(&project, vec![says(r#"{"inputs": ["opens(API_KEY[:5])"], "unreachable": true}"#)]);
    assert_lacks(&project.read("tests/test_lock.py"), "is True");
}

#[test]
fn a_model_may_rename_a_test_and_end_the_loop() {
    let project = Project::new(&[("lock.py", LOCK)]);
    let reply = r#"{"rename": {"test_opens_returns_false": "test_a_wrong_word_is_refused"}, "unreachable": true}"#;
    let (ran, server) = ask_about_lock(&project, vec![says(reply), Turn::Fails(401, "", "no")]);
    assert_eq!(server.requests().len(), 1);
    assert_has(&ran.module("lock")["asked"].to_string(), "no input can reach the rest");
    let written = project.read("tests/test_lock.py");
    assert_has(&written, "def test_a_wrong_word_is_refused(");
    assert_lacks(&written, "test_opens_returns_false");
}

#[test]
fn a_plan_waits_for_approval_and_what_was_verified_outlives_the_model() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let (ran, server) = ask(&project, "openai", vec![says(PLAN)], &["generate", "--no-engine"]);
    ran.exits(1).prints("generate --plan .testcraft/plans/maths.json");
    assert_eq!((server.requests().len(), project.users_files().len()), (1, 1));

    project.replace(".testcraft/plans/maths.json", "a small order pays", "my own step");
    let cut = format!("```python\n{HONEST}\ndef test_cut():\n    assert sign(1) == 'positive'");
    let script = vec![Turn::IsCutOff(cut), Turn::Fails(401, "", "expired")];
    let (ran, server) =
        ask(&project, "openai", script, &["generate", "--no-engine", "--plan", ".testcraft/plans/maths.json"]);
    ran.exits(3).prints("refused the key: expired");
    assert_has(&server.prompts()[0], "1. my own step");
    project.pytest().exits(0).prints("1 passed");
}

#[test]
fn failures_that_no_rewrite_can_cure_end_the_loop() {
    let project = Project::new(&[
        ("lazy.py", "def load():\n    import not_installed\n    return 1\n"),
        ("eager.py", "import absent\ndef f(): ...\n"),
    ]);
    let script = vec![says(PLAN), code("def test_load():\n    assert load() == 1")];
    let (ran, server) = ask(&project, "ollama", script, &["generate", "--no-engine", "--yes"]);
    ran.exits(1).prints("lazy.py needs what is not installed").prints("eager.py: cannot be imported");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn with_no_tests_nothing_runs_and_nothing_is_called_verified() {
    let project =
        Project::new(&[("maths.py", &format!("{SIGN}open('ran', 'w')\n"))]).with("TESTCRAFT_PYTHON", "/no/python");
    let report = r#"{"files": {"C:\\ci\\maths.py": {"executed_lines": [1, 2, 4], "missing_lines": [3]}}}"#;
    project.write("report.json", format!("\u{feff}{report}"));
    let args = ["generate", "--no-tests", "--coverage", "report.json", "--yes", "--json"];
    let (ran, server) = ask(&project, "anthropic", vec![says(PLAN), Turn::Refuses, code(HONEST)], &args);
    assert_eq!(ran.exits(0).json()["standing"], "unverified");
    assert_has(&server.prompts()[0], "`return 'negative'` never runs");
    assert_has(&server.prompts()[2], "it was a refusal");
    assert_has(&project.read("tests/test_maths.py"), "Unverified");
    project.run(&["generate", "--no-tests"]).exits(2).warns("--no-tests needs a model or an agent");
    project.write("report.json", &report[..40]);
    project
        .run(&["generate", "--coverage", "report.json"])
        .exits(2)
        .warns("report.json cannot be used")
        .warns("line 1");
}

#[test]
fn the_import_policy_can_put_the_target_first() {
    let project = Project::new(&[("maths.py", SIGN)]).with("TESTCRAFT_IMPORTS_TARGET_FIRST", "true");
    let script = vec![says(PLAN), code("import math\ndef test_negative():\n    assert sign(-math.pi) == 'negative'")];
    ask(&project, "openai", script, &["generate", "--no-engine", "--yes", "--target", "50"]).0.exits(0);
    assert_has(&project.read("tests/test_maths.py"), "from maths import sign\n\nimport math\n");
}
