//! Reads LCOV, in which one file may have several records.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use testcraft_domain::{Block, BranchOrder, FileTally, FunctionTally, LineBranches};

use crate::report::{ReportError, Sink, each_line, is_hit};

#[derive(Default)]
struct Record {
    name: String,
    tally: FileTally,
    /// By line, then by the text of their ids.
    branches: BTreeMap<u32, BTreeMap<String, bool>>,
    called: BTreeSet<String>,
}

/// Says whether the report measures branches.
pub(crate) fn read(input: impl BufRead, sink: Sink) -> Result<bool, ReportError> {
    let (mut open, mut has_branch_data) = (None::<Record>, false);
    let lines = each_line(input, |line| {
        let (kind, rest) = line.split_once(':').unwrap_or((line, ""));
        has_branch_data |= matches!(kind, "BRDA" | "BRF");
        match (kind, &mut open) {
            ("SF", None) => open = Some(Record { name: rest.to_owned(), ..Record::default() }),
            ("SF", Some(_)) => return Err("the record before this one has no end_of_record".to_owned()),
            ("end_of_record", _) => open.take().into_iter().for_each(|record| record.finish(sink)),
            ("DA" | "BRDA" | "FN" | "FNDA", Some(record)) => {
                record.add(kind, rest).ok_or_else(|| format!("this {kind} entry is malformed"))?
            }
            ("DA" | "BRDA", None) => return Err(format!("this {kind} entry belongs to no file")),
            _ if line.starts_with('#') || line.contains(':') && kind.bytes().all(|b| b.is_ascii_uppercase()) => {}
            _ => return Err("this is no entry of LCOV".to_owned()),
        }
        Ok(())
    })?;
    open.map_or(Ok(has_branch_data), |_| Err(ReportError::at(lines, "it is cut short: the last record has no end")))
}

impl Record {
    fn add(&mut self, kind: &str, fields: &str) -> Option<()> {
        let (first, rest) = fields.split_once(',')?;
        match kind {
            "DA" => self.tally.blocks.push(Block::of_line(first.parse().ok()?, is_hit(rest.split(',').next()?)?)),
            "BRDA" => {
                let (id, taken) = rest.rsplit_once(',')?;
                let is_taken = taken != "-" && is_hit(taken)?;
                *self.branches.entry(first.parse().ok()?).or_default().entry(id.to_owned()).or_default() |= is_taken;
            }
            "FN" => {
                // Newer versions give the last line too.
                let name = rest.split_once(',').filter(|(end, _)| end.parse::<u32>().is_ok()).map_or(rest, |(_, n)| n);
                let function = FunctionTally { line: first.parse().ok()?, name: name.to_owned(), is_covered: false };
                self.tally.functions.push(function);
            }
            _ => self.called.extend(is_hit(first)?.then(|| rest.to_owned())),
        }
        Some(())
    }

    fn finish(mut self, sink: Sink) {
        self.tally.functions.iter_mut().for_each(|function| function.is_covered = self.called.contains(&function.name));
        let fork = |(line, ids): (u32, BTreeMap<String, bool>)| {
            LineBranches::new(line, BranchOrder::Lcov, &Vec::from_iter(ids.into_values()))
        };
        self.tally.forks = self.branches.into_iter().map(fork).collect();
        sink(&[self.name], self.tally);
    }
}
