//! Describes the operations to a model or an agent, and reads the requests that it proposes.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::values::{RequestValues, Setup};
use super::{Case, CaseKind, Plan, variable_for};
use crate::answer::is_secret_name;
use crate::operation::{METHODS, Operation};
use crate::request::{Body, Header, HttpRequest, Step, as_text, encoded_target, shortened};
use crate::spec::{entries, items};

const MAX_REQUESTS: usize = 100;
const MAX_STEPS: usize = 6;

/// What a reply from a model or an agent contained.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Proposals {
    /// How many requests it proposed, including those that could not be used.
    pub requests: usize,
    pub has_credentials: bool,
}

#[derive(Deserialize)]
struct ProposedRequest {
    method: String,
    path: String,
    #[serde(default)]
    headers: Map<String, Value>,
    json: Option<Value>,
    form: Option<Value>,
    /// For each name to save, the dotted keys of its value in the answer.
    #[serde(default)]
    save: Map<String, Value>,
}

/// Pairs of a variable's name in the reply and its name in the tests.
type Renamed = Vec<(String, String)>;

impl Plan {
    /// One object for each operation, those that most need help first.
    pub fn described(&self) -> Vec<Value> {
        let mut indices: Vec<usize> = (0..self.api.operations.len()).collect();
        indices.sort_by_key(|index| self.first_answers.get(index).is_some_and(|answer| answer.is_success()));
        indices.into_iter().map(|index| self.description(index)).collect()
    }

    fn description(&self, index: usize) -> Value {
        let (operation, documents) = (&self.api.operations[index], &self.api.documents);
        let field = |name: &str, schema: &Value, is_required: bool| json!({ "name": name, "type": documents.flat(schema).kind(), "required": is_required });
        let parameters = operation.parameters.iter().map(|parameter| {
            let mut described = field(&parameter.name, &parameter.schema, parameter.is_required);
            described["in"] = format!("{:?}", parameter.location).to_lowercase().into();
            described
        });
        let body = documents.flat(operation.body_schema());
        let example = RequestValues::plain(&self.api, operation).ok().map(|values| {
            let HttpRequest { target, headers, body, .. } = values.request(&Setup::default());
            let mut example = json!({ "path": target, "headers": Value::from_iter(headers) });
            match body {
                Some(Body::Form(fields)) => example["form"] = fields.into(),
                Some(Body::Json(value)) => example["json"] = value,
                None => {}
            }
            pruned(example)
        });
        let answer = self.first_answers.get(&index).map(|answer| {
            let body = answer.json().map_or_else(|| shortened(&answer.text).into(), |body| masked(&body, 0));
            pruned(json!({ "status": answer.status, "body": body }))
        });
        pruned(json!({
            "operation": format!("{} {}{}", operation.method, self.api.base, operation.path),
            "summary": operation.summary,
            "needs": operation.security.iter().map(|scheme| &*scheme.credentials).collect::<Value>(),
            "parameters": parameters.collect::<Value>(),
            "fields": body.properties().map(|(name, schema)| field(name, schema, body.requires(name))).collect::<Value>(),
            "statuses": operation.responses.keys().map(String::as_str).collect::<Value>(),
            "example": example,
            "answer": answer,
        }))
    }

    /// Takes the credentials and the requests of a reply, as far as they can be used.
    pub fn adopt(&mut self, reply: &Value) -> Proposals {
        let mut renamed = Renamed::new();
        let given = steps(&reply["credentials"]["given"], Vec::new(), &[], &mut renamed);
        let headers = headers(entries(&reply["credentials"]["headers"]), &renamed);
        let signed = HttpRequest { method: String::new(), target: "/".into(), headers: headers.clone(), body: None };
        self.credentials = (given.filter(|given| signed.is_sendable() && given.len() + headers.len() > 0))
            .map(|given| Setup { given, headers, ..Setup::default() });
        let proposed = || items(&reply["requests"]).take(MAX_REQUESTS);
        self.authored = proposed().filter_map(|proposed| self.authored_case(proposed, renamed.clone())).collect();
        Proposals { requests: proposed().count(), has_credentials: self.credentials.is_some() }
    }

