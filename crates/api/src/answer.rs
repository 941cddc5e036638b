//! The application's answers, and the parts of them that a test can rely on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use testcraft_domain::{Secrets, Violation, pattern};
use testcraft_engine::observation::Response;

use crate::names::words;
use crate::page;
use crate::request::shortened;
use crate::spec::{entries, is_json, items};

/// The longest body, in characters of JSON, that is asserted whole. A longer one is asserted in part.
const MAX_WHOLE_BODY: usize = 500;
const MAX_TEXT_LENGTH: usize = 160;
const MAX_FIELDS: usize = 8;
const MAX_ITEMS: usize = 3;
const MEASUREMENTS: [&str; 5] = ["uptime", "elapsed", "took", "duration", "ms"];
/// A number that is at least this large may be a Unix time.
const MIN_TIMESTAMP: f64 = 1e9;

/// The response to one request, as a probe recorded it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    number: usize,
    pub(crate) status: u16,
    media_type: String,
    /// The `Location` header of a redirect.
    location: String,
    pub text: String,
    pub(crate) is_cut_short: bool,
    /// What happened in place of a response, such as "raises KeyError: 'id'".
    pub(crate) error: Option<String>,
    /// What the request made the application do that no test may.
    pub violation: Option<Violation>,
}

/// The answers to each case, by its number.
#[derive(Debug, Default)]
pub struct Recording(BTreeMap<usize, Vec<Answer>>);

/// What a test asserts about a response, besides its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Nothing,
    Whole(Value),
    /// The JSON body has these fields, and each object may have more.
    Part(Value),
    /// The body is a list of this many items.
    Length(usize),
    Text(String),
    /// The page has this text somewhere.
    Words(String),
    Location(String),
}

/// Chooses the parts of an answer that are the same in every run and hold no secret.
pub(crate) struct AssertionFilter<'a> {
    /// The text of the requests. A value that comes from there is the test's own.
    pub(crate) sent: &'a str,
    /// The names of fields that were seen to vary in any answer.
    pub(crate) varying: &'a BTreeSet<String>,
    pub(crate) secrets: &'a Secrets,
}

impl Recording {
    /// Adds the answers that a probe wrote, one on each line. A line that a crash cut short is skipped.
    pub fn read(&mut self, lines: &str) {
        for answer in lines.lines().filter_map(|line| serde_json::from_str::<Answer>(line).ok()) {
            self.0.entry(answer.number).or_default().push(answer);
        }
    }

    pub fn block(&mut self, number: usize, violation: Violation) {
        self.0.entry(number).or_default().insert(0, Answer { number, violation: Some(violation), ..Answer::default() });
    }

    pub fn first(&self, number: usize) -> Option<&Answer> {
        self.of(number).first()
    }

    pub(crate) fn of(&self, number: usize) -> &[Answer] {
        self.0.get(&number).map_or(&[], Vec::as_slice)
    }

    /// The names of the fields that differed between two runs of any case. A counter may be equal in two runs of one
    /// case by chance, so one difference counts for all cases.
    pub(crate) fn varying(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let pairs = self.0.values().flat_map(|answers| answers.windows(2));
        for pair in pairs.filter(|pair| pair[0].status == pair[1].status) {
            pair[0].json().zip(pair[1].json()).into_iter().for_each(|(a, b)| note_varying(&a, &b, &mut names));
        }
        names
    }
}

impl From<Response> for Answer {
    fn from(Response { status, media_type, text, is_cut_short }: Response) -> Self {
        Self { status, media_type, text, is_cut_short, ..Self::default() }
    }
}

impl Answer {
    pub(crate) fn is_success(&self) -> bool {
        self.status / 100 == 2
    }

    /// The status, and the start of a body that is one plain line.
    pub(crate) fn summary(&self) -> String {
        let words = Some(shortened(self.text.trim())).filter(|text| !text.contains(['<', '\n']));
        format!("{} {}", self.status, words.unwrap_or_default()).trim_end().to_owned()
    }

