//! Searches text for a project's conventions with regular expressions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use regex::Regex;

/// Compiles a pattern once. It must be written in this crate, with any name in it escaped.
#[allow(clippy::unwrap_used, reason = "no pattern comes from outside")]
pub(super) fn pattern(text: &str) -> Arc<Regex> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    compiled.entry(text.to_owned()).or_insert_with(|| Regex::new(&format!("(?m){text}")).unwrap().into()).clone()
}

/// The first group that takes part in the first match.
pub(super) fn found(expression: &str, text: &str) -> Option<String> {
    Some(pattern(expression).captures(text)?.iter().skip(1).flatten().next()?.as_str().to_owned())
}

/// The last line that matches, with its number from 1.
pub(super) fn last_line_matching<'t>(expression: &str, text: &'t str) -> Option<(u32, &'t str)> {
    let expression = pattern(expression);
    (1..).zip(text.lines()).filter(|(_, line)| expression.is_match(line)).last()
}

pub(super) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
