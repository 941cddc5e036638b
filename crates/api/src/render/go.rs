//! A table of cases for each operation, run through `httptest`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testcraft_domain::pascal_case;

use super::literals::Syntax::Go;
use super::{Harness, Purpose, distortion, is_probe};
use crate::answer::Expected;
use crate::apps::GoEntry;
use crate::judge::Test;

use crate::operation::Operation;
use crate::request::{Body, FORM, Request, Step};

const IMPORTS: [&str; 7] = ["encoding/json", "fmt", "net/http", "net/http/httptest", "reflect", "strings", "testing"];
const PROBE_IMPORTS: [&str; 4] = ["os", "runtime", "syscall", "time"];

pub(super) fn variables(entry: &GoEntry, harness: &Harness, purpose: Purpose) -> Value {
    let further = PROBE_IMPORTS.into_iter().filter(|_| is_probe(purpose));
    let all: BTreeSet<&str> =
        IMPORTS.into_iter().chain(further).chain(entry.imports.iter().map(String::as_str)).collect();
    let is_standard =
        |path: &&str| !entry.imports.iter().any(|own| own == path) || ["context", "log", "log/slog"].contains(path);
    let (standard, own): (Vec<&str>, Vec<&str>) = all.into_iter().partition(is_standard);
    let quoted = |paths: Vec<&str>| paths.into_iter().map(|path| Go.string(path)).collect::<Value>();
    json!({ "app": entry, "n": suffix(harness), "standard_imports": quoted(standard), "own_imports": quoted(own) })
}

/// What sets the file's helpers apart from those of another file in the package.
fn suffix(harness: &Harness) -> String {
    let kept = harness.kept.as_ref().and_then(|kept| kept.split_once("type apiCase")?.1.split(' ').next());
    let is_free = |suffix: &String| {
        let names = ["apiCase", "apiStep", "apiRequest", "runAPICases", "apiHolds"];
        let is_declared = |name: &&str| {
            ["type", "func"].iter().any(|word| {
                [' ', '('].iter().any(|end| harness.neighbours.contains(&format!("{word} {name}{suffix}{end}")))
            })
        };
        !names.iter().any(is_declared)
    };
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

pub(super) fn table(harness: &Harness, operation: &Operation, tests: &[Test], purpose: Purpose) -> String {
    let n = suffix(harness);
    let row = |test: &Test| {
        let step = |Step { request: own, saves, .. }: &Step| {
            let saving = saves
                .iter()
                .map(|(name, keys)| format!(", saves: {}, from: {}", Go.string(name), Go.string(&keys.join("."))));
            format!("\t\t\t\t{{request: {}{}}},\n", request(own, &n), saving.collect::<String>())
        };
        let mut fields = vec![("name", Go.string(&test.case.title))];
        let steps: String = test.case.given.iter().map(step).collect();
        fields.extend((!steps.is_empty()).then(|| ("given", format!("[]apiStep{n}{{\n{steps}\t\t\t}}"))));
        fields.push(("request", request(&test.case.request, &n)));
        fields.push(if is_probe(purpose) {
            ("number", test.number.to_string())
        } else {
            ("status", test.status.to_string())
        });
        match &test.body {
            Expected::Nothing => {}
            Expected::Whole(body) => fields.push(("json", Go.text(&body.to_string()))),
            Expected::Part(body) => fields.push(("holds", Go.text(&body.to_string()))),
            Expected::Length(length) => fields.push(("items", length.to_string())),
            Expected::Text(text) => fields.push(("text", Go.text(text))),
            Expected::Words(words) => fields.push(("says", Go.text(words))),
            Expected::Location(location) => fields.push(("goesTo", Go.text(location))),
        }
        if purpose == Purpose::Distorted {
            let (status, body) = distortion(test);
            fields.extend([("wrongStatus", status.to_string()), ("wrongBody", Go.string(&body))]);
        }
        let fields: String = fields.iter().map(|(name, value)| format!("\t\t\t{name}: {value},\n")).collect();
        format!("\t\t{{\n{fields}\t\t}},\n")
    };
    let rows: String = tests.iter().map(row).collect();
    format!(
        "\nfunc {}(t *testing.T) {{\n\trunAPICases{n}(t, []apiCase{n}{{\n{rows}\t}})\n}}\n",
        function(harness, operation)
    )
}

fn request(request: &Request, n: &str) -> String {
    let mut fields =
        vec![format!("method: {}", Go.string(&request.method)), format!("target: {}", Go.text(&request.target))];
    let form = matches!(request.body, Some(Body::Form(_))).then(|| ("Content-Type".to_owned(), FORM.to_owned()));
    let headers =
        request.headers.iter().chain(&form).map(|(name, value)| format!("{}: {}", Go.string(name), Go.text(value)));
    let headers = headers.collect::<Vec<_>>().join(", ");
    fields.extend((!headers.is_empty()).then(|| format!("headers: map[string]string{{{headers}}}")));
    fields.extend(request.body.iter().map(|body| format!("body: {}", Go.text(&body.encoded()))));
    format!("apiRequest{n}{{{}}}", fields.join(", "))
}
