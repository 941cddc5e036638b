//! Makes, varies and simplifies inputs, from the constants of the source and a few common values.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::model::{Function, Source, Type};
use crate::naming::words_in;
use crate::samples;
use crate::syntax::{line_of, unquoted};
use crate::value::Value;

const NUMBERS: [f64; 10] = [0.0, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 100.0, 250.0, -1.0];
const FRACTIONS: [f64; 4] = [0.5, 1.5, 2.5, 0.25];
const TEXTS: [&str; 14] = [
    "",
    "a",
    "abc",
    "hello",
    "Hello",
    "hello world",
    "Hello World",
    "ABC",
    "42",
    "1.5",
    " abc ",
    "a,b",
    "foo_bar",
    "café",
];
/// Realistic strings, by a part of the parameter's name.
const NAMED_TEXTS: [(&str, &str); 13] = [
    ("mail", "ada@example.com"),
    ("url", "https://example.com/docs?page=2"),
    ("path", "docs/guide.md"),
    ("file", "report.txt"),
    ("name", "Ada"),
    ("user", "ada"),
    ("id", "A-100"),
    ("sku", "A-100"),
    ("account", "ada"),
    ("date", "2024-01-15"),
    ("version", "1.2.3"),
    ("json", "{\"a\":1}"),
    ("host", "example.com"),
];
const MAX_TEXT_LENGTH: usize = 80;
const MAX_LIST_LENGTH: usize = 12;
/// Larger numbers would lose digits on their way to the probe.
const MAX_NUMBER: f64 = 9e15;
/// The limit in a file where a number may become the size of an allocation.
const MAX_SIZE: f64 = 1e5;
const ALLOCATORS: [&str; 7] = ["make(", "Repeat(", "Grow(", ".repeat(", "Array", ".padStart(", ".padEnd("];

/// The numbers and strings that one function's inputs are made of. The function's own constants appear several times,
/// so that they are chosen more often.
pub(crate) struct InputPool {
    numbers: Vec<f64>,
    texts: Vec<String>,
    /// The strings that the function's comment quotes.
    pub(crate) examples: Vec<String>,
    /// Strings that the file's regular expressions match.
    matches: Vec<String>,
    /// The strings in the cases that have been selected so far, for any function.
    successful: Vec<String>,
    largest: f64,
}

impl InputPool {
    pub(crate) fn of(source: &Source) -> Vec<Self> {
        let mut constants: Vec<(u32, Value)> = Vec::new();
        let lines: Vec<&str> = source.text().lines().collect();
        let words = |line: u32| words_in(lines.get(line as usize - 1).unwrap_or(&""));
        for node in source.parsed.nodes().filter(|node| node.is_named()) {
            let (text, line) = (source.parsed.of(node), line_of(node));
            let outer = node.parent().map_or("", |outer| outer.kind());
            match node.kind() {
                _ if outer.starts_with("import_") || outer == "field_declaration" => {}
                "int_literal" | "float_literal" | "number" => {
                    let sign = if source.text()[..node.start_byte()].ends_with('-') { -1.0 } else { 1.0 };
                    constants.extend(number(text).map(|value| (line, Value::Number(sign * value))));
                }
                "binary_expression" => constants.extend(constant_value(text).map(|value| (line, Value::Number(value)))),
                "interpreted_string_literal" | "raw_string_literal" | "rune_literal" | "string" => {
                    constants.push((line, Value::Text(unquoted(text))));
                }
                "property_identifier" if outer == "pair" => constants.push((line, Value::Text(text.to_owned()))),
                _ => {}
            }
        }
        let largest = if ALLOCATORS.iter().any(|sign| source.text().contains(sign)) { MAX_SIZE } else { MAX_NUMBER };
        let pool = |function: &Function| {
            let (numbers, texts, successful) = Default::default();
            let (examples, matches) = (samples::examples(source, function), samples::matches(source, function));
            let mut pool = Self { numbers, texts, examples, matches, successful, largest };
            let mentioned: BTreeSet<&str> = function.lines.clone().flat_map(words).collect();
            for (line, constant) in &constants {
                let name = words(*line).find(|word| !["const", "export", "var", "let"].contains(word));
                let is_shared = source.functions.iter().all(|other| !other.lines.contains(line));
                let is_used =
                    function.lines.contains(line) || is_shared && name.is_some_and(|name| mentioned.contains(name));
                let weight = if is_used { 6 } else { 1 };
                match constant {
                    Value::Number(value) if value.abs() < largest => pool.numbers.extend(vec![*value; weight]),
                    Value::Text(text) if text.len() <= 24 && text.matches(' ').count() < 2 && !text.contains('%') => {
                        pool.texts.extend(vec![text.clone(); weight]);
                    }
                    _ => {}
                }
            }
            pool
        };
        source.functions.iter().map(pool).collect()
    }

