//! `generate --api`: finds each HTTP application and its specification. The engine searches a Python application. One in
//! Go or JS/TS is sent a planned set of requests, and the recorded responses go to the pipeline as tests.

mod client;
mod discovery;
mod probing;
mod python;
mod specifications;
mod test_file;

use std::time::Instant;

use testcraft_api::Entry;
use testcraft_application::generate::{GenerateRequest, GenerateRun, Generated};
use testcraft_application::llm::LlmSession;
use testcraft_application::pipeline::edits::SourceDigests;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::Placer;
use testcraft_application::pipeline::suite::{NewFile, WholeSuite};
use testcraft_application::{AdapterError, Blame, Error, KnownSecrets, Project, ProposeError};
use testcraft_domain::{
    Event, ModuleError, ModuleOutcome, ModuleReport, RepoPath, Report, RunnerKind, SkipReason, Stage,
};
use testcraft_go_js::GoJsRunner;
use testcraft_python::PythonPorts;
use testcraft_runners::Confined;

use self::client::GoJsClient;
use self::discovery::{Service, Stack};
use self::probing::Prober;
use self::test_file::ApiTests;

/// The prompt template for HTTP applications, by file name.
pub const TEMPLATES: &[(&str, &str)] = &[("api.md", include_str!("prompts/api.md"))];

/// Why no test can be written at all.
#[derive(Debug, thiserror::Error)]
enum HttpError {
    #[error("found no HTTP application that a test could start for {0}")]
    NoApplication(String),
    #[error("a test cannot be written down, which is a bug in testcraft: {0}")]
    Unrendered(#[from] testcraft_api::RenderError),
}

impl AdapterError for HttpError {
    fn blame(&self) -> Blame {
        if matches!(self, Self::NoApplication(_)) { Blame::Input } else { Blame::Circumstance }
    }

    fn hint(&self) -> Option<String> {
        let what_is_sought = concat!(
            "--api looks for a module that makes a FastAPI, Starlette or Flask object, or Django's ROOT_URLCONF; an ",
            "exported Express, Fastify, Hono or Koa application or request handler, or a function without required ",
            "arguments that returns one; or a Go function that returns an http.Handler, and whose arguments ",
            "have constructors",
        );
        matches!(self, Self::NoApplication(_)).then(|| what_is_sought.into())
    }
}

fn unrendered(error: testcraft_api::RenderError) -> Error {
    HttpError::from(error).into()
}

/// What all applications of one run share.
#[derive(Clone, Copy)]
struct Run<'a> {
    project: Project<'a>,
    request: &'a GenerateRequest,
    llm: Option<&'a LlmSession<'a>>,
    started: Instant,
}

