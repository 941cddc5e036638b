//! The values of one request, and the ways to vary them one at a time.

use std::collections::BTreeMap;

use serde_json::Value;

use super::CaseKind;
use crate::contract::Part;
use crate::operation::{Api, Location, Operation, Parameter, path_parameters};
use crate::request::{Body, FORM, Header, HttpRequest, Step, as_text, encoded, encoded_path, query};
use crate::schema::{Boundary, FlatSchema};
use crate::spec::{entries, is_json};

/// These three limit the cases of each kind for one operation, so that its tests stay readable.
const MAX_MISSING: usize = 4;
const MAX_WRONG_TYPES: usize = 3;
const MAX_BOUNDARIES: usize = 8;
/// Servers refuse a long URL whatever it holds, so a longer parameter would test nothing.
const MAX_PARAMETER_LENGTH: usize = 1000;
const MAX_PARAMETER_DEPTH: usize = 3;

/// The steps that go before a request, and the values that they provide for it.
#[derive(Clone, Default)]
pub(super) struct Setup {
    pub(super) given: Vec<Step>,
    pub(super) headers: Vec<Header>,
    /// The variable that fills each path parameter, by the parameter's position.
    pub(super) path_variables: BTreeMap<usize, String>,
}

/// A value, or none, for each parameter of an operation and for its body.
#[derive(Clone)]
pub(crate) struct RequestValues<'a> {
    api: &'a Api,
    operation: &'a Operation,
    /// The values, in the order of the operation's parameters.
    parameters: Vec<Option<Value>>,
    body: Option<Value>,
    /// The position of the path parameter that this request varies. No step may replace its value.
    varied_in_path: Option<usize>,
}

/// A parameter, or a field at the top of the body.
struct Input<'a> {
    name: &'a str,
    parameter: Option<usize>,
    schema: &'a Value,
    is_required: bool,
    usual: Value,
}

impl<'a> RequestValues<'a> {
    /// The values of a request with only what is required, or the reason why none can be made.
    pub(crate) fn plain(api: &'a Api, operation: &'a Operation) -> Result<Self, String> {
        let valid = |schema: &Value, example: &Option<Value>, name: &str| {
            let given = example.clone().filter(|example| api.documents.allows(schema, example));
            let value = given.unwrap_or_else(|| api.documents.example(schema, name));
            let valid = Some(value).filter(|value| api.documents.allows(schema, value));
            valid.ok_or_else(|| format!("needs an example of {name}: none could be made from its schema"))
        };
        let required = |Parameter { name, schema, example, is_required, .. }: &Parameter| {
            is_required
                .then(|| valid(schema, example, name).map(|value| with_a_field(api, schema, value, 0)))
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
            values = values.with_all(|input| input.parameter.is_none());
        }
        Ok(values)
    }

    /// Requests that each differ from this one in one way, with their kinds and titles.
    pub(crate) fn variations(&self) -> Vec<(CaseKind, String, Self)> {
        let documents = &self.api.documents;
        let flat = documents.flat(self.operation.body_schema());
        let inputs = self.inputs(&flat);
        let travels_as_text = |input: &Input| input.parameter.is_some() || self.is_form();
        let is_in_path = |input: &&Input| self.location(input) == Some(Location::Path);
        let titled = |kind, phrase: &str, input: &Input, value| {
            (kind, format!("with {} {phrase}", input.name), self.with(input, Some(value)))
        };
        // An empty value may count as none.
        let can_travel = |input: &Input, value: &Value| {
            !travels_as_text(input) || (1..MAX_PARAMETER_LENGTH).contains(&as_text(value).len()) && !value.is_array()
        };
        let (mut allowed, mut past) = (Vec::new(), Vec::new());
        for input in &inputs {
            for Boundary { phrase, value, is_allowed } in documents.boundaries(input.schema, &input.usual) {
                match (can_travel(input, &value), is_allowed) {
                    (false, _) => {}
                    (true, true) => allowed.push(titled(CaseKind::Boundary, &phrase, input, value)),
                    (true, false) => past.push(titled(CaseKind::Invalid, &phrase, input, value)),
                }
            }
        }
        // The bounds come before the choices, which are less often wrong.
        allowed.sort_by_key(|(_, title, _)| title.contains(" set to "));
        let missing = inputs.iter().filter(|input| input.is_required && !is_in_path(input));
        let missing =
            missing.map(|input| (CaseKind::Invalid, format!("without {}", input.name), self.with(input, None)));
        let wrong = inputs.iter().filter_map(|input| {
            let value = documents.of_wrong_type(input.schema, travels_as_text(input))?;
            Some(titled(CaseKind::Invalid, "of the wrong type", input, value))
        });
        let unknown = inputs.iter().rfind(is_in_path).and_then(|input| {
            let values = self.with(input, Some(documents.unknown_id(input.schema, &input.usual)?));
            Some((CaseKind::UnknownId, format!("with an unknown {}", input.name), values))
        });
        let full = self.with_all(|input| self.location(input).is_none_or(|location| location == Location::Query));
        let is_fuller = full.parameters != self.parameters || full.body != self.body;
        let all = (is_fuller.then(|| (CaseKind::Extended, "with every option".to_owned(), full)).into_iter())
            .chain(allowed.into_iter().take(MAX_BOUNDARIES))
            .chain(unknown)
            .chain(missing.take(MAX_MISSING))
            .chain(past.into_iter().take(MAX_BOUNDARIES))
            .chain(wrong.take(MAX_WRONG_TYPES));
        // The whole body is checked again, since it may have alternatives that the field's schema does not show.
        all.filter(|(kind, _, values)| values.is_valid() != (*kind == CaseKind::Invalid)).collect()
    }

