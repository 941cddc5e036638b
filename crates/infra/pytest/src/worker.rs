//! One worker process, and the lines of JSON that pass between it and the engine. `protocol.py` has the same types.

use std::io::{self, BufRead, BufReader, ErrorKind as IoKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use testcraft_application::{Condition, Error, Limit, ProjectCopy, ProposeError};
use testcraft_domain::{Ending, ErrorKind, ModuleError, RunError, Violation};
use testcraft_engine::observation::Trial;
use testcraft_engine::{Batch, Catalog, Observation};
use testcraft_process::Child;
use testcraft_python::Assignment;
use testcraft_render::python::WorkerCase;

use crate::launch::{Job, LOADING, Launch, Task};
use crate::residents::Start;
use crate::{Pytest, records};

const POLL: Duration = Duration::from_millis(50);
/// The worker's own limits end a case long before this.
const ANSWER_LIMIT: Duration = Duration::from_secs(15);
/// Waiting longer for a busy worker would cost more than starting another.
const RELEASE_LIMIT: Duration = Duration::from_secs(1);

/// One line from the worker.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    /// The worker has imported the module, and waits for orders.
    Ready {
        catalog: Box<Catalog>,
    },
    Refused(Refusal),
    Seen(Box<Observation>),
    /// The running case ended the fork, and a new one waits for the rest of the batch.
    Died(()),
    /// The fork was replaced for a reason other than the running case, which must be sent again.
    Replaced(()),
    /// A worker that cannot fork has ended itself.
    Retired(()),
    /// The fork for one module has ended, and a resident worker waits for the next.
    Idle(()),
    /// A resident worker has imported the module as it started, and cannot add the probes afterwards.
    NeedsFreshStart(()),
}

/// The first line to the worker.
#[derive(Serialize)]
struct Greeting<'a> {
    /// The name that imports the module under test.
    module: &'a str,
    path: &'a str,
    /// Set under `--api`.
    api: Option<ApiGreeting>,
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

/// Why the worker cannot test the module.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refusal {
    Blocked(Violation),
    Unwatchable(String),
    Error(RunError),
    ShadowedBy(String),
}

/// The engine's handle on a worker. It starts the process when it is first needed, and again if a case ends it.
pub(crate) struct Worker<'a> {
    pytest: &'a Pytest,
    assignment: &'a Assignment<'a>,
    copy: ProjectCopy,
    condition: Condition,
    import_limit: Duration,
    /// Its process may have served other modules, and stays for the next.
    pub(crate) is_resident: bool,
    process: Option<Process>,
}

