//! Decides which requests to make. One plain request goes to each operation first, and the rest build on its answer.

mod forms;
mod proposals;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use testcraft_domain::Unreached;

pub use self::proposals::Proposals;
pub(crate) use self::values::RequestValues;
use self::values::Setup;
use crate::answer::{Answer, Recording};
use crate::names;
use crate::operation::{Api, Operation, Origin, path_parameters, path_shape};
use crate::request::{HttpRequest, Step};
use crate::spec::entries;

/// One request to test, with the requests that must go before it.
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) operation: usize,
    pub(crate) kind: CaseKind,
    /// A title that is unique within the operation and needs no escapes.
    pub(crate) title: String,
    pub(crate) given: Vec<Step>,
    pub(crate) request: HttpRequest,
}

/// Why a request is made, which decides what its answer should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CaseKind {
    /// Only what the operation requires.
    Plain,
    /// A valid request with more in it or before it, which the application may still have a reason to refuse.
    Extended,
    /// The plain request, with one value at the limit of what is allowed.
    Boundary,
    Invalid,
    UnknownId,
    Unauthenticated,
    /// Proposed by a model or an agent.
    Authored,
}

/// An API, and what has been learned about it for choosing requests.
pub struct Plan {
    pub api: Api,
    /// The steps and headers that let a request into the secured operations.
    credentials: Option<Setup>,
    /// Each operation's answer to its plain request.
    first_answers: BTreeMap<usize, Answer>,
    secured: BTreeSet<usize>,
    authored: Vec<Case>,
}

impl Plan {
    pub fn new(api: Api) -> Self {
        let (first_answers, secured, authored) = Default::default();
        Self { api, credentials: None, first_answers, secured, authored }
    }

    /// The plain request of each operation. Those that read come first and those that create come last, in case they
    /// all share one store.
    pub fn first_requests(&self) -> Vec<Case> {
        let scout = |index| self.plain(index, &self.setup(index, false)).ok();
        let mut cases: Vec<Case> = (0..self.api.operations.len()).filter_map(scout).collect();
        cases.sort_by_key(|case| {
            ["PUT", "PATCH", "DELETE", "POST"].iter().position(|method| *method == case.request.method)
        });
        cases
    }

    /// Takes the answers to [`Self::first_requests`], and notes which operations need credentials.
    pub fn learn(&mut self, first_requests: &[Case], recording: &Recording) {
        let answered =
            first_requests.iter().enumerate().filter_map(|(number, case)| Some((case, recording.first(number)?)));
        self.first_answers = answered.map(|(case, answer)| (case.operation, answer.clone())).collect();
        for (index, operation) in self.api.operations.iter().enumerate() {
            let status = self.first_answers.get(&index).map_or(0, |answer| answer.status);
            let is_declared =
                !operation.security.is_empty() && (self.api.origin == Origin::Written || status / 100 == 3);
            self.secured.extend((is_declared || matches!(status, 401 | 403)).then_some(index));
        }
    }

    /// Whether every plain request got a 404, as when the application is served under another prefix.
    pub fn is_lost(&self) -> bool {
        self.first_answers.values().all(|answer| answer.status == 404)
    }

    /// All cases, and the operations that get no valid request. Without `derives`, only the authored cases are given.
    pub fn cases(&self, derives: bool) -> (Vec<Case>, Vec<Unreached>) {
        let (mut cases, mut unreached) = (Vec::new(), self.api.gaps.clone());
        for (index, operation) in self.api.operations.iter().enumerate() {
            let mut derived = Vec::new();
            if let Some(reason) = derives.then(|| self.derive(index, &mut derived).err()).flatten() {
                unreached.push(operation.unreached(&reason, None));
            }
            derived.extend(self.authored.iter().filter(|case| case.operation == index).cloned());
            derived.retain(|case| case.request.is_sendable());
            let mut taken = BTreeSet::new();
            for case in derived {
                cases.push(Case { title: names::unique(&names::title(&case.title, "-_."), ' ', &mut taken), ..case });
            }
        }
        (cases, unreached)
    }

