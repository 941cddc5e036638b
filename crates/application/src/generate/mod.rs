//! `generate`: the tests that each module lacks, verified one by one, then as files, then as a suite.

mod batch;
mod candidate;
mod feedback;
mod gaps;
mod module;
mod polyglot;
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
use self::module::{Job, Worked};
pub(crate) use self::polyglot::judge_file;
use self::polyglot::{Pending, Produced};
use self::rounds::Bug;
use crate::bench::{self, TestEnvironment};
use crate::context::SourceCache;
use crate::counsel::LlmSession;
use crate::deliver::Applier;
use crate::edits::SourceDigests;
use crate::placement::Placer;
use crate::survey::{ProjectIndex, Subject};
use crate::{Error, Guidance, Ports, Scratch, Selection, Workshop, changes, parallel, proof};

const TEST_STARTERS: [&str; 6] = ["tox.ini", "Makefile", "justfile", "pyproject.toml", ".gitlab-ci.yml", ".travis.yml"];

#[derive(Clone, Debug)]
pub struct GenerateRequest {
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

/// What every module of one run shares.
#[derive(Clone, Copy)]
struct RunContext<'a> {
    library: &'a SourceCache<'a>,
    counsel: Option<&'a LlmSession<'a>>,
    workshop: &'a dyn Workshop,
    request: &'a GenerateRequest,
    /// How many cores one module may keep busy.
    lanes: usize,
    run_deadline: Option<Instant>,
}

impl GenerateRequest {
    /// A plain run over the selection.
    pub fn new(selection: Selection, guidance: Guidance, budget: Duration, jobs: usize) -> Self {
        let (executions, max_time, target_percent, plan, coverage, changed_since, shard) = Default::default();
        Self {
            selection,
            budget,
            executions,
            max_time,
            target_percent,
            guidance,
            plan,
            coverage,
            runs_tests: true,
            changed_since,
            shard,
            jobs,
            is_dry_run: false,
        }
    }
}

pub fn generate(ports: &Ports, workshop: &dyn Workshop, request: &GenerateRequest) -> Result<Report, Error> {
    let started = Instant::now();
    let needs = [
        (!request.runs_tests, "--no-tests"),
        (request.plan.is_some(), "--plan"),
        (ports.proposer.is_none() && ports.code_proposer.is_none(), "--no-engine"),
    ];
    if let Some((_, flag)) = needs.into_iter().find(|(is_given, _)| *is_given && ports.author.is_none()) {
        return Err(Error::NeedsAuthor(flag));
    }
    let survey = ProjectIndex::take(ports)?;
    let sources = SourceDigests::take(ports, &survey);
    let (subjects, others) = select(ports, &survey, request)?;
    let library = SourceCache::new(ports, &survey, &request.guidance.secrets);
    let counsel = LlmSession::new(&library, &request.guidance)?;
    let run_deadline = request.max_time.map(|limit| started + limit);
    let shift = RunContext { library: &library, counsel: counsel.as_ref(), workshop, request, lanes: 1, run_deadline };
    let mut others = polyglot::generate(shift, &others)?;
    let already_failing = std::mem::take(&mut others.already_failing);
    let mut report = match &counsel {
        Some(counsel) if !request.runs_tests => {
            let ((modules, change), others) =
                (untried::propose(counsel, &subjects, request)?, others.finish(&sources.edits(ports))?);
            let delivery = Applier::new(ports).offer("generate", &others.joined(Some(change)), request.is_dry_run)?;
            Report::new([modules, others.modules].concat(), Standing::Unverified, delivery)
        }
        _ => verified(shift, &subjects, others, &sources)?,
    };
    report.already_failing.extend(already_failing);
    (report.assistance, report.elapsed) = (counsel.as_ref().map(LlmSession::assistance), started.elapsed());
    Ok(report)
}

/// This shard's Python modules, and its Go and JS/TS files.
fn select(
    ports: &Ports,
    survey: &ProjectIndex,
    request: &GenerateRequest,
) -> Result<(Vec<Subject>, Vec<polyglot::Subject>), Error> {
    if request.plan.is_some() {
        return Ok((vec![survey.only_subject(ports, &request.selection)?], Vec::new()));
    }
    let changes = request.changed_since.as_ref().map(|since| ports.versions.changes(since.as_deref())).transpose()?;
    let changes = changes.map(|changes| changes.without_reformatting(ports, &|_| true)).transpose()?;
    let (mut others, mut selection) = polyglot::select(ports, survey, &request.selection, changes.as_ref())?;
    if let Some(changes) = &changes {
        selection.targets = changes::targets(ports, survey, &selection, changes)?;
    }
    let mut subjects = match survey.subjects(ports, &selection) {
        Err(Error::NoModules(_)) if !others.is_empty() => Vec::new(),
        found => found?,
    };
    let mut places = 0..;
    let mut is_taken = || places.next().is_some_and(|place| request.shard.is_none_or(|shard| shard.takes(place)));
    subjects.retain(|_| is_taken());
    let mut groups = BTreeMap::new();
    others.retain(|own| *groups.entry(own.group()).or_insert_with(&mut is_taken));
    Ok((subjects, others))
}

