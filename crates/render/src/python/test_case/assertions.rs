//! Spells an `assert` as the method of `TestCase` that gives the best message.

use super::super::expr::{Expr, keyword, text};
use super::rewrite::Rewriter;
use super::syntax::Syntax;

const COMPARISONS: [(&str, &str); 10] = [
    ("==", "Equal"),
    ("!=", "NotEqual"),
    ("is", "Is"),
    ("is not", "IsNot"),
    ("in", "In"),
    ("not in", "NotIn"),
    ("<", "Less"),
    ("<=", "LessEqual"),
    (">", "Greater"),
    (">=", "GreaterEqual"),
];
/// The digits that `pytest.approx` compares, and the places that it compares of zero.
const DIGITS: i32 = 6;
const PLACES_OF_ZERO: i32 = 12;

pub(super) fn method_call(rewriter: &mut Rewriter, statement: Syntax) -> Expr {
    let parts = statement.items();
    let Some(condition) = parts.first().map(|part| part.without_parentheses()) else { return text(statement.text()) };
    let (method, mut args) = match comparison(condition) {
        Some((left, "Equal", right)) if right.callee() == "pytest.approx" => return close(rewriter, left, right),
        Some((left, method @ ("Is" | "IsNot"), right)) if right.kind() == "none" => {
            (format!("{method}None"), vec![left])
        }
        Some((left, method, right)) => (method.to_owned(), vec![left, right]),
        None if condition.callee() == "isinstance" => ("IsInstance".to_owned(), condition.arguments()),
        None if condition.kind() == "not_operator" => ("False".to_owned(), condition.items()),
        None => ("True".to_owned(), vec![condition]),
    };
    args.extend(parts.get(1));
    let args = Vec::from_iter(args.into_iter().map(Syntax::without_parentheses));
    let mut args = rewriter.all(&args);
    // A table's cell may have brought the `None`.
    let is_none = method == "Is" && args.len() == 2 && args[1].flat() == "None";
    args.truncate(args.len() - usize::from(is_none));
    text(format!("self.assert{method}{}", if is_none { "None" } else { "" })).call(args)
}

fn comparison(condition: Syntax<'_>) -> Option<(Syntax<'_>, &'static str, Syntax<'_>)> {
    let [left, right] = condition.items()[..] else { return None };
    let operator = Vec::from_iter(right.gap_after(left).split_whitespace()).join(" ");
    let (_, method) = COMPARISONS.iter().find(|(sign, _)| *sign == operator)?;
    (condition.kind() == "comparison_operator").then_some((left, method, right))
}

fn close(rewriter: &mut Rewriter, actual: Syntax, approx: Syntax) -> Expr {
    let mut args = rewriter.all(&[&[actual.without_parentheses()][..], &approx.arguments()].concat());
    let number = args.get(1).and_then(|expected| expected.flat().replace('_', "").parse::<f64>().ok());
    let tolerance = match (approx.keyword("abs"), number.filter(|number| number.is_finite())) {
        (Some(delta), _) => keyword("delta", rewriter.expression(delta)),
        (None, Some(number)) => {
            let places = if number == 0.0 { PLACES_OF_ZERO } else { DIGITS - number.abs().log10().floor() as i32 };
            keyword("places", text(places.min(PLACES_OF_ZERO).to_string()))
        }
        (None, None) => return rewriter.needs.name("self.assert_close").call(args),
    };
    args.push(tolerance);
    text("self.assertAlmostEqual").call(args)
}
