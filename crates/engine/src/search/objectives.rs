//! What is left to do for a module, given the existing tests and the symbols that were asked for.

use crate::SearchRequest;
use crate::catalog::{Catalog, GoalId, GoalKind, MutantId, OpId};

pub(super) struct Objectives {
    /// The operations that a test may end in.
    pub(super) acts: Vec<OpId>,
    /// Worth reaching, for its own sake or for the mutants behind it.
    sought: Vec<bool>,
    /// Worth a test by itself, as a line or branch that no test covers.
    counted: Vec<bool>,
    open_mutants: Vec<bool>,
}

impl Objectives {
    pub(super) fn new(catalog: &Catalog, request: &SearchRequest) -> Self {
        let is_named =
            |line: u32| request.symbols.is_empty() || request.symbols.iter().any(|(_, lines)| lines.contains(&line));
        let named: Vec<usize> =
            (0..catalog.functions.len()).filter(|index| is_named(catalog.functions[*index].line)).collect();
        let functions = catalog.reachable_from(&named, false);
        let coverage = &request.covered.coverage;
        let counted: Vec<bool> = (catalog.goals.iter())
            .map(|goal| {
                let is_missed_branch =
                    |fork: u32| coverage.missing_branches.iter().any(|(from, _)| i64::from(*from) == i64::from(fork));
                let is_new = !coverage.covered_lines.contains(&goal.line) || goal.fork.is_some_and(is_missed_branch);
                goal.kind == GoalKind::Block && is_new && functions.contains(&goal.function)
            })
            .collect();
        let open_mutants: Vec<bool> = (0..catalog.mutants.len())
            .map(|mutant| {
                functions.contains(&catalog.function_of(mutant)) && !request.covered.settled_mutants.contains(&mutant)
            })
            .collect();
        let mut has_work = vec![false; catalog.functions.len()];
        (0..counted.len()).filter(|goal| counted[*goal]).for_each(|goal| has_work[catalog.goals[goal].function] = true);
        (0..open_mutants.len())
            .filter(|mutant| open_mutants[*mutant])
            .for_each(|mutant| has_work[catalog.function_of(mutant)] = true);
        let sought = catalog.goals.iter().map(|goal| has_work[goal.function]).collect();
        Self { acts: acts(catalog, request), sought, counted, open_mutants }
    }

    pub(super) fn seeks_goal(&self, goal: GoalId) -> bool {
        self.sought[goal]
    }

    pub(super) fn counts_goal(&self, goal: GoalId) -> bool {
        self.counted[goal]
    }

    pub(super) fn counts_mutant(&self, mutant: MutantId) -> bool {
        self.open_mutants[mutant]
    }
}

/// A private symbol has no operation of its own, and is tested through whatever reaches it.
fn acts(catalog: &Catalog, request: &SearchRequest) -> Vec<OpId> {
    let targets = || (0..catalog.operations.len()).filter(|op| catalog.operations[*op].is_target);
    let belongs = |op: OpId, symbol: &str| {
        catalog.operations[op].name.strip_prefix(symbol).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if request.symbols.is_empty() || !request.symbols.iter().all(|(symbol, _)| targets().any(|op| belongs(op, symbol)))
    {
        return targets().collect();
    }
    targets().filter(|op| request.symbols.iter().any(|(symbol, _)| belongs(*op, symbol))).collect()
}
