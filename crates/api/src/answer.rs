//! What the application answered, and how much of that a test may rely on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use testcraft_domain::{Place, Secrets, Violation};

use crate::names::{pattern, words};
use crate::page;
use crate::spec::{entries, is_json, items};

/// In characters of JSON. A larger body is asserted in part.
const LARGEST_WHOLE: usize = 500;
const LONGEST_TEXT: usize = 160;
const MAX_FIELDS: usize = 8;
const MAX_ITEMS: usize = 3;
/// A number this large is as likely to be the time as anything.
const SMALLEST_TIME: f64 = 1e9;

/// One line of what a probe writes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    number: usize,
    pub(crate) status: u16,
    media_type: String,
    /// Of a redirect.
    location: String,
    pub text: String,
    pub(crate) is_cut_short: bool,
    /// In place of a response, such as "raises KeyError: 'id'".
    pub(crate) error: Option<String>,
    pub(crate) place: Option<Place>,
    /// What the request made the application do that no test may.
    pub violation: Option<Violation>,
    state: Vec<State>,
}

/// Something in a Python module that a request changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct State {
    pub(crate) module: String,
    /// The attributes that lead to it.
    pub(crate) path: Vec<String>,
    /// A container, changed in place. Otherwise the name was bound anew.
    pub(crate) is_container: bool,
    /// Python for what it was at first, if that can be spelled.
    pub(crate) initial: Option<String>,
}

/// The answers to each case, by its number.
#[derive(Debug, Default)]
pub struct Recording(BTreeMap<usize, Vec<Answer>>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Nothing,
    Whole(Value),
    /// Each object may have further fields.
    Part(Value),
    /// A list of so many items.
    Length(usize),
    Text(String),
    /// Somewhere in a page.
    Words(String),
    Location(String),
}

/// What makes a value unfit to assert, beside two answers that differ.
pub(crate) struct Doubts<'a> {
    /// What was sent. A value from there is the test's own.
    pub(crate) sent: &'a str,
    /// The names of fields that were seen to vary in any answer.
    pub(crate) varying: &'a BTreeSet<String>,
    pub(crate) secrets: &'a Secrets,
}

impl Recording {
    /// A line that a crash cut short is no answer.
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

    pub fn state(&self) -> Vec<State> {
        let mut all: Vec<State> = self.0.values().flatten().flat_map(|answer| &answer.state).cloned().collect();
        all.sort();
        all.dedup_by(|a, b| (&a.module, &a.path, a.is_container) == (&b.module, &b.path, b.is_container));
        all
    }

    /// An id that counts up may be the same in two orders by chance, but not in every case.
    pub(crate) fn varying(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for pair in
            self.0.values().flat_map(|answers| answers.windows(2)).filter(|pair| pair[0].status == pair[1].status)
        {
            pair[0].json().zip(pair[1].json()).into_iter().for_each(|(a, b)| note_varying(&a, &b, &mut names));
        }
        names
    }
}

impl Answer {
    pub(crate) fn is_success(&self) -> bool {
        self.status / 100 == 2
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

    /// Go calls JSON plain text unless it is told otherwise, so what looks like JSON counts too.
    pub(crate) fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.text).ok().filter(|_| self.says_json() || self.text.starts_with(['{', '[']))
    }

    pub(crate) fn says_json(&self) -> bool {
        is_json(&self.media_type)
    }
}

