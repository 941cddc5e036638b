//! Makes the small changes to a function that its tests should notice.

use std::ops::Range;

use testcraft_domain::Span;
use tree_sitter::Node;

use crate::model::Source;
use crate::syntax::{Dialect, Parsed, ancestors, descendants, has, line_of, parts, unwrapped};
use crate::{go, labels};

const BOUNDARIES: [(&str, &str); 4] = [("<", "<="), ("<=", "<"), (">", ">="), (">=", ">")];
const SWAPS: [(&str, &str); 15] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("&&", "||"),
    ("||", "&&"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("%", "*"),
    ("+=", "-="),
    ("-=", "+="),
    ("*=", "+="),
    ("/=", "*="),
];
/// Functions that only tidy a value. Leaving out a call of one is a mutant.
const NORMALIZERS: &str = "trim trimspace tolower toupper tolowercase touppercase round floor ceil abs";
/// The prefixes of logging calls, which are neither mutated nor asserted.
const LOGGERS: [&str; 5] = ["console.", "log.", "slog.", "logger.", "fmt.Print"];

/// One small change to a function.
#[derive(Clone, Debug)]
pub struct Mutant {
    pub line: u32,
    /// The change in words, such as "`a < b` becomes `a <= b`".
    pub description: String,
    /// For a change of a boundary, the condition that holds exactly at it.
    pub(crate) label: Option<String>,
    /// The probe of the innermost branch around it.
    pub probe: usize,
    pub(crate) span: Range<usize>,
    pub(crate) replacement: String,
    /// The replacement as a person would write it, without what keeps the compiler content.
    shown: String,
}

impl Mutant {
    /// The mutant in the terms of the gates and the reports.
    pub fn described(&self, source: &Source) -> testcraft_domain::Mutant {
        let place = |at: usize| {
            let before = &source.text()[..at];
            (before.matches('\n').count() as u32 + 1, before.rsplit('\n').next().unwrap_or_default().chars().count())
        };
        let ((line, column), (end_line, end_column)) = (place(self.span.start), place(self.span.end));
        let (span, before) = (Span { column, end_line, end_column }, source.text()[self.span.clone()].to_owned());
        testcraft_domain::Mutant { line, span, before, after: self.shown.clone(), is_counted: true }
    }

    fn shown_as(self, shown: &str) -> Self {
        Self { shown: shown.to_owned(), ..self }
    }

    /// Whether it only takes a result away, which any check notices.
    pub fn drops_result(&self) -> bool {
        self.replacement == "undefined"
    }
}

/// The mutants of one function. Those that matter most come first: boundaries, then results, then the rest.
pub(crate) fn within(source: &Source, function: Node, body: Node) -> Vec<Mutant> {
    let (parsed, is_go) = (&source.parsed, source.dialect == Dialect::Go);
    let is_log = |node: Node| {
        node.kind() == "call_expression" && LOGGERS.iter().any(|name| parsed.field(node, "function").starts_with(name))
    };
    let is_code = |node: &Node| {
        let is_beside =
            |outer: Node| is_log(outer) || outer.kind().ends_with("_type") || outer.kind() == "type_annotation";
        node.is_named() && !ancestors(*node).any(is_beside) && !node.named_child(0).is_some_and(is_log)
    };
    let mut found: Vec<(u8, Mutant)> = Vec::new();
    if !body.kind().ends_with("block") {
        found.push((1, replaced(parsed, body, "undefined")));
    }
    for node in descendants(body).filter(is_code) {
        let text = parsed.of(node);
        let dropped = || Mutant {
            description: format!("`{}` is left out", brief(text)),
            shown: "/* left out */".to_owned(),
            ..replaced(parsed, node, &if is_go { format!("if false {{ {text} }}") } else { "{}".to_owned() })
        };
        found.extend(of_operator(parsed, node));
        let is_statement = node.parent().is_some_and(|outer| matches!(outer.kind(), "statement_list" | "block"));
        let mutant = match node.kind() {
            "return_statement" if is_go => {
                // A string that is usually empty does not change when it is emptied, so it gets a second mutant.
                let (zero, other) = (go_return(parsed, function, node, false), go_return(parsed, function, node, true));
                let differs = |other: &Mutant| zero.as_ref().is_some_and(|zero| zero.replacement != other.replacement);
                found.extend(other.filter(|other| differs(other) && !text.contains('"')).map(|mutant| (2, mutant)));
                zero.map(|mutant| (1, mutant))
            }
            "return_statement" => parts(node).pop().map(|value| {
                (1, replaced(parsed, value, if parsed.of(value) == "undefined" { "null" } else { "undefined" }))
            }),
            "throw_statement" => Some((1, dropped())),
            "expression_statement" if is_go && text.starts_with("panic(") => Some((
                1,
                replaced(parsed, node, &format!("{{ if true {{ panic(\"other\") }}; {text} }}"))
                    .shown_as("panic(\"other\")"),
            )),
            "expression_statement" if !is_go || is_statement && !text.ends_with("ock()") => Some((3, dropped())),
            "assignment_statement" | "inc_statement" | "dec_statement" if is_statement => Some((3, dropped())),
            "if_statement" | "ternary_expression" => node.child_by_field_name("condition").and_then(|condition| {
                let is_swapped = parsed.field(unwrapped(condition), "operator").starts_with(['=', '!'])
                    && parsed.of(condition).contains('=');
                let (plain, is_enclosed) = (parsed.of(condition), condition.kind() == "parenthesized_expression");
                let shown = if is_enclosed { format!("(!{plain})") } else { format!("!({plain})") };
                (!is_swapped).then(|| (2, replaced(parsed, condition, &format!("(!({plain}))")).shown_as(&shown)))
            }),
            "call_expression" => without_normalizer(parsed, node)
                .map(|inner| (2, replaced(parsed, node, &format!("({inner})")).shown_as(inner))),
            "true" => Some((3, replaced(parsed, node, "false"))),
            "false" => Some((3, replaced(parsed, node, "true"))),
            "int_literal" | "float_literal" | "number" => {
                crate::inputs::number(text).map(|number| (3, replaced(parsed, node, &(number + 1.0).to_string())))
            }
            _ => None,
        };
        found.extend(mutant);
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, mutant)| mutant).collect()
}