    /// The set-up without the steps that these values do not need.
    pub(super) fn within(&self, setup: &Setup) -> Setup {
        let mut setup = setup.clone();
        if let Some(place) = self.varied_in_path {
            let unused = setup.path_variables.split_off(&place);
            setup.given.retain(|step| step.variable().is_none_or(|name| unused.values().all(|saved| saved != name)));
        }
        setup
    }

    pub(super) fn request(&self, setup: &Setup) -> HttpRequest {
        let all = self.operation.parameters.iter().zip(&self.parameters);
        let given: Vec<(&Parameter, &Value)> =
            all.filter_map(|(parameter, value)| Some((parameter, value.as_ref()?))).collect();
        let pairs = |location: Location| {
            let there = given.iter().filter(move |(parameter, _)| parameter.location == location);
            there.flat_map(|(parameter, value)| pairs(parameter, value))
        };
        let (mut target, mut rest) = (encoded_path(&self.api.base), self.operation.path.as_str());
        for (place, name) in path_parameters(&self.operation.path).into_iter().enumerate() {
            let (before, after) = rest.split_once(&format!("{{{name}}}")).unwrap_or((rest, ""));
            let given_value =
                || pairs(Location::Path).find(|(parameter, _)| parameter == name).map(|(_, text)| encoded(&text));
            let value = setup.path_variables.get(&place).map(|saved| format!("{{{saved}}}")).or_else(given_value);
            (target, rest) = (target + &encoded_path(before) + &value.unwrap_or_default(), after);
        }
        target += &encoded_path(rest);
        let query_text = query(pairs(Location::Query));
        target.extend((!query_text.is_empty()).then(|| format!("?{query_text}")));
        let cookies: Vec<String> = pairs(Location::Cookie).map(|pair| query([pair])).collect();
        let mut headers: Vec<Header> = pairs(Location::Header).collect();
        headers.extend((!cookies.is_empty()).then(|| ("Cookie".into(), cookies.join("; "))));
        let media_type = self.operation.body.as_ref().map(|body| &body.media_type).filter(|_| self.body.is_some());
        let special_type = media_type.filter(|media_type| media_type.contains("+json"));
        headers.extend(special_type.map(|media_type| ("Content-Type".into(), media_type.clone())));
        headers.retain(|(name, _)| setup.headers.iter().all(|(header, _)| !header.eq_ignore_ascii_case(name)));
        headers.extend(setup.headers.iter().cloned());
        let body =
            self.body.as_ref().map(|body| if self.is_form() { Body::form(body) } else { Body::Json(body.clone()) });
        HttpRequest { method: self.operation.method.clone(), target, headers, body }
    }

    /// The values by where they travel. A number stays one, so that the engine can vary it.
    pub(crate) fn by_part(&self) -> BTreeMap<Part, Value> {
        let HttpRequest { headers, body, .. } = self.request(&Setup::default());
        let headers = headers.into_iter().filter(|(name, _)| name != "Content-Type");
        let mut parts = BTreeMap::from_iter(headers.map(|(name, text)| (Part::Header(name), text.into())));
        let places = path_parameters(&self.operation.path);
        for (parameter, value) in self.operation.parameters.iter().zip(&self.parameters) {
            let Some(value) = value else { continue };
            let pairs = pairs(parameter, value);
            for (name, text) in &pairs {
                let part = match (parameter.location, places.iter().position(|place| place == name)) {
                    (Location::Path, Some(place)) => Part::Segment(place),
                    (Location::Query, _) => Part::Query(name.clone()),
                    _ => continue,
                };
                let texts =
                    Vec::from_iter(pairs.iter().filter(|(other, _)| other == name).map(|(_, text)| text.clone()));
                let single = if value.is_number() { value.clone() } else { text.as_str().into() };
                parts.insert(part, if texts.len() > 1 { texts.into() } else { single });
            }
        }
        match body {
            Some(Body::Json(Value::Object(fields)) | Body::Form(fields)) => {
                parts.extend(fields.into_iter().map(|(name, value)| (Part::Field(name), value)));
            }
            Some(Body::Json(other)) => _ = parts.insert(Part::Body, other),
            None => {}
        }
        parts
    }

