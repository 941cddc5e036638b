//! Chooses, of all that could be asserted, what a test says.

use std::collections::BTreeSet;

use super::expr::{Bracket, Expr, builtin, keyword, symbol, text};
use super::lower::literal;
use crate::case::Value;
use crate::observation::{Access, Arguments, Check, Test};
use crate::search::SelectedCase;

const MAX_ESSENTIALS: usize = 4;

/// The result, what changed, and whatever else it takes to kill the test's mutants.
pub(super) fn choose<'a>(keeper: &'a SelectedCase, result: Option<&str>, is_void: bool) -> Vec<&'a Check> {
    let checks = &keeper.detail.checks;
    let is_result = |index: &usize| Some(checks[*index].root.as_str()) == result;
    let is_usable = |index: &usize| !(is_void && is_result(index) && checks[*index].test == Test::Is(Value::None));
    let mut ranked: Vec<usize> = (0..checks.len()).filter(is_usable).collect();
    ranked.sort_by_key(|index| (!is_result(index), !checks[*index].changed, awkwardness(&checks[*index])));
    let mut chosen: BTreeSet<usize> =
        ranked.iter().copied().filter(|i| is_result(i) && is_whole(&checks[*i])).take(1).collect();
    let is_essential = |index: &usize| checks[*index].is_essential && checks[*index].changed;
    chosen.extend(ranked.iter().copied().filter(is_essential).take(MAX_ESSENTIALS));
    let mut duties: Vec<&Vec<usize>> = (keeper.detail.kills.iter())
        .filter(|kill| keeper.duties.contains(&kill.mutant) && !kill.checks.is_empty())
        .map(|kill| &kill.checks)
        .collect();
    loop {
        duties.retain(|killers| !killers.iter().any(|index| chosen.contains(index)));
        let killed = |index: &usize| duties.iter().filter(|killers| killers.contains(index)).count();
        let Some(best) = ranked.iter().copied().rev().max_by_key(killed).filter(|best| killed(best) > 0) else { break };
        chosen.insert(best);
    }
    if keeper.raised.is_none() {
        let is_telling = |index: &usize| checks[*index].changed && !is_dull(&checks[*index]);
        let has_content = chosen.iter().any(|i| is_result(i) && !matches!(checks[*i].test, Test::Instance(_)));
        let of_result: Vec<usize> =
            ranked.iter().copied().filter(is_result).filter(is_telling).take(if has_content { 0 } else { 2 }).collect();
        let has_change = chosen.iter().any(|index| !is_result(index) && checks[*index].changed);
        chosen.extend(of_result);
        chosen.extend(ranked.iter().copied().filter(|index| !has_change && !is_result(index)).find(is_telling));
        let kills = |index: &usize| keeper.detail.kills.iter().any(|kill| kill.checks.contains(index));
        if !chosen.iter().any(kills) {
            chosen.extend(ranked.iter().copied().chain(0..checks.len()).find(kills));
        }
    }
    chosen.into_iter().map(|index| &checks[index]).collect()
}

pub(super) fn is_whole_message(check: &Check) -> bool {
    check.root == "error" && check.path == [Access::Str]
}

fn is_whole(check: &Check) -> bool {
    check.path.is_empty()
        && matches!(
            check.test,
            Test::Equals(_) | Test::Approx(_) | Test::Is(_) | Test::Nan | Test::Same(_) | Test::ByFunction(..)
        )
}

fn is_dull(check: &Check) -> bool {
    match &check.test {
        Test::Is(value) => matches!(value, Value::None | Value::Bool(false)),
        Test::Equals(Value::Int(0)) => check.path.last() == Some(&Access::Len),
        Test::Equals(value) => {
            matches!(value, Value::List(_) | Value::Dict(_) | Value::Set(_)) && value.children().is_empty()
        }
        _ => false,
    }
}

fn awkwardness(check: &Check) -> usize {
    let of_test = match &check.test {
        Test::Instance(_) => 7,
        Test::StartsWith(_) | Test::EndsWith(_) => 4,
        Test::Equals(value) => value.descendants().len() / 8,
        _ => 1,
    };
    let of_access = |access: &Access| match access {
        Access::List | Access::Dict | Access::ReadText | Access::Child(_) | Access::Method(..) => 1,
        Access::Attribute(_) | Access::Item(_) | Access::Str => 2,
        Access::Len | Access::Through(..) => 3,
    };
    of_test + 3 * usize::from(is_dull(check)) + check.path.iter().map(of_access).sum::<usize>()
}

