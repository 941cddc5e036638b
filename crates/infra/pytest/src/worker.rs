//! The engine's side of one worker. `protocol.py` has the same types.

use std::io;
use std::time::{Duration, Instant};

use serde::Serialize;
use testcraft_application::{Condition, Error, ProjectCopy, ProposeError};
use testcraft_domain::{Ending, ErrorKind, ModuleError, RunError};
use testcraft_engine::observation::Trial;
use testcraft_engine::{Batch, Catalog, Observation};
use testcraft_python::Assignment;
use testcraft_render::python::WorkerCase;

use crate::launch::{Job, LOADING, Task};
use crate::process::{Message, Process, Refusal};
use crate::{Pytest, records};

/// The worker's own limits end a case long before this.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);
/// Waiting longer for a busy worker would cost more than starting another.
const RELEASE_LIMIT: Duration = Duration::from_secs(1);

/// The first line to the worker.
#[derive(Serialize)]
struct Greeting<'a> {
    /// The name that imports the module under test.
    module: &'a str,
    /// Set under `--api`.
    api: Option<ApiGreeting>,
    /// Calls to start from, as source.
    examples: &'a [String],
}

#[derive(Serialize)]
struct ApiGreeting {
    /// The method and the path of each operation that the specification says takes JSON.
    json_bodies: Vec<(String, String)>,
}

/// Each later line to the worker: a batch of cases to run.
#[derive(Serialize)]
struct Order<'a> {
    cases: &'a [WorkerCase],
    /// The sites whose operands the engine wants to see.
    wanted: &'a [usize],
    /// Cases that would start later than this are not run.
    seconds: Option<f64>,
}

