//! Import statements: read from a tree, skimmed from text, and written in order.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::{import_from, is_standard_module};
use tree_sitter::Node;

use crate::blocks::blocks;
use crate::python::{Binding, head};
use crate::{children, line, text, with_line_ends_of};

/// What an import statement binds; nothing for any other node.
pub(crate) fn bindings(node: Node, source: &str) -> Vec<Binding> {
    let module = match node.kind() {
        "import_statement" => None,
        "future_import_statement" => Some("__future__"),
        "import_from_statement" => node.child_by_field_name("module_name").map(|module| text(module, source)),
        _ => return Vec::new(),
    };
    let mut names: Vec<Node> = node.children_by_field_name("name", &mut node.walk()).collect();
    names.extend(children(node).into_iter().filter(|child| child.kind() == "wildcard_import"));
    let is_optional = std::iter::successors(node.parent(), Node::parent).any(|outer| outer.kind() == "try_statement");
    let bound = names.into_iter().map(|name| {
        let alias = name.child_by_field_name("alias").map(|alias| text(alias, source).to_owned());
        let name = text(name.child_by_field_name("name").unwrap_or(name), source);
        let plain = module.map_or_else(|| Binding::of_module(name), |module| Binding::of_name(module, name));
        Binding { alias, line: line(node), is_optional, ..plain }
    });
    bound.collect()
}

/// Returns the imported dotted names, including relative ones. It reads lines instead of parsing, which is a hundred
/// times faster and wrong only about imports inside strings.
pub fn skim(source: &str) -> Vec<String> {
    let code = |line: &str| line.split('#').next().unwrap_or_default().to_owned();
    let names = |list: &str| -> Vec<String> {
        list.split([',', '(', ')', '\\']).filter_map(|name| name.split_whitespace().next()).map(str::to_owned).collect()
    };
    let (mut found, mut lines) = (Vec::new(), source.lines().map(str::trim_start));
    while let Some(line) = lines.next() {
        if let Some(list) = line.strip_prefix("import ") {
            found.extend(names(&code(list)));
        } else if let Some((module, list)) = line.strip_prefix("from ").and_then(|rest| rest.split_once(" import")) {
            let (module, mut list) = (module.trim(), code(list));
            while (list.contains('(') && !list.contains(')')) || list.trim_end().ends_with('\\') {
                let Some(more) = lines.next() else { break };
                list += &code(more);
            }
            let dot = if module.ends_with('.') { "" } else { "." };
            found.push(module.to_owned());
            found.extend(names(&list).into_iter().map(|name| format!("{module}{dot}{name}")));
        }
    }
    found
}

/// Writes imports in sections: the standard library, third-party packages, then `packages`. Imports of `first` precede
/// them all.
pub(crate) fn written(bindings: &[Binding], packages: &[String], first: Option<&str>) -> String {
    let section = |binding: &Binding| {
        let package = head(&binding.module);
        let whole = format!("{}.{}", binding.module, binding.name.as_deref().unwrap_or_default());
        match package {
            "__future__" => 0,
            _ if first.is_some_and(|first| first == binding.module || first == whole) => 1,
            "" => 5,
            _ if packages.iter().any(|known| known == package) => 4,
            _ => 3 - usize::from(is_standard_module(package)),
        }
    };
    type NamesByModule<'a> = BTreeMap<&'a str, Vec<String>>;
    let mut sections: BTreeMap<usize, (BTreeSet<String>, NamesByModule)> = BTreeMap::new();
    for binding in bindings {
        let (plain, from) = sections.entry(section(binding)).or_default();
        match binding.name.as_deref() {
            None | Some("*") => _ = plain.insert(binding.statement()),
            Some(_) => from.entry(&binding.module).or_default().push(binding.imported()),
        }
    }
    let sections = sections.into_values().map(|(plain, from)| {
        let from = from.into_iter().map(|(module, names)| import_from(module, names.iter().map(String::as_str)));
        plain.into_iter().chain(from).collect::<Vec<_>>().join("\n")
    });
    sections.collect::<Vec<_>>().join("\n\n")
}

/// The file with its imports gathered and in order.
pub fn arrange(source: &str, packages: &[String], first: Option<&str>) -> String {
    let all = blocks(&source.replace("\r\n", "\n"));
    let bound: Vec<Binding> = all.iter().flat_map(|block| block.bindings.clone()).collect();
    let (mut arranged, mut imports) = (String::new(), Some(written(&bound, packages, first)));
    for block in &all {
        if let Some(text) = if block.is_import() { imports.take() } else { Some(block.source.clone()) } {
            arranged.extend([block.gap.as_str(), &text]);
        }
    }
    with_line_ends_of(source, arranged + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skimming_finds_every_spelling() {
        let source =
            "import a.b as c, d  # e\r\nif x:\n    from f import (\n g,  # h\n i as j)\nfrom . import k, \\\n l\n";
        assert_eq!(skim(source), ["a.b", "d", "f", "f.g", "f.i", ".", ".k", ".l"]);
    }

    #[test]
    fn imports_are_grouped_and_the_target_may_come_first() {
        let source = "'Doc.'\n\nfrom shop.cart import b\nimport pytest, os\nfrom shop.cart import A\n\n\nX = 1\n";
        let arranged = |first| arrange(source, &["shop".into()], first);
        assert_eq!(arranged(None), "'Doc.'\n\nimport os\n\nimport pytest\n\nfrom shop.cart import A, b\n\n\nX = 1\n");
        assert!(arranged(Some("shop.cart")).starts_with("'Doc.'\n\nfrom shop.cart import A, b\n\nimport os\n"));
    }
}
