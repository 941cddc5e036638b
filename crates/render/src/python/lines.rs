//! Lays Python statements out in lines as Black does, for projects that have no formatter.

use std::rc::Rc;

use testcraft_conventions::python_string;

use super::expr::{Bracket, Expr, text};
use crate::layout::{Commas, Doc, List, Style};

/// A shorter literal gains too little from a line of its own.
const MIN_WRAPPED_STRING: usize = 21;
const MIN_WRAPPED_BYTES: usize = 13;

/// The lines of one statement, each ending in a newline.
pub(super) fn of(statement: &Expr, depth: usize) -> String {
    Style::BLACK.lines(&doc(statement), depth)
}

/// The head of a function.
pub(super) fn definition(name: &str, params: Vec<Expr>) -> String {
    of(&Expr::Join(vec![text(format!("def {name}")).call(params), text(":")]), 0)
}

pub(super) fn docstring(first: &str, second: &str) -> String {
    let line = format!("\"\"\"{first} {second}\"\"\"");
    if line.len() <= Style::BLACK.width { line } else { format!("\"\"\"{first}\n\n{second}\n\"\"\"") }
}

fn doc(expr: &Expr) -> Doc {
    let parts = parts(expr);
    let in_parentheses = |literal| List::new("(", [literal], ")").commas(Commas::Between).optional_brackets().into();
    Doc::concat(parts.iter().enumerate().map(|(index, part)| {
        let is_last = index + 1 == parts.len();
        match part {
            Expr::Group(bracket, items) if *bracket != Bracket::Index => list(*bracket, items).into(),
            Expr::Str(content) if parts.len() == 1 => string(content),
            Expr::Str(content) if is_last && content.len() >= MIN_WRAPPED_STRING => in_parentheses(string(content)),
            Expr::Text(bytes) if is_last && index > 0 && bytes.len() >= MIN_WRAPPED_BYTES && bytes.starts_with('b') => {
                in_parentheses(Doc::text(bytes))
            }
            _ => Doc::text(part.flat()),
        }
    }))
}

fn parts(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Join(joined) => joined.iter().flat_map(parts).collect(),
        Expr::Cell(_, value) => parts(value),
        other => vec![other],
    }
}

fn list(bracket: Bracket, items: &[Expr]) -> List {
    let list = List::new(bracket.marks().0, items.iter().map(doc), bracket.marks().1);
    let is_comprehension = matches!(items, [only] if parts(only).contains(&&text("for")));
    match bracket {
        _ if is_comprehension => list.commas(Commas::Between),
        Bracket::Arguments => list.packed(),
        Bracket::Parentheses => list.commas(Commas::Between),
        Bracket::Tuple if items.len() == 1 => list.commas(Commas::Always),
        _ => list,
    }
}

/// A long string becomes adjacent literals, which Python joins: one for each line of the text, or part of a long line.
fn string(content: &str) -> Doc {
    let whole = content.to_owned();
    let split = move |width: usize| {
        let fits = |chunk: &str, word: &str| python_string(&format!("{chunk}{word},")).chars().count() <= width;
        let mut chunks = vec![String::new()];
        for word in whole.split_inclusive([' ', '\n']) {
            match chunks.last_mut() {
                Some(last) if last.is_empty() || fits(last, word) && (!last.ends_with('\n') || word == "\n") => {
                    last.push_str(word);
                }
                _ => chunks.push(word.to_owned()),
            }
        }
        chunks.iter().map(|chunk| python_string(chunk)).collect()
    };
    Doc::Splittable(python_string(content), Rc::new(split))
}

#[cfg(test)]
mod tests {
    use super::super::expr::text;
    use super::*;

    #[test]
    fn a_long_call_breaks_at_its_last_bracket() {
        let words = Expr::Group(Bracket::List, vec![Expr::Str("a".repeat(40)), Expr::Str("b".repeat(40))]);
        let statement = Expr::Join(vec![text("assert "), text("f").call(vec![text("3")]).binary("==", words)]);
        let expected =
            format!("    assert f(3) == [\n        \"{}\",\n        \"{}\",\n    ]\n", "a".repeat(40), "b".repeat(40));
        assert_eq!(of(&statement, 1), expected);
    }

    #[test]
    fn a_long_text_gets_a_literal_for_each_of_its_lines() {
        let (first, second) = ("a".repeat(50), "b".repeat(50));
        let statement = text("x").binary("=", Expr::Str(format!("{first}\n{second}")));
        assert_eq!(of(&statement, 0), format!("x = (\n    \"{first}\\n\"\n    \"{second}\"\n)\n"));
    }
}
