//! Grouping failures, and telling the environment's problems from the project's.

use super::{TEST, error, project};
use crate::{cause_of, environment_problem, unset_variable};

#[track_caller]
fn check(said: &str, expected: Option<&str>) {
    let code = project(&[
        ("shop/__init__.py", ""),
        ("shop/request.py", "def send(): pass\n"),
        (TEST, "import requests\nrequests.get()\n"),
    ]);
    assert_eq!(environment_problem(&error(said, TEST, 1), &code).as_deref(), expected);
}

#[test]
fn what_the_environment_lacks_is_named() {
    check("ModuleNotFoundError: No module named 'requests'", Some("the package requests is not installed"));
    check("ModuleNotFoundError: No module named 'django'", Some("the package django is not installed"));
    check("UsageError: unrecognized arguments: --cov=shop", Some("the package pytest-cov is not installed"));
    check(
        "UsageError: unrecognized arguments: --asyncio-mode=auto",
        Some("the package pytest-asyncio is not installed"),
    );
    check("FixtureLookupError: fixture 'mocker' not found", Some("the package pytest-mock is not installed"));
    check(
        "OSError: [Errno 111] Connection refused",
        Some("a service cannot be reached (OSError: [Errno 111] Connection refused)"),
    );
}

#[test]
fn deprecations_stale_references_and_assertions_are_the_projects_own() {
    for module in ["distutils", "imp", "pkg_resources", "nose", "mock", "shop.prices"] {
        check(&format!("ModuleNotFoundError: No module named '{module}'"), None);
    }
    check("AssertionError: assert 'Connection refused' == 'ok'", None);
}

#[test]
fn values_do_not_split_a_cause_and_places_do() {
    let cause = |said: &str, line: u32| cause_of(&error(said, "shop/cart.py", line));
    assert_eq!(cause("KeyError: 'a' at 0x7f01", 3), cause("KeyError: 'b' at 0x7f99", 3));
    assert_ne!(cause("KeyError: 'a'", 3), cause("KeyError: 'a'", 4));
    assert_eq!(
        cause("AttributeError: 'A' object has no attribute 'x'", 3),
        cause("AttributeError: 'B' object has no attribute 'x'", 4)
    );
}

#[test]
fn an_unset_variable_is_named_only_if_the_source_reads_it() {
    let source = "import os\nKEY = os.environ.get(\n    'SHOP_KEY',\n)\n# SHOP_URL is not in os.environ.\n";
    let code = project(&[("shop.py", source)]);
    let unset = |name: &str| unset_variable(&error(&format!("RuntimeError: {name} is not set"), "shop.py", 2), &code);
    assert_eq!((unset("SHOP_KEY").as_deref(), unset("SHOP_URL")), (Some("SHOP_KEY"), None));
}
