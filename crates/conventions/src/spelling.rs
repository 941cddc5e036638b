//! Writes and reads small pieces of source code, quoted so that a user's text cannot become code.

use std::collections::BTreeSet;
use std::fmt::Write;

pub use ruff_python_stdlib::identifiers::is_identifier;
use ruff_python_stdlib::sys::is_known_standard_library;
use testcraft_domain::text::without_bom;

/// The line width that Black and Ruff use.
pub const LINE_WIDTH: usize = 88;

/// Writes an import with the names in the order that import sorters use: constants, classes, functions.
pub fn import_from<'a>(module: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let rank = |name: &str| {
        let name = name.split(' ').next().unwrap_or_default();
        let is_constant = name.len() > 1 && name.contains(char::is_uppercase) && !name.contains(char::is_lowercase);
        if is_constant { 0 } else { 2 - u8::from(name.starts_with(char::is_uppercase)) }
    };
    let sorted: BTreeSet<_> = names.into_iter().map(|name| (rank(name), name.to_lowercase(), name)).collect();
    let names: Vec<&str> = sorted.into_iter().map(|(.., name)| name).collect();
    let line = format!("from {module} import {}", names.join(", "));
    if line.len() <= LINE_WIDTH { line } else { format!("from {module} import (\n    {},\n)", names.join(",\n    ")) }
}

/// Whether a top-level name is in the standard library of any supported Python.
pub fn is_standard_module(name: &str) -> bool {
    // Projects have long reused the names that only 3.9 still had: `formatter`, `parser` and `symbol`.
    name == "__future__" || (10..=15).any(|minor| is_known_standard_library(minor, name))
}

/// Writes a Python string literal.
pub fn python_string(text: &str) -> String {
    quoted(text.chars(), text.contains('"') && !text.contains('\''), is_plain)
}

/// Writes a Python bytes literal.
pub fn python_bytes(bytes: &[u8]) -> String {
    let prefers_single = bytes.contains(&b'"') && !bytes.contains(&b'\'');
    format!("b{}", quoted(bytes.iter().map(|byte| char::from(*byte)), prefers_single, |c| matches!(c, ' '..='~')))
}

/// Letters of any script need no escape. Characters that a reader might not see do.
fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~') || character.is_alphanumeric() || "€£¥°©®…–—".contains(character)
}

fn quoted(text: impl Iterator<Item = char>, prefers_single: bool, is_plain: fn(char) -> bool) -> String {
    let quote = if prefers_single { '\'' } else { '"' };
    let mut out = String::from(quote);
    for character in text {
        let code = u32::from(character);
        // Writing to a String cannot fail.
        let _ = match character {
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            c if c == '\\' || c == quote => write!(out, "\\{c}"),
            c if is_plain(c) => out.write_char(c),
            _ if code < 0x100 => write!(out, "\\x{code:02x}"),
            _ if code < 0x10000 => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
    }
    out.push(quote);
    out
}

/// The import path that a `go.mod` declares.
pub fn go_module(manifest: &str) -> &str {
    let named =
        without_bom(manifest).lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next());
    named.unwrap_or_default().trim_matches('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted_and_spelled_as_python_has_them() {
        assert_eq!(import_from("m", ["run", "Job", "LIMIT", "run"]), "from m import LIMIT, Job, run");
    }

    #[test]
    fn old_and_new_standard_modules_are_known() {
        assert!(["__future__", "os", "distutils", "tomllib", "annotationlib"].into_iter().all(is_standard_module));
        assert!(!["pytest", "parser", "test"].into_iter().any(is_standard_module));
    }

    #[test]
    fn text_cannot_break_out_of_its_quotes() {
        assert_eq!(python_string("a\"; import os #'\\\n"), r#""a\"; import os #'\\\n""#);
        assert_eq!(python_string("say \"café\""), "'say \"café\"'");
        assert_eq!(python_string("\u{1b}[0m\u{202e}🙂"), r#""\x1b[0m\u202e\U0001f642""#);
        assert_eq!(python_bytes(b"\xe9\0a"), r#"b"\xe9\x00a""#);
    }
}
