//! Treats integers, floats, decimals, durations and times alike, as points on a number line.

use crate::case::{Make, Value};
use crate::language::{Language, Standard};

const UNITS: [(&str, f64); 7] = [
    ("days", 86_400.0),
    ("hours", 3600.0),
    ("minutes", 60.0),
    ("seconds", 1.0),
    ("microseconds", 1e-6),
    ("weeks", 604_800.0),
    ("milliseconds", 1e-3),
];
/// The year, month, day, hour and minute at which a frozen clock stands.
pub(crate) const FROZEN_TIME: [i64; 5] = [2024, 1, 15, 12, 0];
const MAX_MAGNITUDE: f64 = 1e15;
const DAY: i64 = 86_400;

impl Language {
    /// A duration counts in seconds, and so does a time, from 1970 by its own wall clock.
    pub(super) fn as_number(&self, value: &Value) -> Option<f64> {
        match (value, self.kind_of(value)) {
            (Value::Int(number), _) => Some(*number as f64),
            (Value::Float(number), _) => Some(number.0),
            (Value::Make(make), Some(Standard::Decimal)) => make.args.first()?.as_text()?.parse().ok(),
            (Value::Make(make), Some(Standard::Duration)) => {
                let days = make.args.first().map_or(Some(0.0), |days| self.as_number(days))? * UNITS[0].1;
                let in_seconds = |(unit, count): &(String, Value)| {
                    Some(self.as_number(count)? * UNITS.iter().find(|(name, _)| name == unit)?.1)
                };
                Some(days + make.keywords.iter().map(in_seconds).sum::<Option<f64>>()?)
            }
            (Value::Make(make), Some(Standard::DateTime)) => {
                let part = |index: usize| if let Some(Value::Int(part)) = make.args.get(index) { *part } else { 0 };
                let is_sane = (0..6).all(|index| (0..10_000).contains(&part(index)));
                is_sane.then(|| {
                    (days_since_1970(part(0), part(1), part(2)) * DAY + part(3) * 3600 + part(4) * 60 + part(5)) as f64
                })
            }
            _ => None,
        }
    }

    /// The number, unless the value is a time, which it makes no sense to negate, scale or round.
    pub(super) fn as_quantity(&self, value: &Value) -> Option<f64> {
        self.as_number(value).filter(|_| !self.is(Standard::DateTime, value))
    }

    /// `number` as the same kind of value as `like`.
    pub(super) fn with_number(&self, like: &Value, number: f64) -> Option<Value> {
        if number.is_nan() || number.abs() > MAX_MAGNITUDE {
            return None;
        }
        match (like, self.kind_of(like)) {
            (Value::Int(_), _) => Some(Value::Int(number.round() as i64)),
            (Value::Float(_), _) => Some(Value::float((number * 1e6).round() / 1e6)),
            (_, Some(Standard::Decimal)) => self.decimal(number),
            (_, Some(Standard::Duration)) => self.duration(number),
            (Value::Make(make), Some(Standard::DateTime)) => {
                Some(Value::Make(Box::new(Make { args: time_parts(number.round() as i64)?, ..(**make).clone() })))
            }
            _ => None,
        }
    }

    /// The least difference that is worth a test.
    pub(super) fn smallest_step(&self, value: &Value) -> f64 {
        match value {
            Value::Float(_) => 0.5,
            _ if self.is(Standard::Decimal, value) => 0.01,
            _ => 1.0,
        }
    }

    pub(super) fn decimal(&self, number: f64) -> Option<Value> {
        let places = if (number * 100.0 - (number * 100.0).round()).abs() < 1e-6 { 2 } else { 3 };
        self.make(Standard::Decimal, vec![Value::text(format!("{number:.places$}"))])
    }

    fn duration(&self, seconds: f64) -> Option<Value> {
        let mut left = (seconds.abs() * 1e6).round() as i128;
        let mut value = self.make(Standard::Duration, if left == 0 { vec![Value::Int(0)] } else { Vec::new() })?;
        for (unit, length) in &UNITS[..5] {
            let length = (length * 1e6).round() as i128;
            if left >= length {
                value = value.with_keyword(unit, Value::Int((left / length) as i64 * seconds.signum() as i64));
                left %= length;
            }
        }
        Some(value)
    }

    /// A duration in the unit at this index of [`UNITS`].
    pub(super) fn in_unit(&self, unit: usize, count: i64) -> Option<Value> {
        Some(self.make(Standard::Duration, Vec::new())?.with_keyword(UNITS[unit % UNITS.len()].0, Value::Int(count)))
    }
}

/// The unit that a person would count so many seconds in, and the count.
pub fn in_largest_unit(seconds: i64) -> (&'static str, i64) {
    let mut units = UNITS[..3].iter().map(|(unit, length)| (*unit, *length as i64));
    let (unit, length) = units.find(|(_, length)| seconds != 0 && seconds % length == 0).unwrap_or(("seconds", 1));
    (unit, seconds / length)
}

fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
    let leap_days = |until: i64| until / 4 - until / 100 + until / 400;
    let months: i64 = (1..month.min(13)).map(|earlier| days_in(year, earlier)).sum();
    (year - 1970) * 365 + leap_days(year - 1) - leap_days(1969) + months + day - 1
}

fn days_in(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The arguments of a [`Standard::DateTime`] in this century or the last.
fn time_parts(seconds: i64) -> Option<Vec<Value>> {
    let (days, time) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY));
    let year =
        (1900..2101).take_while(|year| days_since_1970(*year, 1, 1) <= days).last().filter(|year| *year < 2100)?;
    let month = (1..=12).rfind(|month| days_since_1970(year, *month, 1) <= days)?;
    let parts = [year, month, days - days_since_1970(year, month, 1) + 1, time / 3600, time / 60 % 60, time % 60];
    Some(parts[..if time % 60 == 0 { 5 } else { 6 }].iter().map(|part| Value::Int(*part)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn language() -> Language {
        let standard = &[(Standard::DateTime, "clock", "At"), (Standard::Duration, "clock", "Span")];
        Language { standard, ..Language::default() }
    }

    #[test]
    fn a_time_moves_across_a_leap_day_and_keeps_its_zone() {
        let at = |parts: &[i64]| {
            Value::make("clock", "At", parts.iter().map(|part| Value::Int(*part)).collect())
                .with_keyword("zone", Value::None)
        };
        let march = at(&[2024, 3, 1, 0, 0]);
        assert_eq!(language().as_number(&march), Some(1_709_251_200.0));
        assert_eq!(language().with_number(&march, 1_709_251_199.0), Some(at(&[2024, 2, 29, 23, 59, 59])));
    }

    #[test]
    fn a_duration_keeps_its_length_in_the_units_a_person_would_use() {
        let expected = language().in_unit(0, -1).unwrap().with_keyword("minutes", Value::Int(-2));
        assert_eq!(language().as_number(&expected), Some(-86_520.0));
        assert_eq!(language().duration(-86_520.0), Some(expected));
    }

    #[test]
    fn a_project_class_with_a_standard_name_is_not_a_number() {
        assert_eq!(language().as_number(&Value::make("shop", "Span", vec![Value::Int(2)])), None);
    }
}
