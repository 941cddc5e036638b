//! Builds each provider's requests: the address, the key's header and the body.

use std::fmt;
use std::str::FromStr;

use reqwest::Url;
use serde_json::{Value, json};
use testcraft_application::Prompt;
use testcraft_domain::{LlmError, tokens_in};

use super::retry::RequestFailure;

/// Ollama reloads the model when its context changes, so that grows in few steps.
const MIN_CONTEXT_TOKENS: u64 = 8192;
const USUAL_ANSWER_TOKENS: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provider {
    OpenAi,
    Anthropic,
    Ollama,
}

/// A provider and one of its models, such as `openai:gpt-5`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelName {
    pub(super) provider: Provider,
    name: String,
}

/// The address of a model's server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(Url);

/// Changes to a request that a server turned out to need. Each is tried once, and remembered if it helps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Workarounds {
    no_temperature: bool,
    no_stream: bool,
    no_stream_options: bool,
    swaps_limit_name: bool,
    swaps_key_header: bool,
    /// How often the limit on the answer has been halved.
    halvings: u32,
    /// Ollama counts more tokens in the prompt than we estimated.
    doubles_context: bool,
}

pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) key: Option<(&'static str, String)>,
    is_hosted: bool,
}

const PROVIDERS: [(Provider, &str); 3] =
    [(Provider::OpenAi, "openai"), (Provider::Anthropic, "anthropic"), (Provider::Ollama, "ollama")];

