//! Repairs for libraries that no table knows, from what the error says and from what the installed package has.

use testcraft_domain::{ErrorDetails, snake_case};

use super::table::{Members, Parameter};
use super::{Failures, TABLE, members};
use crate::names::{origins, resolve};
use crate::python::{first_part, last_part, words};
use crate::relocate::{Relocation, Successor, with_reexports};
use crate::stale_references::similarity;
use crate::symptom::{Missing, missing};
use crate::syntax::Node;
use crate::{Repair, RepairKind, pattern};

const MOVED: &str = "only the name is known to be the same, so check the library's release notes";
const NAMED: &str = "the library names it as the successor, and it may not do just the same";
const SIMILAR: &str = "only the likeness of the names speaks for it";
/// A name that the library does not point to must be at least this like the old one.
const MIN_SIMILARITY: f64 = 0.8;
const MAX_MESSAGES: usize = 3;
const MAX_SIMILAR_NAMES: usize = 2;

/// What the failing statement does with the old name.
enum Use<'a> {
    /// An imported name, in full.
    Name(String),
    Member(&'a str),
    Keyword {
        callee: &'a str,
        name: &'a str,
    },
}

pub(crate) fn repairs(failures: &Failures) -> Vec<Repair> {
    let mut seen = Vec::new();
    let distinct = failures.details.iter().filter(|details| {
        let is_new = !seen.contains(&&details.message);
        seen.push(&details.message);
        is_new
    });
    let is_listed = |details: &ErrorDetails| matches!(missing(details), Some(Missing::Name { module, name }) if TABLE.lists(&format!("{module}.{name}")));
    let unknown = distinct.filter(|details| !is_listed(details)).take(MAX_MESSAGES);
    let repairs = unknown.flat_map(|details| [moved(failures, details), renamed(failures, details)].concat());
    // Nobody has checked these against the release notes, so each must make a test pass.
    repairs.map(|repair| Repair { kind: RepairKind::Guess, ..repair }).collect()
}

fn relocate(failures: &Failures, moves: Vec<(String, String)>, caveat: &str) -> Option<Repair> {
    let (old, new) = moves.first().filter(|(old, _)| !failures.project.owns(first_part(old)))?;
    let explanation = format!("{old} is now {}", new.replace(':', "."));
    let successors =
        moves.iter().map(|(old, to)| (old.clone(), Successor::Moved { to: to.clone(), needs_fallback: false }));
    let relocation = Relocation {
        successors: with_reexports(successors.collect(), failures.project),
        retired: None,
        frames: &failures.frames,
    };
    let repair = failures.fix("import", &explanation, |file| relocation.fix(file, failures.project))?;
    Some(Repair { caveats: vec![caveat.to_owned()], ..repair })
}

/// The same name in another module of the package.
fn moved(failures: &Failures, details: &ErrorDetails) -> Vec<Repair> {
    let homes = &details.lookup.homes;
    let alternatives = match missing(details) {
        Some(Missing::Name { module, name }) => {
            homes.iter().map(|home| vec![(format!("{module}.{name}"), home.clone())]).collect()
        }
        // Each name of the module goes to its likeliest home.
        Some(Missing::Module(module)) => {
            let old = |home: &str| home.split_once(':').map_or(module.clone(), |(_, name)| format!("{module}.{name}"));
            let mut moves = Vec::from_iter(homes.iter().map(|home| (old(home), home.clone())));
            moves.dedup_by(|a, b| a.0 == b.0);
            vec![moves]
        }
        _ => Vec::new(),
    };
    alternatives.into_iter().filter_map(|moves| relocate(failures, moves, MOVED)).collect()
}

/// Another name: the one that the message or a docstring gives, or else a similar one.
fn renamed(failures: &Failures, details: &ErrorDetails) -> Vec<Repair> {
    let advice = advice_in(&details.message);
    let Some(used) = old_use(failures, details, advice.map(|(complaint, _)| complaint)) else { return Vec::new() };
    let old = match &used {
        Use::Name(dotted) => last_part(dotted),
        Use::Member(name) | Use::Keyword { name, .. } => name,
    };
    let lookup = &details.lookup;
    let named = advice.map(|(_, new)| new).into_iter().chain(lookup.documented.iter().map(String::as_str));
    let mut similar = Vec::from_iter(lookup.names.iter().map(|name| (likeness(old, name), name.as_str())));
    similar.retain(|(likeness, _)| *likeness >= MIN_SIMILARITY && lookup.homes.is_empty());
    similar.sort_by(|a, b| b.0.total_cmp(&a.0));
    let guesses = similar.into_iter().take(MAX_SIMILAR_NAMES).flat_map(|(_, new)| rename(failures, &used, new));
    let guesses = guesses.map(|repair| Repair { caveats: vec![SIMILAR.to_owned()], ..repair });
    named.flat_map(|new| rename(failures, &used, new)).chain(guesses).collect()
}

