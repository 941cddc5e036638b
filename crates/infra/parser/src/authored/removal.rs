//! Takes tests out of a file, and leaves the rest of it as its author wrote it.

use std::collections::BTreeSet;

use super::tests_of::{tests_of, without};
use super::{is_root, needed};
use crate::blocks::{Block, blocks};
use crate::python::Binding;
use crate::{imports, with_line_ends_of};

/// Removes these tests, with the classes, helpers and imports that only they needed.
pub fn without_tests(source: &str, functions: &[&str]) -> String {
    let text = source.replace("\r\n", "\n");
    let keys = tests_of(&text).into_iter().filter(|test| functions.contains(&&*test.draft.function));
    let shorter = without(&text, &keys.map(|test| test.draft.key).collect());
    with_line_ends_of(source, without_unused(&text, &shorter))
}

/// `shorter` without the helpers and imports that only what it lacks of `whole` needed.
pub(crate) fn without_unused(whole: &str, shorter: &str) -> String {
    let (before, after) = (blocks(whole), blocks(shorter));
    let in_use = |all: &[Block]| -> BTreeSet<String> {
        let roots = all.iter().filter(|block| is_root(block, "")).filter_map(Block::name);
        needed(all, "").into_iter().chain(roots).map(str::to_owned).collect()
    };
    let unused = &in_use(&before) - &in_use(&after);
    let (mut result, mut space) = (String::new(), 0);
    for block in &after {
        let bindings: Vec<Binding> =
            block.bindings.iter().filter(|binding| !unused.contains(binding.local())).cloned().collect();
        // A trailing comment on the previous line stays with that line.
        let (remark, gap) = block.gap.split_at(block.gap.find('\n').filter(|_| !result.is_empty()).unwrap_or(0));
        let comments = gap.trim_start_matches('\n');
        result += remark;
        space = space.max(gap.len() - comments.len());
        let source = match block.name() {
            Some(name) if unused.contains(name) => continue,
            _ if bindings.len() == block.bindings.len() => block.source.clone(),
            _ if bindings.is_empty() => continue,
            _ => imports::written(&bindings, &[], None).trim().to_owned(),
        };
        result += &format!("{}{comments}{source}", "\n".repeat(if result.is_empty() { 0 } else { space }));
        space = 0;
    }
    let end = after.last().and_then(|last| shorter.rsplit_once(&last.source)).map_or("", |(_, end)| end);
    result + end.trim_end() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#""""Tests."""

import json  # noqa: F401
from decimal import Decimal

import pytest

from shop import Cart, total


@pytest.fixture
def cart():
    return Cart()


# The usual case.
def test_total():
    assert total([Decimal(1)]) == 1


class TestCart:
    def test_empty(self, cart):
        with pytest.raises(ValueError):
            cart.pay()
"#;

    #[test]
    fn what_only_the_test_needed_goes_with_it() {
        let expected = "\"\"\"Tests.\"\"\"\n\nimport json  # noqa: F401\nfrom decimal import Decimal\n\n\
                        from shop import total\n\n\n# The usual case.\ndef test_total():\n    assert total([Decimal(1)]) == 1\n";
        assert_eq!(without_tests(FILE, &["TestCart::test_empty"]), expected);
        assert_eq!(
            without_tests(&FILE.replace('\n', "\r\n"), &["TestCart::test_empty"]),
            expected.replace('\n', "\r\n")
        );
    }

    #[test]
    fn the_rest_stays_as_it_was_written() {
        assert_eq!(without_tests(FILE, &[]), FILE);
        let expected = FILE
            .replace("from decimal import Decimal\n", "")
            .replace("Cart, total", "Cart")
            .replace("# The usual case.\ndef test_total():\n    assert total([Decimal(1)]) == 1\n\n\n", "");
        assert_eq!(without_tests(FILE, &["test_total"]), expected);
    }
}
