//! `generate`: the tests that each module lacks, verified one by one, then as files, then as a suite.

mod batch;
mod candidate;
mod feedback;
mod gaps;
mod module;
mod rounds;
mod suite;
mod untried;
mod writer;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Change, Event, FileCoverage, ModuleOutcome, ModuleReport, Patch, RepoPath, Report, Shard, Stage, Standing, TestPlan,
};

use self::candidate::Candidate;
use self::module::{Job, Shift, Worked};
use self::rounds::Bug;
use crate::bench::{self, Bench};
use crate::context::Library;
use crate::counsel::Counsel;
use crate::deliver::Courier;
use crate::placement::Placer;
use crate::survey::{Subject, Survey};
use crate::{Error, Guidance, Ports, Scratch, Selection, changes, parallel};

#[derive(Clone, Debug)]
pub struct Request {
    pub selection: Selection,
    /// Wall-clock time for one module, verification included.
    pub budget: Duration,
    /// In place of the clock, for repeatable output.
    pub executions: Option<u64>,
    pub max_time: Option<Duration>,
    /// Modules whose branch coverage is this high already are left alone.
    pub target_percent: Option<f64>,
    pub guidance: Guidance,
    /// Approved already, so no other is asked for.
    pub plan: Option<TestPlan>,
    /// From the user's own report.
    pub coverage: BTreeMap<RepoPath, FileCoverage>,
    /// Without this, nothing is run, and so nothing is verified.
    pub runs_tests: bool,
    /// With `--changed`: the reference, unless it is to be found.
    pub changed_since: Option<Option<String>>,
    pub shard: Option<Shard>,
    pub jobs: usize,
    pub is_dry_run: bool,
}

pub fn generate(ports: &Ports, request: &Request) -> Result<Report, Error> {
    let started = Instant::now();
    let needs = [
        (!request.runs_tests, "--no-tests"),
        (request.plan.is_some(), "--plan"),
        (ports.proposer.is_none(), "--no-engine"),
    ];
    if let Some((_, flag)) = needs.into_iter().find(|(is_given, _)| *is_given && ports.author.is_none()) {
        return Err(Error::NeedsAuthor(flag));
    }
    let survey = Survey::take(ports)?;
    let subjects = match (&request.plan, &request.changed_since) {
        (Some(_), _) => vec![survey.only_subject(ports, &request.selection)?],
        (None, None) => survey.subjects(ports, &request.selection)?,
        (None, Some(since)) => {
            let targets =
                changes::targets(ports, &survey, &request.selection, &ports.versions.changes(since.as_deref())?)?;
            survey.subjects(ports, &Selection { targets, ..request.selection.clone() })?
        }
    };
    let own =
        subjects.into_iter().enumerate().filter(|(place, _)| request.shard.is_none_or(|shard| shard.takes(*place)));
    let subjects: Vec<Subject> = own.map(|(_, subject)| subject).collect();
    let library = Library::new(ports, &survey, &request.guidance.secrets);
    let counsel = Counsel::new(&library, &request.guidance)?;
    let mut report = match &counsel {
        Some(counsel) if !request.runs_tests => {
            let (modules, change) = untried::propose(counsel, &subjects, request)?;
            let delivery = Courier::new(ports).offer("generate", &change, request.is_dry_run)?;
            Report::new(modules, Standing::Unverified, delivery)
        }
        _ => verified(&library, counsel.as_ref(), &subjects, request, started)?,
    };
    (report.assistance, report.elapsed) = (counsel.as_ref().map(Counsel::assistance), started.elapsed());
    Ok(report)
}

