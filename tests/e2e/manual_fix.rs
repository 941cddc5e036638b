//! `manual-fix` with no model. models.rs has it with one.

use crate::project::{Project, assert_has, assert_lacks};

const SOURCE: &str = "def mean(total: int, count: int) -> float:\n    return total / count\n\n\ndef half(number: int) -> float:\n    return number // 2\n";
const TESTS: &str = "import os
import pytest
from maths import half, mean


def test_other():
    assert mean(4, 2) == 2 and os.sep


@pytest.mark.parametrize('number, expected', [(2, 1), (3, 1.5)])
def test_half(number, expected):
    assert half(0) == 0
    assert half(number) == expected
    assert half(8) == 4
";

#[test]
fn a_failing_test_is_cut_down_and_explained() {
    let project = Project::new(&[("maths.py", SOURCE), ("conftest.py", ""), ("tests/test_maths.py", TESTS)]);
    project.run(&["manual-fix", "--from-failure", "tests/test_maths.py::test_other"]).exits(1).warns("passes");
    let ran = project.run(&["manual-fix", "--from-failure", "tests/test_maths.py::test_half"]).exits(0);
    ran.prints("half gives a wrong result").prints("maths.py:6: `return number // 2`");
    let test = project.read("tests/test_bug_half_wrong_result.py");
    for absent in ["os", "mean", "(2, 1)", "half(0)", "half(8)"] {
        assert_lacks(&test, absent);
    }
    assert_has(&project.read("tests/bug_half_wrong_result.md"), "## Fix sketch");
    project.pytest().exits(1).prints("2 failed");
    project.replace("maths.py", "//", "/");
    project.pytest().exits(0);
}

#[test]
fn a_bug_that_the_engine_suspects_becomes_a_test() {
    let project = Project::new(&[("src/maths.py", SOURCE)]);
    let document = project.run(&["manual-fix", "--from-failure", "src/maths.py:2", "--json"]).exits(0).json();
    assert_eq!(document["bugs"][0]["test_file"], "tests/test_bug_mean_zero_division_error.py");
    assert_eq!(project.read("src/maths.py"), SOURCE);
    project.pytest().exits(1).prints("ZeroDivisionError");
    project.replace(
        "src/maths.py",
        "    return total",
        "    if not count:\n        raise ValueError\n    return total",
    );
    project.pytest().exits(0);
}
