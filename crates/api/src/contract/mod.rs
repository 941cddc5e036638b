//! A specification as the engine's seeds and oracle.
//!
//! A [`Contract`] stands between the engine and its executor. It adds a goal for each kind of request that an API should
//! have a test of, suggests those requests, and keeps a response that contradicts the specification from being a test.

mod inputs;
#[cfg(test)]
mod tests;
mod variations;

use std::collections::BTreeMap;

use testcraft_domain::{Findings, Place, RepoPath, Secrets, Suspicion, Unreached};
use testcraft_engine::case::{Case, StepId};
use testcraft_engine::catalog::{Catalog, Form, Function, Goal, GoalId, GoalKind, OpId, Route};
use testcraft_engine::observation::{Observation, Outcome};
use testcraft_engine::suggestion::{Admission, Aim, Suggestion};
use testcraft_map::model::Endpoint;

pub(crate) use self::inputs::Part;
use self::inputs::Sent;
use self::variations::Variations;
use crate::answer::Answer;
use crate::cases::CaseKind;
use crate::names;
use crate::operation::{Api, Operation, Origin, path_shape};
use crate::request::{FORM, HttpRequest, shortened};
use crate::selection::contradiction;
use crate::spec::is_json;

const WITHOUT_CREDENTIALS: &str = "without credentials";

/// What is known of an API before one of its modules is searched.
pub struct ApiSearch {
    pub specification: Option<(RepoPath, Api)>,
    /// The module's routes as the map sees them, with the prefixes that other modules add.
    pub endpoints: Vec<Endpoint>,
    /// The text of the files that testcraft has written for the project so far.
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

/// One of the module's operations.
struct Request {
    heading: String,
    place: Place,
    specified: Option<Operation>,
    variations: Variations,
    /// The goal that its handler starts with, if the module has that.
    handler: Option<GoalId>,
    /// A goal is missing if an earlier run has written its test.
    goals: BTreeMap<Kind, GoalId>,
    /// The variations that have had a telling answer.
    answered: Vec<usize>,
    is_accepted: bool,
    /// Why it has not been accepted. A refusal of what was sent says more than one of who sent it.
    obstacle: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Accepted,
    /// A list with nothing in it, which says little of what the list would hold.
    Empty,
    WithoutCredentials,
    Variation(usize),
}

/// A case whose act is a request, and what came of it.
struct Exchange {
    sent: Sent,
    request: HttpRequest,
    answer: Answer,
    variation: Option<usize>,
    is_denied: bool,
    /// Nothing before the request or in it could let it in.
    is_a_stranger: bool,
    /// It uses a fixture of the project's, which may sign in without saying so.
    has_unknown_fixture: bool,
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
        let at = |path: &String| {
            let is_there = |base: &str, each: &Operation| path_shape(&format!("{base}{}", each.path)) == *path;
            let mut operations = api.operations.iter().filter(|each| each.method == route.method);
            operations.find(|each| is_there(&api.base, each) || is_there("", each))
        };
        let own = path_shape(&route.path);
        let longer =
            self.endpoints.iter().map(|endpoint| path_shape(&endpoint.path)).filter(|path| path.ends_with(&own));
        at(&own).or_else(|| at(&longer.min_by_key(String::len)?))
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
            let function = operation.function.map(|function| &catalog.functions[function]);
            let specified = api.as_ref().and_then(|api| search.operation_for(api, &route));
            let is_secret = |value: &serde_json::Value| search.secrets.is_in(&value.to_string());
            let variations = api.as_ref().zip(specified).map(|(api, each)| Variations::of(api, each, &is_secret));
            let in_module = Place { path: path.clone(), line: function.map_or(1, |function| function.line) };
            let mut request = Request {
                heading: format!("{} {}", route.method, route.path),
                place: specified
                    .filter(|_| search.specification.is_some())
                    .map_or(in_module, |each| each.place.clone()),
                specified: specified.cloned(),
                variations: variations.unwrap_or_default(),
                handler: function.map(|function| function.entry),
                goals: BTreeMap::new(),
                answered: Vec::new(),
                is_accepted: false,
                obstacle: None,
            };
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

impl Request {
    fn add_goals(&mut self, catalog: &mut Catalog, op: OpId, earlier_tests: &str) {
        let (operation, parent) = (&mut catalog.operations[op], catalog.goals.len());
        let variations = self.variations.all.iter().enumerate();
        let titled = [(Kind::Accepted, ""), (Kind::WithoutCredentials, WITHOUT_CREDENTIALS)].into_iter();
        let titled = titled.chain((!operation.changes_state).then_some((Kind::Empty, "when there is nothing to list")));
        let function = operation.function.unwrap_or(catalog.functions.len());
        for (kind, title) in titled.chain(variations.map(|(place, each)| (Kind::Variation(place), &*each.title))) {
            let label = Some(names::words(title)).filter(|label| !label.is_empty());
            let ending = label.as_ref().map(|label| format!("_{label}(")).unwrap_or_default();
            if !earlier_tests.contains(&format!("def {}{ending}", operation.test_name())) {
                let parent = (catalog.goals.len() > parent).then_some(parent);
                self.goals.insert(kind, catalog.goals.len());
                catalog.goals.push(Goal { kind: GoalKind::Request, function, parent, line: 1, fork: None, label });
            }
        }
        // A view that the framework makes has no code in the module, but each goal must belong to a function.
        if operation.function.is_none() && !self.goals.is_empty() {
            operation.function = Some(function);
            catalog.functions.push(Function {
                name: operation.name.clone(),
                line: 1,
                entry: parent,
                ..Function::default()
            });
        }
    }

