//! Which lines make up each statement, as coverage.py counts them.

use std::ops::RangeInclusive;

use crate::{children, parse, walk};

pub(crate) fn lines(source: &str) -> Vec<RangeInclusive<u32>> {
    let (Some(tree), mut found) = (parse(source), Vec::new()) else { return Vec::new() };
    walk(tree.root_node(), |node, _| {
        let (kind, line) = (node.kind(), |row: usize| row as u32 + 1);
        let is_statement = kind.ends_with("_statement")
            || matches!(kind, "function_definition" | "class_definition" | "decorator")
            || matches!(kind, "elif_clause" | "except_clause" | "case_clause");
        if !is_statement {
            return true;
        }
        let parts = children(node);
        let is_docstring = kind == "expression_statement" && parts.iter().all(|part| part.kind() == "string");
        let block = parts.iter().find(|part| part.kind() == "block");
        let colon = block.and_then(|block| {
            std::iter::successors(block.prev_sibling(), |own| own.prev_sibling()).find(|own| own.kind() == ":")
        });
        if !is_docstring {
            found.push(line(node.start_position().row)..=line(colon.unwrap_or(node).end_position().row));
        }
        block.is_some()
    });
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_statement_has_its_continuation_lines_and_not_its_block() {
        let source = "def f(a,\n      b):\n    'Doc.'\n    if a:\n        # why\n        return [\n            b]\n    else:\n        pass\n";
        assert_eq!(super::lines(source), [1..=2, 4..=4, 6..=7, 9..=9]);
    }
}
