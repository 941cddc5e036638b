//! Evidence about jest's and vitest's tests, in three starts: the first says what each test reaches, the second runs it
//! again under each mutant that lies there, and the third runs it on this machine, with the user's switches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_domain::{Machine, Mark, Outcome, QaTest, RepoPath, Verdict, Violation};
use testcraft_polyglot::{
    Dialect, JS_PRELUDE, Reach, TestFile, Turns, js_prelude, shortened, tag_in, units_at, with_prelude,
};

use super::lab::{Baseline, Examined, InstrumentedCopy, SKIPPED, Seen, lines_named, passes};
use crate::{Error, Logged, ProjectCopy, RunOptions, elsewhere};

const REACHED: &str = "@@testcraft unit ";
const RUN_LIMIT: Duration = Duration::from_secs(90);
/// Of all tests under all mutants. A failure takes a runner some milliseconds to put into words.
const MAX_TURNS: usize = 2500;
/// How jest, vitest and Node.js say that an assertion has failed.
const OBJECTIONS: [&str; 4] = ["expect(", "AssertionError", " instead of re", "assert."];

pub(super) fn baseline(
    lab: &InstrumentedCopy,
    related: &[(RepoPath, String)],
    limit: Duration,
) -> Result<Baseline, Error> {
    let mut baseline = Baseline::default();
    for (path, text) in related {
        let file = TestFile::foreign(Dialect::of(path).unwrap_or(Dialect::JavaScript), text);
        let run = |turns: &Turns, limit| {
            lab.scratch.put(path, Some(&file.on_trial(turns, lab.layout.habits.is_vitest, None)))?;
            lab.workshop.run(&lab.place, std::slice::from_ref(path), &RunOptions::within(limit))
        };
        let first = run(&file.open_units().map(|unit| (unit, vec![0])).collect(), RUN_LIMIT)?;
        let mut units = seen_in(&first, &file);
        // Under its tag, a snapshot has another name, and so cannot be found.
        let fails = |seen: &Seen| matches!(&seen.first, Verdict::Failed(reason) if reason != SKIPPED && !reason.contains("napshot"));
        let failed = units.iter().filter(|(_, seen)| fails(seen) && !first.run.tests.is_empty());
        baseline.failing.extend(failed.map(|(unit, _)| format!("{path}::{}", file.units[*unit].name)));
        units.retain(|_, seen| seen.first == Verdict::Passed);
        let (turns, untried) = turns_of(lab, &units);
        if turns.values().any(|mutants| mutants.len() > 2) {
            let second = run(&turns, limit.max(RUN_LIMIT / 3))?;
            add_kills(&mut units, &second);
            baseline
                .unmeasured
                .extend(untried.into_iter().chain(turns.into_values().flatten().filter(|_| second.ran_out_of_time)));
        }
        units.values().for_each(|seen| baseline.reach.join(&seen.reach));
        lab.scratch.put(path, Some(text))?;
    }
    baseline.unmeasured.retain(|mutant| *mutant != 0 && !baseline.reach.kills.contains(mutant));
    Ok(baseline)
}

pub(super) fn examine(lab: &InstrumentedCopy, file: &TestFile) -> Result<Examined, Error> {
    let run = |turns: &Turns, turn: usize| {
        let text = file.on_trial(turns, lab.layout.habits.is_vitest, Some(lab.seed.wrapping_add(turn as u64)));
        let (machine, prelude) = (Machine::OTHERS.get(turn).copied(), lab.path.parent().child(JS_PRELUDE));
        let text = with_prelude(file.dialect, &text);
        lab.scratch.put(lab.path, Some(&text))?;
        lab.scratch.put(&prelude, Some(&js_prelude(machine)))?;
        let run_in = |place: &ProjectCopy| {
            lab.workshop.run(place, std::slice::from_ref(lab.path), &RunOptions::judged(RUN_LIMIT, machine))
        };
        let in_twin = |settings| run_in(&lab.place.in_twin(lab.workshop, lab.scratch, settings)?);
        let logged = match machine {
            Some(machine) => elsewhere::on(machine, in_twin, |own| own.ran_out_of_time || !own.run.tests.is_empty())?,
            None => run_in(&lab.place)?,
        };
        lab.scratch.put(&prelude, None).map(|()| (text, logged))
    };
    let (text, first) = run(&file.open_units().map(|unit| (unit, vec![0, 0])).collect(), 0)?;
    if let Some(problem) = first
        .run
        .lacks
        .as_ref()
        .or(first.run.problem.as_ref())
        .filter(|_| first.run.tests.is_empty() && !first.ran_out_of_time)
    {
        let log = first.lines.join("\n");
        let blamed =
            lines_named(&log, lab.path).into_iter().flat_map(|line| units_at(file.dialect, &text, line as usize));
        return Ok(Examined::Broken(shortened(problem, 400), blamed.collect()));
    }
    let mut units = seen_in(&first, file);
    let is_harmed = |test: &&QaTest| tag_in(&test.id).is_none() && test.outcome != Outcome::Passed;
    let failing = first.run.tests.iter().filter(is_harmed).map(|test| test.id.clone()).collect();
    // A test that has failed is left out, so that it cannot stall the others.
    let failed = units.iter().filter(|(_, seen)| seen.first != Verdict::Passed).map(|(unit, _)| (*unit, Vec::new()));
    let turns: Turns = turns_of(lab, &units).0.into_iter().chain(failed).collect();
    if turns.values().any(|mutants| !mutants.is_empty()) {
        add_kills(&mut units, &run(&turns, 1)?.1);
        // Neither of the other machines has the switches as the user has them.
        let once = turns.iter().map(|(unit, mutants)| (*unit, Vec::from_iter(mutants.first().copied()))).collect();
        let (_, here) = run(&once, Machine::OTHERS.len())?;
        for (seen, here) in units.values_mut().zip(seen_in(&here, file).into_values()) {
            seen.violation = seen.violation.take().or(here.violation);
            if seen.again == Verdict::Passed {
                seen.again = here.first;
            }
        }
    }
    Ok(Examined::Tried { units, failing })
}

