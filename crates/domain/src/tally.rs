//! Coverage of any language and from any tool, compact enough for reports with millions of lines.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Ratio, RepoPath};

/// The coverage of each file, by path.
pub type Tallies = BTreeMap<RepoPath, FileTally>;

/// The coverage of one file. After `settle`, each list is in source order and has no duplicates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileTally {
    pub blocks: Vec<Block>,
    pub forks: Vec<LineBranches>,
    pub functions: Vec<FunctionTally>,
    /// Whether branches were measured. If not, an empty `forks` does not mean that the file has none.
    pub has_branch_data: bool,
}

/// A unit of coverage: one line or, for Go, a run of statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub line: u32,
    pub column: u16,
    pub further_lines: u16,
    pub statements: u16,
    pub is_covered: bool,
}

/// The branches that start on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineBranches {
    pub line: u32,
    pub total: u16,
    pub covered: u16,
    /// One bit for each branch that was taken, if the report's format records that.
    pub taken: Option<(BranchOrder, u64)>,
}

/// The format whose numbering of a line's branches is used. Formats number them differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchOrder {
    CoveragePy,
    Istanbul,
    Lcov,
}

/// Whether one function was called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionTally {
    pub line: u32,
    pub name: String,
    pub is_covered: bool,
}

/// The totals of line, branch and function coverage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Add, derive_more::Sum)]
pub struct Counts {
    pub lines: Ratio,
    pub branches: Ratio,
    pub functions: Ratio,
}

impl Block {
    pub fn of_line(line: u32, is_covered: bool) -> Self {
        Self { line, column: 0, further_lines: 0, statements: 1, is_covered }
    }

    pub fn lines(self) -> RangeInclusive<u32> {
        self.line..=self.line.saturating_add(self.further_lines.into())
    }
}

impl LineBranches {
    /// Creates a fork. `taken` says for each branch, in the format's order, whether it was taken.
    pub fn new(line: u32, order: BranchOrder, taken: &[bool]) -> Self {
        let count = |number: usize| u16::try_from(number).unwrap_or(u16::MAX);
        let bits = (taken.len() <= 64).then(|| taken.iter().fold(0, |bits, is_taken| bits << 1 | u64::from(*is_taken)));
        let covered = count(taken.iter().filter(|is_taken| **is_taken).count());
        Self { line, total: count(taken.len()), covered, taken: bits.map(|bits| (order, bits)) }
    }

    /// Merges two reports of one line. If it is unknown which branches each took, they may overlap, so the larger count
    /// wins.
    fn merged(self, other: Self) -> Self {
        match (self.taken, other.taken) {
            (Some((order, ours)), Some((same, theirs))) if order == same && self.total == other.total => {
                Self { covered: (ours | theirs).count_ones() as u16, taken: Some((order, ours | theirs)), ..self }
            }
            _ => Self { total: self.total.max(other.total), ..std::cmp::max_by_key(self, other, |fork| fork.covered) },
        }
    }
}

impl FileTally {
    /// Merges in another report. Whatever either covers is covered.
    pub fn merge(&mut self, mut other: Self) {
        self.blocks.append(&mut other.blocks);
        self.forks.append(&mut other.forks);
        self.functions.append(&mut other.functions);
        self.has_branch_data |= other.has_branch_data;
        self.settle();
    }

    pub fn settle(&mut self) {
        // Covered entries sort first, so they survive the removal of duplicates.
        self.blocks.sort_by_key(|block| (block.line, block.column, !block.is_covered));
        self.blocks.dedup_by_key(|block| (block.line, block.column));
        self.functions.sort_by(|a, b| (a.line, &a.name, !a.is_covered).cmp(&(b.line, &b.name, !b.is_covered)));
        self.functions.dedup_by(|a, b| (a.line, &a.name) == (b.line, &b.name));
        self.forks.sort_by_key(|fork| fork.line);
        self.forks.dedup_by(|later, kept| {
            let is_same = later.line == kept.line;
            *kept = if is_same { kept.merged(*later) } else { *kept };
            is_same
        });
        self.blocks.shrink_to_fit();
        self.forks.shrink_to_fit();
    }

