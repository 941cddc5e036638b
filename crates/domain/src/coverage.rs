//! Line and branch coverage of one source file, as `generate` measures it.

use std::collections::BTreeSet;

use crate::Lines;

/// A jump from one line to another; a negative destination leaves the function.
pub type Branch = (i32, i32);

/// The covered and missing lines and branches of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileCoverage {
    pub covered_lines: BTreeSet<u32>,
    pub missing_lines: BTreeSet<u32>,
    pub covered_branches: BTreeSet<Branch>,
    pub missing_branches: BTreeSet<Branch>,
    /// The lines that a comment keeps out of the figures.
    pub excluded_lines: BTreeSet<u32>,
}

/// How many items are covered, out of a total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Add, derive_more::Sum)]
pub struct Ratio {
    pub covered: usize,
    pub total: usize,
}

impl FileCoverage {
    pub fn lines(&self) -> Ratio {
        Ratio { covered: self.covered_lines.len(), total: self.covered_lines.len() + self.missing_lines.len() }
    }

    pub fn branches(&self) -> Ratio {
        let covered = self.covered_branches.len();
        Ratio { covered, total: covered + self.missing_branches.len() }
    }

    /// The share of branches covered, or of lines in a file that never branches.
    pub fn percent(&self) -> f64 {
        if self.branches().total == 0 { self.lines().percent() } else { self.branches().percent() }
    }

    pub fn is_complete(&self) -> bool {
        self.missing_lines.is_empty() && self.missing_branches.is_empty()
    }

    /// Whether the statement that a line belongs to is covered.
    pub fn runs(&self, line: u32) -> bool {
        self.covered_lines.range(..=line).next_back() > self.missing_lines.range(..=line).next_back()
    }

    /// The part on these lines.
    pub fn within(mut self, lines: &Lines) -> Self {
        for set in [&mut self.covered_lines, &mut self.missing_lines, &mut self.excluded_lines] {
            set.retain(|line| lines.contains(*line));
        }
        for set in [&mut self.covered_branches, &mut self.missing_branches] {
            set.retain(|(from, _)| lines.contains(from.unsigned_abs()));
        }
        self
    }

    /// Marks these lines and branches as covered. Returns whether any was missing.
    pub fn cover(&mut self, lines: &[u32], branches: &[Branch]) -> bool {
        let before = self.missing_lines.len() + self.missing_branches.len();
        self.covered_lines.extend(lines.iter().filter(|line| self.missing_lines.remove(line)));
        self.covered_branches.extend(branches.iter().filter(|branch| self.missing_branches.remove(branch)));
        self.missing_lines.len() + self.missing_branches.len() < before
    }
}

impl Ratio {
    pub fn percent(self) -> f64 {
        if self.total == 0 { 100.0 } else { 100.0 * self.covered as f64 / self.total as f64 }
    }
}
