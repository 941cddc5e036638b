//! Runs a change that a person has edited through the gates of its flow again. Nothing is stored here.

use testcraft_domain::text::without_bom;
use testcraft_domain::{
    Change, FileChange, FixSession, Gate, GateReport, Language, Marker, Patch, RepoPath, Standing, TestVerdicts,
    Verdict,
};
use testcraft_feature::{Plan, Progress, Severity};

use super::{ChangeKind, Pending, Reviewer, listing, test_file, text_of};
use crate::pipeline::report::CarriedVerdicts;
use crate::pipeline::{gates, marker};
use crate::{Error, Patched, Ports, Selection, Target, feature, verify};

/// A text for a person to edit.
#[derive(Clone, Debug)]
pub struct Editable {
    /// The file name, whose extension tells the editor the language.
    pub name: String,
    pub text: String,
    /// The index of the file in the change's patch.
    pub file: usize,
    /// Where the editor should start.
    pub line: Option<u32>,
}

/// An edited change after judging, with the objections to it.
#[derive(Clone, Debug)]
pub struct Judged {
    /// It is `None` if the text is not a valid change, such as a plan that cannot be read.
    pub change: Option<Pending>,
    pub objections: Vec<String>,
}

/// Returns one file of the change for editing or, for a feature, its plan.
pub fn editable(change: &Pending, file: usize) -> Result<Editable, Error> {
    if let ChangeKind::Feature(progress) = &change.kind {
        let unwritable = |reason| Error::BadFile { path: "the plan".into(), reason };
        let text = progress.plan.to_yaml().map_err(unwritable)?;
        return Ok(Editable { name: "plan.yaml".into(), text, file, line: None });
    }
    let edited =
        change.patch.changes.get(file).filter(|candidate| candidate.after.is_some()).ok_or(Error::NothingTo("edit"))?;
    Ok(Editable { name: edited.path.name().to_owned(), text: text_of(edited).to_owned(), file, line: None })
}

/// Applies `edit` to the change, and judges the result, even if the text is unchanged.
pub fn judge_edit(reviewer: Reviewer, change: &Pending, edit: &Editable) -> Result<Judged, Error> {
    let mut edited = Pending { stale: None, ..change.clone() };
    if let Some(file) = edited.patch.changes.get_mut(edit.file) {
        file.after = Some(edit.text.clone());
    }
    let judged = match &change.kind {
        ChangeKind::Feature(_) => return of_feature(reviewer.ports, edited, &edit.text),
        ChangeKind::TestPlan(_) => return Ok(of_test_plan(edited)),
        _ => reviewer.ports.workspace.check(&edited.patch).and_then(|()| match &change.kind {
            ChangeKind::Tests { .. } => of_tests(reviewer, edited, change, false),
            ChangeKind::Fix(earlier) => of_fix(reviewer, edited, earlier),
            ChangeKind::Bug => of_bug(reviewer, edited, change),
            _ => Ok(Judged { change: Some(edited), objections: Vec::new() }),
        })?,
    };
    reviewer.ports.stop_if_cancelled().map(|()| judged)
}

