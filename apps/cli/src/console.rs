//! What a command says and asks, whether the terminal shows it or the review screen.

use std::io::{self, Write};

use serde::Serialize;
use testcraft::Status;
use testcraft::internal::{Approver, Checked, Events, Host, PlanApprover, Trust, documents, unified_diff};
use testcraft_domain::{Event, FixSession, Patch, RepoPath, TestPlan};
use testcraft_feature::{Check, Task};

use crate::arguments::Arguments;
use crate::{assisted, feature, fixed};

/// Where output and questions go: the terminal, or the review screen.
pub(crate) trait Frontend: Sync {
    fn result(&self, text: &str);
    /// A result that may be too large to hold twice.
    fn document(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>);
    /// Anything that is no part of the result.
    fn note(&self, line: &str);
    fn progress(&self, event: Event);
    /// `None` if there is nobody to ask.
    fn ask(&self, question: &str) -> Option<bool>;
    fn uses_stdin(&self) -> bool {
        false
    }
}

/// Applies `--json`, `--quiet`, `--yes` and `--pending` to what a command prints and asks.
pub(crate) struct Console<'a> {
    frontend: &'a dyn Frontend,
    is_quiet: bool,
    prints_json: bool,
    says_yes: bool,
    leaves_pending: bool,
    /// Whether the repository's own settings count, where that is settled already.
    pub(crate) trusts_settings: Option<bool>,
}

impl<'a> Console<'a> {
    pub(crate) fn new(arguments: &Arguments, frontend: &'a dyn Frontend) -> Self {
        let options = &arguments.common;
        Self {
            frontend,
            is_quiet: options.quiet,
            prints_json: options.json,
            says_yes: options.yes,
            leaves_pending: arguments.leaves_pending(),
            trusts_settings: options.trust_settings.then_some(true),
        }
    }

    pub(crate) fn result(&self, document: &impl Serialize, text: impl FnOnce() -> String) {
        if self.prints_json { self.json(document) } else { self.frontend.result(&text()) }
    }

    pub(crate) fn json(&self, document: &impl Serialize) {
        self.frontend.document(&|stream| {
            serde_json::to_writer_pretty(&mut *stream, document)?;
            writeln!(stream)
        });
    }

    /// Prints text, whether or not JSON was asked for.
    pub(crate) fn text(&self, text: &str) {
        self.frontend.result(text);
    }

    pub(crate) fn failure(&self, message: &str, hint: Option<String>, status: Status) {
        self.error(message, hint.as_deref());
        if self.prints_json {
            self.json(&documents::failure(message, hint, status));
        }
    }

    pub(crate) fn error(&self, message: &str, hint: Option<&str>) {
        // An empty result takes the progress away.
        self.frontend.result("");
        self.frontend.note(&format!("error: {message}"));
        hint.into_iter().for_each(|hint| self.frontend.note(&format!("hint: {hint}")));
    }

    /// Prints advice that is no part of the result, unless `--quiet` is given.
    pub(crate) fn aside(&self, text: &str) {
        if !self.is_quiet {
            self.frontend.note(text);
        }
    }

    /// Prints a line that a CI system reads, on the stream that no result is piped from.
    pub(crate) fn command_for_ci(&self, line: &str) {
        self.frontend.note(line);
    }

    fn agrees(&self, question: &str) -> bool {
        self.frontend.ask(question) == Some(true)
    }
}

impl Events for Console<'_> {
    fn emit(&self, event: Event) {
        match event {
            Event::Recovered { files } => {
                let files: Vec<&str> = files.iter().map(RepoPath::as_str).collect();
                self.frontend.note(&format!("Rolled back a write that was cut short: {}", files.join(", ")));
            }
            Event::RunOutput { project, line } => self.aside(&format!("{project} | {line}")),
            Event::RunningEverything(reason) => self.aside(&format!("Running every test, since {reason}.")),
            progress => self.frontend.progress(progress),
        }
    }
}

impl Approver for Console<'_> {
    fn approves(&self, patch: &Patch) -> bool {
        !self.leaves_pending && (self.says_yes || self.agrees(&format!("{}\nApply this change?", unified_diff(patch))))
    }

    fn approves_repairs(&self, repairs: &FixSession) -> bool {
        self.says_yes || self.agrees(&fixed::question(repairs))
    }

    fn is_asked_about_new_files(&self) -> bool {
        self.leaves_pending
    }

    fn approves_plan(&self, plan: &TestPlan) -> bool {
        self.says_yes || self.agrees(&assisted::plan_to_approve(plan))
    }
}

impl PlanApprover for Console<'_> {
    fn approves_feature(&self, checked: &Checked) -> Option<bool> {
        if self.says_yes {
            self.aside(&feature::preview(checked));
            return Some(true);
        }
        self.frontend.ask(&format!("{}\nApply this plan?", feature::preview(checked)))
    }

    fn allows_data_loss(&self, task: &Task, check: &Check) -> bool {
        self.agrees(&feature::data_loss_question(task, check))
    }
}

impl Host for Console<'_> {
    fn trusts(&self, request: &str) -> Trust {
        if let Some(is_trusted) = self.trusts_settings {
            return if is_trusted { Trust::ThisTime } else { Trust::Refused };
        }
        let answer = self.frontend.ask(&format!("{request} Allow that, now and in future?"));
        if answer.is_none() {
            self.frontend.note(&format!("{request} That is ignored unless you pass --trust-settings."));
        }
        if answer == Some(true) { Trust::Always } else { Trust::Refused }
    }

    fn lends_stdin(&self) -> bool {
        !self.frontend.uses_stdin()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use clap::Parser;
    use testcraft_domain::FileChange;

    use super::*;

    /// Records what it is told, and has nobody to ask.
    #[derive(Default)]
    struct Transcript(Mutex<String>);

    impl Transcript {
        fn add(&self, stream: &str, text: &str) {
            self.0.lock().unwrap().extend(text.lines().map(|line| format!("{stream}| {line}\n")));
        }
    }

    impl Frontend for Transcript {
        fn result(&self, text: &str) {
            self.add("out", text);
        }

        fn document(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
            let mut bytes = Vec::new();
            write(&mut bytes).unwrap();
            self.add("out", str::from_utf8(&bytes).unwrap());
        }

        fn note(&self, line: &str) {
            self.add("err", line);
        }

        fn progress(&self, _: Event) {}

        fn ask(&self, question: &str) -> Option<bool> {
            self.add("ask", question);
            None
        }
    }

    #[test]
    fn flags_decide_what_is_printed_and_asked() {
        let transcript = Transcript::default();
        let patch = Patch { changes: vec![FileChange::create(RepoPath::new("a.py").unwrap(), "A = 1\n".into())] };
        for flags in ["", "--quiet --yes --trust-settings", "--json --yes --pending"] {
            transcript.add("\n$ ", &format!("testcraft generate {flags}"));
            let arguments =
                Arguments::parse_from(["testcraft", "generate"].into_iter().chain(flags.split_whitespace()));
            let console = Console::new(&arguments, &transcript);
            let is_trusted = !matches!(console.trusts("The settings ask for more."), Trust::Refused);
            let is_approved = console.approves(&patch);
            console.result(&[is_trusted, is_approved], || format!("trusted: {is_trusted}, approved: {is_approved}"));
            console.aside("Some advice.");
            console.failure("it broke", Some("try again".into()), Status::Environment);
        }
        insta::assert_snapshot!(transcript.0.into_inner().unwrap());
    }
}
