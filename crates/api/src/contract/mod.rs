//! A specification as the engine's seeds and oracle.
//!
//! A [`Contract`] stands between the engine and its executor. It adds a goal for each kind of request that an API should
//! have a test of, suggests those requests, and keeps a response that contradicts the specification from being a test.

mod inputs;
mod request;
#[cfg(test)]
mod tests;
mod variations;

use std::collections::BTreeMap;

use testcraft_domain::{Findings, RepoPath, Secrets, Suspicion, Unreached};
use testcraft_engine::case::Case;
use testcraft_engine::catalog::{Catalog, Form, OpId, Route};
use testcraft_engine::observation::{Observation, Outcome};
use testcraft_map::model::{ANY_METHOD, Endpoint};

pub(crate) use self::inputs::Part;
use self::request::Request;
use crate::operation::{Api, Operation, Origin, path_shape};
use crate::spec::is_json;

/// What is known of an API before one of its modules is searched.
pub struct ApiSearch {
    pub specification: Option<(RepoPath, Api)>,
    /// The module's routes as the map sees them, with the prefixes that other modules add.
    pub endpoints: Vec<Endpoint>,
    /// The text of the files that testcraft has written for the module so far.
    pub earlier_tests: String,
    pub secrets: Secrets,
}

/// The requests of one module, and what their responses have shown so far.
pub struct Contract<'a> {
    search: &'a ApiSearch,
    api: Option<Api>,
    requests: BTreeMap<OpId, Request>,
    /// By the operation and the place or symptom, the shortest case that shows a bug.
    suspicions: BTreeMap<(OpId, String), (usize, Suspicion)>,
}

impl ApiSearch {
    /// The method and the path of each operation that takes JSON.
    pub fn json_bodies(&self) -> Vec<(String, String)> {
        let operations = self.specification.iter().flat_map(|(_, api)| &api.operations);
        let with_json = operations.filter(|each| each.body.as_ref().is_some_and(|body| is_json(&body.media_type)));
        with_json.map(|each| (each.method.clone(), each.path.clone())).collect()
    }

    /// A router that is tested by itself lacks the prefix under which the application includes it.
    fn operation_for<'a>(&self, api: &'a Api, route: &Route) -> Option<&'a Operation> {
        let own = path_shape(&route.path);
        let mapped = self.endpoints.iter().filter(|each| [route.method.as_str(), ANY_METHOD].contains(&&*each.method));
        // A document that the running application makes has that application's own paths.
        let longer = mapped.filter(|_| api.origin == Origin::Written).map(|endpoint| path_shape(&endpoint.path));
        let longer = longer.filter(|path| path.ends_with(&own)).min_by_key(String::len);
        let path = longer.unwrap_or(own);
        let is_there = |base: &str, each: &Operation| path_shape(&format!("{base}{}", each.path)) == path;
        let mut operations = api.operations.iter().filter(|each| each.method == route.method);
        operations.find(|each| is_there(&api.base, each) || is_there("", each))
    }
}

impl<'a> Contract<'a> {
    /// Leaves requests as the catalog's only operations under test, and adds their goals. `path` is the module's.
    pub fn new(search: &'a ApiSearch, path: &RepoPath, catalog: &mut Catalog) -> Self {
        let read = |text: String| Api::read(path, text.into(), Origin::Served, &|_| None).ok();
        let written = search.specification.as_ref().map(|(_, api)| api.clone());
        let api = written.or_else(|| catalog.specification.take().and_then(read));
        let mut requests = BTreeMap::new();
        for op in 0..catalog.operations.len() {
            let operation = &mut catalog.operations[op];
            operation.is_target &= operation.route.is_some();
            let Some(route) = operation.route.clone().filter(|_| operation.is_target) else { continue };
            // Invalid requests are wanted too.
            operation.params.iter_mut().for_each(|param| param.is_guarded = true);
            let mut request =
                Request::new(search, api.as_ref(), &route, path, operation.function.map(|at| &catalog.functions[at]));
            request.add_goals(catalog, op, &search.earlier_tests);
            requests.insert(op, request);
        }
        // The module's other code gets no test from this search.
        catalog.seeds.retain(|case| case.op().is_some_and(|op| requests.contains_key(&op)));
        Self { search, api, requests, suspicions: BTreeMap::new() }
    }

