//! Finds the fields of a value, and the fields that a type or a schema asks for.

use super::flow::is_assigned_to;
use crate::model::{Field, FieldKind, Shape};
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};

/// The base classes whose subclasses have only the fields that they list.
const RECORDS: [&str; 6] = ["BaseModel", "SQLModel", "TypedDict", "NamedTuple", "Schema", "Generic"];
/// The generic types that have the same fields as their argument.
const WRAPPERS: [&str; 8] =
    ["Annotated", "Optional", "Mapped", "Promise", "Readonly", "Required", "NotRequired", "Static"];

impl<'a> Program<'a> {
    /// The fields of an object that the code builds.
    pub(crate) fn given(&self, node: Node<'a>) -> Shape {
        self.step_or_default(|| {
            let value = self.value(node).node()?;
            let mut shape = match (value.kind(), value.word()) {
                (Kind::Call, "stringify" | "dumps" | "jsonify") if value.argument(0).is_some() => {
                    self.given(value.argument(0)?)
                }
                (Kind::Call, "dict" | "jsonify") if value.receiver().is_none() && value.argument(0).is_none() => {
                    self.entries(value)
                }
                (Kind::Object, _) => self.entries(value),
                (Kind::Parameter, _) => Shape::empty(),
                _ => return None,
            };
            shape.is_complete &= !is_changed(node);
            Some(shape)
        })
    }

    /// The pairs and spreads of an object, a call or an element.
    pub(crate) fn entries(&self, holder: Node<'a>) -> Shape {
        let mut shape = Shape::empty();
        for entry in holder.children() {
            match entry.kind() {
                Kind::Pair => {
                    let kind = entry.first().map_or(FieldKind::Boolean, |value| self.kind_of_value(value));
                    put(&mut shape, Field { name: entry.text().to_owned(), kind, is_required: true, format: None });
                }
                Kind::Spread => {
                    shape = merged(shape, entry.first().map(|spread| self.given(spread)).unwrap_or_default())
                }
                _ => {}
            }
        }
        shape
    }

    fn kind_of_value(&self, node: Node<'a>) -> FieldKind {
        match self.value(node).node().map(|value| (value.kind(), value.text())) {
            Some((Kind::Text | Kind::Join, _)) => FieldKind::Text,
            Some((Kind::Number, text)) if text.contains('.') => FieldKind::Number,
            Some((Kind::Number, _)) => FieldKind::Integer,
            Some((Kind::Boolean, _)) => FieldKind::Boolean,
            Some((Kind::List, _)) => FieldKind::List,
            Some((Kind::Object, _)) => FieldKind::Object,
            _ => FieldKind::Unknown,
        }
    }

    /// The fields of a TypeScript type, a Python class, or a schema of JSON Schema, TypeBox, zod, Joi or yup.
    pub(crate) fn declared(&self, node: Node<'a>) -> Shape {
        self.step_or_default(|| {
            let value = self.value(node).node()?;
            match (value.kind(), value.text()) {
                (Kind::Object, _) if value.has(Mark::Type) => {
                    Some(self.fields_of(value, |pair, _| !pair.has(Mark::Optional)))
                }
                (Kind::Object, _) => self.json_schema(value),
                (Kind::Class, _) => self.record(value),
                (Kind::Call, _) => self.built_schema(value),
                (Kind::Binary, "&") => value.children().map(|part| self.declared(part)).reduce(merged),
                (Kind::Binary, "|") if value.child(Kind::Null).is_some() && value.children().count() == 2 => {
                    value.children().find(|part| !part.is(Kind::Null)).map(|part| self.declared(part))
                }
                (Kind::Index, _) => self.instance(value),
                _ => None,
            }
        })
    }

    fn instance(&self, applied: Node<'a>) -> Option<Shape> {
        let inner = || applied.children().nth(1).map(|argument| self.declared(argument));
        let keys: Vec<&str> =
            applied.children().skip(2).flat_map(|key| key.within(Kind::Text)).map(Node::text).collect();
        match applied.word() {
            word if WRAPPERS.contains(&word) || word == "infer" => inner(),
            "Partial" => inner().map(all_optional),
            "PropsWithChildren" => {
                Some(merged(inner()?, Shape { fields: vec![optional("children")], is_complete: true }))
            }
            word @ ("Omit" | "Pick") if !keys.is_empty() => inner().map(|mut shape| {
                shape.fields.retain(|field| keys.contains(&field.name.as_str()) == (word == "Pick"));
                shape
            }),
            _ if applied.child(Kind::Text).is_some() => None,
            _ => Some(self.declared(applied.first()?)),
        }
    }

