//! The files that a task creates, modifies and deletes, and how one edit changes a text.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;
use testcraft_domain::text::BOM;

use super::{is_default, pattern};

const MAX_LINES_NAMED: usize = 5;

/// Deleted, then created, then modified. Paths are from the repository's root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    #[serde(skip_serializing_if = "is_default")]
    pub create: Vec<NewFile>,
    #[serde(skip_serializing_if = "is_default")]
    pub modify: Vec<FileEdit>,
    #[serde(skip_serializing_if = "is_default")]
    pub delete: Vec<RepoPath>,
}

// A file that a task creates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFile {
    /// It must not exist yet.
    pub path: RepoPath,
    #[serde(default)]
    pub content: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub executable: bool,
}

// One change to an existing file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = with_aliases)]
pub struct FileEdit {
    pub path: RepoPath,
    pub operation: Operation,
    /// The text to replace, or to insert beside. It must be in the file exactly once.
    #[serde(default, alias = "search", skip_serializing_if = "is_default")]
    pub anchor: Option<String>,
    /// The anchor is a regular expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub regex: bool,
    /// It gets the file's line ends and, unless it replaces, lines of its own.
    #[serde(alias = "replace")]
    pub content: String,
}

// Where an edit puts its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Append,
    Prepend,
    Replace,
    InsertAfter,
    InsertBefore,
}

fn with_aliases(schema: &mut schemars::Schema) {
    let alias = |of: &str| serde_json::json!({ "description": format!("Another name for `{of}`."), "type": "string" });
    if let Some(properties) = schema.get_mut("properties").and_then(|properties| properties.as_object_mut()) {
        properties.extend([("search".into(), alias("anchor")), ("replace".into(), alias("content"))]);
    }
    schema.insert("required".into(), serde_json::json!(["path", "operation"]));
    schema.insert("oneOf".into(), serde_json::json!([{ "required": ["content"] }, { "required": ["replace"] }]));
}

impl Files {
    /// The text of each new file and of each edit.
    pub fn contents(&self) -> impl Iterator<Item = &String> {
        self.create.iter().map(|file| &file.content).chain(self.modify.iter().map(|edit| &edit.content))
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        let (created, modified) =
            (self.create.iter().map(|file| &file.path), self.modify.iter().map(|edit| &edit.path));
        self.delete.iter().chain(created).chain(modified)
    }
}

impl NewFile {
    pub fn new(path: RepoPath, content: impl Into<String>) -> Self {
        Self { path, content: content.into(), executable: false }
    }
}

impl FileEdit {
    pub fn new(path: RepoPath, operation: Operation, anchor: Option<String>, content: impl Into<String>) -> Self {
        Self { path, operation, anchor, regex: false, content: content.into() }
    }

    /// The edited text, or why the anchor is of no use.
    pub fn applied_to(&self, whole: &str) -> Result<String, String> {
        let text = whole.strip_prefix(BOM).unwrap_or(whole);
        let end = if 2 * text.matches("\r\n").count() > text.matches('\n').count() { "\r\n" } else { "\n" };
        let mut content = self.content.replace("\r\n", "\n").replace('\n', end);
        let span = match self.operation {
            Operation::Append => text.len()..text.len(),
            Operation::Prepend => 0..0,
            _ => self.place_in(text)?,
        };
        let (before, after) = (&text[..span.start], &text[span.end..]);
        if self.operation != Operation::Replace && !content.is_empty() {
            if !content.ends_with('\n') {
                content.push_str(end);
            }
            if !before.is_empty() && !before.ends_with('\n') {
                content.insert_str(0, end);
            }
        }
        Ok([&whole[..whole.len() - text.len()], before, &content, after].concat())
    }

    fn place_in(&self, text: &str) -> Result<Range<usize>, String> {
        let anchor = self.anchor.as_deref().unwrap_or_default();
        let literal = || regex::escape(&anchor.replace("\r\n", "\n")).replace('\n', "\r?\n");
        let expression = pattern(&if self.regex { anchor.to_owned() } else { literal() });
        let expression = expression.map_err(|error| format!("its anchor cannot be searched for: {error}"))?;
        let place = |found: regex::Match| {
            let at = match self.operation {
                Operation::InsertBefore => {
                    let first = found.end() - found.as_str().trim_start_matches(['\r', '\n']).len();
                    text[..first].rfind('\n').map_or(0, |end| end + 1)
                }
                Operation::InsertAfter if found.as_str().ends_with('\n') => found.end(),
                Operation::InsertAfter => text[found.end()..].find('\n').map_or(text.len(), |n| found.end() + n + 1),
                _ => return (found.start(), found.range()),
            };
            (found.start(), at..at)
        };
        let places: Vec<_> = expression.find_iter(text).take(MAX_LINES_NAMED).map(place).collect();
        let shown = format!("{anchor:.200}");
        match places.as_slice() {
            [] => Err(format!("the anchor {shown:?} is not in {}", self.path)),
            [(_, only)] => Ok(only.clone()),
            several => {
                let line = |(start, _): &(usize, _)| (text[..*start].matches('\n').count() + 1).to_string();
                let lines = several.iter().map(line).collect::<Vec<_>>().join(", ");
                Err(format!("the anchor {shown:?} is ambiguous: {} has it on lines {lines}", self.path))
            }
        }
    }
}
