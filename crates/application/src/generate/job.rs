//! One source file's share of a run: what is covered, what is proposed, and what survives the gates.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Change, Event, FileChange, Gate, Module, ModuleError, ModuleOutcome, ModuleReport, Proposal, RepoPath, SkipReason,
    Stage, Written,
};

use super::schedule::Schedule;
use super::{GenerateRun, GeneratedModule};
use crate::llm::LlmSession;
use crate::pipeline::baseline::Baseline;
use crate::pipeline::batch::Batch;
use crate::pipeline::candidate::{Candidate, TestFormat};
use crate::pipeline::placement::Placement;
use crate::pipeline::suite::{NewFile, Skeleton};
use crate::pipeline::trial::Trial;
use crate::pipeline::validator::Oracle;
use crate::{CodeRequest, Error, Limit, ProjectCopy, ProposeError, TestEnvironment};

/// The share of the budget for finding out which mutants the existing tests kill.
const MEASURING_SHARE: f64 = 0.25;
/// The share of the budget for varying the inputs that a model offers.
const SECOND_SEARCH_SHARE: f64 = 0.25;
/// The least extra time for tests that tokens were spent on, since one of them may hang in each run.
const MIN_GRACE: Duration = Duration::from_secs(45);

/// A source file, and the file that its tests go to.
pub struct Job<'a> {
    pub module: Module,
    pub environment: &'a TestEnvironment<'a>,
    pub placement: Placement,
    /// See [`super::SelectedFile::group`].
    pub group: RepoPath,
    pub subject: Box<dyn Subject + 'a>,
}

/// The generators of one language, for one source file.
pub trait Subject: TestFormat {
    fn source(&self) -> &str;

    /// The engine's tests. Without the engine there are none, but a file that no test could load is still refused.
    fn search(&self, work: &mut Work, search: &Search) -> Result<Option<Box<dyn Proposal>>, ProposeError>;

    /// Makes a proposal of test code that somebody else wrote for the candidate's file.
    fn adopt(&self, work: &Work, code: &str) -> Box<dyn Proposal>;

    /// Asks a model or an agent for tests until the deadline, and passes each reply to [`Work::try_authored`].
    fn consult(&self, work: &mut Work, llm: &LlmSession, deadline: Instant) -> Result<(), Error>;

    /// Called after the last generator. It may add a skeleton, and findings or notes for the report.
    fn conclude(&self, work: &mut Work) -> Result<(), Error>;
}

/// The engine's share of a job.
pub struct Search<'a> {
    pub limit: Limit,
    /// The limit instead, if the module turns out to be part of an application that took this long to start.
    pub for_application: &'a (dyn Fn(Duration) -> Limit + Sync),
    /// How many cores it may keep busy.
    pub cores: usize,
    /// Calls to start from, as source.
    pub examples: &'a [String],
}

/// A failing test that shows a suspected bug.
pub struct Bug {
    pub title: String,
    pub change: Change,
}

/// A job under way.
pub struct Work<'a> {
    pub run: &'a GenerateRun<'a>,
    pub job: &'a Job<'a>,
    pub copy: ProjectCopy,
    /// The files that earlier jobs of the group have put into the copy.
    pub written: Vec<FileChange>,
    pub candidate: Candidate<'a>,
    /// The other files that its tests need.
    pub(super) bootstrap: Vec<FileChange>,
    /// Generators fill in its findings and their contribution. The rest follows from the candidate.
    pub report: ModuleReport,
    /// What a reader of the new file should know.
    pub notes: Vec<String>,
    pub skeleton: Option<Skeleton>,
    /// Why a person will have to write the tests, if the language knows.
    pub needs_writing: Option<String>,
    pub bugs: Vec<Bug>,
    cores: usize,
    /// What a trial may take beyond its deadline.
    grace: Duration,
    /// The outcome, if it was known before any test was tried.
    settled: Option<ModuleOutcome>,
}

impl<'a> Job<'a> {
    pub(super) fn work(
        &'a self,
        run: &'a GenerateRun<'a>,
        copy: &ProjectCopy,
        written: &[FileChange],
        cores: usize,
    ) -> Result<Work<'a>, Error> {
        let mut work = Work {
            run,
            job: self,
            copy: copy.clone(),
            written: written.to_vec(),
            candidate: Candidate::new(run.project, &*self.subject, &self.module.path, self.placement.clone()),
            bootstrap: Vec::from_iter(self.environment.bootstrap.clone()),
            report: ModuleReport::new(&self.module, ModuleOutcome::NothingToAdd(SkipReason::NothingLeft)),
            notes: Vec::new(),
            skeleton: None,
            needs_writing: None,
            bugs: Vec::new(),
            cores,
            grace: Duration::ZERO,
            settled: None,
        };
        match work.generate() {
            Ok(idle) => work.settled = idle.map(ModuleOutcome::NothingToAdd),
            Err(ProposeError::ModuleError(error)) => work.settled = Some(ModuleOutcome::Failed(error)),
            Err(ProposeError::Fatal(error)) => return Err(error),
        }
        Ok(work)
    }
}

