//! What a case sets besides its arguments: outbound calls, variables, input, the time, the end of a block.

use std::collections::BTreeSet;

use super::RngExt;
use super::generate::Generator;
use crate::case::{Action, Case, Value};
use crate::catalog::{CallStyle, Function, OpId, Type};
use crate::language::Standard;

const UNITS: [i64; 4] = [1, 3600, 86_400, 60];

impl<'a> Generator<'a> {
    /// Gives a new case the fakes and rows that its code needs, and sometimes other surroundings.
    pub(super) fn surround(&mut self, case: &mut Case) {
        // Now and then they are left out, in case it is the preparation that fails.
        for _ in 0..if self.rng.percent(92) { self.unprepared(case).len() } else { 0 } {
            self.prepare(case);
        }
        let reads_input = self.reached(case).iter().any(|function| function.reads_input);
        if self.rng.percent(if reads_input { 90 } else { 40 }) {
            self.set_surroundings(case);
        }
        if self.rng.percent(30) {
            self.leave_block(case);
        }
    }

    pub(super) fn set_surroundings(&mut self, case: &mut Case) -> Option<()> {
        if self.rng.bool() && self.prepare(case).is_some() {
            return Some(());
        }
        let (scope, reached) = (self.scope(case, 0), self.reached(case));
        let variables: Vec<&String> = reached.iter().flat_map(|function| &function.variables).collect();
        let action = if let Some(name) = self.rng.pick(&variables).filter(|_| self.rng.percent(70)) {
            case.steps.retain(|step| !matches!(&step.action, Action::SetVariable(other, _) if other == *name));
            let setting = match self.rng.u8(..4) {
                0 => Value::Str(self.integer(&scope).to_string()),
                1 => Value::Str(self.token(name, &scope)),
                _ => self.value(&Type::Str, name, &scope)?,
            };
            Action::SetVariable((*name).clone(), setting)
        } else if reached.iter().any(|function| function.reads_input) {
            case.steps.retain(|step| !matches!(step.action, Action::Type(_)));
            let count = *self.rng.pick_early(&[1, 2, 3])?;
            let lines: Vec<String> = (0..count).map(|_| self.token("typed", &scope)).collect();
            Action::Type(Value::Str(lines.join("\n")))
        } else if reached.iter().any(|function| function.reads_arguments) {
            Action::SetArguments(self.value(&Type::List(Box::new(Type::Str)), "argv", &scope)?)
        } else {
            return None;
        };
        case.insert(0, action);
        Some(())
    }

    pub(super) fn pass_time(&mut self, case: &mut Case) -> Option<()> {
        let unit = *self.rng.pick_early(&UNITS)?;
        let count = if unit > 1 && self.rng.bool() { self.rng.i64(1..32) } else { self.integer(&self.scope(case, 0)) };
        if self.rng.bool() {
            case.steps.retain(|step| !matches!(step.action, Action::Advance(_)));
        }
        case.insert_before_act(Action::Advance(Value::Int(count.checked_mul(unit)?)));
        Some(())
    }

    /// The operation that has opened the innermost block which is not yet ended.
    pub(super) fn open_block(&self, case: &Case) -> Option<OpId> {
        let operations = &self.catalog.operations;
        let entered =
            case.calls().into_iter().map(|call| call.op).filter(|op| operations[*op].call_style == CallStyle::Entered);
        let left = case.steps.iter().filter(|step| matches!(step.action, Action::Leave { .. })).count();
        entered.rev().nth(left)
    }

    /// Ends a block that is still open, and makes that the act.
    pub(super) fn leave_block(&mut self, case: &mut Case) -> Option<()> {
        let op = self.open_block(case)?;
        let stock = self.language.make(Standard::Interruption, vec![Value::text("interrupted")])?;
        let caught = self.rng.pick(&self.catalog.errors).filter(|_| self.rng.bool()).cloned();
        case.push(Action::Leave { op, error: self.rng.bool().then(|| caught.unwrap_or(stock)) });
        Some(())
    }

    fn prepare(&mut self, case: &mut Case) -> Option<()> {
        let op = *self.unprepared(case).first()?;
        let call = self.call(op, None, &self.scope(case, 0))?;
        case.insert(0, Action::Call(call));
        Some(())
    }

    fn unprepared(&self, case: &Case) -> Vec<OpId> {
        let calls = case.calls();
        let needed = BTreeSet::from_iter(self.reached(case).into_iter().flat_map(|function| &function.preparations));
        needed.into_iter().copied().filter(|op| calls.iter().all(|call| call.op != *op)).collect()
    }

    fn reached(&self, case: &Case) -> Vec<&'a Function> {
        let reached = case.calls().into_iter().flat_map(|call| &self.reach[call.op]);
        reached.map(|function| &self.catalog.functions[*function]).collect()
    }
}
