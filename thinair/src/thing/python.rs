//! Opens what the Python thinair 0.1 froze.
//!
//! Its state is the truth and its story the history. Bare state counts as written, as it did there.
//! Its `model` is never read: a document does not choose where requests go.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::frozen::{AnswerPart, Document};
use crate::confidence::{MOST_CONFIDENT, Rating};
use crate::details::Details;
use crate::model::Source;
use crate::story::{Call, Event, Shown, Step};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Thing,
    Answer,
}

#[derive(Deserialize)]
struct Frozen {
    description: Vec<String>,
    state: Map<String, Value>,
    story: Vec<Entry>,
    stateful: bool,
    #[serde(default)]
    value: Value,
    confidence: Option<f64>,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Entry {
    Set {
        name: String,
        value: Value,
    },
    Observe {
        name: String,
        value: Value,
        confidence: f64,
    },
    Delete {
        name: String,
    },
    Define {
        name: String,
        meaning: String,
    },
    Call {
        name: String,
        #[serde(default)]
        args: Vec<Value>,
        #[serde(default)]
        kwargs: Map<String, Value>,
        #[serde(default)]
        result: Value,
        confidence: f64,
    },
}

pub(super) fn open(json: Value, wanted: Wanted) -> serde_json::Result<Document<'static>> {
    let Frozen { description, state, story, stateful, value, confidence } =
        Frozen::deserialize(json)?;
    let mut parts = description.into_iter();
    let mut document = Document {
        description: parts.next().unwrap_or_default().into(),
        documents: parts.collect::<Vec<_>>().into(),
        stateless: !stateful,
        story: story.into_iter().map(event).collect::<Vec<_>>().into(),
        ..Document::default()
    };
    let mut written = Map::new();
    for (name, value) in state {
        // An answer's fields were guesses, however bare they look.
        let guess = match value.get("__imagined__") {
            Some(guess) => Some((guess.clone(), f64::deserialize(&value["confidence"])?)),
            None => confidence.map(|confidence| (value.clone(), confidence)),
        };
        written.insert(name.clone(), guess.as_ref().map_or(&value, |(guess, _)| guess).clone());
        let entry = match guess {
            Some((value, confidence)) => Entry::Observe { name, value, confidence },
            None => Entry::Set { name, value },
        };
        restate(document.story.to_mut(), event(entry));
    }
    document.value = match (wanted, confidence) {
        (Wanted::Answer, Some(confidence)) => {
            let details = Details { rating: stated(), ..Details::default() };
            document.answer = Some(AnswerPart {
                to: "result".into(),
                confidence: confidence.min(MOST_CONFIDENT),
                details,
            });
            value
        }
        _ => written.into(),
    };
    Ok(document)
}

/// Adds an event, unless it is already the last word on its attribute.
fn restate(story: &mut Vec<Event>, event: Event) {
    fn subject(event: &Event) -> Option<&str> {
        match event {
            Event::Set { name, .. }
            | Event::Forgot { name }
            | Event::Answered { question: Call { name, .. }, .. } => Some(name),
            _ => None,
        }
    }
    if story.iter().rfind(|earlier| subject(earlier) == subject(&event)) != Some(&event) {
        story.push(event);
    }
}

fn stated() -> Rating {
    Rating { source: Source::Stated, ..Rating::default() }
}

fn event(entry: Entry) -> Event {
    match entry {
        Entry::Set { name, value } => Event::Set { name, value: Shown::certain(value) },
        Entry::Delete { name } => Event::Forgot { name },
        Entry::Define { name, meaning } => Event::Defined { name, meaning },
        Entry::Observe { name, value, confidence } => Event::Answered {
            question: Call::new(name),
            value,
            confidence: confidence.min(MOST_CONFIDENT),
            leaned_on: 1.0,
            rating: stated(),
        },
        Entry::Call { name, args, kwargs, result, confidence } => {
            let arguments = args
                .into_iter()
                .map(|value| (None, value))
                .chain(kwargs.into_iter().map(|(name, value)| (Some(name), value)));
            let call = Call {
                name,
                arguments: arguments.map(|(name, value)| (name, Shown::certain(value))).collect(),
            };
            let confidence = confidence.min(MOST_CONFIDENT);
            Event::Acted {
                call,
                steps: vec![Step::Return { value: result, confidence }],
                confidence,
                leaned_on: 1.0,
                source: Source::Stated,
            }
        }
    }
}
