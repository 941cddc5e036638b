//! The plainest text that a schema's pattern matches.

use testcraft_domain::{Choices, TextPattern};

use super::example::LONGEST_TEXT;

const MAX_EXTRA_TURNS: u32 = 64;

struct Plainest {
    extra_turns: u32,
}

impl Choices for Plainest {
    fn extra_turns(&mut self) -> u32 {
        self.extra_turns
    }

    fn one_of(&mut self, _: usize) -> usize {
        0
    }
}

pub(super) fn matching(pattern: &str, least: usize) -> Option<String> {
    let pattern = TextPattern::new(pattern)?;
    let text = |extra_turns| pattern.text(&mut Plainest { extra_turns }, LONGEST_TEXT);
    (0..=MAX_EXTRA_TURNS).map(text).find(|text| text.chars().count() >= least.max(1))
}
