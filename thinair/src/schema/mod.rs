//! The shapes that answers and arguments must have.
//!
//! A JSON Schema, from a Rust type or from the user, is compiled once to a [`Shape`]. From that
//! come the schema that a server is sent, the words that the prompt uses, and the check on what
//! comes back.

mod compile;
mod conform;
mod describe;
mod node;
mod openings;
mod portable;
mod same;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, Weak};

use regex_lite::Regex;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Number, Value};

pub(crate) use conform::{Conformed, Decision};
pub(crate) use node::{MAX_DEPTH, Node};
pub(crate) use openings::Openings;
pub(crate) use same::is_same;

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(crate) kind: Arc<Kind>,
    pub(crate) doc: Option<Arc<str>>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// Any JSON is accepted, but a grammar offers only so much nesting, and null only if asked.
    Any {
        depth: u8,
        nullable: bool,
    },
    Bool,
    Const(Value),
    Number(NumberRules),
    Text(TextRules),
    List(List),
    Tuple(Vec<Shape>),
    Record(Record),
    Union(Vec<Shape>),
    /// A definition that contains itself.
    Recursive(Arc<OnceLock<Shape>>),
    /// A way back to an enclosing definition, which owns this shape and so outlives it.
    Back(Weak<OnceLock<Shape>>),
}

#[derive(Debug, Default)]
pub(crate) struct NumberRules {
    pub(crate) whole: bool,
    /// JSON Schema's keyword and its number, for each bound that the schema states.
    pub(crate) bounds: Vec<(&'static str, Number)>,
    /// The range of the Rust type, which is checked but not worth the model's attention.
    pub(crate) range: Vec<(&'static str, Number)>,
}

#[derive(Debug, Default)]
pub(crate) struct TextRules {
    pub(crate) length: Count,
    pub(crate) pattern: Option<Regex>,
    /// How to write the schema's `format`, in words.
    pub(crate) format: Option<String>,
}

#[derive(Debug)]
pub(crate) struct List {
    pub(crate) item: Shape,
    pub(crate) length: Count,
    pub(crate) unique: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Count {
    pub(crate) min: u64,
    pub(crate) max: Option<u64>,
}

/// A struct, a map (no fields, only the rest), or a struct with a flattened map.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// The type's name, in which a model may wrap it.
    pub(crate) title: Option<String>,
    pub(crate) fields: Vec<Field>,
    /// The key and the value of every other entry.
    pub(crate) rest: Option<[Shape; 2]>,
    pub(crate) length: Count,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) shape: Shape,
    pub(crate) required: bool,
    /// Whether the value must be found in the thing's documents.
    pub(crate) quoted: bool,
}

/// Where a struct's flattened map goes, as strict servers take no open objects.
const OTHER_ENTRIES: &str = "other_entries";
/// The one key of an object that stands for any object.
const ENTRIES: &str = "entries";

/// The JSON Schema of a Rust type.
pub fn json_schema<T: JsonSchema + ?Sized>() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The JSON pointer to an object's entry.
pub(crate) fn pointer(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

impl Shape {
    /// The shape of a Rust type, compiled at its first use.
    pub(crate) fn of<T: JsonSchema + 'static>() -> Result<Self, String> {
        static KNOWN: RwLock<BTreeMap<TypeId, Shape>> = RwLock::new(BTreeMap::new());

        let id = TypeId::of::<T>();
        if let Some(shape) = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
            return Ok(shape.clone());
        }
        let shape = Self::compile(&json_schema::<T>())?;
        KNOWN.write().unwrap_or_else(PoisonError::into_inner).insert(id, shape.clone());
        Ok(shape)
    }

    pub(crate) fn constant(value: impl Into<Value>) -> Self {
        Kind::Const(value.into()).into()
    }

    pub(crate) fn text() -> Self {
        Kind::Text(TextRules::default()).into()
    }

    /// An object with these fields, all required.
    pub(crate) fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let field = |(name, shape): (&str, Self)| Field {
            name: name.to_owned(),
            shape,
            required: true,
            quoted: false,
        };
        Kind::Record(Record {
            fields: fields.into_iter().map(field).collect(),
            ..Record::default()
        })
        .into()
    }

    pub(crate) fn union(variants: impl IntoIterator<Item = Self>) -> Self {
        let flatten = |variant: Self| match &*variant.kind {
            Kind::Union(inner) => inner.clone(),
            _ => vec![variant],
        };
        match <[Self; 1]>::try_from(variants.into_iter().flat_map(flatten).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(variants) => Kind::Union(variants).into(),
        }
    }

    pub(crate) fn is_any(&self) -> bool {
        matches!(*self.kind, Kind::Any { .. })
    }

    pub(crate) fn is_text_or_any(&self) -> bool {
        matches!(*self.kind, Kind::Text(_) | Kind::Any { .. })
    }

    pub(crate) fn is_bool(&self) -> bool {
        matches!(*self.kind, Kind::Bool)
    }

    /// Whether it is one of a few words, or null.
    pub(crate) fn is_choice(&self) -> bool {
        let is_word =
            |variant: &Self| matches!(*variant.kind, Kind::Const(Value::String(_) | Value::Null));
        matches!(&*self.kind, Kind::Union(variants) if variants.iter().all(is_word))
    }

    /// The doc of the variant that is this constant.
    pub(crate) fn doc_of(&self, constant: &Value) -> Option<&str> {
        let Kind::Union(variants) = &*self.kind else { return None };
        let is_it = |variant: &&Self| matches!(&*variant.kind, Kind::Const(own) if own == constant);
        variants.iter().find(is_it)?.doc.as_deref()
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(*self.kind, Kind::Const(Value::Null))
    }

    pub(crate) fn fields(&self) -> &[Field] {
        match &*self.kind {
            Kind::Record(record) => &record.fields,
            Kind::Recursive(definition) => definition.get().map_or(&[], Self::fields),
            _ => &[],
        }
    }

    /// The shape itself, past any reference.
    pub(crate) fn resolved(&self) -> Self {
        let target = match &*self.kind {
            Kind::Recursive(definition) => definition.get().cloned(),
            Kind::Back(definition) => {
                definition.upgrade().and_then(|definition| definition.get().cloned())
            }
            _ => None,
        };
        target.map_or_else(|| self.clone(), |target| target.resolved())
    }

    pub(crate) fn or_null(&self) -> Self {
        if self.accepts_null() {
            return self.clone();
        }
        Self { doc: self.doc.clone(), ..Self::union([self.clone(), Self::constant(Value::Null)]) }
    }

    pub(crate) fn accepts_null(&self) -> bool {
        match &*self.resolved().kind {
            Kind::Union(variants) => variants.iter().any(Self::accepts_null),
            kind => matches!(kind, Kind::Const(Value::Null) | Kind::Any { .. }),
        }
    }
}

impl From<Kind> for Shape {
    fn from(kind: Kind) -> Self {
        Self { kind: Arc::new(kind), doc: None }
    }
}

impl List {
    pub(crate) fn of(item: Shape, min: u64, max: Option<u64>) -> Shape {
        Kind::List(Self { item, length: Count { min, max }, unique: false }).into()
    }
}

impl Record {
    /// The rest of the entries as a list of pairs.
    fn pairs(&self) -> Option<Shape> {
        let [key, value] = self.rest.clone()?;
        Some(List::of(Shape::record([("key", key), ("value", value)]), 0, self.length.max))
    }
}
