//! Names for tests and their rows, which say what they are.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::snake_case;

use super::body::Body;
use super::function::Group;

use crate::case::{Action, Call, Step, Value};
use crate::catalog::{Catalog, Form, GoalId, GoalKind};
use crate::observation::{Access, Test};
use crate::slots::{Role, slots};

const LONGEST_NAME: usize = 80;
const AGAIN: [&str; 6] = ["", "_again", "_a_third_way", "_a_fourth_way", "_a_fifth_way", "_a_sixth_way"];

pub(super) struct TestName {
    pub(super) function: String,
    /// The id of each row, where there is something to say.
    pub(super) rows: Vec<Option<String>>,
}

pub(super) fn of_tests(catalog: &Catalog, groups: &[Group], taken: &[String]) -> Vec<TestName> {
    let mut taken: BTreeSet<String> = taken.iter().cloned().collect();
    // Tables choose first, since they have the better claim to the plain name.
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|index| groups[*index].len() == 1);
    let mut names = BTreeMap::new();
    for index in order {
        let group = &groups[index];
        let others: Vec<&Body> = groups
            .iter()
            .flatten()
            .copied()
            .filter(|b| b.op == group[0].op && group.iter().all(|own| own.key != b.key))
            .collect();
        let function = function_name(catalog, group, &others, &taken);
        taken.insert(function.clone());
        names.insert(index, TestName { rows: row_ids(catalog, group, &function), function });
    }
    names.into_values().collect()
}