    pub(crate) fn redirects_to(&self, target: &str) -> bool {
        self.status / 100 == 3 && self.location.split('?').next() == target.split('?').next()
    }

    pub(crate) fn redirects_like(&self, other: &Self) -> bool {
        self.status / 100 == 3 && other.redirects_to(&self.location)
    }

    pub(crate) fn is_a_page(&self) -> bool {
        self.media_type.contains("html") && self.text.contains("</")
    }

    /// The body as JSON. Go labels JSON as plain text by default, so a body that looks like JSON counts too.
    pub(crate) fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.text).ok().filter(|_| is_json(&self.media_type) || self.text.starts_with(['{', '[']))
    }
}

impl AssertionFilter<'_> {
    /// What to assert about these answers to one case. `form_page` is the page that a form was sent from.
    pub(crate) fn expected(&self, answers: &[Answer], form_page: Option<&Answer>) -> Expected {
        match answers.first() {
            Some(Answer { status: 300..=399, location, .. }) if !location.is_empty() => {
                let is_agreed = self.can_assert(location) && answers.iter().all(|answer| answer.location == *location);
                let mut pairs = location.split(['?', '&', '#']).filter_map(|pair| pair.split_once('='));
                let has_key = pairs.any(|(name, _)| is_secret_name(name));
                if is_agreed && !has_key { Expected::Location(location.clone()) } else { Expected::Nothing }
            }
            Some(first) if first.is_success() && first.is_a_page() => {
                let new_texts =
                    form_page.into_iter().flat_map(|form_page| page::new_texts(&first.text, &form_page.text));
                let is_agreed =
                    |words: &&str| self.can_assert(words) && answers.iter().all(|answer| answer.text.contains(words));
                let words = new_texts.chain(page::headings(&first.text)).find(is_agreed);
                words.map_or(Expected::Nothing, |words| Expected::Words(words.into()))
            }
            _ => self.expected_body(answers),
        }
    }

    fn expected_body(&self, answers: &[Answer]) -> Expected {
        let Some(bodies) = answers.iter().map(Answer::json).collect::<Option<Vec<Value>>>() else {
            let text = answers.first().map_or("", |answer| answer.text.trim());
            let is_plain = self.can_assert(text) && !text.contains(['<', '\n', '\u{fffd}']);
            let is_agreed = answers.iter().all(|answer| answer.text.trim() == text);
            return if is_plain && is_agreed { Expected::Text(text.into()) } else { Expected::Nothing };
        };
        let bodies: Vec<&Value> = bodies.iter().collect();
        let length = |body: &&Value| body.as_array().map(Vec::len);
        match self.agreed("", &bodies) {
            Some(agreed) if agreed == *bodies[0] && agreed.to_string().len() <= MAX_WHOLE_BODY => {
                Expected::Whole(agreed)
            }
            agreed => match agreed.and_then(|agreed| trimmed(&agreed, 0)).filter(has_leaf) {
                Some(part) => Expected::Part(part),
                None if bodies.iter().all(|body| length(body) == length(&bodies[0])) => {
                    bodies.first().and_then(length).map_or(Expected::Nothing, Expected::Length)
                }
                None => Expected::Nothing,
            },
        }
    }

    fn agreed(&self, key: &str, values: &[&Value]) -> Option<Value> {
        match values.first()? {
            // The wording of a validation error changes with the library's version, but its location does not.
            Value::Object(first) if values.iter().all(|value| value.is_object()) => {
                let is_validation_error = ["loc", "msg", "type"].iter().all(|key| first.contains_key(*key));
                let keys = first.keys().filter(|key| !is_validation_error || *key == "loc");
                let field = |key: &String| {
                    let inner: Option<Vec<&Value>> = values.iter().map(|value| value.get(key)).collect();
                    Some((key.clone(), self.agreed(key, &inner?)?))
                };
                Some(keys.filter_map(field).collect())
            }
            Value::Array(first) if values.iter().all(|value| value.as_array().map(Vec::len) == Some(first.len())) => {
                let item = |index| self.agreed(key, &values.iter().map(|value| &value[index]).collect::<Vec<_>>());
                (0..first.len()).map(item).collect()
            }
            first => {
                (values.iter().all(|value| value == first) && !self.is_unreliable(key, first)).then(|| (*first).clone())
            }
        }
    }

    fn can_assert(&self, text: &str) -> bool {
        (1..MAX_TEXT_LENGTH).contains(&text.len()) && !self.is_unreliable("", &text.into())
    }

    fn is_unreliable(&self, key: &str, value: &Value) -> bool {
        static RUN_SPECIFIC: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\d+/\d+/\d{4}|\d{10}|testcraft-run-|eyJ[\w-]+\.")
        });
        let is_ours = |text: &str| self.sent.contains(text);
        self.varying.contains(key)
            || match value {
                Value::String(text) => {
                    self.secrets.is_in(text) || is_secret_name(key) || RUN_SPECIFIC.is_match(text) && !is_ours(text)
                }
                Value::Number(number) => {
                    let is_measured = words(key).split('_').any(|word| MEASUREMENTS.contains(&word));
                    (is_measured || number.as_f64().is_some_and(|number| number.abs() >= MIN_TIMESTAMP))
                        && !is_ours(&format!(":{number}"))
                }
                _ => false,
            }
    }
}

