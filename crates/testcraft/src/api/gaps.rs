//! The report of `gaps`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use testcraft_domain::{self as domain, GapsReport, JudgedMutant, MutantCounts, MutantStatus};

use super::Test;

/// The result of `gaps`: what the existing tests would miss.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Missed {
    /// Each source file that was examined.
    pub modules: Vec<ModuleGaps>,
    /// The tests that fail without any mutant, and so kill none.
    pub failing: Vec<Test>,
    /// The ids that were to be tried again, and that no mutant has.
    pub unknown_ids: Vec<String>,
}

/// What the tests miss of one source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleGaps {
    /// The path, relative to the repository's root.
    pub path: PathBuf,
    /// The code that no test runs.
    pub uncovered: Vec<Uncovered>,
    /// The mutants in code that does run, and that no test kills.
    pub survivors: Vec<Survivor>,
    /// What became of all its mutants.
    pub mutants: Mutants,
    /// Why it could not be measured.
    pub problem: Option<String>,
}

/// Lines that no test runs, or a branch that none takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uncovered {
    /// The lines, or the one that the branch starts from.
    pub lines: RangeInclusive<u32>,
    /// For a branch, which one, such as "never goes on to line 9".
    pub branch: Option<String>,
}

/// A change to the code that no test notices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survivor {
    /// For [`Gaps::recheck`](crate::Gaps::recheck). It outlasts edits elsewhere in the file.
    pub id: String,
    /// The line that it starts on.
    pub line: u32,
    /// The line as it is.
    pub before: String,
    /// The line as the mutant has it.
    pub after: String,
    /// The tests that run the mutant, and pass.
    pub reached_by: Vec<String>,
    /// Code that tells the mutant from the original, if that was asked for and found.
    pub example: Option<String>,
}

/// How many mutants had each fate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mutants {
    /// A test fails with them.
    pub killed: usize,
    /// Their line runs, and no test fails.
    pub survived: usize,
    /// No test runs their line.
    pub uncovered: usize,
    /// A comment or a setting says that they change nothing.
    pub equivalent: usize,
    /// A test that may kill them fails anyway, or the time ran out.
    pub not_measured: usize,
}

impl Missed {
    pub(super) fn of(report: &GapsReport) -> Self {
        let failing =
            report.failing.iter().map(|test| Test { id: test.id.to_string(), reasons: vec![test.reason.clone()] });
        let modules = report.modules.iter().map(ModuleGaps::of).collect();
        Self { modules, failing: failing.collect(), unknown_ids: report.unknown_ids.clone() }
    }
}

impl ModuleGaps {
    fn of(module: &domain::ModuleGaps) -> Self {
        let uncovered = |gap: &domain::Uncovered| Uncovered {
            lines: gap.lines(),
            branch: if let domain::Uncovered::Branch { words, .. } = gap { Some(words.clone()) } else { None },
        };
        let survivor = |mutant: &JudgedMutant| {
            let JudgedMutant { id, line, before, after, example, reached_by, .. } = mutant.clone();
            Survivor {
                id,
                line,
                before,
                after,
                example,
                reached_by: reached_by.into_iter().map(|test| test.0).collect(),
            }
        };
        let MutantCounts { killed, survived, uncovered: never_run, equivalent, not_measured } =
            MutantCounts::of(&module.mutants);
        Self {
            path: module.path.as_str().into(),
            uncovered: module.uncovered.iter().map(uncovered).collect(),
            survivors: module.with_status(MutantStatus::Survived).map(survivor).collect(),
            mutants: Mutants { killed, survived, uncovered: never_run, equivalent, not_measured },
            problem: module.problem.clone(),
        }
    }
}
