//! Reads OpenAPI 3 and Swagger 2, in JSON or YAML.
//!
//! The reader works on untyped JSON, so that one pass serves all three versions, a `$ref` may point anywhere in any
//! file, and a flaw in a part that no test needs does not reject the document.

mod documents;
mod lines;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};
use testcraft_domain::{Place, RepoPath, pattern};

pub(crate) use self::documents::Documents;
use self::lines::LineIndex;
use crate::operation::{Api, BodySpec, Location, METHODS, Operation, Origin, Parameter, ResponseSpec, SecurityScheme};
use crate::request::FORM;

/// The reason that is given for a document without operations.
pub const NO_OPERATIONS: &str = "it has no operations under `paths`";
const MAX_SPECIFICATION_SIZE: usize = 8 << 20;
const MAX_VARIABLES: usize = 16;
const WRONG_KEY: &str = "not-a-real-key";

/// Gives a file of the repository, if it is there.
type Load<'a> = &'a dyn Fn(&RepoPath) -> Option<Vec<u8>>;

/// A file that cannot be read as a specification. The reason names the line where that is known.
#[derive(Debug, PartialEq, Eq)]
pub struct BadSpecification {
    pub file: RepoPath,
    pub reason: String,
}

/// Whether the text declares itself to be OpenAPI 3 or Swagger 2.
pub fn is_specification(text: &str) -> bool {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)(^["']?|")(openapi|swagger)["']? *: *["']?[23]\.[0-9]"#));
    VERSION.is_match(text)
}

impl Api {
    /// Reads a specification and the files that it refers to. A remote `$ref` is never fetched.
    pub fn read(file: &RepoPath, bytes: Vec<u8>, origin: Origin, load: Load) -> Result<Self, BadSpecification> {
        let (documents, gaps) = Documents::read(file, bytes, load)?;
        let root = documents.target(&format!("{file}#")).unwrap_or(&Value::Null);
        let lines = LineIndex::new(documents.text(file));
        let bad = |line: u32, why: &str| BadSpecification { file: file.clone(), reason: format!("line {line}: {why}") };
        let version = |key: &str| root[key].to_string().trim_matches('"').split('.').next().map(str::to_owned);
        if version("openapi").as_deref() != Some("3") && version("swagger").as_deref() != Some("2") {
            return Err(bad(lines.of("", "openapi"), "it says neither `openapi: 3.x` nor `swagger: \"2.0\"`"));
        }
        let (reader, mut operations) = (Reader { documents: &documents, root }, Vec::new());
        for (path, item) in entries(documents.follow(&root["paths"])).filter(|(path, _)| !path.starts_with("x-")) {
            let item = documents.follow(item);
            if !path.starts_with('/') || !(item.is_object() || item.is_null()) {
                return Err(bad(lines.of(path, path), &format!("{path} must start with a slash, and hold operations")));
            }
            for (key, operation) in entries(item).filter(|(key, _)| METHODS.contains(&&*key.to_uppercase())) {
                let (line, operation) = (lines.of(path, key), documents.follow(operation));
                if !operation.is_object() {
                    return Err(bad(line, &format!("{key} of {path} is not an operation")));
                }
                let place = Place { path: file.clone(), line };
                operations
                    .push(reader.operation(key, path, item, operation, place).map_err(|problem| bad(line, problem))?);
            }
        }
        if operations.is_empty() {
            return Err(bad(lines.of("", "paths"), NO_OPERATIONS));
        }
        operations.sort_by_key(|operation| operation.place.line);
        Ok(Self { base: base_path(root), gaps, ..Self::new(origin, operations, documents) })
    }

    /// The text of every file that was read.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.documents.files.values().map(|(text, _)| text.as_str())
    }
}

struct Reader<'a> {
    documents: &'a Documents,
    root: &'a Value,
}