    fn fields_of(&self, object: Node<'a>, is_required: impl Fn(Node<'a>, Node<'a>) -> bool) -> Shape {
        let pairs = object.each(Kind::Pair).filter_map(|pair| Some((pair, pair.first()?)));
        let fields = pairs.map(|(pair, value)| self.field(pair.text(), value, is_required(pair, value))).collect();
        Shape { fields, is_complete: object.child(Kind::Spread).is_none() }
    }

    fn json_schema(&self, schema: Node<'a>) -> Option<Shape> {
        let required = self.option(schema, "required").map(|list| self.texts(list)).unwrap_or_default();
        let properties = self.made(self.option(schema, "properties")?, Kind::Object)?;
        let is_required = |pair: Node, property| {
            required.iter().any(|name| name == pair.text()) && self.option(property, "default").is_none()
        };
        let mut shape = self.fields_of(properties, is_required);
        let is_open = self.option(schema, "additionalProperties").is_some_and(|setting| setting.text() != "false");
        shape.is_complete &=
            !is_open && ["allOf", "anyOf", "oneOf"].iter().all(|key| self.option(schema, key).is_none());
        Some(shape)
    }

    fn built_schema(&self, call: Node<'a>) -> Option<Shape> {
        let inner = || Some(self.declared(call.argument(0).or(call.receiver())?));
        let listed = || {
            let library = self.value(call.backwards().last()?).external().unwrap_or_default().to_lowercase();
            let is_optional_by_default = library.contains("joi") || library.contains("yup");
            Some(self.fields_of(self.made(call.argument(0)?, Kind::Object)?, |_, builder| {
                let chain: Vec<Node> = self.made(builder, Kind::Call).into_iter().flat_map(Node::backwards).collect();
                let words: Vec<&str> = chain.iter().map(|link| link.word()).collect();
                let has_default =
                    chain.into_iter().any(|link| link.is(Kind::Call) && self.setting(link, "default").is_some());
                let may_lack = |word: &&str| {
                    matches!(*word, "optional" | "Optional" | "default" | "nullish" | "catch" | "any" | "unknown")
                };
                if is_optional_by_default {
                    words.contains(&"required")
                } else {
                    !words.is_empty() && !has_default && !words.iter().any(may_lack)
                }
            }))
        };
        match call.word() {
            "object" | "Object" | "strictObject" | "shape" | "keys" => listed(),
            "extend" => Some(merged(self.declared(call.receiver()?), listed()?)),
            "partial" | "Partial" => inner().map(all_optional),
            "strict" | "describe" | "refine" | "superRefine" | "required" => Some(self.declared(call.receiver()?)),
            _ => None,
        }
    }

    fn record(&self, class: Node<'a>) -> Option<Shape> {
        let lineage = self.lineage(class);
        let is_record = |base: &String| RECORDS.contains(&base.rsplit('.').next().unwrap_or_default());
        let mut shape = Shape { fields: Vec::new(), is_complete: self.foreign_bases(class).iter().all(is_record) };
        let mentions = |words: &[&str]| {
            lineage.iter().flat_map(|ancestor| ancestor.all()).any(|inner| words.contains(&inner.text()))
        };
        if mentions(&["alias_generator"]) {
            return None;
        }
        shape.is_complete &= !mentions(&["allow", "computed_field", "root_validator", "before"]);
        let may_fill_in = mentions(&["root_validator", "before", "total", "populate_by_name"]);
        for assign in lineage.iter().rev().flat_map(|ancestor| ancestor.each(Kind::Assign)) {
            let (Some(name), Some(annotation)) = (assign.first().map(Node::text), assign.annotation()) else {
                continue;
            };
            if annotation.word() != "ClassVar" && !name.starts_with('_') && name != "model_config" {
                let options = assign.within(Kind::Call).find(|call| call.word().eq_ignore_ascii_case("field"));
                let alias =
                    options.and_then(|call| self.constant(call.entry("alias").or(call.entry("validation_alias"))?));
                let is_required =
                    lacks_default(assign) && !assign.has(Mark::Optional) && annotation.word() != "NotRequired";
                put(&mut shape, self.field(alias.as_deref().unwrap_or(name), annotation, is_required && !may_fill_in));
            }
        }
        Some(shape)
    }

    /// Describes a field from its type or its schema.
    pub(crate) fn field(&self, name: &str, declared: Node<'a>, is_required: bool) -> Field {
        let (kind, format) = self.step_or_default(|| self.kind_of_type(declared));
        Field { name: name.to_owned(), kind, is_required, format }
    }

