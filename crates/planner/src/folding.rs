//! Folds the long lines of Python and JavaScript that a template wrote.

use std::ops::Range;

use super::dialect::Dialect;
use super::source::{indentation, masked, step};

/// A line that is too long, split inside its brackets as formatters do.
pub(super) fn folded(line: &str, dialect: &Dialect) -> String {
    let mask = masked(line, dialect.is_python, false);
    let is_markup = line.trim_start().starts_with('<') || line.contains("</");
    let Some(inside) = place_to_fold(&mask, dialect.is_python).filter(|_| line.len() > dialect.width && !is_markup)
    else {
        return line.to_owned();
    };
    let (outer, inner) = (indentation(line), format!("{}{}", indentation(line), dialect.unit));
    let (head, tail, whole) = (&line[..inside.start], &line[inside.end..], line[inside.clone()].trim());
    let items: Vec<&str> = items(&mask, inside).into_iter().map(|item| line[item].trim()).collect();
    let is_subscript = head.strip_suffix('[').is_some_and(|name| name.ends_with(char::is_alphanumeric));
    let is_literal = head.ends_with(['[', '{']) && !is_subscript;
    let fits = inner.len() + whole.len() <= dialect.width && !(is_literal && items.len() > 1);
    let is_one_expression = items.len() == 1 && (whole.contains(" for ") || is_subscript || head.ends_with(" ("));
    let lines: Vec<String> = match dialect.is_python && fits || is_one_expression {
        true => vec![format!("{inner}{whole}")],
        false => items.iter().map(|item| format!("{inner}{item},")).collect(),
    };
    let lines: Vec<String> = lines.iter().map(|line| folded(line, dialect)).collect();
    format!("{head}\n{}\n{outer}{tail}", lines.join("\n"))
}

/// The inside of the longest brackets, or of an object that ends a script's arguments.
fn place_to_fold(mask: &str, is_python: bool) -> Option<Range<usize>> {
    let is_filled = |inside: &Range<usize>| !mask[inside.clone()].trim().is_empty();
    let mut pairs = pairs(mask, 0..mask.len()).into_iter().filter(is_filled);
    let is_signature = mask.contains("def ") || mask.contains("function ");
    let chosen = match is_python {
        _ if is_signature => pairs.next(),
        true => pairs.rfind(|inside| mask[inside.end..].len() < 4 || mask[inside.end..].starts_with(") from")),
        false => pairs.filter(|inside| !mask[..inside.start].ends_with("<{")).max_by_key(Range::len),
    }?;
    let last = items(mask, chosen.clone()).pop()?;
    let is_hugged =
        !is_python && !is_signature && mask[last.clone()].trim().starts_with('{') && mask[last.clone()].ends_with('}');
    if is_hugged { self::pairs(mask, last).pop().filter(is_filled).or(Some(chosen)) } else { Some(chosen) }
}

/// The insides of the outermost brackets.
fn pairs(mask: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut found, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, c) in mask[within.clone()].char_indices().map(|(at, c)| (at + within.start, c)) {
        match (step(c), depth) {
            (1, 0) => start = at + 1,
            (-1, 1) => found.push(start..at),
            _ => {}
        }
        depth = (depth + step(c)).max(0);
    }
    found
}

/// What lies between the outermost commas.
fn items(mask: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut found, mut depth, mut generics, mut start) = (Vec::new(), 0, 0, within.start);
    for (at, c) in mask[within.clone()].char_indices().map(|(at, c)| (at + within.start, c)) {
        depth += step(c);
        match c {
            '<' if mask[..at].ends_with(char::is_alphanumeric) => generics += 1,
            '>' if generics > 0 && !mask[..at].ends_with('=') => generics -= 1,
            ',' if depth == 0 && generics == 0 => found.push(std::mem::replace(&mut start, at + 1)..at),
            _ => {}
        }
    }
    found.push(start..within.end);
    found
}

#[cfg(test)]
mod tests {
    use testcraft_domain::RepoPath;

    use super::*;

    #[test]
    fn a_long_line_is_folded_outside_its_strings() {
        let dialect = Dialect { width: 24, ..Dialect::python(RepoPath::root()) };
        assert_eq!(
            folded("total = add(\"a, (b\", [1, 2], third)", &dialect),
            "total = add(\n    \"a, (b\",\n    [1, 2],\n    third,\n)"
        );
        assert_eq!(
            folded("def run(first, other) -> list[int]:", &dialect),
            "def run(\n    first, other\n) -> list[int]:"
        );
    }
}
