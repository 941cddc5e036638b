//! Reads the report that the plugins keep, one record a line, into evidence. `protocol.py` has the same types.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use serde::Deserialize;
use testcraft_application::Error;
use testcraft_domain::{
    Branch, CollectionSettings, Ending, ErrorKind, Executed, IsolatedResult, LineRuns, Mutant, MutantTrial, Outcome,
    Ratio, RepoPath, RunError, TestError, TestId, TestResult, TestRun, UnmetNeed, Violation,
};
use testcraft_process::{Exit, Output};
use testcraft_python::{FileVisit, OwnedTrace, Survivor, TracedRun};

use crate::last_words;
use crate::launch::Launch;

/// pytest's exit statuses for a run that got to its end: passed, failed, no tests, too many warnings.
const RAN_TO_THE_END: [i32; 4] = [0, 1, 5, 6];
const FAILED: [i32; 2] = [1, 6];
const COMPLAINT_LINES: usize = 30;

/// One line of the report.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Settings(CollectionSettings),
    StartupError(RunError),
    /// How many tests will run.
    Collected(usize),
    Deselected(Vec<TestId>),
    /// A test has started. Without a row, the collection of a file has.
    Started {
        id: TestId,
        row: Option<usize>,
    },
    Test(TestResult),
    /// The latest test got past its fixtures.
    Called(()),
    LeavesState(()),
    /// The number under which the watcher knows the latest test.
    Marked(u32),
    /// Something that the test with that number left behind, found as the interpreter was ending.
    Leftover {
        mark: u32,
        what: String,
    },
    Uncollected {
        path: RepoPath,
        error: RunError,
    },
    Failure(TestError),
    Line(LineRuns),
    Screened {
        edit: usize,
        passing: Vec<TestId>,
        crashing: Vec<TestId>,
    },
    ImportViolation(Violation),
    UnmetNeed(UnmetNeed),
    Importable(Vec<RepoPath>),
    ReachedBy {
        path: RepoPath,
        tests: Vec<TestId>,
    },
    Executed {
        id: TestId,
        path: RepoPath,
        lines: Vec<u32>,
        arcs: Vec<Branch>,
    },
    Loaded(Vec<RepoPath>),
    Coverage {
        report: PathBuf,
    },
    Visit(FileVisit),
    Trace(OwnedTrace),
    Finished {
        status: i32,
        strays: Vec<String>,
    },
    Mutants(Vec<Mutant>),
    Alone {
        id: TestId,
        variant: TestId,
        alone: IsolatedResult,
    },
    Killed {
        id: TestId,
        mutant: usize,
    },
    Asserts {
        id: TestId,
        asserts: bool,
    },
    Tried(TestId),
    Pending(BTreeSet<usize>),
    NoLongerPending(usize),
}

/// Skips a line that a crash cut short.
fn records(launch: &Launch) -> impl Iterator<Item = Record> {
    let file = std::fs::File::open(&launch.report).into_iter();
    let lines = file.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    lines.filter_map(|line| {
        serde_json::from_str(&line).inspect_err(|error| tracing::debug!("unreadable record: {error}")).ok()
    })
}

pub(crate) fn test_run(launch: &Launch, output: &Output) -> Result<TestRun, Error> {
    traced_run(launch, output).map(|traced| traced.run)
}

