//! Runs the search's rounds: a probe test calls the source's functions with each round's inputs.

use std::time::{Duration, Instant};

use testcraft_application::generate::Work;
use testcraft_application::{Limit, ProposeError};
use testcraft_domain::{Findings, MarkerKind, RepoPath};
use testcraft_polyglot::{Instrumented, Search};
use testcraft_runners::RunOptions;

use super::subject::{GoJsSubject, Joined, settled};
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
        with_files(&work.copy, &code.files(), || {
            work.copy.with_file(&path, None, || self.run_rounds(work, &mut search, &path, limit))?
        })?;
        let (secrets, mut suspicions) = (project.secrets.all(), search.suspicions());
        suspicions.retain(|suspicion| !secrets.is_in(&format!("{} {}", suspicion.reproduction, suspicion.symptom)));
        Ok(Joined {
            file: self.current(work).joined(&search.tests(&self.file.layout.habits)),
            findings: Findings { suspicions, executions: search.executions(), ..Findings::default() },
        })
    }

    /// The probe stands at `path`, where the project has no file.
    fn run_rounds(&self, work: &Work, search: &mut Search, path: &RepoPath, limit: Limit) -> Result<(), ProposeError> {
        let (runner, copy, options) = (self.runner, &work.copy, RunOptions::judged(ROUND_LIMIT, None));
        let empty = self.file.test_file(work.run.project, &work.written, path, "");
        let (mut program, mut has_answered) = (None, false);
        for number in 0..if runner.is_go() { GO_ROUNDS } else { JS_ROUNDS } {
            let is_late = number > 1 && matches!(limit, Limit::Until(end) if Instant::now() >= end);
            let Some(round) = (!is_late).then(|| search.next_round()).flatten() else { break };
            if program.is_none() {
                copy.scratch.put(path, Some(&search.probe(&empty, &round)))?;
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
            tracing::debug!("round {number} of {}: {} cases so far", self.file.source.path, search.executions());
        }
        Ok(())
    }
}
