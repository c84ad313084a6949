//! Methods that are only known at run time, and one view of those and a type's own.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{Marks, Outcome, Receiver, Signature};
use crate::model::BoxError;
use crate::schema::{Field, Kind, Record, Shape};
use crate::story::Shown;

type Body = dyn Fn(Value) -> Result<Value, BoxError> + Send + Sync;

/// A written method for [`Thing::with_method`](crate::Thing::with_method), for programs that learn
/// their methods late. Plans treat it as they do a `pub fn` in a `#[thing]` impl.
///
/// ```
/// use thinair::{Method, Thing, json};
///
/// let parameters = json!({"properties": {"city": {"type": "string"}}, "required": ["city"]});
/// let forecast = Method::new("forecast", parameters, |arguments| {
///     Ok(json!({"city": arguments["city"], "sky": "clear"}))
/// });
/// let assistant = Thing::new("an assistant").with_method(forecast.with_doc("The weather.").read_only());
/// ```
#[derive(Clone)]
pub struct Method {
    name: Arc<str>,
    doc: Arc<str>,
    parameters: Result<Shape, String>,
    marks: Marks,
    body: Arc<Body>,
}

impl Method {
    /// `parameters` is the JSON Schema of an object. `body` is given an object that fits it.
    pub fn new(
        name: &str,
        parameters: Value,
        body: impl Fn(Value) -> Result<Value, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let parameters = Shape::compile(&parameters).and_then(|shape| match &*shape.kind {
            Kind::Any { .. } => Ok(Shape::record([])),
            Kind::Record(_)
                if parameters.get("properties").is_none() && shape.fields().is_empty() =>
            {
                Ok(Shape::record([]))
            }
            Kind::Record(_) | Kind::Recursive(_) => Ok(shape),
            _ => Err("its parameters must be the schema of an object".to_owned()),
        });
        Self {
            name: name.into(),
            doc: "".into(),
            parameters,
            marks: Marks::default(),
            body: Arc::new(body),
        }
    }

    /// Tells the model what the method is for.
    #[must_use]
    pub fn with_doc(mut self, doc: &str) -> Self {
        self.doc = doc.into();
        self
    }

    /// As `#[thing(read_only)]`: it changes nothing, so questions may use it and plans may repeat it.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.marks.read_only = true;
        self
    }

    /// As `#[thing(repeatable)]`: a plan may call it again with the same arguments.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.marks.repeatable = true;
        self
    }

    /// As `#[thing(confirm)]`: a plan runs it only when the thing's hook agrees.
    #[must_use]
    pub fn confirm(mut self) -> Self {
        self.marks.confirm = true;
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn run(&self, arguments: Value) -> Outcome {
        (self.body)(arguments).map(Shown::certain)
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Method").field(&self.name).finish()
    }
}

#[derive(Clone)]
pub(crate) enum Callable {
    Own(&'static Signature),
    Added(Method),
}

impl Callable {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Own(method) => method.name,
            Self::Added(method) => &method.name,
        }
    }

    pub(crate) fn doc(&self) -> &str {
        match self {
            Self::Own(method) => method.doc,
            Self::Added(method) => &method.doc,
        }
    }

    pub(crate) fn marks(&self) -> Marks {
        match self {
            Self::Own(method) => method.marks,
            Self::Added(method) => method.marks,
        }
    }

    pub(crate) fn receiver(&self) -> Receiver {
        match self {
            Self::Own(method) => method.receiver,
            Self::Added(method) if method.marks.read_only => Receiver::Shared,
            Self::Added(_) => Receiver::Exclusive,
        }
    }

    pub(crate) fn is_async(&self) -> bool {
        matches!(self, Self::Own(method) if method.is_async)
    }

    pub(crate) fn is_declared(&self) -> bool {
        matches!(self, Self::Own(method) if method.declared.is_some())
    }

    /// The shape of the result, if the method has no body.
    pub(crate) fn declared_result(&self) -> Option<Result<Shape, String>> {
        let Self::Own(method) = self else { return None };
        Some(Shape::compile(&method.declared?()))
    }

    /// The shape of an object with the arguments.
    pub(crate) fn parameters(&self) -> Result<Shape, String> {
        let method = match self {
            Self::Own(method) => method,
            Self::Added(method) => return method.parameters.clone(),
        };
        let fields = method.parameters.iter().map(|parameter| {
            let shape = Shape::compile(&(parameter.schema)())?;
            Ok(Field {
                name: parameter.name.to_owned(),
                required: (parameter.check)(&Value::Null).is_err() || shape.is_any(),
                quoted: false,
                shape,
            })
        });
        Ok(Kind::Record(Record {
            fields: fields.collect::<Result<_, String>>()?,
            ..Record::default()
        })
        .into())
    }

    /// What the parameters' own `Deserialize` says of arguments that fit the shape.
    pub(crate) fn check(&self, arguments: &Value) -> Result<(), String> {
        let Self::Own(method) = self else { return Ok(()) };
        method.parameters.iter().try_for_each(|parameter| {
            (parameter.check)(&arguments[parameter.name])
                .map_err(|reason| format!("\"{}\" is not valid: {reason}", parameter.name))
        })
    }
}
