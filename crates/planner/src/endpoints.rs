//! Drafts the routes, schemas and handlers of each group of endpoints.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testcraft_feature::specification::{Endpoint, Module};
use testcraft_feature::{Category, IntegrationKind, IntegrationPoint};
use testcraft_map::model::ExportKind;

use super::backend::{AFTER_THE_TABLES, middleware_of};
use super::draft::{Draft, Drafts, Tier, Visibility};
use super::imports::Symbol;
use super::layout::Role;
use super::modules::{ModuleView, Shape};
use super::resources::Feature;
use super::suites::Suite;
use super::text::pattern;
use super::words::{kebab, snake, words};
use super::{Refusal, mounting};

/// Returns a description of each group, for the templates of the client and the documentation.
pub(super) fn draft(drafts: &mut Drafts, feature: &Feature, suites: &mut Vec<Suite>) -> Result<Vec<Value>, Refusal> {
    let (mut all, mut shapes, mut routes) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (name, module) in feature.parts.api.iter() {
        let server = drafts.server()?;
        let partial = feature.resource(name).map(|resource| resource.partial.as_str());
        let view = ModuleView::of(name, module, partial, server.is_python())?;
        for Shape { name: shape, .. } in &view.shapes {
            if !shapes.insert(shape.clone()) || feature.tables.iter().any(|table| table.class == *shape) {
                let why = format!("something else is called {shape} too; rename the schema or the endpoint");
                return Err(Refusal(format!("api.{name}: {why}")));
            }
        }
        let route = |method: &str, path: &str| {
            (method.to_owned(), pattern(r"\{[^}]*\}").replace_all(path.trim_end_matches('/'), "{}").into_owned())
        };
        for Endpoint { method, path, .. } in module.endpoints.values() {
            let wanted = route(&method.to_string(), path);
            let known =
                server.endpoints(drafts.project).into_iter().find(|known| route(&known.method, &known.path) == wanted);
            if known.is_some() || !routes.insert(wanted) {
                let place = known.map_or("in this specification".into(), |existing| format!("at {}", existing.at));
                return Err(Refusal(format!("api.{name}: {method} {path} exists already, {place}")));
            }
        }
        all.push(draft_module(drafts, feature, (name, module), view, suites)?);
    }
    Ok(all)
}

fn draft_module(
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
    let mut draft = Draft::of_part("api", name, format!("Serve the endpoints of {}", words(name)), Category::Api);
    let file = if server.is_python() { snake(name) } else { kebab(name) };
    let mut suite = Suite::new(Tier::Server, &at, &words(name), server.side.test_path(&routes, &file), &module.tests);
    suite.helpers.clone_from(&module.test_helpers);
    let mut imports = Vec::new();
    for (index, (endpoint_name, endpoint)) in module.endpoints.iter().enumerate() {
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
            middleware_called(drafts, feature, used, &mut imports)
                .map_err(|why| Refusal(format!("{at}.endpoints.{endpoint_name}: {why}")))
        });
        endpoint_view["middleware"] = json!(middleware.collect::<Result<Vec<_>, _>>()?);
        if is_checkable {
            let code = renderer.body(&server.template("refusal"), &json!({ "endpoint": endpoint_view }))?;
            suite.add(format!("{} refuses an empty body", words(endpoint_name)), code);
        }
        if endpoint.code.is_none() {
            draft.leave(Some(&handlers), format!("the body of {at}.endpoints.{endpoint_name}"));
        }
        draft.task.integration_points.push(IntegrationPoint {
            kind: IntegrationKind::ApiCall,
            target: format!("{} {}", endpoint.method, endpoint.path),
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
        let mut schemas =
            Draft::of_part("schemas", name, format!("Write the schemas of {}", words(name)), Category::Api);
        schemas.add(Tier::Server, &path_of(Role::Schemas), server.file("schemas", &variables)?, Visibility::Shared);
        schemas.group = name.into();
        drafts.push(schemas, &[]);
    }
    if has_controller {
        draft.add(Tier::Server, &handlers, renderer.file("fastify/controller", &variables)?, Visibility::Shared);
    }
    let mut rendered = server.file("routes", &variables)?;
    rendered.imports.extend(imports);
    draft.add(Tier::Server, &routes, rendered, Visibility::Private);
    mounting.changes.into_iter().for_each(|(path, change)| draft.change(Tier::Server, &path, change));
    draft.group = name.into();
    drafts.push(draft, &AFTER_THE_TABLES);
    suites.push(suite);
    Ok(module_view)
}

/// The function that a middleware's name means, in the specification or else in the project.
fn middleware_called(
    drafts: &Drafts,
    feature: &Feature,
    name: &str,
    imports: &mut Vec<Symbol>,
) -> Result<String, String> {
    let server = drafts.server().map_err(|refusal| refusal.0)?;
    if let Some(middleware) = feature.parts.middleware.names().find(|declared| snake(declared) == snake(name)) {
        return Ok(middleware_of(server, feature, middleware).0);
    }
    let sources = drafts.project.sources(&server.side.folder, server.is_python());
    let symbol =
        drafts.project.symbols(&sources, |export| export.name == name && export.kind != ExportKind::Type).pop();
    imports.push(symbol.ok_or_else(|| {
        format!("the middleware {name:?} is not in the specification, nor exported by one file of the project")
    })?);
    Ok(name.into())
}
