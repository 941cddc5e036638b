//! Chooses what a test asserts, out of all the checks that held.
//!
//! A test asserts its whole result if it can, and the checks that a reader expects. A greedy set cover then adds checks
//! until every mutant that the case must kill is noticed. Last, a test that raises nothing gets one visible change.

use std::collections::BTreeSet;

use super::SelectedCase;
use crate::case::{Step, Value, variable};
use crate::catalog::{Form, Operation};
use crate::observation::{Access, Check, Test};

const MAX_ESSENTIALS: usize = 4;
const MAX_EFFECTS: usize = 3;

pub(super) fn choose<'a>(selected: &'a SelectedCase, operation: &Operation) -> Vec<&'a Check> {
    let result = selected.case.steps.last().map(|act| variable(act.id));
    let is_void = operation.is_void && !matches!(operation.form, Form::Construct(_));
    let checks = &selected.detail.checks;
    let is_result = |index: &usize| Some(&checks[*index].root) == result.as_ref();
    let is_usable = |index: &usize| match &checks[*index] {
        Check { test: Test::Is(Value::None), .. } => !(is_void && is_result(index)),
        // A constructor gives its own class whatever its code does.
        Check { test: Test::Instance(class), path, .. } if path.is_empty() => {
            operation.form != Form::Construct(class.clone())
        }
        _ => true,
    };
    let mut ranked: Vec<usize> = (0..checks.len()).filter(is_usable).collect();
    ranked.sort_by_key(|index| (!is_result(index), !checks[*index].changed, reading_cost(&checks[*index])));
    let mut chosen: BTreeSet<usize> =
        ranked.iter().copied().filter(|i| is_result(i) && is_whole(&checks[*i])).take(1).collect();
    let is_essential = |index: &usize| checks[*index].is_essential && checks[*index].changed;
    chosen.extend(ranked.iter().copied().filter(is_essential).take(MAX_ESSENTIALS));
    let mut obligations: Vec<&Vec<usize>> = (selected.detail.kills.iter())
        .filter(|kill| selected.obligations.contains(&kill.mutant) && !kill.checks.is_empty())
        .map(|kill| &kill.checks)
        .collect();
    loop {
        obligations.retain(|killers| !killers.iter().any(|index| chosen.contains(index)));
        let killed = |index: &usize| obligations.iter().filter(|killers| killers.contains(index)).count();
        let Some(best) = ranked.iter().copied().rev().max_by_key(killed).filter(|best| killed(best) > 0) else { break };
        chosen.insert(best);
    }
    if selected.raised.is_none() {
        let is_informative = |index: &usize| checks[*index].changed && !checks[*index].is_trivial();
        let has_content = chosen.iter().any(|i| is_result(i) && !matches!(checks[*i].test, Test::Instance(_)));
        let has_change = chosen.iter().any(|index| !is_result(index) && checks[*index].changed);
        chosen.extend(
            ranked.iter().copied().filter(|index| !has_content && is_result(index)).filter(is_informative).take(2),
        );
        let kills = |index: &usize| selected.detail.kills.iter().any(|kill| kill.checks.contains(index));
        // Beside a result, a change deep inside another object is a by-product.
        let is_effect = |index: &usize| {
            let check = &checks[*index];
            let is_meant = check.meaning.is_some() || check.reload.is_some() || check.is_of_output();
            !has_content || is_meant || (check.attributes().count() <= 1 && kills(index))
        };
        let mut changes = ranked.iter().copied().filter(|index| !has_change && !is_result(index) && is_effect(index));
        chosen.extend(changes.find(is_informative));
        // A request is too slow to meet every mutant, so what it stored is asserted although no kill may need that.
        let effects = ranked.iter().copied().filter(|index| selected.detail.is_request && !is_result(index));
        let effects = Vec::from_iter(effects.filter(|index| !chosen.contains(index)).filter(is_informative));
        chosen.extend(effects.into_iter().take(MAX_EFFECTS));
        if !chosen.iter().any(kills) {
            chosen.extend(ranked.iter().copied().chain(0..checks.len()).find(kills));
        }
    }
    let chosen = Vec::from_iter(chosen.into_iter().map(|index| &checks[index]));
    // That a new object's fields are unset says nothing of what it does.
    let is_blank = |step: &Step| step.call().is_some_and(|call| call.args.is_empty());
    let is_construction = matches!(operation.form, Form::Construct(_)) && selected.case.steps.iter().all(is_blank);
    if is_construction && selected.raised.is_none() && chosen.iter().all(|check| check.test == Test::Is(Value::None)) {
        return Vec::new();
    }
    chosen.iter().copied().filter(|check| !follows_from_others(check, &chosen)).collect()
}

/// After `result is options`, what holds for `options` need not be said of `result`.
fn follows_from_others(check: &Check, chosen: &[&Check]) -> bool {
    let same_as = chosen.iter().find_map(|other| match &other.test {
        Test::Same(variable) if other.root == check.root && other.path.is_empty() => Some(variable),
        _ => None,
    });
    let is_said =
        |other: &&Check| Some(&other.root) == same_as && (&other.path, &other.test) == (&check.path, &check.test);
    chosen.iter().any(is_said)
}

fn is_whole(check: &Check) -> bool {
    check.path.is_empty()
        && matches!(
            check.test,
            Test::Equals(_) | Test::Approx(_) | Test::Is(_) | Test::Nan | Test::Same(_) | Test::ByFunction(..)
        )
}

fn reading_cost(check: &Check) -> usize {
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
    of_test + 3 * usize::from(check.is_trivial()) + check.path.iter().map(of_access).sum::<usize>()
}
