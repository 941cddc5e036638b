//! Repairs with no model.

use super::{ROTTEN, rotten};
use crate::project::{Project, assert_has, assert_lacks};

const FEES: &str = "RATES = {'small': 4, 'large': 9}


class Order:
    def __init__(self, total):
        self.total = total

    def fee(self):
        if self.total > 50:
            return 0
        return RATES['small']
";
const FEE_TESTS: &str = "import pytest
from fees import Order


@pytest.mark.parametrize('total, fee', [(0, 4), (49, 4), (50, 0), (51, 0)])
def test_fee(total, fee):
    assert Order(total).fee() == fee
";

#[test]
fn one_repair_uncovers_the_next_and_files_keep_their_bytes() {
    let source = "\u{feff}from collections import Mapping, deque\r\nimport inspect\r\n\r\n\r\ndef names(é):\r\n    \
                  return inspect.getargspec(é).args\r\n";
    let tests = "import unittest\nfrom tools import names\n\n\nclass Names(unittest.TestCase):\n    def test_one(self):\n        \
                 with self.subTest():\n            self.assertEquals(names(lambda a: a), ['a'])\n";
    let project = Project::new(&[("tools.py", source), ("test_tools.py", tests), ("conftest.py", "import tools\n")]);
    project.run(&["fix", "--apply"]).exits(0).prints("up to the next failure").prints("for 1 test passing");
    let mended = project.read("tools.py");
    assert!(mended.starts_with('\u{feff}') && !mended.replace("\r\n", "").contains('\n'), "{mended:?}");
    assert_has(&mended, "getfullargspec(é)");
    project.pytest().exits(0);
    project.run(&["fix"]).exits(0).prints("nothing to fix");
}

#[test]
fn drift_is_followed_through_the_history() {
    let prices = "def rate():\n    return 2\n\n\ndef gross(amount, extra=0):\n    return amount * rate() + extra\n";
    let tests = "from unittest.mock import patch\n\nfrom shop.prices import gross\n\n\ndef test_gross():\n    \
                 assert gross(3, extra=1) == 7\n\n\ndef test_rate():\n    with patch('shop.prices.rate', return_value=5):\n        \
                 assert gross(3) == 15\n";
    let project = Project::new(&[("shop/__init__.py", ""), ("shop/prices.py", prices), ("test_shop.py", tests)]);
    project.commit();
    project.git(&["mv", "shop/prices.py", "shop/billing.py"]);
    project.commit();
    project.write("shop/billing.py", prices.replace("gross", "owed").replace("extra", "tip"));
    project.commit();
    project.write("shop/billing.py", project.read("shop/billing.py").replace("rate", "factor"));
    project.run(&["fix", "--in", "source", "--budget", "5s"]).exits(1).prints("which --in rules out");
    project.run(&["fix", "--apply", "--in", "tests"]).exits(0);
    let expected =
        tests.replace("prices", "billing").replace("import gross", "import owed").replace(" gross(", " owed(");
    assert_eq!(project.read("test_shop.py"), expected.replace("extra", "tip").replace(".rate", ".factor"));
}

#[test]
fn a_slip_gets_the_edit_that_changes_least_and_is_called_plausible() {
    let project = Project::new(&[("fees.py", FEES), ("test_fees.py", &FEE_TESTS.replace("(51, 0)", "(50, 0)"))]);
    let ran = project.run(&["fix", "--apply", "--yes", "-vv"]).exits(0).prints("plausible").prints("fees.py:9");
    // With no test above 50, `==` passes as well.
    ran.warns("becomes `self.total == 50`: clears");
    let mended = project.read("fees.py");
    assert!([">= 50", "> 49"].iter().any(|right| mended == FEES.replace("> 50", right)), "{mended}");
}

#[test]
fn edits_reach_constants_closures_and_loops_that_never_end() {
    let source = "import functools\nimport re\n\nDIGITS = '[0-9]'\nNUMBER = re.compile(DIGITS)\n\n\ndef doubled(function):\n    \
                  @functools.wraps(function)\n    def wrapper(n):\n        return function(n) + 2\n\n    return wrapper\n\n\n\
                  @doubled\ndef same(n):\n    return n\n\n\ndef steps(n):\n    count = 0\n    while n >= 0:\n        n //= 2\n        \
                  count += 1\n    return count\n";
    let tests = "from bits import NUMBER, same, steps\nimport bits\n\n\ndef test_same():\n    assert [same(1), same(5)] == [2, 10]\n\n\n\
                 def test_steps():\n    assert [steps(0), steps(1), steps(8)] == [0, 1, 4]\n\n\ndef test_number():\n    \
                 assert bits.first('a123b') == '123'\n";
    let source = format!("{source}\n\ndef first(text):\n    return NUMBER.search(text).group()\n");
    let project = Project::new(&[("bits.py", &source), ("test_bits.py", tests)]);
    project.write("test_bits.py", tests.replace("def test_steps", "def later"));
    project.run(&["fix", "--apply", "--yes", "--budget", "10m"]).exits(0);
    assert_has(&project.read("bits.py"), "DIGITS = '[0-9]+'");
    project.write("test_bits.py", tests);
    project.run(&["fix", "--apply", "--yes", "--budget", "16s"]).exits(0);
    project.pytest().exits(0);
}

