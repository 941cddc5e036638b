//! Makes the changes of two variations of a case at once. Where they clash, the first wins.

use crate::case::{Action, Call, Case, Step, Value};

pub(crate) fn combined(base: &Case, first: &Case, second: &Case) -> Case {
    let merged = |step: &Step| {
        let action = match (&base.step(step.id)?.action, &step.action, &second.step(step.id)?.action) {
            (Action::Call(base), Action::Call(first), Action::Call(second)) => Action::Call(calls(base, first, second)),
            (base, first, second) => if first == base { second } else { first }.clone(),
        };
        Some(Step { action, ..step.clone() })
    };
    let both = Case { steps: first.steps.iter().filter_map(merged).collect(), tests_setup: first.tests_setup };
    if both.is_well_formed() { both } else { first.clone() }
}

fn calls(base: &Call, first: &Call, second: &Call) -> Call {
    let argument =
        |(param, value): &(usize, Value)| Some((*param, values(base.get(*param)?, value, second.get(*param)?)));
    let receiver = match (&base.receiver, &first.receiver, &second.receiver) {
        (Some(base), Some(first), Some(second)) => Some(Box::new(values(base, first, second))),
        _ => None,
    };
    Call { op: first.op, receiver, args: first.args.iter().filter_map(argument).collect() }
}

fn values(base: &Value, first: &Value, second: &Value) -> Value {
    let outline = |value: &Value| {
        let mut hollow = value.clone();
        hollow.children_mut().into_iter().for_each(|child| *child = Value::None);
        hollow
    };
    match (base, first, second) {
        _ if first == base => second.clone(),
        (Value::Call(base), Value::Call(first), Value::Call(second)) if base.op == first.op && base.op == second.op => {
            Value::Call(calls(base, first, second))
        }
        _ if second != base && outline(base) == outline(first) && outline(base) == outline(second) => {
            let mut both = first.clone();
            for ((value, base), second) in both.children_mut().into_iter().zip(base.children()).zip(second.children()) {
                *value = values(base, value, second);
            }
            both
        }
        _ => first.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls_with(lists: &[&[i64]]) -> Case {
        let mut case = Case::default();
        for items in lists {
            let list = Value::List(items.iter().map(|item| Value::Int(*item)).collect());
            case.push(Action::Call(Call { op: 0, receiver: None, args: vec![(0, list)] }));
        }
        case
    }

    #[test]
    fn separate_changes_add_up_and_of_clashing_ones_the_first_stays() {
        let base = calls_with(&[&[7], &[70, 80]]);
        let (first, second) = (calls_with(&[&[3], &[3, 80]]), calls_with(&[&[2], &[70, 2]]));
        assert_eq!(combined(&base, &first, &second), calls_with(&[&[3], &[3, 2]]));
        assert_eq!(combined(&base, &base.without_step(0), &second), second.without_step(0));
    }
}
