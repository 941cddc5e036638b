//! One file's change as highlighted lines.

use std::ops::Range;
use std::time::Duration;

use ratatui::style::Modifier;
use ratatui::text::Line;
use similar::{ChangeTag, DiffOp, TextDiff};
use testcraft::internal::{Token, tokens};
use testcraft_domain::FileChange;
use testcraft_domain::text::BOM;

use super::text::span;
use super::theme::Role;

const CONTEXT: usize = 3;
/// After that the diff is still right, and only longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Row {
    pub(super) tag: ChangeTag,
    /// In the file as it would be; for a removed line, as it is.
    pub(super) number: u32,
    pub(super) code: Line<'static>,
}

/// One side of the change.
struct Side<'a> {
    text: &'a str,
    lines: Vec<Range<usize>>,
    tokens: Vec<(Range<usize>, Token)>,
}

/// The changed lines in groups, each with some lines around it.
pub(super) fn hunks(file: &FileChange) -> Vec<Vec<Row>> {
    let [old, new] = [&file.before, &file.after].map(|text| Side::new(file, text.as_deref().unwrap_or_default()));
    let [old_lines, new_lines] = [&old, &new].map(|side| Vec::from_iter(side.text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_lines, &new_lines);
    let rows = |operation: &DiffOp| {
        let (removed, added) = (operation.old_range(), operation.new_range());
        if matches!(operation, DiffOp::Equal { .. }) {
            return added.map(|at| new.row(ChangeTag::Equal, at, None)).collect();
        }
        // Where lines are replaced one for one, what differs within each stands out.
        let is_paired = removed.len() == added.len();
        let deleted = |(at, other)| old.row(ChangeTag::Delete, at, is_paired.then(|| new.line(other)));
        let inserted = |(at, other)| new.row(ChangeTag::Insert, at, is_paired.then(|| old.line(other)));
        let deletions = removed.clone().zip(added.start..).map(deleted);
        deletions.chain(added.zip(removed.start..).map(inserted)).collect::<Vec<_>>()
    };
    diff.grouped_ops(CONTEXT).iter().map(|group| group.iter().flat_map(rows).collect()).collect()
}

impl<'a> Side<'a> {
    fn new(file: &FileChange, text: &'a str) -> Self {
        let mut start = 0;
        let lines = text.split_inclusive('\n').map(|line| {
            let mark = if start == 0 && line.starts_with(BOM) { BOM.len() } else { 0 };
            let range = start + mark..start + line.trim_end_matches(['\r', '\n']).len();
            start += line.len();
            range
        });
        Self { text, lines: lines.collect(), tokens: tokens(&file.path, text) }
    }

    fn line(&self, at: usize) -> &str {
        &self.text[self.lines[at].clone()]
    }

    fn row(&self, tag: ChangeTag, at: usize, counterpart: Option<&str>) -> Row {
        let line = self.lines[at].clone();
        let within_line = counterpart.map_or(0..0, |other| differing(self.line(at), other));
        let changed = line.start + within_line.start..line.start + within_line.end;
        let tokens = &self.tokens[self.tokens.partition_point(|(range, _)| range.end <= line.start)..];
        let tokens = &tokens[..tokens.partition_point(|(range, _)| range.start < line.end)];
        let ranges = tokens.iter().map(|(range, _)| range).chain([&changed, &line]);
        let mut cuts: Vec<usize> =
            ranges.flat_map(|range| [range.start, range.end]).map(|cut| cut.clamp(line.start, line.end)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let piece = |ends: &[usize]| {
            let token = tokens.get(tokens.partition_point(|(range, _)| range.end <= ends[0]));
            let style = match token.filter(|(range, _)| range.start <= ends[0]) {
                _ if tag == ChangeTag::Delete => Role::Bad,
                Some((_, token)) => Role::Code(*token),
                None => Role::Plain,
            };
            let emphasis = if changed.contains(&ends[0]) { Modifier::REVERSED } else { Modifier::empty() };
            span(self.text.get(ends[0]..ends[1]).unwrap_or_default(), style.resolve().add_modifier(emphasis))
        };
        Row { tag, number: at as u32 + 1, code: cuts.windows(2).map(piece).collect() }
    }
}

/// What is left of `line` between the start and the end that it shares with `other`, unless they share nothing.
fn differing(line: &str, other: &str) -> Range<usize> {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = shared(&mut line.chars().zip(other.chars()));
    let end = line.len() - shared(&mut line[start..].chars().rev().zip(other[start..].chars().rev()));
    if line[..start].trim().is_empty() && end == line.len() { 0..0 } else { start..end }
}

#[cfg(test)]
mod tests {
    use testcraft_domain::RepoPath;

    use super::*;

    #[test]
    fn what_differs_within_a_line_stands_out() {
        let (before, after) =
            (Some("\u{feff}if é < 3:\r\n    pass\r\n".into()), Some("\u{feff}if é <= 3:\r\n    pass\r\n".into()));
        let rows = hunks(&FileChange { path: RepoPath::new("a.py").unwrap(), before, after }).remove(0);
        let texts: Vec<String> = rows.iter().map(|row| row.code.to_string()).collect();
        assert_eq!(texts, ["if é < 3:", "if é <= 3:", "    pass"]);
        let stressed = rows[1].code.iter().filter(|span| span.style.add_modifier.contains(Modifier::REVERSED));
        assert_eq!(stressed.map(|span| &*span.content).collect::<String>(), "=");
    }
}
