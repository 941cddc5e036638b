//! The gates that a test passes by itself, up to its real assertion.

use std::collections::BTreeSet;
use std::time::Instant;

use testcraft_domain::{Event, Gate, Stage, Verdict};

use super::file::TestFile;
use super::{FileToVerify, Verifier};
use crate::pipeline::environment::SUITE_LIMIT;
use crate::pipeline::evidence::Evidence;
use crate::pipeline::gates;
use crate::pipeline::trial::Trial;
use crate::pipeline::validator::Validator;
use crate::{Aim, Error};

pub(super) fn judge(verifier: &Verifier, input: &FileToVerify, cores: usize) -> Result<TestFile, Error> {
    let announce = |stage| verifier.ports.events.emit(Event::Module { import: input.path.to_string(), stage });
    announce(Stage::Verifying);
    let trial = Trial { cores, deadline: Instant::now() + SUITE_LIMIT, ..verifier.trial(&input.path) };
    let validator = Validator { trial, is_authored: true };
    let first = validator.first_run(&input.sources)?;
    for need in first.unmet_needs.iter().filter(|need| need.is_left_out) {
        tracing::warn!("{}: {}, so its tests are judged without that fixture", input.path, need.cause.what);
    }
    let references = (input.references)(&first)?;
    let (file, import_problem) = (input.path.clone(), input.import_problem.clone());
    let mut file = TestFile::new(Evidence { file, import_problem, first, ..Evidence::default() }, references);
    validator.rerun(&mut file.evidence)?;
    try_assertions(verifier, &mut file)?;
    announce(Stage::Done);
    Ok(file)
}

/// A test may show its assertion through any module, so the modules are tried in turn until it has.
fn try_assertions(verifier: &Verifier, file: &mut TestFile) -> Result<(), Error> {
    let (mut open, mut unmeasured) = (file.evidence.alive(), BTreeSet::new());
    for module in file.modules() {
        let concerned = open.iter().filter(|(_, id)| file.as_new_test(id).may_check(&module));
        let tests = Vec::from_iter(concerned.map(|(key, id)| (*key, id.clone())));
        if tests.is_empty() {
            continue;
        }
        let (ids, evidence) = (tests.iter().map(|(_, id)| id.clone()).collect(), &mut file.evidence);
        let trial = verifier.trial(&file.change.path);
        evidence.mutants = trial.try_mutants(&module, Aim::Assertion, Some(ids), &BTreeSet::new())?;
        for (key, id) in tests {
            let (stable, asserts) = (gates::stable(evidence, &id), gates::real_assertion(evidence, &id));
            let hides_a_bug = evidence.mutants.alone.get(&id).is_some_and(|alone| alone.hides.is_some());
            let is_refused = hides_a_bug || matches!(stable, Verdict::Failed(_));
            unmeasured.extend((asserts == Verdict::NotMeasured).then_some(key));
            let Some((_, judgement)) = evidence.judged.get_mut(&key) else { continue };
            if stable != Verdict::NotMeasured {
                judgement.record(Gate::Stable, stable);
            }
            if asserts == Verdict::Passed || hides_a_bug {
                judgement.record(Gate::RealAssertion, asserts);
            }
            verifier.carried.apply(id.function(), judgement);
            if is_refused || judgement.blocking_gate(Gate::RealAssertion).is_none() {
                open.remove(&key);
            }
        }
    }
    // These have met every module that they may check, and no mutant made an assertion fail.
    let evidence = &mut file.evidence;
    for (key, id) in open.into_iter().filter(|(key, _)| !unmeasured.contains(key)) {
        evidence.mutants.asserts.insert(id.clone(), false);
        evidence.record(key, Gate::RealAssertion, gates::real_assertion(evidence, &id));
        evidence.judged.entry(key).and_modify(|(_, judgement)| verifier.carried.apply(id.function(), judgement));
    }
    Ok(())
}
