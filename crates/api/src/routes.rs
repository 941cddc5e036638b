//! Operations from the routes that the map has found, for an application without a specification.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use testcraft_domain::{Language, Place, RepoPath, Unreached, pattern};
use testcraft_map::model::{ANY_METHOD, Endpoint, Field, FieldKind};
use testcraft_polyglot::go;
use testcraft_polyglot::syntax::{Dialect, Parsed, field_or_self, first_argument, line_of, parts, parts_of, unquoted};
use tree_sitter::Node;

use crate::operation::{Api, BodySpec, Location, METHODS, Operation, Origin, Parameter, SecurityScheme};
use crate::request::FORM;
use crate::spec::Documents;

const MAX_HANDLER_LINES: u32 = 80;

/// The lines of a file that hold a route's handler.
struct Handler<'a> {
    file: &'a Parsed,
    lines: Range<u32>,
}

impl Api {
    /// The API of these routes. The map knows neither forms nor Go's bodies, so those are read from the project's
    /// `sources`.
    pub fn of_routes(endpoints: &[Endpoint], sources: &[(RepoPath, String)]) -> Self {
        let (mut operations, mut gaps) = (Vec::<Operation>::new(), Vec::new());
        let in_go = sources.iter().filter(|(path, _)| Language::of(path) == Language::Go);
        let files = Vec::from_iter(in_go.map(|(path, text)| (path, Parsed::new(Dialect::Go, text))));
        for endpoint in endpoints {
            let place = Place { path: endpoint.at.file.clone(), line: endpoint.at.line };
            if !endpoint.is_path_known() || endpoint.path.contains('*') {
                let reason = format!("the path of {} {} is not spelled out", endpoint.method, endpoint.path);
                gaps.push(Unreached { place, reason, allow: None });
                continue;
            }
            let handler = Handler::of(endpoint, endpoints, &files);
            let decoded = handler.as_ref().and_then(|handler| handler.decoded_fields(&files));
            let (media_type, fields) = match (decoded, handler.map(|handler| handler.form_fields()).unwrap_or_default())
            {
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
        kind => json!({ "type": kind.to_string(), "format": field.format }),
    }
}

fn handler_start(endpoint: &Endpoint) -> &testcraft_map::model::Location {
    endpoint.handler.as_ref().map_or(&endpoint.at, |handler| &handler.at)
}

impl<'a> Handler<'a> {
    /// A handler is taken to end where the next one starts.
    fn of(endpoint: &Endpoint, all: &[Endpoint], files: &'a [(&RepoPath, Parsed)]) -> Option<Self> {
        let start = handler_start(endpoint);
        let later = all.iter().map(handler_start).filter(|other| other.file == start.file && other.line > start.line);
        let end = later.map(|other| other.line).fold(start.line + MAX_HANDLER_LINES, u32::min);
        let (_, file) = files.iter().find(|(path, _)| **path == start.file)?;
        Some(Self { file, lines: start.line..end })
    }

    fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        let before_the_end = self.file.nodes().take_while(|node| line_of(*node) < self.lines.end);
        before_the_end.filter(|node| self.lines.contains(&line_of(*node)))
    }

    fn form_fields(&self) -> Vec<Field> {
        let read_by = |node: Node| {
            let (callee, key) = (self.file.field(node, "function"), first_argument(node)?);
            let is_read = ["FormValue", ".PostForm"].iter().any(|ending| callee.ends_with(ending));
            (is_read && key.kind().contains("string")).then(|| unquoted(self.file.of(key)))
        };
        let is_plain =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let names: BTreeSet<String> = self.nodes().filter_map(read_by).filter(is_plain).collect();
        names.into_iter().map(|name| Field { name, ..Field::default() }).collect()
    }

    /// The fields of the struct that a Go handler decodes its body into.
    fn decoded_fields(&self, files: &'a [(&RepoPath, Parsed)]) -> Option<Vec<Field>> {
        let file = self.file;
        let decoded_by = |call: Node| {
            let name = go::callee(file, call)?.1.to_lowercase();
            let decodes = ["decode", "bind", "unmarshal", "readjson"].iter().any(|word| name.contains(word));
            let target =
                parts_of(call, "arguments").pop().filter(|last| decodes && file.field(*last, "operator") == "&")?;
            Some(file.of(target.child_by_field_name("operand").filter(|operand| operand.kind() == "identifier")?))
        };
        let variable = self.nodes().find_map(decoded_by)?;
        let kind = self.nodes().find_map(|node| match node.kind() {
            "var_spec" if file.names_given_by(node) == [variable] => node.child_by_field_name("type"),
            "short_var_declaration" if file.field(node, "left") == variable => {
                parts_of(node, "right").pop()?.child_by_field_name("type")
            }
            _ => None,
        })?;
        let name = file.of(field_or_self(kind, "name"));
        let named = files.iter().filter_map(|(_, file)| Some((file, go::type_definition(file, name)?)));
        let (file, definition) =
            [(file, kind)].into_iter().chain(named).find(|(_, kind)| kind.kind() == "struct_type")?;
        Some(parts(definition).into_iter().flat_map(parts).filter_map(|field| json_field(file, field)).collect())
    }
}

/// A struct's field, if it has a JSON tag and a plain type, and is not the id.
fn json_field(file: &Parsed, field: Node) -> Option<Field> {
    static JSON_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r#"json:"(\w[\w-]*)(.*)"#));
    let (_, [name, options]) = JSON_TAG.captures(file.field(field, "tag"))?.extract();
    let (kind, format) = match file.field(field, "type").trim_start_matches('*') {
        _ if name == "id" => return None,
        "string" => (FieldKind::Text, None),
        "time.Time" => (FieldKind::Text, Some("date-time".to_owned())),
        "bool" => (FieldKind::Boolean, None),
        "[]string" => (FieldKind::List, None),
        kind if kind.starts_with("float") => (FieldKind::Number, None),
        kind if kind.trim_start_matches('u').starts_with("int") && !kind.starts_with("interface") => {
            (FieldKind::Integer, None)
        }
        _ => return None,
    };
    Some(Field { name: name.to_owned(), kind, is_required: options.contains("required"), format })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn go_handler(body: &str) -> Parsed {
        Parsed::new(Dialect::Go, &format!("package p\nfunc create() {{\n{body}\n}}\n"))
    }

    fn names(fields: Vec<Field>) -> Vec<String> {
        fields.into_iter().map(|field| field.name).collect()
    }

    #[test]
    fn a_go_body_is_the_struct_that_it_is_decoded_into() {
        let models = "package model\ntype Pet struct {\n\tID int `json:\"id\"` // as in /pets/{id}\n\
                      \tName *string `json:\"name,omitempty\" binding:\"required\"`\n\
                      \tAge uint8 `json:\"age\"`\n\tOwner User `json:\"owner\"`\n\tKey string `json:\"-\"`\n}";
        let (root, file) = (RepoPath::root(), &go_handler("// decode(&old)\nvar p model.Pet\nc.ShouldBindJSON(&p)"));
        let files = [(&root, Parsed::new(Dialect::Go, models))];
        let fields = Handler { file, lines: 1..9 }.decoded_fields(&files).unwrap();
        let found = Vec::from_iter(fields.iter().map(|field| (field.name.as_str(), field.kind, field.is_required)));
        assert_eq!(found, [("name", FieldKind::Text, true), ("age", FieldKind::Integer, false)]);
        let file =
            &go_handler("in := struct {\n\tNick string `json:\"nick\"`\n}{}\njson.NewDecoder(r.Body).Decode(&in)");
        assert_eq!(names(Handler { file, lines: 1..9 }.decoded_fields(&[]).unwrap()), ["nick"]);
    }

    #[test]
    fn a_form_has_the_fields_that_the_handlers_code_reads() {
        let file =
            &go_handler("r.FormValue(\"a\") // r.FormValue(\"b\")\nlog(`c.PostForm(\"c\")`)\nr.FormValue(\"later\")");
        assert_eq!(names(Handler { file, lines: 2..5 }.form_fields()), ["a"]);
    }
}
