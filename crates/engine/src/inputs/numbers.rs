//! One view of everything that lies on a number line.

use crate::case::Value;

const UNITS: [(&str, f64); 7] = [
    ("days", 86_400.0),
    ("hours", 3600.0),
    ("minutes", 60.0),
    ("seconds", 1.0),
    ("microseconds", 1e-6),
    ("weeks", 604_800.0),
    ("milliseconds", 1e-3),
];
const LARGEST: f64 = 1e15;

/// A duration counts in seconds.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_keeps_its_length_in_the_units_a_person_would_use() {
        let expected = in_unit(0, -1).with_keyword("minutes", Value::Int(-2));
        assert_eq!(duration(-86_520.0), expected);
        assert_eq!(as_number(&expected), Some(-86_520.0));
    }
}
