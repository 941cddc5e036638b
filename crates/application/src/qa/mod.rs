//! `qa`: runs every suite of a repository, merges their coverage, and gives one verdict.

mod changed;
mod gates;
mod projects;
mod reruns;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Event, Language, Measured, QaProject, QaReport, RepoPath, Secrets, Shard, SuiteReport, SuiteRun, merge_tallies,
};

use crate::sources::Sources;
use crate::survey::Survey;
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
    /// For Python, its folder and its import roots.
    pub roots: &'a [RepoPath],
    /// The folders inside it of other projects with the same runner.
    pub nested: &'a [RepoPath],
    /// Files or packages to run again, with no coverage. None is the whole suite.
    pub units: &'a [String],
    pub shard: Option<Shard>,
    pub limit: Duration,
}

pub struct Request {
    /// Only projects and changes in this folder count.
    pub scope: RepoPath,
    pub exclude: Vec<RepoPath>,
    pub runs_tests: bool,
    /// From the user's own reports.
    pub reported: Measured,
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

/// In percent.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub lines: f64,
    pub branches: f64,
}

pub fn qa(ports: &Ports, toolchains: &dyn Toolchains, mut request: Request) -> Result<QaReport, Error> {
    let (started, mut coverage) = (Instant::now(), std::mem::take(&mut request.reported));
    let changes = request.changes.take();
    let (sources, mut suites) =
        (Sources { workspace: ports.workspace, scope: &request.scope, exclude: &request.exclude }, Vec::new());
    if request.runs_tests {
        let survey = Survey::take(ports)?;
        let found = projects::find(ports, &survey, &sources, &request.commanded)?;
        for project in &found {
            let (roots, nested) = (projects::roots(project, &survey), projects::nested(project, &found));
            let (shard, limit) = (request.shard, request.limit);
            let order = SuiteOrder { project, roots: &roots, nested: &nested, units: &[], shard, limit };
            let mut suite = run_suite(ports, toolchains, order, &request)?;
            let Measured { mut files, mut unmatched } =
                suite.run.coverage.as_mut().map(std::mem::take).unwrap_or_default();
            files.retain(|path, _| sources.has(path));
            merge_tallies(&mut coverage.files, files);
            coverage.unmatched.append(&mut unmatched);
            suites.push(suite);
        }
    }
    coverage.files.retain(|path, _| sources.is_in_scope(path));
    let changed = changes.map(|changes| {
        changed::coverage(ports, &coverage.files, &changes, &sources).map(|files| (changes.base, files))
    });
    let (changed, is_quarantining, shard) = (changed.transpose()?, request.quarantines, request.shard);
    let mut report = QaReport { suites, coverage, changed, is_quarantining, shard, ..QaReport::default() };
    (report.gates, report.elapsed) = (gates::judge(&report, &request), started.elapsed());
    Ok(report)
}

fn run_suite(
    ports: &Ports,
    toolchains: &dyn Toolchains,
    order: SuiteOrder,
    request: &Request,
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
