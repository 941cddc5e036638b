//! Reads a Python file's definitions, with their signatures, docstrings and the names that they use.

use std::collections::BTreeSet;

use testcraft_domain::DefinitionKind;
use tree_sitter::Node;

use crate::blocks::assigned;
use crate::outline::{DEEPEST_TREE, LARGEST_SOURCE, holds_definitions};
use crate::python::{Facts, Statement, Symbol};
use crate::{children, definition, imports, lines, names, parse, text, walk};

const CHANGING_METHODS: [&str; 12] = [
    "append",
    "extend",
    "insert",
    "remove",
    "pop",
    "popitem",
    "clear",
    "add",
    "discard",
    "update",
    "setdefault",
    "sort",
];
const LONGEST_SIGNATURE: usize = 300;

pub fn facts(source: &str) -> Facts {
    let (source, mut facts) = (source.replace("\r\n", "\n"), Facts::default());
    let Some(tree) = (source.len() <= LARGEST_SOURCE).then(|| parse(&source)).flatten() else { return facts };
    walk(tree.root_node(), |node, _| {
        facts.bindings.extend(imports::bindings(node, &source));
        node.kind() == "module" || holds_definitions(node) && node.kind() != "expression_statement"
    });
    facts.docstring = docstring(tree.root_node(), &source);
    note_symbols(tree.root_node(), "", &source, 0, &mut facts.symbols);
    facts
}

fn note_symbols(node: Node, owner: &str, source: &str, depth: usize, found: &mut Vec<Symbol>) {
    for whole in children(node).into_iter().filter(|_| depth < DEEPEST_TREE) {
        let declared = definition(whole);
        let is_definition = declared.kind().ends_with("_definition");
        if let Some(name) = declared.child_by_field_name("name").filter(|_| is_definition).or_else(|| assigned(whole)) {
            let name = format!("{owner}{}", text(name, source));
            found.push(symbol(whole, name.clone(), source));
            if let Some(body) = declared.child_by_field_name("body").filter(|_| declared.kind() == "class_definition") {
                note_symbols(body, &format!("{name}."), source, depth + 1, found);
            }
        } else if holds_definitions(whole) {
            note_symbols(whole, owner, source, depth + 1, found);
        }
    }
}

fn symbol(whole: Node, name: String, source: &str) -> Symbol {
    let declared = definition(whole);
    let field = |name: &str| declared.child_by_field_name(name);
    let decorators: Vec<String> = (children(whole).into_iter().filter(|child| child.kind() == "decorator"))
        .map(|decorator| text(decorator, source).trim_start_matches('@').to_owned())
        .collect();
    let parameters = field("parameters").map(children).unwrap_or_default();
    let annotations = parameters.iter().filter_map(|parameter| parameter.child_by_field_name("type"));
    let takes: Vec<String> = annotations.chain(field("superclasses")).flat_map(|node| words(node, source)).collect();
    let is_enum = takes.iter().any(|base| base.ends_with("Enum") || base.ends_with("Flag"));
    let is_fixture =
        decorators.iter().filter_map(|decorator| decorator.split('(').next()).any(|name| name.ends_with("fixture"));
    let kind = match declared.kind() {
        "class_definition" if is_enum => DefinitionKind::Enum,
        "class_definition" => DefinitionKind::Class,
        "function_definition" if is_fixture => DefinitionKind::Fixture,
        "function_definition" => DefinitionKind::Func,
        _ => DefinitionKind::Const,
    };
    let named = parameters.iter().filter_map(|parameter| names::variables(*parameter).into_iter().next());
    let is_function = declared.kind() == "function_definition";
    let body = field("body").filter(|_| is_function).map(children).unwrap_or_default();
    Symbol {
        name,
        kind,
        signature: signature(declared, source),
        doc: field("body").and_then(|body| docstring(body, source)),
        source: dedented(whole, source),
        lines: lines(whole),
        decorators,
        parameters: named.map(|name| text(name, source).to_owned()).filter(|n| n != "self" && n != "cls").collect(),
        takes,
        gives: field("return_type").map(|node| words(node, source)).unwrap_or_default(),
        uses: names::dotted(whole, source),
        writes: if is_function { writes(declared, source) } else { BTreeSet::new() },
        statements: body.into_iter().filter_map(|node| statement(node, source)).collect(),
    }
}

