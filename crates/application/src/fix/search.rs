//! The search for a small edit of the source: rank lines, screen many edits, and try the best in earnest.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{Outcome, RepairKind, Side, TestId};
use testcraft_repair::{Edit, Spectrum, Suspect, rank_lines, small_edits};

use super::behaviour;
use super::mender::RepairSession;
use super::suite::{HANG, Snapshot, files_of};
use super::triage::Group;
use crate::{Error, RunRequest, ScreenRequest, ScreenedEdit, Survivor, parallel};

const PROPOSER: (&str, Option<f64>) = ("search", None);
/// How many edits have been screened after each batch. The likeliest come first, so the first batch often does.
const BATCH_ENDS: [usize; 4] = [0, 600, 2000, 6000];
const GROUPS_AT_ONCE: usize = 8;
/// Code that fails on import cannot be screened, so each of its edits costs a run.
const EDITS_OF_IMPORTS: usize = 15;
const MAX_COUNTED_TESTS: usize = 200;
const MAX_TRIALS: usize = 6;
const QUICK_SUITE: Duration = Duration::from_secs(8);
/// With a model or an agent to come, the search gets this share of the time that is left.
const SHARE_BEFORE_AN_AUTHOR: u32 = 8;

/// Whether it has repaired anything.
pub(super) fn repair(mender: &mut RepairSession) -> Result<bool, Error> {
    if mender.job.ports.proposer.is_none() || mender.session().goal.side == Some(Side::Tests) {
        return Ok(false);
    }
    let share = mender.job.counsel.map_or(1, |_| SHARE_BEFORE_AN_AUTHOR);
    let end = Instant::now() + mender.time_left() / share;
    while Instant::now() < end {
        let groups: Vec<Group> = mender.open_to(RepairKind::Bug).take(GROUPS_AT_ONCE).collect();
        if groups.is_empty() {
            break;
        }
        let (running, importing): (Vec<&Group>, Vec<&Group>) = groups.iter().partition(|group| group.is_of_tests());
        if repair_imports(mender, &importing, end)? || repair_tests(mender, &running, end)? {
            return Ok(true);
        }
        groups.iter().for_each(|group| mender.give_up(RepairKind::Bug, group));
    }
    Ok(false)
}

/// The source's lines that may be to blame for the group, most suspicious first.
pub(super) fn suspects(mender: &mut RepairSession, group: &Group) -> Result<Vec<Suspect>, Error> {
    if mender.suspects.is_none() {
        let groups = mender.groups();
        let tests: Vec<&TestId> = groups.iter().filter(|own| own.is_of_tests()).flat_map(Group::tests).collect();
        let mut traced = Snapshot::default();
        if !tests.is_empty() && !mender.time_left().is_zero() {
            mender.say("finding the lines that the failing tests run".to_owned());
            let files = if mender.now.time > QUICK_SUITE { files_of(tests) } else { Vec::new() };
            traced = mender.suite.run(RunRequest { files, traces_lines: true, ..RunRequest::default() })?;
        }
        let ranked = |group: &Group| rank_lines(&spectrum(&traced, group), &group.borrowed(), &mender.code);
        mender.suspects = Some(groups.iter().map(|group| (group.cause.clone(), ranked(group))).collect());
    }
    Ok(mender.suspects.as_ref().and_then(|all| all.get(&group.cause)).cloned().unwrap_or_default())
}

fn spectrum(run: &Snapshot, group: &Group) -> Spectrum {
    let tests = group.tests();
    let own: BTreeSet<usize> = (0..run.tests.len()).filter(|index| tests.contains(&run.tests[*index].id)).collect();
    let lines = run.lines.iter().map(|line| {
        (line.place.clone(), (line.failing.iter().filter(|index| own.contains(index)).count(), line.passing))
    });
    Spectrum { failing: own.len(), passing: run.passing().count(), lines: lines.collect() }
}

