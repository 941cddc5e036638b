//! A change that a person has edited goes through the gates of its own flow again. Nothing is stored here.

use testcraft_domain::{
    Change, FileChange, FixSession, Gate, GateReport, Marker, Patch, RepoPath, Standing, TestVerdicts, Verdict,
};
use testcraft_feature::{Plan, Progress, Severity};
use testcraft_polyglot::Dialect;

use super::{Matter, Pending, Reviewer, listing, test_file, text_of};
use crate::patched::Patched;
use crate::proof::CarriedVerdicts;
use crate::{Error, Ports, Selection, Target, api, feature, fix, generate, manual_fix, marked, verify};

/// What a person gets to edit.
#[derive(Clone, Debug)]
pub struct Editable {
    /// Its ending tells an editor the language.
    pub name: String,
    pub text: String,
    /// Its place in the change's patch.
    pub file: usize,
    /// Where the editor should start.
    pub line: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Judged {
    /// None if the text is no change at all, as a plan that cannot be read.
    pub change: Option<Pending>,
    pub objections: Vec<String>,
}

/// One file of the change; of a feature, its plan.
pub fn editable(change: &Pending, file: usize) -> Result<Editable, Error> {
    if let Matter::Feature(progress) = &change.matter {
        let unwritable = |reason| Error::BadFile { path: "the plan".into(), reason };
        let text = progress.plan.to_yaml().map_err(unwritable)?;
        return Ok(Editable { name: "plan.yaml".into(), text, file, line: None });
    }
    let own = change.patch.changes.get(file).filter(|own| own.after.is_some()).ok_or(Error::NothingTo("edit"))?;
    Ok(Editable { name: own.path.name().to_owned(), text: text_of(own).to_owned(), file, line: None })
}

/// The change with `edit` in it. An edit that changes nothing has the change judged as it is.
pub fn judge_edit(reviewer: Reviewer, change: &Pending, edit: &Editable) -> Result<Judged, Error> {
    let mut edited = Pending { aged: None, ..change.clone() };
    if let Some(file) = edited.patch.changes.get_mut(edit.file) {
        file.after = Some(edit.text.clone());
    }
    let judged = match &change.matter {
        Matter::Feature(_) => return of_feature(reviewer.ports, edited, &edit.text),
        Matter::TestPlan(_) => return Ok(of_test_plan(edited)),
        _ => reviewer.ports.workspace.check(&edited.patch).and_then(|()| match &change.matter {
            Matter::Tests { .. } => of_tests(reviewer, edited, change, false),
            Matter::Fix(earlier) => of_fix(reviewer, edited, earlier),
            Matter::Bug => of_bug(reviewer, edited, change),
            _ => Ok(Judged { change: Some(edited), objections: Vec::new() }),
        })?,
    };
    reviewer.ports.stop_if_cancelled().map(|()| judged)
}

/// `change` has come of `whole`. `is_a_part` says that each test is as it was when it was verified, and that only others have gone.
pub(super) fn of_tests(reviewer: Reviewer, change: Pending, whole: &Pending, is_a_part: bool) -> Result<Judged, Error> {
    let (ports, Some(file), Matter::Tests { proof: earlier, .. }) = (reviewer.ports, change.file(), &change.matter)
    else {
        return Err(Error::NothingTo("judge"));
    };
    let marker = Marker::split(text_of(file)).map(|(marker, _)| marker);
    let application = marker.as_ref().and_then(api::application_of);
    let gates: &[Gate] = match application {
        _ if is_a_part => &[Gate::RealAssertion, Gate::AddsValue],
        // The test of an API earns its place by its operation, and not by a branch.
        Some(_) => &[Gate::AddsValue],
        None => &[],
    };
    let since = FileChange { before: whole.file().and_then(|own| own.after.clone()), ..file.clone() };
    let mut asserting = test_file::untouched_tests(ports, &since);
    let may_carry_over = application.is_some() && test_file::has_the_same_helpers(ports, &since);
    asserting.retain(|name| may_carry_over && earlier.test(name).is_some_and(TestVerdicts::asserts));
    let credit = CarriedVerdicts { earlier_tests: test_file::untouched_tests(ports, file), asserting, gates };
    let measured = match Dialect::of(&file.path) {
        None => of_python(reviewer, &change.patch, credit)?,
        Some(_) => {
            let named = marker.and_then(|own| file.path.parent().join(&marked::from_field(&own.module)).ok());
            let subject = earlier.subject.clone().map(|own| own.path).or(application.clone()).or(named);
            generate::judge_file(reviewer, &subject.ok_or(Error::NothingTo("judge it against"))?, file, credit)?
        }
    };
    let tests = test_file::new_tests(ports, file);
    // What the runner never came to has no verdicts, and so is not verified.
    let unjudged =
        |name: &String| TestVerdicts { name: name.clone(), ..measured.test("").cloned().unwrap_or_default() };
    let new = tests.iter().map(|test| measured.test(&test.name).cloned().unwrap_or_else(|| unjudged(&test.name)));
    let is_other = |own: &&TestVerdicts| !own.name.is_empty() && tests.iter().all(|test| test.name != own.name);
    let harmed = measured.tests.iter().filter(is_other).filter(|own| own.obstacle().is_some()).cloned();
    let mut proof = GateReport {
        tests: lost_tests(ports, file).into_iter().chain(new).chain(harmed).collect(),
        ..measured.clone()
    };
    // The figures of any one of an application's files would mislead.
    if let Some(path) = &application {
        (proof.subject, proof.branches, proof.mutants) = (Some(ports.judged_source(path)?), None, None);
        proof.tests.iter_mut().for_each(|test| test.merit = None);
    }
    let standing = Change::verified(change.patch.clone(), vec![proof.clone()]).map(|own| own.standing());
    let mut objections = proof.objections();
    objections.extend(proof.tests.is_empty().then(|| "it adds no test".to_owned()));
    let (matter, standing) = (Matter::Tests { proof, tests }, standing.unwrap_or(Standing::Unverified));
    Ok(Judged { change: Some(Pending { matter, standing, aged: None, ..change }), objections })
}

/// No run shows a test that an edit has deleted, or that a second function of its name hides.
fn lost_tests(ports: &Ports, file: &FileChange) -> Vec<TestVerdicts> {
    let now = test_file::tests_in(ports, &file.path, text_of(file));
    let named = |name: &str| now.iter().filter(|test| test.name == name).count();
    let gone = test_file::earlier_tests(ports, file).into_iter().filter(|old| named(&old.name) == 0);
    let hidden = now.iter().filter(|test| Dialect::of(&file.path).is_none() && named(&test.name) > 1);
    let gone = gone.map(|old| TestVerdicts::failing(&old.name, Gate::HarmsNoTest, "the edit deletes it"));
    gone.chain(hidden.map(|own| TestVerdicts::failing(&own.name, Gate::Collected, "two tests have this name")))
        .collect()
}

fn of_python(reviewer: Reviewer, patch: &Patch, credit: CarriedVerdicts) -> Result<GateReport, Error> {
    let patched = Patched::new(reviewer.ports.workspace, patch.clone());
    let targets = Vec::from_iter(patch.changes.first().map(|file| Target { path: file.path.clone(), symbol: None }));
    let request = verify::VerifyRequest {
        selection: Selection { targets, ..reviewer.selection.clone() },
        budget: reviewer.budget,
        jobs: reviewer.jobs,
        secrets: reviewer.guidance.secrets.clone(),
    };
    verify::prove(&Ports { workspace: &patched, ..*reviewer.ports }, &request, &credit)
}

fn of_fix(reviewer: Reviewer, mut change: Pending, earlier: &FixSession) -> Result<Judged, Error> {
    change.patch.changes.retain(|file| file.before != file.after);
    if change.patch.is_empty() {
        return Ok(refused("it no longer changes anything".into()));
    }
    let Reviewer { ports, guidance, budget, jobs, .. } = reviewer;
    let request = fix::FixRequest { guidance: guidance.clone(), budget, jobs, is_dry_run: true };
    let (fix, objections) = fix::judge_edit(ports, earlier, &change.patch, &request)?;
    let standing = Change::repairs(&fix).filter(|_| objections.is_empty()).map(|own| own.standing());
    // The earlier record explains a patch that is still its own, and sets the bar for the next edit after one that fails.
    let fix = if standing.is_none() || earlier.patch() == change.patch { earlier.clone() } else { fix };
    let (matter, standing) = (Matter::Fix(fix.into()), standing.unwrap_or(Standing::Unverified));
    Ok(Judged { change: Some(Pending { matter, standing, ..change }), objections })
}

fn of_bug(reviewer: Reviewer, change: Pending, earlier: &Pending) -> Result<Judged, Error> {
    let (Some(test), Some(earlier_test)) = (change.file(), earlier.file()) else {
        return Err(Error::NothingTo("judge"));
    };
    let note = change.patch.changes.iter().find(|file| file.path.name().ends_with(".md")).map_or("", text_of);
    let patched = Patched::new(reviewer.ports.workspace, change.patch.clone());
    let ports = Ports { workspace: &patched, ..*reviewer.ports };
    let earlier = Some(text_of(earlier_test)).filter(|_| earlier.standing == Standing::Reproduces);
    let runs = manual_fix::judge_edit(Reviewer { ports: &ports, ..reviewer }, test, earlier, note)?;
    let standing = Change::reproduces(change.patch.clone(), &runs).map_or(Standing::Unverified, |own| own.standing());
    let objection = runs.iter().find(|verdict| **verdict != Verdict::Passed).map(|own| own.reason().to_owned());
    Ok(Judged { change: Some(Pending { standing, ..change }), objections: Vec::from_iter(objection) })
}

fn of_feature(ports: &Ports, change: Pending, text: &str) -> Result<Judged, Error> {
    let checked = Plan::read(text.trim_start_matches('\u{feff}')).map_err(Error::BadPlan).and_then(|plan| {
        let checked = feature::check(ports, &plan)?;
        Ok((checked.patch(), Progress::new(plan.clone(), checked.report.findings)))
    });
    let (patch, progress) = match checked {
        Err(Error::BadPlan(problems)) => return Ok(refused(problems.to_string())),
        other => other?,
    };
    let blockers = progress.findings.iter().filter(|finding| finding.severity == Severity::Blocker);
    let objections = blockers.map(|finding| format!("task {}: {}", finding.task, finding.message)).collect();
    Ok(Judged { change: Some(Pending { matter: Matter::Feature(progress.into()), patch, ..change }), objections })
}

fn of_test_plan(change: Pending) -> Judged {
    let file = change.file().cloned().unwrap_or(FileChange::create(RepoPath::root(), String::new()));
    match listing::test_plan(file.path.clone(), text_of(&file).to_owned()) {
        Pending { matter: Matter::TestPlan(Err(problem)), .. } => refused(problem),
        plan => Judged { change: Some(plan), objections: Vec::new() },
    }
}

fn refused(objection: String) -> Judged {
    Judged { change: None, objections: vec![objection] }
}
