//! Values of the standard library's types, and functions to pass.

use fastrand::Rng;

use super::{Dice, numbers};
use crate::case::{Symbol, Value};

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

const OF_NOTHING: &[&str] = &["lambda: 3", "list", "dict", "lambda: None", "lambda: \"apple\""];
const OF_ONE: &[&str] = &[
    "lambda value: value",
    "str",
    "len",
    "lambda value: value * 2",
    "lambda value: value > 2",
    "bool",
    "sum",
    "str.upper",
    "lambda value: value % 2 == 0",
    "lambda _: True",
    "lambda _: False",
    "min",
    "reversed",
    "lambda value: value[0]",
];
const OF_TWO: &[&str] =
    &["lambda left, right: left + right", "max", "lambda left, right: left == right", "lambda left, right: left"];
const OF_ANY: &[&str] =
    &["lambda *args, **kwargs: args", "lambda *args, **kwargs: None", "lambda *args: args[-1] + 10"];

pub(super) fn date(rng: &mut Rng) -> Value {
    Value::make("datetime", "date", day(rng))
}

pub(super) fn date_time(rng: &mut Rng, uses_zones: bool) -> Value {
    let moment = Value::make("datetime", "datetime", [day(rng), clock(rng)].concat());
    if rng.percent(if uses_zones { 65 } else { 15 }) { moment.with_keyword("tzinfo", zone(rng)) } else { moment }
}

pub(super) fn time(rng: &mut Rng) -> Value {
    Value::make("datetime", "time", clock(rng))
}

pub(super) fn zone(rng: &mut Rng) -> Value {
    if rng.percent(70) {
        return Value::Name(Symbol::new("datetime", "timezone.utc"));
    }
    Value::make("datetime", "timezone", vec![numbers::in_unit(1, if rng.bool() { 2 } else { -5 })])
}

pub(super) fn uuid() -> Value {
    Value::make("uuid", "UUID", vec![Value::text("12345678-1234-5678-1234-567812345678")])
}

pub(super) fn function(rng: &mut Rng, params: Option<usize>) -> Value {
    let options = match params.unwrap_or_else(|| *rng.pick_early(&[1, 0, 9, 2]).unwrap_or(&1)) {
        0 => OF_NOTHING,
        1 => OF_ONE,
        2 => OF_TWO,
        _ => OF_ANY,
    };
    let source = rng.pick(options).copied().unwrap_or_default();
    if source.starts_with("lambda") { Value::Code(source.into()) } else { Value::Name(Symbol::new("builtins", source)) }
}

fn day(rng: &mut Rng) -> Vec<Value> {
    let any = [rng.i64(2020..2027), rng.i64(1..=12), rng.i64(1..=31)];
    let chosen = rng.pick(DAYS).filter(|_| rng.percent(75)).unwrap_or(&any);
    chosen.iter().map(|part| Value::Int(*part)).collect()
}

fn clock(rng: &mut Rng) -> Vec<Value> {
    let chosen = rng.pick_early(TIMES).unwrap_or(&[0; 3]);
    chosen[..if chosen[2] == 0 { 2 } else { 3 }].iter().map(|part| Value::Int(*part)).collect()
}
