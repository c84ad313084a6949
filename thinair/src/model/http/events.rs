//! A streamed completion, put back together as the one that it would have been.

use std::io::{self, BufRead};

use serde_json::{Value, json};

use super::response::error_in;
use crate::model::Listener;

/// Gives the completion, or the event that holds an error.
pub(super) fn assemble(events: impl BufRead, listener: &Listener) -> io::Result<Value> {
    let mut texts = [
        ("content", String::new()),
        ("reasoning_content", String::new()),
        ("reasoning", String::new()),
        ("refusal", String::new()),
    ];
    let (mut whole, mut finish_reason, mut tokens) = (json!({}), Value::Null, Vec::new());
    for line in events.lines() {
        let line = line?;
        let Some(data) =
            line.strip_prefix("data:").map(str::trim).filter(|data| !["", "[DONE]"].contains(data))
        else {
            continue;
        };
        let event: Value = serde_json::from_str(data)?;
        if error_in(&event).is_some() {
            return Ok(event);
        }
        let choice = &event["choices"][0];
        for (field, text) in &mut texts {
            *text += choice["delta"][*field].as_str().unwrap_or_default();
        }
        if let Some(text) = choice["delta"]["content"].as_str().filter(|text| !text.is_empty()) {
            listener.hear(text);
        }
        tokens.extend(choice["logprobs"]["content"].as_array().into_iter().flatten().cloned());
        for field in
            ["usage", "system_fingerprint"].into_iter().filter(|field| !event[field].is_null())
        {
            whole[field] = event[field].clone();
        }
        if !choice["finish_reason"].is_null() {
            finish_reason = choice["finish_reason"].clone();
        }
    }
    if finish_reason.is_null() {
        return Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the stream stopped before its end",
        ));
    }
    let message: Value = texts.into_iter().collect();
    whole["choices"] = json!([{"message": message, "finish_reason": finish_reason, "logprobs": {"content": tokens}}]);
    Ok(whole)
}
