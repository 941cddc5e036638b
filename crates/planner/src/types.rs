//! Checks the types that a specification names.

use testcraft_feature::specification::{Field, Kind, Payload};

use super::Refusal;
use super::draft::{Drafts, Tier};
use super::resources::Feature;
use super::syntax::Syntax;
use super::words::is_taken_class;

/// Refuses a type that the file which names it cannot import.
pub(super) fn refuse_unknown(drafts: &Drafts, feature: &Feature) -> Result<(), Refusal> {
    let parts = &feature.parts;
    let new = |tier: Tier| drafts.all.iter().flat_map(|draft| &draft.sources).filter(move |source| source.tier == tier);
    let is_known = |tier: Option<Tier>, name: &String| match tier.map(|tier| (tier, drafts.side(tier))) {
        None => parts.api.values().any(|module| module.schemas.named(name).is_some()),
        Some((tier, Ok(side))) if side.dialect().is_typed => {
            let is_new =
                new(tier).any(|source| Syntax::parse(&source.rendered.text, side.dialect().is_python).defines(name));
            is_new || is_taken_class(name) || side.symbols.iter().any(|symbol| symbol.name == *name)
        }
        Some(_) => true,
    };
    let mut used: Vec<(String, Option<Tier>, &Field)> = Vec::new();
    for (name, module) in parts.api.iter() {
        let payloads = module.endpoints.values().flat_map(|endpoint| endpoint.request.iter().chain(&endpoint.response));
        let inline = payloads.flat_map(|payload| match payload {
            Payload::Typed(field) => vec![&**field],
            Payload::Fields(fields) => fields.values().collect(),
        });
        used.extend(
            module
                .schemas
                .values()
                .flat_map(|schema| schema.values())
                .chain(inline)
                .map(|field| (format!("api.{name}"), None, field)),
        );
    }
    let services =
        parts.services.iter().map(|(name, service)| (format!("services.{name}"), Tier::Server, &service.functions));
    for (at, tier, functions) in services.chain(
        parts.contexts.iter().map(|(name, context)| (format!("contexts.{name}"), Tier::Client, &context.actions)),
    ) {
        used.extend(
            functions
                .values()
                .flat_map(|function| function.parameters.values().chain(&function.returns))
                .map(|field| (at.clone(), Some(tier), field)),
        );
    }
    let states =
        parts.contexts.iter().map(|(name, context)| (format!("contexts.{name}"), Tier::Client, &context.state));
    let props =
        parts.components.iter().map(|(name, component)| (format!("components.{name}"), Tier::Client, &component.props));
    for (at, tier, fields) in states.chain(props).chain(
        parts
            .middleware
            .iter()
            .map(|(name, middleware)| (format!("middleware.{name}"), Tier::Server, &middleware.provides)),
    ) {
        used.extend(fields.values().map(|field| (at.clone(), Some(tier), field)));
    }
    for (at, tier, field) in used {
        match &field.kind {
            Kind::Named(name) if !is_known(tier, name) => {
                let wanted = if tier.is_none() {
                    "among the `schemas`"
                } else {
                    "a schema, a table's class or a class of the project"
                };
                return Err(Refusal(format!("{at}: the type {name} is not {wanted}")));
            }
            Kind::Callback if tier != Some(Tier::Client) => {
                return Err(Refusal(format!("{at}: only React's parts take a callback")));
            }
            _ => {}
        }
    }
    Ok(())
}