impl Work<'_> {
    pub fn announce(&self, stage: Stage) {
        self.run.project.ports.events.emit(Event::Module { import: self.job.module.import.clone(), stage });
    }

    /// Judges tests that are not the engine's. Tokens are spent on them already, so they may run past `deadline`.
    pub fn try_authored(&mut self, proposal: Box<dyn Proposal>, deadline: Instant) -> Result<(), Error> {
        self.try_in_place_of(&BTreeSet::new(), proposal, deadline)
    }

    /// As `try_authored`, for tests that are to replace these functions of this run.
    pub fn try_in_place_of(
        &mut self,
        replaced: &BTreeSet<String>,
        proposal: Box<dyn Proposal>,
        deadline: Instant,
    ) -> Result<(), Error> {
        self.announce(Stage::Verifying);
        self.try_out(replaced, Batch::new(proposal, true), deadline.max(Instant::now()) + self.grace.max(MIN_GRACE))
    }

    /// Has the engine search once more, starting from a model's calls. Says whether that gave a test.
    pub fn search_from(&mut self, examples: &[String], deadline: Instant) -> Result<bool, Error> {
        let request = self.run.request;
        let end = || (Instant::now() + request.budget.mul_f64(SECOND_SEARCH_SHARE)).min(deadline);
        let limit = || request.executions.map_or(Limit::Until(end()), Limit::Executions);
        self.announce(Stage::Exploring);
        let search = Search { limit: limit(), for_application: &|_| limit(), cores: self.cores, examples };
        let proposal = match self.job.subject.search(self, &search) {
            Ok(Some(proposal)) => proposal,
            Ok(None) | Err(ProposeError::ModuleError(_)) => return Ok(false),
            Err(ProposeError::Fatal(error)) => return Err(error),
        };
        self.announce(Stage::Verifying);
        self.try_out(&BTreeSet::new(), Batch::new(proposal, false), Instant::now() + self.grace.max(MIN_GRACE))?;
        Ok(self.candidate.batches.last().is_some_and(Batch::has_tests))
    }

    fn try_out(&mut self, replaced: &BTreeSet<String>, batch: Batch, deadline: Instant) -> Result<(), Error> {
        let Job { environment, placement, module, .. } = self.job;
        let trial = Trial { cores: self.cores, ..Trial::new(environment, &self.copy, &placement.path, deadline) };
        self.candidate.try_in_place_of(replaced, batch, &trial, Oracle::Mutants(&module.path))
    }

    /// Runs each generator in turn. Gives the reason if none was needed.
    fn generate(&mut self) -> Result<Option<SkipReason>, ProposeError> {
        let GenerateRun { request, llm, proposer, .. } = *self.run;
        let Job { module, environment, placement, subject, .. } = self.job;
        let usual = Schedule::new(self.run, environment.start_time);
        environment.error.clone().map_or(Ok(()), Err)?;
        let existing = environment.runner.existing_coverage(&self.copy, &environment.baseline, &module.path)?;
        self.report.before = Some(existing.coverage.clone());
        if request.target_percent.is_some_and(|target| existing.coverage.percent() >= target) {
            return Ok(Some(SkipReason::AtTarget));
        } else if usual.is_too_short() {
            return Err(ModuleError::NotStarted.into());
        }
        self.announce(Stage::Measuring);
        let limit = usual.budget().mul_f64(MEASURING_SHARE);
        self.candidate.baseline = Baseline::measure(environment, &self.copy, &module.path, existing, limit)?;
        self.announce(Stage::Exploring);
        let adapted = OnceLock::new();
        let limit_of =
            |schedule: &Schedule| request.executions.map_or(Limit::Until(schedule.search_end()), Limit::Executions);
        let for_application = |start| limit_of(adapted.get_or_init(|| usual.for_application(start)));
        let found = subject.search(
            self,
            &Search { limit: limit_of(&usual), for_application: &for_application, cores: self.cores, examples: &[] },
        );
        let schedule = adapted.get().unwrap_or(&usual);
        (self.candidate.was_cut_short, self.grace) = (schedule.is_cut_short(), schedule.grace());
        if let Some(proposal) = found? {
            self.announce(Stage::Verifying);
            self.report.findings = proposal.findings();
            self.try_out(&BTreeSet::new(), Batch::new(proposal, false), schedule.verification_end())?;
        }
        if let Some(proposer) = proposer {
            let coverage = &self.candidate.coverage_so_far().covered.coverage;
            let request = CodeRequest { module, source: subject.source(), test_file: &placement.path, coverage };
            self.try_authored(subject.adopt(self, &proposer.propose(&request)?), Instant::now())?;
        }
        if let Some(llm) = llm {
            subject.consult(self, llm, schedule.end_after(request.budget))?;
            self.candidate.assemble(&self.copy)?;
        }
        subject.conclude(self)?;
        Ok(None)
    }

    /// The result, once the whole suite has run.
    pub(super) fn finish(self) -> Result<GeneratedModule, Error> {
        let (so_far, outcome) =
            (self.candidate.coverage_so_far(), self.settled.clone().unwrap_or_else(|| self.outcome()));
        let file = self.candidate.change().cloned();
        tracing::debug!("killed mutants of {}: {:?}", self.job.module.path, Vec::from_iter(&so_far.killed));
        if let Some(Skeleton { file, problem: Some(problem) }) = &self.skeleton {
            tracing::warn!("{} is not written: {}", file.path, self.run.project.secrets.redact(problem));
        }
        let skeleton = self.skeleton.and_then(|skeleton| skeleton.change().cloned());
        Ok(GeneratedModule {
            report: ModuleReport {
                outcome,
                after: file.as_ref().map(|_| so_far.covered.coverage.clone()),
                mutants: so_far.mutants_killed(),
                rejections: self.candidate.rejections().cloned().collect(),
                skeleton: self.report.skeleton.filter(|_| skeleton.is_some()),
                ..self.report
            },
            verified: file.map(|file| self.candidate.gate_report().map(|report| (file, report))).transpose()?,
            bootstrap: self.bootstrap,
            unverified: Vec::from_iter(skeleton),
            bugs: self.bugs,
        })
    }

    fn outcome(&self) -> ModuleOutcome {
        let (candidate, findings) = (&self.candidate, &self.report.findings);
        let is_untested = !candidate.baseline.is_measured;
        let has_gaps = is_untested || !candidate.baseline.covered.coverage.is_complete();
        let rejection = candidate.rejections().find(|rejection| rejection.gate != Gate::AddsValue);
        let rejection = rejection.filter(|rejection| has_gaps || rejection.gate >= Gate::Collected);
        let ending = self.report.contribution.as_ref().and_then(|contribution| contribution.ending.clone());
        let nothing_verified = |reason| match self.needs_writing {
            Some(_) => ModuleOutcome::Failed(ModuleError::NeedsWriting(reason)),
            None => ModuleOutcome::Failed(ModuleError::NothingVerified(reason)),
        };
        if candidate.has_tests() {
            let drafts = candidate.batches.iter().map(|batch| &batch.draft);
            let notes = drafts.clone().flat_map(|draft| draft.notes.clone()).chain(self.notes.clone()).collect();
            let tests = drafts.map(|draft| draft.tests.len()).sum();
            ModuleOutcome::Written(Written { file: candidate.placement.path.clone(), tests, notes })
        } else if let Some(error) = &candidate.error {
            ModuleOutcome::Failed(error.clone())
        } else if candidate.ran_out_of_time() {
            ModuleOutcome::Failed(ModuleError::OutOfTime)
        } else if let Some(rejection) = rejection {
            nothing_verified(format!("{} ({})", rejection.reason, rejection.gate))
        } else if let Some(reason) = self.needs_writing.clone().filter(|_| is_untested) {
            nothing_verified(reason)
        } else if is_untested && (findings.has_work_left || ending.is_some()) {
            let unreached = findings.unreached.first().map(|unreached| format!("the code {}", unreached.reason));
            let no_call = "the engine found no call with a result that a test could check";
            nothing_verified(ending.or(unreached).unwrap_or(no_call.to_owned()))
        } else {
            ModuleOutcome::NothingToAdd(match candidate.baseline.mutants_killed() {
                _ if is_untested => SkipReason::NoLogic,
                Some(_) => SkipReason::NothingLeft,
                None => SkipReason::NotMeasured,
            })
        }
    }
}
