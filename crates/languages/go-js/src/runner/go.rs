//! Evidence about Go tests. A package is compiled once, and then each run takes milliseconds.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_application::{Aim, Condition, Error, MutantRequest, Order, ProjectCopy, RunRequest};
use testcraft_domain::{
    Ending, ErrorKind, MutantTrial, Outcome, QaTest, RepoPath, TestId, TestResult, TestRun, Violation,
};
use testcraft_polyglot::{Instrumented, MutantsByUnit};
use testcraft_runners::{RunOptions, RunOutput, TestProgram};

use super::instrument::Probes;
use super::{GoJsRunner, TaggedFile, combined, error_from, isolated, shuffling, suite};

/// The name under which all existing tests of a package count as one test.
pub(super) const WHOLE_PACKAGE: &str = "*_test.go";
const MUTANT_VARIABLE: &str = "PLANTED_MUTANT";
const NO_TEST: &str = "^$";
const HIT: &str = "@@testcraft hit ";
/// The longest that one run of some new tests may take, without a mutant and with one.
const RUN_LIMIT: Duration = Duration::from_secs(30);
const MUTANT_RUN_LIMIT: Duration = Duration::from_secs(10);
const PACKAGE_LIMIT: Duration = Duration::from_secs(300);
/// Well below what the watcher keeps, so that a test's own tries always show.
const MAX_EXCUSED: usize = 100;

/// One test that can be run by itself: a function, or one row of it.
struct Case {
    id: TestId,
    row: usize,
    /// Its name in the output.
    name: String,
    /// The `-test.run` pattern that selects it.
    pattern: String,
}

/// A package compiled with one tagged file, and that file's tests.
struct Compiled<'a> {
    copy: &'a ProjectCopy,
    program: TestProgram<'a>,
    cases: Vec<Case>,
}

pub(super) fn run(file: &TaggedFile, request: &RunRequest, probes: &Probes) -> Result<TestRun, Error> {
    let TaggedFile { runner, copy, .. } = *file;
    let compiled = match compile(file, request.condition)? {
        Ok(compiled) => compiled,
        Err(broken) => return Ok(broken),
    };
    let (options, end) = (RunOptions::judged(RUN_LIMIT, request.condition.machine), Instant::now() + request.limit);
    let all = Vec::from_iter(&compiled.cases);
    let (mut tests, logs) = compiled.run(&all, &options, end)?;
    let ending = if tests.len() < all.len() && Instant::now() >= end { Ending::OutOfTime } else { Ending::Finished };
    if request.condition.machine.is_some() {
        // The order of a map is random, so one pass proves little.
        tests.extend(compiled.run(&all, &options, end)?.0);
    }
    // Where existing tests start the package, what it tries as it starts is no doing of a new one.
    let on_start =
        has_tests(runner, &file.path.parent()).then(|| compiled.program.run(NO_TEST, &options)).transpose()?;
    let excused = Vec::from_iter(on_start.into_iter().flat_map(|logged| logged.violations.into_values().flatten()));
    let tried = logs.iter().find_map(|logged| violation_beyond(&excused, logged));
    let mut hits = Vec::new();
    for case in all.iter().filter(|_| tried.is_some() || !request.measured.is_empty()) {
        let Some(test) = tests.iter_mut().find(|test| test.id == case.id) else { continue };
        if test.error.as_ref().is_none_or(|error| error.kind != ErrorKind::Hang) {
            let alone = compiled.program.run(&case.pattern, &options)?;
            test.violation = violation_beyond(&excused, &alone);
            hits.push((case.id.clone(), hits_in(&alone)));
        }
    }
    if tests.iter().all(|test| test.violation.is_none()) {
        // No test does it alone, so none is known to be innocent.
        tests.iter_mut().for_each(|test| test.violation.clone_from(&tried));
    }
    if runner.is_for_application && request.only.is_none() && request.condition.order == Order::AsWritten {
        runner.memory().subtests.insert(file.path.clone(), tests.clone());
    }
    let has_called_a_test = tests.iter().any(|test| test.outcome == Outcome::Passed || test.failed_an_assertion());
    let ending = match logs.first().filter(|logged| logged.run.tests.is_empty() && !logged.ran_out_of_time) {
        Some(logged) => Ending::Broken(error_from(copy, &logged.lines.join(" "))),
        None => ending,
    };
    let mut run = TestRun { ending, tests, has_called_a_test, ..TestRun::default() };
    probes.record(&mut run, &hits);
    Ok(run)
}

