//! The values of one request, and the ways to vary them one at a time.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Kind;
use crate::operation::{Api, Location, Operation, Parameter, path_parameters};
use crate::request::{Body, FORM, Request, Step, as_text, encoded, encoded_path, query};
use crate::schema::Edge;
use crate::spec::{entries, is_json};

/// For each operation, of each sort. Past these a file is no longer read.
const MAX_MISSING: usize = 4;
const MAX_WRONG_TYPES: usize = 3;
const MAX_EDGES: usize = 8;
/// Servers refuse a long address for its own sake.
const LONGEST_PARAMETER: usize = 1000;
const DEEPEST_PARAMETER: usize = 3;

/// What a request stands on.
#[derive(Clone, Default)]
pub(super) struct Footing {
    pub(super) given: Vec<Step>,
    pub(super) headers: Vec<(String, String)>,
    /// For a parameter of the path, by its place there, the name under which a step saved its value.
    pub(super) made: BTreeMap<usize, String>,
    /// The form's field for a token, and the name under which a step saved that.
    pub(super) token: Option<(String, String)>,
}

#[derive(Clone)]
pub(super) struct Values<'a> {
    api: &'a Api,
    operation: &'a Operation,
    /// One for each of the operation's.
    parameters: Vec<Option<Value>>,
    body: Option<Value>,
    /// The point of the request is a value in its path, so nothing made beforehand may replace that.
    varied_in_path: Option<usize>,
}

/// A parameter, or a field at the top of the body.
struct Slot<'a> {
    name: &'a str,
    parameter: Option<usize>,
    schema: &'a Value,
    is_required: bool,
    usual: Value,
}

impl<'a> Values<'a> {
    /// Only what is required. It fails with the reason that no valid request can be made.
    pub(super) fn plain(api: &'a Api, operation: &'a Operation) -> Result<Self, String> {
        let valid = |schema: &Value, example: &Option<Value>, name: &str| {
            let given = example.clone().filter(|example| api.documents.allows(schema, example));
            let value = given.unwrap_or_else(|| api.documents.example(schema, name));
            let is_valid = api.documents.allows(schema, &value);
            is_valid
                .then_some(value)
                .ok_or_else(|| format!("needs an example of {name}: none could be made from its schema"))
        };
        let required = |parameter: &Parameter| {
            let value = || valid(&parameter.schema, &parameter.example, &parameter.name);
            parameter
                .is_required
                .then(|| Ok::<_, String>(with_a_field(api, &parameter.schema, value()?, 0)))
                .transpose()
        };
        let parameters = operation.parameters.iter().map(required).collect::<Result<_, _>>()?;
        let body = match &operation.body {
            Some(body) if is_json(&body.media_type) || body.media_type.starts_with(FORM) => {
                let value = valid(&body.schema, &body.example, "its body")?;
                let is_unknown = body.example.is_none() && api.documents.flat(&body.schema).kind().is_none();
                Some(if is_unknown && value.is_string() { Value::Object(Default::default()) } else { value })
            }
            Some(body) if body.is_required => {
                return Err(format!("takes {}, and only JSON and forms are sent", body.media_type));
            }
            _ => None,
        };
        let mut values = Self { api, operation, parameters, body, varied_in_path: None };
        // Where nothing is known to be required, an empty body is the least likely to be accepted.
        if values.body.as_ref().is_some_and(|body| entries(body).next().is_none() && body.is_object()) {
            values = values.with_all(|slot| slot.parameter.is_none());
        }
        Ok(values)
    }

