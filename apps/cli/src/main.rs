//! The `testcraft` command: arguments in, text and an exit status out.

mod arguments;
mod assisted;
mod console;
mod doctor;
mod examples;
mod feature;
mod fixed;
mod gaps;
mod history;
mod layout;
mod map;
mod qa;
mod review;
mod summary;
mod terminal;
mod verified;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use testcraft::internal::documents::{self, MapDocument, QaDocument};
use testcraft::internal::{
    ApplyRequest, Error, Fixed, OpenError, Project, Resumed, Session, Undone, status, unified_diff,
};
use testcraft::{Status, Testcraft};
use testcraft_domain::text::decode;
use testcraft_domain::{Cancel, ContextPack, Report};

use self::arguments::{Arguments, Command, Common, SessionsCommand};
use self::console::Console;
use self::terminal::Terminal;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let cancel = Cancel::default();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Without a handler the signal still ends the run, and the supervisors its children.
        let _ = signal_hook::flag::register(signal, cancel.flag());
    }
    let terminal = Terminal::new(&arguments.common, cancel.clone());
    let console = Console::new(&arguments, &terminal);
    let status = conclude(start(&arguments, &console, &terminal, cancel), &console);
    let Some(output_error) = terminal.output_error() else { return ExitCode::from(status as u8) };
    let hint = "the command itself has run; `testcraft sessions` shows what it has changed";
    console.error(&format!("the result could not be printed: {output_error}"), Some(hint));
    ExitCode::from(Status::Environment as u8)
}

fn start(
    arguments: &Arguments,
    console: &Console,
    terminal: &Terminal,
    signalled: Cancel,
) -> Result<Status, OpenError> {
    let open = |cancel| Project::open(&arguments.common.folder, arguments.settings(), console, cancel);
    Ok(match arguments.command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "testcraft", &mut script);
            console.text(&decode(&script));
            Status::Done
        }
        Command::Mcp => {
            let Common { folder, python, trust_settings, dry_run, .. } = &arguments.common;
            let testcraft = Testcraft::new(folder).trust_settings(*trust_settings).dry_run(*dry_run);
            let testcraft = python.iter().fold(testcraft, Testcraft::python);
            testcraft_mcp::serve(testcraft, move || signalled.is_requested()).map_err(Error::from)?;
            Status::Done
        }
        Command::Review { .. } if review::has_screen(arguments) => {
            let stop = Cancel::default();
            review::screen(arguments, open(stop.clone())?, terminal, [stop, signalled])?
        }
        _ => run(arguments, &open(signalled)?, console)?,
    })
}

fn conclude(result: Result<Status, OpenError>, console: &Console) -> Status {
    result.unwrap_or_else(|error| {
        let (status, hint) = status::of_error(&error);
        console.failure(&error.to_string(), hint, status);
        status
    })
}

