//! The ports to models and agents.

use std::path::Path;
use std::time::Instant;

use testcraft_domain::{LlmError, Step, Usage};

use crate::Error;

/// Who is asked about what the built-in proposers leave.
#[derive(Clone, Copy)]
pub enum LlmBackend<'a> {
    Model(&'a dyn Model),
    Agent(&'a dyn Agent),
}

#[cfg_attr(test, mockall::automock)]
pub trait Model: Sync {
    fn name(&self) -> String;
    fn complete(&self, prompt: &Prompt) -> Result<Reply, AskError>;
}

pub trait Agent: Sync {
    fn name(&self) -> String;
    /// Starts it in `folder`, a copy of the repository. Without `may_run`, it is refused leave to run commands.
    fn start(&self, folder: &Path, may_run: bool, deadline: Instant) -> Result<Box<dyn Conversation>, AskError>;
}

/// Dropping it ends the agent.
pub trait Conversation {
    /// Returns when the agent's turn is over.
    fn say(&mut self, text: &str, deadline: Instant) -> Result<Reply, AskError>;
}

#[derive(Clone, Debug)]
pub struct Prompt {
    pub step: Step,
    pub system: String,
    pub user: String,
    pub max_output_tokens: u64,
    /// None leaves it to the provider.
    pub temperature: Option<f64>,
    pub deadline: Instant,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub stop: Stop,
    /// Zero where the provider does not say.
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Finished,
    Truncated,
    Refused,
}

#[derive(Debug, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    LlmError(#[from] LlmError),
    #[error(transparent)]
    Fatal(#[from] Error),
}

impl LlmBackend<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Model(model) => model.name(),
            Self::Agent(agent) => agent.name(),
        }
    }
}
