//! What went wrong on the way and is worth telling the user: likely bugs, and code that no test may run.

use std::collections::{BTreeMap, HashSet};

use testcraft_domain::{Place, Suspicion, Unreached, Violation};

use super::runner::Runner;
use super::shrink::candidates;
use crate::case::{Action, Case, Value};
use crate::catalog::{Catalog, Form, GoalId, OpId, Type};
use crate::cost::Cost;
use crate::observation::{AccidentKind, Depth, Outcome};
use crate::slots::slots;
use crate::{Brief, Halt, render};

const MAX_SUSPICIONS: usize = 8;
const HIDES: &str = "hides";
const MODEST_NUMBER: i64 = 1000;

#[derive(Default)]
pub(super) struct Suspects {
    /// By place and symptom, the cheapest case.
    accidents: BTreeMap<(Place, String), (u32, Case)>,
    blocked: BTreeMap<(OpId, String), Violation>,
    has_worked: HashSet<OpId>,
}

impl Suspects {
    pub(super) fn note(&mut self, catalog: &Catalog, case: &Case, cost: Cost, outcome: &Outcome) {
        let Some(op) = case.op() else { return };
        let died = Violation { what: "ends the process".into(), allow: None, place: None };
        match outcome {
            Outcome::Returned(_) => _ = self.has_worked.insert(op),
            Outcome::Blocked(violation) => {
                _ = self.blocked.entry((op, violation.what.clone())).or_insert_with(|| violation.clone());
            }
            Outcome::Died => _ = self.blocked.insert((op, died.what.clone()), died),
            _ if cost.misfits == 0 => self.note_accident(catalog, case, cost.total, outcome),
            _ => {}
        }
    }

    pub(super) fn note_accident(&mut self, catalog: &Catalog, case: &Case, cost: u32, outcome: &Outcome) {
        let Some(key) = symptom(catalog, case, outcome) else { return };
        let is_cheapest = self.accidents.get(&key).is_none_or(|(known, _)| cost < *known);
        if is_cheapest && render::fits_one_line(catalog, case) {
            self.accidents.insert(key, (cost, case.clone()));
        }
    }

    /// Drops the doubtful, and makes each reproduction as short as it can be.
    pub(super) fn shrink(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        // A function that never worked was more likely misunderstood than broken.
        let is_understood = |case: &Case| case.op().is_some_and(|op| self.has_worked.contains(&op));
        self.accidents.retain(|(_, symptom), (_, case)| {
            is_understood(case) || symptom.contains("NameError") || symptom.starts_with(HIDES)
        });
        let mut costs: Vec<u32> = self.accidents.values().map(|(cost, _)| *cost).collect();
        costs.sort_unstable();
        self.accidents.retain(|_, (cost, _)| costs.get(MAX_SUSPICIONS).is_none_or(|limit| *cost < *limit));
        for _ in 0..4 {
            let simpler = self
                .accidents
                .values()
                .flat_map(|(_, case)| candidates(runner.catalog, case, &HashSet::new()).into_iter().take(8));
            let simpler: Vec<(u32, Case)> = simpler.collect();
            let seen =
                runner.run(simpler.iter().map(|(_, case)| (case, Vec::new())).collect(), Depth::Search, &[], 1.05)?;
            for ((cost, case), seen) in simpler.into_iter().zip(seen) {
                let known = symptom(runner.catalog, &case, &seen.outcome).and_then(|key| self.accidents.get_mut(&key));
                known.filter(|known| cost < known.0).into_iter().for_each(|known| *known = (cost, case.clone()));
            }
        }
        // The search gives up on long loops early, so each must show itself once more.
        let seen = runner.run(
            self.accidents.values().map(|(_, case)| (case, Vec::new())).collect(),
            Depth::Fresh,
            &[],
            1.3,
        )?;
        let mut seen = seen.iter();
        self.accidents.retain(|key, (_, case)| {
            seen.next().and_then(|again| symptom(runner.catalog, case, &again.outcome)).as_ref() == Some(key)
        });
        Ok(())
    }

