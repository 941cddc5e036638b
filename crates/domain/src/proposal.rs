//! What passes between a proposer and the gates.

use std::collections::{BTreeMap, BTreeSet};

use crate::{FileCoverage, Place};

/// What the existing tests already do for a module, and so what need not be written.
#[derive(Clone, Debug, Default)]
pub struct Covered {
    pub coverage: FileCoverage,
    /// Mutants that an existing test kills, or that could not be shown to survive.
    pub settled_mutants: BTreeSet<usize>,
    /// The settled mutants that no test was seen to kill.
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

/// One test in a draft, or one row of a parametrised test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DraftTest {
    /// Identifies the test. It stays the same when the draft is written again without other tests.
    pub key: usize,
    /// Such as `test_total` or `TestCart::test_total`.
    pub function: String,
    /// The row of its table. With `None`, all rows are kept or rejected together.
    pub row: Option<usize>,
}

/// What a generator found besides tests.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub suspicions: Vec<Suspicion>,
    pub unreached: Vec<Unreached>,
    pub untested: Vec<Untested>,
    /// Whether some of the module's logic still has no test.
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

/// A function that no test runs, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Untested {
    /// Such as `total` or `Cart.total`.
    pub function: String,
    pub place: Place,
    pub reason: String,
    /// The `sandbox.allow` entry that would permit what it does.
    pub allow: Option<String>,
}

/// Tests that a generator offers. The gates reject some, and the file is then written again without those.
pub trait Proposal: Send {
    /// The file without the tests that have these keys.
    fn draft(&self, without: &BTreeSet<usize>) -> Draft;

    fn findings(&self) -> Findings {
        Findings::default()
    }

    /// By their keys, what the generator knows its tests to be worth.
    fn claims(&self) -> BTreeMap<usize, Claim> {
        BTreeMap::new()
    }
}

/// Why a test was proposed, besides the code that it runs.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The mutants that it was chosen to kill. The gates try these first.
    pub kills: Vec<usize>,
    /// It is a request that an API's framework answers by itself, such as one without a required field. No line or
    /// mutant could show whether it is new, so the generator vouches for that.
    pub is_answered_by_framework: bool,
}
