//! A model that says what a test tells it to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    BoxError, Capabilities, Format, Message, Model, ModelError, Reply, Request, Source, Token,
};

/// A model for tests, which gives the replies that it was handed, in order.
///
/// Its replies go through the same checks as a real model's. Clones share the script and the log.
///
/// ```
/// use thinair::{Thing, imagine, model::Scripted};
///
/// let model = Scripted::new()
///     .answer("red", 0.3)
///     .set("engine", "working", 0.8)
///     .answer("The engine was repaired.", 0.9);
/// let mut car = Thing::new("a broken car").with_model(model.clone());
///
/// assert_eq!(imagine!(car.color)?, "red");
/// assert_eq!(imagine!(car.repair_engine())?.confidence, 0.8);
/// assert!(model.prompts()[1].contains(r#"color = "red""#));
/// # Ok::<(), thinair::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scripted(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    turns: VecDeque<Turn>,
    /// Writes that wait for the answer that they belong to.
    changes: Vec<(Value, f64)>,
    prompts: Vec<String>,
}

#[derive(Debug)]
enum Turn {
    Answer { value: Value, changes: Vec<Value>, confidence: f64 },
    Step(Value, f64),
    Text(String),
    Failure(String),
}

impl Scripted {
    /// A model with nothing to say yet. A request past the end of the script is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers a question, or ends a plan with this result. For several attributes that are asked
    /// together, the value is an object with all of them.
    pub fn answer(self, value: impl Serialize, confidence: f64) -> Self {
        let (changes, others): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.script().changes).into_iter().unzip();
        let confidence = others.into_iter().fold(confidence, f64::min);
        self.push(Turn::Answer { value: json!(value), changes, confidence })
    }

    /// Calls a method, with an object of arguments.
    pub fn call(self, method: &str, arguments: Value, confidence: f64) -> Self {
        self.push(Turn::Step(json!({"option": method, "arguments": arguments}), confidence))
    }

    /// Reads an attribute. If that is not settled, the next [`answer`](Self::answer) is its value.
    pub fn get(self, name: &str) -> Self {
        self.push(Turn::Step(json!({"get": name}), 1.0))
    }

    /// Writes an attribute. Like the other writes it is part of the next [`answer`](Self::answer),
    /// and that reply has the lowest of their confidences.
    pub fn set(self, name: &str, value: impl Serialize, confidence: f64) -> Self {
        self.change(json!({"set": name, "to": value}), confidence)
    }

    /// Removes an attribute.
    pub fn delete(self, name: &str, confidence: f64) -> Self {
        self.change(json!({"delete": name}), confidence)
    }

    /// Says what a later call should mean.
    pub fn define(self, name: &str, meaning: &str, confidence: f64) -> Self {
        self.change(json!({"define": name, "as": meaning}), confidence)
    }

    /// Replies with exactly this text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.push(Turn::Text(text.into()))
    }

    /// Fails the request with this message.
    pub fn fail(self, message: impl Into<String>) -> Self {
        self.push(Turn::Failure(message.into()))
    }

    /// The text of each request so far.
    pub fn prompts(&self) -> Vec<String> {
        self.script().prompts.clone()
    }

    /// How many replies have not been asked for yet.
    pub fn remaining(&self) -> usize {
        self.script().turns.len()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(self, turn: Turn) -> Self {
        self.script().turns.push_back(turn);
        self
    }

    fn change(self, change: Value, confidence: f64) -> Self {
        self.script().changes.push((change, confidence));
        self
    }
}

impl Model for Scripted {
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        Ok(self.respond(&Request::new(messages))?.text)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut script = self.script();
        let contents: Vec<_> =
            request.messages.iter().map(|message| message.content.as_str()).collect();
        script.prompts.push(contents.join("\n"));
        let fields = match &request.format {
            Format::Json(schema) => schema["properties"].as_object().cloned().unwrap_or_default(),
            _ => Map::new(),
        };
        let mut keys: Vec<_> = fields.keys().map(String::as_str).collect();
        let confidence_key = keys.pop().unwrap_or("confidence");
        // A streamed plan first says that it has finished, and only then gives its result.
        let bare_finish = finishing_step(&fields).filter(|step| !step.contains_key("result"));
        if let (Some(step), Some(Turn::Answer { .. })) = (bare_finish, script.turns.front()) {
            script.turns.push_front(Turn::Step(json!({"option": step["option"]["enum"][0]}), 1.0));
        }
        let (mut reply, confidence) = match script.turns.pop_front() {
            None => {
                return Err(ModelError::Setup(format!(
                    "the script has no reply for request {}",
                    script.prompts.len()
                )));
            }
            Some(Turn::Failure(message)) => return Err(ModelError::Provider(message.into())),
            Some(Turn::Text(text)) => return Ok(Reply::new(text)),
            Some(Turn::Answer { value: Value::String(text), confidence, .. })
                if request.format == Format::Text =>
            {
                return Ok(Reply {
                    tokens: vec![Token::new(&*text, confidence)],
                    ..Reply::new(text)
                });
            }
            Some(Turn::Step(step, confidence)) => (json!({"next": step}), confidence),
            Some(Turn::Answer { value, changes, confidence }) => {
                (envelope(&keys, &fields, value, changes), confidence)
            }
        };
        reply[confidence_key] = confidence.into();
        Ok(Reply::new(reply.to_string()))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { confidence: Source::Stated, ..Capabilities::default() }
    }
}

/// Puts an answer where the request's schema has room for it.
fn envelope(
    keys: &[&str],
    fields: &Map<String, Value>,
    value: Value,
    changes: Vec<Value>,
) -> Value {
    let finish = finishing_step(fields)
        .map(|step| (&step["option"]["enum"][0], step.contains_key("changes")));
    let ending = |mut ending: Value, has_room: bool| {
        if has_room || !changes.is_empty() {
            ending["changes"] = changes.clone().into();
        }
        ending
    };
    let has_every_key = value.as_object().is_some_and(|object| {
        object.len() == keys.len() && keys.iter().all(|key| object.contains_key(*key))
    });
    match (finish, keys) {
        (Some((option, has_room)), _) => {
            json!({"next": ending(json!({"option": option, "result": value}), has_room)})
        }
        (_, ["result", "changes"]) => ending(json!({"result": value}), true),
        (_, [key]) if !has_every_key || fields[*key]["type"] == "object" => {
            ending(json!({*key: value}), false)
        }
        _ if value.is_object() => value,
        _ => json!({"result": value}),
    }
}

/// The fields of the step that ends a plan, if a step is what is asked for.
fn finishing_step(fields: &Map<String, Value>) -> Option<&Map<String, Value>> {
    let last = fields.get("next")?["anyOf"].as_array()?.last()?;
    last["properties"].as_object().filter(|step| step.contains_key("option"))
}