    pub(super) fn suspicions(&self, catalog: &Catalog, brief: &Brief) -> Vec<Suspicion> {
        let own = self
            .accidents
            .iter()
            .filter(|((place, symptom), _)| place.path == *brief.path || symptom.starts_with(HIDES));
        let described = own.map(|((place, symptom), (_, case))| Suspicion {
            place: place.clone(),
            reproduction: render::one_line(catalog, case),
            symptom: symptom.clone(),
        });
        described.collect()
    }

    /// Only where something is still without a test.
    pub(super) fn unreached(
        &self,
        catalog: &Catalog,
        brief: &Brief,
        is_open: &dyn Fn(GoalId) -> bool,
    ) -> Vec<Unreached> {
        let mut found: Vec<Unreached> = Vec::new();
        for ((op, _), violation) in &self.blocked {
            let Some(function) = catalog.operations[*op].function else { continue };
            let reached = catalog.reachable_from(&[function], true);
            let open = (0..catalog.goals.len())
                .find(|goal| reached.contains(&catalog.goals[*goal].function) && is_open(*goal));
            let Some(open) = open else { continue };
            let own_place = violation.place.clone().filter(|place| place.path == *brief.path);
            let place = own_place.unwrap_or_else(|| Place { path: brief.path.clone(), line: catalog.goals[open].line });
            if found.iter().all(|known| known.place != place) {
                found.push(Unreached { place, reason: violation.what.clone(), allow: violation.allow.clone() });
            }
        }
        found.sort_by(|a, b| a.place.cmp(&b.place));
        found
    }
}

/// Where and how the case went wrong, if the code is more likely at fault than the input.
fn symptom(catalog: &Catalog, case: &Case, outcome: &Outcome) -> Option<(Place, String)> {
    let keeps_to_annotations = || {
        let is_vouched_for =
            |param: &crate::catalog::Param| param.is_declared && !param.is_guarded && param.element.is_precise();
        let is_open_ended = case
            .calls()
            .iter()
            .any(|call| catalog.operations[call.op].params.iter().any(|p| p.is_variadic() && !p.is_declared));
        let may_be_none = |op: OpId| catalog.operations[op].returns.options().contains(&Type::None);
        let passes_none_on = case.values().iter().any(|value| match value {
            Value::Local(id) => case.step(*id).and_then(|step| case.op_of(step)).is_some_and(may_be_none),
            Value::Call(call) => may_be_none(call.op),
            _ => false,
        });
        let calls_a_result = case.steps.iter().any(|step| matches!(step.action, Action::Apply { .. }));
        !is_open_ended
            && !calls_a_result
            && !passes_none_on
            && slots(catalog, case).iter().all(|slot| slot.param(catalog).is_none_or(is_vouched_for))
    };
    // No annotation says what a file or a service may hold.
    let has_outside_data = || {
        case.values().iter().any(|value| matches!(value, Value::Temp { .. }))
            || case.calls().iter().any(|call| matches!(catalog.operations[call.op].form, Form::Fake(_)))
    };
    match outcome {
        Outcome::Accident(accident) => {
            let is_suspect = match accident.kind {
                AccidentKind::Slip => accident.in_own_code && (accident.name != "IndexError" || keeps_to_annotations()),
                AccidentKind::Misfit => accident.in_own_code && keeps_to_annotations() && !has_outside_data(),
                AccidentKind::BadValue => {
                    accident.in_own_code && accident.name == "KeyError" && keeps_to_annotations() && !has_outside_data()
                }
            };
            let symptom = match accident.is_hidden {
                true => format!("{HIDES} its {} in a broad handler", accident.name),
                false => format!("raises {}", accident.name),
            };
            Some((accident.place.clone().filter(|_| is_suspect)?, symptom))
        }
        Outcome::Hang(place) => {
            let is_modest =
                case.values().iter().all(|value| !matches!(value, Value::Int(n) if n.saturating_abs() > MODEST_NUMBER));
            // The line on which it was stopped is chance; the function is not.
            let place = place.clone().filter(|_| is_modest)?;
            let start =
                catalog.functions.iter().map(|function| function.line).filter(|line| *line <= place.line).max()?;
            Some((Place { line: start, ..place }, "does not seem to finish".to_owned()))
        }
        _ => None,
    }
}
