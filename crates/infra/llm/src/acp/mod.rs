//! The client's side of the Agent Client Protocol, version 1. It offers no file or terminal methods, since
//! agents write to disk by themselves: the scratch copy and the sandbox are what confine them.

mod launch;
mod wire;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use testcraft_application::{Agent, AskError, Conversation, Error, Reply, Stop};
use testcraft_domain::{Cancel, LlmError, Secrets, Usage};
use testcraft_process::{Command, Policy};

pub use self::launch::AgentCommand;
use self::wire::{Silence, Wire};
use crate::gist;

const PROTOCOL_VERSION: u64 = 1;
const NEEDS_SIGN_IN: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
const START_LIMIT: Duration = Duration::from_secs(60);
const CANCEL_LIMIT: Duration = Duration::from_secs(3);
/// The kinds of tool call that are no command. An unknown one may be.
const RUNS_NOTHING: [&str; 7] = ["read", "edit", "delete", "move", "search", "think", "fetch"];
const LONGEST_TEXT: usize = 4 << 20;

pub struct AgentSetup {
    pub command: AgentCommand,
    /// Where the user typed the command, which may name files from there.
    pub start: PathBuf,
    pub repository: PathBuf,
    /// Holds the copies in which tests are judged.
    pub run_folder: PathBuf,
    pub allowed_paths: Vec<PathBuf>,
    pub secrets: Secrets,
    pub cancel: Cancel,
}

pub struct AcpAgent(pub AgentSetup);

struct Session {
    wire: Wire,
    id: Value,
    may_run: bool,
    /// The turn is being cancelled, so nothing more is permitted.
    is_closing: bool,
    said: String,
    /// Of each tool call so far, since a request for permission need not say it again.
    kinds: HashMap<String, String>,
    secrets: Secrets,
    cancel: Cancel,
    _temp: TempDir,
}

impl Agent for AcpAgent {
    fn name(&self) -> String {
        format!("agent:{}", self.0.command.name())
    }

