//! Finds the applications, and for each its project, its routes and its specification.

use std::collections::BTreeMap;

use testcraft_api::{Api, App, Entry, go_apps, js_app, plain_js_app};
use testcraft_application::generate::GenerateRequest;
use testcraft_application::pipeline::marker;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::{Error, Ports, ProjectIndex, Sources};
use testcraft_domain::text::normalized;
use testcraft_domain::{Language, Module, ModuleError, Place, QaProject, RepoPath, RunnerKind, Secrets, digest};
use testcraft_map::model::{Endpoint, Framework, ProjectMap};
use testcraft_parser::project::packages::Packages;

use super::{HttpError, python, specifications};

/// Where an application is made, and what it is written with.
#[derive(Clone)]
pub(super) struct Application {
    pub(super) place: Place,
    pub(super) stack: Stack,
}

/// What an application is written with, as far as that decides how it is found and started.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Stack {
    FastApiOrFlask,
    Starlette,
    Django,
    GoOrJs(Entry),
}

/// One HTTP application, and all that is known of it before it runs.
pub(super) struct Service {
    pub(super) place: Place,
    pub(super) stack: Stack,
    /// The module that stands for the application in the report.
    pub(super) module: Module,
    pub(super) project: QaProject,
    pub(super) endpoints: Vec<Endpoint>,
    /// The source files of its whole project.
    pub(super) sources: Texts,
    pub(super) specification: Option<(RepoPath, Api)>,
    /// A digest of all that its tests are made from.
    pub(super) origin: String,
    pub(super) secrets: Secrets,
    pub(super) error: Option<ModuleError>,
}

type Texts = Vec<(RepoPath, String)>;

impl Service {
    /// Whether testcraft wrote the file for this application.
    pub(super) fn owns(&self, file: &MarkedFile) -> bool {
        file.marker.module == marker::application_name(&self.place.path)
    }

    /// Describes where its operations came from.
    pub(super) fn source(&self) -> String {
        self.specification.as_ref().map_or("its routes".into(), |(file, _)| file.to_string())
    }
}

pub(super) fn services(ports: &Ports, index: &ProjectIndex, request: &GenerateRequest) -> Result<Vec<Service>, Error> {
    let targets: Vec<&RepoPath> = request.selection.targets.iter().map(|target| &target.path).collect();
    let (named, places): (Vec<&RepoPath>, Vec<&RepoPath>) =
        targets.iter().partition(|path| specifications::may_be_one(path));
    let scopes: Vec<RepoPath> = targets.iter().flat_map(|target| target.ancestors()).collect();
    let sources = |scope| Sources { index, scope, exclude: &request.selection.exclude };
    if let Some(target) = request.selection.targets.iter().find(|target| target.symbol.is_some()) {
        let reason = "with --api, name a folder or a whole file".into();
        return Err(Error::BadFile { path: target.to_string(), reason });
    }
    let files =
        index.files.iter().filter(|file| targets.contains(file) || scopes.iter().any(|scope| sources(scope).has(file)));
    let texts: Texts =
        files.map(|file| Ok((file.clone(), ports.text(file)?.replace("\r\n", "\n")))).collect::<Result<_, Error>>()?;
    let map = testcraft_application::map::map(ports)?;
    let mut projects: BTreeMap<QaProject, Texts> = BTreeMap::new();
    let mut packages = Packages::default();
    let is_wanted = |file: &RepoPath| places.is_empty() || places.iter().any(|place| file.is_within(place));
    for (file, text) in texts {
        // A broken package.json matters only to an application that is asked for.
        let matters = || is_wanted(&file) && js_app(&file, &text).or(plain_js_app(&file, &text)).is_some();
        let pytest_project = |module: &Module| QaProject { folder: module.member.clone(), runner: RunnerKind::Pytest };
        let project = match Language::of(&file) {
            Language::Other => None,
            Language::Python => index.map.module(&file).map(pytest_project),
            _ => match packages.around(ports, &file) {
                Err(Error::BadFile { .. }) if !matters() => None,
                found => found?,
            },
        };
        if let Some(project) = project {
            projects.entry(project).or_default().push((file, text));
        }
    }
    let mut services = Vec::new();
    for (project, texts) in &projects {
        let apps = apps_in(index, project, texts, &map);
        for app in apps.iter().filter(|app| is_wanted(&app.place.path)) {
            services.push(service(index, request, project, texts, app, routes_of(app, apps.len(), texts, &map)));
        }
    }
    let is_alone = services.len() == 1;
    // A specification inside another project belongs to that project.
    let is_in_reach = |file: &&RepoPath| {
        let is_in = |project: &QaProject| file.is_within(&project.folder);
        let is_anothers = projects.keys().any(|project| !project.folder.is_root() && is_in(project));
        (services.iter().any(|service| is_in(&service.project)) || !is_anothers)
            && scopes.iter().any(|scope| sources(scope).is_in_scope(file))
    };
    let read = |file: &&RepoPath| specifications::read(ports, file).map(|api| ((*file).clone(), api));
    let specifications = match named.is_empty() {
        true => specifications::among(ports, index.files.iter().filter(is_in_reach))?,
        false => named.iter().map(read).collect::<Result<_, _>>()?,
    };
    for service in &mut services {
        let fit = |(file, api): &(RepoPath, Api)| {
            let (overlap, is_near) = (api.overlap(&service.endpoints), file.is_within(&service.project.folder));
            let is_named = !named.is_empty() && (is_alone || !places.is_empty());
            let closeness = file.ancestors().filter(|folder| service.place.path.is_within(folder)).count();
            // One shared path such as /health does not make another service's specification this one's.
            let is_shared = overlap * 2 >= api.operation_count().min(service.endpoints.len()) && overlap > 0;
            (is_named || is_shared || service.endpoints.is_empty() && (is_near || is_alone))
                .then_some((overlap, closeness))
        };
        let fitting = specifications.iter().filter(|specification| fit(specification).is_some());
        service.specification = fitting.max_by_key(|specification| fit(specification)).cloned();
        let read: String = service.specification.iter().flat_map(|(_, api)| api.texts()).map(normalized).collect();
        let author = ports.llm.map(|author| format!("{} {}", author.name(), request.uses_engine)).unwrap_or_default();
        service.origin = digest(&[service.origin.as_bytes(), read.as_bytes(), author.as_bytes()]);
    }
    services.retain(|service| named.is_empty() || service.specification.is_some());
    let place = places.first().or(targets.first()).map(ToString::to_string).unwrap_or_default();
    if services.is_empty() { Err(HttpError::NoApplication(place).into()) } else { Ok(services) }
}

