//! `generate --api`: requests to each HTTP application, whose answers are recorded, judged and written as tests.

mod discovery;
mod files;
mod polyglot;
mod probing;
mod python;
mod python_apps;
mod specifications;
mod stack;
mod verifying;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use testcraft_api::Test;
use testcraft_domain::{
    Event, FileChange, GateReport, Idle, ModuleError, ModuleOutcome, ModuleReport, Patch, Rejection, Report, Round,
    RunnerKind, Shard, Stage, Standing, TestVerdicts, Written,
};

use self::discovery::Service;
use self::files::Files;
pub(crate) use self::files::application_of;
use self::polyglot::PolyglotStack;
use self::probing::{Prober, Recorded};
use self::python::PythonStack;
use self::stack::Stack;
use self::verifying::Verifier;
use crate::context::SourceCache;
use crate::counsel::LlmSession;
use crate::deliver::Applier;
use crate::edits::SourceDigests;
use crate::survey::ProjectIndex;
use crate::{Error, Guidance, Ports, ProposeError, Selection, Workshop};

#[derive(Clone, Debug)]
pub struct ApiRequest {
    /// Folders, applications' files, or specifications.
    pub selection: Selection,
    /// How long a model or an agent may take over one application.
    pub budget: Duration,
    pub max_time: Option<Duration>,
    pub guidance: Guidance,
    pub shard: Option<Shard>,
    pub is_dry_run: bool,
}

/// One run of the command, and what it has verified so far.
struct Run<'a> {
    ports: &'a Ports<'a>,
    request: &'a ApiRequest,
    counsel: Option<&'a LlmSession<'a>>,
    files: Files<'a>,
    sources: &'a SourceDigests,
    verified: Vec<FileChange>,
    proofs: Vec<GateReport>,
}

pub fn generate(ports: &Ports, workshop: &dyn Workshop, request: &ApiRequest) -> Result<Report, Error> {
    let started = Instant::now();
    if ports.proposer.is_none() && ports.author.is_none() {
        return Err(Error::NeedsAuthor("--no-engine"));
    }
    let survey = ProjectIndex::take(ports)?;
    let sources = &SourceDigests::take(ports, &survey);
    let found = discovery::services(ports, &survey, request)?.into_iter().enumerate();
    let own = found.filter(|(place, _)| request.shard.is_none_or(|shard| shard.takes(*place)));
    let library = SourceCache::new(ports, &survey, &request.guidance.secrets);
    let counsel = LlmSession::new(&library, &request.guidance)?;
    let files = Files::new(ports, &survey)?;
    let (at_rest, mut services): (Vec<Service>, Vec<Service>) =
        own.map(|(_, service)| service).partition(|service| files.are_current(service));
    let unchanged =
        |service: &Service| ModuleReport::new(&service.module, ModuleOutcome::NothingToAdd(Idle::Unchanged));
    let mut report = Report::new(at_rest.iter().map(unchanged).collect(), Standing::Verified, Default::default());
    let mut run =
        Run { ports, request, counsel: counsel.as_ref(), files, sources, verified: Vec::new(), proofs: Vec::new() };
    ports.events.emit(Event::Planned { modules: services.len() });
    services.sort_by(|a, b| a.project.cmp(&b.project));
    for services in services.chunk_by_mut(|a, b| a.project == b.project) {
        let (project, mut stack) = (services[0].project.clone(), None::<Box<dyn Stack>>);
        let modules: Vec<_> = services.iter().map(|service| service.module.clone()).collect();
        for service in services {
            let mut module = ModuleReport::new(&service.module, ModuleOutcome::NothingToAdd(Idle::NothingLeft));
            let is_late = request.max_time.is_some_and(|limit| started.elapsed() > limit);
            let is_unseen = project.runner != RunnerKind::Pytest && !ports.runner.confinement().watching;
            let obstacle = (service.obstacle.clone().or(is_late.then_some(ModuleError::NotStarted)))
                .or(is_unseen.then(|| ModuleError::Unwatchable(format!("under {}", project.runner.name()))));
            if obstacle.is_none() && stack.is_none() {
                stack = Some(match project.runner {
                    RunnerKind::Pytest => Box::new(PythonStack::new(ports, &survey, &modules, &request.selection)?),
                    _ => Box::new(PolyglotStack::new(ports, workshop, &survey, project.clone())?),
                });
            }
            let served = match (obstacle, &stack) {
                (None, Some(stack)) => run.serve(&**stack, service, &mut module),
                (obstacle, _) => Err(obstacle.unwrap_or(ModuleError::NotStarted).into()),
            };
            match served {
                Ok(()) => {}
                Err(ProposeError::ModuleError(obstacle)) => module.outcome = ModuleOutcome::Failed(obstacle),
                Err(ProposeError::Fatal(error)) => return Err(error),
            }
            ports.events.emit(Event::Module { import: service.module.import.clone(), stage: Stage::Done });
            report.modules.push(module);
        }
        stack.iter().for_each(|stack| stack.describe(&mut report));
    }
    let change = crate::proof::verified(Patch { changes: run.verified }, run.proofs)?;
    ports.stop_if_cancelled()?;
    report.delivery = Applier::new(ports).deliver("generate", &change, request.is_dry_run)?;
    report.modules.sort_by(|a, b| a.module.path.cmp(&b.module.path));
    (report.confinement, report.elapsed) = (ports.runner.confinement(), started.elapsed());
    Ok(Report { assistance: counsel.as_ref().map(LlmSession::assistance), ..report })
}

