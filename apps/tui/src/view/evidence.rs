//! What speaks for a change and against it, in words.

use ratatui::text::Line;
use testcraft::internal::{Aged, Choice, Matter, Pending};
use testcraft_domain::{AttemptOutcome, FixSession, Gain, Gate, GateReport, Standing, TestVerdicts, Verdict, count};
use testcraft_feature::{Progress, Severity};

use super::text::styled;
use super::theme::Look;

type Lines = Vec<Line<'static>>;

/// The few lines that stay in sight: about the test in focus, or else the whole change.
pub(super) fn brief(change: &Pending, focus: Option<usize>, marks: &[Option<Choice>]) -> Lines {
    let mut lines = Vec::from_iter(change.aged.as_ref().map(|aged| match aged {
        Aged::Refused(reason) => styled(&format!("It can no longer be written: {reason}."), Look::Warning),
        Aged::SourceChanged(path) => {
            styled(&format!("{path} has changed, so accepting judges this again."), Look::Warning)
        }
    }));
    let verdict = |rest: &str| {
        let look = if change.standing == Standing::Unverified { Look::Warning } else { Look::Good };
        Line::from_iter(styled(&change.standing.to_string(), look).into_iter().chain(styled(rest, Look::Plain)))
    };
    match (&change.matter, focus.and_then(|at| Some((at, change.tests().get(at)?)))) {
        (Matter::Tests { proof, tests }, Some((at, test))) => {
            // An API's test in Go is one function, whose subtests were judged.
            let is_its = |own: &&TestVerdicts| {
                own.name.strip_prefix(&test.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let own: Vec<&TestVerdicts> = proof.tests.iter().filter(is_its).collect();
            let merit = own
                .first()
                .and_then(|own| own.merit)
                .map(|merit| format!(" · branches +{}, mutants +{}", merit.branches, merit.mutants));
            let mut line = styled(&format!("test {} of {} ", at + 1, tests.len()), Look::Plain);
            line.extend(
                styled(&test.name, Look::Title).into_iter().chain(styled(&merit.unwrap_or_default(), Look::Plain)),
            );
            lines.push(line);
            lines.extend(gates(&own));
            lines.extend(own.iter().find_map(|own| own.obstacle()).map(|(_, own)| styled(own.reason(), Look::Bad)));
        }
        (Matter::Tests { proof, tests }, None) => {
            lines.push(verdict(&format!(" · {}{}", count(tests.len(), "new test"), gains(proof))));
            lines.extend(gates(&Vec::from_iter(&proof.tests)));
        }
        (Matter::Fix(_) | Matter::Bug, _) if change.standing == Standing::Unverified => {
            lines.push(verdict(" · it did not pass when it was last judged; v says why"));
        }
        (Matter::Fix(fix), _) => {
            let caution = fix.repairs().any(|repair| repair.changes.is_only_plausible());
            let caution = if caution { " · plausible, not proven: read it" } else { "" };
            lines.push(verdict(&format!(" · {} passing{caution}", count(fix.gained(), "more test"))));
            lines.push(passed(&["the failure is gone", "no passing test is lost", "no test is weaker"]));
        }
        (Matter::Bug, _) => {
            lines.push(verdict(" · this test is meant to fail, until the bug is mended"));
            lines.push(passed(&["fails for the stated reason", "does so in another process, date and zone"]));
        }
        (Matter::Feature(progress), _) => {
            let blockers = progress.findings.iter().filter(|own| own.severity == Severity::Blocker).count();
            let findings = format!(
                "{}, {}",
                count(blockers, "blocker"),
                count(progress.findings.len() - blockers, "other finding")
            );
            lines.push(styled(&format!("Checked in memory, and not run: {findings}."), Look::Plain));
            lines.push(styled("Accepting shows every command and check, and asks before it runs them.", Look::Faint));
        }
        (Matter::TestPlan(Ok(plan)), _) => {
            let tests = count(plan.steps().len(), "test");
            lines.push(styled(
                &format!("Accepting has a model or an agent write {tests}, which costs tokens."),
                Look::Plain,
            ));
        }
        (Matter::TestPlan(Err(problem)), _) => {
            lines.push(styled(&format!("This is no plan: {problem}"), Look::Warning))
        }
        (Matter::Files, _) => lines.push(verdict(" · nothing in this has been run")),
    }
    lines.extend(marked(marks));
    lines
}

/// What goes above the diff.
pub(super) fn in_full(change: &Pending) -> Lines {
    match &change.matter {
        Matter::Tests { proof, .. } => proof.objections().iter().map(|line| styled(line, Look::Bad)).collect(),
        Matter::Fix(fix) if fix.patch() == change.patch => repairs(fix),
        Matter::Feature(progress) => tasks(progress),
        Matter::TestPlan(Ok(plan)) => {
            (1..).zip(plan.steps()).map(|(number, step)| styled(&format!("{number:>2}. {step}"), Look::Plain)).collect()
        }
        _ => Vec::new(),
    }
}

fn gains(proof: &GateReport) -> String {
    let gain = |(name, gain): (&str, Option<Gain>)| {
        gain.filter(|own| own.total > 0).map(|own| format!(" · {name} {} → {} of {}", own.before, own.after, own.total))
    };
    [("branches", proof.branches), ("mutants killed", proof.mutants)].into_iter().filter_map(gain).collect()
}

/// Each gate with the worst of its verdicts on these tests.
fn gates(tests: &[&TestVerdicts]) -> Option<Line<'static>> {
    let worst = tests.iter().map(|test| test.judgement.clone()).reduce(|all, next| all.and(&next))?;
    let gate = |gate: Gate| match worst.verdict(gate) {
        Verdict::Passed => check("✓", &gate.to_string(), Look::Good),
        Verdict::Failed(_) => check("✗", &gate.to_string(), Look::Bad),
        Verdict::NotMeasured => check("?", &gate.to_string(), Look::Faint),
    };
    Some(Gate::ALL.into_iter().flat_map(gate).collect())
}

fn passed(gates: &[&str]) -> Line<'static> {
    gates.iter().flat_map(|gate| check("✓", gate, Look::Good)).collect()
}

