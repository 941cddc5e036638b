//! Repairs for what Python, pytest and libraries have removed.

use super::{TEST, check_repair, error, project};
use crate::deprecations::TABLE;
use crate::known_repairs;
use crate::relocate::Template;
use crate::syntax::Tree;

const NO_MAPPING: &str = "ImportError: cannot import name 'Mapping' from 'collections'";
const OLD_PROJECT: (&str, &str) = ("setup.py", "setup(classifiers=['Programming Language :: Python :: 2.7'])\n");

/// The error is raised at the line that ends with `  #!`, or else at the first.
#[track_caller]
fn check_with(others: &[(&str, &str)], said: &str, before: &str, expected: &str) {
    let line = before.lines().position(|line| line.ends_with("  #!")).unwrap_or(0) as u32 + 1;
    check_repair(&project(&[others, &[(TEST, &before.replace("  #!", ""))]].concat()), said, line, expected);
}

#[track_caller]
fn check(said: &str, before: &str, expected: &str) {
    check_with(&[], said, before, expected);
}

#[test]
fn every_template_is_python() {
    let templates = TABLE
        .names
        .iter()
        .flat_map(|group| &group.written)
        .chain(TABLE.members.iter().flat_map(|group| &group.written));
    let definition = |template: &Template| template.definition("name", &mut |target| target.replace(':', "."));
    let broken: Vec<_> =
        templates.filter(|(_, template)| Tree::parse(&definition(template)).is_broken).map(|(old, _)| old).collect();
    assert!(broken.is_empty(), "{broken:?}");
}

#[test]
fn every_spelling_of_a_moved_name() {
    check(
        NO_MAPPING,
        "from collections import Mapping as M, OrderedDict, Set\n",
        "from collections import OrderedDict\nfrom collections.abc import Mapping as M, Set\n",
    );
    check(
        NO_MAPPING,
        "import collections\nx = collections.Mapping\n",
        "import collections.abc\nx = collections.abc.Mapping\n",
    );
    check(
        NO_MAPPING,
        "def f():\n\timport os, collections as c\n\treturn c.Mapping\n",
        "def f():\n\timport os\n\timport collections.abc\n\treturn collections.abc.Mapping\n",
    );
    check(
        "AttributeError: `np.float_` was removed in the NumPy 2.0 release.",
        "import numpy as np\nnp.float_(np.NaN)\n",
        "import numpy as np\nnp.float64(np.nan)\n",
    );
    check(
        "ModuleNotFoundError: No module named 'mock'",
        "import mock\nfrom mock import patch\nmock.Mock()\n",
        "from unittest import mock\nfrom unittest.mock import patch\nmock.Mock()\n",
    );
    check(
        "AttributeError: module 'time' has no attribute 'clock'",
        "from time import clock\nclock()\ndef f(clock):\n    clock()\n",
        "from time import perf_counter\nperf_counter()\ndef f(clock):\n    clock()\n",
    );
}

#[test]
fn a_working_fall_back_is_left_alone() {
    let fallback = "try:\n    from collections.abc import Set\nexcept ImportError:\n    from collections import Set\n";
    check(
        NO_MAPPING,
        &format!("from collections import Mapping\n{fallback}"),
        &format!("from collections.abc import Mapping\n{fallback}"),
    );
}

#[test]
fn the_oldest_python_keeps_working() {
    let both =
        "try:\n    from collections.abc import Mapping\nexcept ImportError:\n    from collections import Mapping\n";
    check_with(
        &[OLD_PROJECT],
        NO_MAPPING,
        "import collections\nx = collections.Mapping\n",
        &format!("{both}x = Mapping\n"),
    );
    let required = ("pyproject.toml", "[project]\nrequires-python = \">=3.8\"\n");
    check_with(
        &[OLD_PROJECT, required],
        NO_MAPPING,
        "from collections import Mapping\n",
        "from collections.abc import Mapping\n",
    );
    check_with(
        &[OLD_PROJECT],
        "AttributeError: 'ConfigParser' object has no attribute 'readfp'",
        "import os\nparser.readfp(file)\n",
        "import sys\nimport os\ngetattr(parser, \"read_file\" if sys.version_info >= (3, 2) else \"readfp\")(file)\n",
    );
}

#[test]
fn names_share_one_fall_back() {
    let both = "try:\n    from collections.abc import Mapping, Set\nexcept ImportError:\n    from collections import Mapping, Set\n";
    check_with(&[OLD_PROJECT], NO_MAPPING, "from collections import Mapping, Set\n", both);
}

