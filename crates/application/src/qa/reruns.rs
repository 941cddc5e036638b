//! Runs failed and generated tests again, to find the flaky ones.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{FlakyTest, Outcome, QaProject, QaTest, SuiteRun};

use super::{Log, QaRequest, Suites};
use crate::{Error, Ports};

pub(super) const HEADING: &str = "-- rerun";
const TICK: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) fn find_flaky(
    ports: &Ports,
    suites: &dyn Suites,
    project: &QaProject,
    first: &mut SuiteRun,
    request: &QaRequest,
    log: Log,
) -> Result<Vec<FlakyTest>, Error> {
    let failing: BTreeSet<&str> =
        first.tests.iter().filter(|t| t.outcome == Outcome::Failed).map(|t| &*t.unit).collect();
    let units: BTreeSet<&str> = first.tests.iter().map(|test| test.unit.as_str()).collect();
    let units: Vec<String> = units
        .into_iter()
        .filter(|unit| failing.contains(unit) || suites.is_generated(project, unit))
        .map(Into::into)
        .collect();
    let (mut runs, mut retried) = (vec![failures(&first.tests)], first.retried.clone());
    let mut pause = if failing.is_empty() { Duration::ZERO } else { request.backoff };
    for number in (1..=request.reruns).filter(|_| !units.is_empty()) {
        log(&format!("{HEADING} {number} of {}", request.reruns));
        let end = Instant::now() + pause;
        while Instant::now() < end {
            ports.stop_if_cancelled()?;
            std::thread::sleep(TICK);
        }
        pause = (pause * 2).min(LONGEST_PAUSE.max(request.backoff));
        let again = suites.run(project, &units, request, log)?;
        // A test that ended the process may have kept others from starting.
        let known: BTreeSet<String> = first.tests.iter().map(|test| test.id.clone()).collect();
        runs.push(failures(&again.tests));
        again.retried.into_iter().for_each(|(id, failures)| *retried.entry(id).or_default() += failures);
        first.tests.extend(
            again.tests.into_iter().filter(|test| !known.contains(&test.id) && test.outcome == Outcome::Failed),
        );
        first.problem = first.problem.take().or(again.problem.map(|problem| format!("in a rerun, {problem}")));
    }
    let of_test = |id: &String| {
        let outcomes: Vec<bool> = runs.iter().filter_map(|run| run.get(id).copied()).collect();
        let retries = retried.get(id).copied().unwrap_or(0);
        let failures = outcomes.iter().filter(|has_failed| **has_failed).count() + retries;
        FlakyTest { id: request.secrets.redact(id), runs: outcomes.len() + retries, failures }
    };
    let failed = runs.iter().flatten().filter(|(_, has_failed)| **has_failed).map(|(id, _)| id);
    let ever_failed: BTreeSet<&String> = failed.chain(retried.keys()).collect();
    Ok(ever_failed.into_iter().map(of_test).filter(|test| test.failures < test.runs).collect())
}

/// Maps each test that ran to whether it failed. If two tests share a name, a failure of either counts.
fn failures(tests: &[QaTest]) -> BTreeMap<String, bool> {
    let mut failed = BTreeMap::new();
    for test in tests.iter().filter(|test| test.outcome != Outcome::Skipped) {
        *failed.entry(test.id.clone()).or_default() |= test.outcome == Outcome::Failed;
    }
    failed
}
