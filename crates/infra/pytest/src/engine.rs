//! The built-in engine as a proposer, with workers as its executor.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_application::{Assignment, Condition, Error, Limit, Order, Proposal, ProposeError, Proposer, parallel};
use testcraft_domain::{Draft, Findings, LocalSettings, Machine, ModuleError};
use testcraft_engine::{Batch, Brief, Executor, Halt, Observation, Suite};

use crate::Pytest;
use crate::worker::Worker;

const MACHINE: &Machine = Machine::OTHERS[0];
const ELSEWHERE: Condition = Condition { hash_seed: 6, order: Order::AsWritten, machine: Some(MACHINE) };
const LONGEST_IMPORT: Duration = Duration::from_secs(30);
const SHORTEST_IMPORT: Duration = Duration::from_secs(4);
const USUAL_START: Duration = Duration::from_secs(1);
/// With `--executions` there are always this many workers, so that the results do not depend on `--jobs`.
const STEADY_WORKERS: usize = 2;
const MAX_WORKERS: usize = 4;
/// No batch holds up the search for longer than this share of its time.
const LONGEST_BATCH: f64 = 0.12;

struct Workers<'a> {
    lanes: Vec<Worker<'a>>,
    /// Left out where starting it would take too much of the time. The gates make the same check.
    witness: Option<Worker<'a>>,
    /// The witnesses to try next, in case the project does not start with this one's settings.
    spare_witnesses: Box<dyn Iterator<Item = Result<Worker<'a>, Error>> + 'a>,
    limit: Limit,
    started: Instant,
    failure: Option<ProposeError>,
}

struct EngineProposal(Suite);

impl Proposer for Pytest {
    fn propose(&self, assignment: &Assignment) -> Result<Box<dyn Proposal>, ProposeError> {
        let import_limit = match assignment.limit {
            Limit::Until(end) => end.saturating_duration_since(Instant::now()).clamp(SHORTEST_IMPORT, LONGEST_IMPORT),
            Limit::Executions(_) => LONGEST_IMPORT,
        };
        let worker = move |site, condition| Worker::new(self, assignment, site, condition, import_limit);
        let count = if let Limit::Until(_) = assignment.limit {
            assignment.lanes.clamp(1, MAX_WORKERS)
        } else {
            STEADY_WORKERS
        };
        let mut lanes: Vec<Worker> =
            (0..count).map(|_| worker(assignment.site.clone(), Condition::default())).collect();
        let launched = Instant::now();
        lanes.iter_mut().try_for_each(Worker::start)?;
        let ready = lanes[0].wait_until_ready()?;
        let (limit, is_slow_to_start) = after_import(assignment.limit, launched.elapsed());
        let in_twin = move |settings: &LocalSettings| {
            Ok(worker(assignment.site.in_twin(assignment.scratch, *settings)?, ELSEWHERE))
        };
        let mut spare_witnesses = Box::new(MACHINE.settings.iter().filter(move |_| !is_slow_to_start).map(in_twin));
        let mut witness = spare_witnesses.next().transpose()?;
        witness.iter_mut().try_for_each(Worker::start)?;
        let mut workers = Workers { lanes, witness, spare_witnesses, limit, started: Instant::now(), failure: None };
        let brief = Brief {
            import: &assignment.module.import,
            path: &assignment.module.path,
            symbols: assignment.symbols.iter().map(|symbol| (symbol.name.clone(), symbol.lines.clone())).collect(),
            covered: assignment.covered,
            taken_names: assignment.taken_names,
            seed: assignment.seed,
        };
        match testcraft_engine::write_tests(ready.catalog, &mut workers, &brief) {
            Ok(suite) => {
                let seconds = workers.started.elapsed().as_secs_f64();
                tracing::debug!("the engine made {} executions in {seconds:.3} s", suite.findings().executions);
                Ok(Box::new(EngineProposal(suite)))
            }
            Err(Halt) => Err(workers.failure.take().unwrap_or(ModuleError::OutOfTime.into())),
        }
    }
}

/// The gates will import the module a few more times, which the allowance does not foresee if that is slow.
fn after_import(limit: Limit, import_time: Duration) -> (Limit, bool) {
    let Limit::Until(end) = limit else { return (limit, false) };
    let left = end.saturating_duration_since(Instant::now());
    let reserve = import_time.saturating_sub(USUAL_START).min(left / 4);
    (Limit::Until(end - reserve), import_time > USUAL_START.max(left / 6))
}

impl Proposal for EngineProposal {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        self.0.draft(without)
    }

    fn findings(&self) -> Findings {
        self.0.findings().clone()
    }
}

impl Workers<'_> {
    fn end_of(&self, batch: &Batch) -> Option<Instant> {
        let Limit::Until(end) = self.limit else { return None };
        let allowance = end.saturating_duration_since(self.started).max(Duration::from_millis(500));
        let stage_end = self.started + allowance.mul_f64(batch.until);
        Some(if batch.may_be_cut {
            stage_end.min(Instant::now() + allowance.mul_f64(LONGEST_BATCH))
        } else {
            stage_end
        })
    }

    /// If none starts, the gates will say why.
    fn start_witness(&mut self) -> Result<(), ProposeError> {
        while let Some(witness) = self.witness.as_mut().filter(|witness| !witness.is_ready()) {
            match witness.wait_until_ready() {
                Ok(_) => {}
                Err(ProposeError::ModuleError(_)) => self.witness = self.spare_witnesses.next().transpose()?,
                Err(fatal) => return Err(fatal),
            }
        }
        Ok(())
    }

    fn or_halt<T>(&mut self, result: Result<T, ProposeError>) -> Result<T, Halt> {
        result.map_err(|failure| {
            self.failure = Some(failure);
            Halt
        })
    }
}

impl Executor for Workers<'_> {
    fn run(&mut self, batch: &Batch) -> Result<Vec<Observation>, Halt> {
        let end = self.end_of(batch);
        let parts = batch.requests.chunks(batch.requests.len().div_ceil(self.lanes.len()).max(1));
        let jobs = self.lanes.iter_mut().zip(parts).map(|(worker, part)| move || worker.run(part, &batch.wanted, end));
        let seen: Result<Vec<Vec<Observation>>, ProposeError> = parallel::all(jobs).into_iter().collect();
        Ok(self.or_halt(seen)?.into_iter().flatten().collect())
    }

    fn run_elsewhere(&mut self, batch: &Batch) -> Result<Vec<Observation>, Halt> {
        let started = self.start_witness();
        self.or_halt(started)?;
        let end = self.end_of(batch);
        let Some(witness) = &mut self.witness else {
            return Ok(batch.requests.iter().map(|_| Observation::default()).collect());
        };
        let seen = witness.run(&batch.requests, &batch.wanted, end);
        self.or_halt(seen)
    }

    fn spent(&self, executions: u64) -> f64 {
        match self.limit {
            Limit::Executions(allowed) => executions as f64 / allowed.max(1) as f64,
            Limit::Until(end) => {
                self.started.elapsed().as_secs_f64()
                    / end.saturating_duration_since(self.started).as_secs_f64().max(0.5)
            }
        }
    }
}
