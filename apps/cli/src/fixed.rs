//! The text of `fix`, and of its sessions.

use testcraft::internal::{Fixed, SessionState, unified_diff};
use testcraft_domain::{FixAttempt, FixSession, RepairKind, TestId, Unfixed, UnfixedKind, count};

use crate::assisted::cost;
use crate::layout::{first_few, paragraphs, table};
use crate::summary::{how_to_apply, interpreter, sandbox};

const MAX_TESTS: usize = 3;
const CAUTION: &str = "A plausible repair passes the tests, which does not prove it right: read it.\n";

pub(crate) fn report(fixed: &Fixed) -> String {
    let (fix, patch) = (&fixed.fix, fixed.parts().1.patch());
    let is_unwritten = fixed.session.is_none_or(|(_, state)| state == SessionState::Pending);
    let mut header: Vec<String> = fixed.environments.iter().map(interpreter).collect();
    header.dedup();
    header.extend((!header.is_empty()).then(|| format!("sandbox: {}\n", sandbox(fixed.confinement))));
    let notes = fixed.notes.iter().map(|note| format!("{note}\n")).chain(fixed.assistance.as_ref().map(cost));
    let diff = if is_unwritten { unified_diff(&patch) } else { String::new() };
    paragraphs([diff, header.join(" · "), outcome(fix), notes.collect(), conclusion(fixed)])
}

/// Asked under `--apply`, before a plausible edit to the source is written.
pub(crate) fn question(fix: &FixSession) -> String {
    let (_, waiting) = fix.split_at(fix.first_needing_consent().unwrap_or(0));
    let waiting = FixSession { unfixed: Vec::new(), ..waiting };
    format!("{}\n{}\n{CAUTION}Apply this change?", unified_diff(&waiting.patch()), outcome(&waiting))
}

/// For `sessions show`: what failed, all that was tried, and what came of it.
pub(crate) fn history(fix: &FixSession) -> String {
    let errors = table("  ", fix.errors.iter().map(|error| [error.id.to_string(), error.summary()]));
    let attempts = (1..).zip(&fix.attempts).map(|(number, attempt): (usize, _)| {
        let temperature = attempt.temperature.map(|value| format!(" at temperature {value}")).unwrap_or_default();
        let FixAttempt { proposer, changes, outcome, .. } = attempt;
        format!("  {number}. {proposer}{temperature}: {}\n     {outcome}\n", changes.explanation)
    });
    let attempts = Some(attempts.collect::<String>()).filter(|text| !text.is_empty()).unwrap_or("  none\n".to_owned());
    let branch = fix.branch.as_ref().map(|branch| format!("The repairs are on the branch {branch}.\n"));
    format!("Failures:\n{errors}\nAttempts:\n{attempts}\n{}{}", outcome(fix), branch.unwrap_or_default())
}

fn outcome(fix: &FixSession) -> String {
    let entries = fix.repairs().map(repair).chain(fix.unfixed.iter().map(unfixed));
    let rows = entries.flat_map(|(label, text)| {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(text.lines()).map(|(label, line)| [label.to_owned(), line.to_owned()]).collect::<Vec<_>>()
    });
    table("", rows)
}

fn repair(attempt: &FixAttempt) -> (&'static str, String) {
    let (changes, by) = (&attempt.changes, &attempt.proposer);
    let gain = attempt.gain_in_words();
    let author = if changes.kind == RepairKind::Authored { format!(" ({by})") } else { String::new() };
    let values: String = attempt.new_values.iter().map(|value| format!("\n{value}")).collect();
    let remarks: String = attempt.remarks().iter().map(|remark| format!("\n  {remark}")).collect();
    let label = if changes.is_only_plausible() { "plausible" } else { "fixed" };
    (label, format!("{gain}: {}{author}{values}{remarks}", changes.explanation))
}

fn unfixed(left: &Unfixed) -> (&'static str, String) {
    let name = |id: &TestId| if id.0.is_empty() { "the start of pytest".to_owned() } else { id.to_string() };
    let mut lines = first_few(left.tests.iter().map(name), MAX_TESTS);
    lines.extend(left.reason.lines().map(|line| format!("  {line}")));
    let suspects = Vec::from_iter(left.suspects.iter().map(ToString::to_string));
    lines.extend((!suspects.is_empty()).then(|| format!("  most suspicious: {}", suspects.join(", "))));
    lines.extend(left.hint.iter().map(|hint| format!("  hint: {hint}")));
    (left.kind.label(), lines.join("\n"))
}

fn conclusion(fixed: &Fixed) -> String {
    let (fix, passing) = (&fixed.fix, count(fixed.passing, "test"));
    let (proven, rest) = fixed.parts();
    let written = fixed
        .written
        .map(|(id, _)| format!("Changed {} with the proven repairs, as session {id}.\n", proven.patch().in_words()));
    let (changed, seconds) = (rest.patch().in_words(), fixed.elapsed.as_secs_f64().ceil());
    let caution = if fix.repairs().any(|repair| repair.changes.is_only_plausible()) { CAUTION } else { "" };
    let end = match fixed.session {
        None if fix.goal.tests.is_empty() => "The log holds no failures, so there is nothing to fix.".to_owned(),
        None if fix.errors.is_empty() && fix.unfixed.iter().all(|left| left.kind == UnfixedKind::NotReproduced) => {
            format!("With {passing} passing, there is nothing to fix.")
        }
        _ if fix.patch().is_empty() => "Nothing was repaired, and nothing was changed.".to_owned(),
        None => format!("Would change {changed}, for {passing} passing. Nothing was changed."),
        Some((id, SessionState::Applied)) => format!(
            "Changed {changed} in {seconds} s, for {passing} passing.\nhint: `testcraft sessions show {id}` prints the diff, and `testcraft undo` takes it back"
        ),
        Some((_, SessionState::Committed)) => committed(fixed),
        Some((id, _)) => format!("A change to {changed} is pending, for {passing} passing.\n{}", how_to_apply(id)),
    };
    format!("{caution}{}{end}\n", written.unwrap_or_default())
}

fn committed(fixed: &Fixed) -> String {
    let (branch, commits) = (fixed.fix.branch.as_deref().unwrap_or_default(), fixed.fix.repairs().count());
    let Some(head) = &fixed.head else { return String::new() };
    let base = head.branch.clone().unwrap_or_else(|| format!("the detached HEAD at {}", head.commit));
    let dirty = "The tests ran with your uncommitted work, which the branch does not hold.\n";
    format!(
        "Made {} on the new branch {branch}, from {base}. Your own files are as they were.\n{}hint: take it with `git merge {branch}`",
        count(commits, "commit"),
        if head.has_uncommitted_work { dirty } else { "" },
    )
}
