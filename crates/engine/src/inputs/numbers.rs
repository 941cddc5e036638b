//! Treats integers, floats, decimals, durations and times alike, as points on a number line.

use jiff::SignedDuration;
use jiff::civil::DateTime;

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
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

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
                let [month, day, hour, minute, second] = [1, 2, 3, 4, 5].map(|index| i8::try_from(part(index)).ok());
                let time = DateTime::new(part(0).try_into().ok()?, month?, day?, hour?, minute?, second?, 0).ok()?;
                Some(time.duration_since(EPOCH).as_secs_f64())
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

/// The arguments of a [`Standard::DateTime`] in this century or the last.
fn time_parts(seconds: i64) -> Option<Vec<Value>> {
    let at =
        EPOCH.checked_add(SignedDuration::from_secs(seconds)).ok().filter(|at| (1900..2100).contains(&at.year()))?;
    let parts =
        [at.month(), at.day(), at.hour(), at.minute()].into_iter().chain((at.second() != 0).then(|| at.second()));
    Some([i64::from(at.year())].into_iter().chain(parts.map(i64::from)).map(Value::Int).collect())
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
