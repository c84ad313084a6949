use serde_json::Value;

use super::{Kind, Shape};

/// Whether two values would be equal in Rust: `10` is `10.0`, a null field is a missing one, and,
/// where the shape says that a list is a set, its order does not count.
pub(crate) fn is_same(shape: Option<&Shape>, a: &Value, b: &Value) -> bool {
    let resolved = shape.map(Shape::resolved);
    match (resolved.as_ref().map(|shape| &*shape.kind), a, b) {
        (Some(Kind::Union(variants)), ..) => {
            variants.iter().any(|variant| is_same(Some(variant), a, b))
        }
        (_, Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (_, Value::Array(a), Value::Array(b)) if a.len() != b.len() => false,
        (Some(Kind::List(list)), Value::Array(a), Value::Array(b)) => {
            a.iter().zip(b).all(|(item, beside)| {
                let is_item = |other| is_same(Some(&list.item), item, other);
                is_item(beside) || (list.unique && b.iter().any(is_item))
            })
        }
        (_, Value::Array(a), Value::Array(b)) => a.iter().zip(b).all(|(a, b)| is_same(None, a, b)),
        (_, Value::Object(first), Value::Object(second)) => {
            let fields = resolved.as_ref().map_or(&[][..], Shape::fields);
            let mut keys =
                first.keys().chain(second.keys().filter(|key| !first.contains_key(*key)));
            keys.all(|key| {
                is_same(
                    fields.iter().find(|field| field.name == *key).map(|field| &field.shape),
                    &a[key],
                    &b[key],
                )
            })
        }
        _ => a == b,
    }
}
