//! JSON that remembers where each part of it was written.

use std::collections::HashSet;
use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use crate::model::restore_control_tokens;

/// The deepest nesting of a reply or a schema.
pub(crate) const MAX_DEPTH: usize = 64;

/// Loose keys and trailing commas can mean one thing only. A comment can hide a dropped item.
const SYNTAX: ParseOptions = ParseOptions {
    allow_loose_object_property_names: true,
    allow_trailing_commas: true,
    allow_comments: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(super) span: Range<usize>,
    pub(super) content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<(Node, Node)>),
}

impl Node {
    /// Parses `text[span]`, whose nesting the caller has found to be within [`MAX_DEPTH`].
    pub(crate) fn parse(text: &str, span: Range<usize>) -> Result<Self, String> {
        let parsed =
            jsonc_parser::parse_to_ast(&text[span.clone()], &CollectOptions::default(), &SYNTAX);
        let parsed = parsed.map_err(|error| format!("it is not valid JSON: {error}"))?;
        Self::from_ast(parsed.value.ok_or("it is empty")?, span.start)
    }

    pub(crate) fn scalar(value: Value, span: Range<usize>) -> Self {
        Self { span, content: Content::Scalar(value) }
    }

    fn from_ast(value: ast::Value, offset: usize) -> Result<Self, String> {
        let span = |ranged: &dyn Ranged| offset + ranged.start()..offset + ranged.end();
        let whole = span(&value);
        let content = match value {
            ast::Value::NullKeyword(_) => Content::Scalar(Value::Null),
            ast::Value::BooleanLit(flag) => Content::Scalar(flag.value.into()),
            ast::Value::StringLit(text) => {
                Content::Scalar(restore_control_tokens(text.value.into_owned()).into())
            }
            ast::Value::NumberLit(number) => {
                let parsed = number.value.parse().map_err(|_| "a number is out of range")?;
                Content::Scalar(Value::Number(parsed))
            }
            ast::Value::Array(list) => Content::List(
                list.elements
                    .into_iter()
                    .map(|item| Self::from_ast(item, offset))
                    .collect::<Result<_, _>>()?,
            ),
            ast::Value::Object(object) => {
                let mut seen = HashSet::new();
                if let Some(twice) =
                    object.properties.iter().find(|entry| !seen.insert(entry.name.as_str()))
                {
                    return Err(format!("the key {:?} is given twice", twice.name.as_str()));
                }
                let entries = object.properties.into_iter().map(|entry| {
                    let key = Self::scalar(entry.name.as_str().into(), span(&entry.name));
                    Ok((key, Self::from_ast(entry.value, offset)?))
                });
                Content::Object(entries.collect::<Result<_, String>>()?)
            }
        };
        Ok(Self { span: whole, content })
    }

    /// An object with this one entry.
    pub(crate) fn under(self, key: &str) -> Self {
        let key = Self::scalar(key.into(), 0..0);
        Self { span: self.span.clone(), content: Content::Object(vec![(key, self)]) }
    }

    /// The value of an object whose one key is this.
    pub(crate) fn only(&self, name: &str) -> Option<&Self> {
        self.get(name)
            .filter(|_| matches!(&self.content, Content::Object(entries) if entries.len() == 1))
    }

    pub(crate) fn is_object(&self) -> bool {
        matches!(self.content, Content::Object(_))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Content::Object(entries) = &self.content else { return None };
        entries.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
    }

    /// Takes an entry out of an object.
    pub(crate) fn remove(&mut self, name: &str) -> Option<Self> {
        let Content::Object(entries) = &mut self.content else { return None };
        let index = entries.iter().position(|(key, _)| key.as_str() == Some(name))?;
        Some(entries.remove(index).1)
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Object(entries) => entries
                .iter()
                .map(|(key, value)| (key.as_str().unwrap_or_default(), value.to_value()))
                .collect(),
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        let content = match value {
            Value::Array(items) => Content::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => Content::Object(
                entries
                    .iter()
                    .map(|(key, value)| (Self::scalar(key.as_str().into(), 0..0), value.into()))
                    .collect(),
            ),
            scalar => Content::Scalar(scalar.clone()),
        };
        Self { span: 0..0, content }
    }
}
