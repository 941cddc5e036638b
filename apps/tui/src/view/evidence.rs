//! Describes the evidence for and against a change.

use ratatui::text::Line;
use testcraft::internal::{ChangeKind, Choice, Pending, Stale};
use testcraft_domain::{FixSession, Gain, Gate, GateReport, Standing, TestVerdicts, Verdict, count};
use testcraft_feature::{Progress, Severity};

use super::text::{mixed, styled};
use super::theme::Role;

type Lines = Vec<Line<'static>>;

/// The few lines that stay in sight: about the test in focus, or else the whole change.
pub(super) fn brief(change: &Pending, focus: Option<usize>, marks: &[Option<Choice>]) -> Lines {
    let mut lines = Vec::from_iter(change.stale.as_ref().map(|stale| match stale {
        Stale::Refused(reason) => styled(&format!("It can no longer be written: {reason}."), Role::Warning),
        Stale::SourceChanged(path) => {
            styled(&format!("{path} has changed, so accepting judges this again."), Role::Warning)
        }
    }));
    let verdict = |rest: &str| {
        let style = if change.standing == Standing::Unverified { Role::Warning } else { Role::Good };
        mixed([(&change.standing.to_string(), style), (rest, Role::Plain)])
    };
    match (&change.kind, focus.and_then(|at| Some((at, change.tests().get(at)?)))) {
        (ChangeKind::Tests { gate_report, tests }, Some((at, test))) => {
            // An API's test in Go is one function, whose subtests were judged.
            let is_its = |judged: &&TestVerdicts| {
                judged.name.strip_prefix(&test.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let verdicts: Vec<&TestVerdicts> = gate_report.tests.iter().filter(is_its).collect();
            let gain = verdicts.first().and_then(|test| test.gain);
            let gain = gain.map(|gain| format!(" · branches +{}, mutants +{}", gain.branches, gain.mutants));
            let (position, gain) = (format!("test {} of {} ", at + 1, tests.len()), gain.unwrap_or_default());
            lines.push(mixed([(&position, Role::Plain), (&test.name, Role::Title), (&gain, Role::Plain)]));
            lines.extend(gates(&verdicts));
            let blocking = verdicts.iter().find_map(|test| test.blocking_gate());
            lines.extend(blocking.map(|(_, failed)| styled(failed.reason(), Role::Bad)));
        }
        (ChangeKind::Tests { gate_report, tests }, None) => {
            lines.push(verdict(&format!(" · {}{}", count(tests.len(), "new test"), gains(gate_report))));
            lines.extend(gates(&Vec::from_iter(&gate_report.tests)));
        }
        (ChangeKind::Fix(_) | ChangeKind::Bug, _) if change.standing == Standing::Unverified => {
            lines.push(verdict(" · it did not pass when it was last judged; v says why"));
        }
        (ChangeKind::Fix(fix), _) => {
            let caution = fix.repairs().any(|repair| repair.changes.is_only_plausible());
            let caution = if caution { " · plausible, not proven: read it" } else { "" };
            lines.push(verdict(&format!(" · {} passing{caution}", count(fix.gained(), "more test"))));
            lines.push(passed(&["the failure is gone", "no passing test is lost", "no test is weaker"]));
        }
        (ChangeKind::Bug, _) => {
            lines.push(verdict(" · this test is meant to fail, until the bug is fixed"));
            lines.push(passed(&["fails for the stated reason", "does so in another process, date and zone"]));
        }
        (ChangeKind::Feature(progress), _) => {
            let blockers = progress.findings.iter().filter(|finding| finding.severity == Severity::Blocker).count();
            let others = count(progress.findings.len() - blockers, "other finding");
            let findings = format!("{}, {others}", count(blockers, "blocker"));
            lines.push(styled(&format!("Checked in memory, and not run: {findings}."), Role::Plain));
            lines.push(styled("Accepting shows every command and check, and asks before it runs them.", Role::Faint));
        }
        (ChangeKind::TestPlan(Ok(plan)), _) => {
            let tests = count(plan.steps().len(), "test");
            let text = format!("Accepting has a model or an agent write {tests}, which costs tokens.");
            lines.push(styled(&text, Role::Plain));
        }
        (ChangeKind::TestPlan(Err(problem)), _) => {
            lines.push(styled(&format!("This is no plan: {problem}"), Role::Warning))
        }
        (ChangeKind::Files, _) => lines.push(verdict(" · nothing in this has been run")),
    }
    lines.extend(marked(marks));
    lines
}

/// What goes above the diff.
pub(super) fn in_full(change: &Pending) -> Lines {
    match &change.kind {
        ChangeKind::Tests { gate_report, .. } => {
            gate_report.objections().iter().map(|line| styled(line, Role::Bad)).collect()
        }
        ChangeKind::Fix(fix) if fix.patch() == change.patch => repairs(fix),
        ChangeKind::Feature(progress) => tasks(progress),
        ChangeKind::TestPlan(Ok(plan)) => {
            (1..).zip(plan.steps()).map(|(number, step)| styled(&format!("{number:>2}. {step}"), Role::Plain)).collect()
        }
        _ => Vec::new(),
    }
}

fn gains(gate_report: &GateReport) -> String {
    let gain = |(name, gain): (&str, Option<Gain>)| {
        gain.filter(|gain| gain.total > 0)
            .map(|gain| format!(" · {name} {} → {} of {}", gain.before, gain.after, gain.total))
    };
    [("branches", gate_report.branches), ("mutants killed", gate_report.mutants)].into_iter().filter_map(gain).collect()
}

/// Each gate with the worst of its verdicts on these tests.
fn gates(tests: &[&TestVerdicts]) -> Option<Line<'static>> {
    let worst = tests.iter().map(|test| test.judgement.clone()).reduce(|all, next| all.and(&next))?;
    let gate = |gate: Gate| match worst.verdict(gate) {
        Verdict::Passed => check("✓", &gate.to_string(), Role::Good),
        Verdict::Failed(_) => check("✗", &gate.to_string(), Role::Bad),
        Verdict::NotMeasured => check("?", &gate.to_string(), Role::Faint),
    };
    Some(Gate::ALL.into_iter().flat_map(gate).collect())
}

fn passed(gates: &[&str]) -> Line<'static> {
    gates.iter().flat_map(|gate| check("✓", gate, Role::Good)).collect()
}

