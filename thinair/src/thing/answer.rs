use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use serde::Serialize;
use serde_json::Value;

use super::Thing;
use crate::details::Details;
use crate::imagine::{Mind, Settings};
use crate::story::Story;

/// A value, and how likely it is to be right.
///
/// It derefs to the value, and prints, compares, iterates and does arithmetic as the value does.
/// It is also a thing: [`imagine!`](crate::imagine!) chains on it, and what comes of that is no
/// surer than it is.
#[derive(Clone)]
pub struct Answer<T = Value> {
    /// From 0 to 1. It is 1 only for what code wrote.
    pub confidence: f64,
    pub(crate) thing: Thing<T>,
    pub(crate) details: Option<Box<Details>>,
}

/// What an answer takes from the thing that gave it.
pub(crate) struct Origin {
    description: Arc<str>,
    settings: Arc<Settings>,
}

impl<T> Thing<T> {
    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        Origin {
            description: Arc::clone(&self.mind.story.description),
            settings: Arc::clone(&self.mind.settings),
        }
    }
}

impl Origin {
    #[inline]
    pub(crate) fn answer<T>(
        self,
        name: impl Into<Cow<'static, str>>,
        value: T,
        confidence: f64,
        details: Option<Details>,
    ) -> Answer<T> {
        let mind = Mind::new(Story::new(self.description, Some(name.into())), self.settings);
        Answer::new(Thing { value, mind }, confidence, details)
    }
}

impl<T> Answer<T> {
    #[inline]
    pub(super) fn new(thing: Thing<T>, confidence: f64, details: Option<Details>) -> Self {
        Self { confidence, thing, details: details.map(Box::new) }
    }

    /// The bare value.
    pub fn into_value(self) -> T {
        self.thing.value
    }

    /// The confidence of each field, the written calls that ran, and what was spent.
    pub fn details(this: &Self) -> &Details {
        static NONE: LazyLock<Details> = LazyLock::new(Details::default);
        this.details.as_deref().unwrap_or(&NONE)
    }
}

/// Gives the result of [`imagine!`](crate::imagine!) a type.
pub trait Returns<T>: Sized {
    /// Makes the answer a `U`. The type flows back into the question, as its schema.
    fn returns<U: Same<T>>(self) -> Self {
        self
    }
}

impl<T> Returns<T> for crate::Result<Answer<T>> {}

#[diagnostic::on_unimplemented(
    message = "this member is written to give `{T}`, not `{Self}`",
    label = "write `{T}`"
)]
pub trait Same<T> {}

impl<T> Same<T> for T {}

impl<T> Deref for Answer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.thing.value
    }
}

impl<T> DerefMut for Answer<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.thing.value
    }
}

/// Text is printed as it is, and anything else as JSON. Width and precision apply.
impl<T: Serialize> fmt::Display for Answer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Through text, since an `f32` that is widened gains digits.
        let json = serde_json::to_string(&**self)
            .unwrap_or_else(|error| Value::from(error.to_string()).to_string());
        if let Ok(whole) = json.parse::<i128>() {
            whole.fmt(f)
        } else if let Ok(number) = json.parse::<f64>() {
            number.fmt(f)
        } else {
            f.pad(&serde_json::from_str::<String>(&json).unwrap_or(json))
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Answer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer")
            .field("value", &**self)
            .field("confidence", &self.confidence)
            .finish()
    }
}
