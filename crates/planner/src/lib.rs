//! Turns a feature specification into a plan that follows the project's conventions. It does no I/O.
//!
//! `server` and `client` read the conventions from the project's map. `resources` expands each resource into ordinary
//! parts, and a task is drafted for each part. `draft` then gives the files their imports, the tasks their order and the
//! edits their anchors.

mod backend;
mod client;
mod dialect;
mod draft;
mod editor;
mod endpoints;
mod expansion;
mod fastapi;
mod fastify;
mod fields;
mod imports;
mod layout;
mod migrations;
mod modules;
mod mounting;
mod overview;
mod package;
mod parents;
mod project;
mod render;
mod resources;
mod screens;
mod server;
mod side;
mod steps;
mod suites;
mod syntax;
mod tables;
mod text;
mod types;
mod words;

use testcraft_feature::Plan;
use testcraft_feature::specification::Specification;

use self::client::Client;
use self::draft::Drafts;
pub use self::overview::overview;
pub use self::project::Project;
use self::project::most_common;
use self::resources::Feature;
use self::server::Server;
pub use self::words::file_name;

/// A plan, and what the user should know about it.
pub struct Planned {
    pub plan: Plan,
    pub notes: Vec<String>,
}

/// Why a specification cannot be planned for this project.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

/// Plans the feature from templates. A body that the specification lacks is listed as work left.
pub fn plan(project: &Project, specification: &Specification) -> Result<Planned, Refusal> {
    let (server, client) = (Server::find(project, specification), Client::find(project, specification));
    let (mut drafts, mut suites) = (Drafts::new(project, &server, &client), Vec::new());
    let feature = Feature::of(&drafts, specification)?;
    let packages = steps::prepare(&mut drafts, &feature)?;
    tables::draft(&mut drafts, &feature.tables)?;
    backend::services(&mut drafts, &feature, &mut suites)?;
    backend::middleware(&mut drafts, &feature)?;
    let modules = endpoints::draft(&mut drafts, &feature, &mut suites)?;
    screens::callers(&mut drafts, &feature, &modules)?;
    screens::contexts(&mut drafts, &feature)?;
    screens::components(&mut drafts, &feature, &mut suites)?;
    types::refuse_unknown(&drafts, &feature)?;
    steps::integrate(&mut drafts, &feature)?;
    suites::draft(&mut drafts, &suites)?;
    steps::document_and_deploy(&mut drafts, &feature, &modules, &packages)?;
    steps::validate(&mut drafts);

    let mut notes = std::mem::take(&mut drafts.notes);
    if let Ok(server) = &server {
        let guard =
            most_common(server.endpoints(project).iter().filter_map(|endpoint| endpoint.authentication.as_ref()));
        let open = specification.resources.iter().find(|(_, resource)| resource.middleware.is_empty());
        notes.extend(guard.zip(open).map(|(guard, (name, _))| {
            format!("The project guards endpoints with {guard}, and resources.{name} names no `middleware`.")
        }));
    }
    if let (Err(Refusal(why)), false) = (&client, specification.resources.is_empty()) {
        let has_react = project.map.files.keys().any(|path| project.imports(path, "react"));
        notes.extend(has_react.then(|| format!("No page is planned, since {why}.")));
    }
    let database =
        server.as_ref().ok().and_then(|server| server.database.clone()).filter(|_| !feature.tables.is_empty());
    let plan =
        Plan { description: specification.description.clone(), database, ..drafts.into_plan(&specification.name)? };
    Ok(Planned { plan, notes })
}
