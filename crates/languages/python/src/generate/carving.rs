//! Runs some of the existing tests again, so that the engine can start from the calls that they make.
//!
//! Which tests the baseline had to run depends on the cache. This choice does not, so neither do the written tests.

use std::collections::BTreeSet;
use std::time::Duration;

use testcraft_application::generate::GenerateRun;
use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::{Error, RunRequest};
use testcraft_domain::{Lines, Outcome, TestId};
use testcraft_parser::python::head;

use crate::subjects::SourceModule;
use crate::{PythonPorts, PythonProject};

const MAX_TESTS_OF_A_MODULE: usize = 300;
const MAX_SENDING_TESTS: usize = 100;
const SHARE_OF_BUDGET: f64 = 0.1;
/// A module that imports one of these takes fields or options, whose values any test may show.
const RECEIVERS: [&str; 8] =
    ["argparse", "click", "django", "fastapi", "flask", "rest_framework", "starlette", "typer"];
const SENDERS: [&str; 5] = [".post(", ".put(", ".patch(", ".invoke(", "call_command("];

pub(super) fn carve(
    ports: &PythonPorts,
    run: &GenerateRun,
    project: &PythonProject,
    subjects: &[&SourceModule],
) -> Result<(), Error> {
    let Some(impact) = project.affected.as_ref().filter(|_| project.error.is_none() && ports.engine.is_some()) else {
        return Ok(());
    };
    // With a count of executions, nothing may depend on the clock.
    let time = if run.request.executions.is_some() { SUITE_LIMIT } else { run.request.budget.mul_f64(SHARE_OF_BUDGET) };
    let mut tests = BTreeSet::new();
    for subject in subjects {
        let lines = Lines(subject.symbols.iter().map(|symbol| symbol.lines.clone()).collect());
        let own = impact.tests_of(&subject.module.path, &if lines.0.is_empty() { Lines::all() } else { lines });
        tests.extend(sample(own, MAX_TESTS_OF_A_MODULE, time));
    }
    let imports =
        subjects.iter().filter_map(|subject| subject.outline.as_ref().ok()).flat_map(|outline| &outline.imports);
    if imports.into_iter().any(|name| RECEIVERS.contains(&head(name))) {
        let mut sending = TestId::files_of(project.baseline.collected());
        sending.retain(|file| ports.text(file).is_ok_and(|text| SENDERS.iter().any(|call| text.contains(call))));
        let passing = project.baseline.with_outcome(Outcome::Passed);
        let senders = passing.filter(|test| sending.iter().any(|file| file.as_str() == test.id.path()));
        let mut senders = Vec::from_iter(senders.map(|test| (test.id.clone(), test.seconds as f32)));
        senders.sort_by(|a, b| a.0.cmp(&b.0));
        tests.extend(sample(senders, MAX_SENDING_TESTS, time));
    }
    let request = RunRequest {
        files: TestId::files_of(&tests),
        only: Some(Vec::from_iter(tests)),
        measured: subjects.iter().map(|subject| subject.module.path.clone()).collect(),
        limit: SUITE_LIMIT,
        ..RunRequest::default()
    };
    if request.files.is_empty() { Ok(()) } else { ports.runner.carve(impact.copy(), &request) }
}

/// Spreads over all of the tests, since neighbours make much the same calls.
fn sample(tests: Vec<(TestId, f32)>, most: usize, time: Duration) -> impl Iterator<Item = TestId> {
    let (step, mut left) = (tests.len().div_ceil(most).max(1), time.as_secs_f32());
    tests.into_iter().step_by(step).filter_map(move |(id, seconds)| {
        left -= Some(seconds).filter(|seconds| *seconds <= left)?;
        Some(id)
    })
}
