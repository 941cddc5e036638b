//! How hard a case is to read. The search keeps the cheapest cases, and shrinking looks for cheaper ones.
//!
//! The cost is a sum over the steps, the calls and the values. It is the one order on cases, so whatever should be
//! rare in written tests is made expensive here, and whatever must never appear has no cost at all.

use crate::case::{Action, Call, Case, Step, Value};
use crate::catalog::{Catalog, Field, Form, Operation, Param, ParamKind, Type};
use crate::inputs::{are_related_names, likeness, numbers, text, words};
use crate::language::Standard;
use crate::slots::{Role, Slot, can_stand_for, has_shape, slots};

const STEP: u32 = 8;
const NESTED_CALL: u32 = 5;
/// A fake costs more than a real object, so the real one wins where both reach the same.
const FAKE: u32 = 10;
/// The cost of a type other than the one that the code seems to expect.
pub(crate) const TYPE_MISMATCH: u32 = 14;
/// 0, 1 and emptiness hide arithmetic mutants, and tell a reader nothing.
const TRIVIAL: u32 = 4;
const LONE_ITEM: u32 = 3;
/// A key that the code never reads.
const UNREAD_KEY: u32 = 4;
/// One object in two roles, such as a user who follows herself, costs more than a second object does.
const SAME_OBJECT: u32 = 18;
/// A module is better tested through its own functions than through the project's others.
const INDIRECT: u32 = 10;
/// A large number that the code does not name leaves a reader wondering where it comes from.
const ARBITRARY_NUMBER: u32 = 6;
/// A suggested text that takes less effort than this is as good as any.
const SUGGESTED_TEXT: u32 = 16;
/// An example of about this many characters is taken as it is.
const SHORT_EXAMPLE: usize = 60;
const MAX_STEPS: usize = 9;
const MAX_VALUES: usize = 90;
const MAX_TEXT_LENGTH: usize = 400;
/// Rows come on top of the other steps, since each takes a line and most become fixtures.
const MAX_ROWS: usize = 12;
const VALUES_PER_ROW: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(crate) total: u32,
    /// How many values are not of the type that their place seems to ask for.
    pub(crate) type_mismatches: u32,
}

/// `None` for a case that is malformed or too large, or that contradicts an annotation.
pub(crate) fn cost(catalog: &Catalog, case: &Case) -> Option<Cost> {
    let slots = slots(catalog, case);
    let rows = case.steps.iter().filter(|step| step.stores_row(catalog)).count().min(MAX_ROWS);
    if !case.is_well_formed() || case.steps.len() > MAX_STEPS + rows || slots.len() > MAX_VALUES + rows * VALUES_PER_ROW
    {
        return None;
    }
    // A request that only reads prepares nothing.
    let only_reads = |step: &Step| {
        step.call()
            .and_then(|call| catalog.operations.get(call.op))
            .is_some_and(|op| op.route.is_some() && !op.changes_state)
    };
    if case.steps.iter().rev().skip(1).any(only_reads) {
        return None;
    }
    let mut cost = Cost { total: 0, type_mismatches: 0 };
    for step in &case.steps {
        cost.total += STEP * (1 + u32::from(step.raises.is_some()))
            + match &step.action {
                Action::Call(call) => of_call(catalog, call)?,
                Action::Leave { error, .. } => 3 * u32::from(error.is_some()),
                _ => 0,
            };
    }
    // The call that an example makes is one that a person chose, so it needs no simpler values.
    let act = case.steps.last().and_then(Step::call).filter(|act| !act.args.is_empty() && !catalog.is_application());
    let is_example = act.is_some() && catalog.seeds.iter().any(|seed| seed.steps.last().and_then(Step::call) == act);
    let mut sample: Option<&[usize]> = None;
    for slot in &slots {
        let (value, action) = (slot.get(case), &case.steps[slot.path[0]].action);
        // A recipe's sample is taken whole: shrunk to one element, an array would show nothing.
        if sample.is_some_and(|path| slot.path.starts_with(path)) {
            continue;
        }
        if is_example && slot.path[0] + 1 == case.steps.len() && slot.role == Role::Argument && is_literal(value) {
            let length: usize =
                value.descendants().iter().map(|part| part.as_text().map_or(4, |text| text.len())).sum();
            if length <= SHORT_EXAMPLE && fits(catalog, case, slot, value) {
                sample = Some(&slot.path);
                continue;
            }
        }
        if matches!(value, Value::List(items) if !items.is_empty()) && is_listed(slot, value) {
            sample = Some(&slot.path);
            cost.total += 2;
            continue;
        }
        cost.total += match (action, value) {
            (Action::Advance(_), Value::Int(seconds)) => {
                of_value(catalog, slot, &Value::Int(numbers::in_largest_unit(*seconds).1))?
            }
            _ => of_value(catalog, slot, value)?,
        };
        if slot.role == Role::Argument && slot.param(catalog).is_some_and(|param| !param.is_declared) {
            // Of the types that were guessed, the first is the likeliest.
            cost.total +=
                3 * slot.kind.options().iter().position(|kind| has_shape(catalog, value, kind)).unwrap_or(0) as u32;
        }
        cost.total += TYPE_MISMATCH * u32::from(is_unexplained_result(catalog, case, slot));
        if !fits(catalog, case, slot, value) {
            let is_decorated = matches!(action, Action::Apply { decorates: true, .. }) && slot.path.len() == 2;
            let is_strict = |param: &Param| (param.is_declared && !param.is_guarded) || param.is_variadic();
            if slot.role == Role::Receiver || is_decorated || slot.param(catalog).is_some_and(is_strict) {
                return None;
            }
            cost.type_mismatches += 1;
            // Where an object is expected, a number must not win merely because it is shorter.
            let expects_object = slot.kind.options().iter().all(|kind| matches!(kind, Type::Instance(_)));
            cost.total += if expects_object { 5 * TYPE_MISMATCH } else { TYPE_MISMATCH };
        }
    }
    cost.total += 2 * coincidences(catalog, case, &slots);
    Some(cost)
}

