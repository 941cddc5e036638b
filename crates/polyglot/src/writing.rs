//! Writes the search's probe, tests and skeletons, in the language of the source.

use crate::js::JsConventions;
use crate::model::{FileContext, Function};
use crate::search::Search;
use crate::test_file::{Header, TestFile};
use crate::{go, js};

impl Search<'_> {
    /// A test file that runs the cases of `round`, to put in place of `empty`. Go's probe reads the cases from its
    /// input.
    pub fn probe(&self, empty: &TestFile, round: &str) -> String {
        let source = self.code.source;
        match (&source.context, &empty.header) {
            (FileContext::Go(context), _) => {
                let import = format!("\n\nimport testcraftprobe {:?}\nimport ", context.probe_import);
                empty.around(&go::probe(source, context)).replacen("\n\nimport ", &import, 1)
            }
            (_, Header::Js { imports, .. }) => js::probe(source, imports, &self.pending, round),
            _ => String::new(),
        }
    }

    /// The selected cases as tests, for [`TestFile::joined`].
    pub fn tests(&self, habits: &JsConventions) -> String {
        let source = self.code.source;
        match &source.context {
            FileContext::Go(context) => go::tests(source, context, &self.selected()),
            FileContext::Js(_) => js::tests(source, habits, &self.selected()),
        }
    }
}

impl TestFile {
    /// In an empty file, a skipped test for each function, with the reason why it has no other.
    pub fn skeleton(&self, source: &crate::Source, functions: &[(&Function, String)]) -> String {
        match &source.context {
            FileContext::Go(context) => self.joined(&go::skeleton(context, functions)).text(),
            FileContext::Js(_) => self.around(&js::skeleton(functions)),
        }
    }
}