/// Its spaces do not break, so that a line never ends within it.
fn check(sign: &str, name: &str, look: Look) -> Line<'static> {
    Line::from_iter(
        styled(sign, look).into_iter().chain(styled(&(format!(" {name}").replace(' ', "\u{a0}") + "  "), Look::Plain)),
    )
}

fn marked(marks: &[Option<Choice>]) -> Option<Line<'static>> {
    let [accepted, rejected] =
        [Choice::Accept, Choice::Reject].map(|own| marks.iter().filter(|mark| **mark == Some(own)).count());
    let left = marks.len() - accepted - rejected;
    let text = format!("Enter writes {accepted}, drops {rejected} and leaves {left} pending.");
    (accepted + rejected > 0).then(|| styled(&text, Look::Notice))
}

fn repairs(fix: &FixSession) -> Lines {
    let mut lines = Vec::new();
    for repair in fix.repairs() {
        let gain = match repair.outcome {
            AttemptOutcome::Accepted { gained: gained @ 1.. } => count(gained, "test"),
            _ => "up to the next failure".to_owned(),
        };
        lines.push(styled(&format!("{} ({gain}, by {})", repair.changes.explanation, repair.proposer), Look::Title));
        lines.push(styled(&format!("  cause: {}", repair.cause), Look::Plain));
        lines.extend(repair.new_values.iter().map(|value| styled(&format!("  {value}"), Look::Warning)));
        lines.extend(repair.changes.caveats.iter().map(|caveat| styled(&format!("  but {caveat}"), Look::Warning)));
    }
    let left =
        fix.unfixed.iter().map(|own| format!("still failing, {}: {}", count(own.tests.len(), "test"), own.reason));
    lines.extend(left.map(|line| styled(&line, Look::Bad)));
    lines
}

fn tasks(progress: &Progress) -> Lines {
    let mut lines = Vec::new();
    for (number, task) in (1..).zip(progress.plan.ordered().unwrap_or_default()) {
        lines.push(styled(&format!("{number}. {}: {}", task.id, task.title), Look::Title));
        lines.extend(task.commands.iter().map(|command| styled(&format!("   $ {command}"), Look::Plain)));
        for finding in progress.findings.iter().filter(|finding| finding.task == task.id) {
            let look = if finding.severity == Severity::Blocker { Look::Bad } else { Look::Warning };
            lines.push(styled(&format!("   {}: {}", finding.severity, finding.message), look));
        }
    }
    lines
}
