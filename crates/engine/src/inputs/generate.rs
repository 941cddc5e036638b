//! Builds calls and cases from nothing, and remembers what has worked.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;

use super::RngExt;
use super::objects::MakerRecord;
use super::rows::RowRecipe;
use crate::case::{Action, Call, Case, Step, StepId, Value};
use crate::catalog::{Catalog, Form, OpId, Operation, ParamKind, Type};
use crate::language::Language;
use crate::slots::{Slot, can_stand_for, has_shape, slots, type_of};

const MAX_PROVEN_VALUES: usize = 12;
const MAX_CONSTANTS: usize = 200;

/// The source of new cases. All of the search's randomness comes from its one seeded generator.
pub(crate) struct Generator<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(super) language: &'a Language,
    pub(crate) rng: Rng,
    /// Keep to the types that the code seems to expect.
    pub(crate) keeps_to_types: bool,
    /// The case that is being built takes the plainest values.
    pub(super) is_plain: bool,
    /// For each operation, how it has fared at making an object.
    pub(super) makers: Vec<MakerRecord>,
    /// What each operation is declared to return or, failing that, was seen to.
    pub(super) returns: Vec<Type>,
    /// For an operation that returns a decorator, the kind of object that this makes of a function.
    pub(super) applied: BTreeMap<OpId, Type>,
    /// Texts that the module has written, and so may be able to read.
    pub(super) outputs: Vec<Value>,
    /// Arguments with which a call went through, by operation and parameter.
    proven: BTreeMap<(OpId, usize), Vec<Value>>,
    /// For each operation, the arguments of the calls that got further than any before, the latest first.
    furthest_arguments: Vec<Vec<Vec<(usize, Value)>>>,
    /// For each operation, the constants of the code that it runs.
    pub(super) constants: Vec<Vec<Value>>,
    /// For each operation, the functions that it runs.
    pub(super) reach: Vec<Vec<usize>>,
    /// The sets of words that the code tests membership in.
    pub(super) word_sets: Vec<Vec<String>>,
    pub(super) row_recipes: BTreeMap<OpId, RowRecipe>,
}

/// What a new value may refer to.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) locals: Vec<(StepId, Type)>,
    /// Values that the case holds already. Reusing one lets a step look up what an earlier step stored.
    pub(super) values: Vec<Value>,
    /// The same, each with the name of its parameter or field.
    pub(super) named: Rc<[(String, Value)]>,
    /// What the call that is being built passes already.
    pub(super) taken: Vec<Value>,
    /// The operations whose constants are of interest.
    pub(super) ops: Vec<OpId>,
    pub(super) depth: usize,
}

impl Scope {
    pub(super) fn local_of(&self, class: usize) -> Option<Value> {
        self.locals_where(|given| given.classes().any(|held| held == class)).into_iter().next()
    }

    fn locals_where(&self, test: impl Fn(&Type) -> bool) -> Vec<Value> {
        let fitting = self.locals.iter().filter(|(_, given)| test(given)).map(|(id, _)| Value::Local(*id));
        fitting.filter(|local| !self.taken.contains(local)).collect()
    }

    /// How many rows the operation has stored, or is about to.
    pub(super) fn rows_of(&self, op: OpId, operation: &Operation) -> usize {
        let pending = self.taken.iter().filter(|value| matches!(value, Value::Call(call) if call.op == op));
        self.locals.iter().filter(|(_, given)| *given == operation.returns).count() + pending.count()
    }

    pub(super) fn deeper(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }
}