#[test]
fn only_the_alternative_that_runs_is_fixed() {
    let choice = "x = 1\nif six.PY2:\n    from collections import Set\nelse:\n    from collections import Mapping\n";
    check(NO_MAPPING, choice, &choice.replace("collections import M", "collections.abc import M"));
    let either = "x = 1\ntry:\n    import configparser as c\nexcept ImportError:\n    import ConfigParser as c\n";
    let said = "AttributeError: module 'configparser' has no attribute 'SafeConfigParser'";
    check(
        said,
        &format!("{either}c.SafeConfigParser()\n"),
        &format!("{either}(c.SafeConfigParser if hasattr(c, \"SafeConfigParser\") else c.ConfigParser)()\n"),
    );
}

#[test]
fn aliases_and_submodules() {
    check(
        NO_MAPPING,
        "import collections\nc = collections\nc.Mapping\n",
        "import collections\nimport collections.abc\nc = collections\ncollections.abc.Mapping\n",
    );
    check(
        "AttributeError: module 'importlib' has no attribute 'util'",
        "import importlib\nimportlib.util.find_spec(a)\n",
        "import importlib.util\nimportlib.util.find_spec(a)\n",
    );
}

#[test]
fn changed_reprs_keep_both_forms() {
    for (old, new, minor) in [
        ("KeyError('a',)", "KeyError('a')", 7),
        ("OrderedDict([(1, 2)])", "OrderedDict({1: 2})", 12),
        ("datetime.timedelta(0, 5)", "datetime.timedelta(seconds=5)", 7),
    ] {
        let both = format!("import sys\nassert a == (\"{new}\" if sys.version_info >= (3, {minor}) else \"{old}\")\n");
        check("AssertionError: assert", &format!("import sys\nassert a == \"{old}\"  #!\n"), &both);
    }
}

#[test]
fn a_successor_that_behaves_differently_is_adapted() {
    check(
        "ModuleNotFoundError: No module named 'cgi'",
        "import cgi\nx = cgi.escape(cgi.escape(a))\n",
        "import html\nx = html.escape(html.escape(a, quote=False), quote=False)\n",
    );
    check(
        "ModuleNotFoundError: No module named 'cgi'",
        "import cgi\ndef f(html):\n    return cgi.escape(html)\n",
        "from html import escape\ndef f(html):\n    return escape(html, quote=False)\n",
    );
    check(
        "ImportError: cannot import name 'gcd' from 'fractions'",
        "from fractions import Fraction, gcd\n\n\nx = gcd(1, 2)\n",
        "from fractions import Fraction\n\n\ndef gcd(a, b):\n    while b:\n        a, b = b, a % b\n    return a\n\n\nx = gcd(1, 2)\n",
    );
}

#[test]
fn methods_and_parameters() {
    check(
        "AttributeError: 'T' object has no attribute 'assertEquals'",
        "self.assertEquals(a, 1)\nself.failIf(b)\n",
        "self.assertEqual(a, 1)\nself.assertFalse(b)\n",
    );
    check(
        "AttributeError: 'xml.etree.ElementTree.Element' object has no attribute 'getchildren'",
        "a.getchildren()[0].getchildren()\n",
        "list(list(a)[0])\n",
    );
    check(
        "TypeError: JSONDecoder.__init__() got an unexpected keyword argument 'encoding'",
        "import json\njson.loads(a, encoding='utf8')\nopen(a, encoding='utf8')\n",
        "import json\njson.loads(a)\nopen(a, encoding='utf8')\n",
    );
    check(
        "TypeError: load() missing 1 required positional argument: 'Loader'",
        "import yaml\nyaml.load(a)\n",
        "import yaml\nyaml.load(a, Loader=yaml.SafeLoader)\n",
    );
}

#[test]
fn nose() {
    let no_nose = "ModuleNotFoundError: No module named 'nose'";
    check(
        no_nose,
        "from nose.tools import eq_, assert_in\neq_(a or b, 1 + 2, 'why')\nassert_in(1,\n    c)\n",
        "assert (a or b) == 1 + 2, 'why'\nassert 1 in c\n",
    );
    check(no_nose, "from nose.tools import *\nassert_equals(a\n  .b, 1)\n", "assert (a\n  .b) == 1\n");
    check(
        no_nose,
        "from nose.tools import assert_raises\nassert_raises(E, f)\n",
        "import unittest\n\nassert_raises = unittest.TestCase(\"run\").assertRaises\nassert_raises(E, f)\n",
    );
    check(
        "AttributeError: 'TestA' object has no attribute 'cart'",
        "class Base:\n    def setup(self):\n        self.cart = 1\nclass TestA(Base):\n    def setup(self):\n        super().setup()\nclass B(TestCase):\n    def setUp(self):\n        pass\n",
        "class Base:\n    def setup_method(self):\n        self.cart = 1\nclass TestA(Base):\n    def setup_method(self):\n        super().setup_method()\nclass B(TestCase):\n    def setUp(self):\n        pass\n",
    );
}

