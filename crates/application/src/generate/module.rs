//! One module's share of a run: what is covered, what is proposed, what survives its trial.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Covered, Event, FileCoverage, Idle, Marker, MarkerKind, ModuleOutcome, ModuleReport, Obstacle, Outcome, Ratio,
    RepoPath, Stage, digest,
};

use super::Request;
use super::candidate::Candidate;
use crate::bench::Bench;
use crate::placement::{Placement, Placer};
use crate::survey::{Subject, Survey};
use crate::trial::Trial;
use crate::{Assignment, Error, FaultRequest, Limit, Ports, ProposeError, Scratch};

/// The share of the budget for finding out which faults the existing tests catch.
const MEASURING_SHARE: f64 = 0.25;
/// Verification takes about this many starts of pytest, and this share of the budget besides.
const VERIFYING_STARTS: u32 = 7;
const VERIFYING_SHARE: f64 = 0.2;
/// On a busy machine verification may run over by this share, rather than lose all that was found.
const GRACE_SHARE: f64 = 0.5;
/// With `--executions` nothing may depend on the clock, so limits only guard against hangs.
const UNHURRIED: Duration = Duration::from_secs(1800);

pub(super) struct Job<'a> {
    pub(super) subject: &'a Subject,
    pub(super) bench: &'a Bench,
    pub(super) placement: Placement,
    pub(super) marker: Marker,
}

pub(super) enum Worked<'a> {
    Settled(Box<ModuleReport>),
    Proposed(Box<Candidate<'a>>),
}

/// What the existing tests do for the module.
#[derive(Default)]
pub(super) struct Baseline {
    pub(super) covered: Covered,
    /// The settled faults that were seen to be caught.
    pub(super) caught: BTreeSet<usize>,
    /// Others are settled only because they could not be tried.
    pub(super) has_gaps: bool,
    pub(super) fault_count: Option<usize>,
}

impl<'a> Job<'a> {
    /// The job for a module, or the report of why it needs none.
    pub(super) fn plan(
        subject: &'a Subject,
        bench: Option<&'a Bench>,
        placer: &mut Placer<'a>,
        request: &Request,
    ) -> Result<Self, Box<ModuleReport>> {
        let module = &subject.module;
        let before = bench.and_then(|bench| bench.baseline.coverage.get(&module.path));
        let settled =
            |outcome| Box::new(ModuleReport { before: before.cloned(), ..ModuleReport::new(module, outcome) });
        let refusal = subject.outline.as_ref().err().or(bench.and_then(|bench| bench.obstacle.as_ref()));
        let (Some(bench), None) = (bench, refusal) else {
            return Err(settled(ModuleOutcome::Failed(refusal.cloned().unwrap_or(Obstacle::NotStarted))));
        };
        if request.target_percent.zip(before).is_some_and(|(target, before)| before.percent() >= target) {
            return Err(settled(ModuleOutcome::NothingToAdd(Idle::AtTarget)));
        }
        let origin = origin(subject, request);
        if placer.files_for(module).any(|file| file.marker.origin == origin) {
            return Err(settled(ModuleOutcome::NothingToAdd(Idle::Unchanged)));
        }
        let marker = Marker { kind: MarkerKind::Tests, module: module.import.clone(), origin, syntax: String::new() };
        Ok(Self { subject, bench, placement: placer.place(module, bench), marker })
    }

