//! What is asked of a thing, and what the answer has to be.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::Listener;
use crate::schema::{Kind, Shape};
use crate::story::{Call, Shown};
use crate::{Error, Result};

/// A read or a call whose name, arguments or schema are only known at run time.
///
/// It is what [`imagine!`](crate::imagine!) makes of an unwritten member.
///
/// ```
/// use thinair::{Answer, Query, Thing, json, model::Scripted};
///
/// let mut car = Thing::new("a car").with_model(Scripted::new().answer(4, 0.7));
/// let query = Query::read("doors").with_schema(&json!({"type": "integer", "maximum": 5}));
/// let doors: Answer = Thing::imagine(&mut car, query)?;
/// assert_eq!(doors, 4);
/// # Ok::<(), thinair::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a query does nothing until it is given to `Thing::imagine`"]
pub struct Query {
    pub(crate) name: Cow<'static, str>,
    /// `None` for a read.
    pub(super) arguments: Option<Vec<(Option<String>, Shown)>>,
    /// The arguments with their private parts, where a call site could get those.
    pub(crate) whole_arguments: Vec<Option<Value>>,
    pub(super) doc: String,
    pub(super) shape: Option<Shape>,
    pub(super) listener: Option<Listener>,
    /// What went wrong while it was built, to be reported when it is asked.
    pub(crate) fault: Option<String>,
}

impl Query {
    /// As `thing.name`.
    pub fn read(name: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: name.into(),
            arguments: None,
            whole_arguments: Vec::new(),
            doc: String::new(),
            shape: None,
            listener: None,
            fault: None,
        }
    }

    /// As `thing.name()`.
    pub fn call(name: impl Into<Cow<'static, str>>) -> Self {
        Self { arguments: Some(Vec::new()), ..Self::read(name) }
    }

    /// Says what the member means, as the doc comment of a declared method does.
    pub fn with_doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = doc.into();
        self
    }

    /// The JSON Schema that the answer must fit, in place of that of the answer's Rust type.
    pub fn with_schema(mut self, schema: &Value) -> Self {
        match Shape::compile(schema) {
            Ok(shape) => self.shape = Some(shape),
            Err(fault) => self.fault = Some(unusable_schema(&fault)),
        }
        self
    }

    /// Passes a text answer to `listener` piece by piece, as the model writes it.
    ///
    /// The pieces add up to the answer. A written or remembered one comes in one piece. A streamed
    /// call may run written methods first, and writes no imagined attribute. Under a confidence
    /// bar it is an error, since the text would be out before its confidence was known.
    pub fn with_stream(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.listener = Some(Listener::new(listener));
        self
    }

    /// `name` is empty for a positional argument.
    pub(crate) fn with_shown(mut self, name: &str, shown: Result<Shown, String>) -> Self {
        let name = Some(name).filter(|name| !name.is_empty()).map(String::from);
        match shown {
            Ok(shown) => self.arguments.get_or_insert_default().push((name, shown)),
            Err(fault) => {
                self.fault = Some(format!("has an argument that cannot be shown: {fault}"))
            }
        }
        self
    }

    pub(super) fn to_call(&self) -> Call {
        Call { arguments: self.arguments.clone().unwrap_or_default(), ..Call::new(&*self.name) }
    }

    /// Reads are questions, and so are calls that are named like one.
    pub(super) fn is_question(&self) -> bool {
        self.arguments.is_none() || is_yes_or_no(&self.name)
    }
}

pub(super) fn is_yes_or_no(name: &str) -> bool {
    ["is_", "can_", "has_", "should_", "does_", "will_"].iter().any(|start| name.starts_with(start))
}

pub(super) fn unusable_schema(fault: &str) -> String {
    format!("has a schema that cannot be used: {fault}")
}

/// The type of an answer, as the runtime knows it.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(super) shape: Shape,
    /// Whether the shape is only that of the Rust type, which `check` then knows better.
    is_derived: bool,
    /// What the Rust type's own `Deserialize` says of a value that fits the shape.
    pub(super) check: fn(&Value) -> Result<(), String>,
}

impl Wanted {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema + 'static>(name: &str) -> Result<Self> {
        let shape =
            Shape::of::<T>().map_err(|fault| Error::member(name, unusable_schema(&fault)))?;
        Ok(Self {
            shape,
            is_derived: true,
            check: |value| T::deserialize(value).map(drop).map_err(|error| error.to_string()),
        })
    }

    pub(super) fn shaped(shape: Shape) -> Self {
        Self { shape, is_derived: false, check: |_| Ok(()) }
    }

    pub(super) fn anything() -> Self {
        Self::shaped(Kind::Any { depth: 2, nullable: true }.into())
    }

    pub(super) fn narrowed(self, shape: Option<Shape>) -> Self {
        shape.map_or(self.clone(), |shape| Self { shape, is_derived: false, ..self })
    }

    /// The shape to ask a model for. Left to choose, it would say null for "I do not know".
    pub(super) fn asked_of(&self, name: &str) -> Shape {
        match *self.shape.kind {
            Kind::Any { .. } if is_yes_or_no(name) => Kind::Bool.into(),
            Kind::Any { depth, .. } => Kind::Any { depth, nullable: false }.into(),
            _ => self.shape.clone(),
        }
    }

    /// What a written method returned, as this type. Its own serde impls know best.
    pub(super) fn receive(&self, name: &str, value: Value) -> Result<Value> {
        if self.is_derived && (self.check)(&value).is_ok() {
            Ok(value)
        } else {
            self.convert(name, &value, true)
        }
    }

    /// A value that was settled without this type in mind, as this type.
    pub(super) fn convert(&self, name: &str, value: &Value, is_written: bool) -> Result<Value> {
        let shape = if is_written { self.shape.clone() } else { self.asked_of(name) };
        let fit = |value: &Value| {
            shape.conform_value(value).and_then(|value| (self.check)(&value).map(|()| value))
        };

        let as_text = || {
            (value.is_number() || value.is_boolean())
                .then(|| fit(&value.to_string().into()).ok())?
        };
        fit(value).or_else(|fault| as_text().ok_or(fault)).map_err(|fault| {
            let advice = if is_written { "" } else { ". `forget` reopens it" };
            Error::member(
                name,
                format!(
                    "is {}, which is not the type asked for: {fault}{advice}",
                    super::prompt::clipped(&value.to_string())
                ),
            )
        })
    }
}
