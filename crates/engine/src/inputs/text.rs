//! Strings as runs of words, numbers and marks, so that every variation still reads as text.

use fastrand::Rng;

use super::{RngExt, words};

const SEPARATORS: &[&str] = &["", "", " ", " ", "\n", ",", "-", "_", ".", ":", ": ", "=", "/", "\n    ", "\n\n", ", "];
const MARKS: &[&str] = &[
    " ", "\n", "\t", "-", "_", ".", ",", ":", ";", "=", "/", "\\", "'", "\"", "(", ")", "[", "]", "{", "}", "<", ">",
    "@", "#", "%", "&", "*", "+", "?", "!", "0", "7", "12", "é", "\r\n", "    ",
];

pub(crate) fn tokens(text: &str) -> Vec<&str> {
    let belong_together = |one: char, other: char| match one {
        _ if one.is_alphabetic() || other.is_alphabetic() => one.is_alphabetic() && other.is_alphabetic(),
        ' ' => other == ' ',
        _ => one.is_numeric() && other.is_numeric(),
    };
    let mut found = Vec::new();
    let mut start = 0;
    for ((index, next), previous) in text.char_indices().skip(1).zip(text.chars()) {
        if !belong_together(previous, next) {
            found.push(&text[start..index]);
            start = index;
        }
    }
    found.extend((start < text.len()).then(|| &text[start..]));
    found
}

/// How hard the string is to read.
pub(crate) fn effort(text: &str) -> u32 {
    let of_token = |token: &str| match token.chars().next() {
        Some(first) if first.is_alphabetic() => {
            let is_mixed_case = token.chars().skip(1).any(char::is_uppercase) && token.chars().any(char::is_lowercase);
            let is_speakable = token.len() > 2 && token.contains(['a', 'e', 'i', 'o', 'u', 'A', 'E', 'I', 'O', 'U']);
            let oddness = u32::from(is_mixed_case) + u32::from(!is_speakable) + u32::from(!token.is_ascii());
            if words::is_known(token) { 1 } else { 2 + oddness + token.len() as u32 / 9 }
        }
        Some(first) if first.is_control() && first != '\n' => 3,
        Some(' ') => 1 + u32::from(token.len() > 1),
        Some(first) if first.is_numeric() && (token.len() == 1 || words::is_known(token)) => 1,
        Some(first) if first.is_numeric() => 2 + token.len() as u32 / 3,
        _ => 1,
    };
    tokens(text).into_iter().map(of_token).sum()
}

pub(crate) fn joined(rng: &mut Rng, first: &str, second: &str) -> String {
    format!("{first}{}{second}", rng.pick(SEPARATORS).unwrap_or(&""))
}

/// One small change to `text`, which may bring in `token`.
pub(crate) fn vary(rng: &mut Rng, text: &str, token: &str) -> String {
    let mut parts = tokens(text);
    let (at, gap) = (rng.usize(..parts.len().max(1)), rng.usize(..=parts.len()));
    let mark = rng.pick(MARKS).copied().unwrap_or_default();
    let mut lines: Vec<&str> = text.split('\n').collect();
    let line = rng.usize(..lines.len());
    let changed;
    match rng.u8(..16) {
        0 | 1 => return joined(rng, text, token),
        2 => return joined(rng, token, text),
        3 | 4 => parts.insert(gap, token),
        5 => parts.insert(gap, mark),
        6 if rng.bool() => parts.push(mark),
        6 => parts.insert(0, mark),
        _ if parts.is_empty() => return token.to_owned(),
        7 | 8 => parts[at] = token,
        9 => _ = parts.remove(at),
        10 if rng.bool() => parts.truncate(gap),
        10 => _ = parts.drain(..at),
        11 => {
            changed = if rng.bool() { text.to_uppercase() } else { with_other_case(text) };
            parts = vec![&changed];
        }
        12 | 13 => {
            let numbers: Vec<usize> = (0..parts.len()).filter(|index| parts[*index].parse::<u32>().is_ok()).collect();
            let at = rng.pick(&numbers).copied().unwrap_or(at);
            changed = varied_token(rng, parts[at]);
            parts[at] = &changed;
        }
        14 if lines.len() > 1 => {
            changed = format!("{}{token}", &lines[line][..lines[line].len() - lines[line].trim_start().len()]);
            let new = if rng.bool() { lines[line] } else { &changed };
            lines.insert(line + 1, new);
            return lines.join("\n");
        }
        14 if text.ends_with(':') => return format!("{text}\n    {token}"),
        _ => return joined(rng, text, text),
    }
    parts.concat()
}

