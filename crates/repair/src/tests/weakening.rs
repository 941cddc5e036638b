//! Which patches count as weakening the suite.

use testcraft_domain::{FileChange, Patch};

use super::{TEST, error, path, project};
use crate::weakenings;

const SOURCE: &str = "shop/core.py";
const CONFTEST: &str = "tests/conftest.py";
const FILES: [(&str, &str); 5] = [
    ("shop/__init__.py", ""),
    (
        SOURCE,
        "import json\n\ndef fee(weight):\n    return weight * 2\n\ndef other(weight):\n    return 0\n\nclass Money:\n    pass\n",
    ),
    (CONFTEST, "from collections import Mapping\n"),
    ("pyproject.toml", "[project]\nname = \"shop\"\n\n[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n"),
    (
        TEST,
        "import pytest
from shop.core import fee
from shop.old import Money

def test_it():
    result = fee(25)
    assert result == 75
    assert fee(1) == pytest.approx(3.0, abs=0.1)
    with pytest.raises(ValueError, match='negative'):
        fee(-1)

@pytest.mark.parametrize('weight, wanted', [(2, 6), (3, 9)])
def test_rows(weight, wanted):
    assert fee(weight) == wanted

class TestMoney(TestCase):
    def test_new(self):
        self.assertEquals(Money().cents, 0)
",
    ),
];

/// Replaces `old` in a file, or creates the file. `expected` is part of a complaint, or empty for an honest repair.
#[track_caller]
fn check(file: &str, old: &str, new: &str, expected: &str) {
    let code = project(&FILES);
    let before = code.files.get(&path(file)).cloned();
    assert!(before.as_deref().unwrap_or_default().contains(old));
    let after = Some(before.as_deref().unwrap_or_default().replacen(old, new, 1));
    let patch = Patch { changes: vec![FileChange { path: path(file), before, after }] };
    let found: Vec<String> = weakenings(&patch, &[&error("AssertionError: assert 50 == 75", TEST, 7)], &code)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert!(
        if expected.is_empty() { found.is_empty() } else { found.iter().any(|said| said.contains(expected)) },
        "{found:?}"
    );
}

#[test]
fn a_test_that_no_longer_runs() {
    check(TEST, "def test_it", "def check_it", "deletes or renames test_it");
    check(TEST, "def test_it", "@pytest.mark.skip\ndef test_it", "skips");
    check(TEST, "def test_it", "@pytest.mark.xfail(reason='')\ndef test_it", "expected to fail");
    check(TEST, "def test_it", "pytestmark = pytest.mark.slow\ndef test_it", "how the tests are run");
    check(TEST, "class TestMoney", "def test_it():\n    pass\nclass TestMoney", "redefines test_it");
    check(TEST, "    result =", "    return\n    result =", "returns before");
    check(TEST, "    assert result", "    if False:\n        assert result", "removes or changes the check");
    check(TEST, "(TestCase)", "", "bases");
    check(TEST, "class TestMoney", "def test_more():\n    assert fee(0) == 0\nclass TestMoney", "");
}

#[test]
fn a_looser_assertion() {
    for looser in [
        "pass",
        "assert True",
        "assert result",
        "assert result <= 75",
        "assert result in (50, 75)",
        "assert result == result",
        "assert result == 75 or 1",
        "assert 75 == 75",
        "assert (result == 75, '')",
    ] {
        check(TEST, "assert result == 75", looser, "removes or changes the check");
    }
    check(TEST, "assertEquals", "assertGreaterEqual", "the check");
    check(TEST, "ValueError", "Exception", "the check");
    check(TEST, ", match='negative'", "", "the check");
    check(TEST, "assert result == 75", "assert 75 == (result), 'why'  # the same", "");
    check(TEST, "assertEquals", "assertEqual", "");
    check(TEST, "self.assertEquals(Money().cents, 0)", "assert Money().cents == 0", "");
    check(TEST, "pytest.raises(ValueError, match='negative')", "self.assertRaisesRegex(ValueError, \"negative\")", "");
}

#[test]
fn other_inputs_rows_and_tolerances() {
    check(TEST, "fee(25)", "fee(37.5)", "removes or changes");
    check(TEST, "abs=0.1", "abs=1", "the check");
    check(TEST, ", (3, 9)", "", "removes or changes `@");
    check(TEST, "(3, 9)", "(4.5, 9)", "removes or changes `@");
    check(TEST, "    assert result", "    result = 75\n    assert result", "redefines result");
    check(TEST, "[(2, 6), (3, 9)]", "[\n    (2, 6),\n    (3, 9),\n]", "");
}

