//! Names tests and their rows after what sets them apart.
//!
//! A name is the operation and the outcome, and then qualifiers until it is unique: the condition that the case meets,
//! the options that it passes, the step before the act, the error's words, the kind of input, a single argument.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use testcraft_domain::snake_case;

use super::{TestCase, TestModel};
use crate::case::{Action, Step, Value, variable};
use crate::catalog::{Catalog, Form, GoalId, GoalKind, Param, Type};
use crate::inputs::distinct;
use crate::observation::{Check, Test};
use crate::slots::{Role, slots};

const MAX_NAME_LENGTH: usize = 80;
const AGAIN: [&str; 6] = ["", "_again", "_a_third_way", "_a_fourth_way", "_a_fifth_way", "_a_sixth_way"];

/// Fills in the names of the model's tests and the ids of their rows.
pub(super) fn assign(model: &mut TestModel) {
    let TestModel { catalog, taken_names, cases, tests, .. } = model;
    let mut taken: BTreeSet<String> = taken_names.iter().cloned().collect();
    let groups: Vec<Vec<&TestCase>> =
        tests.iter().map(|test| test.rows.iter().map(|row| &cases[row.case]).collect()).collect();
    // Tables choose first, since they have the better claim to the plain name.
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|index| groups[*index].len() == 1);
    for index in order {
        let (group, test) = (&groups[index], &mut tests[index]);
        let is_other = |case: &&TestCase| case.op == group[0].op && group.iter().all(|member| member.key != case.key);
        let others: Vec<&TestCase> = groups.iter().flatten().copied().filter(is_other).collect();
        test.name = function_name(catalog, group, &others, &taken);
        taken.insert(test.name.clone());
        test.rows.iter_mut().zip(row_ids(catalog, group, &test.name)).for_each(|(row, id)| row.id = id);
    }
}

fn function_name(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase], taken: &BTreeSet<String>) -> String {
    let first = group[0];
    let operation = &catalog.operations[first.op];
    let mut subject = format!("test_{}", snake_case(&operation.name));
    let of_request = first.kind_of_request(catalog).map(|label| format!("{subject}_{label}"));
    if let Some(name) = of_request.filter(|name| !taken.contains(name)) {
        return name;
    }
    subject += match operation.form {
        Form::Setter(_) => "_setter",
        Form::Construct(_) => "_init",
        _ if matches!(first.selected.case.steps.last(), Some(Step { action: Action::Leave { .. }, .. })) => "_exit",
        _ => "",
    };
    let mut conditions = labels(catalog, group, others);
    // If the error has a message, a condition that the case merely passed would be mistaken for its cause.
    if first.selected.raised.as_ref().is_some_and(|raised| raised.message.is_some()) && !is_guarded(catalog, first) {
        conditions.clear();
    }
    let when = |rank: usize| conditions.get(rank).map(|label| format!("when_{label}"));
    let outcome = agreed(group.iter().map(|test| outcome(catalog, test, when(0).is_some())));
    let mut qualifiers = [
        when(0),
        given(catalog, first, others),
        circumstance(catalog, first, others),
        after(catalog, first),
        when(1),
        agreed(group.iter().map(|test| summary(test))),
        agreed(group.iter().map(|test| input(test))).filter(|kind| {
            !matches!(operation.form, Form::Template(_))
                && others.iter().any(|other| input(other).as_ref() != Some(kind))
        }),
        difference(catalog, group, others),
    ];
    let names_an_option =
        |option: &String| option.split('_').skip(1).any(|word| word != "and" && conditions[0].contains(word));
    let raises = first.selected.raised.is_some();
    if !raises && matches!(&qualifiers[..2], [Some(_), Some(option)] if !names_an_option(option)) {
        qualifiers.swap(0, 1);
    }
    let mut name = [subject].into_iter().chain(outcome).collect::<Vec<_>>().join("_");
    let has_peers = others.iter().any(|other| other.selected.raised.is_some() == raises);
    let mut needs_one = (has_peers && group.len() == 1) || (raises && when(0).is_some());
    for qualifier in qualifiers.into_iter().flatten() {
        let qualifier = if name.contains("_when_") { qualifier.replacen("when_", "and_", 1) } else { qualifier };
        if (needs_one || taken.contains(&name)) && name.len() + qualifier.len() < MAX_NAME_LENGTH {
            name = format!("{name}_{qualifier}");
            needs_one = false;
        }
    }
    let again =
        AGAIN.iter().map(|suffix| format!("{name}{suffix}")).chain((7..).map(|count| format!("{name}_way_{count}")));
    again.into_iter().find(|name| !taken.contains(name)).unwrap_or_default()
}

