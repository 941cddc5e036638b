//! The operations of an API, in one form whether they come from a specification or from routes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use testcraft_domain::{Place, Unreached};
use testcraft_map::model::{ANY_METHOD, Endpoint};

use crate::names;
use crate::spec::Documents;

pub(crate) const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

/// The operations of one application, with the documents that their schemas refer to.
#[derive(Clone, Debug)]
pub struct Api {
    pub origin: Origin,
    /// The prefix of every path. It is empty or starts with a slash.
    pub base: String,
    pub(crate) operations: Vec<Operation>,
    pub(crate) documents: Documents,
    /// The parts of the API that could not be read.
    pub(crate) gaps: Vec<Unreached>,
}

/// Where the description of an API comes from. The more reliable it is, the more answers count as contradicting it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A file, which is meant to list every status.
    Written,
    /// The document that a framework makes of its routes, which knows nothing of the errors that they raise.
    Served,
    /// The routes in the source, from which the parameters and bodies are only guessed.
    Routes,
}

/// One method on one path.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) method: String,
    pub(crate) path: String,
    /// A unique name in snake case, for naming tests.
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) summary: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<BodySpec>,
    /// The documented responses, by status, `4XX` or `DEFAULT`.
    pub(crate) responses: BTreeMap<String, ResponseSpec>,
    /// Any one of these schemes lets a request in. With none, the operation is open.
    pub(crate) security: Vec<SecurityScheme>,
}

/// A value that is sent in the path, the query, a header or a cookie.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) location: Location,
    pub(crate) is_required: bool,
    pub(crate) schema: Value,
    pub(crate) example: Option<Value>,
    /// What stands between the items of a list; with none, the parameter is repeated.
    pub(crate) separator: Option<char>,
    /// The fields of an object travel as `name[field]`.
    pub(crate) is_deep: bool,
}

/// The part of a request that holds a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

/// The body that an operation takes.
#[derive(Clone, Debug)]
pub(crate) struct BodySpec {
    pub(crate) media_type: String,
    pub(crate) is_required: bool,
    pub(crate) schema: Value,
    pub(crate) example: Option<Value>,
}

/// What the specification says about one response.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResponseSpec {
    /// The schema of its JSON body.
    pub(crate) schema: Option<Value>,
    pub(crate) has_other_types: bool,
}

/// One way to authenticate.
#[derive(Clone, Debug)]
pub(crate) struct SecurityScheme {
    /// What it needs, in words, such as "a bearer token".
    pub(crate) credentials: String,
    /// A header of the right form with wrong credentials.
    pub(crate) wrong_header: Option<(String, String)>,
}

impl Api {
    pub(crate) fn new(origin: Origin, mut operations: Vec<Operation>, documents: Documents) -> Self {
        let mut taken = BTreeSet::new();
        for operation in &mut operations {
            operation.name = names::unique(&operation.plain_name(), '_', &mut taken);
            // A document may forget to declare a parameter of the path.
            for name in path_parameters(&operation.path) {
                let is_it = |parameter: &Parameter| parameter.location == Location::Path && parameter.name == name;
                if !operation.parameters.iter().any(is_it) {
                    operation.parameters.push(Parameter::plain(name, Location::Path, true, json!({})));
                }
            }
        }
        Self { origin, base: String::new(), operations, documents, gaps: Vec::new() }
    }

    /// Appends an operation. The others keep their indices and their names.
    pub(crate) fn add(&mut self, operation: Operation) {
        let mut taken = BTreeSet::new();
        self.operations.iter().for_each(|known| _ = names::unique(&known.name, '_', &mut taken));
        self.operations.push(Operation { name: names::unique(&operation.plain_name(), '_', &mut taken), ..operation });
    }

    pub fn operation_count(&self) -> usize {
        self.operations.len()
    }

    /// How many of the operations are among these routes, under whatever prefix.
    pub fn overlap(&self, endpoints: &[Endpoint]) -> usize {
        let is_served = |operation: &&Operation| endpoints.iter().any(|endpoint| operation.is_served_by(endpoint));
        self.operations.iter().filter(is_served).count()
    }
}

impl Operation {
    fn plain_name(&self) -> String {
        let path = if self.path == "/" { "root".into() } else { self.path.replace('{', " by ") };
        names::words(&format!("{} {path}", self.method.to_lowercase()))
    }

    fn is_served_by(&self, endpoint: &Endpoint) -> bool {
        [self.method.as_str(), ANY_METHOD].contains(&endpoint.method.as_str())
            && path_shape(&endpoint.path).ends_with(&path_shape(&self.path))
            && (self.path != "/" || endpoint.path == "/")
    }

    /// The method and the path, such as `GET /books/{id}`, with nothing that needs an escape.
    pub(crate) fn heading(&self) -> String {
        names::title(&format!("{} {}", self.method, self.path), "/{}-_.:")
    }

    /// The schema of its body, which is null if it takes none.
    pub(crate) fn body_schema(&self) -> &Value {
        self.body.as_ref().map_or(&Value::Null, |body| &body.schema)
    }

    pub(crate) fn unreached(&self, reason: &str, allow: Option<String>) -> Unreached {
        Unreached { place: self.place.clone(), reason: format!("{} {reason}", self.heading()), allow }
    }

    pub(crate) fn documented(&self, status: u16) -> Option<&ResponseSpec> {
        let keys = [status.to_string(), format!("{}XX", status / 100), "DEFAULT".to_owned()];
        keys.iter().find_map(|key| self.responses.get(key))
    }
}

impl Parameter {
    pub(crate) fn plain(name: &str, location: Location, is_required: bool, schema: Value) -> Self {
        Self { name: name.to_owned(), location, is_required, schema, example: None, separator: None, is_deep: false }
    }
}

pub(crate) fn path_parameters(path: &str) -> Vec<&str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
}

/// A path without the names of its parameters, and without a slash at its end.
pub(crate) fn path_shape(path: &str) -> String {
    let parts = path.trim_end_matches('/').split('/').map(|part| if part.starts_with('{') { "{}" } else { part });
    parts.collect::<Vec<_>>().join("/")
}