    pub(super) fn variations(&self) -> Vec<(Kind, String, Self)> {
        let (documents, flat) = (&self.api.documents, self.flat_body());
        let slots = self.slots(&flat);
        let travels_as_text = |slot: &Slot| slot.parameter.is_some() || self.is_form();
        let is_in_path = |slot: &&Slot| self.location(slot) == Some(Location::Path);
        let titled = |kind, phrase: &str, slot: &Slot, value| {
            (kind, format!("with {} {phrase}", slot.name), self.with(slot, Some(value)))
        };
        // An empty value may count as none.
        let can_travel = |slot: &Slot, value: &Value| {
            !travels_as_text(slot) || (1..LONGEST_PARAMETER).contains(&as_text(value).len()) && !value.is_array()
        };
        let (mut allowed, mut past) = (Vec::new(), Vec::new());
        for slot in &slots {
            for Edge { phrase, value, is_allowed } in documents.edges(slot.schema, &slot.usual) {
                match (can_travel(slot, &value), is_allowed) {
                    (false, _) => {}
                    (true, true) => allowed.push(titled(Kind::Edge, &phrase, slot, value)),
                    (true, false) => past.push(titled(Kind::Invalid, &phrase, slot, value)),
                }
            }
        }
        // The bounds come before the choices, which are less often wrong.
        allowed.sort_by_key(|(_, title, _)| title.contains(" set to "));
        let missing = slots.iter().filter(|slot| slot.is_required && !is_in_path(slot));
        let missing = missing.map(|slot| (Kind::Invalid, format!("without {}", slot.name), self.with(slot, None)));
        let wrong = slots.iter().filter_map(|slot| {
            Some(titled(
                Kind::Invalid,
                "of the wrong type",
                slot,
                documents.of_wrong_type(slot.schema, travels_as_text(slot))?,
            ))
        });
        let unknown = slots.iter().rfind(is_in_path).and_then(|slot| {
            let values = self.with(slot, Some(documents.unknown_id(slot.schema, &slot.usual)?));
            Some((Kind::UnknownId, format!("with an unknown {}", slot.name), values))
        });
        let full = self.with_all(|slot| self.location(slot).is_none_or(|location| location == Location::Query));
        let is_fuller = full.parameters != self.parameters || full.body != self.body;
        let all = (is_fuller.then(|| (Kind::Fuller, "with every option".to_owned(), full)).into_iter())
            .chain(allowed.into_iter().take(MAX_EDGES))
            .chain(unknown)
            .chain(missing.take(MAX_MISSING))
            .chain(past.into_iter().take(MAX_EDGES))
            .chain(wrong.take(MAX_WRONG_TYPES));
        // A field's own schema is not the last word, since the body may have alternatives.
        all.filter(|(kind, _, values)| values.is_valid() != (*kind == Kind::Invalid)).collect()
    }

    /// The footing without what these values have no use for.
    pub(super) fn within(&self, footing: &Footing) -> Footing {
        let mut footing = footing.clone();
        if let Some(place) = self.varied_in_path {
            let unused = footing.made.split_off(&place);
            footing
                .given
                .retain(|step| step.saves.as_ref().is_none_or(|(name, _)| unused.values().all(|own| own != name)));
        }
        footing
    }

    pub(super) fn request(&self, footing: &Footing) -> Request {
        let all = self.operation.parameters.iter().zip(&self.parameters);
        let given: Vec<(&Parameter, &Value)> = all.filter_map(|(own, value)| Some((own, value.as_ref()?))).collect();
        let pairs = |location: Location| {
            given.iter().filter(move |(own, _)| own.location == location).flat_map(|(own, value)| pairs(own, value))
        };
        let (mut target, mut rest) = (encoded_path(&self.api.base), self.operation.path.as_str());
        for (place, name) in path_parameters(&self.operation.path).into_iter().enumerate() {
            let (before, after) = rest.split_once(&format!("{{{name}}}")).unwrap_or((rest, ""));
            let own = || pairs(Location::Path).find(|(own, _)| own == name).map(|(_, text)| encoded(&text));
            let value = footing.made.get(&place).map(|saved| format!("{{{saved}}}")).or_else(own);
            (target, rest) = (target + &encoded_path(before) + &value.unwrap_or_default(), after);
        }
        target += &encoded_path(rest);
        target.extend(Some(query(pairs(Location::Query))).filter(|own| !own.is_empty()).map(|own| format!("?{own}")));
        let cookies: Vec<String> = pairs(Location::Cookie).map(|pair| query([pair])).collect();
        let mut headers: Vec<(String, String)> = pairs(Location::Header).collect();
        headers.extend((!cookies.is_empty()).then(|| ("Cookie".into(), cookies.join("; "))));
        let media_type = self.operation.body.as_ref().map(|body| &body.media_type).filter(|_| self.body.is_some());
        headers.extend(media_type.filter(|own| own.contains("+json")).map(|own| ("Content-Type".into(), own.clone())));
        headers.retain(|(name, _)| footing.headers.iter().all(|(own, _)| !own.eq_ignore_ascii_case(name)));
        headers.extend(footing.headers.iter().cloned());
        let mut body =
            self.body.as_ref().map(|body| if self.is_form() { Body::form(body) } else { Body::Json(body.clone()) });
        if let (Some(Body::Form(fields)), Some((field, saved))) = (&mut body, &footing.token) {
            fields.insert(field.clone(), format!("{{{saved}}}").into());
        }
        Request { method: self.operation.method.clone(), target, headers, body }
    }

    fn flat_body(&self) -> crate::schema::Flat {
        self.api.documents.flat(self.operation.body.as_ref().map_or(&Value::Null, |body| &body.schema))
    }

