//! The inputs of a request, as a specification gives them and as one of the engine's cases holds them.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use testcraft_engine::case::{Call, Float, StepId, Value};
use testcraft_engine::catalog::Route;
use testcraft_engine::suggestion::Edit;

use crate::operation::path_parameters;
use crate::request::{Body, HttpRequest, as_text, encoded, query};

/// Where an input travels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// By its position among the variable parts of the path.
    Segment(usize),
    Query(String),
    Header(String),
    Field(String),
    /// A body that is not an object.
    Body,
}

/// `None` stands for a value that is known only as the test runs, such as a row's id.
pub(super) type Sent = BTreeMap<Part, Option<Json>>;

pub(super) fn sent_by(call: &Call, route: &Route) -> Sent {
    let mut sent = Sent::new();
    let given = |position: &usize| call.get(*position).map(to_json);
    let segments = route.segments.iter().enumerate();
    sent.extend(segments.filter_map(|(place, position)| Some((Part::Segment(place), given(position)?))));
    sent.extend(route.fields.iter().filter_map(|(name, position)| Some((Part::Query(name.clone()), given(position)?))));
    let tables = [(route.query, Part::Query as fn(_) -> _), (route.headers, Part::Header), (route.body, Part::Field)];
    for (position, part) in tables {
        match position.and_then(|position| call.get(position)) {
            Some(Value::Dict(pairs)) => {
                sent.extend(pairs.iter().filter_map(|(key, value)| Some((part(key.as_text()?), to_json(value)))));
            }
            Some(other) if position == route.body => _ = sent.insert(Part::Body, to_json(other)),
            _ => {}
        }
    }
    sent
}

/// Gives the input to the request that `step` makes, or takes it out. `None` if the operation has no place for it.
pub(super) fn edit(route: &Route, step: StepId, part: &Part, value: Option<&Json>) -> Option<Edit> {
    let value = value.map(from_json);
    let entry = |param: Option<usize>, key: &String, value| {
        Some(Edit::Entry { step, param: param?, within: Vec::new(), key: key.clone(), value })
    };
    let set = |param: Option<usize>, value: Option<Value>| Some(Edit::Set { step, param: param?, value: value? });
    match part {
        Part::Segment(place) => set(route.segments.get(*place).copied(), value),
        Part::Query(name) => match route.fields.iter().find(|(field, _)| field == name) {
            Some((_, position)) => set(Some(*position), value),
            None => entry(route.query, name, value),
        },
        Part::Header(name) => entry(route.headers, name, value),
        Part::Field(name) => entry(route.body, name, value),
        Part::Body => set(route.body, value),
    }
}

/// The request for a report. What is not known yet is shown by its name in braces.
pub(super) fn request(route: &Route, sent: &Sent, is_form: bool) -> HttpRequest {
    let shown = |name: &str, value: &Option<Json>| value.clone().unwrap_or_else(|| format!("{{{name}}}").into());
    let mut target = route.path.clone();
    for (place, name) in path_parameters(&route.path).into_iter().enumerate() {
        if let Some(Some(value)) = sent.get(&Part::Segment(place)) {
            target = target.replace(&format!("{{{name}}}"), &encoded(&as_text(value)));
        }
    }
    let (mut pairs, mut fields, mut body) = (Vec::new(), serde_json::Map::new(), None);
    for (part, value) in sent {
        match part {
            Part::Query(name) => pairs.push((name.clone(), as_text(&shown(name, value)))),
            Part::Field(name) => _ = fields.insert(name.clone(), shown(name, value)),
            Part::Body => body = Some(shown("body", value)),
            Part::Segment(_) | Part::Header(_) => {}
        }
    }
    target.extend((!pairs.is_empty()).then(|| format!("?{}", query(pairs))));
    let body = body.or((!fields.is_empty()).then_some(Json::Object(fields)));
    let body = body.map(|body| if is_form { Body::form(&body) } else { Body::Json(body) });
    HttpRequest { method: route.method.clone(), target, headers: Vec::new(), body }
}

fn to_json(value: &Value) -> Option<Json> {
    Some(match value {
        Value::None => Json::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => number.0.into(),
        Value::Str(text) => text.as_str().into(),
        Value::List(items) | Value::Tuple(items) => items.iter().map(to_json).collect::<Option<_>>()?,
        Value::Dict(pairs) => {
            Json::Object(pairs.iter().map(|(key, item)| Some((key.as_text()?, to_json(item)?))).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::None,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Float(Float(number.as_f64().unwrap_or_default())), Value::Int)
        }
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(fields) => {
            Value::Dict(fields.iter().map(|(key, item)| (Value::text(key), from_json(item))).collect())
        }
    }
}
