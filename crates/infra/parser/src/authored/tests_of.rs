//! Finds the tests of a file, down to the rows of their tables, and removes selected ones.

use std::collections::BTreeSet;
use std::ops::Range;

use testcraft_domain::DraftTest;
use tree_sitter::Node;

use crate::{children, definition, parse, replaced, text};

pub(super) struct Test {
    pub(super) draft: DraftTest,
    /// The function, with its decorators.
    pub(super) whole: Range<usize>,
    /// The range to delete with the function: its lines, and the comments above them.
    lines: Range<usize>,
    /// The range to delete with this row alone.
    row: Option<Range<usize>>,
    /// Where the body of its class starts, if the class holds nothing but tests.
    sole_content_of: Option<usize>,
}

/// Returns the file's tests, with keys that count up from 0.
pub(super) fn tests_of(source: &str) -> Vec<Test> {
    let (Some(tree), mut found) = (parse(source), Vec::new()) else { return Vec::new() };
    for whole in children(tree.root_node()) {
        let node = definition(whole);
        match (node.kind(), node.child_by_field_name("name"), node.child_by_field_name("body")) {
            ("class_definition", Some(name), Some(body)) => {
                let members: Vec<Node> = children(body).into_iter().filter(|node| node.kind() != "comment").collect();
                let start = members.iter().all(|member| is_test(*member, source)).then(|| body.start_byte());
                let owner = format!("{}::", text(name, source));
                members.into_iter().for_each(|member| note(member, &owner, start, source, &mut found));
            }
            _ => note(whole, "", None, source, &mut found),
        }
    }
    found
}

pub(super) fn without(source: &str, keys: &BTreeSet<usize>) -> String {
    let tests = tests_of(source);
    let stays = |is_meant: &dyn Fn(&Test) -> bool| tests.iter().any(|t| is_meant(t) && !keys.contains(&t.draft.key));
    let cuts = tests.iter().filter(|test| keys.contains(&test.draft.key)).map(|test| match &test.row {
        Some(row) if stays(&|other| other.whole == test.whole) => (row.clone(), String::new()),
        _ => {
            let is_first =
                test.sole_content_of.is_some_and(|body| body <= test.whole.start && body >= test.lines.start);
            let empties_class = is_first && !stays(&|other| other.sole_content_of == test.sole_content_of);
            (test.lines.clone(), if empties_class { "\n    pass".to_owned() } else { String::new() })
        }
    });
    replaced(source, cuts.collect())
}

fn is_test(whole: Node, source: &str) -> bool {
    let node = definition(whole);
    let decorators = source.get(whole.start_byte()..node.start_byte()).unwrap_or_default();
    let name = node.child_by_field_name("name").filter(|_| node.kind() == "function_definition");
    name.is_some_and(|name| text(name, source).starts_with("test"))
        && !decorators.replace("usefixtures", "").contains("fixture")
}

fn note(whole: Node, owner: &str, sole_content_of: Option<usize>, source: &str, found: &mut Vec<Test>) {
    let Some(name) = definition(whole).child_by_field_name("name").filter(|_| is_test(whole, source)) else { return };
    let mut first = whole;
    while let Some(comment) = first.prev_named_sibling().filter(|node| node.kind() == "comment") {
        first = comment;
    }
    let lines = source[..first.start_byte()].trim_end().len()..whole.end_byte();
    let rows = rows(whole, source).map_or(vec![None], |rows| rows.into_iter().enumerate().map(Some).collect());
    for row in rows {
        let (function, (index, row)) = (format!("{owner}{}", text(name, source)), row.unzip());
        let draft = DraftTest { key: found.len(), function, row: index };
        found.push(Test { draft, whole: whole.byte_range(), lines: lines.clone(), row, sole_content_of });
    }
}

/// Returns the ranges of the rows of a function's `parametrize` table, if it has exactly one, as a list literal and
/// with no further arguments. Each range runs from the end of the previous row through its own comma and comment.
fn rows(whole: Node, source: &str) -> Option<Vec<Range<usize>>> {
    let calls = children(whole).into_iter().filter(|node| node.kind() == "decorator").filter_map(|d| d.named_child(0));
    let is_table =
        |call: &Node| call.named_child(0).is_some_and(|callee| text(callee, source).ends_with("parametrize"));
    let [call] = calls.filter(is_table).collect::<Vec<_>>()[..] else { return None };
    let [_, table] = children(call.child_by_field_name("arguments")?)[..] else { return None };
    let rows: Vec<Node> = children(table).into_iter().filter(|row| row.kind() != "comment").collect();
    if table.kind() != "list" || rows.is_empty() || rows.iter().any(|row| row.kind() == "list_splat") {
        return None;
    }
    let mut start = table.start_byte() + 1;
    let spans = rows.into_iter().map(|row| {
        let mut last = row;
        let belongs = |next: &Node| {
            next.kind() == "," || (next.kind() == "comment" && next.start_position().row == row.end_position().row)
        };
        while let Some(next) = last.next_sibling().filter(belongs) {
            last = next;
        }
        std::mem::replace(&mut start, last.end_byte())..last.end_byte()
    });
    Some(spans.collect())
}
