//! OpenAI-compatible, Anthropic and Ollama servers. Answers are streamed where that is allowed, so that a slow answer
//! can be told from a stalled one.

mod answer;
mod provider;
mod retry;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reqwest::Client;
use testcraft_application::{Model, Prompt, Reply};
use testcraft_domain::{LlmError, Secrets, Step, text};

pub use self::provider::{BaseUrl, ModelName};
use self::provider::{Endpoint, Workarounds};
use self::retry::RequestFailure;
use crate::gist;

const MAX_BODY_BYTES: usize = 32 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Which models to ask, where, and how patiently.
pub struct ModelSetup {
    pub model: ModelName,
    pub by_step: BTreeMap<Step, ModelName>,
    /// Applies only to the models that share `model`'s provider.
    pub base_url: Option<BaseUrl>,
    /// The longest that a server may send nothing.
    pub timeout: Duration,
    pub retries: u32,
    pub anthropic_version: String,
}

/// A model behind an HTTP API.
pub struct HttpModel {
    setup: ModelSetup,
    /// Reads a variable of the environment.
    variable: fn(&str) -> Option<String>,
    /// What each model, by name, has needed so far.
    workarounds: Mutex<BTreeMap<String, Workarounds>>,
}

impl HttpModel {
    /// Fails at once if a key is missing, before any work is done.
    pub fn new(setup: ModelSetup) -> Result<Self, LlmError> {
        let variable = |name: &str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let model = Self { setup, variable, workarounds: Mutex::default() };
        model.setup.by_step.values().chain([&model.setup.model]).try_for_each(|name| model.endpoint(name).map(drop))?;
        Ok(model)
    }

    fn endpoint(&self, model: &ModelName) -> Result<Endpoint, LlmError> {
        // Another provider's key must not be sent to this server.
        let base = self.setup.base_url.as_ref().filter(|_| model.provider == self.setup.model.provider);
        model.endpoint(base, &self.variable)
    }

    fn client(&self, endpoint: &Endpoint) -> reqwest::Result<Client> {
        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "the alternative, aws-lc, would more than double the time of a clean build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Following a redirect would send the key to another server.
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
        let builder = builder.user_agent(concat!("testcraft/", env!("CARGO_PKG_VERSION")));
        let is_local = matches!(endpoint.url.host_str(), Some("localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]"));
        let builder = if is_local { builder.no_proxy() } else { builder };
        builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(self.setup.timeout).build()
    }

    async fn send(
        &self,
        client: &Client,
        model: &ModelName,
        endpoint: &Endpoint,
        prompt: &Prompt,
        workarounds: Workarounds,
    ) -> Result<Reply, RequestFailure> {
        let connection_failure = |error: reqwest::Error| {
            let silence = format!("it sent nothing for {:?}", self.setup.timeout);
            let why = if error.is_timeout() && !error.is_connect() { silence } else { describe(error) };
            RequestFailure::of_connection(format!("{}: {why}", endpoint.url.origin().ascii_serialization()))
        };
        let mut request = client.post(endpoint.url.clone()).body(model.body(prompt, endpoint, workarounds).to_string());
        for (name, value) in model.headers(endpoint, workarounds, &self.setup.anthropic_version) {
            request = request.header(name, value);
        }
        let mut response = request.send().await.map_err(connection_failure)?;
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(connection_failure)?.filter(|_| body.len() < MAX_BODY_BYTES)
        {
            body.extend(chunk);
        }
        let (status, headers, body) = (response.status(), response.headers().clone(), text::decode(&body));
        let read =
            if status.is_success() { answer::read(model.provider, &body) } else { Err(answer::api_error(&body)) };
        read.map_err(|api_error| RequestFailure { status: status.as_u16(), headers, api_error })
    }
}

#[async_trait]
impl Model for HttpModel {
    fn name(&self) -> String {
        self.setup.model.to_string()
    }

    async fn complete(&self, prompt: &Prompt) -> Result<Reply, LlmError> {
        let model = self.setup.by_step.get(&prompt.step).unwrap_or(&self.setup.model);
        let (endpoint, known) =
            (self.endpoint(model)?, || self.workarounds.lock().unwrap_or_else(PoisonError::into_inner));
        let client = self.client(&endpoint).map_err(|error| LlmError::Unreachable(describe(error)))?;
        let (mut workarounds, mut failures) = (known().get(&model.to_string()).copied().unwrap_or_default(), 0);
        let (started, mut to_remember) = (Instant::now(), workarounds);
        loop {
            let mut failure = match self.send(&client, model, &endpoint, prompt, workarounds).await {
                Ok(reply) => {
                    known().insert(model.to_string(), to_remember);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            // Servers quote the key that they refuse.
            let keys = Secrets::of_variables(endpoint.key.iter().map(|(name, key)| ((*name).to_owned(), key.clone())));
            failure.api_error.message = keys.redact(&failure.api_error.message);
            if let Some(other) = workarounds.after(model.provider, &failure, &endpoint) {
                // What one long prompt needed says nothing about the next.
                (workarounds, to_remember) = (other, if failure.is_too_large() { to_remember } else { other });
                continue;
            }
            let left = prompt.deadline.saturating_duration_since(Instant::now());
            let error = failure.to_llm_error(started.elapsed());
            let Some(pause) = failure.pause(failures, self.setup.retries).filter(|pause| *pause < left) else {
                return Err(error);
            };
            tracing::warn!("{model}: {error}; trying again in {:.1} s", pause.as_secs_f64());
            tokio::time::sleep(pause).await;
            failures += 1;
        }
    }
}

/// Describes an error by its innermost cause, which says the most and holds no URL.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    gist(&causes.last().map(ToString::to_string).unwrap_or_default())
}