/// Writes a gate's sign and name with no-break spaces, so that a line never ends between them.
fn check(sign: &str, name: &str, style: Role) -> Line<'static> {
    mixed([(sign, style), (&(format!(" {name}").replace(' ', "\u{a0}") + "  "), Role::Plain)])
}

fn marked(marks: &[Option<Choice>]) -> Option<Line<'static>> {
    let [accepted, rejected] =
        [Choice::Accept, Choice::Reject].map(|choice| marks.iter().filter(|mark| **mark == Some(choice)).count());
    let left = marks.len() - accepted - rejected;
    let text = format!("Enter writes {accepted}, drops {rejected} and leaves {left} pending.");
    (accepted + rejected > 0).then(|| styled(&text, Role::Notice))
}

fn repairs(fix: &FixSession) -> Lines {
    let mut lines = Vec::new();
    for repair in fix.repairs() {
        let gain = repair.gain_in_words();
        lines.push(styled(&format!("{} ({gain}, by {})", repair.changes.explanation, repair.proposer), Role::Title));
        lines.push(styled(&format!("  cause: {}", repair.cause), Role::Plain));
        lines.extend(repair.new_values.iter().map(|value| styled(&format!("  {value}"), Role::Warning)));
        lines.extend(repair.remarks().iter().map(|remark| styled(&format!("  {remark}"), Role::Warning)));
    }
    let left = fix
        .unfixed
        .iter()
        .map(|unfixed| format!("still failing, {}: {}", count(unfixed.tests.len(), "test"), unfixed.reason));
    lines.extend(left.map(|line| styled(&line, Role::Bad)));
    lines
}

fn tasks(progress: &Progress) -> Lines {
    let mut lines = Vec::new();
    for (number, task) in (1..).zip(progress.plan.ordered().unwrap_or_default()) {
        lines.push(styled(&format!("{number}. {}: {}", task.id, task.title), Role::Title));
        lines.extend(task.commands.iter().map(|command| styled(&format!("   $ {command}"), Role::Plain)));
        for finding in progress.findings.iter().filter(|finding| finding.task == task.id) {
            let style = if finding.severity == Severity::Blocker { Role::Bad } else { Role::Warning };
            lines.push(styled(&format!("   {}: {}", finding.severity, finding.message), style));
        }
    }
    lines
}
