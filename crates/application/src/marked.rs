//! Files with testcraft's marker, in any language: read, checked for a person's edits, and written again.

use testcraft_domain::{FileChange, Marker, RepoPath};
use testcraft_polyglot::Dialect;

use crate::{Error, Parser, Ports};

#[derive(Clone, Debug)]
pub(crate) struct MarkedFile {
    pub(crate) path: RepoPath,
    pub(crate) marker: Marker,
    pub(crate) is_edited: bool,
    pub(crate) text: String,
    /// Without the marker.
    pub(crate) body: String,
}

/// Those of `paths` that have a marker.
pub(crate) fn among<'a>(ports: &Ports, paths: impl Iterator<Item = &'a RepoPath>) -> Result<Vec<MarkedFile>, Error> {
    let mut marked = Vec::new();
    for path in paths {
        let Some(Ok(text)) = ports.workspace.read(path)?.map(String::from_utf8) else { continue };
        if let Some((marker, body)) = Marker::split(&text) {
            let is_edited = is_edited(ports.parser, path, &marker, &body);
            marked.push(MarkedFile { path: path.clone(), marker, is_edited, text, body });
        }
    }
    Ok(marked)
}

/// The change that makes `body`, under `marker`, the file's content. A file that was saved with CRLF keeps it.
pub(crate) fn change(
    parser: &dyn Parser,
    path: &RepoPath,
    before: Option<&str>,
    marker: &Marker,
    body: &str,
) -> FileChange {
    let has_crlf = before.is_some_and(|text| text.contains("\r\n"));
    let body = if has_crlf { body.replace("\r\n", "\n").replace('\n', "\r\n") } else { body.to_owned() };
    let marker = Marker { syntax: syntax_digest(parser, path, &body), ..marker.clone() };
    FileChange { path: path.clone(), before: before.map(str::to_owned), after: Some(stamped(path, &marker, &body)) }
}

pub(crate) fn stamped(path: &RepoPath, marker: &Marker, body: &str) -> String {
    if Dialect::of(path).is_some() { marker.stamp_with_slashes(body) } else { marker.stamp(body) }
}

pub(crate) fn is_edited(parser: &dyn Parser, path: &RepoPath, marker: &Marker, body: &str) -> bool {
    syntax_digest(parser, path, body) != marker.syntax
}

/// A marker's fields are parted by spaces.
pub(crate) fn as_field(path: &str) -> String {
    path.replace(char::is_whitespace, "%20")
}

pub(crate) fn from_field(field: &str) -> String {
    field.replace("%20", " ")
}

fn syntax_digest(parser: &dyn Parser, path: &RepoPath, body: &str) -> String {
    match Dialect::of(path) {
        Some(dialect) => testcraft_polyglot::syntax_digest(dialect, body),
        None => parser.syntax_digest(body),
    }
}
