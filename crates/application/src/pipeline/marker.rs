//! Reads and writes files with testcraft's marker, and tells whether a person has edited them.

use testcraft_domain::text::decode_exact;
use testcraft_domain::{FileChange, Marker, RepoPath};

use crate::{Error, Parser, Ports};

const APPLICATION: &str = "api:";

/// A file that testcraft wrote.
#[derive(Clone, Debug)]
pub struct MarkedFile {
    pub path: RepoPath,
    pub marker: Marker,
    pub is_edited: bool,
    pub text: String,
    /// Without the marker.
    pub body: String,
}

/// Reads those of `paths` that have a marker.
pub fn read_marked<'a>(ports: &Ports, paths: impl Iterator<Item = &'a RepoPath>) -> Result<Vec<MarkedFile>, Error> {
    let mut marked = Vec::new();
    for path in paths {
        let Some(text) = ports.workspace.read(path)?.and_then(decode_exact) else { continue };
        if let Some((marker, body)) = Marker::split(&text) {
            let is_edited = is_edited(ports.parser, path, &marker, &body);
            marked.push(MarkedFile { path: path.clone(), marker, is_edited, text, body });
        }
    }
    Ok(marked)
}

/// The change that makes `body`, under `marker`, the file's content. A file that was saved with CRLF keeps it.
pub fn change(parser: &dyn Parser, path: &RepoPath, before: Option<&str>, marker: &Marker, body: &str) -> FileChange {
    let has_crlf = before.is_some_and(|text| text.contains("\r\n"));
    let body = if has_crlf { body.replace("\r\n", "\n").replace('\n', "\r\n") } else { body.to_owned() };
    let marker = Marker { syntax: parser.syntax_digest(path, &body), ..marker.clone() };
    let after = parser.with_marker(path, &marker, &body);
    FileChange { path: path.clone(), before: before.map(str::to_owned), after: Some(after) }
}

/// Whether the code differs from what was written. Reformatting is no edit.
pub fn is_edited(parser: &dyn Parser, path: &RepoPath, marker: &Marker, body: &str) -> bool {
    parser.syntax_digest(path, body) != marker.syntax
}

/// A marker's fields are separated by spaces.
pub fn as_field(path: &str) -> String {
    path.replace(char::is_whitespace, "%20")
}

/// The name in the marker of an HTTP application's tests, which sets them apart from its module's own.
pub fn application_name(entry_point: &RepoPath) -> String {
    as_field(&format!("{APPLICATION}{entry_point}"))
}

/// The entry point of the HTTP application that a marked file tests, if it tests one.
pub fn application_of(marker: &Marker) -> Option<RepoPath> {
    RepoPath::new(&marker.module.strip_prefix(APPLICATION)?.replace("%20", " ")).ok()
}
