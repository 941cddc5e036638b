//! How the calls of each function ended, which explains why one got no test.

use testcraft_domain::{Place, Untested};

use crate::SearchRequest;
use crate::case::Case;
use crate::catalog::{Catalog, GoalId, GoalKind};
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
            let is_callable = catalog.operations.iter().any(|call| call.is_target && call.function == Some(index));
            let at_least = if is_callable { Ending::NotTried } else { Ending::NotReached };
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
