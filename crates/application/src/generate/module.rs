//! One module's share of a run: what is covered, what is proposed, what survives its trial.

use std::time::{Duration, Instant};

use testcraft_domain::{
    Event, FileCoverage, Idle, Marker, MarkerKind, ModuleError, ModuleOutcome, ModuleReport, Stage, digest,
};

use super::batch::Batch;
use super::candidate::Candidate;
use super::rounds::{Bug, Rounds};
use super::{GenerateRequest, RunContext};
use crate::baseline::Baseline;
use crate::bench::TestEnvironment;
use crate::placement::{Placement, Placer};
use crate::survey::Subject;
use crate::trial::Trial;
use crate::{Assignment, Commission, Error, ImportPolicy, Limit, Ports, Proposal, ProposeError, Scratch, adoption};

/// Beside a model or an agent, the engine gets a tenth of the budget, but not less than this or half of it.
const SHORTEST_SEARCH: Duration = Duration::from_secs(20);
/// The share of the budget for finding out which mutants the existing tests kill.
const MEASURING_SHARE: f64 = 0.25;
/// Verification takes about this many starts of pytest, and this share of the budget besides.
const VERIFYING_STARTS: u32 = 7;
const VERIFYING_SHARE: f64 = 0.2;
/// On a busy machine verification may run over by this share, rather than lose all that was found.
const GRACE_SHARE: f64 = 0.5;
/// For tests that tokens were spent on, of which one may hang in each run.
const MIN_GRACE: Duration = Duration::from_secs(45);
/// With `--executions` nothing may depend on the clock, so limits only guard against hangs.
const UNHURRIED: Duration = Duration::from_secs(1800);

pub(super) struct Job<'a> {
    pub(super) subject: &'a Subject,
    pub(super) bench: &'a TestEnvironment,
    pub(super) placement: Placement,
    pub(super) marker: Marker,
    pub(super) imports: ImportPolicy,
}

pub(super) enum Worked<'a> {
    Settled(Box<ModuleReport>),
    Proposed(Box<Candidate<'a>>, Vec<Bug>),
}

impl<'a> Job<'a> {
    /// The job for a module, or the report of why it needs none.
    pub(super) fn plan(
        subject: &'a Subject,
        bench: Option<&'a TestEnvironment>,
        placer: &mut Placer<'a>,
        request: &GenerateRequest,
        ports: &Ports,
    ) -> Result<Self, Box<ModuleReport>> {
        let module = &subject.module;
        let before = bench.and_then(|bench| bench.baseline.coverage.get(&module.path));
        let settled =
            |outcome| Box::new(ModuleReport { before: before.cloned(), ..ModuleReport::new(module, outcome) });
        let refusal = subject.outline.as_ref().err().or(bench.and_then(|bench| bench.obstacle.as_ref()));
        let (Some(bench), None) = (bench, refusal) else {
            return Err(settled(ModuleOutcome::Failed(refusal.cloned().unwrap_or(ModuleError::NotStarted))));
        };
        if request.target_percent.zip(before).is_some_and(|(target, before)| before.percent() >= target) {
            return Err(settled(ModuleOutcome::NothingToAdd(Idle::AtTarget)));
        }
        let origin = origin(subject, request, ports);
        if is_unchanged(subject, placer, request, ports) {
            return Err(settled(ModuleOutcome::NothingToAdd(Idle::Unchanged)));
        }
        let marker = Marker { kind: MarkerKind::Tests, module: module.import.clone(), origin, syntax: String::new() };
        Ok(Self { subject, bench, placement: placer.place(module, bench), marker, imports: request.selection.imports })
    }