    fn exchange(&self, catalog: &Catalog, case: &Case, route: &Route, sent: Sent, seen: &mut Observation) -> Exchange {
        let body = self.specified.as_ref().and_then(|operation| operation.body.as_ref());
        let is_form = body.map_or(!route.is_json, |body| body.media_type.starts_with(FORM));
        let is_own_header = |part: &Part| !matches!(part, Part::Header(_)) || self.variations.plain.contains_key(part);
        // A handler may lead to the sign-in for a reason of its own, as one that signs out does.
        let is_redirect = seen.response.as_ref().is_some_and(|response| response.status < 400);
        let is_handlers_choice = is_redirect && self.handler.is_some_and(|entry| seen.goals.contains(&entry));
        let is_denied = seen.admission == Some(Admission::Denied) && !is_handlers_choice;
        // A stranger is turned away whatever else is wrong with the request.
        let is_relevant = |place: &usize| !is_denied || self.variations.all[*place].kind == CaseKind::Unauthenticated;
        let variation = self.variations.place_of(&sent).filter(is_relevant);
        let is_wrong_header =
            variation.is_some_and(|place| self.variations.all[place].kind == CaseKind::Unauthenticated);
        let act = case.steps.last().and_then(|step| step.call());
        let has_auth = act.zip(route.auth).is_some_and(|(call, position)| call.get(position).is_some());
        let has_credentials = !is_wrong_header && !sent.keys().all(is_own_header) || has_auth;
        Exchange {
            request: inputs::request(route, &sent, is_form),
            answer: seen.response.take().map(Answer::from).unwrap_or_default(),
            variation,
            is_denied,
            is_a_stranger: !has_credentials && sets_up_only_rows(catalog, case),
            has_unknown_fixture: case.calls().into_iter().any(|call| is_projects_fixture(catalog, call.op)),
            sent,
        }
    }

    fn contradiction(&self, api: &Api, exchange: &Exchange) -> Option<String> {
        let operation = self.specified.as_ref()?;
        let variation = exchange.variation.map(|place| &self.variations.all[place]);
        let must_be_denied = api.origin == Origin::Written && exchange.is_a_stranger && !exchange.has_unknown_fixture;
        let (kind, title) = match variation.map(|each| (each.kind, &*each.title)) {
            Some((CaseKind::Unauthenticated, _)) if !must_be_denied => (CaseKind::Extended, ""),
            // The other inputs may be what it refuses, unless they are the specification's own.
            Some((CaseKind::Boundary, _)) if !self.has_plain_inputs(exchange) => (CaseKind::Extended, ""),
            Some(titled) => titled,
            None if must_be_denied => (CaseKind::Unauthenticated, WITHOUT_CREDENTIALS),
            None => (CaseKind::Extended, ""),
        };
        contradiction(api, operation, (kind, title, &exchange.request), &exchange.answer, self.is_accepted)
    }

    fn has_plain_inputs(&self, Exchange { sent, variation, .. }: &Exchange) -> bool {
        let mut changes = variation.iter().flat_map(|place| &self.variations.all[*place].changes);
        let changed = changes.next().map(|(part, _)| part);
        let mut inputs = sent.iter().filter(|(part, _)| !matches!(part, Part::Header(_) | Part::Segment(_)));
        inputs.all(|(part, value)| Some(part) == changed || value.as_ref() == self.variations.plain.get(part))
    }

