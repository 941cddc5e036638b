//! The client's side of the Agent Client Protocol, version 1. It offers no file or terminal methods, since
//! agents write to disk by themselves: the scratch copy and the sandbox are what confine them.

mod connection;
mod launch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tempfile::TempDir;
use testcraft_application::{Agent, Conversation, Reply, Stop};
use testcraft_domain::{LlmError, Secrets, Usage};
use testcraft_process::{Command, Policy};

use self::connection::Connection;
pub use self::launch::AgentCommand;
use crate::gist;

const PROTOCOL_VERSION: u64 = 1;
const NEEDS_SIGN_IN: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The kinds of tool call that run no command. Any other kind may run one.
const RUNS_NOTHING: [&str; 7] = ["read", "edit", "delete", "move", "search", "think", "fetch"];
const MAX_REPLY_BYTES: usize = 4 << 20;

/// How to start an agent, and where it may write.
pub struct AgentSetup {
    pub command: AgentCommand,
    /// Where the user typed the command, which may name files from there.
    pub start: PathBuf,
    pub repository: PathBuf,
    /// Holds the copies in which tests are judged.
    pub run_folder: PathBuf,
    pub allowed_paths: Vec<PathBuf>,
    pub secrets: Secrets,
}

/// An agent that speaks the Agent Client Protocol on its standard input and output.
pub struct AcpAgent(pub AgentSetup);

struct Session {
    connection: Connection,
    id: Value,
    may_run: bool,
    /// The id of the prompt that the agent is working on.
    open_turn: Option<u64>,
    /// After a cancellation nothing more is permitted.
    is_cancelled: bool,
    said: String,
    /// The kind of each tool call by its id, since a request for permission need not repeat it.
    kinds: HashMap<String, String>,
    secrets: Secrets,
    _temp: TempDir,
}

#[async_trait]
impl Agent for AcpAgent {
    fn name(&self) -> String {
        format!("agent:{}", self.0.command.name())
    }

    async fn start(&self, folder: &Path, may_run: bool) -> Result<Box<dyn Conversation>, LlmError> {
        let did_not_start = |error| LlmError::Agent(format!("did not start: {error}"));
        let temp = tempfile::Builder::new().prefix("agent-").tempdir_in(&self.0.run_folder).map_err(did_not_start)?;
        let mut session = Session {
            connection: Connection::open(&self.command(folder, temp.path())).map_err(did_not_start)?,
            id: Value::Null,
            may_run,
            open_turn: None,
            is_cancelled: false,
            said: String::new(),
            kinds: HashMap::new(),
            secrets: self.0.secrets.clone(),
            _temp: temp,
        };
        let opened = tokio::time::timeout(START_TIMEOUT, session.open(folder)).await;
        opened.map_err(|_| LlmError::Agent("did not open a session in time".to_owned()))??;
        Ok(Box::new(session))
    }
}

impl AcpAgent {
    fn command(&self, folder: &Path, temp: &Path) -> Command {
        let AgentSetup { command, start, repository, run_folder, allowed_paths, .. } = &self.0;
        // It runs in the copy, so a file that the command names must keep its meaning.
        let located = |word: &String| {
            Some(start.join(word)).filter(|path| word.contains(['/', '.']) && path.is_file()).unwrap_or(word.into())
        };
        let mut process = Command::new(located(&command.program), command.args.iter().map(located));
        let mut writable = command.writable(std::env::home_dir().as_deref(), &[repository, run_folder]);
        writable.extend([folder, temp].map(Path::to_owned).into_iter().chain(allowed_paths.clone()));
        (process.folder, process.keeps_keys) = (Some(folder.to_owned()), true);
        process.sandbox = Some(Policy { writable, network: true, may_mount: true, ..Policy::default() });
        process.set("TMPDIR", temp);
        process.set("PWD", folder);
        process
    }
}