#[test]
fn a_name_that_other_files_import_stays() {
    let (no_nose, defined) =
        ("ModuleNotFoundError: No module named 'nose'", "\n\ndef ok_(expr, msg=None):\n    assert expr, msg\n");
    check_with(
        &[("tests/test_other.py", "from test_it import ok_\n")],
        no_nose,
        "from nose.tools import ok_\n",
        defined,
    );
    check_with(
        &[("tests/test_other.py", "from .test_it import *\nok_(1)\n")],
        no_nose,
        "from nose.tools import *\n",
        defined,
    );
}

#[test]
fn what_pytest_dropped() {
    check(
        "Failed: 'yield' keyword is allowed in fixtures, but not in tests (test_it)",
        "def test_it():\n    for a in b:\n        yield check, a, 1\n",
        "def test_it():\n    for a in b:\n        check(a, 1)\n",
    );
    check(
        "Failed: Fixture \"cart\" called directly.",
        "@pytest.fixture\ndef cart(db):\n    return 1\ndef test_a(cart): pass\nx = cart(2)\n",
        "def cart(db):\n    return 1\n\n\n@pytest.fixture(name=\"cart\")\ndef cart_fixture(db):\n    return cart(db)\ndef test_a(cart): pass\nx = cart(2)\n",
    );
    check(
        "AssertionError: assert 'a' in '<ExceptionInfo E() tblen=2>'",
        "with raises(E) as e:\n    f()\nassert 'a' in str(e)\n",
        "with raises(E) as e:\n    f()\nassert 'a' in str(e.value)\n",
    );
    check(
        "TypeError: exceptions must be derived from Warning, not <class 'NoneType'>",
        "import pytest\nwith pytest.warns(None) as seen:\n    f()\n",
        "import warnings\nimport pytest\nwith warnings.catch_warnings(record=True) as seen:\n    warnings.simplefilter(\"always\")\n    f()\n",
    );
}

#[test]
fn syntax_that_became_an_error() {
    check(
        "SyntaxError: invalid syntax",
        "def f(async=False):\n    if async:\n        g(async=async, x=a.async)\nasync def h(): pass\n",
        "def f(async_=False):\n    if async_:\n        g(async_=async_, x=a.async_)\nasync def h(): pass\n",
    );
    check("SyntaxError: Generator expression must be parenthesized", "f(a for a in b,)\n", "f(a for a in b)\n");
    check("SyntaxError: invalid escape sequence '\\d'", "a = '\\d'\nb = '\\d\\n'\n", "a = r'\\d'\nb = '\\\\d\\n'\n");
}

#[test]
fn generators_and_coroutines() {
    check(
        "RuntimeError: generator raised StopIteration",
        "def f(a):\n    while a:\n        yield next(a)  #!\n    raise StopIteration()\n",
        "def f(a):\n    while a:\n        try:\n            yield next(a)\n        except StopIteration:\n            return\n    return\n",
    );
    check(
        "AttributeError: module 'asyncio' has no attribute 'coroutine'",
        "import asyncio\n@asyncio.coroutine\ndef f():\n    yield from g()\n",
        "import asyncio\nasync def f():\n    await g()\n",
    );
}

#[test]
fn stricter_functions() {
    check(
        "TypeError: 'float' object cannot be interpreted as an integer",
        "randint(0, n / 2)\nrandrange(1e6)\n",
        "randint(0, int(n / 2))\nrandrange(int(1e6))\n",
    );
    check("TypeError: Population must be a sequence.", "random.sample(names, 2)\n", "random.sample(list(names), 2)\n");
    check(
        "ValueError: invalid mode: 'rU'",
        "open(a, 'rU')\nopen(a, 'U')\nb = 'U'\n",
        "open(a, 'r')\nopen(a, 'r')\nb = 'U'\n",
    );
    check(
        "AttributeError: 'called_once_with' is not a valid assertion.",
        "assert m.called_once_with(1)\n",
        "m.assert_called_once_with(1)\n",
    );
    check(
        "ValueError: mutable default <class 'a.Size'> for field size is not allowed",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n    size: Size = Size()\n",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n    size: Size = dataclasses.field(default_factory=lambda: Size())\n",
    );
}