/// How many texts repeat one that stands under an unrelated name, so that the code could mix them up unnoticed.
fn coincidences(catalog: &Catalog, case: &Case, slots: &[Slot]) -> u32 {
    let is_free = |slot: &&Slot| matches!(slot.role, Role::Argument | Role::Element) && !slot.is_in_row(catalog);
    let texts = slots.iter().filter(is_free).filter_map(|slot| match slot.get(case) {
        Value::Str(text) if slot.kind.options().iter().all(|kind| *kind != Type::Suggested) => {
            Some((slot.name(catalog), text))
        }
        _ => None,
    });
    let texts = Vec::from_iter(texts);
    let clashes = |at: &usize| {
        let (name, text) = texts[*at];
        texts[..*at].iter().any(|(other, same)| *same == text && !are_related_names(other, name))
    };
    (1..texts.len()).filter(clashes).count() as u32
}

fn fits(catalog: &Catalog, case: &Case, slot: &Slot, value: &Value) -> bool {
    if matches!(value, Value::Derived(..)) {
        return true;
    }
    if let Value::Local(id) = value {
        let returns = case.step(*id).and_then(Step::call).map(|call| &catalog.operations[call.op].returns);
        return can_stand_for(catalog, returns.unwrap_or(&Type::Any), &slot.kind);
    }
    let is_known_to_fit = |param: &Param| {
        if slot.role != Role::Argument {
            return !param.is_declared && is_in_hints(param, value);
        }
        let is_example = !param.is_declared && !param.is_variadic() && param.hints.contains(value);
        is_example || param.checked.iter().any(|kind| has_shape(catalog, value, kind))
    };
    slot.param(catalog).is_some_and(is_known_to_fit) || has_shape(catalog, value, &slot.kind)
}

/// Whether an earlier call's result stands where any value would do. A reader cannot see what it is.
fn is_unexplained_result(catalog: &Catalog, case: &Case, slot: &Slot) -> bool {
    let (Value::Local(id), Type::Any | Type::Dict(..) | Type::List(_)) = (slot.get(case), &slot.kind) else {
        return false;
    };
    let maker = case.step(*id).and_then(Step::call).map(|call| &catalog.operations[call.op]);
    let reads = |maker: &Operation| slot.param.is_some_and(|(op, _)| catalog.operations[op].undoes(maker));
    maker.is_some_and(|maker| maker.is_target && !maker.returns.is_object() && !reads(maker))
        && !catalog.is_application()
}

