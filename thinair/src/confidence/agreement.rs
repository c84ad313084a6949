//! Confidence without token probabilities: what the model states, and whether it says so again.

use serde_json::Value;

use super::{Field, is_prose};

/// A field for each of `paths`. A sample that was not a valid reply is `None`, and disagrees.
pub(crate) fn agreement<'a>(
    paths: impl Iterator<Item = &'a str>,
    value: &Value,
    stated: f64,
    samples: &[Option<Value>],
) -> Vec<Field> {
    let rate = |path: &str| {
        let own = value.pointer(path);
        let agrees = |sample: &&Value| {
            own.zip(sample.pointer(path)).is_some_and(|(own, other)| says_the_same(own, other))
        };
        let votes = 1 + samples.iter().flatten().filter(agrees).count();
        Field::new(path, stated * (votes as f64 / (1 + samples.len()) as f64))
    };
    paths.collect::<indexmap::IndexSet<_>>().into_iter().map(rate).collect()
}

/// Only this level is compared, since what is inside has paths of its own.
fn says_the_same(own: &Value, other: &Value) -> bool {
    match (own, other) {
        (Value::String(own), Value::String(other)) => {
            is_prose(own) || own.trim().to_lowercase() == other.trim().to_lowercase()
        }
        (Value::Number(own), Value::Number(other)) if own.is_f64() || other.is_f64() => {
            own.as_f64() == other.as_f64()
        }
        (Value::Array(own), Value::Array(other)) => own.len() == other.len(),
        (Value::Object(own), Value::Object(other)) => own.keys().next() == other.keys().next(),
        _ => own == other,
    }
}
