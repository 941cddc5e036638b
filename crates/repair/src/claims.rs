//! Reads what an assertion claims, however it is spelled, and finds where a test keeps its expected values.

use crate::deprecations::TABLE;
use crate::pattern;
use crate::python::{DISPLAYS, words};
use crate::syntax::Node;

/// An assertion, reduced to a relation and its operands.
pub(crate) struct Claim<'a> {
    /// The relation, such as `==`, `not in` or `is None`. It is empty for a plain truth test, and is the function's
    /// name for an `assert...` function that is not known.
    pub relation: String,
    pub operands: Vec<Node<'a>>,
}

/// The claim of an `assert` statement, or of a call that asserts.
pub(crate) fn claim(node: Node<'_>) -> Option<Claim<'_>> {
    if node.is("assert_statement") {
        return Some(truth(node.children().next()?, true));
    }
    let name = Some(node.callee()).filter(|name| pattern!("^(assert|fail[UI]|eq_$|ok_$|raises$)").is_match(name))?;
    let known = TABLE.assertion_named(name);
    let method = known.map_or(name, |(method, _)| method.as_str());
    let mut operands = node.arguments();
    operands.retain(|argument| !argument.is("keyword_argument") || argument.name() != "msg");
    if matches!(method, "raises" | "assertRaises" | "assertRaisesRegex") {
        let with_pattern = method == "assertRaisesRegex" || node.keyword("match").is_some();
        let operands =
            operands.into_iter().map(|given| given.field("value").filter(|_| given.name() == "match").unwrap_or(given));
        let relation = if with_pattern { "raises matching" } else { "raises" };
        return Some(Claim { relation: relation.into(), operands: operands.collect() });
    }
    let Some((assertion, holds)) = known.and_then(|(_, assertion)| Some((assertion, assertion.holds.as_ref()?))) else {
        let subject = node.receiver().filter(|object| object.text() != "self" && known.is_none());
        let is_typed = pattern!("^assert(Dict|List|Set|Tuple|MultiLine)Equal$").is_match(method);
        let relation = if is_typed { "==" } else { method }.to_owned();
        return name
            .starts_with("assert")
            .then(|| Claim { relation, operands: subject.into_iter().chain(operands).collect() });
    };
    operands.truncate(assertion.parameters.split(',').count());
    Some(match (method, &operands[..]) {
        ("assertTrue" | "assertFalse", [subject]) => truth(*subject, method == "assertTrue"),
        _ => Claim { relation: pattern!(r"\$\w+|[(),]").replace_all(holds, "").trim().to_owned(), operands },
    })
}

fn truth(expression: Node<'_>, holds: bool) -> Claim<'_> {
    let expression = expression.unwrapped();
    if let Some(negated) = expression.field("argument").filter(|_| expression.is("not_operator")) {
        return truth(negated, !holds);
    }
    let (relation, operands) = match expression.comparison() {
        Some((left, operator, right)) if right.is("none") && operator.starts_with("is") => {
            (format!("{operator} None"), vec![left])
        }
        Some((left, operator, right)) => (operator.to_owned(), vec![left, right]),
        None if expression.callee() == "isinstance" => ("isinstance".to_owned(), expression.arguments()),
        None => (String::new(), vec![expression]),
    };
    Claim { relation: if holds { relation } else { format!("not {relation}").trim().to_owned() }, operands }
}

impl<'a> Claim<'a> {
    /// The sides of an equality.
    pub(crate) fn sides(&self) -> Option<[Node<'a>; 2]> {
        match self.operands[..] {
            [left, right, ..] if matches!(self.relation.as_str(), "==" | "assertAlmostEqual") => Some([left, right]),
            _ => None,
        }
    }
}

/// A literal, or a value type of the standard library made from literals.
pub(crate) fn is_value(node: Node) -> bool {
    const TYPES: &str =
        "Decimal Fraction date datetime time timedelta set frozenset OrderedDict UUID Path PosixPath bytearray";
    let is_made = node.is("call") && words(TYPES).any(|name| name == node.callee());
    let is_nest = node.is_any(&DISPLAYS) || node.is_any(&["pair", "parenthesized_expression"]);
    node.is_literal()
        || is_made && node.arguments().into_iter().map(Node::argument_value).all(is_value)
        || is_nest && node.children().all(is_value)
}

/// Where the value of one side of an equality is written: there, in a variable, or in each row of a `parametrize`.
pub(crate) fn written_values(side: Node<'_>) -> Vec<Node<'_>> {
    let side = side.unwrapped();
    if let Some(centre) = side.first_argument().filter(|_| matches!(side.callee(), "approx" | "snapshot")) {
        return written_values(centre);
    }
    if !side.is("identifier") {
        return if is_value(side) { vec![side] } else { Vec::new() };
    }
    let function = side.scope();
    let mentions = function.field("body").into_iter().flat_map(|body| body.all("identifier"));
    let mut uses = mentions.filter(|other| other.text() == side.text() && other.is_variable() && !other.is_target());
    // A variable that the code under test is also given is an input.
    let is_compared = |used: Node| {
        let used = used.parent().and_then(Node::parent).filter(|call| call.callee() == "approx").unwrap_or(used);
        let statement = used.statement();
        let call = statement.only_child().filter(|child| child.is("call") && !statement.is("assert_statement"));
        claim(call.unwrap_or(statement)).is_some_and(|claim| {
            claim.operands.iter().all(|operand| !operand.holds(used) || operand.unwrapped() == used)
        })
    };
    if !uses.all(is_compared) {
        return Vec::new();
    }
    let assigned = function.in_scope("assignment").filter_map(|assignment| assignment.value_given_to(side.text()));
    let cells = function.decorators().filter_map(|decorator| column(decorator, side.text())).flatten();
    assigned.chain(cells).filter(|value| !value.is("identifier")).flat_map(written_values).collect()
}

fn column<'a>(decorator: Node<'a>, name: &str) -> Option<Vec<Node<'a>>> {
    let [names, mut rows, ..] = decorator.positional()[..] else { return None };
    let names: Vec<&str> = words(names.text()).filter(|_| decorator.callee() == "parametrize").collect();
    let index = names.iter().position(|other| *other == name)?;
    if rows.is("identifier") {
        let mut tables = rows.tree().root().in_scope("assignment");
        rows = tables.find(|table| table.field_text("left") == rows.text())?.field("right")?;
    }
    let cell = |row: Node<'a>| match row.callee() {
        "param" => row.positional().get(index).copied(),
        _ if names.len() == 1 => Some(row),
        _ => row.children().nth(index),
    };
    Some(rows.children().filter_map(cell).collect())
}

