//! Rewriting expected values.

use super::{TEST, after, error, project};
use crate::{Weakening, new_expectations, weakenings};

/// The last line fails. `expected` is the explanation, and what is replaced by what.
#[track_caller]
fn check(before: &str, parameters: &str, compared: (&str, &str), expected: Option<(&str, &str, &str)>) {
    let code = project(&[(TEST, before)]);
    let mut error = error("AssertionError: assert", TEST, before.lines().count() as u32);
    error.id.0.push_str(parameters);
    error.details.compared = Some((compared.0.into(), compared.1.into()));
    let repair = new_expectations(&[&error], &code);
    let found = repair.as_ref().map(|repair| (repair.explanation.as_str(), after(repair, TEST).to_owned()));
    assert_eq!(found, expected.map(|(explanation, old, new)| (explanation, before.replace(old, new))));
    if let Some(repair) = repair {
        assert!(matches!(weakenings(&repair.patch, &[&error], &code)[..], [Weakening::ExpectedValue { .. }]));
    }
}

#[test]
fn literals_on_either_side() {
    check(
        "assert fee() == Decimal(\"4.90\")\n",
        "",
        ("Decimal('5.90')", "Decimal('4.90')"),
        Some(("test_it expects 4.90, gets 5.90", "4.90", "5.90")),
    );
    check(
        "self.assertEqual(4.90, fee())\n",
        "",
        ("4.9", "5.9"),
        Some(("test_it expects 4.90, gets 5.90", "4.90", "5.90")),
    );
    check(
        "def test_it():\n    want = [1]\n    assert f() == want\n",
        "",
        ("[2]", "[1]"),
        Some(("test_it expects [1], gets [2]", "[1]", "[2]")),
    );
}

#[test]
fn the_row_of_the_failing_parameters() {
    let test = "@pytest.mark.parametrize('a, b', [(1, 7), (2, 7)])\ndef test_it(a, b):\n    assert f(a) == b\n";
    check(test, "[2-7]", ("8", "7"), Some(("test_it[2-7] expects 7, gets 8", "(2, 7)", "(2, 8)")));
}

#[test]
fn inputs_and_what_is_no_literal_stay() {
    check("def test_it():\n    a = 1\n    assert f(a) == a\n", "", ("2", "1"), None);
    check("assert f() == 1\n", "", ("<Cart object at 0x1>", "1"), None);
}
