//! Istanbul's `coverage-final.json`, which vitest writes unless told otherwise. It is counted as in Istanbul's LCOV.

use std::collections::BTreeMap;
use std::io::BufRead;

use serde::Deserialize;
use testcraft_domain::{Block, BranchOrder, FileTally, FunctionTally, LineBranches};

use crate::report::{ReportError, Sink};

/// The key that only this format has.
pub(crate) const DISTINCTIVE_KEY: &[u8] = b"\"statementMap\"";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    statement_map: BTreeMap<u32, Span>,
    branch_map: BTreeMap<u32, Located>,
    fn_map: BTreeMap<u32, Located>,
    #[serde(rename = "s")]
    statement_hits: BTreeMap<u32, f64>,
    #[serde(rename = "b")]
    branch_hits: BTreeMap<u32, Vec<f64>>,
    #[serde(rename = "f")]
    function_hits: BTreeMap<u32, f64>,
}

#[derive(Deserialize)]
struct Located {
    loc: Span,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
}

pub(crate) fn read(input: impl BufRead, sink: Sink) -> Result<bool, ReportError> {
    let files: BTreeMap<String, File> =
        serde_json::from_reader(input).map_err(|error| ReportError::of_json(&error, "Istanbul's"))?;
    files.into_iter().for_each(|(name, file)| sink(&[name], file.tally()));
    Ok(true)
}

impl File {
    fn tally(self) -> FileTally {
        let is_hit = |hits: &BTreeMap<u32, f64>, id| hits.get(&id).is_some_and(|count| *count > 0.0);
        let block = |(id, span): (&u32, &Span)| Block::of_line(span.start.line, is_hit(&self.statement_hits, *id));
        let mut by_line: BTreeMap<u32, Vec<bool>> = BTreeMap::new();
        for (id, branch) in &self.branch_map {
            let taken = self.branch_hits.get(id).into_iter().flatten().map(|count| *count > 0.0);
            by_line.entry(branch.loc.start.line).or_default().extend(taken);
        }
        let functions = self.fn_map.into_iter().map(|(id, Located { loc, name })| FunctionTally {
            line: loc.start.line,
            name,
            is_covered: is_hit(&self.function_hits, id),
        });
        let blocks = self.statement_map.iter().map(block).collect();
        let forks = by_line.into_iter().map(|(line, taken)| LineBranches::new(line, BranchOrder::Istanbul, &taken));
        FileTally { blocks, forks: forks.collect(), functions: functions.collect(), has_branch_data: true }
    }
}
