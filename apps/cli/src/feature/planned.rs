//! `feature plan` prints the plan on stdout, so that it can be sent to a file, and its summary on stderr.

use std::path::PathBuf;

use clap::Args;
use testcraft::Status;
use testcraft::internal::{Error, PlannedFeature, Project, status};
use testcraft_domain::count;
use testcraft_feature::specification::Specification;

use super::text::{findings, work_left};
use crate::arguments::LlmArguments;
use crate::assisted::cost;
use crate::console::Console;
use crate::layout::{paragraphs, table};

#[derive(Args)]
pub(crate) struct Planning {
    /// A specification in JSON or YAML, or prose for a model; - reads the standard input
    #[arg(value_name = "SPEC", required_unless_present = "schema")]
    specification: Option<PathBuf>,
    /// Print the JSON Schema of a specification
    #[arg(long, conflicts_with = "specification")]
    schema: bool,
    #[command(flatten)]
    pub(crate) llm: LlmArguments,
}

pub(super) fn run(asked: &Planning, project: &Project, console: &Console, is_dry_run: bool) -> Result<Status, Error> {
    let Some(file) = &asked.specification else {
        console.json(&Specification::schema());
        return Ok(Status::Done);
    };
    let planned = project.plan_feature(file, is_dry_run)?;
    let yaml = planned.plan.to_yaml().map_err(Error::BadSpecification)?;
    console.result(&planned.plan, || yaml);
    console.aside(summary(&planned).trim_end());
    Ok(status::of_planned(&planned))
}

fn summary(planned: &PlannedFeature) -> String {
    let plan = &planned.plan;
    let tasks = plan.tasks.iter().map(|task| [task.id.clone(), task.title.clone()]);
    let created = plan.tasks.iter().map(|task| task.files.create.len()).sum();
    let kept = |path| format!("The specification, with all that was written for it, is in {path}.\n");
    let next = match planned.is_blocked() {
        true => "It is blocked: correct the specification, and plan again.",
        false => "None of it has been run: send it to a file, and give that to `testcraft feature apply`.",
    };
    paragraphs([
        table("", tasks),
        findings(&planned.findings),
        work_left(plan),
        planned.notes.iter().map(|note| format!("note: {note}\n")).collect(),
        planned.assistance.iter().map(cost).chain(planned.specification.iter().map(kept)).collect(),
        format!("Planned {} with {}. {next}\n", count(plan.tasks.len(), "task"), count(created, "new file")),
    ])
}
