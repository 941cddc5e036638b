//! Chooses which of the answered cases to propose as tests, and which to report as suspected bugs or as unreached.
//! This is only the generator's own filter: the pipeline's gates judge the proposed tests afterwards.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::{Findings, Gate, Secrets, Suspicion, Unreached, pattern};

use crate::answer::{Answer, AssertionFilter, Expected, Recording};
use crate::cases::{Case, CaseKind};
use crate::operation::{Api, Operation, Origin};
use crate::page::{is_redirected_like_a_visit, lacks_a_token, redirects_to_form, refuses, shows_the_form_again};
use crate::request::{Body, HttpRequest};
use crate::schema::Direction;

const NEEDS_A_TOKEN: &str = "needs a CSRF token, which these tests do not send";

/// A case, and what is to be asserted of its answer.
#[derive(Clone, Debug)]
pub struct Test {
    pub case: Case,
    /// Its place among the cases, under which a probe records it.
    pub number: usize,
    pub(crate) status: u16,
    pub(crate) body: Expected,
}

/// The tests to propose, the findings to report, and the omitted cases with the gate that each would fail.
#[derive(Default)]
pub struct SelectedCases {
    pub tests: Vec<Test>,
    pub findings: Findings,
    pub omitted: Vec<(Test, Gate, String)>,
}

/// What becomes of one case.
enum Choice {
    Propose,
    /// The symptom of a bug.
    Suspicious(String),
    /// The reason, and the `sandbox.allow` entry that would help.
    Unreached(String, Option<String>),
    /// The gate that its test would fail, and why.
    Omit(Gate, &'static str),
}

impl Test {
    /// The cases as tests that assert nothing, for a probe.
    pub fn unanswered(cases: &[Case]) -> Vec<Self> {
        let test =
            |(number, case): (usize, &Case)| Self { case: case.clone(), number, status: 0, body: Expected::Nothing };
        cases.iter().enumerate().map(test).collect()
    }

    pub fn is_accepted(&self) -> bool {
        self.status < 400 && !matches!(self.case.kind, CaseKind::Unauthenticated | CaseKind::Invalid)
    }

    /// The index of its operation in the API.
    pub fn operation(&self) -> usize {
        self.case.operation
    }
}

/// Chooses what to do with each case. `recording` holds the answers to `cases` from two runs.
pub fn select_cases(api: &Api, cases: &[Case], recording: &Recording, secrets: &Secrets) -> SelectedCases {
    let (mut selected, varying, mut reported) = (SelectedCases::default(), recording.varying(), BTreeSet::new());
    let mut plain = None;
    for test in Test::unanswered(cases) {
        let (case, answers) = (&test.case, recording.of(test.number));
        let (operation, sent) = (&api.operations[case.operation], case.text());
        plain = plain.filter(|(operation, _)| *operation == case.operation);
        let mut earlier = selected.tests.iter().rev().take_while(|earlier| earlier.operation() == case.operation);
        let is_repeat = earlier.any(|earlier| earlier.case.request == case.request && earlier.case.given == case.given);
        let is_its_page = |other: &Case| other.request.method == "GET" && other.request.target == case.request.target;
        let form_page = cases.iter().position(is_its_page).and_then(|number| recording.first(number));
        let choice = match choose(api, case, answers, plain.map(|(_, answer)| answer), form_page) {
            Choice::Propose if secrets.is_in(&sent) => Choice::Unreached("would put a secret into a test".into(), None),
            Choice::Propose if is_repeat => Choice::Omit(Gate::AddsValue, "an earlier test makes the same request"),
            choice => choice,
        };
        if case.kind == CaseKind::Plain {
            plain = answers.first().map(|answer| (case.operation, answer));
        }
        match choice {
            Choice::Propose => {
                let body = AssertionFilter { sent: &sent, varying: &varying, secrets }.expected(answers, form_page);
                let mut case = case.clone();
                if case.kind == CaseKind::Plain {
                    rename_for_its_answer(&mut case, &answers[0], form_page);
                }
                let needs_a_token = lacks_a_token(&case.request, &answers[0], form_page);
                if needs_a_token && reported.insert((case.operation, NEEDS_A_TOKEN.into())) {
                    selected.findings.unreached.push(operation.unreached(NEEDS_A_TOKEN, None));
                }
                selected.tests.push(Test { status: answers[0].status, body, case, ..test });
            }
            Choice::Omit(gate, reason) => selected.omitted.push((test, gate, reason.into())),
            Choice::Suspicious(symptom) => {
                if reported.insert((case.operation, symptom.clone())) {
                    selected.findings.suspicions.push(Suspicion {
                        place: operation.place.clone(),
                        reproduction: secrets.redact(&case.request.to_string()),
                        symptom: secrets.redact(&symptom),
                    });
                }
            }
            Choice::Unreached(reason, allow) if reported.insert((case.operation, reason.clone())) => {
                let gap = operation.unreached(&reason, allow);
                selected.findings.unreached.push(Unreached { reason: secrets.redact(&gap.reason), ..gap });
            }
            Choice::Unreached(..) => {}
        }
    }
    selected.findings.executions = (0..cases.len()).map(|number| recording.of(number).len() as u64).sum();
    selected
}

/// Retitles a plain request that was not clearly accepted, so that its test is not called "valid".
fn rename_for_its_answer(case: &mut Case, answer: &Answer, form_page: Option<&Answer>) {
    let title = match &case.request {
        request if lacks_a_token(request, answer, form_page) => "without a CSRF token",
        request if shows_the_form_again(request, answer) => "shows the form again",
        request if redirects_to_form(request, answer) => "leads back to the form",
        request if is_redirected_like_a_visit(request, answer, form_page) => "is redirected",
        _ => return,
    };
    case.title = title.into();
    if refuses(&case.request, answer, form_page) {
        case.kind = CaseKind::Invalid;
    }
}

/// Chooses for one case. `plain` is the answer to the operation's plain request, and `form_page` the page that a form
/// is sent from.
fn choose(api: &Api, case: &Case, answers: &[Answer], plain: Option<&Answer>, form_page: Option<&Answer>) -> Choice {
    if let Some((what, allow)) = answers.iter().find_map(blocked) {
        return Choice::Unreached(what, allow);
    }
    let (operation, sent) = (&api.operations[case.operation], (case.kind, case.title.as_str(), &case.request));
    let judge = |answer| contradiction(api, operation, sent, answer, plain.is_some_and(Answer::is_success));
    if let Some(symptom) = answers.iter().find_map(judge) {
        return Choice::Suspicious(symptom);
    }
    let [first, _, ..] = answers else {
        return match case.kind {
            CaseKind::Plain => {
                Choice::Unreached("gave no answer, or a request that goes before it failed".into(), None)
            }
            _ => Choice::Omit(Gate::Passes, "it got no answer, or a request that goes before it failed"),
        };
    };
    let is_a_refusal = |answer: &Answer| answer.status >= 400 || refuses(&case.request, answer, form_page);
    // A plain request is worth a test even if its form comes back, as a sign-in's does.
    let is_refused = if case.kind == CaseKind::Plain { first.status >= 400 } else { is_a_refusal(first) };
    let is_like_the_plain =
        is_refused && plain.is_some_and(|answer| answer.status == first.status && is_a_refusal(answer));
    match case.kind {
        _ if answers.iter().any(|answer| answer.status != first.status) => {
            Choice::Omit(Gate::Stable, "its status depends on the requests that go before it")
        }
        CaseKind::Plain if is_refused => {
            Choice::Unreached(format!("refuses the valid request that was made for it: {}", first.summary()), None)
        }
        CaseKind::Extended | CaseKind::Boundary if is_refused => {
            Choice::Omit(Gate::AddsValue, "it is meant to be accepted, and is not")
        }
        CaseKind::Invalid if !is_refused => {
            Choice::Omit(Gate::AddsValue, "it is accepted, and no specification says whether that is right")
        }
        CaseKind::UnknownId if first.status == 404 => Choice::Propose,
        CaseKind::Invalid | CaseKind::UnknownId if is_like_the_plain => {
            Choice::Omit(Gate::AddsValue, "the valid request is refused in the same way")
        }
        CaseKind::Unauthenticated if !matches!(first.status, 300..=399 | 401 | 403) => {
            Choice::Omit(Gate::AddsValue, "it is refused for something other than its credentials")
        }
        _ => Choice::Propose,
    }
}

/// What the sandbox stopped, and the setting that would allow it. That may show only as the application's own error.
fn blocked(answer: &Answer) -> Option<(String, Option<String>)> {
    static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i)ECONNREFUSED|ENETUNREACH|ENOTFOUND|EAI_AGAIN|connection refused|network is unreachable|dial tcp")
    });
    let failure = answer.error.as_deref().or((answer.status >= 500).then_some(&answer.text)).unwrap_or_default();
    match &answer.violation {
        Some(violation) => Some((violation.what.clone(), violation.allow.clone())),
        None if NO_NETWORK.is_match(failure) => Some(("uses the network".into(), Some("network".into()))),
        None if failure.contains("EACCES") || failure.contains(": permission denied") => {
            Some(("writes outside a temporary folder".into(), None))
        }
        None => None,
    }
}

