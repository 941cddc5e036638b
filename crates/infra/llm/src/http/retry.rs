//! Decides whether and when a failed request is tried again.
//!
//! Providers share no error codes, so this is the one place where the words of a message decide.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use testcraft_domain::LlmError;

use super::answer::ApiError;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A longer wait means a daily quota, not a rate limit, so the next module would wait in vain too.
const MAX_BUSY_TIME: Duration = Duration::from_secs(120);
const TOO_LARGE: [&str; 6] = [
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "request too large",
    "input token count",
];

/// One attempt that gave no answer.
pub(super) struct RequestFailure {
    /// 200 for an error inside an answer, and 0 for no answer at all.
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) api_error: ApiError,
}

impl RequestFailure {
    pub(super) fn of_connection(message: String) -> Self {
        Self { status: 0, headers: HeaderMap::new(), api_error: ApiError { message, ..ApiError::default() } }
    }

    /// The pause before the next attempt, or `None` to give up. A busy server is retried without limit, unless
    /// `retries` is zero.
    pub(super) fn pause(&self, failures_before: u32, retries: u32) -> Option<Duration> {
        let is_transient = matches!(self.status, 0 | 200 | 408 | 409 | 429 | 500..)
            && (self.status == 429 || !self.api_error.kind.contains("invalid_request"));
        let is_final = self.says(&["insufficient quota"]) || self.is_too_large();
        if is_final || !self.header("x-should-retry").and_then(|value| value.parse().ok()).unwrap_or(is_transient) {
            return None;
        }
        // Modules that failed together should not all come back together.
        let seed = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.subsec_nanos().into());
        let jitter = 0.75 + fastrand::Rng::with_seed(seed).f64() / 4.0;
        let growing = (FIRST_PAUSE * (1 << failures_before.min(8))).min(MAX_PAUSE).mul_f64(jitter);
        match failures_before < retries {
            true => Some(self.delay().unwrap_or(growing)),
            // The server's own delay has proved too short.
            false => (self.is_busy() && retries > 0).then(|| self.delay().unwrap_or_default().max(growing)),
        }
    }

    /// `waited` is the time since the prompt was first sent.
    pub(super) fn to_llm_error(&self, waited: Duration) -> LlmError {
        let message = &self.api_error.message;
        let said = if self.status > 200 { format!("{message} (HTTP {})", self.status) } else { message.clone() };
        let is_about_the_account = self.says(&["insufficient quota", "api key", "credit balance", "billing account"]);
        let is_brief = waited.saturating_add(self.delay().unwrap_or_default()) < MAX_BUSY_TIME;
        match self.status {
            _ if self.is_too_large() => LlmError::TooLarge(format!("the model's context: {said}")),
            401 | 403 => LlmError::Unauthorised(said),
            _ if self.is_busy() && is_brief && !self.says(&["insufficient quota"]) => LlmError::Busy(said),
            400 | 422 if !is_about_the_account => LlmError::Declined(said),
            300..500 if self.status != 408 => LlmError::Rejected(said),
            _ => LlmError::Unreachable(said),
        }
    }

    pub(super) fn is_too_large(&self) -> bool {
        // Gemini names a quota of tokens a minute with the same words as the size of a prompt.
        let signs = if self.status == 429 { &["request too large"][..] } else { &TOO_LARGE };
        self.status == 413 || self.says(signs)
    }

    /// The server works, but is overloaded or limits our rate.
    fn is_busy(&self) -> bool {
        matches!(self.status, 429 | 529) || self.says(&["overloaded", "rate limit", "high demand"])
    }

    fn delay(&self) -> Option<Duration> {
        let seconds =
            |name: &str, scale: f64| Duration::try_from_secs_f64(self.header(name)?.parse::<f64>().ok()? * scale).ok();
        let date = || {
            let date = httpdate::parse_http_date(self.header("retry-after")?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date).or(self.api_error.delay)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim)
    }

    fn says(&self, signs: &[&str]) -> bool {
        let words = format!("{} {}", self.api_error.kind, self.api_error.message).to_lowercase().replace('_', " ");
        signs.iter().any(|sign| words.contains(sign))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(status: u16, kind: &str, headers: &[(&'static str, &str)]) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        RequestFailure { headers, ..failure(status, kind, None) }.pause(0, 3)
    }

    #[test]
    fn a_quota_of_tokens_is_waited_for() {
        assert!(pause(429, "generate_content_free_tier_input_token_count", &[]).is_some());
    }

    fn failure(status: u16, kind: &str, seconds: Option<u64>) -> RequestFailure {
        let api_error = ApiError { kind: kind.into(), message: String::new(), delay: seconds.map(Duration::from_secs) };
        RequestFailure { status, headers: HeaderMap::new(), api_error }
    }

    #[test]
    fn only_a_busy_server_is_waited_for_past_the_retries() {
        assert_eq!(failure(429, "", Some(40)).pause(9, 3), Some(Duration::from_secs(40)));
        assert!(failure(429, "", Some(0)).pause(9, 3).is_some_and(|pause| pause > MAX_PAUSE / 2));
        assert!(failure(200, "overloaded_error", None).pause(9, 3).is_some());
        assert_eq!([failure(500, "", None).pause(3, 3), failure(429, "", None).pause(0, 0)], [None, None]);
    }

    #[test]
    fn what_concerns_one_prompt_does_not_end_the_run() {
        for (failure, ends_the_run) in [
            (failure(400, "content_filter", None), false),
            (failure(400, "exceed_context_size_error", None), false),
            (failure(429, "", Some(30)), false),
            (failure(429, "", Some(3600)), true),
            (failure(429, "insufficient_quota", None), true),
            (failure(400, "API_KEY_INVALID", None), true),
            (failure(404, "", None), true),
        ] {
            assert_eq!(failure.to_llm_error(Duration::ZERO).ends_the_run(), ends_the_run, "{:?}", failure.api_error);
        }
    }

    #[test]
    fn the_server_says_whether_and_when() {
        assert_eq!(
            pause(429, "", &[("retry-after-ms", "250"), ("retry-after", "9")]),
            Some(Duration::from_millis(250))
        );
        assert_eq!(pause(529, "", &[("retry-after", "9")]), Some(Duration::from_secs(9)));
        assert_eq!(pause(503, "", &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]), Some(Duration::ZERO));
        assert!(pause(503, "", &[("retry-after", "-1e999")]).is_some_and(|pause| pause <= FIRST_PAUSE));
        assert!(pause(400, "", &[("x-should-retry", "true")]).is_some());
        assert_eq!(pause(500, "", &[("x-should-retry", "false")]), None);
    }

    #[test]
    fn what_cannot_pass_is_not_retried() {
        for (status, kind) in [(429, "insufficient_quota"), (401, ""), (404, ""), (500, "context_length_exceeded")] {
            assert_eq!(pause(status, kind, &[]), None, "{status}");
        }
    }
}
