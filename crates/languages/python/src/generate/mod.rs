//! Python's part of `generate`: prepares each project, and makes a job for each module that needs one.

mod carving;
mod directions;
mod feedback;
mod gaps;
mod rounds;
mod sharing;
mod subject;
mod untested;
mod untried;
mod writer;

use std::collections::BTreeMap;

use testcraft_api::ApiSearch;
use testcraft_application::generate::{GenerateRun, Generated, GeneratedModule, Job, SelectedFile};
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::Placer;
use testcraft_application::{Error, Project};
use testcraft_domain::text::{decode, normalized};
use testcraft_domain::{MarkerKind, Module, ModuleError, ModuleOutcome, ModuleReport, RepoPath, SkipReason, digest};

use self::subject::PythonSubject;
use crate::project::Existing;
use crate::prompt::Prompter;
use crate::source_cache::SourceCache;
use crate::subjects::SourceModule;
use crate::{PythonPorts, placement, project, subjects};

/// The files in which a project says how its tests are started.
const TEST_STARTERS: [&str; 6] = ["tox.ini", "Makefile", "justfile", "pyproject.toml", ".gitlab-ci.yml", ".travis.yml"];

/// A module that serves some of an application's routes.
pub struct ApiModule {
    pub module: Module,
    pub search: ApiSearch,
    /// A digest of all else that its tests are made from.
    pub origin: String,
    /// It serves all the routes of its project.
    pub is_whole_api: bool,
}

type ApiModules<'a> = BTreeMap<&'a RepoPath, &'a ApiModule>;

/// `generate --api`: the usual search and gates, with requests as the only calls.
pub fn generate_for_api(ports: &PythonPorts, run: &GenerateRun, modules: &[ApiModule]) -> Result<Generated, Error> {
    let selected = |ApiModule { module, .. }: &ApiModule| SelectedFile {
        module: module.clone(),
        symbols: Vec::new(),
        changed: None,
        group: module.path.clone(),
    };
    let by_path = modules.iter().map(|api| (&api.module.path, api)).collect();
    generate(ports, run, &Vec::from_iter(modules.iter().map(selected)), &by_path)
}

pub(crate) fn generate(
    ports: &PythonPorts,
    run: &GenerateRun,
    files: &[SelectedFile],
    apis: &ApiModules,
) -> Result<Generated, Error> {
    let (request, index) = (run.request, run.project.index);
    let subjects = match request.plan {
        Some(_) => vec![subjects::only_subject(index, ports, &request.selection)?],
        None => files.iter().map(|file| SourceModule::selected(ports, file)).collect::<Result<_, _>>()?,
    };
    let cache = &SourceCache::sharing(ports, index, run.project.secrets.clone());
    if let Some(session) = run.llm.filter(|_| !request.runs_tests).cloned() {
        return untried::propose(&Prompter { session, cache }, &subjects, run);
    }
    let mut placer = Placer::new(run.project)?;
    if let Some(modules) = all_idle(run, &subjects, &placer, apis) {
        return Ok(Generated { modules, ..Generated::default() });
    }
    let existing = Existing::Reaching { project: run.project, is_measured: true, deadline: run.deadline };
    let mut projects = project::prepare_all(ports, index, &subjects, &request.selection, existing.clone())?;
    for project in projects.values_mut() {
        let own = Vec::from_iter(subjects.iter().filter(|subject| subject.module.member == project.member));
        project.expect_test_folder(ports, &Vec::from_iter(own.iter().map(|subject| &subject.module)), &existing)?;
        carving::carve(ports, run, project, &own)?;
        project.add_coverage(&request.coverage);
    }
    let (mut jobs, mut settled) = (Vec::new(), Vec::new());
    for subject in &subjects {
        let (module, project) = (&subject.module, projects.get(&subject.module.member));
        let before = project.and_then(|project| project.baseline.coverage.get(&module.path));
        let is_at_target =
            request.target_percent.zip(before).is_some_and(|(target, before)| before.percent() >= target);
        let outcome = match (&subject.outline, project) {
            (Err(error), _) => ModuleOutcome::Failed(error.clone()),
            (_, None) => ModuleOutcome::Failed(ModuleError::NotStarted),
            (_, Some(project)) if let Some(error) = &project.error => ModuleOutcome::Failed(error.clone()),
            _ if is_at_target => ModuleOutcome::NothingToAdd(SkipReason::AtTarget),
            _ if is_unchanged(run, subject, &placer, apis) => ModuleOutcome::NothingToAdd(SkipReason::Unchanged),
            (_, Some(project)) => {
                let (api, origin) = (apis.get(&module.path), origin(run, subject, apis));
                let stem = api.filter(|api| api.is_whole_api).map(|_| "api");
                let placement = placement::place(&mut placer, index, project, module, MarkerKind::Tests, origin, stem);
                let (path, policy, api) =
                    (placement.path.clone(), request.selection.imports, api.map(|api| &api.search));
                let subject =
                    Box::new(PythonSubject { cache, subject, project, target: cache.file(module), path, policy, api });
                let group = module.path.clone();
                jobs.push(Job { module: module.clone(), environment: project, placement, group, subject });
                continue;
            }
        };
        settled.push(ModuleReport { before: before.cloned(), ..ModuleReport::new(module, outcome) }.into());
    }
    let mut generated = run.run_jobs(&Vec::from_iter(projects.values().map(|project| &project.environment)), &jobs)?;
    let has_tests = generated.modules.iter().any(|module| module.verified.is_some());
    let uses_pytest = projects.values().all(|project| project.interpreter.command.is_none());
    generated.other_runner = (has_tests && uses_pytest).then(|| unittest_runner(run.project)).flatten();
    generated.interpreters = project::interpreters(&projects);
    generated.modules.append(&mut settled);
    Ok(generated)
}

