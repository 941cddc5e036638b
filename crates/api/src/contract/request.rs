//! One route under a contract: its goals, what each response shows, and which request to suggest next.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Place, RepoPath, snake_case};
use testcraft_engine::case::{Case, StepId};
use testcraft_engine::catalog::{Catalog, Function, Goal, GoalId, GoalKind, OpId, Route};
use testcraft_engine::observation::Observation;
use testcraft_engine::suggestion::{Admission, Aim, Suggestion};

use super::ApiSearch;
use super::inputs::{self, Part, Sent};
use super::variations::{Variation, Variations};
use crate::answer::Answer;
use crate::cases::CaseKind;
use crate::names;
use crate::operation::{Api, Operation, Origin};
use crate::request::{FORM, HttpRequest};
use crate::selection::contradiction;

const WITHOUT_CREDENTIALS: &str = "without credentials";

/// One of the module's operations.
pub(super) struct Request {
    pub(super) heading: String,
    pub(super) place: Place,
    specified: Option<Operation>,
    variations: Variations,
    /// The goal that its handler starts with, if the module has that.
    handler: Option<GoalId>,
    /// A goal is missing if an earlier run has written its test.
    goals: BTreeMap<Kind, GoalId>,
    /// The variations that have had a telling answer.
    pub(super) answered: BTreeSet<usize>,
    pub(super) is_accepted: bool,
    /// Why it has not been accepted. A refusal of what was sent says more than one of who sent it.
    pub(super) obstacle: Option<String>,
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
pub(super) struct Exchange {
    sent: Sent,
    pub(super) request: HttpRequest,
    pub(super) answer: Answer,
    pub(super) variation: Option<usize>,
    is_denied: bool,
    /// Nothing before the request or in it could let it in.
    is_a_stranger: bool,
    /// Something may sign it in or add to it without saying so: a fixture of the project's, or a value of a row.
    may_send_more: bool,
}

impl Request {
    /// `function` is its handler, in the module at `path`.
    pub(super) fn new(
        search: &ApiSearch,
        api: Option<&Api>,
        route: &Route,
        path: &RepoPath,
        function: Option<&Function>,
    ) -> Self {
        let specified = api.and_then(|api| search.operation_for(api, route));
        let is_secret = |value: &serde_json::Value| search.secrets.is_in(&value.to_string());
        let variations = api.zip(specified).map(|(api, each)| Variations::of(api, each, &is_secret));
        let in_module = Place { path: path.clone(), line: function.map_or(1, |function| function.line) };
        Self {
            heading: format!("{} {}", route.method, route.path),
            place: specified.filter(|_| search.specification.is_some()).map_or(in_module, |each| each.place.clone()),
            specified: specified.cloned(),
            variations: variations.unwrap_or_default(),
            handler: function.map(|function| function.entry),
            goals: BTreeMap::new(),
            answered: BTreeSet::new(),
            is_accepted: false,
            obstacle: None,
        }
    }

    pub(super) fn add_goals(&mut self, catalog: &mut Catalog, op: OpId, earlier_tests: &str) {
        let (operation, parent) = (&mut catalog.operations[op], catalog.goals.len());
        let variations = self.variations.all.iter().enumerate();
        let titled = [(Kind::Accepted, ""), (Kind::WithoutCredentials, WITHOUT_CREDENTIALS)].into_iter();
        let titled = titled.chain((!operation.changes_state).then_some((Kind::Empty, "when there is nothing to list")));
        let function = operation.function.unwrap_or(catalog.functions.len());
        for (kind, title) in titled.chain(variations.map(|(place, each)| (Kind::Variation(place), &*each.title))) {
            let label = Some(names::words(title)).filter(|label| !label.is_empty());
            // A project may name its tests with another start or end.
            if !earlier_tests.contains(&format!("{}_{}", snake_case(&operation.name), label.as_deref().unwrap_or(""))) {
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

    pub(super) fn exchange(
        &self,
        catalog: &Catalog,
        case: &Case,
        route: &Route,
        sent: Sent,
        seen: &mut Observation,
    ) -> Exchange {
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
            may_send_more: has_projects_fixtures(catalog)
                || sent.iter().any(|(part, value)| value.is_none() && !matches!(part, Part::Segment(_))),
            sent,
        }
    }

    pub(super) fn contradiction(&self, api: &Api, exchange: &Exchange) -> Option<String> {
        let operation = self.specified.as_ref()?;
        let variation = exchange.variation.map(|place| &self.variations.all[place]);
        let must_be_denied = api.origin == Origin::Written && exchange.is_a_stranger && !exchange.may_send_more;
        let (kind, title) = match variation.map(|each| (each.kind, &*each.title)) {
            Some((CaseKind::Unauthenticated, _)) if !must_be_denied => (CaseKind::Extended, ""),
            Some((CaseKind::Invalid, _))
                if exchange.may_send_more && variation.is_some_and(Variation::drops_a_header) =>
            {
                (CaseKind::Extended, "")
            }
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
    pub(super) fn note(&mut self, exchange: &Exchange, seen: &mut Observation) {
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
            self.obstacle = Some(format!("refuses the requests that were made for it: {}", answer.summary()));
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
    pub(super) fn suggestions(&self, route: &Route, step: StepId, exchange: &Exchange) -> Vec<Suggestion> {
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

/// Whether its set-up only stores rows and makes the client.
fn sets_up_only_rows(catalog: &Catalog, case: &Case) -> bool {
    let act = case.steps.last().and_then(|step| step.call());
    let mut set_up = case.calls().into_iter().filter(|call| Some(*call) != act);
    set_up.all(|call| catalog.operations[call.op].returns.is_object())
}

/// Fixtures of the project's own, or a base class, which the fixture `self` stands for.
fn has_projects_fixtures(catalog: &Catalog) -> bool {
    catalog.fixtures.iter().any(|name| name == "self" || catalog.helpers.iter().all(|helper| helper.name != *name))
}
