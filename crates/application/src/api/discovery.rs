//! Finds the applications, and for each its project, its routes and its specification.

use std::collections::BTreeMap;

use testcraft_api::{Api, App, Entry, Origin, PythonKind, go_apps, js_app, plain_js_app};
use testcraft_domain::{Language, Module, ModuleError, QaProject, RepoPath, RunnerKind, Secrets, digest};
use testcraft_map::model::{Endpoint, Framework, ProjectMap};

use super::{ApiRequest, python_apps, specifications};
use crate::packages::Packages;
use crate::sources::Sources;
use crate::survey::ProjectIndex;
use crate::{Error, Ports};

pub(super) struct Service {
    pub(super) app: App,
    /// How the report names it.
    pub(super) module: Module,
    pub(super) project: QaProject,
    pub(super) endpoints: Vec<Endpoint>,
    /// Those of its whole project.
    pub(super) sources: Texts,
    pub(super) specification: Option<Api>,
    specification_file: Option<RepoPath>,
    /// A digest of all that its tests are made from.
    pub(super) origin: String,
    pub(super) secrets: Secrets,
    pub(super) obstacle: Option<ModuleError>,
}

type Texts = Vec<(RepoPath, String)>;

impl Service {
    pub(super) fn routes(&self) -> Vec<&Endpoint> {
        self.endpoints.iter().collect()
    }

    /// Where its operations came from, in words.
    pub(super) fn source(&self, api: &Api) -> String {
        match (&self.specification_file, api.origin) {
            (Some(file), _) => file.to_string(),
            (None, Origin::Served) => "its own OpenAPI document".into(),
            (None, _) => "its routes".into(),
        }
    }
}

pub(super) fn services(ports: &Ports, survey: &ProjectIndex, request: &ApiRequest) -> Result<Vec<Service>, Error> {
    let targets: Vec<&RepoPath> = request.selection.targets.iter().map(|target| &target.path).collect();
    let (named, places): (Vec<&RepoPath>, Vec<&RepoPath>) =
        targets.iter().partition(|path| specifications::may_be_one(path));
    let scopes: Vec<RepoPath> = targets.iter().flat_map(|target| target.ancestors()).collect();
    let sources = |scope| Sources { survey, scope, exclude: &request.selection.exclude };
    if let Some(target) = request.selection.targets.iter().find(|target| target.symbol.is_some()) {
        return Err(Error::BadFile {
            path: target.to_string(),
            reason: "with --api, name a folder or a whole file".into(),
        });
    }
    let own = survey
        .files
        .iter()
        .filter(|file| targets.contains(file) || scopes.iter().any(|scope| sources(scope).has(file)));
    let texts: Texts =
        own.map(|file| Ok((file.clone(), ports.text(file)?.replace("\r\n", "\n")))).collect::<Result<_, Error>>()?;
    let map = crate::map::map(ports)?;
    let mut projects: BTreeMap<QaProject, Texts> = BTreeMap::new();
    let mut packages = Packages::default();
    let is_wanted = |file: &RepoPath| places.is_empty() || places.iter().any(|place| file.is_within(place));
    for (file, text) in texts {
        let project = match Language::of(&file) {
            Language::Other => None,
            Language::Python => {
                survey.map.module(&file).map(|own| QaProject { folder: own.member.clone(), runner: RunnerKind::Pytest })
            }
            _ => match packages.around(ports, &file) {
                // A broken package.json matters only to an application that is asked for.
                Err(Error::BadFile { .. })
                    if !is_wanted(&file) || js_app(&file, &text).is_none() && plain_js_app(&file, &text).is_none() =>
                {
                    None
                }
                found => found?,
            },
        };
        if let Some(project) = project {
            projects.entry(project).or_default().push((file, text));
        }
    }
    let mut services = Vec::new();
    for (project, texts) in &projects {
        let apps = apps_in(ports, survey, project, texts, &map)?;
        let found = apps
            .iter()
            .map(|app| service(survey, request, project, texts, app, routes_of(app, apps.len(), texts, &map)));
        services.extend(found.filter(|own| is_wanted(&own.app.place.path)));
    }
    let is_alone = services.len() == 1;
    // What lies in another project is that one's affair.
    let is_in_reach = |file: &&RepoPath| {
        let is_in = |project: &QaProject| file.is_within(&project.folder);
        let is_anothers = projects.keys().any(|project| !project.folder.is_root() && is_in(project));
        (services.iter().any(|service| is_in(&service.project)) || !is_anothers)
            && scopes.iter().any(|scope| sources(scope).is_in_scope(file))
    };
    let specifications = match named.is_empty() {
        true => specifications::among(ports, survey.files.iter().filter(is_in_reach))?,
        false => named
            .iter()
            .map(|file| Ok(((*file).clone(), specifications::read(ports, file)?)))
            .collect::<Result<_, Error>>()?,
    };
    for service in &mut services {
        let fit = |(file, api): &(RepoPath, Api)| {
            let (overlap, is_near) = (api.overlap(&service.routes()), file.is_within(&service.project.folder));
            let is_named = !named.is_empty() && (is_alone || !places.is_empty());
            let closeness = file.ancestors().filter(|folder| service.app.place.path.is_within(folder)).count();
            // One shared path such as /health does not make another service's specification this one's.
            let is_shared = overlap * 2 >= api.operation_count().min(service.endpoints.len()) && overlap > 0;
            (is_named || is_shared || service.endpoints.is_empty() && (is_near || is_alone))
                .then_some((overlap, closeness))
        };
        let best = specifications.iter().filter_map(|own| Some((fit(own)?, own))).max_by_key(|(fit, _)| *fit);
        (service.specification_file, service.specification) = best.map(|(_, own)| own.clone()).unzip();
        let read = service.specification.iter().flat_map(Api::texts);
        let read: String = read.map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n")).collect();
        let author =
            ports.author.map(|author| format!("{} {}", author.name(), ports.proposer.is_some())).unwrap_or_default();
        service.origin = digest(&[service.origin.as_bytes(), read.as_bytes(), author.as_bytes()]);
    }
    services.retain(|service| named.is_empty() || service.specification.is_some());
    match services.is_empty() {
        true => {
            Err(Error::NoApplication(places.first().or(targets.first()).map(ToString::to_string).unwrap_or_default()))
        }
        false => Ok(services),
    }
}

