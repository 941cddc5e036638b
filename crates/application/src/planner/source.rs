//! Just enough reading of Python and JavaScript to import what code uses and to fold its long lines.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Captures, Regex};

use super::dialect::Dialect;

const QUOTED: &str = r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;

/// A pattern that is spelled out in this module's code, with any name in it escaped.
#[allow(clippy::unwrap_used, reason = "no pattern comes from outside")]
pub(super) fn pattern(text: &str) -> Arc<Regex> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    compiled.entry(text.to_owned()).or_insert_with(|| Regex::new(&format!("(?m){text}")).unwrap().into()).clone()
}

/// The first group that takes part in the first match.
pub(super) fn found(expression: &str, text: &str) -> Option<String> {
    Some(pattern(expression).captures(text)?.iter().skip(1).flatten().next()?.as_str().to_owned())
}

pub(super) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// With each byte of its comments and strings turned to `~`. With `keeps_holes`, what strings interpolate stays.
pub(super) fn masked(code: &str, is_python: bool, keeps_holes: bool) -> String {
    let (inert, hole) = match is_python {
        true => (format!(r#"#.*|(?:\b[a-zA-Z]{{1,2}})?(?:(?s:""".*?"""|'''.*?''')|{QUOTED})"#), r"\{([^{}]*)\}"),
        false => (format!(r"//.*|(?s:/\*.*?\*/)|`(?:\\.|[^`\\])*`|{QUOTED}"), r"\$\{([^{}]*)\}"),
    };
    let mask = |found: &Captures| {
        let (text, mut blank) = (&found[0], "~".repeat(found[0].len()));
        if keeps_holes && text.starts_with(['f', '`']) {
            let hole = pattern(hole);
            for inside in hole.captures_iter(text).filter_map(|hole| hole.get(1)) {
                blank.replace_range(inside.range(), &masked(inside.as_str(), is_python, false));
            }
        }
        blank
    };
    pattern(&inert).replace_all(code, mask).into_owned()
}

/// The names whose values the code reads: no attributes, keys, keyword arguments or assignments.
pub(super) fn used_names(code: &str, is_python: bool) -> BTreeSet<String> {
    let code = masked(code, is_python, true);
    // Between two tags, or alone on a line, words are the text of JSX.
    let code = if is_python {
        code
    } else {
        pattern(r"[^=]>[\w\s]+</|>\n\s*[A-Z][\w ]*\n\s*<").replace_all(&code, " ~ <").into_owned()
    };
    let is_read = |name: &regex::Match| {
        let (before, after) =
            (code[..name.start()].trim_end_matches([' ', '\t']), code[name.end()..].trim_start_matches(' '));
        let is_attribute = before.ends_with('.') && !before.ends_with("...");
        let starts_entry = before.is_empty() || before.ends_with(['\n', '{', '(', ',']);
        let is_key = starts_entry && (after.starts_with(':') || after.starts_with("?:"));
        let is_annotation = before.ends_with([':', '|']);
        let is_assigned = after.starts_with('=') && !after.starts_with("==") && !is_annotation;
        let is_defined = ["def", "function", "async"].iter().any(|word| before.ends_with(word));
        !(is_attribute || is_key || is_assigned || is_defined)
    };
    pattern(r"[A-Za-z_$][\w$]*").find_iter(&code).filter(is_read).map(|name| name.as_str().to_owned()).collect()
}

/// The names that the code gives a meaning at its top level.
pub(super) fn defined_names(code: &str) -> BTreeSet<String> {
    let definition = r"^(?:(?:export |default |async )*(?:def|class|function|const|let|interface|type) (\w+)|(\w+) = )";
    pattern(definition)
        .captures_iter(code)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().into()))
        .collect()
}

/// The line on which the statement that starts on `line` ends. Both are from 1.
pub(super) fn last_line(code: &str, line: u32, is_python: bool) -> u32 {
    let mut depth = 0;
    for (number, text) in (line..).zip(code.lines().skip(line.saturating_sub(1) as usize)) {
        depth += masked(text, is_python, false).chars().map(step).sum::<i32>();
        if depth <= 0 {
            return number;
        }
    }
    line
}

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

fn step(c: char) -> i32 {
    i32::from("([{".contains(c)) - i32::from(")]}".contains(c))
}

#[cfg(test)]
mod tests {
    use testcraft_domain::RepoPath;

    use super::*;

    #[test]
    fn only_names_that_are_read_count_as_used() {
        let used = |code: &str, is_python| used_names(code, is_python).into_iter().collect::<Vec<_>>().join(" ");
        assert_eq!(used("a: B = c.d(e=f'{g} h', i=\"j\")  # k", true), "B c g");
        assert_eq!(used("x({ a: b, ...c }, `d ${e}`, <F g={h}>Note</F>); // i", false), "F b c e h x");
    }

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
