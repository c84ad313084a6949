//! What goes to a model and what comes back.

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Token;

/// Who wrote a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The standing instructions.
    System,
    /// The story and the question.
    User,
    /// The model.
    Assistant,
}

/// One turn of a chat. It serializes as the OpenAI API has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// What it says.
    pub content: String,
}

/// The form that a reply should take.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// Free text.
    Text,
    /// `Yes` or `No`, in one token.
    YesOrNo,
    /// JSON that fits this schema, which keeps to the subset that strict servers accept.
    Json(Arc<Value>),
}

/// One request to a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The chat so far.
    pub messages: Vec<Message>,
    /// The form of the reply.
    pub format: Format,
    /// The most tokens that the reply may take, not counting any thinking.
    pub max_tokens: usize,
    /// Zero for the likeliest reply, one for a fair sample.
    pub temperature: f64,
    /// When the caller's time runs out.
    pub deadline: Option<Instant>,
    /// Who to tell the text as it is written. A model that cannot stream ignores it.
    pub listener: Option<Listener>,
}

/// Is told the pieces of a reply, in order.
#[derive(Clone)]
pub struct Listener {
    hear: Arc<dyn Fn(&str) + Send + Sync>,
    has_heard: Arc<AtomicBool>,
}

impl Listener {
    /// A listener that calls this function.
    pub fn new(hear: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { hear: Arc::new(hear), has_heard: Arc::default() }
    }

    /// Passes on the next piece.
    pub fn hear(&self, text: &str) {
        self.has_heard.store(true, Ordering::Relaxed);
        (self.hear)(text);
    }

    /// If so, the request must not be made again: what was heard cannot be taken back.
    pub(crate) fn has_heard(&self) -> bool {
        self.has_heard.load(Ordering::Relaxed)
    }
}

impl std::fmt::Debug for Listener {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Listener")
    }
}

impl Request {
    /// A request for the likeliest free text.
    pub fn new(messages: impl Into<Vec<Message>>) -> Self {
        Self {
            messages: messages.into(),
            format: Format::Text,
            max_tokens: 2048,
            temperature: 0.0,
            deadline: None,
            listener: None,
        }
    }
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// The text of the reply.
    pub text: String,
    /// The tokens that spell the text. Empty if the model gives no probabilities.
    pub tokens: Vec<Token>,
    /// Whether the text was cut off before the model had finished.
    pub cut_off: bool,
    /// What the reply cost.
    pub usage: Usage,
}

impl Reply {
    /// A whole reply with no probabilities, which took one request.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), usage: Usage::request(0, 0), ..Self::default() }
    }

    /// Where the text starts among the tokens' bytes, if they spell it. Some servers also list the
    /// tokens of thinking, of a code fence or of the end of the turn.
    pub(crate) fn spelling(&self) -> Option<usize> {
        let spelt: Vec<u8> = self.tokens.iter().flat_map(|token| &token.bytes).copied().collect();
        let last_start = spelt.len().checked_sub(self.text.len())?;
        let start = (0..=last_start).rfind(|&at| spelt[at..].starts_with(self.text.as_bytes()));
        start.filter(|_| !self.text.is_empty())
    }
}

/// Requests and tokens spent. Tokens are counted where the model reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Requests to a model.
    pub requests: u64,
    /// Tokens sent.
    pub prompt_tokens: u64,
    /// Tokens received.
    pub completion_tokens: u64,
}

impl Usage {
    /// The cost of one request.
    pub fn request(prompt_tokens: u64, completion_tokens: u64) -> Self {
        Self { requests: 1, prompt_tokens, completion_tokens }
    }
}

impl AddAssign for Usage {
    // Servers report the counts, so they can be anything.
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
    }
}

/// Where a confidence comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// Code wrote the value.
    #[default]
    Written,
    /// The probabilities of the reply's [`Token`]s.
    Probabilities,
    /// What the model said of itself, lowered by as much as two more samples disagreed.
    Agreement,
    /// What the model said of itself, taken at its word.
    Stated,
    /// There is none, so it is zero: a streamed text from a model without probabilities.
    Unrated,
}

/// What a [`Model`](super::Model) can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// Where the confidence of its answers can come from.
    pub confidence: Source,
    /// The size of the context. Old events are folded so as to take less than two thirds of it.
    pub context_tokens: usize,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { confidence: Source::Agreement, context_tokens: 4096 }
    }
}
