//! Evidence about jest's and vitest's tests. A start is slow, so one start runs a test under all of its mutants in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Aim, Error, MutantRequest, ProjectCopy, RunRequest};
use testcraft_domain::{
    Ending, Mark, MutantTrial, Outcome, QaTest, RepoPath, RunnerKind, TestId, TestResult, TestRun, digest,
};
use testcraft_polyglot::{Instrumented, JS_PRELUDE, Mutant, MutantsByUnit, js_prelude, tag_in, with_prelude};
use testcraft_runners::{RunOptions, RunOutput};

use super::instrument::Probes;
use super::{GoJsRunner, TaggedFile, combined, is_assertion_failure, isolated, shuffling};
use crate::layout::{Layout, reachable_from};
use crate::{reach, with_repository};

const REACHED: &str = "@@testcraft unit ";
/// A run gives no results unless it ends, so it gets at least this long.
const MIN_RUN_TIME: Duration = Duration::from_secs(30);
const EXISTING_LIMIT: Duration = Duration::from_secs(90);
/// The most runs of all tests under all mutants. A runner takes some milliseconds to put each failure into words.
const MAX_TURNS: usize = 2500;
/// How many existing files are tried for one source file. Each costs two starts of the runner.
const MAX_RELATED: usize = 3;
/// How jest and vitest word the failure of a check that holds for every value.
const ONLY_DEFINED: [&str; 4] = ["toBeDefined()", "not.toBeUndefined()", " to be defined", " not to be undefined"];
/// The turn of a test that runs without a mutant.
const UNMUTATED: usize = 0;

/// By unit, the probes that each passing test hits.
type Hits = BTreeMap<usize, BTreeSet<usize>>;

/// By unit, the mutants that it has been run with.
type Met = BTreeMap<usize, BTreeSet<usize>>;

pub(super) fn run(file: &TaggedFile, request: &RunRequest, probes: &Probes) -> Result<TestRun, Error> {
    // In a rerun each test runs twice, so that it also meets what it has left behind.
    let turns = turns_for(file, |_| vec![UNMUTATED; if request.condition.machine.is_some() { 2 } else { 1 }]);
    let options = RunOptions::judged(request.limit.max(MIN_RUN_TIME), request.condition.machine);
    let (tagged, logged) = start(file, &turns, shuffling(request.condition), &options)?;
    let problem = logged.run.lacks.as_ref().or(logged.run.problem.as_ref());
    let unloaded = logged.run.tests.iter().find(|test| test.id == file.path.as_str()).map(|test| &test.message);
    if let Some(problem) = problem.filter(|_| logged.run.tests.is_empty() && !logged.ran_out_of_time).or(unloaded) {
        return Ok(file.broken(&tagged, &logged.lines.join("\n"), problem));
    }
    let mut tests = Vec::from_iter(file.parsed.open_units().filter_map(|unit| result_of(file, unit, &logged)));
    let untagged = logged.run.tests.iter().filter(|test| tag_in(&test.id).is_none());
    let result = |test: &QaTest| combined(file.copy, &TestId(test.id.clone()), [test], &logged, is_assertion_failure);
    tests.extend(untagged.filter_map(result));
    let mut run = TestRun {
        ending: if logged.ran_out_of_time { Ending::OutOfTime } else { Ending::Finished },
        has_called_a_test: tests.iter().any(|test| test.outcome == Outcome::Passed || test.failed_an_assertion()),
        import_violation: logged.violations.get(&Mark::FILE).and_then(|violations| violations.first().cloned()),
        tests,
        ..TestRun::default()
    };
    let hits = hits_in(file, &logged);
    probes.record(&mut run, &Vec::from_iter(hits.iter().map(|(unit, hits)| (file.ids[*unit].clone(), hits.clone()))));
    if let ([target], None) = (&request.measured[..], file.only) {
        file.runner.memory().hits.insert((digest(&[file.text.as_bytes()]), target.clone()), hits);
    }
    Ok(run)
}

/// One start holds only so many turns, so an exhaustive trial goes on with the mutants that are left.
pub(super) fn try_mutants(
    file: &TaggedFile,
    code: &Instrumented,
    request: &MutantRequest,
    trial: &mut MutantTrial,
) -> Result<(), Error> {
    let (end, mut met, mut request) = (Instant::now() + request.limit, Met::new(), request.clone());
    while try_some(file, code, &request, trial, &mut met)? && file.runner.is_exhaustive && Instant::now() < end {
        request.settled.extend(trial.killed());
    }
    Ok(())
}