/// Returns the reports for a repeated run in which no module needs work. The existing tests are then not run at all.
fn all_idle(
    run: &GenerateRun,
    subjects: &[SourceModule],
    placer: &Placer,
    apis: &ApiModules,
) -> Option<Vec<GeneratedModule>> {
    let idle = |subject: &SourceModule| match &subject.outline {
        _ if is_unchanged(run, subject, placer, apis) => Some(SkipReason::Unchanged),
        Ok(outline) if outline.definitions.is_empty() && run.llm.is_none() && apis.is_empty() => {
            Some(SkipReason::NoLogic)
        }
        _ => None,
    };
    let reasons: Vec<SkipReason> = subjects.iter().map(idle).collect::<Option<_>>()?;
    let report = |(subject, idle): (&SourceModule, SkipReason)| {
        ModuleReport::new(&subject.module, ModuleOutcome::NothingToAdd(idle)).into()
    };
    let can_skip_run = run.request.target_percent.is_none() && reasons.contains(&SkipReason::Unchanged);
    can_skip_run.then(|| subjects.iter().zip(reasons).map(report).collect())
}

fn is_unchanged(run: &GenerateRun, subject: &SourceModule, placer: &Placer, apis: &ApiModules) -> bool {
    let origin = origin(run, subject, apis);
    let is_current =
        |file: &MarkedFile| file.marker.origin == origin && placement::is_for(run.project.index, &subject.module, file);
    run.request.plan.is_none() && placer.marked().iter().any(is_current)
}

/// Digests the source and the search settings. A second search with the same digest would find nothing new.
fn origin(run: &GenerateRun, subject: &SourceModule, apis: &ApiModules) -> String {
    let (request, symbols) = (run.request, Vec::from_iter(subject.symbols.iter().map(|symbol| symbol.name.as_str())));
    let effort = request.executions.map_or(format!("{}ms", request.budget.as_millis()), |count| count.to_string());
    let api = apis.get(&subject.module.path).map_or("", |api| &api.origin);
    let search = format!("{} {effort} {}{}{api}", request.guidance.seed, symbols.join(" "), run.generators());
    let source = decode(&subject.source);
    digest(&[normalized(&source).as_bytes(), search.as_bytes()])
}

/// Returns the file that runs the project's tests with unittest, if no such file mentions pytest.
fn unittest_runner(project: Project) -> Option<RepoPath> {
    let starts_tests =
        |path: &&RepoPath| TEST_STARTERS.contains(&path.name()) || path.as_str().starts_with(".github/workflows/");
    let files = project.index.files.iter().filter(starts_tests);
    let scripts = Vec::from_iter(files.map(|path| (path, project.ports.text(path).unwrap_or_default())));
    let (path, _) = scripts.iter().find(|(_, text)| text.contains("-m unittest"))?;
    scripts.iter().all(|(_, text)| !text.contains("pytest")).then(|| (*path).clone())
}
