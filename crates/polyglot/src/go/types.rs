//! Translates Go's types into those that the search makes inputs for.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::fakes::Fake;
use super::package::{Declaration, Package};
use crate::model::{MAX_TYPE_DEPTH, Param, Type};
use crate::syntax::{Parsed, parts};
use crate::value::Value;

/// A test should leave a field of these types at its zero value.
const SKIPPED_FIELD_TYPES: [&str; 3] = ["sync.Mutex", "sync.RWMutex", "sync.Once"];

/// Reads the types of one package, and collects the fakes that its functions need.
pub(super) struct Types<'a> {
    pub(super) package: &'a Package,
    pub(super) fakes: Vec<Fake>,
    /// The names that the package and its tests declare.
    pub(super) taken: BTreeSet<String>,
    declared: BTreeMap<&'a str, (&'a Parsed, Node<'a>)>,
    constants: Vec<(&'a str, &'a str)>,
    /// The named types that are being read now, for noticing one that holds itself.
    open: std::cell::RefCell<Vec<String>>,
}

impl<'a> Types<'a> {
    pub(super) fn new(package: &'a Package, taken: BTreeSet<String>) -> Self {
        let types = package.declarations().filter(|each| matches!(each.node.kind(), "type_spec" | "type_alias"));
        let declared = types
            .filter_map(|Declaration { file, name, node, .. }| Some((name, (file, node.child_by_field_name("type")?))));
        let (fakes, open) = Default::default();
        Self { package, fakes, taken, declared: declared.collect(), constants: package.typed_constants(), open }
    }

    /// A parameter, or a field that stands for one. An interface of the package's gets a fake.
    pub(super) fn param(&mut self, file: &Parsed, name: &str, kind: Node) -> Param {
        let go_type = file.of(kind).to_owned();
        if go_type == "context.Context" {
            return Param { go_type, ..Param::new(name, Type::Fixed("context.Background()")) };
        }
        match self.fake_of(&go_type) {
            Some((fake, kind)) => Param { go_type: format!("*{fake}"), ..Param::new(name, kind) },
            None => Param { go_type, ..Param::new(name, self.plain(file, kind, 0)) },
        }
    }

    /// Whether a result of this type may be one that a test can spell. The probe has the last word.
    pub(super) fn is_comparable(&self, file: &Parsed, kind: Node) -> bool {
        matches!(file.of(kind), "any" | "interface{}") || self.plain(file, kind, 0).is_plain()
    }

    pub(super) fn definition(&self, name: &str) -> Option<(&'a Parsed, Node<'a>)> {
        self.declared.get(name).copied()
    }

    pub(super) fn fields_of(&mut self, name: &str) -> Option<Vec<Param>> {
        let (file, definition) = self.definition(name).filter(|(_, definition)| definition.kind() == "struct_type")?;
        Some(struct_fields(file, definition).into_iter().map(|(name, kind)| self.param(file, name, kind)).collect())
    }

    pub(super) fn plain(&self, file: &Parsed, kind: Node, depth: usize) -> Type {
        let inner = |node: Option<Node>| node.map_or(Type::Opaque, |node| self.plain(file, node, depth + 1));
        match kind.kind() {
            _ if depth > MAX_TYPE_DEPTH => Type::Opaque,
            "type_identifier" => self.named(file.of(kind), depth),
            "qualified_type" if file.of(kind) == "time.Duration" => {
                Type::Either(self.package.durations().iter().map(|duration| Type::spelled(duration)).collect())
            }
            "slice_type" => match file.field(kind, "element") {
                "byte" | "rune" => Type::Text,
                _ => Type::List(Box::new(inner(kind.child_by_field_name("element")))),
            },
            "array_type" => match file.field(kind, "length").parse() {
                Ok(length @ 0..=16) => Type::Tuple(vec![inner(kind.child_by_field_name("element")); length]),
                _ => Type::Opaque,
            },
            "map_type" => {
                let of = Box::new(inner(kind.child_by_field_name("value")));
                match inner(kind.child_by_field_name("key")) {
                    Type::Text => Type::Map { has_number_keys: false, of },
                    Type::Int { .. } => Type::Map { has_number_keys: true, of },
                    _ => Type::Opaque,
                }
            }
            // Only a struct's address can be written in place.
            "pointer_type" => match inner(kind.named_child(0)) {
                record @ Type::Record(_) => record,
                _ => Type::Opaque,
            },
            "struct_type" if depth > 0 => {
                let field = |(name, field_type): (&str, Node)| {
                    let is_open = self.is_open(file.of(field_type).trim_start_matches(['*', '[', ']']));
                    (name.to_owned(), if is_open { Type::Exactly(Value::Null) } else { inner(Some(field_type)) })
                };
                Type::Record(struct_fields(file, kind).into_iter().map(field).collect())
            }
            _ => Type::Opaque,
        }
    }

    fn is_open(&self, name: &str) -> bool {
        self.open.borrow().iter().any(|open| open == name)
    }

    fn named(&self, name: &str, depth: usize) -> Type {
        let Some((file, definition)) = self.definition(name) else { return built_in(name) };
        if self.is_open(name) {
            return Type::Opaque;
        }
        self.open.borrow_mut().push(name.to_owned());
        let underlying = self.plain(file, definition, depth + 1);
        self.open.borrow_mut().pop();
        let constants = self.constants.iter().filter(|(_, kind)| *kind == name);
        let mut choices = Vec::from_iter(constants.map(|(constant, _)| Type::spelled(constant)));
        // One value that is none of the constants is added, to reach a switch's default.
        choices.push(Type::Exactly(match underlying {
            _ if choices.is_empty() => return underlying,
            Type::Text => Value::Text("unknown".into()),
            _ => Value::Number(99.0),
        }));
        Type::Either(choices)
    }
}

fn built_in(name: &str) -> Type {
    let bits = name.trim_start_matches(['u', 'i', 'n', 't']).parse().unwrap_or(64_u32).clamp(2, 63);
    match name {
        "bool" => Type::Bool,
        "string" => Type::Text,
        "rune" => Type::Rune,
        "float32" | "float64" => Type::Number,
        "byte" => Type::Int { low: 0, high: 255 },
        "any" => Type::Either(vec![Type::Text, Type::Bool, Type::Int { low: -1000, high: 1000 }]),
        "int" | "int8" | "int16" | "int32" | "int64" => {
            Type::Int { low: -(1 << (bits - 1)), high: (1 << (bits - 1)) - 1 }
        }
        "uint" | "uint8" | "uint16" | "uint32" | "uint64" => Type::Int { low: 0, high: i64::MAX >> (63 - bits) },
        _ => Type::Opaque,
    }
}

fn struct_fields<'a>(file: &'a Parsed, definition: Node<'a>) -> Vec<(&'a str, Node<'a>)> {
    let mut found = Vec::new();
    for field in definition.named_child(0).map(parts).unwrap_or_default() {
        let kind = field.child_by_field_name("type");
        let Some(kind) = kind.filter(|kind| !SKIPPED_FIELD_TYPES.contains(&file.of(*kind))) else { continue };
        let names = file.names_given_by(field);
        let names = if names.is_empty() { vec![file.of(kind)] } else { names };
        found.extend(names.into_iter().filter(|name| *name != "_").map(|name| (name, kind)));
    }
    found
}
