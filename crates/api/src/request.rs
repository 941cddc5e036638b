//! An HTTP request, independent of the language that sends it.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
const IN_A_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_A_PATH: &AsciiSet = &IN_A_VALUE.remove(b'/').remove(b':').remove(b'@').remove(b',').remove(b'=').remove(b';');
const IN_A_TARGET: &AsciiSet = &IN_A_PATH.remove(b'?').remove(b'&').remove(b'%').remove(b'+').remove(b'{').remove(b'}');
const MAX_SHOWN_LENGTH: usize = 70;

/// A name and a value.
pub(crate) type Header = (String, String);

/// A request. In its target, its headers and its form, `{name}` stands for what an earlier step saved under that name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HttpRequest {
    pub(crate) method: String,
    /// The path and the query, encoded.
    pub(crate) target: String,
    pub(crate) headers: Vec<Header>,
    pub(crate) body: Option<Body>,
}

/// The body of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Body {
    Json(Value),
    /// A URL-encoded form, in which each value is a string.
    Form(Map<String, Value>),
}

/// A request that prepares the way for the one under test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) request: HttpRequest,
    /// A name in snake case, and the keys that lead to its value in the answer.
    pub(crate) saves: Option<(String, Vec<String>)>,
}

impl Step {
    pub(crate) fn variable(&self) -> Option<&str> {
        self.saves.as_ref().map(|(name, _)| name.as_str())
    }
}

impl HttpRequest {
    /// Whether every client would send it unchanged, and only to the application.
    pub(crate) fn is_sendable(&self) -> bool {
        let is_valid = |(name, value): &Header| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
                && value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        self.target.starts_with('/') && !self.target.starts_with("//") && self.headers.iter().all(is_valid)
    }

    /// The target, the headers and the body as one text, for searching.
    pub(crate) fn text(&self) -> String {
        let body = self.body.as_ref().map(Body::encoded).unwrap_or_default();
        format!("{} {:?} {body}", self.target, self.headers)
    }
}

impl Body {
    pub(crate) fn form(fields: &Value) -> Self {
        Self::Form(crate::spec::entries(fields).map(|(name, value)| (name.clone(), as_text(value).into())).collect())
    }

    pub(crate) fn encoded(&self) -> String {
        match self {
            Self::Json(value) => value.to_string(),
            Self::Form(fields) => query(fields.iter().map(|(name, value)| (name.clone(), as_text(value)))),
        }
    }
}

impl fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, shortened(&self.target))?;
        self.body.iter().try_for_each(|body| write!(f, " {}", shortened(&body.encoded())))
    }
}

pub(crate) fn shortened(text: &str) -> String {
    let kept: String = text.chars().take(MAX_SHOWN_LENGTH).collect();
    if kept.len() < text.len() { kept + "…" } else { kept }
}

/// A value as it travels in a path, a query, a header or a form.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn encoded(value: &str) -> String {
    utf8_percent_encode(value, IN_A_VALUE).to_string()
}

pub(crate) fn encoded_path(path: &str) -> String {
    utf8_percent_encode(path, IN_A_PATH).to_string()
}

/// Encodes a target that a model has put together, and may have encoded in part.
pub(crate) fn encoded_target(target: &str) -> String {
    utf8_percent_encode(target, IN_A_TARGET).to_string()
}

pub(crate) fn query(pairs: impl IntoIterator<Item = (String, String)>) -> String {
    let pair =
        |(name, value): (String, String)| format!("{}={}", encoded(&name), encoded_path(&value).replace(';', "%3B"));
    pairs.into_iter().map(pair).collect::<Vec<_>>().join("&")
}
