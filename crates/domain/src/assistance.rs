//! What a model or an agent is asked for, what that costs, and how it can fail.

use derive_more::Display;

use crate::{Patch, RepoPath, SessionId};

/// A kind of request. Each has its own prompt, and may have its own model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display(rename_all = "snake_case")]
pub enum Step {
    Plan,
    Generate,
    Refine,
    ManualFix,
    Fix,
}

/// A number of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// Why a model or an agent gave no answer. What was verified until then is kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LlmError {
    #[error("{0} is not set")]
    NoKey(&'static str),
    #[error("the model's server refused the key: {0}")]
    Unauthorised(String),
    #[error("the model's server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the model's server refused the request: {0}")]
    Rejected(String),
    /// The refusal concerns only this prompt, so another may be answered.
    #[error("the model's server refused the prompt: {0}")]
    Declined(String),
    /// The server stayed busy for longer than this prompt could wait.
    #[error("the model's server is busy: {0}")]
    Busy(String),
    #[error("the agent {0}")]
    Agent(String),
    #[error("the prompt does not fit in {0}")]
    TooLarge(String),
    #[error("the limit of {0} tokens was reached")]
    OutOfTokens(u64),
    #[error("the time ran out while waiting for an answer")]
    OutOfTime,
}

/// What a model or an agent did in one run.
#[derive(Clone, Debug, Default)]
pub struct Assistance {
    pub author: String,
    pub requests: usize,
    pub usage: Usage,
    /// The error that ended its part in the run, or kept it from ever answering.
    pub error: Option<LlmError>,
}

/// What a model or an agent did for one module.
#[derive(Clone, Debug, Default)]
pub struct Contribution {
    pub rounds: Vec<Round>,
    /// Why no more was asked, unless nothing was left to ask.
    pub ending: Option<String>,
    /// A plan that nobody has agreed to spend tokens on.
    pub pending_plan: Option<RepoPath>,
    /// What the agent changed in its copy, and was not taken.
    pub ignored: Vec<RepoPath>,
    /// Failing tests that show a suspected bug, each with its title.
    pub held_bugs: Vec<(String, Option<SessionId>, Patch)>,
}

/// One request for tests, and what came of it.
#[derive(Clone, Debug)]
pub struct Round {
    pub proposed: usize,
    pub accepted: usize,
    /// The module's coverage afterwards, where tests are run.
    pub percent: Option<f64>,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl LlmError {
    /// Whether asking again, about this module or another, would end the same way.
    pub fn ends_the_run(&self) -> bool {
        !matches!(self, Self::Declined(_) | Self::Busy(_) | Self::TooLarge(_) | Self::OutOfTime)
    }

    /// Whether the cause lies outside testcraft, and not in one of the user's own limits.
    pub fn is_environment_error(&self) -> bool {
        !matches!(self, Self::TooLarge(_) | Self::OutOfTokens(_) | Self::OutOfTime)
    }

    pub fn hint(&self) -> &'static str {
        match self {
            Self::NoKey(_) => "export the key, or name a server that needs none with --base-url",
            Self::Unauthorised(_) => "check OPENAI_API_KEY, ANTHROPIC_API_KEY or OLLAMA_API_KEY, and --base-url",
            Self::Unreachable(_) => {
                "check --base-url and any proxy; `request.timeout` and `request.retries` allow more"
            }
            Self::Rejected(_) => "check the model's name, --base-url and your quota",
            Self::Declined(_) => "check the model's name, and what the server says of the prompt",
            Self::Busy(_) => "raise --budget to wait longer, or lower --jobs",
            Self::Agent(_) => "run the --agent command yourself, to see that it starts and is signed in",
            Self::TooLarge(_) => "name one function or class, or set `prompt.total_tokens` to suit the model",
            Self::OutOfTokens(_) => "raise --max-tokens, or run again to go on",
            Self::OutOfTime => "raise --budget",
        }
    }
}
