//! A question that needs no written method: one request, and the record of its answer.

use serde_json::Value;

use super::consult::{Form, consult};
use super::plan::Task;
use super::reconsider::{Attributes, reconsider};
use super::session::Session;
use super::{Found, Mind, prompt};
use crate::Result;
use crate::confidence::Rating;
use crate::schema::{Conformed, Kind, Node, Shape, pointer};
use crate::story::{Call, Event, Telling};

pub(super) struct Reading {
    pub(super) value: Value,
    pub(super) confidence: f64,
    pub(super) rating: Rating,
}

/// `before` is told between the story and the question.
pub(super) async fn read(
    mind: &mut Mind,
    session: &mut Session,
    task: &Task,
    before: &Telling,
) -> Result<Reading> {
    let name = &*task.call.name;
    let asked = task.wanted.asked_of(name);
    let shape = Shape::record([(name, asked.clone())]);
    let fit = |node: &Node| {
        let conformed = enveloped(&shape, name, node)?;
        (task.wanted.check)(&conformed.value[name]).map(|()| conformed)
    };
    let wording = prompt::read(&mind.story, &before.text, task, &shape);
    let form = Form {
        name,
        wording,
        shape: shape.clone(),
        fit: &fit,
        is_yes_or_no: asked.is_bool(),
        may_act: false,
    };
    let mut rated = consult(mind, session, &form).await?;
    if task.call.arguments.is_empty() {
        let doc = Some(task.doc.as_str().into());
        let record = &Shape::record([(name, Shape { doc, ..asked })]);
        let attributes = Attributes { path: "", record, before: &before.text };
        reconsider(mind, session, &form, attributes, &mut rated).await?;
    }
    session.lean_on(before.leans_on);
    let (confidence, rating) = session.confidence_of(&rated.rating, &pointer(name));
    Ok(Reading { value: rated.value[name].take(), confidence, rating })
}

/// Checks a reply that should have its value under `key`, but may be the bare value.
pub(super) fn enveloped(shape: &Shape, key: &str, node: &Node) -> Result<Conformed, String> {
    let fault = match shape.conform(node) {
        Ok(conformed) => return Ok(conformed),
        Err(fault) => fault,
    };
    // An object under another key could be anything, so it must at least have the right fields.
    let inner = shape.fields().iter().find(|field| field.name == key).map(|field| &field.shape);
    let title = inner.and_then(|inner| match &*inner.kind {
        Kind::Record(record) => record.title.as_deref(),
        _ => None,
    });
    let node = title.and_then(|title| node.only(title)).unwrap_or(node);
    let could_be_bare = !node.is_object()
        || inner.is_some_and(|inner| {
            inner.fields().iter().any(|field| node.get(&field.name).is_some())
        });
    match could_be_bare.then(|| shape.conform(&node.clone().under(key))) {
        Some(Ok(conformed)) => Ok(conformed),
        Some(Err(bare_fault)) if node.get(key).is_none() => Err(bare_fault),
        _ => Err(fault),
    }
}

/// Records the answer to a question.
pub(super) fn settle(
    mind: &mut Mind,
    session: &Session,
    question: Call,
    reading: Reading,
) -> Found {
    let Reading { value, mut confidence, mut rating } = reading;
    if !mind.story.stateless {
        // Copying an old guess is easy, and makes it no likelier.
        let old = mind.story.attribute(&question.key());
        if let Some(old) = old.filter(|old| {
            old.shown.value == value && !value.is_boolean() && old.standing() >= session.bar
        }) {
            confidence = confidence.min(old.shown.confidence);
            rating = rating.map(|own| own.min(old.shown.confidence));
        }
        mind.story.record(Event::Answered {
            question,
            value: value.clone(),
            confidence,
            leaned_on: session.leans_on,
            rating: rating.clone(),
        });
    }
    let mut found = Found::new(value, confidence);
    found.details.rating = rating;
    found
}