/// The commands that work on a project.
fn run(arguments: &Arguments, project: &Project, console: &Console) -> Result<Status, Error> {
    let is_dry_run = arguments.common.dry_run;
    let show_report = |command: &str, report: &Report, target: Option<f64>| {
        let status = status::of_report(report, target);
        console.result(&documents::report(command, report, status), || summary::report(project.root(), report, target));
        status
    };
    let show_session = |command: &str, session: &Session, text: String| {
        console.result(&documents::session_change(command, session, is_dry_run), || text)
    };
    let show_fixed = |fixed: &Fixed| {
        let status = status::of_fix(fixed);
        console.result(&documents::fixed(fixed, status), || fixed::report(fixed));
        status
    };
    Ok(match &arguments.command {
        Command::Fix(fix) => show_fixed(&project.fix(&fix.fixing(), is_dry_run)?),
        Command::Generate(generate) => {
            let target = project.target_percent().filter(|_| !generate.api);
            show_report("generate", &project.generate(&generate.generation(), is_dry_run)?, target)
        }
        Command::Gaps(options) => gaps::run(options, project, console, is_dry_run)?,
        Command::Scaffold { paths } => show_report("scaffold", &project.scaffold(paths, is_dry_run)?, None),
        Command::Context { target, .. } => {
            match target {
                Some(target) => console.json(&project.context(target)?),
                None => console.json(&ContextPack::schema()),
            }
            Status::Done
        }
        Command::Plan { target, pending, .. } => {
            let planned = project.plan(target, *pending && !is_dry_run)?;
            match &planned.kept {
                Some(path) => {
                    console.result(&planned.plan, || assisted::kept_plan(&planned, &project.as_argument(path)))
                }
                None => console.json(&planned.plan),
            }
            console.aside(assisted::after_plan(&planned).trim_end());
            Status::Done
        }
        Command::Review { .. } => review::list(project, console)?,
        Command::Completions { .. } | Command::Mcp => Status::BadInput,
        Command::Verify { files, allow_redundant, .. } => {
            let tests = project.verify(files, *allow_redundant)?;
            let status = status::of_verified(&tests);
            console.result(&documents::verified(&tests, status), || verified::text(&tests));
            status
        }
        Command::ManualFix { from_failure, .. } => {
            let shown = project.manual_fix(from_failure, is_dry_run)?;
            let status = status::of_shown(&shown);
            console.result(&documents::shown(&shown, status), || assisted::shown(&shown));
            status
        }
        Command::Qa(options) if options.schema => {
            console.json(&schemars::schema_for!(QaDocument));
            Status::Done
        }
        Command::Qa(options) => qa::run(options, project, console, is_dry_run)?,
        Command::Feature { command } => feature::run(command, project, console, is_dry_run)?,
        Command::Map { mermaid, all } => {
            let map = project.map()?;
            let text = || if *mermaid { map::diagram(&map, *all) } else { map::summary(&map, *all) };
            console.result(&MapDocument(&map), text);
            Status::Done
        }
        Command::Doctor => {
            let diagnosis = project.doctor()?;
            console.result(&documents::diagnosis(&diagnosis), || doctor::diagnosis(&diagnosis));
            status::of_diagnosis(&diagnosis)
        }
        Command::Init { prompts } => {
            let delivery = project.init(*prompts, is_dry_run)?;
            console.result(&documents::init(&delivery), || history::init(&delivery, *prompts));
            Status::Done
        }
        Command::Sessions { command: None } => {
            let sessions = project.sessions()?;
            console.result(&documents::sessions(&sessions), || history::sessions(&sessions));
            Status::Done
        }
        Command::Sessions { command: Some(SessionsCommand::Show { id }) } => {
            let session = project.session(*id)?;
            let details = session.fix.as_ref().map(fixed::history).or(session.feature.as_deref().map(feature::history));
            let details = details.map(|details| details + "\n").unwrap_or_default();
            let heading = history::sessions(std::slice::from_ref(&session));
            let text = format!("{heading}\n{details}{}", unified_diff(&session.patch));
            show_session("sessions show", &session, text);
            Status::Done
        }
        Command::Undo { id } => {
            let undone = project.undo(*id, is_dry_run)?;
            let status = status::of_undone(&undone, is_dry_run);
            console.result(&documents::undone(&undone, is_dry_run, status), || match &undone {
                Undone::Feature(session) if is_dry_run => feature::would_undo(session),
                Undone::Feature(session) => feature::session(session),
                Undone::Patch(session) => history::undone(session, is_dry_run),
            });
            status
        }
        Command::Resume { id, allow_data_loss, .. } => match project.resume(*id, is_dry_run)? {
            Resumed::Feature(session) => {
                let request = ApplyRequest { allows_data_loss: *allow_data_loss, is_dry_run };
                let (checked, outcome) = project.resume_feature(&session, request)?;
                feature::show("resume", checked.as_ref(), &outcome, console, is_dry_run)
            }
            Resumed::Unfinished(fixed) => show_fixed(&fixed),
            Resumed::Pending(session) => {
                show_session("resume", &session, history::resumed(&session, is_dry_run));
                status::of_resumed(&session, is_dry_run)
            }
        },
    })
}
