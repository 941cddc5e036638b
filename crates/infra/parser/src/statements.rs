//! Which lines make up each statement, as coverage.py counts them. A change may touch hundreds of files, and only
//! brackets, quotes and line ends matter here, so no tree is built.

use std::ops::RangeInclusive;

/// Clauses that run no code of their own.
const CLAUSES: [&str; 2] = ["else", "finally"];

pub(crate) fn lines(source: &str) -> Vec<RangeInclusive<u32>> {
    let (bytes, mut found) = (source.as_bytes(), Vec::new());
    let (mut at, mut line, mut depth) = (0, 1, 0_usize);
    // The current statement's first line, and its text without strings, comments and spaces.
    let (mut first, mut code) = (None, Vec::new());
    while at <= bytes.len() {
        let (rest, mut length) = (&bytes[at..], 1);
        match rest.first().copied().unwrap_or(b'\n') {
            b'\n' if depth == 0 || rest.is_empty() => {
                let is_clause = CLAUSES.iter().any(|word| code.strip_suffix(b":") == Some(word.as_bytes()));
                let is_docstring = matches!(&code.to_ascii_lowercase()[..], b"\"" | b"r\"" | b"u\"");
                found.extend(first.take().filter(|_| !is_clause && !is_docstring).map(|first| first..=line));
                code.clear();
            }
            b'#' => length = rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()),
            b'\\' => length = rest.iter().take(3).position(|byte| *byte == b'\n').map_or(1, |end| end + 1),
            byte if byte.is_ascii_whitespace() => {}
            byte => {
                match byte {
                    b'"' | b'\'' => length = string_length(rest),
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                first.get_or_insert(line);
                code.push(if byte == b'\'' { b'"' } else { byte });
            }
        }
        line += rest.iter().take(length).filter(|byte| **byte == b'\n').count() as u32;
        at += length;
    }
    found
}

/// Returns the length of the string literal that starts `text`. An unclosed one ends with its line, or with the text.
fn string_length(text: &[u8]) -> usize {
    let quotes = if text.starts_with(&[text[0]; 3]) { &text[..3] } else { &text[..1] };
    let mut at = quotes.len();
    while at < text.len() && (quotes.len() == 3 || text[at] != b'\n') {
        if text[at..].starts_with(quotes) {
            return at + quotes.len();
        }
        at += if text[at..].starts_with(b"\\\r") { 3 } else { 1 + usize::from(text[at] == b'\\') };
    }
    at.min(text.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_statement_has_its_continuation_lines_and_not_its_block() {
        let source = "def f(a,\n      b):\n    'Doc.'\n    if a:\n        # why\n        return [\n            b]\n    else:\n        pass\n";
        assert_eq!(super::lines(source), [1..=2, 4..=4, 6..=7, 9..=9]);
    }

    #[test]
    fn brackets_and_hashes_in_strings_are_text() {
        let source = "a = '(#' + \\\r\n  \"\\\"\"\r\nb = '''\r\n)\r\n'''  # (\r\nc = 1";
        assert_eq!(super::lines(source), [1..=2, 3..=5, 6..=6]);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn statements_follow_each_other_in_any_text(source in r#"[aé(){}'"\\# \r\n]{0,60}"#) {
            let lines = super::lines(&source);
            proptest::prop_assert!(lines.windows(2).all(|pair| pair[0].end() < pair[1].start()));
        }
    }
}