impl<'a> Generator<'a> {
    pub(crate) fn new(catalog: &'a Catalog, seed: u64) -> Self {
        let reach_of = |operation: &Operation| {
            let may_reach_any = operation.is_indirect() && !catalog.is_application();
            let all = || Vec::from_iter(0..catalog.functions.len());
            if may_reach_any { all() } else { catalog.reachable_from(operation.function.as_slice(), false) }
        };
        let reach = Vec::from_iter(catalog.operations.iter().map(reach_of));
        let constants = reach.iter().map(|reached| {
            reached.iter().flat_map(|f| catalog.functions[*f].constants.iter().cloned()).take(MAX_CONSTANTS).collect()
        });
        Self {
            catalog,
            language: &catalog.language,
            rng: Rng::with_seed(seed),
            keeps_to_types: false,
            is_plain: false,
            makers: vec![MakerRecord::default(); catalog.operations.len()],
            returns: catalog.operations.iter().map(|operation| operation.returns.clone()).collect(),
            applied: BTreeMap::new(),
            outputs: Vec::new(),
            proven: BTreeMap::new(),
            furthest_arguments: vec![Vec::new(); catalog.operations.len()],
            constants: constants.collect(),
            reach,
            word_sets: Vec::new(),
            row_recipes: BTreeMap::new(),
        }
    }

    /// A case that ends in `op`.
    pub(crate) fn case(&mut self, op: OpId) -> Option<Case> {
        if self.rng.percent(15) {
            return self.opening(op);
        }
        let mut case = Case::default();
        self.append(&mut case, op)?;
        if self.rng.percent(40) {
            self.feed_from_writer(&mut case);
        }
        let setups: &[u8] = if self.catalog.is_application() { &[0, 0, 0, 0, 1] } else { &[0, 1, 2, 3] };
        for _ in 0..*self.rng.pick_early(setups)? {
            self.insert_setup(&mut case);
        }
        if !self.catalog.operations[op].is_steered() || self.rng.percent(15) {
            self.surround(&mut case);
        }
        self.settle_rows(&mut case);
        Some(case)
    }

    /// A case that ends in `op`, and has only what that needs, in the plainest values.
    pub(crate) fn opening(&mut self, op: OpId) -> Option<Case> {
        let mut case = Case::default();
        self.is_plain = true;
        let act = self.append(&mut case, op);
        if act.is_some() && !self.catalog.operations[op].is_steered() {
            self.surround(&mut case);
        }
        self.is_plain = false;
        self.settle_rows(&mut case);
        act.map(|_| case)
    }

    /// Takes note of a case whose act returned a value of type `returned`.
    pub(crate) fn learn(&mut self, case: &Case, returned: &Type, is_fitting: bool) {
        if let Some(op) = case.steps.last().and_then(|act| case.applied_by(act)).filter(|_| returned.is_object()) {
            self.applied.insert(op, returned.clone());
        }
        let Some(act) = case.steps.last().and_then(Step::call) else { return };
        let is_vague =
            self.returns[act.op] == Type::Any || (self.returns[act.op].is_function() && returned.is_function());
        if is_vague && !matches!(returned, Type::None | Type::Unbuildable) {
            self.returns[act.op] = returned.clone();
        }
        for (param, value) in act.args.iter().filter(|(_, value)| is_fitting && value.is_self_contained()) {
            let known = self.proven.entry((act.op, *param)).or_default();
            if known.len() < MAX_PROVEN_VALUES && !known.contains(value) {
                known.push(value.clone());
            } else if value.descendants().len() < 8 && !known.contains(value) {
                known[self.rng.usize(..MAX_PROVEN_VALUES)] = value.clone();
            }
        }
    }

    /// Remembers a call that reached something new. It passes checks that stop most others, so it makes good set-up.
    pub(crate) fn note_furthest(&mut self, case: &Case) {
        let Some(act) = case.steps.last().and_then(Step::call) else { return };
        let args = act.args.iter().filter(|(_, value)| value.is_self_contained()).cloned().collect();
        self.furthest_arguments[act.op].insert(0, args);
    }

    /// Like `call`, but it often reuses arguments that are known to have an effect.
    pub(super) fn setup_call(&mut self, op: OpId, receiver: Option<Value>, scope: &Scope) -> Option<Call> {
        let mut call = self.call(op, receiver, scope)?;
        let known = self.rng.pick_early(&self.furthest_arguments[op]).filter(|_| self.rng.percent(45));
        known.into_iter().flatten().for_each(|(param, value)| call.set(*param, value.clone()));
        Some(call)
    }

