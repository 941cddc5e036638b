//! Breaks long lines at their brackets, much as Black does, for projects that have no formatter.

use testcraft_domain::{LINE_WIDTH, python_string};

use super::expr::{Bracket, Expr, text};

const INDENT: &str = "    ";

/// The lines of one statement, each ending in a newline.
pub(super) fn lines(statement: &Expr, depth: usize) -> String {
    let mut out = String::new();
    write(&pieces(statement), depth, "", &mut out);
    out
}

pub(super) fn docstring(first: &str, second: &str) -> String {
    let line = format!("\"\"\"{first} {second}\"\"\"");
    if line.len() <= LINE_WIDTH { line } else { format!("\"\"\"{first}\n\n{second}\n\"\"\"") }
}

fn pieces(expr: &Expr) -> Vec<Expr> {
    match expr {
        Expr::Join(parts) => parts.iter().flat_map(pieces).collect(),
        Expr::Cell(_, value) => pieces(value),
        other => vec![other.clone()],
    }
}

fn flat(parts: &[Expr]) -> String {
    parts.iter().map(Expr::flat).collect()
}

fn fits(line: &str, depth: usize) -> bool {
    depth * INDENT.len() + line.chars().count() <= LINE_WIDTH
}

fn write(parts: &[Expr], depth: usize, end: &str, out: &mut String) {
    let line = flat(parts) + end;
    if fits(&line, depth) || !split(parts, depth, end, out) {
        out.extend([&INDENT.repeat(depth), &line, "\n"]);
    }
}

/// Breaks at the last bracket whose opening still fits, and says whether there was one to break at.
fn split(parts: &[Expr], depth: usize, end: &str, out: &mut String) -> bool {
    if let [Expr::Str(content)] = parts {
        return split_string(content, depth, end, out);
    }
    let is_worth_breaking = |index: &usize| match &parts[*index] {
        Expr::Group(bracket, items) => !items.is_empty() && *bracket != Bracket::Index,
        Expr::Str(content) => index + 1 == parts.len() && content.len() > 20,
        Expr::Text(bytes) => index + 1 == parts.len() && *index > 0 && bytes.len() > 12 && bytes.starts_with('b'),
        _ => false,
    };
    let places: Vec<usize> = (0..parts.len()).filter(is_worth_breaking).collect();
    let opening_fits = |index: &&usize| fits(&format!("{}(", flat(&parts[..**index])), depth);
    let is_sizeable = |index: &&usize| parts[**index].flat().len() > 12;
    let chosen =
        places.iter().filter(opening_fits).rfind(is_sizeable).or(places.iter().rfind(opening_fits)).or(places.first());
    let Some(&at) = chosen else { return false };
    let (bracket, items) = match &parts[at] {
        Expr::Group(bracket, items) => (*bracket, items.clone()),
        string => (Bracket::Parentheses, vec![string.clone()]),
    };
    let (open, close) = bracket.marks();
    out.extend([&INDENT.repeat(depth), &flat(&parts[..at]), open, "\n"]);
    let together = items.iter().map(Expr::flat).collect::<Vec<_>>().join(", ");
    if bracket == Bracket::Arguments && fits(&together, depth + 1) {
        write(&[text(together)], depth + 1, "", out);
    } else {
        let is_alone = items.len() == 1 && matches!(bracket, Bracket::Arguments | Bracket::Parentheses);
        items.iter().for_each(|item| write(&pieces(item), depth + 1, if is_alone { "" } else { "," }, out));
    }
    write(&[&[text(close)], &parts[at + 1..]].concat(), depth, end, out);
    true
}

/// Adjacent literals, which Python joins: one for each line of the text, or part of a long line.
fn split_string(content: &str, depth: usize, end: &str, out: &mut String) -> bool {
    let mut chunks = vec![String::new()];
    for word in content.split_inclusive([' ', '\n']) {
        match chunks.last_mut() {
            Some(last)
                if last.is_empty()
                    || fits(&python_string(&format!("{last}{word},")), depth)
                        && (!last.ends_with('\n') || word == "\n") =>
            {
                last.push_str(word);
            }
            _ => chunks.push(word.to_owned()),
        }
    }
    for (index, chunk) in chunks.iter().enumerate().filter(|_| chunks.len() > 1) {
        out.extend([
            INDENT.repeat(depth).as_str(),
            &python_string(chunk),
            if index + 1 == chunks.len() { end } else { "" },
            "\n",
        ]);
    }
    chunks.len() > 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_call_breaks_at_its_last_bracket() {
        let words = Expr::Group(Bracket::List, vec![Expr::Str("a".repeat(40)), Expr::Str("b".repeat(40))]);
        let statement = Expr::Join(vec![text("assert "), text("f").call(vec![text("3")]).binary("==", words)]);
        let expected =
            format!("    assert f(3) == [\n        \"{}\",\n        \"{}\",\n    ]\n", "a".repeat(40), "b".repeat(40));
        assert_eq!(lines(&statement, 1), expected);
    }

    #[test]
    fn a_long_text_gets_a_literal_for_each_of_its_lines() {
        let (first, second) = ("a".repeat(50), "b".repeat(50));
        let statement = text("x").binary("=", Expr::Str(format!("{first}\n{second}")));
        assert_eq!(lines(&statement, 0), format!("x = (\n    \"{first}\\n\"\n    \"{second}\"\n)\n"));
    }
}