/// A name that differs only in its case or its underscores is the likeliest.
fn likeness(old: &str, new: &str) -> f64 {
    let letters = |name: &str| snake_case(name).replace('_', "");
    if letters(old) == letters(new) { 2.0 } else { similarity(old, new) }
}

/// Splits a message into its complaint, and the name that it recommends.
pub(crate) fn advice_in(message: &str) -> Option<(&str, &str)> {
    let advice = pattern!(concat!(
        r"(?i)\b(?:use|using|(?:renamed|moved)(?: to| as)?|replaced (?:by|with)|in favou?r of) ",
        r#"(?:the )?(?:(?:method|function|argument|keyword|parameter|attribute) )?[`'"]*\.?([a-z_][\w.]*\w)"#
    ));
    let tells_of_a_change = pattern!(r"(?i)deprecat|removed|renamed|moved|replaced|no longer").is_match(message);
    let found = advice.captures_iter(message).last().filter(|_| tells_of_a_change)?;
    Some((&message[..found.get_match().start()], found.get(1)?.as_str()))
}

/// The failing statement's use of the name that is missing, or that the library's `complaint` mentions.
fn old_use<'a>(failures: &Failures<'a>, details: &ErrorDetails, complaint: Option<&str>) -> Option<Use<'a>> {
    if details.raised_in.is_none() && details.lookup.names.is_empty() {
        return None;
    }
    let mentioned = match missing(details) {
        Some(Missing::Name { module, name }) => return Some(Use::Name(format!("{module}.{name}"))),
        Some(Missing::Member { name, .. } | Missing::Keyword { name, .. }) => name,
        _ => complaint?.to_owned(),
    };
    let (file, statement) = failures.project.statement(details.frames.last()?)?;
    let is_mentioned = |name: &str| words(&mentioned).any(|word| word == name);
    let keyword = statement.header().find(|node| node.is("keyword_argument") && is_mentioned(node.name()));
    if let Some((keyword, call)) = keyword.and_then(|keyword| Some((keyword, keyword.inside("call")?))) {
        return Some(Use::Keyword { callee: call.callee(), name: keyword.name() });
    }
    let is_name = |node: &Node| (node.is("attribute") || node.is_variable()) && is_mentioned(node.last_name());
    let (name, bindings) = (statement.header().find(is_name)?, file.bindings());
    match name.head().is_some_and(|head| !origins(head, &bindings).is_empty()) {
        true => Some(Use::Name(resolve(name, &bindings))),
        false => name.is("attribute").then(|| Use::Member(name.last_name())),
    }
}

fn rename(failures: &Failures, used: &Use, new: &str) -> Vec<Repair> {
    let (name, differs) = (last_part(new).to_owned(), NAMED.to_owned());
    match *used {
        Use::Name(ref old) => {
            let (module, _) = old.rsplit_once('.').unwrap_or_default();
            // A message may give the module by a short name, such as `np`.
            let home = new.rsplit_once('.').map(|(home, _)| home).filter(|home| first_part(home).len() > 2);
            let to = format!("{}:{name}", home.unwrap_or(module));
            Vec::from_iter(relocate(failures, vec![(old.clone(), to)], NAMED))
        }
        Use::Member(old) => {
            let (renamed, differs) = ([(old.to_owned(), name)].into(), [(old.to_owned(), differs)].into());
            members::member_repairs(failures, &Members { renamed, differs, ..Members::default() }, old)
        }
        Use::Keyword { .. } if name.starts_with(char::is_uppercase) => Vec::new(),
        Use::Keyword { callee, name: old } => {
            let (of, old, new) = (vec![format!(".{callee}")], Some(old.to_owned()), Some(name));
            let rule = Parameter { of, old, new, differs: Some(differs), ..Parameter::default() };
            Vec::from_iter(members::parameter_repair(failures, &rule))
        }
    }
}
