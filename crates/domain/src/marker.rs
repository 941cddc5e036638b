//! The comment line that marks a test file as written by testcraft.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::text::without_bom;

const PREFIX: &str = " testcraft: v1 ";

/// The one comment by which testcraft knows a file of its own, and whether a person has edited it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub kind: MarkerKind,
    /// The dotted name of the module under test; for Go and JS/TS, its file's name.
    pub module: String,
    /// A digest of the module's source and of the search that was made.
    pub origin: String,
    /// A digest of the rest of the file's syntax.
    pub syntax: String,
}

/// Whether a marked file holds tests or only skeletons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    Tests,
    Skeleton,
}

/// A short, stable fingerprint.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().take(5).map(|byte| format!("{byte:02x}")).collect()
}

impl Marker {
    /// Returns a file's marker, and its text without that line.
    pub fn split(text: &str) -> Option<(Self, String)> {
        let text = without_bom(text);
        let is_marker = |line: &&str| {
            line.strip_prefix('#').or(line.strip_prefix("//")).is_some_and(|rest| rest.starts_with(PREFIX))
        };
        let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
        let line = lines.remove(lines.iter().position(is_marker)?);
        let field = |key: &str| line.split_whitespace().find_map(|word| word.strip_prefix(key)).map(str::to_owned);
        let (kind, module) = (field("tests=").map(|module| (MarkerKind::Tests, module)))
            .or_else(|| field("skeleton=").map(|module| (MarkerKind::Skeleton, module)))?;
        let marker = Self { kind, module, origin: field("from=")?, syntax: field("syntax=")? };
        Some((marker, lines.concat()))
    }

    /// Puts the marker above a Python file.
    pub fn stamp(&self, body: &str) -> String {
        format!("#{self}{}{body}", line_end(body))
    }

    /// Puts the marker above a Go or JS/TS file. An empty line keeps it from being read as documentation.
    pub fn stamp_with_slashes(&self, body: &str) -> String {
        format!("//{self}{0}{0}{1}", line_end(body), body.trim_start())
    }
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == MarkerKind::Tests { "tests" } else { "skeleton" };
        write!(f, "{PREFIX}{kind}={} from={} syntax={}", self.module, self.origin, self.syntax)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_version_1_however_the_file_was_saved() {
        let line = "# testcraft: v1 tests=shop.pricing from=00aa syntax=11bb";
        let expected = Marker {
            kind: MarkerKind::Tests,
            module: "shop.pricing".into(),
            origin: "00aa".into(),
            syntax: "11bb".into(),
        };
        assert_eq!(expected.stamp("x = 1\n"), format!("{line}\nx = 1\n"));
        for (text, body) in [
            (format!("{line}\nx = 1\n"), "x = 1\n"),
            (format!("\u{feff}{line}\r\nx = 1\r\n"), "x = 1\r\n"),
            (expected.stamp_with_slashes("package a\n"), "\npackage a\n"),
            (format!("# Copyright\n{line}\nx = 1\n"), "# Copyright\nx = 1\n"),
        ] {
            assert_eq!(Marker::split(&text), Some((expected.clone(), body.to_owned())));
        }
    }

    #[test]
    fn a_file_with_a_damaged_marker_is_not_ours() {
        assert_eq!(Marker::split("# testcraft: v1 tests=shop\n"), None);
    }

    #[test]
    fn an_earlier_line_that_ends_like_the_marker_stays_whole() {
        let line = "# testcraft: v1 tests=a from=0 syntax=1\n";
        assert_eq!(Marker::split(&format!("x = 1  {line}{line}y = 2\n")).unwrap().1, format!("x = 1  {line}y = 2\n"));
    }

    #[test]
    fn only_the_markers_own_line_is_taken_out() {
        let line = "# testcraft: v1 tests=shop.pricing from=00aa syntax=11bb\n";
        testcraft_damage::check(&[&format!("{line}x = 1\n"), &format!("x = 1  {line}{line}y = 2\n")], 300, |text| {
            let Some((marker, body)) = Marker::split(text) else { return };
            let whole: Vec<&str> = without_bom(text).split_inclusive('\n').collect();
            assert!(body.split_inclusive('\n').all(|line| whole.contains(&line)));
            assert_eq!(Marker::split(&marker.stamp(&body)), Some((marker, body)));
        });
    }
}
