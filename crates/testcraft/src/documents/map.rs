//! `map --json`. Each item is made as it is written, since a large project has hundreds of thousands.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use testcraft_domain::Language;
use testcraft_map::model::{
    ApiCall, Column, Component, Context, Endpoint, EventChannel, EventSite, Export, ExportKind, Field, Import,
    ImportTarget, Loading, Location, Named, ProjectMap, Query, Reach, Shape, SourceFile, Table,
};

use super::VERSION;

/// The map as `map --json` prints it.
pub struct Document<'a>(pub &'a ProjectMap);

struct List<I>(I);
struct Keyed<I>(I);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (map, mut out) = (self.0, serializer.serialize_map(None)?);
        let (callers, queries) = (map.callers(), map.queries_by_table());
        out.serialize_entry("version", &VERSION)?;
        out.serialize_entry("command", "map")?;
        out.serialize_entry("status", &0)?;
        out.serialize_entry("imports", &Keyed(map.files.iter().map(|(path, file)| (path, file.imported()))))?;
        out.serialize_entry("cycles", &map.cycles)?;
        out.serialize_entry("files", &Keyed(map.files.iter().map(|(path, source)| (path, file(source)))))?;
        let endpoints = map.endpoints.iter().zip(&callers).map(|(route, calls)| endpoint(route, calls));
        out.serialize_entry("endpoints", &List(endpoints))?;
        out.serialize_entry("calls", &List(map.calls.iter().map(call)))?;
        let tables = map.tables.iter().zip(&queries).map(|(found, queries)| table(found, queries));
        out.serialize_entry("tables", &List(tables))?;
        out.serialize_entry("queries", &List(map.queries.iter().map(query)))?;
        out.serialize_entry("events", &List(map.events.iter().map(event)))?;
        out.serialize_entry("components", &List(map.components.iter().map(component)))?;
        out.serialize_entry("contexts", &List(map.contexts.iter().map(context)))?;
        let unknowns = map
            .unknowns
            .iter()
            .map(|gap| at(&gap.at, json!({ "kind": gap.integration.to_string(), "reason": gap.reason })));
        out.serialize_entry("unknown", &List(unknowns))?;
        out.end()
    }
}

impl<I: Iterator<Item = Value> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Keyed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// Unlike `json!`, it does not copy what it is given.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

/// Adds the location to an object.
fn at(location: &Location, mut object: Value) -> Value {
    (object["file"], object["line"]) = (location.file.as_str().into(), location.line.into());
    object
}

fn place(location: &Location) -> Value {
    at(location, json!({}))
}

fn named(named: &Named) -> Value {
    at(&named.at, json!({ "name": named.name }))
}

fn file(file: &SourceFile) -> Value {
    let language = match file.language {
        Language::Python => "python",
        Language::Go => "go",
        Language::JavaScript | Language::Other => "javascript",
    };
    object([
        ("language", language.into()),
        ("module", file.module.as_deref().into()),
        ("imports", file.imports.iter().map(import).collect()),
        ("exports", file.exports.iter().map(export).collect()),
        ("has_unknown_exports", file.has_unknown_exports.into()),
    ])
}

fn import(import: &Import) -> Value {
    let target = match import.target {
        ImportTarget::Files(_) => "project",
        ImportTarget::External | ImportTarget::Undeclared => "external",
        ImportTarget::Missing => "missing",
        ImportTarget::Unknown => "unknown",
    };
    let loading = match import.loading {
        Loading::Eager => "eager",
        Loading::Lazy => "lazy",
        Loading::Types => "types",
    };
    json!({
        "line": import.line,
        "specifier": import.specifier,
        "names": import.names,
        "target": target,
        "files": import.files(),
        "loading": loading,
        "reexport": import.is_reexport,
    })
}

fn export(export: &Export) -> Value {
    let kind = match export.kind {
        ExportKind::Function => "function",
        ExportKind::Class => "class",
        ExportKind::Type => "type",
        ExportKind::Value => "value",
    };
    json!({ "name": export.name, "line": export.line, "kind": kind, "origin": export.origin })
}

fn field(field: &Field) -> Value {
    json!({ "name": field.name, "type": field.kind.to_string(), "required": field.is_required })
}

/// Null where nothing is known.
fn shape(shape: &Shape) -> Value {
    let is_known = shape.is_complete || !shape.fields.is_empty();
    is_known
        .then(|| object([("fields", shape.fields.iter().map(field).collect()), ("complete", shape.is_complete.into())]))
        .into()
}

fn endpoint(endpoint: &Endpoint, calls: &[&ApiCall]) -> Value {
    let fields = [
        ("method", endpoint.method.as_str().into()),
        ("path", endpoint.path.as_str().into()),
        ("framework", endpoint.framework.to_string().into()),
        ("handler", endpoint.handler.as_ref().map(named).into()),
        ("mounted", endpoint.is_served().into()),
        ("authentication", endpoint.authentication.as_deref().into()),
        ("query", endpoint.query.iter().map(field).collect()),
        ("body", shape(&endpoint.body)),
        ("response", shape(&endpoint.response)),
        ("status", endpoint.status.into()),
        ("callers", calls.iter().map(|call| place(&call.at)).collect()),
    ];
    at(&endpoint.at, object(fields))
}

fn call(call: &ApiCall) -> Value {
    let reaches = match call.reach {
        Reach::Endpoints(_) => "endpoint",
        Reach::OtherMethods(_) => "other_methods",
        Reach::Nothing => "nothing",
        Reach::External => "external",
        Reach::Unknown => "unknown",
    };
    at(&call.at, json!({ "method": call.method, "path": call.path, "body": shape(&call.body), "reaches": reaches }))
}

fn table(table: &Table, queries: &[&Query]) -> Value {
    let column = |column: &Column| {
        at(&column.at, json!({ "name": column.name, "type": column.kind.to_string(), "references": column.references }))
    };
    let fields = [
        ("name", table.name.as_str().into()),
        ("columns", table.columns.iter().map(column).collect()),
        ("complete", table.is_complete.into()),
        ("migrations", table.migrations.iter().map(place).collect()),
        ("models", table.models.iter().map(named).collect()),
        ("queries", queries.iter().map(|query| place(&query.at)).collect()),
    ];
    at(&table.at, object(fields))
}

fn query(query: &Query) -> Value {
    at(&query.at, json!({ "table": query.table, "operation": query.operation.to_string(), "columns": query.columns }))
}

fn event(event: &EventChannel) -> Value {
    let site = |site: &EventSite| at(&site.at, object([("payload", shape(&site.payload))]));
    let all = |sites: &[EventSite]| sites.iter().map(site).collect::<Value>();
    json!({ "name": event.name, "emitters": all(&event.emitters), "listeners": all(&event.listeners) })
}

fn component(component: &Component) -> Value {
    let uses: Value = component.uses.iter().map(|used| place(&used.at)).collect();
    at(&component.at, json!({ "name": component.name, "props": shape(&component.props), "uses": uses }))
}

fn context(context: &Context) -> Value {
    let [providers, consumers] =
        [&context.providers, &context.consumers].map(|sites| Value::from_iter(sites.iter().map(named)));
    at(&context.at, json!({ "name": context.name, "providers": providers, "consumers": consumers }))
}
