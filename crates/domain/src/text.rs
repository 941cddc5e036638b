//! The one place where the bytes of a file or a stream become text.
//!
//! Everything is read as UTF-8, and nothing is guessed. The only hint that counts is a Python file's `coding:` line.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// The byte order mark, with which some editors start a file.
pub const BOM: &str = "\u{feff}";

/// PEP 263: a comment on the first line, or on the second if the first holds no code.
#[allow(clippy::unwrap_used, reason = "the pattern is a constant, and the tests compile it")]
static CODING_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\A(?:[ \t\f]*(?:#.*|\r)?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)").unwrap());

/// Decodes text that is only read. The byte order mark is dropped, and invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    decode_as(UTF_8, bytes)
}

/// Like [`decode`], but in the encoding that the Python source declares, if that is a known one.
pub fn decode_python(bytes: &[u8]) -> String {
    decode_as(declared_encoding(bytes).unwrap_or(UTF_8), bytes)
}

/// Like [`decode`], but keeps a byte order mark. Use it for a program's output, and for text that is copied.
pub fn decode_verbatim(bytes: &[u8]) -> String {
    UTF_8.decode_without_bom_handling(bytes).0.into_owned()
}

/// Decodes a file that may be written back, so not a byte may change. Returns `None` unless it is valid UTF-8.
pub fn decode_exact(bytes: Vec<u8>) -> Option<String> {
    String::from_utf8(bytes).ok()
}

/// Drops the byte order mark from text that was decoded with it.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

/// Drops the byte order mark and turns CRLF into LF, so that it does not matter which editor saved the text.
pub fn normalized(text: &str) -> String {
    without_bom(text).replace("\r\n", "\n")
}

/// A Markdown code block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn decode_as(encoding: &'static Encoding, bytes: &[u8]) -> String {
    encoding.decode_with_bom_removal(bytes).0.into_owned()
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let name = decode(&CODING_LINE.captures(bytes)?[1]);
    // Python ignores the punctuation in a name such as `latin-1` or `euc_jp`, but the web's labels do not.
    let labels = [name.replace('_', "-"), name.replace(['_', '-'], "")];
    let encoding = labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))?;
    encoding.is_ascii_compatible().then_some(encoding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_is_copied_keeps_its_byte_order_mark() {
        let saved = "\u{feff}é\r\n";
        assert_eq!([decode(saved.as_bytes()), decode_python(saved.as_bytes())], ["é\r\n"; 2]);
        assert_eq!([decode_verbatim(saved.as_bytes()), decode_exact(saved.into()).unwrap()], [saved; 2]);
        assert_eq!(normalized(saved), "é\n");
    }

    #[test]
    fn invalid_bytes_are_replaced_unless_the_file_may_be_written_back() {
        assert_eq!(decode(b"caf\xe9"), "caf\u{fffd}");
        assert_eq!(decode_exact(b"caf\xe9".into()), None);
    }

    #[test]
    fn a_coding_line_counts_where_python_would_obey_it() {
        for (start, last_letter) in [
            ("# -*- coding: latin-1 -*-\n", 'é'),
            ("#!/usr/bin/python\r\n# vim: set fileencoding=iso_8859_5 :\r\n", 'щ'),
            ("\n# coding=cp1251\n", 'й'),
            ("x = 1\n# coding: latin-1\n", '\u{fffd}'),
            ("#\n#\n# coding: latin-1\n", '\u{fffd}'),
            ("# coding: utf-16\n", '\u{fffd}'),
            ("# coding: no-such\n", '\u{fffd}'),
        ] {
            assert_eq!(decode_python(&[start.as_bytes(), b"\xe9"].concat()), format!("{start}{last_letter}"));
        }
    }
}