fn verified(
    library: &Library,
    counsel: Option<&Counsel>,
    subjects: &[Subject],
    request: &Request,
    started: Instant,
) -> Result<Report, Error> {
    let (ports, deadline) = (library.ports, request.max_time.map(|limit| started + limit));
    let mut placer = Placer::new(ports, library.survey)?;
    if let Some(modules) = module::all_at_rest(subjects, &placer, request, ports) {
        let nothing =
            Courier::new(ports).deliver("generate", &Change::unverified(Patch::default()), request.is_dry_run)?;
        return Ok(Report::new(modules, Standing::Verified, nothing));
    }
    let mut benches = bench::prepare_all(ports, library.survey, subjects, &request.selection, deadline)?;
    benches.values_mut().for_each(|bench| bench.credit(&request.coverage));
    let (mut jobs, mut modules) = (Vec::new(), Vec::new());
    for subject in subjects {
        match Job::plan(subject, benches.get(&subject.module.member), &mut placer, request, ports) {
            Ok(job) => jobs.push(job),
            Err(report) => modules.push(*report),
        }
    }
    let closing_time: Duration = benches.values().map(|bench| bench.suite_time + bench.start_time).sum();
    let run_deadline = deadline.map(|end| end.checked_sub(closing_time).unwrap_or(started));
    let lanes = (request.jobs / jobs.len().max(1)).max(1);
    let (mut candidates, mut bugs) = (Vec::new(), Vec::new());
    for worked in work_on(Shift { library, counsel, request, lanes, run_deadline }, &jobs)? {
        match worked {
            Worked::Settled(report) => modules.push(*report),
            Worked::Proposed(candidate, found) => {
                candidates.push(*candidate);
                bugs.push(found);
            }
        }
    }
    for bench in benches.values() {
        let own = candidates.iter_mut().filter(|candidate| candidate.bench().member == bench.member);
        suite::judge(ports, bench, own.collect(), deadline)?;
    }
    let change = assemble(&benches, &candidates)?;
    ports.stop_if_cancelled()?;
    let delivery = Courier::new(ports).deliver("generate", &change, request.is_dry_run)?;
    for (candidate, bugs) in candidates.iter_mut().zip(bugs) {
        hold(ports, candidate, bugs, request.is_dry_run)?;
    }
    modules.extend(candidates.iter().map(Candidate::report));
    Ok(bench::described(Report::new(modules, Standing::Verified, delivery), ports, &benches))
}

/// A failing test is never written unasked, so these wait even under `--yes`.
fn hold(ports: &Ports, candidate: &mut Candidate, bugs: Vec<Bug>, is_dry_run: bool) -> Result<(), Error> {
    let bootstrap = candidate.bench().bootstrap.clone().filter(|file| !ports.workspace.exists(&file.path));
    for (title, change) in bugs {
        let change = change.with(Patch { changes: Vec::from_iter(bootstrap.clone()) });
        let session = Courier::new(ports).hold("manual-fix", &change, is_dry_run)?;
        candidate.contribution.get_or_insert_default().held_bugs.push((title, session, change.patch().clone()));
    }
    Ok(())
}

/// Whether every module that could be measured ended at or above `percent` of its branches.
pub fn meets_target(modules: &[ModuleReport], percent: f64) -> bool {
    modules.iter().all(|report| match (&report.outcome, report.after.as_ref().or(report.before.as_ref())) {
        (ModuleOutcome::Failed(_), None) => false,
        (_, coverage) => coverage.is_none_or(|coverage| coverage.percent() >= percent),
    })
}

fn work_on<'a>(shift: Shift<'a>, jobs: &'a [Job<'a>]) -> Result<Vec<Worked<'a>>, Error> {
    let (ports, request) = (shift.library.ports, shift.request);
    ports.events.emit(Event::Planned { modules: jobs.len() });
    // The largest first, so that no core waits long for the last.
    let mut by_size: Vec<&Job> = jobs.iter().collect();
    by_size.sort_by_key(|job| std::cmp::Reverse(job.subject.source.len()));
    parallel::map_with(&by_size, request.jobs, |copies: &mut BTreeMap<RepoPath, Box<dyn Scratch>>, job| {
        ports.stop_if_cancelled()?;
        let member = &job.bench.member;
        if !copies.contains_key(member) {
            copies.insert(member.clone(), job.bench.scratch(ports)?);
        }
        let worked = job.work(shift, &*copies[member]);
        ports.events.emit(Event::Module { import: job.subject.module.import.clone(), stage: Stage::Done });
        worked
    })
}

fn assemble(benches: &BTreeMap<RepoPath, Bench>, candidates: &[Candidate]) -> Result<Change, Error> {
    let verified: Vec<&Candidate> = candidates.iter().filter(|candidate| candidate.has_tests()).collect();
    let in_use = benches.values().filter(|bench| verified.iter().any(|c| c.bench().member == bench.member));
    let mut changes: Vec<_> = in_use.filter_map(|bench| bench.bootstrap.clone()).collect();
    changes.extend(verified.iter().map(|candidate| candidate.file().clone()));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let judgements = verified.iter().flat_map(|candidate| candidate.judgements());
    if verified.is_empty() {
        return Ok(Change::unverified(Patch::default()));
    }
    Change::verified(Patch { changes }, judgements).ok_or(Error::NotVerified)
}
