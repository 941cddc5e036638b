//! One worker process, and the lines of JSON that pass between it and the engine.

use std::io::{self, BufRead, BufReader, ErrorKind as IoKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use testcraft_application::{Assignment, Condition, Error, ProposeError, PytestInvocation};
use testcraft_domain::{Ending, ErrorKind, ModuleError, PythonError, Violation};
use testcraft_engine::{Catalog, Observation, Request};
use testcraft_process::Child;

use crate::launch::{Job, Launch, Task};
use crate::{Pytest, records};

const POLL: Duration = Duration::from_millis(50);
/// The worker's own limits end a case long before this.
const SILENCE: Duration = Duration::from_secs(15);
/// What `limits.py` adds to an import's limit while modules go on being loaded.
const LOADING: Duration = Duration::from_secs(40);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Ready(Box<Ready>),
    Refused(Refusal),
    Seen(Box<Observation>),
    /// The running case ended the fork, and a new one waits for the rest of the batch.
    Died(()),
    /// The same, through no mutant of a case that is still unanswered.
    Replaced(()),
    /// A worker that cannot fork has ended itself.
    Retired(()),
}

#[derive(Serialize)]
struct Order<'a> {
    cases: &'a [Request],
    wanted: &'a [usize],
    /// Cases that would start later than this are not run.
    seconds: Option<f64>,
}

#[derive(Deserialize)]
pub(crate) struct Ready {
    pub(crate) catalog: Catalog,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refusal {
    Blocked(Violation),
    Unwatchable(String),
    Error(PythonError),
    ShadowedBy(String),
}

/// Starts its process when it is first needed, and again if a case ends it.
pub(crate) struct Worker<'a> {
    pytest: &'a Pytest,
    assignment: &'a Assignment<'a>,
    site: PytestInvocation,
    condition: Condition,
    import_limit: Duration,
    process: Option<Process>,
}

struct Process {
    channel: BufReader<UnixStream>,
    child: Child,
    launch: Launch,
    is_ready: bool,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        pytest: &'a Pytest,
        assignment: &'a Assignment<'a>,
        site: PytestInvocation,
        condition: Condition,
        import_limit: Duration,
    ) -> Self {
        Self { pytest, assignment, site, condition, import_limit, process: None }
    }

    /// Starts the process without waiting for it.
    pub(crate) fn start(&mut self) -> Result<(), Error> {
        let Assignment { module, placeholder, .. } = *self.assignment;
        let job = Job {
            target: Some(module.path.clone()),
            seconds: Some(self.import_limit.as_secs_f64()),
            ..Job::new(Task::Serve, vec![placeholder.clone()], self.condition)
        };
        let launch = Launch::new(self.pytest, &self.site, job)?;
        let (child, mut channel) = Child::with_channel(&launch.command)?;
        channel.set_read_timeout(Some(POLL))?;
        // If it has ended already, reading will say why.
        let _ = writeln!(channel, "{}", json!({ "module": module.import }));
        self.process = Some(Process { channel: BufReader::new(channel), child, launch, is_ready: false });
        Ok(())
    }

    pub(crate) fn wait_until_ready(&mut self) -> Result<Ready, ProposeError> {
        if self.process.is_none() {
            self.start()?;
        }
        let started = Instant::now();
        let limit = self.import_limit + LOADING + SILENCE;
        Err(match self.receive(limit)? {
            Some(Message::Ready(ready)) => {
                self.process.iter_mut().for_each(|process| process.is_ready = true);
                return Ok(*ready);
            }
            Some(Message::Refused(Refusal::Blocked(violation))) => ModuleError::Blocked(violation),
            Some(Message::Refused(Refusal::Unwatchable(module))) => {
                ModuleError::Unwatchable(format!("the native code of {module}"))
            }
            Some(Message::Refused(Refusal::Error(error))) => ModuleError::of_import(error),
            Some(Message::Refused(Refusal::ShadowedBy(other))) => ModuleError::Shadowed(other),
            _ if started.elapsed() >= limit => ModuleError::SlowImport(PythonError::of_kind(ErrorKind::Hang)),
            _ => self.explain_silence()?,
        }
        .into())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.is_ready)
    }

    /// One observation for each request. Those that would start after `end` are not run.
    pub(crate) fn run(
        &mut self,
        requests: &[Request],
        wanted: &[usize],
        end: Option<Instant>,
    ) -> Result<Vec<Observation>, ProposeError> {
        let mut seen = Vec::with_capacity(requests.len());
        while seen.len() < requests.len() && end.is_none_or(|end| Instant::now() < end) {
            if !self.is_ready() {
                self.wait_until_ready()?;
            }
            let seconds = end.map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64());
            let order = Order { cases: &requests[seen.len()..], wanted, seconds };
            let batch = serde_json::to_string(&order).map_err(|error| Error::from(io::Error::from(error)))? + "\n";
            // If it has ended, reading will show that.
            let _ = self.process.as_mut().map(|process| process.channel.get_mut().write_all(batch.as_bytes()));
            while seen.len() < requests.len() {
                let message = self.receive(SILENCE)?;
                if let Some(Message::Seen(observation)) = message {
                    seen.push(*observation);
                    continue;
                }
                let is_owned_by_case = !matches!(message, Some(Message::Replaced(()) | Message::Retired(())));
                seen.extend(is_owned_by_case.then(Observation::died));
                self.process.take_if(|_| !matches!(message, Some(Message::Replaced(()) | Message::Died(()))));
                break;
            }
        }
        seen.resize_with(requests.len(), Observation::default);
        Ok(seen)
    }

    /// `None` if the worker ends, stays silent or talks nonsense.
    fn receive(&mut self, limit: Duration) -> Result<Option<Message>, Error> {
        let Some(process) = &mut self.process else { return Ok(None) };
        let (started, mut line) = (Instant::now(), Vec::new());
        loop {
            if self.pytest.setup.cancel.is_requested() {
                return Err(Error::Interrupted);
            }
            match process.channel.read_until(b'\n', &mut line) {
                Ok(_) => {
                    return Ok(serde_json::from_slice(&line)
                        .inspect_err(|error| tracing::debug!("worker: {error}"))
                        .ok());
                }
                Err(error) if is_timeout(&error) && started.elapsed() < limit => {}
                Err(_) => return Ok(None),
            }
        }
    }

    fn explain_silence(&mut self) -> Result<ModuleError, Error> {
        let exits = ModuleError::ImportFailed(PythonError::of_kind(ErrorKind::Exit));
        let Some(Process { channel, child, launch, .. }) = self.process.take() else { return Ok(exits) };
        drop(channel);
        let output = child.finish(Duration::from_secs(2), &self.pytest.setup.cancel)?;
        // The worker reports whatever the module raises, so a traceback is pytest's own or a plugin's.
        let has_traceback = output.stderr.contains("Traceback (most") || output.stdout.contains("INTERNALERROR>");
        Ok(match records::test_run(&launch, &output)?.ending {
            Ending::Broken(error) if error.kind == ErrorKind::Internal => ModuleError::Internal(error),
            Ending::Broken(error) if has_traceback || !error.name.is_empty() => ModuleError::PytestBroken(error),
            _ => exits,
        })
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), IoKind::WouldBlock | IoKind::TimedOut)
}
