//! Things as documents. What a release has written, every later release must open.

use std::borrow::Cow;

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_content::{Data, Number};
use serde_json::Value;

use super::{Answer, Members, Thing, python};
use crate::details::Details;
use crate::imagine::{Host, Mind, Settings};
use crate::story::{Event, Story, is_capturing, note_confidence};
use crate::{Error, Result};

const FORMAT: u64 = 1;

/// No model, key, hook or budget is in it: those are the opening program's to choose.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document<'a> {
    pub(super) thinair: u64,
    pub(super) description: Cow<'a, str>,
    pub(super) documents: Cow<'a, [String]>,
    pub(super) stateless: bool,
    pub(super) min_confidence: f64,
    pub(super) value: Value,
    pub(super) story: Cow<'a, [Event]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) answer: Option<AnswerPart>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerPart {
    pub(super) to: String,
    pub(super) confidence: f64,
    pub(super) details: Details,
}

impl<T: Members> Thing<T> {
    /// The thing as a versioned JSON document, private fields included.
    pub fn freeze(&self) -> Result<String>
    where
        T: Serialize,
    {
        let story = self.current_story();
        let text = serde_json::to_string(&Document::of(self, &story)?).map_err(Error::frozen)?;
        // What is nested too deep to be read would be lost.
        serde_json::from_str::<Value>(&text).map_err(|error| {
            Error::frozen(format!("the thing could not be thawed again: {error}"))
        })?;
        Ok(text)
    }

    /// Opens what [`freeze`](Self::freeze) wrote, or what the Python thinair's `freeze()` did.
    ///
    /// Written code is attached again, and a member that has been written since wins over its
    /// imagined past. The model is the type's or the process's, until one is given.
    pub fn thaw(document: &str) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        Self::from_json(parse(document)?)
    }

    fn from_json(json: Value) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        let mut document = Document::open(json, python::Wanted::Thing)?;
        if document.answer.take().is_some() {
            return Err(Error::frozen("the document holds an answer: open it as an `Answer`"));
        }
        let (value, mind) = document.into_parts::<T>()?;
        let mut thing =
            Self::assemble(value, mind.story).with_min_confidence(mind.settings.min_confidence);
        thing.refresh()?;
        let Mind { story, written, .. } = &mut thing.mind;
        let table = written.table();
        let is_taken = |name: &str| table.is_hidden(name) || table.constant(name).is_some();
        story.retire(|name| {
            table.method(name).map_or(is_taken(name), |method| !method.is_declared())
        });
        Ok(thing)
    }
}

fn parse(text: &str) -> Result<Value> {
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    json.map_err(|error| Error::frozen(format!("the document is not whole JSON: {error}")))
}

impl<'a> Document<'a> {
    fn of<T: Serialize>(thing: &Thing<T>, story: &'a Story) -> Result<Self> {
        let cannot = |cause: &dyn std::fmt::Display| {
            Error::frozen(format!("the thing cannot be frozen: {cause}"))
        };
        let content = serde_content::Serializer::new()
            .human_readable()
            .serialize(&thing.value)
            .map_err(|error| cannot(&error))?;
        if let Some((path, fault)) = lost_in_json(&content) {
            return Err(cannot(&format_args!(
                "`{}` is {fault}, which JSON cannot hold",
                path.strip_prefix('.').unwrap_or("its value")
            )));
        }
        Ok(Self {
            thinair: FORMAT,
            description: Cow::Borrowed(&story.description),
            documents: Cow::Borrowed(&story.documents),
            stateless: story.stateless,
            min_confidence: thing.mind.settings.min_confidence,
            value: serde_json::to_value(&thing.value).map_err(|error| cannot(&error))?,
            story: Cow::Borrowed(story.events()),
            answer: None,
        })
    }

    fn open(json: Value, wanted: python::Wanted) -> Result<Self> {
        let opened = match json["thinair"].as_u64() {
            Some(FORMAT) => Self::deserialize(json),
            Some(newer) if newer > FORMAT => {
                return Err(Error::frozen(format!(
                    "the document has format {newer}, and this thinair reads up to {FORMAT}: upgrade it"
                )));
            }
            None if json["class"].is_string() => python::open(json, wanted),
            _ => return Err(Error::frozen("the document is not a frozen thing")),
        };
        opened.map_err(damaged)
    }

