//! Reads how many tests have run from the summaries that JavaScript's runners print.

use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::TestCounts;

/// Matches a whole summary line. The patterns are anchored, so that a test's title or a count of files does not match.
const SUMMARY: &str = r"(?x)^(
    [\#ℹ]\ (pass|fail|cancelled|skipped|skip|todo)\ +\d+      # node:test and tape
  | \#\ \{\ total:.*\}                                        # tap
  | \d+\ (passing|failing|pending)(\ \(\w+\))?                # mocha
  | \d+\ tests?\ (passed|failed|skipped|todo)                 # ava
  | \d+\ (pass|fail|skip|passed|failed|skipped)(\ \(.*\))?    # bun and Playwright
  | Tests:?\ +\d+\ (passed|failed|skipped|todo).*             # jest and vitest
  | \d+\ specs?,\ \d+\ failures?.*                            # jasmine
)$";
const COUNT: &str = r"(?<before>\d+) (?:tests? )?(?<noun>[a-z]+)|(?<name>[a-z]+):? +(?<after>\d+)";
static PATTERNS: LazyLock<Option<(Regex, Regex)>> =
    LazyLock::new(|| Regex::new(SUMMARY).ok().zip(Regex::new(COUNT).ok()));

/// Adds the counts in a summary line. A script may start several runners, and each prints its own summary.
pub(crate) fn add_line(counts: &mut TestCounts, line: &str) {
    let line = line.trim();
    let Some((_, count)) = PATTERNS.as_ref().filter(|(summary, _)| summary.is_match(line)) else { return };
    let (mut specs, mut found) = (0, TestCounts::default());
    for pair in count.captures_iter(line.trim_start_matches("Tests")) {
        let either = |one, other| pair.name(one).or(pair.name(other)).map_or("", |part| part.as_str());
        let number = either("before", "after").parse::<u32>().unwrap_or(0) as usize;
        match either("noun", "name") {
            "pass" | "passing" | "passed" => found.passed += number,
            "fail" | "failing" | "failed" | "failure" | "failures" | "cancelled" => found.failed += number,
            "skip" | "skipped" | "pending" | "todo" => found.skipped += number,
            "spec" | "specs" => specs = number,
            _ => {}
        }
    }
    counts.passed += found.passed + specs.saturating_sub(found.failed + found.skipped);
    counts.failed += found.failed;
    counts.skipped += found.skipped;
}

/// Finds a number of passed tests anywhere in a line, for a script that prints no known summary.
pub(crate) fn loose_count(line: &str) -> Option<usize> {
    let line = line.to_lowercase();
    let words =
        Vec::from_iter(line.split([' ', ',', ':']).filter(|word| !word.is_empty() && !word.starts_with("test")));
    let is_word = |word: &str| ["pass", "passing", "passed", "spec", "specs"].contains(&word);
    let numbers = words.windows(2).filter_map(|pair| match pair {
        [number, word] if is_word(word) => number.parse().ok(),
        [word, number] if is_word(word) => number.parse().ok(),
        _ => None,
    });
    numbers.max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_summary_gives_its_counts() {
        for printed in [
            "✔ 9 passing\nℹ tests 6\nℹ suites 1\nℹ pass 3\nℹ fail 1\nℹ cancelled 1\nℹ skipped 1\nℹ todo 0",
            "# Subtest: pass 9\n# pass 1\n# fail 2\n# skipped 1\n# pass  2",
            "# { total: 6, pass: 3, fail: 2, skip: 1 }",
            "    ✔ has 9 passing\n  3 passing (12ms)\n  1 pending\n  2 failing",
            "  3 tests passed\n  2 tests failed\n  1 test skipped",
            "Test Suites: 9 passed, 9 total\nTests:       2 failed, 1 skipped, 3 passed, 6 total",
            " Test Files  9 passed (9)\n      Tests  2 failed | 3 passed | 1 skipped (6)",
            "  2 failed\n  1 skipped\n  3 passed (1.2s)",
            "6 specs, 2 failures, 1 pending spec",
        ] {
            let mut counts = TestCounts::default();
            printed.lines().for_each(|line| add_line(&mut counts, line));
            assert_eq!(counts, TestCounts { passed: 3, failed: 2, skipped: 1 }, "{printed}");
        }
        assert_eq!(["a:test: # pass 3", "Passed: 3", "no pass"].map(loose_count), [Some(3), Some(3), None]);
    }
}
