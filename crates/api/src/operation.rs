//! What an API promises, whoever says so.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use testcraft_domain::{Place, Unreached};
use testcraft_map::model::{ANY_METHOD, Endpoint};

use crate::names;
use crate::spec::Documents;

pub(crate) const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

#[derive(Clone, Debug)]
pub struct Api {
    pub origin: Origin,
    /// What goes before each path. It is empty or starts with a slash.
    pub base: String,
    pub(crate) operations: Vec<Operation>,
    pub(crate) documents: Documents,
    /// What was left unread.
    pub(crate) gaps: Vec<Unreached>,
}

/// The firmer the source, the more answers can contradict it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A file, which is meant to list every status.
    Written,
    /// The document that a framework makes of its routes, which knows nothing of the errors that they raise.
    Served,
    /// Read off the source, and so a guess.
    Routes,
}

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) method: String,
    pub(crate) path: String,
    /// For naming tests. No two operations share one.
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) summary: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Payload>,
    /// By status, `4XX` or `DEFAULT`.
    pub(crate) responses: BTreeMap<String, Documented>,
    /// Any one of these lets a request in. With none, the operation is open.
    pub(crate) guards: Vec<Guard>,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Debug)]
pub(crate) struct Payload {
    pub(crate) media_type: String,
    pub(crate) is_required: bool,
    pub(crate) schema: Value,
    pub(crate) example: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Documented {
    /// Of a body in JSON.
    pub(crate) schema: Option<Value>,
    pub(crate) has_other_types: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Guard {
    /// Such as "a bearer token".
    pub(crate) wants: String,
    /// A header of the right form that lets nobody in.
    pub(crate) forged: Option<(String, String)>,
}

impl Api {
    pub(crate) fn new(origin: Origin, mut operations: Vec<Operation>, documents: Documents) -> Self {
        let mut taken = BTreeSet::new();
        for operation in &mut operations {
            operation.name = names::unique(&operation.plain_name(), '_', &mut taken);
            // A document may forget to declare a parameter of the path.
            for name in path_parameters(&operation.path) {
                if !operation.parameters.iter().any(|own| own.location == Location::Path && own.name == name) {
                    operation.parameters.push(Parameter::plain(name, Location::Path, true, json!({})));
                }
            }
        }
        Self { origin, base: String::new(), operations, documents, gaps: Vec::new() }
    }

    /// The others keep their places and their names.
    pub(crate) fn add(&mut self, operation: Operation) {
        let mut taken = BTreeSet::new();
        self.operations.iter().for_each(|known| _ = names::unique(&known.name, '_', &mut taken));
        self.operations.push(Operation { name: names::unique(&operation.plain_name(), '_', &mut taken), ..operation });
    }

    pub fn operation_count(&self) -> usize {
        self.operations.len()
    }

    /// How many of the operations are among these routes, under whatever prefix.
    pub fn overlap(&self, endpoints: &[&Endpoint]) -> usize {
        self.operations.iter().filter(|own| endpoints.iter().any(|endpoint| own.is_served_by(endpoint))).count()
    }

    /// For a document that is in no file: each operation is where its route is, or else at `otherwise`.
    pub fn locate(&mut self, endpoints: &[&Endpoint], otherwise: &Place) {
        for operation in &mut self.operations {
            let routes = endpoints.iter().filter(|endpoint| operation.is_served_by(endpoint));
            let at = routes.min_by_key(|endpoint| endpoint.path.len()).map(|endpoint| &endpoint.at);
            operation.place = at.map_or(otherwise.clone(), |at| Place { path: at.file.clone(), line: at.line });
        }
        self.operations.sort_by(|a, b| a.place.cmp(&b.place));
    }
}

impl Operation {
    fn plain_name(&self) -> String {
        let path = if self.path == "/" { "root".into() } else { self.path.replace('{', " by ") };
        names::words(&format!("{} {path}", self.method.to_lowercase()))
    }

    fn is_served_by(&self, endpoint: &Endpoint) -> bool {
        [self.method.as_str(), ANY_METHOD].contains(&endpoint.method.as_str())
            && outline(&endpoint.path).ends_with(&outline(&self.path))
            && (self.path != "/" || endpoint.path == "/")
    }

    /// Such as `GET /books/{id}`, fit to stand in quotes.
    pub(crate) fn heading(&self) -> String {
        names::title(&format!("{} {}", self.method, self.path), "/{}-_.:")
    }

    pub(crate) fn documented(&self, status: u16) -> Option<&Documented> {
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
pub(crate) fn outline(path: &str) -> String {
    let parts = path.trim_end_matches('/').split('/').map(|part| if part.starts_with('{') { "{}" } else { part });
    parts.collect::<Vec<_>>().join("/")
}
