//! `generate`: the tests that each module lacks, verified one by one, then as files, then as a suite.

mod candidate;
mod module;
mod suite;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{Change, Event, ModuleOutcome, ModuleReport, Patch, RepoPath, Report, Stage, Standing};

use self::candidate::Candidate;
use self::module::{Job, Worked};
use crate::bench::{self, Bench};
use crate::deliver::Courier;
use crate::placement::Placer;
use crate::survey::Survey;
use crate::{Error, Ports, Scratch, Selection, parallel};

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
    pub seed: u64,
    pub jobs: usize,
    pub is_dry_run: bool,
}

pub fn generate(ports: &Ports, request: &Request) -> Result<Report, Error> {
    let started = Instant::now();
    let deadline = request.max_time.map(|limit| started + limit);
    let survey = Survey::take(ports)?;
    let subjects = survey.subjects(ports, &request.selection)?;
    let benches = bench::prepare_all(ports, &survey, &subjects, &request.selection, deadline)?;
    let mut placer = Placer::new(ports, &survey)?;
    let (mut jobs, mut modules) = (Vec::new(), Vec::new());
    for subject in &subjects {
        match Job::plan(subject, benches.get(&subject.module.member), &mut placer, request) {
            Ok(job) => jobs.push(job),
            Err(report) => modules.push(*report),
        }
    }
    let closing_time: Duration = benches.values().map(|bench| bench.suite_time + bench.start_time).sum();
    let work_deadline = deadline.map(|end| end.checked_sub(closing_time).unwrap_or(started));
    let mut candidates = Vec::new();
    for worked in work_on(ports, &survey, &jobs, request, work_deadline)? {
        match worked {
            Worked::Settled(report) => modules.push(*report),
            Worked::Proposed(candidate) => candidates.push(*candidate),
        }
    }
    for bench in benches.values() {
        let own = candidates.iter_mut().filter(|candidate| candidate.bench().member == bench.member);
        suite::judge(ports, bench, own.collect(), deadline)?;
    }
    let change = assemble(&benches, &candidates)?;
    modules.extend(candidates.iter().map(Candidate::report));
    modules.sort_by(|a, b| a.module.path.cmp(&b.module.path));
    ports.stop_if_cancelled()?;
    Ok(Report {
        environments: benches.values().map(|bench| (bench.member.clone(), bench.environment.clone())).collect(),
        confinement: ports.runner.confinement(),
        already_failing: benches.values().flat_map(Bench::already_failing).collect(),
        modules,
        standing: Standing::Verified,
        delivery: Courier::new(ports).deliver("generate", &change, request.is_dry_run)?,
        elapsed: started.elapsed(),
    })
}

/// Whether every module that could be measured ended at or above `percent` of its branches.
pub fn meets_target(modules: &[ModuleReport], percent: f64) -> bool {
    modules.iter().all(|report| match (&report.outcome, report.after.as_ref().or(report.before.as_ref())) {
        (ModuleOutcome::Failed(_), None) => false,
        (_, coverage) => coverage.is_none_or(|coverage| coverage.percent() >= percent),
    })
}

fn work_on<'a>(
    ports: &'a Ports,
    survey: &Survey,
    jobs: &'a [Job<'a>],
    request: &Request,
    deadline: Option<Instant>,
) -> Result<Vec<Worked<'a>>, Error> {
    ports.events.emit(Event::Planned { modules: jobs.len() });
    // The largest first, so that no core waits long for the last.
    let mut by_size: Vec<&Job> = jobs.iter().collect();
    by_size.sort_by_key(|job| std::cmp::Reverse(job.subject.source.len()));
    let lanes = (request.jobs / jobs.len().max(1)).max(1);
    parallel::map_with(&by_size, request.jobs, |copies: &mut BTreeMap<RepoPath, Box<dyn Scratch>>, job| {
        ports.stop_if_cancelled()?;
        let member = &job.bench.member;
        if !copies.contains_key(member) {
            copies.insert(member.clone(), job.bench.scratch(ports)?);
        }
        let worked = job.work(ports, survey, &*copies[member], request, lanes, deadline);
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