    fn authored_case(&self, proposed: &Value, mut renamed: Renamed) -> Option<Case> {
        let credentials = self.credentials.clone().filter(|_| proposed["signed_in"] == true).unwrap_or_default();
        let given = steps(&proposed["given"], credentials.given, &credentials.headers, &mut renamed)?;
        let request = request(&ProposedRequest::deserialize(proposed).ok()?, &credentials.headers, &renamed, &given)?;
        let path = request.target.split('?').next()?.strip_prefix(&self.api.base)?;
        let fitting =
            self.api.operations.iter().enumerate().filter(|(_, operation)| fits(operation, &request.method, path));
        let (operation, _) = fitting.min_by_key(|(_, operation)| operation.path.matches('{').count())?;
        let title = proposed["name"].as_str().filter(|name| name.contains(|c: char| c.is_ascii_alphanumeric()));
        Some(Case { operation, kind: CaseKind::Authored, title: title.unwrap_or("proposed").into(), given, request })
    }
}

fn steps(proposed: &Value, mut given: Vec<Step>, usual: &[Header], renamed: &mut Renamed) -> Option<Vec<Step>> {
    for step in items(proposed).take(MAX_STEPS) {
        let step = ProposedRequest::deserialize(step).ok()?;
        let request = request(&step, usual, renamed, &given)?;
        let saves = step.save.iter().next().map(|(name, keys)| {
            let variable = variable_for(name, &given);
            renamed.insert(0, (name.clone(), variable.clone()));
            (variable, as_text(keys).split('.').map(str::to_owned).collect())
        });
        given.push(Step { request, saves });
    }
    Some(given)
}

fn request(proposed: &ProposedRequest, usual: &[Header], renamed: &Renamed, given: &[Step]) -> Option<HttpRequest> {
    let mut headers = headers(&proposed.headers, renamed);
    let is_unset = |name: &String| proposed.headers.keys().all(|header| !header.eq_ignore_ascii_case(name));
    headers.extend(usual.iter().filter(|(name, _)| is_unset(name)).cloned());
    let method = proposed.method.to_uppercase();
    let body = proposed.json.clone().map(Body::Json).or(proposed.form.as_ref().map(Body::form));
    let body = body.filter(|_| !matches!(method.as_str(), "GET" | "HEAD"));
    let request = HttpRequest { method, target: encoded_target(&with_names(&proposed.path, renamed)), headers, body };
    let saved = given.iter().filter_map(Step::variable);
    let unfilled = saved.fold(request.target.clone(), |target, name| target.replace(&format!("{{{name}}}"), ""));
    (METHODS.contains(&&*request.method) && request.is_sendable() && !unfilled.contains(['{', '}'])).then_some(request)
}

/// The proposed headers, without those that the client sets itself.
fn headers<'a>(proposed: impl IntoIterator<Item = (&'a String, &'a Value)>, renamed: &Renamed) -> Vec<Header> {
    let is_automatic = |name: &str| ["content-type", "content-length", "host"].contains(&&*name.to_lowercase());
    let kept = proposed.into_iter().filter(|(name, _)| !is_automatic(name));
    kept.map(|(name, value)| (name.clone(), with_names(&as_text(value), renamed))).collect()
}

fn with_names(text: &str, renamed: &Renamed) -> String {
    renamed.iter().fold(text.to_owned(), |text, (old, new)| text.replace(&format!("{{{old}}}"), &format!("{{{new}}}")))
}

fn fits(operation: &Operation, method: &str, path: &str) -> bool {
    let [declared, proposed] =
        [&operation.path, path].map(|path| path.trim_end_matches('/').split('/').collect::<Vec<_>>());
    operation.method == method
        && declared.len() == proposed.len()
        && declared.iter().zip(proposed).all(|(part, proposed)| part.contains('{') || *part == proposed)
}

/// The object without its empty fields.
fn pruned(object: Value) -> Value {
    let says_something = |value: &Value| ![json!(null), json!(""), json!([]), json!({})].contains(value);
    entries(&object).filter(|(_, value)| says_something(value)).map(|(key, value)| (key, value.clone())).collect()
}

/// Enough of an answer to show its shape, and none of its secrets.
fn masked(value: &Value, depth: usize) -> Value {
    let field = |(key, inner): (&String, &Value)| {
        let is_secret = is_secret_name(key) && inner.is_string();
        (key.clone(), if is_secret { "[REDACTED]".into() } else { masked(inner, depth + 1) })
    };
    match value {
        Value::Array(_) | Value::Object(_) if depth > 3 => "…".into(),
        Value::Array(items) => items.iter().take(2).map(|item| masked(item, depth + 1)).collect(),
        Value::Object(fields) => fields.iter().take(12).map(field).collect(),
        Value::String(text) => shortened(text).into(),
        other => other.clone(),
    }
}
