//! A module's test file on its way through the gates, gaining each proposal's tests and losing those that fail.

use std::collections::BTreeSet;

use testcraft_domain::{
    Contribution, ErrorKind, FileChange, Findings, Gate, GateReport, Idle, Marker, Module, ModuleError, ModuleOutcome,
    ModuleReport, Rejection, TestRun, Verdict, Written,
};

use super::batch::Batch;
use super::module::Job;
use crate::adoption::tests_that_need;
use crate::baseline::Baseline;
use crate::bench::TestEnvironment;
use crate::context::SourceCache;
use crate::trial::Trial;
use crate::{Error, PytestInvocation, Scratch, gates, proof};

/// The origin of a file whose search or trial was cut short, so that the next run goes on with it.
const UNFINISHED: &str = "-";

pub(super) struct Candidate<'a> {
    library: &'a SourceCache<'a>,
    job: &'a Job<'a>,
    baseline: Baseline,
    pub(super) batches: Vec<Batch>,
    pub(super) contribution: Option<Contribution>,
    /// What kept a model or an agent from adding more.
    pub(super) hindrance: Option<ModuleError>,
    was_cut_short: bool,
    file: FileChange,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(library: &'a SourceCache, job: &'a Job, baseline: Baseline, was_cut_short: bool) -> Self {
        let file = job.placement.unchanged();
        Self { library, job, baseline, batches: Vec::new(), contribution: None, hindrance: None, was_cut_short, file }
    }

    pub(super) fn bench(&self) -> &TestEnvironment {
        self.job.bench
    }

    pub(super) fn module(&self) -> &'a Module {
        &self.job.subject.module
    }

    /// Gives up all of its new tests.
    pub(super) fn abandon(&mut self, obstacle: ModuleError) {
        (self.batches, self.hindrance) = (Vec::new(), Some(obstacle));
    }

    pub(super) fn has_tests(&self) -> bool {
        self.batches.iter().any(Batch::has_tests)
    }

    pub(super) fn file(&self) -> &FileChange {
        &self.file
    }

    /// The tests that the file holds by now; empty if it holds none.
    pub(super) fn source(&self) -> &str {
        self.file.after.as_deref().filter(|_| self.has_tests()).or(self.job.placement.kept_source()).unwrap_or_default()
    }

    pub(super) fn proof(&self) -> Result<GateReport, Error> {
        let (branches, mutants) = self.standing().gains_since(&self.baseline);
        let of_batch = |batch: &Batch| {
            proof::by_function(batch.judged().map(|(id, own)| (id, own)), |ids| {
                Some(self.baseline.merit_of(&batch.evidence, ids, &self.module().path))
            })
        };
        let subject = Some(self.library.ports.judged_source(&self.job.subject.module.path)?);
        let tests = self.batches.iter().flat_map(of_batch).collect();
        Ok(GateReport { file: self.file.path.clone(), subject, branches, mutants, tests })
    }

    /// What the existing tests and the accepted ones do together.
    pub(super) fn standing(&self) -> Baseline {
        let mut standing = self.baseline.clone();
        for batch in &self.batches {
            standing.credit(&batch.evidence, batch.judged().map(|(id, _)| id), &self.job.subject.module.path);
        }
        standing
    }

    /// Judges each of the batch's tests, then the file without those that failed, until nothing more falls out.
    pub(super) fn try_out(&mut self, batch: Batch, trial: &Trial, scratch: &dyn Scratch) -> Result<(), Error> {
        let (covered, is_authored, earlier) = (self.standing().covered, batch.is_authored, self.source().to_owned());
        let undivided = batch.draft.tests.iter().filter(|test| test.row.is_none()).map(|test| test.function.clone());
        let trial = &Trial { undivided: &undivided.collect::<Vec<_>>(), explains: is_authored, ..*trial };
        self.batches.push(batch);
        self.assemble(trial.site)?;
        self.refuse_secrets(trial.site, is_authored)?;
        while let Some(batch) = self.batches.last().filter(|batch| batch.has_tests()) {
            scratch.put(&self.file.path, self.file.after.as_deref())?;
            let evidence = trial.judge(&batch.draft.tests, &self.import_verdict(), &covered)?;
            self.newest(|batch| batch.evidence = evidence);
            if !is_authored || !self.refuse_what_breaks_the_file(trial.site)? {
                break;
            }
        }
        if let Some(harm) = self.harm_done_to(&earlier).filter(|_| is_authored) {
            self.newest(|batch| batch.record_all(Gate::Contained, &Verdict::Failed(harm)));
        }
        while self.withdraw_rejected(Gate::AddsValue, trial.site)? && self.batches.last().is_some_and(Batch::has_tests)
        {
            scratch.put(&self.file.path, self.file.after.as_deref())?;
            self.record_all(Gate::CanonicalImport, &self.import_verdict());
            self.record_run(Gate::Passes, &trial.run_assembled()?);
        }
        // The copy serves the next module, whose tests must not depend on which came before.
        scratch.put(&self.file.path, self.file.before.as_deref())
    }

    pub(super) fn record_run(&mut self, gate: Gate, run: &TestRun) {
        self.batches.iter_mut().for_each(|batch| batch.record_run(gate, &self.file.path, run));
    }

    pub(super) fn record_all(&mut self, gate: Gate, verdict: &Verdict) {
        self.batches.iter_mut().for_each(|batch| batch.record_all(gate, verdict));
    }

    /// Takes out the tests that a gate up to `last` stands in the way of, and says whether there were any.
    pub(super) fn withdraw_rejected(&mut self, last: Gate, site: &PytestInvocation) -> Result<bool, Error> {
        self.withdrawing(site, |batch| batch.withdraw_rejected(last))
    }

    /// Writes the file anew from the tests that are left.
    pub(super) fn assemble(&mut self, site: &PytestInvocation) -> Result<(), Error> {
        let (ports, job) = (self.library.ports, self.job);
        let mut drafts = self.batches.iter().filter(|batch| batch.has_tests()).peekable();
        let Some(first) = drafts.peek() else { return Ok(()) };
        let header = first.is_authored.then(|| format!("\"\"\"Tests for {}.\"\"\"\n", job.subject.module.import));
        let start = job.placement.kept_source().map(str::to_owned).or(header);
        let join = |file: Option<String>, batch: &Batch| {
            let merged = file.map_or(batch.draft.source.clone(), |file| ports.parser.merge(&file, &batch.draft.source));
            Some(if batch.is_authored { ports.parser.arrange_imports(&merged, &site.packages, None) } else { merged })
        };
        let mut body = ports.runner.format(site, &job.placement.path, &drafts.fold(start, join).unwrap_or_default())?;
        if job.imports.target_first {
            body = ports.parser.arrange_imports(&body, &site.packages, Some(&job.subject.module.import));
        }
        let is_unfinished = self.was_cut_short || self.hindrance.is_some() || self.ran_out_of_time();
        let origin = if is_unfinished { UNFINISHED } else { &job.marker.origin }.to_owned();
        self.file = job.placement.change(ports.parser, &Marker { origin, ..job.marker.clone() }, &body);
        Ok(())
    }

    pub(super) fn report(&self) -> ModuleReport {
        let standing = self.standing();
        tracing::debug!("killed mutants of {}: {:?}", self.module().path, Vec::from_iter(&standing.killed));
        ModuleReport {
            findings: self.findings(),
            rejections: self.rejections().cloned().collect(),
            contribution: self.contribution.clone(),
            after: self.has_tests().then(|| standing.covered.coverage.clone()),
            ..self.job.report(self.outcome(), &standing)
        }
    }

    fn findings(&self) -> Findings {
        self.batches.first().map(|batch| batch.proposal.findings()).unwrap_or_default()
    }

    fn rejections(&self) -> impl Iterator<Item = &Rejection> {
        self.batches.iter().flat_map(|batch| &batch.rejections).map(|rejected| &rejected.rejection)
    }

    fn ran_out_of_time(&self) -> bool {
        self.batches.iter().flat_map(|batch| &batch.rejections).any(|rejected| !rejected.was_measured)
    }

    fn outcome(&self) -> ModuleOutcome {
        let telling = self.rejections().find(|rejection| rejection.gate != Gate::AddsValue);
        let is_untested = !self.job.bench.has_tests_of(&self.job.subject.module);
        let has_gaps = is_untested || !self.baseline.covered.coverage.is_complete();
        let (findings, asked) = (self.findings(), self.contribution.as_ref().and_then(|asked| asked.ending.clone()));
        if self.has_tests() {
            let drafts = self.batches.iter().map(|batch| &batch.draft);
            let bench = self.job.bench;
            let narrowing =
                bench.narrows_collection.then(|| format!("bare pytest now looks only in {}", bench.test_folder));
            let notes = drafts.clone().flat_map(|draft| draft.notes.clone()).chain(narrowing).collect();
            let tests = drafts.map(|draft| draft.tests.len()).sum();
            ModuleOutcome::Written(Written { file: self.file.path.clone(), tests, notes })
        } else if let Some(obstacle) = &self.hindrance {
            ModuleOutcome::Failed(obstacle.clone())
        } else if self.ran_out_of_time() {
            ModuleOutcome::Failed(ModuleError::OutOfTime)
        } else if let Some(rejection) = telling.filter(|rejection| has_gaps || rejection.gate >= Gate::Collected) {
            ModuleOutcome::Failed(ModuleError::NothingVerified(format!("{} ({})", rejection.reason, rejection.gate)))
        } else if is_untested && (findings.has_work_left || asked.is_some()) {
            let unreached = findings.unreached.first().map(|unreached| format!("the code {}", unreached.reason));
            let no_call = "the engine found no call with a result that a test could check";
            ModuleOutcome::Failed(ModuleError::NothingVerified(asked.or(unreached).unwrap_or(no_call.to_owned())))
        } else {
            ModuleOutcome::NothingToAdd(match self.baseline.mutants_killed() {
                _ if is_untested => Idle::NoLogic,
                Some(_) => Idle::NothingLeft,
                None => Idle::NotMeasured,
            })
        }
    }

    fn import_verdict(&self) -> Verdict {
        match self.library.ports.parser.outline(self.source().as_bytes()) {
            Ok(file) => {
                gates::canonical_import(&file, &self.job.subject.module, &self.library.survey.map, self.job.imports)
            }
            Err(obstacle) => Verdict::Failed(obstacle.to_string()),
        }
    }

    fn newest(&mut self, change: impl FnOnce(&mut Batch)) {
        self.batches.last_mut().map(change);
    }

    fn withdrawing(
        &mut self,
        site: &PytestInvocation,
        mut withdraw: impl FnMut(&mut Batch) -> usize,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for batch in &mut self.batches {
            let count = withdraw(batch);
            for Rejection { test, gate, reason } in
                batch.rejections.iter_mut().rev().take(count).rev().map(|r| &mut r.rejection)
            {
                (*test, *reason) = (self.library.secrets().redact(test), self.library.secrets().redact(reason));
                tracing::info!("rejected {test} ({gate}): {reason}");
            }
            has_changed |= count > 0;
        }
        has_changed.then(|| self.assemble(site)).transpose().map(|_| has_changed)
    }

    /// Refuses those of the newest tests that are named.
    fn refuse(
        &mut self,
        tests: &BTreeSet<String>,
        gate: Gate,
        reason: &str,
        site: &PytestInvocation,
    ) -> Result<bool, Error> {
        let (file, mut to_go) = (self.file.path.clone(), self.batches.len());
        self.withdrawing(site, |batch| {
            to_go -= 1;
            if to_go == 0 { batch.refuse(tests, &file, gate, reason) } else { 0 }
        })
    }

    /// The engine keeps a module's own secrets out by itself, and may well pass `password="secret"`.
    fn refuse_secrets(&mut self, site: &PytestInvocation, is_authored: bool) -> Result<(), Error> {
        let secrets = if is_authored { self.library.secrets() } else { self.library.private_values().clone() };
        let facts = self.library.ports.parser.facts(self.source());
        let telling = (1..).zip(self.source().lines()).filter(|(_, line)| secrets.is_in(line));
        let tests = telling.flat_map(|(line, _)| tests_that_need(&facts, line, None)).collect();
        self.refuse(&tests, Gate::Contained, "it spells out a secret", site).map(drop)
    }

    /// A bad import or a line that is not Python fails the whole file, but should cost only the tests that need it.
    fn refuse_what_breaks_the_file(&mut self, site: &PytestInvocation) -> Result<bool, Error> {
        let Some(run) = self.batches.last().map(|batch| &batch.evidence.measured) else { return Ok(false) };
        let frame =
            run.errors.iter().flat_map(|error| &error.details.frames).find(|frame| frame.path == self.file.path);
        let Some((error, frame)) = run.uncollected.get(&self.file.path).zip(frame) else { return Ok(false) };
        let name = error.message.strip_prefix("cannot import name '").and_then(|rest| rest.split('\'').next());
        let tests = tests_that_need(&self.library.ports.parser.facts(self.source()), frame.line, name);
        let gate = if error.kind == ErrorKind::Syntax { Gate::Compiles } else { Gate::Passes };
        self.refuse(&tests, gate, &error.to_string(), site)
    }

    /// What the newest tests' file did besides passing them: a test that nobody judged, or one of `earlier` lost.
    fn harm_done_to(&self, earlier: &str) -> Option<String> {
        let (batch, earlier) = (self.batches.last()?, self.library.ports.parser.facts(earlier));
        let accepted: Vec<&str> = self.batches.iter().flat_map(Batch::judged).map(|(id, _)| id.function()).collect();
        let run = &batch.evidence.measured;
        let mut others =
            run.tests.iter().filter(|test| batch.draft.tests.iter().all(|own| own.function != test.id.function()));
        others.find_map(|test| match test.id.function() {
            name if earlier.symbol(&name.replace("::", ".")).is_none() => {
                Some(format!("its file also holds {name}, which cannot be judged by itself"))
            }
            name => (accepted.contains(&name) && !test.is_clean()).then(|| format!("its file makes {name} fail")),
        })
    }
}
