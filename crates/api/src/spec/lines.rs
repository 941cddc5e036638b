//! Finds the lines of paths and keys in a document's text, since its parsed value has no positions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::pattern;

/// A text, with the place of each path in it.
pub(super) struct LineIndex<'a> {
    text: &'a str,
    /// For each key that starts with a slash, its offset and its line.
    paths: BTreeMap<&'a str, (usize, u32)>,
}

impl<'a> LineIndex<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[ "'](/[^ \r\n"']*)["']? *:"#));
        let (mut paths, mut offset, mut line) = (BTreeMap::new(), 0, 1);
        for path in PATH.captures_iter(text).filter_map(|found| found.get(1)) {
            (line, offset) = (line + line_at(&text[offset..], path.start() - offset) - 1, path.start());
            paths.entry(path.as_str()).or_insert((offset, line));
        }
        Self { text, paths }
    }

    /// The line of the first `key` after `path`, or of the path itself if there is none. An unknown path means the
    /// whole text.
    pub(super) fn of(&self, path: &str, key: &str) -> u32 {
        let (offset, line) = self.paths.get(path).copied().unwrap_or((0, 1));
        let rest = &self.text[offset..];
        let is_key = |start: &usize| {
            !rest[..*start].ends_with(char::is_alphanumeric)
                && rest[start + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
        };
        line + line_at(rest, rest.match_indices(key).map(|(at, _)| at).find(is_key).unwrap_or(0)) - 1
    }
}

pub(super) fn line_at(text: &str, offset: usize) -> u32 {
    text[..offset].split('\n').count() as u32
}
