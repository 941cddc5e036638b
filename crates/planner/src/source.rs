//! Just enough reading of Python and JavaScript to tell which names code uses, and where a statement ends.

use std::collections::{BTreeMap, BTreeSet};

use std::sync::{Arc, Mutex, PoisonError};

use regex::{Captures, Regex};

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

/// By how much the character changes the depth of brackets.
pub(super) fn step(c: char) -> i32 {
    i32::from("([{".contains(c)) - i32::from(")]}".contains(c))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn only_names_that_are_read_count_as_used() {
        let used = |code: &str, is_python| used_names(code, is_python).into_iter().collect::<Vec<_>>().join(" ");
        assert_eq!(used("a: B = c.d(e=f'{g} h', i=\"j\")  # k", true), "B c g");
        assert_eq!(used("x({ a: b, ...c }, `d ${e}`, <F g={h}>Note</F>); // i", false), "F b c e h x");
    }
}
