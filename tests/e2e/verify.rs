use crate::project::{Project, SIGN, assert_has};

const MINE: &str = "import os
import pytest
from app import sign
from app.words import shout


@pytest.mark.parametrize('number, word', [(-1, 'negative'), (1, 'one')])
def test_sign(number, word):
    assert sign(number) == word


class TestWords:
    def test_shout(self):
        assert shout('a') == 'A!'

    def test_known(self):
        assert sign(0) == 'positive'


def test_hollow():
    shout('b')


def test_idle():
    assert os.sep


@pytest.mark.skip
def test_later():
    pass
";

#[test]
fn each_test_gets_a_verdict_and_its_file_is_no_part_of_the_baseline() {
    let project = Project::new(&[
        ("app/__init__.py", "from app.maths import sign\n"),
        ("app/maths.py", SIGN),
        ("app/words.py", "def shout(word):\n    return word.upper() + '!'\n"),
        ("tests/test_old.py", "from app import sign\n\ndef test_zero():\n    assert sign(0) == 'positive'\n"),
        ("tests/test_mine.py", MINE),
        ("tests/test_broken.py", "def test_a(:\n"),
    ]);
    let before = project.tree();
    let document = project.run(&["verify", "tests/test_mine.py", "tests/test_broken.py", "--json"]).exits(1).json();
    let expected = [
        ("tests/test_mine.py::test_sign[-1-negative]", ""),
        ("tests/test_mine.py::test_sign[1-one]", "passes: AssertionError: assert 'positive' == 'one'"),
        ("tests/test_mine.py::TestWords::test_shout", ""),
        ("tests/test_mine.py::TestWords::test_known", "adds value"),
        ("tests/test_mine.py::test_hollow", "real assertion"),
        ("tests/test_mine.py::test_idle", "it runs none of the project's code"),
        ("tests/test_mine.py::test_later", "it is skipped"),
        ("tests/test_broken.py", "compiles"),
    ];
    assert_eq!(document["tests"].as_array().unwrap().len(), expected.len(), "{document:#}");
    for (test, (id, reason)) in document["tests"].as_array().unwrap().iter().zip(expected) {
        assert_eq!((&test["id"], &test["accepted"]), (&id.into(), &reason.is_empty().into()), "{test}");
        assert_has(&test["reasons"].to_string(), reason);
    }
    assert_eq!(project.tree(), before);
}

#[test]
fn a_file_whose_tests_all_hold_exits_with_0() {
    let test = "from maths import sign\n\ndef test_zero():\n    assert sign(0) == 'positive'\n";
    let project = Project::new(&[("maths.py", SIGN), ("test_maths.py", test)]);
    project.run(&["verify", "test_maths.py"]).exits(0).prints("accepted   test_maths.py::test_zero");
    project.run(&["verify", "test_other.py"]).exits(2).warns("does not exist");
    project.write("test_other.py", format!("{test}\ndef test_hollow():\n    sign(0)\n"));
    let ran = project.run(&["verify", "--allow-redundant", "test_other.py"]).exits(1);
    ran.prints("accepted   test_other.py::test_zero").prints("rejected   test_other.py::test_hollow");
}
