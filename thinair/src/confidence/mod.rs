//! How likely an answer is to be right, as a whole and field by field.

mod agreement;
mod calibration;
mod tokens;
mod verdicts;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::agreement::agreement;
pub use self::calibration::{Calibration, CalibrationError};
pub(crate) use self::tokens::from_tokens;
pub(crate) use self::verdicts::{Verdict, from_verdicts};
use crate::model::Source;

/// The highest confidence of anything that a model produced. It still prints below 1.00.
pub(crate) const MOST_CONFIDENT: f64 = 0.99;

/// What a confidence was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rating {
    pub(crate) source: Source,
    pub(crate) fields: Arc<[Field]>,
}

/// One part of an answer, with a confidence of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Field {
    /// Where it is in the answer, as a JSON pointer: `/items/0/price`. Empty for a plain value.
    /// The path of a list itself stands for the choice of its length.
    pub path: String,
    /// How likely it is to be right.
    pub confidence: f64,
    /// For a bool or an enum, the other values with their probabilities, likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runners_up: Vec<(Value, f64)>,
    /// For a `#[thing(quoted)]` field, where its value was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

/// The place in a thing's documents that a value came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Evidence {
    /// Which document, counting from zero in the order that they were added.
    pub document: usize,
    /// The bytes of that document.
    pub span: Range<usize>,
    /// What those bytes say.
    pub text: String,
}

impl Field {
    pub(crate) fn new(path: &str, confidence: f64) -> Self {
        Self { path: path.to_owned(), confidence, runners_up: Vec::new(), evidence: None }
    }

    /// The probability of the value among its runners-up.
    pub(crate) fn share(&self) -> f64 {
        1.0 - self.runners_up.iter().map(|(_, p)| p).sum::<f64>()
    }
}

impl Rating {
    /// The rating of the part of a reply at `path`, with paths that start from there.
    pub(crate) fn within(&self, path: &str) -> Self {
        let inside = self.fields.iter().filter_map(|field| {
            let rest = field
                .path
                .strip_prefix(path)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(Field { path: rest.to_owned(), ..field.clone() })
        });
        Self { source: self.source, fields: inside.collect() }
    }

    /// The chance that every field is right.
    pub(crate) fn whole(&self) -> f64 {
        self.source.combine(self.fields.iter().map(|field| field.confidence))
    }

    pub(crate) fn map(&self, adjust: impl Fn(f64) -> f64) -> Self {
        let adjusted =
            |field: &Field| Field { confidence: adjust(field.confidence), ..field.clone() };
        Self { source: self.source, fields: self.fields.iter().map(adjusted).collect() }
    }
}

impl Source {
    /// The chance that all of these are right.
    pub(crate) fn combine(self, each: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::Probabilities => each.product(),
            // One stated number covers all the fields, so it must count once.
            _ => each.fold(1.0, f64::min),
        }
    }
}

/// Whether text is a sentence, which has many right wordings, and not a name, which has one.
fn is_prose(text: &str) -> bool {
    let ideographs = text.chars().filter(|&c| c >= '\u{2e80}').count();
    let is_plain = |word: &&str| word.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase());
    let (words, plain) =
        (text.split_whitespace().count(), text.split_whitespace().filter(is_plain).count());
    (words >= 4 && 2 * plain > words) || ideographs >= 16
}
