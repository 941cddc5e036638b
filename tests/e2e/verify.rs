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
        ("tests/test_mine.py::TestWords::test_known", "nothing that tests/test_old.py::test_zero does not"),
        ("tests/test_mine.py::test_hollow", "real assertion"),
        ("tests/test_mine.py::test_idle", "it runs none of the code under test"),
        ("tests/test_mine.py::test_later", "it is skipped"),
        ("tests/test_broken.py", "compiles"),
    ];
    assert_eq!(document["tests"].as_array().unwrap().len(), expected.len(), "{document:#}");
    for (test, (id, reason)) in document["tests"].as_array().unwrap().iter().zip(expected) {
        assert_eq!((&test["id"], &test["accepted"]), (&id.into(), &reason.is_empty().into()), "{test}");
        assert_has(&test["reasons"].to_string(), reason);
    }
    let verdicts = Vec::from_iter([0, 1, 3, 6].map(|index| document["tests"][index]["verdict"].clone()));
    assert_eq!(verdicts, ["accepted", "unsound", "redundant", "not_measured"]);
    assert_eq!(document["tests"][3]["superseded_by"], serde_json::json!(["tests/test_old.py::test_zero"]));
    assert_eq!(project.tree(), before);
}

#[test]
fn a_file_whose_tests_all_hold_exits_with_0() {
    let test = "from maths import sign\n\ndef test_zero():\n    assert sign(0) == 'positive'\n";
    let project = Project::new(&[("maths.py", SIGN), ("test_maths.py", test)]);
    project.run(&["verify", "test_maths.py"]).exits(0).prints("1 of 1 test accepted.");
    project.run(&["verify", "test_other.py"]).exits(2).warns("does not exist");
    project.write("test_other.py", format!("{test}\ndef test_hollow():\n    sign(0)\n"));
    let ran = project.run(&["verify", "--allow-redundant", "test_other.py"]).exits(1);
    ran.prints("unsound        test_other.py::test_hollow").prints("1 of 2 tests accepted; 1 unsound.");
}

#[test]
fn ordinary_styles_are_accepted_and_checks_that_cannot_fail_are_not() {
    let project = Project::fixture("styles");
    let document = project.run(&["verify", "--allow-redundant", "--json", "tests/test_styles.py"]).exits(1).json();
    let tests = document["tests"].as_array().unwrap();
    assert_eq!(tests.len(), project.read("tests/test_styles.py").matches("def test_").count());
    for test in tests {
        let named = ["unsound", "not_measured"].into_iter().find(|verdict| test["id"].to_string().contains(verdict));
        assert_eq!(test["verdict"], named.unwrap_or("accepted"), "{test}");
    }
}

#[test]
fn a_row_that_marks_a_bound_of_a_pattern_a_table_or_a_default_is_not_redundant() {
    let project = Project::fixture("styles");
    let ran = project.run(&["verify", "tests/test_bounds.py"]).exits(1).prints("6 of 7 tests accepted; 1 redundant.");
    ran.prints("redundant      tests/test_bounds.py::test_shelf[B-1-True]\n");
}

#[test]
fn a_skip_excuses_no_deed_and_state_that_is_cleared_must_harm_no_earlier_test() {
    let shop = "import os\n\nITEMS = []\n\ndef add(item):\n    ITEMS.append(item)\n    return len(ITEMS)\n\n\
                def save(folder):\n    open(os.path.expanduser(f'{folder}/note'), 'w').close()\n    return 1\n";
    let saving = "import pytest, shop\n\n@pytest.fixture(params=['own', '~'])\ndef folder(request, tmp_path):\n    \
                  return tmp_path if request.param == 'own' else '~'\n\ndef test_save(folder):\n    try:\n        \
                  assert shop.save(folder) == 1\n    except OSError:\n        pytest.skip()\n";
    let adding = "import shop\n\ndef setup_function():\n    shop.ITEMS.clear()\n\ndef test_add():\n    assert shop.add('a') == 1\n";
    let earlier = "import shop\n\ndef test_empty():\n    assert not shop.ITEMS\n";
    let files = [("shop.py", shop), ("test_a.py", earlier), ("test_y.py", saving), ("test_z.py", adding)];
    let ran = Project::new(&files).run(&["verify", "--allow-redundant", "test_y.py", "test_z.py"]).exits(1);
    ran.prints("0 of 3 tests accepted").prints("writes outside").prints("test_a.py::test_empty no longer passes");
}