    /// What has got furthest in any operation with a parameter of that name, as a text that one function accepts.
    fn furthest_under(&mut self, name: &str, kind: &Type) -> Option<Value> {
        let catalog = self.catalog;
        let latest = self.furthest_arguments.iter().zip(&catalog.operations).flat_map(|(calls, operation)| {
            calls.iter().take(3).flatten().filter(move |(param, _)| operation.params[*param].name == name)
        });
        let fitting = Vec::from_iter(latest.map(|(_, value)| value).filter(|value| has_shape(catalog, value, kind)));
        self.rng.pick(&fitting).map(|value| (*value).clone())
    }

    pub(super) fn note_constant(&mut self, op: OpId, value: &Value) {
        let known = &mut self.constants[op];
        if known.len() < 2 * MAX_CONSTANTS && !known.contains(value) {
            known.push(value.clone());
        }
    }

    pub(super) fn proven_text(&mut self, slot: &Slot) -> Option<String> {
        self.rng.pick(self.proven.get(&slot.param?)?)?.as_text()
    }

    /// What the step at `index` may use.
    pub(super) fn scope(&self, case: &Case, index: usize) -> Scope {
        let earlier = || case.steps[..index].iter().filter_map(|step| Some((step, step.call()?)));
        let results = earlier().filter(|(_, call)| !self.catalog.operations[call.op].is_statement());
        let reusable =
            case.values().into_iter().filter(|value| value.is_self_contained() && value.children().len() < 4);
        // Comparisons need an equal copy of an earlier object.
        let copies = earlier().filter(|(step, call)| {
            call.receiver.is_none() && step.action.locals().is_empty() && self.returns[call.op].is_object()
        });
        let wrapper = |step: &Step| Some((step.id, self.applied.get(&case.applied_by(step)?)?.clone()));
        let wrappers = case.steps[..index].iter().filter_map(wrapper);
        Scope {
            locals: results.map(|(step, call)| (step.id, self.returns[call.op].clone())).chain(wrappers).collect(),
            values: reusable.cloned().chain(copies.map(|(_, call)| Value::Call(call.clone()))).collect(),
            named: self.named_values(case),
            ops: case.steps.iter().rev().filter_map(|step| case.op_of(step)).collect(),
            taken: Vec::new(),
            depth: 0,
        }
    }

    /// Adds `op` as the last step, after whatever it takes to have a receiver.
    pub(super) fn append(&mut self, case: &mut Case, op: OpId) -> Option<StepId> {
        let receiver = match self.catalog.operations[op].receiver {
            Some(class) => Some(self.receiver(case, class)?),
            None => None,
        };
        let call = self.call(op, receiver, &self.scope(case, case.steps.len()))?;
        Some(case.push(Action::Call(call)))
    }

    fn receiver(&mut self, case: &mut Case, class: usize) -> Option<Value> {
        let scope = self.scope(case, case.steps.len());
        let existing = scope.locals_where(|given| given.classes().any(|held| held == class));
        if let Some(local) = self.rng.pick_early(&existing).filter(|_| self.rng.percent(92)) {
            return Some(local.clone());
        }
        match self.instance(class, &scope, true)? {
            Value::Call(mut call) => {
                // The maker's own receiver gets a name too, so that later steps can use it.
                if let Some(Value::Call(owner)) = call.receiver.as_deref().cloned() {
                    call.receiver = Some(Box::new(Value::Local(case.push(Action::Call(owner)))));
                }
                Some(Value::Local(case.push(Action::Call(call))))
            }
            member => Some(member),
        }
    }

