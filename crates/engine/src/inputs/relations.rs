//! Values that belong together. A look-up finds something only if it is given what was stored, and code says
//! what goes with what by using the same names.

use std::rc::Rc;

use super::generate::{Generator, Scope};
use super::{RngExt, text};
use crate::case::{Action, Call, Case, Value};
use crate::catalog::{Form, OpId, Operation, Param, Type};
use crate::language::Standard;
use crate::slots::{Role, Slot, can_stand_for, has_shape, slots};

const MAX_WORD_SETS: usize = 24;

impl Generator<'_> {
    pub(super) fn named_values(&self, case: &Case) -> Rc<[(String, Value)]> {
        let slots = self.shareable_slots(case);
        slots.iter().map(|slot| (slot.name(self.catalog).to_owned(), mention_of(slot.get(case)))).collect()
    }

    /// The places that hold a single value, which another place could repeat.
    fn shareable_slots(&self, case: &Case) -> Vec<Slot> {
        let is_single = |value: &Value| {
            matches!(value, Value::Str(_) | Value::Int(_) | Value::Temp { .. })
                || self.language.is(Standard::Uuid, value)
        };
        let is_shareable =
            |slot: &Slot| matches!(slot.role, Role::Argument | Role::Element) && is_single(slot.get(case));
        slots(self.catalog, case).into_iter().filter(is_shareable).collect()
    }

    /// What goes by this name already: an attribute of an earlier result, or another argument.
    pub(super) fn related(&mut self, kind: &Type, name: &str, scope: &Scope) -> Option<Value> {
        let catalog = self.catalog;
        let attributes = catalog.operations.iter().enumerate().filter_map(|(op, operation)| {
            let is_it = !operation.is_target
                && matches!(&operation.form, Form::Getter(getter) if are_related_names(getter, name));
            let owner = scope.local_of(operation.receiver.filter(|_| is_it)?)?;
            Some(Value::Call(Call { op, receiver: Some(Box::new(owner)), args: Vec::new() }))
        });
        let given =
            scope.named.iter().filter(|(other, _)| are_related_names(other, name)).map(|(_, value)| value.clone());
        let options: Vec<Value> = attributes.chain(given).filter(|value| has_shape(catalog, value, kind)).collect();
        self.rng.pick(&options).cloned()
    }

    /// Gives one value what goes by its name elsewhere in the case.
    pub(super) fn align(&mut self, case: &mut Case) -> Option<()> {
        let mut places = self.shareable_slots(case);
        self.rng.shuffle(&mut places);
        let (slot, related) = places.iter().take(4).find_map(|slot| {
            let mut scope = self.scope(case, slot.path[0]);
            scope.named = scope.named.iter().filter(|(_, value)| value != slot.get(case)).cloned().collect();
            Some((slot, self.related(&slot.kind, slot.name(self.catalog), &scope)?))
        })?;
        *slot.get_mut(case) = related;
        Some(())
    }

    /// Calls another function first: one that works on the same file, session or variable of the module, or
    /// whose result the act could take.
    pub(super) fn insert_sibling(&mut self, case: &mut Case) -> Option<()> {
        let last = case.steps.len() - 1;
        let mut act = case.steps[last].call()?.clone();
        let operations = &self.catalog.operations;
        let weights: Vec<f64> = (0..operations.len()).map(|op| self.influence(op, &act)).collect();
        if self.rng.f64() > weights.iter().sum() {
            return None;
        }
        let op = self.rng.weighted(&weights)?;
        let mut sibling = self.setup_call(op, None, &self.scope(case, last))?;
        let mut unshared = Vec::new();
        for (index, value) in &mut act.args {
            let param = &operations[act.op].params[*index];
            match counterpart(&operations[op], param).filter(|_| holds_state(value) || self.rng.percent(70)) {
                Some(position) => {
                    if let Value::Call(call) = value
                        && !matches!(operations[call.op].form, Form::Fixture(_))
                    {
                        *value = Value::Local(case.insert_before_act(Action::Call(call.clone())));
                    }
                    sibling.set(position, value.clone());
                    *value = mention_of(value);
                }
                None => unshared.extend(self.feeds(op, param).then_some(*index)),
            }
        }
        let result = Value::Local(case.insert_before_act(Action::Call(sibling)));
        if let Some(index) = self.rng.pick(&unshared).filter(|_| self.rng.percent(80)) {
            act.set(*index, result);
        }
        case.steps.last_mut()?.action = Action::Call(act);
        Some(())
    }

    /// Gives the act what its opposite has written, with the same key, salt or whatever else both take.
    pub(super) fn feed_from_writer(&mut self, case: &mut Case) -> Option<()> {
        let operations = &self.catalog.operations;
        let mut act = case.steps.last()?.call()?.clone();
        let reader = &operations[act.op];
        let is_writer = |op: &OpId| {
            let writer = &operations[*op];
            reader.undoes(writer) && (reader.receiver.is_none() || writer.receiver == reader.receiver)
        };
        let writer = self.rng.choice(Vec::from_iter((0..operations.len()).filter(is_writer)))?;
        let mut before = case.cut_to(case.steps.len() - 1);
        act.set(0, Value::Local(self.append(&mut before, writer)?));
        let written = before.steps.last()?.call()?;
        for (index, param) in reader.params.iter().enumerate().skip(1) {
            let Some(same) = counterpart(&operations[writer], param) else { continue };
            act.args.retain(|(given, _)| *given != index);
            written.get(same).into_iter().for_each(|value| act.set(index, value.clone()));
        }
        before.push(Action::Call(act));
        *case = before;
        Some(())
    }

    /// How likely it is that calling `op` first changes what `act` does.
    fn influence(&self, op: OpId, act: &Call) -> f64 {
        let (sibling, acted) = (&self.catalog.operations[op], &self.catalog.operations[act.op]);
        let is_function = sibling.receiver.is_none() && matches!(sibling.form, Form::Function(_) | Form::Template(_));
        if !sibling.is_target || !is_function {
            return 0.0;
        }
        let given = || act.args.iter().map(|(index, value)| (&acted.params[*index], value));
        let shared = || given().filter(|(param, _)| counterpart(sibling, param).is_some());
        let may_write = sibling.changes_state || matches!(sibling.form, Form::Template(_));
        let shares_state =
            (sibling.uses_globals && acted.uses_globals) || shared().any(|(_, value)| holds_state(value));
        let is_source =
            op != act.op && given().any(|(param, _)| counterpart(sibling, param).is_none() && self.feeds(op, param));
        match (may_write && shares_state, is_source) {
            (true, _) if sibling.seems_to_store() => 2.0,
            (true, _) => 0.4,
            (_, true) if shared().next().is_some() => 0.2,
            (_, true) => 0.01,
            _ => 0.0,
        }
    }

    fn feeds(&self, op: OpId, param: &Param) -> bool {
        let result = &self.returns[op];
        matches!(result, Type::Str | Type::Bytes)
            && param.element != Type::Any
            && can_stand_for(self.catalog, result, &param.whole_type())
    }

    pub(super) fn note_word_set(&mut self, options: &[Value]) {
        if options.len() > 1 && self.word_sets.len() < MAX_WORD_SETS {
            let words: Vec<String> =
                options.iter().filter_map(Value::as_text).filter(|word| !word.is_empty()).collect();
            let is_known = |word: &String| self.word_sets.iter().any(|known| known.contains(word));
            if words.len() > 1 && !words.iter().any(is_known) {
                self.word_sets.push(words);
            }
        }
    }

    /// The text with one of its keywords exchanged for another of the same table.
    pub(super) fn with_word_from_same_set(&mut self, content: &str) -> Option<String> {
        let mut parts = text::tokens(content);
        let set_of = |part: &str| self.word_sets.iter().find(|words| words.iter().any(|word| word == part));
        let places: Vec<_> = parts.iter().enumerate().filter_map(|(at, part)| Some((at, set_of(part)?))).collect();
        let (at, words) = *self.rng.pick(&places)?;
        parts[at] = self.rng.pick(words)?;
        Some(parts.concat())
    }
}

