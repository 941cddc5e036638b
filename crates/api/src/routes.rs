//! Operations from the routes that the map has found, for an application without a specification.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use testcraft_domain::{Place, RepoPath, Unreached, pattern};
use testcraft_map::model::{ANY_METHOD, Endpoint, Field, FieldKind};

use crate::operation::{Api, BodySpec, Location, METHODS, Operation, Origin, Parameter, SecurityScheme};
use crate::request::FORM;
use crate::spec::Documents;

const MAX_HANDLER_LINES: u32 = 80;

impl Api {
    /// The API of these routes. The map knows neither forms nor Go's bodies, so those are read from the project's
    /// `sources`.
    pub fn of_routes(endpoints: &[Endpoint], sources: &[(RepoPath, String)]) -> Self {
        let (mut operations, mut gaps) = (Vec::<Operation>::new(), Vec::new());
        for endpoint in endpoints {
            let place = Place { path: endpoint.at.file.clone(), line: endpoint.at.line };
            if !endpoint.is_path_known() || endpoint.path.contains('*') {
                let reason = format!("the path of {} {} is not spelled out", endpoint.method, endpoint.path);
                gaps.push(Unreached { place, reason, allow: None });
                continue;
            }
            let handler = handler_source(endpoint, endpoints, sources);
            let (media_type, fields) = match (decoded_fields(&handler, sources), form_fields(&handler)) {
                _ if !endpoint.body.fields.is_empty() => ("application/json", endpoint.body.fields.clone()),
                (None, form) if !form.is_empty() => (FORM, form),
                (decoded, _) => ("application/json", decoded.unwrap_or_default()),
            };
            let methods: &[&str] = match endpoint.method.as_str() {
                ANY_METHOD if fields.is_empty() => &["GET"],
                ANY_METHOD => &["GET", "POST"],
                method => &[method],
            };
            for method in methods.iter().filter(|method| METHODS.contains(method)) {
                if !operations.iter().any(|operation| operation.method == *method && operation.path == endpoint.path) {
                    let body = matches!(*method, "POST" | "PUT" | "PATCH").then(|| payload(media_type, &fields));
                    operations.push(operation(endpoint, method, body, place.clone()));
                }
            }
        }
        Self { gaps, ..Self::new(Origin::Routes, operations, Documents::default()) }
    }
}

fn operation(endpoint: &Endpoint, method: &str, body: Option<BodySpec>, place: Place) -> Operation {
    let parameter = |field: &Field, location| {
        Parameter::plain(&field.name, location, field.is_required || location == Location::Path, schema_of(field))
    };
    let in_path = endpoint.path_parameters.iter().map(|field| parameter(field, Location::Path));
    let scheme = |name: &String| SecurityScheme { credentials: format!("what {name} asks for"), wrong_header: None };
    Operation {
        method: method.to_owned(),
        path: format!("/{}", endpoint.path.trim_start_matches('/')),
        name: String::new(),
        place,
        summary: endpoint.handler.as_ref().map(|handler| handler.name.clone()).unwrap_or_default(),
        parameters: in_path.chain(endpoint.query.iter().map(|field| parameter(field, Location::Query))).collect(),
        body,
        responses: BTreeMap::new(),
        security: endpoint.authentication.iter().map(scheme).collect(),
    }
}

/// A body with these fields. If none is known to be required, all are taken to be, and the answers show which are.
fn payload(media_type: &str, fields: &[Field]) -> BodySpec {
    let is_known = fields.iter().any(|field| field.is_required);
    let required: Value =
        fields.iter().filter(|field| field.is_required || !is_known).map(|field| &*field.name).collect();
    let properties: Value = fields.iter().map(|field| (field.name.clone(), schema_of(field))).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    BodySpec { media_type: media_type.to_owned(), is_required: false, schema, example: None }
}

fn schema_of(field: &Field) -> Value {
    match field.kind {
        FieldKind::Unknown => json!({}),
        kind => json!({ "type": kind.name(), "format": field.format }),
    }
}

/// The source of a route's handler, which is taken to end where the next one starts.
fn handler_source(endpoint: &Endpoint, all: &[Endpoint], sources: &[(RepoPath, String)]) -> String {
    let start = |endpoint: &Endpoint| endpoint.handler.as_ref().map_or(&endpoint.at, |handler| &handler.at).clone();
    let testcraft_map::model::Location { file, line } = start(endpoint);
    let later = all.iter().map(start).filter(|other| other.file == file && other.line > line);
    let length = later.map(|other| other.line - line).fold(MAX_HANDLER_LINES, u32::min);
    let text = sources.iter().find(|(path, _)| *path == file).map_or("", |(_, text)| text);
    text.split_inclusive('\n').skip(line.saturating_sub(1) as usize).take(length as usize).collect()
}

fn form_fields(handler: &str) -> Vec<Field> {
    static READ: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:request\.(?:form|POST)(?:\[|\.get\()|FormValue\(|\.PostForm\()["']([\w-]+)["']"#)
    });
    let names: BTreeSet<&str> = READ.captures_iter(handler).filter_map(|found| Some(found.get(1)?.as_str())).collect();
    names.into_iter().map(|name| Field { name: name.to_owned(), ..Field::default() }).collect()
}

/// The tagged fields of plain types in the struct that a Go handler decodes its body into, but for its id.
fn decoded_fields(handler: &str, sources: &[(RepoPath, String)]) -> Option<Vec<Field>> {
    static DECODED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:decode|bind|unmarshal|readjson)\w*\((?:\w+, )*&(\w+)\)"));
    static TAGGED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)^\s*\w+ +\*?(\S+) +`[^`]*json:"(\w[\w-]*)([^`]*)`"#));
    let variable = DECODED.captures(handler)?.get(1)?.as_str();
    let declared =
        pattern(&format!(r"(?:var {variable} |\b{variable} := )(?:\w+\.)?(\w+)")).captures(handler)?.get(1)?;
    let head = format!("type {} struct", declared.as_str());
    let fields = match declared.as_str() {
        "struct" => &handler[declared.end()..],
        _ => sources.iter().find_map(|(_, text)| Some(text.split_once(&head)?.1))?,
    };
    let field = |found: regex::Captures| {
        let (kind, format) = match &found[1] {
            _ if &found[2] == "id" => return None,
            "string" => (FieldKind::Text, None),
            "time.Time" => (FieldKind::Text, Some("date-time".to_owned())),
            "bool" => (FieldKind::Boolean, None),
            "[]string" => (FieldKind::List, None),
            kind if kind.starts_with("float") => (FieldKind::Number, None),
            kind if kind.trim_start_matches('u').starts_with("int") => (FieldKind::Integer, None),
            _ => return None,
        };
        Some(Field { name: found[2].to_owned(), kind, is_required: found[3].contains("required"), format })
    };
    Some(TAGGED.captures_iter(fields.split('}').next()?).filter_map(field).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_go_body_is_the_struct_that_it_is_decoded_into() {
        let models = "type Pet struct {\n\tID int `json:\"id\"`\n\tName *string `json:\"name,omitempty\" binding:\"required\"`\n\
                      \tAge uint8 `json:\"age\"`\n\tOwner User `json:\"owner\"`\n\tKey string `json:\"-\"`\n}";
        let fields =
            decoded_fields("var p model.Pet\nc.ShouldBindJSON(&p)", &[(RepoPath::root(), models.into())]).unwrap();
        let found = Vec::from_iter(fields.iter().map(|field| (field.name.as_str(), field.kind, field.is_required)));
        assert_eq!(found, [("name", FieldKind::Text, true), ("age", FieldKind::Integer, false)]);
    }
}
