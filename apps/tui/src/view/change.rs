//! A change laid out for one width: its evidence, and then its diff.

use std::ops::Range;

use ratatui::style::Modifier;
use ratatui::text::Line;
use similar::ChangeTag;
use testcraft::internal::{ChangeKind, Choice, Pending};

use super::diff::{Row, hunks};
use super::evidence;
use super::text::{mixed, styled, wrapped};
use super::theme::Role;

/// For the bar beside the part in focus, and for a test's mark.
const MARGIN: usize = 2;

pub(crate) struct ChangeView {
    pub(super) width: usize,
    /// Each with the test or the file that it belongs to.
    rows: Vec<(Option<usize>, Line<'static>)>,
}

impl ChangeView {
    pub(super) fn new(change: &Pending, width: usize) -> Self {
        let mut view = Self { width, rows: Vec::new() };
        evidence::in_full(change).into_iter().for_each(|line| view.add(None, line));
        let files = if matches!(change.kind, ChangeKind::TestPlan(Ok(_))) { &[] } else { &change.patch.changes[..] };
        for (index, file) in files.iter().enumerate() {
            let whole_file = Some(index).filter(|_| change.tests().is_empty());
            let test_at = |row: &Row| {
                let is_meant = index == 0 && row.tag != ChangeTag::Delete;
                change.tests().iter().position(|test| is_meant && test.lines.contains(&row.number))
            };
            let suffix = match (&file.before, &file.after) {
                (None, _) => " (new)",
                (_, None) => " (deleted)",
                _ => "",
            };
            view.rows.extend((!view.rows.is_empty()).then(|| (None, Line::default())));
            view.add(whole_file, styled(&format!("{}{suffix}", file.path), Role::Title));
            let hunks = hunks(file);
            let digits = hunks.iter().flatten().map(|row| row.number).max().unwrap_or(0).to_string().len();
            for (number, hunk) in hunks.into_iter().enumerate() {
                view.rows.extend((number > 0).then(|| (whole_file, styled(&format!("{:>digits$}", "⋮"), Role::Faint))));
                hunk.into_iter().for_each(|row| view.add_code(whole_file.or(test_at(&row)), row, digits));
            }
        }
        view
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn start_of(&self, part: Option<usize>) -> usize {
        let first = self.rows.iter().position(|(row_part, _)| part.is_some() && *row_part == part);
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
            let mut margin = styled(if part.is_some() && *part == focus { "▌" } else { " " }, Role::Notice);
            margin.extend(match mark {
                Some(Choice::Accept) => styled("✓", Role::Good),
                Some(Choice::Reject) => styled("✗", Role::Bad),
                Some(Choice::Skip) => styled("·", Role::Faint),
                None => styled(" ", Role::Plain),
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
        let (sign, style) = match tag {
            ChangeTag::Insert => (" + ", Role::Good),
            ChangeTag::Delete => (" - ", Role::Bad),
            ChangeTag::Equal => ("   ", Role::Plain),
        };
        for (index, piece) in wrapped(code, self.width - MARGIN - digits - sign.len()).into_iter().enumerate() {
            let label = if index == 0 { number.to_string() } else { "↪".to_owned() };
            let mut line = mixed([(&format!("{label:>digits$}"), Role::Faint), (sign, style)]);
            line.extend(piece);
            self.rows.push((part, line));
        }
    }
}
