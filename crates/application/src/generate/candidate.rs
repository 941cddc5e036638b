//! A proposed file on its way through the gates, losing the tests that fail them.

use std::collections::BTreeSet;

use testcraft_domain::{
    Draft, Ending, FileChange, Gate, Idle, ImportMap, Judgement, Marker, ModuleOutcome, ModuleReport, Obstacle, Ratio,
    Rejection, TestRun, Verdict, Written,
};

use super::module::{Baseline, Job};
use crate::bench::Bench;
use crate::trial::{self, Evidence, Trial};
use crate::{Error, Ports, Proposal, Scratch, Site, gates};

/// The origin of a file whose search or trial was cut short, so that the next run goes on with it.
const UNFINISHED: &str = "-";

pub(super) struct Candidate<'a> {
    ports: &'a Ports<'a>,
    job: &'a Job<'a>,
    proposal: Box<dyn Proposal>,
    baseline: Baseline,
    marker: Marker,
    evidence: Evidence,
    withdrawn: BTreeSet<usize>,
    rejections: Vec<Rejection>,
    ran_out_of_time: bool,
    draft: Draft,
    file: FileChange,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(
        ports: &'a Ports,
        job: &'a Job,
        proposal: Box<dyn Proposal>,
        baseline: Baseline,
        was_cut_short: bool,
    ) -> Self {
        let origin = if was_cut_short { UNFINISHED.to_owned() } else { job.marker.origin.clone() };
        Self {
            ports,
            job,
            proposal,
            baseline,
            marker: Marker { origin, ..job.marker.clone() },
            evidence: Evidence::default(),
            withdrawn: BTreeSet::new(),
            rejections: Vec::new(),
            ran_out_of_time: false,
            draft: Draft::default(),
            file: FileChange::create(job.placement.path.clone(), String::new()),
        }
    }

    pub(super) fn bench(&self) -> &Bench {
        self.job.bench
    }

    pub(super) fn has_tests(&self) -> bool {
        !self.draft.tests.is_empty()
    }

    pub(super) fn file(&self) -> &FileChange {
        &self.file
    }

    pub(super) fn judgements(&self) -> impl Iterator<Item = &Judgement> {
        self.draft.tests.iter().filter_map(|test| self.evidence.judged.get(&test.key)).map(|(_, judgement)| judgement)
    }

    /// Judges each test, then the file without those that failed, until nothing more falls out.
    pub(super) fn try_out(&mut self, trial: &Trial, scratch: &dyn Scratch, map: &ImportMap) -> Result<(), Error> {
        self.assemble(trial.site)?;
        if !self.has_tests() {
            return Ok(());
        }
        self.put_in(scratch)?;
        let import = self.import_verdict(map);
        self.evidence = trial.judge(&self.draft.tests, &import, &self.baseline.covered)?;
        while self.withdraw_rejected(Gate::AddsValue, trial.site)? && self.has_tests() {
            self.put_in(scratch)?;
            self.record_all(Gate::CanonicalImport, &self.import_verdict(map));
            self.record_run(Gate::Passes, &trial.run_assembled()?);
        }
        // The copy serves the next module, whose tests must not depend on which came before.
        scratch.put(&self.file.path, self.file.before.as_deref())
    }

    pub(super) fn put_in(&self, scratch: &dyn Scratch) -> Result<(), Error> {
        scratch.put(&self.file.path, if self.has_tests() { &self.file.after } else { &self.file.before }.as_deref())
    }

    /// Records under `gate` whether each test passed in `run`.
    pub(super) fn record_run(&mut self, gate: Gate, run: &TestRun) {
        for test in &self.draft.tests {
            let verdict = match trial::result_of(run, &self.file.path, test) {
                Some(result) => gates::passes(result),
                None if run.ending == Ending::OutOfTime => Verdict::NotMeasured,
                None => Verdict::Failed(match run.failure_to_collect(&self.file.path) {
                    Some(error) => error.to_string(),
                    None => "the project's pytest settings do not collect it; set `tests_dir`".into(),
                }),
            };
            if let Some((_, judgement)) = self.evidence.judged.get_mut(&test.key) {
                judgement.record(gate, verdict);
            }
        }
    }

    pub(super) fn record_all(&mut self, gate: Gate, verdict: &Verdict) {
        self.evidence.judged.values_mut().for_each(|(_, judgement)| judgement.record(gate, verdict.clone()));
    }

    /// Takes out the tests that a gate up to `last` stands in the way of, and says whether there were any.
    pub(super) fn withdraw_rejected(&mut self, last: Gate, site: &Site) -> Result<bool, Error> {
        let before = self.withdrawn.len();
        for (key, (id, judgement)) in &self.evidence.judged {
            let Some((gate, verdict)) = judgement.obstacle(last).filter(|_| self.withdrawn.insert(*key)) else {
                continue;
            };
            let reason = match verdict {
                Verdict::Failed(reason) => reason.clone(),
                _ => "not measured in time".to_owned(),
            };
            self.ran_out_of_time |= *verdict == Verdict::NotMeasured;
            tracing::info!("rejected {id} ({gate}): {reason}");
            self.rejections.push(Rejection { test: id.to_string(), gate, reason });
        }
        if self.ran_out_of_time {
            UNFINISHED.clone_into(&mut self.marker.origin);
        }
        if self.withdrawn.len() > before {
            self.assemble(site)?;
        }
        Ok(self.withdrawn.len() > before)
    }

    pub(super) fn report(&self) -> ModuleReport {
        let mut report = self.job.report(self.outcome(), &self.baseline);
        (report.findings, report.rejections) = (self.proposal.findings(), self.rejections.clone());
        if !self.has_tests() {
            return report;
        }
        let (mut after, mut caught) = (self.baseline.covered.coverage.clone(), self.baseline.caught.clone());
        let measured = &self.evidence.measured;
        // What runs on import belongs to no one test.
        let of_tests: BTreeSet<u32> = measured.executed.values().flat_map(|e| e.lines.iter().copied()).collect();
        if let Some(whole) = measured.coverage.get(&self.job.subject.module.path) {
            let lines: Vec<u32> = whole.covered_lines.difference(&of_tests).copied().collect();
            let starts_there = |(from, _): &(i32, i32)| u32::try_from(*from).is_ok_and(|line| lines.contains(&line));
            after.cover(&lines, &whole.covered_branches.iter().copied().filter(starts_there).collect::<Vec<_>>());
        }
        for (id, _) in self.draft.tests.iter().filter_map(|test| self.evidence.judged.get(&test.key)) {
            measured.executed.get(id).map(|executed| after.cover(&executed.lines, &executed.branches));
            caught.extend(self.evidence.faults.catches.get(id).into_iter().flatten().map(|catch| catch.fault));
        }
        report.faults = (!self.baseline.has_gaps)
            .then_some(Ratio { covered: caught.len(), total: self.evidence.faults.faults.len() });
        report.after = Some(after);
        report
    }

    fn outcome(&self) -> ModuleOutcome {
        let telling = self.rejections.iter().find(|rejection| rejection.gate != Gate::AddsValue);
        let is_untested = !self.job.bench.has_tests_of(&self.job.subject.module);
        let findings = self.proposal.findings();
        if self.has_tests() {
            let (tests, notes) = (self.draft.tests.len(), self.draft.notes.clone());
            ModuleOutcome::Written(Written { file: self.file.path.clone(), tests, notes })
        } else if self.ran_out_of_time {
            ModuleOutcome::Failed(Obstacle::OutOfTime)
        } else if let Some(rejection) = telling.filter(|rejection| is_untested || rejection.gate >= Gate::Collected) {
            ModuleOutcome::Failed(Obstacle::NothingVerified(format!("{} ({})", rejection.reason, rejection.gate)))
        } else if findings.has_work_left && is_untested {
            let reason = match findings.unreached.first() {
                Some(unreached) => format!("the code {}", unreached.reason),
                None => "the engine found no call with a result that a test could check".to_owned(),
            };
            ModuleOutcome::Failed(Obstacle::NothingVerified(reason))
        } else {
            ModuleOutcome::NothingToAdd(if is_untested { Idle::NoLogic } else { Idle::NothingLeft })
        }
    }

    fn import_verdict(&self, map: &ImportMap) -> Verdict {
        match self.ports.parser.outline(self.file.after.as_deref().unwrap_or_default().as_bytes()) {
            Ok(outline) => gates::canonical_import(&outline, &self.job.subject.module, map),
            Err(obstacle) => Verdict::Failed(obstacle.to_string()),
        }
    }

    fn assemble(&mut self, site: &Site) -> Result<(), Error> {
        self.draft = self.proposal.draft(&self.withdrawn);
        if self.has_tests() {
            let (parser, placement) = (self.ports.parser, &self.job.placement);
            let merged = placement.kept_source().map(|kept| parser.merge(kept, &self.draft.source));
            let body =
                self.ports.runner.format(site, &placement.path, merged.as_ref().unwrap_or(&self.draft.source))?;
            self.file = placement.change(parser, &self.marker, &body);
        }
        Ok(())
    }
}
