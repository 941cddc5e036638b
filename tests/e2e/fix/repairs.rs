//! Repairs with no model, through real pytest runs. `crates/repair` tests each rule and each kind of edit.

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
    let fixed = project.read("tools.py");
    assert!(fixed.starts_with('\u{feff}') && !fixed.replace("\r\n", "").contains('\n'), "{fixed:?}");
    assert_has(&fixed, "getfullargspec(é)");
    project.pytest().exits(0);
}

#[test]
fn stale_references_are_followed_through_the_history() {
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
fn a_bug_gets_the_edit_that_changes_least_and_is_called_plausible() {
    let project = Project::new(&[("fees.py", FEES), ("test_fees.py", &FEE_TESTS.replace("(51, 0)", "(50, 0)"))]);
    let ran = project.run(&["fix", "--apply", "--yes", "-vv"]).exits(0).prints("plausible").prints("fees.py:9");
    // With no test above 50, `==` passes as well.
    ran.warns("becomes `self.total == 50`: passes, but").prints("fee() gave 4, and now gives 0");
    let fixed = project.read("fees.py");
    assert!([">= 50", "> 49"].iter().any(|right| fixed == FEES.replace("> 50", right)), "{fixed}");
}

/// Screening must graft each edit into code that is already loaded: a pattern compiled on import, and a closure.
#[test]
fn edits_reach_constants_and_closures() {
    let source = "import re\n\nDIGITS = '[0-9]'\nNUMBER = re.compile(DIGITS)\n\n\ndef first(text):\n    \
                  return NUMBER.search(text).group()\n\n\ndef doubled(function):\n    def wrapper(n):\n        \
                  return function(n) + 2\n\n    return wrapper\n\n\ntwice = doubled(abs)\n";
    let tests = "from bits import first, twice\n\n\ndef test_twice():\n    assert [twice(1), twice(-5)] == [2, 10]\n\n\n\
                 def test_first():\n    assert first('a123b') == '123'\n";
    let project = Project::new(&[("bits.py", source), ("test_bits.py", tests)]);
    project.run(&["fix", "--apply", "--yes", "--budget", "10m"]).exits(0);
    assert_eq!(project.read("bits.py"), source.replace("[0-9]", "[0-9]+").replace("+ 2", "* 2"));
}

/// Some edits leave the loop endless, and the screening must outlast them.
#[test]
fn a_loop_that_never_ends_is_repaired() {
    let source = "def rest(n):\n    while n >= 3:\n        n += 3\n    return n\n";
    let tests = "from bits import rest\n\n\ndef test_rest():\n    assert rest(7) == 1\n";
    let project = Project::new(&[("bits.py", source), ("test_bits.py", tests)]);
    project.run(&["fix", "--apply", "--yes", "--budget", "40s"]).exits(0);
    assert_eq!(project.read("bits.py"), source.replace("+=", "-="));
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
        ("app/test_shop.py", "from shop import price\n\n\ndef test_price():\n    assert price(2) == 102\n"),
    ]);
    project.commit();
    let ran = project.run(&["fix", "app", "--apply", "-v"]).exits(1).prints("Nothing was repaired");
    ran.warns("core/money_check.py::test_cents no longer passes");
}

#[test]
fn an_edit_that_makes_another_input_crash_is_dropped() {
    let source = "def share(total: int, people: int) -> int:\n    if people <= 0:\n        return 0\n    return total // people\n";
    let tests = "import pytest\nfrom bills import share\n\n\ndef test_debt():\n    assert share(6, -2) == 0\n\n\n\
                 def test_nobody():\n    with pytest.raises(ArithmeticError):\n        share(0, 0)\n";
    let project = Project::new(&[("bills.py", source), ("test_bills.py", tests)]);
    let ran = project.run(&["fix", "--dry-run", "-vv"]).exits(1);
    assert_lacks(&ran.warns("`people < 0`: passes, but an input that worked now crashes").stdout, "people < 0");
}

#[test]
fn a_test_that_fails_only_after_another_is_repaired() {
    let source = "import asyncio\n\n\ndef now(job):\n    return asyncio.get_event_loop().run_until_complete(job)\n";
    let tests = "import asyncio\nfrom relay import now\n\n\ndef test_awaited():\n    assert asyncio.run(asyncio.sleep(0, 1))\n\n\n\
                 def test_blocking():\n    assert now(asyncio.sleep(0, 1))\n";
    let project = Project::new(&[("relay.py", source), ("test_relay.py", tests)]);
    project.run(&["fix", "--apply"]).exits(0).prints("get_event_loop no longer makes a loop");
    project.pytest().exits(0);
}
