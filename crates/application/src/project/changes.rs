//! What has changed since a merge base.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use testcraft_domain::RepoPath;
use testcraft_domain::text::without_bom;

use crate::{Error, Ports, parallel};

/// For comparing one file's tokens. After it, more of them count as changed than need to.
const COMPARISON_LIMIT: Duration = Duration::from_secs(5);

/// The files that differ from a merge base.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The merge base.
    pub base: String,
    pub files: BTreeMap<RepoPath, ChangedLines>,
}

/// The lines that differ in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedLines {
    /// New or altered, in order.
    pub written: Vec<RangeInclusive<u32>>,
    /// The lines after which some were only removed.
    pub cuts: Vec<u32>,
    /// In order. A file that git does not track has none.
    pub hunks: Vec<Hunk>,
}

/// After line `after` of the new text, `added` lines stand in place of those that were `removed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub after: u32,
    pub added: u32,
    pub removed: Vec<String>,
}

/// A piece of code that no formatter changes: a word, a sign, a literal, or the start of a construct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeToken {
    pub hash: u64,
    pub lines: RangeInclusive<u32>,
}

impl Changes {
    /// Without the lines on which only the layout or a comment has changed. Only the wanted files are looked at.
    pub fn without_reformatting(mut self, ports: &Ports, is_wanted: &dyn Fn(&RepoPath) -> bool) -> Result<Self, Error> {
        let files =
            Vec::from_iter(self.files.iter().filter(|(path, lines)| !lines.hunks.is_empty() && is_wanted(path)));
        let narrowed = parallel::map(&files, parallel::cores(), |(path, lines)| {
            let narrowed = lines.in_code(&ports.text(path)?, &|text| ports.parser.code_tokens(path, text));
            Ok(narrowed.map(|lines| ((*path).clone(), lines)))
        })?;
        for (path, lines) in narrowed.into_iter().flatten() {
            match lines == ChangedLines::default() {
                true => self.files.remove(&path),
                false => self.files.insert(path, lines),
            };
        }
        Ok(self)
    }
}

impl ChangedLines {
    /// The part that changes the tokens of `text`; none if that cannot be told.
    fn in_code(&self, text: &str, tokens_of: &dyn Fn(&str) -> Option<Vec<CodeToken>>) -> Option<Self> {
        let (old, new) = (tokens_of(&self.earlier_text(text)?)?, tokens_of(text)?);
        let mut changed = Self::default();
        if hashes(&old) == hashes(&new) {
            return Some(changed);
        }
        let (deadline, mut lines) = (Instant::now() + COMPARISON_LIMIT, BTreeSet::new());
        let (mut added, mut removed) = (0, 0);
        // Hunk by hunk, or a new line could be taken for an equal one that git calls unchanged.
        for hunk in &self.hunks {
            let before = tokens_on(&old, hunk.after + removed - added, hunk.removed.len() as u32);
            let after = tokens_on(&new, hunk.after, hunk.added);
            (added, removed) = (added + hunk.added, removed + hunk.removed.len() as u32);
            changed.cuts.extend((after.is_empty() && !before.is_empty()).then_some(hunk.after));
            for difference in
                capture_diff_slices_deadline(Algorithm::Myers, &hashes(before), &hashes(after), Some(deadline))
            {
                let places = match difference.as_tag_tuple() {
                    (DiffTag::Equal, ..) => continue,
                    // What is gone was part of the line before or of the line after.
                    (DiffTag::Delete, _, gap) => gap.start.saturating_sub(1)..after.len().min(gap.end + 1),
                    (_, _, places) => places,
                };
                let touched = after[places].iter().flat_map(|token| token.lines.clone());
                lines.extend(touched.filter(|line| (hunk.after + 1..=hunk.after + hunk.added).contains(line)));
            }
        }
        changed.written = lines.into_iter().map(|line| line..=line).collect();
        Some(changed)
    }

    fn earlier_text(&self, text: &str) -> Option<String> {
        let (lines, mut earlier, mut done) = (Vec::from_iter(text.lines()), Vec::new(), 0);
        for hunk in &self.hunks {
            earlier.extend(lines.get(done..hunk.after as usize)?.iter().copied());
            earlier.extend(hunk.removed.iter().map(|line| without_bom(line)));
            done = (hunk.after + hunk.added) as usize;
        }
        earlier.extend(lines.get(done..)?);
        Some(earlier.join("\n") + "\n")
    }

    pub fn touches(&self, lines: &RangeInclusive<u32>) -> bool {
        let next = self.written.partition_point(|written| written.end() < lines.start());
        self.written.get(next).is_some_and(|written| written.start() <= lines.end())
    }

    /// Also by only removing some.
    pub fn reaches(&self, lines: &RangeInclusive<u32>) -> bool {
        self.touches(lines) || self.cuts.iter().any(|cut| lines.contains(cut))
    }
}

fn hashes(tokens: &[CodeToken]) -> Vec<u64> {
    tokens.iter().map(|token| token.hash).collect()
}

/// Those with a part on the `count` lines that follow line `after`.
fn tokens_on(tokens: &[CodeToken], after: u32, count: u32) -> &[CodeToken] {
    let start = tokens.partition_point(|token| *token.lines.end() <= after);
    let end = tokens.partition_point(|token| *token.lines.start() <= after + count);
    tokens.get(start..end).filter(|_| count > 0).unwrap_or_default()
}
