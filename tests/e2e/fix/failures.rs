//! Failures that are set apart, and failures from a log.

use serde_json::json;

use super::{ROTTEN, rotten};
use crate::project::{Project, Ran, assert_has, environment};

#[test]
fn a_green_suite_leaves_nothing_behind() {
    let project = Project::new(&[("test_a.py", "def test_a():\n    assert 1\n")]);
    let before = project.tree();
    project.run(&["fix", "--apply"]).exits(0).prints("With 1 test passing, there is nothing to fix");
    assert_eq!(project.tree(), before);
    Project::new(&[("a.py", "")]).run(&["fix"]).exits(1).warns("pytest finds no tests");
}

#[test]
fn what_the_environment_lacks_is_named_and_never_patched_around() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = listener.local_addr().unwrap().port();
    drop(listener);
    let project = rotten();
    project.write("test_package.py", "import not_on_this_machine\n\n\ndef test_a():\n    assert 1\n");
    project.write(
        "test_service.py",
        format!("import socket\n\n\ndef test_a():\n    socket.create_connection(('127.0.0.1', {closed}))\n"),
    );
    project.write("test_plugin.py", "def test_a(mocker):\n    assert mocker\n");
    let ran = project.run(&["fix", "--apply", "--json"]).exits(3);
    assert_eq!(ran.json()["files"], json!(["tables.py"]));
    for part in ["not_on_this_machine is not installed", "pytest-mock is not installed", "a service cannot be reached"]
    {
        assert_has(&ran.json()["fix"]["unfixed"].to_string(), part);
    }
}

#[test]
fn a_write_that_the_sandbox_stops_names_the_setting() {
    let project = Project::new(&[]);
    let folder = project.outside("data");
    project.write("test_a.py", format!("def test_a():\n    open({:?}, 'w')\n", folder.join("x")));
    let ran = project.run(&["fix", "--json"]);
    let is_confined = ran.json()["sandbox"]["writes"] == true;
    assert_eq!(
        (ran.status, ran.stdout.contains("to `sandbox.allow`")),
        if is_confined { (3, true) } else { (0, false) }
    );
}

#[test]
fn flaky_hanging_and_crashing_tests_each_cost_only_themselves() {
    let tests = "import os, time

SEEN = []

def test_flaky():
    with open(os.environ['RUNS'], 'a') as runs:
        runs.write('x')
        assert runs.tell() > 2

def test_polluter():
    SEEN.append(1)

def test_victim():
    assert not SEEN

def test_crash():
    os._exit(0)

def test_hang():
    time.sleep(600)
";
    let project = rotten();
    project.write("test_wild.py", tests);
    let folder = project.outside("marks");
    let project = project.with("RUNS", folder.join("runs")).with("TESTCRAFT_SANDBOX_ALLOW", format!("[{folder:?}]"));
    let document = project.run(&["fix", "--apply", "--json", "--budget", "12s", "--in", "source"]).exits(1).json();
    let left = |test: &str| {
        let mut all = document["fix"]["unfixed"].as_array().unwrap().iter();
        let found = all.find(|left| left["tests"] == json!([format!("test_wild.py::{test}")]));
        found.map(|left| format!("{} {}", left["kind"], left["reason"])).unwrap_or_else(|| panic!("{document:#}"))
    };
    assert_has(&left("test_flaky"), "\"flaky\" \"passes and fails");
    assert_has(&left("test_victim"), "\"not_fixed\"");
    assert_has(&left("test_victim"), "it fails after test_wild.py::test_polluter, and passes by itself");
    assert_has(&left("test_crash"), "ends the process");
    assert_has(&left("test_hang"), "it hangs, at test_wild.py:20");
}

#[test]
fn a_log_says_which_failures_to_repair() {
    let project = rotten();
    let log = |options: &[&str]| {
        let mut pytest = project.command(environment("default").join("bin/pytest"));
        Ran::from(pytest.args(["-p", "no:cacheprovider"]).args(options).output().unwrap()).stdout
    };
    let stamped =
        |text: String| text.lines().map(|line| format!("2031-01-02T03:04:05.678Z {line}\r\n")).collect::<String>();
    project.write("ci.log", stamped(log(&["--color=yes", "--tb=native", "--junit-xml=ci.xml"])));
    project.write("test_later.py", "def test_a():\n    assert 0\n");
    project.run(&["fix", "--from-log", "ci.xml", "--dry-run"]).exits(1).prints("+from collections.abc import Mapping");
    assert_eq!(project.read("tables.py"), ROTTEN);
    project.run(&["fix", "--from-log", "ci.log", "--apply"]).exits(0);
    project.run(&["fix", "--from-log", "ci.log"]).exits(0).prints("fails in the log, but not here");
    project.write("ci.log", log(&["test_tables.py"]));
    project.run(&["fix", "--from-log", "ci.log"]).exits(0).prints("The log holds no failures");
    project.run(&["fix", "--from-log", "tables.py"]).exits(2).warns("neither pytest's output nor JUnit XML");
}

#[test]
fn a_suite_that_is_red_only_in_the_copy_is_not_repaired() {
    let project = Project::new(&[]);
    let source = format!(
        "import os, subprocess\n\n\ndef in_repository():\n    return subprocess.run(['git', 'rev-parse', 'HEAD']).returncode == 0\n\n\n\
         def save():\n    try:\n        open({:?}, 'w').close()\n    except OSError:\n        return False\n    return True\n\n\n\
         def url():\n    if not os.environ.get('SHOP_URL'):\n        raise RuntimeError('SHOP_URL is not set')\n    return 1\n",
        project.outside("data").join("x")
    );
    let tests = ["in_repository", "save", "url"].map(|name| format!("def test_{name}():\n    assert tool.{name}()\n"));
    project.write("tool.py", source);
    project.write("test_tool.py", format!("import tool\n{}", tests.concat()));
    project.commit();
    let ran = project.run(&["fix", "--apply", "--json"]).exits(3).prints("the variable SHOP_URL is not set");
    if ran.json()["sandbox"]["writes"] == true {
        assert_eq!((&ran.json()["passing"], &ran.json()["fix"]["attempts"]), (&json!(1), &json!([])));
        ran.prints("which the sandbox stops");
    }
}

#[test]
fn a_run_that_fails_without_a_failing_test_is_not_green() {
    let hook = "def pytest_sessionfinish(session):\n    print('\\n2 snapshots unused')\n    session.exitstatus = 1\n";
    let project = Project::new(&[("conftest.py", hook), ("test_a.py", "def test_a():\n    pass\n")]);
    project.run(&["fix", "--apply"]).exits(1).prints("no test fails, but the run").prints("2 snapshots unused");
}
