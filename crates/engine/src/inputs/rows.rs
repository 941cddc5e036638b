//! Rows of a database. A case holds each as a step of its own, ahead of the other steps, and rows refer to each other.
//!
//! The first row of a table is the same in every case, and so is the second. Objects that are built apart therefore
//! share their owner, and the written tests can share their fixtures.

use super::generate::{Generator, Scope};
use crate::case::{Action, Call, Case, Step, Value};
use crate::catalog::Type;
use crate::slots::slots;

const MAX_DEPTH: usize = 8;

/// What has been learned about storing a row of one table.
#[derive(Default)]
pub(super) struct RowRecipe {
    has_failed: bool,
    /// The fewest columns with which a row was stored.
    columns: Option<Vec<usize>>,
}

impl Generator<'_> {
    /// Adds the columns that a row needs, each with its `nth` sample.
    pub(super) fn row(&mut self, mut call: Call, nth: usize, scope: &Scope) -> Option<Call> {
        let catalog = self.catalog;
        let learned = self.row_recipes.get(&call.op).filter(|recipe| recipe.has_failed);
        let learned = learned.and_then(|recipe| recipe.columns.clone()).unwrap_or_default();
        // Two columns that refer to one table get two rows, as the sender and the recipient of a message do.
        let scope = &mut Scope { taken: call.args.iter().map(|(_, value)| value.clone()).collect(), ..scope.clone() };
        for (index, param) in catalog.operations[call.op].params.iter().enumerate() {
            if call.get(index).is_some() || !(param.is_required || param.is_usual || learned.contains(&index)) {
                continue;
            }
            let value = match (&param.element, param.hints.get(nth % param.hints.len().max(1))) {
                (_, Some(sample)) => Some(sample.clone()),
                (Type::List(item), _) => self.related_row(item, scope).map(|row| Value::List(vec![row])),
                (kind, _) if kind.is_object() => self.related_row(kind, scope),
                _ => self.argument(call.op, index, scope),
            };
            scope.taken.extend(value.clone().filter(|_| param.is_required));
            match value {
                Some(value) => call.set(index, value),
                None if param.is_required => return None,
                None => {}
            }
        }
        Some(call)
    }

    fn related_row(&mut self, kind: &Type, scope: &Scope) -> Option<Value> {
        let class = kind.classes().next()?;
        scope.local_of(class).or_else(|| {
            let op = self.catalog.row_maker(class).filter(|op| scope.depth < MAX_DEPTH && !scope.ops.contains(op))?;
            let mut deeper = scope.deeper();
            deeper.ops.push(op);
            self.row(
                Call { op, receiver: None, args: Vec::new() },
                scope.rows_of(op, &self.catalog.operations[op]),
                &deeper,
            )
            .map(Value::Call)
        })
    }

    /// Takes note of which rows were stored, where `failed` is the index of the first step that did not run.
    pub(crate) fn learn_rows(&mut self, case: &Case, failed: usize) {
        let rows =
            case.steps.iter().enumerate().filter(|(index, step)| *index <= failed && step.stores_row(self.catalog));
        for (index, call) in rows.filter_map(|(index, step)| Some((index, step.call()?))) {
            let recipe = self.row_recipes.entry(call.op).or_default();
            let params = &self.catalog.operations[call.op].params;
            let given = Vec::from_iter(call.args.iter().map(|(param, _)| *param));
            if index == failed {
                recipe.has_failed |= recipe.columns.is_none();
            } else if params.iter().enumerate().all(|(param, each)| !each.is_usual || given.contains(&param))
                && recipe.columns.as_ref().is_none_or(|known| given.len() < known.len())
            {
                recipe.columns = Some(given);
            }
        }
    }

    /// Gives each row that is made inside another call a step, unless an earlier step makes the same row.
    pub(super) fn settle_rows(&self, case: &mut Case) {
        let catalog = self.catalog;
        if !catalog.operations.iter().any(|operation| operation.stores_row) {
            return;
        }
        let is_row = |value: &Value| matches!(value, Value::Call(call) if catalog.operations[call.op].stores_row);
        let is_innermost = |value: &Value| is_row(value) && !value.descendants().into_iter().skip(1).any(is_row);
        while let Some(slot) = slots(catalog, case).into_iter().find(|slot| is_innermost(slot.get(case))) {
            let Value::Call(call) = slot.get(case).clone() else { break };
            let same = case.steps[..slot.path[0]].iter().find(|step| step.call() == Some(&call)).map(|step| step.id);
            *slot.get_mut(case) = Value::Local(same.unwrap_or(case.unused_id()));
            if same.is_none() {
                case.insert(slot.path[0], Action::Call(call));
            }
        }
        let Some(act) = case.steps.pop() else { return };
        let (mut left, mut ordered) = (std::mem::take(&mut case.steps), Vec::<Step>::new());
        while !left.is_empty() {
            let is_ready =
                |step: &Step| step.action.locals().iter().all(|id| ordered.iter().any(|done| done.id == *id));
            let next = left.iter().position(|step| step.stores_row(catalog) && is_ready(step));
            ordered.push(left.remove(next.or_else(|| left.iter().position(is_ready)).unwrap_or(0)));
        }
        case.steps = [ordered, vec![act]].concat();
    }
}
