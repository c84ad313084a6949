//! What servers send back: completions, model lists and errors.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{ModelError, Reply, Token, Usage};

/// How servers say that a prompt does not fit.
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context size",
    "context window",
    "input token count",
    "prompt is too long",
    "reduce the length",
];

/// How servers say that waiting will not help.
const SPENT_QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "perday",
];

pub(super) struct Completion {
    pub(super) reply: Reply,
    /// Whether the server is known to cut a long prompt without saying so.
    pub(super) cuts_silently: bool,
    thought: bool,
}

impl Completion {
    pub(super) fn parse(body: &Value) -> Result<Self, ModelError> {
        let choice = &body["choices"][0];
        let message = &choice["message"];
        if !message.is_object() {
            return Err(unexpected("a chat completion"));
        }
        let text_of = |field: &str| message[field].as_str().filter(|text| !text.trim().is_empty());
        let finish = choice["finish_reason"].as_str();
        if let Some(reason) = text_of("refusal").or(finish.filter(|&f| f == "content_filter")) {
            return Err(ModelError::Refused(reason.to_owned()));
        }
        let cut_off = matches!(finish, Some("length" | "error" | "insufficient_system_resource"));
        let reasoning = text_of("reasoning_content").or_else(|| text_of("reasoning"));
        // LM Studio can file a schema's whole answer under reasoning.
        let misfiled = reasoning.filter(|text| !cut_off && is_json_object(text));
        let text = text_of("content").or(misfiled).unwrap_or_default().to_owned();
        let count = |field: &str| body["usage"][field].as_u64().unwrap_or(0);
        let hidden = body["usage"]["completion_tokens_details"]["reasoning_tokens"].as_u64();
        let opener = text.trim_start();
        Ok(Self {
            thought: reasoning.is_some()
                || hidden > Some(0)
                || opener.is_empty()
                || opener.starts_with('<'),
            cuts_silently: body["system_fingerprint"] == "fp_ollama",
            reply: Reply {
                tokens: tokens(&choice["logprobs"]["content"]).unwrap_or_default(),
                usage: Usage::request(count("prompt_tokens"), count("completion_tokens")),
                text,
                cut_off,
            },
        })
    }

    pub(super) fn ran_out_thinking(&self) -> bool {
        self.reply.cut_off && self.thought
    }
}

fn is_json_object(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|json| json.is_object())
}

/// The tokens of a reply, unless their probabilities are of a kind that servers make up.
fn tokens(content: &Value) -> Option<Vec<Token>> {
    let entry = |entry: &Value| {
        let bytes = match Vec::deserialize(&entry["bytes"]) {
            Ok(bytes) if !Vec::is_empty(&bytes) => bytes,
            _ => entry["token"].as_str()?.into(),
        };
        Some((bytes, entry["logprob"].as_f64()?.exp().min(1.0)))
    };
    let token = |emitted: &Value| {
        let (bytes, probability) = entry(emitted)?;
        let top = emitted["top_logprobs"].as_array().map_or(&[][..], Vec::as_slice);
        let mut alternatives = top.iter().map(entry).collect::<Option<Vec<_>>>()?;
        let total: f64 = alternatives.iter().map(|(_, p)| p).sum();
        // Speculative decoding reports certainty, and no alternatives, for what it did not score.
        let is_unscored = probability == 1.0 && alternatives.is_empty();
        let own = alternatives.iter().position(|(other, _)| *other == bytes);
        let listed = own.map(|index| alternatives.remove(index).1);
        let contradicts_list = match listed {
            Some(listed) => (listed - probability).abs() > 0.05,
            None => total + probability > 1.05,
        };
        let token = Token { alternatives, ..Token::new(bytes, probability) };
        (!is_unscored && !contradicts_list && total < 1.05).then_some(token)
    };
    let tokens = content.as_array()?.iter().map(token).collect::<Option<Vec<_>>>()?;
    let has_doubt =
        |token: &Token| token.probability < 1.0 || token.alternatives.iter().any(|(_, p)| *p > 0.0);
    tokens.iter().any(has_doubt).then_some(tokens)
}

pub(super) fn model_names(body: &Value) -> Result<Vec<String>, ModelError> {
    let models = match body.get("data") {
        Some(Value::Array(models)) => &models[..],
        Some(Value::Null) => &[],
        _ => return Err(unexpected("a list of models")),
    };
    Ok(models.iter().filter_map(|model| Some(model["id"].as_str()?.to_owned())).collect())
}

fn unexpected(wanted: &str) -> ModelError {
    let message = format!("the body is not {wanted}: is this an OpenAI-compatible API?");
    ModelError::Server { status: 200, message }
}

/// The numeric code and the message of the error that a body holds.
pub(super) fn error_in(body: &Value) -> Option<(Option<u16>, String)> {
    let places = [&body["error"], &body[0]["error"], &body["choices"][0]["error"], &body["detail"]];
    let error = places.into_iter().find(|error| !error.is_null())?;
    let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
    let Some(message) = error.as_str().or(error["message"].as_str()) else {
        return Some((code, error.to_string()));
    };
    let quota = error["details"].as_array().into_iter().flatten();
    let quota = quota.map(|detail| &detail["violations"][0]["quotaId"]);
    let labels = [&error["param"], &error["code"], &error["type"]].into_iter().chain(quota);
    let labels: Vec<_> = labels.filter_map(Value::as_str).collect();
    Some(match labels[..] {
        [] => (code, message.to_owned()),
        _ => (code, format!("{message} ({})", labels.join(", "))),
    })
}

pub(super) fn classify(status: u16, message: String) -> ModelError {
    if status == 413 || (status != 429 && mentions(&message, TOO_LONG)) {
        ModelError::TooLong(message)
    } else if mentions(&message, &["content_filter"]) {
        ModelError::Refused(message)
    } else {
        ModelError::Server { status, message }
    }
}

pub(super) fn is_spent_quota(message: &str) -> bool {
    mentions(message, SPENT_QUOTA)
}

pub(super) fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}
