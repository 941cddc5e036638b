//! Written files keep to the project's linter, use its test libraries, and hold no helper twice.

use crate::project::{Project, Ran, assert_has, assert_lacks, environment};

const LOANS: &str = "from datetime import UTC, datetime


def is_overdue(lent: datetime) -> bool:
    return (datetime.now(UTC) - lent).days > 14
";
const HOURS: &str = "from datetime import UTC, datetime


def is_open() -> bool:
    return 9 <= datetime.now(UTC).hour < 17
";
const RULES: &str = r#"[project]
name = "library"
version = "1"
requires-python = ">=3.11"

[tool.ruff.lint]
select = ["E", "F", "I", "UP", "B", "PT", "SIM", "DTZ"]
"#;
const CATALOGUE: &str = r#"import time

import requests


def title(isbn: str) -> str | None:
    response = requests.get(f"https://books.example.com/{isbn}", timeout=5)
    if response.status_code == 404:
        return None
    return response.json()["title"]


class Hold:
    def __init__(self) -> None:
        self._since = time.time()

    def has_lapsed(self) -> bool:
        return time.time() - self._since > 60
"#;

#[test]
fn two_files_share_one_clock_and_pass_the_projects_rules() {
    let files = [("library/loans.py", LOANS), ("library/hours.py", HOURS), ("library/__init__.py", "")];
    let project = Project::new(&[&files[..], &[("pyproject.toml", RULES)]].concat());
    project.generate(&[]).exits(0);
    for args in [&["check"][..], &["format", "--check"]] {
        let mut ruff = project.command(environment("default").join("bin/ruff"));
        Ran::from(ruff.args(args).args(["--no-cache", "."]).output().unwrap()).exits(0);
    }
    let texts = project.users_files().into_values().flatten().map(|bytes| String::from_utf8(bytes).unwrap());
    let written = String::from_iter(texts);
    assert_eq!((written.matches("class Clock").count(), written.matches("def clock(").count()), (1, 1), "{written}");
    project.pytest().exits(0);
    project.replace("library/loans.py", "> 14", "> 15");
    project.pytest().exits(1).prints("test_loans.py::");
}

#[test]
fn pending_tests_keep_the_shared_helpers_of_a_run_that_is_undone() {
    let files = [("library/loans.py", LOANS), ("library/hours.py", HOURS), ("library/__init__.py", "")];
    let project = Project::new(&files);
    project.generate(&[]).exits(0);
    project.write("library/holidays.py", HOURS);
    project.generate(&["--pending", "library/holidays.py"]).exits(0);
    project.run(&["undo", "1"]).exits(0);
    project.run(&["resume", "--yes"]).exits(0);
    project.pytest().exits(0);
}

#[test]
fn the_projects_own_libraries_stop_the_clock_and_answer_requests() {
    for (library, call) in [("freezegun", "freeze_time("), ("time-machine", "travel(")] {
        let requirements = format!("{library}\nresponses\n");
        let project = Project::new(&[("catalogue.py", CATALOGUE), ("requirements-dev.txt", &requirements)])
            .with("VIRTUAL_ENV", environment("helpers"));
        let ran = project.run(&["generate", "--executions", "1500", "--json"]).exits(0);
        let tests = super::assert_covers(&ran, &project, "catalogue", &[call, "RequestsMock(", "status=404"]);
        assert_lacks(&tests, "class Clock");
        assert_lacks(&tests, "MagicMock");
        assert_has(&tests, "\"https://books.example.com/");
        project.replace("catalogue.py", "> 60", "> 61");
        Ran::from(project.command(environment("helpers").join("bin/pytest")).output().unwrap()).exits(1);
    }
}
