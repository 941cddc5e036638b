//! The `feature` command, and `resume` and `undo` for a plan.

mod planned;
mod preview;
mod text;

use std::path::PathBuf;

use clap::Subcommand;
use testcraft::Status;
use testcraft::internal::{Applied, ApplyRequest, Checked, Error, Outcome, Project, documents, status};
use testcraft_feature::Plan;

pub(crate) use self::preview::{data_loss_question, preview};
pub(crate) use self::text::{history, session, would_undo};
use crate::console::Console;

#[derive(Subcommand)]
pub(crate) enum FeatureCommand {
    /// Turn a specification into a plan, and print it; nothing of yours is written, and nothing is run
    Plan(Box<planned::Planning>),
    /// Play a plan in memory and check where its parts meet; nothing is written or run
    Check {
        /// A JSON or YAML file; - reads the standard input
        #[arg(value_name = "PLAN", required_unless_present = "schema")]
        plan: Option<PathBuf>,
        /// Print the JSON Schema of a plan
        #[arg(long, conflicts_with = "plan")]
        schema: bool,
    },
    /// Check a plan, show it, ask, and run it task by task; a blocker rolls everything back
    Apply {
        /// A JSON or YAML file; - reads the standard input
        #[arg(value_name = "PLAN")]
        plan: PathBuf,
        /// Let its repairs destroy data; --yes does not
        #[arg(long)]
        allow_data_loss: bool,
    },
}

pub(crate) fn run(
    command: &FeatureCommand,
    project: &Project,
    console: &Console,
    is_dry_run: bool,
) -> Result<Status, Error> {
    Ok(match command {
        FeatureCommand::Plan(asked) => planned::run(asked, project, console, is_dry_run)?,
        FeatureCommand::Check { plan: None, .. } => {
            console.json(&Plan::schema());
            Status::Done
        }
        FeatureCommand::Check { plan: Some(file), .. } => {
            let plan = project.feature_plan_in(file)?;
            let checked = project.check_feature(&plan)?;
            let status = Status::of_goal(!checked.is_blocked());
            console.result(&documents::checked(&checked, status), || text::checked(&checked));
            status
        }
        FeatureCommand::Apply { plan, allow_data_loss } => {
            let plan = project.feature_plan_in(plan)?;
            let request = ApplyRequest { allows_data_loss: *allow_data_loss, is_dry_run };
            let Applied { checked, outcome } = project.apply_feature(&plan, request)?;
            show("feature apply", Some(&checked), &outcome, console, is_dry_run)
        }
    })
}

pub(crate) fn show(
    command: &str,
    checked: Option<&Checked>,
    outcome: &Outcome,
    console: &Console,
    is_dry_run: bool,
) -> Status {
    let status = status::of_feature(outcome, is_dry_run);
    console
        .result(&documents::applied(command, checked, outcome, is_dry_run, status), || text::applied(checked, outcome));
    status
}
