//! Decides which of the edits that pass the tests are worth offering.
//!
//! A suite leaves much unchecked, so many edits pass by switching some code off. A usual mistake, such as a missing
//! guard or a wrong boundary, is believed on one test. Any other edit needs several tests, and no rival.

use std::borrow::Cow;
use std::ops::Range;

use super::{Edit, EditKind, flaw_of};
use crate::{Codebase, pattern};

/// How many failing tests an unusual edit must make pass.
const MIN_TESTS_FOR_UNUSUAL: usize = 2;

/// Gives each edit the reason not to offer it, if there is one. They all make the same `tests` failing tests pass.
pub fn doubts(edits: &[&Edit], tests: usize, code: &Codebase) -> Vec<Option<String>> {
    let holds = |outer: &Range<usize>, inner: &Range<usize>| outer.start <= inner.start && inner.end <= outer.end;
    let doubt = |edit: &Edit| {
        let others = || edits.iter().filter(|other| **other != edit);
        let here = || others().filter(|other| other.path == edit.path);
        let removes_it = |other: &&Edit| {
            other.kind == EditKind::Removal
                && !edit.range.is_empty()
                && holds(&other.range, &edit.range)
                && other.range != edit.range
        };
        let differs_in_value = |other: &&Edit| match (&edit.kind, &other.kind) {
            _ if other.range != edit.range => false,
            (EditKind::Guard { condition, exit }, EditKind::Guard { condition: same, exit: way }) => {
                condition == same && [exit, way].iter().all(|exit| exit.starts_with("return "))
            }
            (EditKind::Usual, EditKind::Usual) => without_empty_values(&edit.text) == without_empty_values(&other.text),
            _ => false,
        };
        let reason = match &edit.kind {
            _ if here().any(removes_it) => "the tests pass as well without the code that it changes",
            _ if here().any(differs_in_value) => "the tests do not say which value is right",
            EditKind::Usual | EditKind::Guard { .. } => return None,
            _ if tests < MIN_TESTS_FOR_UNUSUAL => "one test is too little for such an edit",
            EditKind::Removal if edit.text == "pass" => "it leaves a block that does nothing",
            EditKind::Negation | EditKind::Removal => return None,
            EditKind::Substitution if here().any(|other| other.range == edit.range) => {
                "the tests pass with something else in its place too"
            }
            EditKind::Substitution => {
                let has_rival = others().any(|other| other.kind == EditKind::Substitution);
                has_rival.then_some("the tests pass with an unrelated edit too")?
            }
        };
        Some(reason.to_owned())
    };
    let flaw = |edit: &Edit| flaw_of(&edit.repair(code)?.patch, code);
    edits.iter().map(|edit| flaw(edit).or_else(|| doubt(edit))).collect()
}

/// The text without the value that it falls back on, as in `a or []` and `a.get(b, 0)`.
fn without_empty_values(text: &str) -> Cow<'_, str> {
    pattern!(r#"(?: or |, )(?:0|""|\[\]|\{\})(\)*)$"#).replace(text, "$1")
}
