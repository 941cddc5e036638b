//! Repairs for what the project itself has moved or renamed.

mod history;
mod members;
mod symbols;

use std::collections::BTreeSet;

use testcraft_domain::snake_case;

use crate::codebase::File;
use crate::names::assigned;
use crate::python::first_part;
use crate::rot::Case;
use crate::symptom::Missing;
use crate::{Codebase, Repair};

const MOST_GUESSES: usize = 3;

pub(crate) fn repairs(case: &Case) -> Vec<Repair> {
    let repairs = |missing: &Missing| match missing {
        Missing::Module(module) => symbols::moved_module(case, module),
        Missing::Name { module, name } if case.project.owns(first_part(module)) => {
            [symbols::moved_name(case, module, name), symbols::moved_module(case, &format!("{module}.{name}"))].concat()
        }
        Missing::Name { .. } => Vec::new(),
        Missing::Member { owner, name } => members::renamed_member(case, owner, name),
        Missing::Keyword { function, name } => members::renamed_parameter(case, function, name),
        Missing::Variable(name) => symbols::unbound_name(case, name),
    };
    case.missing.iter().take(MOST_GUESSES).flat_map(repairs).collect()
}

/// The names that a module defines or imports.
pub(crate) fn offered(file: &File) -> BTreeSet<&str> {
    let bindings = file.bindings();
    let imported =
        bindings.iter().filter(|binding| binding.statement.scope().is("module")).map(|binding| binding.local);
    imported.chain(assigned(file.tree.root())).collect()
}

/// Those of `present` that `old` may have become: what history says, then near names.
fn likely_names<'a>(old: &str, present: impl IntoIterator<Item = &'a str>, code: &Codebase) -> Vec<&'a str> {
    let recorded = history::later_names(old, code);
    let score = |name: &str| if recorded.iter().any(|later| later == name) { 2.0 } else { nearness(old, name) };
    let mut scored: Vec<(f64, &str)> =
        present.into_iter().filter(|name| *name != old).map(|name| (score(name), name)).collect();
    scored.retain(|(score, _)| *score >= 0.5);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    let is_recorded = scored.first().is_some_and(|(score, _)| *score > 1.0);
    scored.into_iter().take(if is_recorded { 1 } else { MOST_GUESSES }).map(|(_, name)| name).collect()
}

/// From 0 to 1, by shared words or by spelling.
fn nearness(old: &str, new: &str) -> f64 {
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
