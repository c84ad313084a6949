//! What can happen to a thing. These types are also the frozen format: add to them, never rename.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Json, Name, Shown};
use crate::confidence::Rating;
use crate::model::Source;

/// One thing that happened, as [`Thing::story`](crate::Thing::story) lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Event {
    /// The thing was given its document of this index.
    Document { index: usize },
    /// A `pub` field was found to have this value.
    Field { name: String, value: Shown },
    /// Code called `set`.
    Set { name: String, value: Shown },
    /// Code called `forget`, or took over a member that used to be imagined.
    Forgot { name: String },
    /// Code called `define`.
    Defined { name: String, meaning: String },
    /// A model answered a question. `leaned_on` is the weakest guess that it could see.
    #[non_exhaustive]
    Answered { question: Call, value: Value, confidence: f64, leaned_on: f64, rating: Rating },
    /// A plan called a written method.
    Ran(Run),
    /// A plan finished, and its writes landed. `leaned_on` is the weakest guess that it could see.
    #[non_exhaustive]
    Acted { call: Call, steps: Vec<Step>, confidence: f64, leaned_on: f64, source: Source },
    /// A plan was stopped at this step, which was below the bar.
    #[non_exhaustive]
    Refused { call: Call, step: Value, confidence: f64 },
}

/// One step of a plan. There is no verb that produces or runs code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Step {
    /// It read an attribute.
    Get { name: String, value: Value, confidence: f64 },
    /// It wrote an imagined attribute.
    Set { name: String, value: Value, confidence: f64 },
    /// It removed an imagined attribute.
    Delete { name: String, confidence: f64 },
    /// It called a method. The steps of an imagined one follow, up to its `Return`.
    Call { call: Call, confidence: f64 },
    /// It said what a later call from code should mean.
    Define { name: String, meaning: String, confidence: f64 },
    /// It gave its result.
    Return { value: Value, confidence: f64 },
}

/// A member with its arguments. A read has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Call {
    /// The member's name.
    pub name: String,
    /// Each argument, with its name if it has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<(Option<String>, Shown)>,
}

/// A written method that a plan called, and how that ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Run {
    /// The method and its arguments.
    pub call: Call,
    /// How it ended.
    pub ending: Ending,
    /// Whether the method is marked as changing nothing.
    pub read_only: bool,
}

/// How a written call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It returned this.
    Returned(Shown),
    /// It returned an error with this message.
    Failed(String),
    /// It needed confirmation, did not get it, and did not run.
    Declined,
    /// It started, and then it panicked or its future was dropped. It may have had its effect.
    Unfinished,
}

impl Call {
    /// Parts a name from its arguments in a key. Names are checked not to hold it.
    pub(crate) const KEY_SEPARATOR: char = '\0';

    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: Vec::new() }
    }

    /// The value of the argument with this name.
    pub fn argument(&self, name: &str) -> Option<&Value> {
        let found = self.arguments.iter().find(|(own, _)| own.as_deref() == Some(name));
        found.map(|(_, shown)| &shown.value)
    }

    /// The named arguments, as a JSON object.
    pub fn to_object(&self) -> Value {
        self.arguments
            .iter()
            .filter_map(|(name, shown)| Some((name.clone()?, shown.value.clone())))
            .collect()
    }

    /// What a question is remembered by. `can_drive()` and `can_drive` are the same question.
    pub(crate) fn key(&self) -> String {
        if self.arguments.is_empty() {
            return self.name.clone();
        }
        let arguments: Vec<_> = self
            .arguments
            .iter()
            .map(|(name, shown)| (name, &shown.value, &shown.things))
            .collect();
        format!("{}{}{}", self.name, Self::KEY_SEPARATOR, serde_json::json!(arguments))
    }

    pub(crate) fn listed_arguments(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            for (index, (name, shown)) in self.arguments.iter().enumerate() {
                f.write_str(if index == 0 { "" } else { ", " })?;
                name.iter().try_for_each(|name| write!(f, "{} = ", Name(name)))?;
                write!(f, "{}", Json(&shown.value))?;
            }
            Ok(())
        })
    }

    /// That of its least sure argument.
    pub(crate) fn confidence(&self) -> f64 {
        self.arguments.iter().map(|(_, shown)| shown.confidence).fold(1.0, f64::min)
    }
}

