//! Which requests to make. One plain request to each operation goes first, and the rest are built on its answer.

mod advice;
mod forms;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use testcraft_domain::Unreached;

pub use self::advice::Advice;
use self::forms::Token;
use self::values::{Footing, Values};
use crate::answer::{Answer, Recording};
use crate::names;
use crate::operation::{Api, Operation, Origin, outline, path_parameters};
use crate::request::{Request, Step};
use crate::spec::entries;

#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) operation: usize,
    pub(crate) kind: Kind,
    /// No other case of the operation has it, and it needs no escape.
    pub(crate) title: String,
    pub(crate) given: Vec<Step>,
    pub(crate) request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// Well-formed, but the application may have its reasons to refuse it.
    Fuller,
    /// The plain one with one value changed to another that is allowed.
    Edge,
    Invalid,
    UnknownId,
    Unauthenticated,
    /// By a model or an agent.
    Authored,
}

/// How to get into the secured operations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Credentials {
    given: Vec<Step>,
    headers: Vec<(String, String)>,
}

pub struct Plan {
    pub api: Api,
    credentials: Option<Credentials>,
    /// What each operation said to its plain request.
    scouted: BTreeMap<usize, Answer>,
    locked: BTreeSet<usize>,
    tokens: BTreeMap<usize, Token>,
    authored: Vec<Case>,
}

impl Plan {
    pub fn new(api: Api) -> Self {
        let (scouted, locked, tokens, authored) = Default::default();
        Self { api, credentials: None, scouted, locked, tokens, authored }
    }

    /// Those that read come first and those that create last, in case they all share one store.
    pub fn scouts(&self) -> Vec<Case> {
        let scout = |index| self.plain(index, &self.footing(index, false)).ok();
        let mut cases: Vec<Case> = (0..self.api.operations.len()).filter_map(scout).collect();
        cases.sort_by_key(|case| ["PUT", "PATCH", "DELETE", "POST"].iter().position(|own| *own == case.request.method));
        cases
    }

    pub fn learn(&mut self, scouts: &[Case], recording: &Recording) {
        let answered = scouts.iter().enumerate().filter_map(|(number, case)| Some((case, recording.first(number)?)));
        self.scouted = answered.map(|(case, answer)| (case.operation, answer.clone())).collect();
        for (index, operation) in self.api.operations.iter().enumerate() {
            let status = self.scouted.get(&index).map_or(0, |answer| answer.status);
            let is_declared = !operation.guards.is_empty() && (self.api.origin == Origin::Written || status / 100 == 3);
            self.locked.extend((is_declared || matches!(status, 401 | 403)).then_some(index));
        }
    }

    /// The application knows none of the paths, as when it is served under another prefix.
    pub fn is_lost(&self) -> bool {
        self.scouted.values().all(|answer| answer.status == 404)
    }

    /// With the operations that get no valid request, and why.
    pub fn cases(&self, derives: bool) -> (Vec<Case>, Vec<Unreached>) {
        let (mut cases, mut unreached) = (Vec::new(), self.api.gaps.clone());
        for (index, operation) in self.api.operations.iter().enumerate() {
            let mut own = Vec::new();
            if let Some(reason) = derives.then(|| self.derive(index, &mut own).err()).flatten() {
                let reason = format!("{} {reason}", operation.heading());
                unreached.push(Unreached { place: operation.place.clone(), reason, allow: None });
            }
            own.extend(self.authored.iter().filter(|case| case.operation == index).cloned());
            own.retain(|case| case.request.is_sendable());
            let mut taken = BTreeSet::new();
            own.iter_mut()
                .for_each(|case| case.title = names::unique(&names::title(&case.title, "-_."), ' ', &mut taken));
            cases.append(&mut own);
        }
        (cases, unreached)
    }

    fn derive(&self, index: usize, cases: &mut Vec<Case>) -> Result<(), String> {
        let (operation, is_locked) = (&self.api.operations[index], self.locked.contains(&index));
        let footing = self.footing(index, true);
        let (plain, values) = (self.plain(index, &footing)?, Values::plain(&self.api, operation)?);
        if !is_locked || self.credentials.is_some() {
            let after = self.after_a_creation(&plain);
            cases.extend([plain].into_iter().chain(after));
            cases.extend(values.variations().into_iter().map(|(kind, title, values)| {
                let footing = values.within(&footing);
                Case { operation: index, kind, title, request: values.request(&footing), given: footing.given }
            }));
        }
        if is_locked {
            cases.extend(strangers(index, operation, values.request(&Footing::default())));
        }
        match operation.guards.first().map_or("credentials", |guard| &guard.wants) {
            wants if is_locked && self.credentials.is_none() => {
                Err(format!("needs {wants}, which nobody gave; a model or an agent may sign in"))
            }
            _ => Ok(()),
        }
    }

    fn plain(&self, index: usize, footing: &Footing) -> Result<Case, String> {
        let request = Values::plain(&self.api, &self.api.operations[index])?.request(footing);
        let case =
            Case { operation: index, kind: Kind::Plain, title: "valid".into(), given: footing.given.clone(), request };
        if case.request.is_sendable() { Ok(case) } else { Err("has a path or a header that cannot be sent".into()) }
    }

