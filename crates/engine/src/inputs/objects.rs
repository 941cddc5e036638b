//! Builds an object of one of the project's classes.

use super::RngExt;
use super::generate::{Generator, Scope};
use crate::case::{Call, Case, Value};
use crate::catalog::{Form, OpId, Type};

const MAX_DEPTH: usize = 4;
/// Required arguments may nest this deep, since injected dependencies leave no shallower way to build an object.
const MAX_REQUIRED_DEPTH: usize = 12;

const MAX_PROVEN_CALLS: usize = 8;

/// How an operation has fared at making an object for a later call.
#[derive(Clone, Default)]
pub(super) struct MakerRecord {
    successes: u32,
    failures: u32,
    /// Calls that have worked. Those that led to new code come first.
    proven: Vec<Call>,
}

impl MakerRecord {
    fn reliability(&self) -> f64 {
        (f64::from(self.successes + 3) / f64::from(self.successes + self.failures + 3)).max(0.1)
    }
}

impl Generator<'_> {
    /// Takes note of the objects that a case has made. `failed` is the index of a step that failed before the act.
    pub(crate) fn learn_makers(&mut self, case: &Case, failed: Option<usize>, is_progress: bool) {
        for (index, step) in case.steps.iter().enumerate().take(failed.map_or(usize::MAX, |failed| failed + 1)) {
            let inner = step.action.children().into_iter().flat_map(Value::descendants);
            let nested = inner.filter_map(|value| if let Value::Call(call) = value { Some(call) } else { None });
            let own = step.call().filter(|_| index + 1 < case.steps.len() && step.raises.is_none());
            for call in nested.chain(own).filter(|call| self.returns[call.op].is_object()) {
                let record = &mut self.makers[call.op];
                if failed == Some(index) {
                    record.failures += 1;
                    continue;
                }
                record.successes += 1;
                let has_room = is_progress || record.proven.len() < MAX_PROVEN_CALLS;
                let operation = &self.catalog.operations[call.op];
                if has_room
                    && !operation.stores_row
                    && !record.proven.contains(call)
                    && Value::Call(call.clone()).is_self_contained()
                {
                    record.proven.insert(if is_progress { 0 } else { record.proven.len() }, call.clone());
                    record.proven.truncate(MAX_PROVEN_CALLS);
                }
            }
        }
    }

    /// A call that makes an object of the class, by its constructor or by whatever returns one.
    pub(super) fn instance(&mut self, class: usize, scope: &Scope, wants_exact: bool) -> Option<Value> {
        let catalog = self.catalog;
        if let Some(member) = self.rng.pick(&catalog.classes[class].members) {
            return Some(member.clone());
        }
        if let Some(op) = catalog.row_maker(class).filter(|_| !wants_exact || self.rng.percent(90)) {
            let stored = scope.local_of(class).filter(|_| !wants_exact && self.rng.percent(80));
            return stored.or_else(|| self.call(op, None, scope).map(Value::Call));
        }
        let makers = || catalog.operations.iter().filter(|operation| operation.returns == Type::Instance(class));
        let has_recipe = makers().any(|maker| matches!(maker.form, Form::Template(_)));
        let takes_subclasses = !wants_exact || !makers().any(|maker| matches!(maker.form, Form::Construct(_)));
        let is_deep = scope.depth >= MAX_DEPTH;
        let weight = |op: OpId| {
            let operation = &catalog.operations[op];
            let made = self.returns[op].classes().find(|made| catalog.classes[*made].bases.contains(&class));
            match made.filter(|made| (*made == class || takes_subclasses) && operation.is_nestable()) {
                None => 0.0,
                // Deep down, only what cannot recurse is used.
                Some(_) if is_deep && (scope.ops.contains(&op) || operation.receiver.is_some()) => 0.0,
                Some(_) if matches!(operation.form, Form::Fake(_)) => 3.0 * f64::from(!wants_exact),
                Some(made) if made != class && matches!(operation.form, Form::Construct(_)) => 2.0,
                Some(_) if matches!(operation.form, Form::Construct(_) | Form::Template(_) | Form::Fixture(_)) => 6.0,
                // What an unannotated function returns varies with its arguments.
                Some(_) if operation.returns == Type::Any && has_recipe => 0.1,
                Some(_) if operation.receiver.is_none() => 3.0,
                Some(made) if operation.receiver == Some(made) => 0.1,
                Some(_) => 2.0,
            }
        };
        let weights: Vec<f64> =
            (0..catalog.operations.len()).map(|op| weight(op) * self.makers[op].reliability()).collect();
        let tries = if is_deep { usize::from(scope.depth < MAX_REQUIRED_DEPTH) } else { 3 };
        (0..tries).find_map(|_| {
            let op = self.rng.weighted(&weights)?;
            // The harder an object is to make, the more often one that is known to work is taken.
            let record = &self.makers[op];
            if !is_deep && self.rng.f64() > 0.85 * record.reliability().max(0.3) {
                let known = self.rng.pick_early(&record.proven).map(|call| Value::Call(call.clone()));
                if let Some(known) = known.filter(|known| !scope.taken.contains(known)) {
                    return Some(known);
                }
            }
            let receiver = match catalog.operations[op].receiver {
                Some(owner) => match scope.local_of(owner).filter(|_| self.rng.percent(90)) {
                    None => Some(self.instance(owner, &scope.deeper(), true)?),
                    local => local,
                },
                None => None,
            };
            let scope = if wants_exact && scope.depth == 0 { scope.clone() } else { scope.deeper() };
            self.call(op, receiver, &scope).map(Value::Call)
        })
    }
}
