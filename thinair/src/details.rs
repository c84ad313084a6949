use serde::{Deserialize, Serialize};

use crate::confidence::{Field, Rating};
use crate::model::{Source, Usage};
use crate::story::Run;

/// What went into an answer or an error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Details {
    /// The written methods that plans called, in order, and how each ended.
    pub calls: Vec<Run>,
    /// What was spent, on nested questions too. Nothing, for a written or remembered answer.
    pub usage: Usage,
    pub(crate) rating: Rating,
}

impl Details {
    /// Where the confidence came from.
    pub fn source(&self) -> Source {
        self.rating.source
    }

    /// Each part of the answer, with its own confidence.
    pub fn fields(&self) -> &[Field] {
        &self.rating.fields
    }

    /// The part at this JSON pointer, such as `/total`. A plain value's is the empty one.
    pub fn field(&self, path: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.path == path)
    }

    /// The parts that are less sure than `bar`, for someone to review.
    pub fn fields_below(&self, bar: f64) -> impl Iterator<Item = &Field> {
        self.fields().iter().filter(move |field| field.confidence < bar || bar.is_nan())
    }
}
