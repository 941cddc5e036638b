//! One view of everything that lies on a number line.

use crate::case::{Make, Value};

const UNITS: [(&str, f64); 7] = [
    ("days", 86_400.0),
    ("hours", 3600.0),
    ("minutes", 60.0),
    ("seconds", 1.0),
    ("microseconds", 1e-6),
    ("weeks", 604_800.0),
    ("milliseconds", 1e-3),
];
/// When the clock stands still, as the arguments of `datetime`.
pub(crate) const USUAL_MOMENT: [i64; 5] = [2024, 1, 15, 12, 0];
const LARGEST: f64 = 1e15;
const DAY: i64 = 86_400;

/// A duration counts in seconds, and so does a moment, from 1970 by its own wall clock.
pub(super) fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(number.0),
        Value::Make(make) if make.callee.path == "Decimal" => make.args.first()?.as_text()?.parse().ok(),
        Value::Make(make) if make.callee.path == "timedelta" => {
            let days = make.args.first().map_or(Some(0.0), as_number)? * UNITS[0].1;
            let in_seconds = |(unit, count): &(String, Value)| {
                Some(as_number(count)? * UNITS.iter().find(|(name, _)| name == unit)?.1)
            };
            Some(days + make.keywords.iter().map(in_seconds).sum::<Option<f64>>()?)
        }
        Value::Make(make) if make.callee.path == "datetime" => {
            let part = |index: usize| if let Some(Value::Int(part)) = make.args.get(index) { *part } else { 0 };
            let is_sane = (0..6).all(|index| (0..10_000).contains(&part(index)));
            is_sane.then(|| {
                (days_since_1970(part(0), part(1), part(2)) * DAY + part(3) * 3600 + part(4) * 60 + part(5)) as f64
            })
        }
        _ => None,
    }
}

/// `number` as the same kind of value as `like`.
pub(super) fn with_number(like: &Value, number: f64) -> Option<Value> {
    if number.is_nan() || number.abs() > LARGEST {
        return None;
    }
    match like {
        Value::Int(_) => Some(Value::Int(number.round() as i64)),
        Value::Float(_) => Some(Value::float((number * 1e6).round() / 1e6)),
        _ if like.made_by("Decimal").is_some() => Some(decimal(number)),
        Value::Make(make) if make.callee.path == "datetime" => {
            Some(Value::Make(Box::new(Make { args: moment(number.round() as i64)?, ..(**make).clone() })))
        }
        _ => like.made_by("timedelta").map(|_| duration(number)),
    }
}

/// The least difference that is worth a test.
pub(super) fn grain(value: &Value) -> f64 {
    match value {
        Value::Float(_) => 0.5,
        _ if value.made_by("Decimal").is_some() => 0.01,
        _ => 1.0,
    }
}

pub(super) fn decimal(number: f64) -> Value {
    let text = if (number * 100.0 - (number * 100.0).round()).abs() < 1e-6 {
        format!("{number:.2}")
    } else {
        format!("{number:.3}")
    };
    Value::make("decimal", "Decimal", vec![Value::text(text)])
}

pub(super) fn duration(seconds: f64) -> Value {
    let mut left = (seconds.abs() * 1e6).round() as i128;
    let mut value = Value::make("datetime", "timedelta", if left == 0 { vec![Value::Int(0)] } else { Vec::new() });
    for (unit, length) in &UNITS[..5] {
        let length = (length * 1e6).round() as i128;
        if left >= length {
            value = value.with_keyword(unit, Value::Int((left / length) as i64 * seconds.signum() as i64));
            left %= length;
        }
    }
    value
}

pub(super) fn in_unit(unit: usize, count: i64) -> Value {
    Value::make("datetime", "timedelta", Vec::new()).with_keyword(UNITS[unit % UNITS.len()].0, Value::Int(count))
}

/// The unit that a person would count so many seconds in, and the count.
pub(crate) fn in_largest_unit(seconds: i64) -> (&'static str, i64) {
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

/// The arguments of `datetime`, for a moment in this century or the last.
fn moment(seconds: i64) -> Option<Vec<Value>> {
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

    #[test]
    fn a_moment_moves_across_a_leap_day_and_keeps_its_zone() {
        let at = |parts: &[i64]| {
            Value::make("datetime", "datetime", parts.iter().map(|part| Value::Int(*part)).collect())
                .with_keyword("tzinfo", Value::None)
        };
        let march = at(&[2024, 3, 1, 0, 0]);
        assert_eq!(as_number(&march), Some(1_709_251_200.0));
        assert_eq!(with_number(&march, 1_709_251_199.0), Some(at(&[2024, 2, 29, 23, 59, 59])));
    }

    #[test]
    fn a_duration_keeps_its_length_in_the_units_a_person_would_use() {
        let expected = in_unit(0, -1).with_keyword("minutes", Value::Int(-2));
        assert_eq!(duration(-86_520.0), expected);
        assert_eq!(as_number(&expected), Some(-86_520.0));
    }
}
