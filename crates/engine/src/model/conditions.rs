//! Says in a few words what sets a case apart from the other cases of its operation.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use testcraft_domain::snake_case;

use super::TestCase;
use super::outcomes::{kind_of, slug};
use crate::case::{Action, Call, Step, Value};
use crate::catalog::{Catalog, Form, Goal, GoalId, GoalKind, Type};
use crate::inputs::{distinct, words};
use crate::slots::{Role, slots};

#[rustfmt::skip]
const MARKS: [(&str, &str); 24] = [
    ("\t", "tab"), ("\r", "carriage_return"), ("|", "pipe"), ("*", "star"), ("?", "question_mark"), ("#", "hash"),
    ("%", "percent"), ("&", "ampersand"), ("\\", "backslash"), ("!", "exclamation_mark"), ("$", "dollar"),
    ("@", "at_sign"), ("{", "braces"), ("[", "brackets"), ("(", "parentheses"), ("<", "angle_brackets"), ("\"", "quotes"),
    ("=", "equals_sign"), (";", "semicolon"), ("+", "plus"), (",", "comma"), (":", "colon"), ("/", "slash"), ("-", "dash"),
];
const NEGATIONS: [&str; 4] = ["_not_", "there_is_no_", "_has_no_", "_is_known"];

/// The condition of the `if` that the case's `raise` stands in.
pub(super) fn guard(catalog: &Catalog, test: &TestCase) -> Option<String> {
    let raise = test.selected.raised.as_ref()?.line?;
    let goals = test.selected.detail.act_goals.iter().map(|id| &catalog.goals[*id]);
    let blocks =
        goals.filter(|goal| goal.kind == GoalKind::Block && (raise.saturating_sub(3)..=raise).contains(&goal.line));
    let innermost = blocks.max_by_key(|goal| goal.line).filter(|goal| is_taken(goal))?;
    innermost.label.clone().filter(|label| is_visible(catalog, test, label))
}

/// The conditions that all of `group` was selected for and that few of `others` meet, the most telling first.
pub(super) fn labels(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase]) -> Vec<String> {
    let holds = |test: &TestCase, goal: GoalId| test.selected.detail.act_goals.binary_search(&goal).is_ok();
    let (first, operation) = (group[0], &catalog.operations[group[0].op]);
    let is_request = matches!(operation.form, Form::Template(_));
    let enclosing = |goal: &GoalId| std::iter::successors(Some(*goal), |goal| catalog.goals[*goal].parent);
    let purpose: BTreeSet<GoalId> = group.iter().flat_map(|test| &test.selected.purpose).flat_map(enclosing).collect();
    let has_fake =
        first.selected.case.calls().iter().any(|call| matches!(catalog.operations[call.op].form, Form::Fake(_)));
    // A condition on a default that the test leaves alone is not what the test is about.
    let passed = vocabulary(catalog, first);
    let omitted = Vec::from_iter(
        operation.params.iter().map(|param| snake_case(&param.name)).filter(|name| !passed.contains(name)),
    );
    let shared =
        first.selected.detail.act_goals.iter().copied().filter(|goal| group.iter().all(|test| holds(test, *goal)));
    let mut ranked: Vec<_> = shared
        .filter_map(|id| {
            let (goal, label) = (&catalog.goals[id], catalog.goals[id].label.as_ref()?);
            let sharers = others.iter().filter(|other| holds(other, id)).count();
            let is_about_input = is_visible(catalog, first, label);
            let is_negative = NEGATIONS.iter().any(|negation| label.contains(negation));
            let is_edge = goal.kind == GoalKind::Boundary;
            let must_kill_there =
                || first.selected.obligations.iter().any(|each| catalog.mutants[*each].line == goal.line);
            let is_telling = 3 * sharers < others.len()
                && (purpose.contains(&id) || (sharers == 0 && is_about_input && (!is_edge || must_kill_there())))
                && (is_about_input || is_request || Some(goal.function) == operation.function)
                && (!is_negative || (is_taken(goal) && (is_about_input || is_request)))
                && (has_fake || !label.ends_with("_occurs"))
                && !omitted.iter().any(|name| mentions(label, name));
            let rank = (!purpose.contains(&id), sharers, !is_about_input, is_negative, !is_taken(goal));
            is_telling.then_some((rank, Reverse(id), label))
        })
        .collect();
    ranked.sort();
    distinct(ranked.into_iter().map(|(.., label)| label.clone()))
}

/// Whether it is a branch with code of its own, and not the way past an `if`.
fn is_taken(goal: &Goal) -> bool {
    goal.kind == GoalKind::Block && goal.fork.is_some_and(|fork| fork != goal.line)
}

/// Whether a reader finds in the test what the label speaks of.
fn is_visible(catalog: &Catalog, test: &TestCase, label: &str) -> bool {
    vocabulary(catalog, test).iter().any(|word| mentions(label, word))
}

