//! What a model writes, and what is left when nobody does.

use super::{plan, specification};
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

/// Has a model write a specification from prose, and correct what the check finds. Returns the specification.
pub(super) fn accounts_from_prose(project: &Project) -> String {
    let replies = (1..=3).map(|number| Turn::Says(specification(&format!("replies/{number}.md"))));
    let server = Server::new([says("```yaml\nname: Accounts\ntabels: {}\n```")].into_iter().chain(replies).collect());

    let planned = asking(project, &server, "accounts.md", &specification("accounts.md")).exits(0).warns("4 requests");

    let prompts = server.prompts();
    assert_has(&prompts[0], "GET /api/reports/totals in app/routers/reports.py");
    assert_has(&prompts[1], "unknown field `tabels`");
    assert_has(&prompts[2], "def verify_token(self, token: str) -> int | None:");
    assert_has(prompts[3].split("What the check found").nth(1).unwrap(), "valid_until");
    assert_lacks(&planned.stdout, "work_left");
    let kept = project.read(".testcraft/specifications/accounts.yaml");
    assert_eq!(plan(project, "kept.yaml", &kept, &[]).exits(0).stdout, planned.stdout);
    kept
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
    assert_has(planned.stderr.split("Left for you").nth(1).unwrap(), "the body of middleware.count visits");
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
