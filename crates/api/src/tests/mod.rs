//! From a specification's text to requests, and from answers to proposed tests.

mod written;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use testcraft_domain::{RepoPath, Secrets};

use crate::answer::Expected;
use crate::{Api, Case, Origin, Plan, Recording, SelectedCases, select_cases};

const HEAD: &str = "openapi: 3.1.0\npaths:\n  /pets:\n    post:\n";

pub(crate) fn read_with(text: &str, others: &[(&str, &str)]) -> Result<Api, String> {
    let load = |path: &RepoPath| others.iter().find(|(name, _)| *name == path.as_str()).map(|(_, text)| (*text).into());
    let file = RepoPath::new("api/openapi.yaml").unwrap();
    Api::read(&file, text.into(), Origin::Written, &load).map_err(|bad| format!("{}: {}", bad.file, bad.reason))
}

/// One operation, which takes `schema`, and answers 201 with the same or 400.
fn plan_for(schema: Value) -> Plan {
    let content = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Pet" } } });
    let post =
        json!({ "requestBody": { "content": content }, "responses": { "201": { "content": content }, "4XX": {} } });
    let document = json!({ "openapi": "3.0.3", "paths": { "/pets": { "post": post } }, "components": { "schemas": { "Pet": schema } } });
    Plan::new(read_with(&document.to_string(), &[]).unwrap())
}

fn requests(plan: &Plan) -> Vec<String> {
    plan.cases(true).0.iter().map(|case| format!("{}: {}", case.title, case.request)).collect()
}

/// `answer` is asked twice for each case, with the number of the run.
fn selected(plan: &Plan, answer: impl Fn(&Case, usize) -> (u16, Value)) -> SelectedCases {
    let (cases, mut recording, mut secrets) = (plan.cases(true).0, Recording::default(), Secrets::default());
    for (run, (number, case)) in (0..2).flat_map(|run| cases.iter().enumerate().map(move |case| (run, case))) {
        let (status, body) = answer(case, run);
        recording.read(&json!({ "number": number, "status": status, "text": body.to_string() }).to_string());
    }
    secrets.learn("API_KEY = 'zebra-91x'");
    select_cases(&plan.api, &cases, &recording, &secrets)
}

fn symptoms(selected: &SelectedCases) -> Vec<&str> {
    selected.findings.suspicions.iter().map(|suspicion| suspicion.symptom.as_str()).collect()
}

#[test]
fn each_bound_is_met_and_just_passed() {
    let age = json!({ "type": "integer", "minimum": 0, "maximum": 30, "exclusiveMaximum": true });
    let kind = json!({ "enum": ["cat", "dog"], "type": "string" });
    let id = json!({ "type": "integer", "readOnly": true });
    let plan = plan_for(json!({ "allOf": [
        { "required": ["age", "id"], "properties": { "age": age, "id": id } },
        { "properties": { "kind": { "anyOf": [{ "type": "null" }, kind] } } },
    ] }));
    assert_eq!(
        requests(&plan),
        [
            r#"valid: POST /pets {"age":1}"#,
            r#"with every option: POST /pets {"age":1,"kind":"cat"}"#,
            r#"with age at its minimum: POST /pets {"age":0}"#,
            r#"with age at its maximum: POST /pets {"age":29}"#,
            r#"with kind set to dog: POST /pets {"age":1,"kind":"dog"}"#,
            r#"without age: POST /pets {}"#,
            r#"with age below its minimum: POST /pets {"age":-1}"#,
            r#"with age above its maximum: POST /pets {"age":30}"#,
            r#"with kind outside its choices: POST /pets {"age":1,"kind":"unlisted"}"#,
            r#"with age of the wrong type: POST /pets {"age":"text"}"#,
            r#"with kind of the wrong type: POST /pets {"age":1,"kind":{"wrong":"type"}}"#,
        ]
    );
}

