//! Finds the bracketed lists in a line, so that the shared layout algorithm can break a line that is too long.

use std::ops::Range;

use testcraft_render::layout::{Commas, Doc, List, Style};
use tree_sitter::Node;

use super::{Syntax, children};
use crate::dialect::Dialect;
use crate::text::indentation;

/// A pair of brackets and the separators of the items between them, as byte offsets.
struct Brackets {
    /// The kind of syntax node that they belong to.
    kind: String,
    open: usize,
    separators: Vec<usize>,
    close: usize,
}

/// The code with its long lines broken inside their brackets.
pub(crate) fn wrapped(code: &str, dialect: &Dialect) -> String {
    wrapped_where(code, dialect, |_| true)
}

/// As [`wrapped`], but only for the lines whose number, from 0, `may_break` accepts.
pub(crate) fn wrapped_where(code: &str, dialect: &Dialect, may_break: impl Fn(usize) -> bool) -> String {
    let style = Style { width: dialect.width, indent: &dialect.unit };
    let (mut brackets, mut start) = (None, 0);
    let wrap = |(number, line): (usize, &str)| {
        let (margin, range) = (indentation(line), start..start + line.len());
        start = range.end + 1;
        if line.len() <= dialect.width || !may_break(number) {
            return line.to_owned();
        }
        let brackets = brackets.get_or_insert_with(|| Syntax::parse(code, dialect.is_python).brackets());
        style.lines_after(&document(code, range, brackets, dialect.is_python), margin).trim_end().to_owned()
    };
    code.split('\n').enumerate().map(wrap).collect::<Vec<_>>().join("\n")
}

impl Syntax<'_> {
    /// The first line, from `line` on, that closes all the brackets opened since `line`. Both are from 1.
    pub(crate) fn last_line(&self, line: u32) -> u32 {
        let mut last = line as usize;
        for (open, close) in self.pairs(|_| true) {
            if (line as usize..=last).contains(&(open.start_position().row + 1)) {
                last = last.max(close.start_position().row + 1);
            }
        }
        last as u32
    }

    /// No line is broken in a string, in JSX or in a function's return type.
    fn brackets(&self) -> Vec<Brackets> {
        let enters = |node: Node| {
            let is_return_type =
                node.parent().and_then(|function| function.child_by_field_name("return_type")) == Some(node);
            !is_return_type && !matches!(node.kind(), "string" | "template_string") && !node.kind().starts_with("jsx_")
        };
        let brackets = |(open, close): (Node, Node)| {
            let list = open.parent()?;
            let separator = |child: Node| match child.kind() {
                "," => Some(child.start_byte()),
                // A comprehension breaks at the space before each clause.
                "for_in_clause" | "if_clause" => self.source[..child.start_byte()].strip_suffix(' ').map(str::len),
                _ => None,
            };
            let separators = children(list).filter_map(separator).collect();
            let kind = if list.has_error() { "ERROR" } else { list.kind() }.to_owned();
            Some(Brackets { kind, open: open.start_byte(), separators, close: close.start_byte() })
        };
        self.pairs(enters).into_iter().filter_map(brackets).collect()
    }

    /// Each opening bracket with its closing one, in the order of the source.
    fn pairs(&self, enters: impl Fn(Node) -> bool) -> Vec<(Node<'_>, Node<'_>)> {
        let openings = self.nodes(enters).into_iter().filter(|node| matches!(node.kind(), "(" | "[" | "{"));
        let is_closing = |node: &Node| matches!(node.kind(), ")" | "]" | "}") && !node.is_missing();
        openings
            .filter_map(|open| Some((open, std::iter::successors(Some(open), Node::next_sibling).find(is_closing)?)))
            .collect()
    }
}

/// The text in `range`, without the spaces around it. What follows a bracket that stays open is not broken.
fn document(code: &str, range: Range<usize>, all: &[Brackets], is_python: bool) -> Doc {
    let (mut parts, mut next) = (Vec::new(), range.end - code[range.clone()].trim_start().len());
    for brackets in all.iter().filter(|brackets| range.contains(&brackets.open)) {
        let (kind, open, separators, close) =
            (brackets.kind.as_str(), brackets.open, &brackets.separators, brackets.close);
        if close >= range.end {
            break;
        }
        let Some(comma_style) = comma_style(kind).filter(|_| open >= next) else { continue };
        let bounds: Vec<usize> = [open].iter().chain(separators).chain([&close]).copied().collect();
        let items =
            bounds.windows(2).map(|pair| pair[0] + 1..pair[1]).filter(|item| !code[item.clone()].trim().is_empty());
        let items: Vec<Doc> = items.map(|item| document(code, item, all, is_python)).collect();
        let is_literal = matches!(kind, "list" | "set" | "dictionary" | "tuple");
        let ends_in_a_comma = !separators.is_empty() && items.len() == separators.len();
        let list = List::new(&code[open..=open], items, &code[close..=close]);
        let list = list.commas(if ends_in_a_comma { Commas::Always } else { comma_style });
        let list = match is_python {
            true if !is_literal => list.packed(),
            false if code[open + 1..].starts_with(' ') => list.padded(),
            false if kind == "arguments" && code[..close].ends_with('}') => list.hug_last(),
            _ => list,
        };
        parts.extend([Doc::text(&code[next..open]), list.into()]);
        next = close + 1;
    }
    Doc::concat(parts.into_iter().chain([Doc::text(code[next..range.end].trim_end())]))
}

/// Where a list of this kind has commas once it is broken, or `None` if it is never broken.
fn comma_style(kind: &str) -> Option<Commas> {
    match kind {
        "argument_list" | "parameters" | "list" | "set" | "dictionary" | "tuple" | "subscript" | "type_parameter"
        | "arguments" | "formal_parameters" | "array" | "object" | "array_pattern" | "object_pattern"
        | "named_imports" => Some(Commas::Trailing),
        "parenthesized_expression" | "generator_expression" | "list_comprehension" | "dictionary_comprehension" => {
            Some(Commas::Never)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use testcraft_domain::RepoPath;

    use super::*;

    #[test]
    fn a_long_line_is_broken_only_at_the_commas_of_a_list() {
        let python = Dialect { width: 24, ..Dialect::python(RepoPath::root()) };
        let script = Dialect { is_python: false, unit: "  ".into(), ..python.clone() };
        for (dialect, line, expected) in [
            (
                &python,
                "total = add(\"a, (b\", [1, 2], third)",
                "total = add(\n    \"a, (b\",\n    [1, 2],\n    third,\n)",
            ),
            (
                &python,
                "def run(first, other) -> list[Longer]: ...",
                "def run(\n    first, other\n) -> list[Longer]: ...",
            ),
            (&python, "keys = [key for key, value in pairs]", "keys = [\n    key\n    for key, value in pairs\n]"),
            (&script, "send(url, { a: as<B, C>(d), e: 1 });", "send(url, {\n  a: as<B, C>(d),\n  e: 1,\n});"),
        ] {
            assert_eq!(wrapped(line, dialect), expected);
        }
    }

    #[test]
    fn a_statement_ends_where_its_brackets_close() {
        let code = Syntax::parse("a()\nb(\n  ')',\n).c(\n  /[(]/,\n)\nd()\n", false);
        assert_eq!([1, 2, 7].map(|line| code.last_line(line)), [1, 6, 7]);
    }
}