pub(super) fn try_mutants(
    file: &TaggedFile,
    code: &Instrumented,
    request: &MutantRequest,
    trial: &mut MutantTrial,
) -> Result<(), Error> {
    let Ok(compiled) = compile(file, Condition::default())? else { return Ok(()) };
    let (end, options) = (Instant::now() + request.limit, RunOptions::judged(MUTANT_RUN_LIMIT, None));
    let mut open = Vec::new();
    for case in &compiled.cases {
        let (results, logs) = compiled.run(&[case], &RunOptions::judged(RUN_LIMIT, None), end)?;
        let Some((result, logged)) = results.first().zip(logs.first()) else { continue };
        let passes = result.outcome == Outcome::Passed;
        trial.alone.insert(case.id.clone(), isolated(code, &hits_in(logged), passes));
        open.extend(passes.then_some(case));
    }
    let seeks_assertions = request.is_judged && matches!(request.aim, Aim::Count | Aim::Assertion);
    for mutant in 0..code.mutants.len() {
        let must_die = request.aim != Aim::Assertion && !request.settled.contains(&mutant);
        let meets_it = |case: &&&Case| {
            (must_die || seeks_assertions && !trial.asserts.contains_key(&case.id))
                && trial.alone[&case.id].reached.contains(&mutant)
        };
        let cases = Vec::from_iter(open.iter().filter(meets_it).copied());
        let (results, _) = compiled.run(&cases, &options.clone().with(MUTANT_VARIABLE, mutant + 1), end)?;
        for result in results.iter().filter(|result| result.outcome == Outcome::Failed) {
            trial.kills.entry(result.id.clone()).or_default().insert(mutant);
            trial.asserts.extend(result.failed_an_assertion().then(|| (result.id.clone(), true)));
        }
        if Instant::now() >= end {
            return Ok(());
        }
    }
    for case in open {
        trial.tried.insert(case.id.clone());
        trial.asserts.entry(case.id.clone()).or_insert(false);
    }
    Ok(())
}

/// The existing tests of each package that may run `target`, and the probes that they hit.
pub(super) fn existing_tests(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    target: &RepoPath,
) -> Result<Vec<(TestId, BTreeSet<usize>)>, Error> {
    let mut tests = Vec::new();
    for folder in &runner.go_folders(target) {
        let Some(program) = compile_existing(runner, copy, folder)? else { continue };
        let whole = || vec![TestId(folder.child(WHOLE_PACKAGE).to_string())];
        for id in if runner.is_exhaustive { functions_in(runner, folder) } else { whole() } {
            let hits = hits_in(&program.run(&pattern_of(&id), &RunOptions::within(PACKAGE_LIMIT))?);
            tests.push((id, hits));
        }
    }
    Ok(tests)
}

