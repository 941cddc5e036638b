//! Drafts the services and the middleware.

use serde_json::{Value, json};
use testcraft_domain::RepoPath;
use testcraft_feature::Category;
use testcraft_feature::specification::{Function, Named};

use super::draft::{Draft, Drafts, Tier, Visibility};
use super::fastify::service_class;
use super::fields::{refuse_among, view, views};
use super::imports::Symbol;
use super::layout::Role;
use super::resources::Feature;
use super::server::Server;
use super::suites::Suite;
use super::words::{PYTHON_WORDS, SCRIPT_WORDS, camel, kebab, snake};
use super::{Refusal, mounting};

pub(super) const AFTER_THE_TABLES: [Category; 2] = [Category::Infrastructure, Category::Database];

pub(super) fn services(drafts: &mut Drafts, feature: &Feature, suites: &mut Vec<Suite>) -> Result<(), Refusal> {
    for (name, service) in feature.parts.services.iter() {
        let (server, class, at) = (drafts.server()?, service_class(name), format!("services.{name}"));
        let path = server.layout.path(Role::Service, &feature.subject(name));
        let mut draft = Draft::of_part("service", name, format!("Write {class}"), Category::Service);
        let functions =
            functions(&mut draft, &path, &format!("{at}.functions"), &service.functions, server.is_python())?;
        let view = json!({ "class": class, "description": service.description, "helpers": service.helpers, "functions": functions });
        draft.add(Tier::Server, &path, server.file("service", &json!({ "service": view }))?, Visibility::Shared);
        drafts.push(draft, &AFTER_THE_TABLES);
        let file =
            if server.is_python() { format!("{}_service", snake(name)) } else { format!("{}.service", kebab(name)) };
        suites.push(Suite::new(Tier::Server, &at, &class, server.side.test_path(&path, &file), &service.tests));
    }
    Ok(())
}

/// Describes the functions for a template. A function without a body is listed as work left.
pub(super) fn functions(
    draft: &mut Draft,
    path: &RepoPath,
    at: &str,
    functions: &Named<Function>,
    is_python: bool,
) -> Result<Vec<Value>, Refusal> {
    let mut all = Vec::new();
    for (name, function) in functions.iter() {
        let at = format!("{at}.{name}");
        let own_name = snake(name);
        let names = function.parameters.names().chain(is_python.then_some(own_name.as_str()));
        refuse_among(&at, names, &[if is_python { PYTHON_WORDS } else { SCRIPT_WORDS }])?;
        if function.code.is_none() {
            draft.leave(Some(path), format!("the body of {at}"));
        }
        let returns = function.returns.as_ref().map(|field| view("", field));
        all.push(json!({ "name": name, "description": function.description, "parameters": views(&function.parameters), "returns": returns, "code": function.code }));
    }
    Ok(all)
}

pub(super) fn middleware(drafts: &mut Drafts, feature: &Feature) -> Result<(), Refusal> {
    for (name, middleware) in feature.parts.middleware.iter() {
        let (server, at) = (drafts.server()?, format!("middleware.{name}"));
        let (function, path) = middleware_of(server, feature, name);
        refuse_among(&at, [function.as_str()].into_iter(), &[PYTHON_WORDS, SCRIPT_WORDS])?;
        let mut draft = Draft::of_part("middleware", name, format!("Write the middleware {function}"), Category::Api);
        let view = json!({ "function": function, "description": middleware.description, "provides": views(&middleware.provides), "code": middleware.code });
        draft.add(Tier::Server, &path, server.file("middleware", &json!({ "middleware": view }))?, Visibility::Shared);
        if middleware.code.is_none() {
            draft.leave(Some(&path), format!("the body of {at}"));
        }
        drafts.push(draft, &AFTER_THE_TABLES);
    }
    Ok(())
}

pub(super) fn middleware_of(server: &Server, feature: &Feature, name: &str) -> (String, RepoPath) {
    let function = if server.is_python() { snake(name) } else { camel(name) };
    (function, server.layout.path(Role::Middleware, &feature.subject(name)))
}

/// Puts each middleware that has a body in front of the existing routes that it applies to.
pub(super) fn attach(drafts: &Drafts, feature: &Feature, draft: &mut Draft) -> Result<(), Refusal> {
    let mut guarded: Vec<(_, Vec<Symbol>)> = Vec::new();
    for (name, middleware) in feature.parts.middleware.iter() {
        let server = drafts.server()?;
        let (function, file) = middleware_of(server, feature, name);
        for path in &middleware.applies_to {
            let routers = mounting::routers_of(drafts.project, server, path)
                .map_err(|why| Refusal(format!("middleware.{name}.applies_to: {why}")))?;
            if middleware.code.is_none() {
                draft.leave(Some(&file), format!("running {function} before {path}, once it is written"));
                continue;
            }
            for router in routers {
                let symbol = Symbol::named(&function, &file);
                match guarded.iter_mut().find(|(known, _)| *known == router) {
                    Some((_, symbols)) if symbols.contains(&symbol) => {}
                    Some((_, symbols)) => symbols.push(symbol),
                    None => guarded.push((router, vec![symbol])),
                }
            }
        }
    }
    for (router, symbols) in guarded {
        for change in mounting::guard(drafts.project, drafts.server()?, router, &symbols) {
            draft.change(Tier::Server, &router.at.file, change);
        }
    }
    Ok(())
}
