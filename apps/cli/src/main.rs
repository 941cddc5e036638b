//! The `testcraft` command: arguments in, text and an exit status out.

mod arguments;
mod assisted;
mod console;
mod doctor;
mod feature;
mod fixed;
mod history;
mod json;
mod map;
mod qa;
mod status;
mod summary;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use testcraft::internal::{Applying, Fixed, OpenError, Project, Resumed, Undone, unified_diff};
use testcraft_domain::{Cancel, ContextPack, Report, Session, SessionState};

use self::arguments::{Arguments, Command, SessionsCommand};
use self::console::Console;
use self::status::Status;
use self::terminal::Terminal;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let cancel = Cancel::default();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Without a handler the signal still ends the run, and the supervisors its children.
        let _ = signal_hook::flag::register(signal, cancel.flag());
    }
    let terminal = Terminal::new(&arguments.common, cancel.clone());
    let console = Console::new(&arguments.common, &terminal);
    let status = run(&arguments, &console, cancel).unwrap_or_else(|error| {
        let (status, hint) = status::of_error(&error);
        console.error(&error.to_string(), hint.as_deref());
        if arguments.common.json {
            console.json(&json::failure(&error.to_string(), hint, status));
        }
        status
    });
    let Some(loss) = terminal.loss() else { return ExitCode::from(status as u8) };
    let hint = "the command itself has run; `testcraft sessions` shows what it has changed";
    console.error(&format!("the result could not be printed: {loss}"), Some(hint));
    ExitCode::from(Status::Environment as u8)
}

fn run(arguments: &Arguments, console: &Console, cancel: Cancel) -> Result<Status, OpenError> {
    let project = Project::open(&arguments.common.folder, arguments.settings(), console, cancel)?;
    let is_dry_run = arguments.common.dry_run;
    let show_report = |command: &str, report: &Report, target: Option<f64>| {
        let status = status::of_report(report, target);
        console.result(&json::report(command, report, status), || summary::report(project.root(), report, target));
        status
    };
    let show_session = |command: &str, session: &Session, text: String| {
        console.result(&json::session_change(command, session, is_dry_run), || text)
    };
    let show_fixed = |fixed: &Fixed| {
        let status = status::of_fix(fixed);
        console.result(&json::fixed(fixed, status), || fixed::report(fixed));
        status
    };
    Ok(match &arguments.command {
        Command::Fix(fix) => show_fixed(&project.fix(&fix.fixing(), is_dry_run)?),
        Command::Generate(generate) => {
            let target = project.target_percent().filter(|_| !generate.api);
            show_report("generate", &project.generate(&generate.generation(), is_dry_run)?, target)
        }
        Command::Scaffold { paths } => show_report("scaffold", &project.scaffold(paths, is_dry_run)?, None),
        Command::Context { target, .. } => {
            match target {
                Some(target) => console.json(&project.context(target)?),
                None => console.json(&ContextPack::schema()),
            }
            Status::Done
        }
        Command::Plan { target, .. } => {
            let planned = project.plan(target)?;
            console.json(&planned.plan);
            console.aside(&assisted::after_plan(&planned));
            Status::Done
        }
        Command::Verify { files, .. } => {
            let tests = project.verify(files)?;
            let status = Status::of_goal(tests.iter().all(|test| test.rejections.is_empty()));
            console.result(&json::verified(&tests, status), || assisted::verified(&tests));
            status
        }
        Command::ManualFix { from_failure, .. } => {
            let shown = project.manual_fix(from_failure, is_dry_run)?;
            let status = status::of_assistance(shown.assistance.as_ref()).unwrap_or(Status::Done);
            console.result(&json::shown(&shown, status), || assisted::shown(&shown));
            status
        }
        Command::Qa(asked) if asked.schema => {
            console.json(&schemars::schema_for!(qa::Document));
            Status::Done
        }
        Command::Qa(asked) => {
            let json = project.qa_report_path(asked.report.as_deref());
            if !is_dry_run {
                qa::retract(&project, &json)?;
            }
            let report = project.qa(&asked.gating())?;
            let status = qa::status(&report, asked.soft_fail || project.qa_fails_softly());
            let document = qa::Document::new(&report, status);
            if !is_dry_run {
                qa::publish(&project, &json, &report, &document)?;
            }
            console.result(&document, || qa::console(&report));
            status
        }
        Command::Feature { command } => feature::run(command, &project, console, is_dry_run)?,
        Command::Map { mermaid, all } => {
            let map = project.map()?;
            let text = || if *mermaid { map::diagram(&map, *all) } else { map::summary(&map, *all) };
            console.result(&map::Document(&map), text);
            Status::Done
        }
        Command::Doctor => {
            let diagnosis = project.doctor()?;
            console.result(&json::diagnosis(&diagnosis), || doctor::diagnosis(&diagnosis));
            Status::of_goal(diagnosis.projects.iter().all(|project| project.obstacle.is_none()))
        }
        Command::Init { prompts } => {
            let delivery = project.init(*prompts, is_dry_run)?;
            console.result(&json::init(&delivery), || history::init(&delivery));
            Status::Done
        }
        Command::Sessions { command: None } => {
            let sessions = project.sessions()?;
            console.result(&json::sessions(&sessions), || history::sessions(&sessions));
            Status::Done
        }
        Command::Sessions { command: Some(SessionsCommand::Show { id }) } => {
            let session = project.session(*id)?;
            let story = session.fix.as_ref().map(fixed::history).or(session.feature.as_deref().map(feature::history));
            let story = story.map(|story| story + "\n").unwrap_or_default();
            let text = format!(
                "{}\n{story}{}",
                history::sessions(std::slice::from_ref(&session)),
                unified_diff(&session.patch)
            );
            show_session("sessions show", &session, text);
            Status::Done
        }
        Command::Undo { id } => match project.undo(*id, is_dry_run)? {
            Undone::Feature(session) => feature::undone(&session, console, is_dry_run),
            Undone::Patch(session) => {
                show_session("undo", &session, history::undone(&session, is_dry_run));
                Status::Done
            }
        },
        Command::Resume { id, allow_data_loss, .. } => match project.resume(*id, is_dry_run)? {
            Resumed::Feature(session) => feature::resume(
                &session,
                &project,
                console,
                Applying { allows_data_loss: *allow_data_loss, is_dry_run },
            )?,
            Resumed::Unfinished(fixed) => show_fixed(&fixed),
            Resumed::Pending(session) => {
                show_session("resume", &session, history::resumed(&session, is_dry_run));
                Status::of_goal(session.state == SessionState::Applied || is_dry_run)
            }
        },
    })
}
