//! How changes and decisions are put into words.

use testcraft::internal::{ChangeKind, Decision, Editable, Pending, editable, unified_diff};
use testcraft_domain::{FileChange, Patch, RepoPath, SessionId, Standing, count};

/// A pending change in a few words.
pub struct Description {
    /// Such as "tests" or "bug note".
    pub kind: &'static str,
    pub title: String,
    /// How far it may be trusted, for what can be run at all.
    pub standing: Option<Standing>,
}

/// Describes a change for a title or a list.
pub fn describe(change: &Pending) -> Description {
    let first = change.file().map(|file| file.path.to_string()).unwrap_or_default();
    let (kind, title) = match &change.kind {
        ChangeKind::Tests { .. } => ("tests", first),
        ChangeKind::Bug => ("bug note", first),
        ChangeKind::Fix(_) => ("fix", change.patch.in_words()),
        ChangeKind::Files => ("files", change.patch.in_words()),
        ChangeKind::TestPlan(plan) => {
            ("test plan", plan.as_ref().ok().and_then(|plan| plan.target.clone()).unwrap_or(first))
        }
        ChangeKind::Feature(progress) => match &progress.plan.tasks[..] {
            [only] => ("feature plan", only.title.clone()),
            tasks => ("feature plan", format!("{}, {}", count(tasks.len(), "task"), change.patch.in_words())),
        },
    };
    let is_a_plan = matches!(change.kind, ChangeKind::TestPlan(_) | ChangeKind::Feature(_));
    Description { kind, title, standing: Some(change.standing).filter(|_| !is_a_plan) }
}

pub(crate) fn command(arguments: &[String]) -> String {
    format!("testcraft {}", shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default())
}

pub(crate) fn decided(change: &Pending, decision: &Decision, session: Option<SessionId>) -> String {
    let Description { kind, title, .. } = describe(change);
    let tests = |part: &Option<Pending>| part.as_ref().map_or(0, |part| part.tests().len());
    let (now, later) = (tests(&decision.now), tests(&decision.later));
    let dropped = change.tests().len().saturating_sub(now + later);
    let rest = [(dropped, "dropped"), (later, "still pending")].into_iter().filter(|(number, _)| *number > 0);
    let rest: String = rest.map(|(number, outcome)| format!(", {number} {outcome}")).collect();
    // On a line of its own, so that no terminal breaks the command in two.
    let undoing = |id| format!("\n  `testcraft undo {id}` takes that back.");
    match (session, &decision.later) {
        (Some(id), _) if now > 0 => format!("Wrote {} to {title}{rest}.{}", count(now, "test"), undoing(id)),
        (Some(id), _) => format!("Wrote {}.{}", change.patch.in_words(), undoing(id)),
        (None, Some(kept)) if kept.standing == Standing::Unverified => format!("Kept {title} pending, unverified."),
        (None, Some(_)) => format!("Judged {title} again{rest}."),
        (None, None) => format!("Rejected the {kind}: {title}."),
    }
}

pub(crate) fn judged(change: &Pending) -> String {
    match describe(change) {
        Description { title, standing: Some(standing), .. } => format!("Judged {title} again: {standing}."),
        Description { kind, .. } => format!("Checked the {kind} again: it is sound."),
    }
}

/// Shows an edit as a diff against the text that the editor was given.
pub(crate) fn edit(change: &Pending, edit: &Editable) -> String {
    let (path, after) = (RepoPath::root().child(&edit.name), Some(edit.text.clone()));
    let before = editable(change, edit.file).ok().map(|original| original.text);
    let diff = unified_diff(&Patch { changes: vec![FileChange { path, before, after }] });
    format!("Your edit:\n{}", diff.find("\n@@").map_or("", |hunks| &diff[hunks + 1..]))
}
