//! What one server accepts, and how to ask for less when it objects.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value, json};

use super::response::mentions;
use crate::model::{Format, Message, ModelError, Reply, Request};

/// One way in which servers differ. Each has a list of settings, best first.
#[derive(Clone, Copy)]
enum Feature {
    Thinking,
    LimitField,
    Logprobs,
    Temperature,
    Streaming,
    /// How far this request's schema had to give way. It says nothing about the next one.
    OwnSchema,
    Format,
}

const THINKING_TOKENS: [usize; 4] = [0, 2_048, 8_192, 32_768];
/// Ollama ignores the newer name without a word, and OpenAI refuses the older one aloud.
const LIMIT_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
const TOP_LOGPROBS: [Option<u8>; 3] = [Some(10), Some(5), None];
const SENDS_TEMPERATURE: [bool; 2] = [true, false];
/// Whether to stream, and whether to ask for the usage at the end of the stream.
const STREAMING: [(bool, bool); 3] = [(true, true), (true, false), (false, false)];
const FORMATS: [Option<&str>; 3] = [Some("json_schema"), Some("json_object"), None];

/// The words of an objection, the feature that they blame, and how many settings it has.
const OBJECTIONS: &[(&[&str], Feature, usize)] = &[
    (&["could not finish the message", "minimum value"], Feature::Thinking, THINKING_TOKENS.len()),
    (&["max_completion_tokens", "'max_tokens'"], Feature::LimitField, LIMIT_FIELDS.len()),
    (&["logprob", "log prob"], Feature::Logprobs, TOP_LOGPROBS.len()),
    (&["stream_options", "'stream'", "streaming"], Feature::Streaming, STREAMING.len()),
    (&["temperature"], Feature::Temperature, SENDS_TEMPERATURE.len()),
    (
        &[
            "invalid schema",
            "invalid json schema",
            "schema conversion",
            "grammar",
            "json_validate_failed",
            "recursi",
        ],
        Feature::OwnSchema,
        FORMATS.len(),
    ),
    (
        &[
            "response_format",
            "response format",
            "json_schema",
            "json_object",
            "json mode",
            "structured output",
        ],
        Feature::Format,
        FORMATS.len(),
    ),
];

/// llama.cpp's grammars, which Ollama uses too, end a run of digits after this many.
const GRAMMAR_DIGITS: usize = 16;

/// Replies in a row without probabilities, after which a server is taken to give none.
const PATIENCE: u8 = 2;

#[derive(Clone, Copy, Default)]
pub(super) struct Dialect {
    settings: [usize; 7],
    replies_without_probabilities: u8,
}

impl Dialect {
    fn setting(&self, feature: Feature) -> usize {
        self.settings[feature as usize]
    }

    fn step_down(&mut self, feature: Feature, settings: usize) -> bool {
        let has_next = self.setting(feature) + 1 < settings;
        self.settings[feature as usize] += usize::from(has_next);
        has_next
    }

    fn format(&self) -> Option<&'static str> {
        FORMATS[self.setting(Feature::Format).max(self.setting(Feature::OwnSchema))]
    }

    pub(super) fn body(
        &self,
        model: &str,
        messages: &[Message],
        request: &Request,
    ) -> Map<String, Value> {
        let limit =
            request.max_tokens.saturating_add(THINKING_TOKENS[self.setting(Feature::Thinking)]);
        let top_logprobs = TOP_LOGPROBS[self.setting(Feature::Logprobs)];
        let temperature =
            SENDS_TEMPERATURE[self.setting(Feature::Temperature)].then_some(request.temperature);
        let response_format = match (&request.format, self.format()) {
            (Format::Json(schema), Some(kind @ "json_schema")) => {
                json!({"type": kind, kind: {"name": "reply", "strict": true, "schema": schema}})
            }
            (Format::Json(_), Some(kind)) => json!({"type": kind}),
            _ => Value::Null,
        };
        let (streams, with_usage) = STREAMING
            [if request.listener.is_some() { self.setting(Feature::Streaming) } else { 2 }];
        let fields = [
            ("model", json!(model)),
            ("messages", json!(messages)),
            (LIMIT_FIELDS[self.setting(Feature::LimitField)], json!(limit)),
            ("temperature", json!(temperature)),
            ("logprobs", json!(top_logprobs.map(|_| true))),
            ("top_logprobs", json!(top_logprobs)),
            ("response_format", response_format),
            ("stream", json!(streams.then_some(true))),
            ("stream_options", json!(with_usage.then(|| json!({"include_usage": true})))),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Drops what the error objects to. False if it is about something else, or nothing is left.
    pub(super) fn give_way(&mut self, error: &ModelError) -> bool {
        let ModelError::Server { status: 400 | 403 | 422 | 500 | 501, message } = error else {
            return false;
        };
        let mut blamed = OBJECTIONS.iter().filter(|(words, ..)| mentions(message, words));
        blamed.any(|&(_, feature, settings)| self.step_down(feature, settings))
    }

    pub(super) fn allow_thinking(&mut self) -> bool {
        self.step_down(Feature::Thinking, THINKING_TOKENS.len())
    }

    /// Drops the grammar if it may have cut a number of this reply short, and says whether it did.
    pub(super) fn allow_longer_numbers(&mut self, request: &Request, reply: &Reply) -> bool {
        static STRING_OR_DIGITS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|\d+"#).expect("a valid pattern"));

        let is_longest = |text: &str| text.len() == GRAMMAR_DIGITS && !text.starts_with('"');
        let is_doubtful = matches!(request.format, Format::Json(_))
            && self.format().is_some()
            && STRING_OR_DIGITS.find_iter(&reply.text).any(|found| is_longest(found.as_str()));
        if is_doubtful {
            self.settings[Feature::OwnSchema as usize] = FORMATS.len() - 1;
        }
        is_doubtful
    }

    /// Keeps what made a request succeed.
    pub(super) fn learn(&mut self, accepted: &Self, request: &Request, reply: &Reply) {
        for (known, accepted) in self.settings.iter_mut().zip(accepted.settings) {
            *known = accepted.max(*known);
        }
        self.settings[Feature::OwnSchema as usize] = 0;
        if reply.spelling().is_some() {
            self.replies_without_probabilities = 0;
        } else if !reply.text.is_empty() && request.format != Format::Text {
            self.replies_without_probabilities =
                PATIENCE.min(self.replies_without_probabilities + 1);
        }
    }

    pub(super) fn gives_probabilities(&self) -> bool {
        TOP_LOGPROBS[self.setting(Feature::Logprobs)].is_some()
            && self.replies_without_probabilities < PATIENCE
    }
}
