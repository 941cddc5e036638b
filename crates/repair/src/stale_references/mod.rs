//! Repairs references to what the project itself has moved or renamed.

mod fixtures;
mod history;
mod members;
mod symbols;

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::snake_case;

use crate::codebase::File;
use crate::deprecations::Failures;
use crate::names::assigned;
use crate::python::{first_part, words};
use crate::symptom::Missing;
use crate::{Codebase, Repair, RepairKind};

const MAX_GUESSES: usize = 3;

pub(crate) fn repairs(failures: &Failures) -> Vec<Repair> {
    let repairs = |missing: &Missing| match missing {
        Missing::Module(module) => symbols::moved_module(failures, module),
        Missing::Name { module, name } if failures.project.owns(first_part(module)) => {
            [symbols::moved_name(failures, module, name), symbols::moved_module(failures, &format!("{module}.{name}"))]
                .concat()
        }
        Missing::Name { .. } => Vec::new(),
        Missing::Member { owner, name } => members::renamed_member(failures, owner, name),
        Missing::Keyword { function, name } => members::renamed_parameter(failures, function, name),
        Missing::Variable(name) => symbols::unbound_name(failures, name),
        Missing::Fixture(name) => fixtures::renamed_fixture(failures, name),
    };
    let checked = |missing| {
        let all = repairs(missing).into_iter();
        all.filter_map(move |repair| checked_against_history(repair, missing, failures.project.code))
    };
    failures.missing.iter().take(MAX_GUESSES).flat_map(checked).collect()
}

/// Marks a rename as a guess unless the history confirms it. Drops it if the new name already existed when the old one
/// was removed, since the old one was then deleted and not renamed.
fn checked_against_history(repair: Repair, missing: &Missing, code: &Codebase) -> Option<Repair> {
    let old = match missing {
        Missing::Module(_) => return Some(repair),
        Missing::Name { module, name } if history::moved_module(&format!("{module}.{name}"), code).is_some() => {
            return Some(repair);
        }
        Missing::Name { name, .. } | Missing::Member { name, .. } | Missing::Keyword { name, .. } => name,
        Missing::Variable(name) | Missing::Fixture(name) => name,
    };
    let mut growth: BTreeMap<&str, isize> = BTreeMap::new();
    for change in &repair.patch.changes {
        for (text, step) in [(&change.before, -1), (&change.after, 1)] {
            words(text.as_deref().unwrap_or_default()).for_each(|word| *growth.entry(word).or_default() += step);
        }
    }
    let added: Vec<&str> = growth.iter().filter(|(_, growth)| **growth > 0).map(|(word, _)| *word).collect();
    let is_kept = growth.get(old.as_str()).is_none_or(|growth| *growth >= 0);
    let is_alias = || code.files.values().any(|text| added.iter().any(|new| text.contains(&format!("{old} as {new}"))));
    if is_kept
        || added.is_empty()
        || is_alias()
        || history::later_names(old, code).iter().any(|later| added.contains(&later.as_str()))
    {
        return Some(repair);
    }
    let is_possible =
        history::words_since_removal(old, code).is_none_or(|since| added.iter().any(|new| since.contains(new)));
    is_possible.then_some(Repair { kind: RepairKind::Guess, ..repair })
}

/// The names that a module defines or imports.
pub(crate) fn module_names(file: &File) -> BTreeSet<&str> {
    let bindings = file.bindings();
    let imported =
        bindings.iter().filter(|binding| binding.statement.scope().is("module")).map(|binding| binding.local);
    imported.chain(assigned(file.tree.root())).collect()
}

/// The names in `present` that `old` may have become: the one that the history records, or else similar ones.
fn likely_names<'a>(old: &str, present: impl IntoIterator<Item = &'a str>, code: &Codebase) -> Vec<&'a str> {
    let recorded = history::later_names(old, code);
    let score = |name: &str| if recorded.iter().any(|later| later == name) { 2.0 } else { similarity(old, name) };
    let mut scored: Vec<(f64, &str)> =
        present.into_iter().filter(|name| *name != old).map(|name| (score(name), name)).collect();
    scored.retain(|(score, _)| *score >= 0.5);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    let is_recorded = scored.first().is_some_and(|(score, _)| *score > 1.0);
    scored.into_iter().take(if is_recorded { 1 } else { MAX_GUESSES }).map(|(_, name)| name).collect()
}

/// How alike two names are in their words or their spelling, from 0 to 1.
pub(crate) fn similarity(old: &str, new: &str) -> f64 {
    let (old, new) = (snake_case(old), snake_case(new));
    let parts = |name: &str| name.split('_').filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>();
    let (old_parts, new_parts) = (parts(&old), parts(&new));
    let is_shared = |part: &&String| {
        new_parts.iter().any(|other| {
            other == *part || part.len().min(other.len()) > 2 && (other.starts_with(*part) || part.starts_with(other))
        })
    };
    let shared =
        2.0 * old_parts.iter().filter(is_shared).count() as f64 / (old_parts.len() + new_parts.len()).max(1) as f64;
    shared.min(0.95).max(strsim::normalized_damerau_levenshtein(&old, &new))
}
