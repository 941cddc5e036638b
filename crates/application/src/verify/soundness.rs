//! The gates that a test passes by itself, up to its real assertion.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use testcraft_domain::{Event, Gate, Module, RepoPath, Stage, TestId, TestRun, Verdict};
use testcraft_repair::words;

use super::Judge;
use super::file::TestFile;
use crate::bench::SUITE_LIMIT;
use crate::facts::head;
use crate::trial::{self, FIRST, Trial};
use crate::{Aim, Error, RunRequest, gates};

pub(super) fn judge(judge: &Judge, module: &Module, lanes: usize) -> Result<TestFile, Error> {
    let Judge { ports, survey, request, sources, .. } = *judge;
    let announce = |stage| ports.events.emit(Event::Module { import: module.path.to_string(), stage });
    announce(Stage::Verifying);
    let trial = Trial { lanes, deadline: Instant::now() + SUITE_LIMIT, ..judge.trial(&module.path, &module.path) };
    let measured = sources.iter().map(|source| source.path.clone()).collect();
    let first = trial.run_past_crashes(RunRequest { measured, explains: true, ..trial.request(FIRST) })?;
    let named = named_modules(judge, module, &first)?;
    let mut file = TestFile::new(&module.path, first, named);
    let import = gates::imports_of_any_test(ports, module, sources, &survey.map, request.selection.imports)?;
    let evidence = &mut file.evidence;
    for (id, judgement) in evidence.judged.values_mut() {
        judgement.record(Gate::CanonicalImport, import.clone());
        gates::first_run(judgement, &module.path, evidence.measured.result(id), &evidence.measured);
    }
    if evidence.judged.values().any(|(_, judgement)| trial::is_alive(judgement)) {
        let reruns = trial.rerun(&mut evidence.judged)?;
        try_assertions(judge, &mut file, &reruns)?;
        file.beyond_mutants = beyond_mutants(judge, module, &file)?;
    }
    announce(Stage::Done);
    Ok(file)
}

/// A test may show its assertion through any module, so each is tried until it has.
fn try_assertions(judge: &Judge, file: &mut TestFile, reruns: &[TestRun]) -> Result<(), Error> {
    let alive = file.evidence.judged.iter().filter(|(_, (_, judgement))| trial::is_alive(judgement));
    let mut open: BTreeMap<usize, TestId> = alive.map(|(key, (id, _))| (*key, id.clone())).collect();
    let mut unmeasured = BTreeSet::new();
    for module in file.modules() {
        let tests = Vec::from_iter(open.iter().filter(|(_, id)| file.may_check(id, &module)).map(|(key, _)| *key));
        if tests.is_empty() {
            continue;
        }
        let ids = tests.iter().map(|key| open[key].clone()).collect();
        let mutants = judge.trial(&file.path, &module).try_mutants(Aim::Assertion, Some(ids), &BTreeSet::new())?;
        for key in tests {
            let Some((id, judgement)) = file.evidence.judged.get_mut(&key) else { continue };
            let (stable, asserts) = (gates::stable(id, reruns, &mutants), gates::real_assertion(id, &mutants));
            let hides_a_bug = mutants.alone.get(id).is_some_and(|alone| alone.hides.is_some());
            let is_unstable = matches!(stable, Verdict::Failed(_));
            unmeasured.extend((asserts == Verdict::NotMeasured).then_some(key));
            if stable != Verdict::NotMeasured {
                judgement.record(Gate::Stable, stable);
            }
            if asserts == Verdict::Passed || hides_a_bug {
                judgement.record(Gate::RealAssertion, asserts);
            }
            judge.credit.apply(id.function(), judgement);
            if is_unstable || hides_a_bug || judgement.obstacle(Gate::RealAssertion).is_none() {
                open.remove(&key);
            }
        }
    }
    for (key, id) in open.iter().filter(|(key, _)| !unmeasured.contains(key)) {
        let reason = match file.evidence.measured.executed.contains_key(id) {
            true => "no mutant in the code that it runs makes its assertions fail",
            false => "it runs none of the project's code",
        };
        let Some((_, judgement)) = file.evidence.judged.get_mut(key) else { continue };
        judgement.record(Gate::RealAssertion, Verdict::Failed(reason.into()));
        judge.credit.apply(id.function(), judgement);
    }
    Ok(())
}

/// The tests that run no line of the project, but check something of it: a class's fields or bases, say.
fn beyond_mutants(judge: &Judge, module: &Module, file: &TestFile) -> Result<BTreeSet<TestId>, Error> {
    let facts = judge.ports.parser.facts(&judge.ports.text(&module.path)?);
    let is_the_projects = |name: &String| {
        let imported = facts.imported_name(name).map(|imported| module.absolute(&imported));
        imported.is_some_and(|imported| judge.site.packages.iter().any(|package| package == head(&imported)))
    };
    let checks_the_project = |id: &TestId| {
        let test = facts.symbol(&id.function().replace("::", "."));
        test.is_some_and(|test| {
            test.statements.iter().any(|step| step.is_assertion) && test.uses.iter().any(is_the_projects)
        })
    };
    let idle =
        file.evidence.judged.values().map(|(id, _)| id).filter(|id| !file.evidence.measured.executed.contains_key(id));
    Ok(idle.filter(|id| checks_the_project(id)).cloned().collect())
}

/// The modules that the file loads, and of which it names something.
fn named_modules(judge: &Judge, file: &Module, run: &TestRun) -> Result<BTreeSet<RepoPath>, Error> {
    let text = judge.ports.text(&file.path)?;
    let names = BTreeSet::from_iter(words(&text));
    let is_named = |path: &&RepoPath| {
        let facts = judge.ports.parser.facts(&judge.ports.text(path).unwrap_or_default());
        facts.top_level().any(|symbol| names.contains(symbol.name.as_str()))
    };
    let loaded = run.coverage.iter().filter(|(_, coverage)| !coverage.covered_lines.is_empty());
    Ok(loaded.map(|(path, _)| path).filter(is_named).cloned().collect())
}