fn agreed(mut phrases: impl Iterator<Item = Option<String>>) -> Option<String> {
    let first = phrases.next()??;
    phrases.all(|phrase| phrase.as_ref() == Some(&first)).then_some(first)
}

fn row_ids(catalog: &Catalog, group: &[&TestCase], function: &str) -> Vec<Option<String>> {
    let mut taken = BTreeSet::new();
    let ids = group.iter().map(|test| {
        let others: Vec<&TestCase> = group.iter().copied().filter(|other| other.key != test.key).collect();
        let mut best = labels(catalog, &[test], &others).into_iter().take(3);
        best.find(|label| !function.contains(label) && taken.insert(label.clone()))
    });
    let ids: Vec<Option<String>> = ids.collect();
    if 2 * ids.iter().flatten().count() > ids.len() { ids } else { vec![None; ids.len()] }
}

/// The conditions that hold in all of `group` and set it apart from `others`, the most telling first.
fn labels(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase]) -> Vec<String> {
    let holds = |test: &TestCase, goal: GoalId| test.selected.detail.act_goals.binary_search(&goal).is_ok();
    let (first, operation) = (group[0], &catalog.operations[group[0].op]);
    let is_request = matches!(operation.form, Form::Template(_));
    let near = catalog.reachable_from(operation.function.as_slice(), !is_request);
    let name_of = |param: &Param| snake_case(&param.name);
    let params = Vec::from_iter(passed_params(catalog, first).map(name_of));
    // A condition on a default that the test leaves alone is not what the test is about.
    let omitted = Vec::from_iter(operation.params.iter().map(name_of).filter(|name| !params.contains(name)));
    let is_table_of_errors = group.len() > 1 && raise_line(first).is_some();
    let must_kill_on =
        |line: u32| first.selected.obligations.iter().any(|mutant| catalog.mutants[*mutant].line == line);
    let shared =
        first.selected.detail.act_goals.iter().copied().filter(|goal| group.iter().all(|test| holds(test, *goal)));
    let mut ranked: Vec<_> = shared
        .filter_map(|id| {
            let (goal, label) = (&catalog.goals[id], catalog.goals[id].label.as_ref()?);
            let sharers = others.iter().filter(|other| holds(other, id)).count();
            let guards_raise =
                goal.kind != GoalKind::Boundary && group.iter().all(|test| is_just_above_raise(test, goal.line));
            let is_informative =
                guards_raise || (2 * sharers < others.len() && near.contains(&goal.function) && !is_table_of_errors);
            let is_about_input = params.iter().any(|param| label.contains(param.as_str()));
            let is_edge = goal.kind == GoalKind::Boundary && must_kill_on(goal.line);
            let is_negative = label.contains("not_")
                || label.starts_with("no_")
                || (goal.fork == Some(goal.line) && goal.kind == GoalKind::Block);
            let is_idle_edge = goal.kind == GoalKind::Boundary && !is_edge;
            let is_in_callee = Some(goal.function) != operation.function;
            let rank = (!guards_raise, sharers, is_idle_edge, !is_about_input, is_in_callee, !is_edge, is_negative);
            let is_beside_the_point =
                !guards_raise && omitted.iter().any(|name| label.starts_with(&format!("{name}_")));
            let caught = label.strip_suffix("_occurs");
            let repeats_outcome =
                first.selected.raised.as_ref().is_some_and(|raised| caught == Some(&snake_case(&raised.class.path)));
            (is_informative && !is_beside_the_point && !repeats_outcome).then_some((rank, Reverse(id), label))
        })
        .collect();
    ranked.sort();
    distinct(ranked.into_iter().map(|(.., label)| label.clone()))
}

fn is_guarded(catalog: &Catalog, test: &TestCase) -> bool {
    let mut goals = test.selected.detail.act_goals.iter().map(|id| &catalog.goals[*id]);
    goals.any(|goal| goal.label.is_some() && is_just_above_raise(test, goal.line))
}

