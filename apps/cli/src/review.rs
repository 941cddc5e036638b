//! `review`: the screen, or without a terminal, the commands that do the same.

use std::io::{self, IsTerminal, Write};

use clap::Parser;
use serde_json::{Value, json};
use testcraft::Status;
use testcraft::internal::{ChangeKind, Error, Pending, Project, Stale, documents};
use testcraft_domain::text::decode;
use testcraft_domain::{Cancel, Event, count};
use testcraft_tui::{Description, Reporter, Review, describe};

use crate::arguments::Arguments;
use crate::console::{Console, Frontend};
use crate::layout::table;
use crate::terminal::Terminal;

/// The commands that deal with a change when there is no screen.
struct Commands {
    show: String,
    /// None if the change can no longer be written.
    accept: Option<String>,
    reject: String,
}

pub(crate) fn has_screen(arguments: &Arguments) -> bool {
    let is_able =
        io::stdin().is_terminal() && io::stdout().is_terminal() && std::env::var_os("TERM") != Some("dumb".into());
    is_able && !arguments.common.json && !arguments.common.dry_run
}

/// `project` obeys `stop`, and signals set `quit`.
pub(crate) fn screen(
    arguments: &Arguments,
    project: Project,
    terminal: &Terminal,
    [stop, quit]: [Cancel; 2],
) -> Result<Status, Error> {
    let (reporter, inbox) = Reporter::with_inbox();
    terminal.divert_log(Box::new(reporter.clone()));
    let (console, is_trusted) = (Console::new(arguments, &reporter), project.trusts_settings());
    let launch = |words: &[String]| match Arguments::try_parse_from(["testcraft".to_owned()].iter().chain(words)) {
        Ok(asked) => {
            let mut console = Console::new(&asked, &reporter);
            console.trusts_settings = console.trusts_settings.or(Some(is_trusted));
            let (folder, settings) =
                (arguments.common.folder.join(&asked.common.folder), arguments.settings().under(asked.settings()));
            let opened = Project::open(&folder, settings, &console, stop.clone());
            crate::conclude(opened.and_then(|project| Ok(crate::run(&asked, &project, &console)?)), &console)
                == Status::Done
        }
        Err(usage) => {
            reporter.say(&usage.to_string());
            false
        }
    };
    let project = &project.hosted_by(&console);
    let review = Review { project, launch: &launch, inbox, stop: stop.clone(), quit };
    let done = match testcraft_tui::run(&review) {
        // The window has been closed.
        _ if !has_screen(arguments) => return Ok(Status::Interrupted),
        ended => ended?,
    };
    terminal.result(&done.iter().map(|line| format!("{line}\n")).collect::<String>());
    Ok(if review.quit.is_requested() { Status::Interrupted } else { Status::Done })
}

pub(crate) fn list(project: &Project, console: &Console) -> Result<Status, Error> {
    let pending = project.pending()?;
    let commands = Vec::from_iter(pending.iter().map(|change| Commands::of(change, &pending, project)));
    let entries = pending.iter().zip(&commands).map(|(change, Commands { show, accept, reject })| {
        let Description { kind, title, standing } = describe(change);
        json!({
            "kind": kind.replace(' ', "_"),
            "title": title,
            "session": change.session,
            "standing": standing.map(|standing| standing.to_string()),
            "files": change.patch.paths(),
            "problem": problem(change),
            "commands": { "show": show, "accept": accept, "reject": reject },
        })
    });
    let document = json!({ "version": documents::VERSION, "command": "review", "pending": entries.collect::<Value>() });
    console.result(&document, || text(&pending, &commands));
    Ok(Status::Done)
}

fn text(pending: &[Pending], commands: &[Commands]) -> String {
    let all = Vec::from_iter(pending.iter().zip(commands));
    let groups = all.chunk_by(|(_, a), (_, b)| a.show == b.show).map(|group| {
        let lines = group.iter().map(|(change, _)| {
            let Description { kind, title, standing } = describe(change);
            let facts = standing.map(|standing| standing.to_string()).into_iter().chain(problem(change));
            let facts = facts.chain((!change.tests().is_empty()).then(|| count(change.tests().len(), "test")));
            [format!("{kind}: {title}"), Vec::from_iter(facts).join(", ")]
        });
        let Commands { show, accept, reject } = group[0].1;
        let ways = [("show", Some(show)), ("accept", accept.as_ref()), ("reject", Some(reject))];
        let ways = ways.into_iter().filter_map(|(verb, command)| Some([verb.to_owned(), command?.clone()]));
        table("", lines) + &table("  ", ways) + "\n"
    });
    match pending.len() {
        0 => "Nothing is pending.\nhint: `testcraft generate --pending` and `testcraft fix` leave their changes for review\n".into(),
        number => format!("{}{} pending. At a terminal, `testcraft review` takes them one at a time.\n", groups.collect::<String>(), count(number, "change")),
    }
}

fn problem(change: &Pending) -> Option<String> {
    match (&change.stale, &change.kind) {
        (Some(Stale::Refused(reason)), _) | (_, ChangeKind::TestPlan(Err(reason))) => Some(reason.clone()),
        (Some(Stale::SourceChanged(path)), _) => Some(format!("{path} has changed since")),
        _ => None,
    }
}

impl Commands {
    fn of(change: &Pending, all: &[Pending], project: &Project) -> Self {
        if let Some(id) = change.session {
            let [show, accept, reject] =
                [format!("sessions show {id}"), format!("resume {id} --yes"), format!("undo {id}")]
                    .map(|arguments| format!("testcraft {arguments}"));
            let is_stale =
                |other: &Pending| other.session == change.session && matches!(other.stale, Some(Stale::Refused(_)));
            return Self { show, accept: (!all.iter().any(is_stale)).then_some(accept), reject };
        }
        let path = change.file().map(|file| project.as_argument(&file.path)).unwrap_or_default();
        let path = shlex::try_quote(&path).unwrap_or_default();
        Self {
            show: format!("cat {path}"),
            accept: Some(format!("testcraft generate --plan {path}")),
            reject: format!("rm {path}"),
        }
    }
}

impl Frontend for Reporter {
    fn result(&self, text: &str) {
        self.say(&format!("\n{text}"));
    }

    fn document(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
        let mut bytes = Vec::new();
        let _ = write(&mut bytes);
        self.say(&decode(&bytes));
    }

    fn note(&self, line: &str) {
        self.say(line);
    }

    fn progress(&self, event: Event) {
        self.follow(event);
    }

    fn ask(&self, question: &str) -> Option<bool> {
        Some(Reporter::ask(self, question))
    }

    fn uses_stdin(&self) -> bool {
        true
    }
}
