//! Makes a plain value that a schema allows, using the schema's own example if it has one.

use serde_json::{Value, json};

use super::{FlatSchema, bounds, number, pattern};
use crate::names::words;
use crate::spec::{Documents, items};

/// The most parts in one example. A schema that requires itself would never end.
const MAX_PARTS: usize = 500;
const MAX_DEPTH: usize = 12;
pub(super) const MAX_TEXT_LENGTH: usize = 10_000;
pub(super) const MAX_LIST_LENGTH: usize = 20;
/// Example strings, by format or by the last word of a field's name.
const TEXTS: [(&[&str], &str); 11] = [
    (&["email"], "ada@example.com"),
    (&["uuid", "uuid4"], "3f2b8c1e-5d47-4a9b-8e6f-0c1d2e3f4a5b"),
    (&["date"], "2024-03-15"),
    (&["date-time", "at", "timestamp"], "2024-03-15T10:30:00Z"),
    (&["time"], "10:30:00"),
    (&["duration"], "PT5M"),
    (&["uri", "url", "uri-reference"], "https://example.com/page"),
    (&["hostname"], "example.com"),
    (&["ipv4"], "192.0.2.1"),
    (&["byte"], "ZXhhbXBsZQ=="),
    (&["password"], "Example-pass-1"),
];
/// The last words of names that hold numbers, for where no type is given.
const NUMERIC: [&str; 15] = [
    "id", "pk", "count", "quantity", "qty", "amount", "price", "age", "year", "limit", "offset", "page", "size",
    "total", "priority",
];

impl Documents {
    /// An example in which each object has only its required fields. It may still be invalid, as when the schema
    /// contradicts itself.
    pub(crate) fn example(&self, schema: &Value, name: &str) -> Value {
        self.part(schema, name, 0, &mut { MAX_PARTS })
    }

    fn part(&self, schema: &Value, name: &str, depth: usize, left: &mut usize) -> Value {
        if *left == 0 || depth > MAX_DEPTH {
            return Value::Null;
        }
        *left -= 1;
        let flat = self.flat(schema);
        let keywords = &flat.0;
        let single = |key: &str| keywords.get(key).into_iter();
        let mut given = (single("example").chain(items(&keywords["examples"])))
            .chain(single("default").chain(single("const")).chain(items(&keywords["enum"])));
        if let Some(value) = given.find(|value| !value.is_null() && self.allows(schema, value)) {
            return value.clone();
        }
        let name = words(name);
        let last_word = name.rsplit('_').next().unwrap_or_default();
        match flat.kind() {
            Some("object") => {
                let names = items(&keywords["required"]).filter_map(Value::as_str);
                let sent = names.filter(|name| !self.flat(&keywords["properties"][name]).is_read_only());
                sent.map(|name| (name, self.part(&keywords["properties"][name], name, depth + 1, left))).collect()
            }
            Some("array") => {
                // A list of its own kind, as of a node's children, has to end somewhere.
                let usual = usize::from(depth < 3 && flat.count("maxItems") != Some(0));
                let count = flat.count("minItems").unwrap_or(0).max(usual).min(MAX_LIST_LENGTH);
                let item = |index| keywords["prefixItems"].get(index).unwrap_or(&keywords["items"]);
                (0..count).map(|index| self.part(item(index), &name, depth + 1, left)).collect()
            }
            Some("boolean") => json!(true),
            Some(kind @ ("integer" | "number")) => number(plain_number(keywords, kind == "integer")),
            None if NUMERIC.contains(&last_word) => json!(1),
            _ => json!(text(&flat, last_word)),
        }
    }
}

fn plain_number(schema: &Value, is_whole: bool) -> f64 {
    let ([lower, upper], step) = (bounds(schema), schema["multipleOf"].as_f64().filter(|step| *step > 0.0));
    let usual = match (lower.map(|bound| bound.value), upper.map(|bound| bound.value)) {
        (low, high) if low.is_none_or(|low| low < 1.0) && high.is_none_or(|high| high > 1.0) => 1.0,
        (Some(low), Some(high)) if high - low <= 1.0 && !is_whole => (low + high) / 2.0,
        (Some(low), high) if high.is_some_and(|high| high < low.floor() + 1.0) => low,
        (Some(low), _) => low.floor() + 1.0,
        (None, high) => high.unwrap_or_default().ceil() - 1.0,
    };
    step.map_or(usual, |step| (usual / step).ceil() * step)
}

fn text(flat: &FlatSchema, last_word: &str) -> String {
    let least = flat.count("minLength").unwrap_or(0).min(MAX_TEXT_LENGTH);
    if let Some(matching) = flat.0["pattern"].as_str().and_then(|expression| pattern::matching(expression, least)) {
        return matching;
    }
    let known = |key: &str| TEXTS.iter().find(|(keys, _)| keys.contains(&key)).map(|(_, text)| *text);
    let usual = flat.0["format"].as_str().and_then(known).or(known(last_word));
    let usual = usual.unwrap_or(if last_word == "id" { "1" } else { "example" });
    let length = usual.len().max(least).min(flat.count("maxLength").unwrap_or(usize::MAX));
    usual.chars().chain(std::iter::repeat('a')).take(length).collect()
}
