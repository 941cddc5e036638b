//! Asks a model or an agent about a module's gaps, judges the answer, and asks again while that helps.

use std::collections::BTreeSet;
use std::time::{Instant, SystemTime};

use serde_json::json;
use testcraft_application::generate::{Bug, Work};
use testcraft_application::pipeline::batch::Batch;
use testcraft_application::{AskError, Error};
use testcraft_domain::{Contribution, Gate, ModuleError, RepoPath, Round, Stage, TestError};

use super::directions::Directions;
use super::feedback;
use super::gaps::Gaps;
use super::subject::PythonSubject;
use super::writer::{Answer, Writer};
use crate::manual_fix::{Failure, Reproducer};
use crate::prompt::{PromptFeedback, Prompter};

const MAX_BUGS: usize = 3;
const UNREACHABLE: &str = "it says that no input can reach the rest";
const NO_PROGRESS: &str = "it made no progress";

/// The rounds of asking and judging for one module.
struct Rounds<'a> {
    module: &'a PythonSubject<'a>,
    writer: Writer<'a>,
    bugs: Vec<Bug>,
    /// The locations of the failures already reported as suspected bugs.
    reported: BTreeSet<String>,
}

pub(super) fn run(llm: &Prompter, module: &PythonSubject, work: &mut Work, deadline: Instant) -> Result<(), Error> {
    let mut writer = Writer::new(llm, module.subject, work.run.request, &module.path, deadline);
    writer.names = module.project.test_names();
    let mut rounds = Rounds { module, writer, bugs: Vec::new(), reported: BTreeSet::new() };
    let ending = match rounds.ask_until_done(work) {
        Ok(ending) => ending,
        Err(AskError::LlmError(error)) => {
            work.candidate.error = Some(ModuleError::Unanswered(error.clone()));
            Some(error.to_string())
        }
        Err(AskError::Fatal(error)) => return Err(error),
    };
    work.report.contribution = Some(Contribution { ending, ..rounds.writer.finish() });
    work.bugs = rounds.bugs;
    Ok(())
}

