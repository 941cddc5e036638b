//! The built-in engine as a proposer for Python: workers run its cases, and its model is written as a pytest file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use testcraft_api::Contract;
use testcraft_application::{Condition, Error, Limit, Order, ProposeError, parallel};
use testcraft_domain::{Claim, Draft, Findings, LocalSettings, Machine, ModuleError, Proposal};
use testcraft_engine::observation::Depth;
use testcraft_engine::{Batch, Executor, Observation, SearchRequest, Stopped, Suite};
use testcraft_python::{Assignment, Engine};
use testcraft_render::python::{self, PythonRenderer};

use crate::Pytest;
use crate::worker::Worker;

const MACHINE: &Machine = Machine::OTHERS[0];
const ELSEWHERE: Condition = Condition { hash_seed: 6, order: Order::AsWritten, machine: Some(MACHINE) };
const MAX_IMPORT_TIME: Duration = Duration::from_secs(30);
const MIN_IMPORT_TIME: Duration = Duration::from_secs(4);
const USUAL_START: Duration = Duration::from_secs(1);
/// With `--executions` there are always this many workers, so that the results do not depend on `--jobs`.
const FIXED_WORKERS: usize = 2;
const MAX_WORKERS: usize = 4;
/// No batch holds up the search for longer than this share of its time.
const MAX_BATCH_SHARE: f64 = 0.12;

/// The engine's executor.
struct Workers<'a> {
    /// The workers that share each batch.
    lanes: Vec<Worker<'a>>,
    /// The worker that acts as another machine. It is left out if it is slow to start, since the gates make the
    /// same check.
    elsewhere: Option<Worker<'a>>,
    /// The workers to try in its place, in case the project does not start with its settings.
    other_settings: Box<dyn Iterator<Item = Result<Worker<'a>, Error>> + 'a>,
    limit: Limit,
    started: Instant,
    failure: Option<ProposeError>,
    contract: Option<Contract<'a>>,
}

struct EngineProposal {
    suite: Suite,
    findings: Findings,
    notes: Vec<String>,
}

impl Engine for Pytest {
    fn propose(&self, assignment: &Assignment) -> Result<Box<dyn Proposal>, ProposeError> {
        let import_limit = match assignment.limit {
            Limit::Until(end) => end.saturating_duration_since(Instant::now()).clamp(MIN_IMPORT_TIME, MAX_IMPORT_TIME),
            Limit::Executions(_) => MAX_IMPORT_TIME,
        };
        let worker = move |copy, condition| Worker::new(self, assignment, copy, condition, import_limit);
        let count =
            if let Limit::Until(_) = assignment.limit { assignment.lanes.clamp(1, MAX_WORKERS) } else { FIXED_WORKERS };
        let start = |(): &()| {
            let mut lane = worker(assignment.copy.clone(), Condition::default());
            Ok((lane.wait_until_ready(), lane))
        };
        let launched = Instant::now();
        let started = parallel::map_runs(&vec![(); count], count, start, |(catalog, _)| catalog.is_ok())?;
        let (mut catalogs, lanes): (Vec<_>, Vec<Worker>) = started.into_iter().unzip();
        let mut catalog = python::complete_catalog(catalogs.swap_remove(0)?);
        let contract = assignment.api.map(|api| Contract::new(api, &assignment.module.path, &mut catalog));
        let for_application = assignment.for_application.filter(|_| catalog.is_application());
        let start_time = || match assignment.limit {
            // A gate may have to start the application afresh, however quickly a resident was ready.
            Limit::Until(_) => self.residents.note_start(&assignment.copy.member, launched.elapsed()),
            // Which job meets a resident depends on the clock, and with `--executions` nothing may.
            Limit::Executions(_) => launched.elapsed(),
        };
        let limit = for_application.map_or(assignment.limit, |limit| limit(start_time()));
        let (reduced, is_slow_to_start) = after_import(limit, launched.elapsed());
        // An application's schedule foresees its slow starts.
        let limit = if for_application.is_some() { limit } else { reduced };
        let may_be_resident = lanes.iter().all(|lane| lane.may_be_resident);
        let in_twin = move |settings: &LocalSettings| {
            let mut elsewhere = worker(assignment.copy.in_twin(*settings)?, ELSEWHERE);
            elsewhere.may_be_resident = may_be_resident;
            Ok(elsewhere)
        };
        let mut other_settings = Box::new(MACHINE.settings.iter().filter(move |_| !is_slow_to_start).map(in_twin));
        let mut elsewhere = other_settings.next().transpose()?;
        elsewhere.iter_mut().try_for_each(Worker::start)?;
        let mut workers =
            Workers { lanes, elsewhere, other_settings, limit, started: Instant::now(), failure: None, contract };
        let request = SearchRequest {
            import: &assignment.module.import,
            path: &assignment.module.path,
            symbols: (assignment.symbols.iter())
                .map(|symbol| (python::operation_name(&symbol.name).to_owned(), symbol.lines.clone()))
                .collect(),
            covered: assignment.covered,
            taken_names: assignment.taken_names,
            seed: assignment.seed,
        };
        let found = testcraft_engine::find_tests(catalog, &mut workers, &PythonRenderer, &request);
        let (suite, mut findings) =
            found.map_err(|Stopped| workers.failure.unwrap_or(ModuleError::OutOfTime.into()))?;
        let notes = Vec::from_iter(workers.contract.map(|contract| contract.conclude(&mut findings)));
        let seconds = workers.started.elapsed().as_secs_f64();
        tracing::debug!("the engine made {} executions in {seconds:.3} s", findings.executions);
        Ok(Box::new(EngineProposal { suite, findings, notes }))
    }
}

