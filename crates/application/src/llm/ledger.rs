//! Counts tokens, and keeps a run within its limit even when several modules ask at once.
//!
//! A request reserves the most that it may cost, and books the real cost afterwards. It waits for other requests
//! only if their reservations leave too little.

use std::sync::{Mutex, MutexGuard, PoisonError};

use testcraft_domain::{Assistance, LlmError, Usage, tokens_in};
use tokio::sync::Notify;

use crate::{AskError, Reply};

/// A shorter answer could not hold a test.
const MIN_ANSWER_TOKENS: u64 = 200;

pub(super) struct Ledger {
    max_tokens: Option<u64>,
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    assistance: Assistance,
    /// The server's last refusal of a single prompt.
    refusal: Option<LlmError>,
    /// The tokens that the requests in flight may still use.
    reserved: u64,
}

/// The tokens that are set aside for one request. Dropping it releases them.
pub(super) struct Reservation<'a> {
    ledger: &'a Ledger,
    tokens: u64,
    input_tokens: u64,
    pub(super) max_output_tokens: u64,
}

impl Ledger {
    pub(super) fn new(author: String, max_tokens: Option<u64>) -> Self {
        let state = State { assistance: Assistance { author, ..Assistance::default() }, ..State::default() };
        Self { max_tokens, state: Mutex::new(state), released: Notify::new() }
    }

    /// The totals so far. If the server has refused every prompt, its last refusal counts as the run's error.
    pub(super) fn assistance(&self) -> Assistance {
        let State { assistance, refusal, .. } = &*self.state();
        let refusal = refusal.clone().filter(|_| assistance.requests == 0);
        Assistance { error: assistance.error.clone().or(refusal), ..assistance.clone() }
    }

    /// Sets aside tokens for the prompt and for the longest answer that the limit allows.
    pub(super) async fn reserve(&self, prompt: &str, max_output_tokens: u64) -> Result<Reservation<'_>, LlmError> {
        let input_tokens = tokens_in(prompt) as u64;
        loop {
            let released = self.released.notified();
            match self.try_reserve(input_tokens, max_output_tokens)? {
                Some(reservation) => return Ok(reservation),
                None => released.await,
            }
        }
    }

    fn try_reserve(&self, input_tokens: u64, max_output_tokens: u64) -> Result<Option<Reservation<'_>>, LlmError> {
        let mut state = self.state();
        if let Some(error) = state.assistance.error.clone().filter(LlmError::is_environment_error) {
            return Err(error);
        }
        let Some(limit) = self.max_tokens else {
            return Ok(Some(Reservation { ledger: self, tokens: 0, input_tokens, max_output_tokens }));
        };
        let left = limit.saturating_sub(state.assistance.usage.total());
        if left < input_tokens + MIN_ANSWER_TOKENS {
            return Err(state.assistance.error.insert(LlmError::OutOfTokens(limit)).clone());
        }
        let tokens = left.min(input_tokens.saturating_add(max_output_tokens));
        if state.reserved > left - tokens {
            return Ok(None);
        }
        state.reserved += tokens;
        Ok(Some(Reservation { ledger: self, tokens, input_tokens, max_output_tokens: tokens - input_tokens }))
    }

    /// Remembers an error that says something about later requests.
    pub(super) fn note(&self, error: &AskError) {
        match error {
            AskError::LlmError(error) if error.ends_the_run() => self.state().assistance.error = Some(error.clone()),
            AskError::LlmError(error) if error.is_environment_error() => self.state().refusal = Some(error.clone()),
            AskError::LlmError(_) | AskError::Fatal(_) => {}
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation<'_> {
    /// Books what the request cost, or an estimate if the provider did not say.
    pub(super) fn book(self, result: Result<Reply, AskError>) -> Result<Reply, AskError> {
        let reply = result.inspect_err(|error| self.ledger.note(error))?;
        let estimate = Usage { input_tokens: self.input_tokens, output_tokens: tokens_in(&reply.text) as u64 };
        let cost = if reply.usage.total() == 0 { estimate } else { reply.usage };
        let Assistance { requests, usage, .. } = &mut self.ledger.state().assistance;
        *requests += 1;
        usage.input_tokens = usage.input_tokens.saturating_add(cost.input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(cost.output_tokens);
        Ok(reply)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.ledger.state().reserved -= self.tokens;
        self.ledger.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    fn costing(input_tokens: u64, output_tokens: u64) -> Result<Reply, AskError> {
        Ok(Reply { usage: Usage { input_tokens, output_tokens }, ..Reply::default() })
    }

    #[tokio::test]
    async fn an_answer_may_use_only_what_is_left() {
        let (ledger, prompt) = (Ledger::new(String::new(), Some(1000)), "x".repeat(300));
        for expected in [600, 500] {
            let reservation = ledger.reserve(&prompt, 600).await.unwrap();
            assert_eq!(reservation.max_output_tokens, expected);
            reservation.book(costing(100, 300)).unwrap();
        }
        assert_eq!(ledger.reserve(&prompt, 600).await.err(), Some(LlmError::OutOfTokens(1000)));
        assert_eq!((ledger.assistance().requests, ledger.assistance().usage.total()), (2, 800));
    }

    #[tokio::test]
    async fn a_request_waits_only_when_those_in_flight_could_use_up_the_limit() {
        let ledger = Ledger::new(String::new(), Some(1000));
        let (first, _second) = (ledger.reserve("", 400).await.unwrap(), ledger.reserve("", 400).await.unwrap());
        let mut third = pin!(ledger.reserve("", 400));
        assert!(third.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        first.book(costing(0, 100)).unwrap();
        assert_eq!(third.await.unwrap().max_output_tokens, 400);
    }

    #[tokio::test]
    async fn one_refused_prompt_does_not_stop_the_next() {
        let (ledger, declined) = (Ledger::new(String::new(), None), LlmError::Declined("flagged".into()));
        assert!(ledger.reserve("", 1).await.unwrap().book(Err(declined.clone().into())).is_err());
        assert_eq!(ledger.assistance().error, Some(declined));
        assert!(ledger.reserve("", 1).await.unwrap().book(costing(1, 1)).is_ok());
        assert_eq!(ledger.assistance().error, None);
    }

    #[tokio::test]
    async fn a_refused_key_is_not_tried_again() {
        let (ledger, refused) = (Ledger::new(String::new(), None), LlmError::Unauthorised("no".into()));
        assert!(ledger.reserve("", 1).await.unwrap().book(Err(refused.clone().into())).is_err());
        assert_eq!(ledger.reserve("", 1).await.err(), Some(refused));
    }
}
