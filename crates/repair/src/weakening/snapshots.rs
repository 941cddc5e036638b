//! Reads a change to a file of snapshots as the expected values that it changes.

use similar::{DiffTag, TextDiff};
use testcraft_domain::{FileChange, Place, RepoPath};

use super::Weakening;
use crate::expectations::shown;

/// Whether the file lies where snapshot plugins keep theirs.
pub fn is_snapshot(path: &RepoPath) -> bool {
    let is_of_values = !path.name().ends_with(".py") || path.name().starts_with("snap_");
    is_of_values && path.parent().ancestors().any(|folder| folder.name().trim_matches('_') == "snapshots")
}

pub(super) fn weakenings(change: &FileChange) -> Vec<Weakening> {
    let [before, after] =
        [&change.before, &change.after].map(|text| Vec::from_iter(text.iter().flat_map(|text| text.lines())));
    let diff = TextDiff::from_slices(&before, &after);
    let hunks = diff.ops().iter().filter(|operation| operation.tag() != DiffTag::Equal).map(|operation| {
        let [old, new] = [&before[operation.old_range()], &after[operation.new_range()]]
            .map(|lines| if lines.is_empty() { "nothing".to_owned() } else { shown(&lines.join(" ")) });
        let place = Place { path: change.path.clone(), line: operation.new_range().start as u32 + 1 };
        Weakening::ExpectedValue { place, old, new }
    });
    hunks.collect()
}
