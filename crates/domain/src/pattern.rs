//! Generates short texts that match a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};

/// The letters that a reader would choose first.
const READABLE: &str = "aA12b3B0";

/// A parsed regular expression.
pub struct TextPattern(Hir);

/// Makes the choices that a pattern leaves open.
pub trait Choices {
    /// How many repetitions to add to the minimum.
    fn extra_turns(&mut self) -> u32;
    /// Picks an index below `count`. Index 0 is the simplest option.
    fn one_of(&mut self, count: usize) -> usize;
}

impl TextPattern {
    /// Returns `None` for syntax that only other dialects have, such as a look-ahead.
    pub fn new(pattern: &str) -> Option<Self> {
        regex_syntax::parse(pattern).ok().map(Self)
    }

    /// Repetition stops once the text is longer than `longest`, so such a text may not match.
    pub fn text(&self, choices: &mut dyn Choices, longest: usize) -> String {
        let mut text = String::new();
        write(&self.0, choices, longest, &mut text);
        text
    }
}

fn write(tree: &Hir, choices: &mut dyn Choices, longest: usize, text: &mut String) {
    match tree.kind() {
        HirKind::Literal(literal) => *text += &crate::text::decode_verbatim(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let others = ('!'..='~').chain([' ']).filter(|c| !READABLE.contains(*c));
            let readable = Vec::from_iter(READABLE.chars().chain(others).filter(has).take(READABLE.len()));
            let chosen = readable.get(choices.one_of(readable.len().max(1))).copied();
            text.extend(chosen.or(class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repeated) => {
            for _ in 0..repeated.min.saturating_add(choices.extra_turns()).min(repeated.max.unwrap_or(u32::MAX)) {
                let before = text.len();
                write(&repeated.sub, choices, longest, text);
                if text.len() == before || text.len() > longest {
                    break;
                }
            }
        }
        HirKind::Capture(group) => write(&group.sub, choices, longest, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, choices, longest, text)),
        HirKind::Alternation(ways) => {
            ways.get(choices.one_of(ways.len())).into_iter().for_each(|way| write(way, choices, longest, text));
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
