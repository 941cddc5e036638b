//! Ranks the other methods whose tests or calls help to test the focal ones.

use std::collections::BTreeSet;

use testcraft_domain::{DefinitionKind, Level, RankedMethod, Relation};
use testcraft_parser::python::{Symbol, head, tail};

use crate::source_cache::{Found, SourceCache};

const MAX_METHODS: usize = 25;

/// Returns the related methods, those of the same class first. Within a level, `Relation::Complete` comes first.
pub(super) fn ranked(cache: &SourceCache, focal: &[Found]) -> Vec<RankedMethod> {
    let functions = focal.iter().flat_map(|item| {
        let members = item.file.facts.members(Some(&item.symbol.name)).map(|member| item.file.found(member));
        members.chain([item.clone()]).filter(|found| found.symbol.kind == DefinitionKind::Func)
    });
    let functions: Vec<Found> = functions.collect();
    let mut seen: BTreeSet<String> = functions.iter().map(Found::qualified).collect();
    let mut found: Vec<RankedMethod> = Vec::new();
    for function in &functions {
        for (other, level) in neighbours(cache, function) {
            let relation = relation(&function.symbol, &other.symbol, level);
            found.extend(relation.map(|relation| RankedMethod { qualname: other.qualified(), level, relation }));
        }
    }
    found.sort_by_key(|method| (method.level, method.relation));
    found.retain(|method| seen.insert(method.qualname.clone()));
    found.truncate(MAX_METHODS);
    found
}

fn neighbours(cache: &SourceCache, function: &Found) -> Vec<(Found, Level)> {
    let is_function = |symbol: &&Symbol| symbol.kind == DefinitionKind::Func;
    let may_relate = |other: &&Symbol| relation(&function.symbol, other, level(&function.symbol, other)).is_some();
    let in_file = function.file.facts.symbols.iter().filter(is_function).filter(may_relate);
    let mut found: Vec<_> = in_file.map(|other| (function.file.found(other), level(&function.symbol, other))).collect();
    let types = function.symbol.takes.iter().filter_map(|name| cache.resolve(&function.file, name));
    let constructors =
        types.filter(|found| found.symbol.is_class()).filter_map(|class| cache.member(&class, "__init__"));
    let bases = function.class().map(|class| cache.bases(&class)).unwrap_or_default();
    let inherited =
        bases.iter().flat_map(|base| [tail(&function.symbol.name), "__init__"].map(|name| cache.member(base, name)));
    found.extend(constructors.chain(inherited.flatten()).map(|other| (other, Level::Repo)));
    found
}

fn level(symbol: &Symbol, other: &Symbol) -> Level {
    if symbol.owner() == other.owner() { Level::Intra } else { Level::Repo }
}

fn relation(symbol: &Symbol, other: &Symbol, level: Level) -> Option<Relation> {
    let (name, other_name) = (tail(&symbol.name), tail(&other.name));
    let is_sibling = level == Level::Intra && symbol.owner().is_some();
    let calls = |caller: &Symbol, callee: &str| {
        caller.uses.iter().any(|used| used == callee || (used.contains('.') && tail(used) == callee))
    };
    let is_project_type = |name: &&String| name.starts_with(char::is_uppercase) && !is_generic(name);
    let feeds =
        |giver: &Symbol, taker: &Symbol| giver.gives.iter().filter(is_project_type).any(|t| taker.takes.contains(t));
    let changes_what_reads = |writer: &Symbol, reader: &Symbol| {
        is_sibling && reader.attributes().iter().any(|attribute| writer.writes.contains(*attribute))
    };
    let shares_a_word =
        name.split('_').any(|word| word.len() > 2 && other_name.split('_').any(|other_word| other_word == word));
    let takes_the_same = !symbol.parameters.is_empty() && symbol.parameters == other.parameters;
    let builds =
        |class: &str| other_name == "__init__" && other.owner().is_some_and(|owner| tail(owner) == tail(class));
    if other_name.starts_with('_') && !other_name.ends_with("__") {
        None
    } else if name == other_name && symbol.owner().is_some() && name != "__init__" || takes_the_same && shares_a_word {
        Some(Relation::Complete)
    } else if symbol.takes.iter().any(|class| builds(class))
        || feeds(other, symbol)
        || changes_what_reads(other, symbol)
    {
        Some(Relation::Given)
    } else if (level == Level::Intra || symbol.owner().is_none()) && calls(other, name) {
        Some(Relation::When)
    } else if feeds(symbol, other) || changes_what_reads(symbol, other) && other.writes.is_empty() {
        Some(Relation::Then)
    } else {
        (other_name == "__init__" && is_sibling).then_some(Relation::Given)
    }
}

fn is_generic(name: &str) -> bool {
    const OF_THE_LANGUAGE: [&str; 12] = [
        "None", "Any", "Optional", "Union", "List", "Dict", "Tuple", "Set", "Iterable", "Iterator", "Sequence",
        "Callable",
    ];
    name.len() == 1 || OF_THE_LANGUAGE.contains(&tail(name)) || head(name) == "typing"
}
