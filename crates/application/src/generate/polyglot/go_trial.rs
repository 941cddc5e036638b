//! Evidence about Go tests. They are compiled once, and then each run takes milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{Outcome, QaTest, Verdict};
use testcraft_polyglot::{Dialect, Instrumented, Reach, TestFile, Turns, units_at};

use super::lab::{Baseline, Examined, Lab, Seen, lines_named, passes, unusable};
use crate::workshop::ZONES;
use crate::{Errand, Error, Logged, ProposeError, Scratch, Workplace, Workshop};

const FAULT: &str = "PLANTED_FAULT";
const HIT: &str = "@@testcraft hit ";
const TEST_LIMIT: Duration = Duration::from_secs(10);
const SUITE_LIMIT: Duration = Duration::from_secs(300);
const MOST_COMPILATIONS: usize = 4;

/// Writes the rewritten source without the faults that do not compile.
pub(super) fn plant(
    code: &mut Instrumented,
    workshop: &dyn Workshop,
    place: &Workplace,
    scratch: &dyn Scratch,
) -> Result<(), ProposeError> {
    let path = &code.source.path;
    // Without a test file, nothing would be compiled.
    let stand_in = path.parent().child("testcraft_test.go");
    let clause = code.source.text().lines().find(|line| line.starts_with("package ")).unwrap_or_default();
    scratch.put(&stand_in, Some(&format!("{}\n", clause.split("/*").next().unwrap_or_default())))?;
    let mut complaint = None;
    for _ in 0..MOST_COMPILATIONS {
        code.files().iter().try_for_each(|(path, text)| scratch.put(path, Some(text)))?;
        complaint = workshop.compile(place, &path.parent())?.err();
        if complaint.as_ref().is_none_or(|words| !code.discard_faults_at(&lines_named(words, path))) {
            break;
        }
    }
    // The compiler's words should be about the user's own lines.
    if complaint.is_some() {
        scratch.restore(path)?;
        complaint = workshop.compile(place, &path.parent())?.err().or(complaint);
    }
    scratch.put(&stand_in, None)?;
    complaint.map_or(Ok(()), |words| Err(unusable(&words).into()))
}

pub(super) fn baseline(lab: &Lab, limit: Duration) -> Result<Baseline, ProposeError> {
    let program = lab.workshop.compile(&lab.place, &lab.path.parent())?.map_err(|words| unusable(&words))?;
    let started = Instant::now();
    let first = program.run(".", &Errand::within(SUITE_LIMIT))?;
    let (patience, end) = (started.elapsed() * 3 + Duration::from_secs(1), Instant::now() + limit);
    let passing = |logged: &Logged| logged.run.tests.iter().filter(|test| test.outcome == Outcome::Passed).count();
    let failed = first.run.tests.iter().filter(|test| test.outcome == Outcome::Failed && !test.id.contains('/'));
    let failing = failed.map(|test| format!("{}::{}", lab.path.parent(), test.id)).collect();
    let mut baseline =
        Baseline { reach: Reach { hits: hits(&first), ..Reach::default() }, failing, ..Baseline::default() };
    for fault in lab.code.faults_within(&baseline.reach.hits) {
        if Instant::now() >= end {
            baseline.unmeasured.insert(fault);
        } else if passing(&program.run(".", &Errand::within(patience).with(FAULT, fault))?) < passing(&first) {
            baseline.reach.catches.insert(fault);
        }
    }
    Ok(baseline)
}

pub(super) fn examine(lab: &Lab, file: &TestFile) -> Result<Examined, Error> {
    let turns: Turns = file.open_units().map(|unit| (unit, Vec::new())).collect();
    let (mut programs, names) =
        (Vec::new(), BTreeMap::from_iter(file.open_units().map(|unit| (unit, file.go_result(unit)))));
    for seed in [lab.seed, lab.seed.wrapping_add(1)] {
        let text = file.on_trial(&turns, false, Some(seed));
        lab.scratch.put(lab.path, Some(&text))?;
        match lab.workshop.compile(&lab.place, &lab.path.parent())? {
            Ok(program) => programs.push(program),
            Err(words) => {
                let blamed = lines_named(&words, lab.path)
                    .into_iter()
                    .flat_map(|line| units_at(Dialect::Go, &text, line as usize));
                return Ok(Examined::Broken(
                    Vec::from_iter(words.lines().filter(|line| !line.starts_with('#')).take(3)).join("; "),
                    blamed.collect(),
                ));
            }
        }
    }
    let result = |logged: &Logged, unit: usize| {
        logged.run.tests.iter().find(|test| test.id == names[&unit].0).map(|own| with_subtests(own, logged))
    };
    let verdict = |logged: &Logged, unit: usize| passes(&result(logged, unit), logged.ran_out_of_time);
    let pattern = |units: &[usize]| Vec::from_iter(units.iter().map(|unit| names[unit].1.as_str())).join("|");
    let mut units: BTreeMap<usize, Seen> = BTreeMap::new();
    for unit in file.open_units() {
        let alone = programs[0].run(&names[&unit].1, &Errand::within(TEST_LIMIT))?;
        let reach = Reach { hits: hits(&alone), ..Reach::default() };
        units.insert(unit, Seen { first: verdict(&alone, unit), again: Verdict::Passed, reach, objects: false });
    }
    let sound: Vec<usize> =
        units.iter().filter(|(_, seen)| seen.first == Verdict::Passed).map(|(unit, _)| *unit).collect();
    for (program, zone) in
        programs.iter().flat_map(|program| ZONES.map(|zone| (program, zone))).filter(|_| !sound.is_empty())
    {
        let together = program.run(&pattern(&sound), &Errand::within(TEST_LIMIT * 3).with("TZ", zone))?;
        for (unit, seen) in units.iter_mut().filter(|(_, seen)| seen.again == Verdict::Passed) {
            seen.again = verdict(&together, *unit);
        }
    }
    for (fault, planted) in lab.code.numbered() {
        let mut open: Vec<usize> =
            sound.iter().copied().filter(|unit| units[unit].reach.hits.contains(&planted.probe)).collect();
        // A panic ends the program, so those behind it are run again.
        while !open.is_empty() {
            let (logged, before) =
                (programs[0].run(&pattern(&open), &Errand::within(TEST_LIMIT).with(FAULT, fault))?, open.len());
            open.retain(|unit| {
                let Some(own) = result(&logged, *unit) else { return true };
                let is_crash = logged.ran_out_of_time
                    || ["panic: ", "fatal error: "].iter().any(|sign| own.message.contains(sign));
                if let Some(seen) = units.get_mut(unit).filter(|_| own.outcome == Outcome::Failed) {
                    seen.reach.catches.insert(fault);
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