    fn inputs<'b>(&'b self, body: &'b FlatSchema) -> Vec<Input<'b>> {
        let documents = &self.api.documents;
        let parameters = self.operation.parameters.iter().enumerate().map(|(index, parameter)| Input {
            name: &parameter.name,
            parameter: Some(index),
            schema: &parameter.schema,
            is_required: parameter.is_required,
            usual: (self.parameters[index].clone().or(parameter.example.clone())).unwrap_or_else(|| {
                with_a_field(self.api, &parameter.schema, documents.example(&parameter.schema, &parameter.name), 0)
            }),
        });
        let sent = self.body.as_ref().and_then(Value::as_object);
        let fields = body.properties().filter(|(_, schema)| !documents.flat(schema).is_read_only());
        let fields = fields.filter_map(|(name, schema)| {
            let usual = sent?.get(name).cloned().unwrap_or_else(|| documents.example(schema, name));
            Some(Input { name, parameter: None, schema, is_required: body.requires(name), usual })
        });
        fields.chain(parameters).collect()
    }

    fn location(&self, input: &Input) -> Option<Location> {
        input.parameter.map(|index| self.operation.parameters[index].location)
    }

    fn is_form(&self) -> bool {
        self.operation.body.as_ref().is_some_and(|body| body.media_type.starts_with(FORM))
    }

    fn is_valid(&self) -> bool {
        let allows = |schema, value| self.api.documents.allows(schema, value);
        let mut parameters = self.operation.parameters.iter().zip(&self.parameters);
        parameters.all(|(parameter, value)| {
            value.as_ref().map_or(!parameter.is_required, |value| allows(&parameter.schema, value))
        }) && self.operation.body.iter().zip(&self.body).all(|(body, value)| allows(&body.schema, value))
    }

    fn with(&self, input: &Input, value: Option<Value>) -> Self {
        let mut values = self.clone();
        if self.location(input) == Some(Location::Path) {
            values.varied_in_path = path_parameters(&self.operation.path).iter().position(|name| *name == input.name);
        }
        match (input.parameter, values.body.as_mut().and_then(Value::as_object_mut), value) {
            (Some(index), _, value) => values.parameters[index] = value,
            (None, Some(body), Some(value)) => _ = body.insert(input.name.to_owned(), value),
            (None, Some(body), None) => _ = body.remove(input.name),
            (None, None, _) => {}
        }
        values
    }

    fn with_all(&self, is_wanted: impl Fn(&Input) -> bool) -> Self {
        let flat = self.api.documents.flat(self.operation.body_schema());
        let inputs = self.inputs(&flat);
        let wanted =
            inputs.iter().filter(|input| is_wanted(input) && self.api.documents.allows(input.schema, &input.usual));
        wanted.fold(self.clone(), |values, input| values.with(input, Some(input.usual.clone())))
    }
}

/// An empty object leaves no trace in a request, so a parameter that is one gets its first field, and so on down.
fn with_a_field(api: &Api, schema: &Value, value: Value, depth: usize) -> Value {
    let (documents, is_empty) = (&api.documents, value.as_object().is_some_and(|fields| fields.is_empty()));
    let flat = documents.flat(schema);
    let filled = flat.properties().next().filter(|_| is_empty && depth < MAX_PARAMETER_DEPTH).map(|(name, field)| {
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
    let joined = |parts: Vec<String>, mark: char| vec![named(parts.join(&mark.to_string()))];
    let fields = entries(value).map(|(name, field)| (name.clone(), as_text(field)));
    match (value, parameter.separator) {
        _ if parameter.is_deep => deep_pairs(parameter.name.clone(), value),
        (Value::Array(items), None) => items.iter().map(as_text).map(named).collect(),
        (Value::Array(items), Some(mark)) => joined(items.iter().map(as_text).collect(), mark),
        (Value::Object(_), None) => fields.collect(),
        (Value::Object(_), Some(mark)) => joined(fields.flat_map(|(name, text)| [name, text]).collect(), mark),
        _ => vec![named(as_text(value))],
    }
}