fn is_literal(value: &Value) -> bool {
    !value.is_empty() && !value.descendants().iter().any(|part| matches!(part, Value::Call(_) | Value::Local(_)))
}

fn is_in_hints(param: &Param, value: &Value) -> bool {
    param.hints.iter().any(|hint| hint.descendants().contains(&value))
}

fn is_listed(slot: &Slot, value: &Value) -> bool {
    slot.kind.options().iter().any(|kind| matches!(kind, Type::OneOf(listed) if listed.contains(value)))
}

fn of_call(catalog: &Catalog, call: &Call) -> Option<u32> {
    let operation = catalog.operations.get(call.op)?;
    let has_rest = call.args.iter().any(|(index, _)| operation.params[*index].kind == ParamKind::VarPositional);
    let last_by_position =
        call.args.iter().rfind(|(index, _)| operation.params[*index].kind == ParamKind::PositionalOnly);
    let mut total = match operation.form {
        Form::Fake(_) => FAKE,
        Form::Construct(_) => 0,
        _ if operation.is_indirect() => INDIRECT,
        // A recipe that takes nothing builds something empty.
        Form::Template(_) if operation.params.is_empty() && !operation.is_target => 3 * TRIVIAL,
        _ => 2 * u32::from(!operation.is_target),
    };
    for (index, param) in operation.params.iter().enumerate() {
        let is_positional = matches!(param.kind, ParamKind::PositionalOnly | ParamKind::PositionalOrKeyword);
        let must_be_given = param.is_required
            || (is_positional && (has_rest || last_by_position.is_some_and(|(last, _)| index < *last)));
        match (call.get(index), param.kind) {
            (None, _) if must_be_given => return None,
            (Some(Value::Dict(pairs)), ParamKind::VarKeyword) => {
                let is_free = |name: &str| operation.params.iter().all(|param| param.name != name);
                let is_allowed = |name: &str| catalog.language.is_argument_name.is_some_and(|allows| allows(name));
                let is_name = |key: &Value| matches!(key, Value::Str(name) if is_allowed(name) && is_free(name));
                if pairs.is_empty() || !pairs.iter().all(|(key, _)| is_name(key)) {
                    return None;
                }
                total += 6;
            }
            (Some(Value::List(items)), ParamKind::VarPositional) if !items.is_empty() => {}
            (Some(_), ParamKind::VarKeyword | ParamKind::VarPositional) => return None,
            // Rows that are alike from test to test can be shared, so their usual columns are left in.
            (Some(_), _) if operation.stores_row && param.is_usual => {}
            (Some(value), _) if !param.is_required => {
                total += if param.default.as_ref() == Some(value) { 6 } else { 3 }
            }
            _ => {}
        }
    }
    // Equal arguments hide which is which.
    let is_repeated = |at: &usize| call.args[..*at].iter().any(|(_, other)| *other == call.args[*at].1);
    let of_repeat = |at: usize| match &call.args[at].1 {
        Value::Local(_) => SAME_OBJECT,
        Value::Bool(_) | Value::None => 0,
        repeated => 3 * u32::from(!repeated.is_empty()),
    };
    total += (1..call.args.len()).filter(is_repeated).map(of_repeat).sum::<u32>();
    // Linters refuse equality with null, true or false.
    let is_equality = matches!(&operation.form, Form::Binary(sign) if sign == "==" || sign == "!=");
    if is_equality && call.args.iter().any(|(_, value)| matches!(value, Value::None | Value::Bool(_))) {
        return None;
    }
    // `a == a` says nothing.
    let meets_itself = call.receiver.as_deref().is_some_and(|receiver| {
        matches!(receiver, Value::Local(_)) && call.args.iter().any(|(_, arg)| arg == receiver)
    });
    (call.receiver.is_some() == operation.receiver.is_some() && !meets_itself).then_some(total)
}

