//! Checks the types that a specification names.

use testcraft_feature::specification::{Field, Function, Kind, Named, Payload};

use super::Refusal;
use super::draft::{Drafts, Source, Tier};
use super::resources::Feature;
use super::syntax::Syntax;
use super::words::is_taken_class;

/// Refuses a type that the file which names it cannot import.
pub(super) fn refuse_unknown(drafts: &Drafts, feature: &Feature) -> Result<(), Refusal> {
    let parts = &feature.parts;
    let is_known = |tier: Option<Tier>, name: &String| match tier.map(|tier| (tier, drafts.side(tier))) {
        None => parts.api.values().any(|module| module.schemas.named(name).is_some()),
        Some((tier, Ok(side))) if side.dialect().is_typed => {
            let defines =
                |source: &Source| Syntax::parse(&source.rendered.text, side.dialect().is_python).defines(name);
            drafts.sources(tier).any(defines) || is_taken_class(name) || side.has_symbol(name)
        }
        Some(_) => true,
    };
    let check = |at: String, tier: Option<Tier>, fields: Vec<&Field>| {
        let wanted =
            if tier.is_none() { "among the `schemas`" } else { "a schema, a table's class or a class of the project" };
        fields.into_iter().try_for_each(|field| match &field.kind {
            Kind::Named(name) if !is_known(tier, name) => {
                Err(Refusal(format!("{at}: the type {name} is not {wanted}")))
            }
            Kind::Callback if tier != Some(Tier::Client) => {
                Err(Refusal(format!("{at}: only React's parts take a callback")))
            }
            _ => Ok(()),
        })
    };
    for (name, module) in parts.api.iter() {
        let payloads = module.endpoints.values().flat_map(|endpoint| endpoint.request.iter().chain(&endpoint.response));
        let inline = payloads.flat_map(|payload| match payload {
            Payload::Typed(field) => vec![&**field],
            Payload::Fields(fields) => fields.values().collect(),
        });
        check(format!("api.{name}"), None, module.schemas.values().flat_map(Named::values).chain(inline).collect())?;
    }
    for (name, service) in parts.services.iter() {
        check(format!("services.{name}"), Some(Tier::Server), signatures(&service.functions))?;
    }
    for (name, context) in parts.contexts.iter() {
        check(format!("contexts.{name}"), Some(Tier::Client), signatures(&context.actions))?;
    }
    for (name, context) in parts.contexts.iter() {
        check(format!("contexts.{name}"), Some(Tier::Client), context.state.values().collect())?;
    }
    for (name, component) in parts.components.iter() {
        check(format!("components.{name}"), Some(Tier::Client), component.props.values().collect())?;
    }
    for (name, middleware) in parts.middleware.iter() {
        check(format!("middleware.{name}"), Some(Tier::Server), middleware.provides.values().collect())?;
    }
    Ok(())
}

/// The parameters and the results of the functions.
fn signatures(functions: &Named<Function>) -> Vec<&Field> {
    functions.values().flat_map(|function| function.parameters.values().chain(&function.returns)).collect()
}