/// Runs the existing tests of `file` against each mutant that they reach. It may stand for its whole package.
pub(super) fn try_existing(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    file: &RepoPath,
    code: &Instrumented,
    request: &MutantRequest,
    trial: &mut MutantTrial,
) -> Result<(), Error> {
    let Some(program) = compile_existing(runner, copy, &file.parent())? else { return Ok(()) };
    let passing = |logged: &RunOutput| logged.run.tests.iter().filter(|test| test.outcome == Outcome::Passed).count();
    let (end, mut killed) = (Instant::now() + request.limit, BTreeSet::new());
    for id in request.only.iter().flatten().filter(|id| id.path() == file.as_str()) {
        let (pattern, started) = (pattern_of(id), Instant::now());
        let first = program.run(&pattern, &RunOptions::within(PACKAGE_LIMIT))?;
        let patience = started.elapsed() * 3 + Duration::from_secs(1);
        // A run in which a mutant only skips a test, or drops a row, still ends with this line.
        let has_failed =
            |logged: RunOutput| passing(&logged) < passing(&first) && logged.lines.iter().all(|line| line != "PASS");
        let fails = |options: RunOptions| program.run(&pattern, &options).map(has_failed);
        let passes = id.name().is_empty() || first.run.tests.iter().all(|test| test.outcome != Outcome::Failed);
        let (alone, mut is_complete) = (isolated(code, &hits_in(&first), passes), passes);
        trial.alone.insert(id.clone(), alone.clone());
        for mutant in (&alone.reached - &killed).difference(&request.settled).copied().filter(|_| passes) {
            if Instant::now() >= end {
                return Ok(());
            } else if !fails(RunOptions::within(patience).with(MUTANT_VARIABLE, mutant + 1))? {
                continue;
            }
            // A file that an earlier mutant left, a flaky test or a busy machine would fail the run too.
            if fails(RunOptions::within(patience * 2))? {
                is_complete = false;
            } else if fails(RunOptions::within(patience * 2).with(MUTANT_VARIABLE, mutant + 1))? {
                trial.kills.entry(id.clone()).or_default().insert(mutant);
                killed.insert(mutant);
            }
        }
        trial.tried.extend(is_complete.then(|| id.clone()));
    }
    Ok(())
}

/// The tests, examples and fuzz tests of a package, each under the name of its file.
fn functions_in(runner: &GoJsRunner, folder: &RepoPath) -> Vec<TestId> {
    let files =
        runner.project.index.files.iter().filter(|file| file.parent() == *folder && file.name().ends_with("_test.go"));
    let of_file = |file: &RepoPath| {
        let text = runner.project.ports.text(file).unwrap_or_default();
        let names = text.lines().filter_map(|line| line.strip_prefix("func ")?.split(['(', '[']).next());
        let is_run = |name: &&str| {
            *name != "TestMain" && ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start))
        };
        Vec::from_iter(names.filter(is_run).map(|name| TestId(format!("{file}::{name}"))))
    };
    files.flat_map(of_file).collect()
}

/// An id without a name stands for every test.
fn pattern_of(id: &TestId) -> String {
    if id.name().is_empty() { ".".to_owned() } else { format!("^{}$", id.name()) }
}

fn has_tests(runner: &GoJsRunner, folder: &RepoPath) -> bool {
    let is_a_test = |file: &&RepoPath| file.parent() == *folder && file.name().ends_with("_test.go");
    runner.project.index.files.iter().filter(is_a_test).any(|file| !runner.memory().judged.contains(file))
}

/// None if the package has no tests, or does not compile.
fn compile_existing<'a>(
    runner: &GoJsRunner<'a>,
    copy: &ProjectCopy,
    folder: &RepoPath,
) -> Result<Option<TestProgram<'a>>, Error> {
    suite::without_tests(runner, copy, &runner.judged_files(), || Ok(runner.tools.compile(copy, folder, None)?.ok()))
}

/// The inner error is the run of a file that does not compile.
fn compile<'a>(file: &TaggedFile<'a>, condition: Condition) -> Result<Result<Compiled<'a>, TestRun>, Error> {
    let TaggedFile { runner, copy, .. } = *file;
    let units: MutantsByUnit = file.parsed.open_units().map(|unit| (unit, Vec::new())).collect();
    let tagged = file.parsed.on_trial(&units, false, shuffling(condition));
    let compile = || runner.tools.compile(copy, &file.path.parent(), condition.machine);
    let program = match copy.with_file(file.path, Some(&tagged), compile)?? {
        Ok(program) => program,
        Err(output) => {
            let complaints = Vec::from_iter(output.lines().filter(|line| !line.starts_with('#')).take(3));
            return Ok(Err(file.broken(&tagged, &output, &complaints.join("; "))));
        }
    };
    let (mut cases, options) = (Vec::new(), RunOptions::judged(RUN_LIMIT, condition.machine));
    for (unit, id) in file.ids.iter().enumerate() {
        let (name, pattern) = file.parsed.go_result(unit);
        let case = Case { id: id.clone(), row: 0, name, pattern };
        match runner.is_for_application {
            true => cases.extend(subtests(&case, &program.run(&case.pattern, &options)?)),
            false => cases.push(case),
        }
    }
    cases.retain(|case| file.is_wanted(&case.id));
    Ok(Ok(Compiled { copy, program, cases }))
}

