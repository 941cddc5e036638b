//! A digest of Python source that reformatting does not change.

use std::collections::BTreeSet;

use crate::{from_import, parse, text, walk};

/// Tokens that formatters add and remove freely.
const LAYOUT: [&str; 5] = ["(", ")", ",", "line_continuation", "parenthesized_expression"];

pub(crate) fn syntax_digest(source: &str) -> String {
    let (mut tokens, mut imports) = (String::new(), BTreeSet::new());
    let Some(tree) = parse(source) else { return testcraft_domain::digest(&[source.as_bytes()]) };
    walk(tree.root_node(), |node, _| {
        let written = text(node, source);
        match (node.kind(), from_import(node, source)) {
            (_, Some((module, names))) => imports.extend(names.into_iter().map(|name| format!("{module} {name}"))),
            ("import_statement", _) => _ = imports.insert(written.to_owned()),
            // Quotes are left out, so that changing their style or splitting a literal makes no difference.
            ("string_content", _) => tokens += &written.replace("\\'", "'").replace("\\\"", "\"").replace("\r\n", "\n"),
            ("string_start", _) => tokens += &written.trim_end_matches(['"', '\'']).to_lowercase(),
            ("comment", _) => tokens.extend([written.trim_start_matches('#').trim(), "\n"]),
            ("string" | "concatenated_string", _) => {
                tokens +=
                    if node.parent().is_some_and(|outer| outer.kind() == "concatenated_string") { "" } else { "\"" };
                return true;
            }
            ("string_end", _) => {}
            (kind, _) if LAYOUT.contains(&kind) => return true,
            (kind, _) => {
                tokens.extend([if node.child_count() == 0 { written } else { kind }, "\0"]);
                if kind == "block" {
                    tokens += &node.named_child_count().to_string();
                }
                return true;
            }
        }
        false
    });
    testcraft_domain::digest(&[tokens.as_bytes(), Vec::from_iter(imports).join("\n").as_bytes()])
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGINAL: &str = "import pytest\nfrom a import b, c\n\n\ndef test_b():\n    with c():\n        b()\n    assert b(\"it's\", [1, 2]) == 3\n";

    #[test]
    fn reformatting_is_no_edit() {
        let reformatted = "from a import (\r\n  c,\r\n  b,\r\n)\r\nimport pytest\r\ndef test_b():\r\n\twith c():\r\n\t\tb()\r\n\r\n\
                           \tassert (\r\n\t\tb('it\\'s', [1,2,],) == 3\r\n\t)\r\n";
        assert_eq!(syntax_digest(reformatted), syntax_digest(ORIGINAL));
    }

    #[test]
    fn any_change_of_meaning_or_a_comment_is_an_edit() {
        for (old, new) in [
            ("== 3", "== 4"),
            ("\"it's\"", "\"it\", \"'s\""),
            ("b()", "b(\"\")"),
            ("it's", "it 's"),
            ("[1, 2]", "(1, 2)"),
            ("    assert", "        assert"),
            ("== 3", "== 3  # sure"),
            ("b, c", "b, c, d"),
        ] {
            assert_ne!(syntax_digest(&ORIGINAL.replace(old, new)), syntax_digest(ORIGINAL), "{new}");
        }
    }
}
