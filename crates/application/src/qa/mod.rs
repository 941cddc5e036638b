//! `qa`: runs every suite of a repository, merges their coverage, and gives one verdict.

mod changed;
mod gates;
mod mutants;
mod reruns;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Event, GatedMutants, Language, Measured, Omission, QaProject, QaReport, RepoPath, Secrets, Shard, SuiteReport,
    SuiteRun, merge_tallies,
};

use crate::gaps::GapsRequest;
use crate::{Changes, Error, LanguageAdapter, Ports};

/// The middle of a log is cut out once it exceeds this many bytes.
const LONGEST_LOG: usize = 4 << 20;

/// The user's own suites. They run in place and without a sandbox, so their results are never used to verify new tests.
pub trait Suites {
    /// Returns the projects, with each outer one before those inside it.
    fn projects(&self) -> &[QaProject];
    /// Whether one of the earlier suites has run all of this project's tests.
    fn has_run(&self, project: &QaProject, earlier: &[SuiteReport]) -> bool;
    /// Runs the whole suite with coverage or, if `units` are given, only those without coverage.
    fn run(&self, project: &QaProject, units: &[String], request: &QaRequest, log: Log) -> Result<SuiteRun, Error>;
    /// Whether testcraft wrote tests in this file or package.
    fn is_generated(&self, project: &QaProject, unit: &str) -> bool;
    /// Whether the project counts as a suite. One that has no tests of its own, and needs none, does not.
    fn is_a_suite(&self, suite: &SuiteReport, earlier: &Measured, is_sharded: bool) -> bool;
    /// Adds `measured` to the report's coverage, and then each source file that no report mentions.
    fn count(&self, report: &mut QaReport, measured: Measured, request: &QaRequest) -> Result<(), Error>;
}

/// Receives each line that a tool prints.
pub type Log<'a> = &'a mut dyn FnMut(&str);

/// What `qa` should run, and the thresholds that it applies.
pub struct QaRequest {
    pub runs_tests: bool,
    /// The coverage from the reports that the user supplied.
    pub reported: Measured,
    /// The results of the shards that produced those reports, if any.
    pub shards: Vec<ShardResult>,
    /// The changed lines, if `--changed` was given.
    pub changes: Option<Changes>,
    /// If there are any, only the files at or below these paths are gated.
    pub paths: Vec<RepoPath>,
    /// How to try the mutants of the gated statements, if `--mutants` was given.
    pub mutants: Option<GapsRequest>,
    pub shard: Option<Shard>,
    pub thresholds: BTreeMap<Language, Thresholds>,
    pub reruns: usize,
    /// The pause before the first rerun. It doubles with each rerun.
    pub backoff: Duration,
    pub quarantines: bool,
    pub limit: Duration,
    pub secrets: Secrets,
}

/// The result that a shard stores beside its coverage, for the job that merges the shards.
pub struct ShardResult {
    pub shard: Shard,
    /// The reason why one of its gates did not pass.
    pub failure: Option<String>,
    pub passed_tests: usize,
    /// The files that its coverage settings leave out, as in [`SuiteRun::omitted`].
    pub omitted: BTreeMap<RepoPath, Omission>,
    /// Its part of the mutants, if it tried them.
    pub mutants: Option<GatedMutants>,
}

/// The least that passes, in percent.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub lines: f64,
    pub branches: f64,
    pub mutants: f64,
}

pub fn qa(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    found: &dyn Suites,
    mut request: QaRequest,
) -> Result<QaReport, Error> {
    let (started, reported) = (Instant::now(), std::mem::take(&mut request.reported));
    let (mut suites, mut measured) = (Vec::new(), Measured::default());
    for project in found.projects().iter().filter(|_| request.runs_tests) {
        if found.has_run(project, &suites) {
            continue;
        }
        let mut suite = run_suite(ports, found, project, &request)?;
        let is_a_suite = found.is_a_suite(&suite, &measured, request.shard.is_some());
        add(&mut measured, suite.run.coverage.as_mut().map(std::mem::take).unwrap_or_default());
        suites.extend(is_a_suite.then_some(suite));
    }
    let mut report =
        QaReport { suites, is_quarantining: request.quarantines, shard: request.shard, ..QaReport::default() };
    // Reports from shards are filtered as those of suites are. Other reports that the user supplies count in full.
    match request.shards.is_empty() {
        true => report.coverage = reported,
        false => add(&mut measured, reported),
    }
    found.count(&mut report, measured, &request)?;
    if !request.paths.is_empty() {
        let is_gated = |path: &RepoPath| request.paths.iter().any(|named| path.is_within(named));
        report.coverage.files.retain(|path, _| is_gated(path));
        report.left_out.retain(|path, _| is_gated(path));
        report.unreported.retain(is_gated);
    }
    if let Some(changes) = request.changes.take() {
        changed::narrow(ports, &mut report, changes)?;
    }
    if let Some(trying) = &request.mutants {
        report.mutants = Some(mutants::gated(ports, languages, &report, &request, trying)?);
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
    suites: &dyn Suites,
    project: &QaProject,
    request: &QaRequest,
) -> Result<SuiteReport, Error> {
    let (started, mut text) = (Instant::now(), String::new());
    let mut note = |line: &str| {
        let line = request.secrets.redact(line);
        text.extend([&line, "\n"]);
        if text.len() > LONGEST_LOG {
            let cut = text.floor_char_boundary(LONGEST_LOG / 4)..text.floor_char_boundary(LONGEST_LOG * 3 / 4);
            text.replace_range(cut, "\n[cut]\n");
        }
        line
    };
    let show = |line: String| ports.events.emit(Event::RunOutput { project: project.to_string(), line });
    let mut run = suites.run(project, &[], request, &mut |line| show(note(line)))?;
    // Only the headings of reruns are shown, since their tracebacks would be repeats.
    let quietly: Log = &mut |line| Some(note(line)).filter(|_| line.starts_with(reruns::HEADING)).map_or((), show);
    let flaky = reruns::find_flaky(ports, suites, project, &mut run, request, quietly)?;
    for text in run.tests.iter_mut().flat_map(|test| [&mut test.id, &mut test.message]).chain(&mut run.problem) {
        *text = if text.is_empty() { String::new() } else { request.secrets.redact(text) };
    }
    Ok(SuiteReport { project: project.clone(), run, flaky, log: text, time: started.elapsed() })
}