    /// Puts a step before the act that is likely to change one of its objects.
    pub(super) fn insert_setup(&mut self, case: &mut Case) -> Option<()> {
        if self.rng.percent(50) && self.insert_sibling(case).is_some() {
            return Some(());
        }
        if self.rng.percent(35) {
            self.name_argument(case);
        }
        let at = if self.rng.percent(70) { case.steps.len() - 1 } else { self.rng.usize(..case.steps.len()) };
        let scope = self.scope(case, at);
        let objects: Vec<_> = scope.locals.iter().filter(|(_, kind)| kind.is_object()).collect();
        let (id, kind) = self.rng.pick(&objects)?;
        let class = kind.classes().next()?;
        let weights: Vec<f64> = (self.catalog.operations.iter().enumerate())
            .map(|(op, operation)| match operation.receiver == Some(class) {
                true if operation.form == Form::SetItem => 12.0,
                true if matches!(operation.form, Form::Getter(_))
                    && !(operation.is_target && operation.changes_state) =>
                {
                    0.0
                }
                true if operation.changes_state && operation.seems_to_store() => 6.0,
                true if operation.changes_state => 1.0 + 2.0 * operation.params.len().min(1) as f64,
                true if self.returns[op] == *kind && operation.is_nestable() => 1.5,
                true if self.returns[op].is_object() && operation.is_nestable() => 0.5,
                true => 0.15,
                false => 0.0,
            })
            .collect();
        let op = self.rng.weighted(&weights)?;
        let action = Action::Call(self.setup_call(op, Some(Value::Local(*id)), &scope)?);
        let (before, after) = (Value::Local(*id), Value::Local(case.insert(at, action)));
        // An object that cannot change answers with its next state.
        if self.returns[op] == *kind && self.rng.percent(70) {
            let later = case.steps[at + 1..].iter_mut().flat_map(|step| step.action.children_mut());
            later.filter(|value| **value == before).for_each(|value| value.clone_from(&after));
        }
        Some(())
    }

    /// Moves an object that is built inside a call to a step of its own, so that later steps can fill it.
    fn name_argument(&mut self, case: &mut Case) -> Option<()> {
        let can_be_filled = |class: usize| {
            self.catalog.operations.iter().any(|operation| operation.receiver == Some(class) && operation.changes_state)
        };
        let is_object =
            |value: &Value| matches!(value, Value::Call(call) if self.returns[call.op].classes().any(can_be_filled));
        let objects = Vec::from_iter(slots(self.catalog, case).into_iter().filter(|slot| is_object(slot.get(case))));
        let slot = self.rng.pick(&objects)?;
        let local = Value::Local(case.unused_id());
        let Value::Call(call) = std::mem::replace(slot.get_mut(case), local) else { return None };
        case.insert(slot.path[0], Action::Call(call));
        Some(())
    }

    pub(super) fn call(&mut self, op: OpId, receiver: Option<Value>, scope: &Scope) -> Option<Call> {
        let operation = &self.catalog.operations[op];
        if operation.stores_row {
            let nth = scope.rows_of(op, operation);
            return self.row(Call { op, receiver: None, args: Vec::new() }, nth, scope);
        }
        let mut scope = scope.clone();
        scope.ops.insert(0, op);
        let optional = operation.params.iter().filter(|param| !param.is_required).count() as u32;
        let chance = if scope.depth > 0 { 40 } else { 110 } / (optional + 2);
        let mut args = Vec::new();
        for (index, param) in operation.params.iter().enumerate() {
            let chance = match param.kind {
                ParamKind::VarPositional if operation.params.len() <= 3 => 80,
                ParamKind::VarKeyword => 4,
                _ if param.is_usual => 85,
                _ if self.is_plain => 0,
                _ => chance,
            };
            if param.is_required {
                let value = self.argument(op, index, &scope)?;
                scope.values.extend(value.descendants().into_iter().filter(|v| v.is_self_contained()).cloned());
                // One object rarely fills two roles.
                if self.rng.percent(85) {
                    scope.taken.push(value.clone());
                }
                args.push((index, value));
            } else if self.rng.percent(chance) {
                args.extend(self.argument(op, index, &scope).map(|value| (index, value)));
            }
        }
        Some(Call { op, receiver: receiver.map(Box::new), args })
    }

