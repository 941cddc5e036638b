//! Applies the executor's suggestions to a case.

use std::collections::BTreeMap;

use super::generate::{Generator, Scope};
use crate::case::{Action, Call, Case, StepId, Value};
use crate::catalog::Param;
use crate::slots::{Role, slots};
use crate::suggestion::Edit;

impl Generator<'_> {
    /// `None` if an edit does not fit the case.
    pub(crate) fn edited(&mut self, case: &Case, edits: &[Edit]) -> Option<Case> {
        let mut case = case.cut_to(case.steps.len());
        let mut added: BTreeMap<StepId, StepId> = BTreeMap::new();
        for edit in edits {
            let resolved = |value: &Value| with_ids(value.clone(), &added);
            let step_of = |id: &StepId| *added.get(id).unwrap_or(id);
            match edit {
                Edit::Add { id, call } => {
                    let Value::Call(call) = resolved(&Value::Call(call.clone())) else { return None };
                    let call = self.completed(call, &case)?;
                    added.insert(*id, case.insert_before_act(Action::Call(call)));
                }
                Edit::Set { step, param, value } => call_at(&mut case, step_of(step))?.set(*param, resolved(value)),
                Edit::Entry { step, param, within, key, value } => {
                    let call = call_at(&mut case, step_of(step))?;
                    call.set(*param, with_entry(call.get(*param), within, key, value.as_ref().map(resolved)));
                }
                Edit::Replace { text, value } => self.replace(&mut case, text, &resolved(value)),
                Edit::Receiver(value) => self.change_receiver(&mut case, resolved(value))?,
            }
            self.settle_rows(&mut case);
        }
        Some(case).filter(Case::is_well_formed)
    }

    /// The case with `first` as more set-up. A table's first row in each is taken to be the same row.
    pub(crate) fn after(&self, first: &Case, case: &Case) -> Option<Case> {
        let mut both = Case { tests_setup: false, ..first.followed_by(case)? };
        for earlier in first.steps.iter().filter(|step| step.stores_row(self.catalog)) {
            let mut later = both.steps.iter().skip(first.steps.len());
            let Some(twin) = later.find(|step| first.op_of(step) == first.op_of(earlier)) else { continue };
            let gone = twin.id;
            both.steps.retain(|step| step.id != gone);
            both.change_values(&|value| {
                if *value == Value::Local(gone) {
                    *value = Value::Local(earlier.id);
                }
            });
        }
        self.settle_rows(&mut both);
        Some(both)
    }

    /// An example with values for the arguments that it leaves open, such as variables that it never defines.
    pub(crate) fn filled(&mut self, example: &Case) -> Option<Case> {
        let mut case = example.clone();
        for index in 0..case.steps.len() {
            let scope = self.scope(&case, index);
            if let Action::Call(call) = &mut case.steps[index].action {
                self.fill(call, &scope, |param| param.is_required)?;
            }
        }
        Some(case)
    }

    fn fill(&mut self, call: &mut Call, scope: &Scope, is_wanted: fn(&Param) -> bool) -> Option<()> {
        for (index, param) in self.catalog.operations.get(call.op)?.params.iter().enumerate() {
            if is_wanted(param) && call.get(index).is_none() {
                let value = self.argument(call.op, index, scope)?;
                call.set(index, value);
            }
        }
        Some(())
    }

    fn completed(&mut self, mut call: Call, case: &Case) -> Option<Call> {
        let (operation, scope) = (self.catalog.operations.get(call.op)?, self.scope(case, case.steps.len() - 1));
        if operation.stores_row {
            let earlier = case.calls().into_iter().filter(|other| other.op == call.op).count();
            return self.row(call, earlier, &scope);
        }
        if operation.receiver.is_some() && call.receiver.is_none() {
            call.receiver = case.steps.last()?.call()?.receiver.clone();
        }
        self.fill(&mut call, &scope, |param| param.is_required || param.is_usual)?;
        Some(call)
    }

    fn replace(&self, case: &mut Case, text: &str, value: &Value) {
        let spells_it = |given: &Value| match given {
            Value::Int(number) => number.to_string() == text,
            Value::Make(make) => make.args == [Value::text(text)],
            _ => given.as_text().is_some_and(|given| given == text),
        };
        let mut inputs = slots(self.catalog, case);
        inputs.retain(|slot| {
            matches!(slot.role, Role::Argument | Role::Element)
                && !slot.is_in_row(self.catalog)
                && spells_it(slot.get(case))
        });
        // Equal made-up ids rarely belong to one row, and the next run asks for the others.
        if let Some(slot) = inputs.first() {
            *slot.get_mut(case) = value.clone();
        }
    }

    fn change_receiver(&self, case: &mut Case, receiver: Value) -> Option<()> {
        let act = case.steps.last()?.id;
        call_at(case, act)?.receiver.as_mut().map(|known| **known = receiver)
    }
}

fn call_at(case: &mut Case, id: StepId) -> Option<&mut Call> {
    let step = case.steps.iter_mut().find(|step| step.id == id)?;
    if let Action::Call(call) = &mut step.action { Some(call) } else { None }
}

fn with_entry(dict: Option<&Value>, within: &[String], key: &str, value: Option<Value>) -> Value {
    let mut pairs = if let Some(Value::Dict(pairs)) = dict { pairs.clone() } else { Vec::new() };
    let outer = within.first().map_or(key, String::as_str);
    let place = pairs.iter().position(|(known, _)| known.as_text().is_some_and(|known| known == outer));
    let value = match within {
        [] => value,
        [_, deeper @ ..] => Some(with_entry(place.map(|place| &pairs[place].1), deeper, key, value)),
    };
    match (place, value) {
        (Some(place), Some(value)) => pairs[place].1 = value,
        (None, Some(value)) => pairs.push((Value::text(outer), value)),
        (Some(place), None) => _ = pairs.remove(place),
        (None, None) => {}
    }
    Value::Dict(pairs)
}

fn with_ids(mut value: Value, added: &BTreeMap<StepId, StepId>) -> Value {
    let mut pending = vec![&mut value];
    while let Some(part) = pending.pop() {
        match part {
            Value::Local(id) => *id = *added.get(id).unwrap_or(id),
            _ => pending.extend(part.children_mut()),
        }
    }
    value
}
