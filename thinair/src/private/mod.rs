//! What the macros' expansions call. None of it is public API.

#![allow(missing_docs, missing_debug_implementations)]

pub mod probes;
mod site;

use std::sync::{Arc, OnceLock};

pub use schemars;
use schemars::JsonSchema;
pub use serde;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::probes::Probe;
pub use self::site::*;
pub use crate::members::{
    Caller, Constant, Field, Impl, Invocation, Marks, Outcome, Parameter, Receiver, Signature,
    Struct,
};
use crate::model::{IntoModel, Model};
pub use crate::story::is_hidden;
use crate::story::{Shown, note_confidence, note_thing};
pub use crate::thing::{End, Invoke, Reach, Returnable, Showing, Visit, Written};
use crate::{Members, Thing};

/// A method that is in the table of a closed type.
pub trait Listed<const NAME: u64> {}

/// The place of a parameter, against which a named argument is checked.
#[derive(Default)]
pub struct Position<const INDEX: usize>;

/// A type that a plan can pass to a written method.
#[diagnostic::on_unimplemented(
    message = "a plan cannot make a `{Self}` to pass to this method",
    label = "no schema",
    note = "mark the type `#[thing(schema)]`, or keep the method from plans with `#[thing(skip)]`"
)]
pub trait Argument<'de>: Sized {
    fn schema() -> Value;

    fn read(value: &'de Value) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<'de, T: Deserialize<'de> + JsonSchema> Argument<'de> for T {
    fn schema() -> Value {
        crate::schema::json_schema::<Self>()
    }

    fn read(value: &'de Value) -> Result<Self, String> {
        Self::deserialize(value).map_err(|error| error.to_string())
    }
}

/// The model of a type, made once.
#[derive(Default)]
pub struct TypeModel(OnceLock<Arc<dyn Model>>);

impl TypeModel {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get<M: IntoModel>(&self, make: fn() -> M) -> Arc<dyn Model> {
        Arc::clone(self.0.get_or_init(|| make().into_model()))
    }
}

pub fn no_such_method<'a, T>(
    _: &'a mut Thing<T>,
    name: &str,
    _: Value,
    _: Caller,
) -> Invocation<'a> {
    Invocation::Done(Err(format!("there is no written method `{name}`").into()))
}

pub fn outcome(shown: Result<Shown, String>) -> Outcome {
    shown.map_err(|fault| format!("it ran, but its result cannot be shown: {fault}").into())
}

pub fn plain(shown: Result<Shown, String>) -> Showing {
    shown.map(|shown| shown.value)
}

/// Moves a part's things and confidence to the value that it is part of.
fn merge(part: Result<Shown, String>) -> Showing {
    let Shown { value, confidence, things } = part?;
    note_confidence(confidence);
    things.into_iter().for_each(|thing| drop(note_thing(thing)));
    Ok(value)
}

pub fn show_fields(value: &impl Members) -> Showing {
    let mut fields = Map::new();
    let visited = value.__fields(&mut |name, shown| {
        fields.insert(
            name.to_owned(),
            merge(shown).map_err(|fault| crate::Error::member(name, fault))?,
        );
        Ok(())
    });
    visited.map(|()| fields.into()).map_err(|error| error.to_string())
}

pub fn show_variant<const N: usize>(
    name: &str,
    fields: [(&str, Result<Shown, String>); N],
) -> Showing {
    let mut fields = fields
        .into_iter()
        .map(|(name, shown)| Ok((name.to_owned(), merge(shown)?)))
        .collect::<Result<Map<_, _>, String>>()?;
    Ok(match N {
        0 => name.into(),
        1 if fields.contains_key("0") => serde_json::json!({name: fields["0"].take()}),
        _ => serde_json::json!({name: fields}),
    })
}

/// Runs a type's own check on what has just been deserialized.
pub fn checked<T, E: serde::de::Error, F: std::fmt::Display>(
    value: T,
    check: fn(&T) -> Result<(), F>,
) -> Result<T, E> {
    check(&value).map(|()| value).map_err(E::custom)
}
