//! Runs the search's rounds: a probe test calls the source's functions with each round's inputs.

use std::time::{Duration, Instant};

use testcraft_application::generate::Work;
use testcraft_application::{Limit, ProjectCopy, ProposeError};
use testcraft_domain::{Findings, MarkerKind, RepoPath};
use testcraft_polyglot::{Instrumented, Search, TestFile};
use testcraft_runners::RunOptions;

use super::subject::{GoJsSubject, Joined, settled};
use crate::GoJsRunner;
use crate::runner::{unusable, with_files};

/// A round costs Go milliseconds, and JavaScript a start of its runner.
const GO_ROUNDS: usize = 16;
const JS_ROUNDS: usize = 4;
const ROUND_LIMIT: Duration = Duration::from_secs(30);

impl GoJsSubject<'_> {
    pub(super) fn explore(&self, work: &Work, code: &Instrumented, limit: Limit) -> Result<Joined, ProposeError> {
        let (project, known) = (work.run.project, settled(code, &work.candidate.baseline.covered));
        let mut search = Search::new(code, &known, work.run.request.guidance.seed);
        let is_free = |path: &RepoPath| {
            !project.ports.workspace.exists(path) && work.written.iter().all(|file| file.path != *path)
        };
        let path = self.file.layout.paths(MarkerKind::Tests).find(is_free).unwrap_or_default();
        let empty = self.file.test_file(project, &work.written, &path, "");
        run_rounds(self.runner, &work.copy, code, &mut search, (&path, &empty), limit)?;
        let (secrets, mut suspicions) = (project.secrets.all(), search.suspicions());
        suspicions.retain(|suspicion| !secrets.is_in(&format!("{} {}", suspicion.reproduction, suspicion.symptom)));
        Ok(Joined {
            file: self.current(work).joined(&search.tests(&self.file.layout.habits)),
            findings: Findings { suspicions, executions: search.executions(), ..Findings::default() },
        })
    }
}

/// The probe stands at `path`, where the project has no file, and is made from the `empty` test file for that place.
pub(crate) fn run_rounds(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    code: &Instrumented,
    search: &mut Search,
    (path, empty): (&RepoPath, &TestFile),
    limit: Limit,
) -> Result<(), ProposeError> {
    let options = RunOptions::judged(ROUND_LIMIT, None);
    let run_all = || {
        let (mut program, mut has_answered) = (None, false);
        for number in 0..if runner.is_go() { GO_ROUNDS } else { JS_ROUNDS } {
            let is_late = number > 1 && matches!(limit, Limit::Until(end) if Instant::now() >= end);
            let Some(round) = (!is_late).then(|| search.next_round()).flatten() else { break };
            if program.is_none() {
                copy.scratch.put(path, Some(&search.probe(empty, &round)))?;
            }
            if program.is_none() && runner.is_go() {
                program = Some(runner.tools.compile(copy, &path.parent(), None)?.map_err(|output| unusable(&output))?);
            }
            let logged = match &program {
                Some(program) => {
                    program.run("^TestTestcraftProbe$", &RunOptions { input: round, ..options.clone() })?
                }
                None => runner.tools.run(copy, runner.package.runner, std::slice::from_ref(path), &options)?,
            };
            has_answered |= search.record(&logged.lines);
            match logged.run.problem {
                _ if has_answered || logged.ran_out_of_time => {}
                Some(problem) => return Err(unusable(&problem).into()),
                None if logged.run.tests.is_empty() => {
                    let silence = format!("{} does not run a test at {path}", runner.package.runner.name());
                    return Err(unusable(logged.lines.last().filter(|_| runner.is_go()).unwrap_or(&silence)).into());
                }
                None => {}
            }
            tracing::debug!("round {number} of {}: {} cases so far", code.source.path, search.executions());
        }
        Ok(())
    };
    with_files(copy, &code.files(), || copy.with_file(path, None, run_all)?)
}