impl Run {
    /// What the method returned, if it ran to its end without an error.
    pub fn result(&self) -> Option<&Value> {
        match &self.ending {
            Ending::Returned(result) => Some(&result.value),
            _ => None,
        }
    }
}

impl Event {
    /// Whether every confidence is a probability, and below one where a model gave it.
    pub(crate) fn has_sound_confidences(&self) -> bool {
        let is_guess = |confidence: &f64| (0.0..1.0).contains(confidence);
        let is_probability = |confidence: &f64| (0.0..=1.0).contains(confidence);
        match self {
            Self::Field { value, .. } | Self::Set { value, .. } => {
                is_probability(&value.confidence)
            }
            Self::Answered { confidence, leaned_on, .. } => {
                is_guess(confidence) && is_probability(leaned_on)
            }
            Self::Acted { steps, confidence, leaned_on, .. } => {
                let is_sound = |step: &Step| {
                    is_guess(&step.confidence())
                        || matches!(step, Step::Get { confidence: 1.0, .. })
                };
                is_guess(confidence) && is_probability(leaned_on) && steps.iter().all(is_sound)
            }
            _ => true,
        }
    }
}

impl Step {
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Get { .. } => "get",
            Self::Set { .. } => "set",
            Self::Delete { .. } => "delete",
            Self::Call { .. } => "call",
            Self::Define { .. } => "define",
            Self::Return { .. } => "return",
        }
    }

    /// How sure the model was of this step.
    pub fn confidence(&self) -> f64 {
        let (Self::Get { confidence, .. }
        | Self::Set { confidence, .. }
        | Self::Delete { confidence, .. }
        | Self::Call { confidence, .. }
        | Self::Define { confidence, .. }
        | Self::Return { confidence, .. }) = self;
        *confidence
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", Name(&self.name), self.listed_arguments())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = &self.call;
        match &self.ending {
            Ending::Returned(result) if result.value.is_null() => write!(f, "{call} ran"),
            Ending::Returned(result) => write!(f, "{call} returned {}", Json(&result.value)),
            Ending::Failed(error) => write!(f, "{call} failed: {}", Json(&**error)),
            Ending::Declined => write!(f, "{call} was not allowed and did not run"),
            Ending::Unfinished => write!(f, "{call} started and did not finish"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Get { name, value, .. } => write!(f, "get {} = {}", Name(name), Json(value)),
            Self::Set { name, value, .. } => write!(f, "set {} = {}", Name(name), Json(value)),
            Self::Delete { name, .. } => write!(f, "delete {}", Name(name)),
            Self::Call { call, .. } => write!(f, "call {call}"),
            Self::Define { name, meaning, .. } => {
                write!(f, "define {} as {}", Name(name), Json(&**meaning))
            }
            Self::Return { value, .. } => write!(f, "return {}", Json(value)),
        }?;
        write!(f, " (p = {:.2})", self.confidence())
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Document { index } => write!(f, "document {} was added", index.saturating_add(1)),
            Self::Field { name, value } | Self::Set { name, value } => {
                write!(f, "{} = {}", Name(name), Json(&value.value))?;
                if value.confidence < 1.0 {
                    write!(f, " (p = {:.2})", value.confidence)
                } else {
                    Ok(())
                }
            }
            Self::Forgot { name } => write!(f, "{} was forgotten", Name(name)),
            Self::Defined { name, meaning } => {
                write!(f, "{}() means {}", Name(name), Json(&**meaning))
            }
            Self::Answered { question, value, confidence, .. } => {
                match question.arguments[..] {
                    [] => Name(&question.name).fmt(f),
                    _ => question.fmt(f),
                }?;
                write!(f, " was imagined as {} (p = {confidence:.2})", Json(value))
            }
            Self::Ran(run) => run.fmt(f),
            Self::Acted { call, steps, confidence, .. } => {
                write!(f, "{call} was acted out (p = {confidence:.2})")?;
                steps.iter().try_for_each(|step| write!(f, "\n    {step}"))
            }
            Self::Refused { call, step, confidence } => {
                write!(f, "{call} was stopped at {} (p = {confidence:.2})", Json(step))
            }
        }
    }
}
