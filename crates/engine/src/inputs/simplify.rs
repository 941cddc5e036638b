//! The cases that are one step simpler than a given one.

use testcraft_domain::upper_first;

use super::plain::plainest;
use super::{likeness, numbers, text, words};
use crate::case::{Action, Call, Case, Make, Step, Value};
use crate::catalog::{Catalog, Type};
use crate::language::{Language, Standard};
use crate::slots::{Role, Slot, has_shape, slots, type_of};

pub(crate) fn simpler_cases(catalog: &Catalog, case: &Case) -> Vec<Case> {
    let mut found: Vec<Case> = (0..case.steps.len() - 1).map(|index| case.without_step(index)).collect();
    // A block goes only together with its end.
    let ends = (1..case.steps.len() - 1).filter(|index| matches!(case.steps[*index].action, Action::Leave { .. }));
    found.extend(ends.flat_map(|end| (0..end).map(move |start| case.without_step(end).without_step(start))));
    found.retain(|shorter| shorter.steps.last() == case.steps.last());
    for (index, step) in case.steps.iter().enumerate() {
        let Some(call) = step.call() else { continue };
        found.extend(with_fewer_arguments(catalog, call).map(|call| {
            let mut changed = case.clone();
            changed.steps[index].action = Action::Call(call);
            changed
        }));
        let sources = call.receiver.as_deref().into_iter().chain(object_passed(catalog, call));
        found.extend(sources.filter(|_| index + 1 < case.steps.len()).map(|source| bypassed(case, index, source)));
    }
    let slots = slots(catalog, case);
    found.extend(moved_to_the_frozen_day(&catalog.language, case, &slots));
    found.push(in_plain_words(catalog, case, &slots));
    for slot in &slots {
        let value = slot.get(case);
        let equals: Vec<&Slot> =
            slots.iter().filter(|other| other.get(case) == value && value.children().is_empty()).collect();
        found.extend(shared_or_rounded(case, slot, value).into_iter().map(|simpler| slot.replaced(case, simpler)));
        for simpler in simpler_values(catalog, slot, value) {
            // What was put in under one key must be taken out under the same.
            if equals.len() > 1 && equals[0].path == slot.path {
                let everywhere = |changed: Case, equal: &&Slot| equal.replaced(&changed, simpler.clone());
                found.push(equals.iter().fold(case.clone(), everywhere));
            }
            found.push(slot.replaced(case, simpler));
        }
    }
    found
}

/// Every free text as a sample for its name. Texts that were equal stay so, and the others stay apart.
fn in_plain_words(catalog: &Catalog, case: &Case, slots: &[Slot]) -> Case {
    let is_free =
        |slot: &&Slot| matches!(slot.role, Role::Argument | Role::Element) && slot.kind.options().contains(&Type::Str);
    let texts: Vec<&Slot> =
        slots.iter().filter(is_free).filter(|slot| matches!(slot.get(case), Value::Str(_))).collect();
    let (mut plain, mut given) = (case.clone(), Vec::<(&Value, &str)>::new());
    for slot in &texts {
        let first_equal = texts.iter().find(|other| other.get(case) == slot.get(case)).unwrap_or(slot);
        let mut samples = words::for_name(first_equal.name(catalog)).iter();
        let unused = samples.clone().find(|sample| given.iter().all(|(_, taken)| taken != *sample));
        let known = given.iter().find(|(text, _)| *text == slot.get(case)).map(|(_, sample)| sample);
        let sample = *known.or(unused).or(samples.next()).unwrap_or(&"");
        given.push((slot.get(case), sample));
        *slot.get_mut(&mut plain) = Value::text(sample);
    }
    plain
}

/// Shifts all times in the case by the same amount, so that the first is the frozen time or near it.
fn moved_to_the_frozen_day(language: &Language, case: &Case, slots: &[Slot]) -> Vec<Case> {
    let times: Vec<&Slot> = slots.iter().filter(|slot| language.is(Standard::DateTime, slot.get(case))).collect();
    let usual = plainest(language, &Type::DateTime, "").first().and_then(|time| language.as_number(time));
    let Some((usual, first)) = usual.zip(times.first().and_then(|slot| language.as_number(slot.get(case)))) else {
        return Vec::new();
    };
    let shifted = |by: f64| {
        times.iter().try_fold(case.clone(), |changed, slot| {
            let time = slot.get(case);
            Some(slot.replaced(&changed, language.with_number(time, language.as_number(time)? + by)?))
        })
    };
    [1.0, 86_400.0, 604_800.0].into_iter().filter_map(|unit| shifted(((usual - first) / unit).round() * unit)).collect()
}

/// Replaces an object by one that the case has already, and a wait by whole minutes, hours or days.
fn shared_or_rounded(case: &Case, slot: &Slot, value: &Value) -> Vec<Value> {
    match (&case.steps[slot.path[0]].action, value) {
        (Action::Advance(_), Value::Int(seconds)) => {
            let around =
                |unit: i64| [seconds / unit, seconds / unit + 1].map(|count| Value::Int(count.saturating_mul(unit)));
            [86_400, 3600, 60].into_iter().flat_map(around).collect()
        }
        (_, Value::Call(call)) if call.args.is_empty() && call.receiver.is_some() => {
            let given = case.values().into_iter().filter(|value| matches!(value, Value::Str(_) | Value::Int(_)));
            given.take(4).cloned().collect()
        }
        (_, Value::Call(call)) => {
            let is_alike = |step: &&Step| step.call().is_some_and(|earlier| earlier.op == call.op);
            case.steps[..slot.path[0]].iter().filter(is_alike).map(|step| Value::Local(step.id)).collect()
        }
        _ => Vec::new(),
    }
}