fn is_just_above_raise(test: &TestCase, line: u32) -> bool {
    raise_line(test).is_some_and(|raise| (raise.saturating_sub(2)..=raise).contains(&line))
}

fn raise_line(test: &TestCase) -> Option<u32> {
    test.selected.raised.as_ref()?.line
}

fn outcome(catalog: &Catalog, test: &TestCase, has_condition: bool) -> Option<String> {
    if let Some(raised) = &test.selected.raised {
        let class = snake_case(raised.class.name());
        return Some(if has_condition { "raises".to_owned() } else { format!("raises_{class}") });
    }
    let check = test.checks.iter().find(|check| check.changed)?;
    let is_result = test.selected.case.steps.last().is_some_and(|act| check.root == variable(act.id));
    match (&check.test, check.attributes().next().map(snake_case)) {
        _ if test.selected.detail.warning.is_some() => Some("warns".to_owned()),
        _ if check.is_of_output() => Some("prints".to_owned()),
        _ if check.root == catalog.language.clock => Some("waits".to_owned()),
        _ if check.root == catalog.language.temp_folder => Some("writes".to_owned()),
        (Test::ByMethod(..), Some(name)) => Some(format!("calls_{name}")),
        (Test::Equals(Value::Int(code)), Some(name)) if name == "status_code" => Some(format!("gives_{code}")),
        (Test::Equals(Value::Int(1..)), Some(name)) if name == "exit_code" => Some("fails".to_owned()),
        (_, Some(name)) if !is_result => Some(format!("changes_{name}")),
        (Test::Is(Value::None), None) if is_result => Some("returns_none".to_owned()),
        (Test::Is(Value::Bool(truth)), None) if is_result => Some(format!("is_{truth}")),
        _ => None,
    }
}

/// The parameters that the test's steps pass. The act's come first.
fn passed_params<'a>(catalog: &'a Catalog, test: &'a TestCase) -> impl Iterator<Item = &'a Param> {
    let calls = test.selected.case.steps.iter().rev().filter_map(Step::call);
    calls.flat_map(|call| call.args.iter().map(|(index, _)| &catalog.operations[call.op].params[*index]))
}

/// The optional arguments that this test passes and some of the others do not. The act's come first.
fn given(catalog: &Catalog, test: &TestCase, others: &[&TestCase]) -> Option<String> {
    let options = |test: &TestCase| {
        let calls = test.selected.case.steps.iter().rev().filter_map(Step::call);
        let args = calls.flat_map(|call| {
            call.args.iter().map(|(index, value)| (&catalog.operations[call.op].params[*index], value))
        });
        let names = args.flat_map(|(param, value)| match value {
            Value::Dict(pairs) if param.element == Type::Suggested => {
                pairs.iter().filter_map(|(key, _)| key.as_text()).collect()
            }
            _ => Vec::from_iter(
                (!param.is_required && !param.is_usual && !param.is_variadic()).then(|| param.name.clone()),
            ),
        });
        Vec::from_iter(names.map(|name| snake_case(&name)))
    };
    let mut passed = options(test);
    passed.retain(|name| others.is_empty() || !others.iter().all(|other| options(other).contains(name)));
    passed.dedup();
    passed.sort_by_key(|name| others.iter().filter(|other| options(other).contains(name)).count());
    passed.truncate(if passed.iter().take(2).map(String::len).sum::<usize>() > 24 { 1 } else { 2 });
    (!passed.is_empty()).then(|| format!("with_{}", passed.join("_and_")))
}

/// What a set-up step says of itself, where the others lack that step.
fn circumstance(catalog: &Catalog, test: &TestCase, others: &[&TestCase]) -> Option<String> {
    let of = |test: &TestCase| {
        let calls = test.selected.case.steps.iter().filter_map(Step::call);
        Vec::from_iter(calls.filter_map(|call| catalog.operations[call.op].circumstance.clone()))
    };
    let sharers = |words: &String| others.iter().filter(|other| of(other).contains(words)).count();
    of(test).into_iter().min_by_key(sharers).filter(|words| sharers(words) < others.len())
}

