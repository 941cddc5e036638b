//! What went wrong on the way and is worth telling the user: likely bugs, and code that no test may run.

use std::collections::{BTreeMap, HashSet};

use testcraft_domain::{Place, Suspicion, Unreached, Violation};

use super::attempts::Attempts;
use super::runner::Runner;
use super::shrink::candidates;
use crate::case::{Action, Call, Case, Value};
use crate::catalog::{Catalog, Form, GoalId, OpId, Param, Type};
use crate::cost::Cost;
use crate::language::CommonError;
use crate::observation::{CrashKind, Depth, Detail, Observation, Outcome, Test};
use crate::slots::{Role, Slot, slots};
use crate::{Renderer, SearchRequest, Stopped};

const MAX_SUSPICIONS: usize = 8;
const MODEST_NUMBER: i64 = 1000;

/// How a likely bug shows itself.
#[derive(PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
enum Symptom {
    #[display("does not seem to finish")]
    Hangs,
    #[display("hides its {_0} in a broad handler")]
    Hides(String),
    #[display("raises {_0}")]
    Raises(String),
}

pub(super) struct Suspects<'a> {
    renderer: &'a dyn Renderer,
    /// By place and symptom, the cheapest case.
    crashes: BTreeMap<(Place, Symptom), (u32, Case)>,
    blocked: BTreeMap<(OpId, String), Violation>,
    has_worked: HashSet<OpId>,
    pub(super) attempts: Attempts,
}

impl<'a> Suspects<'a> {
    pub(super) fn new(renderer: &'a dyn Renderer) -> Self {
        Self {
            renderer,
            crashes: BTreeMap::new(),
            blocked: BTreeMap::new(),
            has_worked: HashSet::new(),
            attempts: Attempts::default(),
        }
    }

    pub(super) fn note(&mut self, catalog: &Catalog, case: &Case, cost: Cost, outcome: &Outcome) {
        let Some(op) = case.op() else { return };
        let died = Violation { what: "ends the process".into(), allow: None, place: None };
        match outcome {
            Outcome::Returned(_) => _ = self.has_worked.insert(op),
            Outcome::Blocked(violation) => {
                _ = self.blocked.entry((op, violation.what.clone())).or_insert_with(|| violation.clone());
            }
            Outcome::Died => _ = self.blocked.insert((op, died.what.clone()), died),
            _ if cost.type_mismatches == 0 => self.note_crash(catalog, case, cost.total, outcome),
            _ => {}
        }
    }

    /// Only a fresh run sees what a case does to the state of distant modules.
    pub(super) fn note_unconfirmed(&mut self, catalog: &Catalog, case: &Case, seen: &Observation) {
        if let (Some(op), Outcome::Blocked(violation)) = (case.op(), &seen.outcome) {
            self.blocked.entry((op, violation.what.clone())).or_insert_with(|| violation.clone());
            self.attempts.overrule(catalog, seen, violation);
        }
    }

    pub(super) fn note_crash(&mut self, catalog: &Catalog, case: &Case, cost: u32, outcome: &Outcome) {
        let Some(key) = symptom(catalog, case, outcome) else { return };
        let is_cheapest = self.crashes.get(&key).is_none_or(|(known, _)| cost < *known);
        if is_cheapest && self.renderer.one_line(catalog, case).is_some() {
            self.crashes.insert(key, (cost, case.clone()));
        }
    }