    pub(crate) fn learn(&mut self, values: &[&Value]) {
        let text = |value: &&Value| if let Value::Text(text) = value { Some(text.clone()) } else { None };
        self.successful = values.iter().filter_map(text).collect();
    }

    pub(crate) fn make(&self, kind: &Type, name: &str, rng: &mut Rng) -> Value {
        match kind {
            Type::Bool => Value::Bool(rng.bool()),
            Type::Int { .. } | Type::Number => self.fitted(self.number(rng), kind),
            Type::Text => Value::Text(self.text(name, rng)),
            Type::Rune => Value::Number(u32::from(self.text(name, rng).chars().next().unwrap_or('a')).into()),
            Type::List(of) => {
                let length = self.length(rng).filter(|length| *length <= MAX_LIST_LENGTH).unwrap_or(rng.usize(..4));
                // Nested lists are kept short, since their sizes multiply.
                let length = if matches!(**of, Type::List(_) | Type::Record(_)) { length.min(4) } else { length };
                Value::List((0..length).map(|_| self.make(of, name, rng)).collect())
            }
            Type::Tuple(parts) => Value::List(parts.iter().map(|part| self.make(part, name, rng)).collect()),
            Type::Map { has_number_keys, of } => {
                let mut entries: Vec<(String, Value)> = Vec::new();
                for _ in 0..rng.usize(..3) {
                    let key = if *has_number_keys { rng.u8(..4).to_string() } else { self.text("", rng) };
                    if key != "__proto__" && entries.iter().all(|(known, _)| *known != key) {
                        entries.push((key, self.make(of, name, rng)));
                    }
                }
                Value::Record(entries)
            }
            Type::Record(fields) => {
                Value::Record(fields.iter().map(|(name, kind)| (name.clone(), self.make(kind, name, rng))).collect())
            }
            Type::Exactly(value) => value.clone(),
            Type::Either(choices) => rng.choice(choices).map_or(Value::Null, |kind| self.make(kind, name, rng)),
            Type::Mock { answer, is_async } => {
                let answer = (rng.u8(..8) > 0).then(|| Box::new(self.make(answer, name, rng)));
                Value::Mock { answer, is_async: *is_async }
            }
            Type::Fixed(_) | Type::Opaque => Value::Null,
        }
    }