fn seen_in(logged: &Logged, file: &TestFile) -> BTreeMap<usize, Seen> {
    let seen = |unit: usize| {
        let lines = logged.lines.iter().filter_map(|line| line.strip_prefix(&format!("{REACHED}{unit} ")));
        let hits = lines.flat_map(str::split_whitespace).filter_map(|probe| probe.parse().ok()).collect();
        let first =
            passes(logged.run.tests.iter().filter(|test| tag_in(&test.id) == Some((unit, 0))), logged.ran_out_of_time);
        let (violation, reach) = (violation_of(logged, unit), Reach { hits, ..Reach::default() });
        (unit, Seen { first, again: Verdict::NotMeasured, violation, objects: false, reach })
    };
    file.open_units().map(seen).collect()
}

/// `trial.js` gives each unit the next number after its own.
fn violation_of(logged: &Logged, unit: usize) -> Option<Violation> {
    logged.violations.get(&(unit as u32 + 1)).or(logged.violations.get(&Mark::FILE))?.first().cloned()
}

/// Each unit runs without a mutant before each that it reaches, and after the last. Also gives the mutants that some unit
/// has no turn left for.
fn turns_of(lab: &InstrumentedCopy, units: &BTreeMap<usize, Seen>) -> (Turns, BTreeSet<usize>) {
    let (share, mut untried, mut tries) =
        (MAX_TURNS / units.len().max(1), BTreeSet::new(), BTreeMap::<usize, usize>::new());
    let mut turns = Turns::new();
    for (unit, seen) in units {
        let mut mutants = lab.code.mutants_within(&seen.reach.hits);
        mutants.sort_by_key(|mutant| tries.get(mutant).copied());
        untried.extend(mutants.split_off(share.min(mutants.len())));
        mutants.iter().for_each(|mutant| *tries.entry(*mutant).or_default() += 1);
        turns.insert(
            *unit,
            [0].into_iter().chain(mutants.into_iter().flat_map(|mutant| [0, mutant])).chain([0]).collect(),
        );
    }
    (turns, untried)
}

fn add_kills(units: &mut BTreeMap<usize, Seen>, logged: &Logged) {
    let is_objection =
        |test: &QaTest| OBJECTIONS.iter().any(|sign| test.message.lines().next().unwrap_or_default().contains(sign));
    let tagged: Vec<((usize, usize), &QaTest)> =
        logged.run.tests.iter().filter_map(|test| Some((tag_in(&test.id)?, test))).collect();
    for (unit, seen) in units {
        let runs = Vec::from_iter(
            tagged.iter().filter(|((tag, _), _)| tag == unit).map(|((_, mutant), test)| (*mutant, *test)),
        );
        // A table has several results for each turn.
        let turns = Vec::from_iter(runs.chunk_by(|a, b| a.0 == b.0));
        let ends = turns.first().into_iter().chain(turns.last()).copied().flatten();
        seen.again = passes(ends.filter(|(mutant, _)| *mutant == 0).map(|(_, test)| *test), logged.ran_out_of_time);
        seen.violation = seen.violation.take().or_else(|| violation_of(logged, *unit));
        let follows_a_pass = |pair: &&[&[(usize, &QaTest)]]| {
            seen.again == Verdict::Passed
                && pair[0].iter().all(|(mutant, test)| *mutant == 0 && test.outcome == Outcome::Passed)
        };
        let under_a_mutant = turns.windows(2).filter(follows_a_pass).flat_map(|pair| pair[1]);
        let killed = Vec::from_iter(under_a_mutant.filter(|(_, test)| test.outcome == Outcome::Failed).copied());
        seen.reach.kills = killed.iter().map(|(mutant, _)| *mutant).collect();
        seen.objects = killed.iter().any(|(_, test)| is_objection(test));
    }
}
