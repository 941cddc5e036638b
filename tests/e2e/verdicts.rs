//! What `generate` says of bugs and of the work that is left, and the settings that it must start under.

use crate::project::{Project, SIGN, assert_has, assert_lacks, environment};

/// As the only target, it keeps the engine from adding a test.
const IDLE: &str = "\n\ndef close():\n    pass\n";

#[test]
fn an_error_that_a_broad_handler_hides_is_suspected_and_not_recorded() {
    let orders = "from desk.guard import guarded\n\n\ndef total(order: dict[str, int]) -> int:\n    try:\n        \
                  return sum(order.value()) if order else 0\n    except Exception:\n        return -1\n\n\n\
                  @guarded\ndef size(order: dict[str, int]) -> int:\n    return len(ordre) if order else 0\n";
    let guard = "import functools\n\n\ndef guarded(function):\n    @functools.wraps(function)\n    def call(*args):\n        \
                 try:\n            return function(*args)\n        except Exception:\n            return -1\n\n    return call\n";
    let project = Project::new(&[("desk/__init__.py", ""), ("desk/orders.py", orders), ("desk/guard.py", guard)]);
    let ran = project.run(&["generate", "desk/orders.py", "--executions", "500"]).exits(0);
    let ran = ran.prints("desk/orders.py:6").prints("desk/orders.py:13");
    ran.prints("hides its AttributeError in a broad handler").prints("hides its NameError");
    project.write("desk/orders.py", orders.replace("value()", "values()").replace("ordre", "order"));
    project.pytest().exits(0);
}

#[test]
fn nothing_is_said_to_be_left_only_when_nothing_is() {
    let tests = "import stock\n\ndef test_sign():\n    assert stock.sign(1) == 'positive'\n";
    let project = Project::new(&[("stock.py", &format!("{SIGN}{IDLE}")), ("test_stock.py", tests)]);
    let ran = project
        .run(&["generate", "stock.py::close", "--executions", "50"])
        .exits(0)
        .prints("What is left: 2 uncovered lines, 1 uncovered branch, 4 surviving mutants.");
    assert_lacks(&ran.stdout, "Nothing left");
}

#[test]
fn a_project_with_its_own_names_options_and_locale_gets_tests() {
    let settings = "[pytest]\npythonpath = .\npython_functions = should_*\ntestpaths = tests\n\
                    addopts = --doctest-modules --randomly-seed=1\n";
    let source = format!("\"\"\"Café.\n\n>>> sign(1)\n'positive'\n\"\"\"\n\n\n{}", SIGN.replace("negative", "négatif"));
    let project = Project::new(&[("pytest.ini", settings), ("maths.py", &source)]);
    let project = project.with("VIRTUAL_ENV", environment("plugins")).with("LC_ALL", "C").with("PYTHONUTF8", "0");
    project.run(&["generate", "--executions", "200"]).exits(0).prints("bare pytest now looks only in tests");
    let written = project.read("tests/test_maths.py");
    ["def should_sign", "négatif", "positive"].iter().for_each(|part| assert_has(&written, part));
}
