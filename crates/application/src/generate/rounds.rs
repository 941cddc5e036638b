//! Asks a model or an agent about a module's gaps, judges the answer, and asks again while that helps.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;
use testcraft_domain::{Change, Contribution, Event, Gate, ModuleError, RepoPath, Round, Stage, TestError};

use super::GenerateRequest;
use super::batch::Batch;
use super::candidate::Candidate;
use super::feedback;
use super::gaps::Gaps;
use super::module::Job;
use super::writer::{Answer, Writer};
use crate::counsel::{LlmSession, PromptFeedback};
use crate::manual_fix::{Failure, Reproducer};
use crate::trial::Trial;
use crate::{AskError, Error, Scratch};

const MAX_BUGS: usize = 3;

pub(super) struct Rounds<'a> {
    pub(super) counsel: &'a LlmSession<'a>,
    pub(super) job: &'a Job<'a>,
    pub(super) request: &'a GenerateRequest,
    pub(super) trial: &'a Trial<'a>,
    pub(super) scratch: &'a dyn Scratch,
    /// What a trial may take beyond the deadline, since its tokens are spent by then.
    pub(super) grace: Duration,
}

/// A failing test that shows a suspected bug, and its title.
pub(super) type Bug = (String, Change);

#[derive(Default)]
struct Progress {
    contribution: Contribution,
    bugs: Vec<Bug>,
    /// Where the failures that were handed over arose.
    handed_over: BTreeSet<String>,
}