    /// Makes one small change. `others` are the case's other values, which may be copied, since equal values often meet
    /// at a boundary.
    pub(crate) fn vary(&self, kind: &Type, name: &str, value: &mut Value, others: &[Value], rng: &mut Rng) {
        let other = rng.choice(others).cloned();
        match (kind, &mut *value) {
            (_, _) if rng.u8(..5) == 0 => *value = self.make(kind, name, rng),
            (Type::Int { .. } | Type::Number, Value::Number(number)) => {
                let next = match (rng.u8(..7), other) {
                    (0 | 1, Some(Value::Number(other))) => other,
                    (0 | 1, Some(Value::List(items))) => items.len() as f64,
                    (0 | 1, Some(Value::Text(text))) => text.len() as f64,
                    (2, Some(Value::Number(other))) if other != 0.0 => (self.number(rng) / other).round(),
                    (3, Some(Value::Number(other))) => self.number(rng) - other,
                    (4, _) => (*number / 2.0).round(),
                    _ => *number + if rng.bool() { 1.0 } else { -1.0 },
                };
                *value = self.fitted(next, kind);
            }
            (Type::Text, Value::Text(text)) => match (rng.u8(..5), other) {
                (0, Some(Value::Text(other))) => *text = other,
                (1 | 2, _) if text.len() < MAX_TEXT_LENGTH => {
                    let places = text.char_indices().map(|(at, _)| at).chain([text.len(); 2]).collect::<Vec<_>>();
                    text.insert_str(rng.choice(places).unwrap_or(0), &self.text(name, rng));
                }
                _ => drop_a_letter(text, rng),
            },
            (Type::List(of), Value::List(items)) if !items.is_empty() => {
                let at = rng.usize(..items.len());
                match rng.u8(..5) {
                    0 => _ = items.remove(at),
                    1 if items.len() < MAX_LIST_LENGTH => items.push(items[at].clone()),
                    _ => self.vary(of, name, &mut items[at], others, rng),
                }
            }
            (Type::Record(kinds), Value::Record(fields)) if !fields.is_empty() && kinds.len() == fields.len() => {
                let at = rng.usize(..fields.len());
                self.vary(&kinds[at].1, &kinds[at].0, &mut fields[at].1, others, rng);
            }
            (Type::Mock { answer: kind, .. }, Value::Mock { answer: Some(answer), .. }) => {
                self.vary(kind, name, answer, others, rng);
            }
            (Type::Either(choices), current) => match choices.iter().find(|kind| has_shape(kind, current)) {
                Some(fitting) => self.vary(fitting, name, value, others, rng),
                None => *value = self.make(kind, name, rng),
            },
            _ => *value = self.make(kind, name, rng),
        }
    }

    /// Makes some parts plainer, each with this chance in 256.
    pub(crate) fn simplify(&self, kind: &Type, name: &str, value: &mut Value, chance: u8, rng: &mut Rng) {
        let is_due = rng.u8(..) < chance;
        match (kind, &mut *value) {
            (Type::Int { .. } | Type::Number, Value::Number(number)) if is_due => {
                let plainer =
                    rng.choice([1.0, 2.0, 3.0, 5.0, 10.0, number.abs(), number.round(), (*number / 10.0).round()]);
                *value = self.fitted(plainer.unwrap_or(1.0), kind);
            }
            (Type::Text, Value::Text(text)) if is_due && rng.bool() => {
                let example = rng.choice(&self.examples).map(String::as_str);
                *text = example.or(text_for_name(name)).unwrap_or("abc").into()
            }
            (Type::Text, Value::Text(text)) if is_due => (0..rng.u8(1..4)).for_each(|_| drop_a_letter(text, rng)),
            (Type::List(of), Value::List(items)) => {
                items.retain(|_| rng.u8(..) >= chance / 2);
                items.iter_mut().for_each(|item| self.simplify(of, name, item, chance, rng));
            }
            (Type::Map { of, .. }, Value::Record(entries)) => {
                entries.retain(|_| rng.u8(..) >= chance / 2);
                entries.iter_mut().for_each(|(_, entry)| self.simplify(of, name, entry, chance, rng));
            }
            (Type::Record(kinds), Value::Record(fields)) if kinds.len() == fields.len() => {
                let fields = kinds.iter().zip(fields);
                fields.for_each(|((name, kind), (_, field))| self.simplify(kind, name, field, chance, rng));
            }
            (Type::Mock { answer: kind, .. }, Value::Mock { answer: Some(answer), .. }) => {
                self.simplify(kind, name, answer, chance, rng);
            }
            (Type::Either(choices), current) => match choices.iter().find(|kind| has_shape(kind, current)) {
                Some(fitting) if !is_due || rng.bool() => self.simplify(fitting, name, value, chance, rng),
                _ if is_due => *value = self.make(kind, name, rng),
                _ => {}
            },
            _ => {}
        }
    }

    fn number(&self, rng: &mut Rng) -> f64 {
        let constant = rng.choice(&self.numbers).copied().filter(|_| rng.bool());
        match constant {
            Some(constant) => constant + rng.choice([0.0, 0.0, 1.0, -1.0]).unwrap_or(0.0),
            None if rng.u8(..12) == 0 => rng.choice(FRACTIONS).unwrap_or(0.5),
            None => rng.choice(NUMBERS).unwrap_or(1.0),
        }
    }

