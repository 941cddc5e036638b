//! Rewriting expected values.

use testcraft_domain::{ErrorDetails, FileChange, Patch, TestError};

use super::{TEST, after, as_on_windows, error, path, project};
use crate::{Weakening, new_expectations, weakenings};

/// The last line fails. `expected` is the explanation, and what is replaced by what.
#[track_caller]
fn check(before: &str, parameters: &str, compared: (&str, &str), expected: Option<(&str, &str, &str)>) {
    let code = project(&[(TEST, before)]);
    let mut error = error("AssertionError: assert", TEST, before.lines().count() as u32);
    error.id.0.push_str(parameters);
    error.details.compared = Some((compared.0.into(), compared.1.into()));
    let repair = new_expectations(&[&error], &code).into_iter().next();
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

/// The text of the error's file after the first update, which is the same with a BOM and CRLF.
#[track_caller]
fn updated(files: &[(&str, &str)], error: &TestError) -> Option<String> {
    let (mut code, file) = (project(files), error.details.frames[0].path.as_str());
    let text = new_expectations(&[error], &code).first().map(|repair| after(repair, file).to_owned());
    code.files.values_mut().for_each(|text| *text = as_on_windows(text));
    assert_eq!(
        new_expectations(&[error], &code).first().map(|it| after(it, file)),
        text.as_deref().map(as_on_windows).as_deref()
    );
    text
}

fn compared(mut error: TestError, actual: &str, expected: &str) -> TestError {
    error.details.compared = Some((actual.into(), expected.into()));
    error
}

#[test]
fn a_message_keeps_its_anchors_and_its_escaping() {
    let mut error = error("AssertionError: Regex pattern did not match.", TEST, 1);
    error.details.cause =
        Some(Box::new(ErrorDetails { message: "It's \"full\" [é]".into(), ..ErrorDetails::default() }));
    for (old, new) in
        [("\"^old$\"", r#""^It's \"full\" \\[é\\]$""#), ("re.escape(\"old\")", r#"re.escape("It's \"full\" [é]")"#)]
    {
        let test = |pattern: &str| format!("with pytest.raises(E, match={pattern}):\n    f()\n");
        assert_eq!(updated(&[(TEST, &test(old))], &error), Some(test(new)));
    }
}

#[test]
fn only_the_codes_own_message_may_take_the_place_of_a_pattern() {
    let test = "with pytest.raises(E, match='old'):\n    f()\n";
    let change = FileChange { path: path(TEST), before: Some(test.into()), after: Some(test.replace("old", ".")) };
    let error = error("AssertionError: Regex pattern did not match.", TEST, 1);
    let found = weakenings(&Patch { changes: vec![change] }, &[&error], &project(&[(TEST, test)]));
    assert!(matches!(found[..], [Weakening::Other { .. }, ..]), "{found:?}");
}

#[test]
fn a_mocks_written_arguments_change_and_its_variables_stay() {
    let test = [(TEST, "send.assert_called_with(user, 'hi', ANY, cc=1)\n")];
    let update = |actual: &str| {
        updated(
            &test,
            &compared(
                error("AssertionError: expected call not found.", TEST, 1),
                actual,
                "call(<User 1>, 'hi', <ANY>, cc=1)",
            ),
        )
    };
    assert_eq!(
        update("call(<User 1>, '<b>', 3, bcc=[2])").unwrap(),
        "send.assert_called_with(user, '<b>', ANY, bcc=[2])\n"
    );
    assert_eq!(update("call(<User 2>, 'hi', 3, cc=1)"), None);
}

#[test]
fn a_doctest_gains_loses_and_changes_its_output() {
    let source =
        |output: &str| format!("def f():\n    \"\"\"\n    >>> f(\n    ... ){output}\n    >>> 1\n    1\"\"\"\n");
    let update = |before: &str, line, got: &str, wanted: &str| {
        updated(&[("a.py", before)], &compared(error("DocTestFailure: f", "a.py", line), got, wanted)).unwrap()
    };
    assert_eq!(update(&source("\n    old"), 3, "a\\b\n\n", "old\n"), source("\n    a\\\\b\n    <BLANKLINE>"));
    assert_eq!(update(&source(""), 3, "new\n", ""), source("\n    new"));
    assert_eq!(update(&source("\n    old"), 3, "", "old\n"), source(""));
    assert_eq!(update("\n>>> 2  # é", 2, "2\n", ""), "\n>>> 2  # é\n2");
    assert_eq!(update(&source(""), 5, "2\n", "1\n"), source("").replace("1\"", "2\""));
}

#[test]
fn a_new_argument_gets_the_value_that_the_source_passes() {
    let source = "def total(amount, currency: str):\n    return amount\ndef bill():\n    return total(1, 'EUR')\n";
    let test = "total(3)\ntotal(4, 'USD')\nwith pytest.raises(TypeError):\n    total(5)\n";
    let error = error("TypeError: total() missing 1 required positional argument: 'currency'", TEST, 1);
    assert_eq!(
        updated(&[("shop.py", source), (TEST, test)], &error).unwrap(),
        test.replace("(3)", "(3, currency='EUR')")
    );
}

#[test]
fn a_traceback_gets_its_new_message_and_a_table_what_its_messages_share() {
    let doctest = ">>> f()\nTraceback (most recent call last):\n...\nValueError: old\n";
    let got = "Traceback (most recent call last):\n  File \"a\", line 1\nValueError: new\n";
    let failure = compared(error("DocTestFailure: f", "a.rst", 1), got, &doctest[8..]);
    assert_eq!(updated(&[("a.rst", doctest)], &failure).unwrap(), doctest.replace("old", "new"));
    let rows = ["major must not be negative", "minor must not be negative"].map(|message| {
        let mut error = error("AssertionError: Regex pattern did not match.", TEST, 1);
        error.details.cause = Some(Box::new(ErrorDetails { message: message.into(), ..ErrorDetails::default() }));
        error
    });
    let test = "with pytest.raises(E, match='.* is negative'):\n    f()\n";
    let repairs = new_expectations(&[&rows[0], &rows[1]], &project(&[(TEST, test)]));
    assert_eq!(after(&repairs[0], TEST), test.replace(".* is", "must not be"));
}