/// Some lines or tokens of one text, and the rest from another.
pub(crate) fn spliced(rng: &mut Rng, text: &str, other: &str) -> String {
    let by_line = text.contains('\n') || other.contains('\n');
    let [head, tail] = [text, other].map(|whole| if by_line { whole.split('\n').collect() } else { tokens(whole) });
    let (kept, skipped) = (rng.usize(..=head.len()), rng.usize(..=tail.len()));
    [&head[..kept], &tail[skipped..]].concat().join(if by_line { "\n" } else { "" })
}

fn varied_token(rng: &mut Rng, token: &str) -> String {
    match token.parse::<u32>() {
        Ok(number) => {
            let near = [number.saturating_add(1), number.saturating_sub(1), 0, 1, rng.u32(2..100)];
            format!("{:01$}", near[rng.usize(..near.len())], if token.starts_with('0') { token.len() } else { 0 })
        }
        Err(_) if rng.bool() => token.chars().take(1).collect(),
        Err(_) => with_other_case(token),
    }
}

fn with_other_case(text: &str) -> String {
    if text.starts_with(char::is_uppercase) { text.to_lowercase() } else { testcraft_domain::upper_first(text) }
}

/// Shorter or more familiar versions, the boldest first.
pub(crate) fn simpler(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let lines: Vec<&str> = text.split('\n').collect();
    if lines.len() > 1 {
        found.extend((0..lines.len()).map(|line| [&lines[..line], &lines[line + 1..]].concat().join("\n")));
    }
    let parts = tokens(text);
    let mut counts = vec![parts.len() / 2, parts.len() / 4, 2, 1];
    counts.retain(|count| (1..parts.len()).contains(count));
    counts.dedup();
    for count in counts {
        let starts = (0..=parts.len() - count).step_by(count.div_ceil(2).max(1));
        found.extend(starts.map(|start| [&parts[..start], &parts[start + count..]].concat().concat()));
    }
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !words::is_known(part)) {
        let familiar: &[&str] = match part.chars().next() {
            Some(first) if first.is_alphabetic() => &["apple", "Apple", "name"],
            Some(first) if first.is_numeric() && part.len() > 2 => &["2024", "12", "2"],
            Some(first) if first.is_numeric() && part.len() == 2 => &["01", "12", "30"],
            Some(' ') => &[" "],
            _ => &[],
        };
        found.extend(familiar.iter().map(|word| [&parts[..index], &[*word], &parts[index + 1..]].concat().concat()));
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn splits_into_words_numbers_and_marks() {
        assert_eq!(tokens("SAVE10  é--x"), ["SAVE", "10", "  ", "é", "-", "-", "x"]);
    }

    #[test]
    fn words_are_easier_than_noise() {
        assert!(effort("apple") < effort("xQz"));
        assert!(effort("xQz") < effort("x\u{1}Q#z"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn tokens_lose_nothing_of_any_variation(text in "(\\PC|\n){0,20}", seed: u64) {
            for changed in simpler(&text).into_iter().chain([vary(&mut fastrand::Rng::with_seed(seed), &text, "é")]) {
                prop_assert_eq!(tokens(&changed).concat(), changed);
            }
        }
    }
}
