//! The ranking of lines, and the small edits that are offered.

use std::collections::BTreeSet;

use testcraft_domain::Place;

use super::{TEST, after, as_on_windows, error, path, project};
use crate::syntax::Tree;
use crate::{Spectrum, rank_lines, small_edits, weakenings};

const SOURCE: &str = "shop/core.py";

/// Every indented line ran in the failing test. The search must find the edit of `old` into `new`.
#[track_caller]
fn check(said: &str, source: &str, old: &str, new: &str) {
    let error = error(said, TEST, 2);
    let ran = source.lines().zip(1..).filter(|(text, _)| text.starts_with(' ') && !text.contains("def "));
    let spectrum = Spectrum {
        failing: 1,
        passing: 1,
        lines: ran.map(|(_, line)| (Place { path: path(SOURCE), line }, (1, 1))).collect(),
    };
    let fixed = source.replacen(old, new, 1);
    for (before, fixed) in [(source.to_owned(), fixed.clone()), (as_on_windows(source), as_on_windows(&fixed))] {
        let code = project(&[(SOURCE, &before), (TEST, "def test_it():\n    assert f(41) == 4242\n")]);
        let edits = small_edits(&rank_lines(&spectrum, &[&error], &code), &[&error], &code, 150);
        let repairs: Vec<_> = edits.iter().map(|edit| edit.repair(&code).unwrap()).collect();
        let texts: BTreeSet<&str> = repairs.iter().map(|repair| after(repair, SOURCE)).collect();
        assert!(
            texts.contains(fixed.as_str()),
            "{:#?}",
            edits.iter().map(|edit| &edit.explanation).collect::<Vec<_>>()
        );
        assert_eq!(texts.len(), edits.len());
        assert_eq!(
            texts.iter().find(|text| Tree::parse(text).is_broken || **text == before || text.contains("4242")),
            None
        );
        assert_eq!(repairs.iter().flat_map(|repair| weakenings(&repair.patch, &[&error], &code)).next(), None);
    }
}

const WRONG: &str = "AssertionError: assert";

#[test]
fn operators_operands_and_calls() {
    let source = "def f(low, high, a):\n    if a > low and a:\n        return min(a[1:], low) - 1\n";
    for (old, new) in [
        ("a > low", "a >= low"),
        (" and ", " or "),
        ("min", "max"),
        ("- 1", "+ 1"),
        (", low)", ", high)"),
        ("1:", "2:"),
        ("and a", "and a is not None"),
    ] {
        check(WRONG, source, old, new);
    }
}

#[test]
fn a_value_in_a_format_string() {
    check(WRONG, "def f(n):\n    return f'{n} items'\n", "{n}", "{int(n)}");
}

#[test]
fn missing_guards() {
    let source = "def f(items):\n    return sum(items) / len(items)\n";
    check(
        "ZeroDivisionError: division by zero",
        source,
        "    return",
        "    if not items:\n        return 0\n    return",
    );
    let raises = "    if items is None:\n        raise ValueError(\"invalid argument: items is None\")\n    return";
    check("Failed: DID NOT RAISE <class 'ValueError'>", source, "    return", raises);
}

#[test]
fn statements_and_state() {
    check(WRONG, "def f(a):\n    for b in a:\n        g(b)\n        return b\n", "        return", "    return");
    check(WRONG, "def f(a=[]):\n    a.append(1)\n", "[]):\n", "None):\n    if a is None:\n        a = []\n");
    check(WRONG, "SEEN = []\ndef f(a):\n    SEEN.append(a)\n", "    SEEN.", "    SEEN = []\n    SEEN.");
    let cart = "class Cart:\n    items = []\n    def __init__(self):\n        self.n = 0\n";
    check(WRONG, cart, "self.n", "self.items = []\n        self.n");
}

#[test]
fn a_pattern_that_only_ran_on_import() {
    let source = "WORD = re.compile(r'^[a-z]+\\d')\ndef f(a):\n    return WORD.match(a)\n";
    for (old, new) in [("]+", "]*"), ("a-z", "a-zA-Z"), ("\\d'", "\\d$'"), ("\\d", "\\d+")] {
        check(WRONG, source, old, new);
    }
}

#[test]
fn lines_that_passing_tests_avoid_come_first_and_tests_never() {
    let code = project(&[(SOURCE, "a()\nb()\nc()\n"), (TEST, "f()\n")]);
    let lines = [(SOURCE, 1, (1, 9)), (SOURCE, 2, (1, 0)), (SOURCE, 3, (0, 9)), (TEST, 1, (1, 0))];
    let lines = lines.into_iter().map(|(file, line, counts)| (Place { path: path(file), line }, counts)).collect();
    let ranked = rank_lines(&Spectrum { failing: 1, passing: 9, lines }, &[], &code);
    assert_eq!(ranked.iter().map(|suspect| suspect.place.line).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn no_edit_cuts_out_what_a_library_removed_or_compares_a_name_with_itself() {
    let code = project(&[(SOURCE, "def f(a, b):\n    return a in b.gone\n"), (TEST, "def test_it():\n    f(1, 2)\n")]);
    let suspects = [crate::Suspect { place: Place { path: path(SOURCE), line: 2 }, score: 1.0, is_tested: false }];
    let edits = |said: &str| small_edits(&suspects, &[&error(said, SOURCE, 2)], &code, 1000);
    assert_eq!(edits("AttributeError: 'Parser' object has no attribute 'gone'"), []);
    let others = edits("AttributeError: 'NoneType' object has no attribute 'gone'");
    assert!(others.iter().any(|edit| edit.explanation.ends_with("`a not in b.gone`")));
    assert!(!others.iter().any(|edit| edit.explanation.ends_with("`a in a`")));
}

#[test]
fn a_pattern_behind_two_constants_a_closure_and_a_loop_condition() {
    check(
        WRONG,
        "DIGITS = '[0-9]'\nNUMBER = re.compile(DIGITS)\ndef f(a):\n    return NUMBER.search(a)\n",
        "]'",
        "]+'",
    );
    check(WRONG, "def doubled(g):\n    def wrapper(n):\n        return g(n) + 2\n    return wrapper\n", "+ 2", "* 2");
    check(WRONG, "def f(n):\n    while n >= 0:\n        n //= 2\n", ">= 0", "> 0");
}
