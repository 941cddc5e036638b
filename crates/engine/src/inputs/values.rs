//! Fresh values of each type. They are small and realistic, and often come from the code's own constants.

use super::generate::{Generator, Scope};
use super::{RngExt, distinct, standard, text, words};
use crate::case::Value;
use crate::catalog::{Field, OpId, Type};
use crate::language::Standard;
use crate::slots::{is_pair, type_of};

const SMALL: &[i64] = &[3, 2, 5, 10, 1, 0, 4, 7, -1, 12, 100, -3];
const FRACTIONS: &[f64] = &[2.5, 0.5, 1.5, 0.25, 10.0, -1.5, 0.0, 99.9, 1234.5];
const AMOUNTS: &[f64] = &[10.0, 2.5, 19.99, 100.0, 1.005, 0.0, -5.0];
const FILES: &[&str] = &["notes.txt", "data.json", ""];
const CONTENTS: &[&str] = &["hello world\n", "{\"name\": \"apple\"}", "name,size\napple,3\n", ""];

impl Generator<'_> {
    pub(super) fn value(&mut self, kind: &Type, name: &str, scope: &Scope) -> Option<Value> {
        if self.is_plain
            && self.rng.percent(92)
            && let Some(plain) = self.plain(kind, name, scope)
        {
            return Some(plain);
        }
        let is_reusable = !matches!(kind, Type::Union(_) | Type::Bool | Type::Record(_) | Type::Suggested);
        if is_reusable && let Some(reused) = self.reused(kind, scope) {
            return Some(reused);
        }
        let language = self.language;
        let standard = |kind: Standard, argument: Value| language.make(kind, vec![argument]);
        Some(match kind {
            Type::Any => return self.anything(name, scope),
            Type::None => Value::None,
            Type::Bool => Value::Bool(self.rng.bool()),
            Type::Int => match self.rng.pick_early(words::numbers_for(name)).filter(|_| self.rng.bool()) {
                Some(usual) => Value::Int(*usual),
                None => Value::Int(self.integer(scope)),
            },
            Type::Float if self.rng.percent(40) => Value::float(self.number(scope)),
            Type::Float => Value::float(*self.rng.pick_early(FRACTIONS)?),
            Type::Decimal if self.rng.percent(40) => language.decimal(self.number(scope))?,
            Type::Decimal => language.decimal(*self.rng.pick_early(AMOUNTS)?)?,
            Type::Str | Type::Bytes if let Some(real) = self.real_text(kind, name) => real,
            Type::Bytes if self.rng.percent(8) => self.binary(scope),
            Type::Str => Value::Str(self.string(name, scope)),
            Type::Bytes => Value::Bytes(self.string(name, scope).into_bytes()),
            Type::Date => language.make(Standard::Date, standard::day(&mut self.rng))?,
            Type::DateTime => standard::date_time(language, &mut self.rng, self.catalog.uses_zones)?,
            Type::Time => language.make(Standard::Time, standard::clock(&mut self.rng))?,
            Type::Duration => language.in_unit(*self.rng.pick_early(&[0, 3, 1, 2, 4, 6])?, self.integer(scope))?,
            Type::Zone => standard::zone(language, &mut self.rng)?,
            Type::Uuid => standard(Standard::Uuid, Value::text(words::for_name("uuid")[0]))?,
            Type::Path => self.path(name, scope)?,
            Type::PathText => standard(Standard::ToText, self.path(name, scope)?)?,
            Type::Pattern => standard(Standard::Pattern, Value::text(*self.rng.pick(words::for_name("pattern"))?))?,
            Type::TextStream => standard(Standard::TextStream, Value::Str(self.content(scope)))?,
            Type::ByteStream => standard(Standard::ByteStream, self.stream_of_bytes(scope))?,
            Type::Error => standard(Standard::Error, Value::text("something happened"))?,
            Type::Timer => Value::Timer,
            Type::List(item) => Value::List(self.items(item, name, scope)),
            Type::Iterator(item) => standard(Standard::Iterator, Value::List(self.items(item, name, scope)))?,
            Type::Many(item) => Value::Tuple(self.items(item, name, scope)),
            Type::Set(item) if **item == Type::Any => Value::Set(distinct(self.items(&Type::Int, name, scope))),
            Type::Set(item) => Value::Set(distinct(self.items(item, name, scope))),
            Type::Tuple(parts) if is_pair(name, parts) => {
                let key = self.value(&parts[0], words::name_of_keys(name), &scope.deeper())?;
                let item = self.value(&parts[1], &key.as_text().unwrap_or_default(), &scope.deeper())?;
                Value::Tuple(vec![key, item])
            }
            Type::Tuple(parts) => {
                Value::Tuple(parts.iter().map(|part| self.value(part, name, &scope.deeper())).collect::<Option<_>>()?)
            }
            Type::Dict(key, item) => self.dictionary(key, item, name, scope),
            Type::Record(fields) => {
                let chance = 150 / (fields.iter().filter(|field| !field.is_required).count() as u32 + 2);
                let entry = |field: &Field| {
                    (field.is_required || self.rng.percent(chance)).then(|| self.entry(field, scope)).flatten()
                };
                Value::Dict(fields.iter().filter_map(entry).collect())
            }
            Type::Union(options) => {
                let some: Vec<&Type> = options.iter().filter(|option| **option != Type::None).collect();
                let is_nullable = some.len() < options.len();
                let chosen = self.rng.pick_early(&some).filter(|_| !is_nullable || self.rng.percent(85));
                let value = chosen.and_then(|option| self.value(option, name, scope));
                return value.or(is_nullable.then_some(Value::None));
            }
            Type::OneOf(values) => self.rng.pick(values)?.clone(),
            Type::Instance(class) => return self.instance(*class, &scope.deeper(), false),
            Type::Callable { .. }
                if self.rng.percent(35)
                    && let Some(callback) = self.callback() =>
            {
                Value::Call(self.call(callback, None, &scope.deeper())?)
            }
            Type::Callable { params, returns } if self.rng.percent(if **returns == Type::Any { 15 } else { 85 }) => {
                Value::Returning(*params, Box::new(self.value(returns, name, &scope.deeper())?))
            }
            Type::Callable { params, .. } => standard::function(language, &mut self.rng, *params)?,
            Type::Suggested | Type::Unbuildable => return None,
        })
    }

    fn callback(&mut self) -> Option<OpId> {
        let operations = &self.catalog.operations;
        self.rng.choice(Vec::from_iter((0..operations.len()).filter(|op| operations[*op].is_callback())))
    }

    /// For a place about whose type nothing is known.
    fn anything(&mut self, name: &str, scope: &Scope) -> Option<Value> {
        let any = || Box::new(Type::Any);
        let kind = match self.rng.u8(..if scope.depth > 1 { 70 } else { 100 }) {
            0..32 => Type::Int,
            32..62 => Type::Str,
            62..65 => Type::None,
            65..68 => Type::Float,
            68..70 => Type::Bool,
            70..79 => Type::List(any()),
            79..86 => Type::Dict(any(), any()),
            86..89 => Type::Many(any()),
            89..92 => Type::function(),
            92..94 => Type::Bytes,
            94..97 => {
                self.rng.pick(&[Type::Date, Type::DateTime, Type::Duration, Type::Decimal, Type::Set(any())])?.clone()
            }
            _ => Type::Instance(self.rng.choice(0..self.catalog.classes.len())?),
        };
        self.value(&kind, name, scope)
    }

    /// Elements of one type, even where any would do.
    fn items(&mut self, kind: &Type, name: &str, scope: &Scope) -> Vec<Value> {
        let mut scope = scope.deeper();
        let count =
            self.rng.pick_early(if scope.depth > 2 { &[1, 0, 2] } else { &[2, 1, 3, 0, 4, 6] }).copied().unwrap_or(0);
        let mut items: Vec<Value> = Vec::new();
        for _ in 0..count {
            let like_first = items.first().filter(|first| *kind == Type::Any && self.language.is_plain(first));
            let like_first = like_first.map(|first| type_of(self.language, first));
            items.extend(self.value(like_first.as_ref().unwrap_or(kind), name, &scope));
            scope.values.retain(|value| !items.contains(value));
        }
        items
    }

    fn dictionary(&mut self, key: &Type, item: &Type, name: &str, scope: &Scope) -> Value {
        let key = if *key == Type::Any { if self.rng.percent(85) { &Type::Str } else { &Type::Int } } else { key };
        let keys = distinct(self.items(key, words::name_of_keys(name), scope));
        let entry = |key: Value| {
            let name = key.as_text().unwrap_or_default();
            Some((key, self.value(item, &name, &scope.deeper())?))
        };
        Value::Dict(keys.into_iter().take(3).filter_map(entry).collect())
    }

    pub(super) fn entry(&mut self, field: &Field, scope: &Scope) -> Option<(Value, Value)> {
        let related = self.rng.percent(40).then(|| self.related(&field.kind, &field.name, scope)).flatten();
        Some((Value::text(&field.name), related.or_else(|| self.value(&field.kind, &field.name, scope))?))
    }

    /// What a stream holds.
    fn content(&mut self, scope: &Scope) -> String {
        match self.rng.pick_early(&self.catalog.documents).filter(|_| self.rng.percent(80)) {
            Some((_, document)) => document.clone(),
            None => self.string("text", scope),
        }
    }

    fn stream_of_bytes(&mut self, scope: &Scope) -> Value {
        if self.rng.percent(30) { self.binary(scope) } else { Value::Bytes(self.content(scope).into_bytes()) }
    }

    fn path(&mut self, param: &str, scope: &Scope) -> Option<Value> {
        if ["folder", "dir", "root", "cwd"].iter().any(|word| param.contains(word)) && self.rng.percent(95) {
            return Some(Value::Temp { name: if self.rng.percent(75) { "" } else { "archive" }.into(), content: None });
        }
        if let Some((name, text)) = self.rng.pick(&self.catalog.documents).filter(|_| self.rng.percent(65)) {
            return Some(Value::Temp { name: name.clone(), content: Some(Box::new(Value::text(text))) });
        }
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
        let is_suffix = |text: &String| text.strip_prefix('.').is_some_and(is_word);
        let name = match self.constant(scope, |value| value.as_text().filter(is_suffix)).filter(|_| self.rng.bool()) {
            Some(suffix) => format!("notes{suffix}"),
            None => (*self.rng.pick_early(FILES)?).to_owned(),
        };
        let text = if self.rng.bool() { self.string("text", scope) } else { (*self.rng.pick(CONTENTS)?).to_owned() };
        let content = (!name.is_empty() && self.rng.percent(55)).then(|| Box::new(Value::Str(text)));
        Some(Value::Temp { name, content })
    }

    fn constant<T>(&mut self, scope: &Scope, convert: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let nearby = self.rng.pick_early(&scope.ops).filter(|_| self.rng.percent(75)).map(|op| &self.constants[*op]);
        let pools = [nearby.unwrap_or(&self.catalog.constants), &self.catalog.constants];
        pools.into_iter().find_map(|pool| (0..6).find_map(|_| self.rng.pick(pool).and_then(&convert)))
    }

    pub(super) fn number(&mut self, scope: &Scope) -> f64 {
        let language = self.language;
        let as_number = |value: &Value| language.as_number(value);
        let constant = self.constant(scope, |value| as_number(value).filter(|number| number.abs() < 1e12));
        match (constant, self.rng.u8(..20)) {
            (Some(constant), 0..4) => constant,
            (Some(constant), 4..6) => constant + if self.rng.bool() { 1.0 } else { -1.0 },
            (Some(constant), 6) => constant * f64::from(self.rng.i8(2..4)) + f64::from(self.rng.i8(0..3)),
            (Some(constant), 7) => constant + self.constant(scope, as_number).unwrap_or(1.0),
            (_, 8) => f64::from(self.rng.i32(0..100)),
            (_, 9) => f64::from(self.rng.i32(1..10) * 10_i32.pow(self.rng.u32(2..7))),
            _ => *self.rng.pick_early(SMALL).filter(|_| self.rng.bool()).or(self.rng.pick(SMALL)).unwrap_or(&3) as f64,
        }
    }

    pub(super) fn integer(&mut self, scope: &Scope) -> i64 {
        self.number(scope).ceil() as i64
    }

    fn string(&mut self, name: &str, scope: &Scope) -> String {
        let sample = self.rng.pick_early(words::for_name(name)).copied().unwrap_or_default();
        match self.rng.u8(..20) {
            // Most fields of an object are beside the point, and what is plain needs no shrinking.
            _ if scope.depth > 0 && self.keeps_to_types && self.rng.bool() => sample.to_owned(),
            0..9 => sample.to_owned(),
            9 => String::new(),
            10..15 => self.token(name, scope),
            15..17 => {
                let (first, second) = (self.token(name, scope), self.token(name, scope));
                text::joined(&mut self.rng, &first, &second)
            }
            _ => {
                let token = self.token(name, scope);
                text::vary(&mut self.rng, sample, &token)
            }
        }
    }

    /// A piece of text that the code may be looking for.
    pub(super) fn token(&mut self, name: &str, scope: &Scope) -> String {
        let found = match self.rng.u8(..20) {
            0..9 => self.constant(scope, Value::as_text),
            9..12 => self.rng.pick(&self.catalog.patterns).map(|pattern| pattern.sample(&mut self.rng)),
            12..14 => self.rng.pick(&scope.values).and_then(Value::as_text),
            14..16 => Some(words::any(&mut self.rng).to_owned()),
            16 => Some(self.integer(scope).to_string()),
            17 | 18 => self.real_line(),
            _ => None,
        };
        found.unwrap_or_else(|| self.rng.pick(words::for_name(name)).copied().unwrap_or_default().to_owned())
    }
}
