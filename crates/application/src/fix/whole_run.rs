//! A run can fail in which no test does: a plugin or a hook has the last word on pytest's exit status.

use testcraft_domain::{FixGoal, Secrets, TestId, Unfixed, UnfixedKind};

use super::suite::{Snapshot, Suite};
use crate::{Error, RunRequest};

const MAX_LINES: usize = 3;
const LONGEST_LINE: usize = 200;
const SIGNS: [&str; 6] = ["fail", "error", "unused", "too many", "exceed", "not reached"];

/// Whether the goal is the whole suite, no test of which fails, and pytest may yet say that the run does.
pub(super) fn may_fail(goal: &FixGoal, run: &Snapshot) -> bool {
    let is_whole = run.tests.iter().all(|test| goal.tests.iter().any(|named| test.id.is_within(named)));
    let uses_pytest_cov = run.settings.as_ref().is_some_and(|settings| settings.uses_pytest_cov);
    is_whole && run.errors.is_empty() && (run.complaint.is_some() || uses_pytest_cov)
}

pub(super) fn failure(
    goal: &FixGoal,
    suite: &Suite,
    run: &Snapshot,
    secrets: &Secrets,
) -> Result<Option<Unfixed>, Error> {
    let complaint = match &run.complaint {
        _ if !may_fail(goal, run) => None,
        Some(lines) => Some(lines.clone()),
        // Every other run has pytest-cov switched off.
        None => suite.run(RunRequest { keeps_pytest_cov: true, ..RunRequest::default() })?.complaint,
    };
    Ok(complaint.map(|lines| {
        let lines = Vec::from_iter(lines.iter().map(|line| secrets.redact(line)));
        Unfixed {
            kind: UnfixedKind::NotFixed,
            tests: vec![TestId("pytest".to_owned())],
            reason: format!("no test fails, but the run as a whole does{}", gist(&lines)),
            hint: Some("a plugin or a hook in conftest.py decides that; run pytest to see all that it says".to_owned()),
            suspects: Vec::new(),
        }
    }))
}

/// The lines that read as a complaint, or else the last ones before pytest's own count.
fn gist(lines: &[String]) -> String {
    let said = lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty() && !line.ends_with("%]"));
    let mut said = Vec::from_iter(said);
    said.pop_if(|last| last.contains(" in "));
    said.retain(|line| !line.starts_with(['=', '-', '_']) && !line.starts_with("collected "));
    let is_complaint = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    if said.iter().any(is_complaint) {
        said.retain(is_complaint);
    }
    let last = said.iter().skip(said.len().saturating_sub(MAX_LINES));
    last.map(|line| format!("\n{}", String::from_iter(line.chars().take(LONGEST_LINE)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_complaint_is_found_among_pytests_lines() {
        let gist_of = |text: &str| gist(&Vec::from_iter(text.lines().map(str::to_owned)));
        let coverage =
            "t.py . [100%]\nTOTAL 4 1 75%\nFAIL Required test coverage of 90% not reached.\n= 1 passed in 0.1s =";
        assert_eq!(gist_of(coverage), "\nFAIL Required test coverage of 90% not reached.");
        assert_eq!(gist_of(". [100%]\n2 sockets were left open\n1 passed in 0.1s"), "\n2 sockets were left open");
    }
}