fn repair_imports(mender: &mut RepairSession, groups: &[&Group], end: Instant) -> Result<bool, Error> {
    for group in groups {
        let edits = small_edits(&suspects(mender, group)?, &group.borrowed(), &mender.code, EDITS_OF_IMPORTS);
        for edit in edits.iter().take_while(|_| Instant::now() < end) {
            if try_in_earnest(mender, group, edit)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn repair_tests(mender: &mut RepairSession, groups: &[&Group], end: Instant) -> Result<bool, Error> {
    let edits = edits_for(mender, groups)?;
    if edits.is_empty() {
        return Ok(false);
    }
    let (request, patch) = (screening(mender, groups), mender.session().patch());
    let lanes = (0..mender.job.request.jobs.min(edits.len())).map(|lane| Ok((lane, mender.suite.twin(&patch)?)));
    let lanes = lanes.collect::<Result<Vec<_>, Error>>()?;
    for batch in BATCH_ENDS.windows(2).filter_map(|ends| edits.get(ends[0]..ends[1].min(edits.len()))) {
        // Whatever survives needs time for its trial.
        let limit = end.saturating_duration_since(Instant::now()).saturating_sub(mender.now.time.min(QUICK_SUITE) * 2);
        let is_settled = groups.iter().all(|group| mender.awaits_review(group, RepairKind::Bug));
        if batch.is_empty() || limit.is_zero() || is_settled {
            break;
        }
        mender.say(format!("screening {} small edits", batch.len()));
        let runner = mender.job.ports.runner;
        let survivors = parallel::map(&lanes, lanes.len(), |(lane, (_, site))| {
            let edits = batch.iter().skip(*lane).step_by(lanes.len()).cloned().collect();
            runner.screen(site, &ScreenRequest { edits, limit, ..request.clone() })
        })?;
        for (group, edit) in best_first(mender, groups, &edits, survivors.concat())?.into_iter().take(MAX_TRIALS) {
            if try_in_earnest(mender, group, &edit.edit)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Each group's edits in turn. An edit is probed with the quickest test of each group that calls for it.
fn edits_for(mender: &mut RepairSession, groups: &[&Group]) -> Result<Vec<ScreenedEdit>, Error> {
    let mut ranked = Vec::new();
    for group in groups {
        let tests = group.tests();
        let results = mender.now.tests.iter().filter(|test| tests.contains(&test.id));
        let Some(probe) = results.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|test| test.id.clone()) else {
            continue;
        };
        let edits = small_edits(&suspects(mender, group)?, &group.borrowed(), &mender.code, BATCH_ENDS[3]);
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
    for own in &edits {
        tracing::trace!("edit {}: {}", own.number, own.edit.explanation);
    }
    Ok(edits)
}

/// All of a request but its edits. The passing tests beside the failing ones are the likeliest to object.
fn screening(mender: &RepairSession, groups: &[&Group]) -> ScreenRequest {
    let share = MAX_COUNTED_TESTS / groups.len().max(1);
    let near = files_of(groups.iter().flat_map(|group| group.tests()));
    let is_near = |id: &TestId| near.iter().any(|file| file.as_str() == id.path());
    let passing = mender.now.passing().map(|test| test.id.clone()).filter(|id| !mender.unsteady.has(id));
    let mut kept: Vec<TestId> = passing.filter(|id| mender.now.time < QUICK_SUITE || is_near(id)).collect();
    kept.sort_by_key(|id| !is_near(id));
    let mut quickest: Vec<_> = mender.now.tests.iter().filter(|test| test.outcome == Outcome::Failed).collect();
    quickest.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let counted = groups.iter().flat_map(|group| {
        let tests = group.tests();
        quickest.iter().map(|test| &test.id).filter(move |id| tests.contains(id)).take(share)
    });
    let only: Vec<TestId> = counted.chain(&kept).cloned().collect();
    let ended = mender.now.tests.iter().filter(|test| test.error.as_ref().is_none_or(|error| error.name != HANG));
    let seconds = ended.map(|test| (test.id.clone(), test.seconds)).collect();
    ScreenRequest { files: files_of(&only), only: Some(only), kept, seconds, ..ScreenRequest::default() }
}

/// The survivors that clear a group, each with that group: those that clear most, then those that change least else.
fn best_first<'a>(
    mender: &RepairSession,
    groups: &[&'a Group],
    edits: &'a [ScreenedEdit],
    survivors: Vec<Survivor>,
) -> Result<Vec<(&'a Group, &'a ScreenedEdit)>, Error> {
    let share = MAX_COUNTED_TESTS / groups.len().max(1);
    let clearing = survivors.iter().filter_map(|Survivor { number, passing }| {
        let is_cleared = |group: &&&Group| {
            let tests = group.tests();
            passing.iter().filter(|id| tests.contains(id)).count() >= tests.len().min(share)
        };
        Some((passing.len(), *groups.iter().find(is_cleared)?, edits.get(*number)?))
    });
    let mut clearing: Vec<_> = clearing.collect();
    let most = clearing.iter().map(|(count, ..)| *count).max().unwrap_or(0);
    let rivals: Vec<&ScreenedEdit> = clearing.iter().filter(|(count, ..)| *count == most).map(|own| own.2).collect();
    let changed = match clearing.first() {
        Some((_, group, _)) if rivals.len() > 1 => behaviour::changed_by(mender, group, &rivals)?,
        _ => BTreeMap::new(),
    };
    clearing.sort_by_key(|(count, _, edit)| (most - count, changed.get(&edit.number).copied(), edit.number));
    for (count, _, edit) in &clearing {
        tracing::debug!("{}: clears {count}, changes {:?}", edit.edit.explanation, changed.get(&edit.number));
    }
    Ok(clearing.into_iter().map(|(_, group, edit)| (group, edit)).collect())
}

fn try_in_earnest(mender: &mut RepairSession, group: &Group, edit: &Edit) -> Result<bool, Error> {
    let repair = edit.repair(&mender.code).filter(|_| !mender.awaits_review(group, RepairKind::Bug));
    let Some(repair) = repair else { return Ok(false) };
    let proven = mender.try_out(group, repair, PROPOSER)?;
    proven.map_or(Ok(false), |proven| mender.accept(proven).map(|()| true))
}
