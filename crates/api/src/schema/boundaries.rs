//! Finds the values on each side of a schema's limits.

use serde_json::{Value, json};

use super::example::{MAX_LIST_LENGTH, MAX_TEXT_LENGTH};
use super::{Bound, bounds, number};
use crate::spec::{Documents, items};

/// Beyond this, JavaScript cannot tell a number from the next.
const MAX_NUMBER: f64 = 1e15;
const MAX_CHOICES: usize = 3;

/// A value just inside or just outside of what a schema allows.
pub(crate) struct Boundary {
    /// What follows the field's name in a title.
    pub(crate) phrase: String,
    pub(crate) value: Value,
    pub(crate) is_allowed: bool,
}

impl Documents {
    /// Values at each bound and just past it, the other choices, and one that is no choice.
    pub(crate) fn boundaries(&self, schema: &Value, usual: &Value) -> Vec<Boundary> {
        let (flat, mut boundaries) = (self.flat(schema), Vec::new());
        let mut add = |phrase: &str, value: Value, is_allowed: bool| {
            if value != *usual && self.allows(schema, &value) == is_allowed {
                boundaries.push(Boundary { phrase: phrase.to_owned(), value, is_allowed });
            }
        };
        let is_whole = flat.kind() == Some("integer");
        let ends = [("at its minimum", "below its minimum", -1.0), ("at its maximum", "above its maximum", 1.0)];
        for (bound, (at, past, outward)) in bounds(&flat.0).into_iter().zip(ends) {
            let Some(Bound { value, is_exclusive }) = bound.filter(|bound| bound.value.abs() < MAX_NUMBER) else {
                continue;
            };
            let beside = |side: f64| if is_whole { value + side } else { ((value * 100.0).round() + side) / 100.0 };
            let (inside, outside) = if is_exclusive { (beside(-outward), value) } else { (value, beside(outward)) };
            add(at, number(inside), true);
            add(past, number(outside), false);
        }
        let sized = |count: usize| match usual {
            Value::String(_) if count <= MAX_TEXT_LENGTH => Some(json!("a".repeat(count))),
            Value::Array(list) if count <= MAX_LIST_LENGTH => Some(list.iter().cycle().take(count).cloned().collect()),
            _ => None,
        };
        // A run of one letter is no address and no date, whatever its length.
        let is_free = flat.0["format"].as_str().is_none_or(|format| format == "password")
            && (!usual.is_string() || usual.as_str().is_some_and(|text| !text.contains(['@', ':'])));
        let least = flat.count("minLength").or(flat.count("minItems")).filter(|least| *least > 0);
        let most = flat.count("maxLength").or(flat.count("maxItems"));
        for (count, phrase, is_allowed) in [
            (least.filter(|_| is_free), "at its shortest", true),
            (least.map(|least| least - 1), "too short", false),
            (most.filter(|_| is_free), "at its longest", true),
            (most.map(|most| most.saturating_add(1)), "too long", false),
        ] {
            count.and_then(sized).into_iter().for_each(|value| add(phrase, value, is_allowed));
        }
        for choice in items(&flat.0["enum"]).filter(|choice| !choice.is_null() && *choice != usual).take(MAX_CHOICES) {
            add(&format!("set to {choice}"), choice.clone(), true);
        }
        if flat.0.get("enum").is_some() {
            add("outside its choices", if usual.is_number() { json!(987_654) } else { json!("unlisted") }, false);
        } else if flat.0.get("pattern").is_some() {
            add("against its pattern", json!("!".repeat(usual.as_str().map_or(1, str::len))), false);
        }
        boundaries
    }

    /// A value of the wrong type that no lenient framework would convert. In a URL or a form, anything is a valid
    /// string.
    pub(crate) fn of_wrong_type(&self, schema: &Value, travels_as_text: bool) -> Option<Value> {
        let value = match self.flat(schema).kind()? {
            "integer" | "number" | "boolean" => json!("text"),
            _ if travels_as_text => return None,
            "object" => json!("text"),
            _ => json!({ "wrong": "type" }),
        };
        (!self.allows(schema, &value)).then_some(value)
    }

    /// A well-formed id that is unlikely to exist.
    pub(crate) fn unknown_id(&self, schema: &Value, usual: &Value) -> Option<Value> {
        let value = match usual {
            Value::Number(_) => json!(987_654),
            Value::String(text) if text.len() == 36 && text.matches('-').count() == 4 => {
                json!("00000000-0000-4000-8000-000000000000")
            }
            Value::String(text) if text.bytes().all(|byte| byte.is_ascii_digit()) => json!("987654"),
            _ if self.flat(schema).0["format"].as_str().is_some_and(|format| format != "path") => return None,
            _ => json!("unknown"),
        };
        self.allows(schema, &value).then_some(value)
    }
}
