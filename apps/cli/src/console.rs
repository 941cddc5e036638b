//! The terminal: results on stdout; progress, logs and questions on stderr.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use testcraft::internal::{Approver, Checked, Events, Host, Overseer, unified_diff};
use testcraft_domain::feature::{Check, Task};
use testcraft_domain::{Cancel, Event, Patch, RepoPath, Stage, TestPlan};
use tracing::Level;

use crate::arguments::Common;
use crate::{assisted, feature};

const TICK: Duration = Duration::from_millis(120);

pub(crate) struct Console {
    bar: ProgressBar,
    active: Mutex<BTreeMap<String, Stage>>,
    /// Progress goes to a log, a line at a time.
    is_plain: bool,
    is_quiet: bool,
    prints_json: bool,
    says_yes: bool,
    trusts_settings: bool,
    cancel: Cancel,
}

/// Writes log lines above the progress bar.
struct LogWriter(ProgressBar);

/// Text from the project may hold control characters, which must not reach the terminal as such.
fn printable(text: &str) -> String {
    let is_shown = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if is_shown(c) { c.to_string() } else { c.escape_default().to_string() })
        .collect()
}

/// A closed pipe is the reader's way of saying that it has had enough.
fn write(mut stream: impl Write, text: &str) {
    let _ = stream.write_all(printable(text).as_bytes()).and_then(|()| stream.flush());
}

impl Console {
    pub(crate) fn new(options: &Common, cancel: Cancel) -> Self {
        let is_animated = io::stderr().is_terminal() && !options.quiet;
        let bar = if is_animated { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let level = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE][usize::from(options.verbose.min(3))];
        let log_bar = bar.clone();
        let logger = tracing_subscriber::fmt().without_time().with_target(false).with_level(false);
        logger
            .with_max_level(if options.quiet { Level::ERROR } else { level })
            .with_writer(move || LogWriter(log_bar.clone()))
            .init();
        Self {
            bar,
            active: Mutex::default(),
            is_plain: !is_animated && !options.quiet,
            is_quiet: options.quiet,
            prints_json: options.json,
            says_yes: options.yes,
            trusts_settings: options.trust_settings,
            cancel,
        }
    }

    pub(crate) fn result(&self, document: &impl Serialize, text: impl FnOnce() -> String) {
        self.bar.finish_and_clear();
        if self.prints_json { self.json(document) } else { write(io::stdout(), &text()) }
    }

    pub(crate) fn json(&self, document: &impl Serialize) {
        let mut stdout = io::BufWriter::new(io::stdout());
        let _ = serde_json::to_writer_pretty(&mut stdout, document).map(|()| writeln!(stdout).and(stdout.flush()));
    }

    pub(crate) fn error(&self, message: &str, hint: Option<&str>) {
        self.bar.finish_and_clear();
        self.note(&format!("error: {message}"));
        hint.into_iter().for_each(|hint| self.note(&format!("hint: {hint}")));
    }

    /// Advice that is no part of the result.
    pub(crate) fn aside(&self, text: &str) {
        if !self.is_quiet {
            self.note(text);
        }
    }

    fn note(&self, line: &str) {
        self.bar.suspend(|| write(io::stderr(), &format!("{line}\n")));
    }

    fn show(&self, template: &str, message: String) {
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
        self.bar.set_message(printable(&message));
        self.bar.enable_steady_tick(TICK);
    }

    fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Ctrl-C, like anything but yes, is no.
    fn ask(&self, question: &str) -> bool {
        // Modules that are worked on at once ask in turn.
        let _turn = self.active.lock().unwrap_or_else(PoisonError::into_inner);
        self.bar.suspend(|| {
            write(io::stderr(), &format!("{question} [y/N] "));
            let (sender, answers) = mpsc::channel();
            std::thread::spawn(move || sender.send(io::stdin().lines().next()));
            while !self.cancel.is_requested() {
                if let Ok(answer) = answers.recv_timeout(TICK) {
                    return answer
                        .and_then(Result::ok)
                        .is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes"));
                }
            }
            false
        })
    }

    fn advance(&self, import: String, stage: Stage) {
        let mut active = self.active.lock().unwrap_or_else(PoisonError::into_inner);
        if stage == Stage::Done {
            active.remove(&import);
            self.bar.inc(1);
            if self.is_plain {
                self.note(&format!("[{}/{}] {import}", self.bar.position(), self.bar.length().unwrap_or(0)));
            }
        } else {
            active.insert(import, stage);
        }
        let doing = |stage: &Stage| match stage {
            Stage::Measuring => "measuring",
            Stage::Exploring => "exploring",
            Stage::Asking => "asking about",
            Stage::Verifying | Stage::Done => "verifying",
        };
        let parts: Vec<String> = active.iter().map(|(import, stage)| format!("{} {import}", doing(stage))).collect();
        self.show("{spinner} {bar:20} {pos}/{len} {elapsed} {wide_msg}", parts.join(", "));
    }
}

impl Events for Console {
    fn emit(&self, event: Event) {
        match event {
            Event::Recovered { files } => {
                let files: Vec<&str> = files.iter().map(RepoPath::as_str).collect();
                self.note(&format!("Rolled back a write that was cut short: {}", files.join(", ")));
            }
            Event::Planned { modules } => self.bar.set_length(self.bar.position() + modules as u64),
            Event::RunningSuite { member, is_baseline } => {
                let which = if is_baseline { "the existing tests" } else { "the whole suite" };
                let message =
                    if member.is_root() { format!("running {which}") } else { format!("running {which} of {member}") };
                if self.is_plain {
                    self.note(&message);
                }
                self.show("{spinner} {wide_msg}", message);
            }
            Event::Logged { project, line } => self.aside(&format!("{project} | {line}")),
            Event::Fixing(doing) | Event::Applying(doing) => {
                if self.is_plain {
                    self.note(&doing);
                }
                self.show("{spinner} {elapsed} {wide_msg}", doing);
            }
            Event::Module { import, stage } => self.advance(import, stage),
        }
    }
}

impl Approver for Console {
    fn approves(&self, patch: &Patch) -> bool {
        self.says_yes || (self.can_ask() && self.ask(&format!("{}\nApply this change?", unified_diff(patch))))
    }

    fn approves_plan(&self, plan: &TestPlan) -> bool {
        self.says_yes || (self.can_ask() && self.ask(&assisted::plan_to_approve(plan)))
    }
}

impl Overseer for Console {
    fn approves_feature(&self, checked: &Checked) -> Option<bool> {
        if self.says_yes {
            self.aside(&feature::preview(checked));
            return Some(true);
        }
        self.can_ask().then(|| self.ask(&format!("{}\nApply this plan?", feature::preview(checked))))
    }

    fn allows_data_loss(&self, task: &Task, check: &Check) -> bool {
        self.can_ask() && self.ask(&feature::data_loss_question(task, check))
    }
}

impl Host for Console {
    fn trusts(&self, request: &str) -> Option<bool> {
        if self.trusts_settings {
            return Some(false);
        }
        if self.can_ask() {
            return self.ask(&format!("{request} Allow that, now and in future?")).then_some(true);
        }
        self.note(&format!("{request} That is ignored unless you pass --trust-settings."));
        None
    }
}

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| write(io::stderr(), &String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2Jé\r\n\tb\r"), "a\\u{1b}[2Jé\n\tb\\r");
    }
}
