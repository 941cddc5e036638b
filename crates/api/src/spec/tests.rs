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
