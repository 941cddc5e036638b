//! The nine gates. Each is one function from evidence to a verdict, the same for every language and author.
//!
//! A gate whose evidence is missing, as when time ran out, is not measured. It never passes by default.

use testcraft_conventions::is_test_path;
use testcraft_domain::{
    Covered, Ending, ErrorDetails, ErrorKind, Gate, Judgement, MutantTrial, Outcome, RepoPath, Secrets, TestId,
    TestResult, TestRun, Verdict,
};

use super::evidence::Evidence;

/// The four gates that the first run decides. `result` is the test's result in that run.
pub fn first_run(evidence: &Evidence, result: Option<&TestResult>) -> Judgement {
    let mut judgement = Judgement::default();
    judgement.record(Gate::CanonicalImport, canonical_import(evidence));
    judgement.record(Gate::Compiles, compiles(evidence, result));
    judgement.record(Gate::Passes, passes(evidence, result));
    judgement.record(Gate::Contained, contained(evidence, result));
    if result.is_none() && evidence.first.failure_to_collect(&evidence.file).is_none() {
        judgement.record(Gate::Collected, collected(&evidence.first, &evidence.file, None));
    }
    judgement
}

/// The file imports the project by its proper names, and what it imported came from the scratch copy.
fn canonical_import(evidence: &Evidence) -> Verdict {
    let strays = Some(evidence.first.strays.join(", ")).filter(|strays| !strays.is_empty());
    let strays = strays.map(|strays| format!("{strays} came from the repository, not from the scratch copy"));
    Verdict::unless(strays.or(evidence.import_problem.clone()))
}

fn compiles(evidence: &Evidence, result: Option<&TestResult>) -> Verdict {
    match evidence.first.uncollected.get(&evidence.file) {
        Some(error) if error.kind == ErrorKind::Syntax => Verdict::Failed(error.to_string()),
        _ => result.map_or(Verdict::NotMeasured, |_| Verdict::Passed),
    }
}

fn passes(evidence: &Evidence, result: Option<&TestResult>) -> Verdict {
    match (evidence.first.uncollected.get(&evidence.file), result) {
        (Some(error), _) if error.kind != ErrorKind::Syntax => Verdict::Failed(error.to_string()),
        // What the sandbox stops makes the test fail too, but containment is the truer reason.
        (None, Some(test)) if contained(evidence, result) == Verdict::Passed => clean_pass(test),
        _ => Verdict::NotMeasured,
    }
}

/// Neither the test nor the import of its file tried anything that is blocked, and it left nothing behind.
fn contained(evidence: &Evidence, result: Option<&TestResult>) -> Verdict {
    let Some(result) = result else { return Verdict::NotMeasured };
    let on_import = evidence.first.import_violation.as_ref().map(|violation| format!("it {}", violation.what));
    Verdict::unless(on_import.filter(|_| result.violation.is_none()).or(result.side_effect()))
}

/// The verdict on containment for a test of unknown conduct that this system cannot watch.
pub(super) fn unwatched() -> Verdict {
    Verdict::Failed("this system offers no way to watch what it does".into())
}

/// Why the tests that need one of the [`lines_with_secrets`] are not contained.
pub(crate) const SPELLS_OUT_A_SECRET: &str = "it spells out a secret";

/// The lines of `source` that hold a secret. A line that `earlier` had already counts only if it is repeated.
pub(crate) fn lines_with_secrets(source: &str, earlier: &str, secrets: &Secrets) -> Vec<u32> {
    let count = |text: &str, line: &str| text.lines().filter(|other| *other == line).count();
    let is_new = |line: &str| count(source, line) > count(earlier, line);
    (1..).zip(source.lines()).filter(|(_, line)| secrets.is_in(line) && is_new(line)).map(|(line, _)| line).collect()
}

pub(super) const FAILS_ALONE: &str = "it fails when run alone";

/// The test passes alone, in other orders and on other machines, and it makes no other test fail.
pub fn stable(evidence: &Evidence, id: &TestId) -> Verdict {
    let Evidence { reruns, unstable, mutants, .. } = evidence;
    let is_clean_in = |run: &TestRun| {
        let result = if run.ending == Ending::Finished { run.result_or_its_table(id) } else { run.result(id) };
        result.is_some_and(TestResult::is_clean)
    };
    let start_error = reruns.iter().find_map(|run| run.uncollected.values().next().or(run.startup_error()));
    match mutants.alone.get(id) {
        _ if let Some(reason) = unstable.get(id) => Verdict::Failed(reason.clone()),
        Some(alone) if !alone.passes => Verdict::Failed(FAILS_ALONE.into()),
        Some(alone) if alone.needs_set_order => Verdict::Failed("it depends on the order of a set".into()),
        _ if let Some(violation) = reruns.iter().find_map(|run| run.import_violation.as_ref()) => {
            Verdict::Failed(format!("on another machine, importing its file {}", violation.what))
        }
        _ if let Some(error) = start_error => {
            Verdict::Failed(format!("on another machine or with other local settings, it cannot start: {error}"))
        }
        Some(_) if !reruns.is_empty() && reruns.iter().all(is_clean_in) => Verdict::Passed,
        _ => Verdict::NotMeasured,
    }
}

