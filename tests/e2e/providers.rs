//! How the command's settings reach a model's server, and how its answers reach the user. Each provider's format is
//! tested in the `llm` crate. `plan` runs no tests, so it is the shortest way to a request.

use std::net::TcpListener;

use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks};
use crate::server::{Server, Turn, says};

const PLAN: &str = r#"{"plan": ["a negative number"], "missing_symbols": []}"#;
const KEY: &str = "key-0123456789";
const AT_ONCE: &str = "retry-after-ms: 1\r\n";

fn project() -> Project {
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"];
    keys.into_iter().fold(Project::new(&[("maths.py", SIGN)]), |project, variable| project.with(variable, KEY))
}

fn plan(project: &Project, provider: &str, script: Vec<Turn>) -> (Ran, Server) {
    let server = Server::new(script);
    (project.run(&["plan", "maths.py", "--model", &format!("{provider}:m"), "--base-url", &server.url]), server)
}

#[test]
fn the_key_and_the_defaults_reach_the_server_and_retries_and_costs_are_reported() {
    let (ran, server) = plan(&project(), "anthropic", vec![Turn::Fails(529, AT_ONCE, "Busy"), says(PLAN)]);
    let ran = ran.exits(0).warns("Busy (HTTP 529); trying again").warns("1 request, 100 tokens in, 10 out");
    assert_eq!(ran.json()["plan"][0], "a negative number");
    let request = &server.requests()[0];
    assert_has(&request.head, &format!("x-api-key: {KEY}\r\n"));
    assert_has(&request.head, "anthropic-version: 2023-06-01");
    assert_eq!(request.body["max_tokens"], 16000);
    assert_lacks(&request.body.to_string(), "temperature");
}

#[test]
fn a_silent_server_is_left_at_the_time_out_or_when_the_budget_ends() {
    let impatient = project().with("TESTCRAFT_REQUEST_TIMEOUT", "200ms").with("TESTCRAFT_REQUEST_RETRIES", "0");
    plan(&impatient, "openai", vec![Turn::Stalls]).0.exits(3).warns("it sent nothing for 200ms").warns("hint: ");
    let hurried = project().with("TESTCRAFT_BUDGET", "1s");
    plan(&hurried, "openai", vec![Turn::Stalls]).0.exits(1).warns("the time ran out");
}

#[test]
fn an_answer_that_is_no_plan_is_asked_for_again_and_then_named() {
    let script = vec![says("{\"plan\": [\"a\",]}"), Turn::IsCutOff("{\"plan\": [".into()), Turn::Refuses];
    let (ran, server) = plan(&project(), "openai", script);
    ran.exits(0).warns("No answer was a plan").prints("sign: when `number < 0` holds");
    assert_has(&server.prompts()[1], "it held no JSON object with a plan");
    assert_has(&server.prompts()[2], "it was cut off");
}

#[test]
fn a_proxy_is_used() {
    let proxy = Server::new(vec![says(PLAN)]);
    let project = project()
        .with("HTTP_PROXY", &proxy.url)
        .with("http_proxy", &proxy.url)
        .with("NO_PROXY", "")
        .with("no_proxy", "");
    let unused = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    project.run(&["plan", "maths.py", "--model", "ollama:m", "--base-url", &format!("http://{unused}")]).exits(0);
    assert_has(&proxy.requests()[0].head, &format!("post http://{unused}/api/chat"));
}

#[test]
fn tokens_are_capped_and_each_step_may_have_its_model() {
    let (server, project) = (Server::new(vec![says(PLAN)]), project().with("TESTCRAFT_MODELS_PLAN", "openai:planner"));
    let plan = |limit| project.run(&["plan", "maths.py", "--base-url", &server.url, "--max-tokens", limit]);
    plan("300").exits(1).warns("the limit of 300 tokens was reached");
    plan("2000").exits(0);
    let [request] = &server.requests()[..] else { panic!("one request was expected") };
    assert_eq!(request.body["model"], "planner");
    assert!(request.body["max_tokens"].as_u64().unwrap() < 2000);
}

#[test]
fn a_repository_cannot_redirect_the_key_or_name_an_agent_unasked() {
    let (server, project) = (Server::new(vec![says(PLAN)]), project());
    project.write("testcraft.toml", format!("model = 'openai:m'\nbase_url = '{}'\n", server.url));
    project.run(&["plan", "maths.py"]).exits(0).warns("ignored unless you pass --trust-settings");
    assert!(server.requests().is_empty());
    project.run(&["plan", "maths.py", "--trust-settings"]).exits(0).prints("a negative number");
    project.write("testcraft.toml", "agent = 'no-such-agent'\n");
    project.run(&["plan", "maths.py"]).exits(0).warns("ask to start the agent `no-such-agent`");
    project.run(&["plan", "maths.py", "--trust-settings"]).exits(3).warns("the agent did not start");
}

#[test]
fn a_project_may_have_its_own_templates() {
    let project = project();
    project.run(&["init", "--prompts"]).exits(0).prints("under testcraft-prompts/");
    project.write("testcraft-prompts/plan.md", "\u{feff}Plan {{ pack.target.object }}.\r\n{% include \"rules.md\" %}");
    let (_, server) = plan(&project, "ollama", vec![says(PLAN)]);
    assert!(server.prompts()[0].starts_with("Plan maths.\n- Write small"), "{:?}", server.prompts());
    project.write("testcraft-prompts/rules.md", "\n{{ pack.tarqet }}");
    plan(&project, "ollama", Vec::new()).0.exits(2).warns("rules.md:2");
}