#[test]
fn an_example_fits_its_pattern_format_and_step() {
    let properties = json!({
        "code": { "type": "string", "pattern": "^[A-Z]{2}-\\d+$", "minLength": 6, "example": "bad" },
        "on": { "type": "string", "format": "date" },
        "step": { "type": "integer", "minimum": 7, "multipleOf": 5 },
    });
    let plan = plan_for(json!({ "required": ["code", "on", "step"], "properties": properties }));
    assert_eq!(requests(&plan)[0], r#"valid: POST /pets {"code":"AA-111","on":"2024-03-15","step":10}"#);
}

#[test]
fn a_schema_may_hold_itself_and_one_that_requires_itself_is_not_reached() {
    let itself = json!({ "$ref": "#/components/schemas/Pet" });
    let tree =
        plan_for(json!({ "required": ["young"], "properties": { "young": { "type": "array", "items": itself } } }));
    assert_eq!(requests(&tree)[0], r#"valid: POST /pets {"young":[{"young":[]}]}"#);
    let endless = plan_for(
        json!({ "type": "object", "allOf": [itself, itself], "required": ["a", "b"], "properties": { "a": itself, "b": itself } }),
    );
    assert_eq!(
        endless.cases(true).1[0].reason,
        "POST /pets needs an example of its body: none could be made from its schema"
    );
}

#[test]
fn a_broken_specification_names_its_file_and_line() {
    let body = |reference: &str| format!("{HEAD}      requestBody:\n        $ref: '{reference}'\n");
    let others = [("api/loop.yaml", "a: 1\nb: {$ref: '#/c'}\nc: {$ref: '#/b'}"), ("cut.json", "{\n\"a\": [")];
    for (text, expected) in [
        (body("#/nowhere"), "api/openapi.yaml: line 6: $ref #/nowhere points at nothing"),
        (body("gone.yaml"), "api/openapi.yaml: line 6: $ref gone.yaml names a file that does not exist"),
        (body("../../up.yaml"), "api/openapi.yaml: line 6: $ref ../../up.yaml leads out of the repository"),
        (body("loop.yaml#/b"), "api/openapi.yaml: line 6: $ref loop.yaml#/b leads only back to itself"),
        (body("../cut.json#/a"), "cut.json: EOF while parsing a list at line 2"),
        (
            format!("{HEAD}      parameters: [{{in: query}}]\n"),
            "api/openapi.yaml: line 4: a parameter of this operation lacks",
        ),
        (format!("{HEAD}      summary: [a\n"), "line 5"),
        ("\nopenapi: 1.2\n".into(), "api/openapi.yaml: line 2: it says neither"),
        (" ".repeat(9 << 20), "api/openapi.yaml: it is larger than the limit of 8 MB"),
    ] {
        let refusal = read_with(&text, &others).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let text =
        format!("{HEAD}      parameters:\n        - {{name: größe, in: query, required: true, example: a b&c}}\n");
    for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let plan = Plan::new(read_with(&saved, &[]).unwrap());
        assert_eq!(requests(&plan)[0], "valid: POST /pets?gr%C3%B6%C3%9Fe=a%20b%26c");
        assert_eq!(plan.api.operations[0].place.line, 4);
    }
}

#[test]
fn what_contradicts_the_specification_is_no_test() {
    let plan = plan_for(
        json!({ "required": ["age"], "properties": { "age": { "type": "integer", "minimum": 0, "maximum": 9 } } }),
    );
    let selected = selected(&plan, |case, _| match case.title.as_str() {
        "valid" => (201, json!({ "age": 1 })),
        "with age at its minimum" => (201, json!({})),
        "with age at its maximum" => (400, json!({})),
        "without age" => (500, json!({})),
        "with age below its minimum" => (302, json!({})),
        "with age above its maximum" => (201, json!({ "age": 9 })),
        _ => (400, json!({})),
    });
    assert_eq!(
        symptoms(&selected),
        [
            "answers 201, but body lacks age",
            "answers 400 with age at its maximum, which the specification allows",
            "answers 500",
            "answers 302, which the specification does not list",
            "is accepted, though body.age is past its bound of 9",
        ]
    );
    assert_eq!(
        Vec::from_iter(selected.tests.iter().map(|test| &test.case.title)),
        ["valid", "with age of the wrong type"]
    );
}

#[test]
fn a_secured_operation_that_lets_a_stranger_in_is_suspicious() {
    let text = format!(
        "{HEAD}      security: [{{key: []}}]\ncomponents: {{securitySchemes: {{key: {{type: http, scheme: bearer}}}}}}"
    );
    let mut plan = Plan::new(read_with(&text, &[]).unwrap());
    plan.learn(&[], &Recording::default());
    let selected = selected(&plan, |case, _| (if case.request.headers.is_empty() { 401 } else { 200 }, json!({})));
    assert_eq!((symptoms(&selected), selected.tests.len()), (vec!["is accepted with wrong credentials"], 1));
}

#[test]
fn only_what_agrees_and_is_neither_a_time_nor_a_secret_is_asserted() {
    let answer = |run| json!({ "id": run, "name": "Rex", "born": "2024-01-02", "stamp": 1_700_000_000, "token": "t", "note": "zebra-91x" });
    let selected = selected(&plan_for(json!({ "type": "object" })), |_, run| (201, answer(run)));
    assert_eq!(selected.tests[0].body, Expected::Part(json!({ "name": "Rex" })));
}

#[test]
fn a_models_request_must_be_to_an_operation_of_the_application() {
    let mut plan = plan_for(json!({ "type": "object" }));
    let proposed = |path: &str, headers: Value| json!({ "name": "of \"mine\"", "method": "post", "path": path, "headers": headers });
    let paths = ["/pets?a=b c", "/other", "//host/pets", "http://host/pets", "/pets?id={unsaved}"];
    let all = paths
        .map(|path| proposed(path, json!({})))
        .into_iter()
        .chain([proposed("/pets", json!({ "A": "b\r\nC: d" })), json!(3)]);
    assert_eq!(plan.adopt(&json!({ "requests": Value::from_iter(all) })).requests, 7);
    assert_eq!(requests(&plan)[1..], ["of mine: POST /pets?a=b%20c"]);
}

#[test]
fn an_object_in_the_query_is_spelled_in_its_style() {
    let schema = "{type: object, properties: {size: {type: object, properties: {min: {type: integer}}}}}";
    let target = |style: &str, schema: &str| {
        let text = format!(
            "{HEAD}      parameters: [{{name: filter, in: query, required: true, {style}, schema: {schema}}}]\n"
        );
        requests(&Plan::new(read_with(&text, &[]).unwrap())).remove(0)
    };
    assert_eq!(target("style: deepObject", schema), "valid: POST /pets?filter%5Bsize%5D%5Bmin%5D=1");
    assert_eq!(target("explode: false", "{properties: {age: {type: integer}}}"), "valid: POST /pets?filter=age,1");
}

#[test]
fn a_field_that_goes_one_way_may_be_required_in_another_part() {
    let fields = json!({ "password": { "type": "string", "writeOnly": true }, "id": { "readOnly": true } });
    let plan = plan_for(json!({ "allOf": [{ "properties": fields }, { "required": ["password", "id"] }] }));
    assert_eq!(requests(&plan)[0], r#"valid: POST /pets {"password":"Example-pass-1"}"#);
    let answered_with = |body: Value| {
        selected(&plan, |case, _| if case.title == "valid" { (201, body.clone()) } else { (400, json!({})) })
    };
    assert_eq!(symptoms(&answered_with(json!({ "id": 1 }))), [""; 0]);
    assert_eq!(symptoms(&answered_with(json!({}))), ["answers 201, but body lacks id"]);
}

/// A route that shows `form_page`, and gives `answer` to what is posted to it. Each test's title and request.
fn form_tests(form_page: &str, answer: impl Fn(&str) -> Value) -> (Vec<String>, SelectedCases) {
    let mut api = read_with("openapi: 3.1.0\npaths: {/join: {get: {}}}", &[]).unwrap();
    api.origin = Origin::Routes;
    let record = |cases: &[Case]| {
        let mut recording = Recording::default();
        for (number, case) in cases.iter().enumerate().flat_map(|case| [case, case]) {
            let mut answered =
                case.request.body.as_ref().map_or_else(|| page(form_page), |body| answer(&body.encoded()));
            answered["number"] = number.into();
            recording.read(&answered.to_string());
        }
        recording
    };
    let mut plan = Plan::new(api);
    plan.learn(&plan.first_requests(), &record(&plan.first_requests()));
    assert!(plan.read_forms());
    let cases = plan.cases(true).0;
    let selected = select_cases(&plan.api, &cases, &record(&cases), &Secrets::default());
    let shown = selected.tests.iter().skip(1).map(|test| format!("{}: {}", test.case.title, test.case.request));
    (shown.collect(), selected)
}

fn page(text: &str) -> Value {
    json!({ "status": 200, "media_type": "text/html", "text": text })
}

#[test]
fn a_form_is_read_off_its_page_and_sent_filled() {
    let form_page = "<form><input name=q></form><form method=POST><input name=to type=email required><input type=submit name=go>\
                 <select name=plan><option value=''>-</option><option value=pro>Pro</option></select></form>";
    let (tests, _) = form_tests(form_page, |sent| match sent.contains("to=") {
        true => json!({ "status": 302, "location": "/welcome" }),
        false => page(&format!("<p>This field is required.</p>{form_page}")),
    });
    assert_eq!(tests, ["valid: POST /join plan=pro&to=ada@example.com", "without to: POST /join plan=pro"]);
}

#[test]
fn a_sign_in_that_leads_back_to_its_form_is_not_accepted() {
    let form_page = "<form method=post><input name=password type=password></form>";
    let (tests, selected) = form_tests(form_page, |_| json!({ "status": 302, "location": "/join" }));
    assert_eq!(tests, ["leads back to the form: POST /join password=Example-pass-1"]);
    assert!(!selected.tests[1].is_accepted());
}

#[test]
fn a_form_that_is_refused_is_never_called_valid() {
    let plain = "<form method=post><input name=nick></form>";
    let guarded = plain.replace("<input", "<input type=hidden name=csrf_token value=a1><input");
    for (form_page, answer, title) in [
        (plain, format!("<p>That name is not free.</p>{plain}"), "shows the form again"),
        (plain, "<p>The CSRF token is missing.</p>".to_owned(), "without a CSRF token"),
        (&guarded, guarded.clone(), "without a CSRF token"),
    ] {
        let (tests, selected) = form_tests(form_page, |_| page(&answer));
        assert_eq!(tests, [format!("{title}: POST /join nick=example")]);
        assert!(!selected.tests[1].is_accepted());
        assert_eq!(selected.findings.unreached.len(), usize::from(title.contains("CSRF")));
    }
}

fn any_schema() -> impl Strategy<Value = Value> {
    let keys = "type|properties|items|required|enum|allOf|oneOf|minimum|maximum|minLength|maxItems|minItems|multipleOf|pattern|example|a";
    let leaves = json!([null, true, 0, -3, 2.5, 1e300, "", "object", "array", "integer", "string", "a", "(a*)*$", { "$ref": "#/components/schemas/Pet" }]);
    let object = move |inner: BoxedStrategy<Value>| {
        prop::collection::vec((prop::sample::select(Vec::from_iter(keys.split('|'))), inner), 1..5)
            .prop_map(Value::from_iter)
    };
    let value = prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_a_field_says_a_valid_request_is_never_called_invalid(field in any_schema()) {
        let plan = plan_for(json!({ "type": "object", "required": ["a"], "properties": { "a": field } }));
        for case in plan.cases(true).0 {
            let Some(crate::request::Body::Json(sent)) = &case.request.body else { unreachable!() };
            let is_allowed = plan.api.documents.allows(&json!({ "$ref": "api/openapi.yaml#/components/schemas/Pet" }), sent);
            prop_assert_eq!(is_allowed, case.kind != crate::cases::CaseKind::Invalid);
        }
    }
}