impl Rounds<'_> {
    pub(super) fn run(&self, candidate: &mut Candidate, deadline: Instant) -> Result<Vec<Bug>, Error> {
        let mut writer = Writer::new(self.counsel, self.job.subject, self.request, &self.job.placement.path, deadline);
        writer.names = self.job.bench.test_names();
        let mut progress = Progress::default();
        match self.ask_until_done(candidate, &mut writer, &mut progress) {
            Ok(ending) => progress.contribution.ending = ending,
            Err(AskError::LlmError(trouble)) => {
                progress.contribution.ending = Some(trouble.to_string());
                candidate.hindrance = Some(ModuleError::Unanswered(trouble));
            }
            Err(AskError::Fatal(error)) => return Err(error),
        }
        progress.contribution.ignored = writer.ignored.into_iter().collect();
        candidate.contribution = Some(progress.contribution);
        candidate.assemble(self.trial.site)?;
        Ok(progress.bugs)
    }

    /// Returns why it stopped, unless nothing was left to ask.
    fn ask_until_done(
        &self,
        candidate: &mut Candidate,
        writer: &mut Writer,
        progress: &mut Progress,
    ) -> Result<Option<String>, AskError> {
        let (ports, module) = (self.counsel.library.ports, &self.job.subject.module);
        let announce = |stage| ports.events.emit(Event::Module { import: module.import.clone(), stage });
        let mut gaps = self.gaps(candidate, writer);
        if gaps.is_empty() && self.request.plan.is_none() {
            return Ok(None);
        }
        writer.seat(|| self.job.bench.scratch(ports))?;
        let (mut briefing, mut last_failure) = (PromptFeedback::default(), None);
        for _ in 0..writer.rounds() {
            announce(Stage::Asking);
            let adopted = match writer.write(&gaps, briefing.clone(), candidate.source())? {
                Answer::Tests(adopted) => adopted,
                Answer::PlanPending(path) => {
                    (progress.contribution.pending_plan, candidate.hindrance) = (path, Some(ModuleError::PlanPending));
                    return Ok(Some(ModuleError::PlanPending.to_string()));
                }
                Answer::Useless(problem) => {
                    self.record(candidate, &gaps, 0, 0, progress)?;
                    if last_failure.replace(problem.clone()).as_ref() == Some(&problem) {
                        return Ok(Some(format!("the answer could not be used: {problem}")));
                    }
                    briefing.problem = problem;
                    continue;
                }
            };
            announce(Stage::Verifying);
            let batch = Batch::new(adopted.proposal, true);
            let proposed = batch.draft.tests.len() + adopted.unreadable.len();
            let trial = Trial { deadline: writer.deadline.max(Instant::now()) + self.grace, ..*self.trial };
            candidate.try_out(batch, &trial, self.scratch)?;
            gaps = self.gaps(candidate, writer);
            let Some(batch) = candidate.batches.last() else { break };
            self.record(candidate, &gaps, proposed, batch.draft.tests.len(), progress)?;
            let bugs = feedback::suspected_bugs(batch, &briefing.previous, &writer.target);
            bugs.iter().try_for_each(|(key, error)| self.hand_over(batch, *key, error, writer.deadline, progress))?;
            let handed_over = bugs.into_iter().map(|(key, _)| key).collect();
            briefing = feedback::briefing(batch, &adopted.unreadable, &handed_over, &gaps, self.counsel.guidance);
            let is_stuck = last_failure.replace(feedback::signature(batch)) == last_failure
                || (batch.rejections.iter().all(|own| own.rejection.gate == Gate::AddsValue)
                    && adopted.unreadable.is_empty());
            match feedback::incurable(batch) {
                _ if gaps.is_empty() => return Ok(None),
                _ if batch.has_tests() => last_failure = None,
                Some(reason) => return Ok(Some(reason)),
                None if is_stuck => return Ok(Some("it made no progress".to_owned())),
                None => {}
            }
        }
        let problem = Some(briefing.problem).filter(|problem| !problem.is_empty());
        Ok(Some(
            problem.map_or("the limit on rounds was reached".into(), |p| format!("the answer could not be used: {p}")),
        ))
    }

    /// None at all once the target is reached.
    fn gaps(&self, candidate: &Candidate, writer: &Writer) -> Gaps {
        let standing = candidate.standing();
        match self.request.target_percent {
            Some(target) if standing.covered.coverage.percent() >= target => Gaps::default(),
            _ => Gaps::find(&writer.target, &self.job.subject.symbols, &standing, self.counsel.guidance),
        }
    }

    fn hand_over(
        &self,
        batch: &Batch,
        key: usize,
        error: &TestError,
        deadline: Instant,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        let own = error.details.frames.last().filter(|frame| frame.path != *self.trial.file);
        let cause = own.map_or(error.id.function().to_owned(), |frame| format!("{}:{}", frame.path, frame.line));
        if progress.bugs.len() >= MAX_BUGS || !progress.handed_over.insert(cause) {
            return Ok(());
        }
        let (counsel, bench, scratch) = (Some(self.counsel), self.job.bench, self.scratch);
        let reproducer = Reproducer {
            library: self.counsel.library,
            guidance: self.counsel.guidance,
            counsel,
            bench,
            scratch,
            deadline,
        };
        let failure = Failure {
            source: batch.source_of(&[key].into()),
            folder: self.trial.file.parent(),
            error: Some(error),
            module: Some(&self.job.subject.module),
        };
        progress.bugs.extend(reproducer.reproduce(&failure)?.map(|shown| (shown.note.title, shown.change)));
        Ok(())
    }

    /// Keeps the module's coverage summary, and a line of history.
    fn record(
        &self,
        candidate: &Candidate,
        gaps: &Gaps,
        proposed: usize,
        accepted: usize,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        let (coverage, subject) = (candidate.standing().covered.coverage, self.job.subject);
        progress.contribution.rounds.push(Round { proposed, accepted, percent: Some(coverage.percent()) });
        if self.request.is_dry_run {
            return Ok(());
        }
        let line = json!({
            "version": 1,
            "time": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            "file": subject.module.path,
            "author": self.counsel.assistance().author,
            "round": progress.contribution.rounds.len(),
            "proposed": proposed,
            "accepted": accepted,
            "percent": coverage.percent(),
        });
        let mut summary = line.clone();
        summary["uncovered_lines"] = json!(coverage.missing_lines);
        summary["missing_branches"] = json!(coverage.missing_branches);
        summary["mutants_survived"] = json!(gaps.survivors);
        let (library, folder) = (self.counsel.library, RepoPath::root().child("coverage"));
        let summary = library.secrets().redact(&format!("{summary:#}\n"));
        library.ports.workspace.keep(&folder.child(&format!("{}.json", subject.record_name())), &summary, false)?;
        library.ports.workspace.keep(&folder.child("history.jsonl"), &format!("{line}\n"), true).map(drop)
    }
}
