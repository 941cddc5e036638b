//! Searches for a small edit of the source: ranks lines, screens many edits, and runs the best through the gates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Error, RunRequest, parallel};
use testcraft_domain::{Outcome, RepairKind, Side, TestId};
use testcraft_repair::{EditKind, Spectrum, Suspect, loop_lines, rank_lines, small_edits};

use super::session::RepairSession;
use super::suite::{HANG, Snapshot};
use super::survivors;
use super::triage::Group;
use crate::{ScreenRequest, ScreenedEdit, Survivor};

pub(super) const PROPOSER: (&str, Option<f64>) = ("search", None);
/// The total number of edits screened after each batch. The likeliest come first, so one batch is often enough.
const BATCH_ENDS: [usize; 4] = [0, 600, 2000, 6000];
const GROUPS_AT_ONCE: usize = 8;
/// How many edits to try for code that fails on import. It cannot be screened, so each edit costs a run.
const EDITS_OF_IMPORTS: usize = 15;
const MAX_COUNTED_TESTS: usize = 200;
/// Each edit that does not end the hang costs a time-out, so only a few are tried.
const EDITS_OF_A_HANG: usize = 60;
const QUICK_SUITE: Duration = Duration::from_secs(8);
/// If a model or an agent will run next, the search gets the remaining time divided by this.
const TIME_DIVISOR_WITH_LLM: u32 = 8;

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    if session.job.ports.engine.is_none() || session.fix().goal.side == Some(Side::Tests) {
        return Ok(false);
    }
    let share = session.job.llm.map_or(1, |_| TIME_DIVISOR_WITH_LLM);
    let end = Instant::now() + session.time_left() / share;
    while Instant::now() < end {
        let groups: Vec<Group> = session.open_to(RepairKind::Bug).take(GROUPS_AT_ONCE).collect();
        if groups.is_empty() {
            break;
        }
        let (running, importing): (Vec<&Group>, Vec<&Group>) = groups.iter().partition(|group| group.is_of_tests());
        if repair_imports(session, &importing, end)? || repair_tests(session, &running, end)? {
            return Ok(true);
        }
        groups.iter().for_each(|group| session.give_up(RepairKind::Bug, group));
    }
    Ok(false)
}

/// Returns the source lines that may cause the group's failures, most suspicious first.
pub(super) fn suspects(session: &mut RepairSession, group: &Group) -> Result<Vec<Suspect>, Error> {
    if session.suspects.is_none() {
        let groups = session.groups();
        let tests: Vec<&TestId> = groups.iter().filter(|group| group.is_of_tests()).flat_map(Group::tests).collect();
        let mut traced = Snapshot::default();
        if !tests.is_empty() && !session.time_left().is_zero() {
            session.say("finding the lines that the failing tests run".to_owned());
            let files = if session.now.time > QUICK_SUITE { TestId::files_of(tests) } else { Vec::new() };
            traced = session.suite.run(RunRequest { files, traces_lines: true, ..RunRequest::default() })?;
        }
        let ranked = |group: &Group| rank_lines(&spectrum(&traced, group), &group.borrowed(), &session.code);
        session.suspects = Some(groups.iter().map(|group| (group.cause.clone(), ranked(group))).collect());
    }
    Ok(session.suspects.as_ref().and_then(|all| all.get(&group.cause)).cloned().unwrap_or_default())
}

fn spectrum(run: &Snapshot, group: &Group) -> Spectrum {
    let tests = group.tests();
    let failing: BTreeSet<usize> = (0..run.tests.len()).filter(|index| tests.contains(&run.tests[*index].id)).collect();
    let lines = run.lines.iter().map(|line| {
        (line.place.clone(), (line.failing.iter().filter(|index| failing.contains(index)).count(), line.passing))
    });
    Spectrum { failing: failing.len(), passing: run.passing().count(), lines: lines.collect() }
}