/// The engine's handle on a worker. It starts the process when it is first needed, and again if a case ends it.
pub(crate) struct Worker<'a> {
    pytest: &'a Pytest,
    assignment: &'a Assignment<'a>,
    copy: ProjectCopy,
    condition: Condition,
    import_limit: Duration,
    /// Its process may have served other modules, and stay for the next.
    pub(crate) may_be_resident: bool,
    process: Option<Process>,
    /// The process has described the module.
    has_greeted: bool,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        pytest: &'a Pytest,
        assignment: &'a Assignment<'a>,
        copy: ProjectCopy,
        condition: Condition,
        import_limit: Duration,
    ) -> Self {
        let (may_be_resident, process, has_greeted) = (true, None, false);
        Self { pytest, assignment, copy, condition, import_limit, may_be_resident, process, has_greeted }
    }

    /// Starts the process without waiting for it.
    pub(crate) fn start(&mut self) -> Result<(), Error> {
        let Assignment { module, api, placeholder, .. } = *self.assignment;
        let job = Job {
            target: Some(module.path.clone()),
            seconds: Some(self.import_limit.as_secs_f64()),
            ..Job::new(Task::Serve, vec![placeholder.clone()], self.condition)
        };
        let resident = if self.may_be_resident { Process::resident(self.pytest, &self.copy, &job)? } else { None };
        (self.may_be_resident, self.has_greeted) = (resident.is_some(), false);
        self.process = Some(resident.map_or_else(|| Process::fresh(self.pytest, &self.copy, job), Ok)?);
        let api = api.map(|api| ApiGreeting { json_bodies: api.json_bodies() });
        Ok(self.send(&Greeting { module: &module.import, api, examples: self.assignment.examples })?)
    }

    fn release(&mut self) {
        self.process.take().into_iter().for_each(|process| process.release(self.pytest, RELEASE_LIMIT));
    }

    pub(crate) fn wait_until_ready(&mut self) -> Result<Catalog, ProposeError> {
        if self.process.is_none() {
            self.start()?;
        }
        let started = Instant::now();
        let limit = self.import_limit + LOADING + ANSWER_LIMIT;
        Err(match self.receive(limit)? {
            Some(Message::Ready { catalog }) => {
                self.has_greeted = true;
                return Ok(*catalog);
            }
            Some(Message::NeedsFreshStart(())) => {
                self.release();
                self.may_be_resident = false;
                return self.wait_until_ready();
            }
            // The libraries of an earlier module may be to blame.
            Some(Message::Idle(idle)) => {
                self.process.take().into_iter().for_each(|process| process.keep(self.pytest, idle));
                self.may_be_resident = false;
                return self.wait_until_ready();
            }
            Some(Message::Refused(refusal)) => match refusal {
                Refusal::Blocked(violation) => ModuleError::Blocked(violation),
                Refusal::Unwatchable(module) => ModuleError::Unwatchable(format!("the native code of {module}")),
                Refusal::Error(error) => ModuleError::of_import(error),
                Refusal::ShadowedBy(other) => ModuleError::Shadowed(other),
            },
            _ if started.elapsed() >= limit => ModuleError::SlowImport(RunError::of_kind(ErrorKind::Hang)),
            _ => self.explain_early_exit()?,
        }
        .into())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.process.is_some() && self.has_greeted
    }

    /// One observation for each of `trials`, which are part of `batch`. Those that would start after `end` are not run.
    pub(crate) fn run(
        &mut self,
        trials: &[Trial],
        batch: &Batch,
        end: Option<Instant>,
    ) -> Result<Vec<Observation>, ProposeError> {
        let requests = Vec::from_iter(trials.iter().map(|trial| WorkerCase::new(batch.catalog, trial, batch.depth)));
        let mut seen = Vec::with_capacity(requests.len());
        while seen.len() < requests.len() && end.is_none_or(|end| Instant::now() < end) {
            if !self.is_ready() {
                self.wait_until_ready()?;
            }
            let seconds = end.map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64());
            self.send(&Order { cases: &requests[seen.len()..], wanted: batch.wanted, seconds }).map_err(Error::from)?;
            while seen.len() < requests.len() {
                let message = self.receive(ANSWER_LIMIT)?;
                if let Some(Message::Seen(observation)) = message {
                    seen.push(requests[seen.len()].translate(*observation));
                    continue;
                }
                let is_caused_by_case = !matches!(message, Some(Message::Replaced(()) | Message::Retired(())));
                seen.extend(is_caused_by_case.then(Observation::died));
                self.process.take_if(|_| !matches!(message, Some(Message::Replaced(()) | Message::Died(()))));
                break;
            }
        }
        seen.resize_with(requests.len(), Observation::default);
        Ok(seen)
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(message)?;
        self.process.iter_mut().for_each(|process| process.send_line(&line));
        Ok(())
    }

    fn receive(&mut self, limit: Duration) -> Result<Option<Message>, Error> {
        self.process.as_mut().map_or(Ok(None), |process| process.receive(self.pytest, limit))
    }

    fn explain_early_exit(&mut self) -> Result<ModuleError, Error> {
        let exits = ModuleError::ImportFailed(RunError::of_kind(ErrorKind::Exit));
        let Some(process) = self.process.take() else { return Ok(exits) };
        let (launch, output) = process.finish(self.pytest, Duration::from_secs(2))?;
        // The worker reports whatever the module raises, so a traceback is pytest's own or a plugin's.
        let has_traceback = output.stderr.contains("Traceback (most") || output.stdout.contains("INTERNALERROR>");
        let mut run = records::test_run(&launch, &output)?;
        if let Some(need) = run.unmet_needs.pop().filter(|need| !need.is_left_out) {
            return Ok(ModuleError::SetUpFails(need.cause));
        }
        Ok(match run.ending {
            Ending::Broken(error) if error.kind == ErrorKind::Internal => ModuleError::Internal(error),
            Ending::Broken(error) if has_traceback || !error.name.is_empty() => ModuleError::PytestBroken(error),
            _ => exits,
        })
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_the_lines_that_python_accepts() {
        let api = Some(ApiGreeting { json_bodies: vec![("POST".into(), "/orders".into())] });
        let greeting = serde_json::to_string(&Greeting { module: "shop", api, examples: &[] }).unwrap();
        let order = serde_json::to_string(&Order { cases: &[], wanted: &[2], seconds: Some(1.5) }).unwrap();
        assert_eq!(format!("{greeting}\n{order}\n"), include_str!("../tests/protocol/orders.jsonl"));
    }
}