    /// Drops the doubtful crashes, and makes each reproduction as short as it can be.
    pub(super) fn shrink(&mut self, runner: &mut Runner) -> Result<(), Stopped> {
        // A function that never worked was more likely misunderstood than broken.
        let is_understood = |case: &Case| case.op().is_some_and(|op| self.has_worked.contains(&op));
        let language = &runner.catalog.language;
        self.crashes.retain(|(_, symptom), (_, case)| match symptom {
            Symptom::Hides(_) => true,
            Symptom::Raises(error) if language.error_named(error) == Some(CommonError::UndefinedName) => true,
            _ => is_understood(case),
        });
        let mut costs: Vec<u32> = self.crashes.values().map(|(cost, _)| *cost).collect();
        costs.sort_unstable();
        self.crashes.retain(|_, (cost, _)| costs.get(MAX_SUSPICIONS).is_none_or(|limit| *cost < *limit));
        for _ in 0..4 {
            let simpler_than =
                |(_, case): &(u32, Case)| candidates(runner.catalog, case, &HashSet::new()).into_iter().take(8);
            let simpler = Vec::from_iter(self.crashes.values().flat_map(simpler_than));
            let seen = runner.run(simpler.iter().map(|(_, case)| (case, Vec::new())).collect(), Depth::Search, 1.05)?;
            for ((cost, case), seen) in simpler.into_iter().zip(seen) {
                let known = symptom(runner.catalog, &case, &seen.outcome).and_then(|key| self.crashes.get_mut(&key));
                known.filter(|known| cost < known.0).into_iter().for_each(|known| *known = (cost, case.clone()));
            }
        }
        self.drop_refused(runner)?;
        // The search gives up on long loops early, so each must show itself once more.
        let seen =
            runner.run(self.crashes.values().map(|(_, case)| (case, Vec::new())).collect(), Depth::Fresh, 1.3)?;
        let mut seen = seen.iter();
        self.crashes.retain(|key, (_, case)| {
            seen.next().and_then(|again| symptom(runner.catalog, case, &again.outcome)).as_ref() == Some(key)
        });
        Ok(())
    }

    /// Drops the crashes on a value that one of the module's own validators refuses.
    fn drop_refused(&mut self, runner: &mut Runner) -> Result<(), Stopped> {
        let catalog = runner.catalog;
        let of_crash = |(index, (_, case)): (usize, &(u32, Case))| {
            validations(catalog, case).into_iter().map(move |each| (index, each))
        };
        let checks = Vec::from_iter(self.crashes.values().enumerate().flat_map(of_crash));
        let seen = runner.run(checks.iter().map(|(_, case)| (case, Vec::new())).collect(), Depth::Checks, 1.1)?;
        let says_no =
            |detail: &Detail| detail.checks.first().is_some_and(|check| check.test == Test::Is(Value::Bool(false)));
        let is_refusal = |seen: &Observation| seen.outcome.raised().is_some() || seen.detail.iter().any(says_no);
        let refused = checks.iter().zip(&seen).filter(|(_, seen)| is_refusal(seen));
        let refused: HashSet<usize> = refused.map(|((index, _), _)| *index).collect();
        let mut indices = 0..;
        self.crashes.retain(|_, _| indices.next().is_some_and(|index| !refused.contains(&index)));
        Ok(())
    }

    pub(super) fn suspicions(&self, catalog: &Catalog, request: &SearchRequest) -> Vec<Suspicion> {
        let relevant = (self.crashes.iter())
            .filter(|((place, symptom), _)| place.path == *request.path || matches!(symptom, Symptom::Hides(_)));
        let described = relevant.filter_map(|((place, symptom), (_, case))| {
            let reproduction = self.renderer.one_line(catalog, case)?;
            Some(Suspicion { place: place.clone(), reproduction, symptom: symptom.to_string() })
        });
        described.collect()
    }

    /// The places where the sandbox stopped a case and a goal is still without a test.
    pub(super) fn unreached(
        &self,
        catalog: &Catalog,
        request: &SearchRequest,
        is_open: &dyn Fn(GoalId) -> bool,
    ) -> Vec<Unreached> {
        let mut found: Vec<Unreached> = Vec::new();
        for ((op, _), violation) in &self.blocked {
            let Some(function) = catalog.operations[*op].function else { continue };
            let reached = catalog.reachable_from(&[function], true);
            let open = (0..catalog.goals.len())
                .find(|goal| reached.contains(&catalog.goals[*goal].function) && is_open(*goal));
            let Some(open) = open else { continue };
            let place_in_module = violation.place.clone().filter(|place| place.path == *request.path);
            let place =
                place_in_module.unwrap_or_else(|| Place { path: request.path.clone(), line: catalog.goals[open].line });
            if found.iter().all(|known| known.place != place) {
                found.push(Unreached { place, reason: violation.what.clone(), allow: violation.allow.clone() });
            }
        }
        found.sort_by(|a, b| a.place.cmp(&b.place));
        found
    }
}