fn apps_in(index: &ProjectIndex, project: &QaProject, texts: &Texts, map: &ProjectMap) -> Vec<Application> {
    let in_each =
        |find: fn(&RepoPath, &str) -> Option<App>| texts.iter().filter_map(|(file, text)| find(file, text)).collect();
    let listed = |apps: Vec<App>| {
        Vec::from_iter(apps.into_iter().map(|App { place, entry }| Application { place, stack: Stack::GoOrJs(entry) }))
    };
    let mut apps = match project.runner {
        RunnerKind::Pytest => python::applications(index, texts),
        RunnerKind::Go => listed(go_apps(texts)),
        _ => listed(
            Some(in_each(js_app)).filter(|apps: &Vec<App>| !apps.is_empty()).unwrap_or_else(|| in_each(plain_js_app)),
        ),
    };
    let is_a_root =
        |file: &RepoPath| map.endpoints.iter().flat_map(|endpoint| &endpoint.root).any(|root| root.at.file == *file);
    let is_mounted = |file: &RepoPath| {
        map.mounts.iter().any(|mount| mount.child == *file && mount.at.file != *file) && !is_a_root(file)
    };
    // A file that only serves another's application, or adds no route of its own, is not a second one.
    if apps.iter().any(|app| is_a_root(&app.place.path)) && project.runner != RunnerKind::Go {
        apps.retain(|app| is_a_root(&app.place.path) || matches!(app.stack, Stack::Starlette | Stack::Django));
    } else if apps.iter().any(|app| !is_mounted(&app.place.path)) {
        apps.retain(|app| !is_mounted(&app.place.path));
    }
    apps
}

/// Returns the routes attached to the application. If it has none and is the project's only one, it gets all the
/// project's routes.
fn routes_of(app: &Application, apps: usize, texts: &Texts, map: &ProjectMap) -> Vec<Endpoint> {
    let in_project = || map.endpoints.iter().filter(|endpoint| texts.iter().any(|(file, _)| *file == endpoint.at.file));
    let is_attached = |endpoint: &&Endpoint| match (&app.stack, &endpoint.root) {
        (Stack::Django, _) => endpoint.framework == Framework::Django,
        (Stack::GoOrJs(Entry::Go(_)), root) => {
            root.as_ref().map_or(&endpoint.at, |root| &root.at).file.parent() == app.place.path.parent()
        }
        (_, root) => root.as_ref().is_some_and(|root| root.at.file == app.place.path),
    };
    let routes: Vec<Endpoint> = in_project().filter(is_attached).cloned().collect();
    if routes.is_empty() && apps == 1 { in_project().cloned().collect() } else { routes }
}

fn service(
    index: &ProjectIndex,
    request: &GenerateRequest,
    project: &QaProject,
    texts: &Texts,
    app: &Application,
    endpoints: Vec<Endpoint>,
) -> Service {
    let path = &app.place.path;
    let mut secrets = request.guidance.secrets.clone();
    texts.iter().for_each(|(_, text)| secrets.learn(text));
    let refusal = |reason: &str, hint| Some(ModuleError::Api { reason: reason.into(), hint });
    let error = match &app.stack {
        Stack::GoOrJs(Entry::JavaScript(entry)) if entry.listens => refusal(
            "it starts to listen as soon as it is imported",
            "move the call of `listen` to a file of its own, or under a check that this is the main module",
        ),
        _ if project.runner == RunnerKind::Npm => {
            refusal("its package has neither jest nor vitest", "install one of them")
        }
        _ => None,
    };
    Service {
        place: app.place.clone(),
        stack: app.stack.clone(),
        module: index.map.module(path).cloned().unwrap_or_else(|| testcraft_go_js::module_at(path, &project.folder)),
        project: project.clone(),
        endpoints,
        sources: texts.clone(),
        specification: None,
        origin: digest(&texts.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>()),
        secrets,
        error,
    }
}