    /// Completes the executor's observation of a case.
    pub fn judge(&mut self, catalog: &Catalog, case: &Case, seen: &mut Observation) {
        let Some((step, call)) = case.steps.last().and_then(|step| Some((step.id, step.call()?))) else { return };
        let route = catalog.operations[call.op].route.as_ref();
        let Some((request, route)) = self.requests.get_mut(&call.op).zip(route) else { return };
        let exchange = request.exchange(catalog, case, route, inputs::sent_by(call, route), seen);
        let symptom = match &seen.outcome {
            // Without a place in the project, it was the client that refused the request.
            Outcome::Crash(crash) if crash.place.is_some() => {
                Some((crash.place.clone(), format!("raises {}", crash.name)))
            }
            Outcome::Raised(raised) => Some((None, format!("raises {}", raised.class.path))),
            Outcome::Returned(_) | Outcome::Unfit if exchange.answer.status >= 500 => {
                Some((None, format!("answers {}", exchange.answer.status)))
            }
            Outcome::Returned(_) => {
                self.api.as_ref().and_then(|api| request.contradiction(api, &exchange)).map(|symptom| (None, symptom))
            }
            _ => return,
        };
        let is_meant = exchange.answer.status >= 500 && matches!(seen.outcome, Outcome::Returned(_));
        match symptom {
            // The code may answer so on purpose when a fake or a setting has it fail.
            Some(_) if is_meant && !is_ordinary(catalog, case) => {}
            Some((place, symptom)) => {
                request.answered.extend(exchange.variation);
                if matches!(seen.outcome, Outcome::Returned(_) | Outcome::Raised(_)) {
                    (seen.outcome, seen.detail) = (Outcome::Unfit, None);
                }
                // Exceptions that are raised at one place are one bug, whatever the request.
                let key = (call.op, place.as_ref().map_or(symptom.clone(), ToString::to_string));
                let (secrets, shown) = (&self.search.secrets, exchange.request.to_string());
                let size = shown.len() + 100 * case.steps.len();
                if is_ordinary(catalog, case) && self.suspicions.get(&key).is_none_or(|(known, _)| size < *known) {
                    let (place, symptom) = (place.unwrap_or(request.place.clone()), secrets.redact(&symptom));
                    self.suspicions
                        .insert(key, (size, Suspicion { place, reproduction: secrets.redact(&shown), symptom }));
                }
            }
            None => request.note(&exchange, seen),
        }
        seen.suggestions.extend(request.suggestions(route, step, &exchange));
    }

    /// Adds the suspected bugs and the operations that were not reached, and returns a note for the summary.
    pub fn conclude(self, findings: &mut Findings) -> String {
        let own = Vec::from_iter(self.suspicions.into_values().map(|(_, suspicion)| suspicion));
        findings.suspicions.retain(|known| own.iter().all(|suspicion| suspicion.place != known.place));
        findings.suspicions.extend(own);
        for request in self.requests.values().filter(|request| !request.is_accepted) {
            findings.unreached.extend(request.obstacle.iter().map(|obstacle| Unreached {
                place: request.place.clone(),
                reason: self.search.secrets.redact(&format!("{} {obstacle}", request.heading)),
                allow: None,
            }));
        }
        findings.unreached.sort_by(|a, b| a.place.cmp(&b.place));
        let source = match (&self.search.specification, &self.api) {
            (Some((file, _)), _) => file.to_string(),
            (None, Some(_)) => "its own OpenAPI document".into(),
            (None, None) => "its routes".into(),
        };
        let reached = self.requests.values().filter(|request| request.is_accepted).count();
        format!("{reached} of {} operations reached, from {source}", self.requests.len())
    }
}

/// Whether a client of the real application could bring it about: nothing is faked, and no setting is changed.
fn is_ordinary(catalog: &Catalog, case: &Case) -> bool {
    let is_ordinary = |operation: &testcraft_engine::catalog::Operation| {
        let is_about_the_user = matches!(operation.circumstance.as_deref(), Some("when_signed_in" | "with_permission"));
        let makes_something = operation.returns.is_object() && !matches!(operation.form, Form::Fake(_));
        operation.route.is_some() || makes_something || is_about_the_user
    };
    case.steps.iter().all(|step| step.call().is_some_and(|call| is_ordinary(&catalog.operations[call.op])))
}
