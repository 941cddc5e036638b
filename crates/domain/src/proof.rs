//! What the gates found out about a test file, kept with its session for whoever reviews it.

use std::collections::BTreeMap;

use crate::{FileCoverage, Gate, Judgement, RepoPath, Verdict, digest};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GateReport {
    pub file: RepoPath,
    pub subject: Option<JudgedSource>,
    pub branches: Option<Gain>,
    pub mutants: Option<Gain>,
    /// Those that the change adds.
    pub tests: Vec<TestVerdicts>,
}

/// The source file that the tests were judged against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JudgedSource {
    pub path: RepoPath,
    /// Of its text at that time.
    pub digest: String,
}

/// How many the tests cover or kill without the file, and with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub before: usize,
    pub after: usize,
    pub total: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestVerdicts {
    /// A Python function with all of its rows, a Go function or one row of it, or a JS/TS test.
    pub name: String,
    pub judgement: Judgement,
    pub merit: Option<CoverageGain>,
}

/// What one test does that the existing ones do not. Two new tests may share some of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CoverageGain {
    pub branches: usize,
    pub mutants: usize,
}

impl GateReport {
    pub fn test(&self, name: &str) -> Option<&TestVerdicts> {
        self.tests.iter().find(|test| test.name == name)
    }

    /// Takes in the proof of tests that come before these in the file.
    pub fn start_with(&mut self, earlier: &Self) {
        let since = |own: Option<Gain>, first: Option<Gain>| Some(Gain { before: first?.before, ..own? });
        (self.branches, self.mutants) = (since(self.branches, earlier.branches), since(self.mutants, earlier.mutants));
        self.tests.splice(..0, earlier.tests.iter().cloned());
    }

    /// Why the file is not verified: each reason once, with the tests that it is held against. What was not
    /// measured is left out if anything failed, since a trial stops there.
    pub fn objections(&self) -> Vec<String> {
        let obstacles = || self.tests.iter().filter_map(|test| Some((test.obstacle()?, test.name.as_str())));
        let has_failure = obstacles().any(|((_, verdict), _)| *verdict != Verdict::NotMeasured);
        let mut by_reason: BTreeMap<(Gate, &str), Vec<&str>> = BTreeMap::new();
        for ((gate, verdict), name) in obstacles().filter(|((_, own), _)| !has_failure || **own != Verdict::NotMeasured)
        {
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
        Self { name: name.to_owned(), judgement, merit: None }
    }

    pub fn asserts(&self) -> bool {
        self.judgement.obstacle(Gate::RealAssertion).is_none()
    }

    pub fn obstacle(&self) -> Option<(Gate, &Verdict)> {
        self.judgement.obstacle(Gate::HarmsNoTest)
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