/// Judges `change`, which was made from `whole`. With `is_a_part`, tests have only been removed since it was verified.
pub(super) fn of_tests(reviewer: Reviewer, change: Pending, whole: &Pending, is_a_part: bool) -> Result<Judged, Error> {
    let (ports, Some(file), ChangeKind::Tests { gate_report: earlier, .. }) =
        (reviewer.ports, change.file(), &change.kind)
    else {
        return Err(Error::NothingTo("judge"));
    };
    let application = Marker::split(text_of(file)).and_then(|(marker, _)| marker::application_of(&marker));
    let gates: &[Gate] = if is_a_part { &[Gate::RealAssertion, Gate::AddsValue] } else { &[] };
    let edit = FileChange { before: whole.file().and_then(|whole_file| whole_file.after.clone()), ..file.clone() };
    let earlier_tests = test_file::untouched_tests(ports, file);
    // Many API tests check a framework's response, which no mutant changes, so their verdicts cannot be measured again.
    let has_passed = |name: &String, gate: Gate| {
        let is_frameworks = |test: &TestVerdicts| application.is_some() || test.gain.is_none();
        let passes = |test: &TestVerdicts| is_frameworks(test) && test.judgement.blocking_gate(gate).is_none();
        earlier_tests.contains(name) || earlier.test(name).is_some_and(passes)
    };
    let mut asserting = test_file::untouched_tests(ports, &edit);
    let has_the_same_helpers = test_file::has_the_same_helpers(ports, &edit);
    asserting.retain(|name| has_the_same_helpers && has_passed(name, Gate::RealAssertion));
    let names = earlier.tests.iter().map(|test| test.name.clone());
    let valuable = names.filter(|name| has_passed(name, Gate::AddsValue)).collect();
    let carried = CarriedVerdicts { earlier_tests, asserting, valuable, gates };
    let measured = verify_file(reviewer, &change.patch, carried)?;
    let tests = test_file::new_tests(ports, file);
    // A test that the runner never reached has no verdicts, and so is not verified.
    let unjudged =
        |name: &String| TestVerdicts { name: name.clone(), ..measured.test("").cloned().unwrap_or_default() };
    let new = tests.iter().map(|test| measured.test(&test.name).cloned().unwrap_or_else(|| unjudged(&test.name)));
    let is_other =
        |verdicts: &&TestVerdicts| !verdicts.name.is_empty() && tests.iter().all(|test| test.name != verdicts.name);
    let harmed = measured.tests.iter().filter(is_other).filter(|verdicts| verdicts.blocking_gate().is_some()).cloned();
    let mut gate_report = GateReport {
        tests: lost_tests(ports, file)
            .into_iter()
            .chain(leaks(reviewer, &edit, earlier)?)
            .chain(new)
            .chain(harmed)
            .collect(),
        ..measured.clone()
    };
    // An application spans many files, so the figures of one would mislead.
    if let Some(path) = &application {
        (gate_report.subject, gate_report.branches, gate_report.mutants) =
            (Some(ports.judged_source(path)?), None, None);
        gate_report.tests.iter_mut().for_each(|test| test.gain = None);
    }
    let standing =
        Change::verified(change.patch.clone(), vec![gate_report.clone()]).map(|verified| verified.standing());
    let mut objections = gate_report.objections();
    objections.extend(gate_report.tests.is_empty().then(|| "it adds no test".to_owned()));
    let (kind, standing) = (ChangeKind::Tests { gate_report, tests }, standing.unwrap_or(Standing::Unverified));
    Ok(Judged { change: Some(Pending { kind, standing, stale: None, ..change }), objections })
}

/// Returns failing verdicts for tests that an edit deleted, or hid behind a second function of the same name. A run
/// would not show either.
fn lost_tests(ports: &Ports, file: &FileChange) -> Vec<TestVerdicts> {
    let now = ports.parser.tests_in(&file.path, text_of(file));
    let named = |name: &str| now.iter().filter(|test| test.name == name).count();
    let gone = test_file::earlier_tests(ports, file).into_iter().filter(|old| named(&old.name) == 0);
    let hidden = now.iter().filter(|test| Language::of(&file.path).needs_unique_test_names() && named(&test.name) > 1);
    let gone = gone.map(|old| TestVerdicts::failing(&old.name, Gate::HarmsNoTest, "the edit deletes it"));
    gone.chain(hidden.map(|test| TestVerdicts::failing(&test.name, Gate::Collected, "two tests have this name")))
        .collect()
}

/// Returns a failing verdict for each line that an edit has given a secret.
fn leaks(reviewer: Reviewer, edit: &FileChange, earlier: &GateReport) -> Result<Vec<TestVerdicts>, Error> {
    let mut secrets = reviewer.guidance.secrets.clone();
    if let Some(subject) = &earlier.subject {
        secrets.learn(&reviewer.ports.text(&subject.path)?);
    }
    let lines = gates::lines_with_secrets(text_of(edit), edit.before.as_deref().unwrap_or_default(), &secrets);
    let failing = |line| TestVerdicts::failing(&format!("line {line}"), Gate::Contained, gates::SPELLS_OUT_A_SECRET);
    Ok(lines.into_iter().map(failing).collect())
}

