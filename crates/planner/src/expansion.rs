//! Expands one resource into a service, endpoints and components.

use testcraft_feature::specification::{
    Body, Component, Endpoint, Field, Fields, Form, Function, Kind, Method, Module, Named, Payload, Resource, Scalar,
    Service,
};

use super::fields::bounded;
use super::tables::NewTable;
use super::words::{camel, kebab, pascal, plural, words};

/// The default page size and the largest.
const PAGE_SIZES: (f64, f64) = (50.0, 200.0);

/// One resource, while it is expanded.
pub(super) struct Expansion<'a> {
    pub(super) as_written: &'a str,
    pub(super) name: String,
    pub(super) resource: &'a Resource,
    pub(super) table: NewTable,
    pub(super) path: String,
    /// The variable for one row, and the name of its key in a path.
    pub(super) one: String,
    pub(super) key: String,
    pub(super) is_python: bool,
}

/// The sections of a resource's template, by name.
pub(super) struct Bodies(pub(super) Vec<(String, String)>);

impl Expansion<'_> {
    pub(super) fn shape(&self, suffix: &str) -> String {
        format!("{}{suffix}", pascal(&self.name))
    }

    fn typed(&self, suffix: &str) -> Field {
        Field::of(Kind::Named(self.shape(suffix)))
    }

    pub(super) fn service(&self, bodies: &Bodies) -> Service {
        let (row, id) = (Field::of(Kind::Named(self.table.class.clone())), (self.key.clone(), self.table.id.clone()));
        let (maybe, number) =
            (Field { optional: true, ..row.clone() }, |name: &str| (name.to_owned(), Field::of(Kind::Integer)));
        let function = |body: &str, parameters: Vec<(String, Field)>, returns| Function {
            parameters: Named(parameters),
            returns,
            code: bodies.named(body),
            ..Function::default()
        };
        // SQLAlchemy updates a loaded object, and Knex updates a row by its id.
        let (target, updated, deleted) = match self.is_python {
            true => ((self.one.clone(), row.clone()), row.clone(), None),
            false => (id.clone(), maybe.clone(), Some(Field::of(Kind::Boolean))),
        };
        let page = function("list", vec![number("limit"), number("offset")], Some(Field { list: true, ..row.clone() }));
        let changes = ("changes".into(), self.typed("Update"));
        let functions = [
            (if self.is_python { "page" } else { "list" }, page),
            ("find", function("find", vec![id], Some(maybe))),
            ("create", function("create", vec![("values".into(), self.typed("Create"))], Some(row))),
            ("update", function("update", vec![target.clone(), changes], Some(updated))),
            ("delete", function("delete", vec![target], deleted)),
        ];
        Service { functions: functions.into_iter().collect(), ..Service::default() }
    }

    pub(super) fn module(&self, bodies: &Bodies) -> Module {
        let (columns, name) = (&self.table.table.columns, words(&self.name));
        let changed = |change: &dyn Fn(&Field) -> Field| {
            columns.iter().map(|(name, field)| (name.clone(), change(field))).collect::<Fields>()
        };
        let plain = |field: &Field| Field {
            optional: field.optional,
            values: field.values.clone(),
            ..Field::of(field.kind.clone())
        };
        let sent = |field: &Field| {
            let is_numeric_key = field.references.is_some() && field.kind.is_numeric();
            bounded(Field { unique: false, minimum: field.minimum.or(is_numeric_key.then_some(0.0)), ..field.clone() })
        };
        let read = [vec![("id".to_owned(), self.table.id.clone())], changed(&plain).0, self.table.stamps.0.clone()];
        let schemas = [
            ("Create", changed(&sent)),
            ("Update", changed(&|field| Field { default: None, ..sent(field) })),
            ("Read", Named(read.concat())),
        ];
        let count = |default: f64, minimum: f64, maximum| {
            let default = Some(Scalar::Number(default));
            bounded(Field { default, minimum: Some(minimum), maximum, ..Field::of(Kind::Integer) })
        };
        let payload = |suffix: &str, list: bool| Some(Payload::Typed(Field { list, ..self.typed(suffix) }.into()));
        let (missing, conflict) =
            (("404", format!("No {name} has this id")), ("409", "It conflicts with other records".to_owned()));
        let all = |body: &str, method| Endpoint {
            method,
            path: self.path.clone(),
            middleware: self.resource.middleware.clone(),
            response: payload("Read", false),
            code: bodies.named(&format!("{body} endpoint")),
            ..Endpoint::default()
        };
        let key = Field { minimum: self.table.id.kind.is_numeric().then_some(0.0), ..self.table.id.clone() };
        let one = |body: &str, method, errors: &[&(&str, String)]| Endpoint {
            path: format!("{}/{{{}}}", self.path, self.key),
            parameters: [(self.key.clone(), bounded(key.clone()))].into_iter().collect(),
            errors: errors.iter().copied().cloned().collect(),
            ..all(body, method)
        };
        let (many, has_an_order) =
            (words(&plural(&name)), self.table.id.kind.is_numeric() || !self.table.stamps.is_empty());
        let paging = [("limit", count(PAGE_SIZES.0, 1.0, Some(PAGE_SIZES.1))), ("offset", count(0.0, 0.0, None))];
        let list = Endpoint {
            description: if has_an_order { format!("Lists the {many}, newest first.") } else { String::new() },
            query: paging.into_iter().collect(),
            response: payload("Read", true),
            ..all("list", Method::Get)
        };
        let errors = [conflict.clone()].into_iter().collect();
        let create =
            Endpoint { request: payload("Create", false), status: Some(201), errors, ..all("create", Method::Post) };
        let update =
            Endpoint { request: payload("Update", false), ..one("update", Method::Patch, &[&missing, &conflict]) };
        let delete =
            Endpoint { response: None, status: Some(204), ..one("delete", Method::Delete, &[&missing, &conflict]) };
        let endpoints = [
            (format!("list {many}"), list),
            (format!("create {name}"), create),
            (format!("get {name}"), one("get", Method::Get, &[&missing])),
            (format!("update {name}"), update),
            (format!("delete {name}"), delete),
        ];
        Module {
            schemas: schemas.into_iter().map(|(suffix, fields)| (self.shape(suffix), fields)).collect(),
            helpers: bodies.named("helpers"),
            endpoints: endpoints.into_iter().collect(),
            ..Module::default()
        }
    }

    pub(super) fn components(&self, bodies: &Bodies) -> [Component; 2] {
        let (one, fields) = (camel(&self.one), self.table.table.columns.clone());
        let props = [
            (one.clone(), Field { optional: true, ..self.typed("Read") }),
            ("onSaved".into(), Field::of(Kind::Callback)),
        ];
        let form = Some(Form { fields, submit: None, initial: Some(one) });
        let route = Some(format!("/{}", kebab(&plural(&self.name))));
        [
            Component { props: props.into_iter().collect(), form, code: bodies.named("form"), ..Component::default() },
            Component { route, code: bodies.named("page"), tests: bodies.tests(), ..Component::default() },
        ]
    }
}

impl Bodies {
    pub(super) fn named(&self, name: &str) -> Body {
        self.0.iter().find(|(key, _)| key == name).map(|(_, code)| code.clone())
    }

    pub(super) fn tests(&self) -> Named<Body> {
        self.0.iter().filter_map(|(name, code)| Some((name.strip_prefix("test: ")?, Some(code.clone())))).collect()
    }
}
