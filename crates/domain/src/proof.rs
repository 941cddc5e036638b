//! What the gates found out about a test file, kept with its session for whoever reviews it.

use crate::{FileCoverage, Gate, Judgement, RepoPath, Verdict, digest};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proof {
    pub file: RepoPath,
    pub subject: Option<JudgedSource>,
    pub branches: Option<Gain>,
    pub faults: Option<Gain>,
    /// Those that the change adds.
    pub tests: Vec<TestProof>,
}

/// The source file that the tests were judged against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JudgedSource {
    pub path: RepoPath,
    /// Of its text at that time.
    pub digest: String,
}

/// How many the tests cover or catch without the file, and with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub before: usize,
    pub after: usize,
    pub total: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestProof {
    /// A Python function with all of its rows, a Go function or one row of it, or a JS/TS test.
    pub name: String,
    pub judgement: Judgement,
    pub merit: Option<Merit>,
}

/// What one test does that the existing ones do not. Two new tests may share some of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merit {
    pub branches: usize,
    pub faults: usize,
}

impl Proof {
    pub fn test(&self, name: &str) -> Option<&TestProof> {
        self.tests.iter().find(|test| test.name == name)
    }

    /// Why the file is not verified: one line for each test that a gate stands in the way of.
    pub fn objections(&self) -> Vec<String> {
        let objection = |test: &TestProof| {
            test.obstacle().map(|(gate, verdict)| format!("{} ({gate}): {}", test.name, verdict.reason()))
        };
        self.tests.iter().filter_map(objection).collect()
    }
}

impl TestProof {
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
