//! What goes over the wire to each provider, and what happens when its server misbehaves.

#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../../../../../tests/e2e/server.rs"]
mod server;

use testcraft_application::Stop;
use testcraft_domain::Usage;

use self::server::{Server, Turn, says};
use super::*;

const PROVIDERS: [&str; 3] = ["openai", "anthropic", "ollama"];

const KEY: &str = "key-0123456789";
const AT_ONCE: &str = "retry-after-ms: 1\r\n";

fn model(provider: &str, url: &str) -> HttpModel {
    let setup = ModelSetup {
        model: format!("{provider}:m").parse().unwrap(),
        by_step: BTreeMap::new(),
        base_url: Some(url.parse().unwrap()),
        timeout: Duration::from_secs(600),
        retries: 3,
        anthropic_version: "2023-06-01".into(),
    };
    HttpModel { setup, variable: |name| name.ends_with("_KEY").then(|| KEY.into()), workarounds: Mutex::default() }
}

async fn ask(model: &HttpModel) -> Result<Reply, LlmError> {
    let (system, user, deadline) = ("Be brief.".into(), "Hello.".into(), Instant::now() + Duration::from_secs(600));
    model
        .complete(&Prompt { step: Step::Plan, system, user, max_output_tokens: 500, temperature: None, deadline })
        .await
}

async fn exchange(provider: &str, script: Vec<Turn>) -> (Result<Reply, LlmError>, Server) {
    let server = Server::new(script);
    (ask(&model(provider, &server.url)).await, server)
}

#[tokio::test]
async fn each_provider_gets_its_own_format() {
    let mut requests = String::new();
    for provider in PROVIDERS {
        let (reply, server) = exchange(provider, vec![says("One.\nTwo.")]).await;
        let usage = Usage { input_tokens: 100, output_tokens: 10 };
        assert_eq!(reply, Ok(Reply { text: "One.\nTwo.".into(), stop: Stop::Finished, usage }));
        let request = &server.requests()[0];
        let is_ours = |line: &&str| ["post", "auth", "x-api", "anthropic"].iter().any(|start| line.starts_with(start));
        requests.extend(request.head.lines().filter(is_ours).map(|line| format!("{line}\n")));
        requests += &format!("{}\n\n", request.body);
    }
    insta::assert_snapshot!(requests);
}

#[tokio::test]
async fn an_answer_that_is_cut_off_or_refused_says_so() {
    for (provider, turn, stop) in [
        ("openai", Turn::IsCutOff("a".into()), Stop::Truncated),
        ("anthropic", Turn::IsCutOff("a".into()), Stop::Truncated),
        ("ollama", Turn::IsCutOff("a".into()), Stop::Truncated),
        ("openai", Turn::Refuses, Stop::Refused),
        ("anthropic", Turn::Refuses, Stop::Refused),
    ] {
        assert_eq!(exchange(provider, vec![turn]).await.0.unwrap().stop, stop, "{provider}");
    }
}

#[tokio::test]
async fn a_transient_failure_is_tried_again() {
    let overloaded = "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\", \"message\": \"Busy\"}}\n\n";
    for provider in PROVIDERS {
        let failures = [(429, "{}"), (529, "<html>"), (200, overloaded)];
        let script = failures.map(|(status, body)| Turn::Fails(status, AT_ONCE, body)).into_iter().chain([says("Hi.")]);
        assert_eq!(exchange(provider, script.collect()).await.0.unwrap().text, "Hi.");
    }
}

#[tokio::test]
async fn a_stalled_answer_is_given_up_and_asked_for_again() {
    let server = Server::new(vec![Turn::Stalls; 2]);
    let mut model = model("openai", &server.url);
    (model.setup.timeout, model.setup.retries) = (Duration::from_millis(100), 1);
    assert!(ask(&model).await.unwrap_err().to_string().ends_with("it sent nothing for 100ms"));
    // The server may see the last request only after the client has given up on it.
    let started = Instant::now();
    while server.requests().len() < 2 {
        assert!(started.elapsed() < Duration::from_secs(120), "there was no second request");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_lasting_failure_is_named_and_the_key_is_not() {
    for (failure, requests, expected) in [
        (
            Turn::Fails(401, "", r#"{"error": {"message": "Bad key key-0123456789"}}"#),
            1,
            LlmError::Unauthorised("Bad key [REDACTED] (HTTP 401)".into()),
        ),
        (
            Turn::Fails(429, "", r#"{"error": {"code": "insufficient_quota", "message": "No credit"}}"#),
            1,
            LlmError::Rejected("No credit (HTTP 429)".into()),
        ),
        (Turn::Fails(307, "location: /elsewhere\r\n", "moved"), 1, LlmError::Rejected("moved (HTTP 307)".into())),
        (Turn::Fails(503, AT_ONCE, "down"), 4, LlmError::Unreachable("down (HTTP 503)".into())),
    ] {
        let (reply, server) = exchange("openai", vec![failure; 5]).await;
        assert_eq!((reply, server.requests().len()), (Err(expected), requests));
    }
}

#[tokio::test]
async fn a_port_on_which_nobody_listens_is_named() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut model = model("ollama", &format!("http://{}", reserved.local_addr().unwrap()));
    model.setup.retries = 0;
    assert!(matches!(ask(&model).await, Err(LlmError::Unreachable(why)) if why.contains("Connection refused")));
}

#[tokio::test]
async fn a_server_that_wants_another_spelling_gets_it_from_then_on() {
    let unsupported = Turn::Fails(400, "", r#"{"error": {"message": "Unsupported parameter: 'max_tokens'"}}"#);
    let server = Server::new(vec![unsupported, says("One."), says("Two.")]);
    let model = model("openai", &server.url);
    assert_eq!([ask(&model).await.unwrap().text, ask(&model).await.unwrap().text], ["One.", "Two."]);
    assert!(server.requests()[1..].iter().all(|request| request.body["max_completion_tokens"] == 500));

    let (reply, server) = exchange("anthropic", vec![Turn::Fails(401, "", ""), says("Hi.")]).await;
    assert!(reply.is_ok() && server.requests()[1].head.contains("authorization: bearer"));
}