    fn derive(&self, index: usize, cases: &mut Vec<Case>) -> Result<(), String> {
        let (operation, is_secured) = (&self.api.operations[index], self.secured.contains(&index));
        let setup = self.setup(index, true);
        let (plain, values) = (self.plain(index, &setup)?, RequestValues::plain(&self.api, operation)?);
        if !is_secured || self.credentials.is_some() {
            let after = self.after_a_creation(&plain);
            cases.extend([plain].into_iter().chain(after));
            cases.extend(values.variations().into_iter().map(|(kind, title, values)| {
                let setup = values.within(&setup);
                Case { operation: index, kind, title, request: values.request(&setup), given: setup.given }
            }));
        }
        if is_secured {
            cases.extend(unauthenticated_cases(index, operation, values.request(&Setup::default())));
        }
        if is_secured && self.credentials.is_none() {
            let credentials = operation.security.first().map_or("credentials", |scheme| &scheme.credentials);
            return Err(format!("needs {credentials}, which nobody gave; a model or an agent may sign in"));
        }
        Ok(())
    }

    fn plain(&self, index: usize, setup: &Setup) -> Result<Case, String> {
        let request = RequestValues::plain(&self.api, &self.api.operations[index])?.request(setup);
        if !request.is_sendable() {
            return Err("has a path or a header that cannot be sent".into());
        }
        Ok(Case { operation: index, kind: CaseKind::Plain, title: "valid".into(), given: setup.given.clone(), request })
    }

    /// What must happen before a request to the operation: signing in, and making what its path names.
    fn setup(&self, index: usize, creates: bool) -> Setup {
        let operation = &self.api.operations[index];
        let is_there = operation.method == "GET" && self.first_answers.get(&index).is_some_and(Answer::is_success);
        let names = path_parameters(&operation.path).into_iter().filter(|_| creates && !is_there);
        let creator = |name| {
            let collection = operation.path.split(&format!("{{{name}}}")).next()?;
            // Where nothing can be made, something that is listed will do.
            let mut sources = ["POST", "GET"].into_iter().filter_map(|method| self.operation_at(method, collection));
            sources.find_map(|source| Some((name, source, self.path_to_id(source, name)?)))
        };
        let creators: Vec<(&str, usize, Vec<String>)> = names.filter_map(creator).collect();
        let needs_credentials =
            self.secured.contains(&index) || creators.iter().any(|(_, creator, _)| self.secured.contains(creator));
        let mut setup = self.credentials.clone().filter(|_| needs_credentials).unwrap_or_default();
        for (name, creator, keys) in creators {
            let Ok(values) = RequestValues::plain(&self.api, &self.api.operations[creator]) else { continue };
            let place = path_parameters(&operation.path).iter().position(|other| *other == name).unwrap_or_default();
            let (request, variable) = (values.request(&setup), variable_for(name, &setup.given));
            setup.given.push(Step { request, saves: Some((variable.clone(), keys)) });
            setup.path_variables.insert(place, variable);
        }
        setup
    }

    fn operation_at(&self, method: &str, path: &str) -> Option<usize> {
        let path = path_shape(path);
        self.api.operations.iter().position(|known| known.method == method && path_shape(&known.path) == path)
    }

