//! The values that the search passes to functions, as JSON for the probe and as JavaScript for a test.

use serde_json::json;
use testcraft_render::js;
use testcraft_render::layout::{Commas, Doc, List};

/// One argument, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// Source text, such as the name of a constant.
    Code(String),
    List(Vec<Value>),
    /// A struct, an object or a map.
    Record(Vec<(String, Value)>),
    /// A mock function. Without an answer, it throws or rejects.
    Mock {
        answer: Option<Box<Value>>,
        is_async: bool,
    },
}

impl Value {
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => json!(null),
            Self::Bool(flag) => json!(flag),
            Self::Number(number) => json!(number),
            Self::Text(text) => json!(text),
            Self::Code(code) => json!({ "$spelled": code }),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Record(fields) => {
                json!({ "$fields": Vec::from_iter(fields.iter().map(|(name, field)| json!([name, field.to_json()]))) })
            }
            Self::Mock { answer, is_async } => {
                json!({ "$mock": Vec::from_iter(answer.iter().map(|answer| answer.to_json())), "isAsync": is_async })
            }
        }
    }

    /// The value as JavaScript. `mocks` is `jest` or `vi`.
    pub(crate) fn to_js(&self, mocks: &str) -> Doc {
        match self {
            Self::Null => "null".into(),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => js::string(text).into(),
            Self::Code(code) => Doc::text(code),
            Self::List(items) => js::array(items.iter().map(|item| item.to_js(mocks))),
            Self::Record(fields) => {
                let given = fields.iter().filter(|(_, field)| !field.is_undefined());
                js::object(given.map(|(name, field)| (name.as_str(), field.to_js(mocks))))
            }
            Self::Mock { answer, is_async } => {
                let arrow = Doc::text(if *is_async { "async () => " } else { "() => " });
                let error = "new Error(\"unavailable\")";
                let implementation = match answer.as_deref() {
                    Some(answer) if answer.is_undefined() && !is_async => None,
                    Some(answer @ Self::Record(_)) => Some(arrow.then("(").then(answer.to_js(mocks)).then(")")),
                    Some(answer) => Some(arrow.then(answer.to_js(mocks))),
                    None if *is_async => Some(js::call("() => Promise.reject", [error.into()])),
                    None => {
                        let block = List::new("{", [format!("throw {error};").into()], "}");
                        Some(arrow.then(block.commas(Commas::Never).padded()))
                    }
                };
                js::call(format!("{mocks}.fn"), implementation)
            }
        }
    }

    pub(crate) fn is_undefined(&self) -> bool {
        matches!(self, Self::Code(code) if code == "undefined")
    }

    /// The value itself and all values inside it.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        let inner: Vec<&Self> = match self {
            Self::List(items) => items.iter().collect(),
            Self::Record(fields) => fields.iter().map(|(_, field)| field).collect(),
            Self::Mock { answer, .. } => answer.as_deref().into_iter().collect(),
            _ => Vec::new(),
        };
        std::iter::once(self).chain(inner.into_iter().flat_map(Self::parts)).collect()
    }

    /// How hard the value is to read. Odd values cost more than their length.
    pub(crate) fn cost(&self, examples: &[String]) -> usize {
        let cost = |part: &Self| match part {
            Self::Number(number) => {
                number.to_string().len() + usize::from(*number < 0.0) * 3 + usize::from(*number == 0.0)
            }
            Self::Text(text) if text.is_empty() => 5,
            Self::Text(text) if crate::inputs::is_common_text(text) => 2,
            Self::Text(text) if examples.contains(text) => 2,
            Self::Text(text) => 2 + text.len().max(5) / 2 + text.chars().filter(|c| !c.is_ascii_alphanumeric()).count(),
            Self::Code(_) => usize::from(!part.is_undefined()),
            Self::Null => 0,
            Self::Record(fields) => 2 * fields.iter().filter(|(_, field)| !field.is_undefined()).count(),
            Self::Mock { answer: None, .. } => 30,
            _ => 3,
        };
        self.parts().into_iter().map(cost).sum()
    }
}
