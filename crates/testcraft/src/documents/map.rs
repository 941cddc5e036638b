//! `map --json`. Each item is made as it is written, since a large project has hundreds of thousands.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use testcraft_domain::Language;
use testcraft_map::model::{
    ApiCall, Column, Component, Context, Endpoint, EventChannel, EventSite, Export, ExportKind, Field, Import,
    ImportTarget, Loading, Named, ProjectMap, Query, Reach, Shape, SourceFile, Spot, Table,
};

use super::VERSION;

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
        out.serialize_entry("files", &Keyed(map.files.iter().map(|(path, own)| (path, file(own)))))?;
        out.serialize_entry(
            "endpoints",
            &List(map.endpoints.iter().zip(&callers).map(|(own, calls)| endpoint(own, calls))),
        )?;
        out.serialize_entry("calls", &List(map.calls.iter().map(call)))?;
        out.serialize_entry(
            "tables",
            &List(map.tables.iter().zip(&queries).map(|(own, queries)| table(own, queries))),
        )?;
        out.serialize_entry("queries", &List(map.queries.iter().map(query)))?;
        out.serialize_entry("events", &List(map.events.iter().map(event)))?;
        out.serialize_entry("components", &List(map.components.iter().map(component)))?;
        out.serialize_entry("contexts", &List(map.contexts.iter().map(context)))?;
        let unknowns = map
            .unknowns
            .iter()
            .map(|own| at(&own.at, [("kind", own.integration.name().into()), ("reason", own.reason.as_str().into())]));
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

fn at<const N: usize>(spot: &Spot, fields: [(&str, Value); N]) -> Value {
    [("file", spot.file.as_str().into()), ("line", spot.line.into())].into_iter().chain(fields).collect()
}

fn place(spot: &Spot) -> Value {
    at(spot, [])
}

fn named(own: &Named) -> Value {
    at(&own.at, [("name", own.name.as_str().into())])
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
    json!({ "name": field.name, "type": field.kind.name(), "required": field.is_required })
}

/// Null where nothing is known.
fn shape(shape: &Shape) -> Value {
    let is_known = shape.is_complete || !shape.fields.is_empty();
    is_known
        .then(|| object([("fields", shape.fields.iter().map(field).collect()), ("complete", shape.is_complete.into())]))
        .into()
}

fn endpoint(own: &Endpoint, calls: &[&ApiCall]) -> Value {
    let fields = [
        ("method", own.method.as_str().into()),
        ("path", own.path.as_str().into()),
        ("framework", own.framework.name().into()),
        ("handler", own.handler.as_ref().map(named).into()),
        ("mounted", own.is_served().into()),
        ("authentication", own.authentication.as_deref().into()),
        ("query", own.query.iter().map(field).collect()),
        ("body", shape(&own.body)),
        ("response", shape(&own.response)),
        ("status", own.status.into()),
        ("callers", calls.iter().map(|call| place(&call.at)).collect()),
    ];
    at(&own.at, fields)
}

fn call(own: &ApiCall) -> Value {
    let reaches = match own.reach {
        Reach::Endpoints(_) => "endpoint",
        Reach::OtherMethods(_) => "other_methods",
        Reach::Nothing => "nothing",
        Reach::External => "external",
        Reach::Unknown => "unknown",
    };
    at(
        &own.at,
        [
            ("method", own.method.as_deref().into()),
            ("path", own.path.as_str().into()),
            ("body", shape(&own.body)),
            ("reaches", reaches.into()),
        ],
    )
}

fn table(own: &Table, queries: &[&Query]) -> Value {
    let column = |own: &Column| {
        at(
            &own.at,
            [
                ("name", own.name.as_str().into()),
                ("type", own.kind.name().into()),
                ("references", own.references.as_deref().into()),
            ],
        )
    };
    let fields = [
        ("name", own.name.as_str().into()),
        ("columns", own.columns.iter().map(column).collect()),
        ("complete", own.is_complete.into()),
        ("migrations", own.migrations.iter().map(place).collect()),
        ("models", own.models.iter().map(named).collect()),
        ("queries", queries.iter().map(|query| place(&query.at)).collect()),
    ];
    at(&own.at, fields)
}

fn query(own: &Query) -> Value {
    at(
        &own.at,
        [
            ("table", own.table.as_str().into()),
            ("operation", own.operation.name().into()),
            ("columns", own.columns.clone().into()),
        ],
    )
}

fn event(own: &EventChannel) -> Value {
    let sites =
        |sites: &[EventSite]| sites.iter().map(|site| at(&site.at, [("payload", shape(&site.payload))])).collect();
    object([
        ("name", own.name.as_str().into()),
        ("emitters", sites(&own.emitters)),
        ("listeners", sites(&own.listeners)),
    ])
}

fn component(own: &Component) -> Value {
    at(
        &own.at,
        [
            ("name", own.name.as_str().into()),
            ("props", shape(&own.props)),
            ("uses", own.uses.iter().map(|used| place(&used.at)).collect()),
        ],
    )
}

fn context(own: &Context) -> Value {
    let all = |sites: &[Named]| sites.iter().map(named).collect();
    at(
        &own.at,
        [("name", own.name.as_str().into()), ("providers", all(&own.providers)), ("consumers", all(&own.consumers))],
    )
}