impl Rounds<'_> {
    /// Returns why it stopped, unless nothing was left to ask.
    fn ask_until_done(&mut self, work: &mut Work) -> Result<Option<String>, AskError> {
        let llm = self.writer.llm;
        let mut gaps = self.gaps(work);
        if gaps.is_empty() && work.run.request.plan.is_none() {
            return Ok(None);
        }
        self.writer.start_agent(|| self.module.project.copy(&llm.cache.ports))?;
        let (mut feedback, mut last_failure) = (PromptFeedback::default(), None);
        for _ in 0..llm.max_rounds() {
            work.announce(Stage::Asking);
            self.writer.replaceable = work.candidate.new_functions();
            let (adopted, directions) = match self.writer.write(&gaps, feedback.clone(), work.candidate.source())? {
                Answer::Tests(adopted, directions) => (adopted, directions),
                Answer::Directions(directions) => {
                    let has_gained = self.vary_inputs(work, &directions)?;
                    gaps = self.gaps(work);
                    self.record(work, &gaps, 0, 0)?;
                    match () {
                        () if gaps.is_empty() => return Ok(None),
                        () if directions.is_rest_unreachable => return Ok(Some(UNREACHABLE.to_owned())),
                        () if !has_gained => return Ok(Some(NO_PROGRESS.to_owned())),
                        () => continue,
                    }
                }
                Answer::PlanPending => {
                    work.candidate.error = Some(ModuleError::PlanPending);
                    return Ok(Some(ModuleError::PlanPending.to_string()));
                }
                Answer::Useless(problem) => {
                    self.record(work, &gaps, 0, 0)?;
                    if last_failure.replace(problem.clone()).as_ref() == Some(&problem) {
                        return Ok(Some(format!("the answer could not be used: {problem}")));
                    }
                    feedback.problem = problem;
                    continue;
                }
            };
            let proposed = adopted.proposal.draft(&BTreeSet::new()).tests.len() + adopted.unreadable.len();
            let (proposal, position) = (self.module.in_style(work, adopted.proposal), work.candidate.batches.len());
            let earlier_gaps = gaps.in_words.clone();
            work.try_in_place_of(&directions.replaced, proposal, self.writer.deadline)?;
            let has_gained = self.vary_inputs(work, &directions)?;
            gaps = self.gaps(work);
            let Some(batch) = work.candidate.batches.get(position) else { break };
            // Tests that only say better what others said are no reason to ask again.
            let has_gained =
                has_gained || (batch.has_tests() && (directions.replaced.is_empty() || gaps.in_words != earlier_gaps));
            self.record(work, &gaps, proposed, batch.draft.tests.len())?;
            let bugs = feedback::suspected_bugs(batch, &feedback.previous, &self.module.target);
            bugs.iter().try_for_each(|(key, error)| self.report_bug(work, batch, *key, error))?;
            let reported = bugs.into_iter().map(|(key, _)| key).collect();
            feedback = feedback::for_next_round(batch, &adopted.unreadable, &reported, &gaps, llm.guidance);
            let is_stuck = last_failure.replace(feedback::signature(batch)) == last_failure
                || (batch.rejections.iter().all(|rejected| rejected.rejection.gate == Gate::AddsValue)
                    && adopted.unreadable.is_empty());
            match feedback::unfixable(batch) {
                _ if gaps.is_empty() => return Ok(None),
                // A test that failed may be worth correcting, whatever is said of the rest.
                _ if directions.is_rest_unreachable && feedback.previous.is_empty() => {
                    return Ok(Some(UNREACHABLE.to_owned()));
                }
                _ if has_gained => last_failure = None,
                Some(reason) => return Ok(Some(reason)),
                None if is_stuck => return Ok(Some(NO_PROGRESS.to_owned())),
                None => {}
            }
        }
        Ok(Some(match feedback.problem.as_str() {
            "" => "the limit on rounds was reached".into(),
            problem => format!("the answer could not be used: {problem}"),
        }))
    }

    /// Says whether the engine made a test of the inputs that the answer offers.
    fn vary_inputs(&self, work: &mut Work, directions: &Directions) -> Result<bool, Error> {
        let is_worth_it = !directions.inputs.is_empty() && self.module.cache.ports.engine.is_some();
        Ok(is_worth_it && !self.gaps(work).is_empty() && work.search_from(&directions.inputs, self.writer.deadline)?)
    }

    /// Returns the remaining gaps. There are none once the coverage target is reached.
    fn gaps(&self, work: &Work) -> Gaps {
        let so_far = work.candidate.coverage_so_far();
        match work.run.request.target_percent {
            Some(target) if so_far.covered.coverage.percent() >= target => Gaps::default(),
            _ => Gaps::find(&self.module.target, &self.module.subject.symbols, &so_far, self.writer.llm.guidance),
        }
    }

    fn report_bug(&mut self, work: &Work, batch: &Batch, key: usize, error: &TestError) -> Result<(), Error> {
        let origin = error.details.frames.last().filter(|frame| frame.path != self.module.path);
        let cause = origin.map_or(error.id.function().to_owned(), |frame| format!("{}:{}", frame.path, frame.line));
        if self.bugs.len() >= MAX_BUGS || !self.reported.insert(cause) {
            return Ok(());
        }
        let (Writer { llm, deadline, .. }, project, copy) = (&self.writer, self.module.project, &work.copy);
        let reproducer =
            Reproducer { cache: llm.cache, guidance: llm.guidance, llm: Some(llm), project, copy, deadline: *deadline };
        let failure = Failure {
            source: batch.source_of(&[key].into()),
            folder: self.module.path.parent(),
            error: Some(error),
            module: Some(&self.module.subject.module),
        };
        let shown = reproducer.reproduce(&failure)?;
        self.bugs.extend(shown.map(|shown| Bug { title: shown.note.title, change: shown.change }));
        Ok(())
    }

    /// Records a round: stores the module's coverage summary, and appends a line to the history.
    fn record(&mut self, work: &Work, gaps: &Gaps, proposed: usize, accepted: usize) -> Result<(), Error> {
        let (coverage, subject) = (work.candidate.coverage_so_far().covered.coverage, self.module.subject);
        self.writer.contribution.rounds.push(Round { proposed, accepted, percent: Some(coverage.percent()) });
        if work.run.request.is_dry_run {
            return Ok(());
        }
        let line = json!({
            "version": 1,
            "time": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            "file": subject.module.path,
            "author": self.writer.llm.assistance().author,
            "round": self.writer.contribution.rounds.len(),
            "proposed": proposed,
            "accepted": accepted,
            "percent": coverage.percent(),
        });
        let mut summary = line.clone();
        summary["uncovered_lines"] = json!(coverage.missing_lines);
        summary["missing_branches"] = json!(coverage.missing_branches);
        summary["mutants_survived"] = json!(gaps.survivors);
        let (cache, folder) = (self.module.cache, RepoPath::root().child("coverage"));
        let summary = cache.secrets().redact(&format!("{summary:#}\n"));
        cache.ports.workspace.keep(&folder.child(&format!("{}.json", subject.record_name())), &summary, false)?;
        cache.ports.workspace.keep(&folder.child("history.jsonl"), &format!("{line}\n"), true).map(drop)
    }
}
