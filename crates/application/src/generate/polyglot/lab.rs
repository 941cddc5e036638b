//! A scratch copy in which one source file has its probes and mutants, and what can be found out there.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{ModuleError, Outcome, QaTest, RepoPath, Verdict, Violation};
use testcraft_polyglot::{Dialect, Instrumented, Reach, Search, TestFile, shortened};

use super::habits::Layout;
use super::{go_trial, js_trial};
use crate::{Error, ProjectCopy, ProposeError, RunOptions, Scratch, Workshop};

/// A round costs Go milliseconds, and JavaScript a start of its runner.
const GO_ROUNDS: usize = 16;
const JS_ROUNDS: usize = 4;
pub(super) const SKIPPED: &str = "it is skipped";
const ROUND_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct InstrumentedCopy<'a> {
    pub(super) workshop: &'a dyn Workshop,
    pub(super) scratch: &'a dyn Scratch,
    pub(super) place: ProjectCopy<'a>,
    pub(super) layout: &'a Layout,
    pub(super) code: &'a Instrumented<'a>,
    /// Where the new tests are tried.
    pub(super) path: &'a RepoPath,
    pub(super) seed: u64,
    pub(super) can_watch: bool,
}

/// What the existing tests do for the file.
#[derive(Default)]
pub(super) struct Baseline {
    pub(super) reach: Reach,
    /// Mutants that they may kill, for all that was measured.
    pub(super) unmeasured: BTreeSet<usize>,
    pub(super) failing: Vec<String>,
    /// Existing tests start the Go package, so what it tries as it starts is no doing of a new one.
    pub(super) starts_already: bool,
}

pub(super) enum Examined {
    /// The file does not compile or load. The complaint, and the units that it points to.
    Broken(String, BTreeSet<usize>),
    Tried {
        units: BTreeMap<usize, Seen>,
        /// The file's earlier tests that do not pass beside the new ones.
        failing: Vec<String>,
    },
}

/// One unit, in one order and then in others, on other machines.
pub(super) struct Seen {
    pub(super) first: Verdict,
    pub(super) again: Verdict,
    /// What it tried in any run, or its file did as it was loaded.
    pub(super) violation: Option<Violation>,
    pub(super) reach: Reach,
    /// Under some mutant it was an assertion that failed, and not just the code.
    pub(super) objects: bool,
}

impl InstrumentedCopy<'_> {
    pub(super) fn is_go(&self) -> bool {
        self.code.source.dialect == Dialect::Go
    }

    pub(super) fn baseline(&self, related: &[(RepoPath, String)], limit: Duration) -> Result<Baseline, ProposeError> {
        match self.is_go() {
            _ if related.is_empty() => Ok(Baseline::default()),
            true => go_trial::baseline(self, limit),
            false => Ok(js_trial::baseline(self, related, limit)?),
        }
    }

    /// Afterwards the file holds `restored` again.
    pub(super) fn examine(
        &self,
        file: &TestFile,
        baseline: &Baseline,
        restored: Option<&str>,
    ) -> Result<Examined, Error> {
        let examined =
            if self.is_go() { go_trial::examine(self, file, baseline) } else { js_trial::examine(self, file) }?;
        self.scratch.put(self.path, restored).map(|()| examined)
    }

    /// Runs the engine's rounds from `path`, a file that is not there. It says whether all of them were run.
    pub(super) fn explore(
        &self,
        search: &mut Search,
        empty: &TestFile,
        path: &RepoPath,
        end: Instant,
    ) -> Result<bool, ProposeError> {
        let explored = self.rounds(search, empty, path, end);
        self.scratch.put(path, None)?;
        explored
    }

    fn rounds(
        &self,
        search: &mut Search,
        empty: &TestFile,
        path: &RepoPath,
        end: Instant,
    ) -> Result<bool, ProposeError> {
        let (mut program, mut has_answered) = (None, false);
        for number in 0..if self.is_go() { GO_ROUNDS } else { JS_ROUNDS } {
            if number > 1 && Instant::now() >= end {
                return Ok(false);
            }
            let Some(round) = search.next_round() else { break };
            if program.is_none() {
                self.scratch.put(path, Some(&search.probe(empty, &round)))?;
            }
            if program.is_none() && self.is_go() {
                program =
                    Some(self.workshop.compile(&self.place, &path.parent(), None)?.map_err(|words| unusable(&words))?);
            }
            let logged = match &program {
                Some(program) => program.run(
                    "^TestTestcraftProbe$",
                    &RunOptions { input: round, ..RunOptions::judged(ROUND_LIMIT, None) },
                )?,
                None => self.workshop.run(
                    &self.place,
                    std::slice::from_ref(path),
                    &RunOptions::judged(ROUND_LIMIT, None),
                )?,
            };
            has_answered |= search.record(&logged.lines);
            match (logged.run.lacks, logged.run.problem) {
                (Some(what), _) => return Err(ModuleError::NoToolchain(what).into()),
                (_, Some(problem)) if !has_answered && !logged.ran_out_of_time => return Err(unusable(&problem).into()),
                (_, None) if !has_answered && logged.run.tests.is_empty() && !logged.ran_out_of_time => {
                    let silence = format!("{} does not run a test at {path}", self.place.project.runner.name());
                    return Err(unusable(logged.lines.last().filter(|_| self.is_go()).unwrap_or(&silence)).into());
                }
                _ => {
                    tracing::debug!("round {number} of {}: {} cases so far", self.code.source.path, search.executions())
                }
            }
        }
        Ok(true)
    }
}

/// From a tool's own words.
pub(super) fn unusable(words: &str) -> ModuleError {
    let complaint = words.lines().find(|line| !line.starts_with('#') && !line.trim().is_empty()).unwrap_or(words);
    match complaint.ends_with("is not installed") {
        true => ModuleError::NoToolchain(complaint.to_owned()),
        false => ModuleError::DoesNotRun(shortened(complaint, 300)),
    }
}

/// Of all the results of one unit, of which there must be some.
pub(super) fn passes<'a>(results: impl IntoIterator<Item = &'a QaTest>, ran_out_of_time: bool) -> Verdict {
    let mut results = results.into_iter().peekable();
    if results.peek().is_none() {
        return if ran_out_of_time { Verdict::NotMeasured } else { Verdict::Failed("it did not run".into()) };
    }
    Verdict::unless(results.find(|test| test.outcome != Outcome::Passed).map(|test| match test.outcome {
        Outcome::Skipped => SKIPPED.to_owned(),
        _ if ran_out_of_time => "it does not end in time".to_owned(),
        _ => {
            let lines = test
                .message
                .lines()
                .filter(|line| !line.starts_with("@@"))
                .take_while(|line| !line.trim_start().starts_with("at "));
            shortened(&Vec::from_iter(lines).join(" "), 400)
        }
    }))
}

/// The lines of `file` that a tool's words point to, as in `a.go:3:1` and `a.ts(3,1)`.
pub(super) fn lines_named(words: &str, file: &RepoPath) -> Vec<u32> {
    let after = words
        .match_indices(file.name())
        .filter(|(at, _)| !words[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '_'));
    let line = |(at, name): (usize, &str)| {
        words[at + name.len()..].strip_prefix([':', '('])?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    after.filter_map(line).collect()
}
