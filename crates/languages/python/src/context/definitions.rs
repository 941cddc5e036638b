//! Collects the definitions that the focal code refers to.

use std::collections::BTreeSet;

use testcraft_domain::{DefinitionKind, ResolvedDef, clipped};
use testcraft_parser::python::{Symbol, head, tail};

use crate::source_cache::{Found, SourceCache};

const MAX_DEFINITIONS: usize = 60;
/// With more direct definitions than this, indirect ones would not fit in the prompt's section.
const FEW_DEFINITIONS: usize = 20;
const LONGEST_DOC: usize = 400;

/// Returns the definitions that the focal code names (distance 1), then those needed to construct them (distance 2).
pub(super) fn needed_by(cache: &SourceCache, focal: &[Found]) -> Vec<(Found, usize)> {
    let is_focal = |found: &Found| {
        focal.iter().any(|item| {
            let is_within = found.symbol.name.strip_prefix(&item.symbol.name).is_some_and(|rest| head(rest).is_empty());
            item.file.module == found.file.module && is_within
        })
    };
    let mut seen = BTreeSet::new();
    let mut fresh = |found: Vec<Found>| -> Vec<Found> {
        found.into_iter().filter(|found| !is_focal(found) && seen.insert(found.qualified())).collect()
    };
    let around =
        focal.iter().flat_map(|item| item.class().into_iter().chain(named_in(cache, item, &item.symbol.takes)));
    let mut near =
        fresh(around.chain(focal.iter().flat_map(|item| named_in(cache, item, &item.symbol.uses))).collect());
    near.truncate(MAX_DEFINITIONS);
    let further = near.iter().filter(|_| near.len() <= FEW_DEFINITIONS).flat_map(|found| {
        let fields = found.file.facts.members(Some(&found.symbol.name)).filter(|member| {
            found.symbol.is_class() && (member.kind == DefinitionKind::Const || tail(&member.name) == "__init__")
        });
        let of_fields = fields.flat_map(|field| if field.takes.is_empty() { &field.uses } else { &field.takes });
        named_in(cache, found, &found.symbol.takes.iter().chain(of_fields).cloned().collect::<Vec<_>>())
    });
    let far = fresh(further.take(MAX_DEFINITIONS).collect());
    near.into_iter().map(|found| (found, 1)).chain(far.into_iter().map(|found| (found, 2))).collect()
}

fn named_in(cache: &SourceCache, user: &Found, names: &[String]) -> Vec<Found> {
    let class = user.class().or_else(|| user.symbol.is_class().then(|| user.clone()));
    let resolve = |name: &String| match name.strip_prefix("self.").or(name.strip_prefix("cls.")) {
        Some(member) => cache.member(class.as_ref()?, head(member)),
        None if user.symbol.parameters.iter().any(|parameter| parameter == head(name)) => None,
        None => cache.resolve(&user.file, name),
    };
    names.iter().filter_map(resolve).collect()
}

/// A class that is too long keeps its fields, its constructor, the methods that the focal code calls, and the
/// signatures of the others.
pub(super) fn described(found: &Found, focal: &[Found], limit: usize) -> ResolvedDef {
    let symbol = &found.symbol;
    let (mut body, mut room) = (symbol.source.clone(), limit);
    if symbol.is_class() && body.chars().count() > limit {
        body = format!("{}{}:", decorators_of(symbol), symbol.signature);
        let is_called = |member: &Symbol| {
            focal
                .iter()
                .flat_map(|item| &item.symbol.uses)
                .any(|name| name.contains('.') && tail(name) == tail(&member.name))
        };
        let is_shown = |member: &Symbol| {
            focal.iter().any(|item| item.file.module == found.file.module && item.symbol.name == member.name)
        };
        let mut spare = limit;
        for member in found.file.facts.members(Some(&symbol.name)) {
            let is_constructor = tail(&member.name) == "__init__" && member.source.len() < limit / 2;
            let is_private = tail(&member.name).starts_with('_') && !member.name.ends_with("__");
            let text = match member.kind {
                _ if is_shown(member) => continue,
                DefinitionKind::Func if is_called(member) && member.source.len() <= spare => {
                    spare -= member.source.len();
                    member.source.clone()
                }
                _ if is_private => continue,
                DefinitionKind::Const => member.signature.clone(),
                _ if is_constructor => member.source.clone(),
                _ => format!("{}{}: ...", decorators_of(member), member.signature),
            };
            body.extend(text.lines().map(|line| format!("\n    {line}")));
        }
        // The bodies come on top of the limit, or they would push out the signatures after them.
        room += limit - spare;
    }
    let is_fixture = symbol.kind == DefinitionKind::Fixture;
    ResolvedDef {
        name: if is_fixture { symbol.name.clone() } else { found.qualified() },
        kind: symbol.kind,
        signature: symbol.signature.clone(),
        doc: symbol.doc.as_deref().map(|doc| clipped(doc, LONGEST_DOC.min(limit))),
        body: clipped(&body, room),
    }
}

fn decorators_of(symbol: &Symbol) -> String {
    symbol.decorators.iter().map(|decorator| format!("@{decorator}\n")).collect()
}
