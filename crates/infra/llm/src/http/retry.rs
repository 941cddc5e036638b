//! Whether a failed request is worth another try, and when.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use testcraft_domain::Trouble;

use super::answer::Complaint;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

pub(super) struct Failure {
    /// 200 for an error inside an answer, and 0 for no answer at all.
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) complaint: Complaint,
}

impl Failure {
    pub(super) fn of_connection(message: String) -> Self {
        Self { status: 0, headers: HeaderMap::new(), complaint: Complaint { kind: String::new(), message } }
    }

    /// None if it would only fail again.
    pub(super) fn pause(&self, failures_before: u32) -> Option<Duration> {
        let header = |name: &str| self.headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let is_passing = matches!(self.status, 0 | 200 | 408 | 409 | 429 | 500..)
            && !self.complaint.kind.contains("invalid_request");
        let is_final = self.complaint.kind.contains("insufficient_quota") || self.is_too_large();
        if is_final || !header("x-should-retry").and_then(|value| value.parse().ok()).unwrap_or(is_passing) {
            return None;
        }
        let seconds =
            |name: &str, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
        let date = || {
            Some(
                httpdate::parse_http_date(header("retry-after")?)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        // Modules that failed together should not all come back together.
        let jitter = 0.75
            + fastrand::Rng::with_seed(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.subsec_nanos().into()))
                .f64()
                / 4.0;
        let growing = (FIRST_PAUSE * (1 << failures_before.min(8))).min(LONGEST_PAUSE).mul_f64(jitter);
        Some(seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date).unwrap_or(growing))
    }

    pub(super) fn trouble(self) -> Trouble {
        let message = &self.complaint.message;
        let said = if self.status > 200 { format!("{message} (HTTP {})", self.status) } else { message.clone() };
        match self.status {
            _ if self.is_too_large() => Trouble::TooLarge(format!("the model's context: {said}")),
            401 | 403 => Trouble::Unauthorised(said),
            300..500 if self.status != 408 => Trouble::Rejected(said),
            _ => Trouble::Unreachable(said),
        }
    }

    fn is_too_large(&self) -> bool {
        let words = format!("{} {}", self.complaint.kind, self.complaint.message).to_lowercase().replace('_', " ");
        self.status == 413
            || ["context length", "context window", "prompt is too long"].iter().any(|sign| words.contains(sign))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(status: u16, kind: &str, headers: &[(&'static str, &str)]) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Failure { status, headers, complaint: Complaint { kind: kind.into(), message: String::new() } }.pause(0)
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