impl Doubts<'_> {
    /// `blank` is the page that a form was sent from.
    pub(crate) fn expected(&self, answers: &[Answer], blank: Option<&Answer>) -> Expected {
        let is_firm = |text: &str| (1..LONGEST_TEXT).contains(&text.len()) && !self.doubts("", &text.into());
        match answers.first() {
            Some(Answer { status: 300..=399, location, .. }) if !location.is_empty() => {
                let is_agreed = is_firm(location) && answers.iter().all(|own| own.location == *location);
                let has_key = location
                    .split(['?', '&', '#'])
                    .any(|own| own.split_once('=').is_some_and(|own| is_secret_name(own.0)));
                if is_agreed && !has_key { Expected::Location(location.clone()) } else { Expected::Nothing }
            }
            Some(first) if first.is_success() && first.is_a_page() => {
                let news = blank.into_iter().flat_map(|blank| page::news(&first.text, &blank.text));
                let is_agreed = |words: &&str| is_firm(words) && answers.iter().all(|own| own.text.contains(words));
                let words = news.chain(page::headings(&first.text)).find(is_agreed);
                words.map_or(Expected::Nothing, |words| Expected::Words(words.into()))
            }
            _ => self.of_data(answers),
        }
    }

    fn of_data(&self, answers: &[Answer]) -> Expected {
        let Some(bodies) = answers.iter().map(Answer::json).collect::<Option<Vec<Value>>>() else {
            let text = answers.first().map_or("", |answer| answer.text.trim());
            let is_plain = (1..LONGEST_TEXT).contains(&text.len()) && !text.contains(['<', '\n', '\u{fffd}']);
            let is_firm = answers.iter().all(|own| own.text.trim() == text) && !self.doubts("", &text.into());
            return if is_plain && is_firm { Expected::Text(text.into()) } else { Expected::Nothing };
        };
        let bodies: Vec<&Value> = bodies.iter().collect();
        let length = |body: &&Value| body.as_array().map(Vec::len);
        match self.agreed("", &bodies) {
            Some(agreed) if agreed == *bodies[0] && agreed.to_string().len() <= LARGEST_WHOLE => {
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
            // The wording of a validator's complaints changes with its version, and where they point does not.
            Value::Object(first) if values.iter().all(|value| value.is_object()) => {
                let is_complaint = ["loc", "msg", "type"].iter().all(|key| first.contains_key(*key));
                let keys = first.keys().filter(|key| !is_complaint || *key == "loc");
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
            first => (values.iter().all(|value| value == first) && !self.doubts(key, first)).then(|| (*first).clone()),
        }
    }

    fn doubts(&self, key: &str, value: &Value) -> bool {
        static OF_THIS_RUN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\d+/\d+/\d{4}|\d{10}|testcraft-run-|eyJ[\w-]+\.")
        });
        let is_ours = |text: &str| self.sent.contains(text);
        self.varying.contains(key)
            || match value {
                Value::String(text) => {
                    self.secrets.is_in(text) || is_secret_name(key) || OF_THIS_RUN.is_match(text) && !is_ours(text)
                }
                Value::Number(number) => {
                    let is_measured = ["uptime", "elapsed", "took", "duration", "ms"]
                        .iter()
                        .any(|end| words(key).split('_').any(|word| word == *end));
                    (is_measured || number.as_f64().is_some_and(|own| own.abs() >= SMALLEST_TIME))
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
    for (key, own) in entries(a).filter(|(key, own)| b.get(key).is_some_and(|other| other != *own)) {
        match own {
            Value::Object(_) => note_varying(own, &b[key], names),
            _ => _ = names.insert(key.clone()),
        }
    }
}

/// As much as a reader would check.
fn trimmed(value: &Value, depth: usize) -> Option<Value> {
    match value {
        Value::Object(_) | Value::Array(_) if depth > 3 => None,
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, inner)| Some((key.clone(), trimmed(inner, depth + 1)?)));
            Some(kept.filter(|(_, inner)| has_leaf(inner)).take(MAX_FIELDS >> depth.min(1)).collect())
        }
        Value::Array(own) if own.len() > MAX_ITEMS => None,
        Value::Array(own) => own.iter().map(|item| trimmed(item, depth + 1)).collect(),
        Value::String(text) if text.len() > LONGEST_TEXT => None,
        other => Some(other.clone()),
    }
}

fn has_leaf(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_leaf),
        Value::Array(own) => own.is_empty() || items(value).any(has_leaf),
        _ => true,
    }
}

/// The value with one leaf changed, and all else as it is.
pub(crate) fn distorted(value: &Value) -> Value {
    let mut changed = value.clone();
    let inner = match &mut changed {
        Value::Object(fields) => fields.values_mut().rfind(|inner| has_leaf(inner)),
        Value::Array(own) => own.iter_mut().rfind(|inner| has_leaf(inner)),
        _ => None,
    };
    match (inner, value) {
        (Some(inner), _) => *inner = distorted(inner),
        (None, Value::Bool(own)) => changed = (!own).into(),
        (None, Value::Number(own)) => changed = (own.as_f64().unwrap_or_default().abs() * 2.0 + 1.0).into(),
        (None, Value::String(own)) => changed = format!("{own}!").into(),
        (None, Value::Object(_)) => changed["distorted"] = true.into(),
        (None, Value::Array(_) | Value::Null) => changed = vec![0].into(),
    }
    changed
}