impl Run<'_> {
    /// Fills in the report as it goes, so that what was found stands even if no test comes of it.
    fn serve(
        &mut self,
        stack: &dyn Stack,
        service: &mut Service,
        report: &mut ModuleReport,
    ) -> Result<(), ProposeError> {
        let (ports, specification) = (self.ports, service.specification.take());
        let stage = |stage| ports.events.emit(Event::Module { import: service.module.import.clone(), stage });
        stage(Stage::Exploring);
        let fresh = self.files.fresh(stack, service);
        let harness = stack.harness(service, &fresh, None)?;
        let prober = Prober {
            ports,
            request: self.request,
            counsel: self.counsel,
            stack,
            service,
            file: &fresh,
            harness: &harness,
        };
        let Recorded { api, sifted, state, advice } = prober.record(specification)?;
        report.findings = sifted.findings;
        let placed = self.files.place(stack, service, fresh, state)?;
        let is_new = |test: &Test| !self.files.of(service).any(|file| placed.harness.is_in(&file.body, &api, test));
        let (tests, known): (Vec<_>, Vec<_>) = sifted.tests.into_iter().partition(is_new);
        let rejection = |(test, gate, reason): (Test, _, String)| Rejection {
            test: format!("{}::{}", placed.path, placed.harness.name_of(&api, &test)),
            gate,
            reason,
        };
        report.rejections.extend(sifted.rejected.into_iter().map(rejection));
        stage(Stage::Verifying);
        let verifier = Verifier { stack, api: &api, service, placed: &placed, others: &self.verified };
        let judged = verifier.judge(tests)?;
        report.rejections.extend(judged.rejected.into_iter().map(rejection));
        for Rejection { test, gate, reason } in &report.rejections {
            tracing::info!("rejected {test} ({gate}): {}", service.secrets.redact(reason));
        }
        report.rejections.iter_mut().for_each(|own| own.reason = service.secrets.redact(&own.reason));
        report.contribution = advice.map(|(proposed, mut contribution)| {
            let accepted = judged.accepted.iter().filter(|(test, _)| test.case.is_authored()).count();
            contribution.rounds.push(Round { proposed, accepted, percent: None });
            contribution
        });
        if let Some(obstacle) =
            self.sources.edits(ports).obstacle(|path| service.sources.iter().any(|(own, _)| own == path))
        {
            return Err(obstacle.into());
        }
        let Some(file) = judged.file else {
            return if known.is_empty() { Err(nothing_verified(report).into()) } else { Ok(()) };
        };
        let reached = judged
            .accepted
            .iter()
            .map(|(test, _)| test)
            .chain(&known)
            .filter(|test| test.is_accepted())
            .map(Test::operation);
        let note = format!(
            "{} of {} operations reached, from {}",
            reached.collect::<BTreeSet<_>>().len(),
            api.operation_count(),
            service.source(&api)
        );
        report.outcome = ModuleOutcome::Written(Written {
            file: file.path.clone(),
            tests: judged.accepted.len(),
            notes: vec![note],
        });
        let is_go = service.project.runner == RunnerKind::Go;
        let proof = |(test, judgement)| {
            let mut name = placed.harness.name_of(&api, &test);
            // A review takes a Go function with all of its cases.
            name.truncate(name.find('/').filter(|_| is_go).unwrap_or(name.len()));
            TestVerdicts { name, judgement, merit: None }
        };
        let mut tests = Vec::from_iter(judged.accepted.into_iter().map(proof));
        tests.dedup_by(|a, b| a.name == b.name);
        self.proofs.push(GateReport {
            file: file.path.clone(),
            subject: Some(ports.judged_source(&service.app.place.path)?),
            tests,
            ..GateReport::default()
        });
        self.verified.extend(stack.bootstrap().filter(|own| !self.verified.contains(own)).into_iter().chain([file]));
        Ok(())
    }
}

fn nothing_verified(report: &ModuleReport) -> ModuleError {
    let reason = match report.rejections.last() {
        Some(last) => format!("no test of it could be verified ({}: {})", last.gate, last.reason),
        None => "none of its answers can be recorded as correct".into(),
    };
    ModuleError::Api { reason, hint: "-v shows each rejection; a model or an agent may find requests that it accepts" }
}
