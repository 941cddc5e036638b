//! The service, middleware and endpoint templates.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testcraft_domain::RepoPath;
use testcraft_domain::feature::{Category, IntegrationKind, IntegrationPoint, Task};
use testcraft_domain::map::ExportKind;
use testcraft_domain::specification::{Endpoint, Function, Module, Named};

use super::Refusal;
use super::draft::{Draft, Drafts, Part, Visibility};
use super::fastify::service_class;
use super::fields::{refuse_among, view, views};
use super::imports::{Form, Symbol};
use super::layout::Role;
use super::modules::ModuleView;
use super::mounting;
use super::resources::Feature;
use super::server::Server;
use super::source::pattern;
use super::suites::Suite;
use super::words::{PYTHON_WORDS, SCRIPT_WORDS, camel, kebab, snake, words};

const AFTER_THE_TABLES: [Category; 2] = [Category::Infrastructure, Category::Database];

pub(super) fn services(drafts: &mut Drafts, feature: &Feature, suites: &mut Vec<Suite>) -> Result<(), Refusal> {
    for (name, service) in feature.parts.services.iter() {
        let (server, class, at) = (drafts.server()?, service_class(name), format!("services.{name}"));
        let path = server.layout.path(Role::Service, &feature.subject(name));
        let mut draft =
            Draft::new(Task::new(format!("service-{}", kebab(name)), format!("Write {class}"), Category::Service));
        let functions =
            functions(&mut draft, &path, &format!("{at}.functions"), &service.functions, server.is_python())?;
        let own = json!({ "class": class, "description": service.description, "helpers": service.helpers, "functions": functions });
        draft.add(
            Part::Server,
            &path,
            server.side.renderer.file(&server.template("service"), &json!({ "service": own }))?,
            Visibility::Shared,
        );
        drafts.push(draft, &AFTER_THE_TABLES);
        let file =
            if server.is_python() { format!("{}_service", snake(name)) } else { format!("{}.service", kebab(name)) };
        suites.push(Suite::new(Part::Server, &at, &class, server.side.test_path(&path, &file), &service.tests));
    }
    Ok(())
}

/// Those without a body are left to do.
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
        let mut draft = Draft::new(Task::new(
            format!("middleware-{}", kebab(name)),
            format!("Write the middleware {function}"),
            Category::Api,
        ));
        let own = json!({ "function": function, "description": middleware.description, "provides": views(&middleware.provides), "code": middleware.code });
        draft.add(
            Part::Server,
            &path,
            server.side.renderer.file(&server.template("middleware"), &json!({ "middleware": own }))?,
            Visibility::Shared,
        );
        if middleware.code.is_none() {
            draft.leave(Some(&path), format!("the body of {at}"));
        }
        drafts.push(draft, &AFTER_THE_TABLES);
    }
    Ok(())
}

fn middleware_of(server: &Server, feature: &Feature, name: &str) -> (String, RepoPath) {
    (
        if server.is_python() { snake(name) } else { camel(name) },
        server.layout.path(Role::Middleware, &feature.subject(name)),
    )
}

/// Puts the middleware that is written in front of the project's own routes.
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
                let symbol = Symbol::of_file(&function, &file, Form::Named);
                match guarded.iter_mut().find(|(own, _)| *own == router) {
                    Some((_, symbols)) if symbols.contains(&symbol) => {}
                    Some((_, symbols)) => symbols.push(symbol),
                    None => guarded.push((router, vec![symbol])),
                }
            }
        }
    }
    for (router, symbols) in guarded {
        for change in mounting::guard(drafts.project, drafts.server()?, router, &symbols) {
            draft.change(Part::Server, &router.at.file, change);
        }
    }
    Ok(())
}

/// Gives each module as the client and the documentation are to see it.
pub(super) fn modules(drafts: &mut Drafts, feature: &Feature, suites: &mut Vec<Suite>) -> Result<Vec<Value>, Refusal> {
    let (mut all, mut shapes, mut routes) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (name, module) in feature.parts.api.iter() {
        let server = drafts.server()?;
        let partial = feature.resource(name).map(|resource| resource.partial.as_str());
        let view = ModuleView::of(name, module, partial, server.is_python())?;
        if let Some(shape) = view.shapes.iter().find(|shape| {
            !shapes.insert(shape.name.clone()) || feature.tables.iter().any(|table| table.class == shape.name)
        }) {
            return Err(Refusal(format!(
                "api.{name}: something else is called {} too; rename the schema or the endpoint",
                shape.name
            )));
        }
        let route = |method: &str, path: &str| {
            (method.to_owned(), pattern(r"\{[^}]*\}").replace_all(path.trim_end_matches('/'), "{}").into_owned())
        };
        for Endpoint { method, path, .. } in module.endpoints.values() {
            let known = server
                .endpoints(drafts.project)
                .into_iter()
                .find(|own| route(&own.method, &own.path) == route(method.name(), path));
            if known.is_some() || !routes.insert(route(method.name(), path)) {
                let place = known.map_or("in this specification".into(), |own| format!("at {}", own.at));
                return Err(Refusal(format!("api.{name}: {} {path} exists already, {place}", method.name())));
            }
        }
        all.push(module_of(drafts, feature, (name, module), view, suites)?);
    }
    Ok(all)
}

