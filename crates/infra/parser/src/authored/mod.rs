//! Takes apart test code that a model, an agent or a person wrote, so that each test can be kept or rejected
//! separately.

mod fix;
mod removal;
mod salvage;
mod tests_of;

use std::collections::BTreeSet;

use testcraft_domain::{Draft, DraftTest, Findings, Proposal};

pub use self::removal::without_tests;
pub(crate) use self::removal::without_unused;
use self::tests_of::{Test, tests_of};
use crate::blocks::{Block, Key, blocks};
use crate::digest::syntax_digest;
use crate::imports;
use crate::python::{Adopted, AdoptionContext, Binding};

/// pytest finds these by their names, so no test needs to mention them.
pub(crate) const IMPLICIT: [&str; 7] = [
    "pytestmark",
    "setup_module",
    "teardown_module",
    "setup_function",
    "teardown_function",
    "setUpModule",
    "tearDownModule",
];

struct Authored {
    source: String,
    packages: Vec<String>,
}

pub fn adopt(code: &str, surroundings: &AdoptionContext) -> Adopted {
    let (readable, unreadable) = salvage::readable(code);
    let known: BTreeSet<String> = surroundings.known.iter().flat_map(|source| digests(source)).collect();
    let authored = Authored { source: readable, packages: surroundings.packages.to_vec() };
    let tests = tests_of(&authored.source);
    let is_known = |test: &&Test| known.contains(&syntax_digest(&authored.source[test.whole.clone()]));
    let fresh =
        tests_of::without(&authored.source, &tests.iter().filter(is_known).map(|test| test.draft.key).collect());
    let source = fix::fix(&fresh, surroundings);
    Adopted { proposal: Box::new(Authored { source, ..authored }), unreadable }
}

/// Extracts one test with only the code that it needs. An inherited test comes with the class that it ran in.
pub fn excerpt(source: &str, function: &str, row: usize, packages: &[String]) -> Option<String> {
    let (class, method) = function.rsplit_once("::").unwrap_or(("", function));
    let (source, is_row) =
        (source.replace("\r\n", "\n"), |test: &&Test| test.draft.row.is_none_or(|index| index == row));
    let tests = tests_of(&source);
    let inherited = || tests.iter().filter(is_row).find(|test| test.draft.function.ends_with(&format!("::{method}")));
    let wanted = tests.iter().filter(is_row).find(|test| test.draft.function == function).or_else(inherited)?;
    let others = tests.iter().map(|test| test.draft.key).filter(|key| *key != wanted.draft.key).collect();
    Some(pruned(&tests_of::without(&source, &others), class, packages))
}

pub(crate) fn holds_tests(source: &str) -> bool {
    !tests_of(source).is_empty()
}

fn digests(source: &str) -> Vec<String> {
    tests_of(source).into_iter().map(|test| syntax_digest(&source[test.whole])).collect()
}

impl Proposal for Authored {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let source = pruned(&tests_of::without(&self.source, without), "", &self.packages);
        let keys = tests_of(&self.source).into_iter().map(|test| test.draft.key).filter(|key| !without.contains(key));
        let tests = keys.zip(tests_of(&source)).map(|(key, test)| DraftTest { key, ..test.draft }).collect();
        Draft { source, tests, notes: Vec::new() }
    }

    fn findings(&self) -> Findings {
        Findings::default()
    }
}

/// Whether the block is always kept: it is a test, holds tests, runs on import, or is the class `also`.
fn is_root(block: &Block, also: &str) -> bool {
    match &block.key {
        Key::Definition(name) => {
            let is_implicit = IMPLICIT.contains(&name.as_str()) || block.source.contains("autouse=True");
            name == also || is_implicit || !tests_of(&block.source).is_empty()
        }
        Key::Other => !block.mentions.is_empty() && !block.mentions.contains("__name__"),
        Key::Import(_) | Key::From(_) => false,
    }
}

/// The names that the roots mention, directly or through a helper.
fn needed<'a>(all: &'a [Block], also: &str) -> BTreeSet<&'a str> {
    let mut needed: BTreeSet<&str> = BTreeSet::new();
    let mut pending: Vec<&Block> = all.iter().filter(|block| is_root(block, also)).collect();
    while let Some(block) = pending.pop() {
        for name in block.mentions.iter().filter(|name| needed.insert(name)) {
            pending.extend(all.iter().filter(|other| other.name() == Some(name)));
        }
    }
    needed
}

/// Removes the imports and helpers that neither a test nor `also` needs, and normalises the blank lines.
fn pruned(source: &str, also: &str, packages: &[String]) -> String {
    let all = blocks(source);
    let needed = needed(&all, also);
    let is_used = |binding: &&Binding| {
        needed.contains(binding.local()) || binding.local() == "*" || binding.module == "__future__"
    };
    let bindings: Vec<Binding> = all.iter().flat_map(|block| &block.bindings).filter(is_used).cloned().collect();
    let kept =
        all.iter().filter(|block| is_root(block, also) || block.name().is_some_and(|name| needed.contains(name)));
    let (mut text, mut was_long) = (imports::written(&bindings, packages, None), None);
    for block in kept {
        let is_long = ["def ", "async ", "class ", "@"].iter().any(|start| block.source.starts_with(start));
        let blank_lines = if is_long || was_long == Some(true) { 2 } else { usize::from(was_long.is_none()) };
        text += &format!("\n{}{}{}", "\n".repeat(blank_lines), block.comments(), block.source);
        was_long = Some(is_long);
    }
    text.trim_start().to_owned() + "\n"
}

#[cfg(test)]
mod tests;