    /// What must happen before a request to the operation: signing in, and making what its path names.
    fn footing(&self, index: usize, creates: bool) -> Footing {
        let operation = &self.api.operations[index];
        let is_there = operation.method == "GET" && self.scouted.get(&index).is_some_and(Answer::is_success);
        let names = path_parameters(&operation.path).into_iter().filter(|_| creates && !is_there);
        let makers: Vec<(&str, usize, Vec<String>)> = names
            .filter_map(|name| {
                let collection = operation.path.split(&format!("{{{name}}}")).next()?;
                // Where nothing can be made, something that is listed will do.
                let mut sources =
                    ["POST", "GET"].into_iter().filter_map(|method| self.operation_at(method, collection));
                sources.find_map(|source| Some((name, source, self.way_to_id(source, name)?)))
            })
            .collect();
        let mut footing = Footing::default();
        if makers.iter().map(|(_, maker, _)| maker).chain([&index]).any(|own| self.locked.contains(own)) {
            let Credentials { given, headers } = self.credentials.clone().unwrap_or_default();
            (footing.given, footing.headers) = (given, headers);
        }
        for (name, maker, keys) in makers {
            let Ok(values) = Values::plain(&self.api, &self.api.operations[maker]) else { continue };
            let place = path_parameters(&operation.path).iter().position(|own| *own == name).unwrap_or_default();
            let variable = variable_for(name, &footing.given);
            footing.given.push(Step {
                request: values.request(&footing),
                saves: Some((variable.clone(), keys)),
                text_before: None,
            });
            footing.made.insert(place, variable);
        }
        self.fetch_token(index, &mut footing);
        footing
    }

    fn operation_at(&self, method: &str, path: &str) -> Option<usize> {
        let path = outline(path);
        self.api.operations.iter().position(|own| own.method == method && outline(&own.path) == path)
    }

    /// Where the maker's answer has what the parameter `name` wants.
    fn way_to_id(&self, maker: usize, name: &str) -> Option<Vec<String>> {
        let (answer, operation) = (self.scouted.get(&maker)?, &self.api.operations[maker]);
        if answer.status == 404 && operation.method == "POST" && operation.path.contains('{') {
            // It had nothing to add to, so its answer is not known.
            return Some(vec!["id".into()]);
        }
        let body = answer.json().filter(|_| answer.is_success())?;
        let name = names::words(name);
        let wanted = [name.as_str(), name.rsplit('_').next().unwrap_or_default(), "id"];
        let key_in = |object: &Value| {
            let fields = || entries(object).filter(|(_, value)| value.is_string() || value.is_number());
            wanted
                .iter()
                .find_map(|wanted| fields().find(|(key, _)| names::words(key) == *wanted))
                .map(|(key, _)| key.clone())
        };
        let way_in = |value: &Value| match operation.method.as_str() {
            "GET" => Some(vec!["0".to_owned(), key_in(value.get(0)?)?]),
            _ => Some(vec![key_in(value)?]),
        };
        let wrapped = || entries(&body).find_map(|(outer, inner)| Some([vec![outer.clone()], way_in(inner)?].concat()));
        way_in(&body).or_else(wrapped)
    }

    /// A list says more once there is something in it.
    fn after_a_creation(&self, plain: &Case) -> Option<Case> {
        let gives_data = self.scouted.get(&plain.operation)?.json().is_some();
        let operation = Some(&self.api.operations[plain.operation]).filter(|own| own.method == "GET" && gives_data)?;
        let maker = self
            .operation_at("POST", &operation.path)
            .filter(|own| self.scouted.get(own).is_some_and(Answer::is_success))?;
        let Case { mut given, request, .. } = self.plain(maker, &self.footing(maker, true)).ok()?;
        given.push(Step { request, saves: None, text_before: None });
        let is_ready = plain.given.iter().all(|step| given.contains(step));
        is_ready.then(|| Case { kind: Kind::Fuller, title: "after a POST".into(), given, ..plain.clone() })
    }
}

impl Case {
    pub fn is_authored(&self) -> bool {
        self.kind == Kind::Authored
    }

    pub fn only_reads(&self) -> bool {
        self.given.is_empty() && self.request.method == "GET"
    }

    pub(crate) fn saved(&self) -> Vec<&str> {
        self.given.iter().filter_map(|step| Some(step.saves.as_ref()?.0.as_str())).collect()
    }

    pub(crate) fn text(&self) -> String {
        self.given.iter().map(|step| &step.request).chain([&self.request]).map(Request::text).collect()
    }
}

/// No step goes before them, since a client that has signed in may keep a cookie.
fn strangers(index: usize, operation: &Operation, mut request: Request) -> Vec<Case> {
    let forged = operation.guards.iter().find_map(|guard| guard.forged.clone());
    let is_credential =
        |name: &str| ["auth", "token", "key", "cookie"].iter().any(|word| name.to_lowercase().contains(word));
    let guessed = request.clone();
    request.headers.retain(|(name, _)| !is_credential(name));
    let wrong =
        forged.map(|header| Request { headers: [request.headers.clone(), vec![header]].concat(), ..request.clone() });
    let wrong = wrong.or((guessed != request).then_some(guessed));
    let titled = [("without credentials", Some(request)), ("with wrong credentials", wrong)];
    let case = |(title, request): (&str, Option<Request>)| {
        Some(Case {
            operation: index,
            kind: Kind::Unauthenticated,
            title: title.into(),
            given: Vec::new(),
            request: request?,
        })
    };
    titled.into_iter().filter_map(case).collect()
}

/// A name that is no keyword in any of the languages, and that no test uses for anything else.
fn variable_for(name: &str, earlier: &[Step]) -> String {
    let name = names::words(name);
    let is_safe = name == "token" || ["_id", "_token", "_key"].iter().any(|end| name.ends_with(end));
    let name = match name.starts_with(|c: char| c.is_ascii_lowercase()) && is_safe {
        true => name,
        false => format!("new_{}", if name.is_empty() { "value" } else { &name }),
    };
    let saved = earlier.iter().filter_map(|step| step.saves.as_ref());
    names::unique(&name, '_', &mut saved.map(|(own, _)| own.replace('_', "")).collect())
}