impl ModelName {
    /// `variable` reads the environment.
    pub(super) fn endpoint(
        &self,
        base: Option<&BaseUrl>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Endpoint, LlmError> {
        let (url_variable, usual, key_variables): (_, _, &[&'static str]) = match self.provider {
            Provider::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com", &["OPENAI_API_KEY"]),
            Provider::Anthropic => {
                ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
            }
            Provider::Ollama => ("OLLAMA_HOST", "http://127.0.0.1:11434", &["OLLAMA_API_KEY"]),
        };
        let address = match variable(url_variable) {
            Some(host) if self.provider == Provider::Ollama && !host.contains("://") => ollama_url(&host),
            named => named.unwrap_or(usual.to_owned()),
        };
        let parsed = || address.parse().map_err(|why| LlmError::Unreachable(format!("{url_variable} {why}")));
        let BaseUrl(mut url) = base.cloned().map_or_else(parsed, Ok)?;
        let is_hosted =
            self.provider != Provider::Ollama && usual.ends_with(&format!("//{}", url.host_str().unwrap_or_default()));
        let key = key_variables.iter().find_map(|name| Some((*name, variable(name)?)));
        if is_hosted && key.is_none() {
            return Err(LlmError::NoKey(key_variables[0]));
        }
        // People give the base with or without `/v1`, as each provider's own client wants it.
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&match self.provider {
            Provider::OpenAi => format!("{}/chat/completions", if path.is_empty() { "/v1" } else { &path }),
            Provider::Anthropic => format!("{}/v1/messages", path.trim_end_matches("/v1")),
            Provider::Ollama => format!("{}/api/chat", path.trim_end_matches("/v1").trim_end_matches("/api")),
        });
        Ok(Endpoint { url, key, is_hosted })
    }

    pub(super) fn headers(
        &self,
        endpoint: &Endpoint,
        workarounds: Workarounds,
        anthropic_version: &str,
    ) -> Vec<(&'static str, String)> {
        let is_anthropic = self.provider == Provider::Anthropic;
        let key = endpoint.key.as_ref().map(|(variable, key)| {
            match is_anthropic && variable.ends_with("KEY") != workarounds.swaps_key_header {
                true => ("x-api-key", key.clone()),
                false => ("authorization", format!("Bearer {key}")),
            }
        });
        let version = is_anthropic.then(|| ("anthropic-version", anthropic_version.to_owned()));
        [("content-type", "application/json".to_owned())].into_iter().chain(key).chain(version).collect()
    }

    pub(super) fn body(&self, prompt: &Prompt, endpoint: &Endpoint, workarounds: Workarounds) -> Value {
        let (system, user) =
            (json!({ "role": "system", "content": prompt.system }), json!({ "role": "user", "content": prompt.user }));
        let longest = (prompt.max_output_tokens >> workarounds.halvings).max(1);
        let mut body = json!({ "model": self.name, "stream": !workarounds.no_stream, "messages": [system, user] });
        let settings = match self.provider {
            Provider::OpenAi => {
                // OpenAI refuses the old name for some models; other servers ignore the new one.
                let has_new_name = endpoint.is_hosted != workarounds.swaps_limit_name;
                body[if has_new_name { "max_completion_tokens" } else { "max_tokens" }] = json!(longest);
                if !workarounds.no_stream && !workarounds.no_stream_options {
                    body["stream_options"] = json!({ "include_usage": true });
                }
                &mut body
            }
            Provider::Anthropic => {
                (body["system"], body["messages"], body["max_tokens"]) =
                    (json!(prompt.system), json!([user]), json!(longest));
                &mut body
            }
            Provider::Ollama => {
                let needed =
                    (tokens_in(&prompt.system) + tokens_in(&prompt.user)) as u64 + longest.min(USUAL_ANSWER_TOKENS);
                let context =
                    needed.next_power_of_two().max(MIN_CONTEXT_TOKENS) << u32::from(workarounds.doubles_context);
                // Otherwise it cuts a long prompt without a word, and lets a long reply push the prompt out.
                (body["truncate"], body["shift"]) = (json!(false), json!(false));
                body["options"] = json!({ "num_predict": longest, "num_ctx": context });
                &mut body["options"]
            }
        };
        if let Some(temperature) = prompt.temperature.filter(|_| !workarounds.no_temperature) {
            settings["temperature"] = json!(temperature);
        }
        body
    }
}

/// `OLLAMA_HOST` without a scheme may lack its host or its port as well.
fn ollama_url(host: &str) -> String {
    let (address, path) = host.split_once('/').unwrap_or((host, ""));
    let has_port = address.rsplit(']').next().is_some_and(|end| end.contains(':'));
    let (name, port) = address.rsplit_once(':').filter(|_| has_port).unwrap_or((address, "11434"));
    format!("http://{}:{port}/{path}", if name.is_empty() { "127.0.0.1" } else { name })
}

impl Workarounds {
    /// What to try after a refusal, if it names something that can be left out or said another way.
    pub(super) fn after(self, provider: Provider, failure: &RequestFailure, endpoint: &Endpoint) -> Option<Self> {
        let message = failure.api_error.message.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
        // As a word, since gateways speak of their upstream.
        let is_about_stream = message.split(|c: char| !c.is_alphabetic()).any(|word| word.starts_with("stream"));
        let is_about_limit = says(&["max_tokens", "max_completion_tokens", "in the completion"]);
        let is_unknown = says(&["unsupported", "not supported", "unrecognized", "unknown", "not permitted"]);
        let next = match failure.status {
            401 | 403 if provider == Provider::Anthropic && !endpoint.is_hosted => {
                Self { swaps_key_header: endpoint.key.is_some(), ..self }
            }
            400 | 422 if says(&["temperature"]) => Self { no_temperature: true, ..self },
            400 | 422 if says(&["stream_options"]) => Self { no_stream_options: true, ..self },
            400 | 422 if is_about_stream => Self { no_stream: true, ..self },
            _ if provider == Provider::Ollama && failure.is_too_large() => Self { doubles_context: true, ..self },
            400 | 422 if is_about_limit && is_unknown => Self { swaps_limit_name: true, ..self },
            400 | 422 if is_about_limit => Self { halvings: (self.halvings + 1).min(3), ..self },
            _ => self,
        };
        (next != self).then_some(next)
    }
}

impl FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (provider, name) = text.split_once(':').unwrap_or_default();
        let provider = PROVIDERS.iter().find(|(_, word)| *word == provider && !name.trim().is_empty());
        let model = provider.map(|(provider, _)| Self { provider: *provider, name: name.trim().to_owned() });
        model.ok_or_else(|| "expected openai:NAME, anthropic:NAME or ollama:NAME".to_owned())
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let provider = PROVIDERS.iter().find(|(provider, _)| *provider == self.provider).map_or("", |(_, word)| word);
        write!(f, "{provider}:{}", self.name)
    }
}