pub fn generate(ports: &PythonPorts, tools: &Confined, request: &GenerateRequest) -> Result<Report, Error> {
    let started = Instant::now();
    if !request.uses_engine && ports.llm.is_none() {
        return Err(Error::NeedsLlm("--no-engine"));
    }
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&request.guidance.secrets));
    let (project, sources) = (Project { ports, index, secrets }, SourceDigests::take(ports, index));
    let found = discovery::services(ports, index, request)?.into_iter();
    let (in_python, others): (Vec<Service>, _) =
        found.partition(|service| service.project.runner == RunnerKind::Pytest);
    let (llm, mut placer) = (LlmSession::new(project, &request.guidance)?, Placer::new(project)?);
    let mut places = 0..;
    let mut is_in_shard = || places.next().is_some_and(|place| request.shard.is_none_or(|shard| shard.takes(place)));
    let (mut all, mut services) = (Generated::default(), Vec::new());
    for service in others.into_iter().filter(|_| is_in_shard()) {
        let is_current =
            |file: &MarkedFile| service.owns(file) && file.marker.origin.split('.').next() == Some(&service.origin);
        let outcome = match &service.error {
            _ if placer.marked().iter().any(is_current) => ModuleOutcome::NothingToAdd(SkipReason::Unchanged),
            Some(error) => ModuleOutcome::Failed(error.clone()),
            None if !ports.confinement.watching => {
                ModuleOutcome::Failed(ModuleError::Unwatchable(format!("under {}", service.project.runner.name())))
            }
            None => {
                service.sources.iter().for_each(|(_, text)| secrets.learn(text));
                services.push(service);
                continue;
            }
        };
        all.modules.push(ModuleReport::new(&service.module, outcome).into());
    }
    services.sort_by(|a, b| a.project.cmp(&b.project));
    if !services.is_empty() {
        ports.events.emit(Event::Planned { modules: services.len() });
    }
    let run = Run { project, request, llm: llm.as_ref(), started };
    for services in services.chunk_by(|a, b| a.project == b.project) {
        let entry_points = Vec::from_iter(services.iter().map(|service| service.module.path.clone()));
        let runner = GoJsRunner::new(tools, project, &services[0].project).for_applications(&entry_points);
        all.append(run.test_project(&GoJsClient::new(&runner)?, &mut placer, services)?);
    }
    let mut modules = python::modules(index, &in_python, placer.marked());
    modules.retain(|_| is_in_shard());
    if !modules.is_empty() {
        let deadline = request.max_time.map(|limit| started + limit);
        let run = GenerateRun { project, request, proposer: None, llm: llm.as_ref(), deadline };
        all.append(testcraft_python::generate_for_api(ports, &run, &modules)?);
    }
    let edits = sources.edits(ports);
    for module in all.modules.iter_mut().filter(|module| module.verified.is_some()) {
        let has = |service: &Service, path: &RepoPath| service.sources.iter().any(|(source, _)| source == path);
        let own = services.iter().chain(&in_python).find(|service| has(service, &module.report.module.path));
        if let Some(error) = own.and_then(|service| edits.error(|path| has(service, path))) {
            (module.verified, module.report.after, module.report.outcome) = (None, None, ModuleOutcome::Failed(error));
        }
    }
    let report = testcraft_application::generate::deliver(project, all, true, request.is_dry_run)?;
    Ok(Report { assistance: llm.as_ref().map(LlmSession::assistance), elapsed: started.elapsed(), ..report })
}

impl Run<'_> {
    fn announce(&self, service: &Service, stage: Stage) {
        self.project.ports.events.emit(Event::Module { import: service.module.import.clone(), stage });
    }
    /// Takes the applications of one project through the pipeline.
    fn test_project(&self, client: &GoJsClient, placer: &mut Placer, services: &[Service]) -> Result<Generated, Error> {
        let (ports, environment, mut modules) = (self.project.ports, &client.environment, Vec::new());
        let mut recorded = Vec::new();
        for service in services {
            let Stack::GoOrJs(entry) = &service.stack else { continue };
            self.announce(service, Stage::Exploring);
            match self.record(client, placer, service, entry) {
                Ok(tests) => recorded.push(tests),
                Err(ProposeError::Fatal(error)) => return Err(error),
                Err(ProposeError::ModuleError(error)) => {
                    modules.push(ModuleReport::new(&service.module, ModuleOutcome::Failed(error)).into());
                    self.announce(service, Stage::Done);
                }
            }
        }
        let mut candidates = Vec::new();
        for tests in &recorded {
            self.announce(tests.service, Stage::Verifying);
            candidates.push(tests.try_out(self.project)?);
            self.announce(tests.service, Stage::Done);
        }
        let suite = WholeSuite { ports, environment, checks_repository_root: true, deadline: None };
        suite.judge(candidates.iter_mut().map(|candidate| candidate as &mut dyn NewFile).collect())?;
        for (tests, candidate) in recorded.iter().zip(&candidates) {
            modules.push(tests.result(candidate)?);
        }
        Ok(Generated { modules, already_failing: environment.already_failing(), ..Generated::default() })
    }

    fn record<'a>(
        &self,
        client: &'a GoJsClient<'a>,
        placer: &mut Placer,
        service: &'a Service,
        entry: &Entry,
    ) -> Result<ApiTests<'a>, ProposeError> {
        if self.request.max_time.is_some_and(|limit| self.started.elapsed() > limit) {
            return Err(ModuleError::NotStarted.into());
        }
        client.environment.error.clone().map_or(Ok(()), Err)?;
        let file = &placer.free_path((0..).map(|attempt| client.path(service, attempt)));
        let harness = &client.harness(service, entry, file, None)?;
        let recorded = Prober { run: *self, client, service, file, harness }.record()?;
        Ok(ApiTests::place(client, service, entry, placer, file, recorded, self.request.budget)?)
    }
}
