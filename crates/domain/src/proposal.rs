//! What passes between a proposer and the gates.

use std::collections::BTreeSet;

use crate::{FileCoverage, Place};

/// What the existing tests already do for a module, and so what need not be written.
#[derive(Clone, Debug, Default)]
pub struct Covered {
    pub coverage: FileCoverage,
    /// Mutants that an existing test kills, or may kill for all that was measured.
    pub settled_mutants: BTreeSet<usize>,
    /// Those of them that no test was seen to kill.
    pub unknown_mutants: BTreeSet<usize>,
}

/// A test file that nobody has judged yet.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub source: String,
    pub tests: Vec<DraftTest>,
    /// What a reader should know, such as "clock frozen".
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DraftTest {
    /// Stays the same when the draft is written again without some other tests.
    pub key: usize,
    /// Such as `test_total` or `TestCart::test_total`.
    pub function: String,
    /// With none, all of its rows stand or fall together.
    pub row: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub suspicions: Vec<Suspicion>,
    pub unreached: Vec<Unreached>,
    /// Some of the module's logic is still without a test.
    pub has_work_left: bool,
    pub executions: u64,
}

/// Behaviour that looks like a bug, and so is not recorded as correct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspicion {
    pub place: Place,
    /// One line of Python that shows it.
    pub reproduction: String,
    /// Such as "raises ZeroDivisionError".
    pub symptom: String,
}

/// Code that no test may run, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreached {
    pub place: Place,
    pub reason: String,
    /// The `sandbox.allow` entry that would permit it.
    pub allow: Option<String>,
}
