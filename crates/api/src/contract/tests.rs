//! A contract on one route, with made-up observations.

use serde_json::{Value as Json, json};
use testcraft_engine::case::{Action, Call, Step, Value};
use testcraft_engine::catalog::{self, Param, Type};
use testcraft_engine::observation::{Detail, Response};
use testcraft_engine::suggestion::{Admission, Edit};

use super::*;
use crate::tests::read_with;

const SPECIFICATION: &str = "openapi: 3.1.0
components: {securitySchemes: {key: {type: http, scheme: bearer}}}
paths:
  /pets:
    post:
      security: [{key: []}]
      requestBody:
        content:
          application/json:
            schema: {required: [age], properties: {age: {type: integer, maximum: 9}, chip: {example: zebra-91x}}}
      responses:
        '201': {content: {application/json: {schema: {required: [id]}}}}
        4XX: {}
";
const BODY: usize = 0;
const HEADERS: usize = 1;

fn search(earlier_tests: &str) -> ApiSearch {
    let mut secrets = Secrets::default();
    secrets.learn("API_KEY = 'zebra-91x'");
    let specification = Some((RepoPath::new("openapi.yaml").unwrap(), read_with(SPECIFICATION, &[]).unwrap()));
    ApiSearch { specification, endpoints: Vec::new(), earlier_tests: earlier_tests.into(), secrets }
}

struct Shop<'a> {
    catalog: Catalog,
    contract: Contract<'a>,
}

impl<'a> Shop<'a> {
    fn new(search: &'a ApiSearch) -> Self {
        let (body, headers) = (Some(BODY), Some(HEADERS));
        let route = Route { method: "POST".into(), path: "/pets".into(), body, headers, ..Route::default() };
        let params = vec![Param::new("body", Type::Suggested), Param::new("headers", Type::Suggested)];
        let operation = |name| catalog::Operation::new(name, Form::Method("post".into()), Vec::new());
        let request = catalog::Operation { route: Some(route), params, changes_state: true, ..operation("post_pets") };
        let mut catalog = Catalog { operations: vec![request, operation("helper")], ..Catalog::default() };
        let contract = Contract::new(search, &RepoPath::new("shop.py").unwrap(), &mut catalog);
        Self { catalog, contract }
    }

    fn post(&mut self, age: Option<i64>, token: Option<&str>, status: u16, body: &Json) -> Observation {
        let table = |key: &str, value: Option<Value>| {
            Value::Dict(value.map(|value| (Value::text(key), value)).into_iter().collect())
        };
        let args =
            vec![(BODY, table("age", age.map(Value::Int))), (HEADERS, table("Authorization", token.map(Value::text)))];
        let step = Step { id: 1, action: Action::Call(Call { op: 0, receiver: None, args }), raises: None };
        let mut seen = Observation {
            outcome: Outcome::Returned(Type::Any),
            response: Some(Response { status, text: body.to_string(), ..Response::default() }),
            admission: (status == 401).then_some(Admission::Denied),
            detail: Some(Detail::default()),
            ..Observation::default()
        };
        self.contract.judge(&self.catalog, &Case { steps: vec![step], tests_setup: false }, &mut seen);
        seen
    }

    fn labels(&self, seen: &Observation) -> Vec<&str> {
        seen.goals.iter().map(|goal| self.catalog.goals[*goal].label.as_deref().unwrap_or("accepted")).collect()
    }

    fn findings(self) -> (Vec<String>, String) {
        let mut findings = Findings::default();
        let note = self.contract.conclude(&mut findings);
        let bugs = findings.suspicions.iter().map(|bug| format!("{} {}", bug.reproduction, bug.symptom));
        (bugs.chain(findings.unreached.iter().map(|gap| gap.reason.clone())).collect(), note)
    }
}

fn reasons(seen: &Observation) -> Vec<&str> {
    seen.suggestions.iter().map(|suggestion| suggestion.reason.as_str()).collect()
}

