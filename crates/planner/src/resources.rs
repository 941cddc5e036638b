//! A resource is short for a table, a service, endpoints, components and tests, with bodies that templates can write.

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

/// What a resource has that its parts cannot say.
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
        for (name, own) in specification.resources.iter() {
            let table = Table {
                description: own.description.clone(),
                columns: own.fields.clone(),
                id: own.id,
                timestamps: own.timestamps,
                ..Table::default()
            };
            add(&mut parts.tables, table_name(name, own), table)?;
        }
        let tables = if parts.tables.is_empty() {
            Vec::new()
        } else {
            tables::settle(drafts.project, drafts.server()?, &parts.tables)?
        };
        let mut feature = Self { parts, tables, resources: Vec::new() };
        for (own, resource) in specification.resources.iter() {
            let (server, name) = (drafts.server()?, singular(own));
            let Some(table) = feature.tables.iter().find(|table| table.name == table_name(own, resource)).cloned()
            else {
                continue;
            };
            let path = resource
                .path
                .clone()
                .unwrap_or_else(|| format!("{}/{}", server.usual_prefix(drafts.project), kebab(&plural(&name))));
            let (one, is_python) = (variable_for(&name), server.is_python());
            let key = if is_python { format!("{}_id", snake(&name)) } else { "id".into() };
            let one = if is_python { one } else { camel(&one) };
            feature.expand(drafts, &Expansion { as_written: own, name, resource, table, path, one, key, is_python })?;
        }
        Ok(feature)
    }

    /// By the name of its group of endpoints.
    pub(super) fn resource(&self, module: &str) -> Option<&Expanded> {
        self.resources.iter().find(|own| own.subject.many == module)
    }

    pub(super) fn subject(&self, name: &str) -> Subject {
        let found = self.resources.iter().map(|own| &own.subject).find(|own| own.one == name || own.many == name);
        found.cloned().unwrap_or_else(|| Subject::just(name))
    }

    pub(super) fn is_screen_of_a_resource(&self, component: &str) -> bool {
        self.resources.iter().any(|own| screen_names(&own.subject.one).iter().any(|name| name == component))
    }

    fn expand(&mut self, drafts: &Drafts, own: &Expansion) -> Result<(), Refusal> {
        let (server, name, resource) = (drafts.server()?, &own.name, own.resource);
        let mut parents = Parents {
            project: drafts.project,
            server,
            tables: &self.tables,
            variant: self.resources.len() + 2,
            rows: Vec::new(),
        };
        let values = parents.values(&own.table.table.columns, 0);
        let untested = match () {
            () if !server.can_test_requests => {
                Some(format!("tests of {}, since no way for a test to start the application was found", own.path))
            }
            () if values.is_none() => {
                Some(format!("tests of {}, since the rows that it refers to could not be made up", own.path))
            }
            () if !resource.middleware.is_empty() && resource.test_headers.is_none() => Some(format!(
                "the body of resources.{}.test_headers, without which {} has no tests",
                own.as_written, own.path
            )),
            () => None,
        };
        let (values, conflict) =
            (values.unwrap_or_default(), format!("The {} conflicts with other records", words(name)));
        let is_changeable = |value: &&Value| {
            value["parent"].is_null() && value["sample"] != value["other"] && value["type"] != "datetime"
        };
        let variables = json!({
            "name": name,
            "one": own.one,
            "path": own.path,
            "table": own.table.view(),
            "service_class": service_class(name),
            "shapes": { "create": own.shape("Create"), "read": own.shape("Read") },
            "conflict": conflict,
            "parents": parents.rows,
            "changed": values.iter().find(is_changeable),
            "required": values.iter().find(|value| value["is_required"] == true),
            "is_unique": values.iter().any(|value| value["unique"] == true),
            "values": values,
            "test_headers": resource.test_headers.as_ref().filter(|_| !resource.middleware.is_empty()),
        });
        let bodies = Bodies(server.side.renderer.bodies(&server.template("resource"), &variables)?);
        let mut module = own.module(&bodies);
        if untested.is_none() {
            (module.tests, module.test_helpers) = (bodies.tests(), bodies.named("test helpers"));
        }
        add(&mut self.parts.services, name.clone(), own.service(&bodies))?;
        add(&mut self.parts.api, plural(name), module)?;
        let mut page = None;
        if resource.page.unwrap_or(resource.middleware.is_empty() && drafts.client().is_ok()) {
            let bodies = Bodies(drafts.client()?.side.renderer.bodies("react/resource", &json!({ "one": camel(&own.one), "name": name, "table": variables["table"], "shapes": variables["shapes"] }))?);
            for (name, component) in screen_names(name).into_iter().zip(own.components(&bodies)) {
                page = Some((name.clone(), bodies.named("test helpers").unwrap_or_default()));
                add(&mut self.parts.components, name, component)?;
            }
        }
        let subject = Subject { one: name.clone(), many: plural(name) };
        self.resources.push(Expanded { subject, partial: own.shape("Update"), conflict, page, untested });
        Ok(())
    }
}

fn screen_names(name: &str) -> [String; 2] {
    [format!("{}Form", pascal(name)), format!("{}Page", pascal(&plural(name)))]
}

fn add<T>(parts: &mut Named<T>, name: String, part: T) -> Result<(), Refusal> {
    if parts.names().any(|own| snake(own) == snake(&name)) {
        return Err(Refusal(format!("a resource needs the name {name}, which another part of the specification has")));
    }
    parts.push((name, part));
    Ok(())
}
