//! A value as a model may see it.
//!
//! Things and answers can sit anywhere inside a value, even behind a user's own `Serialize`, which
//! has no room for more than data. So they report to a capture on the side.

use std::cell::{Cell, RefCell};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Things inside things, which can only go this deep by going round in a circle.
const MAX_NESTING: usize = 32;

/// An argument, a field or a result, as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shown {
    /// Its public part. A thing stands in it as its description.
    pub value: Value,
    /// That of the least sure answer in it.
    #[serde(default = "certain", skip_serializing_if = "is_certain")]
    pub confidence: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) things: Vec<Portrait>,
}

/// The public story of a thing inside a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Portrait {
    pub(crate) label: String,
    /// Each line, with the highest bar under which it may be told.
    pub(crate) lines: Vec<(String, f64)>,
}

fn certain() -> f64 {
    1.0
}

fn is_certain(confidence: &f64) -> bool {
    *confidence == 1.0
}

impl Shown {
    pub(crate) fn guess(value: Value, confidence: f64) -> Self {
        Self { value, confidence, things: Vec::new() }
    }

    pub(crate) fn certain(value: Value) -> Self {
        Self::guess(value, 1.0)
    }
}

thread_local! {
    static CAPTURES: RefCell<Vec<Shown>> = const { RefCell::new(Vec::new()) };
    static IS_FOR_CODE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `show`, and gathers what the things and answers in its value report.
pub(crate) fn capture(show: impl FnOnce() -> Result<Value, String>) -> Result<Shown, String> {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            CAPTURES.with_borrow_mut(|captures| captures.truncate(self.0));
        }
    }

    let restore = CAPTURES.with_borrow_mut(|captures| {
        captures.push(Shown::certain(Value::Null));
        Restore(captures.len() - 1)
    });
    if restore.0 > MAX_NESTING {
        return Err(format!("things are nested more than {MAX_NESTING} deep"));
    }
    let value = show()?;
    let reports = CAPTURES.with_borrow_mut(Vec::pop).unwrap_or(Shown::certain(Value::Null));
    Ok(Shown { value, ..reports })
}

/// [`capture`] for a value that goes from code to code by way of JSON, and so must stay whole.
pub(crate) fn capture_whole(show: impl FnOnce() -> Result<Value, String>) -> Result<Shown, String> {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_FOR_CODE.set(self.0);
        }
    }

    let _restore = Restore(IS_FOR_CODE.replace(true));
    capture(show)
}

/// Whether a private field is being serialized for a model, and must be left out.
pub fn is_hidden<T: ?Sized>(_field: &T) -> bool {
    is_capturing() && !IS_FOR_CODE.get()
}

/// Whether what is being serialized is for a model, and not for storage.
pub(crate) fn is_capturing() -> bool {
    CAPTURES.with_borrow(|captures| !captures.is_empty())
}

pub(crate) fn note_confidence(confidence: f64) {
    CAPTURES.with_borrow_mut(|captures| {
        if let Some(shown) = captures.last_mut() {
            shown.confidence =
                shown.confidence.min(if confidence.is_nan() { 0.0 } else { confidence });
        }
    });
}

/// Reports a thing, and gives the label that stands for it in the value.
pub(crate) fn note_thing(mut portrait: Portrait) -> Value {
    CAPTURES.with_borrow_mut(|captures| {
        let Some(Shown { things, .. }) = captures.last_mut() else { return portrait.label.into() };
        if things.iter().any(|other| other.label == portrait.label) {
            portrait.label = format!("{} (number {})", portrait.label, things.len() + 1);
        }
        let label = portrait.label.as_str().into();
        things.push(portrait);
        label
    })
}
