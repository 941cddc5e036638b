//! Explains a run that fails although no test does, because a plugin or a hook set pytest's exit status.

use testcraft_application::{Error, RunRequest};
use testcraft_domain::{FixGoal, TestId, Unfixed, UnfixedKind};

use super::session::RepairSession;
use super::suite::Snapshot;

const MAX_LINES: usize = 3;
const LONGEST_LINE: usize = 200;
const SIGNS: [&str; 6] = ["fail", "error", "unused", "too many", "exceed", "not reached"];

/// Whether the goal is the whole suite and no test fails, but pytest may still report a failed run.
pub(super) fn may_fail(goal: &FixGoal, run: &Snapshot) -> bool {
    let is_whole = run.tests.iter().all(|test| goal.tests.iter().any(|named| test.id.is_within(named)));
    let uses_pytest_cov = run.settings.as_ref().is_some_and(|settings| settings.uses_pytest_cov);
    is_whole && run.errors.is_empty() && (run.failure_output.is_some() || uses_pytest_cov)
}

pub(super) fn failure(session: &RepairSession) -> Result<Option<Unfixed>, Error> {
    let RepairSession { suite, now, secrets, .. } = session;
    let failure_output = match &now.failure_output {
        _ if !may_fail(&session.fix().goal, now) => None,
        Some(lines) => Some(lines.clone()),
        // All other runs disable pytest-cov, so this one checks whether it fails the run.
        None => suite.run(RunRequest { keeps_coverage_plugin: true, ..RunRequest::default() })?.failure_output.clone(),
    };
    Ok(failure_output.map(|lines| {
        let lines = Vec::from_iter(lines.iter().map(|line| secrets.redact(line)));
        Unfixed {
            kind: UnfixedKind::NotFixed,
            tests: vec![TestId("pytest".to_owned())],
            reason: format!("no test fails, but the run as a whole does{}", error_lines(&lines)),
            hint: Some("a plugin or a hook in conftest.py decides that; run pytest to see all that it says".to_owned()),
            suspects: Vec::new(),
        }
    }))
}

/// Returns the lines that look like errors, or else the last lines before pytest's summary.
fn error_lines(lines: &[String]) -> String {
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
        let error_lines_of = |text: &str| error_lines(&Vec::from_iter(text.lines().map(str::to_owned)));
        let coverage =
            "t.py . [100%]\nTOTAL 4 1 75%\nFAIL Required test coverage of 90% not reached.\n= 1 passed in 0.1s =";
        assert_eq!(error_lines_of(coverage), "\nFAIL Required test coverage of 90% not reached.");
        assert_eq!(
            error_lines_of(". [100%]\n2 sockets were left open\n1 passed in 0.1s"),
            "\n2 sockets were left open"
        );
    }
}
