//! JSON Schema as OpenAPI uses it: checking a value, making an example, and finding boundary values.

mod boundaries;
mod check;
mod example;
mod pattern;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub(crate) use self::boundaries::Boundary;
pub(crate) use self::check::Direction;
use crate::spec::{Documents, entries, items};

const MAX_DEPTH: usize = 32;

/// A schema with its references followed, its `allOf` merged, and the first of any alternatives chosen.
pub(crate) struct FlatSchema(Value);

/// One end of a range of numbers.
#[derive(Clone, Copy)]
struct Bound {
    value: f64,
    is_exclusive: bool,
}

impl Documents {
    pub(crate) fn flat(&self, schema: &Value) -> FlatSchema {
        let mut flat = json!({ "properties": {}, "required": [] });
        self.merge(schema, &mut flat, &mut BTreeSet::new(), 0);
        FlatSchema(flat)
    }

    fn merge<'a>(&'a self, schema: &'a Value, flat: &mut Value, seen: &mut BTreeSet<&'a str>, depth: usize) {
        for (key, value) in entries(schema) {
            match key.as_str() {
                "properties" => entries(value).for_each(|(name, property)| {
                    let merged = &mut flat["properties"][name];
                    *merged =
                        if merged.is_null() { property.clone() } else { json!({ "allOf": [merged.take(), property] }) };
                }),
                "required" => flat["required"] = items(&flat["required"]).chain(items(value)).cloned().collect(),
                "allOf" | "oneOf" | "anyOf" | "$ref" => {}
                _ if flat.get(key).is_none() => flat[key] = value.clone(),
                _ => {}
            }
        }
        let referred = schema["$ref"].as_str().filter(|name| seen.insert(name)).and_then(|name| self.target(name));
        let chosen = items(&schema["oneOf"]).chain(items(&schema["anyOf"])).find(|choice| choice["type"] != "null");
        for part in referred.into_iter().chain(items(&schema["allOf"])).chain(chosen).filter(|_| depth < MAX_DEPTH) {
            self.merge(part, flat, seen, depth + 1);
        }
    }
}

impl FlatSchema {
    /// The schema's type, as stated or as its other keywords suggest.
    pub(crate) fn kind(&self) -> Option<&str> {
        let implied = || match self.properties().next() {
            Some(_) => Some("object"),
            None => self.0.get("items").map(|_| "array"),
        };
        types(&self.0).find(|name| *name != "null").or_else(implied)
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        entries(&self.0["properties"])
    }

    pub(crate) fn requires(&self, name: &str) -> bool {
        items(&self.0["required"]).any(|required| required == name)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.0["readOnly"] == true
    }

    fn count(&self, key: &str) -> Option<usize> {
        self.0[key].as_f64().map(|count| count as usize)
    }
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    schema["type"].as_str().into_iter().chain(items(&schema["type"]).filter_map(Value::as_str))
}

/// The lower and the upper bound. OpenAPI 3.0 marks a bound as exclusive, where 3.1 gives an exclusive bound of its
/// own.
fn bounds(schema: &Value) -> [Option<Bound>; 2] {
    [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")].map(|(plain, exclusive)| {
        let exclusive_bound = schema[exclusive].as_f64().map(|value| Bound { value, is_exclusive: true });
        exclusive_bound.or(schema[plain].as_f64().map(|value| Bound { value, is_exclusive: schema[exclusive] == true }))
    })
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { json!(value as i64) } else { json!(value) }
}
