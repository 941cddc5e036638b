//! Reads Python, Go and JS/TS as a sequence of tokens that reformatting does not change.

mod python;

use std::hash::{DefaultHasher, Hash, Hasher};

use testcraft_application::CodeToken;
use testcraft_domain::{Language, RepoPath};
use tree_sitter::Node;

use crate::{line, parse_file, text, walk};

/// Tokens that formatters add and remove freely. They are ignored, since each token's depth shows the grouping.
const PUNCTUATION: [&str; 7] = ["(", ")", ",", ";", "\n", "\0", "comment"];
const GROUPS: [&str; 4] = ["parenthesized_expression", "parenthesized_type", "formal_parameters", "required_parameter"];

pub(crate) fn code_tokens(path: &RepoPath, source: &str) -> Option<Vec<CodeToken>> {
    if Language::of(path) == Language::Python {
        return python::code_tokens(source);
    }
    let tree = parse_file(path, source).filter(|tree| !tree.root_node().has_error())?;
    // The nodes around the current one, each with the depth of its children.
    let (mut tokens, mut around) = (Vec::new(), Vec::<(Node, usize)>::new());
    walk(tree.root_node(), |node, level| {
        around.truncate(level);
        let (parent, depth) = around.last().map_or((node, 0), |outer| *outer);
        let (kind, is_group) = (node.kind(), level == 0 || GROUPS.contains(&node.kind()));
        if is_layout(node, parent) {
            return false;
        }
        around.push((node, depth + usize::from(!is_group)));
        let is_leaf = node.child_count() == 0 || kind == "string";
        if !is_group {
            let word = if is_leaf { spelling(node, parent, text(node, source)) } else { kind.to_owned() };
            let last = if is_leaf { node.end_position().row as u32 + 1 } else { line(node) };
            tokens.push(CodeToken { hash: hash_of((depth, is_leaf, word)), lines: line(node)..=last });
        }
        !is_leaf
    });
    Some(tokens)
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn is_layout(node: Node, parent: Node) -> bool {
    match node.kind() {
        // In `[, b]` a comma has a meaning.
        "," if matches!(parent.kind(), "array" | "array_pattern") => {
            node.prev_sibling().is_some_and(|before| before.is_named())
        }
        kind => PUNCTUATION.contains(&kind),
    }
}

fn spelling(leaf: Node, parent: Node, text: &str) -> String {
    match leaf.kind() {
        "string" => {
            let is_key = parent.kind() == "pair" && parent.child(0) == Some(leaf);
            let content =
                text.get(1..text.len().saturating_sub(1)).unwrap_or_default().replace("\\'", "'").replace("\\\"", "\"");
            if is_key { content } else { format!("\"{content}") }
        }
        "number" | "int_literal" | "float_literal" => text.to_lowercase(),
        "jsx_text" => Vec::from_iter(text.split_whitespace()).join(" "),
        _ => text.replace("\r\n", "\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(name: &str, one: &str, other: &str) -> bool {
        let hashes = |source| {
            let tokens = code_tokens(&RepoPath::new(name).unwrap(), source).unwrap();
            Vec::from_iter(tokens.into_iter().map(|token| token.hash))
        };
        hashes(one) == hashes(other)
    }

    #[test]
    fn reformatting_leaves_the_tokens() {
        for (name, one, other) in [
            (
                "a.py",
                "class A():\n  x=f('it\\'s',0XF)\n",
                "class A:\r\n    x = f(\r\n        \"it's\",  # why\r\n        0xf,\r\n    )\r\n",
            ),
            ("a.py", "x = a and \\\n  b\n", "x = (\n    a and b\n)\n"),
            ("a.ts", "const f = x => ({'a': 'b', c: [1]})\n", "const f = (x) => ({\n  a: \"b\",\n  c: [1,],\n});\n"),
            (
                "a.go",
                "package a\nfunc f(a int) int { g(a); return a+1 }\n",
                "package a\n\nfunc f(a int) int {\n\tg(a)\n\treturn a + 1\n}\n",
            ),
        ] {
            assert!(is_same(name, one, other), "{other}");
        }
    }

    #[test]
    fn layout_that_has_a_meaning_does_not() {
        for (name, one, other) in [
            ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
            ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
            ("a.py", "f(g(a), b)\n", "f(g(a, b))\n"),
            ("a.py", "x = (1,)\n", "x = (1)\n"),
            ("a.py", "x[1,]\n", "x[1]\n"),
            ("a.py", "x = 'a b'\n", "x = 'a  b'\n"),
            ("a.py", "x = f'{a}'\n", "x = '{a}'\n"),
            ("a.py", "x = f'a{b}'\n", "x = f'c{b}'\n"),
            ("a.py", "x = f'a' 'b'\n", "x = f'a' 'c'\n"),
            ("a.py", "x = b'a'\n", "x = b'b'\n"),
            ("a.js", "f(`a ${b}`);\n", "f(`a  ${b}`);\n"),
            ("a.js", "const [, b] = x;\n", "const [b] = x;\n"),
            ("a.js", "f('a');\n", "f(a);\n"),
            ("a.js", "function f() { return a; }\n", "function f() { return\na; }\n"),
            ("a.go", "package a\nvar x = \"a b\"\n", "package a\nvar x = \"a  b\"\n"),
        ] {
            assert!(!is_same(name, one, other), "{other}");
        }
    }
}
