//! A model's server on loopback. It speaks the format that each request's path asks for, from a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) enum Turn {
    Says(String),
    /// As when the limit on output is reached.
    IsCutOff(String),
    Refuses,
    /// A status, more header lines, and a body.
    Fails(u16, &'static str, &'static str),
    /// Starts an answer, and then sends nothing.
    Stalls,
}

#[derive(Clone)]
pub(crate) struct Request {
    /// The request line and the headers, in lower case.
    pub(crate) head: String,
    pub(crate) body: Value,
}

pub(crate) struct Server {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub(crate) fn says(text: &str) -> Turn {
    Turn::Says(text.to_owned())
}

pub(crate) fn code(module: &str) -> Turn {
    Turn::Says(format!("Here you are:\n```python\n{module}\n```\nRun them with pytest."))
}

impl Server {
    /// After the script it answers 400.
    pub(crate) fn new(script: Vec<Turn>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, mut script) = (Arc::clone(&server.requests), script.into_iter());
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let request = read(&stream);
                requests.lock().unwrap().push(request.clone());
                let turn = script.next().unwrap_or(Turn::Fails(400, "", "the script is over"));
                let _ = stream.write_all(response(&request, &turn).as_bytes());
                stalled.extend(matches!(turn, Turn::Stalls).then_some(stream));
            }
        });
        server
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The user's message of each request.
    pub(crate) fn prompts(&self) -> Vec<String> {
        let last =
            |request: &Request| request.body["messages"].as_array()?.last()?["content"].as_str().map(str::to_owned);
        self.requests().iter().filter_map(last).collect()
    }
}

fn read(stream: &TcpStream) -> Request {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).map_or(0, |n| n.parse().unwrap());
    let mut body = vec![0; length];
    reader.read_exact(&mut body).unwrap();
    Request { head, body: serde_json::from_slice(&body).unwrap_or_default() }
}

fn response(request: &Request, turn: &Turn) -> String {
    let (text, stop) = match turn {
        Turn::Says(text) => (text.as_str(), 0),
        Turn::IsCutOff(text) => (text.as_str(), 1),
        Turn::Refuses => ("", 2),
        Turn::Stalls => return "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n".to_owned(),
        Turn::Fails(status, headers, body) => {
            return format!("HTTP/1.1 {status} No\r\n{headers}connection: close\r\n\r\n{body}");
        }
    };
    let pieces = text.split_inclusive('\n');
    let events = |events: Vec<Value>| events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>();
    let body = if request.head.contains("/v1/chat/completions ") {
        let reason = ["stop", "length", "content_filter"][stop];
        let chunks = pieces
            .map(|piece| json!({ "choices": [{ "index": 0, "delta": { "content": piece }, "finish_reason": null }] }));
        let ending = [
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } }),
        ];
        events(chunks.chain(ending).collect()) + "data: [DONE]\n\n"
    } else if request.head.contains("/v1/messages ") {
        let reason = ["end_turn", "max_tokens", "refusal"][stop];
        let start = json!({ "type": "message_start", "message": { "content": [], "usage": { "input_tokens": 100, "output_tokens": 1 } } });
        let deltas = pieces.map(|piece| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": piece } }));
        let ending = [
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 10 } }),
            json!({ "type": "message_stop" }),
        ];
        events([start].into_iter().chain(deltas).chain(ending).collect())
    } else {
        assert!(request.head.contains("/api/chat "), "{}", request.head);
        let reason = ["stop", "length", "stop"][stop];
        let lines = pieces.map(|piece| json!({ "message": { "role": "assistant", "content": piece }, "done": false }));
        let ending = json!({ "done": true, "done_reason": reason, "prompt_eval_count": 100, "eval_count": 10 });
        lines.chain([ending]).map(|line| format!("{line}\n")).collect()
    };
    format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}")
}