fn of_value(catalog: &Catalog, slot: &Slot, value: &Value) -> Option<u32> {
    let is_component = slot.role == Role::Component;
    let is_example = || slot.param(catalog).is_some_and(|param| is_in_hints(param, value)) || is_listed(slot, value);
    let has_duplicates =
        |items: Vec<&Value>| items.iter().enumerate().any(|(index, item)| items[..index].contains(item));
    let is_sample = slot.kind == Type::Suggested || slot.is_in_row(catalog);
    Some(match value {
        _ if is_sample && slot.param(catalog).is_some_and(|param| param.hints.contains(value)) => 0,
        Value::Local(_) if is_sample => 0,
        Value::Str(number) if is_component && number.parse::<f64>().is_ok() => {
            u32::from(number != "10.00")
                + digits(number.trim_end_matches('0')) / 2
                + if number.starts_with(['-', '0']) { TRIVIAL } else { 0 }
        }
        Value::None if slot.kind == Type::Any => 2 * TRIVIAL,
        Value::Call(call) if slot.kind == Type::Any => TYPE_MISMATCH + of_call(catalog, call)?,
        Value::Make(_) | Value::Temp { .. } if slot.kind == Type::Any && !is_example() => TYPE_MISMATCH,
        Value::Int(_) if slot.kind == Type::Any && slot.role == Role::Key => 2 * TRIVIAL,
        Value::Int(number) if is_component => u32::from(*number < 0) + digits(&number.to_string()) / 3,
        Value::Int(number) if let usual @ [_, ..] = words::numbers_for(slot.name(catalog)) => {
            let unusual = if is_example() || is_near_constant(catalog, *number) { 4 } else { 8 };
            usual.iter().position(|usual| usual == number).map_or(unusual, |rank| rank.min(2) as u32)
        }
        Value::Int(number) if number.unsigned_abs() > 1000 && !is_example() && !is_near_constant(catalog, *number) => {
            ARBITRARY_NUMBER + TRIVIAL * u32::from(*number < 0) + digits(&number.to_string())
        }
        Value::Int(0 | 1) => TRIVIAL + 1,
        // Where any number would do, it should be the same in every test.
        Value::Int(3) => 1,
        Value::Int(2) => 2,
        Value::Int(number) => 3 + TRIVIAL * u32::from(*number < 0) + digits(&number.to_string()) / 2,
        Value::Float(number) if !number.0.is_finite() => return None,
        Value::Float(number) => 2 + 2 * u32::from(number.0 <= 0.0) + digits(&number.0.to_string()) / 2,
        Value::Str(_) | Value::Bytes(_) => {
            let content = value.as_text().filter(|content| content.len() <= MAX_TEXT_LENGTH)?;
            let is_document = || is_component && catalog.documents.iter().any(|(_, text)| *text == content);
            let effort = match words::for_name(slot.name(catalog)).iter().position(|word| *word == content) {
                Some(rank) => rank.min(2) as u32,
                None if content.is_empty() => TRIVIAL,
                None if slot.kind.options().contains(&Type::Suggested) && text::effort(&content) < SUGGESTED_TEXT => 0,
                None if is_document() => 2 + text::effort(&content) / 2,
                None if is_example() => 2 + text::effort(&content) / 6,
                None => likeness::cost(catalog, slot, &content),
            };
            effort + 2 * u32::from(matches!(value, Value::Bytes(_)))
        }
        Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Dict(_) if value.children().is_empty() => TRIVIAL + 1,
        Value::Set(items) if has_duplicates(items.iter().collect()) => return None,
        // Its order would change with the hash seed.
        Value::Set(items) if items.len() > 1 && !items.iter().all(|item| matches!(item, Value::Int(_))) => 12,
        Value::Dict(pairs) if has_duplicates(pairs.iter().map(|(key, _)| key).collect()) => return None,
        // Each entry costs something, or the first sample would never be shrunk away.
        Value::Dict(pairs) => pairs.iter().map(|(key, _)| 1 + of_key(&slot.kind, key)).sum(),
        // Equal items hide which is which.
        Value::List(items) | Value::Tuple(items) if slot.role != Role::Component => {
            let is_repeated = |at: &usize| items[*at].children().is_empty() && items[..*at].contains(&items[*at]);
            // One item shows no order, and no difference between the first and the rest.
            let is_lone = matches!(value, Value::List(items) if matches!(items[..], [Value::Str(_) | Value::Int(_)]))
                && slot.role == Role::Argument
                && slot.param(catalog).is_some_and(|param| param.is_required);
            (items.len() + 3 * (1..items.len()).filter(is_repeated).count()) as u32 + LONE_ITEM * u32::from(is_lone)
        }
        Value::List(_) | Value::Tuple(_) | Value::Set(_) => 1,
        Value::Call(call) => {
            let is_chained = matches!(call.receiver.as_deref(), Some(Value::Call(_)));
            // A reader has to work out what such a call gives, where a literal would have shown it.
            let is_detour = catalog.operations.get(call.op)?.is_target
                && slot.kind.options().iter().any(|kind| matches!(kind, Type::List(_) | Type::Dict(..)));
            NESTED_CALL * (1 + 2 * u32::from(is_chained || is_detour)) + of_call(catalog, call)?
        }
        Value::Make(make) if matches!(catalog.language.kind_of(value), Some(Standard::Date | Standard::DateTime)) => {
            let usual = numbers::FROZEN_TIME.iter().chain([&0]);
            let unusual = make.args.iter().zip(usual).filter(|(part, usual)| **part != Value::Int(**usual)).count();
            unusual as u32 + if matches!(make.args.first(), Some(Value::Int(2000..=2030))) { 2 } else { TYPE_MISMATCH }
        }
        Value::Local(_) if slot.role == Role::Receiver => 0,
        Value::Make(make) if catalog.language.is_stream(value) => 2 + make.args.len() as u32,
        Value::Derived(..) => 2,
        // A built-in function that happens to fit says nothing of what callers pass.
        Value::Name(symbol) if symbol.module == catalog.language.builtin_module && slot.kind.is_function() => {
            if is_example() {
                2
            } else {
                7
            }
        }
        // Where it is unknown how a function will be called, one that takes anything serves in every later step.
        Value::Code(code) if slot.kind.options().contains(&Type::function()) => {
            if catalog.language.functions[3].contains(&code.as_str()) { 4 } else { 6 }
        }
        // A function that hands back its argument cannot show whether it was called.
        Value::Code(code) if code == catalog.language.identity => 6,
        Value::Code(code) => 3 + code.len() as u32 / 12,
        Value::Temp { .. } if is_example() => 2,
        Value::Returning(..) | Value::Temp { .. } | Value::None => 4,
        Value::Make(_) | Value::Name(_) | Value::Local(_) | Value::Variable(_) | Value::Timer | Value::Bool(_) => 2,
    })
}

