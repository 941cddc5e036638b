//! From a specification to a plan, with no model.

use testcraft_feature::Plan;
use testcraft_feature::specification::Specification;

use super::client::Client;
use super::draft::Drafts;
use super::project::{Project, most_common};
use super::resources::Feature;
use super::server::Server;
use super::{Refusal, backend, endpoints, screens, steps, suites, tables, types};

pub(super) struct Templated {
    pub(super) plan: Plan,
    /// What the user should know of it.
    pub(super) notes: Vec<String>,
}

pub(super) fn plan(project: &Project, specification: &Specification) -> Result<Templated, Refusal> {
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
        let guard = most_common(server.endpoints(project).iter().filter_map(|own| own.authentication.as_ref()));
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
    Ok(Templated { plan, notes })
}
