//! Cases as source for the Python worker.

use serde::Serialize;
use testcraft_engine::case::{Action, Step, StepId};
use testcraft_engine::catalog::{Catalog, Form, MutantId, OpId};
use testcraft_engine::observation::{Depth, Observation, Outcome, Trial};

use super::expr::Constant;
use super::lower::{Purpose, Statement, lower};

/// A case as the worker reads it. In its source, `S` maps `module:name` to objects, `D` consumes a lazy result, `E`
/// enters a context manager and `L` leaves it.
#[derive(Debug, Serialize)]
pub struct WorkerCase {
    setup: String,
    act: String,
    /// What `K[0]`, `K[1]` and so on stand for. Cases that differ only in these are compiled once.
    constants: Vec<Constant>,
    result: Option<String>,
    /// The variables whose state may be asserted.
    roots: Vec<String>,
    fixtures: Vec<String>,
    /// The id and the operation of each step that is a call, for the worker's suggestions to refer to.
    calls: Vec<(StepId, OpId)>,
    tests_setup: bool,
    mutants: Vec<MutantId>,
    depth: Depth,
    /// The step that each line of the set-up belongs to.
    #[serde(skip)]
    steps: Vec<usize>,
}

impl WorkerCase {
    pub fn new(catalog: &Catalog, (case, mutants): &Trial, depth: Depth) -> Self {
        let program = lower(catalog, case);
        let mut constants = Vec::new();
        let mut line = |statement: &Statement| {
            // The confirming run uses the very literals that the test will hold.
            let source = statement.expr.for_worker((!depth.is_fresh()).then_some(&mut constants));
            // An object that can be iterated is no lazy result of its constructor.
            let call = case.steps.get(statement.step).and_then(Step::call).filter(|_| statement.is_step);
            let constructs = call.is_some_and(|call| matches!(catalog.operations[call.op].form, Form::Construct(_)));
            match (&statement.target, statement.purpose) {
                (Some(name), Purpose::MaybeLazy) if !constructs => format!("{name} = D('{name}', {source})\n"),
                (Some(name), Purpose::Opens) => format!("{name} = E({source})\n"),
                (_, Purpose::Expects) => format!("with {source}:\n "),
                (_, Purpose::Closes) => format!("L({source})\n"),
                (Some(name), _) => format!("{name} = {source}\n"),
                (None, _) => source + "\n",
            }
        };
        let (setup, act) = program.statements.split_at(program.statements.len() - 1);
        let bound = Vec::from_iter(program.statements.iter().filter_map(|statement| statement.target.clone()));
        let call = |step: &Step| if let Action::Call(call) = &step.action { Some((step.id, call.op)) } else { None };
        Self {
            setup: setup.iter().map(&mut line).collect(),
            act: line(&act[0]),
            constants,
            result: act[0].target.clone(),
            roots: [&program.fixtures[..], &bound, &catalog.standing_fixtures].concat(),
            fixtures: [&catalog.standing_fixtures[..], &program.fixtures].concat(),
            calls: case.steps.iter().filter_map(call).collect(),
            tests_setup: case.tests_setup,
            mutants: mutants.clone(),
            depth,
            steps: setup.iter().map(|statement| statement.step).collect(),
        }
    }

    /// The worker's answer in the engine's terms: the worker names the line of a failed set-up, the engine its step.
    pub fn translate(&self, mut observation: Observation) -> Observation {
        if let Outcome::SetupFailed(place) = &mut observation.outcome {
            *place = self.steps.get(*place).copied().unwrap_or(0);
        }
        observation
    }
}
