//! Makes the simplest text that a schema's pattern matches.

use testcraft_domain::{Choices, TextPattern};

use super::example::MAX_TEXT_LENGTH;

const MAX_EXTRA_TURNS: u32 = 64;

/// Takes the first of any alternatives, and repeats each part a fixed number of times.
struct FirstChoices {
    extra_turns: u32,
}

impl Choices for FirstChoices {
    fn extra_turns(&mut self) -> u32 {
        self.extra_turns
    }

    fn one_of(&mut self, _: usize) -> usize {
        0
    }
}

pub(super) fn matching(pattern: &str, least: usize) -> Option<String> {
    let pattern = TextPattern::new(pattern)?;
    let text = |extra_turns| pattern.text(&mut FirstChoices { extra_turns }, MAX_TEXT_LENGTH);
    (0..=MAX_EXTRA_TURNS).map(text).find(|text| text.chars().count() >= least.max(1))
}