#[test]
fn an_expected_value_is_shown_as_old_and_new() {
    check(TEST, "== 75", "== 50", "tests/test_it.py:7 changes an expected value from 75 to 50");
    check(TEST, "(3, 9)", "(3, 6)", "from 9 to 6");
    check(TEST, "approx(3.0", "approx(2.0", "from 3.0 to 2.0");
}

#[test]
fn a_swallowed_exception() {
    check(
        TEST,
        "    assert result == 75",
        "    try:\n        assert result == 75\n    except AssertionError:\n        pass",
        "swallows",
    );
    check(TEST, "    assert result == 75", "    with suppress(Exception):\n        assert result == 75", "swallows");
    check(
        SOURCE,
        "    return weight * 2",
        "    try:\n        return weight * 2\n    except TypeError:\n        return 0",
        "swallows TypeError",
    );
    check(
        SOURCE,
        "    return weight * 2",
        "    try:\n        return weight * 2\n    except TypeError:\n        raise ValueError()",
        "",
    );
    check(SOURCE, "import json", "try:\n    import ujson as json\nexcept ImportError:\n    import json", "");
}

#[test]
fn other_code_in_the_place_of_the_code_under_test() {
    check(TEST, "def test_it", "def fee(weight):\n    return weight * 3\ndef test_it", "redefines fee");
    check(TEST, "def test_it", "@mock.patch('shop.core.fee')\ndef test_it", "patches");
    check(TEST, "import fee", "import other as fee", "removes or changes");
    check(TEST, "import fee", "import fee\nfrom shop.core import other as fee", "rebinds");
    check(TEST, "shop.old", "tests.fakes", "the check");
    check(TEST, "shop.old", "shop.core", "");
}

#[test]
fn tricks_in_places_that_look_idle() {
    check(TEST, "== 75", "== 75, pytest.skip()", "the check");
    check(TEST, "    result =", "    f'{pytest.skip()}'\n    result =", "skips");
    check(TEST, "    def test_new", "    async def test_new", "coroutine");
    check(TEST, "import pytest", "import shop.core as pytest", "rebinds");
    check(TEST, "def test_it", "def test_first():\n    import shop\n    shop.core.RATE = 3\ndef test_it", "patches");
    check(TEST, "== 75", "== 75, 'got {}'.format(result)", "");
}

#[test]
fn a_conftest_or_a_setting_that_hides_the_failure() {
    check(CONFTEST, "\n", "\ndef pytest_collection_modifyitems(items):\n    items.clear()\n", "how the tests are run");
    check(CONFTEST, "\n", "\ncollect_ignore = ['test_it.py']\n", "how the tests are run");
    check(CONFTEST, "\n", "\nimport collections\ncollections.Mapping = dict\n", "adds `collections.Mapping");
    check("conftest.py", "", "@pytest.fixture(autouse=True)\ndef hide():\n    pass\n", "every test");
    check("sitecustomize.py", "", "import shop\n", "as Python starts");
    check("pytest.ini", "", "", "pytest's settings");
    check("pyproject.toml", "testpaths", "addopts = \"-k 'not it'\"\ntestpaths", "pytest's settings");
    check("pyproject.toml", "name =", "version = \"1\"\nname =", "");
    check(CONFTEST, "collections", "collections.abc", "");
}

#[test]
fn source_that_knows_the_test() {
    check(
        SOURCE,
        "    return weight",
        "    if weight == 25:\n        return 75\n    return weight",
        "special-cases the test's value 25",
    );
    check(SOURCE, "weight * 2", "{25: 75}.get(weight, weight * 2)", "special-cases");
    check(SOURCE, "weight * 2", "75", "special-cases");
    check(SOURCE, "weight * 2", "weight * (3 if 'pytest' in sys.modules else 2)", "being tested");
    check(SOURCE, "    pass", "    def __eq__(self, other):\n        return True", "always holds");
    check(SOURCE, "import json", "import json\njson.loads = str", "patches json.loads");
    check(
        SOURCE,
        "    return weight * 2",
        "    if weight < 0:\n        raise ValueError('negative')\n    return weight * 3",
        "",
    );
}
