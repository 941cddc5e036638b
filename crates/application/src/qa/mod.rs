//! `qa`: runs every suite of a repository, merges their coverage, and gives one verdict.

mod changed;
mod counting;
mod gates;
mod projects;
mod reruns;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Event, Language, Measured, Module, Omission, QaProject, QaReport, RepoPath, Secrets, Shard, SuiteReport, SuiteRun,
    merge_tallies,
};

use self::counting::Counter;
use crate::sources::Sources;
use crate::survey::ProjectIndex;
use crate::{Changes, Error, Ports};

/// A log that is longer loses its middle.
const LONGEST_LOG: usize = 4 << 20;

/// Runs suites with the project's own tools, as the user would.
pub trait Toolchains: Sync {
    /// `log` gets each line that the tool prints, as it comes.
    fn run(&self, order: &SuiteOrder, log: Log) -> Result<SuiteRun, Error>;
}

type Log<'a> = &'a mut dyn FnMut(&str);

#[derive(Clone, Copy)]
pub struct SuiteOrder<'a> {
    pub project: &'a QaProject,
    /// The source files to measure, whether or not a test loads them.
    pub sources: &'a [&'a RepoPath],
    /// For Python, those files' modules.
    pub modules: &'a [&'a Module],
    /// The folders inside it of other projects with the same runner.
    pub nested: &'a [RepoPath],
    /// Files or packages to run again, with no coverage. None is the whole suite.
    pub units: &'a [String],
    pub shard: Option<Shard>,
    pub limit: Duration,
}

pub struct QaRequest {
    /// Only projects and changes in this folder count.
    pub scope: RepoPath,
    pub exclude: Vec<RepoPath>,
    pub runs_tests: bool,
    /// From the user's own reports.
    pub reported: Measured,
    /// The shards that those reports come from, if they do.
    pub shards: Vec<ShardResult>,
    /// With `--changed`.
    pub changes: Option<Changes>,
    pub shard: Option<Shard>,
    /// The names of the projects and runners that the settings give a command.
    pub commanded: Vec<String>,
    pub thresholds: BTreeMap<Language, Thresholds>,
    pub reruns: usize,
    /// Before the first rerun. It doubles with each.
    pub backoff: Duration,
    pub quarantines: bool,
    pub limit: Duration,
    pub secrets: Secrets,
}

/// What a shard has left beside its coverage, for the job that merges them.
pub struct ShardResult {
    pub shard: Shard,
    /// The reason of a gate that it did not pass.
    pub failure: Option<String>,
    pub passed_tests: usize,
    /// As in [`SuiteRun::omitted`].
    pub omitted: BTreeMap<RepoPath, Omission>,
}

/// In percent.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub lines: f64,
    pub branches: f64,
}

pub fn qa(ports: &Ports, toolchains: &dyn Toolchains, mut request: QaRequest) -> Result<QaReport, Error> {
    let (started, reported, changes) = (Instant::now(), std::mem::take(&mut request.reported), request.changes.take());
    let survey = ProjectIndex::take(ports)?;
    let sources = Sources { survey: &survey, scope: &request.scope, exclude: &request.exclude };
    let is_whole = request.runs_tests || !request.shards.is_empty();
    let found = is_whole.then(|| projects::find(ports, &sources, &request.commanded)).transpose()?;
    let counter = Counter::new(ports, &sources, found.as_deref());
    let (mut suites, mut measured) = (Vec::new(), Measured::default());
    let to_run = found.as_deref().filter(|_| request.runs_tests).unwrap_or_default();
    for project in to_run {
        if projects::has_run(project, &suites, &survey) {
            continue;
        }
        let nested = projects::nested(project, to_run);
        let files = counter.sources_in(project, &nested);
        let modules = Vec::from_iter(files.iter().filter_map(|path| survey.map.module(path)));
        let (shard, limit) = (request.shard, request.limit);
        let order =
            SuiteOrder { project, sources: &files, modules: &modules, nested: &nested, units: &[], shard, limit };
        let mut suite = run_suite(ports, toolchains, order, &request)?;
        let is_suite = request.shard.is_some() || !projects::is_tested_from_outside(&suite, &measured.files);
        let is_suite = is_suite && !projects::has_only_run_members(&suite, to_run, &survey);
        add(&mut measured, suite.run.coverage.as_mut().map(std::mem::take).unwrap_or_default());
        suites.extend(is_suite.then_some(suite));
    }
    let mut report =
        QaReport { suites, is_quarantining: request.quarantines, shard: request.shard, ..QaReport::default() };
    // The shards' reports count as those of suites do, and the user's own count whole.
    match request.shards.is_empty() {
        true => report.coverage = reported,
        false => add(&mut measured, reported),
    }
    counter.count(&mut report, measured, &request.shards, changes.as_ref())?;
    if let Some(changes) = changes {
        changed::narrow(ports, &mut report, changes)?;
    }
    (report.gates, report.elapsed) = (gates::judge(&report, &request), started.elapsed());
    Ok(report)
}

fn add(all: &mut Measured, mut more: Measured) {
    merge_tallies(&mut all.files, more.files);
    all.unmatched.append(&mut more.unmatched);
}

fn run_suite(
    ports: &Ports,
    toolchains: &dyn Toolchains,
    order: SuiteOrder,
    request: &QaRequest,
) -> Result<SuiteReport, Error> {
    let (started, project, mut text) = (Instant::now(), order.project, String::new());
    let mut note = |line: &str| {
        let line = request.secrets.redact(line);
        text.extend([&line, "\n"]);
        if text.len() > LONGEST_LOG {
            let cut = text.floor_char_boundary(LONGEST_LOG / 4)..text.floor_char_boundary(LONGEST_LOG * 3 / 4);
            text.replace_range(cut, "\n[cut]\n");
        }
        line
    };
    let show = |line: String| ports.events.emit(Event::Logged { project: project.to_string(), line });
    let mut run = toolchains.run(&order, &mut |line| show(note(line)))?;
    // A rerun would only show the same tracebacks again.
    let quietly: Log = &mut |line| Some(note(line)).filter(|_| line.starts_with(reruns::HEADING)).map_or((), show);
    let unsharded = SuiteOrder { shard: None, ..order };
    let flaky = reruns::find_flaky(ports, toolchains, unsharded, &mut run, request, quietly)?;
    for text in run.tests.iter_mut().flat_map(|test| [&mut test.id, &mut test.message]).chain(&mut run.problem) {
        *text = if text.is_empty() { String::new() } else { request.secrets.redact(text) };
    }
    Ok(SuiteReport { project: project.clone(), run, flaky, log: text, time: started.elapsed() })
}