/// The gates will import the module a few more times, which the budget does not foresee if that is slow.
fn after_import(limit: Limit, import_time: Duration) -> (Limit, bool) {
    let Limit::Until(end) = limit else { return (limit, false) };
    let left = end.saturating_duration_since(Instant::now());
    let reserve = import_time.saturating_sub(USUAL_START).min(left / 4);
    (Limit::Until(end - reserve), import_time > USUAL_START.max(left / 6))
}

impl Proposal for EngineProposal {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let draft = python::pytest_file(&self.suite.model(without));
        Draft { notes: [self.notes.clone(), draft.notes].concat(), ..draft }
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }

    fn claims(&self) -> BTreeMap<usize, Claim> {
        self.suite.claims()
    }
}

impl Workers<'_> {
    fn end_of(&self, batch: &Batch) -> Option<Instant> {
        let Limit::Until(end) = self.limit else { return None };
        let budget = end.saturating_duration_since(self.started).max(Duration::from_millis(500));
        let stage_end = self.started + budget.mul_f64(batch.until);
        let batch_end = Instant::now() + budget.mul_f64(MAX_BATCH_SHARE);
        Some(if batch.depth == Depth::Search { stage_end.min(batch_end) } else { stage_end })
    }

    /// Tries one set of local settings after another. If the project starts with none, the gates will say why.
    fn start_elsewhere(&mut self) -> Result<(), ProposeError> {
        while let Some(elsewhere) = self.elsewhere.as_mut().filter(|elsewhere| !elsewhere.is_ready()) {
            match elsewhere.wait_until_ready() {
                Ok(_) => {}
                Err(ProposeError::ModuleError(_)) => self.elsewhere = self.other_settings.next().transpose()?,
                Err(fatal) => return Err(fatal),
            }
        }
        Ok(())
    }

    fn held_to_contract(&mut self, batch: &Batch, mut seen: Vec<Observation>) -> Vec<Observation> {
        if let Some(contract) = &mut self.contract {
            batch.trials.iter().zip(&mut seen).for_each(|((case, _), seen)| contract.judge(batch.catalog, case, seen));
        }
        seen
    }

    fn or_stop<T>(&mut self, result: Result<T, ProposeError>) -> Result<T, Stopped> {
        result.map_err(|failure| {
            self.failure = Some(failure);
            Stopped
        })
    }
}

impl Executor for Workers<'_> {
    fn run(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped> {
        let end = self.end_of(batch);
        // An application's cases differ so much in time that equal parts would leave a lane waiting.
        let is_dealt_singly = end.is_some() && batch.catalog.is_application();
        let size = if is_dealt_singly { 1 } else { batch.trials.len().div_ceil(self.lanes.len()).max(1) };
        let (parts, next) = (&Vec::from_iter(batch.trials.chunks(size)), &AtomicUsize::new(self.lanes.len()));
        let jobs = self.lanes.iter_mut().enumerate().map(|(first, worker)| {
            move || {
                let places = [first].into_iter().chain(std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)));
                let own = places.map_while(|place| Some((place, *parts.get(place)?)));
                own.map(|(place, part)| Ok((place, worker.run(part, batch, end)?))).collect()
            }
        });
        let seen: Result<Vec<Vec<_>>, ProposeError> = parallel::all(jobs).into_iter().collect();
        let by_place = BTreeMap::from_iter(self.or_stop(seen)?.into_iter().flatten());
        let seen = by_place.into_values().flatten().collect();
        Ok(self.held_to_contract(batch, seen))
    }

    fn run_elsewhere(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped> {
        let started = self.start_elsewhere();
        self.or_stop(started)?;
        let end = self.end_of(batch);
        let Some(elsewhere) = &mut self.elsewhere else {
            return Ok(batch.trials.iter().map(|_| Observation::default()).collect());
        };
        let seen = elsewhere.run(&batch.trials, batch, end);
        let seen = self.or_stop(seen)?;
        Ok(self.held_to_contract(batch, seen))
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