pub(crate) fn is_secret_name(key: &str) -> bool {
    let name = words(key);
    let endings =
        ["password", "secret", "token", "api_key", "apikey", "private_key", "hash", "authorization", "session"];
    endings.iter().any(|ending| name.ends_with(ending))
}

fn note_varying(a: &Value, b: &Value, names: &mut BTreeSet<String>) {
    for (key, field) in entries(a).filter(|(key, field)| b.get(key).is_some_and(|other| other != *field)) {
        match field {
            Value::Object(_) => note_varying(field, &b[key], names),
            _ => _ = names.insert(key.clone()),
        }
    }
}

/// The value cut down to as much as a reader would check.
fn trimmed(value: &Value, depth: usize) -> Option<Value> {
    match value {
        Value::Object(_) | Value::Array(_) if depth > 3 => None,
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, inner)| Some((key.clone(), trimmed(inner, depth + 1)?)));
            Some(kept.filter(|(_, inner)| has_leaf(inner)).take(MAX_FIELDS >> depth.min(1)).collect())
        }
        Value::Array(list) if list.len() > MAX_ITEMS => None,
        Value::Array(list) => list.iter().map(|item| trimmed(item, depth + 1)).collect(),
        Value::String(text) if text.len() > MAX_TEXT_LENGTH => None,
        other => Some(other.clone()),
    }
}

fn has_leaf(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_leaf),
        Value::Array(list) => list.is_empty() || items(value).any(has_leaf),
        _ => true,
    }
}

/// The value with one leaf changed, and all else as it is.
pub(crate) fn distorted(value: &Value) -> Value {
    let mut changed = value.clone();
    let inner = match &mut changed {
        Value::Object(fields) => fields.values_mut().rfind(|inner| has_leaf(inner)),
        Value::Array(list) => list.iter_mut().rfind(|inner| has_leaf(inner)),
        _ => None,
    };
    match (inner, value) {
        (Some(inner), _) => *inner = distorted(inner),
        (None, Value::Bool(flag)) => changed = (!flag).into(),
        (None, Value::Number(number)) => changed = (number.as_f64().unwrap_or_default().abs() * 2.0 + 1.0).into(),
        (None, Value::String(text)) => changed = format!("{text}!").into(),
        (None, Value::Object(_)) => changed["distorted"] = true.into(),
        (None, Value::Array(_) | Value::Null) => changed = vec![0].into(),
    }
    changed
}
