//! Values as source. Whatever a specification or an answer holds stays text in them.

use serde_json::Value;
use testcraft_domain::{LINE_WIDTH, camel_case, python_string};

/// A longer run of the letter that lengths are tested with is written as a repetition.
const LONGEST_RUN: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Python,
    Go,
    JavaScript,
}

/// Source that can be broken into lines.
pub(super) enum Doc {
    Atom(String),
    /// What opens it, its items, and what closes it.
    List(String, Vec<Doc>, &'static str),
}

impl Doc {
    pub(super) fn after(self, prefix: &str) -> Self {
        match self {
            Self::Atom(text) => Self::Atom(format!("{prefix}{text}")),
            Self::List(open, items, close) => Self::List(format!("{prefix}{open}"), items, close),
        }
    }
}

impl Syntax {
    /// Whole lines, `level` indents in, and with `suffix` after the last.
    pub(super) fn lines(self, doc: &Doc, level: usize, suffix: &str) -> String {
        let (indent, width) =
            if self == Self::Python { ("    ".repeat(level), LINE_WIDTH) } else { ("  ".repeat(level), 80) };
        let line = format!("{indent}{}{suffix}\n", self.flat(doc));
        let Doc::List(open, items, close) = doc else { return line };
        let together = format!("{indent}    {}\n", self.joined(items));
        match &items[..] {
            _ if line.chars().count() <= width + 1 || items.is_empty() => line,
            // As Black and Ruff break a call.
            _ if self == Self::Python && *close == ")" && together.chars().count() <= width + 1 => {
                format!("{indent}{open}\n{together}{indent}{close}{suffix}\n")
            }
            // As Prettier keeps an object that is a last argument on the line of the call.
            [first @ .., Doc::List(inner, fields, end)] if self == Self::JavaScript && *close == ")" => {
                let before: String = first.iter().map(|item| self.flat(item) + ", ").collect();
                let fields: String = fields.iter().map(|field| self.lines(field, level + 1, ",")).collect();
                format!("{indent}{open}{before}{inner}\n{fields}{indent}{end}{close}{suffix}\n")
            }
            _ => {
                let items: String = items.iter().map(|item| self.lines(item, level + 1, ",")).collect();
                format!("{indent}{open}\n{items}{indent}{close}{suffix}\n")
            }
        }
    }

    fn flat(self, doc: &Doc) -> String {
        match doc {
            Doc::Atom(text) => text.clone(),
            Doc::List(open, items, "}") if self == Self::JavaScript && !items.is_empty() => {
                format!("{open} {} }}", self.joined(items))
            }
            Doc::List(open, items, close) => format!("{open}{}{close}", self.joined(items)),
        }
    }

    fn joined(self, items: &[Doc]) -> String {
        items.iter().map(|item| self.flat(item)).collect::<Vec<_>>().join(", ")
    }

    /// For Python and JavaScript. Go's tests hold JSON as text.
    pub(super) fn value(self, value: &Value) -> Doc {
        match value {
            Value::Null if self == Self::Python => Doc::Atom("None".into()),
            Value::Bool(own) if self == Self::Python => Doc::Atom(if *own { "True" } else { "False" }.into()),
            Value::String(text) => Doc::Atom(self.text(text)),
            Value::Array(items) => Doc::List("[".into(), items.iter().map(|item| self.value(item)).collect(), "]"),
            Value::Object(fields) => self.object(fields.iter().map(|(key, inner)| (key.as_str(), self.value(inner)))),
            other => Doc::Atom(other.to_string()),
        }
    }

    pub(super) fn object<'a>(self, fields: impl Iterator<Item = (&'a str, Doc)>) -> Doc {
        let key = |key: &str| match self {
            // Written plainly, it would set the object's prototype.
            Self::JavaScript if key == "__proto__" => format!("[{}]", self.string(key)),
            Self::JavaScript if is_js_name(key) => key.to_owned(),
            _ => self.string(key),
        };
        Doc::List("{".into(), fields.map(|(name, inner)| inner.after(&format!("{}: ", key(name)))).collect(), "}")
    }

    pub(super) fn text(self, text: &str) -> String {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(start) = rest.find(&"a".repeat(LONGEST_RUN + 1)) {
            let after = rest[start..].trim_start_matches('a');
            let count = rest.len() - start - after.len();
            parts.extend((start > 0).then(|| self.string(&rest[..start])));
            parts.push(match self {
                Self::Python => format!("\"a\" * {count}"),
                Self::Go => format!("strings.Repeat(\"a\", {count})"),
                Self::JavaScript => format!("\"a\".repeat({count})"),
            });
            rest = after;
        }
        parts.extend((!rest.is_empty() || parts.is_empty()).then(|| self.string(rest)));
        parts.join(" + ")
    }

    /// Text in which `{name}` stands for a variable, for each of `saved`. Go's tests fill those in as they run.
    pub(super) fn filled(self, text: &str, saved: &[&str]) -> String {
        let marks = || saved.iter().map(|name| (format!("{{{name}}}"), *name));
        match self {
            _ if !marks().any(|(mark, _)| text.contains(&mark)) => self.text(text),
            Self::Go => self.string(text),
            Self::Python => {
                let doubled = text.replace('{', "{{").replace('}', "}}");
                format!(
                    "f{}",
                    python_string(&marks().fold(doubled, |own, (mark, _)| own.replace(&format!("{{{mark}}}"), &mark)))
                )
            }
            Self::JavaScript => {
                let quoted = self.string(text);
                let inner = quoted[1..quoted.len() - 1].replace('`', "\\`").replace('$', "\\$");
                format!(
                    "`{}`",
                    marks().fold(inner, |own, (mark, name)| own.replace(&mark, &format!("${{{}}}", camel_case(name))))
                )
            }
        }
    }

    pub(super) fn string(self, text: &str) -> String {
        let is_plain = |c: char| matches!(c, ' '..='~') || c.is_alphanumeric();
        let escaped = |c: char| match (c, u32::from(c)) {
            ('"' | '\\', _) => format!("\\{c}"),
            ('\n', _) => "\\n".into(),
            _ if is_plain(c) => c.to_string(),
            (_, code @ ..0x10000) => format!("\\u{code:04x}"),
            (_, code) if self == Self::Go => format!("\\U{code:08x}"),
            (_, code) => format!("\\u{{{code:x}}}"),
        };
        match self {
            Self::Python => python_string(text),
            Self::Go if text.contains('"') && !text.contains('`') && text.chars().all(is_plain) => format!("`{text}`"),
            _ => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        }
    }
}

pub(super) fn is_js_name(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit()) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_saved_names_are_filled_in() {
        let text = "`${x}` {book_id} \"{y}\"";
        assert_eq!(Syntax::Python.filled(text, &["book_id"]), r#"f'`${{x}}` {book_id} "{{y}}"'"#);
        assert_eq!(Syntax::JavaScript.filled(text, &["book_id"]), r#"`\`\${x}\` ${bookId} \"{y}\"`"#);
        assert_eq!(
            Syntax::Go.text(&format!("{{\"t\":\"{}\"}}", "a".repeat(41))),
            r#"`{"t":"` + strings.Repeat("a", 41) + `"}`"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_string_reads_back_as_itself(text in "[\\x00-\\x7f\u{e9}\u{2028}\u{202e}\u{feff}]{0,16}") {
            let literal = Syntax::JavaScript.string(&text);
            prop_assert!(literal.chars().all(|c| matches!(c, ' '..='~' | 'é')));
            prop_assert_eq!(serde_json::from_str::<String>(&literal).unwrap(), text);
        }
    }
}
