//! Reads coverage.py's JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use serde::Deserialize;
use testcraft_domain::{Block, Branch, BranchOrder, FileTally, FunctionTally, LineBranches};

use crate::report::{ReportError, Sink};

#[derive(Deserialize)]
pub(crate) struct JsonReport {
    #[serde(default)]
    meta: Meta,
    pub(crate) files: BTreeMap<String, JsonFile>,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(default)]
    branch_coverage: bool,
}

#[derive(Deserialize)]
pub(crate) struct JsonFile {
    pub(crate) executed_lines: BTreeSet<u32>,
    pub(crate) missing_lines: BTreeSet<u32>,
    #[serde(default)]
    pub(crate) executed_branches: BTreeSet<Branch>,
    #[serde(default)]
    pub(crate) missing_branches: BTreeSet<Branch>,
    #[serde(default)]
    pub(crate) excluded_lines: BTreeSet<u32>,
    #[serde(default)]
    functions: BTreeMap<String, JsonFunction>,
    #[serde(default)]
    summary: Summary,
}

#[derive(Deserialize)]
struct JsonFunction {
    executed_lines: Vec<u32>,
    missing_lines: Vec<u32>,
}

#[derive(Default, Deserialize)]
struct Summary {
    covered_lines: Option<usize>,
    covered_branches: Option<usize>,
}

/// Says whether the report measures branches.
pub(crate) fn read(mut input: impl BufRead, sink: Sink) -> Result<bool, ReportError> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(|error| ReportError::at(1, error))?;
    let report: JsonReport =
        serde_json::from_slice(&bytes).map_err(|error| ReportError::of_json(&error, "coverage.py's"))?;
    let has_branches = |file: &JsonFile| !file.executed_branches.is_empty() || !file.missing_branches.is_empty();
    let has_branch_data = report.meta.branch_coverage || report.files.values().any(has_branches);
    report.files.into_iter().for_each(|(name, file)| sink(&[name], file.tally()));
    Ok(has_branch_data)
}

impl JsonFile {
    /// Its lists and its own sums differ a little, and the sums are what its users see.
    fn tally(self) -> FileTally {
        let run: Vec<u32> = self.executed_lines.difference(&self.excluded_lines).copied().collect();
        // A module's docstring is run, but is no statement.
        let surplus = run.len().saturating_sub(self.summary.covered_lines.unwrap_or(usize::MAX));
        let covered = run[surplus..].iter().map(|line| Block::of_line(*line, true));
        let blocks = covered.chain(self.missing_lines.iter().map(|line| Block::of_line(*line, false))).collect();
        let mut by_line: BTreeMap<u32, Vec<bool>> = BTreeMap::new();
        for branch in self.executed_branches.union(&self.missing_branches) {
            by_line.entry(branch.0.unsigned_abs()).or_default().push(self.executed_branches.contains(branch));
        }
        // One that `pragma: no branch` excuses counts as covered, and is in neither list.
        let excused = self.summary.covered_branches.unwrap_or(0).saturating_sub(self.executed_branches.len());
        by_line.extend((excused > 0).then(|| (0, vec![true; excused.min(u16::MAX.into())])));
        let forks =
            by_line.into_iter().map(|(line, taken)| LineBranches::new(line, BranchOrder::CoveragePy, &taken)).collect();
        let functions =
            self.functions.into_iter().filter(|(name, _)| !name.is_empty()).filter_map(|(name, function)| {
                let line = *function.executed_lines.iter().chain(&function.missing_lines).min()?;
                Some(FunctionTally { line, name, is_covered: !function.executed_lines.is_empty() })
            });
        FileTally { blocks, forks, functions: functions.collect(), has_branch_data: false }
    }
}
