//! One application's recorded tests as the pipeline sees them: a proposal, a file format, and an oracle.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_api::{Api, Entry, Harness, Purpose, Test};
use testcraft_application::generate::GeneratedModule;
use testcraft_application::pipeline::batch::Batch;
use testcraft_application::pipeline::candidate::{Candidate, TestFormat};
use testcraft_application::pipeline::evidence::Evidence;
use testcraft_application::pipeline::marker;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::{Placement, Placer};
use testcraft_application::pipeline::suite::NewFile;
use testcraft_application::pipeline::trial::Trial;
use testcraft_application::pipeline::validator::{Oracle, WrongResponses};
use testcraft_application::{Error, Project, ProjectCopy, TestEnvironment};
use testcraft_domain::{
    Draft, DraftTest, Gate, GateReport, Marker, MarkerKind, ModuleError, ModuleOutcome, ModuleReport, Proposal,
    Rejection, RepoPath, Round, SkipReason, TestId, TestRun, Written, digest,
};

use super::client::{GoJsClient, time_for};
use super::discovery::Service;
use super::probing::Recorded;
use super::unrendered;

/// Judging takes at most about this many runs of the file.
const RUNS_TO_JUDGE: u32 = 6;
/// The least time for one run against the mutants of one source file.
const MIN_MUTANT_TIME: Duration = Duration::from_secs(60);

/// The new tests of one application, and the file that they go to.
pub(super) struct ApiTests<'a> {
    pub(super) service: &'a Service,
    client: &'a GoJsClient<'a>,
    placement: Placement,
    proposal: ApiProposal,
    /// The tests that an earlier file has already.
    known: Vec<Test>,
    /// What was found before any test was judged.
    report: ModuleReport,
    /// How many requests a model or an agent proposed.
    proposed: usize,
    sources: Vec<RepoPath>,
    budget: Duration,
}

/// A test's key is its index in `tests`.
#[derive(Clone)]
struct ApiProposal {
    api: Api,
    harness: Harness,
    /// What the file holds before the new tests.
    start: String,
    tests: Vec<Test>,
}

impl ApiProposal {
    fn with_keys(&self, keys: impl Iterator<Item = usize>) -> Vec<Test> {
        keys.map(|key| self.tests[key].clone()).collect()
    }
}

impl Proposal for ApiProposal {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let keys = || (0..self.tests.len()).filter(|key| !without.contains(key));
        let mut tests: Vec<DraftTest> = Vec::new();
        for key in keys() {
            let name = self.harness.name_of(&self.api, &self.tests[key]);
            // Go's tests are the rows of one function for each operation.
            tests.push(match name.split_once('/').filter(|_| matches!(self.harness.entry, Entry::Go(_))) {
                Some((function, _)) => {
                    let row = tests.iter().filter(|test| test.function == function).count();
                    DraftTest { key, function: function.to_owned(), row: Some(row) }
                }
                None => DraftTest { key, function: name, row: None },
            });
        }
        let source = self.start.clone() + &self.harness.tests(&self.api, &self.with_keys(keys()), Purpose::Tests);
        Draft { source, tests, notes: Vec::new() }
    }
}

