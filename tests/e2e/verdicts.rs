//! What `generate` claims of kills, bugs and work left, and the settings that it must start under.

use crate::project::{Project, SIGN, assert_has, assert_lacks, environment};

/// As the only target, it keeps the engine from adding a test.
const IDLE: &str = "\n\ndef close():\n    pass\n";

fn caught_by_existing_tests(source: &str, tests: &str) -> u64 {
    let project = Project::new(&[("stock.py", &format!("{source}{IDLE}")), ("test_stock.py", tests)]);
    let ran = project.run(&["generate", "stock.py::close", "--json", "--dry-run", "--executions", "50"]);
    let module = ran.module("stock");
    assert_eq!(module["tests"], 0, "{module}");
    module["faults"]["caught"].as_u64().unwrap()
}

#[test]
fn a_fault_that_spoils_a_fixture_kills_no_later_one() {
    let source = "def _add(db):\n    db.execute('INSERT INTO stock VALUES (2)')\n\n\ndef _scarce(db):\n    \
                  return [n for (n,) in db.execute('SELECT n FROM stock') if n < 3]\n";
    let tests = "import sqlite3, pytest, stock\n\n@pytest.fixture(scope='session')\ndef connection():\n    \
                 return sqlite3.connect(':memory:')\n\n@pytest.fixture\ndef db(connection):\n    \
                 connection.execute('CREATE TABLE stock (n)')\n    stock._add(connection)\n    yield connection\n    \
                 connection.execute('DROP TABLE stock')\n\ndef test_scarce(db):\n    assert stock._scarce(db) is not None\n";
    // The two statements that are no longer SQL, and the result that is None.
    assert_eq!(caught_by_existing_tests(source, tests), 3);
}

#[test]
fn a_fault_that_changes_both_sides_or_only_skips_the_test_is_not_caught() {
    let source = "def _key():\n    return 'a'\n\n\ndef _size():\n    return 2\n\n\ndef _is_ready():\n    return True\n";
    let tests = "import functools, pytest, stock\n\nKEY = stock._key()\nremembered = functools.cache(stock._size)\n\n\
                 def test_size():\n    assert stock._size() == remembered()\n\ndef test_key():\n    assert stock._key() == KEY\n\n\
                 def test_ready():\n    if not stock._is_ready():\n        pytest.skip()\n";
    assert_eq!(caught_by_existing_tests(source, tests), 0);
}

#[test]
fn an_error_that_a_broad_handler_hides_is_suspected_and_not_recorded() {
    let orders = "from desk.guard import guarded\n\n\ndef total(order: dict[str, int]) -> int:\n    try:\n        \
                  return sum(order.value()) if order else 0\n    except Exception:\n        return -1\n\n\n\
                  @guarded\ndef size(order: dict[str, int]) -> int:\n    return len(ordre) if order else 0\n";
    let guard = "import functools\n\n\ndef guarded(function):\n    @functools.wraps(function)\n    def call(*args):\n        \
                 try:\n            return function(*args)\n        except Exception:\n            return -1\n\n    return call\n";
    let project = Project::new(&[("desk/__init__.py", ""), ("desk/orders.py", orders), ("desk/guard.py", guard)]);
    let ran = project.generate(&["desk/orders.py"]).exits(0).prints("desk/orders.py:6").prints("desk/orders.py:13");
    ran.prints("hides its AttributeError in a broad handler").prints("hides its NameError");
    project.write("desk/orders.py", orders.replace("value()", "values()").replace("ordre", "order"));
    project.pytest().exits(0);
}

#[test]
fn nothing_is_said_to_be_left_only_when_nothing_is() {
    let tests = "import stock\n\ndef test_sign():\n    assert stock.sign(1) == 'positive'\n";
    let project = Project::new(&[("stock.py", &format!("{SIGN}{IDLE}")), ("test_stock.py", tests)]);
    let ran =
        project.generate(&["stock.py::close"]).exits(0).prints("What is left: 2 uncovered lines, 1 uncovered branch, ");
    assert_lacks(&ran.stdout, "Nothing left");
}

#[test]
fn a_project_with_its_own_names_options_and_locale_gets_tests() {
    let settings = "[pytest]\npythonpath = .\npython_functions = should_*\ntestpaths = tests\n\
                    addopts = --doctest-modules --randomly-seed=1\n";
    let source = format!("\"\"\"Café.\n\n>>> sign(1)\n'positive'\n\"\"\"\n\n\n{}", SIGN.replace("negative", "négatif"));
    let project = Project::new(&[("pytest.ini", settings), ("maths.py", &source)]);
    let project = project.with("VIRTUAL_ENV", environment("plugins")).with("LC_ALL", "C").with("PYTHONUTF8", "0");
    project.generate(&[]).exits(0).prints("bare pytest now looks only in tests");
    let written = project.read("tests/test_maths.py");
    ["def should_sign", "négatif", "positive"].iter().for_each(|part| assert_has(&written, part));
}
