//! What a model writes, and what is left when nobody does.

use super::{apply, plan, shell, specification, with_python};
use crate::project::{Project, Ran, assert_has, assert_lacks};
use crate::server::{Server, Turn, says};

const GREETING: &str = "name: Greeting
api:
  greeting:
    endpoints:
      hello: {path: /api/hello, code: return 'mine'}
      goodbye: {path: /api/goodbye}
    tests: {says goodbye: }
middleware:
  count visits: {applies_to: [/api/reports]}
";

fn asking(project: &Project, server: &Server, name: &str, text: &str) -> Ran {
    plan(project, name, text, &["--model", "openai:any", "--base-url", &server.url])
}

#[test]
fn from_prose_a_model_writes_accounts_and_corrects_what_the_check_finds() {
    let project = with_python(Project::fixture("fastapi_app"));
    shell(&project, "python3 -m alembic upgrade head");
    let replies = (1..=3).map(|number| Turn::Says(specification(&format!("replies/{number}.md"))));
    let server = Server::new([says("```yaml\nname: Accounts\ntabels: {}\n```")].into_iter().chain(replies).collect());

    let planned = asking(&project, &server, "accounts.md", &specification("accounts.md")).exits(0).warns("4 requests");

    let prompts = server.prompts();
    assert_has(&prompts[0], "GET /api/reports/totals in app/routers/reports.py");
    assert_has(&prompts[1], "unknown field `tabels`");
    assert_has(&prompts[2], "def verify_token(self, token: str) -> int | None:");
    assert_has(prompts[3].split("What the check found").nth(1).unwrap(), "valid_until");
    assert_lacks(&planned.stdout, "work_left");
    let kept = project.read(".testcraft/specifications/accounts.yaml");
    assert_eq!(plan(&project, "kept.yaml", &kept, &[]).exits(0).stdout, planned.stdout);

    apply(&project).exits(0);
    shell(&project, "python3 -m pytest -q -p no:cacheprovider").prints("7 passed");
}

#[test]
fn a_body_that_nobody_wrote_is_work_left() {
    let planned = plan(&Project::fixture("fastapi_app"), "greeting.yaml", GREETING, &[]).exits(0);

    for left in
        ["api.greeting.endpoints.goodbye", "api.greeting.tests.says goodbye", "count_visits before /api/reports"]
    {
        assert_has(planned.stderr.split("Left for you").nth(1).unwrap(), left);
    }
    assert_lacks(&planned.stderr, "endpoints.hello");
    assert_has(&planned.stdout, "raise HTTPException(501, \"goodbye is not written yet\")");
    assert_lacks(&planned.stdout, "app/routers/reports.py");
}

#[test]
fn a_model_neither_replaces_the_users_code_nor_passes_off_filler() {
    let project = Project::fixture("fastapi_app");
    let reply = "### api.greeting.endpoints.hello\n```python\nreturn 'theirs'\n```\n\
        ### api.greeting.endpoints.goodbye\n```python\nreturn 'bye'\n```\n\
        ### middleware.count visits\n```python\npass  \n```\n";
    let server = Server::new(vec![says(reply), says(reply)]);

    let planned =
        asking(&project, &server, "greeting.yaml", GREETING).exits(0).prints("return 'mine'").prints("return 'bye'");

    assert_lacks(&planned.stdout, "theirs");
    assert_has(&planned.stderr, "the body of middleware.count visits");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn prose_needs_a_model_that_answers() {
    let project = Project::fixture("fastapi_app");
    plan(&project, "wish.md", "Add notes.", &[]).exits(2).warns("needs a model or an agent");
    plan(&project, "wish.yaml", "name: Notes\nrequirements: [Add notes]", &[]).exits(2).warns("needs a model");

    let server = Server::new(vec![says("No."), Turn::Refuses, says("```yaml\nname: Notes\n```")]);
    assert_eq!(asking(&project, &server, "wish.md", "Add notes.").exits(1).warns("names no part").stdout, "");
    asking(&project, &server, "wish.md", "Add notes.").exits(3);
}
