use std::fmt;

/// Any error, as a provider or a written method returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Model`](super::Model) gave no reply.
#[derive(Debug)]
#[non_exhaustive]
pub enum ModelError {
    /// No connection could be made to the server.
    Unreachable {
        /// The server's base URL.
        url: String,
        /// What the connection attempt said.
        cause: String,
    },
    /// The server answered with an error, or with something that is not a chat completion.
    Server {
        /// The HTTP status.
        status: u16,
        /// The server's own message.
        message: String,
    },
    /// The connection broke or timed out, or the reply was larger than the limit.
    Transport(String),
    /// The prompt does not fit the model's context.
    TooLong(String),
    /// The model declined to answer.
    Refused(String),
    /// The model cannot be used as it is configured, or could not be fetched or loaded.
    Setup(String),
    /// A provider's own error.
    Provider(BoxError),
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable { url, cause } => write!(
                f,
                "cannot reach a model server at {url} ({cause}). Set THINAIR_BASE_URL to the URL \
                 of an OpenAI-compatible server, or run a model in process: turn on thinair's \
                 `embedded` feature and call `Thing::defaults(Embedded::default())`"
            ),
            Self::Server { status, message } => {
                write!(f, "the server answered {status}: {message}")
            }
            Self::Transport(cause) => write!(f, "the request to the server failed: {cause}"),
            Self::TooLong(cause) => {
                write!(f, "the prompt does not fit the model's context: {cause}")
            }
            Self::Refused(reason) => write!(f, "the model refused: {reason}"),
            Self::Setup(cause) => f.write_str(cause),
            Self::Provider(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ModelError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Provider(error) => error.source(),
            _ => None,
        }
    }
}

impl From<BoxError> for ModelError {
    fn from(error: BoxError) -> Self {
        error.downcast().map_or_else(Self::Provider, |own| *own)
    }
}
