//! Reads from the project's history what a module or a name became.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, capture_diff_slices};
use testcraft_domain::FileChange;

use crate::codebase::module_name;
use crate::python::{below, words};
use crate::{Codebase, Revision};

/// Follows a module, or a package through its modules, along every rename.
pub(super) fn moved_module(old: &str, code: &Codebase) -> Option<String> {
    let mut name = old.to_owned();
    for revision in code.history.iter().rev() {
        let moved = revision.renames.iter().find_map(|(from, to)| {
            let (from, to) = (module_name(from, code), module_name(to, code));
            let rest = below(&from, &name)?;
            Some(if rest.is_empty() { to } else { to.strip_suffix(rest)?.strip_suffix('.')?.to_owned() })
        });
        name = moved.unwrap_or(name);
    }
    (name != old).then_some(name)
}

/// The names that a name has had since, the latest first.
pub(super) fn later_names(old: &str, code: &Codebase) -> Vec<String> {
    let mut names = vec![old.to_owned()];
    for revision in code.history.iter().rev() {
        let mut votes = BTreeMap::<&str, usize>::new();
        for new in revision.changes.iter().flat_map(|change| names.iter().flat_map(|name| replacements(name, change))) {
            *votes.entry(new).or_default() += 1;
        }
        let winner = votes.into_iter().max_by_key(|(_, count)| *count).map(|(new, _)| new.to_owned());
        names.extend(winner.filter(|new| !names.contains(new)));
    }
    names.into_iter().skip(1).rev().collect()
}

/// The words that lines have gained since a name's definition was removed, if the history shows that.
pub(super) fn words_since_removal<'a>(name: &str, code: &'a Codebase) -> Option<BTreeSet<&'a str>> {
    let signs = [format!("def {name}("), format!("class {name}("), format!("class {name}:"), format!("{name} =")];
    let defines = |text: &Option<String>| {
        let lines = text.iter().flat_map(|text| text.lines());
        lines
            .map(|line| line.trim_start().trim_start_matches("async ").trim_start_matches("self."))
            .any(|line| signs.iter().any(|sign| line.starts_with(sign)))
    };
    let removes =
        |revision: &Revision| revision.changes.iter().any(|change| defines(&change.before) && !defines(&change.after));
    let changes = code.history[..=code.history.iter().position(removes)?].iter().flat_map(|revision| &revision.changes);
    let gained = |change: &'a FileChange| {
        let [before, after] = [&change.before, &change.after]
            .map(|text| words(text.as_deref().unwrap_or_default()).collect::<BTreeSet<_>>());
        &after - &before
    };
    Some(changes.flat_map(gained).collect())
}

/// The words that stand where `name` stood, in lines that are otherwise much the same.
fn replacements<'a>(name: &str, change: &'a FileChange) -> Vec<&'a str> {
    let before = change.before.as_deref().filter(|text| text.contains(name));
    let Some((before, after)) = before.zip(change.after.as_deref()) else { return Vec::new() };
    let lines = |text: &'a str| text.lines().map(|line| words(line).collect()).collect::<Vec<Vec<&str>>>();
    let (before, after) = (lines(before), lines(after));
    let mut found = Vec::new();
    for hunk in capture_diff_slices(Algorithm::Myers, &before, &after) {
        for old in &before[hunk.old_range()] {
            let Some(position) = old.iter().position(|word| *word == name) else { continue };
            let is_alike = |new: &&Vec<&str>| {
                new.len() == old.len()
                    && old.iter().zip(*new).filter(|(a, b)| a != b && **a != name).count() * 3 < old.len()
            };
            found.extend(
                after[hunk.new_range()].iter().find(is_alike).map(|new| new[position]).filter(|new| *new != name),
            );
        }
    }
    found
}
