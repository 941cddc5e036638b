//! Runs one command or makes one check, and says what is wrong, if anything.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use testcraft_domain::Event;
use testcraft_feature::{Check, Command, ExportCheck, FileCheck, Finding, Observed, Probe, Severity, Task, pattern};

use super::{CommandExit, CommandOutput, ExecutorError, PlanExecutor};
use crate::{Error, Ports};

const LINES_SHOWN: usize = 30;
const CHARACTERS_SHOWN: usize = 300;
const TICK: Duration = Duration::from_millis(20);

/// Runs the commands and makes the checks of one plan.
pub(super) struct Checker<'a> {
    pub(super) ports: &'a Ports<'a>,
    pub(super) executor: &'a dyn PlanExecutor,
    pub(super) database: &'a str,
    pub(super) heartbeat: PathBuf,
}

/// Why a command or a check did not pass, with secrets redacted.
pub(super) struct Failure {
    pub(super) message: String,
    pub(super) evidence: Vec<String>,
    pub(super) is_measured: bool,
    pub(super) is_environmental: bool,
}

/// How a command went, on its last attempt.
struct Attempt {
    ran: CommandOutput,
    problem: Option<String>,
}

impl Checker<'_> {
    pub(super) fn run(&self, command: &Command) -> Result<Option<Failure>, Error> {
        match self.with_retries(command) {
            Ok(Attempt { problem: None, .. }) => Ok(None),
            Ok(Attempt { problem: Some(problem), ran }) => {
                let attempts = u32::from(command.retries) + 1;
                let tries = if attempts > 1 { format!(", after {attempts} attempts") } else { String::new() };
                Ok(Some(self.failure(format!("`{command}` {problem}{tries}"), &[ran.output])))
            }
            Err(error) => self.unmeasured(format!("`{command}` could not be run"), error).map(Some),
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
            Err(error) => self.unmeasured(check.to_string(), error).map(Some),
        }
    }

    fn observe(&self, check: &Check) -> Result<Observed, ExecutorError> {
        let unreadable = |error: Error| ExecutorError::Broken(error.to_string());
        let timed = |holds: bool, elapsed: Duration, what: String, printed: String| {
            let is_late = check.within_ms.is_some_and(|ms| elapsed > Duration::from_millis(ms.into()));
            let what = if is_late { format!("{what}, after {} ms", elapsed.as_millis()) } else { what };
            Observed { is_there: holds && !is_late, evidence: vec![what, printed] }
        };
        Ok(match &check.probe {
            Probe::File(FileCheck { path, .. }) | Probe::Export(ExportCheck { path, .. })
                if !self.ports.workspace.exists(path) =>
            {
                Observed::that(false, format!("{path} does not exist"))
            }
            Probe::File(file) if file.contains.is_none() && file.matches.is_none() => {
                Observed::that(true, format!("{} exists", file.path))
            }
            Probe::File(file) => {
                let holds = file.accepts(&self.ports.text(&file.path).map_err(unreadable)?);
                Observed::that(holds, format!("{} {} that text", file.path, if holds { "has" } else { "lacks" }))
            }
            Probe::Export(export) => {
                let seen = crate::map::exports(self.ports, &export.path, &export.name).map_err(unreadable)?;
                let unseen =
                    || ExecutorError::Broken(format!("only running {} would tell what it exports", export.path));
                Observed { is_there: seen.ok_or_else(unseen)?, evidence: Vec::new() }
            }
            Probe::Command(command) => {
                let Attempt { ran, problem } = self.with_retries(command)?;
                // A command that hangs, or is not there, has not shown that anything is absent.
                let says_nothing = matches!(ran.exit, CommandExit::TimedOut | CommandExit::Status(126 | 127));
                if let Some(problem) = problem.as_ref().filter(|_| check.absent && says_nothing) {
                    return Err(ExecutorError::Broken(format!("it {problem}\n{}", ran.output)));
                }
                let what = format!("it {}", problem.as_deref().unwrap_or("succeeded"));
                timed(problem.is_none(), ran.elapsed, what, ran.output)
            }
            Probe::Http(request) => {
                self.ports.events.emit(Event::Applying(format!("  {} {}", request.method(), request.url)));
                let answer = self.executor.request(request, &self.heartbeat)?;
                let holds = request.accepts(answer.status, &answer.body);
                timed(holds, answer.elapsed, format!("it answered {}", answer.status), answer.body)
            }
            of_the_database => {
                let seen = self.executor.catalog(self.database)?.observe(of_the_database);
                seen.ok_or_else(|| ExecutorError::Broken("this kind of check is unknown".into()))?
            }
        })
    }

    fn with_retries(&self, command: &Command) -> Result<Attempt, ExecutorError> {
        let mut retries = 0..command.retries;
        let shown = command.to_string();
        let shown = shown.split_once('\n').map_or(shown.clone(), |(first, _)| format!("{first} ..."));
        self.ports.events.emit(Event::Applying(format!("  $ {shown}")));
        loop {
            let ran = self.executor.run(command, &self.heartbeat)?;
            if tracing::enabled!(tracing::Level::INFO) && !ran.output.trim().is_empty() {
                tracing::info!("{}", self.executor.secrets().redact(ran.output.trim_end()));
            }
            let problem = self.problem(command, &ran);
            let Some(problem) = problem.as_ref().filter(|_| retries.next().is_some()) else {
                return Ok(Attempt { ran, problem });
            };
            self.ports.events.emit(Event::Applying(format!("  it {problem}; trying again")));
            let again = Instant::now() + command.retry_delay();
            while Instant::now() < again && !self.ports.cancel.is_requested() {
                std::thread::sleep(TICK);
            }
        }
    }

    fn problem(&self, command: &Command, ran: &CommandOutput) -> Option<String> {
        let expected = i32::from(command.expected_exit_code);
        let is_printed = |wanted: &&str| pattern(wanted).is_ok_and(|wanted| wanted.is_match(&ran.output));
        match ran.exit {
            CommandExit::TimedOut => Some(format!("ran out of its {} ms", command.timeout().as_millis())),
            CommandExit::Status(status) if status != expected && expected == 0 => Some(format!("exited with {status}")),
            CommandExit::Status(status) if status != expected => {
                Some(format!("exited with {status} instead of {expected}"))
            }
            CommandExit::Status(_) => {
                let unprinted = command.expected_output.as_deref().filter(|wanted| !is_printed(wanted));
                let unmade = command.expected_files.iter().find(|path| !self.ports.workspace.exists(path));
                let unprinted = unprinted.map(|wanted| format!("printed nothing that matches {wanted:?}"));
                unprinted.or(unmade.map(|path| format!("left no {path}")))
            }
        }
    }

    /// Keeps the last lines of each text as evidence.
    fn failure(&self, message: String, texts: &[String]) -> Failure {
        let secrets = self.executor.secrets();
        let ends = texts.iter().flat_map(|text| {
            let text = secrets.redact(text);
            let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
            let lines: Vec<String> = lines.map(|line| format!("{:.CHARACTERS_SHOWN$}", line.trim_end())).collect();
            lines.into_iter().rev()
        });
        Failure { message, evidence: ends.collect(), is_measured: true, is_environmental: false }
    }

    fn unmeasured(&self, message: String, error: ExecutorError) -> Result<Failure, Error> {
        let (why, is_environmental) = match error {
            ExecutorError::Interrupted => return Err(Error::Interrupted),
            ExecutorError::Broken(why) => (why, false),
            ExecutorError::Unavailable(why) => (why, true),
        };
        let (first, rest) = why.split_once('\n').unwrap_or((&why, ""));
        Ok(Failure { is_measured: false, is_environmental, ..self.failure(message, &[first.into(), rest.into()]) })
    }
}

impl Failure {
    pub(super) fn finding(&self, severity: Severity, task: &Task, kind: &'static str) -> Finding {
        Finding { evidence: self.evidence.clone(), ..Finding::new(severity, &task.id, kind, self.message.clone()) }
    }
}