fn is_near_constant(catalog: &Catalog, number: i64) -> bool {
    let mut constants = catalog.functions.iter().flat_map(|function| &function.constants).chain(&catalog.constants);
    constants.any(|constant| matches!(constant, Value::Int(known) if known.abs_diff(number) <= 1))
}

fn of_key(kind: &Type, key: &Value) -> u32 {
    let is_read = |field: &Field| matches!(key, Value::Str(name) if *name == field.name);
    let mut records = kind.options().iter().filter(|option| matches!(option, Type::Record(_))).peekable();
    if records.peek().is_none() || records.any(|record| record.fields().iter().any(is_read)) {
        return 0;
    }
    if kind.options().iter().all(|option| matches!(option, Type::Record(_))) { TYPE_MISMATCH } else { UNREAD_KEY }
}

/// Zeros are easy to read.
fn digits(number: &str) -> u32 {
    number.chars().map(|c| if c == '0' { 1 } else { 2 * u32::from(c.is_ascii_digit()) }).sum::<u32>().div_ceil(2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Operation, Param};

    #[test]
    fn nothing_is_compared_with_a_singleton_by_equality() {
        let operation = Operation::new("differs", Form::Binary("!=".into()), vec![Param::new("other", Type::Any)]);
        let catalog = Catalog { operations: vec![operation], ..Catalog::default() };
        let is_allowed =
            |other: Value| of_call(&catalog, &Call { op: 0, receiver: None, args: vec![(0, other)] }).is_some();
        assert_eq!([Value::Int(3), Value::None, Value::Bool(false)].map(is_allowed), [true, false, false]);
    }
}
