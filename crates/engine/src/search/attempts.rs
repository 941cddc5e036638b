//! How the calls of each function ended, which explains why one got no test.

use testcraft_domain::{Place, Untested, Violation};

use crate::SearchRequest;
use crate::case::Case;
use crate::catalog::{Catalog, GoalId, GoalKind, Type};
use crate::observation::{Observation, Outcome};

/// How far a call got, the worst first.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
enum Ending {
    #[default]
    #[display("the time ran out before it was tried; raise --budget")]
    NotTried,
    #[display("the search found no call that reaches it")]
    NotReached,
    #[display("the search could not build what it takes")]
    NotSetUp,
    #[display("it does not finish for the inputs that were tried")]
    Hangs,
    #[display("it raises {_0} for the inputs that were tried")]
    Crashes(String),
    #[display("it {_0}")]
    Blocked(String, Option<String>),
    #[display("the search found no result of it that a test could rely on")]
    Finishes,
}

/// The best ending so far for each function.
#[derive(Default)]
pub(super) struct Attempts(Vec<Ending>);

impl Attempts {
    pub(super) fn note(&mut self, catalog: &Catalog, case: &Case, seen: &Observation) {
        let ending = match &seen.outcome {
            Outcome::NotRun => return,
            Outcome::SetupFailed(_) => Ending::NotSetUp,
            Outcome::Hang(_) => Ending::Hangs,
            Outcome::Crash(crash) => Ending::Crashes(crash.name.clone()),
            Outcome::Died => Ending::Blocked("ends the process".into(), None),
            Outcome::Blocked(violation) => Ending::Blocked(violation.what.clone(), violation.allow.clone()),
            Outcome::Returned(_) | Outcome::Raised(_) | Outcome::Unfit => Ending::Finishes,
        };
        // A request that is turned away has finished, but not in the function that it was meant for.
        let if_not_entered = if ending == Ending::Finishes { &Ending::NotReached } else { &ending };
        let called = case.op().and_then(|op| catalog.operations[op].function);
        self.0.resize(catalog.functions.len(), Ending::NotTried);
        for (index, (function, best)) in catalog.functions.iter().zip(&mut self.0).enumerate() {
            let is_entered = seen.goals.binary_search(&function.entry).is_ok();
            let own = if is_entered { Some(&ending) } else { (called == Some(index)).then_some(if_not_entered) };
            if let Some(better) = own.filter(|own| **own > *best) {
                best.clone_from(better);
            }
        }
    }

    /// For a case that had seemed to finish well.
    pub(super) fn overrule(&mut self, catalog: &Catalog, seen: &Observation, violation: &Violation) {
        let entered = catalog.functions.iter().zip(&mut self.0).filter(|(function, _)| seen.reaches(function.entry));
        entered.for_each(|(_, best)| *best = Ending::Blocked(violation.what.clone(), violation.allow.clone()));
    }

    /// The functions that no selected case enters.
    pub(super) fn untested(
        &self,
        catalog: &Catalog,
        request: &SearchRequest,
        is_open: &dyn Fn(GoalId) -> bool,
    ) -> Vec<Untested> {
        let functions =
            catalog.functions.iter().enumerate().filter(|(_, function)| {
                is_open(function.entry) && catalog.goals[function.entry].kind != GoalKind::Request
            });
        let explained = functions.map(|(index, function)| {
            let call = catalog.operations.iter().find(|call| call.is_target && call.function == Some(index));
            let can_be_made = |kind: &Type| match kind {
                Type::Instance(class) => catalog.can_make(*class),
                _ => *kind != Type::Unbuildable,
            };
            let mut required = call.iter().flat_map(|call| &call.params).filter(|param| param.is_required);
            let at_least = match call {
                None => Ending::NotReached,
                Some(_) if required.all(|param| param.element.options().iter().any(can_be_made)) => Ending::NotTried,
                Some(_) => Ending::NotSetUp,
            };
            let ending = self.0.get(index).cloned().unwrap_or_default().max(at_least);
            Untested {
                function: function.name.clone(),
                place: Place { path: request.path.clone(), line: function.line },
                reason: ending.to_string(),
                allow: if let Ending::Blocked(_, allow) = ending { allow } else { None },
            }
        });
        explained.collect()
    }
}
