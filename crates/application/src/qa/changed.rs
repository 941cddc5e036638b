//! Narrows a report to the statements that have changed.

use std::collections::BTreeSet;

use testcraft_domain::{Lines, QaReport};

use crate::{Changes, Error, Ports, parallel};

pub(super) fn narrow(ports: &Ports, report: &mut QaReport, changes: Changes) -> Result<(), Error> {
    let all = &report.coverage.files;
    let changes = changes.without_reformatting(ports, &|path| all.contains_key(path))?;
    let files = Vec::from_iter(changes.files.iter().filter_map(|(path, change)| Some((path, change, all.get(path)?))));
    let tallies = parallel::map(&files, parallel::cores(), |(path, change, tally)| {
        let statements = ports.parser.statement_lines(path, &ports.text(path)?);
        // Coverage reports list a statement under its first line, so a change to any of its lines selects that one.
        let starts: BTreeSet<u32> =
            statements.iter().filter(|lines| change.touches(lines)).map(|lines| *lines.start()).collect();
        Ok(((*path).clone(), tally.within(&|line| starts.contains(&line) || change.touches(&(line..=line)))))
    })?;
    let written = files.iter().map(|(path, change, _)| ((*path).clone(), Lines(change.written.clone())));
    report.changed_lines = Some(written.collect());
    report.left_out.retain(|path, _| changes.files.contains_key(path));
    report.changed = Some((changes.base, tallies.into_iter().filter(|(_, tally)| !tally.blocks.is_empty()).collect()));
    let unreported = std::mem::take(&mut report.unreported);
    report.unreported = unreported.into_iter().filter(|path| report.gated().contains_key(path)).collect();
    Ok(())
}
