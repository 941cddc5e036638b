//! Models over HTTP, and agents over the Agent Client Protocol. Both only ever propose.

mod acp;
mod http;

pub use acp::{AcpAgent, AgentCommand, AgentSetup};
pub use http::{BaseUrl, HttpModel, ModelName, ModelSetup};

/// Shortens what another program said to one line of a message.
fn gist(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(300).collect()
}
