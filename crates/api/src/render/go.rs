//! Writes Go tests: a table of cases for each operation, run through `httptest`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testcraft_domain::pascal_case;
use testcraft_render::go;
use testcraft_render::layout::Doc;

use super::literals::go_text;
use super::{Harness, Purpose, distortion};
use crate::answer::Expected;
use crate::apps::GoEntry;
use crate::operation::Operation;
use crate::request::{Body, FORM, HttpRequest, Step};
use crate::selection::Test;

const IMPORTS: [&str; 7] = ["encoding/json", "fmt", "net/http", "net/http/httptest", "reflect", "strings", "testing"];
const HELPERS: [&str; 5] = ["apiCase", "apiStep", "apiRequest", "runAPICases", "apiHolds"];
const PROBE_IMPORTS: [&str; 4] = ["os", "runtime", "syscall", "time"];

pub(super) fn variables(entry: &GoEntry, harness: &Harness, purpose: Purpose) -> Value {
    let further = PROBE_IMPORTS.into_iter().filter(|_| purpose == Purpose::Probe);
    let all: BTreeSet<&str> =
        IMPORTS.into_iter().chain(further).chain(entry.imports.iter().map(String::as_str)).collect();
    let is_standard = |path: &&str| {
        !entry.imports.iter().any(|import| import == path) || ["context", "log", "log/slog"].contains(path)
    };
    let (standard, project_paths): (Vec<&str>, Vec<&str>) = all.into_iter().partition(is_standard);
    let quoted = |paths: Vec<&str>| paths.into_iter().map(go::string).collect::<Value>();
    json!({ "app": entry, "n": suffix(harness), "standard_imports": quoted(standard), "own_imports": quoted(project_paths) })
}

/// The suffix that sets the names of the file's helpers apart from those of other files in the package.
fn suffix(harness: &Harness) -> String {
    let kept = harness.kept.as_ref().and_then(|kept| kept.split_once("type apiCase")?.1.split(' ').next());
    let is_declared = |name: String| {
        let forms = ["type", "func"].map(|word| [format!("{word} {name} "), format!("{word} {name}(")]);
        forms.iter().flatten().any(|form| harness.neighbours.contains(form))
    };
    let is_free = |suffix: &String| !HELPERS.iter().any(|name| is_declared(format!("{name}{suffix}")));
    let mut suffixes = [String::new()].into_iter().chain((2..).map(|number: u32| number.to_string()));
    kept.map(str::to_owned).or_else(|| suffixes.find(is_free)).unwrap_or_default()
}

pub(super) fn function(harness: &Harness, operation: &Operation) -> String {
    let name = format!("TestAPI{}", pascal_case(&operation.name));
    let is_free = |name: &String| {
        !harness.kept.iter().chain([&harness.neighbours]).any(|text| text.contains(&format!("func {name}(")))
    };
    [name.clone()].into_iter().chain((2..).map(|number| format!("{name}_{number}"))).find(is_free).unwrap_or_default()
}

/// The test function of one operation, with a row for each test.
pub(super) fn table(harness: &Harness, operation: &Operation, tests: &[Test], purpose: Purpose) -> String {
    let suffix = suffix(harness);
    let rows: String = tests.iter().map(|test| row(test, purpose, &suffix)).collect();
    let body = format!("\trunAPICases{suffix}(t, []apiCase{suffix}{{\n{rows}\t}})\n");
    go::test_function(&function(harness, operation), &body)
}

/// One case, always with a line for each field and each step.
fn row(test: &Test, purpose: Purpose, suffix: &str) -> String {
    let field = |name: &str, value: Doc| go::lines(&Doc::text(format!("{name}: ")).then(value).then(","), 3);
    let step = |step: &Step| {
        let saving =
            step.saves.iter().flat_map(|(name, keys)| [("saves", go_text(name)), ("from", go_text(&keys.join(".")))]);
        let fields = [("request", request(&step.request, suffix))].into_iter().chain(saving);
        go::lines(&go::keyed_literal("", fields).then(","), 4)
    };
    let mut text = field("name", go::string(&test.case.title).into());
    if !test.case.given.is_empty() {
        let steps: String = test.case.given.iter().map(step).collect();
        text += &format!("\t\t\tgiven: []apiStep{suffix}{{\n{steps}\t\t\t}},\n");
    }
    text += &field("request", request(&test.case.request, suffix));
    text += &match purpose {
        Purpose::Probe => field("number", test.number.to_string().into()),
        _ => field("status", test.status.to_string().into()),
    };
    text += &match &test.body {
        Expected::Nothing => String::new(),
        Expected::Whole(body) => field("json", go_text(&body.to_string())),
        Expected::Part(body) => field("holds", go_text(&body.to_string())),
        Expected::Length(length) => field("items", length.to_string().into()),
        Expected::Text(body) => field("text", go_text(body)),
        Expected::Words(words) => field("says", go_text(words)),
        Expected::Location(location) => field("goesTo", go_text(location)),
    };
    if purpose == Purpose::Distorted {
        let (status, body) = distortion(test);
        text.extend([field("wrongStatus", status.to_string().into()), field("wrongBody", go::string(&body).into())]);
    }
    format!("\t\t{{\n{text}\t\t}},\n")
}

fn request(request: &HttpRequest, suffix: &str) -> Doc {
    let mut fields = vec![("method", go_text(&request.method)), ("target", go_text(&request.target))];
    let form = matches!(request.body, Some(Body::Form(_))).then(|| ("Content-Type".to_owned(), FORM.to_owned()));
    let headers =
        Vec::from_iter(request.headers.iter().chain(&form).map(|(name, value)| (go::string(name), go_text(value))));
    fields.extend((!headers.is_empty()).then(|| ("headers", go::keyed_literal("map[string]string", headers))));
    fields.extend(request.body.iter().map(|body| ("body", go_text(&body.encoded()))));
    go::keyed_literal(&format!("apiRequest{suffix}"), fields)
}