    /// Adds the goals that a sound response reaches.
    fn note(&mut self, exchange: &Exchange, seen: &mut Observation) {
        let Exchange { answer, is_denied, .. } = exchange;
        let is_accepted = answer.status < 400 && !is_denied;
        let variation =
            exchange.variation.filter(|place| self.variations.all[*place].is_answered_by(answer.status, *is_denied));
        // A sign-in route turns away what it is sent, and not who sends it.
        let is_secured =
            self.specified.as_ref().is_some_and(|each| !each.security.is_empty()) || exchange.request.body.is_none();
        let kind = match variation {
            Some(place) => Some(Kind::Variation(place)),
            None if is_accepted && lists_nothing(answer) && exchange.request.method == "GET" => Some(Kind::Empty),
            None if is_accepted => Some(Kind::Accepted),
            None => (*is_denied && is_secured && exchange.is_a_stranger).then_some(Kind::WithoutCredentials),
        };
        self.answered.extend(variation);
        self.is_accepted |= is_accepted;
        if !is_accepted && !is_denied && variation.is_none() {
            let words = Some(shortened(answer.text.trim())).filter(|text| !text.contains(['<', '\n']));
            let refusal = format!("{} {}", answer.status, words.unwrap_or_default());
            self.obstacle = Some(format!("refuses the requests that were made for it: {}", refusal.trim_end()));
        } else if *is_denied && self.obstacle.is_none() {
            let scheme = self.specified.iter().flat_map(|operation| &operation.security).next();
            let credentials = scheme.map_or("credentials", |scheme| &scheme.credentials);
            self.obstacle =
                Some(format!("needs {credentials}; name a fixture that signs in, in the setting sign_in_fixture"));
        }
        let Some(goal) = kind.and_then(|kind| self.goals.get(&kind).copied()) else { return };
        seen.goals.push(goal);
        if let Some(detail) = &mut seen.detail {
            let is_at_a_bound = variation.is_some_and(|place| self.variations.all[place].kind == CaseKind::Boundary);
            detail.is_answered_by_framework =
                is_at_a_bound || self.handler.is_none_or(|entry| !detail.act_goals.contains(&entry));
            detail.act_goals.push(goal);
        }
    }

    /// The specification's valid request, and once one is accepted, each variation of that.
    fn suggestions(&self, route: &Route, step: StepId, exchange: &Exchange) -> Vec<Suggestion> {
        let Exchange { sent, answer, variation, is_denied, .. } = exchange;
        let is_accepted = (1..400).contains(&answer.status) && !is_denied;
        let suggestion =
            |reason: &str, aim, edits| Suggestion { reason: reason.to_owned(), aim, lines: Vec::new(), edits };
        // A row's id or a token stays, since the search has found that it is needed.
        let is_wanted = |part: &Part| !matches!(part, Part::Segment(_)) && sent.get(part) != Some(&None);
        let plain = self
            .variations
            .plain
            .iter()
            .filter(|(part, value)| is_wanted(part) && sent.get(part) != Some(&Some((*value).clone())));
        let edits = Vec::from_iter(plain.filter_map(|(part, value)| inputs::edit(route, step, part, Some(value))));
        let aim = if self.is_accepted { Aim::Variation } else { Aim::Repair };
        let is_plain = edits.is_empty();
        let mut found = Vec::from_iter((!is_plain).then(|| suggestion("the specification's request", aim, edits)));
        for (place, each) in self.variations.all.iter().enumerate().filter(|(place, _)| !self.answered.contains(place))
        {
            let fits = if each.kind == CaseKind::Unauthenticated { exchange.is_a_stranger } else { is_accepted };
            let is_worth_it = variation.is_none() || variation != &Some(place) && is_plain && is_accepted;
            let edits = each.changes.iter().map(|(part, value)| inputs::edit(route, step, part, value.as_ref()));
            let edits = edits.collect::<Option<_>>().filter(|_| fits && is_worth_it);
            found.extend(edits.map(|edits| suggestion(&each.title, Aim::Variation, edits)));
        }
        found
    }
}

/// Whether the body is an empty list, or a page of one.
fn lists_nothing(answer: &Answer) -> bool {
    let is_empty = |value: &serde_json::Value| value.as_array().is_some_and(Vec::is_empty);
    answer.json().is_some_and(|body| [&body, &body["results"], &body["items"], &body["data"]].into_iter().any(is_empty))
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

/// Whether its set-up only stores rows and makes the client.
fn sets_up_only_rows(catalog: &Catalog, case: &Case) -> bool {
    let act = case.steps.last().and_then(|step| step.call());
    let mut set_up = case.calls().into_iter().filter(|call| Some(*call) != act);
    set_up.all(|call| catalog.operations[call.op].returns.is_object())
}

fn is_projects_fixture(catalog: &Catalog, op: OpId) -> bool {
    let Form::Fixture(name) = &catalog.operations[op].form else { return false };
    catalog.fixtures.contains(name) && catalog.helpers.iter().all(|helper| helper.name != *name)
}