    /// Returns the coverage of the wanted lines. A partly wanted block counts at most one statement for each wanted
    /// line.
    pub fn within(&self, is_wanted: &dyn Fn(u32) -> bool) -> Self {
        let blocks = self.blocks.iter().filter_map(|block| {
            let wanted = block.lines().filter(|line| is_wanted(*line)).count();
            let is_whole = wanted == block.lines().count();
            let statements = if is_whole { block.statements } else { block.statements.min(wanted as u16) };
            (statements > 0).then_some(Block { statements, ..*block })
        });
        Self {
            blocks: blocks.collect(),
            forks: self.forks.iter().filter(|fork| is_wanted(fork.line)).copied().collect(),
            functions: self.functions.iter().filter(|function| is_wanted(function.line)).cloned().collect(),
            has_branch_data: self.has_branch_data,
        }
    }

    /// Formats at most `most` ranges of uncovered lines, such as "3, 7-9".
    pub fn uncovered_in_words(&self, most: usize) -> String {
        let stretches = self.uncovered();
        let written = stretches.iter().take(most).map(|lines| match lines.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        written.chain((stretches.len() > most).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
    }

    pub fn counts(&self) -> Counts {
        let ratio = |covered: u16, total: u16| Ratio { covered: covered.into(), total: total.into() };
        let all_or_none = |total: u16, is_covered: bool| ratio(if is_covered { total } else { 0 }, total);
        Counts {
            lines: self.blocks.iter().map(|block| all_or_none(block.statements, block.is_covered)).sum(),
            branches: self.forks.iter().map(|fork| ratio(fork.covered, fork.total)).sum(),
            functions: self.functions.iter().map(|function| all_or_none(1, function.is_covered)).sum(),
        }
    }

    /// Returns the ranges of uncovered lines.
    pub fn uncovered(&self) -> Vec<RangeInclusive<u32>> {
        let stretches = self.blocks.chunk_by(|a, b| a.is_covered == b.is_covered);
        let missed = stretches.filter(|stretch| !stretch[0].is_covered);
        missed.map(|stretch| stretch[0].line..=*stretch[stretch.len() - 1].lines().end()).collect()
    }
}

pub fn merge_tallies(all: &mut Tallies, more: Tallies) {
    for (path, tally) in more {
        all.entry(path).or_default().merge(tally);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(forks: [LineBranches; 2]) -> Ratio {
        let mut tally = FileTally { forks: forks.into(), ..FileTally::default() };
        tally.settle();
        tally.counts().branches
    }

    #[test]
    fn branches_add_up_only_where_it_is_known_that_they_differ() {
        let (first, second) = (
            LineBranches::new(1, BranchOrder::Lcov, &[true, false]),
            LineBranches::new(1, BranchOrder::Lcov, &[false, true]),
        );
        assert_eq!(merged([first, second]), Ratio { covered: 2, total: 2 });
        assert_eq!(merged([first, LineBranches { taken: None, ..second }]), Ratio { covered: 1, total: 2 });
        assert_eq!(
            merged([first, LineBranches::new(1, BranchOrder::CoveragePy, &[false, true])]),
            Ratio { covered: 1, total: 2 }
        );
    }

    #[test]
    fn a_block_counts_for_its_changed_lines() {
        let block = Block { line: 10, column: 1, further_lines: 5, statements: 4, is_covered: true };
        let tally = FileTally { blocks: vec![block], ..FileTally::default() };
        let statements = |lines: RangeInclusive<u32>| tally.within(&|line| lines.contains(&line)).counts().lines.total;
        assert_eq!([statements(1..=9), statements(12..=13), statements(1..=20)], [0, 2, 4]);
    }
}
