//! The command that runs the tests of a Python project which does not use pytest.

use std::fmt;

use serde::Serialize;

use crate::RepoPath;

/// The pattern of both runners, unless a project gives another.
const USUAL_PATTERN: &str = "test*.py";

/// `python manage.py test` or `python -m unittest`, with the arguments that decide what it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TestCommand {
    pub runner: ClassRunner,
    /// The working folder. For Django, it holds `manage.py`.
    pub folder: RepoPath,
    /// The folders in which the search for tests starts. There is at least one, and for unittest no more.
    pub starts: Vec<RepoPath>,
    /// The folder that unittest imports the tests from, if that is not where it starts.
    pub top_level: Option<RepoPath>,
    /// The names of the test files.
    pub pattern: String,
    /// The Django settings that the project names for its tests.
    pub settings: Option<String>,
    /// The Django settings to use if neither the environment nor `manage.py` names any.
    pub fallback_settings: Option<String>,
    pub excluded_tags: Vec<String>,
}

/// A runner that finds only `TestCase` classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassRunner {
    Unittest,
    Django,
}

impl TestCommand {
    /// The command without arguments.
    pub fn new(runner: ClassRunner, folder: RepoPath) -> Self {
        let (top_level, settings, fallback_settings, excluded_tags) = Default::default();
        let (starts, pattern) = (vec![folder.clone()], USUAL_PATTERN.to_owned());
        Self { runner, folder, starts, top_level, pattern, settings, fallback_settings, excluded_tags }
    }

    /// What follows `python`.
    pub fn arguments(&self) -> Vec<String> {
        let relative = |path: &RepoPath| Some(path.seen_from(&self.folder)).filter(|way| !way.is_empty());
        let starts = self.starts.iter().filter_map(relative);
        let pattern = (self.pattern != USUAL_PATTERN).then(|| format!("--pattern={}", self.pattern));
        let mut words = Vec::new();
        match self.runner {
            ClassRunner::Django => {
                words.extend(["manage.py".to_owned(), "test".to_owned()].into_iter().chain(starts).chain(pattern));
                words.extend(self.settings.iter().map(|settings| format!("--settings={settings}")));
                words.extend(self.excluded_tags.iter().map(|tag| format!("--exclude-tag={tag}")));
            }
            ClassRunner::Unittest => {
                words.extend(["-m", "unittest", "discover"].map(str::to_owned));
                words.extend(starts.flat_map(|start| ["-s".to_owned(), start]));
                let top_level = self.top_level.iter().map(|top| relative(top).unwrap_or(".".into()));
                words.extend(top_level.flat_map(|top| ["-t".to_owned(), top]).chain(pattern));
            }
        }
        words
    }
}

impl fmt::Display for TestCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.folder.is_root() {
            write!(formatter, "cd {} && ", self.folder)?;
        }
        write!(formatter, "python {}", self.arguments().join(" "))
    }
}