#[test]
fn a_new_expected_value_waits_for_consent() {
    let tests = "from fees import fee\n\n\ndef test_fee():\n    assert fee() == 4.90\n";
    let project = Project::new(&[("fees.py", "def fee():\n    return 7.25\n"), ("test_fees.py", tests)]);
    let ran = project.run(&["fix", "--apply", "--yes"]).exits(1);
    ran.prints("test_fees.py:5 expects 4.90, gets 7.25").prints("--accept-new-behavior");
    assert_eq!(project.read("test_fees.py"), tests);
    project.run(&["fix", "--apply", "--accept-new-behavior"]).exits(0).prints("expects 4.90, gets 7.25");
    assert_eq!(project.read("test_fees.py"), tests.replace("4.90", "7.25"));
}

#[test]
fn what_a_commit_meant_is_not_undone_in_other_words_either() {
    let rule = "def may_refund(role, amount):\n    return amount < 100\n";
    let tests = "from rules import may_refund\n\n\ndef test_clerk():\n    assert may_refund('clerk', 10)\n";
    let project = Project::new(&[("rules.py", rule), ("test_rules.py", tests)]);
    project.commit();
    project.replace("rules.py", "return", "return role == 'manager' and");
    project.commit();
    let ran = project.run(&["fix", "--apply", "--yes"]).exits(1).prints("review").prints("Nothing was repaired");
    ran.prints("- return amount < 100").prints("+ return role == 'manager' and").prints("if that change is meant");
}

#[test]
fn a_result_that_a_removed_name_broke_is_repaired_and_never_accepted() {
    let source = "import collections\n\n\ndef kind(value):\n    try:\n        return 'table' * isinstance(value, collections.Mapping)\n    \
                  except Exception:\n        return 'unknown'\n";
    let tests = "from kinds import kind\n\n\ndef test_dict():\n    assert kind({}) == 'table'\n";
    let project = Project::new(&[("kinds.py", source), ("test_kinds.py", tests)]);
    let ran = project.run(&["fix", "--in", "tests"]).exits(1).prints("a change outside the project");
    assert_lacks(&ran.stdout, "--accept-new-behavior");
    project.run(&["fix", "--apply", "--accept-new-behavior"]).exits(0).prints("moved to collections.abc");
    assert_eq!(project.read("test_kinds.py"), tests);
}

#[test]
fn only_the_named_tests_are_repaired_and_no_engine_means_no_rules() {
    let project = rotten();
    project.write(
        "test_other.py",
        "import inspect\n\n\ndef test_a():\n    assert inspect.getargspec(test_a).args == []\n",
    );
    project.run(&["fix", "--apply", "--no-engine"]).exits(1).prints("Nothing was repaired");
    project.run(&["fix", "--apply", "test_other.py::test_a"]).exits(0);
    assert_lacks(&project.read("test_other.py"), "getargspec");
    assert_eq!(project.read("tables.py"), ROTTEN);
    project.run(&["fix", "test_other.py::test_b"]).exits(2).warns("is not a test of the project");
}

#[test]
fn a_deleted_function_is_not_replaced_by_its_neighbour_and_a_near_name_is_only_plausible() {
    let (four, six) = ("def is_ipv4(text):\n    return '.' in text\n", "def is_ipv6(text):\n    return ':' in text\n");
    let tests = "import net\n\n\ndef test_junk():\n    assert not net.is_ipv6('junk')\n";
    let project = Project::new(&[("net.py", four), ("test_net.py", tests)]);
    project.run(&["fix", "--dry-run"]).exits(1).prints("plausible   1 test: net.is_ipv6 is now net.is_ipv4");
    project.write("net.py", format!("{four}\n\n{six}"));
    project.commit();
    project.write("net.py", four);
    project.run(&["fix", "--apply"]).exits(1).prints("Nothing was repaired");
}

#[test]
fn a_renamed_fixture_is_followed() {
    let fixture = "import pytest\n\n\n@pytest.fixture\ndef cart():\n    return [1]\n";
    let tests =
        "def test_a(cart):\n    assert cart == [1]\n\n\ndef test_b(tmp_path, cart):\n    assert len(cart) == 1\n";
    let project = Project::new(&[("conftest.py", fixture), ("test_it.py", tests)]);
    project.commit();
    project.replace("conftest.py", "cart", "basket");
    project.run(&["fix", "--apply"]).exits(0).prints("fixed   2 tests: the fixture cart is now basket");
    assert_eq!(project.read("test_it.py"), tests.replace("cart", "basket"));
}

#[test]
fn a_value_that_differs_each_time_is_never_accepted() {
    let tests = "from ids import new_id\n\n\ndef test_id():\n    assert new_id() == 'abc'\n";
    let project = Project::new(&[
        ("ids.py", "import uuid\n\n\ndef new_id():\n    return uuid.uuid4().hex\n"),
        ("test_ids.py", tests),
    ]);
    project.run(&["fix", "--apply", "--accept-new-behavior", "--in", "tests"]).exits(1).prints("Nothing was repaired");
}

#[test]
fn an_edit_must_suit_the_suites_of_other_members_too() {
    let project = Project::new(&[
        ("core/pyproject.toml", "[tool.pytest.ini_options]\npython_files = ['*_check.py']\n"),
        ("core/money.py", "def cents(x):\n    return x * 100\n"),
        ("core/money_check.py", "from money import cents\n\n\ndef test_cents():\n    assert cents(1) == 100\n"),
        ("app/pyproject.toml", ""),
        ("app/shop.py", "from money import cents\n\n\ndef price(x):\n    return cents(x)\n"),
        ("app/test_shop.py", "from shop import price\n\n\ndef test_price():\n    assert price(2) == 2000\n"),
    ]);
    project.commit();
    let ran = project.run(&["fix", "app", "--apply", "-v"]).exits(1).prints("Nothing was repaired");
    ran.warns("core/money_check.py::test_cents no longer passes");
}