fn mentions(label: &str, word: &str) -> bool {
    format!("_{label}_").contains(&format!("_{word}_"))
}

/// The names of what the test passes: its parameters, keys and constants.
fn vocabulary(catalog: &Catalog, test: &TestCase) -> Vec<String> {
    let case = &test.selected.case;
    let name = |slot: &crate::slots::Slot| match slot.get(case) {
        key if slot.role == Role::Key => slug(key),
        Value::Name(symbol) => Some(snake_case(symbol.name())),
        _ => None,
    };
    let slots = slots(catalog, case);
    let params = slots.iter().filter_map(|slot| Some(snake_case(&slot.param(catalog)?.name)));
    params.chain(slots.iter().filter_map(name)).filter(|word| word.len() > 2).collect()
}

/// The optional arguments that all of `group` passes and some of the others do not. The act's come first.
pub(super) fn options(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase]) -> Option<String> {
    let of = |test: &TestCase| -> Vec<String> {
        let calls = test.selected.case.calls().into_iter().rev();
        let calls = calls.filter(|call| !catalog.operations[call.op].stores_row);
        let args = calls
            .flat_map(|call| call.args.iter().map(|(at, value)| (&catalog.operations[call.op].params[*at], value)));
        let phrase = |name: &str, value: &Value| match (snake_case(name), value) {
            (name, Value::Bool(false)) => format!("{name}_off"),
            (name, Value::None) => format!("{name}_none"),
            (name, Value::Int(0)) => format!("zero_{name}"),
            (name, value) if value.is_empty() => format!("empty_{name}"),
            (name, _) => name,
        };
        let phrases = args.flat_map(|(param, value)| match value {
            Value::Dict(pairs) if param.element == Type::Suggested || !param.element.fields().is_empty() => pairs
                .iter()
                .filter_map(|(key, item)| {
                    Some(phrase(&key.as_text().filter(|key| key.contains(char::is_alphabetic))?, item))
                })
                .collect(),
            _ => Vec::from_iter(
                (!param.is_required && !param.is_usual && !param.is_variadic()).then(|| phrase(&param.name, value)),
            ),
        });
        distinct(phrases)
    };
    let theirs = Vec::from_iter(others.iter().map(|other| of(other)));
    let sharers = |phrase: &String| theirs.iter().filter(|options| options.contains(phrase)).count();
    let mut passed = of(group[0]);
    passed.retain(|phrase| {
        (others.is_empty() || sharers(phrase) < others.len()) && group.iter().all(|test| of(test).contains(phrase))
    });
    passed.sort_by_key(sharers);
    passed.truncate(if passed.iter().take(2).map(String::len).sum::<usize>() > 30 { 1 } else { 2 });
    (!passed.is_empty()).then(|| format!("with_{}", passed.join("_and_")))
}

/// What a set-up step says of itself, where the others lack that step.
pub(super) fn circumstance(catalog: &Catalog, test: &TestCase, others: &[&TestCase]) -> Option<String> {
    let of = |test: &TestCase| {
        let calls = test.selected.case.steps.iter().filter_map(Step::call);
        Vec::from_iter(calls.filter_map(|call| catalog.operations[call.op].circumstance.clone()))
    };
    let sharers = |words: &String| others.iter().filter(|other| of(other).contains(words)).count();
    of(test).into_iter().min_by_key(sharers).filter(|words| sharers(words) < others.len())
}

/// The last thing that the set-up does to an object.
pub(super) fn after(catalog: &Catalog, test: &TestCase) -> Option<String> {
    let steps = &test.selected.case.steps;
    if steps.iter().any(|step| matches!(step.action, Action::Advance(_))) {
        return Some("after_time_passes".to_owned());
    }
    let earlier = steps.iter().rev().skip(1).find_map(|step| {
        let (call, operation) = step.call().map(|call| (call, &catalog.operations[call.op]))?;
        let only_makes_something =
            call.receiver.is_none() && steps.iter().any(|later| later.action.locals().contains(&step.id));
        let is_named = matches!(operation.form, Form::Function(_) | Form::Method(_)) || operation.is_target;
        (is_named && operation.circumstance.is_none() && !only_makes_something).then_some(call)
    })?;
    if earlier.op == test.op {
        return Some(
            if test.selected.case.tests_setup { "but_accepts_a_valid_one" } else { "when_called_again" }.to_owned(),
        );
    }
    let verb = match &catalog.operations[earlier.op] {
        operation if operation.form == Form::SetItem => "setting_an_item".to_owned(),
        operation if operation.form == Form::DelItem => "deleting_an_item".to_owned(),
        operation => snake_case(operation.name.rsplit('.').next()?),
    };
    Some(format!("after_{verb}"))
}