/// For a check of the calls to a method deep inside a fake: its name, and how much of the path leads to it.
pub(super) fn deep_mock(check: &Check) -> Option<(&str, usize)> {
    let is_record = |access: &Access| matches!(access, Access::Attribute(name) if name.starts_with("call_"));
    let whole = matches!(check.test, Test::ByMethod(..)).then_some(check.path.len());
    let length = check.path.iter().position(is_record).or(whole)?;
    match &check.path[..length] {
        [Access::Attribute(first), .., Access::Attribute(method)] if first == "return_value" => Some((method, length)),
        _ => None,
    }
}

pub(super) fn subject(root: Expr, path: &[Access]) -> Expr {
    path.iter().fold(root, |subject, access| match access {
        Access::Attribute(name) => subject.attribute(name),
        Access::Item(key) => subject.index(literal(key)),
        Access::Len => builtin("len", subject),
        Access::List => builtin("list", subject),
        Access::Dict => builtin("dict", subject),
        Access::Str => builtin("str", subject),
        Access::ReadText => subject.attribute("read_text").call(vec![keyword("encoding", Expr::Str("utf-8".into()))]),
        Access::Child(name) => subject.binary("/", Expr::Str(name.clone())).parenthesised(),
        Access::Method(name, args) => subject.attribute(name).call(args.iter().map(literal).collect()),
        Access::Through(function, args) => {
            let subject = match subject {
                Expr::Group(Bracket::Parentheses, mut inner) => inner.remove(0),
                bare => bare,
            };
            Expr::Symbol(function.clone()).call([subject].into_iter().chain(args.iter().map(literal)).collect())
        }
    })
}

/// What follows `assert`.
pub(super) fn condition(check: &Check, subject: Expr) -> Expr {
    let attribute =
        check.path.iter().rev().find_map(|access| if let Access::Attribute(name) = access { Some(name) } else { None });
    let stream = check.root.starts_with("std").then_some(&check.root);
    let column = attribute.or(stream).map_or("expected".to_owned(), |name| format!("expected_{name}"));
    let expected = |value: &Value| {
        if value.is_plain() && !builds_own_class(value) { literal(value).cell(&column) } else { literal(value) }
    };
    let listed = |given: &Arguments| {
        let keywords = given.keywords.iter().map(|(name, value)| keyword(name, expected(value)));
        given.args.iter().map(expected).chain(keywords).collect::<Vec<_>>()
    };
    match &check.test {
        Test::ByMethod(name, given) => subject.attribute(name).call(listed(given)),
        Test::ByFunction(function, given) => {
            Expr::Symbol(function.clone()).call([vec![subject], listed(given)].concat())
        }
        Test::Equals(value) => subject.binary("==", expected(value)),
        Test::Approx(value) => subject.binary("==", text("pytest.approx").call(vec![expected(&rounded(value))])),
        Test::Is(value) => subject.binary("is", expected(value)),
        Test::Same(other) => subject.binary("is", Expr::Var(other.clone())),
        Test::Instance(class) => symbol("builtins", "isinstance").call(vec![subject, Expr::Symbol(class.clone())]),
        Test::StartsWith(start) => subject.attribute("startswith").call(vec![expected(start)]),
        Test::EndsWith(end) => subject.attribute("endswith").call(vec![expected(end)]),
        Test::Contains(part) => expected(part).binary("in", subject),
        Test::Nan => symbol("math", "isnan").call(vec![subject]),
    }
}

/// In a table it would run the project's code while the tests are being collected.
fn builds_own_class(value: &Value) -> bool {
    const STANDARD: [&str; 7] = ["builtins", "collections", "datetime", "decimal", "fractions", "pathlib", "uuid"];
    value
        .descendants()
        .iter()
        .any(|part| matches!(part, Value::Make(make) if !STANDARD.contains(&make.callee.module.as_str())))
}

/// To the digits that `pytest.approx` looks at, and one more.
fn rounded(value: &Value) -> Value {
    let mut value = value.clone();
    match &mut value {
        Value::Float(number) => number.0 = format!("{:.7e}", number.0).parse().unwrap_or(number.0),
        Value::Dict(pairs) => pairs.iter_mut().for_each(|(_, item)| *item = rounded(item)),
        other => other.children_mut().into_iter().for_each(|item| *item = rounded(item)),
    }
    value
}
