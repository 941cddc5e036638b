//! Code with collaborators and surroundings: `fixtures/services`.

use crate::project::{Project, Ran, assert_has, assert_lacks, environment};

#[track_caller]
pub(super) fn assert_covers(ran: &Ran, project: &Project, module: &str, parts: &[&str]) -> String {
    let tests = project.read(&format!("tests/test_{}.py", module.rsplit('.').next().unwrap()));
    let branches = &ran.module(module)["after"]["branches"];
    assert_eq!(branches["covered"], branches["total"], "{tests}");
    parts.iter().for_each(|part| assert_has(&tests, part));
    tests
}

/// Besides ruff's defaults: sorted imports, likely bugs, and pytest's style as far as a recording can keep to it.
pub(super) fn assert_ruff_accepts(project: &Project) {
    let mut ruff = project.command(environment("default").join("bin/ruff"));
    ruff.args(["check", "--isolated", "--no-cache", "--select=E4,E7,E9,F,I,B,PT", "--ignore=PT011,PT012", "tests"]);
    Ran::from(ruff.output().unwrap()).exits(0);
}

#[test]
fn fakes_what_is_injected_or_outside_and_sets_the_surroundings() {
    let project = Project::fixture("services");
    let ran = project.run(&["generate", "--executions", "3000", "--json"]).exits(0);
    let billing = [
        "@pytest.fixture\ndef gateway():\n    return create_autospec(Gateway, instance=True)",
        "@pytest.fixture\ndef billing(gateway):",
        "gateway.charge.side_effect = Declined(",
        "gateway.refund.assert_called_once_with(\"held-",
        "receipt 00000000-0000-0000-0000-000000000001",
        "class ConcreteTax(Tax):",
        "mailer.deliver.assert_called_once_with(",
    ];
    assert_covers(&ran, &project, "billing", &billing);
    let outbound = ["setattr(\"outbound.urlopen\"", "setattr(\"subprocess.run\"", "[\"Subject\"] == \"Welcome\""];
    assert_lacks(&assert_covers(&ran, &project, "outbound", &outbound), "MagicMock name=");
    let records = [
        "setenv(\"RECORDS_MODE\", \"double\")",
        "delenv(\"RECORDS_MODE\"",
        "with notebook(tmp_path / ",
        "assert stored_rows(",
        "run_async(collected(countdown(",
        "run_async(entered(",
    ];
    assert_covers(&ran, &project, "records", &records);
    assert_covers(&ran, &project, "tool", &["[\"count\", str(path)]", "[\"greet\", \"--times\", \"21\"]"]);
    assert_ruff_accepts(&project);

    let project = project.with("RECORDS_MODE", "double");
    project.pytest().exits(0);
    project.replace("billing.py", "self._gateway.refund(charge)", "pass");
    project.replace("records.py", "connection.commit()", "pass");
    project.pytest().exits(1).prints("test_billing.py::").prints("test_records.py::");
}

#[test]
fn the_projects_own_fixture_supplies_what_cannot_be_guessed() {
    let project = Project::new(&[
        (
            "vault.py",
            "import hashlib\n\nclass Vault:\n    def __init__(self, phrase: str):\n        \
             if hashlib.sha256(phrase.encode()).hexdigest()[:8] != '41ef4bb0':\n            raise ValueError('locked')\n\n    \
             def doubled(self, number: int) -> int:\n        return 2 * number\n",
        ),
        (
            "conftest.py",
            "import pytest\nfrom vault import Vault\n\n@pytest.fixture\ndef unlocked():\n    return Vault(' '.join(['open', 'sesame']))\n",
        ),
    ]);
    let ran = project.generate(&["--json"]).exits(0);
    assert_covers(&ran, &project, "vault", &["unlocked.doubled("]);
    project.pytest().exits(0);
}

#[test]
fn arranges_the_state_that_a_call_needs_and_leaves_none_behind() {
    let project = Project::fixture("stateful");
    let ran = project.run(&["generate", "--executions", "3000", "--json"]).exits(0);
    let desk = [
        "setattr(\"desk.TICKETS\", tickets)",
        "setattr(\"desk._opened\", 0)",
        ".code)",
        "copy.deepcopy(",
        "\"patience\"",
        "lambda: datetime(2024, ",
    ];
    assert_covers(&ran, &project, "desk", &desk);
    let guards = [
        "    require_adult(18)\n\n    with pytest.raises(ValueError",
        "    with pytest.raises(ValueError):\n        lock.open(",
        "side_effect = TimeoutError(",
    ];
    assert_covers(&ran, &project, "guards", &guards);
    let shelves = project.read("tests/test_shelves.py");
    for part in [
        "monkeypatch.chdir(tmp_path)",
        "write_files(tmp_path, {\"motd.txt\"",
        "\"shelves.STAMP_FILE\"",
        "setenv(\"SHELF_DIR\", str(tmp_path))",
        "too few",
    ] {
        assert_has(&shelves, part);
    }
    // Which of two files comes first is up to the disk.
    assert_lacks(&shelves, ".log\"\n");
    assert_ruff_accepts(&project);
    project.pytest().exits(0);

    let again = project.run(&["generate", "--executions", "3000", "--json"]).exits(0);
    assert_eq!(again.json()["projects"], serde_json::json!([]), "a run with nothing to do starts no interpreter");
}
