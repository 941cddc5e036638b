//! Models over HTTP, and agents over the Agent Client Protocol. Both only ever propose.

mod acp;
mod http;

use std::time::Duration;

pub use acp::{AcpAgent, AgentCommand, AgentSetup};
pub use http::{BaseUrl, HttpModel, ModelName, ModelSetup};

/// How often a wait looks whether the run was cancelled.
const TICK: Duration = Duration::from_millis(50);

/// What another program said, short enough for one line of a message.
fn gist(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(300).collect()
}
