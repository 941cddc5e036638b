//! OpenAI-compatible, Anthropic and Ollama servers. Answers are streamed where that is allowed, so that a stall shows
//! as silence.

mod answer;
mod provider;
mod retry;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Client;
use testcraft_application::{AskError, Error, Model, Prompt, Reply};
use testcraft_domain::{Cancel, LlmError, Secrets, Step};

pub use self::provider::{BaseUrl, ModelName};
use self::provider::{Endpoint, Quirks};
use self::retry::Failure;
use crate::{TICK, gist};

const LONGEST_BODY: usize = 32 << 20;
const CONNECT_LIMIT: Duration = Duration::from_secs(15);

pub struct ModelSetup {
    pub model: ModelName,
    pub by_step: BTreeMap<Step, ModelName>,
    /// For the models of `model`'s provider.
    pub base_url: Option<BaseUrl>,
    /// The longest that a server may send nothing.
    pub timeout: Duration,
    pub retries: u32,
    pub anthropic_version: String,
    pub cancel: Cancel,
}

pub struct HttpModel {
    setup: ModelSetup,
    quirks: Mutex<BTreeMap<String, Quirks>>,
}

impl HttpModel {
    /// Fails at once if a key is missing, before any work is done.
    pub fn new(setup: ModelSetup) -> Result<Self, LlmError> {
        let model = Self { setup, quirks: Mutex::default() };
        model.setup.by_step.values().chain([&model.setup.model]).try_for_each(|name| model.endpoint(name).map(drop))?;
        Ok(model)
    }

    fn endpoint(&self, model: &ModelName) -> Result<Endpoint, LlmError> {
        // Another provider's key must not be sent to this server.
        let base = self.setup.base_url.as_ref().filter(|_| model.provider == self.setup.model.provider);
        model
            .endpoint(base, &|name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty()))
    }

    async fn with_retries(&self, prompt: &Prompt) -> Result<Reply, LlmError> {
        let model = self.setup.by_step.get(&prompt.step).unwrap_or(&self.setup.model);
        let (endpoint, known) = (self.endpoint(model)?, || self.quirks.lock().unwrap_or_else(PoisonError::into_inner));
        let client = self.client(&endpoint).map_err(|error| LlmError::Unreachable(described(error)))?;
        let (mut quirks, mut failures) = (known().get(&model.to_string()).copied().unwrap_or_default(), 0);
        let (started, mut lasting) = (Instant::now(), quirks);
        loop {
            let mut failure = match self.send(&client, model, &endpoint, prompt, quirks).await {
                Ok(reply) => {
                    known().insert(model.to_string(), lasting);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            // Servers quote the key that they refuse.
            let keys = Secrets::of_variables(endpoint.key.iter().map(|(name, key)| ((*name).to_owned(), key.clone())));
            failure.complaint.message = keys.redact(&failure.complaint.message);
            if let Some(other) = quirks.after(model.provider, &failure, &endpoint) {
                // What one long prompt needed says nothing about the next.
                (quirks, lasting) = (other, if failure.is_too_large() { lasting } else { other });
                continue;
            }
            let left = prompt.deadline.saturating_duration_since(Instant::now());
            let trouble = failure.trouble(started.elapsed());
            let Some(pause) = failure.pause(failures, self.setup.retries).filter(|pause| *pause < left) else {
                return Err(trouble);
            };
            tracing::warn!("{model}: {trouble}; trying again in {:.1} s", pause.as_secs_f64());
            tokio::time::sleep(pause).await;
            failures += 1;
        }
    }

    fn client(&self, endpoint: &Endpoint) -> reqwest::Result<Client> {
        // It fails only if it was done before.
        #[allow(deprecated, reason = "the alternative, aws-lc, would more than double the time of a clean build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the key along.
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
        let builder = builder.user_agent(concat!("testcraft/", env!("CARGO_PKG_VERSION")));
        let is_local = matches!(endpoint.url.host_str(), Some("localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]"));
        let builder = if is_local { builder.no_proxy() } else { builder };
        builder.connect_timeout(CONNECT_LIMIT).read_timeout(self.setup.timeout).build()
    }

    async fn send(
        &self,
        client: &Client,
        model: &ModelName,
        endpoint: &Endpoint,
        prompt: &Prompt,
        quirks: Quirks,
    ) -> Result<Reply, Failure> {
        let broke = |error: reqwest::Error| {
            let silence = format!("it sent nothing for {:?}", self.setup.timeout);
            let why = if error.is_timeout() && !error.is_connect() { silence } else { described(error) };
            Failure::of_connection(format!("{}: {why}", endpoint.url.origin().ascii_serialization()))
        };
        let request = client.post(endpoint.url.clone()).body(model.body(prompt, endpoint, quirks).to_string());
        let headers = model.headers(endpoint, quirks, &self.setup.anthropic_version).into_iter();
        let mut response =
            headers.fold(request, |request, (name, value)| request.header(name, value)).send().await.map_err(broke)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broke)?.filter(|_| body.len() < LONGEST_BODY) {
            body.extend(chunk);
        }
        let (status, body) = (response.status(), String::from_utf8_lossy(&body));
        let read =
            if status.is_success() { answer::read(model.provider, &body) } else { Err(answer::complaint(&body)) };
        read.map_err(|complaint| Failure { status: status.as_u16(), headers: response.headers().clone(), complaint })
    }

    async fn stop_signal(&self, deadline: Instant) -> AskError {
        while !self.setup.cancel.is_requested() {
            if Instant::now() >= deadline {
                return LlmError::OutOfTime.into();
            }
            tokio::time::sleep(TICK).await;
        }
        Error::Interrupted.into()
    }
}

impl Model for HttpModel {
    fn name(&self) -> String {
        self.setup.model.to_string()
    }

    fn complete(&self, prompt: &Prompt) -> Result<Reply, AskError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::from)?;
        let result = runtime.block_on(async {
            tokio::select! {
                result = self.with_retries(prompt) => Ok(result?),
                error = self.stop_signal(prompt.deadline) => Err(error),
            }
        });
        // A name look-up that hangs must not hold up Ctrl-C.
        runtime.shutdown_background();
        result
    }
}

/// The innermost cause says the most, and holds no URL.
fn described(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    gist(&causes.last().map(ToString::to_string).unwrap_or_default())
}