fn repair_imports(session: &mut RepairSession, groups: &[&Group], end: Instant) -> Result<bool, Error> {
    for group in groups {
        let edits = small_edits(&suspects(session, group)?, &group.borrowed(), &session.code, EDITS_OF_IMPORTS);
        // Nothing can be said of an unusual edit's rivals here.
        for edit in edits.iter().filter(|edit| edit.kind == EditKind::Usual).take_while(|_| Instant::now() < end) {
            if survivors::try_edit(session, group, edit, None)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn repair_tests(session: &mut RepairSession, groups: &[&Group], end: Instant) -> Result<bool, Error> {
    let edits = edits_for(session, groups)?;
    if edits.is_empty() {
        return Ok(false);
    }
    let (request, patch) = (screening(session, groups), session.fix().patch());
    let lanes =
        (0..session.job.request.jobs.min(edits.len())).map(|lane| Ok((lane, session.suite.fresh_copy(&patch)?)));
    let lanes = lanes.collect::<Result<Vec<_>, Error>>()?;
    let mut all = Vec::new();
    for batch in BATCH_ENDS.windows(2).filter_map(|ends| edits.get(ends[0]..ends[1].min(edits.len()))) {
        // Reserve time for the full trial of the edits that survive.
        let limit = end.saturating_duration_since(Instant::now()).saturating_sub(session.now.time.min(QUICK_SUITE) * 2);
        let is_settled = groups.iter().all(|group| session.awaits_review(group, RepairKind::Bug));
        if batch.is_empty() || limit.is_zero() || is_settled {
            break;
        }
        session.say(format!("screening {} small edits", batch.len()));
        let runner = session.job.ports.runner;
        let survivors = parallel::map(&lanes, lanes.len(), |(lane, copy)| {
            let edits = batch.iter().skip(*lane).step_by(lanes.len()).cloned().collect();
            runner.screen(copy, &ScreenRequest { edits, limit, ..request.clone() })
        })?;
        // The survivors of earlier batches stay, as rivals.
        let is_any_new = survivors.iter().any(|lane| !lane.is_empty());
        all.extend(survivors.concat());
        for (group, best, tests) in clearing(groups, &edits, &all).into_iter().filter(|_| is_any_new) {
            if survivors::try_best(session, group, &best, tests)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Interleaves the groups' edits by rank. An edit is probed with the quickest test of each group that suggested it.
fn edits_for(session: &mut RepairSession, groups: &[&Group]) -> Result<Vec<ScreenedEdit>, Error> {
    let mut ranked = Vec::new();
    for group in groups {
        let tests = group.tests();
        let results = session.now.tests.iter().filter(|test| tests.contains(&test.id));
        let Some(probe) = results.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|test| test.id.clone()) else {
            continue;
        };
        let (mut suspects, mut limit) = (suspects(session, group)?, BATCH_ENDS[3]);
        // A test that waits for something outside the project's loops is not cured by an edit.
        if group.first().details.name == HANG {
            let lines = loop_lines(group.first(), &session.code);
            suspects.retain(|suspect| lines.contains(&suspect.place));
            limit = EDITS_OF_A_HANG;
        }
        let edits = small_edits(&suspects, &group.borrowed(), &session.code, limit);
        ranked.extend(edits.into_iter().enumerate().map(|(rank, edit)| (rank, edit, probe.clone())));
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    let (mut edits, mut numbers) = (Vec::<ScreenedEdit>::new(), BTreeMap::new());
    for (_, edit, probe) in ranked {
        let key = (edit.path.clone(), edit.range.start, edit.range.end, edit.text.clone());
        let number = *numbers.entry(key).or_insert(edits.len());
        match edits.get_mut(number) {
            Some(known) => known.probes.push(probe),
            None => edits.push(ScreenedEdit { number, edit, probes: vec![probe] }),
        }
    }
    for screened in &edits {
        tracing::trace!("edit {}: {}", screened.number, screened.edit.explanation);
    }
    Ok(edits)
}

/// Builds a screening request without edits. Passing tests near the failing ones go first, as the likeliest to break.
fn screening(session: &RepairSession, groups: &[&Group]) -> ScreenRequest {
    let share = MAX_COUNTED_TESTS / groups.len().max(1);
    let near = TestId::files_of(groups.iter().flat_map(|group| group.tests()));
    let is_near = |id: &TestId| near.iter().any(|file| file.as_str() == id.path());
    let passing = session.now.passing().map(|test| test.id.clone()).filter(|id| !session.unstable.is_flaky(id));
    let mut kept: Vec<TestId> = passing.filter(|id| session.now.time < QUICK_SUITE || is_near(id)).collect();
    kept.sort_by_key(|id| !is_near(id));
    let mut quickest: Vec<_> = session.now.tests.iter().filter(|test| test.outcome == Outcome::Failed).collect();
    quickest.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let counted = groups.iter().flat_map(|group| {
        let tests = group.tests();
        quickest.iter().map(|test| &test.id).filter(move |id| tests.contains(id)).take(share)
    });
    let only: Vec<TestId> = counted.chain(&kept).cloned().collect();
    let ended = session.now.tests.iter().filter(|test| test.error.as_ref().is_none_or(|error| error.name != HANG));
    let seconds = ended.map(|test| (test.id.clone(), test.seconds)).collect();
    ScreenRequest { files: TestId::files_of(&only), only: Some(only), kept, seconds, ..ScreenRequest::default() }
}

/// For each group, the survivors that fix it and the most other tests, with the number of those tests.
fn clearing<'a>(
    groups: &[&'a Group],
    edits: &'a [ScreenedEdit],
    survivors: &[Survivor],
) -> Vec<(&'a Group, Vec<&'a ScreenedEdit>, usize)> {
    let share = MAX_COUNTED_TESTS / groups.len().max(1);
    let best_for = |group: &&'a Group| {
        let tests = group.tests();
        let clears = |survivor: &&Survivor| {
            survivor.passing.iter().filter(|id| tests.contains(id)).count() >= tests.len().min(share)
        };
        let most = survivors.iter().filter(clears).map(|survivor| survivor.passing.len()).max()?;
        let best = survivors.iter().filter(clears).filter(|survivor| survivor.passing.len() == most);
        Some((*group, best.filter_map(|survivor| edits.get(survivor.number)).collect(), most))
    };
    let mut all: Vec<(&Group, Vec<&ScreenedEdit>, usize)> = groups.iter().filter_map(best_for).collect();
    all.iter_mut().for_each(|(_, edits, _)| edits.sort_by_key(|edit| edit.number));
    all.sort_by_key(|(_, edits, tests)| (usize::MAX - tests, edits.first().map(|first| first.number)));
    all.dedup_by(|a, b| a.1.iter().map(|edit| edit.number).eq(b.1.iter().map(|edit| edit.number)));
    all
}
