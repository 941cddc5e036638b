//! Converts test names between testcraft's `test_...` form and what a project's `python_functions` collects.

use std::collections::{BTreeMap, BTreeSet};

use regex::{Captures, Regex};
use testcraft_domain::{Claim, Draft, Findings, Proposal};
use testcraft_repair::words;

const USUAL: &str = "test_";

/// The prefix and suffix that the project's test names need. It holds `None` if pytest collects `test_...`.
#[derive(Clone, Debug, Default)]
pub(crate) struct TestNames(Option<(String, String)>);

struct Renamed(Box<dyn Proposal>, TestNames);

impl TestNames {
    /// Reads the patterns of `python_functions`. As in pytest, a pattern without a wildcard is a prefix.
    pub(crate) fn new(patterns: &[String]) -> Self {
        let is_word = |part: &str| part.chars().all(|c| c.is_alphanumeric() || c == '_');
        let ends = patterns.iter().map(|pattern| pattern.split_once('*').unwrap_or((pattern, "")));
        let mut usable = ends.filter(|(start, end)| is_word(start) && is_word(end));
        if usable.clone().any(|(start, end)| USUAL.starts_with(start) && end.is_empty()) {
            return Self::default();
        }
        let joined =
            |start: &str| if start.is_empty() || start.ends_with('_') { start.to_owned() } else { format!("{start}_") };
        Self(usable.next().map(|(start, end)| (joined(start), end.to_owned())))
    }

    /// Converts a `test_...` name to the project's form. Methods keep their names, since unittest has its own rule.
    pub(crate) fn for_project(&self, name: &str) -> String {
        match (&self.0, name.strip_prefix(USUAL)) {
            (Some((start, end)), Some(words)) => format!("{start}{words}{end}"),
            _ => name.to_owned(),
        }
    }

    pub(crate) fn as_usual(&self, name: &str) -> String {
        let words = self.0.as_ref().and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
        words.map_or(name.to_owned(), |words| format!("{USUAL}{words}"))
    }

    pub(crate) fn source_for_project(&self, source: &str) -> String {
        self.renamed(source, Self::for_project)
    }

    pub(crate) fn source_as_usual(&self, source: &str) -> String {
        self.renamed(source, Self::as_usual)
    }

    pub(crate) fn proposal_for_project(&self, proposal: Box<dyn Proposal>) -> Box<dyn Proposal> {
        Box::new(Renamed(proposal, self.clone()))
    }

    fn renamed(&self, source: &str, rename: fn(&Self, &str) -> String) -> String {
        let Some(function) = self.0.as_ref().and_then(|_| Regex::new(r"(?m)^((?:async )?def )(\w+)").ok()) else {
            return source.to_owned();
        };
        // A function whose name is used elsewhere is a fixture or a helper, and keeps its name.
        let renamed = |found: &Captures| match words(source).filter(|word| *word == &found[2]).count() {
            1 => format!("{}{}", &found[1], rename(self, &found[2])),
            _ => found[0].to_owned(),
        };
        function.replace_all(source, renamed).into_owned()
    }
}

impl Proposal for Renamed {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let mut draft = self.0.draft(without);
        draft.source = self.1.source_for_project(&draft.source);
        draft.tests.iter_mut().for_each(|test| test.function = self.1.for_project(&test.function));
        draft
    }

    fn findings(&self) -> Findings {
        self.0.findings()
    }

    fn claims(&self) -> BTreeMap<usize, Claim> {
        self.0.claims()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_get_a_name_that_the_project_collects_and_can_be_read_back() {
        let source = "def test_client():\n    pass\n\nasync def test_loud(test_client):\n    assert 'def test_x'\n";
        for (patterns, name) in [
            (&["test"][..], "test_loud"),
            (&["check_*", "test_*"], "test_loud"),
            (&["should_*"], "should_loud"),
            (&["it"], "it_loud"),
            (&["[a-z]*_x", "*_test"], "loud_test"),
        ] {
            let names = TestNames::new(&Vec::from_iter(patterns.iter().map(ToString::to_string)));
            let renamed = names.source_for_project(source);
            assert_eq!(renamed, source.replace("test_loud", name));
            assert_eq!(names.source_as_usual(&renamed), source);
        }
    }
}