fn after(catalog: &Catalog, test: &TestCase) -> Option<String> {
    if test.selected.case.steps.iter().any(|step| matches!(step.action, Action::Advance(_))) {
        return Some("after_time_passes".to_owned());
    }
    let steps = &test.selected.case.steps;
    let earlier = steps.iter().rev().skip(1).find_map(|step| {
        let call = step.call()?;
        let only_makes_something =
            call.receiver.is_none() && steps.iter().any(|later| later.action.locals().contains(&step.id));
        (catalog.operations[call.op].is_target && !only_makes_something).then_some(call)
    })?;
    Some(format!("after_{}", snake_case(catalog.operations[earlier.op].name.rsplit('.').next()?)))
}

/// The first words of the error, or the part of the result that the test looks at.
fn summary(test: &TestCase) -> Option<String> {
    if let Some(raised) = &test.selected.raised {
        let unquoted = Vec::from_iter(raised.message.as_deref()?.split(['\'', '"']).step_by(2)).join(" ");
        let clauses = Vec::from_iter(unquoted.split([':', '(']).map(snake_case));
        // One word is only a heading, as in "lines: 3 is not iterable".
        let message = clauses.iter().find(|clause| clause.contains('_')).or(clauses.first())?;
        let words: Vec<&str> = message.split('_').filter(|word| word.is_ascii() && !word.is_empty()).take(4).collect();
        return (!words.is_empty()).then(|| format!("saying_{}", words.join("_")));
    }
    let is_telling =
        |check: &&&Check| check.changed && !check.is_essential && !matches!(check.test, Test::ByMethod(..));
    Some(format!("sets_{}", snake_case(test.checks.iter().rfind(is_telling)?.attributes().next()?)))
}

/// What kind of thing the act is given.
fn input(test: &TestCase) -> Option<String> {
    let kind = match &test.selected.case.steps.last()?.call()?.args.first()?.1 {
        Value::None => "none".to_owned(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(0) => "zero".to_owned(),
        Value::Int(number) => if *number < 0 { "negative_int" } else { "int" }.to_owned(),
        Value::Float(_) => "float".to_owned(),
        Value::Str(text) => if text.is_empty() { "empty_string" } else { "string" }.to_owned(),
        Value::Bytes(_) => "bytes".to_owned(),
        Value::List(items) => if items.is_empty() { "empty_list" } else { "list" }.to_owned(),
        Value::Tuple(_) => "tuple".to_owned(),
        Value::Set(_) => "set".to_owned(),
        Value::Dict(pairs) => if pairs.is_empty() { "empty_dict" } else { "dict" }.to_owned(),
        Value::Name(symbol) => snake_case(symbol.name()),
        Value::Make(make) => snake_case(&make.callee.path),
        Value::Temp { content, .. } => if content.is_some() { "existing_file" } else { "new_path" }.to_owned(),
        _ => return None,
    };
    Some(format!("for_{kind}"))
}

/// A short argument that no other test of the operation passes.
fn difference(catalog: &Catalog, group: &[&TestCase], others: &[&TestCase]) -> Option<String> {
    let phrases = |test: &TestCase| -> Vec<String> {
        let (case, mut found) = (&test.selected.case, Vec::new());
        for slot in slots(catalog, case).iter().rev().filter(|slot| slot.role != Role::Key) {
            let value = match slot.get(case) {
                Value::Int(number) => number.to_string().replace('-', "minus_"),
                Value::Bool(truth) => truth.to_string(),
                Value::None => "none".to_owned(),
                Value::Str(text) if text.is_empty() => "empty".to_owned(),
                Value::Str(text) if text.len() < 12 && text.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    snake_case(text)
                }
                Value::Name(symbol) => snake_case(symbol.name()),
                _ => continue,
            };
            let name = snake_case(slot.name(catalog));
            found.extend((!name.is_empty() && slot.role != Role::Component).then(|| format!("with_{name}_{value}")));
        }
        found
    };
    let theirs: BTreeSet<String> = others.iter().flat_map(|other| phrases(other)).collect();
    let is_informative =
        |phrase: &String| !theirs.contains(phrase) && group.iter().all(|test| phrases(test).contains(phrase));
    phrases(group[0]).into_iter().find(is_informative).filter(|_| !others.is_empty())
}