fn of_operator(parsed: &Parsed, node: Node) -> Option<(u8, Mutant)> {
    let operator = node.child_by_field_name("operator").filter(|_| node.child_by_field_name("left").is_some())?;
    let swap =
        |table: &[(&str, &'static str)]| table.iter().find(|(from, _)| *from == parsed.of(operator)).map(|pair| pair.1);
    let (left, right) = (parsed.field(node, "left"), parsed.field(node, "right"));
    let mutant = |other: &str| Mutant {
        description: format!("`{}` becomes `{}`", brief(parsed.of(node)), brief(&format!("{left} {other} {right}"))),
        ..replaced(parsed, operator, other)
    };
    if let Some(other) = swap(&BOUNDARIES) {
        let is_a_loops = ancestors(node).take(2).any(|outer| outer.kind().starts_with("for_"));
        let label = labels::comparison(parsed, node, "is exactly").filter(|_| !is_a_loops);
        return Some((0, Mutant { label, ..mutant(other) }));
    }
    let joins_text = parsed.of(operator).starts_with('+') && parsed.of(node).contains(['"', '\'', '`']);
    swap(&SWAPS).filter(|_| !joins_text).map(|other| (2, mutant(other)))
}

/// The value that a call only trims, rounds or puts in one case.
fn without_normalizer<'a>(parsed: &'a Parsed, call: Node) -> Option<&'a str> {
    let callee = call.child_by_field_name("function")?;
    let name = parsed.of(callee).rsplit('.').next()?.to_lowercase();
    match parts(call.child_by_field_name("arguments")?)[..] {
        _ if !has(NORMALIZERS, &name) => None,
        [] => callee.child_by_field_name("object").map(|object| parsed.of(object)),
        [only] => Some(parsed.of(only)),
        _ => None,
    }
}

/// A mutant that returns zero values in place of the results, and something else in place of a literal zero.
fn go_return(parsed: &Parsed, function: Node, statement: Node, changes_text: bool) -> Option<Mutant> {
    let owner = ancestors(statement).find(|outer| outer.kind() == "func_literal").unwrap_or(function);
    owner.child_by_field_name("result")?;
    let types = Vec::from_iter(go::result_types(owner).into_iter().map(|kind| parsed.of(kind)));
    let values: Vec<Node> = statement.named_child(0).map(parts).unwrap_or_default();
    let other = |(at, kind): (usize, &&str)| match values.get(at).map(|value| parsed.of(*value)) {
        Some("0" | "0.0") => "1".to_owned(),
        Some("\"\"") => "\"other\"".to_owned(),
        _ if changes_text && *kind == "string" => "\"other\"".to_owned(),
        Some("false") => "true".to_owned(),
        Some("nil") if types == ["error"] => "testcraftprobe.ErrOther".to_owned(),
        Some("nil") if kind.starts_with("[]") => format!("make({kind}, 1)"),
        _ => format!("*new({kind})"),
    };
    let (others, text) = (Vec::from_iter(types.iter().enumerate().map(other)).join(", "), parsed.of(statement));
    Some(Mutant {
        description: format!("`{}` returns something else", brief(text)),
        shown: format!("return {others}"),
        // The statement stays, so that its variables are still used.
        ..replaced(parsed, statement, &format!("{{ if true {{ return {others} }}; {text} }}"))
    })
}

fn replaced(parsed: &Parsed, node: Node, replacement: &str) -> Mutant {
    Mutant {
        line: line_of(node),
        description: format!("`{}` becomes `{}`", brief(parsed.of(node)), brief(replacement)),
        label: None,
        probe: 0,
        span: node.byte_range(),
        replacement: replacement.to_owned(),
        shown: replacement.to_owned(),
    }
}

fn brief(code: &str) -> String {
    crate::syntax::shortened(code, 80)
}
