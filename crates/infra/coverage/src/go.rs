//! Go's profiles: blocks of statements, under the import paths of their files. They hold no branches.

use std::collections::BTreeMap;
use std::io::BufRead;

use testcraft_domain::{Block, FileTally};

use crate::report::{ReportError, Sink, each_line, is_hit};

pub(crate) fn read(input: impl BufRead, sink: Sink) -> Result<bool, ReportError> {
    let mut files: BTreeMap<String, FileTally> = BTreeMap::new();
    each_line(input, |line| {
        // Profiles are often joined with `cat`.
        if !line.starts_with("mode:") {
            let (name, block) = entry(line).ok_or("expected FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT")?;
            files.entry(name.to_owned()).or_default().blocks.extend(Some(block).filter(|block| block.statements > 0));
        }
        Ok(())
    })?;
    files.into_iter().for_each(|(name, tally)| sink(&[name], tally));
    Ok(false)
}

fn entry(line: &str) -> Option<(&str, Block)> {
    let (name, rest) = line.rsplit_once(':')?;
    let [line, column, last_line, _, statements, count] = rest.split(['.', ',', ' ']).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (line, small) = (line.parse::<u32>().ok()?, |number: u32| u16::try_from(number).unwrap_or(u16::MAX));
    let further_lines = small(last_line.parse::<u32>().ok()?.checked_sub(line)?);
    let (column, statements) = (small(column.parse().ok()?), small(statements.parse().ok()?));
    Some((name, Block { line, column, further_lines, statements, is_covered: is_hit(count)? }))
}