#[test]
fn the_valid_request_is_suggested_first_and_its_variations_once_one_is_accepted() {
    let search = search("");
    let mut shop = Shop::new(&search);
    assert_eq!(Vec::from_iter(shop.catalog.operations.iter().map(|each| each.is_target)), [true, false]);
    let turned_away = shop.post(None, None, 401, &json!({}));
    assert_eq!(reasons(&turned_away), ["the specification's request", "with wrong credentials"]);
    assert!(matches!(&turned_away.suggestions[0].edits[..], [Edit::Entry { param: BODY, key, .. }] if key == "age"));
    let accepted = shop.post(Some(1), Some("Bearer ada"), 201, &json!({ "id": 1 }));
    // The request with every option would spell out a secret.
    assert_eq!(
        reasons(&accepted),
        ["with age at its maximum", "without age", "with age above its maximum", "with age of the wrong type"]
    );
    assert_eq!(shop.labels(&accepted), ["accepted"]);
}

#[test]
fn a_kind_of_request_counts_only_with_the_answer_that_its_name_promises() {
    let search = search("");
    let mut shop = Shop::new(&search);
    for (age, token, status, expected) in [
        (Some(10), Some("Bearer ada"), 422, &["with_age_above_its_maximum"][..]),
        (Some(10), Some("Bearer ada"), 401, &[]),
        (Some(1), None, 401, &["without_credentials"]),
        (Some(1), Some("Bearer not-a-real-key"), 401, &["with_wrong_credentials"]),
        (Some(10), Some("Bearer not-a-real-key"), 422, &[]),
    ] {
        let seen = shop.post(age, token, status, &json!({}));
        assert_eq!(shop.labels(&seen), expected, "{age:?} {token:?} {status}");
        assert_eq!(seen.detail.unwrap().is_answered_by_framework, !expected.is_empty());
    }
}

#[test]
fn what_contradicts_the_specification_is_reported_and_cannot_be_a_test() {
    let search = search("");
    let mut shop = Shop::new(&search);
    let (ada, pet) = (Some("Bearer ada"), json!({ "id": 1 }));
    assert!(matches!(shop.post(Some(1), ada, 201, &pet).outcome, Outcome::Returned(_)));
    for (age, token, status, body) in [
        (10, ada, 201, &pet),
        (9, ada, 400, &pet),
        (1, None, 201, &pet),
        (2, ada, 201, &json!({})),
        (3, ada, 503, &pet),
    ] {
        let seen = shop.post(Some(age), token, status, body);
        assert!(matches!(seen.outcome, Outcome::Unfit) && seen.detail.is_none() && seen.goals.is_empty(), "{age}");
    }
    assert_eq!(
        shop.findings().0,
        [
            r#"POST /pets {"age":2} answers 201, but body lacks id"#,
            r#"POST /pets {"age":9} answers 400 with age at its maximum, which the specification allows"#,
            r#"POST /pets {"age":3} answers 503"#,
            r#"POST /pets {"age":1} is accepted without credentials"#,
            r#"POST /pets {"age":10} is accepted, though body.age is past its bound of 9"#,
        ]
    );
}

#[test]
fn an_operation_that_lets_nobody_in_is_not_reached() {
    let search = search("");
    let mut shop = Shop::new(&search);
    shop.post(Some(1), None, 401, &json!({}));
    let (findings, note) = shop.findings();
    assert!(findings[0].starts_with("POST /pets needs a bearer token;"), "{findings:?}");
    assert_eq!(note, "0 of 1 operations reached, from openapi.yaml");
}

#[test]
fn a_kind_of_request_that_has_its_test_is_no_goal_again() {
    let search = search("def test_post_pets_without_age(client):");
    let mut shop = Shop::new(&search);
    let (known, new) = (shop.post(None, Some("a"), 422, &json!({})), shop.post(Some(10), Some("a"), 422, &json!({})));
    assert_eq!((shop.labels(&known), shop.labels(&new)), (vec![], vec!["with_age_above_its_maximum"]));
}
