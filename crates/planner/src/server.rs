//! Finds the server that a feature is added to, and describes it alike for every stack.

use std::cmp::Reverse;

use serde_json::Value;
use testcraft_domain::RepoPath;
use testcraft_feature::specification::Specification;
use testcraft_map::model::{Endpoint, Framework, Router};

use super::layout::{Examples, Layout};
use super::migrations::Migrations;
use super::project::{Project, is_test, most_common};
use super::render::Rendered;
use super::side::Side;
use super::text::found;
use super::words::is_among;
use super::{Refusal, fastapi, fastify};

/// The FastAPI or Fastify server that a feature is added to.
pub(super) struct Server {
    pub(super) side: Side,
    pub(super) framework: Framework,
    /// This is `None` where a command line makes the application.
    pub(super) app: Option<Router>,
    pub(super) layout: Layout,
    /// The migration tool, or why no table can be added.
    pub(super) migrations: Result<Migrations, String>,
    /// The database's address as a plan gives it, if the code shows it.
    pub(super) database: Option<String>,
    /// The folder whose files are all loaded as routes, and the prefix that they get.
    pub(super) autoload: Option<(RepoPath, String)>,
    /// Whether a test can send a request, and whether it can also put rows where the request will see them.
    pub(super) can_test_requests: bool,
    pub(super) can_test_rows: bool,
    /// For Python: the interpreter, and statements that leave the application in `app`.
    pub(super) loader: Option<(String, String)>,
}

impl Server {
    pub(super) fn find(project: &Project, specification: &Specification) -> Result<Self, Refusal> {
        let within = specification.project.server.clone().unwrap_or_default();
        let is_wanted = |file: &RepoPath| file.is_within(&within) && !is_test(file);
        let is_an_app = |router: &&Router| {
            let is_known = matches!(router.framework, Framework::Fastify | Framework::FastApi);
            is_known && router.is_application && is_wanted(&router.at.file)
        };
        let mut apps: Vec<&Router> = project.map.routers.iter().filter(is_an_app).collect();
        let served =
            |app: &Router| project.map.endpoints.iter().filter(|endpoint| endpoint.root.as_ref() == Some(app)).count();
        apps.sort_by_key(|app| Reverse(served(app)));
        let home =
            |app: &Router| project.home(&app.at.file.parent(), &["package.json", "pyproject.toml", "requirements.txt"]);
        if let Some(other) = apps.iter().find(|other| served(other) > 0 && home(other) != home(apps[0])) {
            return Err(Refusal(format!(
                "there are servers in {} and {}; name the folder of one in `project.server`",
                apps[0].at.file, other.at.file
            )));
        }
        let loader =
            project.map.files.keys().find(|file| is_wanted(file) && project.imports(file, "@fastify/autoload"));
        let mut server = match (apps.first().copied(), loader) {
            (Some(app), _) if app.framework == Framework::FastApi => fastapi::server(project, specification, app)?,
            (Some(app), _) => fastify::server(project, specification, &app.at.file, Some(app))?,
            (None, Some(file)) => fastify::server(project, specification, file, None)?,
            (None, None) => {
                let other = most_common(project.map.endpoints.iter().map(|endpoint| endpoint.framework));
                let seen = other.map(|name| format!(", only routes of {name}")).unwrap_or_default();
                return Err(Refusal(format!(
                    "there is no Fastify or FastAPI application in {within}{seen}; the templates are for these two"
                )));
            }
        };
        server.database = specification.project.database.clone().or(server.database);
        Ok(server)
    }

    pub(super) fn is_python(&self) -> bool {
        self.framework == Framework::FastApi
    }

    /// The template of that name for its stack.
    pub(super) fn template(&self, name: &str) -> String {
        format!("{}/{name}", self.framework)
    }

    /// A file from that template.
    pub(super) fn file(&self, name: &str, variables: &Value) -> Result<Rendered, Refusal> {
        self.side.renderer.file(&self.template(name), variables)
    }

    pub(super) fn endpoints<'a>(&self, project: &'a Project) -> Vec<&'a Endpoint> {
        endpoints(project, self.framework, &self.side.folder)
    }

    /// The prefix that most endpoints have, such as `/api/v1`.
    pub(super) fn usual_prefix(&self, project: &Project) -> String {
        let prefix = |endpoint: &&Endpoint| found(r"^((?:/(?:api|v\d+))+)(?:/|$)", &endpoint.path);
        most_common(self.endpoints(project).iter().filter_map(prefix)).unwrap_or_default()
    }
}

fn endpoints<'a>(project: &'a Project, framework: Framework, folder: &RepoPath) -> Vec<&'a Endpoint> {
    let is_own = |endpoint: &&Endpoint| {
        endpoint.framework == framework && endpoint.at.file.is_within(folder) && !is_test(&endpoint.at.file)
    };
    project.map.endpoints.iter().filter(is_own).collect()
}

/// A database's address as a plan gives it: a variable, a fixed value, or a variable with a fallback.
pub(super) fn database_address(variable: Option<&str>, fixed: Option<String>) -> Option<String> {
    match (variable, fixed) {
        (Some(name), Some(fixed)) => Some(format!("${{{name}:-{fixed}}}")),
        (Some(name), None) => Some(format!("${{{name}}}")),
        (None, fixed) => fixed,
    }
}

pub(super) fn examples<'a>(
    project: &'a Project,
    framework: Framework,
    (folder, entry): (&RepoPath, &RepoPath),
    sources: &'a [&'a RepoPath],
) -> Examples<'a> {
    let mut routes: Vec<&RepoPath> =
        endpoints(project, framework, folder).iter().map(|endpoint| &endpoint.at.file).collect();
    routes.dedup();
    let models = project.model_files().filter(|file| sources.contains(file) && !is_test(file)).collect();
    // The folder that holds both the application and its routes, or the one below it if the application stands apart.
    let routed = routes.iter().find(|file| **file != entry).map_or(entry.parent(), |file| file.parent());
    let shared = entry.parent().ancestors().find(|ancestor| routed.is_within(ancestor)).unwrap_or_default();
    let top = routed.ancestors().find(|ancestor| {
        ancestor.parent() == *folder && ancestor != folder && !is_among(ancestor.name(), "routes routers api")
    });
    let home = if shared == *folder { top.filter(|top| *top != routed).unwrap_or(shared) } else { shared };
    Examples { home, sources, routes, models, autoloaded: None }
}