    /// The keys that lead, in the answer of the operation `creator`, to a value for the path parameter `name`.
    fn path_to_id(&self, creator: usize, name: &str) -> Option<Vec<String>> {
        let (answer, operation) = (self.first_answers.get(&creator)?, &self.api.operations[creator]);
        if answer.status == 404 && operation.method == "POST" && operation.path.contains('{') {
            // Its own parent did not exist yet, so its real answer is not known.
            return Some(vec!["id".into()]);
        }
        let body = answer.json().filter(|_| answer.is_success())?;
        let name = names::words(name);
        let wanted = [name.as_str(), name.rsplit('_').next().unwrap_or_default(), "id"];
        let key_in = |object: &Value| {
            let fields = || entries(object).filter(|(_, value)| value.is_string() || value.is_number());
            let (key, _) = wanted.iter().find_map(|wanted| fields().find(|(key, _)| names::words(key) == *wanted))?;
            Some(key.clone())
        };
        let path_in = |value: &Value| match operation.method.as_str() {
            "GET" => Some(vec!["0".to_owned(), key_in(value.get(0)?)?]),
            _ => Some(vec![key_in(value)?]),
        };
        let wrapped =
            || entries(&body).find_map(|(outer, inner)| Some([vec![outer.clone()], path_in(inner)?].concat()));
        path_in(&body).or_else(wrapped)
    }

    /// The request for a list again, after a POST has put something into it.
    fn after_a_creation(&self, plain: &Case) -> Option<Case> {
        let gives_data = self.first_answers.get(&plain.operation)?.json().is_some();
        let operation = &self.api.operations[plain.operation];
        let creator = self.operation_at("POST", &operation.path).filter(|_| operation.method == "GET" && gives_data);
        let creator = creator.filter(|creator| self.first_answers.get(creator).is_some_and(Answer::is_success))?;
        let Case { mut given, request, .. } = self.plain(creator, &self.setup(creator, true)).ok()?;
        given.push(Step { request, saves: None });
        let is_ready = plain.given.iter().all(|step| given.contains(step));
        is_ready.then(|| Case { kind: CaseKind::Extended, title: "after a POST".into(), given, ..plain.clone() })
    }
}

impl Case {
    pub fn is_authored(&self) -> bool {
        self.kind == CaseKind::Authored
    }

    pub fn only_reads(&self) -> bool {
        self.given.is_empty() && self.request.method == "GET"
    }

    pub(crate) fn saved(&self) -> Vec<&str> {
        self.given.iter().filter_map(Step::variable).collect()
    }

    pub(crate) fn text(&self) -> String {
        self.given.iter().map(|step| &step.request).chain([&self.request]).map(HttpRequest::text).collect()
    }
}

/// The request without credentials, and with wrong ones. No step goes before them, since a client that has signed in
/// may keep a cookie.
fn unauthenticated_cases(index: usize, operation: &Operation, mut request: HttpRequest) -> Vec<Case> {
    let wrong_header = operation.security.iter().find_map(|scheme| scheme.wrong_header.clone());
    let is_credential =
        |name: &str| ["auth", "token", "key", "cookie"].iter().any(|word| name.to_lowercase().contains(word));
    let guessed = request.clone();
    request.headers.retain(|(name, _)| !is_credential(name));
    let wrong = wrong_header
        .map(|header| HttpRequest { headers: [request.headers.clone(), vec![header]].concat(), ..request.clone() });
    let wrong = wrong.or((guessed != request).then_some(guessed));
    let kind = CaseKind::Unauthenticated;
    let case = |title: &str, request| Case { operation: index, kind, title: title.into(), given: Vec::new(), request };
    let wrong = wrong.map(|request| case("with wrong credentials", request));
    [case("without credentials", request)].into_iter().chain(wrong).collect()
}

/// A name that is no keyword in any of the languages, and that no test uses for anything else.
fn variable_for(name: &str, earlier: &[Step]) -> String {
    let name = names::words(name);
    let is_safe = name == "token" || ["_id", "_token", "_key"].iter().any(|end| name.ends_with(end));
    let name = match name.starts_with(|c: char| c.is_ascii_lowercase()) && is_safe {
        true => name,
        false => format!("new_{}", if name.is_empty() { "value" } else { &name }),
    };
    let mut taken = earlier.iter().filter_map(Step::variable).map(|saved| saved.replace('_', "")).collect();
    names::unique(&name, '_', &mut taken)
}
