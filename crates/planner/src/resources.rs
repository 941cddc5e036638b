//! Expands each resource into a table, a service, endpoints, components and tests, with bodies from templates.

use serde_json::{Value, json};
use testcraft_feature::specification::{Named, Resource, Specification, Table};

use super::Refusal;
use super::draft::Drafts;
use super::expansion::{Bodies, Expansion};
use super::fastify::service_class;
use super::layout::Subject;
use super::parents::Parents;
use super::tables::{self, NewTable};
use super::words::{camel, kebab, pascal, plural, singular, snake, variable_for, words};

/// A specification with its resources expanded into ordinary parts.
pub(super) struct Feature {
    pub(super) parts: Specification,
    pub(super) tables: Vec<NewTable>,
    pub(super) resources: Vec<Expanded>,
}

/// What is known about a resource besides its parts.
pub(super) struct Expanded {
    /// The names of its service and of its group of endpoints.
    subject: Subject,
    /// The schema of which any field may be left out.
    pub(super) partial: String,
    pub(super) conflict: String,
    /// The page's name, and the helpers of its tests.
    pub(super) page: Option<(String, String)>,
    /// Why it has no tests of its endpoints.
    pub(super) untested: Option<String>,
}

impl Feature {
    pub(super) fn of(drafts: &Drafts, specification: &Specification) -> Result<Self, Refusal> {
        let mut parts = specification.clone();
        let table_name =
            |name: &str, resource: &Resource| resource.table.clone().unwrap_or_else(|| plural(&singular(name)));
        for (name, resource) in specification.resources.iter() {
            let table = Table {
                description: resource.description.clone(),
                columns: resource.fields.clone(),
                id: resource.id,
                timestamps: resource.timestamps,
                ..Table::default()
            };
            add(&mut parts.tables, table_name(name, resource), table)?;
        }
        let tables = match parts.tables.is_empty() {
            true => Vec::new(),
            false => tables::settle(drafts.project, drafts.server()?, &parts.tables)?,
        };
        let mut feature = Self { parts, tables, resources: Vec::new() };
        for (resource_name, resource) in specification.resources.iter() {
            let (server, name) = (drafts.server()?, singular(resource_name));
            let wanted = table_name(resource_name, resource);
            let Some(table) = feature.tables.iter().find(|table| table.name == wanted).cloned() else { continue };
            let usual_path = || format!("{}/{}", server.usual_prefix(drafts.project), kebab(&plural(&name)));
            let path = resource.path.clone().unwrap_or_else(usual_path);
            let (one, is_python) = (variable_for(&name), server.is_python());
            let key = if is_python { format!("{}_id", snake(&name)) } else { "id".into() };
            let one = if is_python { one } else { camel(&one) };
            let expansion = Expansion { as_written: resource_name, name, resource, table, path, one, key, is_python };
            feature.expand(drafts, &expansion)?;
        }
        Ok(feature)
    }

    /// The resource whose group of endpoints has this name.
    pub(super) fn resource(&self, module: &str) -> Option<&Expanded> {
        self.resources.iter().find(|resource| resource.subject.many == module)
    }

    pub(super) fn subject(&self, name: &str) -> Subject {
        let mut subjects = self.resources.iter().map(|resource| &resource.subject);
        let found = subjects.find(|subject| subject.one == name || subject.many == name);
        found.cloned().unwrap_or_else(|| Subject { one: name.into(), many: name.into() })
    }

    pub(super) fn is_screen_of_a_resource(&self, component: &str) -> bool {
        self.resources.iter().any(|resource| screen_names(&resource.subject.one).iter().any(|name| name == component))
    }

    fn expand(&mut self, drafts: &Drafts, expansion: &Expansion) -> Result<(), Refusal> {
        let (server, Expansion { as_written, name, resource, path, .. }) = (drafts.server()?, expansion);
        let variant = self.resources.len() + 2;
        let mut parents = Parents { project: drafts.project, server, tables: &self.tables, variant, rows: Vec::new() };
        let values = parents.values(&expansion.table.table.columns, 0);
        let untested = if !server.can_test_requests {
            Some(format!("tests of {path}, since no way for a test to start the application was found"))
        } else if values.is_none() {
            Some(format!("tests of {path}, since the rows that it refers to could not be made up"))
        } else if !resource.middleware.is_empty() && resource.test_headers.is_none() {
            Some(format!("the body of resources.{as_written}.test_headers, without which {path} has no tests"))
        } else {
            None
        };
        let (values, conflict) =
            (values.unwrap_or_default(), format!("The {} conflicts with other records", words(name)));
        let is_changeable = |value: &&Value| {
            value["parent"].is_null() && value["sample"] != value["other"] && value["type"] != "datetime"
        };
        let variables = json!({
            "name": name,
            "one": expansion.one,
            "path": expansion.path,
            "table": expansion.table.view(),
            "service_class": service_class(name),
            "shapes": { "create": expansion.shape("Create"), "read": expansion.shape("Read") },
            "conflict": conflict,
            "parents": parents.rows,
            "changed": values.iter().find(is_changeable),
            "required": values.iter().find(|value| value["is_required"] == true),
            "is_unique": values.iter().any(|value| value["unique"] == true),
            "values": values,
            "test_headers": resource.test_headers.as_ref().filter(|_| !resource.middleware.is_empty()),
        });
        let bodies = Bodies(server.side.renderer.bodies(&server.template("resource"), &variables)?);
        let mut module = expansion.module(&bodies);
        if untested.is_none() {
            (module.tests, module.test_helpers) = (bodies.tests(), bodies.named("test helpers"));
        }
        add(&mut self.parts.services, name.clone(), expansion.service(&bodies))?;
        add(&mut self.parts.api, plural(name), module)?;
        let mut page = None;
        if resource.page.unwrap_or(resource.middleware.is_empty() && drafts.client().is_ok()) {
            let bodies = Bodies(drafts.client()?.side.renderer.bodies("react/resource", &json!({ "one": camel(&expansion.one), "name": name, "table": variables["table"], "shapes": variables["shapes"] }))?);
            for (name, component) in screen_names(name).into_iter().zip(expansion.components(&bodies)) {
                page = Some((name.clone(), bodies.named("test helpers").unwrap_or_default()));
                add(&mut self.parts.components, name, component)?;
            }
        }
        let subject = Subject { one: name.clone(), many: plural(name) };
        self.resources.push(Expanded { subject, partial: expansion.shape("Update"), conflict, page, untested });
        Ok(())
    }
}

fn screen_names(name: &str) -> [String; 2] {
    [format!("{}Form", pascal(name)), format!("{}Page", pascal(&plural(name)))]
}

fn add<T>(parts: &mut Named<T>, name: String, part: T) -> Result<(), Refusal> {
    if parts.names().any(|existing| snake(existing) == snake(&name)) {
        return Err(Refusal(format!("a resource needs the name {name}, which another part of the specification has")));
    }
    parts.push((name, part));
    Ok(())
}