/// How the answer to a request of that kind and title contradicts the specification, or shows a crash.
pub(crate) fn contradiction(
    api: &Api,
    operation: &Operation,
    (kind, title, request): (CaseKind, &str, &HttpRequest),
    answer: &Answer,
    accepts_plain_request: bool,
) -> Option<String> {
    let (status, is_written) = (answer.status, api.origin == Origin::Written);
    if answer.error.is_some() || status >= 500 {
        return answer.error.clone().or(Some(format!("answers {status}")));
    }
    let violation = match (&request.body, &operation.body) {
        (Some(Body::Json(sent)), Some(body)) => api.documents.violation(&body.schema, sent, Direction::ToServer),
        _ => None,
    };
    let is_specified = api.origin != Origin::Routes && answer.is_success();
    match kind {
        CaseKind::Invalid | CaseKind::Authored if is_specified && violation.is_some() => {
            Some(format!("is accepted, though {}", violation?))
        }
        CaseKind::Invalid if is_specified => Some(format!("is accepted {title}")),
        CaseKind::Unauthenticated if is_specified && !operation.security.is_empty() => {
            Some(format!("is accepted {title}"))
        }
        CaseKind::Boundary if is_written && matches!(status, 400 | 422) && accepts_plain_request => {
            Some(format!("answers {status} {title}, which the specification allows"))
        }
        _ if is_written && !operation.responses.is_empty() && operation.documented(status).is_none() => {
            Some(format!("answers {status}, which the specification does not list"))
        }
        _ if is_written || is_specified => against_the_schema(api, operation, answer),
        _ => None,
    }
}

fn against_the_schema(api: &Api, operation: &Operation, answer: &Answer) -> Option<String> {
    let (status, documented) = (answer.status, operation.documented(answer.status)?);
    let schema = documented.schema.as_ref().filter(|_| operation.method != "HEAD" && !matches!(status, 204 | 304))?;
    let is_excused = documented.has_other_types || api.origin != Origin::Written || answer.is_cut_short;
    match answer.json() {
        Some(body) => {
            Some(format!("answers {status}, but {}", api.documents.violation(schema, &body, Direction::ToClient)?))
        }
        None => (!is_excused).then(|| format!("answers {status} without the JSON that the specification promises")),
    }
}