fn verified(
    shift: RunContext,
    subjects: &[Subject],
    others: Pending,
    sources: &SourceDigests,
) -> Result<Report, Error> {
    let RunContext { library, request, run_deadline: deadline, .. } = shift;
    let ports = library.ports;
    let mut placer = Placer::new(ports, library.survey)?;
    let deliver = |others: &Produced, python: Option<Change>| {
        ports.stop_if_cancelled()?;
        let change = others.joined(python);
        let standing = if change.patch().is_empty() { Standing::Verified } else { change.standing() };
        Applier::new(ports).deliver("generate", &change, request.is_dry_run).map(|delivery| (standing, delivery))
    };
    if let Some(modules) = module::all_at_rest(subjects, &placer, request, ports).or(subjects.is_empty().then(Vec::new))
    {
        let others = others.finish(&sources.edits(ports))?;
        let (standing, delivery) = deliver(&others, None)?;
        return Ok(Report::new([modules, others.modules].concat(), standing, delivery));
    }
    let mut benches = bench::prepare_all(ports, library.survey, subjects, &request.selection, deadline)?;
    for bench in benches.values_mut() {
        let modules = subjects.iter().map(|subject| &subject.module).filter(|module| module.member == bench.member);
        bench.expect_test_folder(ports, &Vec::from_iter(modules))?;
        bench.credit(&request.coverage);
    }
    let (mut jobs, mut modules) = (Vec::new(), Vec::new());
    for subject in subjects {
        match Job::plan(subject, benches.get(&subject.module.member), &mut placer, request, ports) {
            Ok(job) => jobs.push(job),
            Err(report) => modules.push(*report),
        }
    }
    let closing_time: Duration = benches.values().map(|bench| bench.suite_time + bench.start_time).sum();
    let run_deadline = deadline.map(|end| end.checked_sub(closing_time).unwrap_or_else(Instant::now));
    let lanes = (request.jobs / jobs.len().max(1)).max(1);
    let (mut candidates, mut bugs) = (Vec::new(), Vec::new());
    for worked in work_on(RunContext { lanes, run_deadline, ..shift }, &jobs)? {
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
    let edits = sources.edits(ports);
    for candidate in &mut candidates {
        let module = candidate.module();
        if let Some(obstacle) = edits.obstacle(|path| library.survey.leads_to(ports, module, path)) {
            candidate.abandon(obstacle);
        }
    }
    let others = others.finish(&edits)?;
    let (standing, delivery) = deliver(&others, Some(assemble(&benches, &candidates)?))?;
    for (candidate, bugs) in candidates.iter_mut().zip(bugs) {
        hold(ports, candidate, bugs, request.is_dry_run)?;
    }
    modules.extend(candidates.iter().map(Candidate::report).chain(others.modules));
    let unittest_runner = candidates.iter().any(Candidate::has_tests).then(|| unittest_runner(library)).flatten();
    Ok(bench::described(Report { unittest_runner, ..Report::new(modules, standing, delivery) }, ports, &benches))
}

fn unittest_runner(library: &SourceCache) -> Option<RepoPath> {
    let starts_tests =
        |path: &&RepoPath| TEST_STARTERS.contains(&path.name()) || path.as_str().starts_with(".github/workflows/");
    let files = library.survey.files.iter().filter(starts_tests);
    let scripts = Vec::from_iter(files.map(|path| (path, library.ports.text(path).unwrap_or_default())));
    let (path, _) = scripts.iter().find(|(_, text)| text.contains("-m unittest"))?;
    scripts.iter().all(|(_, text)| !text.contains("pytest")).then(|| (*path).clone())
}

/// A failing test is never written unasked, so these wait even under `--yes`.
fn hold(ports: &Ports, candidate: &mut Candidate, bugs: Vec<Bug>, is_dry_run: bool) -> Result<(), Error> {
    let bootstrap = candidate.bench().bootstrap.clone().filter(|file| !ports.workspace.exists(&file.path));
    for (title, change) in bugs {
        let change = change.with(Patch { changes: Vec::from_iter(bootstrap.clone()) });
        let session = Applier::new(ports).hold("manual-fix", &change, is_dry_run)?;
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

fn work_on<'a>(shift: RunContext<'a>, jobs: &'a [Job<'a>]) -> Result<Vec<Worked<'a>>, Error> {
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

fn assemble(benches: &BTreeMap<RepoPath, TestEnvironment>, candidates: &[Candidate]) -> Result<Change, Error> {
    let verified: Vec<&Candidate> = candidates.iter().filter(|candidate| candidate.has_tests()).collect();
    let in_use = benches.values().filter(|bench| verified.iter().any(|c| c.bench().member == bench.member));
    let mut changes: Vec<_> = in_use.filter_map(|bench| bench.bootstrap.clone()).collect();
    changes.extend(verified.iter().map(|candidate| candidate.file().clone()));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let proofs = verified.iter().map(|candidate| candidate.proof()).collect::<Result<_, _>>()?;
    proof::verified(Patch { changes }, proofs)
}