fn function_name(catalog: &Catalog, group: &Group, others: &[&Body], taken: &BTreeSet<String>) -> String {
    let first = group[0];
    let operation = &catalog.operations[first.op];
    let mut subject = snake_case(&operation.name);
    subject += match operation.form {
        Form::Setter(_) => "_setter",
        Form::Construct(_) => "_init",
        _ if matches!(first.keeper.case.steps.last(), Some(Step { action: Action::Leave { .. }, .. })) => "_exit",
        _ => "",
    };
    let mut conditions = labels(catalog, group, others);
    // Of an error with words of its own, a condition that was merely passed on the way would read as the cause.
    if first.keeper.raised.as_ref().is_some_and(|raised| raised.message.is_some()) && !is_guarded(catalog, first) {
        conditions.clear();
    }
    let when = |rank: usize| conditions.get(rank).map(|label| format!("when_{label}"));
    let outcome = agreed(group.iter().map(|body| outcome(body, when(0).is_some())));
    let mut qualifiers = [
        when(0),
        given(catalog, first, others),
        after(catalog, first),
        when(1),
        agreed(group.iter().map(|body| gist(body))),
        agreed(group.iter().map(|body| input(body))).filter(|kind| {
            !matches!(operation.form, Form::Template(_))
                && others.iter().any(|other| input(other).as_ref() != Some(kind))
        }),
        difference(catalog, group, others),
    ];
    let names_an_option =
        |option: &String| option.split('_').skip(1).any(|word| word != "and" && conditions[0].contains(word));
    if first.keeper.raised.is_none()
        && qualifiers[0].is_some()
        && qualifiers[1].as_ref().is_some_and(|option| !names_an_option(option))
    {
        qualifiers.swap(0, 1);
    }
    let mut name = ["test".to_owned(), subject].into_iter().chain(outcome).collect::<Vec<_>>().join("_");
    let has_peers = others.iter().any(|other| other.keeper.raised.is_some() == first.keeper.raised.is_some());
    let mut needs_one = (has_peers && group.len() == 1) || (first.keeper.raised.is_some() && when(0).is_some());
    for qualifier in qualifiers.into_iter().flatten() {
        let qualifier = if name.contains("_when_") { qualifier.replacen("when_", "and_", 1) } else { qualifier };
        if (needs_one || taken.contains(&name)) && name.len() + qualifier.len() < LONGEST_NAME {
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

fn row_ids(catalog: &Catalog, group: &Group, function: &str) -> Vec<Option<String>> {
    let mut taken = BTreeSet::new();
    let ids = group.iter().map(|body| {
        let others: Vec<&Body> = group.iter().copied().filter(|other| other.key != body.key).collect();
        labels(catalog, &[body], &others)
            .into_iter()
            .take(3)
            .find(|label| !function.contains(label) && taken.insert(label.clone()))
    });
    let ids: Vec<Option<String>> = ids.collect();
    if 2 * ids.iter().flatten().count() > ids.len() { ids } else { vec![None; ids.len()] }
}

/// The conditions that hold in all of `group` and set it apart from `others`, the most telling first.
fn labels(catalog: &Catalog, group: &[&Body], others: &[&Body]) -> Vec<String> {
    let holds = |body: &Body, goal: GoalId| body.keeper.detail.act_goals.binary_search(&goal).is_ok();
    let first = group[0];
    let own = catalog.operations[first.op].function;
    let raise_line = first.keeper.raised.as_ref().and_then(|raised| raised.line);
    let is_request = matches!(catalog.operations[first.op].form, Form::Template(_));
    let near = catalog.reachable_from(own.as_slice(), !is_request);
    let passed =
        calls(first).flat_map(|call| call.args.iter().map(|(index, _)| &catalog.operations[call.op].params[*index]));
    let params: Vec<String> = passed.map(|param| snake_case(&param.name)).collect();
    // A condition on a default that the test leaves alone is not what the test is about.
    let omitted = catalog.operations[first.op]
        .params
        .iter()
        .map(|param| snake_case(&param.name))
        .filter(|name| !params.contains(name));
    let omitted: Vec<String> = omitted.collect();
    let is_table_of_errors = group.len() > 1 && raise_line.is_some();
    let is_duty = |line: u32| first.keeper.duties.iter().any(|mutant| catalog.mutants[*mutant].line == line);
    let shared =
        first.keeper.detail.act_goals.iter().copied().filter(|goal| group.iter().all(|body| holds(body, *goal)));
    let mut ranked: Vec<_> = shared
        .filter_map(|id| {
            let (goal, label) = (&catalog.goals[id], catalog.goals[id].label.as_ref()?);
            let sharers = others.iter().filter(|other| holds(other, id)).count();
            let guards_raise =
                goal.kind != GoalKind::Boundary && group.iter().all(|body| is_just_above_raise(body, goal.line));
            let is_telling =
                guards_raise || (2 * sharers < others.len() && near.contains(&goal.function) && !is_table_of_errors);
            let is_about_input = params.iter().any(|param| label.contains(param.as_str()));
            let is_edge = goal.kind == GoalKind::Boundary && is_duty(goal.line);
            let is_negative = label.contains("not_")
                || label.starts_with("no_")
                || (goal.fork == Some(goal.line) && goal.kind == GoalKind::Block);
            let is_idle_edge = goal.kind == GoalKind::Boundary && !is_edge;
            let rank = (
                !guards_raise,
                sharers,
                is_idle_edge,
                !is_about_input,
                Some(goal.function) != own,
                !is_edge,
                is_negative,
                usize::MAX - id,
            );
            let is_beside_the_point =
                !guards_raise && omitted.iter().any(|name| label.starts_with(&format!("{name}_")));
            let caught = label.strip_suffix("_occurs");
            let repeats_outcome =
                first.keeper.raised.as_ref().is_some_and(|raised| caught == Some(&snake_case(&raised.class.path)));
            (is_telling && !is_beside_the_point && !repeats_outcome).then_some((rank, label.clone()))
        })
        .collect();
    ranked.sort();
    let mut seen = BTreeSet::new();
    ranked.into_iter().map(|(_, label)| label).filter(|label| seen.insert(label.clone())).collect()
}

fn is_guarded(catalog: &Catalog, body: &Body) -> bool {
    let mut goals = body.keeper.detail.act_goals.iter().map(|id| &catalog.goals[*id]);
    goals.any(|goal| goal.label.is_some() && is_just_above_raise(body, goal.line))
}

fn is_just_above_raise(body: &Body, line: u32) -> bool {
    body.keeper
        .raised
        .as_ref()
        .and_then(|raised| raised.line)
        .is_some_and(|raise| (raise.saturating_sub(2)..=raise).contains(&line))
}

fn outcome(body: &Body, has_condition: bool) -> Option<String> {
    if let Some(raised) = &body.keeper.raised {
        let class = snake_case(raised.class.path.rsplit('.').next().unwrap_or_default());
        return Some(if has_condition { "raises".to_owned() } else { format!("raises_{class}") });
    }
    let check = body.checks.iter().find(|check| check.changed)?;
    let attribute = check
        .path
        .iter()
        .find_map(|access| if let Access::Attribute(name) = access { Some(snake_case(name)) } else { None });
    let is_result = body.keeper.case.steps.last().is_some_and(|act| check.root == super::lower::variable(act.id));
    match (&check.test, attribute) {
        _ if body.keeper.detail.warning.is_some() => Some("warns".to_owned()),
        _ if check.root.starts_with("std") => Some("prints".to_owned()),
        _ if check.root == "clock" => Some("waits".to_owned()),
        _ if check.root == "tmp_path" => Some("writes".to_owned()),
        (Test::ByMethod(..), Some(name)) => Some(format!("calls_{name}")),
        (Test::Equals(Value::Int(code)), Some(name)) if name == "status_code" => Some(format!("gives_{code}")),
        (Test::Equals(Value::Int(1..)), Some(name)) if name == "exit_code" => Some("fails".to_owned()),
        (_, Some(name)) if !is_result => Some(format!("changes_{name}")),
        (Test::Is(Value::None), None) if is_result => Some("returns_none".to_owned()),
        (Test::Is(Value::Bool(truth)), None) if is_result => Some(format!("is_{truth}")),
        _ => None,
    }
}

fn calls<'a>(body: &'a Body) -> impl DoubleEndedIterator<Item = &'a Call> {
    body.keeper
        .case
        .steps
        .iter()
        .filter_map(|step| if let Action::Call(call) = &step.action { Some(call) } else { None })
}

/// The optional arguments that the test passes, the act's first, and not all of the others do.
fn given(catalog: &Catalog, body: &Body, others: &[&Body]) -> Option<String> {
    let options = |body: &Body| -> Vec<String> {
        let params = calls(body)
            .rev()
            .flat_map(|call| call.args.iter().map(|(index, _)| &catalog.operations[call.op].params[*index]));
        params
            .filter(|param| !param.is_required && !param.is_usual && !param.is_variadic())
            .map(|param| snake_case(&param.name))
            .collect()
    };
    let mut own = options(body);
    own.retain(|name| others.is_empty() || !others.iter().all(|other| options(other).contains(name)));
    own.dedup();
    own.sort_by_key(|name| others.iter().filter(|other| options(other).contains(name)).count());
    own.truncate(if own.iter().take(2).map(String::len).sum::<usize>() > 24 { 1 } else { 2 });
    (!own.is_empty()).then(|| format!("with_{}", own.join("_and_")))
}

fn after(catalog: &Catalog, body: &Body) -> Option<String> {
    if body.keeper.case.steps.iter().any(|step| matches!(step.action, Action::Advance(_))) {
        return Some("after_time_passes".to_owned());
    }
    let steps = &body.keeper.case.steps;
    let earlier = steps.iter().rev().skip(1).find_map(|step| {
        let Action::Call(call) = &step.action else { return None };
        let only_makes_something =
            call.receiver.is_none() && steps.iter().any(|later| later.action.locals().contains(&step.id));
        (catalog.operations[call.op].is_target && !only_makes_something).then_some(call)
    })?;
    Some(format!("after_{}", snake_case(catalog.operations[earlier.op].name.rsplit('.').next()?)))
}

/// The first words of the error, or the part of the result that the test looks at.
fn gist(body: &Body) -> Option<String> {
    if let Some(raised) = &body.keeper.raised {
        let unquoted = Vec::from_iter(raised.message.as_deref()?.split(['\'', '"']).step_by(2)).join(" ");
        let clauses = Vec::from_iter(unquoted.split([':', '(']).map(snake_case));
        // One word is only a heading, as in "lines: 3 is not iterable".
        let message = clauses.iter().find(|clause| clause.contains('_')).or(clauses.first())?;
        let words: Vec<&str> = message.split('_').filter(|word| word.is_ascii() && !word.is_empty()).take(4).collect();
        return (!words.is_empty()).then(|| format!("saying_{}", words.join("_")));
    }
    let attribute = |access: &Access| if let Access::Attribute(name) = access { Some(snake_case(name)) } else { None };
    let last = body
        .checks
        .iter()
        .rfind(|check| check.changed && !check.is_essential && !matches!(check.test, Test::ByMethod(..)))?;
    Some(format!("sets_{}", last.path.iter().find_map(attribute)?))
}

/// What kind of thing the act is given.
fn input(body: &Body) -> Option<String> {
    let Action::Call(act) = &body.keeper.case.steps.last()?.action else { return None };
    let kind = match &act.args.first()?.1 {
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
        Value::Name(symbol) => snake_case(symbol.path.rsplit('.').next()?),
        Value::Make(make) => snake_case(&make.callee.path),
        Value::Temp { content, .. } => if content.is_some() { "existing_file" } else { "new_path" }.to_owned(),
        _ => return None,
    };
    Some(format!("for_{kind}"))
}

/// A short argument that no other test of the operation passes.
fn difference(catalog: &Catalog, group: &Group, others: &[&Body]) -> Option<String> {
    let phrases = |body: &Body| -> Vec<String> {
        let (case, mut found) = (&body.keeper.case, Vec::new());
        for slot in slots(catalog, case).iter().rev().filter(|slot| slot.role != Role::Key) {
            let value = match slot.get(case) {
                Value::Int(number) => number.to_string().replace('-', "minus_"),
                Value::Bool(truth) => truth.to_string(),
                Value::None => "none".to_owned(),
                Value::Str(text) if text.is_empty() => "empty".to_owned(),
                Value::Str(text) if text.len() < 12 && text.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    snake_case(text)
                }
                Value::Name(symbol) => snake_case(symbol.path.rsplit('.').next().unwrap_or_default()),
                _ => continue,
            };
            let name = snake_case(slot.name(catalog));
            found.extend((!name.is_empty() && slot.role != Role::Ingredient).then(|| format!("with_{name}_{value}")));
        }
        found
    };
    let theirs: BTreeSet<String> = others.iter().flat_map(|other| phrases(other)).collect();
    let is_telling =
        |phrase: &String| !theirs.contains(phrase) && group.iter().all(|body| phrases(body).contains(phrase));
    phrases(group[0]).into_iter().find(is_telling).filter(|_| !others.is_empty())
}
