//! Small random changes to a case.

use super::generate::{Generator, Scope};
use super::{RngExt, text, words};
use crate::case::{Action, Call, Case, Symbol, Value};
use crate::catalog::{CallStyle, OpId, Type};
use crate::slots::{Role, Slot, element_type, entry_types, slots, type_of};

impl Generator<'_> {
    /// `reads_clock` says that moving the clock could matter. `acts` are the operations worth ending in.
    pub(crate) fn mutate(&mut self, case: &Case, reads_clock: bool, acts: &[OpId]) -> Case {
        let mut changed = case.cut_to(case.steps.len());
        let mut wanted = *self.rng.pick_early(&[1, 1, 2, 3, 4]).unwrap_or(&1);
        for _ in 0..12 {
            let mut attempt = changed.clone();
            if self.change(&mut attempt, reads_clock, acts).is_some() && attempt != changed && attempt.is_well_formed()
            {
                changed = attempt;
                wanted -= 1;
            }
            if wanted == 0 {
                break;
            }
        }
        self.settle_rows(&mut changed);
        changed
    }

    /// An act that raises may have changed something first. This makes it set-up for the same act or another.
    pub(crate) fn go_on_after(&mut self, case: &Case, raised: &Symbol, acts: &[OpId]) -> Option<Case> {
        let mut longer = case.cut_to(case.steps.len());
        let failing = longer.steps.last_mut()?;
        let call = failing.call()?.clone();
        let operation = &self.catalog.operations[call.op];
        let has_state = call.receiver.is_some() || operation.uses_globals;
        if !has_state || !operation.changes_state || operation.call_style == CallStyle::Entered {
            return None;
        }
        failing.raises = Some(raised.clone());
        let is_beside = |op: &&OpId| self.catalog.operations[**op].receiver == operation.receiver;
        let others: Vec<OpId> = acts.iter().filter(is_beside).copied().collect();
        match self.rng.pick(&others).filter(|_| self.rng.bool()) {
            Some(op) => self.append(&mut longer, *op)?,
            None => longer.push(Action::Call(call)),
        };
        Some(longer)
    }

    fn change(&mut self, case: &mut Case, reads_clock: bool, acts: &[OpId]) -> Option<()> {
        if reads_clock && self.rng.percent(8) {
            return self.pass_time(case);
        }
        // What a block does shows only at its end, and only if something was done inside it.
        if self.open_block(case).is_some() && self.rng.percent(25) {
            self.rng.bool().then(|| self.change_act(case, acts));
            return self.leave_block(case);
        }
        // Where rows can be stored, they are a quicker set-up than more requests.
        let is_request = case.op().is_some_and(|op| self.catalog.operations[op].route.is_some());
        let has_rows = self.catalog.operations.iter().any(|operation| operation.stores_row);
        let kinds = if is_request && has_rows && self.rng.percent(70) { 65 } else { 100 };
        match self.rng.u8(..kinds) {
            0..48 => self.change_value(case),
            48..52 => self.align(case),
            52..65 => self.toggle_argument(case),
            65..68 if self.feed_from_writer(case).is_some() => Some(()),
            65..75 => self.insert_setup(case),
            75..79 => self.repeat_step(case),
            79..82 => {
                *case = case.without_step(self.rng.usize(..case.steps.len()));
                Some(())
            }
            82..94 => self.change_act(case, acts),
            94..98 => self.set_surroundings(case),
            _ => self.apply_result(case),
        }
    }

    fn change_value(&mut self, case: &mut Case) -> Option<()> {
        let slots = slots(self.catalog, case);
        let last = case.steps.len() - 1;
        let weight = |slot: &Slot| match (slot.role, slot.get(case)) {
            (Role::Receiver, _) => 0.0,
            (Role::Component, Value::Str(number)) if number.parse::<f64>().is_ok() => 0.0,
            _ if matches!(&slot.kind, Type::OneOf(only) if only.len() == 1) => 0.0,
            (_, Value::Derived(..)) => 0.1,
            _ if slot.is_in_row(self.catalog) || slot.kind == Type::Suggested => 0.4,
            (Role::Component, Value::Int(_)) => 0.5,
            (_, Value::Str(text)) => 1.0 + (text.len() as f64 / 10.0).min(3.0),
            _ => 1.0,
        } * if slot.path[0] == last { 2.0 } else { 1.0 };
        let slot = &slots[self.rng.weighted(&slots.iter().map(weight).collect::<Vec<_>>())?];
        let mut scope = self.scope(case, slot.path[0]);
        scope.depth = slot.path.len() - 2;
        let current = slot.get(case);
        scope.values.retain(|value| value != current);
        scope.named = scope.named.iter().filter(|(_, value)| value != current).cloned().collect();
        let varied = self.rng.percent(65).then(|| self.vary(slot, current, &scope)).flatten();
        *slot.get_mut(case) = match (varied, slot.param) {
            (Some(varied), _) => varied,
            (None, Some((op, param))) if slot.role == Role::Argument => self.argument(op, param, &scope)?,
            _ => self.alike(&slot.kind, current, slot.name(self.catalog), &scope)?,
        };
        Some(())
    }

    /// Where any type would do, mostly keeps the one that is there.
    fn alike(&mut self, kind: &Type, current: &Value, name: &str, scope: &Scope) -> Option<Value> {
        let keeps_type = *kind == Type::Any && self.language.is_plain(current) && self.rng.percent(75);
        self.value(&if keeps_type { type_of(self.language, current) } else { kind.clone() }, name, scope)
    }

    fn vary(&mut self, slot: &Slot, value: &Value, scope: &Scope) -> Option<Value> {
        let name = slot.name(self.catalog);
        if matches!(slot.kind, Type::OneOf(_)) {
            return None;
        }
        if slot.kind == Type::Suggested {
            let Value::Dict(mut pairs) = value.clone() else { return None };
            pairs.remove(self.rng.choice(0..pairs.len())?);
            return Some(Value::Dict(pairs));
        }
        if let Some(number) = self.language.as_quantity(value) {
            let (step, other) = (self.language.smallest_step(value), self.number(scope));
            let near =
                [number + step, number - step, number + other, -number, number * 2.0, number / 2.0, number * other];
            return self.language.with_number(value, *self.rng.pick_early(&near)?);
        }
        if let Some(content) = value.as_text() {
            if let Some(swapped) = self.rng.percent(20).then(|| self.with_word_from_same_set(&content)).flatten() {
                return Some(value.with_text(swapped));
            }
            if let Some(changed) = self.with_other_byte(value, scope) {
                return Some(changed);
            }
            let other = self.rng.percent(10).then(|| self.proven_text(slot)).flatten();
            if let Some(other) =
                other.or_else(|| self.rng.percent(25).then(|| self.real_text(&Type::Str, name))??.as_text())
            {
                return Some(value.with_text(text::spliced(&mut self.rng, &content, &other)));
            }
            let token = self.token(name, scope);
            return Some(value.with_text(text::vary(&mut self.rng, &content, &token)));
        }
        let mut value = value.clone();
        let is_fixed = slot.kind.options().iter().any(|kind| matches!(kind, Type::Tuple(_)));
        match &mut value {
            Value::Bool(flag) => *flag = !*flag,
            Value::List(items) | Value::Set(items) => self.vary_items(items, slot, scope)?,
            Value::Tuple(items) if !is_fixed => self.vary_items(items, slot, scope)?,
            Value::Dict(pairs) if !pairs.is_empty() && self.rng.percent(30) => {
                drop(pairs.remove(self.rng.usize(..pairs.len())))
            }
            Value::Dict(pairs) if !slot.kind.fields().is_empty() => {
                let field = self.rng.pick(slot.kind.fields())?;
                pairs.retain(|(key, _)| *key != Value::text(&field.name));
                pairs.push(self.entry(field, scope)?);
            }
            Value::Dict(pairs) => {
                let (key, item) = pairs.first().cloned().unwrap_or((Value::text("name"), Value::Int(3)));
                let (key_type, item_type) = entry_types(&slot.kind, &key);
                let key = self.alike(&key_type, &key, words::name_of_keys(name), scope)?;
                let name = &key.as_text().unwrap_or_default();
                pairs.push((key, self.alike(&item_type, &item, name, &scope.deeper())?));
            }
            Value::Call(call) => self.toggle(call, &scope.deeper())?,
            _ => return None,
        }
        Some(value)
    }

    fn vary_items(&mut self, items: &mut Vec<Value>, slot: &Slot, scope: &Scope) -> Option<()> {
        let (at, gap) = (self.rng.usize(..items.len().max(1)), self.rng.usize(..=items.len()));
        let (kind, name) = (element_type(&slot.kind), slot.name(self.catalog));
        match self.rng.u8(..8) {
            _ if items.is_empty() => items.push(self.value(&kind, name, &scope.deeper())?),
            0 | 1 => _ = items.remove(at),
            2 => items.insert(gap, items[at].clone()),
            3 => items.reverse(),
            _ => items.insert(gap, self.alike(&kind, &items[at], name, &scope.deeper())?),
        }
        Some(())
    }

    fn toggle_argument(&mut self, case: &mut Case) -> Option<()> {
        let index = if self.rng.percent(40) { case.steps.len() - 1 } else { self.rng.usize(..case.steps.len()) };
        let scope = self.scope(case, index);
        let Action::Call(call) = &mut case.steps[index].action else { return None };
        self.toggle(call, &scope)
    }

    /// Gives an optional argument, or takes one away.
    fn toggle(&mut self, call: &mut Call, scope: &Scope) -> Option<()> {
        let params = &self.catalog.operations[call.op].params;
        let optional: Vec<usize> = (0..params.len()).filter(|index| !params[*index].is_required).collect();
        let param = *self.rng.pick(&optional)?;
        match call.args.iter().position(|(position, _)| *position == param) {
            Some(given) if self.rng.bool() => _ = call.args.remove(given),
            _ => call.set(param, self.argument(call.op, param, scope)?),
        }
        Some(())
    }

    /// Does a step once more, often with one value changed: a second item, a second call.
    fn repeat_step(&mut self, case: &mut Case) -> Option<()> {
        let index = self.rng.usize(..case.steps.len());
        let mut call = case.steps[index].call().filter(|call| call.receiver.is_some())?.clone();
        if let Some(param) = self.rng.pick_early(&call.args).filter(|_| self.rng.percent(65)).map(|(param, _)| *param) {
            let scope = Scope { values: Vec::new(), named: [].into(), ..self.scope(case, index) };
            call.set(param, self.argument(call.op, param, &scope)?);
        }
        case.insert_before_act(Action::Call(call));
        Some(())
    }

    /// Ends in another operation on the same objects, after the old act or in its place.
    fn change_act(&mut self, case: &mut Case, acts: &[OpId]) -> Option<()> {
        let act = case.op()?;
        let keeps_act = self.catalog.operations[act].changes_state
            || self.returns[act].is_object()
            || self.applied.contains_key(&act);
        if !self.rng.percent(if keeps_act { 75 } else { 25 }) {
            case.steps.pop();
        }
        let classes: Vec<usize> =
            self.scope(case, case.steps.len()).locals.iter().flat_map(|(_, kind)| kind.classes()).collect();
        let uses_them = |op: &&OpId| {
            let operation = &self.catalog.operations[**op];
            let taken = operation.params.iter().flat_map(|param| param.element.classes());
            operation.receiver.into_iter().chain(taken).any(|class| classes.contains(&class))
        };
        let related: Vec<OpId> = acts.iter().filter(uses_them).copied().collect();
        let op = *self.rng.pick(&related)?;
        self.append(case, op).map(drop)
    }

    /// Calls the function that the act returned, or calls once more what the act called.
    pub(crate) fn apply_result(&mut self, case: &mut Case) -> Option<()> {
        let act = case.steps.last()?;
        let function = Type::Callable { params: Some(1), returns: Box::new(Type::Any) };
        let is_decorator =
            |kind: &Type| matches!(kind, Type::Callable { returns, .. } if **returns == Type::function());
        let action = match &act.action {
            again @ Action::Apply { decorates: false, .. } if self.rng.percent(30) => again.clone(),
            Action::Leave { .. } => return None,
            Action::Call(call) if !self.returns[call.op].is_function() => return None,
            Action::Call(call) if is_decorator(&self.returns[call.op]) => {
                let scope = self.scope(case, 0);
                Action::Apply { callee: act.id, args: vec![self.value(&function, "value", &scope)?], decorates: true }
            }
            action => {
                let is_function = |(_, value): &(usize, Value)| matches!(value, Value::Code(_) | Value::Call(_));
                let may_decorate = matches!(action, Action::Call(call) if !call.args.iter().any(is_function));
                let kind = if may_decorate && self.rng.percent(60) { &function } else { &Type::Any };
                let (id, scope) = (act.id, self.scope(case, case.steps.len()));
                let count = *self.rng.pick_early(&[1, 1, 0, 2])?;
                let args = (0..count).filter_map(|_| self.value(kind, "value", &scope)).collect();
                Action::Apply { callee: id, args, decorates: false }
            }
        };
        case.push(action);
        Some(())
    }
}
