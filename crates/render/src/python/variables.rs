//! Names for a test's variables, which say what they hold.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::is_identifier;
use testcraft_domain::snake_case;

use super::lower::{Hint, Statement};

/// Words that end the names of classes, and that a variable should not hide.
const BUILTINS: [&str; 14] = [
    "all", "any", "dict", "filter", "format", "input", "int", "list", "map", "object", "range", "set", "tuple", "type",
];
const ORDINALS: [&str; 5] = ["other_", "third_", "fourth_", "fifth_", "sixth_"];

pub(super) fn names(
    statements: &[Statement],
    hints: &BTreeMap<String, Hint>,
    is_reserved: &dyn Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let mut taken = BTreeSet::new();
    // What is under test has the first choice.
    let steps_first =
        [true, false].into_iter().flat_map(|is_step| statements.iter().filter(move |s| s.is_step == is_step));
    let named = steps_first.filter_map(|statement| statement.target.as_ref()).map(|variable| {
        let hint = hints.get(variable).cloned().unwrap_or_default();
        let class = hint.class.map(|class| snake_case(&class));
        let last_word = class.as_deref().and_then(|class| class.rsplit('_').next());
        let noun = last_word.filter(|noun| noun.len() > 2 && !BUILTINS.contains(noun));
        let param = hint.param.as_deref().filter(|param| *param != "subject" && (noun.is_none() || param.len() > 3));
        let is_free = |name: &&str| !taken.contains(*name) && !is_reserved(name) && is_identifier(name);
        let options = [hint.made.as_deref(), noun, param, class.as_deref()];
        let word = options.into_iter().flatten().find(is_free).or(noun).or(param).unwrap_or("result");
        (variable.clone(), unique(word, &mut taken, is_reserved))
    });
    named.collect()
}

/// `word`, or if that is in use `other_word` and so on.
pub(super) fn unique(word: &str, taken: &mut BTreeSet<String>, is_reserved: &dyn Fn(&str) -> bool) -> String {
    let spelled = if word.contains(['-', '.']) { snake_case(word) } else { word.to_owned() };
    let word = Some(spelled.trim_matches('_')).filter(|word| !word.is_empty()).unwrap_or("value");
    let first = if is_reserved(word) || !is_identifier(word) { format!("the_{word}") } else { word.to_owned() };
    let ordinals = ORDINALS.iter().map(|ordinal| format!("{ordinal}{word}"));
    let mut options = [first].into_iter().chain(ordinals).chain((7..).map(|count| format!("{word}_{count}")));
    let name = options.find(|name| !taken.contains(name) && !is_reserved(name)).unwrap_or_default();
    taken.insert(name.clone());
    name
}

/// Renames a variable such as `other_job` to `job`, if no `job` is left.
pub(super) fn tidied(names: &[String], is_reserved: &dyn Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut taken: BTreeSet<String> = names.iter().cloned().collect();
    let renamed = names.iter().filter_map(|name| {
        let word = ORDINALS.iter().find_map(|ordinal| name.strip_prefix(ordinal)).filter(|word| !is_reserved(word))?;
        taken.remove(name);
        Some((name.clone(), unique(word, &mut taken, is_reserved)))
    });
    renamed.collect()
}
