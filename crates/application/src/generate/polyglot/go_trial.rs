//! Evidence about Go tests. They are compiled once, and then each run takes milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{Machine, Outcome, QaTest, Verdict, Violation};
use testcraft_polyglot::{Dialect, Instrumented, Reach, TestFile, Turns, units_at};

use super::lab::{Baseline, Examined, InstrumentedCopy, Seen, lines_named, passes, unusable};
use crate::{Compiled, Error, Logged, ProjectCopy, ProposeError, RunOptions, Scratch, Workshop, elsewhere};

const MUTANT: &str = "PLANTED_MUTANT";
const NO_TEST: &str = "^$";
const HIT: &str = "@@testcraft hit ";
const TEST_LIMIT: Duration = Duration::from_secs(10);
const SUITE_LIMIT: Duration = Duration::from_secs(300);
const MAX_COMPILATIONS: usize = 4;
/// Well below what the watcher keeps, so that a test's own tries always show.
const MAX_EXCUSED: usize = 100;

/// Writes the rewritten source without the mutants that do not compile.
pub(super) fn plant(
    code: &mut Instrumented,
    workshop: &dyn Workshop,
    place: &ProjectCopy,
    scratch: &dyn Scratch,
) -> Result<(), ProposeError> {
    let path = &code.source.path;
    // Without a test file, nothing would be compiled.
    let stand_in = path.parent().child("testcraft_test.go");
    let clause = code.source.text().lines().find(|line| line.starts_with("package ")).unwrap_or_default();
    scratch.put(&stand_in, Some(&format!("{}\n", clause.split("/*").next().unwrap_or_default())))?;
    let mut complaint = None;
    for _ in 0..MAX_COMPILATIONS {
        code.files().iter().try_for_each(|(path, text)| scratch.put(path, Some(text)))?;
        complaint = workshop.compile(place, &path.parent(), None)?.err();
        if complaint.as_ref().is_none_or(|words| !code.discard_mutants_at(&lines_named(words, path))) {
            break;
        }
    }
    // The compiler's words should be about the user's own lines.
    if complaint.is_some() {
        scratch.restore(path)?;
        complaint = workshop.compile(place, &path.parent(), None)?.err().or(complaint);
    }
    scratch.put(&stand_in, None)?;
    complaint.map_or(Ok(()), |words| Err(unusable(&words).into()))
}

pub(super) fn baseline(lab: &InstrumentedCopy, limit: Duration) -> Result<Baseline, ProposeError> {
    let program = lab.workshop.compile(&lab.place, &lab.path.parent(), None)?.map_err(|words| unusable(&words))?;
    let started = Instant::now();
    let first = program.run(".", &RunOptions::within(SUITE_LIMIT))?;
    let (patience, end) = (started.elapsed() * 3 + Duration::from_secs(1), Instant::now() + limit);
    let passing = |logged: &Logged| logged.run.tests.iter().filter(|test| test.outcome == Outcome::Passed).count();
    let failed = first.run.tests.iter().filter(|test| test.outcome == Outcome::Failed && !test.id.contains('/'));
    let failing = failed.map(|test| format!("{}::{}", lab.path.parent(), test.id)).collect();
    let reach = Reach { hits: hits(&first), ..Reach::default() };
    let mut baseline = Baseline { reach, failing, starts_already: true, ..Baseline::default() };
    let fails = |errand: RunOptions| program.run(".", &errand).map(|logged| passing(&logged) < passing(&first));
    for mutant in lab.code.mutants_within(&baseline.reach.hits) {
        let is_in_time = Instant::now() < end;
        if is_in_time && !fails(RunOptions::within(patience).with(MUTANT, mutant))? {
            continue;
        }
        // A file that an earlier mutant left, a flaky test or a busy machine would fail the run too.
        if !is_in_time || fails(RunOptions::within(patience * 2))? {
            baseline.unmeasured.insert(mutant);
        } else if fails(RunOptions::within(patience * 2).with(MUTANT, mutant))? {
            baseline.reach.kills.insert(mutant);
        }
    }
    Ok(baseline)
}

