//! Source text to facts and edits. It tolerates broken files, and so never says whether one is valid.

mod authored;
mod blocks;
mod code_tokens;
mod declarations;
mod digest;
mod facts;
mod highlight;
mod imports;
mod lower;
mod merge;
mod names;
mod outline;
mod packaging;
mod statements;
mod uncovered;

use std::ops::Range;

use testcraft_application::{Adopted, CodeToken, Declarations, Facts, Outline, Parser, Surroundings};
use testcraft_domain::{FileTally, ModuleError, RepoPath};
use tree_sitter::{Language, Node, Tree};

pub use self::highlight::{Token, tokens};

pub struct TreeSitter;

impl Parser for TreeSitter {
    fn outline(&self, source: &[u8]) -> Result<Outline, ModuleError> {
        outline::outline(source)
    }

    fn facts(&self, source: &str) -> Facts {
        facts::facts(source)
    }

    fn statement_lines(&self, source: &str) -> Vec<std::ops::RangeInclusive<u32>> {
        statements::lines(source)
    }

    fn skim_imports(&self, source: &str) -> Vec<String> {
        imports::skim(source)
    }

    fn adopt(&self, code: &str, surroundings: &Surroundings) -> Adopted {
        authored::adopt(code, surroundings)
    }

    fn excerpt(&self, source: &str, function: &str, row: usize, packages: &[String]) -> Option<String> {
        authored::excerpt(source, function, row, packages)
    }

    fn without_tests(&self, source: &str, functions: &[&str]) -> String {
        authored::without_tests(source, functions)
    }

    fn arrange_imports(&self, source: &str, packages: &[String], first: Option<&str>) -> String {
        imports::arrange(source, packages, first)
    }

    fn syntax_digest(&self, source: &str) -> String {
        digest::syntax_digest(source)
    }

    fn merge(&self, existing: &str, addition: &str) -> String {
        merge::merge(existing, addition)
    }

    fn import_roots(&self, file_name: &str, source: &[u8]) -> Vec<String> {
        packaging::import_roots(file_name, &testcraft_domain::text::decode(source))
    }

    fn declarations(&self, file_name: &str, source: &str) -> Declarations {
        declarations::declarations(file_name, source)
    }

    fn code_tokens(&self, path: &RepoPath, source: &str) -> Option<Vec<CodeToken>> {
        code_tokens::code_tokens(path, source)
    }

    fn uncovered(&self, path: &RepoPath, source: &str) -> FileTally {
        uncovered::uncovered(path, source)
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

/// Go or JS/TS, by the grammar that the file's name calls for.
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

/// The function or class under a statement's decorators; any other node is its own.
fn definition(node: Node) -> Node {
    node.child_by_field_name("definition").unwrap_or(node)
}

/// The source with each range replaced. Of ranges that overlap, the first counts.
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
