//! Describes fields for the templates, with sample values for tests.

use serde_json::{Value, json};
use testcraft_feature::specification::{Field, Fields, Kind, Scalar};

use super::Refusal;
use super::words::{is_among, kebab, words};

const LARGEST_INTEGER: f64 = 2_147_483_647.0;

pub(super) fn views(fields: &Fields) -> Vec<Value> {
    fields.iter().map(|(name, field)| view(name, field)).collect()
}

pub(super) fn view(name: &str, field: &Field) -> Value {
    let default = field.default.as_ref().map(|default| match default {
        Scalar::Number(value) => number(*value),
        other => json!(other),
    });
    let mut view = json!({
        "name": name,
        "type": field.kind.to_string(),
        "is_named": matches!(field.kind, Kind::Named(_)),
        "description": field.description,
        "optional": field.optional,
        "list": field.list,
        "is_required": field.is_required(),
        "has_default": default.is_some(),
        "default": default,
        "values": field.values,
        "unique": field.unique,
        "index": field.index,
        "references": field.references,
        "on_delete": field.on_delete,
        "input": field.input,
        "sample": sample(name, field, 0),
        "other": sample(name, field, 1),
    });
    let lengths = [("min_length", field.min_length.map(f64::from)), ("max_length", field.max_length.map(f64::from))];
    for (key, limit) in lengths.into_iter().chain([("minimum", field.minimum), ("maximum", field.maximum)]) {
        limit.into_iter().for_each(|limit| view[key] = number(limit));
    }
    view
}

/// A valid value for the field. Each `variant` gives a different one, as far as the field allows.
pub(super) fn sample(name: &str, field: &Field, variant: usize) -> Value {
    let sized = |start: String, end: &str| {
        let room = |length: u32| (length as usize).saturating_sub(end.len());
        let start: String = start.chars().take(field.max_length.map_or(usize::MAX, room)).collect();
        json!(format!("{:x<1$}{end}", start.trim_end(), field.min_length.map_or(0, room)))
    };
    let day = 10 + variant % 18;
    match &field.kind {
        _ if !field.values.is_empty() => json!(field.values[variant % field.values.len()]),
        Kind::Email => sized(format!("{}{}", kebab(name), variant + 1), "@example.com"),
        Kind::Integer | Kind::Bigint | Kind::Number => {
            let (low, high) = (field.minimum.unwrap_or(f64::MIN), field.maximum.unwrap_or(f64::MAX));
            let first = (if field.kind == Kind::Number { 1.5_f64 } else { 1.0 }).min(high - 1.0).max(low);
            number((first + variant as f64).min(high))
        }
        Kind::Decimal => json!(format!("{}.25", variant + 12)),
        Kind::Boolean => json!(variant.is_multiple_of(2)),
        Kind::Date => json!(format!("2024-03-{day}")),
        Kind::Datetime => json!(format!("2024-03-{day}T09:30:00.000Z")),
        Kind::Uuid => json!(format!("5f0c1d2e-7a4b-4c3d-9e8f-{:012}", variant + 1)),
        _ if variant < 2 => sized(format!("{} {}", ["Example", "Other"][variant], words(name)), ""),
        _ => sized(format!("Example {}", words(name)), &format!(" {variant}")),
    }
}

/// Limits an integer to what its column can store, so that a larger one is a bad request and not a server error.
pub(super) fn bounded(field: Field) -> Field {
    match field.kind {
        Kind::Integer => Field {
            minimum: field.minimum.or(Some(-LARGEST_INTEGER - 1.0)),
            maximum: field.maximum.or(Some(LARGEST_INTEGER)),
            ..field
        },
        _ => field,
    }
}

/// Refuses names that the language or a library keeps for itself.
pub(super) fn refuse_among<'a>(
    at: &str,
    mut names: impl Iterator<Item = &'a str>,
    reserved: &[&str],
) -> Result<(), Refusal> {
    match names.find(|name| reserved.iter().any(|words| is_among(name, words))) {
        Some(name) => {
            Err(Refusal(format!("{at}: `{name}` is reserved in the code that is written for it; choose another name")))
        }
        None => Ok(()),
    }
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { json!(value as i64) } else { json!(value) }
}
