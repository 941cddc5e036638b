//! Reading damaged and hostile specifications.

use super::*;
use crate::Plan;

const SCHEMAS: &str = include_str!("../../../../fixtures/http_apis/tasks/schemas.yaml");
const OPENAPI: &str = include_str!("../../../../fixtures/http_apis/tasks/openapi.yaml");
const SWAGGER: &str = include_str!("../../../../fixtures/http_apis/notes/swagger.json");

fn read(text: &str, schemas: &str) -> Result<Api, BadSpecification> {
    let load = |path: &RepoPath| (path.name() == "schemas.yaml").then(|| schemas.into());
    Api::read(&RepoPath::new("openapi.yaml").unwrap(), text.into(), Origin::Written, &load)
}

#[test]
fn a_damaged_specification_is_refused_or_gives_requests_to_its_own_operations() {
    testcraft_damage::check(&[OPENAPI, SWAGGER, SCHEMAS], 100, |text| {
        for api in [read(text, SCHEMAS), read(OPENAPI, text)].into_iter().flatten() {
            let plan = Plan::new(api);
            for case in plan.cases(true).0 {
                assert_eq!(case.request.method, plan.api.operations[case.operation].method);
            }
        }
    });
}

#[test]
fn a_servers_variables_are_filled_in_once() {
    let variables = "{a: {default: '{b}{b}'}, b: {default: '{c}{c}'}, c: {default: v1}}";
    let text = format!(
        "openapi: 3.0.0\nservers: [{{url: '/{{c}}/{{a}}', variables: {variables}}}]\npaths: {{/a: {{get: {{}}}}}}"
    );
    assert_eq!(read(&text, "").unwrap().base, "/v1/{b}{b}");
}

#[test]
fn aliases_that_multiply_and_endless_nesting_are_refused_in_words() {
    let doubled = (1..40).map(|level| format!("x{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let reason = |text: &str| read(text, "").err().unwrap().reason;
    assert!(reason(&format!("x0: &a0 a\n{}", String::from_iter(doubled))).starts_with("it is too large"));
    assert!(reason(&format!("x:\n{}a", "- ".repeat(50_000))).starts_with("it nests too deeply"));
}
