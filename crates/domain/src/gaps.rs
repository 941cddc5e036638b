//! What the existing tests would miss: the code that none of them runs, and the mutants that none of them kills.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{FileCoverage, RepoPath, Span, TestId};

/// The result of `gaps`.
#[derive(Clone, Debug, Default)]
pub struct GapsReport {
    pub modules: Vec<ModuleGaps>,
    /// The tests that may reach these modules, and fail as it is. They kill nothing.
    pub failing: Vec<FailingTest>,
    /// The merge base, if only the changes since then were examined.
    pub base: Option<String>,
    /// The ids that were to be tried again, and that no mutant has.
    pub unknown_ids: Vec<String>,
    pub elapsed: Duration,
}

/// A test that fails without any mutant, or a test file that cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FailingTest {
    pub id: TestId,
    pub reason: String,
}

/// What the tests miss of one source file, within the lines that were asked about.
#[derive(Clone, Debug, Default)]
pub struct ModuleGaps {
    pub path: RepoPath,
    /// Its text, without secrets.
    pub source: String,
    pub lines: Lines,
    pub coverage: FileCoverage,
    pub uncovered: Vec<Uncovered>,
    /// In the order of the source.
    pub mutants: Vec<JudgedMutant>,
    /// Why nothing, or not everything, could be measured.
    pub problem: Option<String>,
}

/// Some of a file's lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(pub Vec<RangeInclusive<u32>>);

/// Code that no test runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Uncovered {
    Lines(RangeInclusive<u32>),
    /// A way on from a line that does run. The words say which, such as "never goes on to line 9".
    Branch {
        line: u32,
        words: String,
    },
}

/// A mutant, and what the tests made of it.
#[derive(Clone, Debug, Default)]
pub struct JudgedMutant {
    /// It stays the same while the mutant's line and the names of its function and file do.
    pub id: String,
    pub function: Option<String>,
    pub line: u32,
    pub span: Span,
    /// What takes the place of the span.
    pub replacement: String,
    /// Its line as it is, and as the mutant has it. A long one is cut to the part around the change.
    pub before: String,
    pub after: String,
    pub status: MutantStatus,
    /// It takes effect as its module is imported, so every test that loads the module reaches it.
    pub is_on_import: bool,
    /// For a survivor, the tests that passed with it. For a mutant that is not measured, those that gave no answer.
    pub reached_by: Vec<TestId>,
    pub killed_by: Option<TestId>,
    /// Code whose result tells the mutant from the original, if that was asked for and found.
    pub example: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MutantStatus {
    Killed,
    /// Its line runs, and no test fails.
    Survived,
    /// No test runs its line.
    Uncovered,
    /// A comment or a setting says that it changes nothing.
    Equivalent,
    /// A test that may kill it fails anyway, or the time ran out.
    #[default]
    NotMeasured,
}

/// How many mutants have each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct MutantCounts {
    pub killed: usize,
    pub survived: usize,
    pub uncovered: usize,
    pub equivalent: usize,
    pub not_measured: usize,
}

impl GapsReport {
    pub fn counts(&self) -> MutantCounts {
        MutantCounts::of(self.modules.iter().flat_map(|module| &module.mutants))
    }

    /// Whether the list of gaps is the whole truth.
    pub fn is_complete(&self) -> bool {
        let has_problem = self.modules.iter().any(|module| module.problem.is_some());
        self.failing.is_empty() && self.unknown_ids.is_empty() && !has_problem && self.counts().not_measured == 0
    }
}

impl ModuleGaps {
    pub fn with_status(&self, status: MutantStatus) -> impl Iterator<Item = &JudgedMutant> {
        self.mutants.iter().filter(move |mutant| mutant.status == status)
    }
}

impl Lines {
    pub fn all() -> Self {
        Self(vec![1..=u32::MAX])
    }

    pub fn contains(&self, line: u32) -> bool {
        self.0.iter().any(|lines| lines.contains(&line))
    }