/// A value's text, without what differs between equal spellings: quotes, spaces, last commas, zeros.
pub(crate) fn canonical(node: Node) -> String {
    let join = |nodes: Vec<Node>| nodes.into_iter().map(canonical).collect::<Vec<_>>().join(",");
    match node.kind() {
        "string" => format!("{}'{}'", node.prefix().replace(['u', 'r'], ""), decoded(node)),
        "concatenated_string" => format!("'{}'", node.children().map(decoded).collect::<String>()),
        "float" if let Ok(value) = node.text().replace('_', "").parse::<f64>() => format!("{value:?}"),
        "integer" => node.text().replace('_', ""),
        "parenthesized_expression" => join(node.children().collect()),
        "call" => format!("{}({})", node.callee(), join(node.arguments())),
        "list" | "tuple" | "set" | "dictionary" | "pair" => {
            format!("{}({})", node.kind(), join(node.children().collect()))
        }
        _ => node.text().split_whitespace().collect(),
    }
}

/// A string's content, with the escapes that `repr` and people choose differently undone.
fn decoded(string: Node) -> String {
    let content = string.content().unwrap_or_default();
    if string.prefix().contains('r') {
        return content.to_owned();
    }
    let plain = |found: &regex::Captures| match &found[1] {
        "n" => "\n".to_owned(),
        "t" => "\t".to_owned(),
        other => other.replace('\n', ""),
    };
    pattern!(r#"\\([nt'"\\\n])"#).replace_all(content, plain).into_owned()
}