#[test]
fn regular_expressions() {
    check(
        "PatternError: global flags not at the start of the expression at position 1",
        "a = r'^(?i)b' 'c(?s)'\n",
        "a = r'(?i)(?s)^b' 'c'\n",
    );
    check(
        "PatternError: bad escape \\e at position 0",
        "import re\nre.sub(r'\\e\\d', r'\\e', a)\n",
        "import re\nre.sub(r'e\\d', r'\\\\e', a)\n",
    );
    check(
        "ValueError: cannot use LOCALE flag with a str pattern",
        "import re\nre.compile('a', re.I | re.L)\n",
        "import re\nre.compile('a', re.I)\n",
    );
}

#[test]
fn changes_that_raise_nothing() {
    check(
        "NameError: name 'unicode' is not defined",
        "import sys\nif sys.version[:3] < '3.3':\n    a = sys.version[:3]\n",
        "import sys\nif sys.version_info[:2] < (3, 3):\n    a = (\"%d.%d\" % sys.version_info[:2])\n",
    );
    check(
        "AssertionError: assert 'optional arguments:' in 'options:'",
        "import sys\nassert 'optional arguments:' in text\n",
        "import sys\nassert (\"options:\" if sys.version_info >= (3, 10) else \"optional arguments:\") in text\n",
    );
    check(
        "AssertionError: assert 'Size.BIG' == 'big'",
        "class Size(str, Enum):\n    BIG = 'big'\n",
        "class Size(str, Enum):\n    BIG = 'big'\n\n    def __format__(self, spec):\n        return format(self.value, spec)\n",
    );
}

#[test]
fn an_unrelated_failure_gets_no_repair() {
    let code = project(&[(TEST, "from collections import Mapping\nassert 1 == 2\n")]);
    assert_eq!(known_repairs(&[&error("AssertionError: assert 1 == 2", TEST, 2)], &code), []);
}

#[test]
fn getfullargspec_takes_the_place_of_getargspec_where_no_reader_can_tell() {
    let said = "AttributeError: module 'inspect' has no attribute 'getargspec'";
    let before = "import inspect\n\ndef f(g):\n    spec = inspect.getargspec(g)\n    return spec.args, spec[3]\n";
    check(said, before, &before.replace("getargspec", "getfullargspec"));
    let said = "ImportError: cannot import name 'getargspec' from 'inspect'";
    let before = "from inspect import getargspec\n\nnames = getargspec(f)[0]\n";
    check(said, before, &before.replace("getargspec", "getfullargspec"));
}

#[test]
fn a_keyword_argument_becomes_an_integer_in_every_such_call() {
    let said = "TypeError: 'decimal.Decimal' object cannot be interpreted as an integer";
    let before = "a = day.replace(year=year)\nb = day.replace(year=year)\nc = day.replace(year=other)\n";
    check(said, before, &before.replace("=year", "=int(year)"));
}

#[test]
fn a_class_with_tests_gets_its_set_up_whatever_it_is_called() {
    let before =
        "class check_cart:\n    def setup(self):\n        self.n = 1\n\n    def test_n(self):\n        assert self.n\n";
    check("AttributeError: 'check_cart' object has no attribute 'n'", before, &before.replace("setup", "setup_method"));
}

#[test]
fn a_method_that_is_passed_around_gives_way_to_its_successor() {
    let said = "AttributeError: 'HTMLParser' object has no attribute 'unescape'";
    check(said, "import html\n\nplain = parser.unescape  #!\n", "import html\n\nplain = html.unescape\n");
}

#[test]
fn a_branch_is_fixed_only_if_its_condition_surely_holds_on_python_3() {
    for (condition, holds) in [
        ("not six.PY2", true),
        ("sys.version_info[0] == 3", true),
        ("sys.version_info >= (3, 5)", true),
        ("sys.version_info >= (3,)", true),
        ("sys.version_info >= (3, 12)", false),
        ("sys.version_info.major < 3", false),
        ("IS_PYTHON2", false),
    ] {
        let branch = |module: &str| format!("if {condition}:\n    from {module} import Set\n");
        let expected = format!(
            "from collections.abc import Mapping\nx = 1\n{}",
            branch(if holds { "collections.abc" } else { "collections" })
        );
        check(NO_MAPPING, &format!("from collections import Mapping\nx = 1\n{}", branch("collections")), &expected);
    }
}
