//! A text answer that is passed on as it is written.
//!
//! It is asked for as plain text and cannot be sent back, so what the listener has heard is the
//! answer, or else there is an error.

use std::sync::{Arc, Mutex, PoisonError};

use super::accept::CUT_OFF;
use super::consult::{Manner, invalid};
use super::plan::Task;
use super::read::Reading;
use super::session::Session;
use super::{Mind, prompt, reply};
use crate::Result;
use crate::confidence::{self, Field, Rating};
use crate::model::{Listener, Request, Source};
use crate::schema::{Decision, Openings};

/// `before` and `done` are as for a plan's step.
pub(super) async fn speak(
    mind: &mut Mind,
    session: &mut Session,
    task: &Task,
    listener: &Listener,
    before: &str,
    done: &str,
) -> Result<Reading> {
    let wording = prompt::speech(&mind.story, before, task, done);
    let relay = Arc::new(Mutex::new(Relay {
        listener: listener.clone(),
        heard: String::new(),
        passed_on: 0,
    }));
    let temperature = if mind.story.stateless { 1.0 } else { 0.0 };
    let request = |context: &str| {
        let relay = Arc::clone(&relay);
        let listener = Listener::new(move |text| {
            relay.lock().unwrap_or_else(PoisonError::into_inner).hear(text)
        });
        Request {
            listener: Some(listener),
            max_tokens: usize::MAX,
            temperature,
            ..Request::new(prompt::messages(context, &wording, Manner::Json, None))
        }
    };
    let reply = session.ask(mind, request).await?;
    let span = reply::spoken(&reply.text);
    let text = &reply.text[span.clone()];
    let value = match task.wanted.shape.conform_value(&text.into()) {
        _ if reply.cut_off => Err(CUT_OFF.to_owned()),
        _ if text.is_empty() => Err("it is empty".to_owned()),
        fitted => fitted.and_then(|value| (task.wanted.check)(&value).map(|()| value)),
    };
    let value = match value {
        Ok(value) => value,
        Err(reason) => return Err(invalid(&task.call.name, reply, reason)),
    };
    // A model that cannot stream is heard all at once.
    relay.lock().unwrap_or_else(PoisonError::into_inner).pass_on(text);

    let decision =
        Decision { path: String::new(), span, openings: Openings::any_text(), quoted: false };
    let (source, fields) = match confidence::from_tokens(&reply, &[decision]) {
        Some(fields) => (Source::Probabilities, fields),
        None => (Source::Unrated, vec![Field::new("", 0.0)]),
    };
    let (confidence, rating) = session.confidence_of(&Rating { source, fields: fields.into() }, "");
    Ok(Reading { value, confidence, rating })
}

/// Holds back what may turn out to be thinking, or space at either end.
struct Relay {
    listener: Listener,
    heard: String,
    /// Bytes of the answer.
    passed_on: usize,
}

impl Relay {
    fn hear(&mut self, text: &str) {
        self.heard += text;
        let heard = std::mem::take(&mut self.heard);
        self.pass_on(&heard[reply::spoken(&heard)]);
        self.heard = heard;
    }

    fn pass_on(&mut self, answer: &str) {
        if let Some(new) = answer.get(self.passed_on..).filter(|new| !new.is_empty()) {
            self.listener.hear(new);
            self.passed_on = answer.len();
        }
    }
}
