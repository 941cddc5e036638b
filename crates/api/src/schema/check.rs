//! Checks a value against a schema, and reports only what is surely wrong.
//!
//! This is more lenient than a JSON Schema validator, because a violation is reported to the user as a bug. It takes
//! the schemas of Swagger 2, OpenAPI 3.0 and 3.1 alike, honours `nullable`, `readOnly` and `writeOnly`, reads `oneOf`
//! as `anyOf`, and ignores a malformed keyword or a reference that was not fetched.

use std::cell::Cell;

use regex::RegexBuilder;
use serde_json::Value;

use super::{bounds, number, types};
use crate::spec::{Documents, entries, items};

/// Limits the work, since schemas that refer to one another can branch without end.
const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 100;
const MAX_PATTERN_SIZE: usize = 1 << 20;

/// Which way a value travels. A request may leave out `readOnly` fields, and a response `writeOnly` ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToServer,
    ToClient,
}

struct Checker<'a> {
    documents: &'a Documents,
    direction: Direction,
    steps: Cell<usize>,
}

impl Documents {
    /// The first thing that is wrong, such as "body.price is a string, not a number". It quotes nothing of the value.
    pub(crate) fn violation(&self, schema: &Value, value: &Value, direction: Direction) -> Option<String> {
        Checker { documents: self, direction, steps: Cell::new(0) }.check(&[schema], value, "body", 0)
    }

    pub(crate) fn allows(&self, schema: &Value, value: &Value) -> bool {
        self.violation(schema, value, Direction::ToServer).is_none()
    }
}

impl Checker<'_> {
    /// Checks the value against the last of `schemas`. The earlier ones include that one, through `$ref` or `allOf`.
    fn check(&self, schemas: &[&Value], value: &Value, at: &str, depth: usize) -> Option<String> {
        let schema = *schemas.last()?;
        let is_nullable = schema["nullable"] == true || schema["x-nullable"] == true;
        if self.steps.replace(self.steps.get() + 1) > MAX_STEPS || depth > MAX_DEPTH || value.is_null() && is_nullable {
            return None;
        }
        let against = |part: &Value| self.check(&[schemas, &[part]].concat(), value, at, depth + 1);
        // Alternatives often overlap, so a value that fits several of a `oneOf` is let through.
        let choice = |key: &str| {
            let problems: Option<Vec<String>> = items(&schema[key]).map(against).collect();
            problems?.into_iter().max_by_key(|problem| !problem.starts_with(&format!("{at} is ")))
        };
        let referred = schema["$ref"].as_str().and_then(|name| self.documents.target(name));
        (keyword_problem(schema, value).map(|problem| format!("{at} {problem}")))
            .or_else(|| referred.into_iter().chain(items(&schema["allOf"])).find_map(against))
            .or_else(|| choice("anyOf").or_else(|| choice("oneOf")))
            .or_else(|| self.nested_problem(schemas, value, at, depth + 1))
    }

    fn nested_problem(&self, schemas: &[&Value], value: &Value, at: &str, depth: usize) -> Option<String> {
        let (schema, documents) = (*schemas.last()?, self.documents);
        let one_way = if self.direction == Direction::ToServer { "readOnly" } else { "writeOnly" };
        // One part of an `allOf` may require what another describes.
        let is_excused = |name: &str| {
            schemas.iter().any(|whole| documents.flat(&documents.flat(whole).0["properties"][name]).0[one_way] == true)
        };
        let mut required = items(&schema["required"]).filter_map(Value::as_str).filter(|_| value.is_object());
        if let Some(name) = required.find(|name| value.get(name).is_none() && !is_excused(name)) {
            return Some(format!("{at} lacks {name}"));
        }
        let others = schema.get("additionalProperties").filter(|_| schema.get("patternProperties").is_none());
        let field = |(name, inner): (&String, &Value)| {
            self.check(&[schema["properties"].get(name).or(others)?], inner, &format!("{at}.{name}"), depth)
        };
        let item = |(index, inner): (usize, &Value)| {
            let item_schema = schema["prefixItems"].get(index).or(schema.get("items"))?;
            self.check(&[item_schema], inner, &format!("{at}[{index}]"), depth)
        };
        entries(value).find_map(field).or_else(|| items(value).enumerate().find_map(item))
    }
}

fn keyword_problem(schema: &Value, value: &Value) -> Option<String> {
    if *schema == false {
        return Some("is not allowed".into());
    }
    if types(schema).next().is_some() && !types(schema).any(|name| is_of_type(value, name)) {
        let wanted: Vec<String> = types(schema).map(with_article).collect();
        return Some(format!("is {}, not {}", with_article(type_of(value)), wanted.join(" or ")));
    }
    let is_equal = |other: &Value| other == value || other.is_number() && other.as_f64() == value.as_f64();
    if schema["enum"].is_array() && !items(&schema["enum"]).any(is_equal) || !schema.get("const").is_none_or(is_equal) {
        return Some("is none of its choices".into());
    }
    let length = |count: usize, least: &str, most: &str, unit: &str| {
        let short = schema[least].as_f64().filter(|least| (count as f64) < *least);
        let long = schema[most].as_f64().filter(|most| count as f64 > *most);
        (short.map(|least| format!("has fewer than {least} {unit}")))
            .or(long.map(|most| format!("has more than {most} {unit}")))
    };
    match value {
        Value::Number(number) => number_problem(schema, number.as_f64()?),
        Value::Array(list) => length(list.len(), "minItems", "maxItems", "items").or_else(|| {
            let repeats = || list.iter().enumerate().take(1000).any(|(index, item)| list[..index].contains(item));
            (schema["uniqueItems"] == true && repeats()).then(|| "repeats an item".into())
        }),
        Value::String(text) => length(text.chars().count(), "minLength", "maxLength", "characters").or_else(|| {
            let pattern = RegexBuilder::new(schema["pattern"].as_str()?).size_limit(MAX_PATTERN_SIZE).build().ok()?;
            (!pattern.is_match(text)).then(|| "does not match its pattern".into())
        }),
        _ => None,
    }
}

fn number_problem(schema: &Value, actual: f64) -> Option<String> {
    let [lower, upper] = bounds(schema);
    let low = lower.filter(|bound| actual < bound.value || bound.is_exclusive && actual == bound.value);
    let high = upper.filter(|bound| actual > bound.value || bound.is_exclusive && actual == bound.value);
    let step = schema["multipleOf"].as_f64().filter(|step| (actual / step - (actual / step).round()).abs() > 1e-6);
    (low.or(high).map(|bound| format!("is past its bound of {}", number(bound.value))))
        .or(step.map(|step| format!("is no multiple of {step}")))
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match name {
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "null" | "boolean" | "number" | "string" | "array" | "object" => type_of(value) == name,
        _ => true,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn with_article(name: &str) -> String {
    match name {
        "boolean" | "number" | "string" => format!("a {name}"),
        "integer" | "array" | "object" => format!("an {name}"),
        _ => name.to_owned(),
    }
}
