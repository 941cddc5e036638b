//! The code that the engine writes, in either language.

use crate::js::Habits;
use crate::model::{Function, Home};
use crate::search::Search;
use crate::test_file::{Surroundings, TestFile};
use crate::{go, js};

impl Search<'_> {
    /// A test that runs the cases of `round`, for the place of `empty`. Go's reads them from its input.
    pub fn probe(&self, empty: &TestFile, round: &str) -> String {
        let source = self.code.source;
        match (&source.home, &empty.surroundings) {
            (Home::Go(home), _) => empty.around(&go::probe(source, home)).replacen(
                "\n\nimport ",
                &format!("\n\nimport testcraftprobe {:?}\nimport ", home.probe_import()),
                1,
            ),
            (_, Surroundings::Js { imports, .. }) => js::probe(source, imports, &self.asked, round),
            _ => String::new(),
        }
    }

    /// For `TestFile::joined`.
    pub fn tests(&self, habits: &Habits) -> String {
        let source = self.code.source;
        match &source.home {
            Home::Go(home) => go::tests(source, home, &self.chosen()),
            Home::Js(_) => js::tests(source, habits, &self.chosen()),
        }
    }
}

impl TestFile {
    /// In an empty file, a skipped test for each function, with the reason why it has no other.
    pub fn skeleton(&self, source: &crate::Source, functions: &[(&Function, String)]) -> String {
        match &source.home {
            Home::Go(home) => self.joined(&go::skeleton(home, functions)).text(),
            Home::Js(_) => self.around(&js::skeleton(functions)),
        }
    }
}
