//! Shows everything that a plan would write and run, for the person who has to approve it.

use testcraft::internal::{Checked, unified_diff};
use testcraft_feature::{Check, Command, Probe, SimulatedTask, Task};

use super::text;
use crate::layout::paragraphs;

pub(crate) fn preview(checked: &Checked) -> String {
    let tasks = checked.tasks.iter().enumerate().map(|(index, simulated)| {
        let lines: String =
            steps(simulated).iter().map(|line| format!("     {}\n", line.replace('\n', "\n       "))).collect();
        format!("{:>3}. {}: {}\n{lines}", index + 1, simulated.task.id, simulated.task.title)
    });
    let findings = text::findings(&checked.report.findings);
    paragraphs([unified_diff(&checked.patch()), tasks.collect(), findings, text::work_left(checked.plan)])
}

pub(crate) fn data_loss_question(task: &Task, check: &Check) -> String {
    let commands = check.repair.iter().flat_map(|repair| &repair.commands);
    let commands: String = commands.map(|command| format!("  $ {command}\n")).collect();
    format!(
        "In task {}, this does not hold: {check}\nIts repair may destroy data for good:\n{commands}Run it?",
        task.id
    )
}

/// The task's steps, in the order in which they are taken.
fn steps(simulated: &SimulatedTask) -> Vec<String> {
    let (task, files) = (simulated.task, &simulated.task.files);
    let mut lines: Vec<String> =
        task.validation.preconditions.iter().flat_map(|condition| check("first check", condition)).collect();
    lines.extend(files.delete.iter().map(|path| format!("delete {path}")));
    for file in &files.create {
        lines.push(format!("create {}{}", file.path, if file.executable { ", executable" } else { "" }));
    }
    for edit in &files.modify {
        // The diff cannot show an edit to a file that does not exist yet.
        lines.push(match simulated.deferred.contains(&edit.path) {
            true => format!("modify {}, which a command makes, with:\n{}", edit.path, edit.content.trim_end()),
            false => format!("modify {}", edit.path),
        });
    }
    lines.dedup();
    lines.extend(task.commands.iter().map(|command| run("run", command)));
    lines.extend(task.validation.afterwards().flat_map(|condition| check("check", condition)));
    lines.extend(task.rollback.when.iter().flat_map(|condition| check("to roll back, first check", condition)));
    lines.extend(task.rollback.commands.iter().map(|command| run("to roll back, run", command)));
    lines
}

fn check(verb: &str, check: &Check) -> Vec<String> {
    // A check's name must not hide what is run or where a request goes.
    let mut lines = vec![format!("{verb} that {}", check.expectation())];
    if let Probe::Http(request) = &check.probe {
        lines.extend(request.headers.iter().map(|(name, value)| format!("  with {name}: {value}")));
        lines.extend(request.server.iter().map(|server| run("  with the server", server)));
    }
    for repair in check.repair.iter() {
        let verb =
            if repair.needs_consent() { "  if not, and only with consent to lose data, run" } else { "  if not, run" };
        lines.extend(repair.commands.iter().map(|command| run(verb, command)));
    }
    lines
}

fn run(verb: &str, command: &Command) -> String {
    format!("{verb} `{command}`")
}
