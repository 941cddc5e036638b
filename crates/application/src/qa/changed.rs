//! The coverage of the statements that have changed.

use std::collections::BTreeSet;

use testcraft_domain::{Block, FileTally, Language, Tallies};

use crate::sources::Sources;
use crate::{Changes, Error, Ports, parallel};

pub(super) fn coverage(ports: &Ports, all: &Tallies, changes: &Changes, sources: &Sources) -> Result<Tallies, Error> {
    let files: Vec<_> = changes.files.iter().filter(|(path, _)| all.contains_key(*path) || sources.has(path)).collect();
    let tallies = parallel::map(&files, parallel::cores(), |(path, change)| {
        let (language, source) = (Language::of(path), ports.text(path)?);
        let statements = if language == Language::Python { ports.parser.statement_lines(&source) } else { Vec::new() };
        // A report knows a statement by its first line, whichever of them has changed.
        let starts: BTreeSet<u32> =
            statements.iter().filter(|lines| change.touches(lines)).map(|lines| *lines.start()).collect();
        let is_changed = |line: u32| starts.contains(&line) || change.touches(&(line..=line));
        let unmentioned = || {
            let lines = if language == Language::Python {
                Vec::from_iter(starts.clone())
            } else {
                code_lines(&source, language)
            };
            FileTally {
                blocks: lines.into_iter().map(|line| Block::of_line(line, false)).collect(),
                ..FileTally::default()
            }
        };
        Ok((
            (*path).clone(),
            all.get(*path).map_or_else(|| unmentioned().within(&is_changed), |own| own.within(&is_changed)),
        ))
    })?;
    Ok(tallies.into_iter().filter(|(_, tally)| !tally.blocks.is_empty()).collect())
}

/// A guess at the lines that a tool would count. A file of types alone has none, and so is in no report.
fn code_lines(source: &str, language: Language) -> Vec<u32> {
    const DECLARATIONS: [&str; 8] = ["//", "/*", "*", "import ", "package ", "type ", "interface ", "declare "];
    let is_code = |line: &str| {
        let line = line.trim().trim_start_matches("export ");
        line.contains(char::is_alphanumeric) && !DECLARATIONS.iter().any(|start| line.starts_with(start))
    };
    let runs = source.lines().any(|line| match language {
        Language::Go => line.starts_with("func "),
        // Whatever is indented or closes a bracket belongs to the line that opened it.
        _ => {
            is_code(line) && !line.starts_with([' ', '\t', '}']) && !line.starts_with("export {")
                || line.contains("function")
        }
    });
    (1..).zip(source.lines()).filter(|(_, line)| runs && is_code(line)).map(|(number, _)| number).collect()
}
