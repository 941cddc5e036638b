//! Reads source text in any supported language, without running it.

use std::ops::RangeInclusive;

use testcraft_domain::{Marker, RepoPath};

use crate::{CodeToken, Error, Ports, ProjectIndex};

/// The syntax that every flow needs. A file's path says which language it is in.
pub trait Parser: Sync {
    /// Lists the project's files, and works out which are source and how they are imported.
    fn index(&self, ports: &Ports) -> Result<ProjectIndex, Error>;
    /// The tests that a file defines, in order.
    fn tests_in(&self, path: &RepoPath, source: &str) -> Vec<TestSpan>;
    /// A digest that is equal for two files which differ only in formatting.
    fn syntax_digest(&self, path: &RepoPath, source: &str) -> String;
    /// Puts the marker above `body`, as a comment.
    fn with_marker(&self, path: &RepoPath, marker: &Marker, body: &str) -> String;
    /// The lines of each statement, for a language whose coverage reports name only a statement's first line.
    fn statement_lines(&self, path: &RepoPath, source: &str) -> Vec<RangeInclusive<u32>>;
    /// The code without its layout and comments. None for a broken file or an unknown language.
    fn code_tokens(&self, path: &RepoPath, source: &str) -> Option<Vec<CodeToken>>;
    fn for_map(&self) -> &dyn testcraft_map::Reader;
}

/// A test's name, and where it stands in its file.
#[derive(Clone, Debug)]
pub struct TestSpan {
    pub name: String,
    pub lines: RangeInclusive<u32>,
}
