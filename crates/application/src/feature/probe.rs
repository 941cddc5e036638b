//! Runs one command or makes one check, and says what is wrong, if anything.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use testcraft_domain::Event;
use testcraft_feature::{Check, Command, Finding, Observed, Probe, Severity, Task, pattern};

use super::{Ended, Machine, Ran, Unmeasured};
use crate::{Error, Ports};

const LINES_SHOWN: usize = 30;
const CHARACTERS_SHOWN: usize = 300;
const TICK: Duration = Duration::from_millis(20);

pub(super) struct Prober<'a> {
    pub(super) ports: &'a Ports<'a>,
    pub(super) machine: &'a dyn Machine,
    pub(super) database: &'a str,
    pub(super) pulse: PathBuf,
}

/// It holds no secret.
pub(super) struct Failure {
    pub(super) message: String,
    pub(super) evidence: Vec<String>,
    pub(super) is_measured: bool,
    pub(super) is_the_machines: bool,
}

/// How a command went, on its last attempt.
struct Attempt {
    ran: Ran,
    fault: Option<String>,
}

impl Prober<'_> {
    pub(super) fn run(&self, command: &Command) -> Result<Option<Failure>, Error> {
        match self.with_retries(command) {
            Ok(Attempt { fault: None, .. }) => Ok(None),
            Ok(Attempt { fault: Some(fault), ran }) => {
                let tries = if command.retries > 0 {
                    format!(", after {} attempts", u32::from(command.retries) + 1)
                } else {
                    String::new()
                };
                Ok(Some(self.failure(format!("`{command}` {fault}{tries}"), &[ran.output])))
            }
            Err(unmeasured) => self.unmeasured(format!("`{command}` could not be run"), unmeasured).map(Some),
        }
    }

    pub(super) fn check(&self, check: &Check) -> Result<Option<Failure>, Error> {
        self.ports.stop_if_cancelled()?;
        match self.observe(check) {
            Ok(seen) if seen.is_there != check.absent => {
                tracing::info!("holds: {check}");
                Ok(None)
            }
            Ok(seen) => Ok(Some(self.failure(check.to_string(), &seen.evidence))),
            Err(unmeasured) => self.unmeasured(check.to_string(), unmeasured).map(Some),
        }
    }

    fn observe(&self, check: &Check) -> Result<Observed, Unmeasured> {
        let unreadable = |error: Error| Unmeasured::Broken(error.to_string());
        let timed = |holds: bool, elapsed: Duration, what: String, printed: String| {
            let is_late = check.within_ms.is_some_and(|ms| elapsed > Duration::from_millis(ms.into()));
            let what = if is_late { format!("{what}, after {} ms", elapsed.as_millis()) } else { what };
            Observed { is_there: holds && !is_late, evidence: vec![what, printed] }
        };
        Ok(match &check.probe {
            Probe::File(file) if !self.ports.workspace.exists(&file.path) => {
                Observed::that(false, format!("{} does not exist", file.path))
            }
            Probe::File(file) if file.contains.is_none() && file.matches.is_none() => {
                Observed::that(true, format!("{} exists", file.path))
            }
            Probe::File(file) => {
                let holds = file.accepts(&self.ports.text(&file.path).map_err(unreadable)?);
                Observed::that(holds, format!("{} {} that text", file.path, if holds { "has" } else { "lacks" }))
            }
            Probe::Export(export) if !self.ports.workspace.exists(&export.path) => {
                Observed::that(false, format!("{} does not exist", export.path))
            }
            Probe::Export(export) => {
                let seen = crate::map::exports(self.ports, &export.path, &export.name).map_err(unreadable)?;
                let unseen = || Unmeasured::Broken(format!("only running {} would tell what it exports", export.path));
                Observed { is_there: seen.ok_or_else(unseen)?, evidence: Vec::new() }
            }
            Probe::Command(command) => {
                let Attempt { ran, fault } = self.with_retries(command)?;
                // A command that hangs, or is not there, has not shown that anything is absent.
                let says_nothing = matches!(ran.ended, Ended::TimedOut | Ended::Status(126 | 127));
                if let Some(fault) = fault.as_ref().filter(|_| check.absent && says_nothing) {
                    return Err(Unmeasured::Broken(format!("it {fault}\n{}", ran.output)));
                }
                timed(
                    fault.is_none(),
                    ran.elapsed,
                    format!("it {}", fault.as_deref().unwrap_or("succeeded")),
                    ran.output,
                )
            }
            Probe::Http(request) => {
                self.ports.events.emit(Event::Applying(format!("  {} {}", request.method(), request.url)));
                let answer = self.machine.request(request, &self.pulse)?;
                let holds = request.accepts(answer.status, &answer.body);
                timed(holds, answer.elapsed, format!("it answered {}", answer.status), answer.body)
            }
            of_the_database => {
                let seen = self.machine.catalog(self.database)?.observe(of_the_database);
                seen.ok_or_else(|| Unmeasured::Broken("this kind of check is unknown".into()))?
            }
        })
    }

    fn with_retries(&self, command: &Command) -> Result<Attempt, Unmeasured> {
        let mut retries = 0..command.retries;
        let shown = command.to_string();
        let shown = shown.split_once('\n').map_or(shown.clone(), |(first, _)| format!("{first} ..."));
        self.ports.events.emit(Event::Applying(format!("  $ {shown}")));
        loop {
            let ran = self.machine.run(command, &self.pulse)?;
            if tracing::enabled!(tracing::Level::INFO) && !ran.output.trim().is_empty() {
                tracing::info!("{}", self.machine.secrets().redact(ran.output.trim_end()));
            }
            let fault = self.fault(command, &ran);
            let Some(fault) = fault.as_ref().filter(|_| retries.next().is_some()) else {
                return Ok(Attempt { ran, fault });
            };
            self.ports.events.emit(Event::Applying(format!("  it {fault}; trying again")));
            let again = Instant::now() + command.retry_delay();
            while Instant::now() < again && !self.ports.cancel.is_requested() {
                std::thread::sleep(TICK);
            }
        }
    }

    fn fault(&self, command: &Command, ran: &Ran) -> Option<String> {
        let expected = i32::from(command.expected_exit_code);
        let is_printed = |wanted: &&str| pattern(wanted).is_ok_and(|wanted| wanted.is_match(&ran.output));
        match ran.ended {
            Ended::TimedOut => Some(format!("ran out of its {} ms", command.timeout().as_millis())),
            Ended::Status(status) if status != expected && expected == 0 => Some(format!("exited with {status}")),
            Ended::Status(status) if status != expected => Some(format!("exited with {status} instead of {expected}")),
            Ended::Status(_) => {
                let unprinted = command.expected_output.as_deref().filter(|wanted| !is_printed(wanted));
                let unmade = command.expected_files.iter().find(|path| !self.ports.workspace.exists(path));
                let unprinted = unprinted.map(|wanted| format!("printed nothing that matches {wanted:?}"));
                unprinted.or(unmade.map(|path| format!("left no {path}")))
            }
        }
    }

    /// The end of each text is its evidence.
    fn failure(&self, message: String, texts: &[String]) -> Failure {
        let secrets = self.machine.secrets();
        let ends = texts.iter().flat_map(|text| {
            let text = secrets.redact(text);
            let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
            let lines: Vec<String> = lines.map(|line| format!("{:.CHARACTERS_SHOWN$}", line.trim_end())).collect();
            lines.into_iter().rev()
        });
        Failure { message, evidence: ends.collect(), is_measured: true, is_the_machines: false }
    }

    fn unmeasured(&self, message: String, unmeasured: Unmeasured) -> Result<Failure, Error> {
        let (why, is_the_machines) = match unmeasured {
            Unmeasured::Interrupted => return Err(Error::Interrupted),
            Unmeasured::Broken(why) => (why, false),
            Unmeasured::OutOfReach(why) => (why, true),
        };
        let (first, rest) = why.split_once('\n').unwrap_or((&why, ""));
        Ok(Failure { is_measured: false, is_the_machines, ..self.failure(message, &[first.into(), rest.into()]) })
    }
}

impl Failure {
    pub(super) fn finding(&self, severity: Severity, task: &Task, kind: &'static str) -> Finding {
        Finding { evidence: self.evidence.clone(), ..Finding::new(severity, &task.id, kind, self.message.clone()) }
    }
}