fn module_of(
    drafts: &mut Drafts,
    feature: &Feature,
    (name, module): (&str, &Module),
    mut view: ModuleView,
    suites: &mut Vec<Suite>,
) -> Result<Value, Refusal> {
    let (project, server, at, resource) =
        (drafts.project, drafts.server()?, format!("api.{name}"), feature.resource(name));
    let (renderer, path_of) = (&server.side.renderer, |role| server.layout.path(role, &feature.subject(name)));
    let (routes, has_controller) = (path_of(Role::Routes), !server.is_python() && server.layout.has(Role::Controller));
    let handlers = if has_controller { path_of(Role::Controller) } else { routes.clone() };
    let paths: Vec<&str> = module.endpoints.values().map(|endpoint| endpoint.path.as_str()).collect();
    let mounting = mounting::mount(project, server, name, &routes, &paths)?;
    let mut draft = Draft::new(Task::new(
        format!("api-{}", kebab(name)),
        format!("Serve the endpoints of {}", words(name)),
        Category::Api,
    ));
    let file = if server.is_python() { snake(name) } else { kebab(name) };
    let mut suite = Suite::new(Part::Server, &at, &words(name), server.side.test_path(&routes, &file), &module.tests);
    suite.helpers.clone_from(&module.test_helpers);
    let mut imports = Vec::new();
    for (index, (own, endpoint)) in module.endpoints.iter().enumerate() {
        let is_checkable = resource.is_none()
            && endpoint.middleware.is_empty()
            && !endpoint.path.contains('{')
            && server.can_test_requests;
        let is_checkable = is_checkable && view.needs_a_field(&view.endpoints[index]);
        let endpoint_view = &mut view.endpoints[index];
        let local = endpoint.path.strip_prefix(&mounting.prefix).unwrap_or(&endpoint.path);
        endpoint_view["local_path"] = match (server.is_python(), local) {
            (true, _) => json!(local),
            (false, "") => json!("/"),
            (false, _) => json!(pattern(r"\{(\w+)\}").replace_all(local, ":$1")),
        };
        let middleware = endpoint.middleware.iter().map(|used| {
            resolved(drafts, feature, used, &mut imports).map_err(|why| Refusal(format!("{at}.endpoints.{own}: {why}")))
        });
        endpoint_view["middleware"] = json!(middleware.collect::<Result<Vec<_>, _>>()?);
        if is_checkable {
            let code = renderer.body(&server.template("refusal"), &json!({ "endpoint": endpoint_view }))?;
            suite.add(format!("{} refuses an empty body", words(own)), code);
        }
        if endpoint.code.is_none() {
            draft.leave(Some(&handlers), format!("the body of {at}.endpoints.{own}"));
        }
        draft.task.integration_points.push(IntegrationPoint {
            kind: IntegrationKind::ApiCall,
            target: format!("{} {}", endpoint.method.name(), endpoint.path),
            target_file: Some(routes.clone()),
            description: String::new(),
            validation_test: Some(suite.path.clone()).filter(|_| module.tests.values().any(Option::is_some)),
        });
    }
    let module_view = json!({
        "name": name,
        "description": module.description,
        "helpers": module.helpers,
        "plugin": mounting::plugin(name),
        "prefix": mounting.own_prefix,
        "conflict": resource.map(|resource| &resource.conflict),
        "shapes": view.shapes,
        "endpoints": view.endpoints,
    });
    let variables =
        json!({ "module": module_view, "has_controller": has_controller, "is_autoloaded": server.autoload.is_some() });
    if view.shapes.iter().any(|shape| shape.is_a_body() || !server.is_python()) {
        let mut schemas = Draft::new(Task::new(
            format!("schemas-{}", kebab(name)),
            format!("Write the schemas of {}", words(name)),
            Category::Api,
        ));
        schemas.add(
            Part::Server,
            &path_of(Role::Schemas),
            renderer.file(&server.template("schemas"), &variables)?,
            Visibility::Shared,
        );
        schemas.group = name.into();
        drafts.push(schemas, &[]);
    }
    if has_controller {
        draft.add(Part::Server, &handlers, renderer.file("fastify/controller", &variables)?, Visibility::Shared);
    }
    draft
        .add(Part::Server, &routes, renderer.file(&server.template("routes"), &variables)?, Visibility::Private)
        .rendered
        .imports
        .extend(imports);
    mounting.changes.into_iter().for_each(|(path, change)| draft.change(Part::Server, &path, change));
    draft.group = name.into();
    drafts.push(draft, &AFTER_THE_TABLES);
    suites.push(suite);
    Ok(module_view)
}

/// The function for a name of the specification's or of the project's.
fn resolved(drafts: &Drafts, feature: &Feature, name: &str, imports: &mut Vec<Symbol>) -> Result<String, String> {
    let server = drafts.server().map_err(|refusal| refusal.0)?;
    if let Some(own) = feature.parts.middleware.names().find(|own| snake(own) == snake(name)) {
        return Ok(middleware_of(server, feature, own).0);
    }
    let sources = drafts.project.sources(&server.side.folder, server.is_python());
    let symbol =
        drafts.project.symbols(&sources, |export| export.name == name && export.kind != ExportKind::Type).pop();
    imports.push(symbol.ok_or_else(|| {
        format!("the middleware {name:?} is not in the specification, nor exported by one file of the project")
    })?);
    Ok(name.into())
}
