//! Describes what became of a plan.

use testcraft::internal::documents::state_of;
use testcraft::internal::{Checked, Outcome, Session, SessionState, unified_diff};
use testcraft_domain::{Standing, count};
use testcraft_feature::{Finding, Plan, Progress, Severity, TaskRun, TaskState};

use super::preview;
use crate::layout::{paragraphs, section, table, titled};

const MAX_NAMED: usize = 10;

pub(super) fn checked(checked: &Checked) -> String {
    let (plan, report) = (checked.plan, &checked.report);
    let rows = checked.tasks.iter().map(|simulated| {
        let task = simulated.task;
        let points = report.checked.iter().find(|(id, _)| *id == task.id).map_or(0, |(_, points)| *points);
        let written = simulated.patch.changes.len() + simulated.deleted_binaries.len() + simulated.deferred.len();
        let [written, commands, points] = [written, task.commands.len(), points].map(|number| number.to_string());
        [task.id.clone(), written, commands, points, task.title.clone()]
    });
    let head = ["task", "files", "commands", "meeting points", ""].map(str::to_owned);
    let old = report.already_broken.iter().map(|problem| format!("{}: {}", problem.at, problem.message));
    let number = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let (blockers, warnings) =
        (count(number(Severity::Blocker), "blocker"), count(number(Severity::Warning), "warning"));
    let unmade = match plan.tasks.iter().flat_map(|task| task.checks()).count() {
        0 => String::new(),
        checks => format!(" `feature apply` makes its {}.", count(checks, "other check")),
    };
    paragraphs([
        heading(plan),
        table("", [head].into_iter().chain(rows)),
        findings(&report.findings),
        list("Broken already, and not by this plan:", old.collect()),
        work_left(plan),
        format!("{blockers}, {warnings}. Nothing was written or run.{unmade}\n"),
    ])
}

pub(super) fn applied(checked: Option<&Checked>, outcome: &Outcome) -> String {
    let shown = || checked.map(preview).unwrap_or_default();
    match outcome {
        Outcome::Blocked => {
            let found = checked.map(|checked| findings(&checked.report.findings)).unwrap_or_default();
            paragraphs([found, "The plan is blocked. Nothing was written or run.\n".to_owned()])
        }
        Outcome::Previewed => paragraphs([shown(), "Nothing was written or run.\n".to_owned()]),
        Outcome::Refused => "Nothing was written or run.\n".to_owned(),
        Outcome::Recorded(recorded) if recorded.state == SessionState::Pending => {
            let id = recorded.id;
            let hint = format!("hint: apply it with `testcraft resume {id} --yes`\n");
            paragraphs([shown(), format!("Nothing was written or run: the plan is pending as session {id}.\n{hint}")])
        }
        Outcome::Recorded(recorded) => session(recorded),
    }
}

pub(crate) fn session(session: &Session) -> String {
    let Some(progress) = &session.feature else { return String::new() };
    let (id, tasks) = (session.id, count(progress.steps.len(), "task"));
    let restored = match (progress.remains.is_empty(), progress.spared.is_empty()) {
        (true, true) => "the files are as they were",
        (true, false) => "the other files are as they were",
        (false, _) => "what is listed above remains",
    };
    let copies =
        progress.copies.as_ref().map(|folder| format!("Copies of the files that were taken back are in {folder}.\n"));
    let copies = copies.unwrap_or_default();
    match session.state {
        SessionState::Applied => {
            let applied =
                format!("Applied {tasks} as session {id}{}. {}", written(session), verdict(session, progress));
            paragraphs([remarks(progress), format!("{applied}\n`testcraft undo {id}` takes it back.\n")])
        }
        SessionState::Undone => {
            paragraphs([left_behind(progress), format!("Undid session {id} ({tasks}): {restored}.\n{copies}")])
        }
        SessionState::RolledBack => paragraphs([
            findings(&progress.findings),
            left_behind(progress),
            format!("Rolled back {tasks} of session {id}: {restored}.\n{copies}"),
        ]),
        _ => {
            let way = if progress.rollback_reason.is_some() { "taking it back" } else { "applying it" };
            paragraphs([history(progress), format!("Session {id} is unfinished. Would go on {way}.\n")])
        }
    }
}

