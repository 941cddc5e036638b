//! Reads the import statements at the left margin.

use std::ops::Range;

use tree_sitter::Node;

use super::{Syntax, children, has_child};
use crate::imports::{Form, Symbol};

impl Syntax<'_> {
    /// The bytes of each import that has its lines to itself, and the names that it brings in.
    pub(crate) fn imports(&self) -> Vec<(Range<usize>, Vec<Symbol>)> {
        let import = |statement: Node| {
            let (from, names) = self.imported(statement).filter(|(_, names)| !names.is_empty())?;
            let rest = self.source[statement.end_byte()..].split_inclusive('\n').next().unwrap_or_default();
            let is_alone = rest.trim().is_empty() || ["#", "//"].iter().any(|start| rest.trim().starts_with(start));
            let symbols = names.into_iter().map(|(name, form)| Symbol::of_package(name, from, form));
            is_alone.then(|| (statement.start_byte()..statement.end_byte() + rest.len(), symbols.collect()))
        };
        let statements =
            self.nodes(|_| true).into_iter().filter(|node| node.start_position().column == 0 && !node.has_error());
        statements.filter_map(import).collect()
    }

    /// The module's specifier and each name, if the statement imports from one module.
    fn imported(&self, statement: Node) -> Option<(&str, Vec<(&str, Form)>)> {
        let field = |node: Node, name| Some(self.text(node.child_by_field_name(name)?));
        let unquoted = |string: Node| self.text(string).trim_matches(['"', '\'']);
        let named = |item: Node, form| match (field(item, "name"), field(item, "alias")) {
            (Some(export), Some(local)) => (local, Form::Renamed(export.into())),
            (name, _) => (name.unwrap_or(self.text(item)), form),
        };
        let mut listed: Vec<Node> = statement.children_by_field_name("name", &mut statement.walk()).collect();
        match statement.kind() {
            "import_from_statement" | "future_import_statement" => {
                listed.extend(children(statement).filter(|child| child.kind() == "wildcard_import"));
                let names = listed.into_iter().map(|item| named(item, Form::Named)).collect();
                Some((field(statement, "module_name").unwrap_or("__future__"), names))
            }
            "import_statement" if listed.len() == 1 => {
                let from = field(listed[0], "name").unwrap_or(self.text(listed[0]));
                Some((from, vec![(field(listed[0], "alias").unwrap_or(from), Form::Whole)]))
            }
            "import_statement" if !has_child(statement, "import_attribute") => {
                let clause = children(statement).find(|child| child.kind() == "import_clause")?;
                let items = children(clause).flat_map(|part| match part.kind() {
                    "named_imports" => children(part).collect(),
                    _ => vec![part],
                });
                let name = |item: Node| match item.kind() {
                    "identifier" => Some((self.text(item), Form::Renamed("default".into()))),
                    "namespace_import" => Some((self.text(item.named_child(0)?), Form::Whole)),
                    "import_specifier" => {
                        let is_type = has_child(statement, "type") || has_child(item, "type");
                        Some(named(item, if is_type { Form::Type } else { Form::Named }))
                    }
                    _ => None,
                };
                Some((unquoted(statement.child_by_field_name("source")?), items.filter_map(name).collect()))
            }
            "lexical_declaration" => {
                let declarators: Vec<Node> =
                    children(statement).filter(|child| child.kind() == "variable_declarator").collect();
                let [declarator] = declarators[..] else { return None };
                let call = declarator
                    .child_by_field_name("value")
                    .filter(|call| field(*call, "function") == Some("require"))?;
                let from =
                    call.child_by_field_name("arguments")?.named_child(0).filter(|from| from.kind() == "string")?;
                let target = declarator.child_by_field_name("name")?;
                let name = |item: Node| match item.kind() {
                    "identifier" => Some((self.text(item), Form::Renamed("default".into()))),
                    "shorthand_property_identifier_pattern" => Some((self.text(item), Form::Named)),
                    "pair_pattern" => Some((field(item, "value")?, Form::Renamed(field(item, "key")?.into()))),
                    _ => None,
                };
                let items = match target.kind() {
                    "object_pattern" => children(target).filter(|item| item.is_named() && !item.is_extra()).collect(),
                    _ => vec![target],
                };
                Some((unquoted(from), items.into_iter().map(name).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }
}