pub(crate) struct Process {
    channel: BufReader<UnixStream>,
    child: Child,
    launch: Launch,
    is_ready: bool,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        pytest: &'a Pytest,
        assignment: &'a Assignment<'a>,
        copy: ProjectCopy,
        condition: Condition,
        import_limit: Duration,
    ) -> Self {
        // Which module meets a resident depends on the clock, and with `--executions` nothing may.
        let is_timed = matches!(assignment.limit, Limit::Until(_));
        let is_resident = cfg!(target_os = "linux") && is_timed && pytest.residents.is_application(&copy.member);
        Self { pytest, assignment, copy, condition, import_limit, is_resident, process: None }
    }

    /// Starts the process without waiting for it.
    pub(crate) fn start(&mut self) -> Result<(), Error> {
        let Assignment { module, api, .. } = *self.assignment;
        let resident = self.is_resident.then(|| self.pytest.residents.take(&self.kind_of_start())).flatten();
        self.process = Some(resident.map_or_else(|| self.launch(), Ok)?);
        let api = api.map(|api| ApiGreeting { json_bodies: api.json_bodies() });
        Ok(self.send(&Greeting { module: &module.import, path: module.path.as_str(), api })?)
    }

    fn launch(&self) -> Result<Process, Error> {
        let job = Job {
            target: (!self.is_resident).then(|| self.assignment.module.path.clone()),
            seconds: Some(self.import_limit.as_secs_f64()),
            ..Job::new(Task::Serve, vec![self.assignment.placeholder.clone()], self.condition)
        };
        let launch = Launch::new(self.pytest, &self.copy, job)?;
        let (child, channel) = Child::with_channel(&launch.command)?;
        channel.set_read_timeout(Some(POLL))?;
        tracing::debug!("starting a worker for {}", self.assignment.module.path);
        Ok(Process { channel: BufReader::new(channel), child, launch, is_ready: false })
    }

    fn kind_of_start(&self) -> Start {
        let (copy, placeholder) = (self.copy.copy.clone(), self.assignment.placeholder.clone());
        Start { copy, settings: self.copy.settings, condition: self.condition, placeholder }
    }

    /// Ends the process, unless it can wait for another module.
    fn release(&mut self) {
        if self.is_resident {
            self.send_line("");
            let mut messages = std::iter::from_fn(|| self.receive(RELEASE_LIMIT).ok().flatten());
            let is_idle = messages.any(|message| matches!(message, Message::Idle(())));
            if let Some(process) = self.process.take().filter(|_| is_idle) {
                self.pytest.residents.keep(self.kind_of_start(), Process { is_ready: false, ..process });
            }
        }
        self.process = None;
    }

    pub(crate) fn wait_until_ready(&mut self) -> Result<Catalog, ProposeError> {
        if self.process.is_none() {
            self.start()?;
        }
        let started = Instant::now();
        let limit = self.import_limit + LOADING + ANSWER_LIMIT;
        Err(match self.receive(limit)? {
            Some(Message::Ready { catalog }) => {
                self.process.iter_mut().for_each(|process| process.is_ready = true);
                return Ok(*catalog);
            }
            Some(Message::NeedsFreshStart(())) if self.is_resident => {
                self.release();
                self.is_resident = false;
                return self.wait_until_ready();
            }
            // What the process has printed so far is about other modules too.
            Some(Message::Idle(())) if self.is_resident => {
                (self.process, self.is_resident) = (None, false);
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
        self.process.as_ref().is_some_and(|process| process.is_ready)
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
        self.send_line(&serde_json::to_string(message)?);
        Ok(())
    }

    fn send_line(&mut self, line: &str) {
        // If the worker has ended, the next read reports it.
        let _ =
            self.process.as_mut().map(|process| process.channel.get_mut().write_all(format!("{line}\n").as_bytes()));
    }

    /// `None` if the worker ends, sends nothing within `limit`, or sends a line that is not a message.
    fn receive(&mut self, limit: Duration) -> Result<Option<Message>, Error> {
        let Some(process) = &mut self.process else { return Ok(None) };
        let (started, mut line) = (Instant::now(), Vec::new());
        loop {
            if self.pytest.setup.cancel.is_requested() {
                return Err(Error::Interrupted);
            }
            match process.channel.read_until(b'\n', &mut line) {
                Ok(_) => break,
                Err(error) if is_timeout(&error) && started.elapsed() < limit => {}
                Err(_) => return Ok(None),
            }
        }
        let message = serde_json::from_slice(&line);
        Ok(message.inspect_err(|error| tracing::debug!("cannot read a message from the worker: {error}")).ok())
    }

    fn explain_early_exit(&mut self) -> Result<ModuleError, Error> {
        let exits = ModuleError::ImportFailed(RunError::of_kind(ErrorKind::Exit));
        let Some(Process { channel, child, launch, .. }) = self.process.take() else { return Ok(exits) };
        drop(channel);
        let output = child.finish(Duration::from_secs(2), &self.pytest.setup.cancel)?;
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

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), IoKind::WouldBlock | IoKind::TimedOut)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::tests::assert_reads;

    #[test]
    fn reads_every_message_that_python_declares() {
        assert_reads::<Message>(include_str!("../tests/protocol/messages.jsonl"));
    }

    #[test]
    fn writes_the_lines_that_python_accepts() {
        let api = Some(ApiGreeting { json_bodies: vec![("POST".into(), "/orders".into())] });
        let greeting = serde_json::to_string(&Greeting { module: "shop", path: "shop.py", api }).unwrap();
        let order = serde_json::to_string(&Order { cases: &[], wanted: &[2], seconds: Some(1.5) }).unwrap();
        assert_eq!(format!("{greeting}\n{order}\n"), include_str!("../tests/protocol/orders.jsonl"));
    }
}
