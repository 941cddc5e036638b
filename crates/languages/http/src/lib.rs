//! `generate --api`: sends requests to each HTTP application, and hands the recorded responses to the pipeline as tests.

mod client;
mod discovery;
mod go_js;
mod probing;
mod python;
mod python_apps;
mod specifications;
mod test_file;

use std::time::{Duration, Instant};

use testcraft_application::generate::Generated;
use testcraft_application::llm::LlmSession;
use testcraft_application::pipeline::edits::SourceDigests;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::Placer;
use testcraft_application::pipeline::suite::{NewFile, WholeSuite};
use testcraft_application::{AdapterError, Blame, Error, Guidance, KnownSecrets, Project, ProposeError, Selection};
use testcraft_domain::{Event, ModuleError, ModuleOutcome, ModuleReport, Report, RunnerKind, Shard, SkipReason, Stage};
use testcraft_go_js::GoJsRunner;
use testcraft_python::PythonPorts;
use testcraft_runners::Confined;

use self::client::TestClient;
use self::discovery::Service;
use self::go_js::GoJsClient;
use self::probing::Prober;
use self::python::PythonClient;
use self::test_file::ApiTests;

/// The prompt template for HTTP applications, by file name.
pub const TEMPLATES: &[(&str, &str)] = &[("api.md", include_str!("prompts/api.md"))];

/// Which applications to write tests for.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    /// Folders, applications' files, or specifications.
    pub selection: Selection,
    /// How long a model or an agent may take over one application.
    pub budget: Duration,
    pub max_time: Option<Duration>,
    pub guidance: Guidance,
    /// False under `--no-engine`.
    pub uses_engine: bool,
    pub shard: Option<Shard>,
    pub is_dry_run: bool,
}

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
            "--api looks for a FastAPI, Starlette or Flask object at the top of a module, or Django's ROOT_URLCONF; ",
            "an exported Express, Fastify, Hono or Koa application or request handler; a function without required ",
            "arguments that returns one of these; or a Go function that returns an http.Handler, and whose arguments ",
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
    request: &'a ApiRequest,
    llm: Option<&'a LlmSession<'a>>,
    started: Instant,
}

pub fn generate(ports: &PythonPorts, tools: &Confined, request: &ApiRequest) -> Result<Report, Error> {
    let started = Instant::now();
    if !request.uses_engine && ports.llm.is_none() {
        return Err(Error::NeedsLlm("--no-engine"));
    }
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&request.guidance.secrets));
    let (project, sources) = (Project { ports, index, secrets }, SourceDigests::take(ports, index));
    let found = discovery::services(ports, index, request)?.into_iter().enumerate();
    let in_shard = found.filter(|(place, _)| request.shard.is_none_or(|shard| shard.takes(*place)));
    let (llm, mut placer) = (LlmSession::new(project, &request.guidance)?, Placer::new(project)?);
    let (run, mut all, mut services) =
        (Run { project, request, llm: llm.as_ref(), started }, Generated::default(), Vec::new());
    for (_, service) in in_shard {
        let runner = service.project.runner;
        let is_current =
            |file: &MarkedFile| service.owns(file) && file.marker.origin.split('.').next() == Some(&service.origin);
        let outcome = match &service.error {
            _ if placer.marked().iter().any(is_current) => ModuleOutcome::NothingToAdd(SkipReason::Unchanged),
            Some(error) => ModuleOutcome::Failed(error.clone()),
            None if runner != RunnerKind::Pytest && !ports.confinement.watching => {
                ModuleOutcome::Failed(ModuleError::Unwatchable(format!("under {}", runner.name())))
            }
            None => {
                service.sources.iter().for_each(|(_, text)| secrets.learn(text));
                services.push(service);
                continue;
            }
        };
        all.modules.push(ModuleReport::new(&service.module, outcome).into());
    }
    ports.events.emit(Event::Planned { modules: services.len() });
    services.sort_by(|a, b| a.project.cmp(&b.project));
    for services in services.chunk_by(|a, b| a.project == b.project) {
        let modules = Vec::from_iter(services.iter().map(|service| &service.module));
        if services[0].project.runner == RunnerKind::Pytest {
            let client = PythonClient::new(ports, index, &modules, &request.selection)?;
            all.append(run.test_project(&client, &mut placer, services)?);
            all.interpreters.push((client.project.member.clone(), client.project.interpreter));
        } else {
            let entry_points = Vec::from_iter(modules.iter().map(|module| module.path.clone()));
            let runner = GoJsRunner::new(tools, project, &services[0].project).for_applications(&entry_points);
            all.append(run.test_project(&GoJsClient::new(&runner)?, &mut placer, services)?);
        }
    }
    let edits = sources.edits(ports);
    for service in &services {
        let module = all.modules.iter_mut().find(|module| module.report.module == service.module);
        let error = edits.error(|path| service.sources.iter().any(|(source, _)| source == path));
        if let Some((module, error)) = module.zip(error) {
            (module.verified, module.report.outcome) = (None, ModuleOutcome::Failed(error));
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
    fn test_project(
        &self,
        client: &dyn TestClient,
        placer: &mut Placer,
        services: &[Service],
    ) -> Result<Generated, Error> {
        let (ports, environment, mut modules) = (self.project.ports, client.environment(), Vec::new());
        let mut recorded = Vec::new();
        for service in services {
            self.announce(service, Stage::Exploring);
            match self.record(client, placer, service) {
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
        client: &'a dyn TestClient,
        placer: &mut Placer,
        service: &'a Service,
    ) -> Result<ApiTests<'a>, ProposeError> {
        if self.request.max_time.is_some_and(|limit| self.started.elapsed() > limit) {
            return Err(ModuleError::NotStarted.into());
        }
        client.environment().error.clone().map_or(Ok(()), Err)?;
        let file = &placer.free_path((0..).map(|attempt| client.path(service, attempt)));
        let harness = &client.harness(service, file, None)?;
        let recorded = Prober { run: *self, client, service, file, harness }.record()?;
        Ok(ApiTests::place(client, service, placer, file, recorded, self.request.budget)?)
    }
}