pub(super) fn examine(lab: &InstrumentedCopy, file: &TestFile, baseline: &Baseline) -> Result<Examined, Error> {
    let turns: Turns = file.open_units().map(|unit| (unit, Vec::new())).collect();
    let names = BTreeMap::from_iter(file.open_units().map(|unit| (unit, file.go_result(unit))));
    let text = file.on_trial(&turns, false, Some(lab.seed));
    lab.scratch.put(lab.path, Some(&text))?;
    let program = match lab.workshop.compile(&lab.place, &lab.path.parent(), None)? {
        Ok(program) => program,
        Err(words) => {
            let blamed =
                lines_named(&words, lab.path).into_iter().flat_map(|line| units_at(Dialect::Go, &text, line as usize));
            let complaints = words.lines().filter(|line| !line.starts_with('#')).take(3);
            return Ok(Examined::Broken(Vec::from_iter(complaints).join("; "), blamed.collect()));
        }
    };
    let on_start = |program: &dyn Compiled, machine| -> Result<Vec<Violation>, Error> {
        let run = baseline.starts_already.then(|| program.run(NO_TEST, &RunOptions::judged(TEST_LIMIT, machine)));
        Ok(run.transpose()?.into_iter().flat_map(|own| own.violations.into_values().flatten()).collect())
    };
    let excused = on_start(&*program, None)?;
    let violation = |logged: &Logged| beyond(&excused, logged);
    let result = |logged: &Logged, unit: usize| {
        logged.run.tests.iter().find(|test| test.id == names[&unit].0).map(|own| with_subtests(own, logged))
    };
    let verdict = |logged: &Logged, unit: usize| passes(&result(logged, unit), logged.ran_out_of_time);
    let pattern = |units: &[usize]| Vec::from_iter(units.iter().map(|unit| names[unit].1.as_str())).join("|");
    let mut units: BTreeMap<usize, Seen> = BTreeMap::new();
    for unit in file.open_units() {
        let alone = program.run(&names[&unit].1, &RunOptions::judged(TEST_LIMIT, None))?;
        let (first, reach) = (verdict(&alone, unit), Reach { hits: hits(&alone), ..Reach::default() });
        units.insert(unit, Seen { first, again: Verdict::Passed, violation: violation(&alone), reach, objects: false });
    }
    let is_sound = |seen: &Seen| seen.first == Verdict::Passed && seen.violation.is_none();
    let sound: Vec<usize> = units.iter().filter(|(_, seen)| is_sound(seen)).map(|(unit, _)| *unit).collect();
    for (turn, machine) in (1..).zip(Machine::OTHERS).filter(|_| !sound.is_empty()) {
        lab.scratch.put(lab.path, Some(&file.on_trial(&turns, false, Some(lab.seed.wrapping_add(turn)))))?;
        let errand = RunOptions::judged(TEST_LIMIT * 3, Some(machine));
        let start = |settings| {
            let twin = lab.place.in_twin(lab.workshop, lab.scratch, settings)?;
            let Ok(program) = lab.workshop.compile(&twin, &lab.path.parent(), Some(machine))? else { return Ok(None) };
            program
                .run(&pattern(&sound), &errand)
                .map(|logged| Some((program, logged)).filter(|(_, own)| !own.run.tests.is_empty()))
        };
        let Some((there, first)) = elsewhere::on(machine, start, Option::is_some)? else {
            units.values_mut().for_each(|seen| seen.again = Verdict::Failed("its package does not start".into()));
            continue;
        };
        // Twice, since the order of a map is random.
        for together in [&first, &there.run(&pattern(&sound), &errand)?] {
            for (unit, seen) in units.iter_mut().filter(|(_, seen)| is_sound(seen) && seen.again == Verdict::Passed) {
                seen.again = verdict(together, *unit);
            }
        }
        let excused = on_start(&*there, Some(machine))?;
        let violation = |logged: &Logged| beyond(&excused, logged);
        if let Some(tried) = violation(&first) {
            let mut is_explained = false;
            for (unit, seen) in units.iter_mut().filter(|(unit, _)| sound.contains(unit)) {
                let own = violation(&there.run(&names[unit].1, &errand)?);
                (is_explained, seen.violation) = (is_explained || own.is_some(), seen.violation.take().or(own));
            }
            units.values_mut().filter(|_| !is_explained).for_each(|seen| seen.violation = Some(tried.clone()));
        }
    }
    for (mutant, planted) in lab.code.numbered() {
        let mut open: Vec<usize> =
            sound.iter().copied().filter(|unit| units[unit].reach.hits.contains(&planted.probe)).collect();
        // A panic ends the program, so those behind it are run again.
        while !open.is_empty() {
            let (logged, before) =
                (program.run(&pattern(&open), &RunOptions::judged(TEST_LIMIT, None).with(MUTANT, mutant))?, open.len());
            open.retain(|unit| {
                let Some(own) = result(&logged, *unit) else { return true };
                let is_crash = logged.ran_out_of_time
                    || ["panic: ", "fatal error: "].iter().any(|sign| own.message.contains(sign));
                if let Some(seen) = units.get_mut(unit).filter(|_| own.outcome == Outcome::Failed) {
                    seen.reach.kills.insert(mutant);
                    seen.objects |= !is_crash;
                }
                false
            });
            if open.len() == before || logged.ran_out_of_time {
                break;
            }
        }
    }
    Ok(Examined::Tried { units, failing: Vec::new() })
}

/// The worst that was tried besides what the package tries whenever it starts. A second try of the same is a test's.
fn beyond(on_start: &[Violation], logged: &Logged) -> Option<Violation> {
    let mut tried = Vec::from_iter(logged.violations.values().flatten());
    for excused in on_start.iter().take(MAX_EXCUSED) {
        tried.iter().position(|own| *own == excused).map(|at| tried.remove(at));
    }
    tried.first().map(|&own| own.clone())
}

/// With what its subtests have said.
fn with_subtests(test: &QaTest, logged: &Logged) -> QaTest {
    let below = logged
        .run
        .tests
        .iter()
        .filter(|own| own.outcome == Outcome::Failed && own.id.starts_with(&format!("{}/", test.id)));
    QaTest { message: below.fold(test.message.clone(), |all, own| all + &own.message), ..test.clone() }
}

fn hits(logged: &Logged) -> BTreeSet<usize> {
    logged.lines.iter().filter_map(|line| line.strip_prefix(HIT)?.parse().ok()).collect()
}