    pub(super) fn work(
        &'a self,
        ports: &'a Ports,
        survey: &Survey,
        scratch: &dyn Scratch,
        request: &Request,
        lanes: usize,
        run_deadline: Option<Instant>,
    ) -> Result<Worked<'a>, Error> {
        let (started, module) = (Instant::now(), &self.subject.module);
        let announce = |stage| ports.events.emit(Event::Module { import: module.import.clone(), stage });
        let settled = |report| Ok(Worked::Settled(Box::new(report)));
        let wanted = if request.executions.is_some() { UNHURRIED } else { request.budget };
        let budget = run_deadline.map_or(wanted, |end| wanted.min(end.saturating_duration_since(started)));
        if budget < wanted.min(self.bench.start_time * (VERIFYING_STARTS + 2)) {
            return settled(self.report(ModuleOutcome::Failed(Obstacle::NotStarted), &Baseline::default()));
        }
        announce(Stage::Measuring);
        let baseline = self.measure(ports, scratch, budget.mul_f64(MEASURING_SHARE))?;
        announce(Stage::Exploring);
        let verifying =
            (self.bench.start_time * VERIFYING_STARTS + budget.mul_f64(VERIFYING_SHARE)).min(budget.mul_f64(0.6));
        let limit = request.executions.map_or(Limit::Until(started + budget - verifying), Limit::Executions);
        let site = self.bench.site(scratch);
        let kept = self.placement.kept_source().and_then(|source| ports.parser.outline(source.as_bytes()).ok());
        let taken_names: Vec<String> = kept.into_iter().flat_map(|file| file.definitions).map(|d| d.name).collect();
        let proposed = self.bench.with_placeholder(scratch, |placeholder| {
            let (symbols, covered, seed) = (&self.subject.symbols[..], &baseline.covered, request.seed);
            let taken_names = &taken_names;
            ports.proposer.propose(&Assignment {
                site: &site,
                module,
                placeholder,
                symbols,
                covered,
                taken_names,
                seed,
                limit,
                lanes,
            })
        })?;
        let proposal = match proposed {
            Ok(proposal) => proposal,
            Err(ProposeError::Obstacle(obstacle)) => {
                return settled(self.report(ModuleOutcome::Failed(obstacle), &baseline));
            }
            Err(ProposeError::Fatal(error)) => return Err(error),
        };
        announce(Stage::Verifying);
        let grace = budget.mul_f64(GRACE_SHARE).max(self.bench.start_time * VERIFYING_STARTS * 2);
        let (file, target) = (&self.placement.path, &module.path);
        let trial =
            Trial { runner: ports.runner, site: &site, file, target, lanes, deadline: started + budget + grace };
        let mut candidate = Candidate::new(ports, self, proposal, baseline, budget < wanted);
        candidate.try_out(&trial, scratch, &survey.map)?;
        Ok(Worked::Proposed(Box::new(candidate)))
    }

    pub(super) fn report(&self, outcome: ModuleOutcome, baseline: &Baseline) -> ModuleReport {
        ModuleReport {
            before: self.coverage_before().cloned(),
            faults: baseline.fault_count.map(|total| Ratio { covered: baseline.caught.len(), total }),
            ..ModuleReport::new(&self.subject.module, outcome)
        }
    }

    fn coverage_before(&self) -> Option<&FileCoverage> {
        self.bench.baseline.coverage.get(&self.subject.module.path)
    }

    /// Runs the existing tests that reach the module against its faults, quickest first.
    fn measure(&self, ports: &Ports, scratch: &dyn Scratch, limit: Duration) -> Result<Baseline, Error> {
        let (suite, target) = (&self.bench.baseline, &self.subject.module.path);
        let coverage = self.coverage_before().cloned().unwrap_or_default();
        let reaching: BTreeSet<_> = suite.reached_by.get(target).into_iter().flatten().collect();
        let mut passing: Vec<_> =
            suite.with_outcome(Outcome::Passed).filter(|test| reaching.contains(&test.id)).collect();
        if passing.is_empty() {
            return Ok(Baseline { covered: Covered { coverage, ..Covered::default() }, ..Baseline::default() });
        }
        passing.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let tests: Vec<_> = passing.iter().map(|test| test.id.clone()).collect();
        let files: BTreeSet<RepoPath> = tests.iter().filter_map(|test| RepoPath::new(test.path()).ok()).collect();
        let (files, only, settled) = (Vec::from_iter(files), Some(tests.clone()), BTreeSet::new());
        let request =
            FaultRequest { target: target.clone(), files, only, is_judged: false, settled, hash_seed: 0, limit };
        let trial = ports.runner.try_faults(&self.bench.lenient_site(scratch), &request)?;
        let caught: BTreeSet<usize> = trial.catches.values().flatten().map(|catch| catch.fault).collect();
        let mut settled_faults = &caught | &trial.untried;
        if tests.iter().any(|test| !trial.tried.contains(test)) {
            // Not known to survive, so not worth a test that may be a duplicate.
            let is_covered = |line: &u32| {
                coverage.covered_lines.range(..=line).next_back() > coverage.missing_lines.range(..=line).next_back()
            };
            settled_faults.extend(
                (0..).zip(&trial.faults).filter(|(_, fault)| is_covered(&fault.line)).map(|(number, _)| number),
            );
        }
        let has_gaps = settled_faults != caught || trial.alone.is_empty();
        let fault_count = (!has_gaps).then_some(trial.faults.len());
        Ok(Baseline { covered: Covered { coverage, settled_faults }, caught, has_gaps, fault_count })
    }
}

/// The same source, searched in the same way, would give nothing new.
fn origin(subject: &Subject, request: &Request) -> String {
    let symbols: Vec<&str> = subject.symbols.iter().map(|symbol| symbol.name.as_str()).collect();
    let effort = request.executions.map_or(format!("{}ms", request.budget.as_millis()), |count| count.to_string());
    let search = format!("{} {effort} {}", request.seed, symbols.join(" "));
    let source = String::from_utf8_lossy(&subject.source);
    digest(&[source.trim_start_matches('\u{feff}').replace("\r\n", "\n").as_bytes(), search.as_bytes()])
}
