//! Counts tokens, and keeps a run within its limit even when several modules ask at once.

use std::sync::{Mutex, MutexGuard, PoisonError};

use testcraft_domain::{Assistance, LlmError, Usage, tokens_in};

use crate::{AskError, Reply};

/// A shorter answer could not hold a test.
const SHORTEST_ANSWER: u64 = 200;

pub(super) struct Ledger {
    max_tokens: Option<u64>,
    state: Mutex<Assistance>,
    /// The server's last refusal of a single prompt.
    refusal: Mutex<Option<LlmError>>,
    /// Under a limit, requests take turns, since each may use all that is left.
    turn: Mutex<()>,
}

impl Ledger {
    pub(super) fn new(author: String, max_tokens: Option<u64>) -> Self {
        let state = Mutex::new(Assistance { author, ..Assistance::default() });
        Self { max_tokens, state, refusal: Mutex::default(), turn: Mutex::default() }
    }

    /// A server that has refused every prompt was of no use, even if it refused each by itself.
    pub(super) fn assistance(&self) -> Assistance {
        let so_far = self.state().clone();
        let refusal = self.refusal.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Assistance { trouble: so_far.trouble.or(refusal.filter(|_| so_far.requests == 0)), ..so_far }
    }

    /// Calls `send` with the longest answer that can be afforded, and books what it cost.
    pub(super) fn spend(
        &self,
        prompt: &str,
        longest_answer: u64,
        send: impl FnOnce(u64) -> Result<Reply, AskError>,
    ) -> Result<Reply, AskError> {
        let _turn = self.max_tokens.map(|_| self.turn.lock().unwrap_or_else(PoisonError::into_inner));
        let (so_far, input_tokens) = (self.state().clone(), tokens_in(prompt) as u64);
        if let Some(trouble) = so_far.trouble.filter(LlmError::is_the_environments) {
            return Err(trouble.into());
        }
        let left = self.max_tokens.map(|limit| limit.saturating_sub(so_far.usage.total().saturating_add(input_tokens)));
        let result = match self.max_tokens.zip(left) {
            Some((limit, left)) if left < SHORTEST_ANSWER => Err(LlmError::OutOfTokens(limit).into()),
            _ => send(left.map_or(longest_answer, |left| left.min(longest_answer))),
        };
        self.book(result, input_tokens)
    }

    /// Notes a failure that ends the author's part in the run.
    pub(super) fn note(&self, error: &AskError) {
        match error {
            AskError::LlmError(trouble) if trouble.ends_the_run() => self.state().trouble = Some(trouble.clone()),
            AskError::LlmError(trouble) if trouble.is_the_environments() => {
                *self.refusal.lock().unwrap_or_else(PoisonError::into_inner) = Some(trouble.clone());
            }
            AskError::LlmError(_) | AskError::Fatal(_) => {}
        }
    }

    fn book(&self, result: Result<Reply, AskError>, input_tokens: u64) -> Result<Reply, AskError> {
        let reply = result.inspect_err(|error| self.note(error))?;
        let guessed = Usage { input_tokens, output_tokens: tokens_in(&reply.text) as u64 };
        let (usage, assistance) = (if reply.usage.total() == 0 { guessed } else { reply.usage }, &mut self.state());
        assistance.requests += 1;
        assistance.usage.input_tokens = assistance.usage.input_tokens.saturating_add(usage.input_tokens);
        assistance.usage.output_tokens = assistance.usage.output_tokens.saturating_add(usage.output_tokens);
        Ok(reply)
    }

    fn state(&self) -> MutexGuard<'_, Assistance> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_may_use_only_what_is_left() {
        let ledger = Ledger::new(String::new(), Some(1000));
        let ask = |expected: u64| {
            ledger.spend(&"x".repeat(300), 600, |longest| {
                assert_eq!(longest, expected);
                Ok(Reply { usage: Usage { input_tokens: 100, output_tokens: 300 }, ..Reply::default() })
            })
        };
        assert!(ask(600).is_ok() && ask(500).is_ok());
        assert!(matches!(ask(0), Err(AskError::LlmError(LlmError::OutOfTokens(1000)))));
        assert_eq!((ledger.assistance().requests, ledger.assistance().usage.total()), (2, 800));
    }

    #[test]
    fn one_refused_prompt_does_not_stop_the_next() {
        let (ledger, declined) = (Ledger::new(String::new(), None), LlmError::Declined("flagged".into()));
        assert!(ledger.spend("", 1, |_| Err(declined.clone().into())).is_err());
        assert_eq!(ledger.assistance().trouble, Some(declined));
        assert!(ledger.spend("", 1, |_| Ok(Reply::default())).is_ok());
        assert_eq!(ledger.assistance().trouble, None);
    }

    #[test]
    fn a_refused_key_is_not_tried_again() {
        let ledger = Ledger::new(String::new(), None);
        assert!(ledger.spend("", 1, |_| Err(LlmError::Unauthorised("no".into()).into())).is_err());
        assert!(ledger.spend("", 1, |_| panic!("asked again")).is_err());
    }
}