impl Reader<'_> {
    fn operation(
        &self,
        method: &str,
        path: &str,
        item: &Value,
        operation: &Value,
        place: Place,
    ) -> Result<Operation, &'static str> {
        let mut declared: Vec<&Value> = Vec::new();
        for parameter in items(&operation["parameters"]).chain(items(&item["parameters"])) {
            let parameter = self.documents.follow(parameter);
            let is_whole = parameter["name"].is_string() && parameter["in"].is_string();
            if !is_whole && !parameter.is_null() {
                return Err("a parameter of this operation lacks `name` or `in`");
            }
            if !declared.iter().any(|other| other["name"] == parameter["name"] && other["in"] == parameter["in"]) {
                declared.push(parameter);
            }
        }
        let responses =
            entries(self.documents.follow(&operation["responses"])).filter(|(key, _)| !key.starts_with("x-"));
        let summary = operation["summary"].as_str().or(operation["description"].as_str()).unwrap_or_default();
        Ok(Operation {
            method: method.to_uppercase(),
            path: path.to_owned(),
            name: String::new(),
            place,
            summary: summary.lines().next().unwrap_or_default().to_owned(),
            parameters: declared.iter().filter_map(|parameter| self.parameter(parameter)).collect(),
            body: self.body(operation).or_else(|| swagger_body(&declared)),
            responses: responses.map(|(key, spec)| (key.to_uppercase(), self.response(operation, spec))).collect(),
            security: self.security(operation),
        })
    }

    fn parameter(&self, declared: &Value) -> Option<Parameter> {
        let name = declared["name"].as_str()?;
        let location = match declared["in"].as_str()? {
            "path" => Location::Path,
            "query" => Location::Query,
            "cookie" => Location::Cookie,
            "header" if !["accept", "content-type"].contains(&&*name.to_lowercase()) => Location::Header,
            _ => return None,
        };
        let is_swagger = declared.get("type").is_some();
        let separator = match declared["style"].as_str().or(declared["collectionFormat"].as_str()) {
            Some("multi") => None,
            Some("spaceDelimited" | "ssv") => Some(' '),
            Some("pipeDelimited" | "pipes") => Some('|'),
            _ => (is_swagger || declared["explode"] == false || location != Location::Query).then_some(','),
        };
        Some(Parameter {
            name: name.to_owned(),
            location,
            is_required: declared["required"] == true || location == Location::Path,
            schema: if is_swagger { declared.clone() } else { declared["schema"].clone() },
            example: self.example(declared),
            separator,
            is_deep: declared["style"] == "deepObject",
        })
    }

    fn example(&self, holder: &Value) -> Option<Value> {
        let named =
            || entries(&holder["examples"]).find_map(|(_, example)| self.documents.follow(example).get("value"));
        holder.get("example").or(holder.get("x-example")).or_else(named).cloned()
    }

    fn body(&self, operation: &Value) -> Option<BodySpec> {
        let body = self.documents.follow(&operation["requestBody"]);
        let preference = |name: &str| (name != "application/json", !is_json(name), !name.starts_with(FORM));
        let (name, media) = entries(&body["content"]).min_by_key(|(name, _)| preference(name))?;
        Some(BodySpec {
            media_type: if name.contains('*') && is_json(name) { "application/json".into() } else { name.clone() },
            is_required: body["required"] == true,
            schema: media["schema"].clone(),
            example: self.example(media),
        })
    }

    fn response(&self, operation: &Value, response: &Value) -> ResponseSpec {
        let response = self.documents.follow(response);
        let (json, others): (Vec<_>, Vec<_>) = entries(&response["content"]).partition(|(name, _)| is_json(name));
        let mut produced = items(operation.get("produces").unwrap_or(&self.root["produces"])).filter_map(Value::as_str);
        ResponseSpec {
            schema: json.iter().find_map(|(_, media)| media.get("schema")).or(response.get("schema")).cloned(),
            has_other_types: !others.is_empty()
                || json.iter().any(|(name, _)| *name == "*/*")
                || produced.any(|name| !is_json(name)),
        }
    }

    fn security(&self, operation: &Value) -> Vec<SecurityScheme> {
        let choices = operation.get("security").unwrap_or(&self.root["security"]);
        // An empty choice makes credentials optional.
        if items(choices).any(|choice| entries(choice).next().is_none()) {
            return Vec::new();
        }
        let schemes = self.root.get("securityDefinitions").unwrap_or(&self.root["components"]["securitySchemes"]);
        let names = items(choices).flat_map(entries).map(|(name, _)| name);
        names.map(|name| security_scheme(name, self.documents.follow(&self.documents.follow(schemes)[name]))).collect()
    }
}

