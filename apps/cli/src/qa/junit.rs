//! JUnit XML: a suite for each project, and one for the gates.

use quick_xml::escape::escape;
use testcraft_domain::{GateStatus, GatedMutants, Language, Outcome, QaReport, SuiteReport};

struct Case<'a> {
    class: &'a str,
    name: &'a str,
    seconds: f64,
    outcome: Outcome,
    message: String,
}

pub(super) fn xml(report: &QaReport) -> String {
    let gates = report.gates.iter().map(|gate| {
        let outcome = match gate.status {
            GateStatus::Passed => Outcome::Passed,
            GateStatus::NotApplicable => Outcome::Skipped,
            GateStatus::Failed | GateStatus::NotMeasured => Outcome::Failed,
        };
        let all = report.mutants.iter().filter(|_| gate.gate == "mutants").flat_map(GatedMutants::survivors);
        let survivors = all.filter(|(path, _)| Language::of(path).name() == gate.scope).map(|(path, mutant)| {
            format!("\n{path}:{} {}\n- {}\n+ {}", mutant.line, mutant.id, mutant.before, mutant.after)
        });
        let message = survivors.fold(gate.reason.clone(), |message, survivor| message + &survivor);
        Case { class: &gate.scope, name: gate.gate, seconds: 0.0, outcome, message }
    });
    let suites =
        report.suites.iter().map(|tests| suite(&tests.project.to_string(), &cases(tests, report.is_quarantining)));
    let suites: String = suites.chain([suite("gates", &gates.collect::<Vec<_>>())]).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn cases(suite: &SuiteReport, is_quarantining: bool) -> Vec<Case<'_>> {
    let cases = suite.run.tests.iter().map(|test| {
        let (outcome, message) = match suite.flaky.iter().find(|flaky| flaky.id == test.id) {
            Some(flaky) => (
                if is_quarantining { Outcome::Skipped } else { Outcome::Failed },
                format!("flaky: failed {} of {} runs", flaky.failures, flaky.runs),
            ),
            None => (test.outcome, test.message.clone()),
        };
        let name = test.id.strip_prefix(&test.unit).map_or(&*test.id, |rest| rest.trim_start_matches(':'));
        Case { class: &test.unit, name, seconds: test.seconds, outcome, message }
    });
    cases.collect()
}

fn suite(name: &str, cases: &[Case]) -> String {
    let count = |outcome: Outcome| cases.iter().filter(|case| case.outcome == outcome).count();
    let body = cases.iter().map(|Case { class, name, seconds, outcome, message }| {
        let summary = as_text(message.lines().next().unwrap_or_default());
        let detail = match outcome {
            Outcome::Passed => String::new(),
            Outcome::Failed => format!("<failure message=\"{summary}\">{}</failure>", as_text(message)),
            Outcome::Skipped => format!("<skipped message=\"{summary}\"/>"),
        };
        let (class, name) = (as_text(class), as_text(name));
        format!("    <testcase classname=\"{class}\" name=\"{name}\" time=\"{seconds:.3}\">{detail}</testcase>\n")
    });
    let (failures, skipped, body) = (count(Outcome::Failed), count(Outcome::Skipped), body.collect::<String>());
    format!(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{failures}\" skipped=\"{skipped}\">\n{body}  </testsuite>\n",
        as_text(name),
        cases.len()
    )
}

/// XML cannot hold most control characters, even escaped.
fn as_text(text: &str) -> String {
    let is_barred = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    escape(text.replace(is_barred, "\u{fffd}")).into_owned()
}