    pub(super) fn argument(&mut self, op: OpId, index: usize, scope: &Scope) -> Option<Value> {
        let param = &self.catalog.operations[op].params[index];
        let kind = param.whole_type();
        if kind == Type::Suggested {
            return self.rng.pick_early(&param.hints).cloned();
        }
        if let Some(related) = self.rng.percent(45).then(|| self.related(&kind, &param.name, scope)).flatten() {
            return Some(related);
        }
        if let Some(value) = self.rng.percent(10).then(|| self.furthest_under(&param.name, &kind)).flatten() {
            return Some(value);
        }
        let proven = self.proven.get(&(op, index)).map_or(&[][..], Vec::as_slice);
        if let Some(value) = self.rng.pick(proven).filter(|_| self.rng.percent(25)) {
            return Some(value.clone());
        }
        // Another value of a type that has worked is the best guess there is.
        let learned = self.rng.pick(proven).filter(|_| kind == Type::Any && self.rng.percent(60));
        let learned = learned.map(|value| type_of(self.language, value));
        if param.is_variadic() {
            return self.value(&kind, &param.name, scope);
        }
        if let Some(hint) =
            self.rng.pick(&param.hints).filter(|_| self.rng.percent(if self.is_plain { 70 } else { 30 }))
        {
            return Some(hint.clone());
        }
        let checked = self.rng.pick(&param.checked).filter(|_| self.rng.percent(25));
        let may_stray = !self.is_plain && (param.is_guarded || (!param.is_declared && !self.keeps_to_types));
        let strays = may_stray && kind != Type::Timer && self.rng.percent(if proven.is_empty() { 25 } else { 8 });
        let kind = if strays { &Type::Any } else { checked.or(learned.as_ref()).unwrap_or(&kind) };
        self.value(kind, &param.name, scope)
    }

    /// An earlier result, a value from elsewhere in the case, or what the receiver itself can make.
    pub(super) fn reused(&mut self, kind: &Type, scope: &Scope) -> Option<Value> {
        let catalog = self.catalog;
        let is_result =
            |given: &Type| !matches!(given, Type::Any | Type::Bool) && (*kind != Type::Any || !given.is_object());
        let locals = scope.locals_where(|given| is_result(given) && can_stand_for(catalog, given, kind));
        let chance = if *kind == Type::Any { 8 } else { 35 };
        if let Some(local) = self.rng.pick(&locals).filter(|_| self.rng.percent(chance)) {
            return Some(local.clone());
        }
        if matches!(kind, Type::Str | Type::Bytes) && scope.depth < 2 && self.rng.percent(10) {
            return self.produced(kind, scope);
        }
        let is_alike = |value: &&Value| {
            has_shape(catalog, value, kind)
                && (*kind != Type::Any
                    || (value.children().is_empty() && catalog.language.is_plain(value) && **value != Value::None))
        };
        let alike: Vec<&Value> = scope.values.iter().filter(is_alike).collect();
        self.rng.pick(&alike).filter(|_| self.rng.percent(30)).map(|value| (*value).clone())
    }

    /// Text that one of the module's own operations makes, such as `sign` for `unsign`.
    fn produced(&mut self, kind: &Type, scope: &Scope) -> Option<Value> {
        let producers: Vec<(OpId, Value)> = (self.catalog.operations.iter().enumerate())
            .filter(|(_, operation)| operation.is_target && operation.is_nestable() && !operation.params.is_empty())
            .filter(|(op, _)| scope.ops.first() != Some(op))
            .filter(|(op, _)| self.returns[*op].options().contains(kind))
            .filter_map(|(op, operation)| Some((op, scope.local_of(operation.receiver?)?)))
            .collect();
        let (op, receiver) = self.rng.pick(&producers)?.clone();
        self.call(op, Some(receiver), &scope.deeper()).map(Value::Call)
    }
}