impl<'a> ApiTests<'a> {
    /// Reuses an earlier file that nobody has edited and that starts as a new one would, and else takes `fresh`.
    pub(super) fn place(
        client: &'a GoJsClient<'a>,
        service: &'a Service,
        entry: &Entry,
        placer: &Placer,
        fresh: &RepoPath,
        Recorded { api, selected, advice }: Recorded,
        budget: Duration,
    ) -> Result<Self, Error> {
        let earlier = Vec::from_iter(placer.marked().iter().filter(|file| service.owns(file)));
        // A marker's origin is the service's, a dot, and a digest of what the file has before its tests.
        let place = |path: &RepoPath, existing: Option<&MarkedFile>| -> Result<(Placement, Harness), Error> {
            let harness = client.harness(service, entry, path, existing.map(|file| file.body.as_str()))?;
            let preamble = harness.preamble(Purpose::Tests).map_err(unrendered)?;
            let origin = format!("{}.{}", service.origin, digest(&[preamble.as_bytes()]));
            let module = marker::application_name(&service.place.path);
            let marker = Marker { kind: MarkerKind::Tests, module, origin, syntax: String::new() };
            Ok((Placement { path: path.clone(), marker, existing: existing.cloned() }, harness))
        };
        let (mut placement, mut harness) = place(fresh, None)?;
        for file in earlier.iter().rev().filter(|file| !file.is_edited) {
            let again = place(&file.path, Some(file))?;
            if again.0.marker.origin.split('.').nth(1) == file.marker.origin.split('.').nth(1) {
                (placement, harness) = again;
            }
        }
        let is_new = |test: &Test| !earlier.iter().any(|file| harness.is_in(&file.body, &api, test));
        let (tests, known) = selected.tests.into_iter().partition(is_new);
        let rejection = |(test, gate, reason): (Test, _, String)| {
            let test = format!("{}::{}", placement.path, harness.name_of(&api, &test));
            let reason = service.secrets.redact(&reason);
            tracing::info!("rejected {test} ({gate}): {reason}");
            Rejection { test, gate, reason }
        };
        let (proposed, contribution) = advice.unzip();
        let report = ModuleReport {
            findings: selected.findings,
            rejections: selected.omitted.into_iter().map(rejection).collect(),
            contribution,
            ..ModuleReport::new(&service.module, ModuleOutcome::NothingToAdd(SkipReason::NothingLeft))
        };
        let start = match &harness.kept {
            Some(kept) => kept.trim().replace("\r\n", "\n") + "\n",
            None => harness.preamble(Purpose::Tests).map_err(unrendered)?,
        };
        let mut sources = Vec::from_iter(service.sources.iter().map(|(path, _)| path.clone()));
        sources.sort_by_key(|path| *path != service.place.path);
        let (proposal, proposed) = (ApiProposal { api, harness, start, tests }, proposed.unwrap_or(0));
        Ok(Self { service, client, placement, proposal, known, report, proposed, sources, budget })
    }

    /// Judges the tests by every gate up to `AddsValue`.
    pub(super) fn try_out(&'a self, project: Project<'a>) -> Result<Candidate<'a>, Error> {
        let mut candidate = Candidate::new(project, self, &self.service.place.path, self.placement.clone());
        let deadline = Instant::now() + time_for(self.proposal.tests.len()) * RUNS_TO_JUDGE;
        let trial = Trial::new(&self.client.environment, &self.client.copy, &self.placement.path, deadline);
        candidate.try_out(Batch::new(Box::new(self.proposal.clone()), false), &trial, Oracle::Responses(self))?;
        Ok(candidate)
    }

    pub(super) fn result(&self, candidate: &Candidate) -> Result<GeneratedModule, Error> {
        let keys = candidate.batches.iter().flat_map(|batch| &batch.draft.tests).map(|test| test.key);
        let (accepted, mut report) = (self.proposal.with_keys(keys), self.report.clone());
        report.rejections.extend(candidate.rejections().cloned());
        if let Some(contribution) = &mut report.contribution {
            let accepted = accepted.iter().filter(|test| test.case.is_authored()).count();
            contribution.rounds.push(Round { proposed: self.proposed, accepted, percent: None });
        }
        let Some(file) = candidate.change().cloned() else {
            let is_redundant = |rejection: &Rejection| rejection.gate == Gate::AddsValue;
            report.outcome = match report.rejections.last() {
                _ if !self.known.is_empty() => ModuleOutcome::NothingToAdd(SkipReason::NothingLeft),
                _ if candidate.rejections().any(is_redundant) => ModuleOutcome::NothingToAdd(SkipReason::HasTests),
                last => ModuleOutcome::Failed(nothing_verified(last)),
            };
            return Ok(report.into());
        };
        // A test that only repeats one of the user's has reached its operation too.
        let rejected = candidate.batches.iter().flat_map(|batch| &batch.rejections);
        let repeats = rejected.filter(|test| test.rejection.gate == Gate::AddsValue);
        let (api, repeats) = (&self.proposal.api, self.proposal.with_keys(repeats.map(|test| test.key)));
        let reached = accepted.iter().chain(&self.known).chain(&repeats).filter(|test| test.is_accepted());
        let reached = BTreeSet::from_iter(reached.map(Test::operation)).len();
        let note = format!("{reached} of {} operations reached, from {}", api.operation_count(), self.service.source());
        report.outcome =
            ModuleOutcome::Written(Written { file: file.path.clone(), tests: accepted.len(), notes: vec![note] });
        // The figures of any one of an application's files would mislead.
        let mut verdicts = GateReport { branches: None, mutants: None, ..candidate.gate_report()? };
        verdicts.tests.iter_mut().for_each(|test| test.gain = None);
        let bootstrap = Vec::from_iter(self.client.environment.bootstrap.clone());
        Ok(GeneratedModule { verified: Some((file, verdicts)), bootstrap, ..report.into() })
    }
}