    fn fitted(&self, number: f64, kind: &Type) -> Value {
        // Sums leave noise in the last digits, and adding 0 turns -0 into 0.
        let number = (if number.fract() == 0.0 { number } else { (number * 1e6).round() / 1e6 }) + 0.0;
        let number = number.clamp(-self.largest, self.largest);
        match *kind {
            Type::Int { low, high } => Value::Number((number as i64).clamp(low, high) as f64),
            _ => Value::Number(number),
        }
    }

    /// Sometimes gives a length that is within one of a number in the source.
    fn length(&self, rng: &mut Rng) -> Option<usize> {
        let near = rng.choice(&self.numbers).filter(|_| rng.u8(..5) == 0)? + f64::from(rng.i8(-1..=1));
        (0.0..=MAX_TEXT_LENGTH as f64).contains(&near).then_some(near as usize)
    }

    fn text(&self, name: &str, rng: &mut Rng) -> String {
        if let Some(length) = self.length(rng) {
            return ('a'..='z').cycle().take(length).collect();
        }
        for samples in [&self.examples, &self.matches] {
            if let Some(sample) = rng.choice(samples).filter(|_| rng.u8(..4) == 0) {
                return sample.clone();
            }
        }
        if let Some(successful) = rng.choice(&self.successful).filter(|_| rng.u8(..4) == 0) {
            return successful.clone();
        }
        let everyday = |rng: &mut Rng| {
            text_for_name(name).filter(|_| rng.bool()).or(rng.choice(TEXTS)).unwrap_or_default().to_owned()
        };
        match (rng.choice(&self.texts), rng.u8(..8)) {
            (Some(constant), 0..3) => constant.clone(),
            (Some(constant), 3) => format!("{}{constant}{}", everyday(rng), everyday(rng)),
            (Some(constant), 4) if rng.bool() => format!("{constant}{}", everyday(rng)),
            (Some(constant), 4) => format!("{}{constant}", rng.u8(1..4)),
            _ => everyday(rng),
        }
    }
}

pub(crate) fn is_common_text(text: &str) -> bool {
    text == "abc" || NAMED_TEXTS.iter().any(|(_, everyday)| *everyday == text)
}

fn text_for_name(name: &str) -> Option<&'static str> {
    let name = testcraft_domain::snake_case(name);
    let is_in_name = |part: &str| name.split('_').any(|word| word.ends_with(part) && (part.len() > 3 || word == part));
    NAMED_TEXTS.iter().find(|(part, _)| is_in_name(part)).map(|(_, text)| *text)
}

fn drop_a_letter(text: &mut String, rng: &mut Rng) {
    if let Some(at) = rng.choice(text.char_indices().map(|(at, _)| at).collect::<Vec<_>>()) {
        text.remove(at);
    }
}

/// Whether the value is surely one of this kind's, as far as changing it goes.
fn has_shape(kind: &Type, value: &Value) -> bool {
    match (kind, value) {
        (Type::Record(kinds), Value::Record(fields)) => {
            let fits = |((name, kind), (field, value)): (&(String, Type), &(String, Value))| {
                name == field && !matches!(kind, Type::Exactly(tag) if tag != value)
            };
            kinds.len() == fields.len() && kinds.iter().zip(fields).all(fits)
        }
        (Type::Either(choices), _) => choices.iter().any(|kind| has_shape(kind, value)),
        (Type::Int { .. } | Type::Number, Value::Number(_)) | (Type::Text, Value::Text(_)) => true,
        (Type::List(of), Value::List(items)) => items.iter().all(|item| has_shape(of, item)),
        _ => false,
    }
}

pub(crate) fn number(literal: &str) -> Option<f64> {
    let digits = literal.trim().replace('_', "").to_lowercase();
    let with_radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| digits.starts_with(prefix));
    match with_radix {
        Some((prefix, radix)) => i64::from_str_radix(&digits[prefix.len()..], radix).ok().map(|value| value as f64),
        None => digits.parse().ok().filter(|value: &f64| value.is_finite()),
    }
}

/// The value of a constant expression such as `24 * 60` or `1 << 10`.
fn constant_value(expression: &str) -> Option<f64> {
    match expression.split_once("<<") {
        Some((base, shift)) => Some(number(base)? * number(shift)?.exp2()),
        None => expression.split('*').map(number).product(),
    }
}
