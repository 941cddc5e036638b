//! Builds an object of one of the project's classes.

use super::RngExt;
use super::generate::{Generator, Scope};
use crate::case::Value;
use crate::catalog::{Form, OpId, Type};

const MAX_DEPTH: usize = 4;
/// Required arguments may nest this deep, since injected dependencies leave no shallower way to build an object.
const MAX_REQUIRED_DEPTH: usize = 12;

impl Generator<'_> {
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
        let weights: Vec<f64> = (0..catalog.operations.len()).map(weight).collect();
        let tries = if is_deep { usize::from(scope.depth < MAX_REQUIRED_DEPTH) } else { 3 };
        (0..tries).find_map(|_| {
            let op = self.rng.weighted(&weights)?;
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
