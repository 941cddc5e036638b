//! What `--json` prints for a plan. Every field is spelled out here, since scripts rely on these names.

use serde_json::{Value, json};
use testcraft_application::feature::{Checked, Outcome};
use testcraft_feature::{Finding, Plan, Progress, Task, TaskState};
use testcraft_git::unified_diff;

use super::{VERSION, session};
use crate::status::Status;

pub fn checked(checked: &Checked, status: Status) -> Value {
    let report = &checked.report;
    let tasks = checked.played.iter().map(|played| {
        let mut own = task(played.task);
        own["meeting_points"] =
            report.checked.iter().find(|(id, _)| *id == played.task.id).map_or(0, |own| own.1).into();
        own
    });
    let old = report
        .already_broken
        .iter()
        .map(|own| json!({ "path": own.at.file, "line": own.at.line, "message": own.message }));
    json!({
        "version": VERSION,
        "command": "feature check",
        "status": status as u8,
        "tasks": tasks.collect::<Value>(),
        "findings": findings(&report.findings),
        "already_broken": old.collect::<Value>(),
        "work_left": work_left(checked.plan),
        "diff": unified_diff(&checked.patch()),
    })
}

pub fn applied(command: &str, checked: Option<&Checked>, outcome: &Outcome, is_dry_run: bool, status: Status) -> Value {
    let (word, recorded) = match outcome {
        Outcome::Blocked => ("blocked".to_owned(), None),
        Outcome::Previewed => ("previewed".to_owned(), None),
        Outcome::Refused => ("refused".to_owned(), None),
        Outcome::Recorded(own) => (own.state.to_string(), Some(&**own)),
    };
    let not_begun = || checked.map(|own| progress(&Progress::new(own.plan.clone(), own.report.findings.clone())));
    json!({
        "version": VERSION,
        "command": command,
        "status": status as u8,
        "dry_run": is_dry_run,
        "outcome": word,
        "session": recorded.map(session),
        "diff": recorded.map(|own| own.patch.clone()).or_else(|| checked.map(Checked::patch)).as_ref().map(unified_diff),
        "fix": null,
        "feature": recorded.and_then(|own| own.feature.as_deref()).map(progress).or_else(not_begun),
    })
}

pub(super) fn progress(progress: &Progress) -> Value {
    let tasks = progress.plan.ordered().unwrap_or_default().into_iter().map(|planned| {
        let mut own = task(planned);
        own["state"] = state_of(progress, &planned.id).into();
        own
    });
    json!({
        "tasks": tasks.collect::<Value>(),
        "findings": findings(&progress.findings),
        "work_left": work_left(&progress.plan),
        "changed_by_commands": progress.side_effects,
        "remains": findings(&progress.remains),
        "left_as_edited": progress.spared,
        "copies": progress.copies,
    })
}

pub fn state_of(progress: &Progress, task: &str) -> &'static str {
    match progress.steps.iter().find(|step| step.task == task).map(|step| step.state) {
        None => "not_run",
        Some(TaskState::Begun) => "begun",
        Some(TaskState::Done) => "done",
        Some(TaskState::TakenBack) => "taken_back",
    }
}

fn task(task: &Task) -> Value {
    let mut files: Vec<_> = task.files.paths().collect();
    files.sort();
    files.dedup();
    let commands: Vec<String> = task.commands.iter().map(ToString::to_string).collect();
    json!({ "id": task.id, "title": task.title, "category": task.category, "files": files, "commands": commands })
}

fn findings(findings: &[Finding]) -> Value {
    let finding = |own: &Finding| {
        json!({
            "severity": own.severity.to_string(),
            "task": Some(&own.task).filter(|task| !task.is_empty()),
            "kind": own.kind,
            "message": own.message,
            "path": own.path,
            "line": own.line,
            "evidence": own.evidence,
            "hint": own.hint,
        })
    };
    findings.iter().map(finding).collect()
}

fn work_left(plan: &Plan) -> Value {
    plan.work_left()
        .map(|(task, left)| json!({ "task": task.id, "path": left.path, "description": left.description }))
        .collect()
}