fn verify_file(reviewer: Reviewer, patch: &Patch, carried: CarriedVerdicts) -> Result<GateReport, Error> {
    let patched = Patched::new(reviewer.ports.workspace, patch.clone());
    let targets = Vec::from_iter(patch.changes.first().map(|file| Target { path: file.path.clone(), symbol: None }));
    let request = verify::VerifyRequest {
        selection: Selection { targets, ..reviewer.selection.clone() },
        budget: reviewer.budget,
        jobs: reviewer.jobs,
        secrets: reviewer.guidance.secrets.clone(),
    };
    verify::gate_report(&Ports { workspace: &patched, ..*reviewer.ports }, reviewer.languages, &request, &carried)
}

fn of_fix(reviewer: Reviewer, mut change: Pending, earlier: &FixSession) -> Result<Judged, Error> {
    change.patch.changes.retain(|file| file.before != file.after);
    if change.patch.is_empty() {
        return Ok(refused("it no longer changes anything".into()));
    }
    let (fix, objections) = reviewer.repairs.judge_repair(reviewer, earlier, &change.patch)?;
    let standing = Change::repairs(&fix).filter(|_| objections.is_empty()).map(|verified| verified.standing());
    // Keep the earlier record if it describes the same patch, or if this edit failed, so that the next edit is compared
    // with it.
    let fix = if standing.is_none() || earlier.patch() == change.patch { earlier.clone() } else { fix };
    let (kind, standing) = (ChangeKind::Fix(fix.into()), standing.unwrap_or(Standing::Unverified));
    Ok(Judged { change: Some(Pending { kind, standing, ..change }), objections })
}

fn of_bug(reviewer: Reviewer, change: Pending, earlier: &Pending) -> Result<Judged, Error> {
    let (Some(test), Some(earlier_test)) = (change.file(), earlier.file()) else {
        return Err(Error::NothingTo("judge"));
    };
    let note = change.patch.changes.iter().find(|file| file.path.name().ends_with(".md")).map_or("", text_of);
    let patched = Patched::new(reviewer.ports.workspace, change.patch.clone());
    let ports = Ports { workspace: &patched, ..*reviewer.ports };
    let earlier = Some(text_of(earlier_test)).filter(|_| earlier.standing == Standing::Reproduces);
    let runs = reviewer.repairs.judge_reproduction(Reviewer { ports: &ports, ..reviewer }, test, earlier, note)?;
    let standing = Change::reproduces(change.patch.clone(), &runs)
        .map_or(Standing::Unverified, |reproduction| reproduction.standing());
    let objection = runs.iter().find(|verdict| **verdict != Verdict::Passed).map(|verdict| verdict.reason().to_owned());
    Ok(Judged { change: Some(Pending { standing, ..change }), objections: Vec::from_iter(objection) })
}

fn of_feature(ports: &Ports, change: Pending, text: &str) -> Result<Judged, Error> {
    let checked = Plan::read(without_bom(text)).map_err(Error::BadPlan).and_then(|plan| {
        let checked = feature::check(ports, &plan)?;
        Ok((checked.patch(), Progress::new(plan.clone(), checked.report.findings)))
    });
    let (patch, progress) = match checked {
        Err(Error::BadPlan(problems)) => return Ok(refused(problems.to_string())),
        other => other?,
    };
    let blockers = progress.findings.iter().filter(|finding| finding.severity == Severity::Blocker);
    let objections = blockers.map(|finding| format!("task {}: {}", finding.task, finding.message)).collect();
    Ok(Judged { change: Some(Pending { kind: ChangeKind::Feature(progress.into()), patch, ..change }), objections })
}

fn of_test_plan(change: Pending) -> Judged {
    let file = change.file().cloned().unwrap_or(FileChange::create(RepoPath::root(), String::new()));
    match listing::test_plan(file.path.clone(), text_of(&file).to_owned()) {
        Pending { kind: ChangeKind::TestPlan(Err(problem)), .. } => refused(problem),
        plan => Judged { change: Some(plan), objections: Vec::new() },
    }
}

fn refused(objection: String) -> Judged {
    Judged { change: None, objections: vec![objection] }
}