pub(crate) fn would_undo(session: &Session) -> String {
    let Some(progress) = &session.feature else { return String::new() };
    let task_of = |step: &TaskRun| progress.plan.tasks.iter().find(|task| task.id == step.task);
    let steps = progress.steps.iter().rev().filter(|step| step.state != TaskState::TakenBack);
    let tasks = steps.filter_map(|step| task_of(step).filter(|task| step.has_acted(&task.commands)));
    let commands: String =
        tasks.flat_map(|task| &task.rollback.commands).map(|command| format!("Would run `{command}`.\n")).collect();
    paragraphs([
        unified_diff(&session.patch.inverse()),
        list("Would restore what commands changed:", progress.side_effects.clone()),
        list("Would leave, since they have been changed again:", progress.spared.clone()),
        format!("{commands}Would undo session {}.\n", session.id),
    ])
}

/// The plan's progress, for `sessions show`.
pub(crate) fn history(progress: &Progress) -> String {
    let tasks = progress.plan.ordered().unwrap_or_default();
    let rows =
        tasks.iter().map(|task| [task.id.clone(), state_of(progress, &task.id).replace('_', " "), task.title.clone()]);
    paragraphs([table("", rows), remarks(progress), left_behind(progress)])
}

fn remarks(progress: &Progress) -> String {
    let changed = list("Commands also changed:", progress.side_effects.clone());
    paragraphs([findings(&progress.findings), changed, work_left(&progress.plan)])
}

pub(super) fn findings(findings: &[Finding]) -> String {
    findings.iter().map(|found| finding(&format!("{:<8}  ", found.severity), found)).collect()
}

fn finding(start: &str, finding: &Finding) -> String {
    let task = if finding.task.is_empty() { String::new() } else { format!("task {}: ", finding.task) };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.path.as_ref().map(|path| format!("{path}{line}: ")).unwrap_or_default();
    let evidence = finding.evidence.iter().map(|line| format!("| {line}"));
    let below = evidence.chain(finding.hint.iter().map(|hint| format!("hint: {hint}")));
    let below: String = below.map(|line| format!("{}{line}\n", " ".repeat(start.len()))).collect();
    format!("{start}{task}{place}{}\n{below}", finding.message)
}

pub(super) fn work_left(plan: &Plan) -> String {
    let rows = plan.work_left().map(|(task, left)| {
        [left.path.as_ref().map_or(format!("task {}", task.id), ToString::to_string), left.description.clone()]
    });
    section("Left for you to write:", rows)
}

fn heading(plan: &Plan) -> String {
    let estimates: Vec<_> = plan.tasks.iter().filter_map(|task| task.estimate).collect();
    let by_hand: f64 = estimates.iter().map(|estimate| estimate.human_minutes).sum();
    let applied: f64 = estimates.iter().map(|estimate| estimate.automated_minutes).sum();
    let estimate = (!estimates.is_empty())
        .then(|| format!("estimated at {:.0} min by hand, {:.0} min applied", by_hand.ceil(), applied.ceil()));
    let parts =
        [Some(plan.title.clone()).filter(|title| !title.is_empty()), Some(count(plan.tasks.len(), "task")), estimate];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ") + "\n"
}

fn written(session: &Session) -> String {
    if session.patch.is_empty() { String::new() } else { format!(": {}", session.patch.in_words()) }
}

fn verdict(session: &Session, progress: &Progress) -> String {
    let passed = progress.steps.iter().map(|step| step.checks_passed).sum();
    let failed = progress.findings.iter().filter(|finding| finding.kind == Finding::CHECK_FAILED).count();
    match session.standing {
        Standing::Verified => format!("Verified by {}.", count(passed, "check")),
        _ if failed > 0 => format!("Not verified: {} failed.", count(failed, "check")),
        _ if progress.plan.work_left().next().is_some() => "Not verified: there is work left.".to_owned(),
        _ => "Not verified: the plan has no postconditions.".to_owned(),
    }
}

fn left_behind(progress: &Progress) -> String {
    let remains = progress.remains.iter().map(|left| finding("  ", left)).collect();
    let spared = list("Left as they are, since somebody changed them after the plan ran:", progress.spared.clone());
    paragraphs([titled("What remains:", remains), spared])
}

fn list(title: &str, mut lines: Vec<String>) -> String {
    if lines.len() > MAX_NAMED {
        let more = lines.drain(MAX_NAMED - 1..).count();
        lines.push(format!("and {more} more; --json lists all"));
    }
    titled(title, lines.iter().map(|line| format!("  {line}\n")).collect())
}