    fn start(&self, folder: &Path, may_run: bool, deadline: Instant) -> Result<Box<dyn Conversation>, AskError> {
        let temp = tempfile::Builder::new().prefix("agent-").tempdir_in(&self.0.run_folder).map_err(Error::from)?;
        let wire = Wire::open(&self.command(folder, temp.path()));
        let wire = wire.map_err(|error| LlmError::Agent(format!("did not start: {error}")))?;
        let (secrets, cancel) = (self.0.secrets.clone(), self.0.cancel.clone());
        let mut session = Session {
            wire,
            id: Value::Null,
            may_run,
            is_closing: false,
            said: String::new(),
            kinds: HashMap::new(),
            secrets,
            cancel,
            _temp: temp,
        };
        session.open(folder, deadline.min(Instant::now() + START_LIMIT))?;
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
    fn open(&mut self, folder: &Path, deadline: Instant) -> Result<(), AskError> {
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": { "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false },
            "clientInfo": { "name": "testcraft", "version": env!("CARGO_PKG_VERSION") },
        });
        let agent = self.call("initialize", &hello, deadline).and_then(|response| self.result_of(response))?;
        if agent["protocolVersion"] != PROTOCOL_VERSION {
            return Err(LlmError::Agent(format!(
                "speaks version {} of the protocol, not {PROTOCOL_VERSION}",
                agent["protocolVersion"]
            ))
            .into());
        }
        let new_session = json!({ "cwd": folder.to_string_lossy(), "mcpServers": [] });
        let response = self.call("session/new", &new_session, deadline)?;
        // Never `authenticate`: an agent may answer so after any hiccup, and another method replaces the stored sign-in.
        if response["error"]["code"] == NEEDS_SIGN_IN {
            let ways =
                agent["authMethods"].as_array().into_iter().flatten().filter_map(|method| method["name"].as_str());
            let ways = Some(gist(&Vec::from_iter(ways).join(", "))).filter(|ways| !ways.is_empty());
            let offered = ways.map(|ways| format!("; it offers: {ways}")).unwrap_or_default();
            return Err(
                LlmError::Agent(format!("is not signed in: {}{offered}", self.said_in(&response["error"]))).into()
            );
        }
        self.id = self.result_of(response)?["sessionId"].clone();
        Ok(())
    }

    fn call(&mut self, method: &str, params: &Value, deadline: Instant) -> Result<Value, AskError> {
        let id = self.wire.request(method, params);
        self.serve_until(&id, deadline, &self.cancel.clone()).map_err(|silence| self.explained(silence, method))
    }

    /// Answers the agent's own requests until the response with this id comes.
    fn serve_until(&mut self, id: &Value, deadline: Instant, cancel: &Cancel) -> Result<Value, Silence> {
        loop {
            let message = self.wire.receive(deadline, cancel)?;
            let update = &message["params"]["update"];
            match (message["method"].as_str(), &message["id"]) {
                (None, answered) if answered == id => return Ok(message),
                (Some("session/update"), _)
                    if update["sessionUpdate"] == "agent_message_chunk" && self.said.len() < LONGEST_TEXT =>
                {
                    self.said += update["content"]["text"].as_str().unwrap_or_default();
                }
                (Some("session/update"), _) => {
                    let known = update["toolCallId"].as_str().zip(update["kind"].as_str());
                    self.kinds.extend(known.map(|(call, kind)| (call.to_owned(), kind.to_owned())));
                }
                (Some("session/request_permission"), id) => {
                    self.wire.send(json!({ "id": id, "result": { "outcome": self.decide(&message["params"]) } }));
                }
                (Some(_), id) if !id.is_null() => {
                    self.wire
                        .send(json!({ "id": id, "error": { "code": NO_SUCH_METHOD, "message": "Method not found" } }));
                }
                _ => {}
            }
        }
    }

    /// Never "always", which the agent would keep in its settings.
    fn decide(&self, request: &Value) -> Value {
        let call = &request["toolCall"];
        let kind = call["kind"].as_str().or_else(|| self.kinds.get(call["toolCallId"].as_str()?).map(String::as_str));
        let is_allowed = self.may_run || kind.is_some_and(|kind| RUNS_NOTHING.contains(&kind));
        let options = request["options"].as_array().into_iter().flatten().filter(|_| !self.is_closing);
        let of_kind = |kind: &str| options.clone().find(|option| option["kind"] == kind);
        match of_kind("allow_once").filter(|_| is_allowed).or(of_kind("reject_once")) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    fn said_in(&self, error: &Value) -> String {
        self.secrets.redact(&gist(&format!(
            "{} {}",
            error["message"].as_str().unwrap_or_default(),
            error["data"].as_object().map(|data| json!(data).to_string()).unwrap_or_default()
        )))
    }

    fn result_of(&self, mut response: Value) -> Result<Value, AskError> {
        let (error, said) = (&response["error"], self.said_in(&response["error"]));
        match error["code"].as_i64() {
            Some(NEEDS_SIGN_IN) => Err(LlmError::Agent(format!("is not signed in: {said}")).into()),
            _ if !error.is_null() => Err(LlmError::Agent(format!("failed: {said}")).into()),
            _ => Ok(response["result"].take()),
        }
    }

    fn explained(&self, silence: Silence, method: &str) -> AskError {
        match silence {
            Silence::Cancelled => Error::Interrupted.into(),
            Silence::TimedOut if method == "session/prompt" => LlmError::OutOfTime.into(),
            Silence::TimedOut => LlmError::Agent(format!("did not answer `{method}` in time")).into(),
            Silence::Ended(cause) => {
                LlmError::Agent(format!("ended during `{method}`{}", self.secrets.redact(&cause))).into()
            }
        }
    }
}

impl Conversation for Session {
    fn say(&mut self, text: &str, deadline: Instant) -> Result<Reply, AskError> {
        self.said.clear();
        let id = self
            .wire
            .request("session/prompt", &json!({ "sessionId": self.id, "prompt": [{ "type": "text", "text": text }] }));
        let response = self.serve_until(&id, deadline, &self.cancel.clone()).map_err(|silence| {
            if !matches!(silence, Silence::Ended(_)) {
                self.is_closing = true;
                self.wire.send(json!({ "method": "session/cancel", "params": { "sessionId": self.id } }));
                // Whatever it answers, the turn is over.
                let _ = self.serve_until(&id, Instant::now() + CANCEL_LIMIT, &Cancel::default());
            }
            self.explained(silence, "session/prompt")
        })?;
        let result = self.result_of(response)?;
        let stop = match result["stopReason"].as_str() {
            Some("refusal") => Stop::Refused,
            Some("max_tokens" | "max_turn_requests" | "cancelled") => Stop::Truncated,
            _ => Stop::Finished,
        };
        let count = |name: &str| result["usage"][name].as_u64().unwrap_or(0);
        let usage = Usage { input_tokens: count("inputTokens"), output_tokens: count("outputTokens") };
        Ok(Reply { text: std::mem::take(&mut self.said), stop, usage })
    }
}