fn apps_in(
    ports: &Ports,
    survey: &ProjectIndex,
    project: &QaProject,
    texts: &Texts,
    map: &ProjectMap,
) -> Result<Vec<App>, Error> {
    let in_each =
        |find: fn(&RepoPath, &str) -> Option<App>| texts.iter().filter_map(|(file, text)| find(file, text)).collect();
    let mut apps: Vec<App> = match project.runner {
        RunnerKind::Pytest => python_apps::find(ports, survey, texts)?,
        RunnerKind::Go => go_apps(texts),
        _ => Some(in_each(js_app)).filter(|apps: &Vec<App>| !apps.is_empty()).unwrap_or_else(|| in_each(plain_js_app)),
    };
    let is_a_root = |file: &RepoPath| map.endpoints.iter().flat_map(|own| &own.root).any(|root| root.at.file == *file);
    let is_mounted = |file: &RepoPath| {
        map.mounts.iter().any(|mount| mount.child == *file && mount.at.file != *file) && !is_a_root(file)
    };
    // A file that only serves another's application, or adds no route of its own, is not a second one.
    if apps.iter().any(|app| is_a_root(&app.place.path)) && project.runner != RunnerKind::Go {
        let is_listed = |app: &App| matches!(&app.entry, Entry::Python(own) if matches!(own.kind, PythonKind::Starlette | PythonKind::Django));
        apps.retain(|app| is_a_root(&app.place.path) || is_listed(app));
    } else if apps.iter().any(|app| !is_mounted(&app.place.path)) {
        apps.retain(|app| !is_mounted(&app.place.path));
    }
    Ok(apps)
}

/// Those that hang from the application; or for a project's only one, all that anything serves.
fn routes_of(app: &App, apps: usize, texts: &Texts, map: &ProjectMap) -> Vec<Endpoint> {
    let in_project = || map.endpoints.iter().filter(|own| texts.iter().any(|(file, _)| *file == own.at.file));
    let is_its_own = |endpoint: &&Endpoint| match (&app.entry, &endpoint.root) {
        (Entry::Python(entry), _) if entry.kind == PythonKind::Django => endpoint.framework == Framework::Django,
        (Entry::Go(_), root) => {
            root.as_ref().map_or(&endpoint.at, |root| &root.at).file.parent() == app.place.path.parent()
        }
        (_, root) => root.as_ref().is_some_and(|root| root.at.file == app.place.path),
    };
    let own: Vec<Endpoint> = in_project().filter(is_its_own).cloned().collect();
    if own.is_empty() && apps == 1 { in_project().cloned().collect() } else { own }
}

fn service(
    survey: &ProjectIndex,
    request: &ApiRequest,
    project: &QaProject,
    texts: &Texts,
    app: &App,
    endpoints: Vec<Endpoint>,
) -> Service {
    let (path, folder) = (&app.place.path, &project.folder);
    let unnamed = || Module {
        path: path.clone(),
        import: path.to_string(),
        root: folder.clone(),
        member: folder.clone(),
        set_aside: None,
    };
    let mut secrets = request.guidance.secrets.clone();
    texts.iter().for_each(|(_, text)| secrets.learn(text));
    let obstacle = |reason: &str, hint| Some(ModuleError::Api { reason: reason.into(), hint });
    let obstacle = match &app.entry {
        Entry::JavaScript(entry) if entry.listens => obstacle(
            "it starts to listen as soon as it is imported",
            "move the call of `listen` to a file of its own, or under a check that this is the main module",
        ),
        _ if project.runner == RunnerKind::Npm => {
            obstacle("its package has neither jest nor vitest", "install one of them")
        }
        _ => None,
    };
    Service {
        app: app.clone(),
        module: survey.map.module(path).cloned().unwrap_or_else(unnamed),
        project: project.clone(),
        endpoints,
        sources: texts.clone(),
        specification: None,
        specification_file: None,
        origin: digest(&texts.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>()),
        secrets,
        obstacle,
    }
}
