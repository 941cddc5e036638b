//! Reads an answer, whether it comes as events, as lines of JSON, or whole.

use std::time::Duration;

use serde_json::Value;
use testcraft_application::{Reply, Stop};

use super::provider::Provider;
use crate::gist;

/// What a server said in place of an answer.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ApiError {
    pub(super) kind: String,
    pub(super) message: String,
    /// How long the server asks us to wait.
    pub(super) delay: Option<Duration>,
}

/// Reads a successful response. A stream without the provider's closing event is an error, however much of it came.
pub(super) fn read(provider: Provider, body: &str) -> Result<Reply, ApiError> {
    let whole = serde_json::from_str::<Value>(body).ok();
    let lines = body.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:").unwrap_or(line)).ok());
    let (mut reply, mut is_over) = (Reply::default(), body.lines().any(|line| line.replace(' ', "") == "data:[DONE]"));
    for event in whole.clone().into_iter().chain(lines.filter(|_| whole.is_none())) {
        if !error_in(&event).is_null() {
            return Err(api_error_in(&event));
        }
        let stop = match provider {
            Provider::OpenAi => open_ai(&event, &mut reply),
            Provider::Anthropic => anthropic(&event, &mut reply),
            Provider::Ollama => ollama(&event, &mut reply),
        };
        is_over |= stop.is_some();
        reply.stop = match stop {
            Some("length" | "max_tokens" | "model_length" | "model_context_window_exceeded") => Stop::Truncated,
            Some("refusal" | "content_filter") => Stop::Refused,
            _ => reply.stop,
        };
    }
    if is_over || (whole.is_some() && !reply.text.is_empty() && provider != Provider::Ollama) {
        return Ok(reply);
    }
    let start: String = reply.text.chars().chain(body.chars()).take(80).collect();
    let message = format!("the answer broke off, or is not in the provider's format: {}", gist(&start));
    Err(ApiError { message, ..ApiError::default() })
}

/// Reads the body of an error response.
pub(super) fn api_error(body: &str) -> ApiError {
    serde_json::from_str(body)
        .map_or(ApiError { message: gist(body), ..ApiError::default() }, |event| api_error_in(&event))
}

/// Gemini puts the whole body in a list.
fn error_in(event: &Value) -> &Value {
    &event.get(0).unwrap_or(event)["error"]
}

fn api_error_in(event: &Value) -> ApiError {
    // Mistral and vLLM have the error's fields at the top.
    let error = Some(error_in(event)).filter(|error| !error.is_null()).unwrap_or(event);
    let message = error["message"].as_str().or(error.as_str()).map_or_else(|| event.to_string(), str::to_owned);
    let mut details = error["details"].as_array().into_iter().flatten();
    let delay = details.find_map(|detail| duration(text(&detail["retryDelay"]))).or_else(|| delay_in(&message));
    ApiError { kind: format!("{} {}", text(&error["type"]), text(&error["code"])), message: gist(&message), delay }
}

/// Finds the delay in words such as "Please try again in 1m30.5s." or "retry after 6 seconds".
fn delay_in(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = ["try again in ", "retry in ", "retry after "].iter().find_map(|sign| message.split_once(sign))?;
    let words = Vec::from_iter(rest.split_whitespace().take(2).map(|word| word.trim_end_matches(['.', ','])));
    duration(words.first()?).or_else(|| duration(&words.concat()))
}

fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).ok()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of a list of blocks, without the model's thinking.
fn text_blocks<'a>(blocks: impl IntoIterator<Item = &'a Value>) -> String {
    let texts = blocks.into_iter().filter(|block| matches!(text(&block["type"]), "text" | "text_delta"));
    texts.map(|block| text(&block["text"])).collect()
}

/// Counts are running totals.
fn count(total: &mut u64, value: &Value) {
    *total = value.as_u64().unwrap_or(0).max(*total);
}

/// Each of these adds an event to the reply, and returns the reason for stopping if the event has one.
fn open_ai<'a>(event: &'a Value, reply: &mut Reply) -> Option<&'a str> {
    let choice = &event["choices"][0];
    for part in [&choice["delta"], &choice["message"]] {
        reply.text += &part["content"].as_array().map_or_else(|| text(&part["content"]).to_owned(), text_blocks);
        reply.stop = if text(&part["refusal"]).is_empty() { reply.stop } else { Stop::Refused };
    }
    count(&mut reply.usage.input_tokens, &event["usage"]["prompt_tokens"]);
    count(&mut reply.usage.output_tokens, &event["usage"]["completion_tokens"]);
    choice["finish_reason"].as_str()
}

fn anthropic<'a>(event: &'a Value, reply: &mut Reply) -> Option<&'a str> {
    let blocks = event["content"].as_array().into_iter().flatten().chain([&event["content_block"], &event["delta"]]);
    reply.text += &text_blocks(blocks);
    for usage in [&event["usage"], &event["message"]["usage"]] {
        let parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let input = parts.iter().filter_map(|part| usage[part].as_u64()).fold(0, u64::saturating_add);
        count(&mut reply.usage.input_tokens, &input.into());
        count(&mut reply.usage.output_tokens, &usage["output_tokens"]);
    }
    let end_of_message = (event["type"] == "message_stop").then_some("");
    event["stop_reason"].as_str().or(event["delta"]["stop_reason"].as_str()).or(end_of_message)
}