    fn slots<'b>(&'b self, body: &'b crate::schema::Flat) -> Vec<Slot<'b>> {
        let documents = &self.api.documents;
        let parameters = self.operation.parameters.iter().enumerate().map(|(index, own)| Slot {
            name: &own.name,
            parameter: Some(index),
            schema: &own.schema,
            is_required: own.is_required,
            usual: (self.parameters[index].clone().or(own.example.clone()))
                .unwrap_or_else(|| with_a_field(self.api, &own.schema, documents.example(&own.schema, &own.name), 0)),
        });
        let sent = self.body.as_ref().and_then(Value::as_object);
        let fields = body.properties().filter(|(_, schema)| !documents.flat(schema).is_read_only());
        let fields = fields.filter_map(|(name, schema)| {
            let usual = sent?.get(name).cloned().unwrap_or_else(|| documents.example(schema, name));
            Some(Slot { name, parameter: None, schema, is_required: body.requires(name), usual })
        });
        fields.chain(parameters).collect()
    }

    fn location(&self, slot: &Slot) -> Option<Location> {
        slot.parameter.map(|index| self.operation.parameters[index].location)
    }

    fn is_form(&self) -> bool {
        self.operation.body.as_ref().is_some_and(|body| body.media_type.starts_with(FORM))
    }

    fn is_valid(&self) -> bool {
        let allows = |schema, value| self.api.documents.allows(schema, value);
        let mut parameters = self.operation.parameters.iter().zip(&self.parameters);
        parameters.all(|(own, value)| value.as_ref().map_or(!own.is_required, |value| allows(&own.schema, value)))
            && self.operation.body.iter().zip(&self.body).all(|(own, value)| allows(&own.schema, value))
    }

    fn with(&self, slot: &Slot, value: Option<Value>) -> Self {
        let mut values = self.clone();
        if self.location(slot) == Some(Location::Path) {
            values.varied_in_path = path_parameters(&self.operation.path).iter().position(|own| *own == slot.name);
        }
        match (slot.parameter, values.body.as_mut().and_then(Value::as_object_mut), value) {
            (Some(index), _, value) => values.parameters[index] = value,
            (None, Some(body), Some(value)) => _ = body.insert(slot.name.to_owned(), value),
            (None, Some(body), None) => _ = body.remove(slot.name),
            (None, None, _) => {}
        }
        values
    }

    fn with_all(&self, is_wanted: impl Fn(&Slot) -> bool) -> Self {
        let flat = self.flat_body();
        let slots = self.slots(&flat);
        let wanted = slots.iter().filter(|slot| is_wanted(slot) && self.api.documents.allows(slot.schema, &slot.usual));
        wanted.fold(self.clone(), |values, slot| values.with(slot, Some(slot.usual.clone())))
    }
}

/// An empty object leaves no trace in a request, so a parameter that is one gets its first field, and so on down.
fn with_a_field(api: &Api, schema: &Value, value: Value, depth: usize) -> Value {
    let (documents, is_empty) = (&api.documents, value.as_object().is_some_and(|fields| fields.is_empty()));
    let flat = documents.flat(schema);
    let filled = flat.properties().next().filter(|_| is_empty && depth < DEEPEST_PARAMETER).map(|(name, field)| {
        Value::from_iter([(name, with_a_field(api, field, documents.example(field, name), depth + 1))])
    });
    filled.filter(|filled| documents.allows(schema, filled)).unwrap_or(value)
}

fn deep_pairs(name: String, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, inner)| deep_pairs(format!("{name}[{key}]"), inner)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| deep_pairs(name.clone(), item)).collect(),
        _ => vec![(name, as_text(value))],
    }
}

fn pairs(parameter: &Parameter, value: &Value) -> Vec<(String, String)> {
    let named = |text: String| (parameter.name.clone(), text);
    match (value, parameter.separator) {
        _ if parameter.is_deep => deep_pairs(parameter.name.clone(), value),
        (Value::Array(items), None) => items.iter().map(as_text).map(named).collect(),
        (Value::Array(items), Some(mark)) => {
            vec![named(items.iter().map(as_text).collect::<Vec<_>>().join(&mark.to_string()))]
        }
        (Value::Object(fields), None) => fields.iter().map(|(name, value)| (name.clone(), as_text(value))).collect(),
        (Value::Object(fields), Some(mark)) => {
            let parts = fields.iter().flat_map(|(name, value)| [name.clone(), as_text(value)]);
            vec![named(Vec::from_iter(parts).join(&mark.to_string()))]
        }
        _ => vec![named(as_text(value))],
    }
}