fn security_scheme(name: &str, scheme: &Value) -> SecurityScheme {
    let text = |key: &str| scheme[key].as_str().unwrap_or_default();
    let authorization = |value: &str| Some(("Authorization".to_owned(), value.to_owned()));
    let bearer = authorization(&format!("Bearer {WRONG_KEY}"));
    let token_url = entries(&scheme["flows"]).find_map(|(_, flow)| flow["tokenUrl"].as_str());
    let (credentials, wrong_header) = match (text("type"), &*text("scheme").to_lowercase(), text("in")) {
        // The header holds "nobody:wrong" in Base64.
        ("basic", ..) | ("http", "basic", _) => {
            ("a name and a password".into(), authorization("Basic bm9ib2R5Ondyb25n"))
        }
        ("http", "bearer", _) | ("oauth2" | "openIdConnect", ..) => {
            (format!("a bearer token{}", token_url.map(|url| format!(" from {url}")).unwrap_or_default()), bearer)
        }
        ("apiKey", _, "header") => {
            (format!("a key in the header {}", text("name")), Some((text("name").to_owned(), WRONG_KEY.to_owned())))
        }
        ("apiKey", _, location) => (format!("a key in the {location}, as {}", text("name")), None),
        _ => (format!("credentials for {name}"), None),
    };
    SecurityScheme { credentials, wrong_header }
}

/// Swagger 2 counts the body among the parameters.
fn swagger_body(declared: &[&Value]) -> Option<BodySpec> {
    if let Some(body) = declared.iter().find(|parameter| parameter["in"] == "body") {
        let (is_required, schema) = (body["required"] == true, body["schema"].clone());
        return Some(BodySpec { media_type: "application/json".into(), is_required, schema, example: None });
    }
    let fields = || declared.iter().filter(|parameter| parameter["in"] == "formData");
    let properties: Map<_, _> = fields().filter_map(|f| Some((f["name"].as_str()?.to_owned(), (*f).clone()))).collect();
    let required: Vec<&Value> =
        fields().filter(|field| field["required"] == true).map(|field| &field["name"]).collect();
    (!properties.is_empty()).then(|| BodySpec {
        media_type: if fields().any(|field| field["type"] == "file") { "multipart/form-data" } else { FORM }.into(),
        is_required: !required.is_empty(),
        schema: json!({ "type": "object", "properties": properties, "required": required }),
        example: None,
    })
}

/// The path of the first server. Its host is of no interest, since every request stays in the test's process.
fn base_path(root: &Value) -> String {
    let server = &root["servers"][0];
    let url = root["basePath"].as_str().or(server["url"].as_str()).unwrap_or_default();
    // In one pass, so that a default which names another variable stays as it is.
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^{}]*)\}"));
    let url = VARIABLE.replacen(url, MAX_VARIABLES, |found: &regex::Captures| {
        let variable = server["variables"].get(&found[1]);
        variable.map_or(&found[0], |variable| variable["default"].as_str().unwrap_or_default()).to_owned()
    });
    let path = url.split_once("//").map_or(&*url, |(_, rest)| rest.split_once('/').map_or("", |(_, path)| path));
    path.split('/').filter(|part| !matches!(*part, "" | ".")).flat_map(|part| ["/", part]).collect()
}

pub(crate) fn is_json(media_type: &str) -> bool {
    let name = media_type.split(';').next().unwrap_or_default().trim();
    name.ends_with("/json") || name.ends_with("+json") || name == "*/*"
}

/// The fields of an object. Any other value has none.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests;
