//! Finds strings that a function is likely to accept: the examples in its comment, and what its regular expressions
//! match.

use std::collections::BTreeSet;

use fastrand::Rng;
use testcraft_domain::{Choices, TextPattern};

use crate::model::{Function, Repository, Source};
use crate::syntax::{Parsed, first_argument, line_of, unquoted};

const MAX_LENGTH: usize = 40;
const MAX_NEIGHBOURS: usize = 8;
const MAX_PATTERNS: usize = 40;
const PATTERN_MAKERS: [&str; 4] = ["RegExp", "regexp.MustCompile", "regexp.Compile", "regexp.MatchString"];
const TRIES: usize = 24;

/// The regular expressions of a file and of its neighbours, each with its line if it is the file's own.
pub(crate) fn patterns(source: &Source, repository: Repository) -> Vec<(Option<u32>, TextPattern)> {
    let neighbours = source.neighbours().iter().take(MAX_NEIGHBOURS).filter_map(|path| repository.parse(path));
    let borrowed = neighbours.flat_map(|parsed| patterns_in(&parsed)).map(|(_, pattern)| (None, pattern));
    let local = patterns_in(&source.parsed).into_iter().map(|(line, pattern)| (Some(line), pattern));
    local.chain(borrowed).take(MAX_PATTERNS).collect()
}

fn patterns_in(parsed: &Parsed) -> Vec<(u32, TextPattern)> {
    let pattern = |node: tree_sitter::Node| {
        let makes_one = |field| PATTERN_MAKERS.contains(&parsed.field(node, field));
        let text = match node.kind() {
            "regex_pattern" => parsed.of(node).replace("\\/", "/"),
            "call_expression" | "new_expression" if makes_one("function") || makes_one("constructor") => {
                unquoted(parsed.of(first_argument(node).filter(|argument| argument.kind().contains("string"))?))
            }
            _ => return None,
        };
        Some((line_of(node), TextPattern::new(&text)?))
    };
    parsed.nodes().filter_map(pattern).collect()
}

/// Strings that the file's regular expressions match. Those of other functions count too, since they may be this one's
/// helpers.
pub(crate) fn matches(source: &Source, function: &Function) -> Vec<String> {
    let mut choices = RandomChoices(Rng::with_seed(0));
    let texts = source.patterns.iter().flat_map(|(line, pattern)| {
        let tries = if line.is_some_and(|line| function.lines.contains(&line)) { TRIES } else { TRIES / 2 };
        BTreeSet::from_iter((0..tries).map(|_| pattern.text(&mut choices, MAX_LENGTH)))
    });
    texts.filter(|text| is_usable(text)).collect()
}

/// The quoted strings in the comment just above the function.
pub(crate) fn examples(source: &Source, function: &Function) -> Vec<String> {
    let above = Vec::from_iter(source.text().lines().take(*function.lines.start() as usize - 1));
    let comment = above.into_iter().rev().take_while(|line| line.trim_start().starts_with(['/', '*']));
    let quoted = |line: &str, quote: char| {
        // An odd number of quotes means that one is an apostrophe.
        let parts = line.split(quote).skip(1).step_by(2).filter(|_| line.matches(quote).count().is_multiple_of(2));
        Vec::from_iter(parts.map(str::to_owned))
    };
    comment.flat_map(|line| [quoted(line, '\''), quoted(line, '"')].concat()).filter(|text| is_usable(text)).collect()
}

fn is_usable(text: &str) -> bool {
    (1..=MAX_LENGTH).contains(&text.len()) && !text.contains(char::is_control)
}

/// Chooses among a pattern's alternatives at random, favouring the earlier ones.
struct RandomChoices(Rng);

impl Choices for RandomChoices {
    fn extra_turns(&mut self) -> u32 {
        u32::from(self.0.u8(..8) < 5)
    }

    fn one_of(&mut self, count: usize) -> usize {
        self.0.usize(..count).min(self.0.usize(..count))
    }
}
