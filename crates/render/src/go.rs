//! Spells Go: strings, literals, calls and test functions. gofmt aligns the result later.

use crate::layout::{Doc, List, Style};

/// A table's row usually holds a whole case, so lines may be a little longer than in other Go code.
const STYLE: Style = Style { width: 110, ..Style::GOFMT };

/// The lines of `doc`, `depth` tabs in.
pub fn lines(doc: &Doc, depth: usize) -> String {
    STYLE.lines(doc, depth)
}

/// A string literal. It is a raw string where that saves escaping quotes.
pub fn string(text: &str) -> String {
    if text.contains('"') && !text.contains('`') && text.chars().all(is_printable) {
        return format!("`{text}`");
    }
    double_quoted(text, |letter| format!("\\U{:08x}", u32::from(letter)))
}

/// A composite literal with unnamed items, such as `[]int{1, 2}`. `kind` is empty where the type is implied.
pub fn literal(kind: &str, items: impl IntoIterator<Item = Doc>) -> Doc {
    Doc::text(kind).then(List::new("{", items, "}"))
}

/// A composite literal with keys, such as `Point{X: 1}`. Each key is written as it is given.
pub fn keyed_literal<K: AsRef<str>>(kind: &str, fields: impl IntoIterator<Item = (K, Doc)>) -> Doc {
    literal(kind, fields.into_iter().map(|(key, value)| Doc::text(format!("{}: ", key.as_ref())).then(value)))
}

pub fn call(function: impl Into<Doc>, arguments: impl IntoIterator<Item = Doc>) -> Doc {
    function.into().then(List::new("(", arguments, ")").hug_last())
}

/// A test function, with a blank line before it. `body` is whole lines, already indented.
pub fn test_function(name: &str, body: &str) -> String {
    format!("\nfunc {name}(t *testing.T) {{\n{body}}}\n")
}

/// A string in double quotes, with the escapes that Go shares with JavaScript. The two differ only for a character
/// beyond U+FFFF, which `escape_large` spells.
pub(crate) fn double_quoted(text: &str, escape_large: fn(char) -> String) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
        _ if is_printable(letter) => letter.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(letter)),
        _ => escape_large(letter),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// Whether a reader can see the character, unlike a control, a byte order mark or a change of direction.
fn is_printable(letter: char) -> bool {
    matches!(letter, ' '..='~') || letter.escape_debug().len() == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_raw_only_if_that_hides_nothing() {
        for (text, expected) in [
            ("it's é – ok", r#""it's é – ok""#),
            (r#"{"a":"\d"}"#, r#"`{"a":"\d"}`"#),
            ("\"`", r#""\"`""#),
            ("\"\r\n\t\0", r#""\"\r\n\t\u0000""#),
            ("\"\u{feff}\u{202e}\u{e0001}", r#""\"\ufeff\u202e\U000e0001""#),
        ] {
            assert_eq!(string(text), expected);
        }
    }

    #[test]
    fn a_long_literal_gets_a_line_for_each_field() {
        let name = "n".repeat(100);
        let row = keyed_literal("row", [("name", string(&name).into()), ("sizes", literal("[]int", ["1".into()]))]);
        assert_eq!(
            lines(&call("run", [row]), 0),
            format!("run(row{{\n\tname: \"{name}\",\n\tsizes: []int{{1}},\n}})\n")
        );
    }
}