fn with_fewer_arguments<'a>(catalog: &'a Catalog, call: &'a Call) -> impl Iterator<Item = Call> + 'a {
    let is_optional = |param: &usize| !catalog.operations[call.op].params[*param].is_required;
    let optional: Vec<usize> = call.args.iter().map(|(param, _)| *param).filter(is_optional).collect();
    let all = (optional.len() > 1).then(|| optional.clone());
    all.into_iter().chain(optional.into_iter().map(|param| vec![param])).map(|gone| Call {
        args: call.args.iter().filter(|(param, _)| !gone.contains(param)).cloned().collect(),
        ..call.clone()
    })
}

/// The object that a call takes first, and may merely hand back.
fn object_passed<'a>(catalog: &Catalog, call: &'a Call) -> Option<&'a Value> {
    let first = call.args.first().map(|(_, passed)| passed).filter(|_| !catalog.operations[call.op].stores_row);
    first.filter(|passed| matches!(passed, Value::Local(_) | Value::Call(_) | Value::List(_)))
}

/// Removes a step that derives one object from another, and uses the original object in its place.
fn bypassed(case: &Case, index: usize, source: &Value) -> Case {
    let mut changed = case.clone();
    let gone = Value::Local(changed.steps.remove(index).id);
    changed.change_values(&|value| {
        if *value == gone {
            value.clone_from(source);
        }
    });
    changed
}

fn simpler_values(catalog: &Catalog, slot: &Slot, value: &Value) -> Vec<Value> {
    let (language, mut found) = (&catalog.language, Vec::new());
    if slot.role != Role::Receiver && slot.role != Role::Component {
        let hints = slot.param(catalog).filter(|_| slot.role == Role::Argument).map_or(&[][..], |param| &param.hints);
        found.extend(hints.iter().take(2).cloned());
        found.extend(slot.kind.options().iter().take(2).flat_map(|kind| plainest(language, kind, slot.name(catalog))));
        // Of all the wrong types, a reader expects the plainest.
        if !has_shape(catalog, value, &slot.kind) {
            found.extend(plainest(language, &Type::Any, ""));
        }
    }
    match value {
        Value::Str(number) if slot.role == Role::Component && number.parse::<f64>().is_ok() => {}
        Value::Str(_) | Value::Bytes(_) if slot.kind == Type::Suggested => {}
        Value::Str(_) | Value::Bytes(_) => {
            let content = value.as_text().unwrap_or_default();
            let samples = words::for_name(slot.name(catalog)).iter().take(3).map(|word| (*word).to_owned());
            let has_capitals = content.contains(char::is_uppercase);
            let samples = samples.flat_map(|word| [has_capitals.then(|| upper_first(&word)), Some(word)]).flatten();
            let nearer = likeness::nearer(catalog, slot, &content);
            found.extend(matches!(value, Value::Bytes(_)).then(|| Value::text(&content)));
            found.extend(samples.chain(nearer).chain(text::simpler(&content)).map(|simpler| value.with_text(simpler)));
        }
        Value::List(items) => {
            found.extend(shorter(items).map(Value::List));
            let like_first = items.first().map(|first| Type::List(Box::new(type_of(language, first))));
            found.extend(like_first.into_iter().flat_map(|kind| plainest(language, &kind, slot.name(catalog))));
        }
        Value::Tuple(items) => found.extend(shorter(items).map(Value::Tuple)),
        Value::Set(items) => found.extend(shorter(items).map(Value::Set)),
        Value::Dict(pairs) => found.extend(shorter(pairs).map(Value::Dict)),
        Value::Temp { name, content: Some(_) } => found.push(Value::Temp { name: name.clone(), content: None }),
        Value::Make(make) if language.is(Standard::DateTime, value) && make.args.len() > 3 => {
            let usual = numbers::FROZEN_TIME.map(Value::Int);
            let (day, time) = make.args.split_at(3);
            let next_day = [2024, 1, 16].map(Value::Int);
            let versions =
                [usual.to_vec(), [&usual[..3], time].concat(), [&next_day, time].concat(), [day, &usual[3..]].concat()];
            found.extend(versions.map(|args| Value::Make(Box::new(Make { args, ..(**make).clone() }))));
            found.extend(language.make(Standard::DateTime, make.args.clone()));
        }
        Value::Make(make) if language.is_stream(value) => {
            found.push(Value::make(&make.callee.module, &make.callee.path, Vec::new()))
        }
        Value::Make(make) if make.args.len() + make.keywords.len() > 1 => {
            let fewer = shorter(&make.keywords).take(make.keywords.len());
            found.extend(fewer.map(|keywords| Value::Make(Box::new(Make { keywords, ..(**make).clone() }))));
        }
        Value::Call(call) => {
            found.extend(with_fewer_arguments(catalog, call).map(Value::Call).chain(call.receiver.as_deref().cloned()));
            found.extend(object_passed(catalog, call).cloned());
        }
        _ => {}
    }
    if let Some(number) = language.as_quantity(value).filter(|_| slot.kind != Type::Suggested) {
        let scale = 10_f64.powf(number.abs().max(1.0).log10().floor());
        let rounder =
            [3.0, 2.0, 10.0, -number, (number / scale).round() * scale, (number / 10.0).round(), number.round()];
        found.extend(rounder.into_iter().filter_map(|simpler| language.with_number(value, simpler)));
    }
    found
}

/// The items without each one in turn and, if there are many, without their second half.
fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let without_one = (0..items.len()).map(|gone| [&items[..gone], &items[gone + 1..]].concat());
    without_one.chain((items.len() > 3).then(|| items[..items.len() / 2].to_vec()))
}