pub(crate) fn traced_run(launch: &Launch, output: &Output) -> Result<TracedRun, Error> {
    let (mut run, mut visits, mut traces) = (TestRun::default(), Vec::new(), Vec::new());
    let (mut running, mut startup_error, mut is_finished) = (None, None, false);
    let mut by_mark = BTreeMap::new();
    for record in records(launch) {
        match record {
            Record::Deselected(tests) => run.deselected = tests,
            Record::Loaded(files) => run.loaded = files,
            Record::Visit(visit) => visits.push(visit),
            Record::Trace(trace) => traces.push(trace),
            Record::Called(()) => run.has_called_a_test = true,
            Record::LeavesState(()) => run.leaves_state = true,
            Record::Marked(mark) => _ = by_mark.insert(mark, run.tests.len()),
            Record::Leftover { mark, what } => {
                let test = by_mark.get(&mark).and_then(|index| run.tests.get_mut(*index));
                test.map(|test| test.leftover.get_or_insert(what));
            }
            Record::Settings(settings) => run.settings = Some(settings),
            Record::StartupError(error) => startup_error = Some(error),
            Record::Started { id, row } => running = Some((id, row)),
            Record::Test(result) => {
                running = None;
                run.tests.push(result);
            }
            Record::Uncollected { path, error } => _ = run.uncollected.insert(path, error),
            Record::Failure(error) => run.errors.push(error),
            Record::Line(line) => run.lines.push(line),
            Record::ImportViolation(violation) => run.import_violation = Some(violation),
            Record::UnmetNeed(need) => run.unmet_needs.push(need),
            Record::Importable(found) => run.importable = Some(found),
            Record::ReachedBy { path, tests } => _ = run.reached_by.insert(path, tests),
            Record::Executed { id, path, lines, arcs } => {
                run.executed.entry(id).or_default().insert(path, Executed { lines, branches: arcs });
            }
            Record::Coverage { report } => {
                run.coverage = testcraft_coverage::from_coverage_py(&fs_err::read(report)?, &RepoPath::root())
                    .map_err(io::Error::other)?;
            }
            Record::Finished { status, strays } => {
                let lines = Vec::from_iter(output.stdout.lines().map(str::to_owned));
                let last_lines = &lines[lines.len().saturating_sub(COMPLAINT_LINES)..];
                run.failure_output = FAILED.contains(&status).then(|| last_lines.to_vec());
                (is_finished, run.strays) = (RAN_TO_THE_END.contains(&status), strays)
            }
            // The other records are about mutants and screening.
            _ => {}
        }
    }
    run.loaded.iter().for_each(|file| _ = run.coverage.entry(file.clone()).or_default());
    // A violation from Python's own hooks takes precedence, because it names the line.
    for (mark, violations) in launch.isolation.violations() {
        let known = match by_mark.get(&mark) {
            Some(index) => run.tests.get_mut(*index).map(|test| &mut test.violation),
            None => Some(&mut run.import_violation),
        };
        known.zip(violations.into_iter().next()).map(|(known, worst)| known.get_or_insert(worst));
    }
    run.ending = match (output.exit, startup_error, running) {
        _ if is_finished => Ending::Finished,
        (Exit::TimedOut, ..) => Ending::OutOfTime,
        (_, Some(error), _) => Ending::Broken(error),
        (_, None, Some((id, row))) => {
            let error = Some(RunError::of_kind(ErrorKind::Exit));
            run.crasher = row.map(|row| TestResult { row, error, ..TestResult::new(id.clone(), Outcome::Failed) });
            Ending::Crashed(id.0)
        }
        (_, None, None) => Ending::Broken(RunError::from_output(last_words(output))),
    };
    if run.ending != Ending::Finished {
        // The output may hold a secret, so it is not logged. The ending quotes it, and is redacted when shown.
        tracing::debug!("pytest ended early ({:?})", output.exit);
    }
    Ok(TracedRun { run, visits, traces })
}

/// How many tests have ended so far, once it is known how many there are.
pub(crate) fn progress(launch: &Launch) -> Option<Ratio> {
    records(launch).fold(None, |progress, record| match record {
        Record::Collected(total) => Some(Ratio { covered: 0, total }),
        Record::Test(_) => progress.map(|earlier| Ratio { covered: earlier.covered + 1, ..earlier }),
        _ => progress,
    })
}

pub(crate) fn survivors(launch: &Launch) -> Vec<Survivor> {
    let survivor = |record| match record {
        Record::Screened { edit, passing, crashing } => Some(Survivor { number: edit, passing, crashing }),
        _ => None,
    };
    records(launch).filter_map(survivor).collect()
}

/// The variants of a test share its id. The test passes, or is fully tried, if all of them are. It asserts if any does.
pub(crate) fn mutant_trial(launch: &Launch) -> MutantTrial {
    let (mut trial, mut unfinished) = (MutantTrial::default(), BTreeMap::new());
    for record in records(launch) {
        match record {
            Record::Mutants(mutants) => (trial.mutants, trial.is_listed) = (mutants, true),
            Record::Alone { id, variant, alone } => {
                unfinished.insert(variant, id.clone());
                let all = trial.alone.entry(id).or_insert_with(|| alone.clone());
                all.passes &= alone.passes;
                all.needs_set_order |= alone.needs_set_order;
                all.hides = all.hides.take().or(alone.hides);
                all.reached.extend(alone.reached);
            }
            Record::Killed { id, mutant } => _ = trial.kills.entry(id).or_default().insert(mutant),
            Record::Asserts { id, asserts } => *trial.asserts.entry(id).or_default() |= asserts,
            Record::Tried(variant) => _ = unfinished.remove(&variant),
            Record::Pending(mutants) => (trial.on_import, trial.pending) = (mutants.clone(), mutants),
            Record::NoLongerPending(mutant) => _ = trial.pending.remove(&mutant),
            _ => {}
        }
    }
    let unfinished: BTreeSet<TestId> = unfinished.into_values().collect();
    trial.tried = trial.alone.keys().filter(|id| !unfinished.contains(id)).cloned().collect();
    trial
}

#[cfg(test)]
pub(crate) mod tests {
    use serde::de::DeserializeOwned;

    use super::Record;

    /// The fields of a violation that only the Python side reads.
    const PYTHON_ONLY: [&str; 2] = ["path", "unseen"];

    /// Each line must parse, and hold no field that `T` would drop.
    pub(crate) fn assert_reads<T: DeserializeOwned>(examples: &str) {
        for line in examples.lines() {
            let mut dropped = Vec::new();
            let note = |field: serde_ignored::Path| dropped.push(field.to_string());
            let read: Result<T, _> = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(line), note);
            read.unwrap_or_else(|error| panic!("{error} in {line}"));
            dropped.retain(|field| !PYTHON_ONLY.iter().any(|name| field.ends_with(name)));
            assert!(dropped.is_empty(), "{dropped:?} dropped from {line}");
        }
    }

    #[test]
    fn reads_every_record_that_python_declares() {
        assert_reads::<Record>(include_str!("../tests/protocol/records.jsonl"));
    }
}