fn nothing_verified(last: Option<&Rejection>) -> ModuleError {
    let reason = match last {
        Some(rejection) => format!("no test of it could be verified ({rejection})"),
        None => "none of its responses can be recorded as correct".into(),
    };
    ModuleError::Api { reason, hint: "-v shows each rejection; a model or an agent may find requests that it accepts" }
}

impl TestFormat for ApiTests<'_> {
    fn assemble(&self, copy: &ProjectCopy, _: Option<&str>, batches: &[&Batch]) -> Result<String, Error> {
        let source = batches.last().map_or("", |batch| &batch.draft.source);
        self.client.environment.runner.format(copy, &self.placement.path, source)
    }

    /// The tests are in the application's package, or import it by a relative path.
    fn import_problem(&self, _: &str) -> Option<String> {
        None
    }

    /// The tests share all that they need, so a line outside of them counts against all.
    fn tests_that_need(&self, _: &str, _: u32) -> BTreeSet<String> {
        self.proposal.draft(&BTreeSet::new()).tests.into_iter().map(|test| test.function).collect()
    }

    fn tests_that_break(&self, _: &str, _: &TestRun) -> BTreeSet<String> {
        BTreeSet::new()
    }

    fn engine_avoids_secrets(&self) -> bool {
        true
    }
}

impl WrongResponses for ApiTests<'_> {
    fn sources(&self) -> &[RepoPath] {
        &self.sources
    }

    fn distorted(&self, tests: &[DraftTest]) -> Result<String, Error> {
        let ApiProposal { api, harness, .. } = &self.proposal;
        let tests = self.proposal.with_keys(tests.iter().map(|test| test.key));
        harness.file(api, &tests, Purpose::Distorted).map_err(unrendered)
    }

    /// A test adds value if it runs code that the user's own tests do not. So does one that the framework answers by
    /// itself, such as a request without a required field: no line or mutant could show whether it is new.
    fn adding_value(&self, evidence: &Evidence) -> Result<BTreeSet<usize>, Error> {
        let (TestEnvironment { runner, baseline, .. }, mut existing) = (&self.client.environment, BTreeMap::new());
        for path in BTreeSet::from_iter(evidence.first.executed.values().flat_map(BTreeMap::keys)) {
            existing.insert(path, runner.existing_coverage(&self.client.copy, baseline, path)?.coverage);
        }
        let executed = |id: &TestId| evidence.first.executed.get(id).into_iter().flatten();
        let lines = |id: &TestId| {
            BTreeSet::from_iter(executed(id).flat_map(|(path, ran)| ran.lines.iter().map(move |line| (path, *line))))
        };
        let tests = Vec::from_iter(
            evidence.judged.iter().map(|(key, (id, _))| (*key, &self.proposal.tests[*key], id, lines(id))),
        );
        let adds_value = |(_, test, id, lines): &&(usize, &Test, &TestId, BTreeSet<_>)| {
            let others = Vec::from_iter(tests.iter().filter(|other| other.1.operation() != test.operation()));
            let is_shared = |line| {
                others.iter().any(|other| other.3.contains(line)) || tests.iter().all(|any| any.3.contains(line))
            };
            lines.is_empty()
                || !test.is_accepted() && lines.iter().all(is_shared)
                || executed(id).any(|(path, ran)| existing[path].clone().cover(&ran.lines, &ran.branches))
        };
        Ok(tests.iter().filter(adds_value).map(|(key, ..)| *key).collect())
    }

    fn mutant_time(&self) -> Duration {
        self.budget.max(MIN_MUTANT_TIME)
    }
}
