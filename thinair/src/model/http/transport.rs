//! One JSON request, with its retries.

use std::io::{BufReader, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::response::Parts;
use ureq::http::{self, HeaderMap};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Error};

use super::endpoint::Endpoint;
use super::{events, response};
use crate::model::{Listener, ModelError, is_on};

/// Room for 4,000 tokens with twenty alternatives each.
const MAX_BODY_BYTES: u64 = 16 << 20;
/// A server that asks for a longer wait than this will not be back in time to be of use.
const MAX_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Transport {
    pub(super) endpoint: Endpoint,
    pub(super) key: Option<String>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    connection: Arc<Connection>,
}

#[derive(Default)]
struct Connection {
    agent: OnceLock<Agent>,
    has_answered: AtomicBool,
    has_no_version: AtomicBool,
}

/// Reads the body of a success.
type Parse<T> = fn(&Value) -> Result<T, ModelError>;

pub(super) struct Call<'a, T> {
    pub(super) path: &'a str,
    /// With none, it is a GET.
    pub(super) body: Option<&'a str>,
    pub(super) deadline: Option<Instant>,
    pub(super) listener: Option<&'a Listener>,
    pub(super) parse: Parse<T>,
}

struct Failure {
    error: ModelError,
    retry: Retry,
}

enum Retry {
    Never,
    Soon,
    After(Duration),
}

/// What every connection of thinair's has in common: the system's roots, and readable errors.
pub(in crate::model) fn agent_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("thinair/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(10)))
}