fn statement(node: Node, source: &str) -> Option<Statement> {
    let is_text = node.named_child_count() == 1 && node.named_child(0).is_some_and(|only| only.kind() == "string");
    if node.kind() == "comment" || (is_text && node.kind() == "expression_statement") {
        return None;
    }
    let (written, uses) = (dedented(node, source), names::dotted(node, source));
    let checks = |name: &String| name.split('.').any(|part| part.starts_with("assert") || part == "raises");
    let asserts = written.lines().any(|line| line.trim_start().starts_with("assert "));
    Some(Statement { lines: lines(node), is_assertion: asserts || uses.iter().any(checks), source: written, uses })
}

/// Returns a definition's header on one line, without the colon.
fn signature(node: Node, source: &str) -> String {
    let colon = node.children(&mut node.walk()).find(|child| child.kind() == ":").map(|colon| colon.start_byte());
    let header = source.get(node.start_byte()..colon.unwrap_or(node.end_byte())).unwrap_or_default();
    let code = header.lines().map(|line| line.split("  #").next().unwrap_or_default().trim());
    let flat = code.collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")").replace(" )", ")");
    flat.chars().take(LONGEST_SIGNATURE).collect()
}

fn docstring(body: Node, source: &str) -> Option<String> {
    let first = children(body).into_iter().find(|child| child.kind() != "comment")?;
    let string = first.named_child(0).filter(|_| first.kind() == "expression_statement")?;
    let content = children(string).into_iter().find(|part| part.kind() == "string_content")?;
    Some(unindent(text(content, source), first.start_position().column).trim().to_owned())
}

fn writes(function: Node, source: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    walk(function, |node, _| {
        let changed = match node.kind() {
            "assignment" | "augmented_assignment" | "delete_statement" => node.named_child(0),
            "call" => node.named_child(0).filter(|callee| {
                let (object, method) = text(*callee, source).rsplit_once('.').unwrap_or_default();
                object != "self" && CHANGING_METHODS.contains(&method)
            }),
            _ => None,
        };
        for name in changed.map(|target| names::dotted(target, source)).unwrap_or_default() {
            found.extend(name.strip_prefix("self.").and_then(|rest| rest.split('.').next()).map(str::to_owned));
        }
        true
    });
    found
}

/// Returns the dotted names in a node, including those in a quoted annotation.
fn words(node: Node, source: &str) -> Vec<String> {
    let parts = text(node, source).split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.'));
    parts.filter(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_')).map(str::to_owned).collect()
}

fn dedented(node: Node, source: &str) -> String {
    unindent(text(node, source), node.start_position().column)
}

/// Removes `columns` of indentation from each line but the first, which has none.
fn unindent(text: &str, columns: usize) -> String {
    let strip = |(index, line): (usize, &str)| {
        let indentation = line.len() - line.trim_start_matches([' ', '\t']).len();
        line[if index == 0 { 0 } else { indentation.min(columns) }..].to_owned()
    };
    text.split('\n').enumerate().map(strip).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "'''Carts.'''\nfrom . import money as m\nLIMIT: int = 3\n\nclass Cart(Base):\n\t@log\n\tdef add(\n\t\tself,\n\t\tline: 'Line',\n\t) -> m.Sum:\n\t\t'''Adds.\n\n\t\tIn place.'''\n\t\tself.lines.append(line)\n\t\tassert total(self.lines).net < LIMIT\n";

    #[test]
    fn a_method_is_described_however_the_file_is_saved() {
        for source in [SOURCE.to_owned(), SOURCE.replace('\n', "\r\n")] {
            let facts = facts(&source);
            let [limit, cart, add] = &facts.symbols[..] else { panic!("{facts:?}") };
            assert_eq!(facts.docstring.as_deref(), Some("Carts."));
            assert_eq!(facts.bindings[0].statement(), "from . import money as m");
            assert_eq!((limit.kind, cart.kind), (DefinitionKind::Const, DefinitionKind::Class));
            assert_eq!(add.signature, "def add(self, line: 'Line') -> m.Sum");
            assert_eq!(add.doc.as_deref(), Some("Adds.\n\nIn place."));
            assert!(add.source.starts_with("@log\ndef add(\n\tself,"));
            assert_eq!([&add.parameters, &add.takes, &add.gives], [&["line"], &["Line"], &["m.Sum"]]);
            assert!(
                add.uses.ends_with(&["self.lines.append", ".net", "total", "self.lines", "LIMIT"].map(String::from))
            );
            assert_eq!(Vec::from_iter(&add.writes), ["lines"]);
            assert_eq!(add.statements.iter().map(|s| s.is_assertion).collect::<Vec<_>>(), [false, true]);
        }
    }
}