fn ollama<'a>(event: &'a Value, reply: &mut Reply) -> Option<&'a str> {
    reply.text += text(&event["message"]["content"]);
    count(&mut reply.usage.input_tokens, &event["prompt_eval_count"]);
    count(&mut reply.usage.output_tokens, &event["eval_count"]);
    (event["done"] == true).then(|| text(&event["done_reason"]))
}

#[cfg(test)]
mod tests {
    use testcraft_domain::Usage;

    use super::*;

    const ANTHROPIC: &str = r#"event: message_start
data: {"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":4,"output_tokens":1}}}

data: {"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"hm"}}

data: {"type":"content_block_delta","delta":{"type":"text_delta","text":"é"}}

data: {"type":"message_delta","delta":{"stop_reason":"a_new_reason"},"usage":{"output_tokens":2}}"#;

    #[test]
    fn each_format_gives_its_text_its_stop_and_its_usage() {
        let streamed = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"é\"},\"finish_reason\":\"length\"}]}\r\n\r\n\
                        data: {\"choices\":[],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":2}}\r\n\r\ndata: [DONE]\r\n";
        let whole = "{\"choices\": [{\"message\": {\"content\": \"é\", \"refusal\": \"no\"}, \"finish_reason\": \"stop\"}],\n\
                     \"usage\": {\"prompt_tokens\": 7, \"completion_tokens\": 2}}";
        let lines = "{\"message\":{\"content\":\"é\"},\"done\":false}\n{\"done\":true,\"prompt_eval_count\":7,\"eval_count\":2}\n";
        for (provider, body, stop) in [
            (Provider::OpenAi, streamed, Stop::Truncated),
            (Provider::OpenAi, whole, Stop::Refused),
            (Provider::Anthropic, ANTHROPIC, Stop::Finished),
            (Provider::Ollama, lines, Stop::Finished),
        ] {
            let expected = Reply { text: "é".into(), stop, usage: Usage { input_tokens: 7, output_tokens: 2 } };
            assert_eq!(read(provider, body), Ok(expected));
        }
    }

    #[test]
    fn content_may_be_a_list_of_blocks() {
        let content =
            r#"[{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "é"}]"#;
        for part in ["message", "delta"] {
            let body = format!(r#"{{"choices": [{{"{part}": {{"content": {content}}}, "finish_reason": "stop"}}]}}"#);
            assert_eq!(read(Provider::OpenAi, &body).unwrap().text, "é");
        }
    }

    #[test]
    fn a_delay_is_read_from_the_body() {
        for (body, milliseconds) in [
            (r#"[{"error": {"message": "Slow down", "details": [{}, {"retryDelay": "7.25s"}]}}]"#, Some(7250)),
            (r#"{"error": {"message": "Quota exceeded. Please retry in 34.074824224s."}}"#, Some(34_074)),
            (r#"{"error": {"message": "Please try again in 1m30.5s. Visit us."}}"#, Some(90_500)),
            (r#"{"message": "Please retry after 6 seconds."}"#, Some(6000)),
            (r#"{"error": {"message": "Try again in a while"}}"#, None),
        ] {
            assert_eq!(api_error(body).delay.map(|delay| delay.as_millis()), milliseconds, "{body}");
        }
    }

    #[test]
    fn a_stream_cut_anywhere_is_no_answer() {
        for (end, _) in ANTHROPIC.char_indices() {
            assert!(read(Provider::Anthropic, &ANTHROPIC[..end]).is_err(), "{end}");
        }
    }

    #[test]
    fn an_error_inside_a_stream_is_found() {
        let body =
            "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"Busy\"}}\n";
        assert_eq!(read(Provider::Anthropic, body).unwrap_err().message, "Busy");
    }

    #[test]
    fn a_damaged_answer_is_a_short_error_or_no_longer_than_it_was() {
        let samples = [
            ANTHROPIC,
            "data: {\"choices\":[{\"delta\":{\"content\":\"é\"},\"finish_reason\":\"length\"}]}\n\ndata: [DONE]\n",
            "{\"message\":{\"content\":\"é\"},\"done\":false}\n{\"done\":true,\"prompt_eval_count\":7,\"eval_count\":2}\n",
            "{\"error\": {\"type\": \"busy\", \"code\": 429, \"message\": \"Try later\"}}",
        ];
        testcraft_damage::check(&samples, 300, |body| {
            for provider in [Provider::OpenAi, Provider::Anthropic, Provider::Ollama] {
                match read(provider, body) {
                    Ok(reply) => assert!(reply.text.len() <= body.len()),
                    Err(api_error) => assert!(api_error.message.chars().count() < 1000),
                }
            }
        });
    }
}