impl Session {
    async fn open(&mut self, folder: &Path) -> Result<(), LlmError> {
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": { "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false },
            "clientInfo": { "name": "testcraft", "version": env!("CARGO_PKG_VERSION") },
        });
        let agent = self.call("initialize", &hello).await.and_then(|response| self.result_of(response))?;
        let version = &agent["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            return Err(LlmError::Agent(format!("speaks version {version} of the protocol, not {PROTOCOL_VERSION}")));
        }
        let new_session = json!({ "cwd": folder.to_string_lossy(), "mcpServers": [] });
        let response = self.call("session/new", &new_session).await?;
        // Never `authenticate`: an agent may answer so after any hiccup, and another method replaces the stored sign-in.
        if response["error"]["code"] == NEEDS_SIGN_IN {
            let ways =
                agent["authMethods"].as_array().into_iter().flatten().filter_map(|method| method["name"].as_str());
            let ways = Some(gist(&Vec::from_iter(ways).join(", "))).filter(|ways| !ways.is_empty());
            let offered = ways.map(|ways| format!("; it offers: {ways}")).unwrap_or_default();
            let said = self.describe_error(&response["error"]);
            return Err(LlmError::Agent(format!("is not signed in: {said}{offered}")));
        }
        self.id = self.result_of(response)?["sessionId"].clone();
        Ok(())
    }

    async fn call(&mut self, method: &str, params: &Value) -> Result<Value, LlmError> {
        let id = self.connection.request(method, params);
        self.response_to(id, method).await
    }

    /// Serves the agent's own requests until the response with this id comes.
    async fn response_to(&mut self, id: u64, method: &str) -> Result<Value, LlmError> {
        while let Some(message) = self.connection.receive().await {
            let update = &message["params"]["update"];
            match (message["method"].as_str(), &message["id"]) {
                (None, answered) if *answered == id => return Ok(message),
                (Some("session/update"), _)
                    if update["sessionUpdate"] == "agent_message_chunk" && self.said.len() < MAX_REPLY_BYTES =>
                {
                    self.said += update["content"]["text"].as_str().unwrap_or_default();
                }
                (Some("session/update"), _) => {
                    let known = update["toolCallId"].as_str().zip(update["kind"].as_str());
                    self.kinds.extend(known.map(|(call, kind)| (call.to_owned(), kind.to_owned())));
                }
                (Some("session/request_permission"), id) => {
                    self.connection.send(json!({ "id": id, "result": { "outcome": self.decide(&message["params"]) } }));
                }
                (Some(_), id) if !id.is_null() => {
                    self.connection
                        .send(json!({ "id": id, "error": { "code": NO_SUCH_METHOD, "message": "Method not found" } }));
                }
                _ => {}
            }
        }
        let exit = self.connection.describe_exit().await.unwrap_or_default();
        Err(LlmError::Agent(format!("ended during `{method}`{}", self.secrets.redact(&exit))))
    }

    /// Answers a request for permission. It never chooses "always", which the agent would keep in its settings.
    fn decide(&self, request: &Value) -> Value {
        let call = &request["toolCall"];
        let kind = call["kind"].as_str().or_else(|| self.kinds.get(call["toolCallId"].as_str()?).map(String::as_str));
        let is_allowed = self.may_run || kind.is_some_and(|kind| RUNS_NOTHING.contains(&kind));
        let options = request["options"].as_array().into_iter().flatten().filter(|_| !self.is_cancelled);
        let of_kind = |kind: &str| options.clone().find(|option| option["kind"] == kind);
        match of_kind("allow_once").filter(|_| is_allowed).or(of_kind("reject_once")) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    fn describe_error(&self, error: &Value) -> String {
        let data = error["data"].as_object().map(|data| json!(data).to_string()).unwrap_or_default();
        self.secrets.redact(&gist(&format!("{} {data}", error["message"].as_str().unwrap_or_default())))
    }

    fn result_of(&self, mut response: Value) -> Result<Value, LlmError> {
        let (error, said) = (&response["error"], self.describe_error(&response["error"]));
        match error["code"].as_i64() {
            Some(NEEDS_SIGN_IN) => Err(LlmError::Agent(format!("is not signed in: {said}"))),
            _ if !error.is_null() => Err(LlmError::Agent(format!("failed: {said}"))),
            _ => Ok(response["result"].take()),
        }
    }
}

#[async_trait]
impl Conversation for Session {
    async fn say(&mut self, text: &str) -> Result<Reply, LlmError> {
        self.said.clear();
        let prompt = json!({ "sessionId": self.id, "prompt": [{ "type": "text", "text": text }] });
        let id = *self.open_turn.insert(self.connection.request("session/prompt", &prompt));
        let response = self.response_to(id, "session/prompt").await;
        self.open_turn = None;
        let result = self.result_of(response?)?;
        let stop = match result["stopReason"].as_str() {
            Some("refusal") => Stop::Refused,
            Some("max_tokens" | "max_turn_requests" | "cancelled") => Stop::Truncated,
            _ => Stop::Finished,
        };
        let count = |name: &str| result["usage"][name].as_u64().unwrap_or(0);
        let usage = Usage { input_tokens: count("inputTokens"), output_tokens: count("outputTokens") };
        Ok(Reply { text: std::mem::take(&mut self.said), stop, usage })
    }

    async fn cancel_turn(&mut self) {
        let Some(id) = self.open_turn.take() else { return };
        self.is_cancelled = true;
        self.connection.send(json!({ "method": "session/cancel", "params": { "sessionId": self.id } }));
        // Whatever the agent answers, the turn is over.
        let _ = self.response_to(id, "session/prompt").await;
    }
}
