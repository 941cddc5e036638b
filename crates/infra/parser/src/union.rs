//! Joins two forms of one fixture or helper class, of which each has the methods and patches that its own tests need.

use tree_sitter::Node;

use crate::{children, definition, parse, text};

/// `None` if they differ in anything else.
pub(crate) fn united(first: &str, second: &str) -> Option<String> {
    if first == second {
        return Some(first.to_owned());
    }
    let (one, other) = (parse(first)?, parse(second)?);
    of_nodes((one.root_node().named_child(0)?, first), (other.root_node().named_child(0)?, second))
}

/// A statement, and the source that it is part of.
type Part<'a> = (Node<'a>, &'a str);

fn of_nodes(first: Part, second: Part) -> Option<String> {
    if text(first.0, first.1) == text(second.0, second.1) {
        return Some(text(first.0, first.1).to_owned());
    }
    let ((head, ours), (other_head, theirs)) = (taken_apart(first)?, taken_apart(second)?);
    let fixed =
        |parts: &[Part]| Vec::from_iter(parts.iter().filter(|part| !is_optional(**part)).map(|part| key(*part)));
    if head != other_head || fixed(&ours) != fixed(&theirs) {
        return None;
    }
    let indent = " ".repeat(ours.first()?.0.start_position().column);
    let mut body = Vec::from_iter(ours.iter().map(|part| (*part, text(part.0, part.1).to_owned())));
    let mut next = 0;
    for part in theirs {
        match body.iter().position(|(known, _)| key(*known) == key(part)) {
            Some(at) => (body[at].1, next) = (of_nodes(body[at].0, part)?, next.max(at + 1)),
            None => {
                body.insert(next, (part, text(part.0, part.1).to_owned()));
                next += 1;
            }
        }
    }
    let mut out = head.to_owned();
    for (index, (part, source)) in body.iter().enumerate() {
        let stands_apart = |part: Part| is_definition(part) || text(part.0, part.1).starts_with("\"\"\"");
        let has_gap = index > 0 && (is_definition(*part) || stands_apart(body[index - 1].0));
        out += &format!("\n{}{indent}{source}", if has_gap { "\n" } else { "" });
    }
    Some(out)
}

/// A definition's head with its decorators, and the statements of its body.
fn taken_apart((node, source): Part<'_>) -> Option<(&str, Vec<Part<'_>>)> {
    let body = definition(node).child_by_field_name("body").filter(|_| is_definition((node, source)))?;
    let head = source.get(node.start_byte()..body.start_byte())?.trim_end();
    Some((head, children(body).into_iter().map(|statement| (statement, source)).collect()))
}

fn is_definition((node, _): Part) -> bool {
    matches!(definition(node).kind(), "function_definition" | "class_definition")
}

fn is_optional(part: Part) -> bool {
    is_definition(part) || text(part.0, part.1).starts_with("monkeypatch.")
}

/// What two statements have in common if they are to be one: a definition's name, or the target of a patch.
fn key(part @ (node, source): Part) -> String {
    let whole = text(node, source);
    match definition(node).child_by_field_name("name").filter(|_| is_definition(part)) {
        Some(name) => text(name, source).to_owned(),
        None if is_optional(part) => whole.split(',').next().unwrap_or(whole).split_whitespace().collect(),
        None => whole.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_and_patches_add_up() {
        let form = |method: &str, target: &str| {
            format!(
                "def clock():\n    class Frozen:\n        def {method}(self):\n            return 1\n\n    monkeypatch.setattr({target}, Frozen)\n    return 3"
            )
        };
        let expected = "def clock():\n    class Frozen:\n        def today(self):\n            return 1\n\n        def now(self):\n            return 1\n\n    \
                        monkeypatch.setattr(b, Frozen)\n    monkeypatch.setattr(a, Frozen)\n    return 3";
        assert_eq!(united(&form("now", "a"), &form("today", "b")).unwrap(), expected);
    }

    #[test]
    fn other_differences_do_not() {
        assert_eq!(united("def size():\n    return 3", "def size():\n    return 4"), None);
        let patch = |value: u8| format!("def size():\n    monkeypatch.setattr(a, {value})");
        assert_eq!(united(&patch(3), &patch(4)), None);
    }
}