    pub(super) fn work(&'a self, shift: RunContext<'a>, scratch: &dyn Scratch) -> Result<Worked<'a>, Error> {
        let RunContext { library, counsel, request, lanes, run_deadline, .. } = shift;
        let (ports, started, module) = (library.ports, Instant::now(), &self.subject.module);
        let announce = |stage| ports.events.emit(Event::Module { import: module.import.clone(), stage });
        let failed =
            |obstacle, baseline| Ok(Worked::Settled(Box::new(self.report(ModuleOutcome::Failed(obstacle), baseline))));
        let within_run =
            |time: Duration| run_deadline.map_or(time, |end| time.min(end.saturating_duration_since(started)));
        let share =
            counsel.map_or(request.budget, |_| (request.budget / 10).max(SHORTEST_SEARCH.min(request.budget / 2)));
        let wanted = if request.executions.is_some() { UNHURRIED } else { share };
        let budget = within_run(wanted);
        let unmeasured = Baseline::default();
        if budget < wanted.min(self.bench.start_time * (VERIFYING_STARTS + 2)) {
            return failed(ModuleError::NotStarted, &unmeasured);
        }
        announce(Stage::Measuring);
        let baseline = Baseline::measure(ports, self.bench, &module.path, scratch, budget.mul_f64(MEASURING_SHARE))?;
        announce(Stage::Exploring);
        let proposal = match self.search(shift, scratch, &baseline, started, budget) {
            Ok(proposal) => proposal,
            Err(ProposeError::ModuleError(obstacle)) => return failed(obstacle, &baseline),
            Err(ProposeError::Fatal(error)) => return Err(error),
        };
        announce(Stage::Verifying);
        let grace = budget.min(share).mul_f64(GRACE_SHARE).max(self.bench.start_time * VERIFYING_STARTS * 2);
        let site = self.bench.site(scratch);
        let trial = &Trial::new(
            ports.runner,
            scratch,
            &site,
            &self.placement.path,
            &module.path,
            lanes,
            started + budget + grace,
        );
        let mut candidate = Candidate::new(library, self, baseline, budget < wanted);
        if let Some(proposal) = proposal {
            candidate.try_out(Batch::new(proposal, false), trial, scratch)?;
        }
        if let Some(proposer) = ports.code_proposer {
            let (target, coverage) = (library.file(module), &candidate.standing().covered.coverage);
            let code =
                proposer.propose(&Commission { module, source: &target.source, test_file: trial.file, coverage })?;
            let adopted = adoption::adopt(
                library,
                &target,
                &code,
                candidate.source(),
                &[candidate.source().to_owned()],
                &self.bench.test_names(),
            );
            let trial = &Trial { deadline: Instant::now() + grace.max(MIN_GRACE), ..*trial };
            candidate.try_out(Batch::new(adopted.proposal, true), trial, scratch)?;
        }
        let rounds =
            counsel.map(|counsel| Rounds { counsel, job: self, request, trial, scratch, grace: grace.max(MIN_GRACE) });
        let bugs = rounds.map(|rounds| rounds.run(&mut candidate, started + within_run(request.budget))).transpose()?;
        Ok(Worked::Proposed(Box::new(candidate), bugs.unwrap_or_default()))
    }

    /// The engine's proposal. Without the engine, it only makes sure that no token is spent on a module that no test
    /// could import.
    fn search(
        &self,
        shift: RunContext,
        scratch: &dyn Scratch,
        baseline: &Baseline,
        started: Instant,
        budget: Duration,
    ) -> Result<Option<Box<dyn Proposal>>, ProposeError> {
        let (ports, module) = (shift.library.ports, &self.subject.module);
        let Some(engine) = ports.proposer else {
            return self
                .bench
                .import_obstacle(ports, scratch, module)?
                .map_or(Ok(None), |obstacle| Err(obstacle.into()));
        };
        let verifying =
            (self.bench.start_time * VERIFYING_STARTS + budget.mul_f64(VERIFYING_SHARE)).min(budget.mul_f64(0.6));
        let kept = self.placement.kept_source().and_then(|source| ports.parser.outline(source.as_bytes()).ok());
        let names = self.bench.test_names();
        let taken_names: Vec<String> = kept
            .into_iter()
            .flat_map(|file| file.definitions)
            .map(|definition| names.as_usual(&definition.name))
            .collect();
        self.bench.with_placeholder(scratch, |placeholder| {
            let assignment = Assignment {
                site: &self.bench.site(scratch),
                scratch,
                module,
                placeholder,
                symbols: &self.subject.symbols,
                covered: &baseline.covered,
                taken_names: &taken_names,
                seed: shift.request.guidance.seed,
                limit: shift.request.executions.map_or(Limit::Until(started + budget - verifying), Limit::Executions),
                lanes: shift.lanes,
            };
            engine.propose(&assignment).map(|proposal| Some(names.proposal_for_project(proposal)))
        })?
    }

    pub(super) fn report(&self, outcome: ModuleOutcome, baseline: &Baseline) -> ModuleReport {
        ModuleReport {
            before: self.coverage_before().cloned(),
            mutants: baseline.mutants_killed(),
            ..ModuleReport::new(&self.subject.module, outcome)
        }
    }

    fn coverage_before(&self) -> Option<&FileCoverage> {
        self.bench.baseline.coverage.get(&self.subject.module.path)
    }
}

/// The reports of a second run in which no module needs work, so that not even the existing tests are run.
pub(super) fn all_at_rest(
    subjects: &[Subject],
    placer: &Placer,
    request: &GenerateRequest,
    ports: &Ports,
) -> Option<Vec<ModuleReport>> {
    let idle = |subject: &Subject| match &subject.outline {
        _ if is_unchanged(subject, placer, request, ports) => Some(Idle::Unchanged),
        Ok(outline) if outline.definitions.is_empty() && ports.author.is_none() => Some(Idle::NoLogic),
        _ => None,
    };
    let reasons: Vec<Idle> = subjects.iter().map(idle).collect::<Option<_>>()?;
    let report =
        |(subject, idle): (&Subject, Idle)| ModuleReport::new(&subject.module, ModuleOutcome::NothingToAdd(idle));
    let can_rest = request.target_percent.is_none() && reasons.contains(&Idle::Unchanged);
    can_rest.then(|| subjects.iter().zip(reasons).map(report).collect())
}

fn is_unchanged(subject: &Subject, placer: &Placer, request: &GenerateRequest, ports: &Ports) -> bool {
    let origin = origin(subject, request, ports);
    request.plan.is_none() && placer.files_for(&subject.module).any(|file| file.marker.origin == origin)
}

/// The same source, searched in the same way, would give nothing new.
fn origin(subject: &Subject, request: &GenerateRequest, ports: &Ports) -> String {
    let symbols: Vec<&str> = subject.symbols.iter().map(|symbol| symbol.name.as_str()).collect();
    let effort = request.executions.map_or(format!("{}ms", request.budget.as_millis()), |count| count.to_string());
    let author =
        ports.author.map(|author| format!(" {} {}", author.name(), ports.proposer.is_some())).unwrap_or_default();
    let author = author + &ports.code_proposer.map(|own| format!(" {}", own.name())).unwrap_or_default();
    let search = format!("{} {effort} {}{author}", request.guidance.seed, symbols.join(" "));
    let source = String::from_utf8_lossy(&subject.source);
    digest(&[source.trim_start_matches('\u{feff}').replace("\r\n", "\n").as_bytes(), search.as_bytes()])
}