/// For each argument of the case, a call of each function that is there to check a value of that name.
fn validations(catalog: &Catalog, case: &Case) -> Vec<Case> {
    const VERBS: [&str; 5] = ["validate_", "check_", "ensure_", "verify_", "is_valid"];
    let mut found = Vec::new();
    for (op, operation) in catalog.operations.iter().enumerate().filter(|(op, _)| case.op() != Some(*op)) {
        let (Form::Function(symbol), [checked, optional @ ..]) = (&operation.form, &operation.params[..]) else {
            continue;
        };
        if VERBS.iter().any(|verb| symbol.name().starts_with(verb)) && optional.iter().all(|param| !param.is_required) {
            let is_about = |slot: &Slot| {
                let name = slot.name(catalog);
                slot.role == Role::Argument && (name == checked.name || symbol.name().ends_with(&format!("_{name}")))
            };
            let given = slots(catalog, case).into_iter().filter(is_about).map(|slot| slot.get(case).clone());
            for value in given.filter(Value::is_self_contained) {
                let mut check = Case::default();
                check.push(Action::Call(Call { op, receiver: None, args: vec![(0, value)] }));
                found.push(check);
            }
        }
    }
    found
}

/// Where and how the case went wrong, if the code is more likely at fault than the input.
fn symptom(catalog: &Catalog, case: &Case, outcome: &Outcome) -> Option<(Place, Symptom)> {
    let keeps_to_annotations = || {
        let is_known_to_fit = |param: &Param| param.is_declared && !param.is_guarded && param.element.is_precise();
        let mut params = case.calls().into_iter().flat_map(|call| &catalog.operations[call.op].params);
        let is_open_ended = params.any(Param::is_variadic);
        let may_be_none = |op: OpId| catalog.operations[op].returns.options().contains(&Type::None);
        let passes_none_on = case.values().iter().any(|value| match value {
            Value::Local(id) => case.step(*id).and_then(|step| case.op_of(step)).is_some_and(may_be_none),
            Value::Call(call) => may_be_none(call.op),
            _ => false,
        });
        let calls_a_result = case.steps.iter().any(|step| matches!(step.action, Action::Apply { .. }));
        // No annotation says that an object must be filled in before it is passed.
        let is_blank = |call: &&Call| {
            let operation = &catalog.operations[call.op];
            call.args.is_empty() && !operation.is_target && matches!(operation.form, Form::Construct(_))
        };
        !is_open_ended
            && !case.calls().iter().any(is_blank)
            && !calls_a_result
            && !passes_none_on
            && slots(catalog, case).iter().all(|slot| slot.param(catalog).is_none_or(is_known_to_fit))
    };
    // No annotation says what a file or a service may hold.
    let has_outside_data = || {
        case.values().iter().any(|value| matches!(value, Value::Temp { .. }))
            || case.calls().iter().any(|call| matches!(catalog.operations[call.op].form, Form::Fake(_)))
    };
    // Such a function may rely on what its callers have checked.
    let is_shielded = catalog
        .acted_function(case)
        .map(|index| &catalog.functions[index])
        .is_some_and(|function| function.is_vetted || (function.is_private && !function.name.ends_with("__")));
    match outcome {
        Outcome::Crash(crash) if crash.in_own_code => {
            let error = catalog.language.error_named(&crash.name);
            let is_suspect = match crash.kind {
                _ if is_shielded && error != Some(CommonError::UndefinedName) => false,
                CrashKind::Bug => {
                    !matches!(error, Some(CommonError::IndexOutOfRange | CommonError::TooDeep))
                        || keeps_to_annotations()
                }
                CrashKind::BadValue if error != Some(CommonError::MissingKey) => false,
                CrashKind::BadValue | CrashKind::WrongType => keeps_to_annotations() && !has_outside_data(),
            };
            let symptom = if crash.is_hidden { Symptom::Hides } else { Symptom::Raises }(crash.name.clone());
            Some((crash.place.clone().filter(|_| is_suspect)?, symptom))
        }
        Outcome::Hang(place) => {
            let is_modest =
                case.values().iter().all(|value| !matches!(value, Value::Int(n) if n.saturating_abs() > MODEST_NUMBER));
            // The line on which it was stopped is a matter of chance, so the start of the function is reported.
            let place = place.clone().filter(|_| is_modest && !is_shielded)?;
            let start =
                catalog.functions.iter().map(|function| function.line).filter(|line| *line <= place.line).max()?;
            Some((Place { line: start, ..place }, Symptom::Hangs))
        }
        _ => None,
    }
}
