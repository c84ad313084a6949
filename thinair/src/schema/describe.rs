//! A shape in words. Most servers keep the schema from the model, so the prompt has to say it.

use std::fmt::Write;

use serde_json::{Number, Value};

use super::{Count, Kind, Shape};

impl Shape {
    /// One line in the look of JSON, such as `{"total": number, "items": [string, ...]}`.
    pub(crate) fn outline(&self) -> String {
        if let Some(stand_in) = self.stand_in() {
            return stand_in.outline();
        }
        let qualified = |name: &str, rules: Vec<String>| match &rules[..] {
            [] => name.to_owned(),
            _ => format!("{name} ({})", rules.join(", ")),
        };
        match &*self.kind {
            Kind::Any { .. } => "value".into(),
            Kind::Bool => "boolean".into(),
            Kind::Const(value) => value.to_string(),
            Kind::Number(rules) => {
                let bounds = rules.bounds.iter().map(|(keyword, number)| bound(keyword, number));
                qualified(if rules.whole { "integer" } else { "number" }, bounds.collect())
            }
            Kind::Text(rules) => {
                let pattern = || Some(format!("matching {}", rules.pattern.as_ref()?));
                let form = rules.format.clone().or_else(pattern);
                qualified(
                    "string",
                    form.into_iter().chain(rules.length.describe("characters")).collect(),
                )
            }
            Kind::List(list) => {
                let unique = list.unique.then(|| "all different".to_owned());
                let rules = list.length.describe("items").into_iter().chain(unique);
                qualified(&format!("[{}, ...]", list.item.outline()), rules.collect())
            }
            Kind::Record(_) | Kind::Tuple(_) => {
                let fields = self.fields().iter().map(|field| {
                    format!("{}: {}", Value::from(&*field.name), field.shape.outline())
                });
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Kind::Union(variants) => {
                variants.iter().map(Self::outline).collect::<Vec<_>>().join(" | ")
            }
            Kind::Recursive(_) => self.resolved().outline(),
            Kind::Back(_) => match self.resolved().fields() {
                [first, ..] => format!("{{{}: and so on, as before}}", Value::from(&*first.name)),
                [] => "the same again".into(),
            },
        }
    }

    /// `a, b, c` for a choice among plain words.
    pub(crate) fn options(&self) -> Option<String> {
        let Kind::Union(variants) = &*self.kind else { return None };
        let word = |variant: &Self| match &*variant.kind {
            Kind::Const(Value::String(word))
                if !word.contains(|c: char| c == ',' || c.is_control()) =>
            {
                Some(word.clone())
            }
            _ => None,
        };
        Some(variants.iter().map(word).collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// A line for each documented field and variant.
    pub(crate) fn notes(&self) -> String {
        let mut notes = String::new();
        self.write_notes(&mut notes);
        notes
    }

    fn write_notes(&self, notes: &mut String) {
        let mut note = |label: &str, shape: &Self| {
            if let Some(doc) = &shape.doc {
                let words: Vec<_> = doc.split_whitespace().collect();
                let _ = writeln!(notes, "- {label}: {}", words.join(" "));
            }
            shape.write_notes(notes);
        };
        match &*self.kind {
            Kind::Record(record) => {
                record.fields.iter().for_each(|field| note(&field.name, &field.shape));
                record.rest.iter().for_each(|[_, value]| note("each value", value));
            }
            Kind::Union(variants) => {
                for variant in variants {
                    match variant.fields() {
                        [first, ..] if matches!(*first.shape.kind, Kind::Const(_)) => {
                            note(&first.shape.outline(), variant)
                        }
                        [first, ..] => note(&first.name, variant),
                        [] => note(&variant.outline(), variant),
                    }
                }
            }
            Kind::List(list) => note("each item", &list.item),
            Kind::Tuple(items) => {
                items.iter().enumerate().for_each(|(index, item)| note(&index.to_string(), item))
            }
            Kind::Recursive(_) => self.resolved().write_notes(notes),
            _ => {}
        }
    }
}

pub(super) fn bound(keyword: &str, number: &Number) -> String {
    let words = match keyword {
        "minimum" => "at least",
        "exclusiveMinimum" => "above",
        "maximum" => "at most",
        "exclusiveMaximum" => "below",
        _ => "a multiple of",
    };
    format!("{words} {number}")
}

impl Count {
    pub(super) fn describe(self, unit: &str) -> Option<String> {
        Some(match (self.min, self.max) {
            (0, None) => return None,
            (min, None) => format!("at least {min} {unit}"),
            (0, Some(max)) => format!("at most {max} {unit}"),
            (min, Some(max)) if min == max => format!("exactly {min} {unit}"),
            (min, Some(max)) => format!("{min} to {max} {unit}"),
        })
    }
}
