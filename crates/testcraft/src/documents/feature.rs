//! What `--json` prints for a plan. Every field is spelled out here, since scripts rely on these names.

use serde_json::{Value, json};
use testcraft_application::feature::{Checked, Outcome};
use testcraft_feature::{Finding, Plan, Progress, Task, TaskState};
use testcraft_git::unified_diff;

use super::{VERSION, session};
use crate::status::Status;

pub fn checked(checked: &Checked, status: Status) -> Value {
    let report = &checked.report;
    let tasks = checked.tasks.iter().map(|simulated| {
        let mut entry = task(simulated.task);
        entry["meeting_points"] =
            report.checked.iter().find(|(id, _)| *id == simulated.task.id).map_or(0, |(_, points)| *points).into();
        entry
    });
    let old = report
        .already_broken
        .iter()
        .map(|note| json!({ "path": note.at.file, "line": note.at.line, "message": note.message }));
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
        Outcome::Recorded(recorded) => (recorded.state.to_string(), Some(&**recorded)),
    };
    let not_begun =
        || checked.map(|checked| progress(&Progress::new(checked.plan.clone(), checked.report.findings.clone())));
    json!({
        "version": VERSION,
        "command": command,
        "status": status as u8,
        "dry_run": is_dry_run,
        "outcome": word,
        "session": recorded.map(session),
        "diff": recorded.map(|session| session.patch.clone()).or_else(|| checked.map(Checked::patch)).as_ref().map(unified_diff),
        "fix": null,
        "feature": recorded.and_then(|session| session.feature.as_deref()).map(progress).or_else(not_begun),
    })
}

pub(super) fn progress(progress: &Progress) -> Value {
    let tasks = progress.plan.ordered().unwrap_or_default().into_iter().map(|planned| {
        let mut entry = task(planned);
        entry["state"] = state_of(progress, &planned.id).into();
        entry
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
    let finding = |finding: &Finding| {
        json!({
            "severity": finding.severity.to_string(),
            "task": Some(&finding.task).filter(|task| !task.is_empty()),
            "kind": finding.kind,
            "message": finding.message,
            "path": finding.path,
            "line": finding.line,
            "evidence": finding.evidence,
            "hint": finding.hint,
        })
    };
    findings.iter().map(finding).collect()
}

fn work_left(plan: &Plan) -> Value {
    plan.work_left()
        .map(|(task, left)| json!({ "task": task.id, "path": left.path, "description": left.description }))
        .collect()
}
