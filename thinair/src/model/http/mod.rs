//! Any server that speaks OpenAI's chat completions.

mod dialect;
mod endpoint;
mod events;
mod response;
mod transport;
mod window;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value};

use self::dialect::Dialect;
use self::endpoint::Endpoint;
use self::response::Completion;
#[cfg(feature = "embedded")]
pub(super) use self::transport::agent_config;
use self::transport::{Call, Transport};
use self::window::Window;
use super::control::defuse_control_tokens;
use super::named::{is_embedded, is_url, setting};
use super::{BoxError, Capabilities, Message, Model, ModelError, Reply, Request, Source, Usage};

const DEFAULT_URL: &str = "http://127.0.0.1:8000/v1";

/// A model behind an OpenAI-compatible endpoint.
///
/// It finds out what the server supports from its first replies, and clones share what was learnt.
///
/// ```
/// use thinair::{Thing, model::Http};
///
/// let ollama = Http::new("localhost:11434").with_model("qwen3:8b");
/// let car = Thing::new("a car").with_model(ollama);
/// ```
#[derive(Clone)]
pub struct Http {
    transport: Transport,
    model: Option<String>,
    fields: Map<String, Value>,
    context_tokens: usize,
    learnt: Arc<Learnt>,
}

#[derive(Default)]
struct Learnt {
    model: OnceLock<String>,
    dialect: Mutex<Dialect>,
    window: Window,
}

impl Http {
    /// The server at this base URL, with or without its `/v1`.
    pub fn new(base_url: &str) -> Self {
        Self {
            transport: Transport::new(Endpoint::parse(base_url)),
            model: None,
            fields: Map::new(),
            context_tokens: Capabilities::default().context_tokens,
            learnt: Arc::default(),
        }
    }

    /// The server that `THINAIR_BASE_URL`, `THINAIR_API_KEY` and `THINAIR_MODEL` describe.
    /// With no URL, that is `http://127.0.0.1:8000/v1`.
    pub fn from_env() -> Self {
        let mut http = Self::new(setting("THINAIR_BASE_URL").as_deref().unwrap_or(DEFAULT_URL));
        http.transport.key = setting("THINAIR_API_KEY");
        http.model = setting("THINAIR_MODEL").filter(|name| !is_embedded(name) && !is_url(name));
        http
    }

    /// Names the model. Without a name, the server must list exactly one.
    #[must_use]
    pub fn with_model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self.learnt = Arc::default();
        self
    }

    /// Sends this key as a bearer token, to this server only.
    #[must_use]
    pub fn with_api_key(mut self, key: impl Into<String>) -> Self {
        self.transport.key = Some(key.into().trim().to_owned());
        self
    }

    /// Adds a header to every request. Its value is kept as secret as a key.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.transport.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a field to every request body, or replaces one of thinair's. `null` removes it.
    #[must_use]
    pub fn with_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// How long one attempt may take, up to the reply's last byte. Five minutes by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.transport.timeout = timeout;
        self
    }

    /// How often a request that failed for a passing reason is sent again. Eight by default.
    #[must_use]
    pub fn with_retries(mut self, retries: u32) -> Self {
        self.transport.retries = retries;
        self
    }

    /// The size of the model's context, 4,096 by default. With more, old events are folded later.
    #[must_use]
    pub fn with_context_tokens(mut self, tokens: usize) -> Self {
        self.context_tokens = tokens;
        self
    }

    pub(super) fn has_url_of(&self, other: &Self) -> bool {
        self.transport.endpoint == other.transport.endpoint
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.learnt.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn model_name(&self) -> Result<&str, ModelError> {
        if let Some(name) = self.model.as_ref().or(self.learnt.model.get()) {
            return Ok(name);
        }
        let call = Call {
            path: "models",
            body: None,
            deadline: None,
            listener: None,
            parse: response::model_names,
        };
        match &self.transport.send(&call)?[..] {
            [only] => Ok(self.learnt.model.get_or_init(|| only.clone())),
            names => Err(ModelError::Setup(format!(
                "the server at {} lists {} models {:?}: name one in THINAIR_MODEL or with \
                 `Http::with_model`",
                self.transport.endpoint,
                names.len(),
                &names[..names.len().min(10)],
            ))),
        }
    }

    fn post(&self, request: &Request, dialect: &Dialect) -> Result<Completion, ModelError> {
        let messages = defuse_control_tokens(&request.messages);
        let mut body = dialect.body(self.model_name()?, &messages, request);
        body.extend(self.fields.clone());
        body.retain(|_, value| !value.is_null());
        let body = Value::Object(body).to_string();
        let (deadline, listener) = (request.deadline, request.listener.as_ref());
        self.transport.send(&Call {
            path: "chat/completions",
            body: Some(&body),
            deadline,
            listener,
            parse: Completion::parse,
        })
    }

    /// The context that Ollama has loaded the model with, which only its own API tells.
    fn loaded_context(&self) -> Option<u64> {
        let name = self.model_name().ok()?;
        let call = Call {
            path: "../api/ps",
            body: None,
            deadline: None,
            listener: None,
            parse: |body| Ok(body.clone()),
        };
        let loaded = self.transport.send(&call).ok()?;
        let is_ours =
            |model: &&Value| model["name"] == name || model["name"] == format!("{name}:latest");
        loaded["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()
    }

    /// Sends the request, asking for less each time that the server objects to a part of it.
    fn negotiate(&self, request: &Request) -> Result<(Completion, Dialect), ModelError> {
        let mut dialect = *self.dialect();
        let mut wasted = Usage::default();
        loop {
            match self.post(request, &dialect) {
                Ok(completion)
                    if (completion.ran_out_thinking() && dialect.allow_thinking())
                        || dialect.allow_longer_numbers(request, &completion.reply) =>
                {
                    wasted += completion.reply.usage;
                }
                Ok(mut completion) => {
                    completion.reply.usage += wasted;
                    self.dialect().learn(&dialect, request, &completion.reply);
                    return Ok((completion, dialect));
                }
                Err(error) if dialect.give_way(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Model for Http {
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        Ok(self.respond(&Request::new(messages))?.text)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let (mut completion, dialect) = self.negotiate(request)?;
        if completion.cuts_silently {
            self.learnt.window.size.get_or_init(|| self.loaded_context());
        }
        let probe = |probe: &Request| Ok(self.post(probe, &dialect)?.reply.usage);
        let probing = self.learnt.window.check(request, &completion, probe)?;
        completion.reply.usage += probing;
        Ok(completion.reply)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            confidence: if self.dialect().gives_probabilities() {
                Source::Probabilities
            } else {
                Source::Agreement
            },
            context_tokens: self.context_tokens,
        }
    }

    fn load(&self) -> Result<(), ModelError> {
        self.model_name().map(drop)
    }

    fn name(&self) -> String {
        self.model.as_ref().or(self.learnt.model.get()).cloned().unwrap_or_default()
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http")
            .field("url", &format_args!("{}", self.transport.endpoint))
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
