//! Reading failures from logs.

use testcraft_domain::{RepoPath, TestError};

use super::{as_on_windows, path};
use crate::{LogError, read_log};

const SHORT: &str = include_str!("logs/short.txt");
const FAILURES: [&str; 6] = [
    "tests/test_cart.py::TestCart::test_empty Call AssertionError at tests/test_cart.py:29 1/0",
    "tests/test_cart.py::test_parse Call KeyError at shop/cart.py:12 from JSONDecodeError in json.decoder",
    "tests/test_cart.py::test_setup Setup OSError at tests/test_cart.py:10",
    "tests/test_cart.py::test_total[a - b] Call AssertionError at tests/test_cart.py:16 4/3",
    "tests/test_gone.py Collection ModuleNotFoundError at tests/test_gone.py:1",
    "tests/test_syntax.py Collection SyntaxError at tests/test_syntax.py:1",
];

fn files() -> Vec<RepoPath> {
    [
        "shop/cart.py",
        "decoder.py",
        "tests/conftest.py",
        "tests/test_cart.py",
        "tests/test_gone.py",
        "tests/test_syntax.py",
    ]
    .map(path)
    .to_vec()
}

fn describe(TestError { id, phase, details }: &TestError) -> String {
    let place = details.frames.last().map(|frame| format!(" at {}:{}", frame.path, frame.line));
    let compared = details.compared.as_ref().map(|(left, right)| format!(" {left}/{right}"));
    let cause = details
        .cause
        .as_ref()
        .map(|cause| format!(" from {} in {}", cause.name, cause.raised_in.as_deref().unwrap_or("?")));
    format!("{} {phase:?} {}{}", id.0, details.name, [place, compared, cause].into_iter().flatten().collect::<String>())
}

#[track_caller]
fn check(log: &str, expected: &[&str]) {
    let mut found: Vec<String> = read_log(log, &files()).unwrap().iter().map(describe).collect();
    found.sort();
    assert_eq!(found, expected);
}

#[test]
fn every_full_style_tells_the_same() {
    check(SHORT, &FAILURES);
    check(include_str!("logs/auto.txt"), &FAILURES);
    check(include_str!("logs/long.txt"), &FAILURES);
    check(include_str!("logs/native.txt"), &FAILURES);
    check(include_str!("logs/colours.txt"), &FAILURES);
    check(include_str!("logs/junit.xml"), &FAILURES);
}

#[test]
fn terse_styles_tell_what_they_have() {
    let (empty, setup) = (
        "tests/test_cart.py::TestCart::test_empty Call AssertionError 1/0",
        "tests/test_cart.py::test_setup Setup OSError",
    );
    let parse = "tests/test_cart.py::test_parse Call KeyError";
    check(
        include_str!("logs/line.txt"),
        &[empty, &format!("{parse} at shop/cart.py:12"), setup, FAILURES[3], FAILURES[4], FAILURES[5]],
    );
    let total = "tests/test_cart.py::test_total[a - b] Call AssertionError 4/3";
    check(
        include_str!("logs/no.txt"),
        &[empty, parse, setup, total, "tests/test_gone.py Collection ", "tests/test_syntax.py Collection "],
    );
}

#[test]
fn what_ci_and_windows_add_is_ignored() {
    for prefix in [
        "2026-01-02T03:04:05.1234567Z ",
        "test\tRun pytest\t2026-01-02T03:04:05.1Z ",
        "[12:00:01] ",
        "web_1  | ",
        "#12 3.456 ",
    ] {
        check(&SHORT.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>(), &FAILURES);
    }
    check(&as_on_windows(&SHORT.replace("/home/ci", "C:/work").replace('/', "\\")), &FAILURES);
}

#[test]
fn a_broken_conftest_and_a_foreign_namesake() {
    let log = "ImportError while loading conftest '/a/tests/conftest.py'.\ntests/conftest.py:1: in <module>\n    import x\n/b/cart.py:2: in <module>\nE   KeyError: 1\n";
    check(log, &["tests/conftest.py Startup KeyError at tests/conftest.py:1"]);
}

#[test]
fn pytest_itself_may_fail() {
    let log = "Traceback (most recent call last):\n  File \"/env/site-packages/_pytest/outcomes.py\", line 9, in fail\n    raise Failed(reason)\nFailed: no longer supported\n";
    check(log, &["pytest Startup Failed"]);
}

#[test]
fn logs_without_failures() {
    check("..  [100%]\n2 passed in 0.01s\n", &[]);
    check("<testsuites><testsuite><testcase name='a'/></testsuite></testsuites>", &[]);
    assert_eq!(read_log("hello", &files()), Err(LogError::NotALog));
    assert_eq!(read_log("1 failed, 2 passed in 0.01s\n", &files()), Err(LogError::Unnamed));
    assert!(matches!(read_log("<testsuite><testcase>", &files()), Err(LogError::Xml(_))));
}

#[test]
fn declared_entities_are_not_expanded() {
    let xml = "<!DOCTYPE t [<!ENTITY big 'boom'>]><testsuite><testcase classname='tests.test_cart' name='t'><failure>E   KeyError: &big; &lt;</failure></testcase></testsuite>";
    assert_eq!(read_log(xml, &files()).unwrap()[0].details.message, "&big; <");
}

#[test]
fn a_damaged_log_names_only_the_projects_files() {
    let samples = [
        SHORT,
        include_str!("logs/auto.txt"),
        include_str!("logs/colours.txt"),
        include_str!("logs/junit.xml"),
        include_str!("logs/line.txt"),
        include_str!("logs/native.txt"),
        include_str!("logs/no.txt"),
    ];
    testcraft_damage::check(&samples, 60, |log| {
        let errors = read_log(log, &files()).unwrap_or_default();
        assert!(errors.iter().flat_map(|error| &error.details.frames).all(|frame| files().contains(&frame.path)));
    });
}

#[test]
fn thousands_of_failures_each_keep_their_own_file() {
    let each = |line: &dyn Fn(usize) -> String| String::from_iter((0..3000).map(line));
    let sections = each(&|n| format!("___ test_{n} ___\nshop/cart.py:{n}: in total\nE   KeyError: {n}\n"));
    let summary = each(&|n| format!("FAILED tests/test_cart.py::test_{n} - KeyError: {n}\n"));
    let errors = read_log(&format!("{sections}=== short test summary info ===\n{summary}"), &files()).unwrap();
    assert_eq!(errors.len(), 3000);
    assert!(errors.iter().all(|error| error.id.0 == format!("tests/test_cart.py::test_{}", error.details.message)));
}

#[test]
fn a_class_name_of_any_length_finds_its_file() {
    let class = format!("tests.test_cart{}", ".A".repeat(20_000));
    let xml = format!("<testsuite><testcase classname='{class}' name='t'><failure/></testcase></testsuite>");
    assert_eq!(read_log(&xml, &files()).unwrap()[0].id.path(), "tests/test_cart.py");
}
