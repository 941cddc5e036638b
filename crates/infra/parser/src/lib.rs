//! Reads facts from source text, and edits it. It tolerates broken files, and so never says whether one is valid.

mod authored;
mod blocks;
mod code_tokens;
mod declarations;
mod digest;
mod fact_reader;
mod facts;
mod highlight;
mod imports;
mod lower;
mod merge;
mod names;
mod outline;
mod packaging;
mod shape;
mod sharing;
mod statements;
mod uncovered;
mod union;

pub mod project;
pub mod python;

use std::ops::{Range, RangeInclusive};

use testcraft_application::{CodeToken, Error, Parser, Ports, ProjectIndex, TestSpan};
use testcraft_domain::{Language as SourceLanguage, Marker, RepoPath};
use testcraft_polyglot::{Dialect, TestFile};
use tree_sitter::{Language, Node, Tree};

pub use self::highlight::{Token, tokens};
pub use self::uncovered::uncovered;

/// The parser for every supported language.
pub struct TreeSitter;

impl Parser for TreeSitter {
    fn index(&self, ports: &Ports) -> Result<ProjectIndex, Error> {
        project::index(ports)
    }

    fn tests_in(&self, path: &RepoPath, source: &str) -> Vec<TestSpan> {
        let Some(dialect) = Dialect::of(path) else { return python::tests_in(source) };
        let file = TestFile::foreign(dialect, source);
        let units = file.units.iter().enumerate();
        units.map(|(at, unit)| TestSpan { name: unit.name.clone(), lines: file.lines_of(at) }).collect()
    }

    fn syntax_digest(&self, path: &RepoPath, source: &str) -> String {
        match Dialect::of(path) {
            Some(dialect) => testcraft_polyglot::syntax_digest(dialect, source),
            None => digest::syntax_digest(source),
        }
    }

    fn with_marker(&self, path: &RepoPath, marker: &Marker, body: &str) -> String {
        if Dialect::of(path).is_some() { marker.stamp_with_slashes(body) } else { marker.stamp(body) }
    }

    fn statement_lines(&self, path: &RepoPath, source: &str) -> Vec<RangeInclusive<u32>> {
        if SourceLanguage::of(path) == SourceLanguage::Python { statements::lines(source) } else { Vec::new() }
    }

    fn code_tokens(&self, path: &RepoPath, source: &str) -> Option<Vec<CodeToken>> {
        code_tokens::code_tokens(path, source)
    }

    fn for_map(&self) -> &dyn testcraft_map::Reader {
        &lower::Lowerings
    }
}

fn with_line_ends_of(original: &str, text: String) -> String {
    if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}

fn parse(source: &str) -> Option<Tree> {
    parse_as(&tree_sitter_python::LANGUAGE.into(), source)
}

/// Parses Go or JS/TS, with the grammar for the file's extension.
fn parse_file(path: &RepoPath, source: &str) -> Option<Tree> {
    let language = match path.name().rsplit_once('.')?.1 {
        "go" => tree_sitter_go::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "js" | "jsx" | "mjs" | "cjs" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        _ => return None,
    };
    parse_as(&language.into(), source)
}

fn parse_as(language: &Language, source: &str) -> Option<Tree> {
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(language).ok()?;
    parser.parse(source, None)
}

fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn lines(node: Node) -> RangeInclusive<u32> {
    line(node)..=node.end_position().row as u32 + 1
}

/// Returns the function or class under a statement's decorators, or the node itself if it has none.
fn definition(node: Node) -> Node {
    node.child_by_field_name("definition").unwrap_or(node)
}

/// Returns the source with each range replaced. If ranges overlap, the first wins.
fn replaced(source: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut end) = (String::new(), 0);
    for (range, text) in edits {
        if let Some(kept) = source.get(end..range.start) {
            result.extend([kept, &text]);
            end = range.end;
        }
    }
    result + source.get(end..).unwrap_or_default()
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// Visits each node with its depth, without recursion. `visit` says whether to go on into the node.
fn walk<'a>(root: Node<'a>, mut visit: impl FnMut(Node<'a>, usize) -> bool) {
    let (mut cursor, mut depth) = (root.walk(), 0);
    loop {
        if visit(cursor.node(), depth) && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            depth -= 1;
        }
    }
}

/// The module of a `from` import, and each name as written, alias included.
fn from_import<'a>(node: Node, source: &'a str) -> Option<(&'a str, Vec<&'a str>)> {
    let module = node.child_by_field_name("module_name").filter(|_| node.kind() == "import_from_statement")?;
    let names = node.children_by_field_name("name", &mut node.walk()).map(|name| text(name, source)).collect();
    Some((text(module, source), names))
}
