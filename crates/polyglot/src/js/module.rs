//! What a JavaScript or TypeScript file defines, imports and exports, in either module system.

use std::collections::BTreeMap;

use testcraft_domain::RepoPath;
use testcraft_render::js::is_identifier;
use tree_sitter::Node;

use super::imports::{Import, import_of};
use crate::model::Repository;
use crate::syntax::{Dialect, Parsed, field_or_self, first_argument, has_token, parts, unquoted, unwrapped};

const ENDINGS: [&str; 10] = ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".d.ts", "/index.ts", "/index.js"];

/// The top level of one parsed file.
pub struct Module<'a> {
    pub path: &'a RepoPath,
    pub parsed: &'a Parsed,
    pub(super) repository: Repository<'a>,
    /// For each imported local name, the module's specifier and the name of the export.
    pub(super) bindings: BTreeMap<String, (String, String)>,
    /// The local name of each export.
    pub(super) exports: BTreeMap<String, String>,
    /// Each export with the node that it stands for: a definition, or the name of one.
    pub exported_nodes: Vec<(String, Node<'a>)>,
    /// The specifiers of all that it imports, requires or re-exports, even if only for the side effect.
    pub(super) specifiers: Vec<String>,
    pub(super) is_common_js: bool,
    /// Each defined name with its function, class, type or value, in the order of the file.
    pub definitions: Vec<(String, Node<'a>)>,
}

impl<'a> Module<'a> {
    pub fn new(path: &'a RepoPath, parsed: &'a Parsed, repository: Repository<'a>) -> Self {
        let (bindings, exports, exported_nodes, definitions) = Default::default();
        let specifier = |node: Node| match parsed.field(node, "function") {
            "require" => first_argument(node).map(|argument| unquoted(parsed.of(argument))),
            _ if parsed.of(node).starts_with("import type ") => None,
            _ => node.child_by_field_name("source").map(|source| unquoted(parsed.of(source))),
        };
        let specifiers = parsed.nodes().filter_map(specifier).collect();
        let mut module = Self {
            path,
            parsed,
            repository,
            bindings,
            exports,
            exported_nodes,
            specifiers,
            is_common_js: false,
            definitions,
        };
        for statement in parsed.top_level() {
            match (import_of(parsed, statement), statement.kind()) {
                (Some(Import { from, names, .. }), _) => {
                    module.bindings.extend(names.into_iter().map(|(local, export)| (local, (from.clone(), export))));
                }
                (None, "export_statement") => module.export(statement),
                (None, "expression_statement") => module.assign(statement),
                _ => _ = module.define(statement),
            }
        }
        module
    }

    pub(super) fn definition(&self, name: &str) -> Option<Node<'a>> {
        self.definitions.iter().find(|(defined, _)| defined == name).map(|(_, node)| *node)
    }

    pub(super) fn imported(&self) -> Vec<RepoPath> {
        let files =
            self.bindings.values().filter_map(|(from, _)| resolve_import(self.path, from, self.repository.files));
        Vec::from_iter(files.collect::<std::collections::BTreeSet<_>>())
    }

    /// Reads the project's file that a specifier means.
    pub(super) fn visit<T>(&self, from: &str, visitor: impl FnOnce(&Module) -> T) -> Option<T> {
        let path = resolve_import(self.path, from, self.repository.files)?;
        Some(visitor(&Module::new(&path, &self.repository.parse(&path)?, self.repository)))
    }

    /// Records what the statement defines, and gives those definitions.
    fn define(&mut self, statement: Node<'a>) -> Vec<(String, Node<'a>)> {
        let nodes = match statement.kind() {
            "lexical_declaration" | "variable_declaration" => parts(statement),
            "function_signature" => Vec::new(),
            _ => vec![statement],
        };
        let definition = |node: Node<'a>| {
            let value = node.child_by_field_name("value").filter(|_| node.kind() == "variable_declarator");
            Some((self.parsed.of(node.child_by_field_name("name")?).to_owned(), value.map_or(node, unwrapped)))
        };
        let found: Vec<(String, Node)> = nodes.into_iter().filter_map(definition).collect();
        self.definitions.extend(found.iter().cloned());
        found
    }

    fn export(&mut self, statement: Node<'a>) {
        let parsed = self.parsed;
        let declaration = statement.child_by_field_name("declaration");
        for (name, node) in declaration.map(|declaration| self.define(declaration)).unwrap_or_default() {
            let export = if has_token(statement, "default") { "default".into() } else { name.clone() };
            self.exported_nodes.extend(is_identifier(&export).then(|| (export.clone(), node)));
            self.exports.insert(export, name);
        }
        statement.child_by_field_name("value").into_iter().for_each(|value| self.export_value("default", value));
        let from = unquoted(parsed.field(statement, "source"));
        for specifier in parts(statement).into_iter().filter(|part| part.kind() == "export_clause").flat_map(parts) {
            let local = parsed.field(specifier, "name").to_owned();
            let name = specifier.child_by_field_name("alias").map_or(local.as_str(), |alias| parsed.of(alias));
            self.exported_nodes.push((name.to_owned(), field_or_self(specifier, "name")));
            self.exports.insert(name.to_owned(), local.clone());
            self.bindings.extend((!from.is_empty()).then(|| (local.clone(), (from.clone(), local))));
        }
    }

    /// Records an assignment to `module.exports` or `exports`.
    fn assign(&mut self, statement: Node<'a>) {
        let expression = statement.named_child(0);
        let Some(assignment) = expression.filter(|node| node.kind() == "assignment_expression") else { return };
        let target = self.parsed.field(assignment, "left").trim_start_matches("module.").strip_prefix("exports");
        let (Some(target), Some(value)) = (target, assignment.child_by_field_name("right")) else { return };
        self.is_common_js = true;
        match (target.strip_prefix('.'), value.kind()) {
            (Some(name), _) => self.export_value(name, value),
            (None, "object") => parts(value).into_iter().for_each(|entry| {
                self.export_value(self.parsed.of(field_or_self(entry, "key")), field_or_self(entry, "value"));
            }),
            (None, _) => self.export_value("default", value),
        }
    }

    fn export_value(&mut self, name: &str, value: Node<'a>) {
        let stem = self.path.name().split('.').next().unwrap_or_default().split(['-', '_', ' ']);
        let after_the_file = crate::model::lower_first(&stem.map(testcraft_domain::upper_first).collect::<String>());
        let is_name = value.kind().contains("identifier");
        let local = match self.parsed.field(value, "name") {
            _ if is_name => self.parsed.of(value),
            "" if name == "default" => &after_the_file,
            defined if name == "default" => defined,
            _ => name,
        };
        self.exported_nodes.extend(is_identifier(name).then(|| (name.to_owned(), unwrapped(value))));
        if is_identifier(local) && is_identifier(name) {
            self.definitions.extend((!is_name).then(|| (local.to_owned(), unwrapped(value))));
            self.exports.insert(name.to_owned(), local.to_owned());
        }
    }
}