/// `id` goes with `order_id`, and `oauth` with `oauth_name`.
pub(crate) fn are_related_names(one: &str, other: &str) -> bool {
    let is_part = |short: &str, long: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.ends_with('_'))
            || long.strip_prefix(short).is_some_and(|rest| matches!(rest, "_name" | "s"))
    };
    !one.is_empty() && !other.is_empty() && (one == other || is_part(one, other) || is_part(other, one))
}

fn counterpart(operation: &Operation, param: &Param) -> Option<usize> {
    operation.params.iter().position(|other| other.name == param.name && !other.is_variadic() && !param.is_variadic())
}

/// Whether one call can leave a change in the value for the next call to find.
fn holds_state(value: &Value) -> bool {
    matches!(value, Value::Temp { .. } | Value::Call(_) | Value::Local(_))
}

/// A file is written where it is first mentioned, and must not be written again.
fn mention_of(value: &Value) -> Value {
    match value {
        Value::Temp { name, .. } => Value::Temp { name: name.clone(), content: None },
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::are_related_names;

    #[test]
    fn names_go_together_by_whole_words() {
        for (one, other, expected) in
            [("id", "order_id", true), ("oauth_name", "oauth", true), ("id", "valid", false), ("", "", false)]
        {
            assert_eq!(are_related_names(one, other), expected, "{one} and {other}");
        }
    }
}
