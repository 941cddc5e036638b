//! Describes a group of endpoints for the templates, and names each of its schemas.

use serde::Serialize;
use serde_json::{Value, json};
use testcraft_feature::specification::{Endpoint, Field, Fields, Kind, Module, Payload, path_parameters};

use super::Refusal;
use super::fields::{refuse_among, view, views};
use super::words::{PYTHON_WORDS, SCRIPT_WORDS, pascal, singular, snake};

const SCHEMA_WORDS: &str = "model_config model_dump model_validate field_validator";
const HANDLER_WORDS: &str = "body request response session router";

/// A group of endpoints as the templates see it.
pub(super) struct ModuleView {
    /// Each shape comes after the shapes that it holds.
    pub(super) shapes: Vec<Shape>,
    /// These lack what depends on the server: `local_path`, and `middleware` as code spells it.
    pub(super) endpoints: Vec<Value>,
}

/// A named set of fields, such as a request's body.
#[derive(Clone, Default, Serialize)]
pub(super) struct Shape {
    pub(super) name: String,
    #[serde(serialize_with = "as_views")]
    pub(super) fields: Fields,
    /// Any field may be left out.
    partial: bool,
    is_request: bool,
    is_parameters: bool,
    is_query: bool,
}

impl ModuleView {
    pub(super) fn of(name: &str, module: &Module, partial: Option<&str>, is_python: bool) -> Result<Self, Refusal> {
        let shape =
            |(name, fields): &(String, Fields)| Shape { partial: partial == Some(name), ..Shape::new(name, fields) };
        let mut view = Self { shapes: module.schemas.iter().map(shape).collect(), endpoints: Vec::new() };
        for (endpoint_name, endpoint) in module.endpoints.iter() {
            let (at, inputs) = (format!("api.{name}.endpoints.{endpoint_name}"), path_parameters(&endpoint.path));
            if is_python {
                let handler = snake(endpoint_name);
                let names = inputs.iter().copied().chain(endpoint.query.names()).chain([handler.as_str()]);
                refuse_among(&at, names, &[PYTHON_WORDS, HANDLER_WORDS])?;
            }
            refuse_among(&at, inputs.into_iter(), &[SCRIPT_WORDS, "body query headers response"])?;
            view.add(name, endpoint_name, endpoint);
        }
        for shape in view.shapes.iter().filter(|_| is_python) {
            refuse_among(&format!("api.{name}: {}", shape.name), shape.fields.names(), &[PYTHON_WORDS, SCHEMA_WORDS])?;
        }
        let mut waiting = std::mem::take(&mut view.shapes);
        while let Some(first) = waiting.first() {
            let next = waiting.iter().position(|shape| !waiting.iter().any(|other| shape.holds(&other.name)));
            let next = next.ok_or_else(|| {
                Refusal(format!("api.{name}: the schema {} holds itself, or one that does", first.name))
            })?;
            view.shapes.push(waiting.remove(next));
        }
        for outer in (0..view.shapes.len()).rev() {
            let outer = view.shapes[outer].clone();
            for inner in &mut view.shapes {
                inner.is_request |= outer.is_request && outer.holds(&inner.name);
            }
        }
        Ok(view)
    }

    fn add(&mut self, module: &str, name: &str, endpoint: &Endpoint) {
        let class = pascal(name);
        let mut typed = |payload: &Option<Payload>, suffix: &str| match payload.as_ref()? {
            Payload::Typed(field) => Some((**field).clone()),
            Payload::Fields(fields) => {
                self.shapes.push(Shape::new(&format!("{class}{suffix}"), fields));
                Some(Field::of(Kind::Named(format!("{class}{suffix}"))))
            }
        };
        let (request, response) = (typed(&endpoint.request, "Request"), typed(&endpoint.response, "Response"));
        let is_sent = |shape: &&mut Shape| request.as_ref().is_some_and(|field| field.kind.to_string() == shape.name);
        self.shapes.iter_mut().filter(is_sent).for_each(|shape| shape.is_request = true);
        let typed_parameter =
            |name: &str| (name.to_owned(), endpoint.parameters.named(name).cloned().unwrap_or_default());
        let parameters: Fields = path_parameters(&endpoint.path).into_iter().map(typed_parameter).collect();
        let parameter_shapes = || self.shapes.iter().filter(|shape| shape.is_parameters);
        let same = parameter_shapes().find(|shape| shape.fields == parameters).map(|shape| shape.name.clone());
        let subject = if parameter_shapes().next().is_none() { pascal(&singular(module)) } else { class.clone() };
        let parameters_shape = same.clone().unwrap_or_else(|| format!("{subject}Params"));
        if same.is_none() && !parameters.is_empty() {
            self.shapes.push(Shape { is_parameters: true, ..Shape::new(&parameters_shape, &parameters) });
        }
        if !endpoint.query.is_empty() {
            self.shapes.push(Shape { is_query: true, ..Shape::new(&format!("{class}Query"), &endpoint.query) });
        }
        self.endpoints.push(json!({
            "name": name,
            "description": endpoint.description,
            "method": endpoint.method,
            "path": endpoint.path,
            "status": endpoint.status.unwrap_or(200),
            "parameters": views(&parameters),
            "parameters_shape": parameters_shape,
            "query": views(&endpoint.query),
            "query_shape": format!("{class}Query"),
            "has_schema": !parameters.is_empty() || !endpoint.query.is_empty() || request.is_some() || response.is_some(),
            "request": request.map(|field| view("", &field)),
            "response": response.map(|field| view("", &field)),
            "errors": endpoint.errors.iter().map(|(status, meaning)| json!({ "status": status, "meaning": meaning })).collect::<Vec<_>>(),
            "code": endpoint.code,
        }));
    }

    /// Whether the endpoint refuses an empty object as its request.
    pub(super) fn needs_a_field(&self, endpoint: &Value) -> bool {
        let is_its = |shape: &&Shape| endpoint["request"]["type"] == shape.name.as_str() && !shape.partial;
        self.shapes.iter().filter(is_its).any(|shape| shape.fields.values().any(Field::is_required))
    }
}

impl Shape {
    fn new(name: &str, fields: &Fields) -> Self {
        Self { name: name.into(), fields: fields.clone(), ..Self::default() }
    }

    fn holds(&self, name: &str) -> bool {
        self.fields.values().any(|field| matches!(&field.kind, Kind::Named(named) if named == name))
    }

    /// Whether this is a request's body. FastAPI takes the other shapes as parameters of the handler.
    pub(super) fn is_a_body(&self) -> bool {
        !self.is_parameters && !self.is_query
    }
}

fn as_views<S: serde::Serializer>(fields: &Fields, serializer: S) -> Result<S::Ok, S::Error> {
    views(fields).serialize(serializer)
}
