//! The gates' findings about a test file, which are stored with its session for review.

use std::collections::BTreeMap;

use crate::{FileCoverage, Gate, Judgement, RepoPath, Verdict, digest};

/// The verdicts on one test file's new tests, and what they add.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GateReport {
    pub file: RepoPath,
    pub subject: Option<JudgedSource>,
    pub branches: Option<Gain>,
    pub mutants: Option<Gain>,
    /// The verdicts on the tests that the change adds.
    pub tests: Vec<TestVerdicts>,
}

/// The source file that the tests were judged against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JudgedSource {
    pub path: RepoPath,
    /// The digest of its text at that time.
    pub digest: String,
}

/// How many branches the tests cover, or mutants they kill, without the file and with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub before: usize,
    pub after: usize,
    pub total: usize,
}

/// The gates' verdicts on one test.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestVerdicts {
    /// A Python function with all of its rows, a Go function or one row of it, or a JS/TS test.
    pub name: String,
    pub judgement: Judgement,
    pub gain: Option<CoverageGain>,
}

/// How many branches and mutants one test adds to the existing tests. Two new tests may add the same ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CoverageGain {
    pub branches: usize,
    pub mutants: usize,
}

impl GateReport {
    pub fn test(&self, name: &str) -> Option<&TestVerdicts> {
        self.tests.iter().find(|test| test.name == name)
    }

    /// Prepends the report on tests that come earlier in the same file.
    pub fn start_with(&mut self, earlier: &Self) {
        let since = |later: Option<Gain>, first: Option<Gain>| Some(Gain { before: first?.before, ..later? });
        (self.branches, self.mutants) = (since(self.branches, earlier.branches), since(self.mutants, earlier.mutants));
        self.tests.splice(..0, earlier.tests.iter().cloned());
    }

    /// Lists why the file is not verified: each reason once, with the tests that it applies to. Unmeasured gates are
    /// left out if any gate failed, since a trial stops at the first failure.
    pub fn objections(&self) -> Vec<String> {
        let blocked = || self.tests.iter().filter_map(|test| Some((test.blocking_gate()?, test.name.as_str())));
        let is_failure = |verdict: &Verdict| *verdict != Verdict::NotMeasured;
        let has_failure = blocked().any(|((_, verdict), _)| is_failure(verdict));
        let mut by_reason: BTreeMap<(Gate, &str), Vec<&str>> = BTreeMap::new();
        for ((gate, verdict), name) in blocked().filter(|((_, verdict), _)| !has_failure || is_failure(verdict)) {
            by_reason.entry((gate, verdict.reason())).or_default().push(name);
        }
        let line = |((gate, reason), names): ((Gate, &str), Vec<&str>)| match names.len() {
            1 => format!("{} ({gate}): {reason}", names[0]),
            count => format!("{} and {} more ({gate}): {reason}", names[0], count - 1),
        };
        by_reason.into_iter().map(line).collect()
    }
}

impl TestVerdicts {
    pub fn failing(name: &str, gate: Gate, reason: &str) -> Self {
        let mut judgement = Judgement::default();
        judgement.record(gate, Verdict::Failed(reason.to_owned()));
        Self { name: name.to_owned(), judgement, gain: None }
    }

    pub fn blocking_gate(&self) -> Option<(Gate, &Verdict)> {
        self.judgement.blocking_gate(Gate::LAST)
    }
}

impl JudgedSource {
    pub fn new(path: &RepoPath, text: &str) -> Self {
        Self { path: path.clone(), digest: digest(&[text.replace("\r\n", "\n").as_bytes()]) }
    }
}

impl Gain {
    pub fn in_branches(before: &FileCoverage, after: &FileCoverage) -> Self {
        Self { before: before.branches().covered, after: after.branches().covered, total: after.branches().total }
    }
}
