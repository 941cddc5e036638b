//! From a specification to a plan, with no model.

use testcraft_domain::feature::Plan;
use testcraft_domain::specification::{Field, Kind, Payload, Specification};

use super::client::Client;
use super::draft::{Drafts, Part};
use super::project::{Project, most_common};
use super::resources::Feature;
use super::server::Server;
use super::source::defined_names;
use super::words::is_taken_class;
use super::{Refusal, backend, screens, steps, suites, tables};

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
    let modules = backend::modules(&mut drafts, &feature, &mut suites)?;
    screens::callers(&mut drafts, &feature, &modules)?;
    screens::contexts(&mut drafts, &feature)?;
    screens::components(&mut drafts, &feature, &mut suites)?;
    refuse_unknown_types(&drafts, &feature)?;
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

/// A type that is named must be one that the file which names it can import.
fn refuse_unknown_types(drafts: &Drafts, feature: &Feature) -> Result<(), Refusal> {
    let parts = &feature.parts;
    let new = |part: Part| drafts.all.iter().flat_map(|draft| &draft.sources).filter(move |source| source.part == part);
    let is_known = |part: Option<Part>, name: &String| match part.map(|part| (part, drafts.side(part))) {
        None => parts.api.values().any(|module| module.schemas.named(name).is_some()),
        Some((part, Ok(side))) if side.dialect().is_typed => {
            let is_new = new(part).any(|source| defined_names(&source.rendered.text).contains(name));
            is_new || is_taken_class(name) || side.symbols.iter().any(|symbol| symbol.name == *name)
        }
        Some(_) => true,
    };
    let mut used: Vec<(String, Option<Part>, &Field)> = Vec::new();
    for (name, module) in parts.api.iter() {
        let payloads = module.endpoints.values().flat_map(|own| own.request.iter().chain(&own.response));
        let inline = payloads.flat_map(|payload| match payload {
            Payload::Typed(field) => vec![&**field],
            Payload::Fields(fields) => fields.values().collect(),
        });
        used.extend(
            module
                .schemas
                .values()
                .flat_map(|own| own.values())
                .chain(inline)
                .map(|field| (format!("api.{name}"), None, field)),
        );
    }
    let services = parts.services.iter().map(|(name, own)| (format!("services.{name}"), Part::Server, &own.functions));
    for (at, part, functions) in services
        .chain(parts.contexts.iter().map(|(name, own)| (format!("contexts.{name}"), Part::Client, &own.actions)))
    {
        used.extend(
            functions
                .values()
                .flat_map(|own| own.parameters.values().chain(&own.returns))
                .map(|field| (at.clone(), Some(part), field)),
        );
    }
    let states = parts.contexts.iter().map(|(name, own)| (format!("contexts.{name}"), Part::Client, &own.state));
    let props = parts.components.iter().map(|(name, own)| (format!("components.{name}"), Part::Client, &own.props));
    for (at, part, fields) in states
        .chain(props)
        .chain(parts.middleware.iter().map(|(name, own)| (format!("middleware.{name}"), Part::Server, &own.provides)))
    {
        used.extend(fields.values().map(|field| (at.clone(), Some(part), field)));
    }
    for (at, part, field) in used {
        match &field.kind {
            Kind::Named(name) if !is_known(part, name) => {
                let wanted = if part.is_none() {
                    "among the `schemas`"
                } else {
                    "a schema, a table's class or a class of the project"
                };
                return Err(Refusal(format!("{at}: the type {name} is not {wanted}")));
            }
            Kind::Callback if part != Some(Part::Client) => {
                return Err(Refusal(format!("{at}: only React's parts take a callback")));
            }
            _ => {}
        }
    }
    Ok(())
}
