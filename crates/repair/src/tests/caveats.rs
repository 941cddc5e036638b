//! Which rules are exact, and which only plausible.

use super::{after, error, path, project};
use crate::deprecations::TABLE;
use crate::{Repair, changed_result, known_repairs, swallowed_repairs};

const SOURCE: &str = "shop/web.py";

/// The best repair of an error that is raised on the second line.
fn repair(said: &str, source: &str) -> Repair {
    known_repairs(&[&error(said, SOURCE, 2)], &project(&[(SOURCE, source)])).remove(0)
}

#[test]
fn a_rule_is_plausible_where_its_new_code_may_differ() {
    let no_module = |name: &str| format!("ModuleNotFoundError: No module named '{name}'");
    let no_name = |module: &str, name: &str| format!("AttributeError: module '{module}' has no attribute '{name}'");
    let no_member = |owner: &str, name: &str| format!("AttributeError: '{owner}' object has no attribute '{name}'");
    let late_flags = "PatternError: global flags not at the start of the expression".to_owned();
    for (said, exact, plausible) in [
        (
            no_module("distutils"),
            "from distutils.util import strtobool\nstrtobool(a)",
            "from distutils.spawn import find_executable\n",
        ),
        (no_module("imp"), "import imp\nimp.reload(a)", "from imp import *\nload_source(a, b)"),
        (
            no_module("pkg_resources"),
            "import pkg_resources as p\np.get_distribution(a).version",
            "import pkg_resources as p\np.get_distribution(a).location",
        ),
        (
            no_name("unittest", "makeSuite"),
            "import unittest\nunittest.makeSuite(A)",
            "import unittest\nunittest.makeSuite(A, 'check')",
        ),
        (no_member("Series", "get_values"), "a = 1\na.get_values()", "b.get_values()\na.get_values()"),
        (no_member("Element", "getchildren"), "b.getchildren()\na.getchildren()", "b.getiterator()\na.getchildren()"),
        (late_flags, "import re\nre.compile('a(?i)')", "import re\npart = 'a(?i)'"),
        ("NameError: unicode".to_owned(), "import sys\nsys.version[:3] < '3.3'", "import sys\nsys.version[:5] > '3.3'"),
    ] {
        assert_eq!(repair(&said, exact).caveats, [""; 0], "{exact}");
        assert!(repair(&said, plausible).is_only_plausible(), "{plausible}");
    }
}

#[test]
fn a_name_below_a_module_that_differs_has_its_caveat() {
    let said = "ModuleNotFoundError: No module named 'dummy_threading'";
    assert!(repair(said, "from dummy_threading import Thread\nThread()").is_only_plausible());
}

#[test]
fn a_successor_that_takes_less_is_adapted_and_then_exact() {
    let said = "ImportError: cannot import name 'safe_str_cmp' from 'werkzeug.security'";
    let adapted = repair(said, "from werkzeug.security import safe_str_cmp\nsafe_str_cmp(a, b)\n");
    assert!(after(&adapted, SOURCE).contains(".encode(\"utf-8\")") && !adapted.is_only_plausible());
    let returned =
        repair("RuntimeError: generator raised StopIteration", "def f():\n    raise StopIteration(1)\n    yield\n");
    assert_eq!(after(&returned, SOURCE), "def f():\n    return 1\n    yield\n");
}

#[test]
fn another_modules_function_of_the_same_name_is_left_alone() {
    let source = "from xml.sax import saxutils; import html\nparser.unescape(a)\nsaxutils.unescape(a)\n";
    let repaired = repair("AttributeError: 'HTMLParser' object has no attribute 'unescape'", source);
    assert_eq!(after(&repaired, SOURCE), source.replace("parser.", "html."));
}

#[test]
fn every_difference_is_that_of_a_listed_name() {
    for group in &TABLE.names {
        for name in group.differs.keys().chain(group.alike_in.keys()) {
            assert!(group.olds().any(|old| old == name), "{name}");
        }
    }
    for group in &TABLE.members {
        assert!(group.differs.keys().all(|name| group.renamed.contains_key(name) || group.written.contains_key(name)));
    }
}

#[test]
fn a_removed_name_is_found_on_the_lines_that_ran_though_its_error_was_swallowed() {
    let source = "import collections\n\ndef f(a):\n    try:\n        return isinstance(a, collections.Mapping)\n    except Exception:\n        return False\n";
    let (code, failure) = (project(&[(SOURCE, source)]), error("AssertionError: assert False", super::TEST, 1));
    let repairs =
        |line: u32| swallowed_repairs(&[&failure], &code, &|place| place.path == path(SOURCE) && place.line == line);
    assert!(after(&repairs(5)[0], SOURCE).contains("collections.abc.Mapping"));
    assert_eq!(repairs(7), []);
}

#[test]
fn a_result_with_the_marks_of_a_library_change_is_known() {
    let is_known = |actual: &str, expected: &str| {
        let mut failure = error("AssertionError: assert", super::TEST, 1);
        failure.details.compared = Some((actual.into(), expected.into()));
        changed_result(&[&failure]).is_some()
    };
    assert!(is_known("'mean: [np.float64(1.5)]'", "'mean: [1.5]'"));
    assert!(is_known("\"module 'time' has no attribute 'clock'\"", "'ok'"));
    assert!(is_known("'<title>415 Unsupported Media Type</title>'", "'saved'"));
    let status =
        error("AssertionError: where 415 = <Response [415 UNSUPPORTED MEDIA TYPE]>.status_code", super::TEST, 1);
    assert!(changed_result(&[&status]).is_some());
    assert!(!is_known("np.float64(1.5)", "2.5") && !is_known("'np.int64(1)'", "'np.int64(2)'"));
}
