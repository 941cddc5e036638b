//! Describes the condition of a branch in words that can name a test.

use tree_sitter::Node;

use crate::syntax::{Parsed, ancestors, descendants, one_line, unwrapped};

const MAX_LENGTH: usize = 48;
const OPPOSITES: [(&str, &str); 4] = [("<", ">="), (">", "<="), ("==", "!="), ("===", "!==")];

pub(crate) fn of_condition(parsed: &Parsed, condition: Node, holds: bool) -> Option<String> {
    let condition = unwrapped(condition);
    let operator = parsed.field(condition, "operator");
    let opposite = OPPOSITES.iter().find_map(|&(a, b)| (a == operator).then_some(b).or((b == operator).then_some(a)));
    let operand = condition.child_by_field_name("operand").or(condition.child_by_field_name("argument"));
    match (operand.filter(|_| operator == "!"), opposite) {
        (Some(operand), _) => of_condition(parsed, operand, !holds),
        (_, Some(opposite)) => comparison(parsed, condition, if holds { operator } else { opposite }),
        _ if condition.kind() == "binary_expression" => short(parsed.of(condition)).filter(|_| holds),
        _ => short(&format!("{} is {holds}", parsed.of(condition))),
    }
}

pub(crate) fn comparison(parsed: &Parsed, node: Node, operator: &str) -> Option<String> {
    let (left, right) = (parsed.field(node, "left"), parsed.field(node, "right"));
    match (left, operator, right) {
        ("err", "!=", "nil") => {
            // Nearly every error in Go is called `err`, so the label names the call that returned it.
            let check = node.parent()?;
            let statement = check.child_by_field_name("initializer").or(check.prev_named_sibling())?;
            let call = descendants(statement).find(|node| node.kind() == "call_expression")?;
            short(&format!("{} fails", parsed.field(call, "function").rsplit('.').next()?))
        }
        ("err", _, "nil") => None,
        (_, "==" | "===", _) => short(&format!("{left} is {right}")),
        (_, "!=" | "!==", _) => short(&format!("{left} is not {right}")),
        _ => short(&format!("{left} {operator} {right}")),
    }
}

pub(crate) fn of_case(parsed: &Parsed, case: Node) -> Option<String> {
    let switch = ancestors(case).find(|outer| outer.kind().ends_with("_statement"))?;
    let subject = switch.child_by_field_name("value").map(|value| parsed.of(unwrapped(value)));
    match (subject, case.child_by_field_name("value").or(case.child_by_field_name("type"))) {
        (Some(subject), Some(value)) => short(&format!("{subject} is {}", parsed.of(value).replace(", ", " or "))),
        (Some(subject), None) => short(&format!("{subject} is anything else")),
        (None, value) => of_condition(parsed, value?.named_child(0)?, true),
    }
}

fn short(text: &str) -> Option<String> {
    Some(one_line(text).replace(['"', '`'], "'")).filter(|text| text.len() <= MAX_LENGTH)
}
