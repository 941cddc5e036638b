//! Translates TypeScript's and JSDoc's types into those that the search makes inputs for.

use std::cell::RefCell;
use std::collections::BTreeMap;

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use super::module::Module;
use super::{nothing, optional};
use crate::model::{MAX_TYPE_DEPTH, Repository, Type};
use crate::syntax::{Dialect, Parsed, ancestors, descendants, field_or_self, has_token, parts, parts_of, unquoted};
use crate::value::Value;

const DATES: [&str; 3] = ["2024-01-15T12:00:00Z", "2024-01-16T12:00:00Z", "2023-06-30T12:00:00Z"];

/// Reads types, following them into the files that they are imported from.
pub(super) struct Types<'a> {
    repository: Repository<'a>,
    /// The enums that were used, with their files, since a test must import them.
    pub(super) enums: RefCell<BTreeMap<String, RepoPath>>,
    /// The named types that are being read now, for noticing one that holds itself.
    open: RefCell<Vec<String>>,
}

impl<'a> Types<'a> {
    pub(super) fn new(repository: Repository<'a>) -> Self {
        Self { repository, enums: RefCell::default(), open: RefCell::default() }
    }

    /// The type from `@param {type} name` in the comment above the function.
    pub(super) fn documented(&self, module: &Module, function: Node, name: &str) -> Option<Type> {
        let is_statement =
            |node: &Node| node.parent().is_some_and(|outer| matches!(outer.kind(), "program" | "class_body"));
        let statement = std::iter::once(function).chain(ancestors(function)).find(is_statement)?;
        let comment = module.parsed.of(statement.prev_named_sibling().filter(|comment| comment.kind() == "comment")?);
        let mut tags = comment.split("@param {").skip(1).filter_map(|tag| tag.lines().next()?.rsplit_once("} "));
        let (written, _) =
            tags.find(|(_, rest)| rest.trim_start_matches('[').split([' ', ']', '=']).next() == Some(name))?;
        let parsed = Parsed::new(Dialect::TypeScript, &format!("type T = {};", written.replace(".<", "<")));
        let alias = parsed.top_level().pop()?.child_by_field_name("value")?;
        Some(self.of(&Module::new(module.path, &parsed, self.repository), alias, 0)).filter(Type::is_plain)
    }

    pub(super) fn of(&self, module: &Module, node: Node, depth: usize) -> Type {
        let (parsed, text) = (module.parsed, module.parsed.of(node));
        let inner = |child: Option<Node>| child.map_or(Type::Opaque, |child| self.of(module, child, depth + 1));
        let all = || parts(node).into_iter().map(|part| self.of(module, part, depth)).collect::<Vec<Type>>();
        match (node.kind(), text) {
            _ if depth > MAX_TYPE_DEPTH => Type::Opaque,
            (_, "number") => Type::Number,
            (_, "string") => Type::Text,
            (_, "boolean") => Type::Bool,
            (_, "void" | "undefined") => nothing(),
            (_, "null") => Type::Exactly(Value::Null),
            (_, "any" | "unknown") => Type::Either(vec![Type::Number, Type::Text]),
            (_, "Date") => {
                Type::Either(DATES.iter().map(|date| Type::spelled(&format!("new Date(\"{date}\")"))).collect())
            }
            ("literal_type", "true" | "false") => Type::Exactly(Value::Bool(text == "true")),
            ("literal_type", _) if text.starts_with(['"', '\'']) => Type::Exactly(Value::Text(unquoted(text))),
            ("literal_type", _) => text.parse().map_or(Type::Opaque, |number| Type::Exactly(Value::Number(number))),
            ("array_type", _) => Type::List(Box::new(inner(node.named_child(0)))),
            ("readonly_type" | "parenthesized_type" | "type_annotation", _) => all().pop().unwrap_or(Type::Opaque),
            ("tuple_type", _) => Type::Tuple(all()),
            ("union_type", _) => Type::either(all().into_iter().flat_map(choices)),
            ("intersection_type", _) => joined(all()),
            ("object_type" | "interface_body", _) => self.members(module, node, depth),
            ("function_type" | "method_signature", _) => self.mock(module, node, depth),
            ("type_identifier", _) if is_type_parameter(parsed, node) => Type::Number,
            ("type_identifier", _) => self.named(module, text, depth),
            ("generic_type", _) => {
                let args = parts_of(node, "type_arguments");
                let arg = |index: usize| inner(args.get(index).copied());
                match (parsed.field(node, "name"), arg(0)) {
                    ("Array" | "ReadonlyArray" | "Iterable", of) => Type::List(Box::new(of)),
                    ("Readonly" | "Required", kind) => kind,
                    ("Partial", Type::Record(fields)) => {
                        Type::Record(fields.into_iter().map(|(name, kind)| (name, optional(kind))).collect())
                    }
                    ("Record", key @ (Type::Text | Type::Number)) => {
                        Type::Map { has_number_keys: matches!(key, Type::Number), of: Box::new(arg(1)) }
                    }
                    (name, _) => self.named(module, name, depth),
                }
            }
            _ => Type::Opaque,
        }
    }