/// The project's files that a file imports by a relative path.
pub fn imported_files(path: &RepoPath, repository: Repository) -> Vec<RepoPath> {
    let parsed = Dialect::of(path).map(|dialect| Parsed::new(dialect, &(repository.read)(path)));
    parsed.map(|parsed| Module::new(path, &parsed, repository).imported()).unwrap_or_default()
}

/// The relative path to `file` from `folder`, with its ending.
pub fn specifier(folder: &RepoPath, file: &RepoPath) -> String {
    let way = file.seen_from(folder);
    if way.starts_with("../") { way } else { format!("./{way}") }
}

/// The project's file that a relative specifier names.
pub fn resolve_import(importer: &RepoPath, from: &str, files: &[RepoPath]) -> Option<RepoPath> {
    let path = importer.parent().join(from).ok().filter(|_| from.starts_with('.'))?;
    // TypeScript's imports name the file that it will become.
    let stems = [path.as_str(), path.as_str().trim_end_matches(".js")];
    let candidates = stems.into_iter().flat_map(|stem| ENDINGS.map(|ending| format!("{stem}{ending}")));
    candidates
        .filter_map(|candidate| RepoPath::new(candidate.trim_start_matches('/')).ok())
        .find(|candidate| files.binary_search(candidate).is_ok())
}
