//! A short text that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::example::LONGEST_TEXT;

const MOST_EXTRA_TURNS: u32 = 64;

/// None for a pattern with what only other dialects have, such as a look-ahead.
pub(super) fn matching(pattern: &str, least: usize) -> Option<String> {
    let tree = regex_syntax::parse(pattern).ok()?;
    let text = |extra| {
        let mut text = String::new();
        write(&tree, extra, &mut text);
        text
    };
    (0..=MOST_EXTRA_TURNS).map(text).find(|text| text.chars().count() >= least.max(1))
}

fn write(tree: &Hir, extra: u32, text: &mut String) {
    match tree.kind() {
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let readable = "aA1".chars().chain('!'..='~').find(has);
            text.extend(readable.or(class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repeated) => {
            for _ in 0..repeated.min.saturating_add(extra).min(repeated.max.unwrap_or(u32::MAX)) {
                let before = text.len();
                write(&repeated.sub, extra, text);
                if text.len() == before || text.len() > LONGEST_TEXT {
                    break;
                }
            }
        }
        HirKind::Capture(group) => write(&group.sub, extra, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, extra, text)),
        HirKind::Alternation(choices) => choices.iter().take(1).for_each(|choice| write(choice, extra, text)),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
