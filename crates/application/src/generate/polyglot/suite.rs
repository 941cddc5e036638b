//! The last two gates: the project's own runner collects the new tests, and no other test is the worse for them.

use std::collections::BTreeSet;

use testcraft_domain::{
    Event, FileChange, Gate, ModuleError, ModuleOutcome, Outcome, Rejection, RepoPath, RunnerKind, SuiteRun,
    TestVerdicts, Verdict,
};
use testcraft_polyglot::shortened;

use super::{NewTests, RunContext, Worked};
use crate::bench::SUITE_LIMIT;
use crate::{Error, ProjectCopy, RunOptions};

/// `all` are of one project. A file stands or falls whole.
pub(super) fn judge(shift: RunContext, all: &mut [Worked]) -> Result<(), Error> {
    record_all(shift, all)?;
    for worked in all {
        let Some(tests) = &worked.tests else { continue };
        let obstacle = |test: &TestVerdicts| {
            let (gate, verdict) = test.obstacle()?;
            Some(Rejection {
                test: format!("{}::{}", tests.file.path, test.name),
                gate,
                reason: verdict.reason().to_owned(),
            })
        };
        let rejections: Vec<Rejection> = tests.proof.tests.iter().filter_map(obstacle).collect();
        if let Some(first) = rejections.first() {
            worked.report.outcome = ModuleOutcome::Failed(ModuleError::DoesNotRun(first.reason.clone()));
            (worked.tests, worked.report.after, worked.report.mutants) = (None, None, None);
            worked.report.rejections.extend(rejections);
        }
    }
    Ok(())
}

/// Here the source is the user's own again, and the files are as they will be written.
pub(super) fn record_all(shift: RunContext, all: &mut [Worked]) -> Result<(), Error> {
    let (ports, project) = (shift.library.ports, all[0].project.clone());
    let files = |worked: &Worked| {
        Vec::from_iter(worked.tests.iter().map(|own| own.file.clone()).chain(worked.unverified.clone()))
    };
    let mut written: Vec<FileChange> = all.iter().flat_map(files).collect();
    if written.is_empty() {
        return Ok(());
    }
    let (scratch, is_go) = (ports.workspace.scratch()?, project.runner == RunnerKind::Go);
    let place = ProjectCopy::of(&*scratch, &project);
    shift.workshop.equip(&place)?;
    // A Go test can only touch its own package.
    let units =
        Vec::from_iter(written.iter().filter(|_| is_go).map(|file| file.path.parent()).collect::<BTreeSet<RepoPath>>());
    let run_with = |files: &[FileChange]| {
        ports.events.emit(Event::RunningSuite { member: project.folder.clone(), is_baseline: files.is_empty() });
        files.iter().try_for_each(|file| scratch.put(&file.path, file.after.as_deref()))?;
        let logged = shift.workshop.run(&place, &units, &RunOptions::within(SUITE_LIMIT))?;
        files.iter().try_for_each(|file| scratch.restore(&file.path)).map(|()| logged.run)
    };
    let mut run = run_with(&written)?;
    // If nothing fails, nothing has been broken, and the suite need not run without them.
    let has_trouble = run.problem.is_some() || run.tests.iter().any(|test| test.outcome == Outcome::Failed);
    let before = if has_trouble { run_with(&[])? } else { SuiteRun::default() };
    let mut culprits: Vec<(RepoPath, String)> = Vec::new();
    if harm(&before, &run).is_some() {
        let suspects = std::mem::take(&mut written);
        run = before.clone();
        for file in suspects {
            let next = run_with(&[&written[..], std::slice::from_ref(&file)].concat())?;
            match harm(&before, &next) {
                Some(harm) => culprits.push((file.path, harm)),
                None => (run, _) = (next, written.push(file)),
            }
        }
    }
    for worked in all {
        let blame =
            |file: &FileChange| culprits.iter().find(|(path, _)| *path == file.path).map(|(_, harm)| harm.clone());
        if let Some(reason) = worked.unverified.as_ref().and_then(blame) {
            let test = worked.unverified.take().map(|file| file.path.to_string()).unwrap_or_default();
            tracing::warn!("{test} is not written: {}", shortened(&shift.library.secrets().redact(&reason), 200));
            worked.report.skeleton = None;
        }
        let Some(tests) = &mut worked.tests else { continue };
        let harm = blame(&tests.file).map(|harm| shortened(&shift.library.secrets().redact(&harm), 300));
        record(tests, &run, harm, is_go);
    }
    Ok(())
}

/// A failure that was not there before, or a test that no longer passes.
fn harm(before: &SuiteRun, after: &SuiteRun) -> Option<String> {
    let ids = |run: &SuiteRun, outcome| {
        BTreeSet::from_iter(run.tests.iter().filter(|test| test.outcome == outcome).map(|test| test.id.clone()))
    };
    let (failed_before, passes_now) = (ids(before, Outcome::Failed), ids(after, Outcome::Passed));
    let problem = after.problem.clone().filter(|_| after.problem != before.problem);
    let failure = after.tests.iter().find(|test| test.outcome == Outcome::Failed && !failed_before.contains(&test.id));
    let lost = ids(before, Outcome::Passed).into_iter().find(|id| !passes_now.contains(id));
    (failure.map(|test| format!("with its file, {} fails: {}", test.id, test.message)))
        .or(problem)
        .or(lost.map(|id| format!("with its file, {id} no longer passes")))
}

fn record(tests: &mut NewTests, run: &SuiteRun, harm: Option<String>, is_go: bool) {
    let passing = || run.tests.iter().filter(|test| test.outcome == Outcome::Passed);
    let (in_file, count) =
        (passing().filter(|test| test.unit == tests.file.path.as_str()).count(), tests.proof.tests.len());
    for TestVerdicts { name, judgement, .. } in &mut tests.proof.tests {
        let function = name.split('/').next().unwrap_or_default();
        let is_collected =
            if is_go { passing().any(|test| test.id.ends_with(&format!("::{function}"))) } else { in_file >= count };
        let missing = run.problem.clone().unwrap_or("the project's own runner does not run it".into());
        judgement.record(Gate::Collected, Verdict::unless((!is_collected && harm.is_none()).then_some(missing)));
        judgement.record(Gate::HarmsNoTest, Verdict::unless(harm.clone()));
    }
}
