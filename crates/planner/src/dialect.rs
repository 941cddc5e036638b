//! The code style of one part of a project, and how to quote text safely in it.

use serde_json::Value;
use testcraft_conventions::{LINE_WIDTH, python_string};
use testcraft_domain::RepoPath;

/// The language and the style in which code is written.
#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub(super) is_python: bool,
    pub(super) is_typed: bool,
    pub(super) is_commonjs: bool,
    pub(super) quote: char,
    pub(super) has_semicolons: bool,
    /// One level of indentation.
    pub(super) unit: String,
    pub(super) width: usize,
    /// The extension of new files.
    pub(super) extension: String,
    /// What a relative import of a script ends with.
    pub(super) import_ending: String,
    /// Where Python's dotted names start.
    pub(super) import_root: RepoPath,
}

impl Dialect {
    pub(super) fn python(import_root: RepoPath) -> Self {
        Self {
            is_python: true,
            is_typed: true,
            is_commonjs: false,
            quote: '"',
            has_semicolons: false,
            unit: "    ".into(),
            width: LINE_WIDTH,
            extension: "py".into(),
            import_ending: String::new(),
            import_root,
        }
    }

    pub(super) fn semicolon(&self) -> &'static str {
        if self.has_semicolons { ";" } else { "" }
    }

    pub(super) fn literal(&self, value: &Value) -> String {
        match (value, self.is_python) {
            (Value::String(text), _) => self.string(text),
            (Value::Null, true) => "None".into(),
            (Value::Bool(true), true) => "True".into(),
            (Value::Bool(false), true) => "False".into(),
            (other, _) => other.to_string(),
        }
    }

    pub(super) fn string(&self, text: &str) -> String {
        if self.is_python {
            return python_string(text);
        }
        let escaped = text.chars().map(|c| match c {
            '\n' => "\\n".to_owned(),
            _ if c == '\\' || c == self.quote => format!("\\{c}"),
            _ if is_visible(c) => c.to_string(),
            _ => c.escape_unicode().to_string(),
        });
        format!("{0}{1}{0}", self.quote, escaped.collect::<String>())
    }

    /// A docstring or a documenting comment that nothing in `text` can end. An empty text has none.
    pub(super) fn doc(&self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        let text = match self.is_python {
            true => one_line(text).replace('\\', "\\\\").replace('"', "'"),
            false => one_line(text).replace("*/", "* /"),
        };
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < self.width - 14) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.to_owned()),
            }
        }
        match (self.is_python, lines.as_slice()) {
            (true, [line]) => format!("\"\"\"{line}\"\"\""),
            (true, _) => format!("\"\"\"{}\n\"\"\"", lines.join("\n")),
            (false, [line]) => format!("/** {line} */"),
            (false, _) => format!("/**\n * {}\n */", lines.join("\n * ")),
        }
    }

    /// The text in a form that can stand between JSX tags.
    pub(super) fn jsx(&self, text: &str) -> String {
        let is_plain = text == one_line(text) && text.chars().all(|c| c.is_alphanumeric() || " _-.,!?".contains(c));
        if is_plain { text.to_owned() } else { format!("{{{}}}", self.string(text)) }
    }

    /// How the file `from` names the file `to`.
    pub(super) fn specifier(&self, from: &RepoPath, to: &RepoPath) -> String {
        if self.is_python {
            let inside = to.below(&self.import_root).unwrap_or(to.as_str());
            return inside.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".");
        }
        let path = to.seen_from(&from.parent());
        let (stem, extension) = path.rsplit_once('.').unwrap_or((&path, ""));
        let start = if path.starts_with("../") { "" } else { "./" };
        match (self.import_ending.as_str(), extension) {
            (_, "mts" | "mjs") => format!("{start}{stem}.mjs"),
            (_, "cts" | "cjs") => format!("{start}{stem}.cjs"),
            ("", _) => format!("{start}{}", stem.strip_suffix("/index").unwrap_or(stem)),
            (".js", _) => format!("{start}{stem}.js"),
            _ => format!("{start}{path}"),
        }
    }
}

pub(super) fn one_line(text: &str) -> String {
    text.replace(|c| !is_visible(c), " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn markdown(text: &str) -> String {
    one_line(text).chars().flat_map(|c| "\\|<[*".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A PostgreSQL string literal. It holds no question mark, which Knex would take for a placeholder.
pub(super) fn postgres_string(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('?', r"\077"))
}

/// The text quoted as one word for `sh`.
pub(super) fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c)) {
        true => text.to_owned(),
        false if text.contains('\'') && !text.contains(['"', '$', '`', '\\', '!']) => format!("\"{text}\""),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// Not a control character, a line separator, or a mark that turns text around.
fn is_visible(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}