    fn named(&self, module: &Module, name: &str, depth: usize) -> Type {
        if let Some((from, export)) = module.bindings.get(name) {
            let export = export.trim_start_matches("type ");
            let there =
                |other: &Module| self.named(other, other.exports.get(export).map_or(export, String::as_str), depth + 1);
            return (depth < MAX_TYPE_DEPTH).then(|| module.visit(from, there)).flatten().unwrap_or(Type::Opaque);
        }
        let is_type = |node: &Node| {
            matches!(node.kind(), "interface_declaration" | "type_alias_declaration" | "enum_declaration")
        };
        let definition = module.definitions.iter().find(|(defined, node)| defined == name && is_type(node));
        let is_open = self.open.borrow().iter().any(|open| open == name);
        let Some(&(_, node)) = definition.filter(|_| !is_open) else { return Type::Opaque };
        self.open.borrow_mut().push(name.to_owned());
        let body = node.child_by_field_name("body").or(node.child_by_field_name("value"));
        let kind = match node.kind() {
            "enum_declaration" if module.exports.get(name).is_some_and(|local| local == name) => {
                self.enums.borrow_mut().insert(name.to_owned(), module.path.clone());
                let spelled = |member| format!("{name}.{}", module.parsed.of(field_or_self(member, "name")));
                Type::either(body.into_iter().flat_map(parts).map(|member| Type::spelled(&spelled(member))))
            }
            "enum_declaration" => Type::Opaque,
            "interface_declaration" => {
                let bases = parts(node).into_iter().filter(|part| part.kind() == "extends_type_clause").flat_map(parts);
                joined(bases.chain(body).map(|part| self.of(module, part, depth + 1)).collect())
            }
            _ => body.map_or(Type::Opaque, |body| self.of(module, body, depth + 1)),
        };
        self.open.borrow_mut().pop();
        kind
    }

    fn members(&self, module: &Module, body: Node, depth: usize) -> Type {
        let mut fields = Vec::new();
        for member in parts(body) {
            let annotation = member.child_by_field_name("type");
            let annotated = || annotation.map_or(Type::Opaque, |annotation| self.of(module, annotation, depth + 1));
            let kind = match member.kind() {
                "index_signature" if parts(body).len() == 1 => {
                    return Type::Map { has_number_keys: false, of: Box::new(annotated()) };
                }
                "index_signature" => continue,
                "property_signature" => annotated(),
                _ => self.of(module, member, depth + 1),
            };
            // A list of what cannot be made can still be empty.
            let is_opaque_list = matches!(kind, Type::List(_)) && !kind.is_plain();
            let kind = if is_opaque_list { Type::Exactly(Value::List(Vec::new())) } else { kind };
            let name = module.parsed.field(member, "name").trim_matches(['"', '\'']).to_owned();
            fields.push((name, if has_token(member, "?") { optional(kind) } else { kind }));
        }
        Type::Record(fields)
    }

    fn mock(&self, module: &Module, signature: Node, depth: usize) -> Type {
        let result = signature.child_by_field_name("return_type");
        let result = result
            .and_then(|result| if result.kind() == "type_annotation" { result.named_child(0) } else { Some(result) });
        let promised = result.filter(|result| module.parsed.field(*result, "name") == "Promise");
        let answer = promised.map_or(result, |promise| promise.child_by_field_name("type_arguments")?.named_child(0));
        let answer = answer.map_or(nothing(), |answer| self.of(module, answer, depth + 1));
        Type::Mock { answer: Box::new(answer), is_async: promised.is_some() }
    }
}

fn choices(kind: Type) -> Vec<Type> {
    if let Type::Either(choices) = kind { choices } else { vec![kind] }
}

fn joined(records: Vec<Type>) -> Type {
    let mut all: Vec<(String, Type)> = Vec::new();
    for record in records {
        let Type::Record(fields) = record else {
            return if all.is_empty() && matches!(record, Type::Map { .. }) { record } else { Type::Opaque };
        };
        all.retain(|(name, _)| fields.iter().all(|(field, _)| field != name));
        all.extend(fields);
    }
    Type::Record(all)
}

/// Whether the name is a type parameter without a constraint, for which any type will do.
fn is_type_parameter(parsed: &Parsed, name: Node) -> bool {
    let lists = ancestors(name).filter_map(|outer| outer.child_by_field_name("type_parameters"));
    lists.flat_map(descendants).any(|node| node.kind() == "type_parameter" && parsed.of(node) == parsed.of(name))
}
