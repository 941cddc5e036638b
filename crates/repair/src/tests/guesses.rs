//! Which of the edits that pass the tests are offered, and how their other effects are worded.

use testcraft_domain::{FileChange, Patch, Place};

use super::{TEST, after, error, path, project};
use crate::{Edit, Suspect, doubts, flaw_of, loop_lines, result_of, small_edits};

const SOURCE: &str = "shop/core.py";

fn flaw(before: &str, after: &str) -> Option<String> {
    let change = FileChange { path: path(SOURCE), before: Some(before.into()), after: Some(after.into()) };
    flaw_of(&Patch { changes: vec![change] }, &project(&[(SOURCE, before)]))
}

#[test]
fn dead_code_and_constant_conditions_are_flaws() {
    let source = "def f(words):\n    for word in words:\n        if not word:\n            continue\n        g(word)\n";
    for (old, new, expected) in [
        (
            "if not",
            "if not word:\n            return ''\n        if not",
            Some("it makes the condition `not word` constant"),
        ),
        ("g(word)", "if word:\n            g(word)", Some("it makes the condition `word` constant")),
        ("g(word)", "break\n        g(word)", Some("it makes `g(word)` dead code")),
        ("not word", "word and not word", Some("it makes the condition `word and not word` constant")),
        ("not word", "len(word) < 0", Some("it makes the condition `len(word) < 0` constant")),
        ("g(word)", "word = word.strip()\n        if word:\n            g(word)", None),
        ("not word", "word is None", None),
    ] {
        assert_eq!(flaw(source, &source.replace(old, new)).as_deref(), expected, "{new}");
    }
    assert_eq!(flaw("if False:\n    a()\n", "if False:\n    b()\n"), None);
}

/// Each pair is what a surviving edit replaces, and with what. Returns the new texts of those that are offered.
fn offered(source: &str, survivors: &[(&str, &'static str)], tests: usize) -> Vec<&'static str> {
    let code = project(&[(SOURCE, source), (TEST, "def test_it():\n    assert f()\n")]);
    let suspect = |line| Suspect { place: Place { path: path(SOURCE), line }, score: 1.0, is_tested: true };
    let all =
        small_edits(&Vec::from_iter((2..9).map(suspect)), &[&error("AssertionError: assert", TEST, 2)], &code, 9000);
    let edit = |(old, new): &(&str, &str)| {
        let found = all.iter().find(|edit| after(&edit.repair(&code).unwrap(), SOURCE) == source.replacen(old, new, 1));
        found.unwrap_or_else(|| panic!("{new} is not among the edits"))
    };
    let edits: Vec<&Edit> = survivors.iter().map(edit).collect();
    survivors
        .iter()
        .zip(doubts(&edits, tests, &code))
        .filter(|(_, doubt)| doubt.is_none())
        .map(|((_, new), _)| *new)
        .collect()
}

#[test]
fn an_unusual_edit_needs_several_tests_and_no_rival() {
    let source = "def f(low, high, size):\n    return size > low\n";
    assert_eq!(offered(source, &[("> low", ">= low"), ("> low", "== low")], 1), [">= low"]);
    assert_eq!(offered(source, &[("> low", "> high")], 1), [""; 0]);
    assert_eq!(offered(source, &[("> low", "> high")], 2), ["> high"]);
    assert_eq!(offered(source, &[("> low", "> high"), ("size >", "high >")], 2), [""; 0]);
}

#[test]
fn a_branch_that_the_tests_do_not_need_is_removed_and_not_switched_off() {
    let source = "def f(text):\n    if ',' in text:\n        text = g(text)\n    return text\n";
    let survivors = [("' in", "' not in"), ("    if ',' in text:\n        text = g(text)\n", "")];
    assert_eq!(offered(source, &survivors, 2), [""]);
    assert_eq!(offered(source, &survivors, 1), [""; 0]);
}

#[test]
fn a_guard_is_offered_only_if_the_tests_say_what_it_returns() {
    let source = "def f(key):\n    return g(key[0])\n";
    let guards =
        ["    if not key:\n        return False\n    return", "    if not key:\n        return None\n    return"];
    assert_eq!(offered(source, &[("    return", guards[0])], 1), [guards[0]]);
    assert_eq!(offered(source, &guards.map(|guard| ("    return", guard)), 1), [""; 0]);
}

#[test]
fn a_hang_is_searched_only_within_a_loop() {
    let code = project(&[(SOURCE, "def f(n):\n    wait()\n    while n:\n        n += 1\n    return n\n")]);
    let lines =
        |line| Vec::from_iter(loop_lines(&error("OutOfTime: ", SOURCE, line), &code).into_iter().map(|at| at.line));
    assert_eq!((lines(2), lines(4)), (vec![], vec![3, 4]));
}

#[test]
fn a_changed_result_is_one_line() {
    let worded = |body: &str, said: &str, line: u32, actual: Option<&str>| {
        let mut error = error(said, TEST, line);
        error.details.compared = actual.map(|actual| (actual.into(), String::new()));
        result_of(&format!("def test_it():\n    {body}\n"), &error).unwrap().to_string()
    };
    let equal = worded("cart = Cart(2)\n    assert cart.fee() == 4", "AssertionError: assert", 3, Some("0"));
    assert_eq!(equal, "cart = Cart(2); cart.fee() gave 4, and now gives 0");
    let raises = worded("with pytest.raises(KeyError):\n        f('')", "Failed: DID NOT RAISE", 2, None);
    assert_eq!(raises, "f('') gave KeyError, and now gives no error");
    assert_eq!(
        worded("assert f(0) is None", "AssertionError: assert 3 is None", 2, None),
        "f(0) gave None, and now gives 3"
    );
    assert_eq!(worded("assert f(0) == 1", "ValueError: no", 2, None), "f(0) gave 1, and now gives ValueError");
}

#[test]
fn a_negation_needs_several_tests_and_a_step_is_dropped_and_not_cancelled() {
    let source = "def f(level, on):\n    if on:\n        return g(level + 1)\n";
    assert_eq!([1, 2].map(|tests| offered(source, &[("if on", "if not on")], tests).len()), [0, 1]);
    assert_eq!(offered(source, &[(" + 1", "")], 1), [""]);
}

#[test]
fn a_new_argument_leaves_a_comment_with_its_item() {
    let source = "def f(a):\n    return sorted(\n        a  # é\n    )\n";
    assert_eq!(offered(source, &[("a  # é", "a,  # é\n        reverse=True")], 1).len(), 1);
}