impl FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| "is not a URL that starts with http:// or https://".to_owned())
    }
}

/// Leaves out the password or the query, which may hold a key.
impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(model: &str, base: Option<&str>, variables: &[(&str, &str)]) -> Result<String, LlmError> {
        let variable =
            |name: &str| variables.iter().find(|(variable, _)| *variable == name).map(|(_, value)| (*value).to_owned());
        let base = base.map(|base| base.parse().unwrap());
        model.parse::<ModelName>().unwrap().endpoint(base.as_ref(), &variable).map(|endpoint| endpoint.url.to_string())
    }

    #[test]
    fn a_base_is_taken_with_or_without_its_version() {
        for (model, base, expected) in [
            ("openai:a", "http://h:1", "http://h:1/v1/chat/completions"),
            ("openai:a", "http://h:1/gateway/v2/?v=3", "http://h:1/gateway/v2/chat/completions?v=3"),
            ("anthropic:a", "http://h:1/v1/", "http://h:1/v1/messages"),
            ("ollama:a:8b", "http://h:1/v1", "http://h:1/api/chat"),
        ] {
            assert_eq!(endpoint(model, Some(base), &[]).unwrap(), expected);
        }
    }

    #[test]
    fn ollamas_host_may_lack_any_part() {
        for (host, base) in
            [("box", "box:11434"), (":8080", "127.0.0.1:8080"), ("[::1]", "[::1]:11434"), ("box:1/a", "box:1/a")]
        {
            assert_eq!(
                endpoint("ollama:a", None, &[("OLLAMA_HOST", host)]).unwrap(),
                format!("http://{base}/api/chat")
            );
        }
    }

    /// The body that follows a 400 with this message, if the request is made again.
    fn body_after(model: &str, message: &str) -> Option<Value> {
        let model: ModelName = model.parse().unwrap();
        let endpoint = model.endpoint(Some(&"http://h".parse().unwrap()), &|_| None).unwrap();
        let failure = RequestFailure { status: 400, ..RequestFailure::of_connection(message.into()) };
        let (system, user, deadline) = (String::new(), String::new(), std::time::Instant::now());
        let step = testcraft_domain::Step::Plan;
        let prompt = Prompt { step, system, user, max_output_tokens: 100, temperature: None, deadline };
        Some(model.body(&prompt, &endpoint, Workarounds::default().after(model.provider, &failure, &endpoint)?))
    }

    #[test]
    fn an_account_that_may_not_stream_is_asked_for_whole_answers() {
        let body = body_after("openai:a", "Your organization must be verified to stream this model.").unwrap();
        assert_eq!((&body["stream"], body.get("stream_options")), (&json!(false), None));
        assert_eq!(body_after("openai:a", "The upstream server refused."), None);
    }

    #[test]
    fn ollama_may_drop_nothing_of_the_prompt_and_gets_more_room_if_it_needs_it() {
        let body = body_after("ollama:a", "the input length exceeds the context length").unwrap();
        assert_eq!([&body["truncate"], &body["shift"]], [false, false]);
        assert_eq!(body["options"]["num_ctx"], 2 * MIN_CONTEXT_TOKENS);
    }

    #[test]
    fn only_a_hosted_provider_must_have_a_key() {
        assert_eq!(endpoint("openai:a", None, &[]), Err(LlmError::NoKey("OPENAI_API_KEY")));
        assert!(endpoint("anthropic:a", None, &[("ANTHROPIC_AUTH_TOKEN", "t")]).is_ok());
        assert!(endpoint("ollama:a", None, &[]).is_ok());
    }
}
