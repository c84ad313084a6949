//! Language models: the [`Model`] trait and the ones that come with thinair.

mod control;
#[cfg(feature = "embedded")]
mod embedded;
mod error;
mod exchange;
mod http;
mod named;
mod replay;
mod scripted;
mod token;

use std::sync::Arc;

pub(crate) use control::restore_control_tokens;
#[cfg(feature = "embedded")]
pub use embedded::Embedded;
pub use error::{BoxError, ModelError};
pub use exchange::{Capabilities, Format, Listener, Message, Reply, Request, Role, Source, Usage};
pub use http::Http;
pub(crate) use named::{is_on, process_default, set_process_default};
pub use replay::{Record, Replay};
pub use scripted::Scripted;
pub use token::Token;

/// Something that continues a chat.
///
/// Only [`complete`](Model::complete) is required. Such a model is asked to state its confidence,
/// and is sampled twice more to see whether it agrees with itself. One that can do more, such as follow a schema or report token probabilities, also implements
/// [`respond`](Model::respond) and [`capabilities`](Model::capabilities).
///
/// ```
/// use thinair::model::{BoxError, Message, Model};
///
/// struct Parrot;
///
/// impl Model for Parrot {
///     fn complete(&self, _messages: &[Message]) -> Result<String, BoxError> {
///         Ok(r#"{"color": "green", "confidence": 0.4}"#.into())
///     }
/// }
///
/// let mut car = thinair::Thing::new("a car").with_model(Parrot);
/// assert_eq!(thinair::imagine!(car.color)?, "green");
/// # Ok::<(), thinair::Error>(())
/// ```
pub trait Model: Send + Sync + 'static {
    /// The text of the assistant's next message.
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError>;

    /// The reply to a request, in its format if the model can see to that.
    ///
    /// thinair checks every reply itself, so ignoring the format costs only corrections.
    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let messages = control::defuse_control_tokens(&request.messages);
        Ok(Reply::new(self.complete(&messages)?))
    }

    /// What the model can do. The answer may change as a model learns about its server.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Does any slow set-up that is still to be done. It is called before each request, and its
    /// time does not count against the caller's [`Limits`](crate::Limits).
    fn load(&self) -> Result<(), ModelError> {
        Ok(())
    }

    /// What the model is called, once it is loaded. A calibration is tied to this name.
    fn name(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }
}

impl<F, R> Model for F
where
    F: Fn(&[Message]) -> R + Send + Sync + 'static,
    R: Completion,
{
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        self(messages).into_text()
    }
}

/// What a closure that serves as a [`Model`] may return: text, or a `Result` of text.
pub trait Completion {
    #[doc(hidden)]
    fn into_text(self) -> Result<String, BoxError>;
}

impl Completion for String {
    fn into_text(self) -> Result<String, BoxError> {
        Ok(self)
    }
}

impl Completion for &'static str {
    fn into_text(self) -> Result<String, BoxError> {
        Ok(self.to_owned())
    }
}

impl<T: Completion, E: Into<BoxError>> Completion for Result<T, E> {
    fn into_text(self) -> Result<String, BoxError> {
        self.map_err(Into::into)?.into_text()
    }
}

/// A [`Model`], or text that names one.
///
/// | Text | Model |
/// |---|---|
/// | `http://…`, `https://…` | the OpenAI-compatible server there |
/// | `hf:OWNER/NAME`, `file://FOLDER`, `file://FILE.gguf` | that model, in process (feature `embedded`) |
/// | anything else | the model of that name at `THINAIR_BASE_URL` |
pub trait IntoModel {
    /// The model, ready to be shared between things.
    fn into_model(self) -> Arc<dyn Model>;
}

impl<M: Model> IntoModel for M {
    fn into_model(self) -> Arc<dyn Model> {
        Arc::new(self)
    }
}

impl IntoModel for Arc<dyn Model> {
    fn into_model(self) -> Arc<dyn Model> {
        self
    }
}

impl IntoModel for &str {
    fn into_model(self) -> Arc<dyn Model> {
        named::model(self)
    }
}

impl IntoModel for String {
    fn into_model(self) -> Arc<dyn Model> {
        named::model(&self)
    }
}