impl Transport {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            key: None,
            headers: Vec::new(),
            timeout: Duration::from_secs(300),
            retries: 8,
            connection: Arc::default(),
        }
    }

    pub(super) fn send<T>(&self, call: &Call<T>) -> Result<T, ModelError> {
        if is_on("THINAIR_OFFLINE") {
            return Err(ModelError::Setup(format!(
                "THINAIR_OFFLINE forbids the request to {}",
                self.endpoint
            )));
        }
        let time_left = || call.deadline.map_or(Duration::MAX, |at| at - Instant::now());
        let mut retries = 0;
        loop {
            let timeout = self.timeout.min(time_left());
            let attempt = |to: &Endpoint| self.attempt(&to.url(call.path), call, timeout);
            let Failure { error, retry } = match self.locate(attempt) {
                Ok(parsed) => return Ok(parsed),
                Err(failure) => failure,
            };
            let wait = match retry {
                Retry::Never => Duration::MAX,
                Retry::Soon => backoff(retries),
                Retry::After(wait) => wait,
            };
            if retries == self.retries || wait > MAX_WAIT.min(time_left()) {
                return Err(error);
            }
            std::thread::sleep(wait);
            retries += 1;
        }
    }

    /// Tries the URL with `/v1` and, until one of them has answered, without.
    fn locate<T>(&self, attempt: impl Fn(&Endpoint) -> Result<T, Failure>) -> Result<T, Failure> {
        let Connection { has_answered, has_no_version, .. } = &*self.connection;
        let is_missing =
            |failure: &Failure| matches!(failure.error, ModelError::Server { status: 404, .. });
        let was_located = has_answered.load(Ordering::Acquire);
        let result = match self.endpoint.without_version() {
            Some(bare) if has_no_version.load(Ordering::Relaxed) => attempt(&bare),
            Some(bare) if !was_located => attempt(&self.endpoint).or_else(|first| {
                if !is_missing(&first) {
                    return Err(first);
                }
                let second = attempt(&bare);
                if second.as_ref().is_err_and(is_missing) {
                    return Err(first);
                }
                has_no_version.store(second.is_ok(), Ordering::Relaxed);
                second
            }),
            _ => attempt(&self.endpoint),
        };
        result.inspect(|_| has_answered.store(true, Ordering::Release))
    }

    fn attempt<T>(&self, url: &str, call: &Call<T>, timeout: Duration) -> Result<T, Failure> {
        let response =
            self.open(url, call.body, timeout).map_err(|error| self.not_connected(error))?;
        let (head, body) = response.into_parts();
        let is_stream = body.mime_type() == Some("text/event-stream");
        let mut body = body.into_with_config().limit(MAX_BODY_BYTES).reader();
        let mut bytes = Vec::new();
        let json = match call.listener.filter(|_| is_stream) {
            Some(listener) => events::assemble(BufReader::new(body), listener).map(Ok),
            None => body.read_to_end(&mut bytes).map(|_| serde_json::from_slice(&bytes)),
        };
        let json = json.map_err(|error| self.broken(&error.into()));
        let parsed = json.and_then(|json| self.interpret(&head, json, &bytes, call.parse));
        parsed.map_err(|failure| {
            if call.listener.is_some_and(Listener::has_heard) {
                Failure { retry: Retry::Never, ..failure }
            } else {
                failure
            }
        })
    }

    fn interpret<T>(
        &self,
        head: &Parts,
        json: serde_json::Result<Value>,
        bytes: &[u8],
        parse: Parse<T>,
    ) -> Result<T, Failure> {
        let status = head.status.as_u16();
        let (status, message) =
            match (&json, json.as_ref().ok().and_then(response::error_in), status) {
                (Ok(json), None, 200..300) => {
                    return parse(json).map_err(|error| Failure { error, retry: Retry::Never });
                }
                (Err(cut), _, 200..300) if cut.is_eof() => {
                    return Err(self.broken(&Error::Io(ErrorKind::UnexpectedEof.into())));
                }
                (_, Some((code, message)), 200..300) => (code.unwrap_or(status), message),
                (.., 300..400) => {
                    (status, "a redirect, which thinair does not follow: use the final URL".into())
                }
                (_, Some((_, message)), _) => (status, message),
                _ => (status, String::from_utf8_lossy(bytes).into_owned()),
            };
        let is_passing = matches!(status, 408 | 409 | 429 | 500 | 502..=504 | 520..=529);
        let error = response::classify(status, self.redact(&message));
        let retry = match &error {
            ModelError::Server { message, .. }
                if is_passing && !response::is_spent_quota(message) =>
            {
                retry_after(&head.headers).map_or(Retry::Soon, Retry::After)
            }
            _ => Retry::Never,
        };
        Err(Failure { error, retry })
    }

    fn open(
        &self,
        url: &str,
        body: Option<&str>,
        timeout: Duration,
    ) -> Result<http::Response<ureq::Body>, Error> {
        let agent = self.connection.agent.get_or_init(|| {
            // ureq would forward custom headers across a redirect, and send loopback to a proxy.
            let config = agent_config()
                .max_redirects(0)
                .max_idle_connections(256)
                .max_idle_connections_per_host(256);
            let config = if self.endpoint.is_loopback() { config.proxy(None) } else { config };
            config.build().into()
        });
        let mut request = http::Request::builder().uri(url);
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        fn timed<B: ureq::AsSendBody>(
            agent: &Agent,
            request: http::Request<B>,
            timeout: Duration,
        ) -> Result<http::Response<ureq::Body>, Error> {
            agent.run(agent.configure_request(request).timeout_global(Some(timeout)).build())
        }
        match body {
            Some(body) => {
                let post = request.method("POST").header("content-type", "application/json");
                timed(agent, post.body(body)?, timeout)
            }
            None => timed(agent, request.body(())?, timeout),
        }
    }

    fn not_connected(&self, error: Error) -> Failure {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

        let cause = self.redact(&error.to_string());
        let url = self.endpoint.to_string();
        match &error {
            Error::Http(_) | Error::BadUri(_) => Failure {
                error: ModelError::Setup(format!(
                    "the URL `{url}`, the key or a header is not valid: {cause}"
                )),
                retry: Retry::Never,
            },
            Error::Io(io)
                if matches!(
                    io.kind(),
                    BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                ) =>
            {
                self.broken(&error)
            }
            Error::Timeout(ureq::Timeout::Global) | Error::Protocol(_) => self.broken(&error),
            // A server that has answered before may be restarting. One that never has is not there.
            _ => Failure {
                error: ModelError::Unreachable { url, cause },
                retry: if self.connection.has_answered.load(Ordering::Relaxed) {
                    Retry::Soon
                } else {
                    Retry::Never
                },
            },
        }
    }

    fn broken(&self, error: &Error) -> Failure {
        let (cause, retry) = match error {
            Error::Timeout(_) => ("it timed out".to_owned(), Retry::Never),
            Error::BodyExceedsLimit(_) => (
                format!("the reply is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20),
                Retry::Never,
            ),
            other => {
                (format!("the connection broke ({})", self.redact(&other.to_string())), Retry::Soon)
            }
        };
        Failure { error: ModelError::Transport(cause), retry }
    }

    /// Servers quote the key that they reject, and proxies answer with whole pages.
    fn redact(&self, message: &str) -> String {
        let headers = self.headers.iter().flat_map(|(_, value)| value.rsplit(' ').next());
        let others = headers.chain(self.endpoint.secrets()).filter(|secret| secret.len() >= 8);
        let secrets = self.key.as_deref().filter(|key| key.len() >= 3).into_iter().chain(others);
        let message =
            secrets.fold(message.to_owned(), |text, secret| text.replace(secret, "[secret]"));
        let words: Vec<_> = message.split_whitespace().take(150).collect();
        words.join(" ").chars().take(1000).collect()
    }
}

/// Doubles from 50 ms, with jitter so that many callers do not come back together.
fn backoff(retries: u32) -> Duration {
    Duration::from_millis(50 << retries.min(8)).mul_f64(0.5 + fastrand::f64() / 2.0)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, scale: f64| {
        Duration::try_from_secs_f64(text.parse::<f64>().ok()? * scale).ok()
    };
    header("retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header("retry-after")?;
        seconds(text, 1.0).or_else(|| {
            httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()
        })
    })
}