/// Says whether a passing test has mutants left to meet.
fn try_some(
    file: &TaggedFile,
    code: &Instrumented,
    request: &MutantRequest,
    trial: &mut MutantTrial,
    met: &mut Met,
) -> Result<bool, Error> {
    let options = RunOptions { is_judged: request.is_judged, ..RunOptions::within(request.limit.max(MIN_RUN_TIME)) };
    let seeks_assertions = request.is_judged && matches!(request.aim, Aim::Count | Aim::Assertion);
    let is_open = |number: &usize| seeks_assertions || !request.settled.contains(&(number - 1));
    let mut hits = match (1..=code.mutants.len()).any(|number| is_open(&number)) {
        true => hits_of(file, &request.target, &options)?,
        false => file.parsed.open_units().map(|unit| (unit, BTreeSet::new())).collect(),
    };
    hits.retain(|unit, _| file.is_wanted(&file.ids[*unit]));
    // A test that has already failed here, or met all its mutants, needs no further turn.
    hits.retain(|unit, _| {
        !met.contains_key(unit)
            || !trial.tried.contains(&file.ids[*unit])
                && trial.alone.get(&file.ids[*unit]).is_some_and(|alone| alone.passes)
    });
    let (share, mut tries, mut planned) = ((MAX_TURNS / hits.len().max(1)).max(1), BTreeMap::new(), BTreeMap::new());
    for (unit, hits) in &hits {
        let mut mutants = Vec::from_iter(code.mutants_within(hits).into_iter().filter(is_open));
        let earlier = met.entry(*unit).or_default();
        mutants.retain(|mutant| !earlier.contains(mutant));
        // Where there are too many, the mutants that have met the fewest tests go first.
        mutants.sort_by_key(|mutant| tries.get(mutant).copied().unwrap_or(0_usize));
        let is_complete = mutants.len() <= share;
        mutants.truncate(share);
        earlier.extend(&mutants);
        mutants.iter().for_each(|mutant| *tries.entry(*mutant).or_default() += 1);
        planned.insert(*unit, (mutants, is_complete));
    }
    // Each mutant's turn follows one without a mutant, so that a test which is broken by then kills nothing.
    let turns = turns_for(file, |unit| {
        let mutants = planned.get(&unit).map(|(mutants, _)| mutants.iter().flat_map(|mutant| [UNMUTATED, *mutant]));
        mutants.map(|turns| [UNMUTATED].into_iter().chain(turns).chain([UNMUTATED]).collect()).unwrap_or_default()
    });
    let (_, logged) = start(file, &turns, None, &options)?;
    let mut has_more = false;
    for (unit, (_, is_complete)) in planned {
        let id = &file.ids[unit];
        let tagged =
            logged.run.tests.iter().filter_map(|test| Some((tag_in(&test.id).filter(|tag| tag.0 == unit)?.1, test)));
        let results = Vec::from_iter(tagged);
        // A table has several results in each turn.
        let turns = Vec::from_iter(results.chunk_by(|a, b| a.0 == b.0));
        let is_clean = |turn: &[(usize, &QaTest)]| {
            turn.iter().all(|(mutant, test)| *mutant == UNMUTATED && test.outcome == Outcome::Passed)
        };
        let Some((first, last)) = turns.first().zip(turns.last()) else { continue };
        let passes = is_clean(first) && is_clean(last);
        trial.alone.insert(id.clone(), isolated(code, &hits[&unit], passes));
        let under_a_mutant = turns.windows(2).filter(|pair| passes && is_clean(pair[0])).flat_map(|pair| pair[1]);
        let killed = Vec::from_iter(under_a_mutant.filter(|(_, test)| test.outcome == Outcome::Failed));
        trial.kills.entry(id.clone()).or_default().extend(killed.iter().map(|(number, _)| number - 1));
        let is_weak = |number: usize, test: &QaTest| {
            code.mutants.get(number - 1).is_some_and(Mutant::drops_result)
                && ONLY_DEFINED.iter().any(|sign| test.message.lines().next().unwrap_or_default().contains(sign))
        };
        let asserts = killed.iter().any(|(number, test)| is_assertion_failure(test) && !is_weak(*number, test));
        trial.asserts.extend((asserts || is_complete).then(|| (id.clone(), asserts)));
        // After a turn that leaves the test broken, the mutants that follow show nothing.
        let stays_sound = turns.iter().filter(|turn| turn[0].0 == UNMUTATED).all(|turn| is_clean(turn));
        let is_sound = !file.runner.is_exhaustive || stays_sound;
        trial.alone.entry(id.clone()).and_modify(|alone| alone.passes &= is_sound);
        trial.tried.extend((is_complete && is_sound).then(|| id.clone()));
        has_more |= !is_complete && passes && is_sound;
    }
    Ok(has_more)
}

