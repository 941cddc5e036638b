//! An input, and how it travels to the probe.

use serde_json::json;

use crate::syntax::quoted;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// Source text, such as the name of a constant.
    Spelled(String),
    List(Vec<Value>),
    /// A struct, an object or a map.
    Record(Vec<(String, Value)>),
    /// Without an answer, it fails.
    Mock {
        answer: Option<Box<Value>>,
        is_async: bool,
    },
}

impl Value {
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => json!(null),
            Self::Bool(own) => json!(own),
            Self::Number(own) => json!(own),
            Self::Text(own) => json!(own),
            Self::Spelled(own) => json!({ "$spelled": own }),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Record(fields) => {
                json!({ "$fields": Vec::from_iter(fields.iter().map(|(name, own)| json!([name, own.to_json()]))) })
            }
            Self::Mock { answer, is_async } => {
                json!({ "$mock": Vec::from_iter(answer.iter().map(|own| own.to_json())), "isAsync": is_async })
            }
        }
    }

    /// `mocks` is `jest` or `vi`.
    pub(crate) fn to_js(&self, mocks: &str) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(own) => own.to_string(),
            Self::Number(own) => own.to_string(),
            Self::Text(own) => quoted(own),
            Self::Spelled(own) => own.clone(),
            Self::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(|own| own.to_js(mocks))).join(", ")),
            Self::Record(fields) => {
                let given = fields.iter().filter(|(_, own)| !own.is_undefined());
                match Vec::from_iter(given.map(|(name, own)| format!("{}: {}", key(name), own.to_js(mocks)))) {
                    none if none.is_empty() => "{}".into(),
                    fields => format!("{{ {} }}", fields.join(", ")),
                }
            }
            Self::Mock { answer, is_async } => {
                let body = match answer.as_deref() {
                    Some(own) if own.is_undefined() && !is_async => return format!("{mocks}.fn()"),
                    Some(own @ Self::Record(_)) => format!("({})", own.to_js(mocks)),
                    Some(own) => own.to_js(mocks),
                    None if *is_async => {
                        return format!("{mocks}.fn(() => Promise.reject(new Error(\"unavailable\")))");
                    }
                    None => "{ throw new Error(\"unavailable\"); }".into(),
                };
                format!("{mocks}.fn({}() => {body})", if *is_async { "async " } else { "" })
            }
        }
    }

    pub(crate) fn is_undefined(&self) -> bool {
        matches!(self, Self::Spelled(own) if own == "undefined")
    }

    /// Itself and all that it holds.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        let inner: Vec<&Self> = match self {
            Self::List(items) => items.iter().collect(),
            Self::Record(fields) => fields.iter().map(|(_, own)| own).collect(),
            Self::Mock { answer, .. } => answer.as_deref().into_iter().collect(),
            _ => Vec::new(),
        };
        std::iter::once(self).chain(inner.into_iter().flat_map(Self::parts)).collect()
    }

    /// How much it takes to read. Odd values cost more than their length.
    pub(crate) fn cost(&self, examples: &[String]) -> usize {
        let own = |part: &Self| match part {
            Self::Number(own) => own.to_string().len() + usize::from(*own < 0.0) * 3 + usize::from(*own == 0.0),
            Self::Text(own) if own.is_empty() => 5,
            Self::Text(own) if crate::inputs::is_everyday(own) => 2,
            Self::Text(own) if examples.contains(own) => 2,
            Self::Text(own) => 2 + own.len().max(5) / 2 + own.chars().filter(|c| !c.is_ascii_alphanumeric()).count(),
            Self::Spelled(_) => usize::from(!part.is_undefined()),
            Self::Null => 0,
            Self::Record(fields) => 2 * fields.iter().filter(|(_, own)| !own.is_undefined()).count(),
            Self::Mock { answer: None, .. } => 30,
            _ => 3,
        };
        self.parts().into_iter().map(own).sum()
    }
}

pub(crate) fn is_js_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$')
}

fn key(name: &str) -> String {
    if is_js_name(name) { name.to_owned() } else { quoted(name) }
}
