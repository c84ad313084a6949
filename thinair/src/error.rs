use std::fmt;

use serde_json::Value;

use crate::details::Details;
use crate::model::{BoxError, ModelError};
use crate::story::Json;

/// A result whose error is thinair's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. The thing stays usable after any of these.
///
/// An error can come after written methods have run: see [`Error::details`] before trying again.
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Error {
    /// The answer to `name`, or a step towards it, was less sure than `bar`. `value` is what was
    /// rejected. Asking again gives the same error until the thing changes.
    #[non_exhaustive]
    LowConfidence {
        name: String,
        value: Box<Value>,
        confidence: f64,
        bar: f64,
        details: Box<Details>,
    },
    /// The call `name`, with all that it nested, went past one of its [`Limits`](crate::Limits).
    #[non_exhaustive]
    ContinuationLimit { name: String, limit: &'static str, details: Box<Details> },
    /// The written method `name` returned an error.
    #[non_exhaustive]
    Written { name: String, source: BoxError, details: Box<Details> },
    /// The model gave no reply.
    #[non_exhaustive]
    Model { source: ModelError, details: Box<Details> },
    /// The model's replies about `name` were all sent back. `reply` is the last, and `reason` its fault.
    #[non_exhaustive]
    InvalidReply { name: String, reply: String, reason: String, details: Box<Details> },
    /// The member `name` cannot be used in this way: it is private, misspelt or of another type,
    /// or its arguments do not fit.
    #[non_exhaustive]
    Member { name: String, reason: String, details: Box<Details> },
    /// A thing could not be frozen or thawed.
    #[non_exhaustive]
    Frozen { reason: String, details: Box<Details> },
}

macro_rules! details_of {
    ($error:expr) => {{
        let (Error::LowConfidence { details, .. }
        | Error::ContinuationLimit { details, .. }
        | Error::Written { details, .. }
        | Error::Model { details, .. }
        | Error::InvalidReply { details, .. }
        | Error::Member { details, .. }
        | Error::Frozen { details, .. }) = $error;
        details
    }};
}

impl Error {
    /// The written calls that ran before the error, and what was spent.
    pub fn details(&self) -> &Details {
        details_of!(self)
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::LowConfidence { .. } => "LowConfidence",
            Self::ContinuationLimit { .. } => "ContinuationLimit",
            Self::Written { .. } => "Written",
            Self::Model { .. } => "Model",
            Self::InvalidReply { .. } => "InvalidReply",
            Self::Member { .. } => "Member",
            Self::Frozen { .. } => "Frozen",
        }
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details {
        details_of!(self)
    }

    pub(crate) fn with_details(mut self, own: Details) -> Self {
        *self.details_mut() = own;
        self
    }

    pub(crate) fn member(name: &str, reason: impl Into<String>) -> Self {
        Self::Member { name: name.to_owned(), reason: reason.into(), details: Box::default() }
    }

    pub(crate) fn frozen(reason: impl fmt::Display) -> Self {
        Self::Frozen { reason: reason.to_string(), details: Box::default() }
    }

    /// One of ours that passed through a written method stays as it is, so that callers can match it.
    pub(crate) fn written(name: &str, source: BoxError) -> Self {
        source.downcast().map_or_else(
            |source| Self::Written { name: name.to_owned(), source, details: Box::default() },
            |own| *own,
        )
    }
}

impl From<ModelError> for Error {
    fn from(source: ModelError) -> Self {
        Self::Model { source, details: Box::default() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LowConfidence { name, value, confidence, bar, .. } => {
                write!(
                    f,
                    "`{name}` is not sure enough: {} has p = {confidence:.3}, and the bar is {bar}",
                    Json(&**value)
                )
            }
            Self::ContinuationLimit { name, limit, .. } => {
                write!(f, "`{name}` went past its limit on {limit}")
            }
            Self::Written { name, source, .. } => write!(f, "`{name}` failed: {source}"),
            Self::Model { source, .. } => source.fmt(f),
            Self::InvalidReply { name, reason, .. } => {
                write!(f, "the model gave no valid reply for `{name}`: {reason}")
            }
            Self::Member { name, reason, .. } => write!(f, "`{name}` {reason}"),
            Self::Frozen { reason, .. } => f.write_str(reason),
        }?;
        let mut calls = self.details().calls.iter().enumerate();
        calls.try_for_each(|(index, run)| {
            write!(f, "{} {run}", if index == 0 { "; before that," } else { "," })
        })
    }
}

/// The message, since this is what a person reads when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Written { source, .. } => Some(&**source),
            Self::Model { source, .. } => source.source(),
            _ => None,
        }
    }
}
