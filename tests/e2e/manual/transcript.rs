//! Compares the output that a page shows with the real one.

use regex::Regex;

/// A line that stands for any number of lines.
const GAP: &str = "...";
/// What depends on the machine or the moment.
const VARYING: [&str; 5] = [
    r"Python 3\.\d+",
    r" at /.*/python$",
    r" in \d+ s\b",
    r"· sandbox: .*",
    r"  (not )?blocked by (Landlock|a network namespace|the system.*)",
];

pub(super) fn agrees(shown: &str, printed: &str) -> bool {
    let varying = Regex::new(&VARYING.join("|")).unwrap();
    let lines = |text: &str| text.trim_end().lines().map(|line| varying.replace_all(line, "*").into_owned()).collect();
    let [shown, printed]: [Vec<String>; 2] = [shown, printed].map(lines);
    fits(&shown, &printed)
}

fn fits(shown: &[String], printed: &[String]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line == GAP => (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && fits(rest, &printed[1..]),
    }
}

#[test]
fn only_gaps_and_what_varies_may_differ() {
    assert!(agrees("a\n...\nWrote 3 files in 6 s.\n", "a\nb\nc\nWrote 3 files in 41 s.\n"));
    assert!(!agrees("a\n...\nWrote 3 files in 6 s.\n", "a\nb\nc\nWrote 2 files in 6 s.\n"));
    assert!(!agrees("a\nc\n", "a\nb\nc\n"));
    assert!(!agrees("a\n", "a\nb\n"));
}