    fn into_parts<T: DeserializeOwned>(self) -> Result<(T, Mind)> {
        // A struct with no fields is null to serde, and an empty object to Python.
        let unit = || T::deserialize(Value::Null).ok().filter(|_| self.thinair != FORMAT);
        let value = T::deserialize(&self.value).or_else(|error| unit().ok_or(error));
        let value = value.map_err(|error| {
            Error::frozen(format!(
                "the document does not fit `{}`: {error}",
                std::any::type_name::<T>()
            ))
        })?;
        let mut story =
            Story::new(self.description.into(), self.answer.map(|answer| answer.to.into()));
        (story.documents, story.stateless) = (self.documents.into_owned(), self.stateless);
        for event in self.story.into_owned() {
            if !event.has_sound_confidences() {
                return Err(damaged(format!("a confidence is out of range in `{event}`")));
            }
            story.record(event);
        }
        let settings =
            Settings { min_confidence: self.min_confidence.clamp(0.0, 1.0), ..Settings::default() };
        Ok((value, Mind::new(story, settings.into())))
    }

    /// A format that cannot describe itself cannot hold JSON values, so it holds the text.
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.serialize(serializer);
        }
        serializer.serialize_str(&serde_json::to_string(self).map_err(S::Error::custom)?)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::frozen(format!("the document is damaged: {cause}"))
}

fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let json = if deserializer.is_human_readable() {
        Value::deserialize(deserializer)?
    } else {
        String::deserialize(deserializer)?.into()
    };
    match json {
        Value::String(text) => parse(&text).map_err(D::Error::custom),
        json => Ok(json),
    }
}

/// The path to the first part that serde_json would write as null, and what that part is.
fn lost_in_json(content: &serde_content::Value) -> Option<(String, String)> {
    use serde_content::Value as Content;

    let under = |name: &dyn std::fmt::Display, inner: &Content| {
        lost_in_json(inner).map(|(path, fault)| (format!(".{name}{path}"), fault))
    };
    let in_list =
        |items: &[Content]| items.iter().enumerate().find_map(|(index, item)| under(&index, item));
    let in_data = |data: &Data| match data {
        Data::Unit => None,
        Data::NewType { value } => lost_in_json(value),
        Data::Tuple { values } => in_list(values),
        Data::Struct { fields } => fields.iter().find_map(|(name, value)| under(name, value)),
    };
    match content {
        Content::Number(Number::F32(number)) if !number.is_finite() => {
            Some((String::new(), number.to_string()))
        }
        Content::Number(Number::F64(number)) if !number.is_finite() => {
            Some((String::new(), number.to_string()))
        }
        Content::Option(Some(inner))
            if matches!(**inner, Content::Option(None) | Content::Unit) =>
        {
            Some((String::new(), "`Some` of nothing".into()))
        }
        Content::Option(Some(inner)) => lost_in_json(inner),
        Content::Seq(items) | Content::Tuple(items) => in_list(items),
        Content::Map(entries) => entries.iter().find_map(|(key, value)| {
            under(
                &std::fmt::from_fn(|f| match key {
                    Content::String(name) => f.write_str(name),
                    other => write!(f, "{other:?}"),
                }),
                value,
            )
        }),
        Content::Struct(inner) => in_data(&inner.data),
        Content::Enum(inner) => in_data(&inner.data),
        _ => None,
    }
}

/// The frozen document. Inside a value that is being shown to a model, only the public story.
impl<T: Members + Serialize> Serialize for Thing<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_capturing() {
            return self.__show().map_err(S::Error::custom)?.serialize(serializer);
        }
        Document::of(self, &self.current_story()).map_err(S::Error::custom)?.write(serializer)
    }
}

impl<'de, T: Members + DeserializeOwned> Deserialize<'de> for Thing<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(read(deserializer)?).map_err(D::Error::custom)
    }
}

/// The frozen document, with the confidence. For the bare value, serialize `*answer`.
impl<T: Serialize> Serialize for Answer<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_capturing() {
            note_confidence(self.confidence);
            return (**self).serialize(serializer);
        }
        let story = &self.thing.mind.story;
        let to = story.answer_to.as_deref().unwrap_or_default().to_owned();
        let answer = Some(AnswerPart {
            to,
            confidence: self.confidence,
            details: Self::details(self).clone(),
        });
        Document { answer, ..Document::of(&self.thing, story).map_err(S::Error::custom)? }
            .write(serializer)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Answer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Document::open(read(deserializer)?, python::Wanted::Answer)
            .map_err(D::Error::custom)?;
        let (confidence, details) = match &document.answer {
            Some(answer) if (0.0..=1.0).contains(&answer.confidence) => {
                (answer.confidence, answer.details.clone())
            }
            _ => {
                return Err(D::Error::custom(
                    "the document does not hold an answer with a confidence",
                ));
            }
        };
        let (value, mind) = document.into_parts().map_err(D::Error::custom)?;
        Ok(Self::new(Thing { value, mind }, confidence, Some(details)))
    }
}