    fn kind_of_type(&self, node: Node<'a>) -> Option<(FieldKind, Option<String>)> {
        let value = self.value(node).node().unwrap_or(node);
        let of = |inner: Node<'a>| self.step(|| self.kind_of_type(inner));
        let format = || {
            self.option(value, "format")
                .or_else(|| self.setting(value, "format"))
                .and_then(|format| self.constant(format))
        };
        match value.kind() {
            Kind::Object if value.has(Mark::Type) => Some((FieldKind::Object, None)),
            Kind::Object => Some((kind_named(&self.constant(self.option(value, "type")?)?)?.0, format())),
            Kind::List => Some((FieldKind::List, None)),
            Kind::Class if self.foreign_bases(value).iter().any(|base| base.ends_with("Enum")) => None,
            Kind::Class => Some((FieldKind::Object, None)),
            Kind::Binary => {
                let mut kinds = value.children().filter(|part| !part.is(Kind::Null)).map(of);
                kinds.next()?.filter(|first| kinds.all(|other| other.as_ref() == Some(first)))
            }
            Kind::Index if WRAPPERS.contains(&value.word()) => of(value.children().nth(1)?),
            Kind::Call if value.word() == "Optional" => of(value.argument(0)?),
            Kind::Call => {
                let kinds: Vec<_> = value.backwards().filter_map(|part| kind_named(part.word())).collect();
                let (kind, named_format) = kinds.first()?;
                Some((*kind, format().or(named_format.clone())))
            }
            Kind::Text => value.file.is_script().then_some((FieldKind::Text, None)),
            _ => kind_named(value.word()),
        }
    }
}

/// Whether a field or a parameter has no default, not even as an argument of `Field(…)` or `Query(…)`.
pub(crate) fn lacks_default(holder: Node) -> bool {
    let has_default = |call: Node| {
        call.given(0, "default").is_some_and(|default| default.text() != "...")
            || call.entry("default_factory").is_some()
    };
    let is_options = |value: &Node| {
        matches!(value.word(), "Field" | "field" | "Query" | "Body" | "Path" | "Form") && value.is(Kind::Call)
    };
    holder.assigned().is_none_or(|value| is_options(&value)) && !holder.all().filter(is_options).any(has_default)
}

/// The names of types in Python, TypeScript, SQL and the schema libraries.
pub(crate) fn kind_named(name: &str) -> Option<(FieldKind, Option<String>)> {
    let name = name.to_lowercase();
    let text = |format: &str| Some((FieldKind::Text, Some(format.to_owned())));
    let kind = match name.trim_end_matches("field") {
        "email" | "emailstr" => return text("email"),
        "uuid" | "uuid4" => return text("uuid"),
        "datetime" | "timestamp" | "timestamptz" => return text("date-time"),
        "date" => return text("date"),
        "str" | "string" | "text" | "varchar" | "char" | "character" | "citext" | "slug" | "secretstr" | "constr"
        | "autostring" => FieldKind::Text,
        "int" | "integer" | "bigint" | "biginteger" | "smallint" | "smallinteger" | "serial" | "bigserial"
        | "increments" | "bigincrements" | "auto" | "bigauto" | "positiveint" | "positiveinteger" | "conint" => {
            FieldKind::Integer
        }
        "float" | "number" | "decimal" | "numeric" | "real" | "double" => FieldKind::Number,
        "bool" | "boolean" => FieldKind::Boolean,
        "list" | "array" | "set" | "sequence" => FieldKind::List,
        "dict" | "object" | "record" | "mapping" => FieldKind::Object,
        _ => return None,
    };
    Some((kind, None))
}

/// Whether the variable's object is added to after it is made.
fn is_changed(node: Node) -> bool {
    let changes = |used: Node| {
        let Some(holder) = used.parent() else { return false };
        match holder.kind() {
            Kind::Member | Kind::Index => {
                is_assigned_to(holder) || matches!(holder.text(), "update" | "setdefault" | "pop")
            }
            _ => holder.word() == "assign",
        }
    };
    let binding = node.of(Kind::Name).and_then(Node::binding);
    binding.is_some_and(|binding| binding.has(Mark::Rebinds) || binding.uses().any(changes))
        || node.of(Kind::Call).and_then(|call| call.argument(0)).is_some_and(is_changed)
}

fn optional(name: &str) -> Field {
    Field { name: name.to_owned(), ..Field::default() }
}

/// Fields of which only the names are known.
pub(crate) fn named_fields(names: Vec<String>) -> Shape {
    Shape { fields: names.iter().map(|name| optional(name)).collect(), is_complete: false }
}

fn all_optional(mut shape: Shape) -> Shape {
    shape.fields.iter_mut().for_each(|field| field.is_required = false);
    shape
}

fn put(shape: &mut Shape, field: Field) {
    match shape.fields.iter_mut().find(|known| known.name == field.name) {
        Some(known) => *known = field,
        None => shape.fields.push(field),
    }
}

pub(crate) fn merged(mut shape: Shape, other: Shape) -> Shape {
    shape.is_complete &= other.is_complete;
    other.fields.into_iter().for_each(|field| put(&mut shape, field));
    shape
}
