//! Code with collaborators, surroundings and state: `fixtures/services` and `fixtures/stateful`.

use super::{assert_covers, assert_ruff_accepts};
use crate::project::{Project, assert_lacks};

#[test]
fn fakes_what_is_injected_or_outside_and_uses_the_projects_own_fixture() {
    let project = Project::fixture("services");
    let ran = project.run(&["generate", "billing.py", "--executions", "3000", "--json"]).exits(0);
    let parts = [
        "@pytest.fixture\ndef gateway():\n    return create_autospec(Gateway, instance=True)",
        "@pytest.fixture\ndef billing(gateway):",
        "gateway.charge.side_effect = Declined(",
        "gateway.refund.assert_called_once_with(\"held-",
        "receipt 00000000-0000-0000-0000-000000000001",
        "class ConcreteTax(Tax):",
        "mailer.deliver.assert_called_once_with(",
        "setattr(\"subprocess.run\"",
        "unlocked.doubled(",
    ];
    assert_lacks(&assert_covers(&ran, &project, "billing", &parts), "MagicMock name=");
    assert_ruff_accepts(&project);
    project.pytest().exits(0);
    project.replace("billing.py", "self._gateway.refund(charge)", "pass");
    project.pytest().exits(1).prints("test_billing.py::");
}

#[test]
fn sets_up_files_variables_databases_and_command_lines() {
    let project = Project::fixture("services");
    let ran = project.run(&["generate", "records.py", "--executions", "1500", "--json"]).exits(0);
    let parts = [
        "setenv(\"RECORDS_MODE\", \"double\")",
        "delenv(\"RECORDS_MODE\"",
        "with notebook(tmp_path / ",
        "assert stored_rows(",
        "run_async(collected(countdown(",
        "run_async(entered(",
        "main([\"greet\", \"--times\", ",
        "\"21\"",
    ];
    assert_covers(&ran, &project, "records", &parts);
    assert_ruff_accepts(&project);
    let project = project.with("RECORDS_MODE", "double");
    project.pytest().exits(0);
    project.replace("records.py", "connection.commit()", "pass");
    project.pytest().exits(1).prints("test_records.py::");
}

#[test]
fn arranges_the_state_that_a_call_needs_and_leaves_none_behind() {
    let project = Project::fixture("stateful");
    let generate = || project.run(&["generate", "--executions", "4000", "--json"]).exits(0);
    let parts = [
        "setattr(\"desk.TICKETS\", tickets)",
        "setattr(\"desk._opened\", 0)",
        ".code)",
        "copy.deepcopy(",
        "\"patience\"",
        "lambda: datetime(2024, ",
        "    require_adult(18)\n\n    with pytest.raises(ValueError",
        "    with pytest.raises(ValueError):\n        lock.open(",
        "side_effect = TimeoutError(",
        "monkeypatch.chdir(tmp_path)",
        "write_files(tmp_path, {\"motd.txt\"",
    ];
    assert_covers(&generate(), &project, "desk", &parts);
    assert_ruff_accepts(&project);
    project.pytest().exits(0);
    assert_eq!(generate().json()["projects"], serde_json::json!([]), "a run with nothing to do starts no interpreter");
}
