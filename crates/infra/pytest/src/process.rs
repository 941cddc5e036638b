//! A pytest process that talks to testcraft in lines of JSON. `protocol.py` has the same types.

use std::io::{self, BufRead, BufReader, ErrorKind as IoKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::Deserialize;
use testcraft_application::{Error, ProjectCopy};
use testcraft_domain::{RunError, Violation};
use testcraft_engine::{Catalog, Observation};
use testcraft_process::{Allowances, Child, Exit, Output};

use crate::launch::{Job, Launch};
use crate::residents::Start;
use crate::{Pytest, unless_cancelled};

const POLL: Duration = Duration::from_millis(50);
/// The job file has been written anew. `resident.py` has the same line.
const NEXT_JOB: &str = "next job";

/// One line from the process.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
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
    Idle(Idle),
    /// A resident has started what a fork cannot take along, so it does its first job itself and then ends.
    CannotFork(()),
    /// A resident has imported the job's target as it started, or an earlier job has changed what that start left.
    NeedsFreshStart(()),
}

/// Why the worker cannot test the module.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Refusal {
    Blocked(Violation),
    Unwatchable(String),
    Error(RunError),
    ShadowedBy(String),
}

/// The fork for one job has ended, and a resident waits for the next.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Idle {
    status: i32,
    /// The memory that the resident holds.
    bytes: u64,
}

pub(crate) struct Process {
    channel: BufReader<UnixStream>,
    child: Child,
    launch: Launch,
    /// What it was started with, if it is a resident.
    start: Option<Start>,
    launched: Instant,
}

impl Process {
    /// Starts a process for this job alone.
    pub(crate) fn fresh(pytest: &Pytest, copy: &ProjectCopy, job: Job) -> Result<Self, Error> {
        Self::launch(pytest, copy, job, None)
    }

    /// Gives the job to a resident, and starts one if none is idle. `None` if none could serve it.
    pub(crate) fn resident(pytest: &Pytest, copy: &ProjectCopy, job: &Job) -> Result<Option<Self>, Error> {
        // What a start sets up outside the sandbox, such as a schema, would be torn down by the first job.
        let Allowances { paths, network, services, .. } = &pytest.setup.allowances;
        let is_sealed = paths.is_empty() && services.is_empty() && !network;
        let Some(start) = pytest.residents.start_for(copy, job).filter(|_| is_sealed) else { return Ok(None) };
        let job = Job { is_resident: true, ..job.clone() };
        let Some(mut process) = pytest.residents.take(&start).and_then(Self::if_alive) else {
            return Self::launch(pytest, copy, job, Some(start)).map(Some);
        };
        process.launch.assign(&job)?;
        process.send_line(NEXT_JOB);
        Ok(Some(process))
    }

    /// The system may have ended an idle process to free its memory.
    fn if_alive(mut self) -> Option<Self> {
        (!self.child.has_ended()).then_some(self)
    }

    fn launch(pytest: &Pytest, copy: &ProjectCopy, job: Job, start: Option<Start>) -> Result<Self, Error> {
        let launch = Launch::new(pytest, copy, job)?;
        let (child, channel) = Child::with_channel(&launch.command)?;
        channel.set_read_timeout(Some(POLL))?;
        Ok(Self { channel: BufReader::new(channel), child, launch, start, launched: Instant::now() })
    }

    /// Waits for a resident's job to end, and has `read` gather the result. `None` if the job needs a fresh start.
    pub(crate) fn complete<R>(
        mut self,
        pytest: &Pytest,
        limit: Duration,
        read: &dyn Fn(&Launch, &Output) -> R,
    ) -> Result<Option<R>, Error> {
        let started = Instant::now();
        match self.receive(pytest, limit)? {
            Some(Message::Idle(idle)) => {
                let output = self.child.take_output(Exit::Status(idle.status))?;
                let result = read(&self.launch, &output);
                self.keep(pytest, idle);
                Ok(Some(result))
            }
            Some(_) => {
                self.release(pytest, limit.saturating_sub(started.elapsed()));
                Ok(None)
            }
            None => {
                let (launch, output) = self.finish(pytest, limit.saturating_sub(started.elapsed()))?;
                Ok(Some(read(&launch, &output)))
            }
        }
    }

    /// Ends the job. A resident that is idle within `limit` is kept, and any other process ends.
    pub(crate) fn release(mut self, pytest: &Pytest, limit: Duration) {
        self.send_line("");
        while self.start.is_some()
            && let Ok(Some(message)) = self.receive(pytest, limit)
        {
            if let Message::Idle(idle) = message {
                return self.keep(pytest, idle);
            }
        }
    }

    pub(crate) fn keep(self, pytest: &Pytest, idle: Idle) {
        if let Some(start) = self.start.clone() {
            let launched = self.launched;
            pytest.residents.keep(start, self, idle.bytes, launched);
        }
    }

    /// Hangs up, waits for the process to end, and ends it at the limit.
    pub(crate) fn finish(self, pytest: &Pytest, limit: Duration) -> Result<(Launch, Output), Error> {
        drop(self.channel);
        Ok((self.launch, unless_cancelled(self.child.finish(limit, &pytest.setup.cancel)?)?))
    }

    pub(crate) fn send_line(&mut self, line: &str) {
        // If the process has ended, the next read reports it.
        let _ = self.channel.get_mut().write_all(format!("{line}\n").as_bytes());
    }

    /// `None` if the process ends, sends nothing within `limit`, or sends a line that is not a message.
    pub(crate) fn receive(&mut self, pytest: &Pytest, limit: Duration) -> Result<Option<Message>, Error> {
        let (started, mut line) = (Instant::now(), Vec::new());
        loop {
            if pytest.setup.cancel.is_requested() {
                return Err(Error::Interrupted);
            }
            match self.channel.read_until(b'\n', &mut line) {
                Ok(_) if line.is_empty() => return Ok(None),
                Ok(_) => {}
                Err(error) if is_timeout(&error) && started.elapsed() < limit => continue,
                Err(_) => return Ok(None),
            }
            match serde_json::from_slice(&std::mem::take(&mut line)) {
                Ok(Message::CannotFork(())) => {
                    self.start.take().into_iter().for_each(|start| pytest.residents.bar(start))
                }
                Ok(message) => return Ok(Some(message)),
                Err(error) => {
                    tracing::debug!("cannot read a message from pytest: {error}");
                    return Ok(None);
                }
            }
        }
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
}
