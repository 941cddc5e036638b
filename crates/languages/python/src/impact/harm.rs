//! Which existing tests a new test file can reach.
//!
//! The gates have shown that its tests leave nothing behind. What is left is its import, and what they cannot see.

use std::collections::BTreeSet;
use std::time::Duration;

use testcraft_conventions::{is_test_bootstrap, is_test_path};
use testcraft_domain::{FileChange, Outcome, RepoPath, TestId};
use testcraft_parser::python;

use super::Impact;
use super::graph::conftests_of;
use super::recording::Recording;

/// The nearest existing tests run in any case, up to this much of their time, in case they share state unseen.
const SAMPLE_TIME: Duration = Duration::from_secs(1);

/// The test files that must run beside the new ones, and the project's files that the new ones name.
pub(super) struct Exposed {
    pub(super) files: BTreeSet<RepoPath>,
    imported: BTreeSet<RepoPath>,
}

impl Impact<'_> {
    /// The error says why any test may be harmed.
    pub(super) fn exposed_to(&self, recording: &Recording, new: &[&FileChange]) -> Result<Exposed, String> {
        let (shapes, mut imported, mut changed) = (self.files.shapes(), BTreeSet::new(), BTreeSet::new());
        for FileChange { path, after, .. } in new {
            let shape = python::shape(after.as_deref().unwrap_or(self.files.text(path)));
            if is_test_bootstrap(path) {
                return Err(format!("the new tests need {path}"));
            } else if shape.has_effects() {
                return Err(format!("importing {path} runs code that may affect others"));
            }
            imported.extend(self.graph.imported_by(path, &shape));
            changed.insert(path.clone());
        }
        let loaded = self.graph.loaded_by(imported.clone());
        let is_first_loaded = |path: &&RepoPath| {
            recording
                .imports
                .get(*path)
                .is_none_or(|import| new.iter().any(|file| import.by.path() == file.path.as_str()))
        };
        for (path, shape) in loaded.iter().filter(is_first_loaded).filter_map(|path| Some((path, shapes.get(path)?))) {
            if shape.has_effects() && !self.is_loaded_by_others(recording, path, new) {
                return Err(format!("no other test imports {path}, which runs code that may affect others"));
            } else if shape.registers && !self.is_loaded_by_others(recording, path, new) {
                changed.extend(self.graph.imported_by(path, shape));
            }
        }
        let reach = self.graph.reaching(&changed);
        // Such a file may prepare for an import that now happens before it.
        let prepares = |file: &RepoPath| {
            let is_earlier = new.iter().all(|new| new.path.parent() == file.parent() && file.name() < new.path.name());
            !is_earlier && shapes.get(file).is_some_and(|shape| shape.has_effects()) && {
                let at_start = self.graph.loaded_by(conftests_of(file));
                self.graph.reaching(loaded.difference(&at_start)).0.contains(file)
            }
        };
        let is_exposed = |file: &&RepoPath| {
            shapes.contains_key(*file) && reach.includes_tests_of(file) || is_test_path(file) && prepares(file)
        };
        Ok(Exposed { files: recording.tests.keys().filter(is_exposed).cloned().collect(), imported })
    }

    fn is_loaded_by_others(&self, recording: &Recording, path: &RepoPath, new: &[&FileChange]) -> bool {
        let others = recording.tests.keys().filter(|file| new.iter().all(|new| new.path != **file));
        self.graph.loaded_by(others.cloned()).contains(path)
    }
}

impl Exposed {
    /// The passing tests to run: those of the files, and the quickest others, first those that run the same modules.
    pub(super) fn tests<'a>(
        &self,
        recording: &'a Recording,
        counts: &dyn Fn(&RepoPath) -> bool,
    ) -> BTreeSet<&'a TestId> {
        let near = recording.visits_where(|visit| self.imported.contains(&visit.path));
        let files = recording.tests.iter().filter(|(file, _)| counts(file));
        let all = files.flat_map(|(file, tests)| tests.iter().map(move |test| (self.files.contains(file), test)));
        let mut passing = Vec::from_iter(all.filter(|(_, test)| test.outcome == Some(Outcome::Passed)));
        // Files are taken whole and in order, since each costs its import and its fixtures.
        passing.sort_by_cached_key(|(is_exposed, test)| (!is_exposed, !near.any_in(&test.trace)));
        let mut left = SAMPLE_TIME.as_secs_f32();
        let mut fits = |seconds: f32| {
            left -= if seconds <= left { seconds } else { return false };
            true
        };
        passing
            .into_iter()
            .filter(|(is_exposed, test)| *is_exposed || fits(test.seconds))
            .map(|(_, test)| &test.id)
            .collect()
    }
}