/// The subtests that a function started, as its rows.
fn subtests(function: &Case, logged: &RunOutput) -> Vec<Case> {
    let names = logged.run.tests.iter().map(|test| &test.id);
    let names = names.filter_map(|name| Some((name, name.strip_prefix(&function.name)?.strip_prefix('/')?)));
    let case = |(row, (name, title)): (usize, (&String, &str))| Case {
        id: TestId(format!("{}[{title}]", function.id)),
        row,
        name: name.clone(),
        pattern: Vec::from_iter(name.split('/').map(|part| format!("^{}$", regex::escape(part)))).join("/"),
    };
    names.enumerate().map(case).collect()
}

impl Compiled<'_> {
    /// Runs the cases together. A panic or a hang ends the program, so those behind it are run again.
    fn run(
        &self,
        cases: &[&Case],
        options: &RunOptions,
        end: Instant,
    ) -> Result<(Vec<TestResult>, Vec<RunOutput>), Error> {
        let (mut open, mut results, mut logs) = (cases.to_vec(), Vec::new(), Vec::new());
        while !open.is_empty() && Instant::now() < end {
            let pattern = Vec::from_iter(open.iter().map(|case| case.pattern.as_str())).join("|");
            let logged = self.program.run(&pattern, options)?;
            let mut ended = Vec::from_iter(open.iter().filter_map(|case| self.result_of(case, &logged)));
            // The others may have used up the time, so a test is said to hang only if it had all of it.
            if logged.ran_out_of_time && ended.iter().any(|test| test.outcome != Outcome::Failed) {
                ended.retain(|test| test.outcome != Outcome::Failed);
            }
            open.retain(|case| !ended.is_empty() && ended.iter().all(|test| test.id != case.id));
            results.append(&mut ended);
            logs.push(logged);
        }
        Ok((results, logs))
    }

    fn result_of(&self, case: &Case, logged: &RunOutput) -> Option<TestResult> {
        let test = with_subtests(logged.run.tests.iter().find(|test| test.id == case.name)?, logged);
        let is_assertion = |test: &QaTest| !["panic: ", "fatal error: "].iter().any(|sign| test.message.contains(sign));
        Some(TestResult { row: case.row, ..combined(self.copy, &case.id, [&test], logged, is_assertion)? })
    }
}

/// The first thing that was tried besides what the package tries whenever it starts. A second try of that is a test's.
fn violation_beyond(on_start: &[Violation], logged: &RunOutput) -> Option<Violation> {
    let mut tried = Vec::from_iter(logged.violations.values().flatten());
    for excused in on_start.iter().take(MAX_EXCUSED) {
        tried.iter().position(|tried| *tried == excused).map(|at| tried.remove(at));
    }
    tried.first().map(|&violation| violation.clone())
}

/// The test's result, with the messages of its failed subtests.
fn with_subtests(test: &QaTest, logged: &RunOutput) -> QaTest {
    let failed = logged.run.tests.iter().filter(|other| other.outcome == Outcome::Failed);
    let below = failed.filter(|other| other.id.starts_with(&format!("{}/", test.id)));
    QaTest { message: below.fold(test.message.clone(), |all, subtest| all + &subtest.message), ..test.clone() }
}

fn hits_in(logged: &RunOutput) -> BTreeSet<usize> {
    logged.lines.iter().filter_map(|line| line.strip_prefix(HIT)?.parse().ok()).collect()
}
