//! JSON-RPC with a child process, one message to a line.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use serde_json::{Value, json};
use testcraft_domain::Cancel;
use testcraft_process::{Child, Command, Exit};
use tokio::sync::mpsc;

use crate::gist;

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
/// How long a child that has closed its output gets to exit.
const EXIT_GRACE: Duration = Duration::from_millis(500);

/// A child process and the pipes to it.
pub(super) struct Connection {
    child: Option<Child>,
    outgoing: std::sync::mpsc::Sender<Value>,
    incoming: mpsc::Receiver<Value>,
    last_id: u64,
}

impl Connection {
    pub(super) fn open(command: &Command) -> std::io::Result<Self> {
        let (child, mut input, output) = Child::with_pipes(command)?;
        let ((outgoing, to_write), (read, incoming)) = (std::sync::mpsc::channel::<Value>(), mpsc::channel(64));
        // An agent that reads nothing must not block us, so writing has a thread too. Both end with the child.
        std::thread::spawn(move || {
            to_write.iter().try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        });
        std::thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while (&mut output).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                // Agents print banners and logs among their messages.
                let message =
                    serde_json::from_slice(&line).ok().filter(|message: &Value| message["jsonrpc"].is_string());
                if message.is_some_and(|message| read.blocking_send(message).is_err()) {
                    return;
                }
                line.clear();
            }
        });
        Ok(Self { child: Some(child), outgoing, incoming, last_id: 0 })
    }

    /// Sends a request, and returns the id that its response will have.
    pub(super) fn request(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub(super) fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        // If the agent is gone, the next `receive` says so.
        let _ = self.outgoing.send(message);
    }

    /// The next message, or `None` once the child has closed its output.
    pub(super) async fn receive(&mut self) -> Option<Value> {
        self.incoming.recv().await
    }

    /// Ends the child, and describes its exit status and its last line of errors.
    pub(super) async fn describe_exit(&mut self) -> Option<String> {
        let child = self.child.take()?;
        let output = tokio::task::spawn_blocking(|| child.finish(EXIT_GRACE, &Cancel::default())).await.ok()?.ok()?;
        let status =
            if let Exit::Status(status) = output.exit { format!(" with status {status}") } else { String::new() };
        let last_line = output.stderr.lines().rfind(|line| !line.trim().is_empty());
        Some(status + &last_line.map(|line| format!(": {}", gist(line))).unwrap_or_default())
    }
}