/// What kind of thing the act is given.
pub(super) fn input(catalog: &Catalog, test: &TestCase) -> Option<String> {
    let case = &test.selected.case;
    let act = case.steps.last()?.call().filter(|act| !matches!(catalog.operations[act.op].form, Form::Template(_)))?;
    let made_by = |call: &Call| match &catalog.operations[call.op].form {
        Form::Construct(class) => Some(snake_case(class.name())),
        _ => None,
    };
    let kind = match &act.args.first()?.1 {
        Value::Call(call) => made_by(call),
        Value::Local(id) => made_by(case.step(*id)?.call()?),
        value => kind_of(value),
    };
    Some(format!("for_{}", kind?))
}

/// The last argument of the act, for a case that nothing better sets apart.
pub(super) fn arguments(catalog: &Catalog, test: &TestCase) -> Option<String> {
    let act = test.selected.case.steps.last()?.call()?;
    let (index, value) = act.args.last()?;
    let param = &catalog.operations[act.op].params[*index];
    match value {
        Value::List(items) if param.is_variadic() && items.len() > 1 => {
            Some(format!("with_{}_arguments", count(items.len())))
        }
        Value::Dict(_) if param.is_variadic() => Some("with_other_keywords".to_owned()),
        _ => Some(format!("with_{}_{}", kind_of(value)?, snake_case(&param.name))),
    }
}

/// The function that makes the act's receiver, where that is not its constructor.
pub(super) fn origin(catalog: &Catalog, test: &TestCase) -> Option<String> {
    let case = &test.selected.case;
    let Value::Local(id) = case.steps.last()?.call()?.receiver.as_deref()? else { return None };
    let Form::Function(maker) = &catalog.operations[case.step(*id)?.call()?.op].form else { return None };
    Some(format!("made_by_{}", snake_case(maker.name())))
}

/// A short argument that no other test of the operation passes, and that is not just a stock word.
pub(super) fn difference(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase]) -> Option<String> {
    let phrases = |test: &TestCase| -> Vec<String> {
        let (case, mut found, mut marks) = (&test.selected.case, Vec::new(), Vec::new());
        let slots = slots(catalog, case);
        for slot in slots.iter().rev().filter(|slot| matches!(slot.role, Role::Argument | Role::Element)) {
            let (value, name) = (slot.get(case), snake_case(slot.name(catalog)));
            let is_stock = match value {
                Value::Int(number) => [2, 3].contains(number) || slot.kind == Type::Suggested,
                _ => {
                    value.as_text().is_some_and(|text| words::for_name(&name).contains(&&*text))
                        || slot.is_in_row(catalog)
                }
            };
            let phrase = match value {
                Value::List(items) if items.len() > 1 => {
                    Some(format!("with_{}_{}", count(items.len()), if name.ends_with('s') { &name } else { "items" }))
                }
                Value::Str(text) if text.contains('\n') => Some(format!("with_multiline_{name}")),
                Value::Str(text) if !text.is_ascii() => Some(format!("with_non_ascii_{name}")),
                Value::Str(text) if text.trim() != text => Some(format!("with_padded_{name}")),
                _ if value.is_empty() => Some(format!("with_empty_{name}")),
                _ => slug(value).filter(|_| !is_stock).map(|value| format!("with_{name}_{value}")),
            };
            found.extend(phrase.filter(|_| !name.is_empty()));
            let text = value.as_text().filter(|_| !is_stock && !test.selected.detail.is_request).unwrap_or_default();
            // A whole sample has many marks, and the test is about none of them.
            let is_sample =
                catalog.samples.contains(&text) || slot.param(catalog).is_some_and(|param| param.hints.contains(value));
            let held = MARKS.iter().filter(|(mark, _)| !is_sample && text.contains(mark));
            marks.extend(held.map(|(_, word)| format!("with_{word}_in_{name}")));
        }
        [found, marks].concat()
    };
    let theirs: BTreeSet<String> = others.iter().flat_map(|other| phrases(other)).collect();
    let is_informative =
        |phrase: &String| !theirs.contains(phrase) && group.iter().all(|test| phrases(test).contains(phrase));
    phrases(group[0]).into_iter().find(is_informative).filter(|_| !others.is_empty())
}

/// The rows that the case stores and most of the others lack.
pub(super) fn rows(catalog: &Catalog, test: &TestCase, others: &[&TestCase]) -> Option<String> {
    let count = |test: &TestCase, op| {
        test.selected.case.steps.iter().filter_map(Step::call).filter(|call| call.op == op).count()
    };
    let stored = test.selected.case.steps.iter().rev().filter(|step| step.stores_row(catalog)).filter_map(Step::call);
    let mut own = stored.filter(|call| others.iter().any(|other| count(other, call.op) < count(test, call.op)));
    let op = own.next()?.op;
    let table = snake_case(&catalog.classes[catalog.operations[op].returns.classes().next()?].name);
    Some(format!("with_{}_{table}", if count(test, op) > 1 { "another" } else { "existing" }))
}

fn count(number: usize) -> &'static str {
    ["two", "three"].get(number - 2).unwrap_or(&"many")
}
