//! Values of the standard library's types, and functions to pass.

use fastrand::Rng;

use super::RngExt;
use crate::case::{Symbol, Value};
use crate::language::{Language, Standard};

/// Around the day on which the clock stands still, then the ends of months and of leap years.
const DAYS: &[[i64; 3]] = &[
    [2024, 1, 15],
    [2024, 1, 16],
    [2024, 1, 14],
    [2024, 3, 10],
    [2023, 6, 20],
    [2024, 1, 31],
    [2024, 2, 29],
    [2023, 12, 31],
    [2023, 1, 31],
    [2024, 1, 1],
    [2025, 8, 31],
    [2000, 1, 30],
    [2100, 1, 30],
];
const TIMES: &[[i64; 3]] = &[[12, 0, 0], [10, 30, 0], [13, 0, 0], [11, 59, 30], [0, 0, 0], [23, 59, 59]];

pub(super) fn date_time(language: &Language, rng: &mut Rng, uses_zones: bool) -> Option<Value> {
    let time = language.make(Standard::DateTime, [day(rng), clock(rng)].concat())?;
    let has_zone = rng.percent(if uses_zones { 65 } else { 15 });
    Some(if has_zone { time.with_keyword(language.zone_argument, zone(language, rng)?) } else { time })
}

pub(super) fn zone(language: &Language, rng: &mut Rng) -> Option<Value> {
    if rng.percent(70) {
        return language.make(Standard::Utc, Vec::new());
    }
    language.make(Standard::Zone, vec![language.in_unit(1, if rng.bool() { 2 } else { -5 })?])
}

pub(super) fn function(language: &Language, rng: &mut Rng, params: Option<usize>) -> Option<Value> {
    let count = params.unwrap_or_else(|| *rng.pick_early(&[1, 0, 3, 2]).unwrap_or(&1));
    rng.pick(language.functions[count.min(3)]).map(|source| spelled(language, source))
}

pub(super) fn plain_function(language: &Language, params: Option<usize>) -> Option<Value> {
    language.functions[params.unwrap_or(3).min(3)].first().map(|source| spelled(language, source))
}

fn spelled(language: &Language, source: &str) -> Value {
    let is_name = !source.contains(' ');
    if is_name { Value::Name(Symbol::new(language.builtin_module, source)) } else { Value::Code(source.into()) }
}

pub(super) fn day(rng: &mut Rng) -> Vec<Value> {
    let any = [rng.i64(2020..2027), rng.i64(1..=12), rng.i64(1..=31)];
    let chosen = rng.pick(DAYS).filter(|_| rng.percent(75)).unwrap_or(&any);
    chosen.iter().map(|part| Value::Int(*part)).collect()
}

pub(super) fn clock(rng: &mut Rng) -> Vec<Value> {
    let chosen = rng.pick_early(TIMES).unwrap_or(&[0; 3]);
    chosen[..if chosen[2] == 0 { 2 } else { 3 }].iter().map(|part| Value::Int(*part)).collect()
}
