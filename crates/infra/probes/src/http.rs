//! Sends the request of an HTTP check, after starting its server if it has one.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::{Client, Method, RequestBuilder, Url};
use testcraft_application::feature::{ExecutorError, HttpResponse};
use testcraft_domain::text::decode_verbatim;
use testcraft_feature::HttpCheck;
use testcraft_process::Child;

use crate::variables::Variables;
use crate::{LocalExecutor, cause, printed, unavailable};

const LIMIT: Duration = Duration::from_secs(30);
const USUAL_START: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(50);
const LONGEST_BODY: usize = 8 << 20;

pub(crate) fn request(
    executor: &LocalExecutor,
    check: &HttpCheck,
    heartbeat: &Path,
) -> Result<HttpResponse, ExecutorError> {
    let mut variables = executor.variables();
    let Some(server) = &check.server else {
        let unanswered = |error| unavailable(format!("nothing answers there: {}", described(error)));
        return executor.block_on(async { send(prepared(check, &variables)?).await.map_err(unanswered) });
    };
    let mut process = executor.process(server, heartbeat)?;
    if check.url.contains("${PORT") {
        let port = server.environment.get("PORT").cloned().map_or_else(free_port, Ok)?;
        process.set("PORT", &port);
        variables.0.insert("PORT".into(), port);
    }
    let mut child = Child::in_background(&process).map_err(unavailable)?;
    let deadline = Instant::now() + server.timeout_ms.map_or(USUAL_START, |_| server.timeout());
    let answer = executor.block_on(async {
        loop {
            let why = match send(prepared(check, &variables)?).await {
                // The server that answered is not the one that the check starts.
                _ if child.has_ended() => "its server ended before it answered".to_owned(),
                Ok(answer) => return Ok(answer),
                Err(error) if error.is_connect() && Instant::now() < deadline => {
                    tokio::time::sleep(PAUSE).await;
                    continue;
                }
                Err(error) => format!("its server does not answer: {}", described(error)),
            };
            return Err(ExecutorError::Broken(why));
        }
    });
    let log = printed(child.finish(Duration::ZERO, executor.cancel).map_err(unavailable)?);
    answer.map_err(|unmeasured| match unmeasured {
        ExecutorError::Broken(why) => ExecutorError::Broken(format!("{why}\n{log}")),
        other => other,
    })
}

fn prepared(check: &HttpCheck, variables: &Variables) -> Result<RequestBuilder, ExecutorError> {
    let expanded = |text: &str| variables.expand(text).map_err(ExecutorError::Unavailable);
    let broken =
        |what: &str, error: &dyn std::error::Error| ExecutorError::Broken(format!("its {what} is unfit: {error}"));
    let url = Url::parse(&expanded(&check.url)?).map_err(|error| broken("URL", &error))?;
    let method = Method::from_bytes(check.method().as_bytes()).map_err(|error| broken("method", &error))?;
    // Redirects are not followed, since that would send the headers to a place that nobody approved.
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(LIMIT);
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let mut request = client.build().map_err(|error| unavailable(described(error)))?.request(method, url);
    for (name, value) in &check.headers {
        request = request.header(name, expanded(value)?);
    }
    if let Some(json) = &check.json {
        request = request.body(json.to_string());
        if !check.headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
            request = request.header("content-type", "application/json");
        }
    }
    Ok(request)
}

async fn send(request: RequestBuilder) -> reqwest::Result<HttpResponse> {
    let started = Instant::now();
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < LONGEST_BODY) {
        body.extend(chunk);
    }
    let body = decode_verbatim(&body);
    Ok(HttpResponse { status: response.status().as_u16(), body, elapsed: started.elapsed() })
}

fn free_port() -> Result<String, ExecutorError> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    address.map(|address| address.port().to_string()).map_err(unavailable)
}

/// Describes the error without its URL, which may hold a secret.
fn described(error: reqwest::Error) -> String {
    cause(&error.without_url())
}
