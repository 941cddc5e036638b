//! JSON-RPC with a child process, one message a line. Nothing here waits past a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testcraft_domain::Cancel;
use testcraft_process::{Child, Command, Exit};

use crate::{TICK, gist};

const LONGEST_MESSAGE: u64 = 64 << 20;
const LAST_BREATH: Duration = Duration::from_millis(500);

pub(super) struct Wire {
    child: Option<Child>,
    outgoing: Sender<Value>,
    incoming: Receiver<Value>,
    last_id: u64,
}

pub(super) enum Silence {
    TimedOut,
    Cancelled,
    /// With what is known of why.
    Ended(String),
}

impl Wire {
    pub(super) fn open(command: &Command) -> std::io::Result<Self> {
        let (child, mut input, output) = Child::with_pipes(command)?;
        let ((outgoing, to_write), (read, incoming)) = (mpsc::channel::<Value>(), mpsc::sync_channel(64));
        // An agent that reads nothing must not block us, so writing has a thread too. Both end with the child.
        std::thread::spawn(move || {
            to_write.iter().try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        });
        std::thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while (&mut output).take(LONGEST_MESSAGE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                // Agents print banners and logs among their messages.
                let message =
                    serde_json::from_slice(&line).ok().filter(|message: &Value| message["jsonrpc"].is_string());
                if message.is_some_and(|message| read.send(message).is_err()) {
                    return;
                }
                line.clear();
            }
        });
        Ok(Self { child: Some(child), outgoing, incoming, last_id: 0 })
    }

    /// Returns the id that the response will have.
    pub(super) fn request(&mut self, method: &str, params: &Value) -> Value {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        json!(self.last_id)
    }

    pub(super) fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        // An agent that is gone shows in the next receipt.
        let _ = self.outgoing.send(message);
    }

    pub(super) fn receive(&mut self, deadline: Instant, cancel: &Cancel) -> Result<Value, Silence> {
        while !cancel.is_requested() {
            if Instant::now() >= deadline {
                return Err(Silence::TimedOut);
            }
            match self.incoming.recv_timeout(TICK) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Silence::Ended(self.cause_of_death(cancel))),
            }
        }
        Err(Silence::Cancelled)
    }

    fn cause_of_death(&mut self, cancel: &Cancel) -> String {
        let Some(Ok(output)) = self.child.take().map(|child| child.finish(LAST_BREATH, cancel)) else {
            return String::new();
        };
        let status =
            if let Exit::Status(status) = output.exit { format!(" with status {status}") } else { String::new() };
        let last_line = output.stderr.lines().rfind(|line| !line.trim().is_empty());
        status + &last_line.map(|line| format!(": {}", gist(line))).unwrap_or_default()
    }
}
