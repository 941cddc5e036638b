//! What goes over the wire to each provider, and what happens when its server misbehaves. `plan` runs no tests,
//! so it serves as the shortest way to a request.

use std::net::TcpListener;

use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks};
use crate::server::{PROVIDERS, Server, Turn, says};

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
fn each_provider_gets_its_own_format() {
    for (provider, key_header, limit) in [
        ("openai", "authorization: bearer", "/max_tokens"),
        ("anthropic", "x-api-key:", "/max_tokens"),
        ("ollama", "authorization: bearer", "/options/num_predict"),
    ] {
        let (ran, server) = plan(&project(), provider, vec![says(PLAN)]);
        assert_eq!(ran.exits(0).warns("1 request, 100 tokens in, 10 out").json()["plan"][0], "a negative number");
        let request = &server.requests()[0];
        assert_has(&request.head, &format!("{key_header} {KEY}\r\n"));
        assert_eq!(request.head.contains("anthropic-version: 2023-06-01"), provider == "anthropic");
        assert_eq!(request.body["system"].is_string(), provider == "anthropic");
        assert_eq!(request.body.pointer(limit).unwrap(), 16000);
        assert_lacks(&request.body.to_string(), "temperature");
    }
}

#[test]
fn what_may_pass_is_tried_again() {
    let overloaded = "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\", \"message\": \"Busy\"}}\n\n";
    for provider in PROVIDERS {
        let failures = [
            Turn::Fails(429, AT_ONCE, "{}"),
            Turn::Fails(529, AT_ONCE, "<html>"),
            Turn::Fails(200, AT_ONCE, overloaded),
            Turn::Stalls,
        ];
        let project = project().with("TESTCRAFT_REQUEST_TIMEOUT", "2s").with("TESTCRAFT_REQUEST_RETRIES", "4");
        let script = [&failures[..if provider == "openai" { 4 } else { 3 }], &[says(PLAN)]].concat();
        plan(&project, provider, script).0.exits(0).warns("Busy; trying again").prints("a negative number");
    }
}

#[test]
fn what_will_not_pass_is_named_and_the_key_is_not() {
    for (failure, requests, message) in [
        (
            Turn::Fails(401, "", r#"{"error": {"message": "Bad key key-0123456789"}}"#),
            1,
            "refused the key: Bad key [REDACTED] (HTTP 401)",
        ),
        (Turn::Fails(429, "", r#"{"error": {"code": "insufficient_quota", "message": "No credit"}}"#), 1, "No credit"),
        (Turn::Fails(307, "location: /elsewhere\r\n", ""), 1, "HTTP 307"),
        (Turn::Fails(503, AT_ONCE, "down"), 4, "cannot be reached: down (HTTP 503)"),
    ] {
        let (ran, server) = plan(&project(), "openai", vec![failure; 5]);
        assert_lacks(&ran.exits(3).warns(message).stderr, KEY);
        assert_eq!(server.requests().len(), requests);
    }
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let args = ["plan", "maths.py", "--model", "ollama:m", "--base-url", &closed];
    project().with("TESTCRAFT_REQUEST_RETRIES", "0").run(&args).exits(3).warns("Connection refused");
}

#[test]
fn a_server_that_wants_another_spelling_gets_it() {
    let unsupported = Turn::Fails(400, "", r#"{"error": {"message": "Unsupported parameter: 'max_tokens'"}}"#);
    let (ran, server) = plan(&project(), "openai", vec![unsupported, says(PLAN)]);
    ran.exits(0);
    assert_eq!(server.requests()[1].body["max_completion_tokens"], 16000);
    let (ran, server) = plan(&project(), "anthropic", vec![Turn::Fails(401, "", ""), says(PLAN)]);
    ran.exits(0);
    assert_has(&server.requests()[1].head, "authorization: bearer");
}

#[test]
fn an_answer_that_is_no_plan_is_asked_for_again_and_then_named() {
    for provider in PROVIDERS {
        let script = vec![says("{\"plan\": [\"a\",]}"), Turn::IsCutOff("{\"plan\": [".into()), Turn::Refuses];
        let (ran, server) = plan(&project(), provider, script);
        ran.exits(0).warns("No answer was a plan").prints("sign: when `number < 0` holds");
        assert_has(&server.prompts()[1], "it held no JSON object with a plan");
        assert_has(&server.prompts()[2], "it was cut off");
    }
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
