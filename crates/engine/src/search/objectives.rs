//! What is left to do for a module, given the existing tests and the symbols that were asked for.

use std::collections::BTreeSet;

use crate::SearchRequest;
use crate::catalog::{Catalog, GoalId, GoalKind, MutantId, OpId};

pub(super) struct Objectives {
    /// The operations that a test may end in.
    pub(super) acts: Vec<OpId>,
    /// The goals that are worth reaching, for their own sake or for the mutants behind them, in rising order.
    pub(super) sought: Vec<GoalId>,
    /// What is worth a test by itself: a line or branch that no test covers, or a mutant that none kills.
    pub(super) open: BTreeSet<Item>,
}

/// Something that the selected cases must cover between them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Goal(GoalId),
    Mutant(MutantId),
    /// A call of the function with this index that simply works.
    Success(usize),
}

impl Item {
    /// The goal that a case must reach to cover it.
    pub(super) fn goal(self, catalog: &Catalog) -> GoalId {
        match self {
            Self::Goal(goal) => goal,
            Self::Mutant(mutant) => catalog.mutants[mutant].goal,
            Self::Success(function) => catalog.functions[function].entry,
        }
    }

    pub(super) fn function(self, catalog: &Catalog) -> usize {
        catalog.goals[self.goal(catalog)].function
    }
}

impl Objectives {
    pub(super) fn new(catalog: &Catalog, request: &SearchRequest) -> Self {
        let is_named =
            |line: u32| request.symbols.is_empty() || request.symbols.iter().any(|(_, lines)| lines.contains(&line));
        let named: Vec<usize> =
            (0..catalog.functions.len()).filter(|index| is_named(catalog.functions[*index].line)).collect();
        let functions = catalog.reachable_from(&named, false);
        let (coverage, is_application) = (&request.covered.coverage, catalog.is_application());
        let is_missed_branch =
            |fork: u32| coverage.missing_branches.iter().any(|(from, _)| i64::from(*from) == i64::from(fork));
        let goals = catalog.goals.iter().enumerate().filter_map(|(id, goal)| {
            let is_new = !coverage.covered_lines.contains(&goal.line) || goal.fork.is_some_and(is_missed_branch);
            // A query's result should hold something, and so a comprehension over it should turn.
            let is_a_turn = goal.kind == GoalKind::Condition && goal.label.is_none();
            let counts = goal.kind == GoalKind::Block || (is_a_turn && is_application);
            (counts && is_new || goal.kind == GoalKind::Request).then_some(Item::Goal(id))
        });
        let mutants = (0..catalog.mutants.len()).filter(|mutant| !request.covered.settled_mutants.contains(mutant));
        let mut open = BTreeSet::from_iter(goals.chain(mutants.map(Item::Mutant)));
        let is_untested = |function: &usize| open.contains(&Item::Goal(catalog.functions[*function].entry));
        let untested = Vec::from_iter((0..catalog.functions.len()).filter(is_untested));
        open.extend(untested.into_iter().map(Item::Success));
        open.retain(|item| functions.contains(&item.function(catalog)));
        let with_work = BTreeSet::from_iter(open.iter().map(|item| item.function(catalog)));
        let sought = (0..catalog.goals.len()).filter(|goal| with_work.contains(&catalog.goals[*goal].function));
        Self { acts: acts(catalog, request), sought: sought.collect(), open }
    }
}

/// A private symbol has no operation of its own, and is tested through whatever reaches it.
fn acts(catalog: &Catalog, request: &SearchRequest) -> Vec<OpId> {
    let targets = || (0..catalog.operations.len()).filter(|op| catalog.operations[*op].is_target);
    let belongs = |op: OpId, symbol: &str| {
        catalog.operations[op].name.strip_prefix(symbol).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let symbols = || request.symbols.iter().map(|(symbol, _)| symbol);
    let takes_all = request.symbols.is_empty() || !symbols().all(|symbol| targets().any(|op| belongs(op, symbol)));
    targets().filter(|op| takes_all || symbols().any(|symbol| belongs(*op, symbol))).collect()
}