    pub fn overlaps(&self, other: &RangeInclusive<u32>) -> bool {
        self.0.iter().any(|lines| lines.start() <= other.end() && other.start() <= lines.end())
    }

    /// The lines that both have.
    pub fn within(&self, other: &Self) -> Self {
        let pairs = self.0.iter().flat_map(|ours| other.0.iter().map(move |theirs| (ours, theirs)));
        let shared = pairs.map(|(ours, theirs)| *ours.start().max(theirs.start())..=*ours.end().min(theirs.end()));
        Self(shared.filter(|lines| !lines.is_empty()).collect())
    }
}

impl FromIterator<u32> for Lines {
    fn from_iter<T: IntoIterator<Item = u32>>(lines: T) -> Self {
        Self(lines.into_iter().map(|line| line..=line).collect())
    }
}

impl Uncovered {
    pub fn lines(&self) -> RangeInclusive<u32> {
        match self {
            Self::Lines(lines) => lines.clone(),
            Self::Branch { line, .. } => *line..=*line,
        }
    }

    /// Whether none of the line runs.
    pub fn holds(&self, line: u32) -> bool {
        matches!(self, Self::Lines(lines) if lines.contains(&line))
    }

    /// The stretches of missing lines, and the missing branches that those do not explain.
    pub fn in_coverage(coverage: &FileCoverage) -> Vec<Self> {
        let mut stretches: Vec<RangeInclusive<u32>> = Vec::new();
        for &line in &coverage.missing_lines {
            match stretches.last_mut().filter(|last| coverage.covered_lines.range(*last.end()..line).next().is_none()) {
                Some(last) => *last = *last.start()..=line,
                None => stretches.push(line..=line),
            }
        }
        let branches =
            coverage.missing_branches.iter().map(|(from, to)| (from.unsigned_abs(), u32::try_from(*to).ok()));
        let branches = branches
            .filter(|(line, to)| [Some(*line), *to].iter().flatten().all(|end| !coverage.missing_lines.contains(end)));
        let branch = |(line, to): (u32, Option<u32>)| {
            let words = to.map_or("never leaves the function here".into(), |to| format!("never goes on to line {to}"));
            Self::Branch { line, words }
        };
        let mut all = Vec::from_iter(stretches.into_iter().map(Self::Lines).chain(branches.map(branch)));
        all.sort_by_key(|uncovered| *uncovered.lines().start());
        all
    }
}

impl MutantCounts {
    pub fn of<'a>(mutants: impl IntoIterator<Item = &'a JudgedMutant>) -> Self {
        let mut counts = Self::default();
        for mutant in mutants {
            *match mutant.status {
                MutantStatus::Killed => &mut counts.killed,
                MutantStatus::Survived => &mut counts.survived,
                MutantStatus::Uncovered => &mut counts.uncovered,
                MutantStatus::Equivalent => &mut counts.equivalent,
                MutantStatus::NotMeasured => &mut counts.not_measured,
            } += 1;
        }
        counts
    }

    /// The mutants that a test is expected to kill.
    pub fn total(self) -> usize {
        self.killed + self.survived + self.uncovered + self.not_measured
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_lines_form_stretches_and_a_branch_is_named_only_if_both_of_its_ends_run() {
        let coverage = FileCoverage {
            covered_lines: [1, 2, 7, 9].into(),
            missing_lines: [3, 5, 8].into(),
            missing_branches: [(2, 3), (3, 5), (7, 9), (9, -1)].into(),
            ..FileCoverage::default()
        };
        let found = Vec::from_iter(Uncovered::in_coverage(&coverage).into_iter().map(|gap| match gap {
            Uncovered::Lines(lines) => format!("{lines:?}"),
            Uncovered::Branch { line, words } => format!("{line} {words}"),
        }));
        assert_eq!(found, ["3..=5", "7 never goes on to line 9", "8..=8", "9 never leaves the function here"]);
    }
}