/// The passing tests of the files that are related to `target`, and the probes that each hits.
pub(super) fn existing_tests(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    target: &RepoPath,
) -> Result<Vec<(TestId, BTreeSet<usize>)>, Error> {
    let mut related = with_repository(runner.project, &[], |repository| {
        let layout = Layout::of(target, &runner.package, repository);
        let reaches_it = |test: &RepoPath| reachable_from(test, repository).contains(target);
        match runner.is_for_application {
            _ if runner.is_exhaustive => {
                reach::js_tests(std::slice::from_ref(target), &runner.package.folder, repository)
            }
            true => layout.tests.into_iter().filter(reaches_it).collect(),
            false => layout.related_tests(target, repository),
        }
    });
    related.retain(|path| !runner.memory().judged.contains(path));
    let mut tests = Vec::new();
    for path in related.iter().take(if runner.is_exhaustive { usize::MAX } else { MAX_RELATED }) {
        let file = TaggedFile::read(runner, copy, path, None)?;
        let hits = hits_of(&file, target, &RunOptions::within(EXISTING_LIMIT))?;
        tests.extend(hits.into_iter().map(|(unit, hits)| (file.ids[unit].clone(), hits)));
    }
    Ok(tests)
}

/// What each test hits of `target`, which has its probes by now. An earlier run may have found that out.
fn hits_of(file: &TaggedFile, target: &RepoPath, options: &RunOptions) -> Result<Hits, Error> {
    let key = (digest(&[file.text.as_bytes()]), target.clone());
    if let Some(hits) = file.runner.memory().hits.get(&key) {
        return Ok(hits.clone());
    }
    let (_, logged) = start(file, &turns_for(file, |_| vec![UNMUTATED]), None, options)?;
    let hits = hits_in(file, &logged);
    file.runner.memory().hits.extend(file.only.is_none().then(|| (key, hits.clone())));
    Ok(hits)
}

/// A test that is not wanted has no turns, and so does not run.
fn turns_for(file: &TaggedFile, turns: impl Fn(usize) -> Vec<usize>) -> MutantsByUnit {
    let of_unit = |unit: usize| (unit, if file.is_wanted(&file.ids[unit]) { turns(unit) } else { Vec::new() });
    file.parsed.open_units().map(of_unit).collect()
}

/// Starts the runner on the tagged file. Gives that file's text, and what the runner reported.
fn start(
    file: &TaggedFile,
    turns: &MutantsByUnit,
    seed: Option<u64>,
    options: &RunOptions,
) -> Result<(String, RunOutput), Error> {
    let tagged = file.parsed.on_trial(turns, file.runner.package.runner == RunnerKind::Vitest, seed);
    file.runner.run_js_as_written(file.copy, file.path, &tagged, options).map(|logged| (tagged, logged))
}

impl GoJsRunner<'_> {
    /// Runs `source` as the test file at `path`. New tests load a prelude first, so that their imports are watched.
    pub fn run_js_as_written(
        &self,
        copy: &ProjectCopy,
        path: &RepoPath,
        source: &str,
        options: &RunOptions,
    ) -> Result<RunOutput, Error> {
        let source = if options.is_judged { with_prelude(crate::dialect_of(path), source) } else { source.to_owned() };
        let run = || self.tools.run(copy, self.package.runner, std::slice::from_ref(path), options);
        let with_prelude = || copy.with_file(&path.parent().child(JS_PRELUDE), Some(&js_prelude(options.machine)), run);
        copy.with_file(path, Some(&source), with_prelude)??
    }
}

fn result_of(file: &TaggedFile, unit: usize, logged: &RunOutput) -> Option<TestResult> {
    let results = logged.run.tests.iter().filter(|test| tag_in(&test.id) == Some((unit, UNMUTATED)));
    let mut result = combined(file.copy, &file.ids[unit], results, logged, is_assertion_failure)?;
    // Under its tag a snapshot has another name and cannot be found, so nothing is known about such a test.
    if result.outcome == Outcome::Failed && file.parsed.text_of(unit).contains("Snapshot(") {
        (result.outcome, result.error) = (Outcome::Skipped, None);
    }
    // `trial.js` marks each unit with the next number after its own.
    result.violation = logged.violations.get(&(unit as u32 + 1)).and_then(|violations| violations.first().cloned());
    Some(result)
}

fn hits_in(file: &TaggedFile, logged: &RunOutput) -> Hits {
    // What a failing test runs is not known to survive it.
    let counts = |result: TestResult| result.outcome == Outcome::Passed || file.runner.is_exhaustive;
    let passes = |unit: &usize| result_of(file, *unit, logged).is_some_and(counts);
    let hits = |unit: usize| {
        let lines = logged.lines.iter().filter_map(|line| line.strip_prefix(&format!("{REACHED}{unit} ")));
        (unit, lines.flat_map(str::split_whitespace).filter_map(|probe| probe.parse().ok()).collect())
    };
    file.parsed.open_units().filter(passes).map(hits).collect()
}
