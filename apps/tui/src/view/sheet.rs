//! A change laid out for one width: what speaks for it, and then its diff.

use std::ops::Range;

use ratatui::style::Modifier;
use ratatui::text::Line;
use similar::ChangeTag;
use testcraft::internal::{Choice, Matter, Pending};

use super::diff::{Row, hunks};
use super::evidence;
use super::text::{styled, wrapped};
use super::theme::Look;

/// For the bar beside the part in focus, and for a test's mark.
const MARGIN: usize = 2;

pub(crate) struct Sheet {
    pub(super) width: usize,
    /// Each with the test or the file that it belongs to.
    rows: Vec<(Option<usize>, Line<'static>)>,
}

impl Sheet {
    pub(super) fn new(change: &Pending, width: usize) -> Self {
        let mut sheet = Self { width, rows: Vec::new() };
        evidence::in_full(change).into_iter().for_each(|line| sheet.add(None, line));
        let files = if matches!(change.matter, Matter::TestPlan(Ok(_))) { &[] } else { &change.patch.changes[..] };
        for (index, file) in files.iter().enumerate() {
            let whole_file = Some(index).filter(|_| change.tests().is_empty());
            let test_at = |row: &Row| {
                let is_meant = index == 0 && row.tag != ChangeTag::Delete;
                change.tests().iter().position(|test| is_meant && test.lines.contains(&row.number))
            };
            let fate = if file.before.is_none() {
                " (new)"
            } else if file.after.is_none() {
                " (deleted)"
            } else {
                ""
            };
            sheet.rows.extend((!sheet.rows.is_empty()).then(|| (None, Line::default())));
            sheet.add(whole_file, styled(&format!("{}{fate}", file.path), Look::Title));
            let hunks = hunks(file);
            let digits = hunks.iter().flatten().map(|row| row.number).max().unwrap_or(0).to_string().len();
            for (number, hunk) in hunks.into_iter().enumerate() {
                sheet
                    .rows
                    .extend((number > 0).then(|| (whole_file, styled(&format!("{:>digits$}", "⋮"), Look::Faint))));
                hunk.into_iter().for_each(|row| sheet.add_code(whole_file.or(test_at(&row)), row, digits));
            }
        }
        sheet
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn start_of(&self, part: Option<usize>) -> usize {
        let first = self.rows.iter().position(|(own, _)| part.is_some() && *own == part);
        first.unwrap_or(0).saturating_sub(1)
    }

    pub(super) fn lines(
        &self,
        shown: Range<usize>,
        focus: Option<usize>,
        marks: &[Option<Choice>],
    ) -> Vec<Line<'static>> {
        let with_margin = |(part, line): &(Option<usize>, Line<'static>)| {
            let mark = part.and_then(|part| *marks.get(part)?);
            let mut margin = styled(if part.is_some() && *part == focus { "▌" } else { " " }, Look::Notice);
            margin.extend(match mark {
                Some(Choice::Accept) => styled("✓", Look::Good),
                Some(Choice::Reject) => styled("✗", Look::Bad),
                Some(Choice::Skip) => styled("·", Look::Faint),
                None => styled(" ", Look::Plain),
            });
            let fading = if mark == Some(Choice::Reject) { Modifier::DIM } else { Modifier::empty() };
            margin.extend(line.iter().map(|span| span.clone().patch_style(fading)));
            margin
        };
        self.rows[shown].iter().map(with_margin).collect()
    }

    fn add(&mut self, part: Option<usize>, line: Line<'static>) {
        self.rows.extend(wrapped(line, self.width - MARGIN).into_iter().map(|line| (part, line)));
    }

    fn add_code(&mut self, part: Option<usize>, Row { tag, number, code }: Row, digits: usize) {
        let (sign, look) = match tag {
            ChangeTag::Insert => (" + ", Look::Good),
            ChangeTag::Delete => (" - ", Look::Bad),
            ChangeTag::Equal => ("   ", Look::Plain),
        };
        for (index, piece) in wrapped(code, self.width - MARGIN - digits - sign.len()).into_iter().enumerate() {
            let label = if index == 0 { number.to_string() } else { "↪".to_owned() };
            let mut line = styled(&format!("{label:>digits$}"), Look::Faint);
            line.extend(styled(sign, look).into_iter().chain(piece));
            self.rows.push((part, line));
        }
    }
}
