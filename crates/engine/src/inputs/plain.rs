//! The values that a person would try first. Shrinking ends at them, and the search starts from them, since code
//! that checks many fields lets a random set of them through too rarely.

use super::generate::{Generator, Scope};
use super::{RngExt, numbers, standard, words};
use crate::case::Value;
use crate::catalog::Type;
use crate::language::{Language, Standard};

impl Generator<'_> {
    /// `None` where the type has no such value, and has to be built as usual.
    pub(super) fn plain(&mut self, kind: &Type, name: &str, scope: &Scope) -> Option<Value> {
        match kind {
            Type::Union(options) => self.value(options.iter().find(|option| **option != Type::None)?, name, scope),
            Type::Record(fields) => {
                let required = fields.iter().filter(|field| field.is_required);
                let entries = Vec::from_iter(required.filter_map(|field| self.entry(field, scope)));
                (!entries.is_empty()).then_some(Value::Dict(entries))
            }
            Type::List(item) if plainest(self.language, item, name).is_empty() => {
                Some(Value::List(vec![self.value(item, name, &scope.deeper())?]))
            }
            Type::Bool | Type::OneOf(_) | Type::Callable { params: Some(_), .. } => None,
            Type::Callable { returns, .. } if **returns != Type::Any => None,
            _ => {
                let mut unused = plainest(self.language, kind, name);
                unused.retain(|value| !scope.values.contains(value));
                unused.first().filter(|_| self.rng.percent(80)).or_else(|| self.rng.pick(&unused)).cloned()
            }
        }
    }
}

/// The likeliest first.
pub(super) fn plainest(language: &Language, kind: &Type, name: &str) -> Vec<Value> {
    let words = || words::for_name(name).iter().take(3).map(|word| Value::text(*word));
    let first = |kind: &Type, name: &str| plainest(language, kind, name).into_iter().next();
    match kind {
        Type::Any => words().chain([Value::Int(3), Value::Int(2)]).collect(),
        Type::Str => words().collect(),
        Type::Int => {
            words::numbers_for(name).iter().chain(&[3, 2, 5]).take(4).map(|number| Value::Int(*number)).collect()
        }
        Type::Float => [2.5, 1.5, 0.5].map(Value::float).into(),
        Type::Bool => vec![Value::Bool(true), Value::Bool(false)],
        Type::Decimal => Vec::from_iter(language.decimal(10.0)),
        Type::Duration => Vec::from_iter(language.in_unit(0, 3)),
        Type::DateTime => {
            Vec::from_iter(language.make(Standard::DateTime, numbers::FROZEN_TIME.map(Value::Int).into()))
        }
        Type::OneOf(values) => values.iter().take(1).cloned().collect(),
        Type::List(item) => {
            let items = plainest(language, item, name);
            (1..=items.len().min(2)).rev().map(|count| Value::List(items[..count].to_vec())).collect()
        }
        Type::Dict(_, item) => {
            Vec::from_iter(first(item, "").map(|item| Value::Dict(vec![(Value::text("name"), item)])))
        }
        Type::Callable { params, .. } => Vec::from_iter(standard::plain_function(language, *params)),
        _ => Vec::new(),
    }
}