/// Some change in the code's behaviour makes the test's own check fail, and what it checks is not a hidden bug.
pub fn real_assertion(evidence: &Evidence, id: &TestId) -> Verdict {
    let mutants = &evidence.mutants;
    match (mutants.alone.get(id).and_then(|alone| alone.hides.as_ref()), mutants.asserts.get(id)) {
        (Some(error), _) => Verdict::Failed(format!("it records a suspected bug that a handler hides: {error}")),
        (None, Some(true)) => Verdict::Passed,
        (None, Some(false)) if evidence.first.executed.contains_key(id) => {
            Verdict::Failed("no mutant of the code that it runs makes its assertions fail".into())
        }
        (None, Some(false)) => Verdict::Failed("it runs none of the code under test".into()),
        (None, None) => Verdict::NotMeasured,
    }
}

/// The test covers a line or a branch of `target`, or kills a mutant, that `covered` lacks. `covered` then gains them.
pub fn adds_value(
    first: &TestRun,
    mutants: &MutantTrial,
    id: &TestId,
    target: &RepoPath,
    covered: &mut Covered,
) -> Verdict {
    if !first.coverage.contains_key(target) {
        return Verdict::NotMeasured;
    }
    let mut adds = first.executed_by(id, target).is_some_and(|ran| covered.coverage.cover(&ran.lines, &ran.branches));
    mutants.killed_by(id).for_each(|mutant| adds |= covered.settled_mutants.insert(mutant));
    let is_measured = mutants.tried.contains(id)
        && mutants.pending.is_empty()
        && mutants.reached_by(id).chain(mutants.killed_by(id)).all(|mutant| !covered.unknown_mutants.contains(&mutant));
    match (adds, is_measured) {
        (true, _) => Verdict::Passed,
        (false, true) => adds_nothing_to(&[]),
        (false, false) => Verdict::NotMeasured,
    }
}

/// The verdict on a redundant test. `others` are the tests that supersede it, if they are known.
pub(super) fn adds_nothing_to(others: &[TestId]) -> Verdict {
    let who = match others {
        [] => "other tests do".to_owned(),
        [only] => format!("{only} does"),
        [first, second] => format!("{first} and {second} do"),
        [first, second, rest @ ..] => format!("{first}, {second} and {} more do", rest.len()),
    };
    Verdict::Failed(format!("it covers and kills nothing that {who} not"))
}

/// The project's own test command found the test, and it passed there. `result` is its result in `run`.
pub fn collected(run: &TestRun, file: &RepoPath, result: Option<&TestResult>) -> Verdict {
    match (result, run.failure_to_collect(file)) {
        (Some(result), _) => clean_pass(result),
        _ if run.ending == Ending::OutOfTime => Verdict::NotMeasured,
        (_, Some(error)) => Verdict::Failed(error.to_string()),
        (_, None) => Verdict::Failed("the project's test command does not collect it; see `tests_dir`".into()),
    }
}

/// Every test that passed in `baseline` still passes in `run`, every other is still collected, and the suite finishes.
///
/// Rows are counted and not named, because their ids may differ between runs.
pub fn harms_no_test(baseline: &TestRun, run: &TestRun) -> Verdict {
    let (before, after) = (baseline.passing_rows(), run.passing_rows());
    let lost = before.iter().find(|(test, rows)| after.get(*test).unwrap_or(&0) < rows);
    let unfinished = match &run.ending {
        Ending::Finished => None,
        ending if *ending == baseline.ending => None,
        Ending::Broken(error) => Some(format!("the suite does not run: {error}")),
        _ => Some("the suite does not finish".to_owned()),
    };
    let collected = TestId::rows_of(run.collected());
    let gone = TestId::rows_of(&baseline.deselected).into_iter().find(|(test, rows)| collected.get(test) < Some(rows));
    let harm = lost.map(|(test, _)| format!("{test} no longer passes")).or(unfinished);
    let harm = harm.or(gone.map(|(test, _)| format!("{test} is no longer collected")));
    Verdict::unless(harm.map(|harm| format!("with its file, {harm}")))
}

/// The test passed, tried nothing that is blocked, and left nothing behind.
pub fn clean_pass(result: &TestResult) -> Verdict {
    Verdict::unless(match result.outcome {
        Outcome::Passed => result.side_effect(),
        Outcome::Skipped => Some("it is skipped, or expected to fail".into()),
        Outcome::Failed => Some(result.error.as_ref().map_or("it fails".into(), ToString::to_string)),
    })
}

/// The gate for a test that is meant to show a bug: it fails, only for `reason`, and tries nothing that is blocked.
pub fn reproduces(run: &TestRun, reason: Option<&ErrorDetails>) -> Verdict {
    let origin = |details: &ErrorDetails| details.frames.iter().rfind(|frame| !is_test_path(&frame.path)).cloned();
    let is_the_same = |details: &ErrorDetails, reason: &ErrorDetails| {
        let shares_a_value = |(left, right): &(String, String)| {
            details.compared.iter().any(|(a, b)| [a, b] == [left, right] || [b, a] == [left, right])
        };
        details.name == reason.name
            && origin(details) == origin(reason)
            && reason.compared.as_ref().is_none_or(shares_a_value)
    };
    let other = run.errors.iter().find(|error| reason.is_some_and(|reason| !is_the_same(&error.details, reason)));
    let blocked = run.tests.iter().find_map(|test| test.violation.as_ref().or(run.import_violation.as_ref()));
    match (other, blocked) {
        _ if run.ending != Ending::Finished => Verdict::NotMeasured,
        (_, Some(violation)) => Verdict::Failed(format!("it {}", violation.what)),
        (Some(error), _) => {
            Verdict::Failed(format!("it fails with another {}: {}", error.details.name, error.details.message))
        }
        _ => Verdict::unless(run.with_outcome(Outcome::Failed).next().is_none().then(|| "it does not fail".into())),
    }
}
